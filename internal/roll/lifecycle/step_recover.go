package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
	"github.com/replank/replank/internal/storage"
)

// clean removes what is left of a machine that is gone: its Node, its replicated
// PersistentVolumeClaims, and its place in each storage system.
func clean(r *Replacement, _ *Shared) *wait.Wait {
	env := r.env
	// A successor that comes meanwhile must be assigned now, or it could be discarded as a spare.
	if state.NeedsSuccessor(r.status()) {
		r.assignSuccessor()
	}
	if node := r.ownNode(); node != nil {
		if w := env.Safety.MayForget(node); w != nil {
			return w
		}
		return wait.For(reason.RemovingNode, "removing Node %s", node.Name).
			WithFailure(env.Queue.Ensure(action.DeleteNode{Node: node.Name, UID: node.UID}, "", "its machine is gone"))
	}
	for _, claim := range r.status().Claims {
		name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		if v := env.Cluster.VolumeOf(name); v != nil && v.Name == claim.Volume {
			return wait.For(reason.DeletingClaim, "deleting PersistentVolumeClaim %s, whose disk is gone", name).
				WithFailure(env.Queue.Ensure(action.DeleteClaim{Claim: claim}, "", "its disk is gone, and the policy consents"))
		}
	}
	if r.skipsStorage() && r.marksGone() == nil {
		r.Finish(v1alpha1.Done)
		return nil
	}
	if len(r.status().Storage) > 0 {
		if w := r.storageAnswers(r.entered()); w != nil {
			return w
		}
	}
	for _, s := range r.status().Storage {
		// Disks that are carried wait for the successor, and so belong to the recovery.
		if system := env.Cluster.Storage().System(s.Name); system != nil && !r.carries(system) {
			r.releaseIfRebuilt(system)
			if w := r.leaveStorage(system); w != nil {
				return w
			}
		}
	}
	r.proceed()
	return nil
}

// skipsStorage reports whether the user has answered a failure of the present step with a skip, and
// storage still gives no answer. It may never give one again.
func (r *Replacement) skipsStorage() bool {
	past := r.status().PastFailures
	return len(past) > 0 && past[len(past)-1].At.After(r.entered()) && state.NamedIn(r.env.Roll.Spec.Skip, r.next) &&
		r.env.Safety.StorageKnown(time.Time{}).Is(reason.StorageUnreadable)
}

// leaveStorage has a system forget the machine. If volumes were lost with it, by consent, we leave
// those for their owner to remove. The node then stays in the system, and we only undo our changes.
func (r *Replacement) leaveStorage(system *snapshot.System) *wait.Wait {
	member, remembered := system.Members[r.NodeName()]
	if r.nameReused() {
		remembered = member.MarkedMachine == r.next.Spec.Machine
	}
	if !remembered || member.ObserveOnly {
		return nil
	}
	volumes, verb := system.VolumesOn(r.NodeName()), action.Forget
	allLost := len(volumes) > 0 && !slices.ContainsFunc(volumes, func(v *storage.Volume) bool { return !r.lost(v) })
	consented := r.acceptsLoss() || state.NamedIn(r.env.Roll.Spec.Overrides.AcceptDataLoss, r.next)
	if consented && !r.nameReused() && (allLost || member.Refusal != nil) {
		if member.MarkedMachine == "" {
			return nil
		}
		verb = action.Restore
	}
	return wait.For(reason.LeavingStorage, "removing the node from %s", system.Name).WithFailure(r.callStorage(system, verb, "its machine is gone"))
}

// awaitRecovery waits until the cluster is as well off as before: the successor is healthy, the
// workloads are back, and storage has its full redundancy.
func awaitRecovery(r *Replacement, shared *Shared) *wait.Wait {
	if r.env.Roll.Aborting && r.nothingToRecover() {
		r.Finish(v1alpha1.Done)
		return nil
	}
	successor := r.settleSuccessor()
	delivery := r.deliverDisks(successor == nil)
	restored := r.redundancyRestored()
	redundancy := wait.First(delivery, restored)
	if successor == nil && delivery != nil {
		// The pods that use those disks cannot recover before the disks arrive.
		return delivery
	}
	if r.status().Successor == nil {
		// The successor may be waiting for the removal of a spare, which may need our locks.
		if redundancy == nil {
			r.releaseDomains()
		} else if restored == nil && r.spareWaits() {
			r.releaseAllButCarried()
		}
		if (redundancy == nil || redundancy.Is(reason.VolumeDegraded)) && r.env.Capacity.GroupFull(r.next.Spec.Zone) {
			successor = nil
		}
	}
	workloads := r.drainer(shared).awaitWorkloads()
	if w := wait.First(successor, workloads, redundancy); w != nil {
		return w
	}
	if w := r.spreadCopies(shared); w != nil {
		return w
	}
	if w := r.RunChecks(v1alpha1.AfterRecovery, r.entered()); w != nil {
		return w
	}
	r.Finish(v1alpha1.Done)
	return nil
}

// nothingToRecover reports whether an abort, which has to end, may skip the recovery. It may if no
// successor can come, or if the machine was a spare whose removal took nothing away. That is safe
// because the next node to take a failure domain first waits for full redundancy.
func (r *Replacement) nothingToRecover() bool {
	status, pool := r.status(), r.env.Capacity
	return (status.Successor == nil && pool.ZoneUnobtainable()) || (pool.Absent() && r.env.PoolDrain == nil) ||
		(r.spare() && !state.HoldsDomain(status) && len(status.Workloads)+len(status.Claims) == 0)
}

// spreadCopies evicts a storage pod that our drain has put on the same node as another copy of its
// data, so that it moves to the successor. Without surge, the scheduler may have had no better node.
// Left there, the two copies would fail together, and their node could not be replaced in its turn.
//
// Only a pod that was created between the cordon and the successor's arrival is evicted. So each
// moves at most once, wherever the scheduler then puts it.
func (r *Replacement) spreadCopies(shared *Shared) *wait.Wait {
	arrived := r.roomSince()
	if arrived.IsZero() {
		return nil
	}
	for _, s := range r.status().Storage {
		system := r.env.Cluster.Storage().System(s.Name)
		if system == nil {
			continue
		}
		var displaced *snapshot.Pod
		for _, name := range system.ColocatedPods {
			switch pod := r.env.Cluster.Pod(name); {
			case pod == nil || pod.Terminating():
				// The report is from before the eviction, and still counts this copy.
				return wait.For(reason.SpreadingCopies, "waiting for %s to notice that pod %s has left its node", system.Name, name)
			case displaced == nil && !pod.Created.Before(r.cordonedSince()) && pod.Created.Before(arrived):
				displaced = pod
			}
		}
		if displaced != nil {
			return r.evictDisplaced(shared, system, displaced)
		}
	}
	return nil
}

// roomSince returns when the cluster got back the node that the drain had taken from it: the successor or, in
// place, the node itself. It is zero if that has not happened, or if the successor came first.
func (r *Replacement) roomSince() time.Time {
	switch status := r.status(); {
	case status.InPlace != nil && r.node != nil && r.node.Available():
		return r.entered()
	case status.Method == v1alpha1.DeleteFirst && status.Successor != nil && status.Successor.HealthySince != nil:
		return status.Successor.HealthySince.Time
	}
	return time.Time{}
}

// evictDisplaced evicts the pod that spreadCopies chose, within the guarantee "One domain". Its copy
// is the one that our drain took offline, so the lock is taken under the old node's name again.
func (r *Replacement) evictDisplaced(shared *Shared, system *snapshot.System, pod *snapshot.Pod) *wait.Wait {
	env, node, at := r.env, r.NodeName(), r.membership(system.Name)
	if env.Roll.Held() {
		return wait.For(reason.Held, "the roll is paused or halted").Advise("Run `replank resume %s`.", env.Roll.Name)
	}
	if w := env.Safety.Alone(system, node, node); w != nil {
		return w
	}
	if r.status().Storage[at].Offline == nil {
		r.edit().ProgressAt = env.Clock.Stamp()
		r.takeDomain(shared.Locks, system, node)
	}
	locked := wait.Latest(r.entered(), &r.status().Storage[at].Offline.Since)
	budget, overlap := env.Rules.Budget(pod)
	if w := wait.First(env.StorageKnown(locked), safety.Alarms(system, env.Roll.Spec.Policy.IgnoreHealthChecks), env.Safety.Whole(system, ""), overlap); w != nil {
		return w
	}
	ev := workload.Eviction{Pod: pod, Budget: budget, Since: r.entered(), Left: 1, Urgent: true}
	shared.Drains.Want(ev)
	return wait.First(env.Rules.WhyHeld(ev),
		wait.For(reason.SpreadingCopies, "moving pod %s to the free node, since %s has another copy of its data on its node", pod.NamespacedName, system.Name))
}
