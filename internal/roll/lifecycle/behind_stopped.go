package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// stalledAfter is how long the moving of data must make no progress to be put down to a stopped node.
const stalledAfter = time.Minute

// behindDrainedDisk is BehindStoppedNode for a stop that has not begun. A disk that has left a stopped node, and
// has found no other, is listed on no node, so it seems to be missing for another reason.
func (r *Replacement) behindDrainedDisk(shared *Shared, w *wait.Wait) *wait.Wait {
	adrift := func(v *storage.Volume) bool { return safety.Has(v, "", storage.Kept) }
	for _, system := range r.systems() {
		for _, node := range shared.Locks.Offline(system.Name) {
			if claim := shared.Locks.ClaimOn(node); w.Is(reason.VolumeDegraded) && node != r.NodeName() && claim.InPlace() && slices.ContainsFunc(system.VolumesOn(r.NodeName()), adrift) {
				return w.Behind(claim.Wait(node))
			}
		}
	}
	return w
}

// BehindStoppedNode returns a wait as the consequence of another node's stop in place, if it is one. It then
// does not time out: that node has a deadline of its own, or is held for as long as its holder needs.
func (r *Replacement) BehindStoppedNode(shared *Shared, w *wait.Wait) *wait.Wait {
	// A system does not give up the copy that it is moving while the volume lacks another.
	stalled := w.Is(reason.CopyingData) && r.env.Clock.Passed(wait.Latest(r.entered(), r.status().ProgressAt).Add(stalledAfter))
	forCopies, forPods := w.Is(reason.VolumeDegraded) || stalled, w.Is(reason.BudgetClosed) || w.Is(reason.WorkloadRecovering) || w.Is(reason.EarlierPodUnready)
	if !forCopies && !forPods {
		return w
	}
	for _, node := range shared.Locks.Stopped() {
		claim := shared.Locks.ClaimOn(node)
		theirs := &claim.Replacement.Status
		offline := func(s v1alpha1.StorageStatus) bool { return s.Offline != nil && r.membership(s.Name) >= 0 }
		pending := func(name string) bool {
			w := snapshot.ParseWorkload(name)
			ours := slices.Contains(r.status().Workloads, name) || slices.ContainsFunc(r.pods(), func(pod *snapshot.Pod) bool { return pod.Workload == w })
			return ours && slices.ContainsFunc(r.env.Cluster.UnreadyPods(w), func(pod *snapshot.Pod) bool { return pod.Unschedulable != "" })
		}
		// A pod that tolerates every taint may have gone to that node.
		stoppedWithIt := func(name string) bool {
			return slices.ContainsFunc(r.env.Cluster.UnreadyPods(snapshot.ParseWorkload(name)), func(pod *snapshot.Pod) bool { return pod.Node == node })
		}
		lacksPods := forPods && state.HandedOver(claim.Phase) && (slices.ContainsFunc(theirs.Workloads, pending) || slices.ContainsFunc(r.status().Workloads, stoppedWithIt))
		// Beside a node that stops in place, only those of its own failure domain are stopped. They share no
		// volume with it, so they explain no missing copy.
		if node != r.NodeName() && ((forCopies && !r.keepsDisks() && slices.ContainsFunc(theirs.Storage, offline)) || lacksPods) {
			return w.Behind(claim.Wait(node))
		}
	}
	if r.phase() == v1alpha1.Preparing {
		return r.behindDrainedDisk(shared, w)
	}
	return w
}
