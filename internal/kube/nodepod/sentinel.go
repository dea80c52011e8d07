package nodepod

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	askedAtOnce = 32
	// answerTimeout allows for pulling the image.
	answerTimeout = 2 * time.Minute
	answerPoll    = 250 * time.Millisecond
	nobody        = 65534

	answerDue, answerNotDue = "required", "not required"
)

// sentinelScript looks for kured's sentinel file, /var/run/reboot-required. It fails if it may not read the
// folder, since that is no proof that the file is absent.
const sentinelScript = `ls /host-run >/dev/null || exit
if [ -e /host-run/reboot-required ]; then echo ` + answerDue + `; else echo ` + answerNotDue + `; fi >/dev/termination-log`

// Due returns the nodes that ask for a reboot, in the order given. It runs a pod on each that only reads, and
// removes it again. A node that gives no answer is an error.
func (r *Runner) Due(ctx context.Context, spec *v1alpha1.InPlace, nodes []corev1.Node) ([]v1alpha1.DueNode, error) {
	answers := make([]v1alpha1.DueNode, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(askedAtOnce)
	for i := range nodes {
		group.Go(func() error {
			due, err := r.ask(ctx, spec, &nodes[i])
			if err != nil {
				return fmt.Errorf("ask node %s whether it needs a reboot: %w", nodes[i].Name, err)
			}
			if due {
				answers[i] = v1alpha1.DueNode{Node: nodes[i].Name, BootID: nodes[i].Status.NodeInfo.BootID}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(answers, func(answer v1alpha1.DueNode) bool { return answer.Node == "" }), nil
}

func (r *Runner) ask(ctx context.Context, spec *v1alpha1.InPlace, node *corev1.Node) (due bool, err error) {
	pod := sentinelPod(spec, node)
	// The name is the same each time, so that a pod which a killed process left is removed here.
	if err := r.discard(ctx, pod); err != nil {
		return false, err
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	defer func() { err = cmp.Or(err, r.discard(ctx, pod)) }()
	if err := r.cluster.Create(ctx, pod); err != nil {
		return false, err
	}
	err = wait.PollUntilContextTimeout(ctx, answerPoll, answerTimeout, false, func(ctx context.Context) (bool, error) {
		err := r.cluster.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed, err
	})
	if ctx.Err() != nil || (err != nil && !wait.Interrupted(err)) {
		return false, err
	}
	return answerOf(pod)
}

func answerOf(pod *corev1.Pod) (due bool, err error) {
	var container corev1.ContainerState
	if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 {
		container = statuses[0].State
	}
	switch ended, waiting := container.Terminated, container.Waiting; {
	case ended != nil:
		if answer := strings.TrimSpace(ended.Message); ended.ExitCode == 0 && (answer == answerDue || answer == answerNotDue) {
			return answer == answerDue, nil
		}
		return false, fmt.Errorf("its pod ended with exit code %d, and said %q", ended.ExitCode, ended.Message)
	case waiting != nil:
		return false, fmt.Errorf("its pod did not start within %s: %s", answerTimeout, strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": "))
	}
	return false, fmt.Errorf("its pod gave no answer: %s", cmp.Or(pod.Status.Message, "the kubelet did not run it within "+answerTimeout.String()))
}

// discard removes a pod at once, and even after ctx has ended.
func (r *Runner) discard(ctx context.Context, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	named := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return client.IgnoreNotFound(r.cluster.Delete(ctx, named, client.GracePeriodSeconds(0)))
}

func sentinelPod(spec *v1alpha1.InPlace, node *corev1.Node) *corev1.Pod {
	name := types.NamespacedName{Namespace: cmp.Or(spec.Namespace, v1alpha1.DefaultTaskNamespace), Name: "replank-sentinel-" + string(node.UID)}
	pod := newPod(name, node.Name, "sentinel")
	pod.Spec.Volumes = []corev1.Volume{hostFolder("host-run", "/var/run")}
	container := &pod.Spec.Containers[0]
	container.Image, container.Command = cmp.Or(spec.Reboot.Image, defaultImage), []string{"sh", "-c", sentinelScript}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "host-run", MountPath: "/host-run", ReadOnly: true}}
	container.SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), AllowPrivilegeEscalation: new(false),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		// Under SELinux, an ordinary container may not look into the host's folders.
		SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"},
	}
	return pod
}
