package nodepod_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/expression"
	"github.com/replank/replank/internal/kube/nodepod"
)

func pods(t *testing.T, cluster client.Client) []corev1.Pod {
	t.Helper()
	var list corev1.PodList
	if err := cluster.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	return list.Items
}

func TestAJobStartsOnceAndGetsItsArgumentsAsTheyAre(t *testing.T) {
	cluster := fake.NewClientBuilder().Build()
	task := nodepod.Task{
		Pod: types.NamespacedName{Namespace: "kube-system", Name: "task"}, Subject: expression.Subject{Node: "a1"},
		Spec: &v1alpha1.InPlace{Job: &v1alpha1.NodeJob{Image: "upgrade", Args: []string{"echo $(REPLANK_NODE)"}}},
	}
	for range 2 {
		if err := nodepod.NewRunner(cluster).Start(t.Context(), task); err != nil {
			t.Fatal(err)
		}
	}
	spec := pods(t, cluster)[0].Spec
	if spec.NodeName != "a1" || spec.RestartPolicy != corev1.RestartPolicyNever || !slices.Equal(spec.Containers[0].Args, []string{"echo $$(REPLANK_NODE)"}) {
		t.Errorf("the pod has the spec %+v", spec)
	}
}

func TestOnlyAClearAnswerSaysWhetherANodeIsDue(t *testing.T) {
	ends := map[string]corev1.ContainerStateTerminated{
		"due": {Message: "required\n"}, "fresh": {Message: "not required\n"}, "denied": {ExitCode: 1, Message: "Permission denied"}, "silent": {},
	}
	cluster := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			err := c.Get(ctx, key, obj)
			pod := obj.(*corev1.Pod)
			pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: new(ends[pod.Spec.NodeName])}}}}
			return err
		},
	}).Build()
	ask := func(names ...string) ([]v1alpha1.DueNode, error) {
		var nodes []corev1.Node
		for _, name := range names {
			nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{BootID: "first"}}})
		}
		return nodepod.NewRunner(cluster).Due(t.Context(), &v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{}}, nodes)
	}
	if due, err := ask("fresh", "due"); err != nil || !slices.Equal(due, []v1alpha1.DueNode{{Node: "due", BootID: "first"}}) {
		t.Errorf("got %v, %v", due, err)
	}
	for _, node := range []string{"denied", "silent"} {
		if due, err := ask("due", node); err == nil || !strings.Contains(err.Error(), "node "+node) {
			t.Errorf("with node %s: got %v, %v", node, due, err)
		}
	}
	if left := pods(t, cluster); len(left) > 0 {
		t.Errorf("pod %s is left", left[0].Name)
	}
}
