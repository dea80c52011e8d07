// Package judge records what happens in a sandbox, and says which guarantees
// held. It reads the fleet and Kubernetes's own objects, never what the roller says.
//
// The roller is the tool under test: replank, or a baseline such as kubectl drain. It is blamed only
// for its own actions, so each check is made at the moment of an eviction, a cordon, a reboot or a deletion.
package judge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	policylisters "k8s.io/client-go/listers/policy/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// reactionTime is how long the roller, or Kubernetes, may take to notice a fault. An action within
// that time is judged as if the fault had not happened.
const reactionTime = 5 * time.Second

// Config is what the judge watches.
type Config struct {
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Fleet     *fleet.Fleet
	Wire      *cloud.Wire
	Cloud     cloud.Cloud
	// Storage is nil if there is none.
	Storage storage.Model
	// Clients use the workloads, if containers run.
	Clients []Client
	// Managers are the field managers whose labels and annotations are not residue.
	Managers []string
	// PodStart is the time from a pod's placement to its being Ready.
	PodStart time.Duration
	// Faulty reports whether a fault has been injected, and not healed.
	Faulty func() bool
}

// A Client uses a workload throughout, and keeps its own record of how that went.
type Client interface {
	Checks(ctx context.Context) ([]verdict.Check, error)
	Reset()
}

// Judge keeps the record.
type Judge struct {
	Config
	ctx         context.Context // the judge's life, for reads made from callbacks
	budgets     policylisters.PodDisruptionBudgetLister
	attachments storagelisters.VolumeAttachmentLister

	mu sync.Mutex
	// pods and nodes advance one event at a time, which the informers' own
	// stores do not, so that every instant is judged.
	pods    map[types.UID]*corev1.Pod
	nodes   map[types.UID]*corev1.Node
	serials map[types.UID]int // of the nodes' machines
	record  *record
	// podsVersion and nodesVersion are how far those have got.
	podsVersion, nodesVersion string
	// podsIn holds the pods again, by namespace.
	podsIn map[string]map[types.UID]*corev1.Pod
}

// Start begins the record, taking the sandbox as it is for the starting state.
func Start(ctx context.Context, config Config) (*Judge, error) {
	j := &Judge{
		Config:      config,
		ctx:         ctx,
		budgets:     config.Informers.Policy().V1().PodDisruptionBudgets().Lister(),
		attachments: config.Informers.Storage().V1().VolumeAttachments().Lister(),
		pods:        map[types.UID]*corev1.Pod{},
		podsIn:      map[string]map[types.UID]*corev1.Pod{},
		serials:     map[types.UID]int{},
		nodes:       map[types.UID]*corev1.Node{},
	}
	j.record = j.newRecord()
	core := config.Informers.Core().V1()
	if err := follow(j, core.Pods().Informer(), j.pods, &j.podsVersion, j.podChanged); err != nil {
		return nil, err
	}
	if err := follow(j, core.Nodes().Informer(), j.nodes, &j.nodesVersion, j.nodeChanged); err != nil {
		return nil, err
	}
	config.Informers.Start(ctx.Done())
	config.Informers.WaitForCacheSync(ctx.Done())
	config.Fleet.AddWitness(j)
	return j, j.Reset(ctx)
}

// Reset starts a new record from the present state. The storage model keeps its own.
func (j *Judge) Reset(ctx context.Context) error {
	if err := j.catchUp(ctx); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.record = j.newRecord()
	for _, client := range j.Clients {
		client.Reset()
	}
	return nil
}

// machineOf returns the machine behind a node. Names can be reused, so it goes
// by provider id, and by age where that is reused too.
func (j *Judge) machineOf(node *corev1.Node) (fleet.Machine, bool) {
	if serial, ok := j.serials[node.UID]; ok {
		return j.Fleet.Machine(serial)
	}
	for _, m := range slices.Backward(j.Fleet.Machines()) {
		// A machine that was made for a Node, and so booted after it, has that Node's UID as its id.
		if m.ProviderID == node.Spec.ProviderID && m.NodeName == node.Name && (bootedBy(m, node.CreationTimestamp.Time) || m.ID == string(node.UID)) {
			j.serials[node.UID] = m.Serial
			return m, true
		}
	}
	return fleet.Machine{}, false
}

// bootedBy allows for Kubernetes's timestamps being cut to the second.
func bootedBy(m fleet.Machine, t time.Time) bool {
	return !m.BootedAt.IsZero() && m.BootedAt.Before(t.Add(time.Second))
}

// lostToFault reports whether a fault has killed or deleted the machine that last
// ran a node of that name.
func (j *Judge) lostToFault(node string) bool {
	lost := false
	for _, e := range j.Fleet.History() {
		if e.Machine.NodeName != node {
			continue
		}
		switch e.Kind {
		case fleet.Booted, fleet.Revived:
			lost = false
		case fleet.Died:
			lost = !e.Machine.InReboot() || e.Machine.RebootedBy.Kind == fleet.ByPerson
		case fleet.StayedDown:
			lost = true
		case fleet.DeleteRequested:
			lost = lost || e.Machine.DeletedByFault
		}
	}
	return lost
}

func podName(pod *corev1.Pod) string { return cache.MetaObjectToName(pod).String() }

func describe(m fleet.Machine) string { return fmt.Sprintf("machine %s (node %s)", m.ID, m.NodeName) }
