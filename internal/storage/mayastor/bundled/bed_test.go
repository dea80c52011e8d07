package bundled

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/storagetest"
)

const namespace = "openebs"

// A bed has nodes a to d, and StatefulSets with their members on a, b and c.
type bed struct {
	*storagetest.Cluster
	t     *testing.T
	proxy kubeapi.Proxy
	made  int

	// What the programs in answer know: etcd's members by ID, the pods that refuse
	// every request, Loki's state, and the MinIO pod that is healing.
	etcd        map[string]string
	broken      map[string]bool
	prepared    map[string]bool
	queue       int
	objectStore string
	factor      int
	healing     string
	writes      []string
}

func newBed(t *testing.T, apps ...string) *bed {
	b := &bed{
		Cluster: storagetest.NewCluster(t), t: t, objectStore: "s3", factor: 3,
		etcd: map[string]string{"10": "etcd-0", "11": "etcd-1", "12": "etcd-2"}, broken: map[string]bool{}, prepared: map[string]bool{},
	}
	b.proxy = b.answer
	for _, name := range []string{"a", "b", "c", "d"} {
		b.PutNode(name, "zone-"+name, true)
	}
	for _, app := range apps {
		labels := map[string]string{"app": app, "release": "x"}
		object := &appsv1.StatefulSet{ObjectMeta: named(app), Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
		}}
		object.Spec.Template.Labels, object.Spec.Template.Spec.Containers = labels, []corev1.Container{{Name: app}}
		b.must(b.Create(t.Context(), object))
		for i, node := range []string{"a", "b", "c"} {
			b.place(fmt.Sprint(app, "-", i), node)
		}
	}
	return b
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func machine(name string) storage.Node { return storage.Node{Name: name, Machine: "machine-" + name} }

// place gives a member a new volume on a node, and a Ready pod there.
func (b *bed) place(pod, node string) {
	b.made++
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{
		Name: fmt.Sprint("pv-", b.made), Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": "openebs.io/local"},
	}}
	pv.Spec.Local, pv.Spec.PersistentVolumeReclaimPolicy = &corev1.LocalVolumeSource{Path: "/var/local"}, corev1.PersistentVolumeReclaimDelete
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	b.must(b.Create(b.t.Context(), pv))
	claim := corev1.PersistentVolumeClaim{ObjectMeta: named("data-" + pod), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: pv.Name}}
	claim.UID, claim.CreationTimestamp = types.UID(pv.Name), metav1.NewTime(time.Unix(int64(b.made), 0))
	b.Put(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), claim)
	b.PutPod(namespace, pod, node, nil)
}

func edit[T client.Object](b *bed, object T, key client.ObjectKey, change func(T)) {
	b.t.Helper()
	b.must(b.Get(b.t.Context(), key, object))
	change(object)
	b.must(b.Update(b.t.Context(), object))
}

func (b *bed) editSet(app string, change func(*appsv1.StatefulSet)) {
	edit(b, &appsv1.StatefulSet{}, client.ObjectKey{Namespace: namespace, Name: app}, change)
}

func (b *bed) cordon(node string) {
	edit(b, &corev1.Node{}, client.ObjectKey{Name: node}, func(n *corev1.Node) { n.Spec.Unschedulable = true })
}

// lose makes node a cordoned, and NotReady for so long.
func (b *bed) lose(since time.Duration) {
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.NodeSpec{Unschedulable: true}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(time.Now().Add(-since))}}
	b.Put(corev1.SchemeGroupVersion.WithKind("Node"), node)
	b.broken["minio-0"] = true
}

// restart has a member's container on node a start again.
func (b *bed) restart(name string, ready corev1.ConditionStatus) {
	pod := corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: "a"}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1}}
	b.Put(corev1.SchemeGroupVersion.WithKind("Pod"), pod)
}

// settle takes the steps for node a that the report asks for, as the planner does.
func (b *bed) settle() {
	b.t.Helper()
	for range 5 {
		if b.read().Members["a"].Evacuating {
			return
		}
		b.evacuate()
	}
	b.t.Fatal("the report asks for steps without end")
}

// evict leaves a member's next pod with no node, since its volume's is cordoned.
func (b *bed) evict(pod string) {
	b.Put(corev1.SchemeGroupVersion.WithKind("Pod"), corev1.Pod{ObjectMeta: named(pod)})
}

func (b *bed) hasClaim(pod string) bool {
	err := b.Get(b.t.Context(), client.ObjectKey{Namespace: namespace, Name: "data-" + pod}, &corev1.PersistentVolumeClaim{})
	b.must(client.IgnoreNotFound(err))
	return err == nil
}

func (b *bed) answer(_ context.Context, r kubeapi.Request) (kubeapi.Reply, error) {
	call, body := r.Method+" "+strings.Join(r.Path, "/"), ""
	if b.broken[r.Pod] {
		return kubeapi.Reply{Status: http.StatusServiceUnavailable}, nil
	}
	if r.Query.Has("maintenance") {
		return b.answerMaintenance(r.Pod), nil
	}
	if r.Method != http.MethodGet && !strings.HasSuffix(call, "list") {
		b.writes = append(b.writes, strings.TrimSpace(r.Pod+" "+call+" "+string(r.Body)))
	}
	switch call {
	case "POST v3/cluster/member/list":
		var members []string
		for id, name := range b.etcd {
			members = append(members, fmt.Sprintf(`{"ID":%q,"name":%q}`, id, name))
		}
		body = `{"members":[` + strings.Join(members, ",") + `]}`
	case "POST v3/cluster/member/remove":
		delete(b.etcd, strings.Split(string(r.Body), `"`)[3])
	case "GET config":
		body = "schema_config:\n  configs:\n  - object_store: " + b.objectStore + "\ningester:\n  lifecycler:\n    ring:\n      replication_factor: " + strconv.Itoa(b.factor)
	case "GET metrics":
		body = "# TYPE loki_ingester_flush_queue_length gauge\nloki_ingester_flush_queue_length " + strconv.Itoa(b.queue) + "\n"
	case "GET ingester/prepare_shutdown":
		body = map[bool]string{true: "set", false: "unset"}[b.prepared[r.Pod]]
	case "POST ingester/prepare_shutdown":
		b.prepared[r.Pod] = true
	case "DELETE ingester/prepare_shutdown":
		delete(b.prepared, r.Pod)
	}
	return kubeapi.Reply{Status: http.StatusOK, Body: []byte(body)}, nil
}

// answerMaintenance leaves the pod's own drive out, as MinIO does. Of three drives it
// then needs both the others.
func (b *bed) answerMaintenance(pod string) kubeapi.Reply {
	reply := kubeapi.Reply{Status: http.StatusOK, Header: http.Header{"X-Minio-Write-Quorum": {"2"}}}
	for _, other := range []string{"minio-0", "minio-1", "minio-2"} {
		if other != pod && (b.broken[other] || b.healing == other) {
			reply.Status = http.StatusPreconditionFailed
		}
		if other != pod && !b.broken[other] && b.healing == other {
			reply.Header.Set("X-Minio-Healing-Drives", "1")
		}
	}
	return reply
}

func (b *bed) driver() *Driver {
	api := b.API()
	api.Proxy = b.proxy
	return New(api, namespace, "x")
}

func (b *bed) read() storage.Report {
	b.t.Helper()
	report, err := b.driver().Read(b.t.Context(), nil)
	b.must(err)
	storagetest.CheckReport(b.t, report)
	return report
}

// evacuate takes the next step for node a.
func (b *bed) evacuate() {
	b.t.Helper()
	b.must(b.driver().Evacuate(b.t.Context(), machine("a")))
}

// healthy names the nodes with a healthy copy of the report's first volume.
func healthy(report storage.Report) string {
	var nodes []string
	for _, c := range report.Volumes[0].Copies {
		if c.Healthy {
			nodes = append(nodes, c.Node)
		}
	}
	slices.Sort(nodes)
	return strings.Join(nodes, ",")
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}
