package preflight

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

const keepMore = "Keep more machines, or give the volume fewer copies."

// checkRoom checks that a target's copies can move before it has a successor.
func (c *checker) checkRoom(t Target) {
	m := c.consenting(t)
	for _, system := range c.snap.Storage().Systems {
		if v := c.room.Unbuildable(system, t.Name()); v != nil {
			c.block(room.NoRoom(system, v, t.Name()))
		} else {
			c.checkDaemonPlaceable(system, t)
		}
		if volumes := slices.DeleteFunc(c.room.WithoutRoom(system, t.Name()), func(v *storage.Volume) bool { return m.GivesUp(system, v) }); len(volumes) > 0 {
			w := room.NoRoom(system, volumes[0], t.Name())
			if c.roll.Kind.LosesMachines() {
				w.Advise(keepMore)
			}
			c.block(w)
		}
	}
}

// checkDaemonPlaceable checks that the target's storage daemons, such as a Ceph monitor, have another
// node to run on, or can wait for the successor.
func (c *checker) checkDaemonPlaceable(system *snapshot.System, t Target) {
	const surge = "Roll with --max-surge 1, so that the new node comes first."
	shrinks := c.roll.Kind.LosesMachines()
	// This does not apply to a dead node, whose capacity is gone already.
	if why := system.Members[t.Name()].NeedsSurge; why != "" && !shrinks && t.Node.Ready {
		c.block(wait.For(reason.CapacityShrinks, "%s would lose a node's disks before it has others: %s", system.Name, why).Advise(surge))
	}
	u, found := system.Unplaceable[t.Name()]
	if !found || u.CanPrepareNode {
		return
	}
	switch w, label := room.Unplaceable(system, u), c.room.MissingLabel(c.pool(t.Pool), u); {
	case shrinks:
		c.block(w.Advise("Keep more machines, or first add a node that suits it."))
	case u.Fate != storage.Kept:
		c.block(w.Advise(surge))
	case label != "":
		c.block(w.Advise("Not every node of the pool has the label %s. %s Then give it that label.", label, surge))
	default:
		c.warn(wait.For(reason.CopyAwaitsSuccessor, "%s: a daemon with no other node to go to, such as a monitor, is offline from its node's drain until the successor is Ready", system.Name).
			Advise("Make sure that the pool itself gives new nodes the labels that %s selects.", system.Name))
	}
}

// enoughMembersStay objects to a shrink that leaves a volume with more copies than there are members,
// or failure domains, to hold them.
func (c *checker) enoughMembersStay(system *snapshot.System, targets []Target) *wait.Wait {
	hosts, domains := 0, sets.New[string]()
	for name, member := range system.Members {
		if !c.room.Evacuating(name) {
			hosts++
			domains.Insert(member.Domain)
		}
	}
	for _, t := range targets {
		for _, v := range safety.VolumesWith(system, t.Name(), storage.Moved) {
			if (v.Want > hosts || (v.OnePerDomain && v.Want > len(domains))) && !c.consenting(t).GivesUp(system, v) {
				return wait.For(reason.NoRoomForCopies, "%s: too few nodes would be left for the %d copies of %s", system.Name, v.Want, v.Name).Advise(keepMore)
			}
		}
	}
	return nil
}

// enoughNodesStay is the same for disks that outlive their machines. They cannot leave their zone, and
// need as many nodes there as hold them now.
func (c *checker) enoughNodesStay(system *snapshot.System, targets []Target) *wait.Wait {
	zoneOf, staying := map[string]string{}, map[string]int{}
	for node := range c.snap.Nodes() {
		zoneOf[node.Name] = node.Labels[corev1.LabelTopologyZone]
		if !slices.ContainsFunc(targets, func(t Target) bool { return t.Node == node }) {
			staying[zoneOf[node.Name]]++
		}
	}
	for _, t := range targets {
		for _, v := range safety.VolumesWith(system, t.Name(), storage.Kept) {
			if zone, known := zoneOf[t.Name()]; known && !v.Votes && room.HostsIn(zone, v.Copies, zoneOf) > staying[zone] {
				return wait.For(reason.NoRoomForCopies, "%s: %s would be left in %s, too few for the disks of %s there", system.Name, phrase.Count(staying[zone], "node"), t.Machine.Zone, v.Name).
					Advise("Keep more machines, or first add a node in that zone.")
			}
		}
	}
	return nil
}
