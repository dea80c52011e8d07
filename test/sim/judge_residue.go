package sim

import (
	"slices"
	"strconv"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

func (w *world) judgeResult(r *roll, b baseline) {
	p, aborted := b.pool, r.object.Status.Phase == v1alpha1.RollAborted
	migration, shrink := r.object.Spec.Migration != nil, r.object.Spec.Shrink != nil
	if migration {
		w.judgeMigration(r, b)
	} else if shrink {
		w.judgeShrink(r, p)
	}
	w.judgeDeployments()
	if b.absent && migration {
		// A new pool must have the old pool's settings.
		b.image, b.settings = p.image, r.baselineOf(w.pools[0]).settings
	}
	for _, m := range w.machines {
		if m.pool == p && m.live() && !aborted && !migration && !shrink && r.targets(m) && r.skippedAt[m.id].IsZero() && m.born.Before(r.object.CreationTimestamp.Time) &&
			w.knew(m.born, p.horizon(r.object.CreationTimestamp.Time), madeUnseen) &&
			(r.replacementOf(m) != nil || !w.excused(madeUnseen, m.listedAt.After(p.horizon(r.object.Status.StartedAt.Time)))) {
			w.violate(SuccessIsTrue, "%s succeeded, and its target %s is still there", r.object.Name, m)
		}
	}
	if aborted && !p.deletedByOthers && p.image != b.image {
		w.violate(NoResidue, "%s makes machines with %s after an abort, and not %s", p.name, p.image, b.image)
	}
	for _, name := range []string{rebalance, provider.MaxSize, provider.MinSize} {
		if !p.absent && !p.deletedByOthers && p.settings[name] != b.settings[name] && !w.excused(limitFollowsSize, p.followsSize(name, b)) {
			w.violate(NoResidue, "%s of %s is left at %s, and was %s", name, p.name, p.settings[name], b.settings[name])
		}
	}
	w.judgeResidue(p)
}

// followsSize reports whether a limit is left at a size that the pool's owner chose
// during the roll, and that its earlier value would have ruled out.
func (p *pool) followsSize(setting string, b baseline) bool {
	left, _ := strconv.Atoi(p.settings[setting])
	was, _ := strconv.Atoi(b.settings[setting])
	return (setting == provider.MaxSize && was < left && left <= p.largest+p.sizeMargin()) || (setting == provider.MinSize && p.smallest-p.sizeMargin() <= left && left < was)
}

func (w *world) judgeResidue(p *pool) {
	for _, g := range p.groups {
		if n := len(w.liveIn(g)); !p.absent && !p.deletedByOthers && (n > g.size || !w.hasOwnSize(g)) {
			w.violate(NoResidue, "%s/%s is left with a size of %d and %d machines, and its own size is %d", p.name, g.zone, g.size, n, g.own)
		}
	}
	if p.refillStopped && !p.deletedByOthers {
		w.violate(NoResidue, "%s is left making no new machines", p.name)
	}
	for _, m := range w.machines {
		if m.pool != p || p.parked || w.wantedInPlace(m) {
			continue
		}
		if m.node != nil && !m.byOthers && (!m.live() || m.marked()) && !w.excused(joinedUnseen, m.joinedTooLate) {
			w.violate(NoResidue, "the Node of %s is left behind or marked: %v", m, m.node.Annotations)
		}
		for _, s := range w.systems {
			if slices.ContainsFunc(s.members, func(member *member) bool { return member.mark == m.id }) ||
				(m.live() && slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.handover != nil && v.handover.from == m })) {
				w.violate(NoResidue, "%s is left evacuating %s", s.name, m)
			}
		}
	}
}

func (w *world) hasOwnSize(g *group) bool {
	off := g.size - g.own
	return off == 0 || w.excused(sizeInDoubt, -g.sizeMargin <= off && off <= g.sizeMargin) || w.excused(extraSuccessor, 0 < off && off <= g.sizeMargin+w.extraSuccessors(g))
}

// settle releases the pool from its roll, and takes the current sizes as the owner's.
func (p *pool) settle() {
	p.roll, p.smallest = nil, 0
	for _, g := range p.groups {
		g.own, g.sizeMargin = g.size, 0
		p.smallest += g.size
	}
	p.largest = p.smallest
}

// extraSuccessors counts the targets that already had a successor when an autoscaler removed
// them, before replank could disable scale-down. Those successors stay in the pool.
func (w *world) extraSuccessors(g *group) int {
	return count(w.machines, func(m *machine) bool {
		return m.group == g && m.byOthers && !m.replaced && slices.ContainsFunc(w.rolls, func(r *roll) bool {
			return r.replacementOf(m) != nil && r.replacementOf(m).Status.Successor != nil
		})
	})
}

// marked reports whether a Node has a cordon, taint, label or annotation from replank.
func (m *machine) marked() bool {
	n := m.node
	return len(n.Annotations)+len(n.Spec.Taints) > 0 || len(n.Labels) > len(m.nodeLabels()) || n.Spec.Unschedulable != m.cordonedByPerson
}

// judgeEnd checks for leftovers once more, since a late call may have created some.
func (w *world) judgeEnd() {
	w.judgeDeployments()
	for _, p := range w.pools {
		w.judgeResidue(p)
	}
	for _, s := range w.systems {
		w.judgeSurvival(s)
	}
	for _, m := range filter(w.machines, (*machine).live) {
		w.judgeStorageMarks(m)
	}
}
