package sim

import (
	"math"
	"math/bits"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

func (r *roll) withoutSurge() bool {
	limit := r.object.Spec.Policy.MaxSurge
	return r.object.Spec.Shrink == nil && limit != nil && limit.String() == "0"
}

// rightlyBlocked reports whether a blocker is correct for the cluster once its faults are
// repaired.
func (w *world) rightlyBlocked(r *roll, reason v1alpha1.Reason) bool {
	noSurge, shrink := r.withoutSurge(), r.object.Spec.Shrink != nil
	anyVolume := func(is func(*volume) bool) bool {
		return slices.ContainsFunc(w.systems, func(s *system) bool { return slices.ContainsFunc(s.volumes, is) })
	}
	switch reason {
	case "SoleCopy":
		return anyVolume(func(v *volume) bool { return v.fate == storage.Stranded })
	case "QuorumAtRisk":
		return anyVolume(func(v *volume) bool { return v.fate != storage.Moved && v.want == v.quorum })
	case "NoRoomForCopies":
		if shrink {
			return w.mayLeave(r, func(left []*machine) bool { return w.shortfall(left) > 0 }) || slices.ContainsFunc(w.machines, w.needsHandover)
		}
		return noSurge && w.lacksRoomForCopies()
	case "PodFitsNowhere":
		if slices.ContainsFunc(w.machines, func(m *machine) bool { return w.isHome(m) && slices.Contains(r.object.Spec.Pools, m.pool.name) }) {
			return true
		}
		if shrink {
			return w.mayLeave(r, func(left []*machine) bool { return !slices.ContainsFunc(left, (*machine).available) })
		}
		return noSurge && count(w.machines, (*machine).available) <= 1
	case "SurgeForbidden":
		return !noSurge && !shrink && slices.ContainsFunc(w.systems, func(s *system) bool { return s.forbidsSurge })
	case "GoalNotApplied":
		return slices.ContainsFunc(r.object.Spec.Pools, func(name string) bool {
			p, image := w.pool(name), r.object.Spec.Goal.Image
			return image != "" && p.image != image && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.pool == p && m.live() && m.image != image })
		})
	case "CloudUnreadable":
		return slices.ContainsFunc(r.object.Spec.Pools, func(name string) bool { return w.pool(name).absent })
	case "NoSuccessor":
		return (shrink || r.object.Spec.Migration != nil) && slices.ContainsFunc(w.machines, w.needsHandover)
	case "BelowMinimum":
		return shrink && int(r.object.Spec.Shrink.Size) < w.pools[0].floor
	case "UnknownStorage":
		return w.undeclaredDriver()
	case "NodeMismatch", "NoNode":
		return w.anyMismatched()
	case "ControlPlane":
		return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.etcd && m.live() && slices.Contains(r.object.Spec.Pools, m.pool.name) })
	case "UnknownNode":
		return slices.ContainsFunc(r.object.Spec.Targets.Nodes, func(name string) bool {
			return !slices.ContainsFunc(w.machines, func(m *machine) bool {
				return m.live() && slices.Contains(r.object.Spec.Pools, m.pool.name) && (m.id == name || (m.node != nil && m.name == name))
			})
		})
	}
	return false
}

// lacksRoomForCopies reports whether some copy that would be lost with its machine fits on no
// other existing machine.
func (w *world) lacksRoomForCopies() bool {
	for _, s := range w.systems {
		for _, v := range s.volumes {
			for _, r := range v.replicas {
				others := *v
				others.replicas = filter(v.replicas, func(other *replica) bool { return other != r })
				room := func(m *machine) bool { return m != r.host && w.accepts(s, m) && w.fits(s, &others, m) }
				if (v.fate == storage.Moved || v.fate == storage.Rebuilt) && !slices.ContainsFunc(w.machines, room) {
					return true
				}
			}
		}
	}
	return false
}

// cannotBeRolled reports whether a halt in a healthy cluster is correct, and not a bug in
// replank.
func (w *world) cannotBeRolled(r *roll, f *v1alpha1.Failure) bool {
	switch f.Reason {
	case "CloudRefused":
		return w.rightlyBlocked(r, "BelowMinimum")
	case "AwaitingMachine":
		// An autoscaler removed the successor that was to get a deleted machine's disks, and lowered the size.
		return slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
			m := w.machine(rep.Spec.Machine)
			return rep.Status.Failure == f && m.gone && w.needsHandover(m) &&
				slices.ContainsFunc(w.machines, func(other *machine) bool { return other.group == m.group && other.byOthers && !other.replaced })
		})
	case "WrongZone":
		// The cloud put at least three new machines in zones where they were not needed.
		return count(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
			return rep.Spec.Surplus && w.machine(rep.Spec.Machine).group.zone == ""
		}) >= 3
	case "NoRoomForCopies", "VolumeDegraded", "CopyingData":
		// A node that cannot be drained keeps the room that its successor would have given.
		stuck := func(rep *v1alpha1.NodeReplacement) bool {
			return !rep.Status.Phase.Finished() && rep.Status.Successor != nil && w.isHome(w.machine(rep.Spec.Machine))
		}
		if w.lastCopyDrained() || slices.ContainsFunc(r.replacements, stuck) {
			return true
		}
		return (r.withoutSurge() || w.revivedInFlight(r) || slices.ContainsFunc(w.systems, func(s *system) bool { return s.forbidsSurge })) && w.lacksRoomForCopies()
	}
	return slices.Contains([]v1alpha1.Reason{"QuorumAtRisk", "PodFitsNowhere", "NodeMismatch", "UnknownStorage", "ControlPlane", "NoSuccessor"}, f.Reason) && w.rightlyBlocked(r, f.Reason)
}

// lastCopyDrained reports whether faults have left a volume's only copy on a cordoned node.
// The volume can be rebuilt only if that node is uncordoned.
func (w *world) lastCopyDrained() bool {
	return slices.ContainsFunc(w.systems, func(s *system) bool {
		return slices.ContainsFunc(s.volumes, func(v *volume) bool {
			return !v.lost && v.fate != storage.Kept && w.onlineExcept(s, v, nil) == 0 && slices.ContainsFunc(v.replicas, func(r *replica) bool {
				return r.whole && r.host.node != nil && r.host.node.Spec.Unschedulable
			})
		})
	})
}

// mayLeave reports whether holds is true of some set of machines that a shrink may leave.
// replank may choose any set that keeps the zones most even.
func (w *world) mayLeave(r *roll, holds func(left []*machine) bool) bool {
	p := w.pool(r.object.Spec.Pools[0])
	own := filter(w.machines, func(m *machine) bool { return m.live() && m.pool == p })
	others := filter(w.staying(), func(m *machine) bool { return m.pool != p })
	size, evenest, found := min(len(own), int(r.object.Spec.Shrink.Size)), math.MaxInt, false
	for choice := range uint(1) << len(own) {
		if bits.OnesCount(choice) != size {
			continue
		}
		left, unevenness := slices.Clone(others), 0
		for i, m := range own {
			if choice&(1<<i) != 0 {
				unevenness += count(left[len(others):], func(other *machine) bool { return other.zone == m.zone })
				left = append(left, m)
			}
		}
		if unevenness <= evenest {
			found, evenest = (found && unevenness == evenest) || holds(left), unevenness
		}
	}
	return found
}

// revivedInFlight reports whether a dead node that was being replaced without surge has
// recovered, with its copies.
func (w *world) revivedInFlight(r *roll) bool {
	return slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
		m := w.machine(rep.Spec.Machine)
		return rep.Status.Method == v1alpha1.DeleteFirst && !rep.Status.Phase.Finished() && m.up && !m.deadUntil.IsZero()
	})
}
