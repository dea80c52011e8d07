package sim

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

// This file judges a hold for another tool's drain. That tool answers for the workloads, and replank for storage.

// judgeDrainStatus judges a write to the NodeReplacement of such a hold.
func (w *world) judgeDrainStatus(s *stop, old, next *v1alpha1.NodeReplacement, decided time.Time) {
	phase := next.Status.Phase
	if f := next.Status.Failure; f != nil && !w.rejectedSince(s.roll, s.beganAt) {
		w.violate(Finishes, "the hold of %s halts with %s, and keeps its drainer waiting", s.machine, f.Reason)
	}
	if phase == old.Status.Phase {
		return
	}
	if phase == v1alpha1.Held && s.roll.removes() && s.machine.live() {
		m := s.machine
		w.decidedAt = decided
		s.roll.drain.heldUncordoned = m.node != nil && (!m.node.Spec.Unschedulable || s.roll.drain.cordonedAt.After(w.watchHorizon(nodeKind, decided)))
		for _, system := range w.systems {
			w.judgeCopies(system, m)
		}
	}
	if phase == v1alpha1.Held || phase == v1alpha1.Recovering {
		// Where another hold would halt, this one stops counting on the node's return.
		w.at(decided.Add(stepTimeout), func() { s.failed = s.failed || s.phase() == phase })
	}
}

// leftToDrainer reports whether a copy is one that replank cannot have rebuilt first: its pod would return to a
// node that has no cordon yet. judgeStop still judges its eviction.
func (w *world) leftToDrainer(v *volume, m *machine) bool {
	d := m.roll().drain
	return w.excused(leftForDrainer, d != nil && d.heldUncordoned && v.fate == storage.Rebuilt)
}

// judgeDrainEnd judges the reboot or the deletion of a drained node, as of the guard's last yes.
func (w *world) judgeDrainEnd(d *drain) {
	m := d.machine
	w.decidedAt = d.clearedAt
	if w.undeclaredDriver() && len(d.hold().object.Spec.Policy.RemoteStorage) == 0 {
		w.violate(UnknownMeansWait, "%s was let go under a storage system that replank does not know", m)
	}
	for _, s := range w.systems {
		w.judgeStop(s, m)
		if d.removes {
			w.judgeCopiesLeft(s, m)
		} else if s.daemon != nil {
			w.judgeOthersServe(s, m, "rebooted")
		}
	}
}

// judgeCopiesLeft judges the copies that a machine still has, or has got, when its drainer deletes it.
func (w *world) judgeCopiesLeft(s *system, m *machine) {
	for _, v := range s.volumes {
		here, left := v.on(m), w.onlineExcept(s, v, m)
		switch {
		case here == nil:
		case s.handsOver && !here.exported:
			w.violate(NoLostCopy, "%s was deleted before it had let go of the disks of %s", m, v.name)
		case v.fate == storage.Kept, v.lost, left >= v.want, w.leftToDrainer(v, m):
		case w.excused(copyHarmedUnseen, left+w.harmedUnseen(s, v, m) >= v.want):
		default:
			w.violate(NoLostCopy, "%s was deleted with a copy of %s, which is left with %d of %d", m, v.name, left, v.want)
		}
	}
}

// judgeTurns fails a drainer's long wait if all the holds that there are have only waited for each other.
func (w *world) judgeTurns(d *drain) {
	queued := func(r *roll) bool {
		return r.drain != nil && r.waitsFor("OtherDomainOffline") && w.since(r.movedAt) > stepTimeout
	}
	if queued(d.hold()) && w.since(w.storm.until) > stepTimeout && !slices.ContainsFunc(w.rolls, func(r *roll) bool { return !r.finished() && !queued(r) }) {
		w.violate(Finishes, "the drains wait for each other: %s", d.hold().describe())
	}
}
