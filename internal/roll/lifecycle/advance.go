package lifecycle

import (
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// Advance runs steps until one has to wait, and proposes the new status.
func (r *Replacement) Advance(shared *Shared) {
	r.recordIdentity()
	r.adoptCordon()
	if stillFailed := r.answerFailure(); !stillFailed {
		var w *wait.Wait
		for moved := true; moved && w == nil && !r.phase().Finished(); {
			before := r.phase()
			w = r.step(shared)
			moved = r.phase() != before
		}
		r.recordWait(shared, r.BehindStoppedNode(shared, w))
	} else if r.op.whileFailed != nil {
		r.op.whileFailed(r)
	}
	if r.next != r.stored {
		shared.Writes.Replacements = append(shared.Writes.Replacements, state.Write[v1alpha1.NodeReplacement]{Old: r.stored, New: r.next, Cosmetic: !r.material})
	}
}

// recordIdentity stores the provider id and the node name of a machine that was chosen before
// it had them, because they cannot be looked up once it is gone. It also stores when the Node
// of a running machine was deleted.
func (r *Replacement) recordIdentity() {
	if r.machine != nil && r.machine.ProviderID != "" && state.ProviderID(r.next) == "" {
		r.edit().ProviderID = r.machine.ProviderID
	}
	if r.node != nil && state.NodeName(r.next) == "" {
		r.edit().Node = r.node.Name
	}
	switch lost := r.node == nil && r.machine != nil && r.NodeName() != "" && r.op.canUndo(r.phase()); {
	case lost && r.status().NodeLostAt == nil:
		r.edit().NodeLostAt = r.env.Clock.Stamp()
	case r.node != nil && r.status().NodeLostAt != nil:
		r.edit().NodeLostAt = nil
	}
}

func (r *Replacement) step(shared *Shared) *wait.Wait {
	phase := r.phase()
	if phase != v1alpha1.Draining {
		if w := r.drainer(shared).scaleBack(); w != nil {
			return w
		}
	}
	if r.op.canUndo(phase) {
		if w := r.reconsider(shared); w != nil || r.phase() != phase {
			return w
		}
	}
	if phase == v1alpha1.Undoing {
		return undo(r, shared)
	}
	if at := r.op.index(phase); at >= 0 {
		return r.op.steps[at].run(r, shared)
	}
	return nil
}

// reconsider comes before each step that can still be undone. It waits, or enters another
// phase, if something has happened that the step itself does not look for.
func (r *Replacement) reconsider(shared *Shared) *wait.Wait {
	roll, phase := r.env.Roll, r.phase()
	claim, taken := shared.Locks.ClaimedByOther(r.NodeName(), roll.NodeRoll)
	switch {
	case r.node == nil && r.status().InPlace != nil && len(r.status().InPlace.KeptPods) > 0:
		// The drainer has gone ahead with a node whose data had moved, and storage has to forget it.
		r.edit().InPlace.KeptPods = nil
		r.enter(v1alpha1.Held)
		return nil
	case roll.Spec.InPlace != nil && r.node == nil:
		// Somebody has removed the node, so nothing is left to do for it.
		r.enter(v1alpha1.Undoing)
		return nil
	case r.env.Capacity.Vanished(r.next):
		return r.handleVanished()
	case roll.GivesUp(r.next), r.op.obsolete != nil && r.op.obsolete(r):
		r.enter(v1alpha1.Undoing)
		return nil
	case roll.Held():
		return wait.For(reason.Held, "the roll is paused or halted").Advise("It goes on with the roll, after `replank resume %s`.", roll.Name)
	case taken && phase != v1alpha1.Pending:
		return claim.Wait(r.NodeName())
	case r.status().InPlace != nil && r.status().InPlace.NodeUID != r.node.UID:
		// A new Node has taken the name, and has been neither judged nor drained.
		r.edit().InPlace.NodeUID = r.node.UID
		r.enter(r.op.beforeDrain())
		return nil
	case r.worsenedSinceDrain():
		r.edit().InPlace.GaveBack = true
		r.enter(v1alpha1.Preparing)
		return nil
	case r.blocksOwnSuccessor():
		r.enter(v1alpha1.Provisioning)
		return nil
	case r.deadNodeReturned():
		if phase == v1alpha1.Drained {
			r.env.Capacity.RecordRestart()
		}
		r.enter(r.op.beforeDrain())
		return nil
	case phase == v1alpha1.Pending || phase == v1alpha1.Provisioning:
		return nil
	}
	if r.node == nil || !r.node.Ready {
		if w := r.env.Queue.Await(r.env.Safety.Settled(r.identity())); w != nil {
			return w
		}
	}
	if state.Cordoned(phase) {
		// We need storage's report to tell its pods, which are evicted last, from those of the workloads.
		return r.env.StorageKnown(time.Time{})
	}
	return nil
}

// blocksOwnSuccessor detects a deadlock. This replacement has lost its successor, and another
// can come only when a spare has been removed. But that spare waits for a lock, or for room
// in the unavailability limit, which this replacement may hold.
func (r *Replacement) blocksOwnSuccessor() bool {
	status := r.status()
	return status.Method == v1alpha1.Surge && status.Successor == nil && status.Phase != v1alpha1.Provisioning &&
		(state.HoldsDomain(status) || state.Cordoned(status.Phase)) && r.spareWaits()
}

// spareWaits reports whether a spare of the pool waits for something that others hold.
func (r *Replacement) spareWaits() bool {
	return r.env.anyPeer(func(rep *v1alpha1.NodeReplacement) bool { return state.IsRemoval(rep) && state.WaitsForOthers(rep) })
}

// deadNodeReturned reports whether a node that was drained as a dead one is Ready again, and
// so has to pass the checks for a live one. If it holds a failure domain, it has already
// released its disks, and has to go on.
func (r *Replacement) deadNodeReturned() bool {
	return r.status().Dead && state.Cordoned(r.phase()) && r.node != nil && r.node.Ready && !state.HoldsDomain(r.status()) && r.poolDeletion() == nil
}

// poolDeletion returns the intent to delete the whole pool, if there is one.
func (r *Replacement) poolDeletion() *v1alpha1.Intent {
	if r.env.PoolDrain == nil {
		return nil
	}
	return r.env.PoolDrain.Deletion
}

// handleVanished deals with a machine that is gone although this replacement did not delete
// it. Unless we deleted its whole pool, nobody asked storage first, so the roll halts for a
// person to look. It does not halt for a spare, or during an abort.
func (r *Replacement) handleVanished() *wait.Wait {
	if deletion := r.poolDeletion(); deletion != nil {
		r.edit().Deletion = &v1alpha1.Deletion{Intent: *deletion, Node: r.NodeName()}
		r.enter(v1alpha1.Deleting)
		return nil
	}
	switch w := r.nodeAgreesGone(); {
	case w != nil && r.env.Roll.GivesUp(r.next):
		r.enter(v1alpha1.Undoing)
	case w != nil:
		return w
	case !r.spare() && !r.env.Roll.Aborting:
		return DeletedByOthers("somebody else deleted machine %s", r.next.Spec.Machine)
	default:
		r.acceptVanished()
	}
	return nil
}

// DeletedByOthers is the failure over a machine that somebody else removed during the roll.
func DeletedByOthers(format string, args ...any) *wait.Wait {
	return wait.Fatal(reason.DeletedByOthers, format, args...).
		Advise("Stop whatever else removes machines, such as an automatic upgrade or an autoscaler, and check that storage is whole.")
}

// nodeAgreesGone waits while a machine that the cloud does not list has a Ready Node.
func (r *Replacement) nodeAgreesGone() *wait.Wait {
	if r.machine != nil {
		return nil
	}
	return r.env.Safety.MayForget(r.ownNode())
}

// acceptVanished carries on as if we had deleted the machine. We did not ask for a new one,
// so no successor is waited for.
func (r *Replacement) acceptVanished() {
	if status := r.edit(); status.Successor == nil {
		status.Method = ""
	}
	r.enter(v1alpha1.Deleting)
}

// answerFailure clears a failure that a person has answered, so that the step is tried again.
// It returns true if a failure remains.
func (r *Replacement) answerFailure() (stillFailed bool) {
	f, roll := r.status().Failure, r.env.Roll
	if f == nil {
		return false
	}
	switch givesUp := roll.GivesUp(r.next); {
	case givesUp && r.phase() == v1alpha1.Recovering && r.status().InPlace != nil:
		r.enter(v1alpha1.Undoing)
	case givesUp && r.phase() == v1alpha1.Recovering:
		r.Finish(v1alpha1.Done)
	case f.Reason == reason.DeletedByOthers && (givesUp || !roll.Unanswered(f)) && r.env.Capacity.Vanished(r.next) && r.nodeAgreesGone() == nil:
		r.acceptVanished()
	case givesUp:
	case roll.Unanswered(f):
		return true
	default:
		if discarding := r.dropUnusableSuccessor(); discarding {
			return true
		}
	}
	status := r.edit()
	status.Failure, status.PastFailures, status.ProgressAt = nil, state.AppendFailure(status.PastFailures, f), r.env.Clock.Stamp()
	return false
}

// recordWait stores the wait, or the failure that it has become. w may be nil.
func (r *Replacement) recordWait(shared *Shared, w *wait.Wait) {
	old, storage := r.status().Wait, r.evacuator(shared)
	if w != nil {
		r.mentionFailingStorage(w)
		storage.completeOffer(w)
	}
	// The step's deadline does not count time in the phase Drained, or in a wait that never times out.
	rested := old == nil && w != nil && r.phase() == v1alpha1.Drained
	if rested || (old != nil && wait.Queued(old.Reason) && (w == nil || !wait.Queued(w.Reason))) {
		r.edit().ProgressAt = r.env.Clock.Stamp()
	}
	since := wait.Latest(time.Time{}, r.status().ProgressAt)
	if w.Is(reason.ReadingStorage) && !r.env.Clock.Passed(r.env.Since.Add(safety.MaxAge)) {
		// A new leader's first read is not what the step has waited for.
		since = r.env.Clock.Now()
	}
	if f := r.env.Roll.FailIfOverdue(state.DisplayName(r.next), w, since, storage.timeout()); f != nil {
		status := r.edit()
		status.Failure, status.Wait = f, nil
	} else if next := r.env.Roll.Record(w, old); next != old {
		r.note().Wait = next
	}
}

// mentionFailingStorage adds to a wait the error of a call to storage that is still being
// retried. A dead node, for example, waits for its volumes to be rebuilt, and its wait would
// not otherwise show that the call which starts the rebuild fails.
func (r *Replacement) mentionFailingStorage(w *wait.Wait) {
	for _, s := range r.status().Storage {
		// The next attempt follows a fresh read, which is due within MaxAge.
		if last := r.lastStorageCall(s.Name); last.Outcome == snapshot.Running || r.env.Clock.Now().Before(last.RetryAt.Add(time.Second+safety.MaxAge)) {
			w.Mention("the last request to "+s.Name+" failed", last.Err)
		}
	}
}
