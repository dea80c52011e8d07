package guard

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

const longSilence = DefaultGiveUpAfter + time.Minute

func (b *bed) wantGuarded(want ...string) {
	b.Helper()
	var got []string
	for _, node := range b.leader.memory.view().nodes {
		if guarded(node) {
			got = append(got, node.Name)
		}
	}
	if !slices.Equal(got, want) {
		b.Errorf("the guarded nodes are %v, want %v", got, want)
	}
}

func (b *bed) unregister() {
	b.Helper()
	b.must(b.api.Delete(b.Context(), &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.GuardWebhook}}))
}

func (b *bed) deletePod(name string) {
	b.Helper()
	b.must(b.api.Delete(b.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}))
}

func TestWhichNodesAreGuarded(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*storage.Report)
		want   []string
	}{
		"those with replicas":         {func(*storage.Report) {}, []string{"a", "b"}},
		"none for a local volume":     {func(r *storage.Report) { r.Volumes[0].Local = true }, nil},
		"none for the cluster's etcd": {func(r *storage.Report) { r.ControlPlane = true }, nil},
		"one whose replica has failed": {func(r *storage.Report) {
			r.Volumes[0].Copies[0].Healthy, r.Members["c"] = false, storage.Member{Ready: true}
		}, []string{"a", "b"}},
		"any that a rebuild may choose": {func(r *storage.Report) { r.Volumes[0].Want = 3 }, []string{"a", "b", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			b, report := newBed(t), volumeOn("a", "b")
			report.Members["c"] = storage.Member{Ready: true, Accepts: true}
			c.change(&report)
			b.storageSays(report)
			b.pass()
			b.wantGuarded(c.want...)
		})
	}
}

func TestWhatWasKnownStandsWhileStorageIsDown(t *testing.T) {
	for name, newLeader := range map[string]bool{"under the same leader": false, "under a new leader": true} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			if newLeader {
				b.leader.census.Store(nil)
			}
			b.addNode("d", time.Now().Add(time.Minute))
			for range 2 {
				b.leader.storeCensus(time.Now(), storage.Status{}, errStorageDown)
				b.pass()
				b.wantGuarded("a", "b", "d")
			}
		})
	}
}

func TestNothingChangesBeforeStorageHasBeenRead(t *testing.T) {
	b := newBed(t)
	b.leader.census.Store(nil)
	if err := b.leader.pass(t.Context()); !errors.Is(err, errUnread) {
		t.Errorf("the pass returned %v, want %v", err, errUnread)
	}
	b.catchUp()
	b.wantGuarded("a", "b")
}

func TestTurningOffLeavesOnlyWhatOthersHaveSet(t *testing.T) {
	for name, turnOff := range map[string]func(*bed){
		"without the webhook": func(b *bed) { b.unregister(); b.pass() },
		"without the flag":    func(b *bed) { b.leader.opts.Enabled = false; b.pass() },
		"without an operator": func(b *bed) {
			_, err := Off(b.Context(), b.api, nil)
			b.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.change("c", annotated(autoscalerShield, "true"))
			b.replicasOn("a", "c")
			b.pass()
			if b.drain("a", person); b.node("a").Annotations[autoscalerShield] != "true" || !anythingLeft(t.Context(), b.api) {
				t.Fatal("node a has no shield")
			}
			turnOff(b)
			if a, c := b.node("a").Annotations, b.node("c").Annotations; len(a) > 0 || !maps.Equal(c, map[string]string{autoscalerShield: "true"}) {
				t.Errorf("node a has %v and c has %v, want only the shield that c had before", a, c)
			}
			if anythingLeft(t.Context(), b.api) {
				t.Error("a mark or a hold is left")
			}
		})
	}
}

func TestWhenAHoldEnds(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*bed)
		ends bool
	}{
		"not while its drainer waits": {func(b *bed) { b.age(time.Minute) }, false},
		"not while its drainer keeps asking": {func(b *bed) {
			b.age(longSilence)
			b.evict("a", person)
		}, false},
		"not while a drained node awaits its work": {func(b *bed) {
			b.grant()
			b.deletePod("a")
			b.age(longSilence)
		}, false},
		"not while the node is down": {func(b *bed) {
			b.grant()
			b.change("a", func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
			b.age(longSilence)
		}, false},
		"not once its replicas have been moved": {func(b *bed) { b.replicasOn("b", "c") }, false},
		"when the node is back": {func(b *bed) {
			b.grant()
			b.change("a", uncordoned)
			b.age(time.Minute)
		}, true},
		"when the node is gone":     {func(b *bed) { b.must(b.api.Delete(b.Context(), b.node("a"))) }, true},
		"when its drainer gives up": {func(b *bed) { b.age(longSilence) }, true},
		"when its drainer gives up halfway": {func(b *bed) {
			b.grant()
			b.age(longSilence)
		}, true},
		"when the node says that it comes back": {func(b *bed) { b.change("a", annotated(v1alpha1.DrainAnnotation, v1alpha1.DrainForReboot)) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.drain("a", person)
			c.then(b)
			if b.pass(); (b.hold() == nil) != c.ends {
				t.Errorf("the hold is %v, want it ended: %t", b.hold(), c.ends)
			}
			if !c.ends && !guarded(b.node("a")) {
				t.Error("the held node is not guarded any more")
			}
		})
	}
}

func TestSomebodyElsesHoldIsNeverEnded(t *testing.T) {
	b := newBed(t)
	b.create(&v1alpha1.NodeHold{ObjectMeta: metav1.ObjectMeta{Name: holdName("a")}, Spec: v1alpha1.NodeHoldSpec{Node: "a"}})
	b.unregister()
	if b.pass(); b.hold() == nil {
		t.Error("the hold was ended")
	}
}

func TestBypasses(t *testing.T) {
	remove := func(b *bed) { b.must(b.api.Delete(b.Context(), b.node("a"))) }
	reboot := func(b *bed) { b.change("a", rebooted) }
	pass, grant := (*bed).pass, (*bed).grant
	drain := func(user string) func(*bed) { return func(b *bed) { b.drain("a", user) } }
	work := func(method v1alpha1.Method, phase v1alpha1.ReplacementPhase, waitsFor v1alpha1.Reason) func(*bed) {
		return func(b *bed) { b.change("a", cordoned); b.work(method, phase, waitsFor) }
	}
	for name, c := range map[string]struct {
		steps []func(*bed)
		how   string
	}{
		"a plain deletion":                      {[]func(*bed){remove}, "removed"},
		"a deletion whose name is taken again":  {[]func(*bed){remove, func(b *bed) { b.addNode("a", time.Now()) }}, "removed"},
		"a removal after a timeout":             {[]func(*bed){drain(person), pass, remove}, "removed"},
		"a removal under a hold for a reboot":   {[]func(*bed){drain(kured), grant, pass, remove}, "removed"},
		"a reboot after a timeout":              {[]func(*bed){drain(kured), pass, reboot}, "rebooted"},
		"an orderly removal":                    {[]func(*bed){drain(person), grant, pass, remove}, ""},
		"an orderly removal between two passes": {[]func(*bed){drain(person), pass, grant, remove}, ""},
		"an orderly reboot":                     {[]func(*bed){drain(kured), grant, pass, reboot}, ""},
		"an orderly reboot between two passes":  {[]func(*bed){drain(kured), pass, grant, reboot}, ""},
		"an orderly reboot that storage notices": {
			[]func(*bed){drain(kured), grant, pass, work(v1alpha1.Stop, v1alpha1.Held, "StorageWorsened"), pass, reboot}, "",
		},
		"our own deletion":               {[]func(*bed){work(v1alpha1.Surge, v1alpha1.Deleting, ""), remove}, ""},
		"our own reboot":                 {[]func(*bed){work(v1alpha1.Stop, v1alpha1.Maintaining, ""), pass, reboot}, ""},
		"a crash":                        {[]func(*bed){reboot}, ""},
		"the removal of an emptied node": {[]func(*bed){func(b *bed) { b.replicasOn("b", "c") }, pass, remove}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			for _, step := range append(c.steps, pass, pass) {
				step(b)
			}
			for _, how := range []string{"removed", "rebooted"} {
				if got := testutil.ToFloat64(b.leader.metrics.bypassed.WithLabelValues(how)); (got == 1) != (how == c.how) || got > 1 {
					t.Errorf("%v nodes count as %s", got, how)
				}
			}
			close(b.events.Events)
			if event := <-b.events.Events; (event == "") != (c.how == "") || (event != "" && !strings.Contains(event, "Warning GuardBypassed node a was "+c.how)) {
				t.Errorf("the Event is %q", event)
			}
		})
	}
}
