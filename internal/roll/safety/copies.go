package safety

import (
	"slices"

	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// Online reports whether a copy can be relied on.
func (c *Checker) Online(replica storage.Copy) bool {
	if !replica.Healthy || replica.Node == "" {
		return replica.Healthy
	}
	node := c.snap.Node(replica.Node)
	return node != nil && node.Ready && !c.locks.deleting[replica.Node]
}

// Copies counts a volume's copies as they would be without a node: those that are
// online, and those that are not but whose disks outlive their machines.
func (c *Checker) Copies(v *storage.Volume, without string) (online, kept int) {
	for _, replica := range v.Copies {
		switch {
		case c.Online(replica) && (without == "" || replica.Node != without):
			online++
		case replica.Fate == storage.Kept:
			kept++
		}
	}
	return online, kept
}

// Spares reports whether a volume would keep its full redundancy and its quorum without a node.
func (c *Checker) Spares(v *storage.Volume, node string) bool {
	online, kept := c.Copies(v, node)
	return online+kept >= v.Want && online >= v.Quorum
}

// Returning reports whether the volume has a disk that outlives its machine, and that is
// either attached to no node or on a Ready one. It is false for a volume without a quorum,
// such as a ZFS pool, because the replacement that moves those disks waits for them itself.
func (c *Checker) Returning(v *storage.Volume) bool {
	return v.Quorum > 0 && slices.ContainsFunc(v.Copies, func(replica storage.Copy) bool {
		node := c.snap.Node(replica.Node)
		return replica.Fate == storage.Kept && (replica.Node == "" || (node != nil && node.Ready))
	})
}

// Degraded returns the volumes that lack a copy, except those that scan leaves out. A copy
// that is offline still counts if its disk outlives its machine.
func (c *Checker) Degraded(system *snapshot.System) []*storage.Volume {
	return c.scan(system, true)
}

// Short is like Degraded, but counts only the copies that are online.
func (c *Checker) Short(system *snapshot.System) []*storage.Volume { return c.scan(system, false) }

type scan struct {
	system    string
	countKept bool
}

// scan finds the volumes that are short of copies. It leaves out a volume that has no
// copy online and none on its way back. Only removing a node that holds one of its copies
// could make that worse, and volumesSpare checks those nodes separately.
func (c *Checker) scan(system *snapshot.System, countKept bool) []*storage.Volume {
	key := scan{system.Name, countKept}
	short, done := c.degraded[key]
	if done {
		return short
	}
	for i := range system.Volumes {
		v := &system.Volumes[i]
		online, kept := c.Copies(v, "")
		if !countKept {
			kept = 0
		}
		if online+kept < v.Want && (online > 0 || c.Returning(v) || reportedHealthy(v)) {
			short = append(short, v)
		}
	}
	c.degraded[key] = short
	return short
}

// reportedHealthy reports whether storage says that a copy of a replicated volume is healthy.
// If that copy's node is NotReady, it has only just become so, and the volume may recover.
func reportedHealthy(v *storage.Volume) bool {
	return v.Want > 1 && slices.ContainsFunc(v.Copies, func(replica storage.Copy) bool { return replica.Healthy })
}

// ExplainShortage explains a volume that lacks copies, or would without a node.
func (c *Checker) ExplainShortage(system *snapshot.System, v *storage.Volume, without string) *wait.Wait {
	online, _ := c.Copies(v, without)
	w := wait.For(reason.VolumeDegraded, "%s: %s has %d of %d copies", system.Name, v.Name, online, v.Want)
	if without != "" {
		w.Message += " without this node"
	}
	if v.Stuck != "" {
		return w.Advise("%s", v.Stuck).Offering(v.OffersDataLoss)
	}
	return w.Advise("Let %s rebuild it. If it does not, check that it has room and a node to rebuild on.", system.Name)
}

// Has reports whether the volume has a copy on the node with one of the fates.
func Has(v *storage.Volume, node string, fates ...storage.Fate) bool {
	return slices.ContainsFunc(v.Copies, func(replica storage.Copy) bool { return replica.Node == node && slices.Contains(fates, replica.Fate) })
}

// VolumesWith returns the volumes that have a copy with the given fate on the node.
func VolumesWith(system *snapshot.System, node string, fate storage.Fate) (volumes []*storage.Volume) {
	for _, v := range system.VolumesOn(node) {
		if Has(v, node, fate) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}
