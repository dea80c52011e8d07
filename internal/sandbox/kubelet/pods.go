package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/replank/replank/internal/sandbox/fleet"
)

// A pod that runs to completion does so at once, unless it has JobAnnotation with the
// value JobRunning. It is then Ready until the value becomes JobDone.
const (
	JobAnnotation = "sandbox.replank.dev/job"
	JobRunning    = "running"
	JobDone       = "done"
)

// A requestedStage is a stage that kwok has been asked to play. Each is requested only once, because a
// second request would restart its delay.
type requestedStage struct {
	uid   types.UID
	node  string
	stage stage
}

// syncPods syncs the pods of one node, or all if node is empty.
func (k *Kubelets) syncPods(ctx context.Context, node string) {
	pods, _ := k.pods.List(labels.Everything()) // a lister does not fail
	for _, pod := range pods {
		if node == "" || pod.Spec.NodeName == node {
			k.syncPod(ctx, cache.MetaObjectToName(pod))
		}
	}
}

func (k *Kubelets) syncPod(ctx context.Context, name cache.ObjectName) {
	switch pod, state := k.advancePod(ctx, name); {
	case state == fleet.Dead && PodReady(pod):
		k.markNotReady(ctx, pod)
	case state == fleet.Deleted:
		k.garbageCollect(ctx, pod)
	}
}

// advancePod makes kwok play the pod's next stage, and cancels any other. It returns the pod and the
// state of its machine, which is empty if either is missing.
func (k *Kubelets) advancePod(ctx context.Context, name cache.ObjectName) (*corev1.Pod, fleet.State) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var (
		m   fleet.Machine
		due requestedStage
	)
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err == nil {
		m = k.machines[pod.Spec.NodeName]
		k.perform(pod, m)
		if stage := k.stageDue(pod, m); m.State == fleet.Running && stage != "" {
			due = requestedStage{uid: pod.UID, node: pod.Spec.NodeName, stage: stage}
		}
	}
	// kwok deletes by name, so a second deletion could hit a StatefulSet's next pod.
	if last := k.playing[name]; due.stage == stageDelete && last.stage == stageStop && last.uid == due.uid {
		due = last
	}
	switch due {
	case k.playing[name]:
	case requestedStage{}:
		delete(k.playing, name)
		k.player.cancel(ctx, name)
	default:
		k.playing[name] = due
		k.player.play(ctx, pod, due.stage, m)
	}
	return pod, m.State
}

func (k *Kubelets) stageDue(pod *corev1.Pod, m fleet.Machine) stage {
	// A failing container that is restarted in place never turns Ready either.
	stuck := k.stuck[pod.Labels["app"]] || (k.failJobs && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure)
	ends := runsToCompletion(pod) && pod.Annotations[JobAnnotation] != JobRunning
	task := taskOf(pod, m)
	// A pod that changes its machine runs until the machine goes down, or has its new version.
	working := ends && (task.reboot || task.version != "" && task.version != m.Template.Version)
	released := ends && (pod.Annotations[JobAnnotation] == JobDone || k.performed[pod.UID] && !working)
	switch {
	case pod.DeletionTimestamp != nil && !PodFinished(pod):
		// A kubelet gives every deleted pod its last phase before it removes it.
		return stageStop
	case pod.DeletionTimestamp != nil:
		return stageDelete
	case fromEarlierBoot(pod, m) && !PodFinished(pod):
		return stageInterrupt
	case PodReady(pod) && !released, PodFinished(pod), stuck && pod.Status.Phase == corev1.PodRunning:
		return ""
	case pod.Status.Phase != corev1.PodRunning && !k.volumes.mountable(pod):
		return ""
	case stuck:
		return stageStartUnready
	case ends && (k.failJobs || task.fail):
		return stageFail
	case ends && !working:
		return stageSucceed
	case !k.open:
		return stageStartAtOnce
	default:
		return stageStart
	}
}

// runsToCompletion reports whether a pod's containers end by themselves. Longhorn,
// for one, also runs daemons in pods that do not restart.
func runsToCompletion(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && (owner == nil || owner.Kind == "Job")
}

// markNotReady does what the node lifecycle controller does to the pods of an unreachable node, but at
// once.
func (k *Kubelets) markNotReady(ctx context.Context, pod *corev1.Pod) {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"conditions":[{"type":"Ready","status":"False","lastTransitionTime":%q}]}}`,
		pod.UID, time.Now().UTC().Format(time.RFC3339))
	k.retryWrite(ctx, "mark pod "+pod.Name+" not ready", func() error {
		_, err := k.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// garbageCollect does what the pod garbage collector does to the pods of a deleted node, but at once.
func (k *Kubelets) garbageCollect(ctx context.Context, pod *corev1.Pod) {
	options := metav1.NewDeleteOptions(0)
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	k.retryWrite(ctx, "delete orphaned pod "+pod.Name, func() error {
		err := k.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
		if apierrors.IsConflict(err) { // another pod has its name
			return nil
		}
		return err
	})
}

// PodReady reports whether a pod has the Ready condition.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// PodFinished reports whether a pod has ended for good.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
