package planner

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/lifecycle"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// stopInPlace decides about a hold, or a roll that reboots or maintains its nodes.
func stopInPlace(p *pool) (w *wait.Wait, finished bool) {
	p.count()
	p.ApplyLimits()
	p.bindConsents()
	p.advance(p.Active...)
	p.DropPending(func(rep *v1alpha1.NodeReplacement) bool {
		node := p.Row(rep.Spec.Machine).Node
		if node != nil && !p.roll.GivesUp(rep) && state.NeedsAction(&p.roll.Spec, node) {
			return false
		}
		r := p.env.Open(rep)
		r.Finish(v1alpha1.Skipped)
		r.Advance(p.shared)
		return true
	})
	if !p.roll.Held() && len(p.Pending) > 0 {
		w = p.admitStops()
	}
	// The roll ends only once the end of every replacement is stored.
	finished = p.roll.Halt == nil && !slices.ContainsFunc(p.snap.Replacements(p.roll.NodeRoll), func(rep *v1alpha1.NodeReplacement) bool { return !rep.Status.Phase.Finished() })
	marking := p.markStoppedNodes()
	return conclude(w, finished, p.removeCheckJobs(), marking)
}

// admitStops begins as many nodes as the limits allow, and only such as could take their failure domain now.
// One that had to wait for its domain would use up a place in the limits meanwhile.
func (p *pool) admitStops() *wait.Wait {
	if w := wait.First(p.env.StorageKnown(time.Time{}), preflight.PodsAdmitted(p.snap, p.roll.NodeRoll)); w != nil {
		return w
	}
	quota, soaking := p.judgeCanaries()
	if w := p.roll.Window("drain"); w != nil || (soaking != nil && soaking.Fatal) {
		return wait.First(soaking, w)
	}
	var refusal *wait.Wait
	for _, rep := range p.inTurn() {
		if quota <= 0 || !p.HasRoomInPlace() {
			break
		}
		r := p.env.Open(rep)
		if w := r.MayBeginInPlace(p.shared); w != nil {
			refusal = preferQueued(refusal, w)
			continue
		}
		r.BeginInPlace(p.shared)
		if p.needsCanary() {
			r.MakeCanary()
			quota--
		}
		p.RecordStart(rep.Spec.Zone, v1alpha1.Stop)
		r.Advance(p.shared)
	}
	if targets, _ := p.InFlight(); targets > 0 || soaking != nil {
		return soaking
	}
	return wait.First(refusal, wait.For(reason.NoRoomInLimits, "no node can start with %d unavailable", p.Limits.MaxUnavailable).Advise("Raise --max-unavailable."))
}

// preferQueued chooses which of two refusals to show. While one node only waits for its turn, the roll is not
// stuck, so the refusal that would time out is shown only if there is no other.
func preferQueued(first, second *wait.Wait) *wait.Wait {
	if first == nil || (!wait.Queued(first.Reason) && wait.Queued(second.Reason)) {
		return second
	}
	return first
}

// inTurn returns the pending nodes that may come next, in order. The control plane goes before the workers,
// since an action may raise the version, and a kubelet must not be newer than the API server. For a reboot it
// goes last, so that a bad kernel shows on a worker first.
func (p *pool) inTurn() []*v1alpha1.NodeReplacement {
	early := func(rep *v1alpha1.NodeReplacement) bool {
		return p.env.Safety.IsControlPlane(p.Row(rep.Spec.Machine).Node) == (p.roll.Spec.InPlace.Reboot == nil)
	}
	if !p.HasRoomInPlace() {
		return nil
	}
	pending := slices.Clone(p.Pending)
	if p.roll.Spec.InPlace.Reboot == nil && (slices.ContainsFunc(p.Pending, early) || slices.ContainsFunc(p.Active, early)) {
		pending = slices.DeleteFunc(pending, func(rep *v1alpha1.NodeReplacement) bool { return !early(rep) })
	}
	rank := func(rep *v1alpha1.NodeReplacement) (n int) {
		if p.Row(rep.Spec.Machine).Node.Available() {
			n += 2
		}
		if !early(rep) {
			n++
		}
		return n
	}
	slices.SortStableFunc(pending, func(a, b *v1alpha1.NodeReplacement) int { return rank(a) - rank(b) })
	return pending
}

// markStoppedNodes makes our marks on the nodes that the roll is at work on follow from their phases. A node
// that has not begun gets none, so it is free for other rolls until then.
func (p *pool) markStoppedNodes() (w *wait.Wait) {
	for _, row := range p.Rows() {
		rep, node := row.Replacement, row.Node
		if rep == nil || node == nil || p.Phase(rep).Finished() || p.roll.DrainedByOther() {
			continue
		}
		if claim := p.shared.Locks.ClaimOn(node.Name); claim.Roll == nil || claim.Roll.UID != p.roll.UID {
			continue
		}
		want := lifecycle.MarksKept(p.snap, rep, node)
		if rep.Status.Phase == v1alpha1.Pending {
			want = node.Marks.Ours & marks.Cordon
		}
		if phase := p.Phase(rep); state.Undoable(phase) || state.HandedOver(phase) {
			want |= marks.Shield | p.marksFor(row)
		}
		if !node.Marks.Satisfies(want) {
			err := p.env.Queue.Ensure(action.Mark{Node: node.Name, UID: node.UID, Want: want}, want.String(), "the node's part in the roll changed")
			w = wait.First(w, marking(node, err))
		}
	}
	return w
}

// stoppedNodesStayHealthy fails the roll if a node that went first has not stayed in service.
func (p *pool) stoppedNodesStayHealthy(canaries []*v1alpha1.NodeReplacement) *wait.Wait {
	for _, rep := range canaries {
		node := p.Row(rep.Spec.Machine).Node
		// After a resume, a person has seen it.
		if node != nil && !node.Ready && !p.takenByOther(node) && !state.LastStepAt(rep).Before(p.roll.Next.ActiveSince.Time) {
			return wait.Fatal(reason.CanaryUnhealthy, "the canary did not stay healthy: node %s is not Ready", node.Name).
				Advise("Find out what is wrong with it before more follow.")
		}
	}
	return nil
}
