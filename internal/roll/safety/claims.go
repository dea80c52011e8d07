package safety

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A Claim is one roll's exclusive use of a node. Pools keep the rolls that change machines apart, but a hold
// or an in-place roll may ask for any node. No claim is stored: the phase of a replacement shows it.
type Claim struct {
	Roll *v1alpha1.NodeRoll
	// Replacement is the roll's work on the node, or on the machine that the node succeeds.
	Replacement *v1alpha1.NodeReplacement
	// Phase is empty for a successor.
	Phase v1alpha1.ReplacementPhase
}

// InPlace reports whether the claim is that of a hold or an in-place roll.
func (c Claim) InPlace() bool { return c.Roll != nil && c.Roll.Spec.InPlace != nil }

// Wait explains that something waits for the claim on a node to end. It never times out, since the roll that
// has the node has deadlines of its own, or is a hold.
func (c Claim) Wait(node string) *wait.Wait {
	if c.Roll.IsHold() {
		return wait.For(reason.AwaitingTurn, "node %s is held", node).Advise("%s", c.remedy(node))
	}
	return wait.For(reason.AwaitingTurn, "roll %s is at work on node %s", c.Roll.Name, node).Advise("%s", c.remedy(node))
}

func (c Claim) remedy(node string) string {
	if c.Roll != nil && c.Roll.DrainedByOther() {
		return "That ends when " + c.Roll.Spec.InPlace.Hold.Drainer + " has uncordoned or removed that node."
	}
	if c.Roll != nil && c.Roll.IsHold() {
		return "When the work on that node is over, run `replank release " + node + "`."
	}
	return "If that node's roll is paused or halted, resume or abort it."
}

// A claims holds, by node, the roll that is at work on it.
type claims map[string]Claim

// storedClaims reads the claims of either the unfinished rolls that work in place, or the others.
func storedClaims(snap *snapshot.Snapshot, inPlace bool) claims {
	all := claims{}
	for _, roll := range snap.Rolls() {
		if roll.Status.Phase.Finished() || (roll.Spec.InPlace != nil) != inPlace {
			continue
		}
		for _, pool := range roll.Status.Pools {
			if pool.CordonedAt != nil {
				all.takePending(roll, pool.Name, snap.Replacements(roll))
			}
		}
		for _, rep := range snap.ActiveReplacements(roll) {
			all.read(roll, rep)
		}
	}
	return all
}

func (c claims) read(roll *v1alpha1.NodeRoll, rep *v1alpha1.NodeReplacement) {
	status := &rep.Status
	// A replacement that is given up before it begins has never had its node.
	if status.Phase.Finished() || !slices.ContainsFunc(status.Steps, func(s v1alpha1.Step) bool { return s.Phase != v1alpha1.Undoing }) {
		return
	}
	if status.Successor != nil {
		c.take(status.Successor.Node, Claim{Roll: roll, Replacement: rep})
	}
	// Once a deleted machine's Node is gone too, a new machine may have its name.
	if status.Phase != v1alpha1.Recovering || roll.Spec.InPlace != nil {
		c.take(state.NodeName(rep), Claim{Roll: roll, Replacement: rep, Phase: status.Phase})
	}
}

func (c claims) takePending(roll *v1alpha1.NodeRoll, pool string, reps []*v1alpha1.NodeReplacement) {
	for _, rep := range reps {
		if rep.Spec.Pool == pool && rep.Status.Phase == v1alpha1.Pending {
			c.take(state.NodeName(rep), Claim{Roll: roll, Replacement: rep, Phase: v1alpha1.Draining})
		}
	}
}

// take records a claim on a node, unless another in-place roll has one.
func (c claims) take(node string, claim Claim) {
	if old := c[node]; node != "" && (!old.InPlace() || old.Roll.UID == claim.Roll.UID) {
		c[node] = claim
	}
}

func (l *Locks) replacing() claims {
	if l.others == nil {
		l.others = storedClaims(l.snap, false)
	}
	return l.others
}

// ClaimPending claims the nodes of a pool that a roll cordons as a whole, before their turn comes. They are
// out of service as if they were being drained.
func (l *Locks) ClaimPending(roll *v1alpha1.NodeRoll, pool string, reps []*v1alpha1.NodeReplacement) {
	l.replacing().takePending(roll, pool, reps)
}

// TakeClaim records a claim on a node.
func (l *Locks) TakeClaim(node string, claim Claim) {
	if claim.InPlace() {
		l.inPlace.take(node, claim)
	} else {
		l.replacing().take(node, claim)
	}
}

// ClaimOn returns the claim on a node. Its Roll is nil if there is none. An in-place roll begins only on a node that
// nobody has claimed, so if there are two claims, it came first, and the other waits for it.
func (l *Locks) ClaimOn(node string) Claim {
	if claim, taken := l.inPlace[node]; taken {
		return claim
	}
	return l.replacing()[node]
}

// InPlaceClaimOn is like ClaimOn, for the claims of holds and in-place rolls alone.
func (l *Locks) InPlaceClaimOn(node string) Claim { return l.inPlace[node] }

// ClaimOn is Locks.ClaimOn, for the locks that the Checker counts.
func (c *Checker) ClaimOn(node string) Claim { return c.locks.ClaimOn(node) }

// ClaimedByOther returns the claim that keeps a roll from working on a node, if there is one.
func (l *Locks) ClaimedByOther(node string, roll *v1alpha1.NodeRoll) (Claim, bool) {
	claim := l.inPlace[node]
	if roll.Spec.InPlace != nil {
		claim = l.ClaimOn(node)
	}
	return claim, claim.Roll != nil && claim.Roll.UID != roll.UID
}

// Stopped returns, in order, the nodes that an action or a holder may have powered off, and those that are
// drained for a stop in place or are returning from one.
func (l *Locks) Stopped() (nodes []string) {
	for node, claim := range l.inPlace {
		if state.HandedOver(claim.Phase) || (claim.Roll.Spec.KeepsDisks() && claim.Phase != v1alpha1.Preparing) {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}
