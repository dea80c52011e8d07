package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/snapshot"
	"github.com/replank/replank/internal/storage"
)

func (r *reviewer) consents(t Target) bool {
	accepted := r.roll.Spec.Overrides.AcceptDataLoss
	return slices.Contains(accepted, t.name()) || slices.Contains(accepted, t.Machine.ID)
}

func (r *reviewer) reviewStorage(targets []Target) {
	r.blockOn(r.storageKnown(time.Time{}))
	dead := slices.ContainsFunc(targets, func(t Target) bool { return t.Node != nil && !t.Node.Ready })
	for _, system := range r.s.Storage().Systems {
		involved := false
		for _, t := range targets {
			if _, member := system.Members[t.name()]; member {
				involved = true
				r.reviewMember(system, t, dead)
			}
		}
		if involved {
			r.add(system.Findings...)
			r.reviewHealth(system, dead)
			r.blockOn(r.neverAllDrained(system, targets))
		}
	}
}

// neverAllDrained finds fault with deleting a pool as a whole, for which all its
// nodes must be drained at the same time.
func (r *reviewer) neverAllDrained(system *snapshot.System, targets []Target) *wait {
	if !emptiesPool(r.roll) {
		return nil
	}
	domains := map[string]bool{}
	for _, t := range targets {
		if member := system.Members[t.name()]; member.HoldsOthers != "" {
			if domains[member.Domain] = true; len(domains) > 1 {
				return waitf("NeverAllDrained", "pool %s is deleted only once all its nodes are drained, and in %s, %s", t.Pool, system.Name, member.HoldsOthers).
					remedyf("Replace its machines in place with `replank roll %s`. Or add another pool, and give this one a size of 0 in its WorkerPool: a shrink deletes each machine once it is drained.", t.Pool)
			}
		}
	}
	return nil
}

// reviewHealth judges a system as it is, unless another roll has copies offline
// there. What ails it is then that roll's to wait out, and this one queues.
func (r *reviewer) reviewHealth(system *snapshot.System, deadTarget bool) {
	if claims := r.judge.offline[system.Name]; len(claims) > 0 {
		node := slices.Min(slices.Collect(maps.Keys(claims)))
		r.warnOf(waitf(reasonOtherDomain, "another roll has copies of %s offline in failure domain %s, so the two will take turns", system.Name, claims[node]))
		return
	}
	r.blockOn(r.alarm(system))
	r.reviewVolumes(system, deadTarget)
}

func strandedOn(system *snapshot.System, node string) []*storage.Volume {
	return slices.DeleteFunc(slices.Clone(system.VolumesOn(node)), func(v *storage.Volume) bool { return !stranded(v, node) })
}

func (r *reviewer) reviewMember(system *snapshot.System, t Target, deadTarget bool) {
	node, consent := t.name(), r.consents(t)
	if refusal := system.Members[node].Refusal; refusal != nil && consent {
		r.warnOf(waitf("DataLossAccepted", "node %s is deleted without asking %s", node, system.Name))
	} else if refusal != nil {
		r.add(*refusal)
	}
	r.blockOn(r.uncarried(system, t))
	r.reviewDrain(system, node)
	for _, v := range system.VolumesOn(node) {
		switch {
		case guardOf(v, node, false) != nil:
			// reviewDrain has named it, and no consent would help.
		case !stranded(v, node):
			r.reviewCopy(system, v, t, deadTarget)
		case consent:
			r.warnOf(waitf("DataLossAccepted", "%s is lost with node %s", v.Name, node))
		case Replicated(r.roll.Spec.Policy, v):
			r.warnOf(waitf("ReplicatedClaim", "claim %s is deleted with node %s, and its application is trusted to rebuild it", v.Claim, node))
		default:
			r.blockOn(soleCopy(v, node))
		}
	}
}

// reviewCopy finds a volume that can never spare its copy on the target.
func (r *reviewer) reviewCopy(system *snapshot.System, v *storage.Volume, t Target, deadTarget bool) {
	node := t.name()
	if r.consents(t) {
		return
	}
	if online, kept := r.judge.copies(v, ""); online+kept == 0 {
		r.reviewUnreadable(system, v, node, deadTarget)
		return
	}
	goingOffline := 0
	for _, c := range v.Copies {
		if c.Node == node && c.Fate != storage.Moved {
			goingOffline++
		}
	}
	if left := max(v.Want, len(v.Copies)) - goingOffline; goingOffline > 0 && left < v.Quorum {
		r.blockOn(noQuorum(system, v, node, left))
	}
}

// reviewUnreadable deals with a volume of which no copy is known to be healthy.
// That is also so while it is attached to a dead node, whose drain then frees it.
// The deletion of any node with a copy waits for proof all the same.
func (r *reviewer) reviewUnreadable(system *snapshot.System, v *storage.Volume, node string, deadTarget bool) {
	if deadTarget && slices.ContainsFunc(v.Copies, func(c storage.Copy) bool { return r.s.Node(c.Node).Available() }) {
		r.warnOf(waitf("VolumeUnreadable", "%s: no copy of %s is known to be healthy. Unless draining the dead node mends that, the roll halts", system.Name, v.Name))
		return
	}
	r.blockOn(waitf("VolumeUnreadable", "%s: %s has no healthy copy, and what is left of it may be on node %s", system.Name, v.Name, node).
		remedyf("%s Or give it up with --accept-data-loss %s.", cmp.Or(v.Stuck, "Salvage or delete the volume."), node))
}

// reviewVolumes reports the volumes that are short of copies before the roll. A
// dead target may be the cause even of one that no longer lists a copy there, and
// its successor the cure.
func (r *reviewer) reviewVolumes(system *snapshot.System, deadTarget bool) {
	var healing []string
	for i := range system.Volumes {
		v := &system.Volumes[i]
		online, _ := r.judge.copies(v, "")
		switch {
		case online >= v.Want || (online == 0 && !r.judge.returning(v)):
		case v.Stuck != "" && !deadTarget:
			r.blockOn(r.judge.short(system, v, ""))
		default:
			healing = append(healing, v.Name)
		}
	}
	if len(healing) > 0 {
		r.warnOf(waitf(reasonDegraded, "%s: no machine is deleted until these have all their copies again: %s", system.Name, some(healing)))
	}
}

// reviewRoom checks that the target's data can move without a successor.
func (r *reviewer) reviewRoom(t Target) {
	for _, system := range r.s.Storage().Systems {
		if v := r.judge.unbuildable(system, t.name()); v != nil {
			r.blockOn(noRoom(system, v, t.name()))
		} else {
			r.reviewUnplaceable(system, t)
		}
		v := r.judge.homeless(system, t.name())
		if v == nil {
			continue
		}
		w := noRoom(system, v, t.name())
		if r.roll.Spec.Shrink != nil {
			w.remedyf(keepMore)
		}
		if guards := drainBlockers(system, t.name(), true); r.consents(t) && finding.Blocks(guards) {
			r.add(guards...)
		} else if r.consents(t) {
			r.warnOf(w.remedyf("It is given up, and rebuilt on the new node."))
		} else {
			r.blockOn(w)
		}
	}
}
