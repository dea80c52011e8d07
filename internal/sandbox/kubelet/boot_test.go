package kubelet

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/test/harness"
)

const onlyNode = "127.1.0.2"

// hostPod has every kind of access to its machine.
func hostPod(image, script, bootID string) corev1.PodSpec {
	spec := corev1.PodSpec{NodeName: onlyNode, HostPID: true, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: "task", Image: image, Command: []string{"sh", "-c", script}, Env: []corev1.EnvVar{{Name: "REPLANK_BOOT_ID", Value: bootID}},
		SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
	}}}
	for name, folder := range map[string]string{"root": "/", "run": "/var/run"} {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder}}})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
	}
	return spec
}

func TestPodsActOnTheirMachineAndOutliveItsReboot(t *testing.T) {
	k, _ := startCluster(t)
	ctx, pods := t.Context(), k.Client.CoreV1().Pods("default")
	node := func() *corev1.Node {
		node, err := k.Client.CoreV1().Nodes().Get(ctx, onlyNode, metav1.GetOptions{})
		must(t, err)
		return node
	}
	expect := func(what string, spec corev1.PodSpec, code int32, message string) {
		t.Helper()
		pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "task-"}, Spec: spec}, metav1.CreateOptions{})
		must(t, err)
		harness.Eventually(t, what, func(ctx context.Context) (bool, error) {
			pod, err = pods.Get(ctx, pod.Name, metav1.GetOptions{})
			return PodFinished(pod), err
		})
		if ended := pod.Status.ContainerStatuses[0].State.Terminated; ended.ExitCode != code || ended.Message != message {
			t.Errorf("%s ended as %+v, want code %d and message %q", what, ended, code, message)
		}
	}
	const guarded = "cat /proc/sys/kernel/random/boot_id; /sbin/reboot"
	sentinel, before := hostPod("busybox", "test -e /run/reboot-required", ""), node()
	apps, err := pods.List(ctx, metav1.ListOptions{})
	must(t, err)

	expect("the sentinel", sentinel, 0, "not required\n")
	must(t, k.Fleet.RequireReboot(1))
	must(t, k.CatchUp(ctx))
	expect("a reboot of another boot", hostPod("busybox", guarded, "another"), 0, "")
	expect("the sentinel of a node that is due", sentinel, 0, "required\n")
	expect("a failing job", hostPod("sandbox.invalid/fail:1", "", ""), 1, "the practice image fails on purpose\n")
	expect("an upgrade", hostPod("rancher/k3s-upgrade:v1.34.3-k3s1", "", ""), 0, "")
	must(t, k.CatchUp(ctx))
	if info := node().Status.NodeInfo; info.KubeletVersion != "v1.34.3+k3s1" || info.BootID != before.Status.NodeInfo.BootID {
		t.Errorf("after the upgrade, the node shows %+v", info)
	}

	expect("the reboot", hostPod("busybox", guarded, before.Status.NodeInfo.BootID), 255, "")
	expect("the sentinel after the reboot", sentinel, 0, "not required\n")
	if after := node(); after.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID || !NodeReady(after) {
		t.Errorf("after the reboot, the node's status is %+v", after.Status)
	}
	app := &apps.Items[0]
	m, _ := k.Fleet.Machine(1)
	if PodRuns(app, m) {
		t.Error("a status from the old boot counts as running")
	}
	harness.Eventually(t, "the app to restart in its pod", func(ctx context.Context) (bool, error) {
		app, err = pods.Get(ctx, app.Name, metav1.GetOptions{})
		return err == nil && PodRuns(app, m), err
	})
	if n := app.Status.ContainerStatuses[0].RestartCount; n != 1 {
		t.Errorf("the app has restarted %d times, want 1", n)
	}
}
