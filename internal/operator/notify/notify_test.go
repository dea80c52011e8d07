package notify

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/replank/replank/api/v1alpha1"
)

const secret = "/T000/s3cr3t"

func ago(d time.Duration) *metav1.MicroTime { return new(metav1.NewMicroTime(time.Now().Add(-d))) }

func haltedRoll() *v1alpha1.NodeRoll {
	return &v1alpha1.NodeRoll{
		ObjectMeta: metav1.ObjectMeta{Name: "workers-1", UID: "1"},
		Spec:       v1alpha1.NodeRollSpec{Pools: []string{"workers"}},
		Status: v1alpha1.NodeRollStatus{
			Phase: v1alpha1.RollHalted, Total: 9, Done: 2, StartedAt: ago(time.Minute), ActiveSince: ago(time.Minute),
			Wait: &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Message: "<!channel> & <http://127.0.0.1|co>"}},
		},
	}
}

// A fixture is a webhook and an API server. The webhook gives the answers first, and
// then accepts.
type fixture struct {
	api      client.Client
	webhook  *Webhook
	accepted chan string
}

func newFixture(t *testing.T, roll *v1alpha1.NodeRoll, answers ...int) fixture {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	b := fixture{api: fake.NewClientBuilder().WithScheme(scheme).WithObjects(roll.DeepCopy()).Build(), accepted: make(chan string, 10)}
	codes := make(chan int, len(answers))
	for _, code := range answers {
		codes <- code
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || r.URL.Path != secret {
			t.Errorf("%s: %v", r.URL, err)
		}
		select {
		case code := <-codes:
			w.WriteHeader(code)
		default:
			b.accepted <- body.Text
		}
	}))
	t.Cleanup(server.Close)
	var err error
	if b.webhook, err = NewWebhook(server.URL+secret+"\n", "prod"); err != nil {
		t.Fatal(err)
	}
	return b
}

// lead runs a notifier until stop is called.
func (b fixture) lead(t *testing.T) (n *notifier, stop func()) {
	n = newNotifier(b.webhook, b.api, b.api, logr.Discard())
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		n.run(ctx)
	}()
	return n, func() {
		cancel()
		<-done
	}
}

func (b fixture) want(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		select {
		case text := <-b.accepted:
			if !strings.Contains(text, part) {
				t.Fatalf("got %q, want %q", text, part)
			}
		case <-time.After(time.Minute):
			t.Fatalf("no message with %q", part)
		}
	}
}

func TestEachEventIsSentOnceAndInOrderAcrossLeaders(t *testing.T) {
	roll := haltedRoll()
	b := newFixture(t, roll, http.StatusServiceUnavailable)
	first, stop := b.lead(t)
	first.OnAdd(roll, true)
	first.OnUpdate(roll, roll)
	b.want(t, "prod: Roll workers-1 (workers) started", "halted with 2 of 9 machines done.\n&lt;!channel&gt; &amp; &lt;http://127.0.0.1|co&gt;")
	stop()

	// The next leader's cache still lacks the record.
	second, stop := b.lead(t)
	defer stop()
	second.OnAdd(roll, true)
	roll.Generation, roll.Spec.Resumes = 1, 1
	second.OnUpdate(roll, roll)
	roll.Status.ObservedGeneration, roll.Status.ActiveSince, roll.Status.Done = 1, ago(0), 3
	second.OnUpdate(roll, roll)
	b.want(t, "halted with 3 of 9")

	if err := b.api.Delete(t.Context(), roll); err != nil {
		t.Fatal(err)
	}
	for _, m := range messagesFor(roll, time.Now()) {
		metav1.SetMetaDataAnnotation(&roll.ObjectMeta, m.event.annotation(), m.occurrence)
	}
	roll.Status.Phase, roll.Status.FinishedAt = v1alpha1.RollAborted, ago(0)
	second.OnDelete(roll)
	b.want(t, "was aborted with 3 of 9")
}

func TestRefusedMessageHoldsUpNoOther(t *testing.T) {
	roll := haltedRoll()
	b := newFixture(t, roll, http.StatusBadRequest)
	n, stop := b.lead(t)
	defer stop()
	n.OnAdd(roll, true)
	b.want(t, "halted")
}

func TestOnlyAHaltIsReportedAfterAnHour(t *testing.T) {
	roll, later := haltedRoll(), time.Now().Add(2*maxEventAge)
	if got := messagesFor(roll, later); len(got) != 1 || got[0].event != halted {
		t.Errorf("got %+v, want the halt", got)
	}
	roll.Status.Phase, roll.Status.FinishedAt = v1alpha1.RollSucceeded, ago(0)
	if got := messagesFor(roll, later); len(got) > 0 {
		t.Errorf("got %+v, want nothing", got)
	}
}

func TestNoErrorHoldsTheURL(t *testing.T) {
	serve := func(start func(http.Handler) *httptest.Server, handler http.HandlerFunc) *httptest.Server {
		server := start(handler)
		t.Cleanup(server.Close)
		return server
	}
	echo := func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusNotFound) }
	closed := serve(httptest.NewServer, echo)
	servers := map[string]*httptest.Server{
		"refused":     closed,
		"404":         serve(httptest.NewServer, echo),
		"certificate": serve(httptest.NewTLSServer, echo),
		"302":         serve(httptest.NewServer, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, secret+"/on", http.StatusFound) }),
		"ended":       serve(httptest.NewServer, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
	}
	closed.Close()
	for cause, server := range servers {
		webhook, err := NewWebhook(server.URL+secret, "")
		if err != nil {
			t.Fatal(err)
		}
		failed := webhook.post(t.Context(), message{})
		if failed == nil || !strings.Contains(failed.Error(), cause) || strings.Contains(failed.Error(), secret) || strings.Contains(failed.Error(), "127.0.0.1") {
			t.Errorf("got %v, want %q and no part of the URL", failed, cause)
		}
	}
	for _, address := range []string{secret, "ftp://127.0.0.1" + secret, "http://127.0.0.1:x" + secret, "https://" + secret, ""} {
		if _, err := NewWebhook(address, ""); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestAHoldIsReportedAsAHoldAndSaysWhenItIsSafe(t *testing.T) {
	roll := &v1alpha1.NodeRoll{
		ObjectMeta: metav1.ObjectMeta{Name: "hold-a", UID: "1", Annotations: map[string]string{v1alpha1.HoldReasonAnnotation: "new fan"}},
		Spec:       v1alpha1.NodeRollSpec{Targets: v1alpha1.Targets{Nodes: []string{"a"}}, InPlace: &v1alpha1.InPlace{Hold: &v1alpha1.Hold{}}},
		Status:     v1alpha1.NodeRollStatus{Phase: v1alpha1.RollRunning, StartedAt: ago(time.Minute)},
	}
	n := newNotifier(nil, nil, nil, logr.Discard())
	defer n.queue.ShutDown()
	n.observe(roll, false)
	for i, reason := range []v1alpha1.Reason{v1alpha1.ReasonAwaitingRelease, v1alpha1.ReasonStorageWorsened, v1alpha1.ReasonAwaitingRelease} {
		r := &v1alpha1.NodeReplacement{Spec: v1alpha1.NodeReplacementSpec{Roll: roll.Name, RollUID: roll.UID, Node: "a"}}
		r.Status.Phase, r.Status.Wait = v1alpha1.Held, &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: reason}, Since: *ago(time.Duration(9-i) * time.Second)}
		n.observe(r, false)
		n.observe(r, false)
	}
	roll.Status.Phase, roll.Status.AbortedAt, roll.Status.FinishedAt = v1alpha1.RollSucceeded, ago(time.Second), ago(0)
	n.observe(roll, false)
	want := []string{"a (new fan) started.", "a is Ready", "a is Unsafe", "a is Ready", "a (new fan) was released."}
	if n.queue.Len() != len(want) {
		t.Fatalf("%d messages, want %q", n.queue.Len(), want)
	}
	for _, text := range want {
		if got, _ := n.queue.Get(); !strings.HasPrefix(got.text, "Hold of node "+text) {
			t.Errorf("got %q, want %q", got.text, text)
		}
	}
}
