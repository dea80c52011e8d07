package ceph

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// The app labels of Rook's daemons, and the labels that hold the daemons' ids.
const (
	osdApp, osdIDLabel = "rook-ceph-osd", "ceph-osd-id"
	monApp, monIDLabel = "rook-ceph-mon", "mon"
	crashApp           = "rook-ceph-crashcollector"
	exporterApp        = "rook-ceph-exporter"
)

func deploymentKind() schema.GroupVersionKind {
	return appsv1.SchemeGroupVersion.WithKind("Deployment")
}

// rook is what Kubernetes knows of one Ceph cluster.
type rook struct {
	nodes map[string]*corev1.Node
	// nodeNames is sorted.
	nodeNames []string
	// byHostname holds node names by hostname label, which may differ from the name.
	byHostname  map[string]string
	pods        []corev1.Pod
	deployments []appsv1.Deployment
	// operators holds the pods of Rook's operator. There may be several operators, so those in the
	// cluster's namespace are preferred, and other namespaces are searched only if it has none.
	operators []corev1.Pod
	// monitorBudgetClosed means that the monitors' PodDisruptionBudget has a maxUnavailable of 0.
	monitorBudgetClosed bool
}

// A daemon is the Kubernetes side of an OSD or a monitor.
type daemon struct {
	// deployment is nil if Rook does not run the daemon.
	deployment *appsv1.Deployment
	// pod is the pod that has the daemon's disk, if any.
	pod *corev1.Pod
	// node is where the daemon runs or must run. It is empty if that is unknown.
	node string
	// portable means that the daemon's disk outlives the node.
	portable bool
}

func readRook(ctx context.Context, api *kubeapi.API, namespace string) (*rook, error) {
	k := &rook{byHostname: map[string]string{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		k.nodes, err = kubeapi.ByName[corev1.Node](ctx, api, kubeapi.CoreKind("Node"))
		return err
	})
	group.Go(func() (err error) {
		k.pods, err = kubeapi.List[corev1.Pod](ctx, api, kubeapi.CoreKind("Pod"), client.InNamespace(namespace))
		k.operators = slices.DeleteFunc(slices.Clone(k.pods), func(pod corev1.Pod) bool { return pod.Labels["app"] != operatorApp })
		if err == nil && len(k.operators) == 0 {
			k.operators, err = kubeapi.List[corev1.Pod](ctx, api, kubeapi.CoreKind("Pod"), client.MatchingLabels{"app": operatorApp})
		}
		return err
	})
	group.Go(func() (err error) {
		k.deployments, err = kubeapi.List[appsv1.Deployment](ctx, api, deploymentKind(), client.InNamespace(namespace))
		return err
	})
	group.Go(func() error { return k.readMonitorBudget(ctx, api, namespace) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	k.nodeNames = slices.Sorted(maps.Keys(k.nodes))
	for _, name := range k.nodeNames {
		k.byHostname[hostname(k.nodes[name])] = name
	}
	return k, nil
}

func hostname(n *corev1.Node) string { return cmp.Or(n.Labels[corev1.LabelHostname], n.Name) }

func terminated(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// podReady reports whether a pod and its node are both Ready. A pod's status may be stale if its node is
// not.
func (k *rook) podReady(pod *corev1.Pod) bool {
	return kubeapi.PodReady(pod) && kubeapi.NodeReady(k.nodes[pod.Spec.NodeName])
}

// daemons returns the daemons of an app, by id, each on the node of its pod.
func (k *rook) daemons(app, idLabel string) map[string]daemon {
	daemons := map[string]daemon{}
	idOf := func(set map[string]string) string {
		if set["app"] != app || set["mon_canary"] == "true" {
			return ""
		}
		return set[idLabel]
	}
	for i := range k.deployments {
		if id := idOf(k.deployments[i].Labels); id != "" {
			daemons[id] = daemon{deployment: &k.deployments[i]}
		}
	}
	for i := range k.pods {
		pod := &k.pods[i]
		id := idOf(pod.Labels)
		if id == "" || terminated(pod) || k.nodes[pod.Spec.NodeName] == nil {
			continue
		}
		// If a daemon has two pods, the terminating one still has the disk.
		if d := daemons[id]; d.pod == nil || pod.DeletionTimestamp != nil {
			d.pod, d.node = pod, pod.Spec.NodeName
			daemons[id] = d
		}
	}
	return daemons
}

// nodeSelector returns the selector that ties the daemon to a node. It is usually the hostname label, but
// Rook can be configured to use another.
func (d daemon) nodeSelector() map[string]string { return d.podSpec().NodeSelector }

// selectedNode returns the node that a selector matches, or "" unless there is exactly one.
func (k *rook) selectedNode(selector map[string]string) string {
	if host, ok := selector[corev1.LabelHostname]; ok || len(selector) == 0 {
		return k.byHostname[host]
	}
	matching := slices.DeleteFunc(slices.Clone(k.nodeNames), func(name string) bool {
		return !labels.SelectorFromValidatedSet(selector).Matches(labels.Set(k.nodes[name].Labels))
	})
	if len(matching) != 1 {
		return ""
	}
	return matching[0]
}

// pvcs returns the names of the daemon's PersistentVolumeClaims.
func (d daemon) pvcs() []string {
	var names []string
	for _, volume := range d.podSpec().Volumes {
		if pvc := volume.PersistentVolumeClaim; pvc != nil {
			names = append(names, pvc.ClaimName)
		}
	}
	return names
}

// nodeDaemons returns the crash collectors and exporters, by node name.
func (k *rook) nodeDaemons() map[string][]*appsv1.Deployment {
	byNode := map[string][]*appsv1.Deployment{}
	for i := range k.deployments {
		d := &k.deployments[i]
		if app, name := d.Labels["app"], d.Labels["node_name"]; name != "" && (app == crashApp || app == exporterApp) {
			byNode[name] = append(byNode[name], d)
		}
	}
	return byNode
}
