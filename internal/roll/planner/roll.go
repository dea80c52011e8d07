package planner

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/lifecycle"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/remedy"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

func (d *decider) decideRoll(roll *state.Roll) {
	defer d.proposeStatus(roll)
	next := roll.Next
	if phase, w := d.heldBeforeStart(roll); w != nil {
		next.Phase, next.Blockers, next.Wait = phase, nil, roll.Record(w, next.Wait)
		return
	}
	for _, pool := range roll.Spec.AllPools() {
		if roll.Spec.InPlace == nil && preflight.Rival(d.snap, roll.NodeRoll, pool) == nil {
			d.out.Pools[pool] = snapshot.GoalFor(roll.NodeRoll, pool)
		}
	}
	d.out.ReadStorage = len(d.out.Pools) > 0 || roll.Spec.InPlace != nil || d.out.ReadStorage
	d.recordAbort(roll)
	if next.StartedAt == nil {
		d.start(roll)
	} else {
		d.run(roll)
	}
}

func (d *decider) recordAbort(roll *state.Roll) {
	if roll.Aborting && roll.Next.AbortedAt == nil {
		roll.Next.AbortedAt, roll.Next.ActiveSince = d.clock.Stamp(), d.clock.Stamp()
	}
}

func paused(roll *state.Roll) *wait.Wait {
	w := wait.For(reason.Paused, "the roll is paused").Advise("Continue with `replank resume %s`.", roll.Name)
	if roll.Source.HandWritten() {
		w.Remedy += " With kubectl, set spec.paused to false."
	}
	return w
}

// run decides about a roll that has started.
func (d *decider) run(roll *state.Roll) {
	next := roll.Next
	d.findHalt(roll)
	if (next.Phase == v1alpha1.RollPaused || next.Phase == v1alpha1.RollHalted) && !roll.Held() {
		next.ActiveSince = d.clock.Stamp()
	}

	var finished bool
	switch roll.Kind {
	case state.Rolling:
		finished = d.eachPool(roll, replaceMachines)
	case state.Shrink:
		finished = d.eachPool(roll, shrink)
	case state.Migration:
		finished = d.migrate(roll)
	case state.PoolDeletion:
		finished = d.eachPool(roll, deletePool)
	case state.Maintenance, state.Hold, state.RemovalHold:
		finished = d.eachPool(roll, stopInPlace)
	case state.CleanUp:
		// If the user deletes the NodeRoll, the clean-up stops where it is.
		finished = roll.DeletionTimestamp != nil || d.eachPool(roll, cleanUp)
	}

	var w *wait.Wait
	switch {
	case finished && roll.Aborting && !d.released(roll):
		next.Phase = v1alpha1.RollAborted
	case finished:
		next.Phase = v1alpha1.RollSucceeded
	case roll.Halt != nil && (next.Phase == v1alpha1.RollHalted || !d.liftingHoldOffs(roll)):
		next.Phase, w = v1alpha1.RollHalted, roll.Halt
	case roll.Aborting:
		next.Phase = v1alpha1.RollAborting
	case roll.Spec.Paused:
		next.Phase, w = v1alpha1.RollPaused, paused(roll)
	default:
		next.Phase = v1alpha1.RollRunning
	}
	if next.Leftovers = nil; w != nil {
		next.Leftovers = d.leftovers(roll)
	}
	// The leftovers go in the wait too, since that is all that the conditions, a WorkerPool and
	// Terraform pass on.
	if left := remedy.DescribeLeftovers(next.Leftovers); left != "" {
		w.Message = strings.TrimSuffix(w.Message, ".") + ". " + left
	}
	next.Wait = roll.Record(w, next.Wait)
}

// liftingHoldOffs reports whether storage has yet to be told that a failed node's copies may be rebuilt. A command
// exits as soon as its roll shows as halted, and then no process may be left to do that. Nothing new starts meanwhile.
func (d *decider) liftingHoldOffs(roll *state.Roll) bool {
	const timeout = time.Minute
	// The failure may be one that this decision has found.
	replacements := slices.Clone(d.snap.ActiveReplacements(roll.NodeRoll))
	for _, write := range d.out.Replacements {
		if write.New != nil && write.New.Spec.RollUID == roll.UID {
			replacements = append(replacements, write.New)
		}
	}
	return roll.Kind.KeepsDisks() && slices.ContainsFunc(replacements, func(rep *v1alpha1.NodeReplacement) bool {
		return len(lifecycle.OverdueHoldOffs(d.snap, rep)) > 0 && !d.clock.Passed(rep.Status.Failure.At.Add(timeout))
	})
}

// released reports whether the roll is a hold that had its node, and has seen it recover.
func (d *decider) released(roll *state.Roll) bool {
	return roll.IsHold() && slices.ContainsFunc(d.snap.Replacements(roll.NodeRoll), func(rep *v1alpha1.NodeReplacement) bool { return rep.Status.Phase == v1alpha1.Done })
}

// findHalt halts the roll on the first stored failure that no person has answered.
func (d *decider) findHalt(roll *state.Roll) {
	for _, pool := range roll.Next.Pools {
		if roll.Unanswered(pool.Failure) {
			roll.HaltOn(pool.Failure, "pool "+pool.Name)
		}
	}
	for _, rep := range d.snap.ActiveReplacements(roll.NodeRoll) {
		if roll.Unanswered(rep.Status.Failure) && !roll.GivesUp(rep) {
			roll.HaltOn(rep.Status.Failure, state.DisplayName(rep))
		}
	}
}

// proposeStatus completes the roll's status, and proposes it if it has changed.
func (d *decider) proposeStatus(roll *state.Roll) {
	next := roll.Next
	next.ObservedGeneration, next.Total, next.Done = roll.Generation, 0, 0
	for _, rep := range d.snap.Replacements(roll.NodeRoll) {
		if state.IsSpare(roll.NodeRoll, rep) {
			continue
		}
		// In an abort, a machine that somebody else deleted ends as Done without having been replaced.
		done := rep.Status.Phase == v1alpha1.Done && (rep.Status.Deletion != nil || rep.Status.InPlace != nil || !roll.Aborting)
		if next.Total++; done || rep.Status.Phase == v1alpha1.Drained || state.Committed(next) {
			next.Done++
		}
	}
	if next.Phase.Finished() {
		next.FinishedAt = d.clock.Stamp()
	}
	for i := range next.Blockers {
		// The message is reworded too, because a provider's refusal has its advice there.
		b := &next.Blockers[i]
		b.Message, b.Remedy = roll.Source.Reword(b.Message), roll.Source.Reword(b.Remedy)
	}
	d.setConditions(roll)

	// Most decisions change nothing, and reflect.DeepEqual finds that much faster than the semantic comparison.
	if reflect.DeepEqual(next, &roll.Status) || equality.Semantic.DeepEqual(next, &roll.Status) {
		return
	}
	updated := *roll.NodeRoll
	updated.Status = *next
	cosmetic := equality.Semantic.DeepEqual(materialPart(next), materialPart(&roll.Status))
	d.out.Rolls = append(d.out.Rolls, state.Write[v1alpha1.NodeRoll]{Old: roll.NodeRoll, New: &updated, Cosmetic: cosmetic})
}

// materialPart returns a status without its explanations and counters.
func materialPart(status *v1alpha1.NodeRollStatus) *v1alpha1.NodeRollStatus {
	part := status.DeepCopy()
	part.Conditions, part.Blockers, part.Wait, part.Leftovers = nil, nil, nil, nil
	part.Total, part.Done = 0, 0
	for i := range part.Pools {
		part.Pools[i].Wait = nil
	}
	return part
}

func (d *decider) setConditions(roll *state.Roll) {
	next, phase, noun, verb := roll.Next, roll.Next.Phase, "machine", "replaced"
	if roll.Spec.InPlace != nil {
		noun, verb = "node", "done"
	} else if roll.Kind.LosesMachines() {
		verb = "removed"
	}
	message := fmt.Sprintf("%d of %s %s", next.Done, phrase.Count(int(next.Total), noun), verb)
	if next.Wait != nil {
		message = next.Wait.Message
	}
	set := func(kind string, holds bool) {
		status := metav1.ConditionFalse
		if holds {
			status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&next.Conditions, metav1.Condition{
			Type: kind, Status: status, Reason: string(phase), Message: message,
			ObservedGeneration: roll.Generation, LastTransitionTime: metav1.Time{Time: d.clock.Now()},
		})
	}
	stalled := phase == v1alpha1.RollBlocked || phase == v1alpha1.RollHalted || phase == v1alpha1.RollAborted
	set(v1alpha1.ConditionReady, phase == v1alpha1.RollSucceeded)
	set(v1alpha1.ConditionReconciling, !stalled && phase != v1alpha1.RollSucceeded && phase != v1alpha1.RollPaused)
	set(v1alpha1.ConditionStalled, stalled)
}
