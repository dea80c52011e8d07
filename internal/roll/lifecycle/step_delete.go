package lifecycle

import (
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/intent"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// verifyThen returns the step that checks everything once more, and then runs the last part that
// differs between operations. A halt or a wait for storage may have lasted since the earlier checks.
func verifyThen(last func(*Replacement, *Shared) *wait.Wait) func(*Replacement, *Shared) *wait.Wait {
	return func(r *Replacement, shared *Shared) *wait.Wait {
		d := r.drainer(shared)
		if w := d.awaitWorkloadsMoved(); w != nil && !r.acceptsLoss() {
			return w
		}
		successor := r.settleSuccessor()
		if w := wait.First(successor, r.cordonShows(), r.doneStarting()); w != nil {
			return w
		}
		if _, voters := d.storagePods(); !d.emptyButForVoters() || (len(voters) > 0 && r.needsSurgeAfterAll(shared)) {
			r.enter(v1alpha1.Detaching)
			return nil
		}
		if w := r.evictVoters(shared); w != nil {
			return w
		}
		switch w := r.evacuator(shared).prepareRemoval(); {
		case w.Is(reason.VolumeDegraded) && r.needsSurgeAfterAll(shared):
			r.switchToSurge(shared)
			return nil
		case w != nil:
			return w
		}
		return last(r, shared)
	}
}

// doneStarting waits for a machine that has no provider id yet, while a Node that has just joined
// may be its own. After half the step's time we take it to be stuck, and let it go.
func (r *Replacement) doneStarting() *wait.Wait {
	if r.node == nil && r.machine.State == provider.Provisioning && r.machine.ProviderID == "" && r.unmatchedNewNode() && !r.env.Clock.Passed(r.entered().Add(r.env.Roll.StepTimeout/2)) {
		return wait.For(reason.MachineStarting, "machine %s is starting, and cannot be matched to a node yet", r.machine.ID)
	}
	return nil
}

// unmatchedNewNode reports whether a Node has joined since the roll started that is not known to
// run on one of the pool's machines. It allows a minute for the difference between clocks.
func (r *Replacement) unmatchedNewNode() bool {
	for node := range r.env.Cluster.Nodes() {
		if node.Created.After(r.env.Roll.Next.StartedAt.Add(-time.Minute)) && !r.env.Capacity.Lists(node) {
			return true
		}
	}
	return false
}

// deleteOnceDisksMoved keeps a machine that has no successor until the disks that outlive it serve
// elsewhere, so that an abort can still give them their node back. A dead machine cannot wait for
// that, since its disks detach only once it is gone.
func deleteOnceDisksMoved(r *Replacement, shared *Shared) *wait.Wait {
	if !r.Dead() {
		if w := wait.First(r.keptDisksMoved(), r.notMissed()); w != nil {
			return w
		}
	}
	return deleteMachine(r, shared)
}

// deleteMachine stores the intent to delete the machine, and queues the call.
func deleteMachine(r *Replacement, shared *Shared) *wait.Wait {
	env := r.env
	checks := r.RunChecks(v1alpha1.BeforeDeletion, r.entered())
	if w := wait.First(checks, env.Capacity.Writable()); w != nil {
		return w
	}
	replace, w := env.Capacity.PrepareDeletion(r.next)
	if w != nil {
		return w
	}
	call := action.DeleteMachineOf(r.next)
	call.Drained = r.RecordClearance(shared)
	deletion := &v1alpha1.Deletion{Intent: env.Queue.NewIntent(), Replace: replace, Node: call.Node}
	call.Replace, call.Goal, call.Deadline = replace, snapshot.GoalOf(env.Roll.NodeRoll), deletion.Deadline.Time
	call.Token = env.Capacity.Token("delete", r.machine.ID, replace)

	last, progress := env.Queue.Last(call), r.status().ProgressAt
	queued := r.status().Wait != nil && wait.Queued(r.status().Wait.Reason)
	r.edit().Deletion = deletion
	r.proceed()
	if last.Outcome != snapshot.Untried && !queued {
		// A deletion that is sent again keeps the step's first deadline, unless it has waited for its turn since.
		r.edit().ProgressAt = progress
	}
	env.Queue.Send(call, "", "it is drained, and storage can do without it")
	shared.Locks.TakeDeletion(r.NodeName())
	env.Capacity.RecordDeletion(r.next, replace)
	return wait.For(reason.MachineDeleting, "deleting machine %s", r.machine.ID).WithFailure(last.Err)
}

// RecordClearance stores storage's answers about a machine that is about to be deleted. It returns
// what the controller must confirm with the API server just before the call.
func (r *Replacement) RecordClearance(shared *Shared) action.Drained {
	r.evacuator(shared).recordAnswers()
	drained := action.Drained{MachineID: r.machine.ID, ProviderID: r.machine.ProviderID}
	if r.node != nil {
		drained.Node = r.node.Name
	}
	for _, pod := range r.pods() {
		drained.Staying = append(drained.Staying, pod.UID)
	}
	return drained
}

// awaitDeletion waits for the machine to be gone. If the call is known to have had no effect, the
// replacement goes back to Verifying, so that everything is checked again before the next call.
func awaitDeletion(r *Replacement, shared *Shared) *wait.Wait {
	deletion := r.status().Deletion
	if r.machine == nil || deletion == nil || r.machine.State == provider.Deleting {
		return awaitGone(r, shared)
	}
	call := action.DeleteMachineOf(r.next)
	lastErr := r.env.Queue.Last(call).Err
	switch {
	case r.env.Capacity.HadNoEffect(deletion.Intent, call, false):
		progress := r.status().ProgressAt
		r.enter(v1alpha1.Verifying)
		status := r.edit()
		status.Deletion, status.ProgressAt = nil, progress
		return wait.For(reason.DeletionRefused, "machine %s was not deleted", r.machine.ID).WithFailure(lastErr)
	case r.env.Queue.Outcome(deletion.Intent, call) == snapshot.Unknown:
		return wait.For(reason.SettlingIntent, "finding out whether the deletion of machine %s reached the cloud", r.machine.ID).
			WithFailure(lastErr).Ending(intent.LapsesAt(deletion.Intent))
	}
	return wait.For(reason.MachineDeleting, "deleting machine %s", r.machine.ID).WithFailure(lastErr)
}

// awaitGone waits until the cloud no longer lists a machine that it is deleting, and its Node is
// not Ready.
func awaitGone(r *Replacement, _ *Shared) *wait.Wait {
	if r.machine != nil {
		return wait.For(reason.MachineDeleting, "the cloud is deleting machine %s", r.machine.ID).
			Advise("If this lasts, look at the machine in the cloud's console.")
	}
	w := r.nodeAgreesGone()
	if w == nil {
		r.proceed()
	}
	return w
}

// rest enters the phase Drained, in which the node waits for its whole pool to be deleted. It
// first waits until the workloads and storage have recovered from the drain.
func rest(r *Replacement, shared *Shared) *wait.Wait {
	workloads := r.drainer(shared).awaitWorkloads()
	if w := wait.First(workloads, r.keptDisksMoved(), r.redundancyRestored()); w != nil {
		return w
	}
	if w := r.RunChecks(v1alpha1.AfterRecovery, r.entered()); w != nil {
		return w
	}
	r.Finish(v1alpha1.Drained)
	return nil
}

// stayDrained drains the node again if a pod has come to it.
func stayDrained(r *Replacement, shared *Shared) *wait.Wait {
	if r.poolDeletion() == nil && !r.drainer(shared).empty() {
		r.env.Capacity.RecordRestart()
		r.enter(v1alpha1.Detaching)
	}
	return nil
}

// ClearForPoolDeletion checks a Drained node once more, just before its pool is deleted. It returns
// the machine as package safety is to be asked about it.
func (r *Replacement) ClearForPoolDeletion(shared *Shared) (safety.Candidate, *wait.Wait) {
	d, storage := r.drainer(shared), r.evacuator(shared)
	w := wait.For(reason.Draining, "node %s is no longer empty", r.NodeName())
	if !r.env.Capacity.Vanished(r.next) && d.empty() {
		cleared := storage.prepareRemoval()
		w = wait.First(r.cordonShows(), r.doneStarting(), cleared)
	}
	// If workloads have failed during the soak, the old pool is their only way back.
	if w == nil && !r.env.PoolDrain.Rollback {
		w = d.awaitWorkloads()
	}
	if w != nil {
		storage.completeOffer(w)
		return safety.Candidate{}, w
	}
	return storage.candidate(), nil
}
