package relocate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// A Host is a Kubernetes Node. The zero Host stands for a Node that does not exist.
type Host struct {
	Name, Hostname string
	// Domain is the Node's zone, or its name if it has no zone.
	Domain          string
	Ready, Cordoned bool
	Created         time.Time

	Labels, Annotations map[string]string
}

// A Claim is a PersistentVolumeClaim that is bound.
type Claim struct {
	// Name is the claim's namespace/name, and Volume is the name of its PersistentVolume.
	Name, Volume string
}

// ReadCluster returns the cluster's nodes by name, and a CSI driver's bound claims by volume handle.
func ReadCluster(ctx context.Context, api *kubeapi.API, csiDriver string) (map[string]Host, map[string]Claim, error) {
	nodes, err := kubeapi.List[corev1.Node](ctx, api, kubeapi.CoreKind("Node"))
	if err != nil {
		return nil, nil, err
	}
	hosts, claims := map[string]Host{}, map[string]Claim{}
	for _, n := range nodes {
		hosts[n.Name] = Host{
			Name: n.Name, Labels: n.Labels, Annotations: n.Annotations, Created: n.CreationTimestamp.Time,
			Hostname: cmp.Or(n.Labels[corev1.LabelHostname], n.Name),
			Domain:   cmp.Or(n.Labels[corev1.LabelTopologyZone], n.Name),
			Ready:    kubeapi.NodeReady(&n), Cordoned: n.Spec.Unschedulable,
		}
	}
	volumes, err := kubeapi.List[corev1.PersistentVolume](ctx, api, kubeapi.CoreKind("PersistentVolume"))
	for _, pv := range volumes {
		if csi, ref := pv.Spec.CSI, pv.Spec.ClaimRef; csi != nil && csi.Driver == csiDriver && ref != nil && pv.Status.Phase == corev1.VolumeBound {
			claims[csi.VolumeHandle] = Claim{Name: ref.Namespace + "/" + ref.Name, Volume: pv.Name}
		}
	}
	return hosts, claims, err
}

// ReadyPods returns the pods with the given labels that are Ready, on nodes that are Ready too.
func ReadyPods(ctx context.Context, api *kubeapi.API, hosts map[string]Host, namespace string, labels map[string]string) ([]corev1.Pod, error) {
	pods, err := kubeapi.List[corev1.Pod](ctx, api, kubeapi.CoreKind("Pod"), client.InNamespace(namespace), client.MatchingLabels(labels))
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !kubeapi.PodReady(&pod) || !hosts[pod.Spec.NodeName].Ready }), err
}

// UnusedClaims returns the names of those claims that no pod uses. It skips zero Claims.
func UnusedClaims(ctx context.Context, api *kubeapi.API, claims []Claim) (map[string]bool, error) {
	var keys []types.NamespacedName
	for _, claim := range claims {
		if namespace, name, bound := strings.Cut(claim.Name, "/"); bound {
			keys = append(keys, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	unused, err := kubeapi.UnusedClaims(ctx, api, keys)
	names := map[string]bool{}
	for key := range unused {
		names[key.String()] = true
	}
	return names, err
}
