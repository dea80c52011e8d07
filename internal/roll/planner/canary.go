package planner

import (
	"math"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// mostExtraCanaries bounds how many more nodes go one at a time while no workload has yet run on a new
// node, as when the scheduler keeps choosing other pools. Each later drain is still held until its
// workloads are back.
const mostExtraCanaries = 2

func (p *pool) needsCanary() bool {
	return p.roll.Canaries > 0 && !p.roll.IsHold() && !p.Status.CanaryPassed
}

// judgeCanaries returns how many more live targets may begin, and the wait if that is none. It records
// when the canaries have passed. Dead targets are not canaries and do not wait for them, since a canary's
// data may need the dead node's successor to be rebuilt on.
func (p *pool) judgeCanaries() (quota int, w *wait.Wait) {
	if !p.needsCanary() {
		return math.MaxInt, nil
	}
	canaries := p.canaries()
	if quota := p.roll.Canaries - len(canaries); quota > 0 {
		return quota, nil
	}
	if slices.ContainsFunc(canaries, func(rep *v1alpha1.NodeReplacement) bool {
		return rep.Status.Phase != v1alpha1.Done && rep.Status.Phase != v1alpha1.Drained
	}) {
		return 0, nil
	}
	if p.roll.Spec.InPlace != nil {
		if w := p.stoppedNodesStayHealthy(canaries); w != nil {
			return 0, w
		}
	}
	for _, rep := range canaries {
		// A successor that a hold or an in-place roll has is out of service on purpose.
		if rep.Status.Successor == nil || p.takenByOther(p.Row(rep.Status.Successor.Machine).Node) {
			continue
		}
		if fault := p.env.Healthy(rep.Status.Successor.Machine, rep.Status.Storage); fault != nil {
			return 0, wait.Fatal(reason.CanaryUnhealthy, "the canary did not stay healthy: %s", fault.Message).
				Advise("Find out what is wrong with the new machine before more follow.")
		}
	}
	proved := p.canariesProve(canaries)
	if until := wait.Latest(state.LastStepAt(canaries...), p.roll.Next.ActiveSince).Add(p.roll.Soak); proved && !p.env.Clock.Passed(until) {
		where := "the new node"
		if p.roll.Spec.InPlace != nil {
			where = "node " + canaries[0].Spec.Node
		}
		return 0, wait.For(reason.Soaking, "the canary must stay healthy for %s before the rest start", p.roll.Soak).
			Advise("Check that your workloads run well on %s. `replank abort %s` stops here.", where, p.roll.Name).Ending(until)
	}
	// A workload may have come back after a canary's drain, and failed since.
	for _, rep := range canaries {
		if w := p.shared.Drains.AwaitRecovery(p.env.Rules, rep, nil); w != nil {
			w.Message = "since the canary, " + w.Message
			return 0, w
		}
	}
	if !proved {
		return 1, nil
	}
	// The other targets begin in the next decision, once this is stored.
	p.Status.CanaryPassed = true
	return 0, wait.For(reason.Soaking, "the canary has passed")
}

// canaries returns the stored replacements that count as canaries. One whose successor is gone no longer
// counts once the roll has been resumed, so that another takes its place.
func (p *pool) canaries() (canaries []*v1alpha1.NodeReplacement) {
	for _, row := range p.Rows() {
		rep := row.Replacement
		if rep == nil || !rep.Status.Canary || rep.Status.Phase == v1alpha1.Skipped {
			continue
		}
		resumedSince := rep.Status.Phase == v1alpha1.Done && state.LastStepAt(rep).Before(p.roll.Next.ActiveSince.Time)
		if successor := rep.Status.Successor; !resumedSince || successor == nil || !p.Row(successor.Machine).Gone {
			canaries = append(canaries, rep)
		}
	}
	return canaries
}

// canariesProve reports whether a workload runs on a new node. The first canary's pods may all have gone to
// old nodes, as they must without surge. Another node then goes on its own, unless none that is left has workloads.
func (p *pool) canariesProve(canaries []*v1alpha1.NodeReplacement) bool {
	hasWorkloads := func(rep *v1alpha1.NodeReplacement) bool {
		return !state.IsRemoval(rep) && p.hasWorkloads(rep.Spec.Node)
	}
	if p.env.PoolDrain != nil || p.roll.Spec.InPlace != nil || len(canaries) >= p.roll.Canaries+mostExtraCanaries || !slices.ContainsFunc(p.Pending, hasWorkloads) {
		return true
	}
	if p.roll.DryRun {
		return len(canaries) > 1 || canaries[0].Status.Method == v1alpha1.Surge
	}
	return slices.ContainsFunc(p.Rows(), func(row snapshot.Row) bool {
		isNew := row.Node != nil && !row.Gone && row.Replacement == nil && !p.Keeps(row.Machine)
		return isNew && slices.ContainsFunc(p.snap.PodsOn(row.Node.Name), func(pod *snapshot.Pod) bool { return pod.Ready && workload.Moves(p.snap, pod) })
	})
}

// hasWorkloads reports whether draining the node starts pods elsewhere.
func (p *pool) hasWorkloads(node string) bool {
	return slices.ContainsFunc(p.snap.PodsOn(node), func(pod *snapshot.Pod) bool { return workload.Moves(p.snap, pod) })
}

// poorCanary is 2 for a node without workloads, 1 for one with a Job to wait for, and otherwise 0.
func (p *pool) poorCanary(node string) int {
	switch {
	case !p.hasWorkloads(node):
		return 2
	case slices.ContainsFunc(p.snap.PodsOn(node), func(pod *snapshot.Pod) bool { return !pod.Finished && p.snap.EvictionFailsJob(pod) }):
		return 1
	}
	return 0
}
