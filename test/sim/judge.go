package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

// requireReplacement returns a machine's started NodeReplacement, which must be stored before
// any effect on the machine. It records a breach if there is none.
func (w *world) requireReplacement(m *machine, effect string) *v1alpha1.NodeReplacement {
	if r := m.roll(); r != nil && r.replacementOf(m) != nil && r.replacementOf(m).Status.Phase != v1alpha1.Pending {
		return r.replacementOf(m)
	}
	w.violate(Resumable, "%s was %s with no intent stored", m, effect)
	return nil
}

func (w *world) judgeResize(p *pool, r provider.Resize, resize func() []*machine) {
	w.seen["resize"]++
	if p.roll == nil || !slices.ContainsFunc(p.roll.object.Status.Pools, func(s v1alpha1.PoolStatus) bool {
		return s.Name == p.name && s.Resize != nil && int(s.Resize.To) == r.To
	}) {
		w.violate(Resumable, "%s was resized to %d with no intent stored", p.name, r.To)
		return
	}
	w.judgeCloudWrite(p, func() { w.judgeVictims(p, resize()) })
}

func (w *world) judgeVictims(p *pool, victims []*machine) {
	// Just after a shortage ends, the cloud may be creating a machine that no read shows yet.
	if len(victims) > 0 && !w.excused(madeUnseen, p.restockedAt.After(p.horizon(w.decidedAt))) {
		w.violate(ExactMachine, "the size of %s was lowered, and the cloud chose to delete %s", p.name, victims[0])
	}
}

func (w *world) judgeCloudAnswer(p *pool) {
	if age := w.decidedAt.Sub(p.readAt); age > oldestAnswer {
		w.violate(UnknownMeansWait, "%s was changed on a read that was %s old", p.name, age)
	}
}

func (w *world) judgeCloudWrite(p *pool, write func()) {
	w.judgeCloudAnswer(p)
	before := w.surge(p)
	write()
	if after, limit := w.surge(p), p.maxSurge(); after > before && after > limit && !w.excused(sizeInDoubt, after-p.sizeMargin() <= limit) {
		w.violate(BudgetsHold, "%s has a surge of %d, and the limit is %d", p.name, after, limit)
	}
}

// surge counts the machines above the pool's own size, including those that are only requested
// or still being deleted.
func (w *world) surge(p *pool) int {
	n := count(w.machines, func(m *machine) bool { return m.pool == p && !m.gone && (!m.byOthers || m.replaced) })
	for _, g := range p.groups {
		n += w.missing(p, g)
	}
	return n - p.largest
}

func (p *pool) sizeMargin() (n int) {
	for _, g := range p.groups {
		n += g.sizeMargin
	}
	return n
}

func (p *pool) maxSurge() int {
	if limit := p.roll.object.Spec.Policy.MaxSurge; limit != nil {
		n, _ := intstr.GetScaledValueFromIntOrPercent(limit, p.largest, true)
		return n
	}
	step := 1
	if p.ibm || p.groups[0].zone == "" {
		step = len(p.zones)
	}
	return ((p.largest+9)/10 + step - 1) / step * step
}

func (w *world) judgeMark(m *machine, mark func()) {
	// A node with the drain's taint is still out of service, even if somebody uncordoned it.
	cordoned := m.node.Spec.Unschedulable || m.tainted(corev1.TaintEffectNoSchedule)
	mark()
	if m.cordonedByPerson && !m.node.Spec.Unschedulable {
		w.violate(NoResidue, "somebody else's cordon was taken off %s", m)
	}
	if cordoned && m.stop.handedOver() && m.node.UID == m.stop.nodeUID && !m.node.Spec.Unschedulable {
		w.violate(ExactMachine, "%s was uncordoned while it was in the hands of %s", m, m.stop.roll.object.Name)
	}
	// Cordoning a node that is only briefly NotReady counts too, since the node will recover.
	if !cordoned && m.node.Spec.Unschedulable && !w.dead(m) {
		w.judgeUnavailability(m)
	}
}

func (w *world) judgeUnavailability(m *machine) {
	if r := m.pool.roll; r != nil && r.object.Status.Migration != nil && (!m.stop.active() || !draining(m.stop.replacement())) {
		w.judgeMigrationCordon(m)
		return
	}
	rep := w.requireReplacement(m, "cordoned")
	if rep == nil {
		return
	}
	// A drain is judged as of the time at which the Draining step was stored.
	decided := w.decidedAt
	for _, step := range rep.Status.Steps {
		if step.Phase == v1alpha1.Draining {
			decided = step.At.Time
		}
	}
	if r := m.roll(); r.inPlace() {
		w.judgeInPlaceLimit(r, m, decided)
		return
	}
	p, limit := m.pool, 0
	if n := p.roll.object.Spec.Policy.MaxUnavailable; n != nil {
		limit = n.IntValue()
	}
	size := p.smallest
	if shrink := p.roll.object.Spec.Shrink; shrink != nil {
		size = min(size, int(shrink.Size))
	}
	available, unseen := w.countAvailable(m, rep, decided)
	if over := size - available - limit; over > 0 && !w.excused(nodeHarmedUnseen, over <= unseen) &&
		!w.passesForDead(m, decided) && !w.excused(spareTakenBack, w.unusedSpare(m) && (!m.ready() || m.readyAt.After(decided) || !p.roll.abortedAt.IsZero())) &&
		!w.excused(sizeInDoubt, over <= unseen+p.sizeMargin()) && !w.excused(returnedUnseen, m.uncordonedAt.After(w.watchHorizon(nodeKind, decided))) {
		w.violate(BudgetsHold, "cordoning %s leaves %d of %d nodes available, and %d may be missing", m, available, size, limit)
	}
}

// countAvailable counts the other nodes of a machine's pool that are available, and those that a
// decision may wrongly have taken to be.
func (w *world) countAvailable(m *machine, rep *v1alpha1.NodeReplacement, decided time.Time) (available, unseen int) {
	p := m.pool
	for _, other := range w.machines {
		switch {
		case other.pool != p || other == m:
		case other.available():
			available++
		case rep.Status.Method != v1alpha1.DeleteFirst && other.live() && slices.Contains(p.roll.outOfService, other):
			// A node that was out of service before the roll does not block a replacement with
			// surge.
			available++
		case w.seemedAvailable(other, decided), other.takenSince(p.roll, decided):
			unseen++
		case rep.Status.Method != v1alpha1.DeleteFirst && other.byOthers && slices.Contains(p.roll.outOfService, other) && other.struckAt.After(p.horizon(decided)):
			// The cloud's list may still show such a node's machine.
			unseen++
		case w.excused(spareTakenBack, w.takenBackSince(other, decided)):
			available++
		}
	}
	return available, unseen
}

// unusedSpare reports whether a machine is a spare that the roll added and that runs no
// workload.
func (w *world) unusedSpare(m *machine) bool {
	r := m.pool.roll
	return r != nil && r.replacementOf(m) != nil && r.replacementOf(m).Spec.Surplus && r.object.Spec.Shrink == nil && !w.hasWorkloads(m)
}

// takenBackSince reports whether an abort began to drain an unused spare at or after the given
// decision, which may have counted the spare as available.
func (w *world) takenBackSince(m *machine, decided time.Time) bool {
	r := m.pool.roll
	rep := r.replacementOf(m)
	return !r.abortedAt.IsZero() && rep != nil && w.unusedSpare(m) && slices.ContainsFunc(rep.Status.Steps, func(s v1alpha1.Step) bool {
		return s.Phase == v1alpha1.Draining && !s.At.Time.Before(decided)
	})
}

func (w *world) hasWorkloads(m *machine) bool {
	return m.node != nil && slices.ContainsFunc(w.pods, func(p *pod) bool { return p.host == m && p.app.workload() && !p.cameDuringDrain() })
}

// seemedAvailable reports whether a decision may have seen a node in service.
func (w *world) seemedAvailable(m *machine, decided time.Time) bool {
	return m.schedulable() || m.withdrawnAt.After(w.watchHorizon(nodeKind, decided))
}

func (w *world) judgeEviction(p *pod) {
	w.seen["eviction"]++
	w.noteEviction(p)
	// A request that was on its way may land after a short stop has been undone.
	if s := p.host.stop; s != nil && w.decidedAt.After(s.beganAt) && w.decidedAt.Before(s.endedAt) && p.app.system == nil && !p.app.protected {
		return
	}
	if w.requireReplacement(p.host, "drained") == nil {
		return
	}
	w.judgeProtection(p, "evicted")
	w.judgeLock(p)
	if p.app.system != nil {
		w.judgeStop(p.app.system, p.host)
	}
}

func (w *world) judgeDeletion(m *machine, remove func()) {
	w.seen["deletion"]++
	if !w.judgeUnclaimed(m) {
		return
	}
	r := m.pool.roll
	if r != nil && r.object.Spec.Shrink != nil {
		w.judgeRemoval(r, m)
	} else if r != nil && !r.targets(m) && m.born.Before(r.object.Status.StartedAt.Time) && w.knew(m.born, m.pool.horizon(r.object.Status.StartedAt.Time), madeUnseen) {
		w.violate(ExactMachine, "%s was deleted, and is neither a target nor new", m)
	}
	rep := w.requireReplacement(m, "deleted")
	if rep == nil {
		return
	}
	switch {
	case rep.Status.Deletion == nil:
		w.violate(Resumable, "%s was deleted with no intent stored", m)
	case r.abortedAt.IsZero() && w.wasAsked(r.pausedAt, w.decidedAt), (!rep.Spec.Surplus || r.object.Spec.Shrink != nil) && w.wasAsked(r.abortedAt, w.decidedAt):
		w.violate(FailureHalts, "%s was deleted after a person had said not to", m)
	}
	w.judgeLoss(m)
	w.judgeCloudWrite(m.pool, remove)
}

// judgeUnclaimed reports whether a machine that is being deleted is free of holds and in-place
// rolls. It records a breach if it is not.
func (w *world) judgeUnclaimed(m *machine) bool {
	if m.stop.claims() {
		w.violate(ExactMachine, "%s was deleted while %s had it", m, m.stop.roll.object.Name)
	}
	return !m.stop.claims()
}

// judgeLoss checks the guarantees for a machine that is being deleted, and for its pods and
// data.
func (w *world) judgeLoss(m *machine) {
	if w.knew(m.unknownSince, m.pool.horizon(w.decidedAt), complaintUnseen) {
		w.violate(UnknownMeansWait, "%s was deleted in an unknown state", m)
	}
	if w.wasAsked(m.pool.roll.skippedAt[m.id], w.decidedAt) {
		w.violate(ExactMachine, "%s was deleted, though a person had it skipped", m)
	}
	if m.mismatched && m.node != nil && !w.excused(joinedUnseen, m.joinedAt.After(w.watchHorizon(nodeKind, w.decidedAt))) {
		w.violate(ExactMachine, "%s was deleted, and its Node was neither matched nor drained", m)
	}
	traced := slices.ContainsFunc(w.machines, func(other *machine) bool { return other.etcd && other.live() && other.node != nil })
	if m.etcd && !w.excused(etcdUntraced, !traced) {
		w.violate(OneDomain, "%s was deleted, and is a member of etcd", m)
	}
	m.joinedTooLate = m.joinedAt.After(w.watchHorizon(nodeKind, w.decidedAt))
	w.judgeDrained(m, "deleted")
	for _, s := range w.systems {
		w.judgeCopies(s, m)
		w.judgeDisks(s, m)
		w.judgeStop(s, m)
	}
}

func (w *world) judgeDrained(m *machine, how string) {
	for _, p := range w.pods {
		switch {
		case p.host != m || !p.app.workload():
		case p.app.tolerant && w.excused(podArrivedUnseen, p.placedAt.After(w.decidedAt)):
		case p.app.protected && !w.consented(m.roll(), p.app):
			w.judgeProtection(p, how+" with its machine")
		case !p.started, w.passesForDead(m, w.decidedAt):
		case p.terminating && m.roll().keepsDisks() && (!m.ready() || w.excused(returnedUnseen, m.readyAt.After(w.watchHorizon(nodeKind, w.decidedAt)))):
			// Its eviction was granted, and no kubelet is there to end it.
		case w.excused(joinedUnseen, m.joinedTooLate):
		case w.excused(harmlessPodReturns, p.app.tolerant && !p.app.guarded() && p.cameDuringDrain()):
		default:
			w.violate(BudgetsHold, "%s was %s under pod %s", m, how, p.object.Name)
		}
	}
}

// judgeNodeDeletion judges the removal of a Node object.
func (w *world) judgeNodeDeletion(m *machine) {
	if m.live() {
		w.violate(ExactMachine, "the Node of %s was removed, and its machine was not", m)
	}
}
