// Package nodepod runs short-lived pods on one node: to reboot it, to run a job on it, and to ask whether it
// needs a reboot.
//
// They are bare pods that never restart, and not Jobs. A Job's controller may start a second pod after a
// reboot has ended the first.
package nodepod

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/expression"
)

// Whoever may create these pods is root on every node, so the chart binds this role only on request.
// +kubebuilder:rbac:roleName=node-pods,groups="",resources=pods,verbs=get;create;delete

const defaultImage = "busybox:1.37.0"

// rebootScript does nothing in any boot but the one that it was meant for, so that a kubelet which runs the
// pod again cannot reboot the node twice. On a host with systemd, /sbin/reboot is systemctl.
const rebootScript = `read -r boot </proc/1/root/proc/sys/kernel/random/boot_id || exit
[ "$boot" = "$REPLANK_BOOT_ID" ] || exit 0
exec nsenter -t 1 -m -- /sbin/reboot`

// A Runner creates and removes the pods.
type Runner struct{ cluster client.Client }

// NewRunner takes a client that has no cache.
func NewRunner(cluster client.Client) *Runner { return &Runner{cluster: cluster} }

// A Task is one reboot or job on the node that its Subject names.
type Task struct {
	Pod  types.NamespacedName
	Spec *v1alpha1.InPlace
	// BootID is the boot that a reboot is to end.
	BootID  string
	Subject expression.Subject
	Owner   metav1.OwnerReference
}

// Start creates the task's pod. It succeeds if that exists.
func (r *Runner) Start(ctx context.Context, task Task) error {
	pod := taskPod(task)
	pod.OwnerReferences = []metav1.OwnerReference{task.Owner}
	return client.IgnoreAlreadyExists(r.cluster.Create(ctx, pod))
}

// Permitted asks the API server whether it would admit a roll's pod on a node, and changes nothing.
func (r *Runner) Permitted(ctx context.Context, spec *v1alpha1.InPlace, node string) error {
	pod := taskPod(Task{Spec: spec, Subject: expression.Subject{Node: node}})
	pod.Namespace, pod.GenerateName = cmp.Or(spec.Namespace, v1alpha1.DefaultTaskNamespace), "replank-"
	if err := r.cluster.Create(ctx, pod, client.DryRunAll); err != nil {
		return fmt.Errorf("a privileged pod cannot be created in namespace %s: %w", pod.Namespace, err)
	}
	return nil
}

// Remove deletes a pod. One that is gone is no error.
func (r *Runner) Remove(ctx context.Context, pod types.NamespacedName) error {
	return client.IgnoreNotFound(r.cluster.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}))
}

func taskPod(task Task) *corev1.Pod {
	pod := newPod(task.Pod, task.Subject.Node, "reboot")
	container := &pod.Spec.Containers[0]
	pod.Spec.HostPID = true
	container.SecurityContext = &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))}
	facts := task.Subject.Facts()
	for _, fact := range slices.Sorted(maps.Keys(facts)) {
		container.Env = append(container.Env, variable("REPLANK_"+strings.ToUpper(fact), facts[fact]))
	}
	if job := task.Spec.Job; job != nil {
		asUpgradeJob(pod, job, task)
		return pod
	}
	container.Image, container.Command = cmp.Or(task.Spec.Reboot.Image, defaultImage), []string{"sh", "-c", rebootScript}
	container.Env = append(container.Env, variable("REPLANK_BOOT_ID", task.BootID))
	return pod
}

// asUpgradeJob gives a pod what the images for system-upgrade-controller rely on.
func asUpgradeJob(pod *corev1.Pod, job *v1alpha1.NodeJob, task Task) {
	pod.Labels[v1alpha1.TaskLabel] = "job"
	pod.Spec.HostIPC, pod.Spec.DNSPolicy = true, corev1.DNSClusterFirstWithHostNet
	pod.Spec.Volumes = []corev1.Volume{hostFolder("host-root", "/")}
	container := &pod.Spec.Containers[0]
	container.Image, container.VolumeMounts = job.Image, []corev1.VolumeMount{{Name: "host-root", MountPath: "/host"}}
	for _, arg := range job.Args {
		container.Args = append(container.Args, literal(arg))
	}
	container.SecurityContext.Capabilities = &corev1.Capabilities{Add: []corev1.Capability{"CAP_SYS_BOOT"}}
	container.Env = append(container.Env,
		variable("SYSTEM_UPGRADE_NODE_NAME", task.Subject.Node), variable("SYSTEM_UPGRADE_POD_NAME", task.Pod.Name),
		variable("SYSTEM_UPGRADE_PLAN_NAME", task.Subject.Roll), variable("SYSTEM_UPGRADE_PLAN_LATEST_VERSION", strings.ReplaceAll(task.Spec.ExpectVersion, "+", "-")))
}

// newPod returns a pod that runs on a node whatever its taints, and although its pod network may be down.
func newPod(name types.NamespacedName, node, kind string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Labels: map[string]string{v1alpha1.TaskLabel: kind}},
		Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyNever, HostNetwork: true,
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			// The kubelet then puts the end of the log into the pod's status, so that quoting it takes no
			// permission to read logs.
			Containers: []corev1.Container{{Name: "task", TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError}},
		},
	}
}

func hostFolder(name, path string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: new(corev1.HostPathDirectory)}}}
}

func variable(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: literal(value)}
}

// literal keeps the kubelet from expanding a $(NAME) within a user's text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
