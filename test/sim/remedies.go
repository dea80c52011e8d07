package sim

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/storage"
)

// This file holds the remedies that a halt's message suggests for a lack of room. Each one
// acts only if room is really lacking, and reports whether it acted. The roll is then resumed,
// and must still finish.

// raiseSurge raises maxSurge if it is used up by a machine that cannot be removed, because its
// copies or pods have nowhere to go.
func (w *world) raiseSurge(r *roll, f *v1alpha1.Failure) bool {
	stuck := w.lacksRoomForCopies() || w.diskUnattached() || !slices.ContainsFunc(w.machines, (*machine).available)
	for _, rep := range r.replacements {
		p := w.pool(rep.Spec.Pool)
		// replank may count the surge higher than it is, by the size's margin of error.
		surge := w.surge(p) + p.sizeMargin()
		if g := w.machine(rep.Spec.Machine).group; p.ibm {
			// All zones grow together, so each zone gets only its share of the surge.
			surge = max(surge, (len(w.liveIn(g))-g.own)*len(p.zones))
		}
		// A replacement without surge may have relied on room that a dead node took back when
		// it recovered.
		crowdedOut := rep.Status.Method == v1alpha1.DeleteFirst && rep.Status.Phase == v1alpha1.Copying && !r.withoutSurge() &&
			slices.ContainsFunc(w.machines, func(m *machine) bool { return m.up && !m.harmedAt.IsZero() })
		// A spare that the person has skipped uses its part of the surge for good.
		kept := f.Reason == "SurgeUsedUp" && rep.Spec.Surplus && rep.Status.Phase == v1alpha1.Skipped && w.machine(rep.Spec.Machine).live()
		blocked := (rep.Spec.Surplus || crowdedOut) && !rep.Status.Phase.Finished() && stuck && surge+len(p.zones) > p.maxSurge()
		if (blocked || kept) && r.object.Spec.Shrink == nil && r.abortedAt.IsZero() {
			w.seen["raised surge"]++
			more := intstr.FromInt(p.maxSurge() + len(p.zones))
			w.editRoll(r, "raises the surge of", func(o *v1alpha1.NodeRoll) { o.Spec.Policy.MaxSurge = &more })
			w.resume(r)
			return true
		}
	}
	return false
}

// diskUnattached reports whether a disk that outlives its machine has found no node.
func (w *world) diskUnattached() bool {
	return slices.ContainsFunc(w.systems, func(s *system) bool {
		return slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.on(nil) != nil })
	})
}

// keepSurplus skips a surplus machine that storage needs, because the cloud replaced a machine
// that somebody else deleted with one in another zone.
func (w *world) keepSurplus(r *roll, f *v1alpha1.Failure) bool {
	if !blamesRoom(f) || r.object.Spec.Migration != nil || r.object.Spec.Shrink != nil {
		return false
	}
	staying := w.staying()
	for _, rep := range r.replacements {
		m := w.machine(rep.Spec.Machine)
		if rep.Spec.Surplus && m.live() && (w.lostMachine(m.zone) || r.leftWithoutSuccessor()) && !slices.Contains(staying, m) && w.helps(staying, m) {
			w.seen["kept surplus"]++
			w.keep(r, m)
			return true
		}
	}
	return false
}

// leftWithoutSuccessor reports whether an abort has given up waiting for a machine.
func (r *roll) leftWithoutSuccessor() bool {
	return !r.abortedAt.IsZero() && slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
		return rep.Status.Method == v1alpha1.DeleteFirst && rep.Status.Phase == v1alpha1.Done && rep.Status.Successor == nil
	})
}

// keep skips a surplus machine, and allows its pool to end larger by one.
func (w *world) keep(r *roll, m *machine) {
	for _, g := range m.pool.groups {
		if g == m.group || m.pool.ibm {
			g.sizeMargin++
		}
	}
	w.skip(r, m.id)
}

// keepLastCopy skips a surplus machine that has received a disk which its volume needs for
// quorum. The user accepted an outage only for the old machine.
func (w *world) keepLastCopy(r *roll, f *v1alpha1.Failure) bool {
	for _, rep := range r.replacements {
		m := w.machine(rep.Spec.Machine)
		needs := func(s *system) bool {
			return slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.fate == storage.Kept && v.want == v.quorum && v.on(m) != nil })
		}
		if f.Reason == "QuorumAtRisk" && rep.Spec.Surplus && r.object.Spec.Shrink == nil && r.object.Spec.Migration == nil && m.live() && slices.ContainsFunc(w.systems, needs) {
			w.seen["kept last copy"]++
			w.keep(r, m)
			return true
		}
	}
	return false
}

// addNode adds a storage node in a new pool, if the remaining machines cannot hold all copies.
// replank is not at fault if the user asked for fewer machines, or if the cloud moved a
// machine to another zone.
func (w *world) addNode(r *roll, f *v1alpha1.Failure) bool {
	if !blamesRoom(f) {
		return false
	}
	staying := w.staying()
	for _, zone := range w.pools[0].zones {
		if (slices.ContainsFunc(w.rolls, func(r *roll) bool { return r.object.Spec.Shrink != nil || r.removes() }) || w.lostMachine(zone)) && w.helps(staying, &machine{zone: zone}) {
			w.seen["added node"]++
			p := &pool{name: "spare", image: newImage, groups: []*group{{zone: zone}}}
			for _, s := range w.systems {
				s.pools = append(slices.Clone(s.pools), p)
			}
			w.addMachine(p, zone)
			w.resume(r)
			return true
		}
	}
	return false
}

// addHost adds a node for pods, if somebody else deleted the last node that a shrink would
// have left.
func (w *world) addHost(r *roll, f *v1alpha1.Failure) bool {
	deleted := func(m *machine) bool { return m.byOthers }
	if !slices.Contains([]v1alpha1.Reason{"WorkloadRecovering", "BudgetClosed", "PodFitsNowhere", "CheckFailing"}, f.Reason) || len(w.staying()) > 0 || !slices.ContainsFunc(w.machines, deleted) {
		return false
	}
	w.seen["added host"]++
	zone := w.pools[0].zones[0]
	w.addMachine(&pool{name: "spare", image: newImage, groups: []*group{{zone: zone}}}, zone)
	w.resume(r)
	return true
}

// growDestination grows the pool that a migration or its rollback moves to, if the cloud left
// a zone with too few nodes for its copies.
func (w *world) growDestination(r *roll, f *v1alpha1.Failure) bool {
	if r.object.Spec.Migration == nil || !blamesRoom(f) {
		return false
	}
	to := w.pool(destination)
	if r.object.Status.AbortedAt != nil {
		to = w.pools[0]
	}
	hosts := w.staying()
	for _, zone := range to.zones {
		if to.groups[0].zone == "" && w.helps(hosts, &machine{zone: zone}) {
			w.seen["grew destination"]++
			w.addMachine(to, zone)
			w.resume(r)
			return true
		}
	}
	return false
}

// addMachine grows a pool of one group by a machine in the given zone.
func (w *world) addMachine(p *pool, zone string) {
	w.logf("person   adds a machine to %s in %s", p.name, zone)
	// Another roll may halt for the same lack of room before the machine is in service.
	w.noteFault(machineAdded, w.now)
	g := p.groups[0]
	g.size++
	w.resizedByOwner(p, g, 1)
	if limit, err := strconv.Atoi(p.settings[provider.MaxSize]); err == nil {
		p.settings[provider.MaxSize] = strconv.Itoa(max(limit, g.size))
	}
	m := w.newMachine(p, g, p.image)
	m.zone = zone
	w.launch(m)
	w.changed(p)
}

// blamesRoom reports whether a failure says that copies have nowhere to go.
func blamesRoom(f *v1alpha1.Failure) bool {
	return slices.Contains([]v1alpha1.Reason{"NoRoomForCopies", "VolumeDegraded", "CopyingData", "DiskMoving", "AwaitingCapacity", "BudgetClosed"}, f.Reason)
}

// lostMachine reports whether somebody else deleted a machine in the zone, either with no
// replacement or in a pool whose cloud may replace it in another zone.
func (w *world) lostMachine(zone string) bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.byOthers && m.zone == zone && (m.group.zone == "" || !m.replaced) })
}

// staying returns the machines that no roll is removing. A target whose successor does not
// exist yet is included, and stands for that successor.
func (w *world) staying() []*machine {
	return filter(w.machines, func(m *machine) bool {
		if m.stop.active() && m.stop.roll.removes() && !m.stop.givenUp() {
			return false
		}
		r := m.pool.roll
		if !m.live() || r == nil || r.replacementOf(m) == nil || r.replacementOf(m).Status.Phase == v1alpha1.Skipped {
			return m.live()
		}
		rep, spec := r.replacementOf(m), r.object.Spec
		switch {
		case rep.Spec.Surplus && spec.Shrink == nil:
			return false
		case r.object.Status.AbortedAt != nil:
			return true
		}
		return spec.Shrink == nil && spec.Migration == nil && rep.Status.Successor == nil
	})
}

// helps reports whether one more machine would give some copy a place.
func (w *world) helps(hosts []*machine, extra *machine) bool {
	return w.shortfall(append(slices.Clone(hosts), extra)) < w.shortfall(hosts)
}

// shortfall counts the copies that would not fit on these machines. A machine with a nil pool
// stands for one that could be added.
func (w *world) shortfall(machines []*machine) (short int) {
	for _, s := range filter(w.systems, func(s *system) bool { return s.daemon != nil && !s.controlPlane }) {
		hosts := filter(machines, func(m *machine) bool { return m.pool == nil || slices.Contains(s.pools, m.pool) })
		for _, v := range s.volumes {
			places := 0
			for _, zone := range w.pools[0].zones {
				n := count(hosts, func(m *machine) bool { return m.zone == zone })
				if v.fate == storage.Kept {
					n = min(n, count(v.replicas, func(r *replica) bool { return r.zone == zone }))
				} else if v.onePerDomain && s.byZone {
					n = min(n, 1)
				}
				places += n
			}
			short += max(0, v.want-places)
		}
	}
	return short
}
