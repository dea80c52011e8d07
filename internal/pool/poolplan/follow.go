package poolplan

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/state"
)

// follow waits for the unfinished roll on the pool. If this WorkerPool started the roll and its spec no
// longer asks for it, follow aborts the roll.
func (p *plan) follow() *wait {
	if !owns(p.Declared, p.roll) {
		return p.awaitForeignRoll()
	}
	why := p.abortCause()
	if why == "" && p.rollDelaysGrowth() {
		why = "the pool must grow first"
		p.expectMachines()
	}
	if why != "" && !state.AbortRequested(p.roll) {
		return p.abort(why)
	}
	return p.progress()
}

func (p *plan) awaitForeignRoll() *wait {
	return waitf(unmet, v1alpha1.ReasonRollInProgress, "pool %s is being changed by roll %s, which this WorkerPool did not start", cmp.Or(p.status.Pool, p.query.Pool), p.roll.Name).
		remedyf("Let it finish, or end it with `replank abort %s`.", p.roll.Name)
}

// ownRollActive reports whether this WorkerPool has an unfinished roll that is not being aborted.
func (p *plan) ownRollActive() bool {
	return p.roll != nil && owns(p.Declared, p.roll) && !state.AbortRequested(p.roll)
}

// abortCause says why the spec no longer asks for the unfinished roll, or returns "" if it still does.
func (p *plan) abortCause() string {
	roll, size := p.roll, p.spec.Size
	switch shrink := roll.Spec.Shrink; {
	case shrink != nil && (shrink.DeletePool || size == nil || *size > shrink.Size):
		return "the pool should no longer shrink so far"
	case shrink != nil:
	case !startedFor(recordOf(roll), p.spec.Goal()):
		return "the goal has changed"
	case roll.Annotations[v1alpha1.OfferAnnotation] != "" && !p.migratesToNewImages():
		return "the WorkerPool no longer asks for a newer image"
	case !p.status.RollDue && !p.spec.Outdated.Replaces() && p.live != nil && roll.Spec.Migration == nil:
		return "the WorkerPool no longer asks for outdated machines to be replaced"
	}
	return ""
}

// rollDelaysGrowth reports whether the spec asks for more machines while the roll is idle. The roll may
// stay idle for days, and more machines may be exactly what it needs.
func (p *plan) rollDelaysGrowth() bool {
	return p.roll.Spec.Shrink == nil && p.spec.Size != nil && p.live != nil && idle(p.roll) && int(*p.spec.Size) > p.sizeBeforeRoll()
}

// idle reports whether a roll is blocked, or waits for a maintenance window or for its turn. A migration
// that has started is not idle, because aborting it would roll its work back.
func idle(roll *v1alpha1.NodeRoll) bool {
	if roll.Status.Phase == v1alpha1.RollBlocked {
		return true
	}
	migrating := roll.Spec.Migration != nil && roll.Status.StartedAt != nil
	return !migrating && !roll.Spec.Paused && roll.Status.Phase != v1alpha1.RollHalted &&
		slices.ContainsFunc(roll.Status.Waits(), func(w *v1alpha1.Wait) bool {
			return w.Reason == v1alpha1.ReasonOutsideWindow || w.Reason == v1alpha1.ReasonAwaitingTurn
		})
}

func (p *plan) sizeBeforeRoll() int {
	if len(p.roll.Status.Pools) == 0 {
		return p.live.Size()
	}
	size := 0
	for _, g := range p.roll.Status.Pools[0].Groups {
		size += int(g.StartSize)
	}
	return size
}

// abort aborts this WorkerPool's roll. It drops the roll's record, because a recorded roll that was
// aborted counts as aborted by a person, and would not be started again.
func (p *plan) abort(why string) *wait {
	p.forgetStarted(p.roll.Spec.Shrink != nil)
	p.editRoll().Spec.Abort = true
	return waitf(waiting, reasonAbortingRoll, "aborting roll %s, since %s", p.roll.Name, why)
}

// progress reports the state of this WorkerPool's unfinished roll.
func (p *plan) progress() *wait {
	roll, status := p.roll, p.roll.Status
	var reason v1alpha1.Reason
	var done string
	switch shrink := roll.Spec.Shrink; {
	case shrink != nil && shrink.DeletePool:
		p.status.Way, reason, done = v1alpha1.WayDelete, reasonDeleting, "emptied"
	case shrink != nil:
		p.status.Way, reason, done = v1alpha1.WayShrink, reasonShrinking, "removed"
	case roll.Spec.InPlace != nil:
		p.status.Way, reason, done = v1alpha1.WayReboot, reasonRebooting, "rebooted"
	case roll.Spec.Migration != nil:
		p.status.Way, reason, done = v1alpha1.WayMigrate, reasonMigrating, "emptied"
	default:
		p.status.Way, reason, done = v1alpha1.WayRoll, reasonRolling, "replaced"
	}
	w := waitf(waiting, reason, "roll %s has %s %d of %s", roll.Name, done, status.Done, phrase.Count(int(status.Total), "machine")).
		remedyf("`replank status %s` shows the details.", roll.Name)
	waits := roll.Status.Waits()
	closedWindow := slices.IndexFunc(waits, func(w *v1alpha1.Wait) bool { return w.Reason == v1alpha1.ReasonOutsideWindow })
	switch {
	case ((status.Phase == v1alpha1.RollBlocked && !state.AbortRequested(roll)) || status.Phase == v1alpha1.RollHalted) && status.Wait != nil:
		// The roll is not reported as stalled until it has seen its latest spec, which may unblock it.
		if p.out.UpdatedRoll == nil && status.ObservedGeneration == roll.Generation {
			w = waitf(stalled, reasonRollBlocked, "roll %s: %s", roll.Name, status.Wait.Message).remedyf("%s", status.Wait.Remedy)
			if status.Phase == v1alpha1.RollHalted {
				w.Reason = reasonRollHalted
				w.Remedy += " Raising spec.retries by one resumes it too."
			}
		}
	case state.AbortRequested(roll):
		w.Reason, w.Message = reasonAbortingRoll, "roll "+roll.Name+" is being aborted"
	case status.Phase == v1alpha1.RollPaused:
		w = waitf(waiting, v1alpha1.ReasonRollPaused, "roll %s is paused", roll.Name).remedyf("Continue with `replank resume %s`.", roll.Name)
	case status.Wait != nil && status.Wait.Reason == v1alpha1.ReasonAwaitingTurn:
		p.recordPredecessor()
		w = &wait{Explanation: status.Wait.Explanation}
	case status.Phase != v1alpha1.RollBlocked && idle(roll) && closedWindow >= 0:
		w = waitf(waiting, v1alpha1.ReasonOutsideWindow, "roll %s: %s", roll.Name, waits[closedWindow].Message).remedyf("Change spec.policy.windows to go on sooner.")
	case status.StartedAt == nil:
		w.Message = "roll " + roll.Name + " is choosing its machines"
	case len(waits) > 0 && waits[0].Remedy != "":
		w.Message, w.Remedy = w.Message+", and waits: "+waits[0].Message, waits[0].Remedy
	}
	return w
}

// resumedAnnotation on a NodeRoll holds the generation of the WorkerPool that last resumed it.
const resumedAnnotation = v1alpha1.Group + "/resumed-by-generation"

// resume resumes this WorkerPool's halted roll if spec.retries was raised. The new value is accepted only
// after the roll has the annotation, so a crash in between neither loses the retry nor uses it twice.
func (p *plan) resume() *wait {
	if !p.retried() || !owns(p.Declared, p.roll) {
		return nil
	}
	generation := strconv.FormatInt(p.Declared.Generation, 10)
	if p.roll.Annotations[resumedAnnotation] == generation {
		p.status.Accepted.Retries = p.spec.Retries
		return nil
	}
	if p.roll.Status.Phase != v1alpha1.RollHalted {
		return nil
	}
	roll := p.editRoll()
	roll.Spec.Resumes++
	roll.Annotations[resumedAnnotation] = generation
	return waitf(working, v1alpha1.ReasonResumingRoll, "resuming roll %s, since spec.retries was raised", roll.Name)
}
