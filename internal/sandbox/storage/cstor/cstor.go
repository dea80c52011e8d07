// Package cstor models OpenEBS cStor: pools, targets, the scaling of volumes and
// the budgets over pool pods. It follows cstor-operators, including where that is
// unhelpful: a status stays as it was once the pod that writes it has stopped, and
// nothing replaces a lost replica. It also plays an administrator's automation,
// which gives each new node a pool and removes empty pools whose node is gone.
package cstor

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/ledger"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
	"github.com/replank/replank/internal/sandbox/storage/rig"
)

//go:embed manifests.yaml
var manifests []byte

type model struct {
	*rig.Rig
	*ledger.Ledger
	poolObjects *mirror.Set[*poolObject]
	configs     *mirror.Set[*configObject]
	targets     *mirror.Set[*volumeObject]
	replicas    *mirror.Set[*replicaObject]
	budgets     *mirror.Set[*policyv1.PodDisruptionBudget]

	noNewPools atomic.Bool

	// mu guards the real state of the pools and volumes, which is keyed by name.
	mu      sync.Mutex
	pools   map[string]*pool
	volumes map[string]*volume
}

// Start installs cStor, and returns once its volumes are healthy.
func Start(ctx context.Context, config storage.Config) (_ storage.Model, err error) {
	m := &model{Ledger: ledger.New(config.Fleet), pools: map[string]*pool{}, volumes: map[string]*volume{}}
	m.Rig, err = rig.New(ctx, config, rig.Setup{
		Namespace: namespace, Manifests: manifests, APIVersion: "cstor.openebs.io/v1", Kinds: kinds(), Provisioner: "cstor.csi.openebs.io", Driver: m,
	})
	if err != nil {
		return nil, err
	}
	err = mirror.Together(
		mirror.Into(ctx, m.Cluster, &m.poolObjects, nil),
		mirror.Into(ctx, m.Cluster, &m.configs, nil),
		mirror.Into(ctx, m.Cluster, &m.targets, nil),
		mirror.Into(ctx, m.Cluster, &m.replicas, nil),
		mirror.Into(ctx, m.Cluster, &m.budgets, func(b *policyv1.PodDisruptionBudget) bool { return b.Namespace == namespace }),
	)
	if err != nil {
		return nil, err
	}
	size := len(m.Nodes.List())
	ready := func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.poolsUp()) == size
	}
	if err := m.Run(ctx, m.pass, ready, "cstor", map[string]string{"replicaCount": strconv.Itoa(min(size, 3))}); err != nil {
		return nil, err
	}
	return m, rig.Await(ctx, "healthy volumes", func(context.Context) (bool, error) { return m.allHealthy(), nil })
}

func (m *model) allHealthy() bool {
	for _, v := range m.targets.List() {
		if v.Status.Phase != healthy {
			return false
		}
	}
	for _, r := range m.replicas.List() {
		if r.Status.Phase != healthy {
			return false
		}
	}
	return true
}

func (m *model) pass(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	errs := []error{m.reconcilePools(ctx)}
	m.observePools()
	requests := m.CSI.Requests()
	for _, config := range m.configs.List() {
		if v := m.volumes[config.Name]; v != nil {
			m.reconcileVolume(v, requests[v.name])
			errs = append(errs, m.scale(ctx, v, config), m.saveVolume(ctx, v, len(config.Spec.Policy.Pools)))
		}
	}
	return errors.Join(append(errs, m.saveReplicas(ctx), m.savePools(ctx), m.saveBudgets(ctx))...)
}

// deploy runs one pod, on a host if one is named. Like cStor's, it uses host paths.
func (m *model) deploy(ctx context.Context, name, host string, labels map[string]string) error {
	spec := corev1.PodSpec{
		Containers: []corev1.Container{{Name: "cstor", Image: "cstor", VolumeMounts: []corev1.VolumeMount{{Name: "state", MountPath: "/var/openebs"}}}},
		Volumes:    []corev1.Volume{{Name: "state", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/openebs"}}}},
	}
	if host != "" {
		spec.NodeSelector = map[string]string{corev1.LabelHostname: host}
	}
	err := m.Cluster.Client.Create(ctx, &appsv1.Deployment{ObjectMeta: named(name, labels), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
	}})
	return client.IgnoreAlreadyExists(err)
}

func (m *model) undeploy(ctx context.Context, name string) error {
	return client.IgnoreNotFound(m.Cluster.Client.Delete(ctx, &appsv1.Deployment{ObjectMeta: named(name, nil)}))
}

// Owns implements storage.Model.
func (*model) Owns(pod *corev1.Pod) bool { return pod.Namespace == namespace }

// Faults implements storage.Model.
func (m *model) Faults() []fault.Fault {
	return append(m.Rig.Faults(), m.Switch("no-new-pools", "new nodes get no pool, until healed", &m.noNewPools))
}

// Findings implements storage.Model.
func (m *model) Findings(ctx context.Context) (storage.Findings, error) {
	residue, err := m.Journals(ctx)
	// Read from the API server, because a watch may not have the roll's last write yet.
	var configs rig.List[configObject]
	var replicas rig.List[replicaObject]
	if err := errors.Join(err, m.Cluster.Client.List(ctx, &configs), m.Cluster.Client.List(ctx, &replicas)); err != nil {
		return storage.Findings{}, fmt.Errorf("list cStor's objects: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, config := range configs.Items {
		if v, n := m.volumes[config.Name], len(config.Spec.Policy.Pools); v != nil && n != v.declared {
			residue = append(residue, fmt.Sprintf("cStor volume %s is set to %d replicas, and had %d", v.name, n, v.declared))
		}
	}
	for _, r := range replicas.Items {
		if p := m.pools[r.Labels[poolLabel]]; p != nil {
			if machine, _ := m.Fleet.Machine(p.machine.Serial); machine.Leaving() && !machine.DeletedByFault {
				residue = append(residue, fmt.Sprintf("cStor replica %s is on a deleted machine, %s", r.Name, machine.NodeName))
			}
		}
	}
	return storage.Findings{Checks: m.Checks(), Copies: m.Copies(), Residue: append(residue, m.Miscounts("cStor")...)}, nil
}
