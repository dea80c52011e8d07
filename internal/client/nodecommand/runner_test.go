//go:build unix

package nodecommand

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
)

// A bed is a roll with one node whose action is on offer. Its command logs each run.
type bed struct {
	api       client.WithWatch
	view      rollclient.View
	line, log string
}

func newBed(t *testing.T, line string) *bed {
	t.Helper()
	b := &bed{log: filepath.Join(t.TempDir(), "runs")}
	b.line = `echo "$REPLANK_ROLL $REPLANK_NODE $REPLANK_ZONE" >>'` + b.log + "'; " + line
	roll := &v1alpha1.NodeRoll{ObjectMeta: metav1.ObjectMeta{Name: "nodes-1", UID: "roll"}}
	roll.Spec.InPlace = &v1alpha1.InPlace{Exec: &v1alpha1.Exec{Digest: Digest(b.line)}}
	now := time.Now().Truncate(time.Second)
	rep := &v1alpha1.NodeReplacement{
		ObjectMeta: metav1.ObjectMeta{Name: "nodes-1-a"},
		Spec:       v1alpha1.NodeReplacementSpec{Roll: roll.Name, RollUID: roll.UID, Node: "a", Zone: "z"},
		Status: v1alpha1.NodeReplacementStatus{Phase: v1alpha1.Maintaining, InPlace: &v1alpha1.InPlaceStatus{Action: &v1alpha1.NodeAction{
			Intent: v1alpha1.Intent{At: metav1.NewMicroTime(now), Deadline: metav1.NewMicroTime(now.Add(time.Hour))},
		}}},
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	b.api = fake.NewClientBuilder().WithScheme(scheme).WithObjects(roll, rep).WithStatusSubresource(rep).Build()
	b.view = rollclient.View{Roll: roll, Replacements: []*v1alpha1.NodeReplacement{rep}}
	return b
}

// serve offers the bed's first view to one new runner for each client, all with the same identity.
func (b *bed) serve(t *testing.T, apis ...client.Client) (runs string, action *v1alpha1.NodeAction) {
	t.Helper()
	var runners []*Runner
	for _, api := range apis {
		runners = append(runners, New(api, "me", Command{Line: b.line, Ended: func(Result) {}}))
		runners[len(runners)-1].Serve(t.Context(), b.view)
	}
	for _, r := range runners {
		r.Wait()
	}
	var rep v1alpha1.NodeReplacement
	if err := b.api.Get(t.Context(), client.ObjectKeyFromObject(b.view.Replacements[0]), &rep); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(b.log)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	return string(text), actionOf(&rep)
}

const oneRun = "nodes-1 a z\n"

func TestOutcomeQuotesTheEndOfTheOutput(t *testing.T) {
	for line, want := range map[string]Result{
		"echo fine":                      {Outcome: v1alpha1.ActionSucceeded},
		"seq 99999; echo no >&2; exit 4": {Outcome: v1alpha1.ActionFailed, Message: `99999\nno"`},
		"kill -9 $$":                     {Outcome: v1alpha1.ActionInterrupted, Message: "killed"},
	} {
		b := newBed(t, line)
		runs, action := b.serve(t, b.api)
		if runs != oneRun || action.Outcome != want.Outcome || !strings.HasSuffix(action.Message, want.Message) || len(action.Message) > 2*mostQuoted {
			t.Errorf("%s: ran as %q, and stored %+v", line, runs, action)
		}
	}
}

func TestActionRunsOnceWhoeverSeesIt(t *testing.T) {
	b := newBed(t, "true")
	b.serve(t, b.api, b.api, b.api)
	if runs, _ := b.serve(t, b.api); runs != oneRun {
		t.Errorf("ran as %q", runs)
	}
}

func TestActionRunsOnceWhenWritesFailOrTheirAnswersAreLost(t *testing.T) {
	b := newBed(t, "true")
	var writes atomic.Int32
	runs, action := b.serve(t, interceptor.NewClient(b.api, interceptor.Funcs{
		SubResourceUpdate: func(ctx context.Context, api client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
			if writes.Add(1)%2 == 0 {
				return errors.Join(api.Status().Update(ctx, object), errors.New("connection reset"))
			}
			if writes.Load() < 5 {
				return errors.New("connection refused")
			}
			return api.Status().Update(ctx, object)
		},
	}))
	if runs != oneRun || action.Outcome != v1alpha1.ActionSucceeded {
		t.Errorf("ran as %q, and stored %+v", runs, action)
	}
}

// The view still shows each action as on offer, as a watch that lags would.
func TestActionIsLeftAloneOnceItMayNotStart(t *testing.T) {
	for name, change := range map[string]func(*v1alpha1.NodeRoll, *v1alpha1.NodeAction){
		"paused":          func(roll *v1alpha1.NodeRoll, _ *v1alpha1.NodeAction) { roll.Spec.Paused = true },
		"aborted":         func(roll *v1alpha1.NodeRoll, _ *v1alpha1.NodeAction) { roll.Spec.Abort = true },
		"another command": func(roll *v1alpha1.NodeRoll, _ *v1alpha1.NodeAction) { roll.Spec.InPlace.Exec.Digest = Digest("other") },
		"too late":        func(_ *v1alpha1.NodeRoll, action *v1alpha1.NodeAction) { action.Deadline = action.At },
		"a pod's":         func(_ *v1alpha1.NodeRoll, action *v1alpha1.NodeAction) { action.Pod = "a/b" },
	} {
		b := newBed(t, "true")
		roll, rep := b.view.Roll.DeepCopy(), b.view.Replacements[0].DeepCopy()
		change(roll, actionOf(rep))
		if err := errors.Join(b.api.Update(t.Context(), roll), b.api.Status().Update(t.Context(), rep)); err != nil {
			t.Fatal(err)
		}
		if runs, action := b.serve(t, b.api); runs != "" || action.StartedAt != nil {
			t.Errorf("%s: ran as %q, and stored %+v", name, runs, action)
		}
	}
}
