// Package zfs gives each machine a real ZFS and a real `replank agent`, and each
// first node a pool on two retained disks. It plays the cloud's attaching of
// disks, the Job that asks for it, and the node plugin of OpenEBS ZFS LocalPV.
package zfs

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/binaries"
	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/manifest"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
	"github.com/replank/replank/internal/sandbox/storage/zfs/host"
)

const (
	namespace   = "openebs"
	poolName    = "tank"
	nodeIDLabel = "openebs.io/nodeid"
)

//go:embed manifests.yaml
var manifests []byte

type model struct {
	storage.Config
	ctx     context.Context
	replank string
	cluster *mirror.Cluster
	nodes   *mirror.Set[*corev1.Node]
	plugins *mirror.Set[*corev1.Pod]
	// pools does not change once the model has started.
	pools       []*pool
	neverAttach atomic.Bool

	// mu is never held during a change to the fleet, which calls its witnesses.
	mu       sync.Mutex
	closed   bool
	machines map[int]*machine
	// served holds the id that each plugin pod read when it started. registered holds the id that was
	// last registered for each Node.
	served, registered map[types.UID]string
	record             record
}

// Start is a storage.Factory. It needs root, zfs-fuse, and the program replank.
func Start(ctx context.Context, config storage.Config) (storage.Model, error) {
	if err := host.Check(); err != nil {
		return nil, err
	}
	m := &model{Config: config, ctx: ctx, machines: map[int]*machine{}, served: map[types.UID]string{}, registered: map[types.UID]string{}}
	m.Dir, m.record = filepath.Join(config.Dir, "zfs"), record{deleting: map[int]bool{}, endedBoots: map[int]int{}, deletedByFault: map[string]bool{}}
	if err := m.start(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *model) start(ctx context.Context) (err error) {
	if m.replank, err = findReplank(); err != nil {
		return err
	}
	// Disks of an earlier sandbox in this directory would not be blank.
	if err := errors.Join(os.RemoveAll(m.Dir), os.MkdirAll(m.path("disks"), 0o755), os.MkdirAll(m.path("nodes"), 0o755), m.writeKubeconfigs()); err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, m.replank, "install", "--crds", "--kubeconfig", m.path(adminConfig)).CombinedOutput(); err != nil {
		return fmt.Errorf("install replank's CRDs: %w: %s", err, output)
	}
	// Adding kinds to a new scheme does not fail.
	if m.cluster, err = mirror.Connect(ctx, m.REST, func(s *runtime.Scheme) { _ = v1alpha1.AddToScheme(s) }); err != nil {
		return err
	}
	if err := m.declarePools(ctx); err != nil {
		return err
	}
	err = mirror.Together(
		func() error { return manifest.Install(ctx, m.cluster.Client, manifests) },
		mirror.Into(ctx, m.cluster, &m.nodes, nil),
		mirror.Into(ctx, m.cluster, &m.plugins, m.Owns),
		func() error { return m.watchAttachJobs(ctx) },
	)
	if err != nil {
		return err
	}
	m.Fleet.Subscribe(func(fleet.Event) { m.cluster.Wake() })
	go m.cluster.Run(ctx, m.Log, func(ctx context.Context) error { return errors.Join(m.syncMachines(ctx), m.register(ctx)) })
	return m.fillPools(ctx)
}

func findReplank() (string, error) {
	path, err := binaries.Beside("replank")
	if err != nil {
		return "", fmt.Errorf("each node runs `replank agent`, so %w", err)
	}
	return path, nil
}

func (m *model) path(parts ...string) string {
	return filepath.Join(append([]string{m.Dir}, parts...)...)
}

// Owns implements storage.Model.
func (*model) Owns(pod *corev1.Pod) bool {
	return pod.Namespace == namespace && pod.Labels["app"] == "openebs-zfs-node"
}

// Env names the directory that has, for each node, a link to its root.
func (m *model) Env() []string { return []string{"ZFS_NODES=" + m.path("nodes")} }

// Faults implements storage.Model.
func (m *model) Faults() []fault.Fault {
	onNode := func(name, help string, inject func(fleet.Machine) error) fault.Fault {
		return fault.Fault{Name: name, Target: "NODE", Help: help, Inject: func(_ context.Context, node string) error {
			machine, found := m.Fleet.ByNode(node)
			if !found || machine.State != fleet.Running {
				return fmt.Errorf("no running machine has the node %q", node)
			}
			return inject(machine)
		}}
	}
	return []fault.Fault{
		fault.Switch("never-attach", "attach Jobs succeed and attach nothing, until healed", m.neverAttach.Store),
		onNode("kill-agent", "the node's agent is killed, and starts again", m.killAgent),
		onNode("unkeep-disks", "the cloud will delete the node's data disks with its machine", m.stopKeepingDisks),
	}
}
