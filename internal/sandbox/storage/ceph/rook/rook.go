// Package rook plays the part of Rook's operator over a real Ceph cluster: it
// keeps the Deployments, labels and disruption budgets that Rook keeps, gives
// new nodes OSDs, and fails monitors over. Like Rook, it never removes an OSD.
package rook

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/storage/manifest"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
)

const (
	// Namespace holds all of Rook, and is the CephCluster's name too.
	Namespace = "rook-ceph"
	// Toolbox and OperatorApp are the app labels of the pods that have the CLI.
	Toolbox     = "rook-ceph-tools"
	OperatorApp = "rook-ceph-operator"
)

//go:embed system.yaml
var systemYAML []byte

// Config is what the operator is given.
type Config struct {
	storage.Config
	Kube *mirror.Cluster
	Ceph *cluster.Cluster
	// Portable puts the OSDs and monitors on claims that move within a zone.
	// Otherwise they are on the nodes' own disks.
	Portable bool
	// Dense gives each node two disks.
	Dense bool
	// ODF makes a StorageCluster the CephCluster's owner, and has Rook reset weights.
	ODF bool
	// FailureDomain is that of all pools: "zone", "host" or, under ODF, "rack".
	FailureDomain string
}

// An Operator is a running Rook.
type Operator struct {
	Config
	nodes       *mirror.Set[*corev1.Node]
	pods        *mirror.Set[*corev1.Pod]
	deployments *mirror.Set[*appsv1.Deployment]
	budgets     *mirror.Set[*policyv1.PodDisruptionBudget]

	// prepared holds the serials of the machines whose disk has been taken.
	prepared sync.Map
	// osdNodes holds the node on which each OSD last ran, by its Deployment's UID.
	osdNodes map[string]string
	drain    drain
	// flagged is the domain that was being drained at flaggedAt, when the noout flags were last checked.
	flagged   string
	flaggedAt time.Time
	stalled   atomic.Bool
	mons      monitors
}

// Install creates the CephCluster, and the Deployments of its monitors, its manager, the toolbox and the
// rest of a default installation. The caller runs the pods' daemons.
func Install(ctx context.Context, config Config) (*Operator, error) {
	o := &Operator{Config: config, osdNodes: map[string]string{}, mons: monitors{outSince: map[string]time.Time{}}}
	o.mons.count = monCount(len(o.Fleet.Machines()))
	if err := manifest.Install(ctx, o.Kube.Client, systemYAML); err != nil {
		return nil, err
	}
	err := mirror.Together(
		mirror.Into(ctx, o.Kube, &o.nodes, nil),
		mirror.Into(ctx, o.Kube, &o.pods, inNamespace),
		mirror.Into(ctx, o.Kube, &o.deployments, inNamespace),
		mirror.Into(ctx, o.Kube, &o.budgets, inNamespace),
		func() error { return o.createCephCluster(ctx) },
	)
	if err != nil {
		return nil, err
	}
	if err := o.assignRacks(ctx); err != nil {
		return nil, err
	}
	if err := o.bootstrapMonitors(ctx); err != nil {
		return nil, err
	}
	if err := o.installOtherDeployments(ctx); err != nil {
		return nil, err
	}
	return o, mirror.Each([]*appsv1.Deployment{daemon(cluster.Mgr, "a"), tool(Toolbox), tool(OperatorApp)}, func(d *appsv1.Deployment) error {
		_, err := o.deployments.Create(ctx, d)
		return err
	})
}

// Run creates the first OSDs, and starts the loops that reconcile the cluster until ctx is done.
func (o *Operator) Run(ctx context.Context) error {
	if err := mirror.Each(o.usableNodes(), func(node *corev1.Node) error { return o.prepare(ctx, node) }); err != nil {
		return err
	}
	o.every(ctx, time.Second/4, o.provision)
	o.every(ctx, time.Second/4, o.assignRacks)
	o.every(ctx, 2*time.Second, o.resetWeights)
	o.every(ctx, time.Second, o.reconcileOSDBudgets)
	o.every(ctx, time.Second, o.checkMonitors)
	o.every(ctx, max(o.Scaled(time.Minute), 5*time.Second), o.publishStatus)
	return nil
}

func (o *Operator) every(ctx context.Context, period time.Duration, step func(context.Context) error) {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := step(ctx); err != nil && ctx.Err() == nil {
			o.Log.Warn("rook will retry", "error", err)
		}
	}, period)
}

// PodOf returns the pod in which a daemon is to run now, or nil.
func (o *Operator) PodOf(d *cluster.Daemon) *corev1.Pod {
	for _, pod := range o.podsOf(d.Kind, d.ID) {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			return pod
		}
	}
	return nil
}

// operatorPod returns the UID of the pod in which Rook's operator runs, or "" while there is none.
func (o *Operator) operatorPod() types.UID {
	for _, pod := range o.pods.List() {
		if m, _ := o.Fleet.ByNode(pod.Spec.NodeName); pod.Labels["app"] == OperatorApp && pod.DeletionTimestamp == nil && kubelet.PodRuns(pod, m) {
			return pod.UID
		}
	}
	return ""
}

// App returns the app label of a pod, or "" if it is not Rook's.
func (o *Operator) App(namespace, name string) string {
	if pod := o.pods.Get(namespace, name); pod != nil {
		return pod.Labels["app"]
	}
	return ""
}

// Settled reports whether all of Rook's pods are Ready and its budgets open.
func (o *Operator) Settled() bool {
	budget := o.budgets.Get(Namespace, osdApp)
	return budget != nil && budget.Status.DisruptionsAllowed > 0 &&
		!slices.ContainsFunc(o.deployments.List(), func(d *appsv1.Deployment) bool { return d.Status.ReadyReplicas < 1 })
}

// Leftovers lists the Deployments that are pinned to a node that is gone or that Rook is told to skip, and
// the CephCluster's annotations.
func (o *Operator) Leftovers(ctx context.Context, excused func(node string) bool) ([]string, error) {
	var deployments appsv1.DeploymentList
	object, err := o.cephCluster(ctx)
	if err := errors.Join(err, o.Kube.Client.List(ctx, &deployments, client.InNamespace(Namespace))); err != nil {
		return nil, err
	}
	var left []string
	for i := range deployments.Items {
		d := &deployments.Items[i]
		if _, skipped := d.Labels[skipLabel]; skipped {
			left = append(left, fmt.Sprintf("Deployment %s has the label %s", d.Name, skipLabel))
		}
		if node := pinnedTo(d); node != "" && o.nodes.Get("", node) == nil && !excused(node) {
			left = append(left, fmt.Sprintf("Deployment %s is pinned to node %s, which is gone", d.Name, node))
		}
	}
	for key := range object.GetAnnotations() {
		left = append(left, "the CephCluster has the annotation "+key)
	}
	return left, nil
}

func (o *Operator) podsOf(kind cluster.Kind, id string) []*corev1.Pod {
	return slices.DeleteFunc(o.pods.List(), func(pod *corev1.Pod) bool {
		return pod.Labels[typeLabel] != string(kind) || pod.Labels[idLabel] != id
	})
}

// usableNodes returns the nodes that a pod without tolerations can be put on.
func (o *Operator) usableNodes() []*corev1.Node {
	return slices.DeleteFunc(o.nodes.List(), func(node *corev1.Node) bool {
		repels := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
		return repels || node.Spec.Unschedulable || !kubelet.NodeReady(node) || o.machine(node).State != fleet.Running
	})
}

func (o *Operator) machine(node *corev1.Node) fleet.Machine {
	m, _ := o.Fleet.ByNode(node.Name)
	return m
}

func inNamespace[T client.Object](object T) bool { return object.GetNamespace() == Namespace }
