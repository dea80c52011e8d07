// Package mayastor models OpenEBS Mayastor's control plane behind its REST API.
// It follows mayastor-control-plane, including where that is unhelpful: a drain
// moves only targets, a replica added to a volume without a target is empty and
// Online, and lowering a count gives no say in which replica goes. It also plays
// an administrator's automation, which gives each new node a pool. As in the chart,
// etcd, Loki and MinIO run beside it on local volumes.
package mayastor

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/ledger"
	"github.com/replank/replank/internal/sandbox/storage/localpv"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
	"github.com/replank/replank/internal/sandbox/storage/rig"
)

const (
	namespace = "mayastor"
	restPort  = 8081
	// podIP is the address of every pod with an API, because the API server refuses to proxy to a
	// loopback address. It is reserved for documentation and never dialled: the API server passes
	// requests for pods to the control plane's ServePods.
	podIP = "192.0.2.1"
)

//go:embed manifests.yaml
var manifests []byte

type model struct {
	*rig.Rig
	*ledger.Ledger
	rest       http.Handler
	bundle     *bundle
	noNewPools atomic.Bool
	// endpoint is the pod behind the Service. Only the loop touches it.
	endpoint string

	mu      sync.Mutex
	nodes   []*node
	pools   []*pool
	volumes []*volume
	lastID  int
}

// Start installs Mayastor, and returns once its volumes are healthy. The model is
// the http.Handler of its pods.
func Start(ctx context.Context, config storage.Config) (_ storage.Model, err error) {
	m := &model{Ledger: ledger.New(config.Fleet)}
	m.rest = m.routes()
	m.Rig, err = rig.New(ctx, config, rig.Setup{Namespace: namespace, Manifests: manifests, Provisioner: "io.openebs.csi-mayastor", Driver: m})
	if err != nil {
		return nil, err
	}
	m.bundle = newBundle(m.Rig, m.Ledger)
	if m.bundle.hostpath, err = localpv.New(ctx, m.Cluster, "openebs.io/local", m.bundle); err != nil {
		return nil, err
	}
	size := len(m.Nodes.List())
	ready := func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.pools) == size && m.Serving("app", "api-rest") != nil && m.bundle.ready()
	}
	return m, m.Run(ctx, m.pass, ready, "mayastor", map[string]string{"repl": strconv.Itoa(min(size, 3))})
}

func (m *model) pass(ctx context.Context) error {
	m.mu.Lock()
	m.observeNodes()
	requests := m.CSI.Requests()
	for _, v := range m.volumes {
		m.serve(v, requests[v.uuid])
		m.heal(v)
	}
	m.mu.Unlock()
	err := mirror.Each(m.Pods.List(), func(pod *corev1.Pod) error {
		if !bundled(pod) || !m.Serves(pod) {
			return nil
		}
		return m.setPodIP(ctx, pod)
	})
	m.bundle.observe()
	return errors.Join(err, m.saveEndpoints(ctx), m.bundle.hostpath.Sync(ctx))
}

func (m *model) setPodIP(ctx context.Context, pod *corev1.Pod) error {
	if pod.Status.PodIP == podIP {
		return nil
	}
	next := pod.DeepCopy()
	next.Status.PodIP, next.Status.PodIPs = podIP, []corev1.PodIP{{IP: podIP}}
	return m.Pods.PatchStatus(ctx, pod, next)
}

// saveEndpoints stands in for the endpoints controller, which the sandbox lacks.
func (m *model) saveEndpoints(ctx context.Context) error {
	//nolint:staticcheck // The API server's service proxy reads Endpoints.
	endpoints, behind := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "mayastor-api-rest"}}, ""
	if pod := m.Serving("app", "api-rest"); pod != nil {
		if err := m.setPodIP(ctx, pod); err != nil {
			return err
		}
		behind = pod.Name
		endpoints.Subsets = []corev1.EndpointSubset{{ //nolint:staticcheck // As above.
			Ports: []corev1.EndpointPort{{Name: "http", Port: restPort}},
			Addresses: []corev1.EndpointAddress{{
				IP: podIP, TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: pod.Name, UID: pod.UID},
			}},
		}}
	}
	if behind == m.endpoint {
		return nil
	}
	if err := m.Cluster.Client.Update(ctx, endpoints); err != nil {
		return fmt.Errorf("update the REST API's Endpoints: %w", err)
	}
	m.endpoint = behind
	return nil
}

// Owns implements storage.Model. The REST API's pod is a workload like any other, unless it is tied to one
// node. No drain could move it then.
func (*model) Owns(pod *corev1.Pod) bool {
	tied := pod.Labels["app"] == "api-rest" && pod.Spec.NodeSelector[corev1.LabelHostname] != ""
	return pod.Namespace == namespace && (tied || pod.Labels["app"] == "io-engine" || pod.Labels["app"] == "csi-controller" || bundled(pod))
}

// Faults implements storage.Model.
func (m *model) Faults() []fault.Fault {
	return append(m.Rig.Faults(), m.Switch("no-new-pools", "new nodes get no pool, until healed", &m.noNewPools))
}

// Findings implements storage.Model.
func (m *model) Findings(ctx context.Context) (storage.Findings, error) {
	residue, err := m.Journals(ctx)
	checks, bundleResidue := m.bundle.findings()
	m.mu.Lock()
	defer m.mu.Unlock()
	add := func(format string, args ...any) { residue = append(residue, "Mayastor "+fmt.Sprintf(format, args...)) }
	for _, n := range m.nodes {
		if n.cordoned() {
			add("node %s is still cordoned, as %q", n.name, slices.Concat(n.cordons, n.drains))
		}
	}
	for _, v := range m.volumes {
		if v.count != v.declared {
			add("volume %s is set to %d replicas, and had %d", v.uuid, v.count, v.declared)
		}
		if v.target != nil && !v.target.byCSI {
			add("volume %s is still published for no pod", v.uuid)
		}
		for _, r := range v.replicas {
			if machine, _ := m.Fleet.Machine(r.pool.machine.Serial); machine.Leaving() && !machine.DeletedByFault {
				add("volume %s has a replica on a deleted machine, %s", v.uuid, machine.NodeName)
			}
		}
	}
	return storage.Findings{Checks: append(m.Checks(), checks...), Copies: m.Copies(), Residue: slices.Concat(residue, m.Miscounts("Mayastor"), bundleResidue)}, err
}
