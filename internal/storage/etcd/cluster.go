package etcd

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// These must be the labels by which roll/safety knows a control-plane node.
const (
	controlPlaneRole    = "node-role.kubernetes.io/control-plane"
	rkeControlPlaneRole = "node-role.kubernetes.io/controlplane"
	etcdRole            = "node-role.kubernetes.io/etcd"
)

// A cluster is what Kubernetes shows of its control plane.
type cluster struct {
	nodes map[string]*corev1.Node
	// pods holds etcd's static pods, by node name. A pod outlasts its Node by a minute or so.
	pods map[string]*corev1.Pod
	// podsErr is why the pods could not be listed.
	podsErr error
}

func (d *driver) load(ctx context.Context) (*cluster, error) {
	c := &cluster{nodes: map[string]*corev1.Node{}}
	for _, role := range d.roles {
		nodes, err := listNodes(ctx, d.api, role)
		if err != nil {
			return nil, err
		}
		maps.Copy(c.nodes, nodes)
	}
	c.pods, c.podsErr = listStaticPods(ctx, d.api)
	for name := range c.pods {
		if c.nodes[name] != nil {
			continue
		}
		node, err := kubeapi.Get[corev1.Node](ctx, d.api, kubeapi.CoreKind("Node"), client.ObjectKey{Name: name})
		if err == nil {
			c.nodes[name] = &node
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return c, nil
}

func listNodes(ctx context.Context, api *kubeapi.API, role string, opts ...client.ListOption) (map[string]*corev1.Node, error) {
	selector, err := labels.Parse(role + "," + role + "!=false")
	if err != nil {
		return nil, err
	}
	return kubeapi.ByName[corev1.Node](ctx, api, kubeapi.CoreKind("Node"), append(opts, client.MatchingLabelsSelector{Selector: selector})...)
}

// listStaticPods finds the pods of kubeadm and RKE2. An etcd that somebody has installed for an application may
// have the same label, but is no static pod.
func listStaticPods(ctx context.Context, api *kubeapi.API, opts ...client.ListOption) (map[string]*corev1.Pod, error) {
	pods, err := kubeapi.List[corev1.Pod](ctx, api, kubeapi.CoreKind("Pod"),
		append(opts, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{"component": "etcd"})...)
	byNode := map[string]*corev1.Pod{}
	for i := range pods {
		pod := &pods[i]
		_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
		// Of several on one node, one that is not Ready decides.
		if other := byNode[pod.Spec.NodeName]; static && (other == nil || kubeapi.PodReady(other)) {
			byNode[pod.Spec.NodeName] = pod
		}
	}
	return byNode, err
}

// nodesWith returns the sorted names of the nodes that match.
func (c *cluster) nodesWith(match func(*corev1.Node) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.nodes)), func(name string) bool { return !match(c.nodes[name]) })
}

func hasRole(node *corev1.Node, role string) bool {
	value, has := node.Labels[role]
	return has && value != "false"
}

func servesAPI(node *corev1.Node) bool {
	return !hasRole(node, etcdRole) || hasRole(node, controlPlaneRole) || hasRole(node, rkeControlPlaneRole)
}

// isRancher reports whether a node runs k3s or RKE2, which give every node of etcd its role's label.
func isRancher(node *corev1.Node) bool {
	version := node.Status.NodeInfo.KubeletVersion
	return strings.Contains(version, "+k3s") || strings.Contains(version, "+rke2")
}

func condition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	if at := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); at >= 0 {
		return &node.Status.Conditions[at]
	}
	return nil
}
