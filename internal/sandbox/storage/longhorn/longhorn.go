// Package longhorn models Longhorn's v1 data engine: its API objects, its
// replica scheduler, eviction, rebuilding, and the budgets that guard a drain.
// It follows longhorn-manager, including where that is unhelpful: a detached
// volume goes on listing a destroyed replica as healthy, and a failed replica
// stays until it is stale.
package longhorn

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/csi"
	"github.com/replank/replank/internal/sandbox/storage/ledger"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
)

type model struct {
	*ledger.Ledger
	config  storage.Config
	cluster *mirror.Cluster
	csi     *csi.Sidecars

	kubeNodes *mirror.Set[*corev1.Node]
	pods      *mirror.Set[*corev1.Pod]
	budgets   *mirror.Set[*policyv1.PodDisruptionBudget]
	nodes     *mirror.Set[*Node]
	volumes   *mirror.Set[*Volume]
	replicas  *mirror.Set[*Replica]
	engines   *mirror.Set[*Engine]
	managers  *mirror.Set[*InstanceManager]
	settings  *mirror.Set[*Setting]

	// seeding is set while the first volumes are created. Those start with data in them.
	seeding                     atomic.Bool
	slowRebuild, stalledRebuild atomic.Bool
	fullDisks                   sync.Map // by machine serial
	staleMinutes                sync.Map // by volume: the staleReplicaTimeout that it was created with

	// Only the control loop uses the following fields.
	inService   map[int]bool       // by serial: whether the instance manager ran at the last pass
	silentSince map[int]time.Time  // by serial: when the machine was first seen stopped
	rebuilds    map[string]rebuild // by replica
	reused      map[string]bool    // failed replicas that are catching up
	evictions   map[string]bool    // volumes that are kept attached for an eviction
}

// Start installs Longhorn, and returns once its volumes are healthy.
func Start(ctx context.Context, config storage.Config) (storage.Model, error) {
	cluster, err := mirror.Connect(ctx, config.REST, AddToScheme)
	if err != nil {
		return nil, err
	}
	m := &model{
		Ledger: ledger.New(config.Fleet), config: config, cluster: cluster,
		inService: map[int]bool{}, silentSince: map[int]time.Time{}, evictions: map[string]bool{}, reused: map[string]bool{},
	}
	if err := m.install(ctx); err != nil {
		return nil, err
	}
	if err := m.watch(ctx); err != nil {
		return nil, err
	}
	config.Fleet.Subscribe(func(fleet.Event) { cluster.Wake() })
	go cluster.Run(ctx, config.Log, m.pass)
	if err := m.seed(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *model) watch(ctx context.Context) error {
	return mirror.Together(
		mirror.Into(ctx, m.cluster, &m.kubeNodes, nil),
		mirror.Into(ctx, m.cluster, &m.pods, func(pod *corev1.Pod) bool { return m.Owns(pod) || hasClaim(pod) }),
		mirror.Into(ctx, m.cluster, &m.budgets, inNamespace),
		mirror.Into(ctx, m.cluster, &m.nodes, inNamespace),
		mirror.Into(ctx, m.cluster, &m.volumes, inNamespace),
		mirror.Into(ctx, m.cluster, &m.replicas, inNamespace),
		mirror.Into(ctx, m.cluster, &m.engines, inNamespace),
		mirror.Into(ctx, m.cluster, &m.managers, inNamespace),
		mirror.Into(ctx, m.cluster, &m.settings, inNamespace),
		func() (err error) {
			m.csi, err = csi.New(ctx, m.cluster, m.config.Fleet, "driver.longhorn.io", m)
			return err
		},
	)
}

func inNamespace[T client.Object](object T) bool { return object.GetNamespace() == namespace }

// pass decides everything in memory, then writes only what has changed.
func (m *model) pass(ctx context.Context) error {
	w := m.observe()
	w.updateLedger()
	for _, v := range w.volumes {
		w.reconcile(v)
	}
	m.rebuilds = w.ongoing
	if err := mirror.Each(w.volumes, func(v *volume) error { return m.saveVolume(ctx, v) }); err != nil {
		// Stop here, so that no node's status shows it as empty after a replica's write has failed.
		return err
	}
	return errors.Join(
		m.deleteOrphans(ctx),
		mirror.Each(w.hostList, func(h *host) error { return w.saveHost(ctx, h) }),
		m.csi.Sync(ctx),
		mirror.Each(m.pods.List(), func(pod *corev1.Pod) error { return w.freeStuckPod(ctx, pod) }),
	)
}

// Owns implements storage.Model.
func (m *model) Owns(pod *corev1.Pod) bool {
	return inNamespace(pod) && (pod.Labels["app"] == managerApp || strings.HasPrefix(pod.Name, instanceManagerPrefix))
}

// Env implements storage.Model. Longhorn is reached through Kubernetes alone.
func (m *model) Env() []string { return nil }
