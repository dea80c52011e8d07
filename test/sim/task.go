package sim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/nodepod"
)

// A task is a pod that reboots its node or runs a job on it. It never restarts.
type task struct {
	stop   *stop
	host   *machine
	intent v1alpha1.InPlaceStatus
	// bootID is the only boot that a reboot's pod will end.
	bootID string
	work   *work
	// state is the container's true state. The pod shows it while the kubelet can report.
	state, shown       corev1.ContainerState
	starting, stopping bool
	object             *corev1.Pod
}

// A taskClient creates and deletes the pods of tasks.
type taskClient struct{ *actionRun }

func (w *world) task(name types.NamespacedName) *task {
	for _, t := range w.tasks {
		if t.object.Namespace == name.Namespace && t.object.Name == name.Name {
			return t
		}
	}
	return nil
}

func (c taskClient) Start(ctx context.Context, wanted nodepod.Task) error {
	return c.call(ctx, byDeadline, func() error {
		w := c.w
		if w.task(wanted.Pod) != nil {
			return nil
		}
		m := w.machine(wanted.Subject.Node)
		if !m.stop.handedOver() || m.stop.replacement().Status.InPlace.Action == nil || m.stop.replacement().Status.InPlace.Action.Pod != wanted.Pod.String() {
			w.violate(Resumable, "pod %s was created on %s with no intent stored", wanted.Pod, m)
			return nil
		}
		t := &task{stop: m.stop, host: m, intent: *m.stop.replacement().Status.InPlace, bootID: wanted.BootID}
		t.object = &corev1.Pod{ObjectMeta: w.newMeta(wanted.Pod.Namespace, wanted.Pod.Name), Status: corev1.PodStatus{Phase: corev1.PodPending}}
		t.object.Labels = map[string]string{v1alpha1.TaskLabel: "job"}
		t.object.OwnerReferences = []metav1.OwnerReference{wanted.Owner}
		t.object.Spec = corev1.PodSpec{NodeName: m.name, RestartPolicy: corev1.RestartPolicyNever, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
		w.tasks = append(w.tasks, t)
		w.publish(podKind, t.object, false)
		w.reconcileSoon()
		return nil
	})
}

func (c taskClient) Remove(ctx context.Context, name types.NamespacedName) error {
	return c.call(ctx, byLease, func() error {
		if t := c.w.task(name); t != nil {
			c.w.deleteTask(t)
		}
		return nil
	})
}

// deleteTask deletes a pod gracefully. One that has not ended stays until its kubelet has stopped it.
func (w *world) deleteTask(t *task) {
	switch {
	case t.shown.Terminated != nil:
		w.dropTask(t)
	case t.object.DeletionTimestamp == nil:
		t.object = t.object.DeepCopy()
		t.object.DeletionTimestamp = new(metav1.NewTime(w.wholeSeconds().Add(30 * time.Second)))
		w.publish(podKind, t.object, false)
		w.reconcileSoon()
	}
}

func (w *world) dropTask(t *task) {
	if at := slices.Index(w.tasks, t); at >= 0 {
		w.tasks = slices.Delete(w.tasks, at, at+1)
		if a := t.stop.replacement().Status.InPlace.Action; t.work != nil && a != nil && a.StartedAt == nil {
			t.stop.traceless++
		}
		w.publish(podKind, t.object, true)
	}
	if t.work != nil {
		t.work.killed = true
	}
}

// deleteTaskUnasked has somebody delete the next task's pod that runs.
func (w *world) deleteTaskUnasked() {
	if t := pick(w, w.tasks...); t != nil {
		w.faultf("somebody deletes pod %s", t.object.Name)
		t.stop.spoiled = true
		w.deleteTask(t)
	} else if w.storm.active && slices.ContainsFunc(w.rolls, func(r *roll) bool { return r.inPlace() && !r.finished() }) {
		w.after(w.between(0, 3), func() { w.strike(incident{taskDeleted, (*world).deleteTaskUnasked}) })
	}
}

// runTask models the kubelet and the pod garbage collector.
func (w *world) runTask(t *task) {
	m := t.host
	switch {
	case m.node == nil:
		w.dropTask(t)
		return
	case !m.up || m.kubeletSilent:
		return
	case t.object.DeletionTimestamp != nil && !t.stopping:
		t.stopping = true
		w.after(w.between(0.2, 4), func() {
			if t.stopping = false; m.up {
				w.dropTask(t)
			}
		})
	case t.state.Running != nil && t.work.cutShort() && m.boots != t.work.boots:
		t.work.killed = true
		w.endTask(t, exitLost)
	case t.state.Running == nil && t.state.Terminated == nil && !t.starting:
		w.pullImage(t)
	}
	if t.shown != t.state {
		w.showTask(t)
	}
}

func (w *world) pullImage(t *task) {
	d := w.between(0.2, 4)
	if w.strikes(slowImage, 0.2) {
		d = w.between(10, 300)
		w.logf("FAULT    the image of pod %s cannot be pulled for %s", t.object.Name, d)
		w.noteFault(string(slowImage), w.now.Add(d))
		t.state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
	}
	t.starting = true
	w.after(d, func() {
		t.starting = false
		w.reconcileSoon()
		switch m := t.host; {
		case !m.up || !slices.Contains(w.tasks, t) || (t.object.DeletionTimestamp != nil && !m.kubeletSilent):
		case t.stop.roll.object.Spec.InPlace.Reboot != nil && t.bootID != m.bootID():
			w.endTask(t, exitOK)
		default:
			t.state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: w.wholeSeconds()}}
			t.work = w.beginWork(t.stop, t.intent, func(code int) { w.endTask(t, code) })
		}
	})
}

func (w *world) endTask(t *task, code int) {
	ended := &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: map[int]string{exitOK: "Completed", exitFailed: "Error", exitLost: "Unknown"}[code]}
	t.state = corev1.ContainerState{Terminated: ended}
	w.reconcileSoon()
}

func (w *world) showTask(t *task) {
	t.object, t.shown = t.object.DeepCopy(), t.state
	status := &t.object.Status
	status.ContainerStatuses = []corev1.ContainerStatus{{State: t.state}}
	switch ended := t.state.Terminated; {
	case t.state.Running != nil:
		status.Phase = corev1.PodRunning
	case ended != nil && ended.ExitCode == exitOK:
		status.Phase = corev1.PodSucceeded
	case ended != nil:
		status.Phase = corev1.PodFailed
	}
	w.logf("cluster  pod %s is %s", t.object.Name, status.Phase)
	w.publish(podKind, t.object, false)
}
