package safety

import (
	"cmp"
	"slices"
	"time"

	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// MayRemove says whether a drained machine may be deleted with its disks. Storage
// must have been asked since the node was emptied of all but its voters.
func (c *Checker) MayRemove(m Candidate, emptied time.Time) *wait.Wait {
	if w := cmp.Or(c.NotControlPlane(m), c.identified(m), c.Settled(m), c.StorageKnown(emptied)); w != nil {
		return w
	}
	if w := c.NoOrphanedCopy(m); w != nil {
		return w
	}
	for _, system := range c.Systems(m) {
		if w := c.systemSpares(system, m); w != nil {
			return w
		}
	}
	return nil
}

func (c *Checker) systemSpares(system *snapshot.System, m Candidate) *wait.Wait {
	member := system.Members[m.Name]
	if r := member.Refusal; r != nil && !m.Unjudged(system) {
		return wait.On(*r)
	}
	// A degraded volume or an alarm normally blocks every deletion, since it may hide a copy
	// on this machine. An abort may still remove a healthy, empty machine that the roll
	// added, because that only puts storage back as the roll found it.
	unused := m.TakenBack && m.Node != nil && m.Node.Ready && member.Ready && member.WorkLeft == 0 && len(system.VolumesOn(m.Name)) == 0
	if w := cmp.Or(c.volumesSpare(system, m), Alarms(system, m.IgnoredAlarms)); w != nil && !unused {
		return w
	}
	if member.DeletionRefusal != "" && !m.GivesUpAny(system) {
		return wait.For(reason.StorageRefuses, "%s does not let the machine go: %s", system.Name, member.DeletionRefusal).
			Advise("Check the health of %s.", system.Name)
	}
	return c.lockedForRemoval(system, m)
}

// volumesSpare checks volume by volume that each keeps its redundancy without the machine.
// It relies on no overall health status of the system.
func (c *Checker) volumesSpare(system *snapshot.System, m Candidate) *wait.Wait {
	for _, v := range system.VolumesOn(m.Name) {
		switch stranded := Has(v, m.Name, storage.Stranded); {
		case m.GivesUp(system, v):
			if w := c.noMoreThanAccepted(system, v, m); w != nil {
				return w
			}
		case stranded && slices.Contains(m.Replicated, v.PVC):
		case stranded:
			return ExplainUnmovable(v, m.Name)
		case c.Spares(v, m.Name):
			if w := c.noneAboutToStop(system, v, m); w != nil {
				return w
			}
		case m.DrainedByOther && Has(v, m.Name, storage.Rebuilt) && c.locks.holds(system.Name, m.Name):
			// Such a copy is rebuilt only after its pod's eviction, which is left to the drainer if it cannot be ours.
			if w := c.toleratesStop(system, v, m); w != nil {
				return w
			}
		case !m.interrupts(system, v):
			return c.ExplainShortage(system, v, m.Name)
		default:
			// The user has accepted an outage, so the volume may lose its quorum. It must still keep every copy.
			if online, kept := c.Copies(v, m.Name); online+kept < v.Want {
				return c.ExplainShortage(system, v, m.Name)
			}
		}
	}
	// Any degraded volume blocks, because a system may no longer list the copies on a node
	// that it has given up on.
	for _, v := range c.Degraded(system) {
		if !m.GivesUp(system, v) {
			return c.ExplainShortage(system, v, "")
		}
	}
	return nil
}

// noneAboutToStop refuses if the volume spares the machine only by a copy whose node has been let stop in place.
// If the machine holds a lock itself, that node waits for it instead.
func (c *Checker) noneAboutToStop(system *snapshot.System, v *storage.Volume, m Candidate) *wait.Wait {
	if c.locks.holds(system.Name, m.Name) {
		return nil
	}
	online, kept := c.Copies(v, m.Name)
	for _, replica := range v.Copies {
		if replica.Fate == storage.Kept || !c.Online(replica) || !c.locks.holds(system.Name, replica.Node) || !c.locks.ClaimOn(replica.Node).InPlace() {
			continue
		}
		if online--; online+kept < v.Want {
			return c.goesFirst(system, v, replica.Node)
		}
	}
	return nil
}

// noMoreThanAccepted refuses if the user accepted the loss of one copy, and that copy has
// since become the last.
func (c *Checker) noMoreThanAccepted(system *snapshot.System, v *storage.Volume, m Candidate) *wait.Wait {
	loss := c.LossOn(system, v, m.Name)
	if slices.ContainsFunc(m.Accepted, func(accepted Loss) bool { return accepted.Covers(loss) }) {
		return nil
	}
	return c.ExplainShortage(system, v, m.Name)
}

// ExplainUnmovable explains a volume whose copy dies with the node's machine.
func ExplainUnmovable(v *storage.Volume, node string) *wait.Wait {
	w := wait.For(reason.SoleCopy, "%s is on the disks of node %s, and nothing can move it", v.Name, node)
	if v.Remedy != "" {
		return w.Advise("%s", v.Remedy).Offering(v.OffersDataLoss)
	}
	return w.Advise("Move or back up the data and delete the volume, or give it up with --accept-data-loss %s.", node).Offering(true)
}
