package planner

import (
	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// markNodes makes our cordons, taints, labels and annotations on the pool's Nodes follow from the phases of
// their replacements. It returns a wait while any is not as it should be.
func (p *pool) markNodes(finished bool) (w *wait.Wait) {
	for _, row := range p.Rows() {
		node := row.Node
		if node == nil || row.Gone {
			continue
		}
		// The roll empties nodes and adds room, so an autoscaler may take any node of the pool for idle.
		// It knows nothing of their data, so all of them are shielded from it.
		want := p.marksFor(row) | marks.Shield
		if finished {
			// Only the cordon on a pool that a migration keeps outlasts the roll.
			want &= marks.Cordon
		}
		if claim := p.shared.Locks.InPlaceClaimOn(node.Name); claim.InPlace() && !claim.Roll.DrainedByOther() {
			// That roll sets all the marks while it has the node, and leaves the shield to us as it gives it back.
			if state.Undoable(claim.Phase) || state.HandedOver(claim.Phase) {
				continue
			}
			want = node.Marks.Ours&^marks.Shield | want&marks.Shield
		}
		call := action.Mark{Node: node.Name, UID: node.UID, Want: want}
		if node.Marks.Satisfies(want) && (!finished || p.env.Queue.Last(call).Outcome != snapshot.Running) {
			continue
		}
		if err := p.env.Queue.Ensure(call, want.String(), "the node's part in the roll changed"); err != nil && !finished {
			w = marking(node, err)
		} else if w == nil || err != nil {
			w = unmarking(node, err)
		}
	}
	unlisted := p.unmarkUnlisted(finished)
	return wait.First(w, unlisted)
}

func marking(node *snapshot.Node, err error) *wait.Wait {
	return wait.For(reason.Marking, "changing replank's taints and annotations on node %s", node.Name).WithFailure(err)
}

func unmarking(node *snapshot.Node, err error) *wait.Wait {
	return wait.For(reason.Unmarking, "removing replank's taints and annotations from node %s", node.Name).WithFailure(err)
}

// unmarkUnlisted gives back the targets that are not replaced after all, and whose Nodes are Ready although
// the cloud no longer lists their machines.
func (p *pool) unmarkUnlisted(finished bool) (w *wait.Wait) {
	reps := p.Active
	if finished {
		reps = p.snap.Replacements(p.roll.NodeRoll)
	}
	for _, rep := range reps {
		phase := rep.Status.Phase
		if rep.Spec.Pool != p.Status.Name || (phase != v1alpha1.Undoing && phase != v1alpha1.Skipped) || p.Cloud().Machine(rep.Spec.Machine) != nil {
			continue
		}
		// A Node that the pool lists is a new machine's, which has been given the old one's provider id.
		if node := p.snap.NodeByProviderID(state.ProviderID(rep)); node != nil && node.Ready && node.Marks.Ours != 0 && !p.Lists(node) {
			w = unmarking(node, p.env.Queue.Ensure(action.Mark{Node: node.Name, UID: node.UID}, "", "its machine has left the pool"))
		}
	}
	return w
}

func (p *pool) marksFor(row snapshot.Row) marks.Set {
	const draining = marks.Leaving | marks.Cordon | marks.Draining
	if row.Replacement == nil {
		if !p.roll.Kind.DrainsPool() && p.Unneeded(row) {
			return marks.Leaving
		}
		return 0
	}
	switch phase, wholePool := p.Phase(row.Replacement), p.env.PoolDrain != nil; {
	case phase == v1alpha1.Done && wholePool && p.keptAfterDrain():
		return marks.Cordon
	case (phase == v1alpha1.Pending || phase == v1alpha1.Copying) && wholePool && p.Status.CordonedAt != nil:
		return marks.Leaving | marks.Cordon
	case phase == v1alpha1.Pending || phase == v1alpha1.Provisioning || phase == v1alpha1.Copying || phase == v1alpha1.Preparing:
		return marks.Leaving
	case !state.Cordoned(phase):
		return 0
	case phase == v1alpha1.Draining && p.Draining() > max(1, p.TargetSize()/3) && !row.Node.Marks.Ours.Has(marks.Unbalanced):
		// With much of the pool draining at once, taking it all out of the load balancers would cut off
		// the pods that still serve node-local traffic.
		return draining
	}
	return draining | marks.Unproxied | marks.Unbalanced
}

// aboutToBeMarked reports whether a target that has not begun is about to be tainted as leaving. One whose
// taint cannot be set does not count, or it would hold up every drain.
func (p *pool) aboutToBeMarked(row snapshot.Row) bool {
	if row.Replacement == nil || row.Replacement.Status.Phase != v1alpha1.Pending || row.Gone || row.Node == nil || row.Node.Marks.Present.Has(marks.Leaving) || p.takenByOther(row.Node) {
		return false
	}
	last := p.env.Queue.Last(action.Mark{UID: row.Node.UID})
	return last.Err == nil && last.Outcome != snapshot.Accepted
}
