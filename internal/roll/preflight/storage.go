package preflight

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/roll/dataloss"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// bindConsents binds the entries of acceptDataLoss to what is at risk on the targets that they name.
func (c *checker) bindConsents(targets []Target) {
	if len(c.roll.Spec.NodeConsents()) == 0 {
		return
	}
	asked := c.roll.CreationTimestamp
	for _, t := range targets {
		// A node that is younger than the roll may have reused the name of the one that was meant.
		meant := t.Node == nil || asked.IsZero() || !t.Node.Created.After(asked.Time)
		c.consents.Bind(t.Machine.ID, c.candidate(t), c.surges(t), func(safety.Loss) bool { return meant })
	}
}

// consenting describes a target to package safety, with the losses that the user has accepted.
func (c *checker) consenting(t Target) safety.Candidate {
	m := c.candidate(t)
	if len(dataloss.Shown(c.roll, t.Machine.ID)) > 0 {
		m.Accepted = c.consents.Accepted(t.Machine.ID, m, c.surges(t))
	}
	return m
}

// blockOnLoss is block for a loss that the user may accept. The plan lists all that a consent would
// cover, so its remedy needs a code only if the bare name has been used already.
func (c *checker) blockOnLoss(t Target, w *wait.Wait) {
	if entries := c.roll.Spec.NodeConsents(); w != nil && (slices.Contains(entries, t.Name()) || slices.Contains(entries, t.Machine.ID)) {
		w.Remedy = dataloss.WithCode(w.Remedy, t.Machine.ID, t.Name(), c.consents.AtRisk(c.candidate(t), c.surges(t)))
	}
	c.block(w)
}

func (c *checker) checkStorage(targets []Target) {
	c.block(c.safety.StorageKnown(time.Time{}))
	for _, t := range targets {
		m := c.consenting(t)
		for _, loss := range m.Accepted {
			if m.InPlace {
				c.warn(wait.For(reason.OutageAccepted, "accepted while node %s is down: %s", t.Name(), loss))
			} else {
				c.warn(wait.For(reason.DataLossAccepted, "given up with node %s: %s", t.Name(), loss))
			}
		}
		c.blockOnLoss(t, c.safety.NoOrphanedCopy(m))
	}
	systems, remote := c.snap.Storage().Systems, c.roll.Spec.Policy.RemoteStorage
	for _, name := range remote {
		if !slices.ContainsFunc(systems, func(system *snapshot.System) bool { return slices.Contains(system.RemoteNames, name) }) {
			c.warn(wait.For(reason.UnusedOverride, "--remote-storage names %s, which needs no declaration or has no volumes here", name))
		}
	}
	deadTarget := slices.ContainsFunc(targets, func(t Target) bool { return t.Node != nil && !t.Node.Ready })
	for _, system := range systems {
		if system.DeclaredRemote(remote) {
			continue
		}
		c.add(system.Notices...)
		members := slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { _, is := system.Members[t.Name()]; return !is })
		if len(members) > 0 {
			c.checkMembers(system, members, deadTarget)
		}
	}
}

func (c *checker) checkMembers(system *snapshot.System, members []Target, deadTarget bool) {
	if c.roll.Kind.KeepsDisks() {
		for _, t := range members {
			c.checkStoppedMember(system, t)
		}
		if slices.ContainsFunc(members, func(t Target) bool { return slices.Contains(c.safety.ToLock(c.candidate(t)), system) }) {
			c.checkHealth(system, deadTarget)
		}
		return
	}
	for _, t := range members {
		c.checkMember(system, t, deadTarget)
	}
	c.add(system.Findings...)
	c.checkHealth(system, deadTarget)
	c.block(c.allCanBeDrained(system, members))
}

// allCanBeDrained objects to deleting a pool as a whole, if storage would not let all its nodes be
// drained at the same time.
func (c *checker) allCanBeDrained(system *snapshot.System, targets []Target) *wait.Wait {
	domains := sets.New[string]()
	for _, t := range targets {
		if member := system.Members[t.Name()]; c.roll.Kind.DrainsPool() && member.BlocksOtherDomains != "" && domains.Insert(member.Domain).Len() > 1 {
			return wait.For(reason.NeverAllDrained, "pool %s is deleted only once all its nodes are drained, and in %s, %s", t.Pool, system.Name, member.BlocksOtherDomains).
				Advise("Replace its machines in place with `replank roll %s`. Or add another pool, and give this one a size of 0 in its WorkerPool: a shrink deletes each machine once it is drained.", t.Pool)
		}
	}
	return nil
}

// checkHealth reports a system's alarms and degraded volumes. If another roll has copies offline
// there, those are that roll's to wait out, and this one only has to take its turn.
func (c *checker) checkHealth(system *snapshot.System, deadTarget bool) {
	if nodes := c.locks.Offline(system.Name); len(nodes) > 0 {
		c.warn(wait.For(reason.OtherDomainOffline, "another roll has copies of %s offline in failure domain %s, so the two will take turns", system.Name, c.locks.Domain(system.Name, nodes[0])))
		return
	}
	c.block(safety.Alarms(system, c.roll.Spec.Policy.IgnoreHealthChecks))
	var healing []string
	for i := range system.Volumes {
		v := &system.Volumes[i]
		switch online, _ := c.safety.Copies(v, ""); {
		case online >= v.Want || (online == 0 && !c.safety.Returning(v)):
		// A dead target may be why a volume is stuck, even if the volume no longer lists a copy
		// there. Replacing that target may then be the cure, so it does not block.
		case v.Stuck != "" && !deadTarget:
			c.block(c.safety.ExplainShortage(system, v, ""))
		default:
			healing = append(healing, v.Name)
		}
	}
	if len(healing) > 0 && c.roll.Kind.KeepsDisks() {
		c.warn(wait.For(reason.VolumeDegraded, "%s: no node with a copy is stopped until these have all their copies again: %s", system.Name, phrase.Some(healing)))
	} else if len(healing) > 0 {
		c.warn(wait.For(reason.VolumeDegraded, "%s: no machine is deleted until these have all their copies again: %s", system.Name, phrase.Some(healing)))
	}
}

func (c *checker) checkMember(system *snapshot.System, t Target, deadTarget bool) {
	m := c.consenting(t)
	member := system.Members[m.Name]
	if member.Refusal != nil && !m.Unjudged(system) {
		c.blockOnLoss(t, wait.On(*member.Refusal))
	}
	if c.roll.Kind != state.Rolling && system.Members[t.Name()].NeedsHandover {
		c.block(room.NoSuccessor(system, t.Name()))
	}
	c.add(room.DrainBlockers(system, m)...)
	if !c.roll.Kind.LosesMachines() {
		c.add(member.SuccessorWarnings...)
	}
	for _, v := range system.VolumesOn(m.Name) {
		online, kept := c.safety.Copies(v, "")
		left, noQuorum := dataloss.QuorumWithout(v, m.Name)
		switch stranded := safety.Has(v, m.Name, storage.Stranded); {
		case room.DrainGuard(v, m.Name, false) != nil, m.GivesUp(system, v):
			// These have been reported already, as a drain blocker or as an accepted loss.
		case stranded && dataloss.ReplicatedByApp(c.roll.Spec.Policy, v):
			c.warn(wait.For(reason.ReplicatedClaim, "PersistentVolumeClaim %s is deleted with node %s, and its application is trusted to rebuild it", v.PVC, m.Name))
		case stranded:
			c.blockOnLoss(t, safety.ExplainUnmovable(v, m.Name))
		case online+kept == 0:
			c.checkUnreadable(system, v, t, deadTarget)
		case noQuorum && !slices.Contains(m.Accepted, safety.ServiceLoss(system, v)):
			c.blockOnLoss(t, safety.ExplainNoQuorum(system, v, m.Name, left))
		}
	}
}

// checkUnreadable deals with a volume of which no copy is known to be healthy. A volume looks like
// that while it is attached to a dead node, and draining that node then frees it, so in that case it is
// only a warning. No node with one of its copies is deleted without proof all the same.
func (c *checker) checkUnreadable(system *snapshot.System, v *storage.Volume, t Target, deadTarget bool) {
	if deadTarget && slices.ContainsFunc(v.Copies, func(replica storage.Copy) bool { return c.snap.Node(replica.Node).Available() }) {
		c.warn(wait.For(reason.VolumeUnreadable, "%s: no copy of %s is known to be healthy. Unless draining the dead node fixes that, the roll halts", system.Name, v.Name))
		return
	}
	c.blockOnLoss(t, wait.For(reason.VolumeUnreadable, "%s: %s has no healthy copy, and what is left of it may be on node %s", system.Name, v.Name, t.Name()).
		Advise("%s Or give it up with --accept-data-loss %s.", cmp.Or(v.Stuck, "Salvage or delete the volume."), t.Name()))
}
