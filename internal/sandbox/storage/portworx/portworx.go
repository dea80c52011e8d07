// Package portworx models Portworx under its operator, on cloud drives or on
// local ones. It follows the documentation, including where that is unhelpful:
// a node that finds no free drives makes new ones, a dead KVDB member drops off
// the list, and decommissioning a node lowers replication factors. Portworx runs
// beside its pod, so evicting that stops nothing.
package portworx

import (
	"context"
	_ "embed"
	"strconv"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/ledger"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
	"github.com/replank/replank/internal/sandbox/storage/rig"
)

const (
	namespace   = "portworx"
	clusterName = "px-cluster"
	maxReplicas = 3
	kvdbSize    = 3
)

//go:embed manifests.yaml
var manifests []byte

type model struct {
	*rig.Rig
	cloud bool
	// ledger assumes that disks are destroyed with their machine, so on cloud drives it checks only for
	// needless rebuilds.
	ledger       *ledger.Ledger
	owner        *storageCluster
	storageNodes *mirror.Set[*storageNode]
	budgets      *mirror.Set[*policyv1.PodDisruptionBudget]

	noKVDBSpare, garbled atomic.Bool

	mu      sync.Mutex
	nodes   []*node
	lastID  int
	volumes []*volume
	record  record
	// moveTimeout is the cluster option repl-move-timeout, in minutes.
	moveTimeout int
}

// Start installs Portworx on cloud drives, with three replicas of each volume.
func Start(ctx context.Context, config storage.Config) (storage.Model, error) {
	return start(ctx, config, true, 3)
}

// StartLocal installs Portworx on local drives, with two replicas of each volume.
func StartLocal(ctx context.Context, config storage.Config) (storage.Model, error) {
	return start(ctx, config, false, 2)
}

func start(ctx context.Context, config storage.Config, cloud bool, replicas int) (_ storage.Model, err error) {
	m := &model{cloud: cloud, ledger: ledger.New(config.Fleet), record: newRecord(), moveTimeout: 1440}
	m.Rig, err = rig.New(ctx, config, rig.Setup{
		Namespace: namespace, Manifests: manifests, APIVersion: apiVersion, Kinds: kinds(), Provisioner: "pxd.portworx.com", Driver: m,
	})
	if err != nil {
		return nil, err
	}
	err = mirror.Together(
		mirror.Into(ctx, m.Cluster, &m.storageNodes, nil),
		mirror.Into(ctx, m.Cluster, &m.budgets, func(b *policyv1.PodDisruptionBudget) bool { return b.Namespace == namespace }),
		func() error { return m.createCluster(ctx) },
	)
	if err != nil {
		return nil, err
	}
	size := len(m.Nodes.List())
	ready := func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.nodes) == size && m.healthyMembers(nil) == min(size, kvdbSize)
	}
	return m, m.Run(ctx, m.pass, ready, "portworx", map[string]string{"repl": strconv.Itoa(min(size, replicas))})
}

func (m *model) pass(ctx context.Context) error {
	m.mu.Lock()
	m.joinNodes()
	m.startAfterBoot()
	m.applyServiceLabels()
	m.reconcileKVDB()
	requests := m.CSI.Requests()
	for _, v := range m.volumes {
		m.reconcileVolume(v, requests[v.name])
	}
	m.recordResyncs()
	views := m.nodeStatuses()
	m.mu.Unlock()
	return m.operate(ctx, views)
}

// Owns implements storage.Model.
func (*model) Owns(pod *corev1.Pod) bool { return pod.Namespace == namespace }

// Faults implements storage.Model.
func (m *model) Faults() []fault.Fault {
	return append(m.Rig.Faults(),
		m.Switch("no-kvdb-spare", "no other node may take a KVDB member's place, until healed", &m.noKVDBSpare),
		m.Switch("garbled-pxctl", "pxctl cuts its output short, until healed", &m.garbled),
	)
}
