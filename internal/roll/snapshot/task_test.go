package snapshot

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
)

func TestStartThatTheKubeletsRestartCutOffIsNoFailure(t *testing.T) {
	for message, want := range map[string]v1alpha1.ActionOutcome{
		`failed to start containerd task "96f2": context canceled: unknown`:                     v1alpha1.ActionInterrupted,
		`failed to create containerd task: exec: "upgrade": executable file not found in $PATH`: v1alpha1.ActionFailed,
	} {
		ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "StartError", ExitCode: 128, Message: message}}
		task := newTask(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.TaskLabel: "true"}},
			Status:     corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: ended}}},
		})
		if task.Outcome != want {
			t.Errorf("after %q the outcome is %s, want %s", message, task.Outcome, want)
		}
	}
}
