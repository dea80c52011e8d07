package nodehold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/state"
)

// Reasons that the controller gives itself. All others come from the roll.
const (
	reasonStarting    v1alpha1.Reason = "Starting"
	reasonWorking     v1alpha1.Reason = "Working"
	reasonReleasing   v1alpha1.Reason = "Releasing"
	reasonRollEnded   v1alpha1.Reason = "RollEnded"
	reasonRollRefused v1alpha1.Reason = "RollRefused"
	reasonUnreadable  v1alpha1.Reason = "Unreadable"
)

// facts are the inputs of one decision.
type facts struct {
	hold *v1alpha1.NodeHold
	// roll is nil if it does not exist, and so is replacement, which is its work on the node.
	roll        *v1alpha1.NodeRoll
	replacement *v1alpha1.NodeReplacement
	// refusal is why the roll could not be created or changed.
	refusal error
	now     time.Time
}

// status mirrors the roll. next is the roll as it is about to be stored.
func (f facts) status(next *v1alpha1.NodeRoll) v1alpha1.NodeHoldStatus {
	s := *f.hold.Status.DeepCopy()
	s.ObservedGeneration, s.Blockers = f.hold.Generation, nil
	// The name is recorded only once the roll is seen. Otherwise a crash before its creation would look
	// as if somebody had deleted it.
	if f.roll != nil {
		s.Roll = f.roll.Name
	}
	s.Phase, s.Wait = f.phase(next)
	if old := f.hold.Status.Wait; old != nil && old.Reason == s.Wait.Reason {
		s.Wait.Since = old.Since
	}
	if s.Phase == v1alpha1.HoldBlocked {
		s.Blockers = []v1alpha1.Explanation{s.Wait.Explanation}
		if f.roll != nil && len(f.roll.Status.Blockers) > 1 {
			s.Blockers = append(s.Blockers, f.roll.Status.Blockers[1:]...)
		}
	}
	message := s.Wait.Message
	if s.Wait.Remedy != "" {
		message = strings.TrimSuffix(message, ".") + ". " + s.Wait.Remedy
	}
	set := func(kind string, in ...v1alpha1.HoldPhase) {
		status := metav1.ConditionFalse
		if slices.Contains(in, s.Phase) {
			status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{
			Type: kind, Status: status, Reason: string(s.Phase), Message: message,
			ObservedGeneration: f.hold.Generation, LastTransitionTime: metav1.NewTime(f.now),
		})
	}
	set(v1alpha1.ConditionReady, v1alpha1.HoldReady)
	set(v1alpha1.ConditionReconciling, v1alpha1.HoldPending, v1alpha1.HoldPreparing, v1alpha1.HoldUnsafe, v1alpha1.HoldReleasing)
	set(v1alpha1.ConditionStalled, v1alpha1.HoldBlocked, v1alpha1.HoldHalted, v1alpha1.HoldEnded)
	if s.Phase == v1alpha1.HoldReady {
		s.Wait = nil
	}
	return s
}

// phase returns the hold's phase, and what explains it.
func (f facts) phase(next *v1alpha1.NodeRoll) (v1alpha1.HoldPhase, *v1alpha1.Wait) {
	node := f.hold.Spec.Node
	switch {
	case f.roll == nil:
		return f.withoutRoll()
	case f.roll.Status.Phase.Finished() && f.hold.DeletionTimestamp == nil:
		return v1alpha1.HoldEnded, f.ended("has ended")
	case f.roll.Unreadable != "":
		return v1alpha1.HoldHalted, f.wait(reasonUnreadable, "Correct that field.", "roll %s cannot be read: %s", f.roll.Name, f.roll.Unreadable)
	}
	status := &f.roll.Status
	releasing := state.AbortRequested(next) || slices.Contains(next.Spec.Skip, node)
	// A halt or a blocker may be answered by an edit that the roll has yet to see.
	current := status.ObservedGeneration == f.roll.Generation && sameSpec(f.roll, next) && status.Wait != nil
	switch {
	case current && (status.Phase == v1alpha1.RollHalted || status.Phase == v1alpha1.RollPaused):
		w := status.Wait.DeepCopy()
		if f.hold.Annotations[v1alpha1.CommandAnnotation] == "" {
			w.Remedy += " With kubectl, raise the NodeHold's spec.resumes by one."
		}
		return v1alpha1.HoldHalted, w
	case releasing && f.refusal != nil:
		return v1alpha1.HoldHalted, f.refused()
	case releasing:
		return v1alpha1.HoldReleasing, cmp.Or(f.rollWait(), f.wait(reasonReleasing, "", "node %s is being returned to service", node))
	case current && status.Phase == v1alpha1.RollBlocked && status.Wait.Reason == reason.UnknownNode:
		return v1alpha1.HoldBlocked, f.wait(reason.UnknownNode, "The hold starts when such a node joins. If the name is wrong, delete NodeHold "+f.hold.Name+".",
			"the cluster has no node %q", node)
	case current && status.Phase == v1alpha1.RollBlocked:
		return v1alpha1.HoldBlocked, status.Wait.DeepCopy()
	case status.StartedAt == nil && !current, f.replacement == nil && !current:
		return v1alpha1.HoldPending, f.starting()
	}
	return f.underWay(next)
}

// underWay is phase for a roll that has no reason to stop.
func (f facts) underWay(next *v1alpha1.NodeRoll) (v1alpha1.HoldPhase, *v1alpha1.Wait) {
	if f.replacement == nil || f.replacement.Status.Phase == v1alpha1.Pending {
		return v1alpha1.HoldPending, cmp.Or(f.rollWait(), f.starting())
	}
	step, w := f.replacement.Status.Phase, f.replacement.Status.Wait.DeepCopy()
	// Storage is watched for the node only while the roll runs.
	running := f.roll.Status.Phase == v1alpha1.RollRunning && !next.Spec.Paused && f.replacement.Unreadable == ""
	switch held := step == v1alpha1.Held && w != nil; {
	case held && w.Reason != v1alpha1.ReasonAwaitingRelease && w.Reason != v1alpha1.ReasonHeld:
		return v1alpha1.HoldUnsafe, w
	case held && w.Reason == v1alpha1.ReasonAwaitingRelease && running:
		if f.hold.Annotations[v1alpha1.CommandAnnotation] == "" && f.hold.Labels[v1alpha1.GuardLabel] == "" {
			w.Remedy = "When the work is over, delete NodeHold " + f.hold.Name + "."
		}
		return v1alpha1.HoldReady, w
	case step == v1alpha1.Held:
		w = nil
	}
	return v1alpha1.HoldPreparing, cmp.Or(w, f.wait(reasonWorking, "", "node %s is at step %s", f.hold.Spec.Node, step))
}

func (f facts) withoutRoll() (v1alpha1.HoldPhase, *v1alpha1.Wait) {
	switch {
	case f.hold.Status.Roll != "":
		return v1alpha1.HoldEnded, f.ended("was deleted")
	case f.hold.Unreadable != "":
		return v1alpha1.HoldBlocked, f.wait(reasonUnreadable, "Correct that field.", "the NodeHold cannot be read: %s", f.hold.Unreadable)
	case f.refusal != nil:
		return v1alpha1.HoldBlocked, f.refused()
	}
	return v1alpha1.HoldPending, f.starting()
}

// rollWait returns the wait of the node, or else of the roll. It leaves out a wait from before the release, which
// would say that the node is safe to touch.
func (f facts) rollWait() *v1alpha1.Wait {
	if rep := f.replacement; rep != nil && rep.Status.Wait != nil && rep.Status.Phase != v1alpha1.Held {
		return rep.Status.Wait.DeepCopy()
	}
	if waits := f.roll.Status.Waits(); len(waits) > 0 && f.roll.Status.ObservedGeneration == f.roll.Generation && f.roll.Status.Phase != v1alpha1.RollBlocked {
		return waits[0].DeepCopy()
	}
	return nil
}

func (f facts) starting() *v1alpha1.Wait {
	return f.wait(reasonStarting, "", "finding out whether node %s can be taken out of service", f.hold.Spec.Node)
}

func (f facts) ended(how string) *v1alpha1.Wait {
	return f.wait(reasonRollEnded, "Delete NodeHold "+f.hold.Name+". To hold the node again, create a new one.",
		"node %s is no longer held, since roll %s %s", f.hold.Spec.Node, rollName(f.hold), how)
}

func (f facts) refused() *v1alpha1.Wait {
	return f.wait(reasonRollRefused, "Fix the error above. The request is retried.", "roll %s cannot be stored: %.2000s", rollName(f.hold), f.refusal)
}

func (f facts) wait(why v1alpha1.Reason, remedy, format string, args ...any) *v1alpha1.Wait {
	return &v1alpha1.Wait{
		Explanation: v1alpha1.Explanation{Reason: why, Message: fmt.Sprintf(format, args...), Remedy: remedy},
		Since:       metav1.NewMicroTime(f.now),
	}
}
