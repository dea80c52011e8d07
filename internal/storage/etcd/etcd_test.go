package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/storagetest"
)

func heartbeat(age time.Duration) metav1.Time {
	return metav1.NewTime(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC).Add(-age))
}

func node(name string, roles ...string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
	for _, role := range roles {
		n.Labels[role] = "true"
	}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: heartbeat(0)}}
	return n
}

func k3s(name string, roles ...string) *corev1.Node {
	n := node(name, roles...)
	n.Status.NodeInfo.KubeletVersion = "v1.34.1+k3s1"
	if slices.Contains(roles, etcdRole) {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: voterCondition, Status: corev1.ConditionTrue, LastHeartbeatTime: heartbeat(5 * time.Minute)})
	}
	return n
}

func staticPod(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "kube-system", Name: "etcd-" + node, Labels: map[string]string{"component": "etcd"},
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "hash"},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Name: "etcd", Command: []string{"etcd", "--name=" + node, "--advertise-client-urls=https://" + node + ":2379"},
		}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func kubeadm(names ...string) (objects []client.Object) {
	for _, name := range names {
		objects = append(objects, node(name, controlPlaneRole), staticPod(name))
	}
	return objects
}

func with[T any](object *T, change func(*T)) *T {
	change(object)
	return object
}

// read returns "" if there is no driver. Otherwise it describes each volume, with ! before an unhealthy copy.
func read(t *testing.T, api *kubeapi.API, stopping ...string) (storage.Report, string) {
	t.Helper()
	drivers, err := Discover(t.Context(), api)
	if err != nil {
		t.Fatal(err)
	} else if len(drivers) == 0 {
		return storage.Report{}, ""
	}
	report, err := drivers[0].Read(t.Context(), stopping)
	if err != nil {
		t.Fatal(err)
	}
	storagetest.CheckReport(t, report)
	var words []string
	for _, v := range report.Volumes {
		words = append(words, fmt.Sprintf("%d/%d:", v.Quorum, v.Want))
		for _, c := range v.Copies {
			words = append(words, map[bool]string{false: "!"}[c.Healthy]+c.Node)
			if c.Node != "" && !c.Healthy && (report.Members[c.Node].Ready || v.Stuck == "") {
				t.Errorf("the copy on %s is unhealthy, but its member is Ready or nothing says why", c.Node)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(report.Members)) {
		if m := report.Members[name]; m.QuorumUnknown != "" {
			words = append(words, "unknown:"+name)
		} else if len(m.StopFindings) > 0 {
			words = append(words, "warns:"+name)
		}
	}
	return report, strings.Join(words, " ")
}

func TestReportsEachKindOfControlPlane(t *testing.T) {
	type objects = []client.Object
	server := func(name string) *corev1.Node { return k3s(name, controlPlaneRole, etcdRole) }
	third := func(change func(*corev1.Node)) objects {
		return objects{server("a"), server("b"), with(server("c"), change)}
	}
	for name, test := range map[string]struct {
		objects objects
		want    string
	}{
		"managed":                  {objects{with(node("a", "node-role.kubernetes.io/master"), func(n *corev1.Node) { n.Labels[etcdRole] = "false" })}, ""},
		"an application's etcd":    {objects{node("a"), with(staticPod("a"), func(p *corev1.Pod) { p.Annotations = nil })}, ""},
		"kubeadm":                  {kubeadm("a", "b", "c"), "2/3: a b c"},
		"kubeadm with one node":    {kubeadm("a"), "0/1: a warns:a"},
		"kubeadm with two":         {kubeadm("a", "b"), "2/2: a b"},
		"kubeadm without labels":   {objects{node("a"), staticPod("a"), node("b"), staticPod("b")}, "2/2: a b"},
		"a missing pod":            {append(kubeadm("a", "b"), node("c", controlPlaneRole)), "2/3: a b !c"},
		"a pod without a Node":     {append(kubeadm("a", "b"), staticPod("c")), "2/3: a b !"},
		"a pod that is not Ready":  {append(kubeadm("a", "b"), node("c"), with(staticPod("c"), func(p *corev1.Pod) { p.Status = corev1.PodStatus{} })), "2/3: a b !c"},
		"a node that is not Ready": {third(func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown }), "2/3: a b !c"},
		"k3s":                      {third(func(*corev1.Node) {}), "2/3: a b c"},
		"k3s with a learner":       {third(func(n *corev1.Node) { n.Status.Conditions[1].Status = corev1.ConditionFalse }), "2/3: a b !c"},
		"k3s with a new node":      {third(func(n *corev1.Node) { n.Status.Conditions = n.Status.Conditions[:1] }), "2/3: a b !c"},
		"k3s that checks no more":  {third(func(n *corev1.Node) { n.Status.Conditions[1].LastHeartbeatTime = heartbeat(time.Hour) }), "2/3: a b !c"},
		"k3s with split roles": {
			objects{k3s("a", etcdRole), k3s("b", etcdRole), server("c"), k3s("d", controlPlaneRole)}, "2/3: a b c 1/2: c d",
		},
		"k3s with one API server": {objects{k3s("a", etcdRole), k3s("b", etcdRole), server("c")}, "2/3: a b c 0/1: c warns:c"},
		"k3s on SQLite":           {objects{k3s("a", controlPlaneRole)}, "0/1: a warns:a"},
		"k3s on a database":       {objects{k3s("a", controlPlaneRole), k3s("b", controlPlaneRole)}, "1/2: a b unknown:a unknown:b"},
		"RKE2 lacks a pod":        {objects{server("a"), staticPod("a"), server("b"), staticPod("b"), server("c")}, "2/3: a b !c"},
		"Talos": {
			objects{node("a", controlPlaneRole), node("b", controlPlaneRole), node("c", controlPlaneRole)}, "2/3: a b c unknown:a unknown:b unknown:c",
		},
		"Talos with one node": {objects{node("a", controlPlaneRole)}, "0/1: a warns:a"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := storagetest.NewCluster(t, append(test.objects, node("worker"))...)
			for _, api := range []*kubeapi.API{cluster.API(), cluster.Dump()} {
				report, got := read(t, api, "a")
				if _, member := report.Members["worker"]; got != test.want || member {
					t.Errorf("got %q with the members %v, want %q without the worker", got, report.Members, test.want)
				}
			}
		})
	}
}

func TestUnreadablePodsHoldUpOnlyTheControlPlane(t *testing.T) {
	cluster := storagetest.NewCluster(t, kubeadm("a", "b", "c")...)
	api := cluster.API()
	api.Reader = interceptor.NewClient(cluster, interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if list.GetObjectKind().GroupVersionKind().Kind == "PodList" {
				return errors.New("timed out")
			}
			return c.List(ctx, list, opts...)
		},
	})
	if report, got := read(t, api); got != "2/3: !a !b !c" || !strings.Contains(report.Volumes[0].Stuck, "timed out") {
		t.Errorf("got %q and %q, want no healthy copy, and the error", got, report.Volumes[0].Stuck)
	}
}

func TestEtcdsOwnAnswerOnlyAddsANo(t *testing.T) {
	listed := func(name string) string {
		return fmt.Sprintf(`{"ID":1,"name":%q,"clientURLs":["https://%[1]s:2379"]}`, name)
	}
	health := func(name string, healthy bool) string {
		return fmt.Sprintf(`{"endpoint":"https://%s:2379","health":%t,"error":"timed out"}`, name, healthy)
	}
	members, healthy := listed("a")+","+listed("b"), health("a", true)+","+health("b", true)
	all, allHealthy := members+","+listed("c"), healthy+","+health("c", true)
	for name, test := range map[string]struct {
		members, health string
		err             error
		stopping        string
		want, refusal   string
	}{
		"whole":                      {all, allHealthy, nil, "a", "2/3: a b c", ""},
		"a sick member":              {all, healthy + "," + health("c", false), nil, "a", "2/3: a b !c", "member c is unhealthy"},
		"a removed member":           {members, healthy, nil, "a", "2/3: a b !c", "no member c"},
		"a lost member with no Node": {all + "," + listed("d"), allHealthy + "," + health("d", false), nil, "a", "3/4: a b c !", "it has no Node"},
		"a live member with no Node": {all + "," + listed("d"), allHealthy + "," + health("d", true), nil, "a", "2/3: a b c", ""},
		"a member that never began":  {all + `,{"ID":18446744073709551615}`, allHealthy, nil, "a", "3/4: a b c !", "ffffffffffffffff has not started"},
		"a learner":                  {members + `,{"name":"c","isLearner":true}`, allHealthy, nil, "a", "2/3: a b !c", "learner"},
		"no right to exec":           {"", "", apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), "a", "2/3: a b c", ""},
		"no etcdctl":                 {"", "", errors.New(`"etcdctl": executable file not found in $PATH`), "a", "2/3: a b c", ""},
		"a timeout":                  {"", "", context.DeadlineExceeded, "a", "2/3: a b c", "does not answer"},
		"a malformed answer":         {"{", "{", nil, "a", "2/3: a b c", "does not answer"},
		"only a worker stops":        {"", "", context.DeadlineExceeded, "worker", "2/3: a b c", ""},
	} {
		t.Run(name, func(t *testing.T) {
			api := storagetest.NewCluster(t, kubeadm("a", "b", "c")...).API()
			api.Exec = func(_ context.Context, cmd kubeapi.Command) (kubeapi.Result, error) {
				if cmd.Pod == "etcd-"+test.stopping {
					t.Errorf("the member that stops was asked")
				}
				if slices.Contains(cmd.Args, "list") {
					return kubeapi.Result{Stdout: []byte(`{"members":[` + test.members + `]}`)}, test.err
				}
				return kubeapi.Result{Stdout: []byte("[" + test.health + "]")}, test.err
			}
			report, got := read(t, api, test.stopping)
			if got != test.want || !strings.Contains(report.StopRefusal, test.refusal) || (report.StopRefusal == "") != (test.refusal == "") {
				t.Errorf("got %q and the refusal %q, want %q and %q", got, report.StopRefusal, test.want, test.refusal)
			}
		})
	}
}
