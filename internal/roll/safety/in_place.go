package safety

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// This file applies the guarantee "One domain" to a node that keeps its disks. Nothing is moved first, so
// every copy on the node goes offline, whatever would become of it in a replacement.

// StopBlockers lists what keeps a node from being stopped in place, whenever that is tried.
func StopBlockers(system *snapshot.System, m Candidate) (blockers []*wait.Wait) {
	member := system.Members[m.Name]
	if r := member.Refusal; r != nil && !member.RefusesOnlyRemoval {
		w := wait.For(r.Reason, "%s", r.Message).Advise("replank stops no node for a storage system that it cannot judge.")
		if len(system.RemoteNames) > 0 {
			w.Advise("If it keeps no data on the nodes, pass --remote-storage %s.", system.RemoteNames[0])
		} else if r.Reason != reason.StorageUnjudged && !r.OffersDataLoss {
			w.Remedy = r.Remedy
		}
		blockers = append(blockers, w)
	}
	if member.QuorumUnknown != "" && !m.QuorumChecked {
		blockers = append(blockers, quorumUnknown(m.Name, member.QuorumUnknown))
	}
	for _, f := range member.StopFindings {
		if f.Severity == finding.Blocker {
			blockers = append(blockers, wait.On(f))
		}
	}
	return blockers
}

func (c *Checker) mayLockInPlace(m Candidate) *wait.Wait {
	if w := c.ControlPlaneJudged(m); w != nil {
		return w
	}
	for _, system := range c.Systems(m) {
		if blockers := StopBlockers(system, m); len(blockers) > 0 {
			return blockers[0]
		}
	}
	for _, system := range c.ToLock(m) {
		if w := cmp.Or(c.Alone(system, m.Name, system.Members[m.Name].Domain), Alarms(system, m.IgnoredAlarms), c.othersServe(system, m)); w != nil {
			return w
		}
		for _, v := range system.VolumesOn(m.Name) {
			if !v.Local {
				if w := c.toleratesStop(system, v, m); w != nil {
					return w
				}
			}
		}
	}
	return nil
}

// stopsCopies reports whether a stop in place needs the node's failure domain. Some systems list no copy on a
// node whose daemons are down. Such a node needs the domain too, since it may come back and stop again. It
// does not if it was seen in service without copies, and its own drain has stopped the daemons since.
func (c *Checker) stopsCopies(system *snapshot.System, m Candidate) bool {
	node, member := m.Name, system.Members[m.Name]
	return c.locks.holds(system.Name, node) || (!member.Ready && !member.ObserveOnly && !slices.Contains(m.Served, system.Name)) ||
		slices.ContainsFunc(system.VolumesOn(node), func(v *storage.Volume) bool { return !v.Local })
}

// othersServe requires full redundancy before the first node of a failure domain stops. After that, and for
// a node whose daemons are down already, it refuses if a volume lacks a copy that the nodes of that domain do
// not explain, or has stopped serving.
func (c *Checker) othersServe(system *snapshot.System, m Candidate) *wait.Wait {
	if len(c.locks.offline[system.Name]) == 0 && system.Members[m.Name].Ready {
		return c.Whole(system, "")
	}
	downElsewhere := func(replica storage.Copy) bool {
		if replica.Node == "" || replica.Node == m.Name || c.locks.holds(system.Name, replica.Node) || c.Online(replica) {
			return false
		}
		// An unhealthy copy on a node that is in service is one that the system is building.
		node := c.snap.Node(replica.Node)
		return node == nil || !node.Ready || !system.Members[replica.Node].Ready
	}
	for _, v := range c.Short(system) {
		online, _ := c.Copies(v, "")
		// A system may go on listing a dead node's copy that it has rebuilt since.
		explained := online
		for _, replica := range v.Copies {
			if !c.Online(replica) && (replica.Node == m.Name || c.locks.holds(system.Name, replica.Node)) {
				explained++
			}
		}
		if !v.Local && ((explained < v.Want && slices.ContainsFunc(v.Copies, downElsewhere)) || (online < v.Quorum && !m.interrupts(system, v))) {
			return c.ExplainShortage(system, v, "")
		}
	}
	return nil
}

// NeedsNode reports whether a volume cannot serve while the node is stopped, even if all its other copies
// are healthy.
func NeedsNode(v *storage.Volume, node string) bool { return leftWithout(v, node) < v.Quorum }

// soleDisk reports whether a volume's Quorum is 0 only because its owner accepts an outage for the handover of
// its disks. That does not cover a stop in place.
func soleDisk(system *snapshot.System, v *storage.Volume, node string) bool {
	return v.Quorum == 0 && system.Members[node].NeedsHandover
}

func leftWithout(v *storage.Volume, node string) int {
	// A system may go on listing a dead node's copy that it has rebuilt since. That one will never serve.
	here, elsewhere := 0, 0
	for _, replica := range v.Copies {
		if replica.Node == node {
			here++
		} else if replica.Healthy {
			elsewhere++
		}
	}
	if surplus := len(v.Copies) - v.Want; surplus > 0 && here > 1 {
		// The dead one may be listed under this node's name, if that was reused.
		here = max(1, here-surplus)
	}
	return max(v.Want-here, elsewhere)
}

// Outages returns the volumes that would stop serving pods on other nodes while the node is stopped.
func Outages(system *snapshot.System, node string) []*storage.Volume {
	return slices.DeleteFunc(slices.Clone(system.VolumesOn(node)), func(v *storage.Volume) bool {
		return v.Local || v.Unused || (!NeedsNode(v, node) && !soleDisk(system, v, node))
	})
}

// ExplainOutage explains one of the Outages.
func ExplainOutage(system *snapshot.System, v *storage.Volume, node string) *wait.Wait {
	return wait.For(reason.QuorumAtRisk, "%s: %s stops serving while node %s is down, since it has %d of the %d copies that it needs elsewhere", system.Name, v.Name, node, leftWithout(v, node), max(v.Quorum, 1)).
		Advise("Give it more copies, or pass --accept-outage %s. No data is lost by that.", node).Offering(true)
}

// acceptsOutageIn reports whether the user has accepted the outage of any volume of the system.
func (m Candidate) acceptsOutageIn(system *snapshot.System) bool {
	return slices.ContainsFunc(m.Accepted, func(l Loss) bool { return strings.HasPrefix(string(l), system.Name+": ") })
}
