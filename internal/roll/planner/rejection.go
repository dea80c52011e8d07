package planner

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

const remedyRejection = "Have whatever rejects it, such as an admission policy, a webhook or RBAC, allow replank's writes to NodeRolls and NodeReplacements."

// A Rejection is the API server's refusal to store a write of a roll or of one of its replacements.
type Rejection struct {
	Cause error
	Since time.Time
	// Final means that waiting cannot help. A webhook that is down, for example, is not final.
	Final bool
}

// RejectionRemedy is what a person can do about a roll whose own status cannot be stored.
func RejectionRemedy(roll string) string {
	return fmt.Sprintf("%s If that cannot be done, `kubectl delete noderoll %s --wait=false` gives the nodes back and removes the roll. "+
		"With no operator running, follow it with `replank abort %[2]s`.", remedyRejection, roll)
}

// Halts reports whether the rejection halts the roll by now.
func (r Rejection) Halts(roll *v1alpha1.NodeRoll, now time.Time) bool {
	return r.Final || now.Sub(r.Since) >= state.PaceOf(roll.Spec.Policy).StepTimeout
}

// HaltOnRejection returns the write that halts a roll over a rejection, or that blocks one which has not
// started. The write builds on the stored status, and not on the one that was rejected. If there is no write,
// shown tells whether that is because the stored status already says so.
func HaltOnRejection(snap *snapshot.Snapshot, stored *v1alpha1.NodeRoll, now time.Time, opts Options, rejection Rejection) (write *state.Write[v1alpha1.NodeRoll], shown bool) {
	d := newDecider(snap, now, opts)
	roll, w := d.open(stored), wait.Fatal(reason.WriteRejected, "%v", rejection.Cause).Advise(remedyRejection)
	switch {
	case stored.Status.Phase.Finished(), !rejection.Halts(stored, now):
		return nil, false
	case stored.Status.StartedAt == nil:
		roll.Next.Blockers = nil
		block(roll, w.Finding(finding.Blocker))
	case len(roll.Next.Pools) == 0:
		return nil, false
	default:
		d.halt(roll, w)
	}
	if d.proposeStatus(roll); len(d.out.Rolls) == 0 {
		return nil, true
	}
	return &d.out.Rolls[0], false
}

func (d *decider) halt(roll *state.Roll, w *wait.Wait) {
	next := roll.Next
	d.recordAbort(roll)
	if d.findHalt(roll); roll.Halt == nil {
		// We prefer a pool with no stored failure, because the next decision still has to act on one that a
		// resume has answered. A migration keeps all its failures with the old pool.
		pool := &next.Pools[0]
		if at := slices.IndexFunc(next.Pools, func(p v1alpha1.PoolStatus) bool { return p.Failure == nil }); at >= 0 && !roll.Kind.DrainsPool() {
			pool = &next.Pools[at]
		}
		if pool.Failure != nil {
			pool.PastFailures = state.AppendFailure(pool.PastFailures, pool.Failure)
		}
		pool.Failure = roll.FailIfOverdue("pool "+pool.Name, w, d.clock.Now(), 0)
	} else if next.Phase == v1alpha1.RollHalted {
		return
	}
	next.Phase, next.Leftovers = v1alpha1.RollHalted, d.leftovers(roll)
	next.Wait = roll.Record(roll.Halt, next.Wait)
}

// RollWriteIsOptional reports whether an abort may go on although this write is rejected, so that whatever
// rejects a roll's writes does not also keep it from ending. That is safe if the write stores no intent: the
// request to abort is stored and cannot be taken back, so a new leader would come to the same conclusion. The
// final write is not optional, unless the roll is being deleted and so leaves no record anyway.
func RollWriteIsOptional(w state.Write[v1alpha1.NodeRoll]) bool {
	beingDeleted := w.Old.DeletionTimestamp != nil && slices.Equal(w.Old.Finalizers, []string{v1alpha1.RollFinalizer})
	if !state.Aborting(w.Old) || (w.New.Status.Phase.Finished() && !beingDeleted) {
		return false
	}
	intents := func(status *v1alpha1.NodeRollStatus) *v1alpha1.NodeRollStatus {
		kept := materialPart(status)
		kept.ObservedGeneration, kept.Phase, kept.AbortedAt, kept.ActiveSince, kept.FinishedAt = 0, "", nil, nil, nil
		for i := range kept.Pools {
			kept.Pools[i].Failure, kept.Pools[i].PastFailures = nil, nil
		}
		return kept
	}
	return w.New.Status.Phase != v1alpha1.RollHalted && equality.Semantic.DeepEqual(intents(&w.Old.Status), intents(&w.New.Status))
}

// ReplacementWriteIsOptional is the same for a replacement that gives its node back. Each step of that can be
// repeated, and none deletes anything.
func ReplacementWriteIsOptional(roll *v1alpha1.NodeRoll, w state.Write[v1alpha1.NodeReplacement]) bool {
	old, next := &w.Old.Status, &w.New.Status
	return state.Aborting(roll) && !state.IsSpare(roll, w.Old) && old.Deletion == nil && !state.HandedOver(old.Phase) && len(old.Scaled) == 0 &&
		(next.Phase == v1alpha1.Undoing || next.Phase == v1alpha1.Skipped) && next.Failure == nil
}
