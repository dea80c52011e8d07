package snapshot

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// mostOutput is how many bytes of a failed container's output a message quotes.
const mostOutput = 600

// A Task is the state of a pod that reboots its node, or runs a job on it.
type Task struct {
	// Outcome is empty until the pod has ended.
	Outcome v1alpha1.ActionOutcome
	// Starting means that the container has not started, and that the pod's status shows no error.
	Starting bool
	// Stuck means that the container has not started, and that the kubelet reports an error for it.
	Stuck bool
	// Message says why the pod is stuck or did not succeed.
	Message string
}

func newTask(pod *corev1.Pod) *Task {
	if pod.Labels[v1alpha1.TaskLabel] == "" {
		return nil
	}
	var container corev1.ContainerState
	if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 {
		container = statuses[0].State
	}
	// A kubelet fails the pods of a node that shuts down, and those that it finds after a reboot.
	shutDown := pod.Status.Reason == "Terminated" || pod.Status.Reason == "NodeShutdown" || pod.DeletionTimestamp != nil
	switch ended, waiting := container.Terminated, container.Waiting; {
	case pod.Status.Phase == corev1.PodSucceeded && !shutDown:
		return &Task{Outcome: v1alpha1.ActionSucceeded}
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		t := &Task{Outcome: v1alpha1.ActionFailed, Message: cmp.Or(pod.Status.Message, "the pod failed")}
		if ended != nil {
			t.Message = describeExit(ended)
		}
		if shutDown || (ended != nil && killed(ended)) {
			t.Outcome = v1alpha1.ActionInterrupted
		}
		return t
	case waiting != nil && waiting.Reason != "" && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
		return &Task{Stuck: true, Message: strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")}
	}
	return &Task{Starting: pod.Status.Phase == corev1.PodPending}
}

// killed reports whether a container was ended by SIGTERM or SIGKILL, or was lost in a reboot or a restart of its kubelet.
func killed(ended *corev1.ContainerStateTerminated) bool {
	const sigkill, sigterm = 137, 143
	lost := ended.Reason == "Unknown" || ended.Reason == "ContainerStatusUnknown"
	// A job can restart the kubelet before the runtime has answered the request that started it. The runtime then
	// reports a start that failed, although the job ran.
	cutOff := ended.Reason == "StartError" && strings.Contains(ended.Message, "context canceled")
	return lost || cutOff || ended.ExitCode == sigterm || (ended.ExitCode == sigkill && ended.Reason != "OOMKilled")
}

func describeExit(ended *corev1.ContainerStateTerminated) string {
	output := strings.TrimSpace(ended.Message)
	if output == "" {
		return fmt.Sprintf("exit code %d", ended.ExitCode)
	}
	return fmt.Sprintf("exit code %d: %q", ended.ExitCode, strings.ToValidUTF8(output[max(0, len(output)-mostOutput):], ""))
}

// runOf hashes what changes when a pod is created anew or a container of it restarts. Start times are
// compared only for equality, since a node's clock may jump when it boots.
func runOf(pod *corev1.Pod) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(pod.UID))
	for i := range pod.Status.ContainerStatuses {
		if c := &pod.Status.ContainerStatuses[i]; c.State.Running != nil {
			_, _ = h.Write(binary.AppendVarint(binary.AppendVarint([]byte(c.ContainerID), c.State.Running.StartedAt.Unix()), int64(c.RestartCount)))
		}
	}
	return h.Sum64()
}
