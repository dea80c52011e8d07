package judge

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
)

// MachineDoomed checks that a live machine was drained before its deletion. The judge's caches may be
// behind the roller's, so a live read confirms each violation.
func (j *Judge) MachineDoomed(m fleet.Machine) {
	if m.DeletedByFault || m.State != fleet.Running || m.NeverJoins {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	running, staying := j.podsOn(m.NodeName)
	r := j.record
	r.drained.count++
	if len(running) > 0 {
		r.drained.violate("%s was deleted while it ran %s", describe(m), strings.Join(running, ", "))
	}
	j.checkStranded(m, len(running) > 0)
	r.detached.count++
	if volumes := j.stillAttached(m.NodeName, staying); len(volumes) > 0 {
		r.detached.violate("%s was deleted with volumes attached: %s", describe(m), strings.Join(volumes, ", "))
	}
}

// podsOn names the pods that a drain would move and that still run on a node, and returns those that stay.
func (j *Judge) podsOn(node string) (running []string, staying []*corev1.Pod) {
	for _, pod := range j.pods {
		switch {
		case pod.Spec.NodeName != node:
		case !j.movable(pod):
			staying = append(staying, pod)
		case j.stillRuns(pod):
			running = append(running, podName(pod))
		}
	}
	slices.Sort(running)
	return running, staying
}

// movable reports whether a drain would move a pod.
func (j *Judge) movable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return !mirror && !kubelet.ActsOnHost(pod) && (owner == nil || owner.Kind != "DaemonSet") && (j.Storage == nil || !j.Storage.Owns(pod))
}

func (j *Judge) stillRuns(cached *corev1.Pod) bool {
	pod, err := j.Client.CoreV1().Pods(cached.Namespace).Get(j.ctx, cached.Name, metav1.GetOptions{})
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		// Whatever its phase, the kubelet is done with a deleted pod only when it lowers this to 0.
		return pod.UID == cached.UID && *grace > 0
	}
	return pod.UID == cached.UID && !kubelet.PodFinished(pod)
}

// stillAttached returns the volumes attached to a node that no staying pod uses.
func (j *Judge) stillAttached(node string, staying []*corev1.Pod) []string {
	var volumes []string
	candidates, _ := j.attachments.List(labels.Everything()) // a lister does not fail
	for _, cached := range candidates {
		volume := cached.Spec.Source.PersistentVolumeName
		if cached.Spec.NodeName != node || volume == nil {
			continue
		}
		fresh, err := j.Client.StorageV1().VolumeAttachments().Get(j.ctx, cached.Name, metav1.GetOptions{})
		detached := apierrors.IsNotFound(err) || err == nil && (fresh.Spec.NodeName != node || !fresh.Status.Attached)
		if !detached && !j.usedBy(staying, *volume) {
			volumes = append(volumes, *volume)
		}
	}
	slices.Sort(volumes)
	return volumes
}

func (j *Judge) usedBy(pods []*corev1.Pod, volume string) bool {
	pv, err := j.Client.CoreV1().PersistentVolumes().Get(j.ctx, volume, metav1.GetOptions{})
	if err != nil || pv.Spec.ClaimRef == nil {
		return false
	}
	claim := pv.Spec.ClaimRef
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Namespace == claim.Namespace && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name ||
				v.Ephemeral != nil && pod.Name+"-"+v.Name == claim.Name
		})
	})
}

func repeatedDeletes(events []fleet.Event) tally {
	var t tally
	for _, e := range events {
		if e.Machine.DeletedByFault {
			continue
		}
		switch e.Kind {
		case fleet.DeleteRequested:
			t.count++
		case fleet.DeleteRepeated:
			t.count++
			t.violate("%s was deleted again", describe(e.Machine))
		}
	}
	return t
}
