package nodehold

import (
	"context"
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/remedy"
)

// A bed has one hold. The test plays the controller of its roll.
type bed struct {
	t       *testing.T
	api     client.Client
	hold    *v1alpha1.NodeHold
	refusal error
}

func newBed(t *testing.T) *bed {
	b := &bed{t: t, hold: &v1alpha1.NodeHold{ObjectMeta: metav1.ObjectMeta{Name: "fan", UID: "1"}, Spec: v1alpha1.NodeHoldSpec{Node: "a"}}}
	scheme := runtime.NewScheme()
	b.must(v1alpha1.AddToScheme(scheme))
	b.api = fake.NewClientBuilder().WithScheme(scheme).WithObjects(b.hold).WithStatusSubresource(b.hold).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.CreateOption) error {
			if b.refusal != nil {
				return b.refusal
			}
			return c.Create(ctx, object, opts...)
		},
	}).Build()
	return b
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// want reconciles, and checks the hold's phase. It is empty for a hold that is gone.
func (b *bed) want(phase v1alpha1.HoldPhase) {
	b.t.Helper()
	r := &reconciler{api: b.api, direct: b.api, recorder: &events.FakeRecorder{}, mine: func(string) bool { return true }}
	key := client.ObjectKeyFromObject(b.hold)
	for range 2 {
		if _, err := r.Reconcile(b.t.Context(), reconcile.Request{NamespacedName: key}); !errors.Is(err, b.refusal) {
			b.t.Fatal(err)
		}
	}
	if err := b.api.Get(b.t.Context(), key, b.hold); apierrors.IsNotFound(err) {
		b.hold.Status = v1alpha1.NodeHoldStatus{}
	}
	if s := b.hold.Status; s.Phase != phase || meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) != (phase == v1alpha1.HoldReady) {
		b.t.Fatalf("the status is %+v, want %q", s, phase)
	}
}

func (b *bed) roll() *v1alpha1.NodeRoll {
	b.t.Helper()
	roll := &v1alpha1.NodeRoll{}
	b.must(b.api.Get(b.t.Context(), client.ObjectKey{Name: rollName(b.hold)}, roll))
	return roll
}

func (b *bed) editRoll(edit func(*v1alpha1.NodeRoll)) {
	b.t.Helper()
	roll := b.roll()
	edit(roll)
	b.must(b.api.Update(b.t.Context(), roll))
}

func waitFor(reason v1alpha1.Reason) *v1alpha1.Wait {
	return &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: reason, Message: string(reason)}}
}

func (b *bed) step(phase v1alpha1.ReplacementPhase, reason v1alpha1.Reason) {
	b.t.Helper()
	b.editRoll(func(r *v1alpha1.NodeRoll) {
		r.Status.Phase, r.Status.StartedAt = v1alpha1.RollRunning, new(metav1.NowMicro())
	})
	rep := &v1alpha1.NodeReplacement{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{v1alpha1.RollLabel: rollName(b.hold)}}}
	b.must(client.IgnoreNotFound(b.api.Delete(b.t.Context(), rep)))
	rep.Status.Phase, rep.Status.Wait = phase, waitFor(reason)
	b.must(b.api.Create(b.t.Context(), rep))
}

func readyBed(t *testing.T) *bed {
	b := newBed(t)
	b.want(v1alpha1.HoldPending)
	b.step(v1alpha1.Held, v1alpha1.ReasonAwaitingRelease)
	b.want(v1alpha1.HoldReady)
	return b
}

func TestAHoldMirrorsItsRollAndStaysUntilThatHasFinished(t *testing.T) {
	b := newBed(t)
	b.want(v1alpha1.HoldPending)
	b.editRoll(func(r *v1alpha1.NodeRoll) {
		r.Status.Phase, r.Status.Wait = v1alpha1.RollBlocked, waitFor("UnknownNode")
	})
	if b.want(v1alpha1.HoldBlocked); !strings.Contains(b.hold.Status.Blockers[0].Message, `no node "a"`) {
		t.Errorf("the blockers are %v", b.hold.Status.Blockers)
	}
	b.editRoll(func(r *v1alpha1.NodeRoll) { r.Status.Wait = nil })
	b.step(v1alpha1.Pending, v1alpha1.ReasonAwaitingTurn)
	b.want(v1alpha1.HoldPending)
	b.step(v1alpha1.Draining, "BudgetClosed")
	b.want(v1alpha1.HoldPreparing)
	b.step(v1alpha1.Held, v1alpha1.ReasonStorageWorsened)
	b.want(v1alpha1.HoldUnsafe)
	b.step(v1alpha1.Held, v1alpha1.ReasonAwaitingRelease)
	b.want(v1alpha1.HoldReady)

	b.must(b.api.Delete(t.Context(), b.hold))
	if b.want(v1alpha1.HoldReleasing); !b.roll().Spec.Abort || b.hold.Status.Wait.Reason != reasonReleasing {
		t.Errorf("the roll is not aborted, or the hold waits for %v", b.hold.Status.Wait)
	}
	b.editRoll(func(r *v1alpha1.NodeRoll) {
		r.Status.Phase, r.Status.Wait = v1alpha1.RollHalted, waitFor(v1alpha1.ReasonNodeAway)
	})
	b.want(v1alpha1.HoldHalted)
	b.editRoll(func(r *v1alpha1.NodeRoll) { r.Status.Phase, r.Status.Wait = v1alpha1.RollAborted, nil })
	if b.want(""); len(b.roll().OwnerReferences) > 0 {
		t.Error("the finished roll would be deleted with its hold")
	}
}

func TestAHoldIsNotReadyOnceItsRollMayGiveTheNodeBack(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*v1alpha1.NodeRoll)
		phase v1alpha1.HoldPhase
	}{
		"aborted":  {func(r *v1alpha1.NodeRoll) { r.Spec.Abort = true }, v1alpha1.HoldReleasing},
		"skipped":  {func(r *v1alpha1.NodeRoll) { r.Spec.Skip = []string{"a"} }, v1alpha1.HoldReleasing},
		"paused":   {func(r *v1alpha1.NodeRoll) { r.Spec.Paused = true }, v1alpha1.HoldPreparing},
		"finished": {func(r *v1alpha1.NodeRoll) { r.Status.Phase = v1alpha1.RollAborted }, v1alpha1.HoldEnded},
	} {
		t.Run(name, func(t *testing.T) {
			b := readyBed(t)
			b.editRoll(c.edit)
			b.want(c.phase)
		})
	}
}

func TestADeletedRollEndsItsHoldAndIsNotMadeAgain(t *testing.T) {
	b := readyBed(t)
	b.editRoll(func(r *v1alpha1.NodeRoll) { r.Finalizers = []string{v1alpha1.RollFinalizer} })
	b.must(b.api.Delete(t.Context(), b.roll()))
	b.want(v1alpha1.HoldReleasing)
	b.editRoll(func(r *v1alpha1.NodeRoll) { r.Finalizers = nil })
	b.want(v1alpha1.HoldEnded)
	b.must(b.api.Delete(t.Context(), b.hold))
	b.want("")
}

func TestEditsOfAHoldReachItsRollAndKeepAPersonsResume(t *testing.T) {
	b := readyBed(t)
	b.editRoll(func(r *v1alpha1.NodeRoll) { r.Spec.Resumes, r.Spec.Overrides.AcceptOutage = 3, []string{"a"} })
	if b.want(v1alpha1.HoldReady); b.roll().Spec.Resumes != 3 || len(b.roll().Spec.Overrides.AcceptOutage) != 1 {
		t.Errorf("a person's edit was undone: %+v", b.roll().Spec)
	}
	b.hold.Spec.Resumes, b.hold.Spec.Overrides.DeleteEmptyDirData = 1, true
	b.must(b.api.Update(t.Context(), b.hold))
	b.want(v1alpha1.HoldReady)
	if spec := b.roll().Spec; spec.Resumes != 4 || !spec.Overrides.DeleteEmptyDirData || *spec.Policy.Canary != 0 {
		t.Errorf("the roll has %+v", spec)
	}
}

func TestARefusedRollBlocksItsHoldUntilItIsAccepted(t *testing.T) {
	b := newBed(t)
	b.refusal = errors.New("a webhook says no")
	b.want(v1alpha1.HoldBlocked)
	version := b.hold.ResourceVersion
	if b.want(v1alpha1.HoldBlocked); b.hold.ResourceVersion != version {
		t.Error("a repeated refusal wrote the status again")
	}
	b.refusal = nil
	b.want(v1alpha1.HoldPending)
}

func TestAnyNodeGetsARollWithAValidNameOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, node := range []string{"a", "a.b", "a-b", "--", "Ü", strings.Repeat("a", 44) + ".b", strings.Repeat("a.", 126) + "a", strings.Repeat("a.", 126) + "b"} {
		roll := RollFor(&v1alpha1.NodeHold{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: v1alpha1.NodeHoldSpec{Node: node}})
		if problems := validation.IsDNS1123Label(roll.Name); len(problems) > 0 || seen[roll.Name] || len(roll.Labels[v1alpha1.HoldLabel]) > 63 || roll.HoldName() != node {
			t.Errorf("%s: %+v: %v", node, roll.ObjectMeta, problems)
		}
		seen[roll.Name] = true
	}
}

func TestRemediesAreWordedForWhoeverMadeTheHold(t *testing.T) {
	const flags = "Pass --accept-outage a."
	for command, want := range map[string]string{"hold": flags, "": "Set `spec.overrides.acceptOutage: [\"a\"]`. That is set in NodeHold fan."} {
		hold := &v1alpha1.NodeHold{ObjectMeta: metav1.ObjectMeta{Name: "fan", Annotations: map[string]string{v1alpha1.CommandAnnotation: command}}}
		if got := remedy.ForRoll(RollFor(hold)).Reword(flags); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
