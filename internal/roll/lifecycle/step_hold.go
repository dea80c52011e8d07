package lifecycle

import (
	"cmp"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// startHold hands a drained node over to its holder.
func startHold(r *Replacement, shared *Shared) *wait.Wait {
	r.recordBoot()
	r.evacuator(shared).recordStopAnswers()
	r.proceed()
	return nil
}

// startRemovalHold hands a node over once the disks that outlive it serve elsewhere. From then on, its copies
// count for no other roll.
func startRemovalHold(r *Replacement, shared *Shared) *wait.Wait {
	if !r.Dead() {
		if w := wait.First(r.keptDisksMoved(), r.notMissed()); w != nil {
			return w
		}
	}
	if w := r.RunChecks(v1alpha1.BeforeDeletion, r.entered()); w != nil {
		return w
	}
	r.recordBoot()
	r.evacuator(shared).recordAnswers()
	shared.Locks.TakeDeletion(r.NodeName())
	r.proceed()
	return nil
}

// awaitRelease keeps the node until the roll is aborted, and says whether it is still safe to touch. It never
// gives the node back by itself, since it cannot know whether the holder's work has begun.
func awaitRelease(r *Replacement, shared *Shared) *wait.Wait {
	if state.AbortRequested(r.env.Roll.NodeRoll) {
		if !r.keepsDisks() && r.node == nil {
			r.enter(v1alpha1.Cleaning)
		} else {
			r.enter(v1alpha1.Recovering)
		}
		return nil
	}
	if r.nameReused() && !r.env.Roll.DrainedByOther() {
		return wait.For(reason.StorageWorsened, "the node is not safe to touch now: a new Node has its name, and has been neither judged nor emptied").
			Advise("If the work is over, run `replank release %s`. To remove the new node too, then hold it again.", r.NodeName())
	}
	if r.gotCopyUnlocked(shared) {
		r.edit().InPlace.KeptPods = nil
		r.enter(v1alpha1.Copying)
		return nil
	}
	if r.recordKeptPods(shared); r.daemonMayStop(shared) {
		r.enter(v1alpha1.Detaching)
		return nil
	}
	old, w := r.status().Wait, r.stillSafe(shared)
	switch {
	case w.Is(reason.ReadingStorage) && old != nil && !r.env.Clock.Passed(wait.Latest(r.env.Since, &r.status().Steps[len(r.status().Steps)-1].At).Add(safety.MaxAge)):
		// A process that has only just begun to lead has no news yet.
		return &wait.Wait{Explanation: old.Explanation}
	case w != nil:
		worsened := wait.For(reason.StorageWorsened, "the node is not safe to touch now: %s", w.Message)
		if r.env.Roll.DrainedByOther() {
			return worsened.Advise("%s", cmp.Or(w.Remedy, wait.DefaultRemedy(w.Reason)))
		}
		return worsened.Advise("If the work has not begun, wait for this to clear, or run `replank release %s`. If it has, bring the node back soon. %s", r.NodeName(), w.Remedy)
	}
	if kept := r.status().InPlace.KeptPods; len(kept) > 0 {
		return wait.For(reason.AwaitingRelease, "storage lets %s evict the workloads, and keeps pod %s until they have left", r.env.Roll.Spec.InPlace.Hold.Drainer, kept[0]).
			Advise("Nothing to do: the node's place in storage's quorum then passes to another node.")
	}
	if r.env.Roll.DrainedByOther() {
		return wait.For(reason.AwaitingRelease, "storage lets %s drain the node", r.env.Roll.Spec.InPlace.Hold.Drainer).Advise("Nothing to do: the hold ends when the node is back or gone.")
	}
	return wait.For(reason.AwaitingRelease, "the node is drained, and safe to touch").Advise("When the work is over, run `replank release %s`.", r.NodeName())
}

func (r *Replacement) stillSafe(shared *Shared) *wait.Wait {
	if w := r.storageAnswers(time.Time{}); w != nil || r.node == nil {
		return w
	}
	if r.env.Roll.DrainedByOther() {
		return r.stillSafeToDrain(shared)
	}
	if !r.node.Marks.Present.Has(marks.Cordon) {
		return wait.For(reason.Cordoning, "somebody has uncordoned it").Advise("replank cordons it again.")
	}
	// A pod may have come while the node was uncordoned and no process was running.
	d, storage := r.drainer(shared), r.evacuator(shared)
	if pods := d.toEvict(); len(pods) > 0 && r.node.Ready {
		return d.evict(pods)
	}
	if r.keepsDisks() {
		return storage.stillSafeToStop()
	}
	if w := r.env.Queue.Await(r.env.Safety.MayRemove(storage.candidate(), time.Time{})); w != nil || r.Dead() || (!r.status().Dead && !state.HoldsDomain(r.status())) {
		return w
	}
	// A node that was handed over as a dead one may have come back since, and its disks have to serve elsewhere.
	w := r.keptDisksMoved()
	for _, system := range r.systems() {
		w = wait.First(w, r.env.Safety.Whole(system, r.NodeName()))
	}
	return w
}

// stillSafeToStop also holds off the rebuilds for a node that was down when it was handed over, and has come back since.
func (e evacuator) stillSafeToStop() *wait.Wait {
	e.recordServing()
	holdingOff := e.holdOffRebuilds()
	return wait.First(e.env.Queue.Await(e.env.Safety.MayStop(e.candidate())), holdingOff)
}
