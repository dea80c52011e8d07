package lifecycle

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// undo gives the node back as we found it. The planner removes our marks from a node in this
// phase, so here we only wait for that.
func undo(r *Replacement, shared *Shared) *wait.Wait {
	// The marks on a node that another roll has are that roll's.
	if _, taken := shared.Locks.ClaimedByOther(r.NodeName(), r.env.Roll.NodeRoll); !taken {
		if w := r.unmarked(); w != nil {
			return w
		}
	}
	if !r.skipsStorage() {
		for _, s := range r.status().Storage {
			if w := r.restoreStorage(s); w != nil {
				return w
			}
		}
	}
	// The pods that we evicted have to return, even if somebody has removed their node since.
	removed := r.status().InPlace != nil && (r.node == nil || r.node.UID != r.status().InPlace.NodeUID)
	if removed && !state.NamedIn(r.env.Roll.Spec.Skip, r.next) && !state.AbortRequested(r.env.Roll.NodeRoll) {
		if w := r.drainer(shared).awaitWorkloads(); w != nil {
			return w
		}
	}
	r.Finish(v1alpha1.Skipped)
	status := r.edit()
	status.Successor, status.Canary = nil, false
	return nil
}

func (r *Replacement) unmarked() *wait.Wait {
	if r.env.Roll.Spec.InPlace != nil {
		return r.marksGone()
	}
	if node := r.ownNode(); r.machine == nil && node != nil && node.Ready && node.Marks.Ours != 0 {
		// The planner reaches only the nodes of machines that the cloud lists.
		return wait.For(reason.Unmarking, "removing replank's taints and annotations from node %s", node.Name).
			WithFailure(r.env.Queue.Ensure(action.Mark{Node: node.Name, UID: node.UID}, "", "the node stays"))
	}
	if r.machine != nil && r.node != nil && r.node.Marks.Ours.Has(marks.Cordon) {
		return wait.For(reason.Uncordoning, "uncordoning the node").WithFailure(r.lastMark().Err)
	}
	if r.cordonOnItsWay() {
		return wait.For(reason.Uncordoning, "waiting for an earlier cordon of the node to land, in order to take it back")
	}
	return nil
}

// cordonOnItsWay reports whether the drain's request to cordon the node is still unanswered. If the
// node counted as back in service meanwhile, another could be drained, and both would be cordoned.
func (r *Replacement) cordonOnItsWay() bool {
	if r.node == nil || r.cordonedSince().IsZero() {
		return false
	}
	last := r.lastMark()
	return last.Outcome == snapshot.Running && !last.At.Before(r.cordonedSince()) && last.At.Before(r.entered())
}

// restoreStorage undoes the node's evacuation in one system, and waits for its copies to be back.
func (r *Replacement) restoreStorage(s v1alpha1.StorageStatus) *wait.Wait {
	restoring := wait.For(reason.RestoringStorage, "giving the node back to %s", s.Name)
	last, system := r.lastStorageCall(s.Name), r.env.Cluster.Storage().System(s.Name)
	if last.Outcome == snapshot.Running {
		return restoring
	}
	// A system is slow to notice daemons that we have only just evicted, so we give it time. We do
	// not if it has released disks, because their workloads are down until those are restored.
	after := r.entered()
	if s.Offline != nil && !r.carries(system) && slices.ContainsFunc(r.status().Steps, func(step v1alpha1.Step) bool { return step.Phase == v1alpha1.Detaching }) {
		if after = after.Add(safety.MaxAge); !r.env.Clock.Passed(after) {
			return wait.For(reason.RestoringStorage, "giving %s time to notice what the drain has stopped", s.Name)
		}
	}
	// Only a read that began after our last call proves that nothing is left to undo.
	if w := r.env.StorageKnown(wait.Latest(after, &metav1.MicroTime{Time: last.EndedAt})); w != nil || system == nil {
		return w
	}
	switch member := system.Members[r.NodeName()]; {
	case member.MarkedMachine == r.next.Spec.Machine:
		// Without the hold-off, the system would rebuild at once what has been away for long enough.
		if w := r.daemonsServe(); w != nil && r.keepsDisks() && !r.givenUpOn() {
			return r.mentionForeignCordon(w)
		}
		if member.HandoverWait != "" {
			restoring.Message += ": " + member.HandoverWait
		}
		return restoring.WithFailure(r.callStorage(system, action.Restore, "the node stays"))
	case s.Offline != nil && !r.Dead() && !r.givenUpOn():
		return r.ownCopiesBack(system)
	}
	return nil
}

// ownCopiesBack waits for the copies that our drain may have taken offline. Copies that are missing
// for other reasons must not keep an abort from ending. The next node to take a domain waits for those.
func (r *Replacement) ownCopiesBack(system *snapshot.System) *wait.Wait {
	checker, node := r.env.Safety, r.NodeName()
	ours := func(c storage.Copy) bool { return !c.Healthy && (c.Node == node || c.Node == "") }
	othersDown := func(c storage.Copy) bool { return c.Node != "" && c.Node != node && !checker.Online(c) }
	for i := range system.Volumes {
		v := &system.Volumes[i]
		if online, _ := checker.Copies(v, ""); online < v.Want && slices.ContainsFunc(v.Copies, ours) && !slices.ContainsFunc(v.Copies, othersDown) {
			return checker.ExplainShortage(system, v, "")
		}
	}
	return nil
}

// givenUpOn reports whether a person has given up on a node that was stopped in place, and has not come back
// as it should. Its copies may never return.
func (r *Replacement) givenUpOn() bool {
	failed := r.answeredSince(&metav1.MicroTime{Time: r.cordonedSince()})
	return r.env.Roll.Spec.InPlace != nil && (r.node == nil || !r.node.Ready || (failed && state.Reached(r.next, v1alpha1.Recovering)) || r.answeredSince(&metav1.MicroTime{Time: r.entered()}))
}
