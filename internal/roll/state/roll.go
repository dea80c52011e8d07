package state

import (
	"cmp"
	"fmt"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/remedy"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/window"
)

// A Roll is one NodeRoll within one decision.
type Roll struct {
	// NodeRoll is the object as it is stored. Nothing changes it.
	*v1alpha1.NodeRoll
	// Next is the status that the roll will have.
	Next *v1alpha1.NodeRollStatus
	Kind Kind
	Pace
	// Aborting means that the roll is undoing its work.
	Aborting bool
	// DryRun means that the decision is for a plan, and that no action is carried out.
	DryRun bool
	// Halt explains the failure that halts the roll. It is nil if there is none.
	Halt *wait.Wait
	// Source is the front end that started the roll. Remedies are worded for it.
	Source remedy.Source

	clock *wait.Clock
}

// Pace holds a roll's policy on timing and parallelism, with the defaults filled in.
type Pace struct {
	MaxParallel, Canaries                int
	Soak, Settle, StepTimeout, DeadAfter time.Duration
}

// PaceOf fills in a policy's defaults.
func PaceOf(policy v1alpha1.RollPolicy) Pace {
	or := func(d *metav1.Duration, fallback time.Duration) time.Duration {
		return ptr.Deref(d, metav1.Duration{Duration: fallback}).Duration
	}
	return Pace{
		MaxParallel: cmp.Or(int(policy.MaxParallel), math.MaxInt),
		Canaries:    int(ptr.Deref(policy.Canary, 1)),
		Soak:        or(policy.Soak, 5*time.Minute),
		Settle:      or(policy.Settle, 30*time.Second),
		StepTimeout: or(policy.StepTimeout, 20*time.Minute),
		// Kubernetes itself waits five minutes before it evicts the pods of a NotReady node.
		DeadAfter: cmp.Or(or(policy.DeadAfter, 0), 5*time.Minute),
	}
}

// Open begins a decision about a roll.
func Open(roll *v1alpha1.NodeRoll, clock *wait.Clock) *Roll {
	return &Roll{
		NodeRoll: roll, Next: roll.Status.DeepCopy(), Kind: KindOf(roll), Pace: PaceOf(roll.Spec.Policy),
		Aborting: Aborting(roll), Source: remedy.ForRoll(roll), clock: clock,
	}
}

// Held reports whether the roll is halted or paused. Nothing may then start, be drained or be
// deleted, as the guarantee "Failure halts" requires.
func (r *Roll) Held() bool { return r.Halt != nil || (r.Spec.Paused && !AbortRequested(r.NodeRoll)) }

// GivesUp reports whether a skip or an abort ends a replacement early. One whose deletion
// may have been sent has to finish, except that a recovery or an action which has failed can be given up.
// Aborting is how a hold is released, so there only a skip gives up the recovery.
func (r *Roll) GivesUp(rep *v1alpha1.NodeReplacement) bool {
	failed := rep.Status.Failure != nil && (rep.Status.Phase == v1alpha1.Recovering || rep.Status.Phase == v1alpha1.Maintaining)
	if !Undoable(rep.Status.Phase) && !failed {
		return false
	}
	if failed && r.IsHold() {
		return NamedIn(r.Spec.Skip, rep)
	}
	return (failed && AbortRequested(r.NodeRoll)) || (r.Aborting && !IsSpare(r.NodeRoll, rep)) || NamedIn(r.Spec.Skip, rep)
}

// OwnerReference makes Kubernetes delete an object together with the roll.
func (r *Roll) OwnerReference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion().String(), Kind: "NodeRoll", Name: r.Name, UID: r.UID}
}

// Window waits for a maintenance window. what names the work that would start.
func (r *Roll) Window(what string) *wait.Wait {
	schedule, err := window.New(r.Spec.Policy.Windows)
	if err != nil {
		return wait.Fatal(reason.InvalidWindow, "the maintenance windows cannot be read: %v", err).Advise("Correct the windows of the roll's policy.")
	}
	opens := schedule.Next(r.clock.Now())
	if r.clock.Passed(opens) {
		return nil
	}
	return wait.For(reason.OutsideWindow, "no %s starts until the maintenance window opens, on %s", what, opens.Format("Mon 2 Jan 15:04 MST")).
		Advise("To start now, pass --now.").Ending(opens.In(time.UTC))
}

// Record returns a wait in the form that is stored. If nothing has changed it returns old
// itself, so that the caller can skip the write.
func (r *Roll) Record(w *wait.Wait, old *v1alpha1.Wait) *v1alpha1.Wait {
	if w == nil {
		return nil
	}
	stored := v1alpha1.Wait{Explanation: w.Explanation, Since: *r.clock.Stamp(), Retrying: w.Retrying}
	stored.Remedy = r.Source.Reword(r.remedyFor(w))
	if !w.Until.IsZero() {
		stored.Until = &metav1.MicroTime{Time: w.Until}
	}
	if WaitsFor(old, w.Reason) {
		if old.Explanation == stored.Explanation && old.Until.Equal(stored.Until) {
			return old
		}
		stored.Since = old.Since
	}
	return new(stored)
}

func (r *Roll) remedyFor(w *wait.Wait) string {
	if w.Remedy != "" {
		return w.Remedy
	}
	// "Nothing to do" would be wrong for a node that waits for a machine while the
	// pool's resize keeps failing.
	for _, pool := range r.Next.Pools {
		if pool.Wait != nil && pool.Wait.Retrying && pool.Wait.Reason != w.Reason && w.Until.IsZero() && wait.NeedsProgress(w.Reason) {
			return "Calls for pool " + pool.Name + " are failing. The pool's own wait has the error."
		}
	}
	return wait.DefaultRemedy(w.Reason)
}

// FailIfOverdue turns a wait into a failure and halts the roll, if the wait is fatal or
// has lasted for the limit. It returns nil otherwise. Time in which the roll was paused
// or halted does not count. A hold for another tool's drain has no person to resume it, and keeps waiting.
func (r *Roll) FailIfOverdue(subject string, w *wait.Wait, since time.Time, limit time.Duration) *v1alpha1.Failure {
	if w == nil || wait.Queued(w.Reason) || (r.DrainedByOther() && w.Reason != reason.WriteRejected) || (!w.Fatal && !r.clock.Passed(wait.Latest(since, r.Next.ActiveSince).Add(limit))) {
		return nil
	}
	f := &v1alpha1.Failure{Explanation: w.Explanation, At: *r.clock.Stamp(), Resumes: r.Spec.Resumes}
	if !w.Fatal {
		f.Message = fmt.Sprintf("gave up after %s: %s", limit, w.Message)
	}
	f.Remedy = r.Source.Reword(w.RemedyOnceFailed())
	r.HaltOn(f, subject)
	return f
}

// HaltOn halts the roll over a failure, unless it is halted already.
func (r *Roll) HaltOn(f *v1alpha1.Failure, subject string) {
	if r.Halt != nil {
		return
	}
	r.Halt = wait.For(f.Reason, "%s: %s", subject, f.Message).Advise("%s Then run `replank resume %s`, or `replank abort %[2]s`.", f.Remedy, r.Name)
	if r.Source.HandWritten() {
		r.Halt.Remedy += " With kubectl, raise spec.resumes by one, or set spec.abort to true."
	}
}

// Unanswered reports whether there is a failure that no person has answered yet, by a
// resume or by an abort.
func (r *Roll) Unanswered(f *v1alpha1.Failure) bool {
	return f != nil && f.Resumes >= r.Spec.Resumes && (r.Next.AbortedAt == nil || !f.At.Before(r.Next.AbortedAt))
}

// AppendFailure adds an answered failure to the few that are kept for the report.
func AppendFailure(past []v1alpha1.Failure, f *v1alpha1.Failure) []v1alpha1.Failure {
	const kept = 5
	return append(past[max(0, len(past)-kept+1):], *f)
}
