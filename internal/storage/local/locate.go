package local

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// A locator finds the nodes that hold volumes, during one read.
type locator struct {
	api   *kubeapi.API
	nodes []corev1.Node
	// pinned spares a search of all nodes for each volume.
	pinned map[label][]string
	pods   map[string][]corev1.Pod
}

type label struct{ key, value string }

func newLocator(ctx context.Context, api *kubeapi.API) (*locator, error) {
	nodes, err := kubeapi.List[corev1.Node](ctx, api, corev1.SchemeGroupVersion.WithKind("Node"))
	if err != nil {
		return nil, err
	}
	l := &locator{api: api, nodes: nodes, pinned: map[label][]string{}, pods: map[string][]corev1.Pod{}}
	for i := range nodes {
		node := &nodes[i]
		l.pinned[label{metav1.ObjectNameField, node.Name}] = []string{node.Name}
		for key, value := range node.Labels {
			l.pinned[label{key, value}] = append(l.pinned[label{key, value}], node.Name)
		}
	}
	return l, nil
}

// locate returns the nodes that may hold the volume's data, in order.
func (l *locator) locate(ctx context.Context, pv *corev1.PersistentVolume) ([]string, error) {
	var nodes []string
	var err error
	if selector := affinity(pv); selector != nil {
		nodes, err = l.selected(selector)
	} else {
		nodes, err = l.mounting(ctx, pv)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), err
}

func (l *locator) selected(selector *corev1.NodeSelector) ([]string, error) {
	var nodes []string
	for _, term := range selector.NodeSelectorTerms {
		// The data stays on the named node even if it has lost a label, so the
		// rest of the term is ignored, and the node's own name will do.
		if pin, ok := pinOf(term); ok {
			named := l.pinned[label{pin.Key, pin.Values[0]}]
			if len(named) == 0 {
				named = l.pinned[label{metav1.ObjectNameField, pin.Values[0]}]
			}
			nodes = append(nodes, named...)
			continue
		}
		matcher, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
		if err != nil {
			return nil, err
		}
		for i := range l.nodes {
			if matcher.Match(&l.nodes[i]) {
				nodes = append(nodes, l.nodes[i].Name)
			}
		}
	}
	return nodes, nil
}

// mounting returns the nodes of the pods that use the volume's claim, which is
// all that tells where a host path with no affinity was written.
func (l *locator) mounting(ctx context.Context, pv *corev1.PersistentVolume) ([]string, error) {
	claim := pv.Spec.ClaimRef
	if claim == nil || released(pv) {
		return nil, nil
	}
	pods, err := l.podsIn(ctx, claim.Namespace)
	if err != nil {
		return nil, err
	}
	var nodes []string
	for i := range pods {
		if usesClaim(&pods[i], claim.Name) {
			nodes = append(nodes, l.pinned[label{metav1.ObjectNameField, pods[i].Spec.NodeName}]...)
		}
	}
	return nodes, nil
}

func (l *locator) podsIn(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	if pods, ok := l.pods[namespace]; ok {
		return pods, nil
	}
	pods, err := kubeapi.List[corev1.Pod](ctx, l.api, corev1.SchemeGroupVersion.WithKind("Pod"), client.InNamespace(namespace))
	if err == nil {
		l.pods[namespace] = pods
	}
	return pods, err
}

func usesClaim(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return isEphemeralClaim(pod, v, claim) || (v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim)
	})
}
