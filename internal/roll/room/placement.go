package room

import (
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// WithoutRoom returns the volumes whose copy has to be moved off the node, and fits on
// none of the present members. Volumes with the fewest copies are given room first, since
// they have the most to lose.
func (t *Tracker) WithoutRoom(system *snapshot.System, node string) (volumes []*storage.Volume) {
	if len(system.VolumesOn(node)) == 0 {
		return nil
	}
	members := slices.Sorted(maps.Keys(system.Members))
	taken := reservations{}
	for _, v := range slices.SortedStableFunc(slices.Values(system.VolumesOn(node)), func(a, b *storage.Volume) int { return a.Want - b.Want }) {
		if !safety.Has(v, node, storage.Moved) || t.movedAlready(v, node) || onlyFailedCopyOn(v, node) {
			continue
		}
		if !t.reserveOnAny(members, taken, system, v, node) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// Rebuildable reports whether a volume that has lost its copy on the node is getting
// another, or could get one.
func (t *Tracker) Rebuildable(system *snapshot.System, v *storage.Volume, node string) bool {
	return t.movedAlready(v, node) || t.reserveOnAny(slices.Collect(maps.Keys(system.Members)), reservations{}, system, v, node)
}

// reserveOnAny takes room for a copy on the first of the hosts that can have it.
func (t *Tracker) reserveOnAny(hosts []string, taken reservations, system *snapshot.System, v *storage.Volume, leaving string) bool {
	for _, host := range hosts {
		member := system.Members[host]
		if member.Ready && member.Accepts && !t.work().evacuating[host] && t.eligible(system, v, host, leaving) && taken.reserve(host, member, v) {
			return true
		}
	}
	return false
}

// onlyFailedCopyOn reports whether a volume has all its healthy copies on other nodes.
// The failed one on this node then needs no room.
func onlyFailedCopyOn(v *storage.Volume, node string) bool {
	healthy := 0
	for _, c := range v.Copies {
		switch {
		case c.Healthy && c.Node == node:
			return false
		case c.Healthy:
			healthy++
		}
	}
	return healthy >= v.Want
}

// reservations holds the room that a trial placement has taken on each disk.
type reservations map[diskOf]struct{ size, used int64 }

type diskOf struct {
	node  string
	index int
}

// reserve takes room for one copy on the first of a member's disks that has it.
func (r reservations) reserve(node string, member storage.Member, v *storage.Volume) bool {
	disks := member.Disks
	if len(disks) == 0 {
		disks = []storage.Disk{{Free: member.Free, Unused: math.MaxInt64, Classes: []string{v.Class}}}
	}
	for i, disk := range disks {
		taken := r[diskOf{node, i}]
		taken.size, taken.used = taken.size+v.Size, taken.used+v.Used
		if taken.size <= disk.Free && taken.used <= disk.Unused && slices.Contains(disk.Classes, v.Class) {
			r[diskOf{node, i}] = taken
			return true
		}
	}
	return false
}

// movedAlready reports whether the volume has enough copies on nodes that stay, counting
// those that are still being built.
func (t *Tracker) movedAlready(v *storage.Volume, node string) bool {
	elsewhere := 0
	for i, c := range v.Copies {
		// Two copies under one node name count once. One of them was on an earlier machine
		// with that name.
		twice := c.Node != "" && slices.ContainsFunc(v.Copies[:i], func(other storage.Copy) bool { return other.Node == c.Node })
		if c.Node != node && !twice && (c.Node == "" || t.snap.Node(c.Node).Available()) && !t.work().evacuating[c.Node] {
			elsewhere++
		}
	}
	return elsewhere >= v.Want
}

// eligible reports whether a host is in service and has no copy of the volume. For a volume
// with one copy per failure domain, the host's domain must have none either.
func (t *Tracker) eligible(system *snapshot.System, v *storage.Volume, host, leaving string) bool {
	member, known := system.Members[host]
	if !t.snap.Node(host).Available() || t.locks.Deleting(host) || (v.OnePerDomain && !known) {
		return false
	}
	return !slices.ContainsFunc(v.Copies, func(c storage.Copy) bool {
		return c.Node == host || (v.OnePerDomain && c.Node != leaving && t.safety.Online(c) && system.Members[c.Node].Domain == member.Domain)
	})
}

// Unbuildable finds a volume whose copy on the node the system would have to rebuild
// after the drain, with no node to do that on. Any node will do, member or not.
func (t *Tracker) Unbuildable(system *snapshot.System, node string) *storage.Volume {
	return t.unbuildableOn(system, node, func(string) bool { return true })
}

func (t *Tracker) unbuildableOn(system *snapshot.System, node string, allowed func(host string) bool) *storage.Volume {
	placeable := func(v *storage.Volume) bool {
		for host := range t.snap.Nodes() {
			if allowed(host.Name) && (v.Hosts == nil || slices.Contains(v.Hosts, host.Name)) && t.eligible(system, v, host.Name, node) {
				return true
			}
		}
		return false
	}
	for _, v := range system.VolumesOn(node) {
		if safety.Has(v, node, storage.Rebuilt) && !t.movedAlready(v, node) && !placeable(v) {
			return v
		}
	}
	return nil
}

// HostsIn counts the nodes of one zone that hold a copy of the volume on a disk which
// outlives its machine. Only the nodes in zoneOf count.
func HostsIn(zone string, copies []storage.Copy, zoneOf map[string]string) int {
	hosts := sets.New[string]()
	for _, c := range copies {
		if theirs, known := zoneOf[c.Node]; known && theirs == zone && c.Fate == storage.Kept {
			hosts.Insert(c.Node)
		}
	}
	return hosts.Len()
}
