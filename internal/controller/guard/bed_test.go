package guard

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	admissionreview "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

const person = "jane"

// A bed is a guard over the nodes a and b, which hold replicas, and c, which holds none. Each runs one pod, which
// has the node's name. The guard's memory changes only in catchUp, so a test decides how far its watches lag.
type bed struct {
	*testing.T
	api     client.Client
	leader  *leader
	hook    *webhook
	events  *events.FakeRecorder
	watched []any
	// reads counts the webhook's reads of the API server, which fail with readErr.
	reads   int
	readErr error
}

func newBed(t *testing.T, options ...func(*Options)) *bed {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	api := fake.NewClientBuilder().WithScheme(scheme).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			if created := obj.GetCreationTimestamp(); created.IsZero() {
				obj.SetCreationTimestamp(metav1.Now())
			}
			return c.Create(ctx, obj, opts...)
		},
	}).Build()
	opts := Options{Enabled: true, GiveUpAfter: DefaultGiveUpAfter}
	for _, set := range options {
		set(&opts)
	}
	b := &bed{T: t, api: api, events: events.NewFakeRecorder(10)}
	b.leader = &leader{
		opts: opts, memory: newMemory(), holds: &holds{writer: api, opts: opts, log: logr.Discard()},
		writer: api, recorder: b.events, metrics: newMetrics(), log: logr.Discard(),
	}
	b.hook = newWebhook(b.leader.memory, b.leader.holds, interceptor.NewClient(api, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			if b.reads++; b.readErr != nil {
				return b.readErr
			}
			return c.Get(ctx, key, obj)
		},
	}), b.leader.metrics)

	b.create(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.GuardWebhook}})
	for _, name := range []string{"a", "b", "c"} {
		b.addNode(name, time.Now().Add(-time.Hour))
		b.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.PodSpec{NodeName: name}})
	}
	b.replicasOn("a", "b")
	b.pass()
	return b
}

func (b *bed) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bed) create(obj client.Object) {
	b.Helper()
	b.must(b.api.Create(b.Context(), obj))
}

func (b *bed) addNode(name string, created time.Time) {
	b.Helper()
	b.create(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name + created.String()), CreationTimestamp: metav1.NewTime(created)},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	})
}

func (b *bed) node(name string) *corev1.Node {
	b.Helper()
	node := &corev1.Node{}
	b.must(b.api.Get(b.Context(), client.ObjectKey{Name: name}, node))
	return node
}

func (b *bed) change(name string, changes ...func(*corev1.Node)) {
	b.Helper()
	node := b.node(name)
	for _, change := range changes {
		change(node)
	}
	status := node.Status
	b.must(b.api.Update(b.Context(), node))
	node.Status = status
	b.must(b.api.Status().Update(b.Context(), node))
}

func cordoned(node *corev1.Node)   { node.Spec.Unschedulable = true }
func uncordoned(node *corev1.Node) { node.Spec.Unschedulable = false }
func rebooted(node *corev1.Node)   { node.Status.NodeInfo.BootID += "+" }

func tainted(key string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

func annotated(key, value string) func(*corev1.Node) {
	return func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) }
}

// volumeOn is a report of one healthy volume, with a replica on each of the nodes.
func volumeOn(nodes ...string) storage.Report {
	report := storage.Report{Members: map[string]storage.Member{}, Volumes: []storage.Volume{{Name: "data", Want: len(nodes)}}}
	for _, node := range nodes {
		report.Members[node] = storage.Member{Ready: true, Accepts: true}
		report.Volumes[0].Copies = append(report.Volumes[0].Copies, storage.Copy{Node: node, Healthy: true, Fate: storage.Moved})
	}
	return report
}

func (b *bed) storageSays(report storage.Report) {
	b.leader.storeCensus(time.Now(), storage.Status{Reports: map[string]storage.Report{"longhorn": report}}, nil)
}

func (b *bed) replicasOn(nodes ...string) { b.storageSays(volumeOn(nodes...)) }

// catchUp delivers the API server's present state to the guard's memory.
func (b *bed) catchUp() {
	b.Helper()
	var (
		nodes   corev1.NodeList
		pods    corev1.PodList
		held    v1alpha1.NodeHoldList
		work    v1alpha1.NodeReplacementList
		configs admissionv1.ValidatingWebhookConfigurationList
	)
	for _, list := range []client.ObjectList{&nodes, &pods, &held, &work, &configs} {
		b.must(b.api.List(b.Context(), list))
	}
	for _, obj := range b.watched {
		b.leader.memory.apply(obj, nil)
	}
	b.watched = slices.Concat(pointers(nodes.Items), pointers(held.Items), pointers(work.Items), pointers(configs.Items))
	for i := range pods.Items {
		b.watched = append(b.watched, snapshot.NewCachedPod(&pods.Items[i]))
	}
	for _, obj := range b.watched {
		b.leader.memory.apply(nil, obj)
	}
}

func pointers[T any](items []T) (all []any) {
	for i := range items {
		all = append(all, &items[i])
	}
	return all
}

// pass is one pass of the leader, with watches that are up to date before and after.
func (b *bed) pass() {
	b.Helper()
	b.catchUp()
	if err := b.leader.pass(b.Context()); !errors.Is(err, errStorageDown) {
		b.must(err)
	}
	b.catchUp()
}

var errStorageDown = errors.New("storage does not answer")

// evict asks the webhook, and returns once it has made the write that the request calls for.
func (b *bed) evict(pod, user string, changes ...func(*admissionreview.AdmissionRequest)) admission.Response {
	request := admissionreview.AdmissionRequest{Namespace: "default", Name: pod}
	request.UserInfo.Username, request.Object.Raw = user, []byte("{}")
	for _, change := range changes {
		change(&request)
	}
	response := b.hook.Handle(b.Context(), admission.Request{AdmissionRequest: request})
	if _, node := b.leader.memory.nodeOf(types.NamespacedName{Namespace: "default", Name: pod}); node != nil {
		<-b.hook.writes.DoChan(node.Name, func() (any, error) { return struct{}{}, nil })
	}
	return response
}

// drain cordons a node and tries to evict its pod, which must be refused.
func (b *bed) drain(node, user string) {
	b.Helper()
	b.change(node, cordoned)
	b.catchUp()
	if b.evict(node, user).Allowed {
		b.Fatalf("the first eviction from node %s was allowed", node)
	}
	b.catchUp()
}

// hold returns the guard's hold of node a, or nil.
func (b *bed) hold() *v1alpha1.NodeHold {
	b.Helper()
	hold := &v1alpha1.NodeHold{}
	if err := b.api.Get(b.Context(), client.ObjectKey{Name: holdName("a")}, hold); err != nil {
		b.must(client.IgnoreNotFound(err))
		return nil
	}
	return hold
}

// age makes the hold of node a, and its drainer's last try, that much older.
func (b *bed) age(by time.Duration) {
	b.Helper()
	hold := b.hold()
	b.must(b.api.Delete(b.Context(), hold))
	hold.ResourceVersion, hold.CreationTimestamp = "", metav1.NewTime(hold.CreationTimestamp.Add(-by))
	hold.Annotations[askedAnnotation] = askedAt(hold).Add(-by).Format(time.RFC3339)
	b.create(hold)
	b.catchUp()
}

// work stores the only NodeReplacement of node a, as a roll or a hold would.
func (b *bed) work(method v1alpha1.Method, phase v1alpha1.ReplacementPhase, waitsFor v1alpha1.Reason) {
	b.Helper()
	rep := &v1alpha1.NodeReplacement{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	b.must(client.IgnoreNotFound(b.api.Delete(b.Context(), rep)))
	rep.Spec.Node = "a"
	rep.Status = v1alpha1.NodeReplacementStatus{
		Phase: phase, Method: method, Steps: []v1alpha1.Step{{Phase: phase}}, InPlace: &v1alpha1.InPlaceStatus{NodeUID: b.node("a").UID},
		Wait: &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: waitsFor}},
	}
	b.create(rep)
	b.catchUp()
}

// grant does what the controllers do once storage lets the drain of node a begin.
func (b *bed) grant() {
	b.Helper()
	hold, method := b.hold(), v1alpha1.Stop
	if hold.Status.Phase = v1alpha1.HoldReady; hold.Spec.Remove {
		method = v1alpha1.DeleteFirst
	}
	b.must(b.api.Update(b.Context(), hold))
	b.work(method, v1alpha1.Held, v1alpha1.ReasonAwaitingRelease)
}
