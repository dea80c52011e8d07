package local

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

func deletedWithClaim(pv *corev1.PersistentVolume) bool {
	return pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// ephemeral reports whether Kubernetes deletes the volume's data with a pod, as
// it does an emptyDir's.
func (l *locator) ephemeral(ctx context.Context, pv *corev1.PersistentVolume) (bool, error) {
	claim := pv.Spec.ClaimRef
	if claim == nil || !deletedWithClaim(pv) {
		return false, nil
	}
	pods, err := l.podsIn(ctx, claim.Namespace)
	if err != nil {
		return false, err
	}
	at := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return isEphemeralClaim(&pod, v, claim.Name) })
	})
	if at < 0 {
		return false, nil
	}
	// Somebody else's claim may have the name, but a kubelet starts no pod with
	// such a claim. So a running pod is proof, even in a dump that has no claims.
	if pods[at].Status.Phase == corev1.PodRunning {
		return true, nil
	}
	claims, err := kubeapi.List[metav1.PartialObjectMetadata](ctx, l.api, corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), client.InNamespace(claim.Namespace))
	return slices.ContainsFunc(claims, func(c metav1.PartialObjectMetadata) bool {
		return c.Name == claim.Name && metav1.IsControlledBy(&c, &pods[at])
	}), err
}

func isEphemeralClaim(pod *corev1.Pod, v corev1.Volume, claim string) bool {
	return v.Ephemeral != nil && pod.Name+"-"+v.Name == claim
}
