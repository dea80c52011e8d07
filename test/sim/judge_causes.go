package sim

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/planner"
	"github.com/replank/replank/internal/storage"
)

func (r *roll) withoutSurge() bool {
	limit := r.object.Spec.Policy.MaxSurge
	return r.object.Spec.Shrink == nil && limit != nil && limit.String() == "0"
}

// rightlyBlocked reports whether a blocker is true of a sound cluster.
func (w *world) rightlyBlocked(r *roll, reason string) bool {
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
			return w.shortfall(w.sparedBy(r)) > 0
		}
		return noSurge && w.cramped()
	case "PodFitsNowhere":
		if shrink {
			return !slices.ContainsFunc(w.sparedBy(r), (*machine).available)
		}
		return noSurge && count(w.machines, (*machine).available) == 1
	case "SurgeForbidden":
		return !noSurge && !shrink && slices.ContainsFunc(w.systems, func(s *system) bool { return s.forbidsSurge })
	case "GoalNotApplied":
		return slices.ContainsFunc(r.object.Spec.Pools, func(name string) bool {
			p, image := w.pool(name), r.object.Spec.Goal.Image
			return image != "" && p.image != image && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.pool == p && m.live() && m.image != image })
		})
	case "CloudUnreadable":
		return slices.ContainsFunc(r.object.Spec.Pools, func(name string) bool { return w.pool(name).absent })
	case "UnknownNode":
		return slices.ContainsFunc(r.object.Spec.Targets.Nodes, func(name string) bool { return w.nodeNamed(name) == nil || !w.nodeNamed(name).live() })
	}
	return false
}

// cramped reports whether some copy that dies with its machine has no other
// place among the pools' own machines.
func (w *world) cramped() bool {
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

// cannotBeRolled reports whether a halt in a sound cluster is true, and no fault
// of replank's.
func (w *world) cannotBeRolled(r *roll, f *v1alpha1.Failure) bool {
	switch f.Reason {
	case "WrongZone":
		return slices.ContainsFunc(r.before, func(b baseline) bool { return b.pool.groups[0].zone == "" })
	case "BudgetClosed", "ScalingUp":
		// The review misses this if the only node has no pods at the start.
		return r.withoutSurge() && count(w.machines, (*machine).live) == 1
	case "NoRoomForCopies", "VolumeDegraded", "CopyingData":
		return (r.withoutSurge() || w.revivedInFlight(r)) && w.cramped()
	}
	return f.Reason == "QuorumAtRisk" && w.rightlyBlocked(r, f.Reason)
}

// sparedBy returns the machines that a shrink would leave. Which ones go is the
// planner's choice, and so it is asked.
func (w *world) sparedBy(r *roll) []*machine {
	targets, _, _ := planner.Review(w.processes[len(w.processes)-1].snapshot, r.object, w.now)
	return filter(w.machines, func(m *machine) bool {
		return m.live() && !slices.ContainsFunc(targets, func(t planner.Target) bool { return t.Machine.ID == m.id })
	})
}

// revivedInFlight reports whether a node that was to go as a dead one, without a
// successor, has come back with its copies.
func (w *world) revivedInFlight(r *roll) bool {
	return slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
		m := w.machine(rep.Spec.Machine)
		return rep.Status.Method == v1alpha1.DeleteFirst && !rep.Status.Phase.Finished() && m.up && !m.harmedAt.IsZero()
	})
}
