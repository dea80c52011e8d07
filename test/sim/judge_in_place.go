package sim

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
)

// This file judges what holds and in-place rolls store, and how they share nodes with other rolls.

// asks reports whether an in-place roll's spec asks for work on a machine as it is now.
func (r *roll) asks(m *machine) bool {
	spec := &r.object.Spec
	named := slices.Contains(spec.Targets.Nodes, m.name)
	switch want := spec.InPlace.ExpectVersion; {
	case !r.selects(m):
		return false
	case want != "" && m.running == want:
		return named && spec.InPlace.ExpectsReboot()
	}
	return named || spec.Targets.All || slices.Contains(spec.InPlace.Due, v1alpha1.DueNode{Node: m.name, BootID: m.bootID()})
}

// judgeInPlaceResult judges a hold or an in-place roll that has finished.
func (w *world) judgeInPlaceResult(r *roll) {
	if r.object.IsHold() {
		w.seen["hold "+string(r.object.Status.Phase)]++
	} else {
		w.seen["in place "+string(r.object.Status.Phase)]++
	}
	w.judgeInPlaceResidue(r)
	if r.object.Status.Phase != v1alpha1.RollSucceeded || r.object.IsHold() {
		return
	}
	for _, m := range r.asked {
		// A machine that has left the cluster can be asked for nothing more.
		if m.live() && m.node != nil && m.joinedAt.Before(r.object.CreationTimestamp.Time) && r.skippedAt[m.name].IsZero() {
			w.judgeGoal(r, m)
		}
	}
}

func (w *world) judgeGoal(r *roll, m *machine) {
	spec := r.object.Spec.InPlace
	worked := slices.ContainsFunc(r.stops, func(s *stop) bool { return s.machine == m && s.worked })
	switch {
	case spec.ExpectVersion != "" && m.running != spec.ExpectVersion:
		w.violate(SuccessIsTrue, "%s succeeded, and %s does not run %s", r.object.Name, m, spec.ExpectVersion)
	case spec.ExpectVersion == "" && spec.ExpectsReboot() && r.asks(m) && m.boots == r.bootsBefore[m] && !w.excused(proofCameEarly, m.bootedAt.After(w.watchHorizon(nodeKind, r.object.CreationTimestamp.Time))):
		w.violate(SuccessIsTrue, "%s succeeded, and %s has not rebooted", r.object.Name, m)
	case spec.ExpectVersion == "" && !spec.ExpectsReboot() && !worked:
		w.violate(SuccessIsTrue, "%s succeeded, and its action never did its work on %s", r.object.Name, m)
	}
}

// judgeInPlaceResidue checks the machines of a finished roll that no other roll may have marked.
func (w *world) judgeInPlaceResidue(r *roll) {
	for _, t := range w.tasks {
		if t.stop.roll == r && t.object.DeletionTimestamp == nil {
			w.violate(NoResidue, "%s has ended, and left pod %s", r.object.Name, t.object.Name)
		}
	}
	for _, m := range w.machines {
		if r.replacementOf(m) == nil || !m.live() || m.pool.roll != nil || m.pool.parked || w.wantedInPlace(m) || w.othersEndedSince(r) {
			continue
		}
		if m.node != nil && m.marked() {
			w.violate(NoResidue, "%s has ended, and left the Node of %s marked: %v", r.object.Name, m, m.node.Annotations)
		}
		w.judgeStorageMarks(m)
	}
}

// othersEndedSince reports whether another roll has ended so recently that this one may not have seen it.
func (w *world) othersEndedSince(r *roll) bool {
	return slices.ContainsFunc(w.rolls, func(other *roll) bool { return other != r && other.finished() && w.since(other.movedAt) < time.Second })
}

// judgeStorageMarks checks that no storage system keeps what a stop in place asked of it.
func (w *world) judgeStorageMarks(m *machine) {
	for _, s := range w.systems {
		if member := s.member(m.name); member != nil && (member.heldOff != "" || member.mark == m.name) {
			w.violate(NoResidue, "%s is left evacuating %s, or holding off its rebuilds", s.name, m)
		}
	}
}

// judgeStopStatus judges a write to the NodeReplacement of a hold or an in-place roll.
func (w *world) judgeStopStatus(r *roll, old, next *v1alpha1.NodeReplacement, decided time.Time) {
	status := &next.Status
	if old.Status.Phase == v1alpha1.Pending && status.InPlace != nil && status.Phase != v1alpha1.Pending && status.Phase != v1alpha1.Undoing && !status.Phase.Finished() {
		w.beginStop(r, next, decided)
	}
	s := r.stopOf(next)
	if s == nil {
		return
	}
	if f := old.Status.Failure; f != nil && status.Failure == nil && r.object.Spec.Resumes > f.Resumes {
		s.answered, s.spoiled = s.answered+1, false
	}
	s.nodeUID, s.failed = status.InPlace.NodeUID, s.failed || status.Failure != nil
	if status.Phase.Finished() && !old.Status.Phase.Finished() {
		s.endedAt = decided
	}
	if status.Phase == v1alpha1.Done && old.Status.Phase != v1alpha1.Done {
		w.judgeReturn(s, decided)
	}
	if r.drain != nil {
		w.judgeDrainStatus(s, old, next, decided)
	}
	w.noteHeld(s, old.Status.Wait, decided)
	w.wakeRunner(r)
}

func (w *world) beginStop(r *roll, rep *v1alpha1.NodeReplacement, decided time.Time) {
	m := w.nodeOwners[rep.Status.InPlace.NodeUID]
	if m == nil {
		m = w.machineCalled(rep.Spec.Machine)
	}
	if other := m.roll(); other != nil && other != r && !other.abortsUnrecorded() && other.replacementOf(m) != nil && atWork(other.replacementOf(m), decided) {
		w.violate(ExactMachine, "%s began on %s, on which %s is at work", r.object.Name, m, other.object.Name)
	}
	if !r.asks(m) && w.knew(later(m.bootedAt, m.joinedAt), w.watchHorizon(nodeKind, decided), proofCameEarly) && !w.excused(proofCameEarly, m.upgradedAt.After(w.watchHorizon(nodeKind, decided))) {
		w.violate(ExactMachine, "%s began on %s, which it does not ask for", r.object.Name, m)
	}
	if want := r.object.Spec.InPlace.ExpectVersion; want != "" && !m.etcd {
		w.judgeControlPlaneFirst(r, m, want)
	}
	m.stop = &stop{roll: r, machine: m, first: m, name: rep.Name, nodeUID: rep.Status.InPlace.NodeUID, beganAt: decided}
	r.stops = append(r.stops, m.stop)
	if m.pool.roll != nil {
		w.seen[drawn(besideReplacement)]++
	}
}

// atWork reports whether a replacement began on a node before a decision, and has not ended. One
// that began on a machine without a Node has to wait for whoever takes that Node first.
func atWork(rep *v1alpha1.NodeReplacement, decided time.Time) bool {
	return cmp.Or(rep.Spec.Node, rep.Status.Node) != "" && !rep.Status.Phase.Finished() &&
		slices.ContainsFunc(rep.Status.Steps, func(s v1alpha1.Step) bool { return s.Phase != v1alpha1.Undoing && s.At.Time.Before(decided) })
}

// judgeControlPlaneFirst checks that no kubelet gets ahead of the control plane's version.
func (w *world) judgeControlPlaneFirst(r *roll, worker *machine, version string) {
	for _, m := range w.registered() {
		if rep := r.replacementOf(m); m.etcd && m.running != version && rep != nil && !rep.Status.Phase.Finished() && r.skippedAt[m.name].IsZero() {
			w.violate(BudgetsHold, "%s began its upgrade before %s of the control plane had ended its own", worker, m)
		}
	}
}

// judgeInPlaceLimit judges the cordon of a machine that is in service. A hold has no limit.
func (w *world) judgeInPlaceLimit(r *roll, m *machine, decided time.Time) {
	if r.object.IsHold() || !m.ready() {
		return
	}
	given := r.object.Spec.Policy.MaxUnavailable
	limit, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(given, new(intstr.FromString("10%"))), count(w.machines, r.selects), false)
	limit = max(1, limit)
	if own := count(r.stops, func(s *stop) bool {
		return s.active() && s.machine.node != nil && s.machine.node.Spec.Unschedulable && draining(s.replacement()) && s.machine.tainted(corev1.TaintEffectNoSchedule)
	}); own > limit {
		w.violate(BudgetsHold, "%s has cordoned %d nodes, and its limit is %d", r.object.Name, own, limit)
	}
	size, available, unseen := count(r.selected, func(other *machine) bool { return other.node != nil && other.live() }), 0, 0
	for _, other := range w.machines {
		switch {
		case other == m || !r.selects(other):
		case other.available(), given == nil && slices.Contains(r.outOfService, other):
			available++
		case w.seemedAvailable(other, decided), other.takenSince(r, decided):
			unseen++
		}
	}
	if over := size - available - limit; over > 0 && !w.excused(nodeHarmedUnseen, over <= unseen) &&
		!w.excused(returnedUnseen, m.readyAt.After(w.watchHorizon(nodeKind, decided))) {
		w.violate(BudgetsHold, "cordoning %s leaves %d of %d nodes available, and %d may be missing", m, available, size, limit)
	}
}
