package capacity

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
	"github.com/replank/replank/internal/storage"
)

// zoneTries is how often in a row the cloud may pick a zone that we cannot use.
const zoneTries = 3

// AssignSuccessor takes a spare machine that suits the target, and returns nil if there is
// none. Spares are alike, so we take the one that is furthest along.
func (p *Pool) AssignSuccessor(rep *v1alpha1.NodeReplacement) *provider.Machine {
	broken := func(m *provider.Machine) bool { return m.State == provider.Failed || m.Outdated != "" }
	var best *provider.Machine
	for _, m := range p.group(rep.Spec.Zone).spare {
		if !p.suits(m, rep) {
			continue
		}
		if !broken(m) && p.deps.Snapshot.NodeOf(m).Available() {
			best = m
			break
		}
		if best == nil || (broken(best) && !broken(m)) {
			best = m
		}
	}
	if best != nil {
		p.recordSuccessor(rep.Spec.Zone, best)
	}
	return best
}

// suits reports whether a spare machine may succeed a target. One in the target's zone may.
// But a cloud that picks the zone never adds to the fullest one. Once we have seen that happen
// several times, a machine in an emptier zone may stand in, which leaves the pool no less balanced.
func (p *Pool) suits(m *provider.Machine, rep *v1alpha1.NodeReplacement) bool {
	zone := rep.Spec.Zone
	if m.Zone == zone || m.Zone == "" || p.group(zone).zone != "" {
		return m.Zone == zone
	}
	fuller := p.stayingIn[zone]+p.withoutSuccessorIn[zone] > max(1, p.stayingIn[m.Zone])
	return fuller && p.withoutSuccessorIn[m.Zone] == 0 && p.ZoneUnobtainable() && !p.boundToZone(rep)
}

// boundToZone reports whether the target has disks that cannot leave its zone.
func (p *Pool) boundToZone(rep *v1alpha1.NodeReplacement) bool {
	snap, node := p.deps.Snapshot, state.NodeName(rep)
	zonal := func(pod *snapshot.Pod) bool { return workload.HasZonalVolume(snap, pod) }
	// If the node is out of service, a disk that is attached to no node may have been detached from it.
	detached := func(v storage.Volume) bool {
		return slices.ContainsFunc(v.Copies, func(c storage.Copy) bool { return c.Node == "" && c.Fate == storage.Kept })
	}
	needsZone := func(system *snapshot.System) bool {
		// A copy that needs a zone to itself can only go to the successor.
		spread := func(v *storage.Volume) bool { return v.OnePerDomain && system.Members[node].Domain != node }
		return len(safety.VolumesWith(system, node, storage.Kept)) > 0 || slices.ContainsFunc(p.deps.Room.WithoutRoom(system, node), spread) ||
			(!snap.Node(node).Available() && slices.ContainsFunc(system.Volumes, detached))
	}
	// Once the node is drained, only its lock on a failure domain shows that it had such disks.
	return slices.ContainsFunc(snap.PodsOn(node), zonal) || slices.ContainsFunc(snap.Storage().Systems, needsZone) || state.HoldsDomain(&rep.Status)
}

// AwaitMachine explains the wait for a new machine. where may be empty.
func (p *Pool) AwaitMachine(where string) *wait.Wait {
	switch surge := p.surge(); {
	case p.AnyRequested():
	case surge > 0 && surge+p.Limits.step > p.Limits.MaxSurge:
		return p.awaitSurge("another machine is needed, and the pool already has %d above its size, with a limit of %d", surge, p.Limits.MaxSurge)
	case p.model.zoneSurgeUsedUp(p, where):
		return p.awaitSurge("another machine is needed in %s, which already has its share of the surge of %d", where, p.Limits.MaxSurge)
	}
	w := wait.For(reason.AwaitingMachine, "waiting for the cloud to make a machine")
	if where != "" {
		w.Message += " in " + where
	}
	if p.cloud.ProvisioningError != "" {
		w.Message += ". It says: " + p.cloud.ProvisioningError
		w.Remedy = "Raise the quota or wait for capacity."
	}
	// After a resize or a resume, the cloud needs a moment to try again.
	retried := wait.Latest(p.roll.Next.ActiveSince.Time, p.Status.ResizedAt).Add(min(time.Minute, p.roll.StepTimeout/2))
	if p.cloud.OutOfQuota && p.AnyRequested() && p.deps.Clock.Passed(retried) {
		w.Reason, w.Remedy, w.Fatal = reason.NoCapacity, remedyForQuota, true
	}
	return w
}

// awaitSurge explains that the surge is used up. That does not time out while the machine that uses it has a deadline
// of its own, or waits for a hold or an in-place roll. The halt would hide the cause, and keep that deadline from passing.
func (p *Pool) awaitSurge(format string, args ...any) *wait.Wait {
	w := wait.For(reason.SurgeUsedUp, format, args...).Advise("One follows once a machine has left. If none can, raise --max-surge.")
	for _, rep := range p.Active {
		switch theirs := rep.Status.Wait; {
		case theirs == nil:
		case state.IsRemoval(rep) && !wait.Queued(theirs.Reason):
			return w.Behind(wait.For(reason.OnHold, "spare %s is still being removed", state.DisplayName(rep)).Advise("%s", w.Remedy))
		case state.WaitsFor(theirs, reason.SuccessorMissing, reason.SuccessorJoining, reason.SuccessorUnhealthy):
			return w.Behind(wait.For(reason.OnHold, "the successor of %s is not in service", state.DisplayName(rep)).Advise("%s", w.Remedy))
		case state.WaitsFor(theirs, reason.AwaitingTurn, reason.OtherDomainOffline) && len(p.deps.Locks.Stopped()) > 0:
			return w.Behind(&wait.Wait{Explanation: theirs.Explanation})
		}
	}
	return w
}

// GroupFull reports whether the zone's group has its own size although a machine that we
// deleted has no successor. Somebody else has then shrunk the group, and none will come.
func (p *Pool) GroupFull(zone string) bool {
	g := p.group(zone)
	settled := p.unshownDeletions == 0 && g.requested+g.undeletedRemovals+len(g.spare) == 0 && p.Writable() == nil
	return settled && g.live >= g.ownSize+g.reserved
}

// Discard gives a spare machine a NodeReplacement, so that it is removed under all the guarantees.
func (p *Pool) Discard(m *provider.Machine, why string) *v1alpha1.NodeReplacement {
	rep := p.roll.NewReplacement(p.Status.Name, m, p.deps.Snapshot.NodeOf(m), why)
	rep.Spec.Surplus = true
	p.deps.Writes.Create = append(p.deps.Writes.Create, rep)
	return rep
}

// discardWrongZone makes room when the surge is used up by machines in zones where no
// replacement is waiting for one, and nothing in flight is about to free any.
func (p *Pool) discardWrongZone() *wait.Wait {
	if len(p.phases) > 0 || p.surgeFreesSoon() || p.anyGroup(func(g *group) bool { return g.requested+g.leaving+g.undeletedRemovals > 0 }) {
		return nil
	}
	for _, g := range p.groups {
		switch spares := withZone(g.spare); {
		case len(spares) == 0 || (g.zone != "" && g.live <= g.ownSize):
		case g.zone != "":
			p.Discard(p.leastUsed(spares, 1)[0], "its surge is needed in another zone")
			return nil
		case p.ZoneUnobtainable():
			return wait.Fatal(reason.WrongZone, "%d times in a row, the cloud made the new machine in a zone with nothing to replace", zoneTries).
				Advise("Check that the cloud has capacity in every zone. It fills the emptiest zones first, so a larger --max-surge reaches the others.")
		default:
			rep := p.Discard(p.leastUsed(spares, 1)[0], "made in a zone with nothing to replace")
			rep.Annotations = map[string]string{v1alpha1.WrongZoneAnnotation: "true"}
		}
	}
	return nil
}

func withZone(machines []*provider.Machine) []*provider.Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *provider.Machine) bool { return m.Zone == "" })
}

// surgeFreesSoon reports whether a replacement that has its successor can be expected to
// delete its old machine without another new machine coming first.
func (p *Pool) surgeFreesSoon() bool {
	proceeds := func(rep *v1alpha1.NodeReplacement) bool {
		// A degraded volume may be waiting for the very machine that the surge is needed for.
		return rep.Status.Method == v1alpha1.Surge && rep.Status.Successor != nil && state.Undoable(rep.Status.Phase) &&
			!state.WaitsForOthers(rep) && !state.WaitsFor(rep.Status.Wait, reason.VolumeDegraded)
	}
	// While storage is evacuating a node that has no successor, and so nowhere to put its
	// copies, it may finish no other move either.
	stallsStorage := func(rep *v1alpha1.NodeReplacement) bool {
		begun := rep.Status.Phase != v1alpha1.Provisioning || slices.ContainsFunc(p.deps.Snapshot.Storage().Systems, func(system *snapshot.System) bool {
			return system.Members[state.NodeName(rep)].MarkedMachine == rep.Spec.Machine
		})
		return rep.Status.Method == v1alpha1.Surge && rep.Status.Successor == nil && begun
	}
	return slices.ContainsFunc(p.Active, proceeds) && !slices.ContainsFunc(p.Active, stallsStorage)
}

// ZoneUnobtainable reports whether the cloud has picked a useless zone several times in a
// row, since any other replacement began or the roll was resumed.
func (p *Pool) ZoneUnobtainable() bool {
	since := p.roll.Next.ActiveSince.Time
	var misses []time.Time
	for _, row := range p.Rows() {
		switch rep := row.Replacement; {
		case rep == nil || len(rep.Status.Steps) == 0:
		case rep.Annotations[v1alpha1.WrongZoneAnnotation] != "":
			misses = append(misses, rep.Status.Steps[0].At.Time)
		default:
			since = wait.Latest(since, &rep.Status.Steps[0].At)
		}
	}
	return len(slices.DeleteFunc(misses, func(t time.Time) bool { return t.Before(since) })) >= zoneTries
}

// leastUsed returns up to n machines to remove. Those that are out of service come first,
// then those of the fullest zone, and within a zone those with the fewest pods.
func (p *Pool) leastUsed(machines []*provider.Machine, n int) []*provider.Machine {
	if n <= 0 {
		return nil
	}
	load := func(m *provider.Machine) int {
		if node := p.deps.Snapshot.NodeOf(m); node.Available() {
			return 1 + len(p.deps.Snapshot.PodsOn(node.Name))
		}
		return 0
	}
	// A machine's rank is the size that its zone would have if it and all the busier machines
	// there stayed. Removing the highest ranks first keeps the zones balanced.
	sorted := slices.SortedStableFunc(slices.Values(machines), func(a, b *provider.Machine) int { return cmp.Compare(load(a), load(b)) })
	rank, inZone := map[*provider.Machine]int{}, maps.Clone(p.stayingIn)
	for _, m := range slices.Backward(sorted) {
		inZone[m.Zone]++
		rank[m] = inZone[m.Zone]
	}
	slices.SortStableFunc(sorted, func(a, b *provider.Machine) int { return cmp.Or(min(load(a), 1)-min(load(b), 1), rank[b]-rank[a]) })
	return sorted[:min(n, len(sorted))]
}
