package kubelet

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
)

// This file plays the pods that act on their own machine. Each is recognized by what its container
// would do, and by having the access that it would need.

// A hostTask is what a pod does on its machine. The zero value does nothing, and succeeds.
type hostTask struct {
	reboot bool
	// version is the one that the kubelet is given.
	version string
	fail    bool
	// message is the container's termination message.
	message string
}

// ActsOnHost reports whether a pod runs once, under no controller that would replace it, in order to
// change its machine or to ask whether that needs a reboot.
func ActsOnHost(pod *corev1.Pod) bool {
	if pod.Spec.RestartPolicy != corev1.RestartPolicyNever || metav1.GetControllerOf(pod) != nil {
		return false
	}
	return controlsHost(pod) || readsSentinel(pod)
}

// Variable returns the value of an environment variable of a pod's first container.
func Variable(pod *corev1.Pod, name string) string {
	for _, v := range pod.Spec.Containers[0].Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

func taskOf(pod *corev1.Pod, m fleet.Machine) hostTask {
	image, tag, _ := strings.Cut(path.Base(pod.Spec.Containers[0].Image), ":")
	switch script := scriptOf(pod); {
	case readsSentinel(pod) && m.RebootRequired:
		return hostTask{message: "required\n"}
	case readsSentinel(pod):
		return hostTask{message: "not required\n"}
	case !controlsHost(pod):
		return hostTask{}
	case strings.Contains(script, "/sbin/reboot"):
		return hostTask{reboot: !strings.Contains(script, "random/boot_id") || Variable(pod, "REPLANK_BOOT_ID") == m.BootID()}
	case image == "reboot":
		return hostTask{reboot: true}
	case image == "fail":
		return hostTask{fail: true, message: "the practice image fails on purpose\n"}
	case strings.HasSuffix(image, "upgrade") && strings.HasPrefix(tag, "v") && mountsHost(pod, "/"):
		// An image's tag cannot have the plus sign of v1.34.3+k3s1.
		return hostTask{version: strings.Replace(tag[1:], "-", "+", 1)}
	}
	return hostTask{}
}

func controlsHost(pod *corev1.Pod) bool {
	security := pod.Spec.Containers[0].SecurityContext
	return pod.Spec.HostPID && security != nil && security.Privileged != nil && *security.Privileged
}

func readsSentinel(pod *corev1.Pod) bool {
	return strings.Contains(scriptOf(pod), "/reboot-required") && mountsHost(pod, "/var/run")
}

func scriptOf(pod *corev1.Pod) string {
	return strings.Join(slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args), " ")
}

func mountsHost(pod *corev1.Pod, folder string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && v.HostPath.Path == folder &&
			slices.ContainsFunc(pod.Spec.Containers[0].VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == v.Name })
	})
}

// perform has a running pod change its machine, once. The caller holds mu.
func (k *Kubelets) perform(pod *corev1.Pod, m fleet.Machine) {
	if !runsToCompletion(pod) || pod.DeletionTimestamp != nil || !PodRuns(pod, m) || k.performed[pod.UID] {
		return
	}
	task := taskOf(pod, m)
	if !task.reboot && task.version == "" {
		return
	}
	k.performed[pod.UID] = true
	// The fleet calls its witnesses, which must not wait for mu.
	go func() {
		var err error
		if task.reboot {
			err = k.Fleet.Reboot(m.Serial, fleet.Requester{Kind: fleet.ByPod, Roll: Variable(pod, "REPLANK_ROLL")})
		} else {
			err = k.Fleet.Upgrade(m.Serial, task.version)
		}
		if err != nil {
			k.Log.Warn("pod "+pod.Name+" could not change its machine", "err", err)
		}
	}()
}
