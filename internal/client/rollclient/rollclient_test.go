package rollclient

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/replank/replank/api/v1alpha1"
)

func roll(name string, phase v1alpha1.RollPhase, pools ...string) v1alpha1.NodeRoll {
	return v1alpha1.NodeRoll{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.NodeRollSpec{Pools: pools},
		Status:     v1alpha1.NodeRollStatus{Phase: phase},
	}
}

func newClient(t *testing.T, hooks interceptor.Funcs, objects ...client.Object) *Client {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	return New(fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithInterceptorFuncs(hooks).Build(), client.ObjectKey{})
}

func TestNextNameIsValidWhateverThePoolIsCalled(t *testing.T) {
	rolls := []v1alpha1.NodeRoll{roll("workers-9", ""), roll("workers-10", ""), roll("workers-gpu-20", "")}
	for pool, want := range map[string]string{
		"workers": "workers-11", "Workers_GPU": "workers-gpu-21", "-a..b/": "a-b-1", "池": "roll-1",
		strings.Repeat("abcd-", 60): strings.Repeat("abcd-", 10) + "1",
	} {
		if got := v1alpha1.NextRollName(rolls, []string{pool}); got != want || validation.IsDNS1123Label(got) != nil {
			t.Errorf("%q: got %q, want %q", pool, got, want)
		}
	}
	if a, b := v1alpha1.NextRollName(nil, []string{"a", "b"}), v1alpha1.NextRollName(nil, []string{"b", "a"}); a != b {
		t.Errorf("the order of pools matters: %s, %s", a, b)
	}
}

func TestCreateReturnsTheSameRollIfAnotherProcessCreatedItFirst(t *testing.T) {
	c := newClient(t, interceptor.Funcs{Create: func(ctx context.Context, api client.WithWatch, object client.Object, _ ...client.CreateOption) error {
		if err := api.Create(ctx, object.DeepCopyObject().(client.Object)); err != nil {
			return err
		}
		return api.Create(ctx, object)
	}})
	got, created, err := c.Create(t.Context(), roll("", "", "workers").Spec, nil)
	if err != nil || created || got.Name != "workers-1" {
		t.Fatalf("got %v, created %t, error %v", got, created, err)
	}
}

func TestCreateDoesNotRepeatWorkFinishedSinceThePlan(t *testing.T) {
	done := roll("workers-1", v1alpha1.RollSucceeded, "workers")
	c := newClient(t, interceptor.Funcs{}, &done)
	if got, created, err := c.Create(t.Context(), done.Spec, nil); err != nil || created {
		t.Errorf("finished after the plan: got %v, error %v", got, err)
	}
	if got, created, err := c.Create(t.Context(), done.Spec, []v1alpha1.NodeRoll{done}); err != nil || !created || got.Name != "workers-2" {
		t.Errorf("finished before the plan: got %v, error %v", got, err)
	}
}

func TestUnfinishedPrefersTheSameWork(t *testing.T) {
	rolls := []v1alpha1.NodeRoll{roll("done", v1alpha1.RollAborted, "c"), roll("wide", "", "a", "b"), roll("narrow", "", "a")}
	for pools, want := range map[string]string{"a": "narrow", "b a": "wide", "b c": "wide", "c": ""} {
		var got string
		if found := Unfinished(rolls, v1alpha1.NodeRollSpec{Pools: strings.Fields(pools)}); found != nil {
			got = found.Name
		}
		if got != want {
			t.Errorf("pools %s: got %q, want %q", pools, got, want)
		}
	}
}

func TestRollThatHasNotBegunIsNotInTheWayOfAnUrgentOne(t *testing.T) {
	urgent := v1alpha1.NodeRollSpec{Pools: []string{"a"}, Targets: v1alpha1.Targets{Nodes: []string{"a1"}}}
	rolls := []v1alpha1.NodeRoll{roll("saturday", v1alpha1.RollPending, "a")}
	if found := Unfinished(rolls, urgent); found != nil {
		t.Errorf("roll %s is in the way before it has begun", found.Name)
	}
	rolls[0].Status.StartedAt = &metav1.MicroTime{}
	if Unfinished(rolls, urgent) == nil {
		t.Error("an urgent roll passes one that has begun")
	}
}

func TestSelectTakesARollAPoolOrNothing(t *testing.T) {
	rolls := []v1alpha1.NodeRoll{
		roll("a-1", v1alpha1.RollSucceeded, "a"), roll("a-2", v1alpha1.RollAborted, "a"), roll("b-1", "", "b"), roll("b-2", "", "b"),
		roll("web-1", "", "web-x7"), roll("b-3", v1alpha1.RollSucceeded, "b", "a-1"),
	}
	for name, want := range map[string]string{"": "b-1 b-2 web-1", "a": "a-2", "a-1": "a-1", "b": "b-1 b-2", "web": "web-1"} {
		picked, err := Select(rolls, name, map[string]string{"web": "web-x7"}[name])
		var got []string
		for _, roll := range picked {
			got = append(got, roll.Name)
		}
		if _, ambiguous := Only(picked); err != nil || strings.Join(got, " ") != want || (ambiguous != nil) != (len(got) > 1) {
			t.Errorf("%q: got %v, %v and %v; want %s", name, got, err, ambiguous, want)
		}
	}
	if _, err := Select(rolls[:1], "odl", ""); err == nil || !strings.HasSuffix(err.Error(), "This cluster has: a-1") {
		t.Errorf("unknown name: %v", err)
	}
}

func TestANameOfBothARollAndABusyPoolIsRefused(t *testing.T) {
	rolls := []v1alpha1.NodeRoll{roll("workers-2", "", "workers"), roll("workers-2-1", "", "workers-2")}
	if picked, err := Select(rolls, "workers-2", ""); err == nil || !strings.Contains(err.Error(), "noderoll/workers-2 or workers-2-1") {
		t.Errorf("got %v, %v", picked, err)
	}
	for name, want := range map[string]string{"noderoll/workers-2": "workers-2", "workers-2-1": "workers-2-1"} {
		if picked, err := Select(rolls, name, ""); err != nil || len(picked) != 1 || picked[0].Name != want {
			t.Errorf("%s: got %v, %v", name, picked, err)
		}
	}
}

func TestOnlyThePauseOfCtrlCIsLiftedByContinuing(t *testing.T) {
	again := Continue(v1alpha1.RollPolicy{}, v1alpha1.Overrides{})
	for name, c := range map[string]struct {
		changes []Change
		paused  bool
	}{
		"interrupt":                  {[]Change{Interrupt}, true},
		"interrupt, continue":        {[]Change{Interrupt, again}, false},
		"pause, continue":            {[]Change{Pause, again}, true},
		"pause, interrupt, continue": {[]Change{Pause, Interrupt, again}, true},
		"interrupt, pause, continue": {[]Change{Interrupt, Pause, again}, true},
		"pause, resume":              {[]Change{Pause, Resume(nil)}, false},
		"pause, abort, interrupt":    {[]Change{Pause, Abort, Interrupt}, false},
	} {
		api := newClient(t, interceptor.Funcs{}, new(roll("r", v1alpha1.RollRunning)))
		var got *v1alpha1.NodeRoll
		for _, change := range c.changes {
			var err error
			if got, err = api.Update(t.Context(), "r", change); err != nil {
				t.Fatal(err)
			}
		}
		if got.Spec.Paused != c.paused {
			t.Errorf("%s: paused is %t", name, got.Spec.Paused)
		}
	}
}

func TestContinueChangesOnlyWhatIsGiven(t *testing.T) {
	r := roll("r", v1alpha1.RollRunning)
	r.Spec.Policy = v1alpha1.RollPolicy{Canary: new(int32(2)), Soak: &metav1.Duration{Duration: time.Hour}}
	r.Spec.Overrides = v1alpha1.Overrides{AllowPods: []string{"a/b"}, DeleteEmptyDirData: true}
	want := *r.Spec.DeepCopy()
	want.Policy.Soak.Duration, want.Overrides.AllowPods = 0, []string{"a/b", "c/d"}

	Continue(v1alpha1.RollPolicy{Soak: &metav1.Duration{}}, v1alpha1.Overrides{AllowPods: []string{"c/d", "a/b"}})(&r)
	if diff := cmp.Diff(want, r.Spec); diff != "" {
		t.Error(diff)
	}
}

func TestStatusFromBeforeAChangeDoesNotCountAsStopped(t *testing.T) {
	r := roll("r", v1alpha1.RollHalted)
	r.Status.StartedAt, r.Status.Pools = &metav1.MicroTime{}, []v1alpha1.PoolStatus{{Failure: &v1alpha1.Failure{}}}
	view := View{Roll: &r}
	check := func(when string, phase v1alpha1.RollPhase, rest bool) {
		t.Helper()
		if view.Phase() != phase || view.Stopped() != rest {
			t.Errorf("%s: phase %s, at rest %t", when, view.Phase(), view.Stopped())
		}
	}
	check("halted", v1alpha1.RollHalted, true)
	r.Generation++
	check("after a change of policy", v1alpha1.RollHalted, false)
	Resume(nil)(&r)
	check("after a resume", v1alpha1.RollRunning, false)
	view.Gone = true
	check("deleted", v1alpha1.RollAborted, true)
}

// A field that Merge forgets is a flag that is silently ignored.
func TestMergeCarriesEveryFieldOfAPolicy(t *testing.T) {
	var full v1alpha1.RollPolicy
	for _, field := range reflect.ValueOf(&full).Elem().Fields() {
		switch field.Kind() {
		case reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		case reflect.String:
			field.SetString("set")
		default:
			field.SetInt(1)
		}
	}
	for _, got := range []v1alpha1.RollPolicy{Merge(v1alpha1.RollPolicy{}, full), Merge(full, v1alpha1.RollPolicy{}), Merge(full, full)} {
		if diff := cmp.Diff(full, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestConsentsAddUp(t *testing.T) {
	of := func(namespaces ...string) (policy v1alpha1.RollPolicy) {
		for _, namespace := range namespaces {
			policy.Consents = append(policy.Consents, v1alpha1.Consent{Namespace: namespace, Accept: []v1alpha1.Risk{v1alpha1.RiskDataLoss}})
		}
		return policy
	}
	if diff := cmp.Diff(of("a", "b", "c"), Merge(of("a", "b"), of("b", "c"))); diff != "" {
		t.Error(diff)
	}
}

func TestSameCommandFindsItsInPlaceRoll(t *testing.T) {
	spec := func(inPlace v1alpha1.InPlace) v1alpha1.NodeRollSpec {
		return v1alpha1.NodeRollSpec{Pools: []string{"nodes"}, InPlace: &inPlace}
	}
	reboot, job := &v1alpha1.Reboot{}, func(args ...string) *v1alpha1.NodeJob { return &v1alpha1.NodeJob{Image: "a", Args: args} }
	stored := spec(v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{Image: "mirror"}, Nodes: []string{"a"}, Due: []v1alpha1.DueNode{{Node: "a"}}, Namespace: "ops"})
	if !SameWork(stored, spec(v1alpha1.InPlace{Reboot: reboot, Nodes: []string{"a", "b"}})) {
		t.Error("what was found in the cluster made a reboot another one")
	}
	distinct := []v1alpha1.NodeRollSpec{
		{Pools: []string{"nodes"}}, stored, spec(v1alpha1.InPlace{Reboot: reboot, Selector: "a=b"}),
		spec(v1alpha1.InPlace{Job: job()}), spec(v1alpha1.InPlace{Job: job("x")}), spec(v1alpha1.InPlace{Job: job(), ExpectVersion: "2"}),
		spec(v1alpha1.InPlace{Exec: &v1alpha1.Exec{Digest: "1"}}), spec(v1alpha1.InPlace{Exec: &v1alpha1.Exec{Digest: "2"}}),
	}
	for i, a := range distinct {
		for j, b := range distinct {
			if SameWork(a, b) != (i == j) {
				t.Errorf("specs %d and %d: SameWork is %t", i, j, i != j)
			}
		}
	}
}

// Without an operator, such a roll would otherwise keep the Lease from the release that it waits for.
func TestRollThatOnlyWaitsBehindAHoldIsIdle(t *testing.T) {
	behind := &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: "OtherDomainOffline"}}
	in := func(phase v1alpha1.ReplacementPhase, wait *v1alpha1.Wait) *v1alpha1.NodeReplacement {
		return &v1alpha1.NodeReplacement{Status: v1alpha1.NodeReplacementStatus{Phase: phase, Wait: wait}}
	}
	view := View{Roll: &v1alpha1.NodeRoll{Status: v1alpha1.NodeRollStatus{Phase: v1alpha1.RollRunning, StartedAt: &metav1.MicroTime{}}}}
	view.Replacements = []*v1alpha1.NodeReplacement{in(v1alpha1.Done, nil), in(v1alpha1.Pending, behind), in(v1alpha1.Preparing, behind), in(v1alpha1.Pending, nil)}
	if view.IdleWait() != behind {
		t.Errorf("got %+v", view.IdleWait())
	}
	if view.Replacements = append(view.Replacements, in(v1alpha1.Maintaining, nil)); view.IdleWait() != nil {
		t.Error("a roll that waits for a node of its own is idle")
	}
}
