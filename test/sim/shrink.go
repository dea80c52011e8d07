package sim

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

// drawShrink asks for a smaller pool, or for none if another can take over.
func (w *world) drawShrink(p *pool) v1alpha1.NodeRollSpec {
	spec := v1alpha1.NodeRollSpec{Pools: []string{p.name}, Policy: w.drawPolicy(w.pools[:1])}
	size := 1 + w.rng.IntN(p.smallest)
	if p.ibm {
		size = len(p.zones) * (1 + w.rng.IntN(p.groups[0].size))
	}
	spec.Shrink = &v1alpha1.Shrink{Size: int32(size)}
	if len(w.pools) > 1 && w.chance(0.6) {
		spec.Shrink = &v1alpha1.Shrink{DeletePool: true}
	}
	return spec
}

// judgeRemoval judges a deletion in a shrink, which must leave enough machines.
func (w *world) judgeRemoval(r *roll, m *machine) {
	w.seen["removal"]++
	left := count(w.machines, func(other *machine) bool {
		return other.pool == m.pool && other != m && (other.live() || other.byOthers)
	})
	if size := int(r.object.Spec.Shrink.Size); left < size {
		w.violate(ExactMachine, "removing %s leaves %d machines, and %d are to stay", m, left, size)
	}
}

// judgeDisks checks the deletion of a machine that has no successor of its own. Unless the
// machine is dead, the disks that outlive it must first be serving on another node.
func (w *world) judgeDisks(s *system, m *machine) {
	if spec := m.roll().object.Spec; (spec.Shrink == nil && spec.Migration == nil && spec.InPlace == nil) || !m.up {
		return
	}
	for _, v := range s.volumes {
		waiting := slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.host == m || r.left == m })
		if v.fate == storage.Kept && waiting && !w.passesForDead(m, w.decidedAt) {
			w.violate(NoLostCopy, "%s was deleted before its disk of %s served elsewhere", m, v.name)
		}
	}
}

// judgeShrink checks the size that a shrink has left, which is then the pool's own.
func (w *world) judgeShrink(r *roll, p *pool) {
	shrink, succeeded := r.object.Spec.Shrink, r.object.Status.Phase == v1alpha1.RollSucceeded
	if p.deletedByOthers {
		return
	}
	if shrink.DeletePool && p.absent != succeeded {
		w.violate(NoResidue, "%s ended as %s, and for pool %s absent is %t", r.object.Name, r.object.Status.Phase, p.name, p.absent)
	}
	size := 0
	for _, g := range p.groups {
		g.own, size = g.size, size+g.size
	}
	undisturbed := len(r.skippedAt) == 0 && !slices.ContainsFunc(p.groups, func(g *group) bool { return !g.resizedAt.IsZero() || g.sizeMargin > 0 }) &&
		!slices.ContainsFunc(w.machines, func(m *machine) bool { return m.pool == p && m.byOthers })
	if undisturbed && (size < int(shrink.Size) || (succeeded && size > int(shrink.Size))) {
		w.violate(NoResidue, "%s has a size of %d after a shrink to %d", p.name, size, shrink.Size)
	}
}
