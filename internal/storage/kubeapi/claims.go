package kubeapi

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// UnusedClaims returns those of the PersistentVolumeClaims that no pod uses. A Pending pod counts as a
// user, so that a claim does not look unused while its pod moves to another node.
func UnusedClaims(ctx context.Context, api *API, claims []types.NamespacedName) (map[types.NamespacedName]bool, error) {
	unused, namespaces := map[types.NamespacedName]bool{}, map[string]bool{}
	for _, claim := range claims {
		unused[claim], namespaces[claim.Namespace] = true, true
	}
	for namespace := range namespaces {
		pods, err := List[corev1.Pod](ctx, api, CoreKind("Pod"), client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				continue
			}
			for _, v := range pod.Spec.Volumes {
				if v.PersistentVolumeClaim != nil {
					delete(unused, types.NamespacedName{Namespace: namespace, Name: v.PersistentVolumeClaim.ClaimName})
				} else if v.Ephemeral != nil {
					delete(unused, types.NamespacedName{Namespace: namespace, Name: pod.Name + "-" + v.Name})
				}
			}
		}
	}
	return unused, nil
}
