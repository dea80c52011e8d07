package poolplan

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// rebootingWorld selects all three nodes, and has no cloud. It begins on a Thursday, at midnight.
func rebootingWorld(t *testing.T, windows ...v1alpha1.Window) *world {
	w := newWorld(t, spec{NodeSelector: map[string]string{"os": "linux"}, Reboot: &v1alpha1.PoolReboot{}, Policy: v1alpha1.RollPolicy{Windows: windows}})
	w.Provider, w.Sentinels = "", &Sentinels{}
	for i := range w.Nodes {
		w.Nodes[i].Labels["os"], w.Nodes[i].Status.NodeInfo.BootID = "linux", "first"
	}
	w.want("Updated")
	return w
}

// wantAsked checks which nodes are asked now.
func (w *world) wantAsked(nodes ...string) {
	w.t.Helper()
	var got []string
	for _, node := range Decide(w.Facts).Ask {
		got = append(got, node.Name)
	}
	if !slices.Equal(got, nodes) {
		w.t.Fatalf("at %s, %v are asked, want %v", w.Now, got, nodes)
	}
}

func (w *world) answer(due ...string) {
	w.pass(time.Second)
	w.Sentinels.Answers = &Answers{AskedAt: w.Now}
	for _, node := range due {
		w.Sentinels.Answers.Due = append(w.Sentinels.Answers.Due, v1alpha1.DueNode{Node: node, BootID: "first"})
	}
}

func TestNodesAreAskedEachPeriodWithinAWindowAndWhenOneOpens(t *testing.T) {
	w := rebootingWorld(t, v1alpha1.Window{Start: "02:00", End: "03:30"}, v1alpha1.Window{Start: "03:45", End: "04:00"})
	for _, next := range []string{"02:00:00", "03:00:01", "03:45:00", "02:00:00"} {
		w.wantAsked()
		wake := Decide(w.Facts).WakeAt
		if got := wake.Format(time.TimeOnly); got != next || !w.Declared.Status.Reboot.NextAt.Time.Equal(wake) {
			t.Fatalf("the next time is %s, and the status says %s, want %s", got, w.Declared.Status.Reboot.NextAt, next)
		}
		w.Now = wake
		w.wantAsked("a0", "b0", "c0")
		w.answer()
		w.want("Updated")
	}
}

func TestDueNodesGetOneRollEvenAcrossACrash(t *testing.T) {
	w := rebootingWorld(t)
	w.answer("b0")
	// The process stores its status, and dies before it creates the roll.
	w.Declared.Status, w.Sentinels = Decide(w.Facts).Status, &Sentinels{}
	w.want("Rebooting", "roll")
	if p := w.lastRoll().Spec.InPlace; p.Selector != "replank.dev/pool=workers" || p.Reboot == nil || len(p.Due) != 1 || p.Due[0].Node != "b0" {
		t.Fatalf("the roll has %+v", p)
	}
	w.pass(2 * time.Hour)
	w.wantAsked()
	w.lastRoll().Status.Phase = v1alpha1.RollSucceeded
	w.want("Updated")
	w.wantAsked("a0", "b0", "c0")
}

func TestAHaltedOrAbortedRebootIsNotRetriedUnasked(t *testing.T) {
	w := rebootingWorld(t)
	w.answer("b0")
	w.want("Rebooting", "roll")
	w.lastRoll().Status = v1alpha1.NodeRollStatus{Phase: v1alpha1.RollHalted, Wait: &v1alpha1.Wait{}}
	w.pass(48 * time.Hour)
	w.want("RollHalted!")
	w.edit(func(s *spec) { s.Retries++ })
	w.want("Rebooting", "resume")

	w.lastRoll().Status.Phase = v1alpha1.RollAborted
	w.want("RollAborted!")
	w.Rolls = nil
	w.edit(func(s *spec) { s.Reboot.Period = &metav1.Duration{Duration: time.Minute} })
	w.want("RollAborted!")
	w.wantAsked()
	w.edit(func(s *spec) { s.Retries++ })
	w.Sentinels = &Sentinels{}
	w.wantAsked("a0", "b0", "c0")
}

func TestNodesThatCannotBeAskedHoldUpNoOther(t *testing.T) {
	w := rebootingWorld(t)
	w.Nodes[0].Status.Conditions = nil
	w.Rolls = []v1alpha1.NodeRoll{{Spec: v1alpha1.NodeRollSpec{InPlace: &v1alpha1.InPlace{Nodes: []string{"b0"}, Hold: &v1alpha1.Hold{}}}}}
	w.wantAsked("c0")
	w.answer("c0")
	w.Sentinels.Answers.Unanswered = []v1alpha1.NodeNote{{Name: "a0", Message: "no image"}}
	w.want("Rebooting", "roll")
	w.lastRoll().Status.Phase = v1alpha1.RollSucceeded
	w.want("NodeUnanswered")
	w.pass(unansweredRetry)
	w.wantAsked("c0")
}

func TestASkippedNodeIsLeftAloneUntilItHasRebooted(t *testing.T) {
	w := rebootingWorld(t)
	w.answer("a0", "b0")
	w.want("Rebooting", "roll")
	w.lastRoll().Spec.Skip, w.lastRoll().Status.Phase = []string{"a0"}, v1alpha1.RollSucceeded
	w.want("Updated")
	w.pass(time.Hour)
	w.wantAsked("b0", "c0")
	w.Nodes[0].Status.NodeInfo.BootID = "second"
	w.wantAsked("a0", "b0", "c0")
}

func TestARebootFollowsItsWorkerPoolsEdits(t *testing.T) {
	for effect, edits := range map[string][]func(*spec){
		"abort":  {func(s *spec) { s.Reboot = nil }, func(s *spec) { s.NodeSelector["zone"] = "a" }},
		"policy": {func(s *spec) { s.Reboot.Image = "other" }, func(s *spec) { s.Policy.MaxParallel = 1 }},
	} {
		for _, edit := range edits {
			w := rebootingWorld(t)
			w.answer("b0")
			w.want("Rebooting", "roll")
			w.edit(edit)
			w.Sentinels = &Sentinels{}
			w.want(map[string]string{"abort": "AbortingRoll", "policy": "Rebooting"}[effect], effect)
			w.lastRoll().Status.Phase = map[string]v1alpha1.RollPhase{"abort": v1alpha1.RollAborted, "policy": v1alpha1.RollSucceeded}[effect]
			w.want("Updated")
		}
	}
}

func TestWithoutPrivilegedPodsAPoolNamesTheChartsValue(t *testing.T) {
	w := rebootingWorld(t, v1alpha1.Window{Start: "02:00", End: "03:00"})
	w.Sentinels.Refusal = errors.New("forbidden")
	if w.want("PodsRefused!"); !strings.Contains(w.Declared.Status.Wait.Remedy, "nodePods.enabled=true and nodePods.namespace=kube-system") {
		t.Error(w.Declared.Status.Wait.Remedy)
	}
}

func TestAPreviewSaysThatRebootsBeginAndAsksNoNode(t *testing.T) {
	w := newWorld(t, spec{NodeSelector: map[string]string{"zone": "a"}, Reboot: &v1alpha1.PoolReboot{}})
	if p := Decide(w.Facts).Preview; p.Way != v1alpha1.WayPatch || !strings.Contains(p.Summary, "reboot the nodes that ask") {
		t.Errorf("got %+v", p)
	}
	w.want("Updated")
	if w.wantAsked(); Decide(w.Facts).Preview.Way != v1alpha1.WayUnchanged {
		t.Errorf("applied again: %+v", Decide(w.Facts).Preview)
	}
}
