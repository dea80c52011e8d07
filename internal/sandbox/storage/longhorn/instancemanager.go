package longhorn

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/kubelet"
)

const instanceManagerPrefix = "instance-manager-"

// instanceManagerName is also the name of the pod and of its budget.
func instanceManagerName(node string) string {
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("%s%x", instanceManagerPrefix, sum[:16])
}

func instanceManagerMeta(node string) metav1.ObjectMeta {
	meta := named(instanceManagerName(node))
	meta.Labels = map[string]string{
		"longhorn.io/component":             "instance-manager",
		"longhorn.io/instance-manager-type": "aio",
		"longhorn.io/data-engine":           "v1",
		"longhorn.io/managed-by":            managerApp,
		"longhorn.io/node":                  node,
	}
	return meta
}

// saveInstanceManager keeps a node's instance manager, with its pod and budget.
func (w *world) saveInstanceManager(ctx context.Context, h *host) error {
	name := instanceManagerName(h.Name)
	stored := w.managers.Get(namespace, name)
	next := InstanceManager{ObjectMeta: instanceManagerMeta(h.Name), Spec: InstanceManagerSpec{NodeID: h.Name, Type: "aio", DataEngine: "v1"}}
	if stored != nil {
		next = *stored
	}
	switch {
	case h.down():
		next.Status.CurrentState = unknown
	case podReady(h.pod):
		next.Status.CurrentState = running
	case h.cordoned || h.pod != nil && kubelet.PodFinished(h.pod):
		next.Status.CurrentState = "error"
	default:
		next.Status.CurrentState = starting
	}
	if err := save(ctx, w.managers, stored, &next); err != nil {
		return err
	}
	// Longhorn's manager on the node itself does the rest, so a dead node keeps its PodDisruptionBudget.
	owner := w.managers.Get(namespace, name)
	if owner == nil || !h.managed {
		return nil
	}
	var err error
	switch budget := w.budgets.Get(namespace, name); {
	case h.pod != nil && h.pod.DeletionTimestamp == nil && kubelet.PodFinished(h.pod):
		// Its pod does not restart after a reboot. The next one starts only once the node is uncordoned.
		err = w.pods.Delete(ctx, h.pod, client.Preconditions{UID: &h.pod.UID})
	case h.pod == nil && !h.cordoned:
		_, err = w.pods.Create(ctx, instanceManagerPod(owner))
	case h.serves && !h.cordoned && budget == nil:
		_, err = w.budgets.Create(ctx, instanceManagerBudget(h.Name))
	case h.serves && h.cordoned && budget != nil && w.mayDrain(h):
		err = w.budgets.Delete(ctx, budget)
	}
	return err
}

// mayDrain applies node-drain-policy to a cordoned node.
func (w *world) mayDrain(h *host) bool {
	policy := w.values[settingDrainPolicy]
	return h.engines == 0 && !slices.ContainsFunc(h.replicas, func(r *replica) bool {
		switch {
		case r.removed || policy == alwaysAllow:
			return false
		case policy == evictAll:
			return true
		case r.empty() || policy == allowIfStopped && r.Spec.DesireState == stopped:
			return false
		}
		return !w.protectedElsewhere(r)
	})
}

// protectedElsewhere reports whether a replica's volume has a healthy replica on another node that is
// up, is not cordoned, and still has its PodDisruptionBudget.
func (w *world) protectedElsewhere(r *replica) bool {
	return slices.ContainsFunc(r.volume.replicas, func(other *replica) bool {
		h := other.host
		return other.healthy() && h != r.host && !h.cordoned && !h.down() && podReady(h.pod) &&
			w.budgets.Get(namespace, instanceManagerName(h.Name)) != nil
	})
}

func instanceManagerPod(owner *InstanceManager) *corev1.Pod {
	meta := instanceManagerMeta(owner.Spec.NodeID)
	meta.OwnerReferences = ownedBy("InstanceManager", owner)
	meta.OwnerReferences[0].Controller = new(true)
	return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName:          owner.Spec.NodeID,
		RestartPolicy:     corev1.RestartPolicyNever,
		PriorityClassName: "longhorn-critical",
		Containers: []corev1.Container{{
			Name:  "instance-manager",
			Image: "longhorn-instance-manager",
			// Longhorn reserves 12% of a node, which here has 16 CPUs.
			Resources:    corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1920m")}},
			VolumeMounts: []corev1.VolumeMount{{Name: "host", MountPath: "/host"}},
		}},
		Volumes: []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}},
	}}
}

func instanceManagerBudget(node string) *policyv1.PodDisruptionBudget {
	meta := instanceManagerMeta(node)
	return &policyv1.PodDisruptionBudget{ObjectMeta: named(meta.Name), Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)),
		Selector:     &metav1.LabelSelector{MatchLabels: meta.Labels},
	}}
}
