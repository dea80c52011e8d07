package safety

import (
	"cmp"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// MayStop says whether a node may be drained now. A node whose copies would go
// offline must hold its failure domain, and storage must have agreed since.
func (c *Checker) MayStop(m Candidate) *wait.Wait {
	if w := c.MayLock(m); w != nil {
		return w
	}
	for _, system := range c.ToLock(m) {
		if w := c.confirmed(system, m); w != nil {
			return w
		}
	}
	return nil
}

// MayLock says whether a node may take the failure domains that MayStop requires.
func (c *Checker) MayLock(m Candidate) *wait.Wait {
	if m.InPlace {
		return c.mayLockInPlace(m)
	}
	if w := cmp.Or(c.NotControlPlane(m), c.Settled(m)); w != nil {
		return w
	}
	for _, system := range c.ToLock(m) {
		if w := cmp.Or(Alarms(system, m.IgnoredAlarms), c.domainFree(system, m)); w != nil {
			return w
		}
	}
	return nil
}

// ToLock returns the systems in which stopping the node takes a copy offline. A dead
// node that is to be removed has none left to take.
func (c *Checker) ToLock(m Candidate) []*snapshot.System {
	if m.InPlace {
		return slices.DeleteFunc(c.Systems(m), func(system *snapshot.System) bool { return !c.stopsCopies(system, m) })
	}
	if c.Dead(m) {
		return nil
	}
	// A copy that is unhealthy at present may be on its way back.
	stops := func(v *storage.Volume) bool {
		return !Has(v, m.Name, storage.Stranded) && (Has(v, m.Name, storage.Kept, storage.Rebuilt) ||
			slices.ContainsFunc(v.Copies, func(replica storage.Copy) bool { return replica.Node == m.Name && c.Online(replica) }))
	}
	return slices.DeleteFunc(c.Systems(m), func(system *snapshot.System) bool { return !slices.ContainsFunc(system.VolumesOn(m.Name), stops) })
}

// Whole says whether every volume of the system has all its copies online, except those that scan leaves out. The
// vote of the node that is leaving for good, if one is named, is not missed.
func (c *Checker) Whole(system *snapshot.System, leaving string) *wait.Wait {
	for _, v := range c.Short(system) {
		if online, _ := c.Copies(v, leaving); !v.Votes || leaving == "" || !Has(v, leaving, storage.Kept) || online < max(v.Want-1, v.Quorum) {
			return c.ExplainShortage(system, v, "")
		}
	}
	return nil
}

// Alone refuses while another node holds the lock on a different failure domain of the system.
func (c *Checker) Alone(system *snapshot.System, node, domain string) *wait.Wait {
	for _, other := range c.locks.Offline(system.Name) {
		if theirs := c.locks.Domain(system.Name, other); other != node && theirs != domain {
			return wait.For(reason.OtherDomainOffline, "%s has copies offline in failure domain %s, on node %s", system.Name, theirs, other).
				Advise("%s", c.locks.ClaimOn(other).remedy(other))
		}
	}
	return nil
}

func (c *Checker) domainFree(system *snapshot.System, m Candidate) *wait.Wait {
	if w := cmp.Or(c.Alone(system, m.Name, system.Members[m.Name].Domain), c.noneLeftInTransit(system, m), c.noneJustLost(system, m)); w != nil {
		return w
	}
	if len(c.locks.offline[system.Name]) == 0 {
		if w := c.Whole(system, ""); w != nil {
			return w
		}
	}
	// Holding one domain is not enough, since a volume may have two copies in it.
	for _, v := range system.VolumesOn(m.Name) {
		if !Has(v, m.Name, storage.Stranded) {
			if w := c.toleratesStop(system, v, m); w != nil {
				return w
			}
		}
	}
	return nil
}

// noneLeftInTransit refuses while disks of another failure domain, which we released for a move to a new
// machine, have not arrived there. No lock shows this if a skip or an abort has ended their replacement.
func (c *Checker) noneLeftInTransit(system *snapshot.System, m Candidate) *wait.Wait {
	first := ""
	for name, member := range system.Members {
		if member.NeedsHandover && member.DisksReleased && member.MarkedMachine != "" && member.Domain != system.Members[m.Name].Domain && (first == "" || name < first) {
			first = name
		}
	}
	if first == "" {
		return nil
	}
	return wait.For(reason.VolumeDegraded, "%s: the disks of node %s are still offline: %s", system.Name, first, system.Members[first].HandoverWait).
		Advise("An earlier roll released them, and ended before they had a new node. Finish their move by hand.")
}

// noneJustLost refuses while a node of another domain, with disks that are carried from
// machine to machine, is NotReady and may return. Those disks hold single copies, so
// their volumes never show as degraded.
func (c *Checker) noneJustLost(system *snapshot.System, m Candidate) *wait.Wait {
	first := ""
	for name, member := range system.Members {
		node := c.snap.Node(name)
		silent := member.NeedsHandover && node != nil && !node.Ready && c.now.Sub(node.ReadyChanged) < m.DeadAfter
		if silent && member.Domain != system.Members[m.Name].Domain && len(system.VolumesOn(name)) > 0 && (first == "" || name < first) {
			first = name
		}
	}
	if first == "" {
		return nil
	}
	w := wait.For(reason.NodeNotReady, "%s has disks in failure domain %s on node %s, which is NotReady", system.Name, system.Members[first].Domain, first).Advise("Repair that node.")
	w.Until = c.snap.Node(first).ReadyChanged.Add(m.DeadAfter)
	return w
}

// toleratesStop lets a volume's copies on the candidate go offline, if all its other
// copies are online and make a quorum.
func (c *Checker) toleratesStop(system *snapshot.System, v *storage.Volume, m Candidate) *wait.Wait {
	here, elsewhere := 0, 0
	for _, replica := range v.Copies {
		switch {
		case replica.Node == m.Name:
			here++
		case c.locks.holds(system.Name, replica.Node), c.aboutToBeRemoved(replica.Node):
			return c.goesFirst(system, v, replica.Node)
		case c.Online(replica):
			elsewhere++
		}
	}
	// If a volume has no copy online and the user has accepted its loss, we do not wait for its copies.
	if online, _ := c.Copies(v, ""); here+elsewhere < v.Want && (online > 0 || !m.GivesUp(system, v)) {
		return c.ExplainShortage(system, v, "")
	}
	// Once a copy has been moved to the candidate, the system may drop its source at any moment.
	leaving := func(replica storage.Copy) bool {
		return replica.Node != m.Name && c.Online(replica) && system.Members[replica.Node].Evacuating
	}
	if at := slices.IndexFunc(v.Copies, leaving); m.InPlace && at >= 0 && elsewhere >= v.Quorum && max(v.Want-here, 0) < v.Quorum && !m.interrupts(system, v) {
		return wait.For(reason.OtherDomainOffline, "%s: %s is first being moved off node %s", system.Name, v.Name, v.Copies[at].Node).
			Advise("If no roll is at work on that node, finish or cancel its evacuation in %s.", system.Name)
	}
	switch {
	case m.InPlace && soleDisk(system, v, m.Name) && !m.interrupts(system, v):
		return ExplainOutage(system, v, m.Name)
	case elsewhere >= v.Quorum || m.interrupts(system, v):
		return nil
	case !m.InPlace:
		return ExplainNoQuorum(system, v, m.Name, elsewhere)
	case !NeedsNode(v, m.Name):
		return c.ExplainShortage(system, v, m.Name)
	case !v.Unused:
		return ExplainOutage(system, v, m.Name)
	}
	return nil
}

// aboutToBeRemoved reports whether another tool has been told that it may remove a node, and has not yet. That cannot
// be taken back once the node is drained, so the other copies that the answer counted on have to stay online.
func (c *Checker) aboutToBeRemoved(node string) bool {
	claim := c.locks.ClaimOn(node)
	return claim.Phase == v1alpha1.Held && claim.Roll.DrainedByOther() && !claim.Roll.Spec.KeepsDisks() && c.snap.Node(node) != nil
}

// goesFirst explains that a volume's copy on another node goes offline first.
func (c *Checker) goesFirst(system *snapshot.System, v *storage.Volume, node string) *wait.Wait {
	return wait.For(reason.OtherDomainOffline, "%s: %s also has a copy on node %s, which goes first", system.Name, v.Name, node).
		Advise("%s", c.locks.ClaimOn(node).remedy(node))
}

// ExplainNoQuorum explains a volume that stops serving with only so many copies left.
func ExplainNoQuorum(system *snapshot.System, v *storage.Volume, node string, left int) *wait.Wait {
	return wait.For(reason.QuorumAtRisk, "%s: without node %s, %s has %d of the %d copies that it needs to serve", system.Name, node, v.Name, left, v.Quorum).
		Advise("Give it more copies, or accept the outage with --accept-data-loss %s.", node).Offering(true)
}

// confirmed requires the system's own answer about all the nodes that hold a lock,
// from a read that began after this node took its lock.
func (c *Checker) confirmed(system *snapshot.System, m Candidate) *wait.Wait {
	lock, held := c.locks.offline[system.Name][m.Name]
	if !held {
		return notLocked(system, m)
	}
	if w := c.StorageKnown(lock.since); w != nil {
		return w
	}
	if !slices.Contains(c.snap.Storage().Stopping, m.Name) {
		return c.StorageKnown(c.now)
	}
	// The system gives one answer for all its volumes, and would refuse an outage that the
	// user has accepted. In that case we rely on domainFree, which has judged each volume.
	if system.StopRefusal != "" && !m.interruptsAny(system) {
		return wait.For(reason.StorageRefuses, "%s does not let the node stop: %s", system.Name, system.StopRefusal).Advise("Check the health of %s.", system.Name)
	}
	return nil
}

// lockedForRemoval requires the lock on the failure domain if the deletion takes offline a disk that
// outlives the machine. The node may have had no such disk when it was drained, and so hold no lock.
// It also checks that the volume can still do without that disk, since another domain may have failed.
func (c *Checker) lockedForRemoval(system *snapshot.System, m Candidate) *wait.Wait {
	if c.Dead(m) {
		return nil
	}
	for _, v := range system.VolumesOn(m.Name) {
		serves := func(replica storage.Copy) bool { return replica.Node == m.Name && c.Online(replica) }
		switch {
		case !Has(v, m.Name, storage.Kept) || m.GivesUp(system, v):
		case !c.locks.holds(system.Name, m.Name):
			return notLocked(system, m)
		case slices.ContainsFunc(v.Copies, serves):
			if w := c.toleratesStop(system, v, m); w != nil {
				return w
			}
		}
	}
	return nil
}

func notLocked(system *snapshot.System, m Candidate) *wait.Wait {
	return wait.For(reason.NotLocked, "node %s has copies in %s, and does not hold its failure domain", m.Name, system.Name).
		Advise("It takes the domain when that is free.")
}
