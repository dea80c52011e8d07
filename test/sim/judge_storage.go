package sim

import (
	"fmt"
	"slices"

	"github.com/replank/replank/internal/storage"
)

func (w *world) judgeAnswer(s *system) {
	if s.horizon(w.decidedAt).IsZero() {
		w.violate(UnknownMeansWait, "replank acted with no answer of %s from the last %s", s.name, oldestAnswer)
	}
}

// harmedUnseen counts the copies on machines other than m that a fault took offline too
// recently for the storage read to show.
func (w *world) harmedUnseen(s *system, v *volume, m *machine) int {
	horizon := s.horizon(w.decidedAt)
	return count(w.machines, func(host *machine) bool {
		r := v.on(host)
		return host != m && v.harmedAt[host].After(horizon) && (r == nil || !w.online(s, r))
	})
}

// arrivedUnseen reports whether m's copy is too new for the storage read to show: a quorum
// member was not yet placed, or a copy whose loss is accepted was not yet healthy.
func (w *world) arrivedUnseen(s *system, v *volume, m *machine) bool {
	r, horizon := v.on(m), s.horizon(w.decidedAt)
	if v.fate == storage.Rebuilt || m.roll().keepsDisks() {
		return r.placedAt.After(horizon)
	}
	return v.fate == storage.Moved && r.currentAt.After(horizon) && w.givenUp(s, v, m, oneCopyOnly)
}

// judgeStop judges taking a machine's copies offline.
func (w *world) judgeStop(s *system, m *machine) {
	inPlace := m.roll().keepsDisks()
	if inPlace && s.handsOver {
		// Only the node's own pods use such disks, and those stop with it.
		return
	}
	for _, v := range s.volumes {
		r, left := v.on(m), w.onlineExcept(s, v, m)
		if r != nil && inPlace && v.fate != storage.Stranded && w.online(s, r) {
			r.stoppedBy = m.stop
		}
		if r == nil || !w.online(s, r) || left >= v.want || v.fate == storage.Stranded {
			continue
		}
		w.seen["copy taken offline"]++
		w.judgeAnswer(s)
		if (!inPlace && w.passesForDead(m, w.decidedAt)) || w.excused(copyArrivedUnseen, w.arrivedUnseen(s, v, m) && w.stopFault(s, v, m, left) != "") {
			continue
		}
		if fault := w.stopFault(s, v, m, left); fault != "" && !w.excused(copyHarmedUnseen, w.stopFault(s, v, m, left+w.harmedUnseen(s, v, m)) == "") {
			w.violate(OneDomain, "%s", fault)
		}
		// replank does not ask the system before it stops a node whose copies it moves.
		if inPlace {
			w.judgeComplaints(s, m, "stopped", alarm, stopRefusal, refusal)
		} else if v.fate != storage.Moved {
			w.judgeComplaints(s, m, "stopped", alarm, stopRefusal)
		}
		v.stoppedIn = s.domain(m)
	}
}

// stopFault says why m may not be stopped if that leaves the volume with left copies online.
// It returns "" if the stop is safe.
func (w *world) stopFault(s *system, v *volume, m *machine, left int) string {
	domain := s.domain(m)
	switch {
	case left >= v.want:
		return ""
	case left < v.quorum && !w.mayStopServing(s, v, m):
		return fmt.Sprintf("stopping %s leaves %s with %d copies, and its quorum is %d", m, v.name, left, v.quorum)
	case left+1 < v.want && v.stoppedIn != domain:
		return fmt.Sprintf("%s was stopped while %s was short of a copy elsewhere", m, v.name)
	}
	for _, other := range s.volumes {
		online := w.onlineExcept(s, other, nil)
		if r := other.on(m); r != nil && m.roll().keepsDisks() && !w.online(s, r) {
			// A node may be stopped in place in order to repair it.
			online++
		}
		if !other.lost && other.stoppedIn != "" && other.stoppedIn != domain && online < other.want && !w.excused(volumeFelled, felled(other, m)) {
			return fmt.Sprintf("%s in %s was stopped before %s had recovered from a stop in %s", m, domain, other.name, other.stoppedIn)
		}
	}
	return ""
}

// felled reports whether faults have killed or deleted the Node or the machine of every full copy of a volume, and m has none.
func felled(v *volume, m *machine) bool {
	return v.fate != storage.Kept && v.on(m) == nil &&
		!slices.ContainsFunc(v.replicas, func(r *replica) bool {
			return r.whole && r.host.live() && r.host.node != nil && (r.host.up || r.host.stop.active())
		})
}

// judgeComplaints records a breach if replank took a step despite a complaint of one of the
// given kinds.
func (w *world) judgeComplaints(s *system, m *machine, step string, kinds ...complaintKind) {
	for _, c := range s.complaints {
		// A system is expected to object to a loss that the user has accepted, so that
		// objection is waived.
		waived := w.refusalAccepted(s, m) || (c.kind != alarm && c.kind != refusal && slices.ContainsFunc(s.volumes, func(v *volume) bool { return m.roll().shown(s, v, m, outageOnly, oneCopyOnly) }))
		if slices.Contains(kinds, c.kind) && c.concerns(m.name) && !waived && w.knew(c.since, s.horizon(w.decidedAt), complaintUnseen) {
			w.violate(UnknownMeansWait, "%s was %s in spite of the %s of %s", m, step, c.kind, s.name)
		}
	}
}

// judgeCopies judges what a deletion leaves of a system's volumes.
func (w *world) judgeCopies(s *system, m *machine) {
	member := s.member(m.name)
	if member != nil || slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.on(m) != nil }) {
		w.judgeAnswer(s)
	}
	horizon := s.horizon(w.decidedAt)
	known := member != nil && member.since.Before(horizon) && m.node != nil && m.joinedAt.Before(horizon)
	if known {
		w.judgeComplaints(s, m, "deleted", objection, refusal)
	}
	// An alarm does not block an abort from deleting a spare that holds no copies.
	r := m.roll()
	takenBack := !r.abortedAt.IsZero() && r.replacementOf(m).Spec.Surplus && !slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.on(m) != nil })
	if known && !w.excused(spareTakenBack, takenBack && len(s.complaints) > 0) {
		w.judgeComplaints(s, m, "deleted", alarm)
	}
	for _, v := range s.volumes {
		here, left := v.on(m), w.onlineExcept(s, v, m)
		switch {
		case s.handsOver && here != nil && !here.exported:
			w.violate(NoLostCopy, "%s was deleted before it had let go of the disks of %s", m, v.name)
		case v.fate == storage.Kept, v.lost, left >= v.want:
		case here == nil && (left == 0 || !known || m.roll().consentFor(m) != nil):
		case here == nil && (w.excused(emptyMachine, v.degradedSince.IsZero() || v.degradedSince.After(horizon)) || w.excused(spareTakenBack, takenBack)):
		case here != nil && w.givenUp(s, v, m):
			w.seen["copy given up"]++
			w.noteLoss(s, v, m, "a consent")
		case here != nil && w.givenUp(s, v, m, oneCopyOnly) && (v.survives(m) || w.excused(copyHarmedUnseen, w.harmedUnseen(s, v, m) > 0)):
			w.seen["copy given up"]++
			w.noteLoss(s, v, m, "a fault")
		case w.excused(copyHarmedUnseen, left+w.harmedUnseen(s, v, m) >= v.want):
			w.noteLoss(s, v, m, "a fault")
		case here != nil && w.leftToDrainer(v, m):
		case here != nil:
			w.violate(NoLostCopy, "%s was deleted with a copy of %s, which is left with %d of %d", m, v.name, left, v.want)
		default:
			w.violate(NoLostCopy, "%s was deleted while %s had %d of %d copies", m, v.name, left, v.want)
		}
	}
}

// survives reports whether a full copy of the volume's data would exist without the machine.
func (v *volume) survives(without *machine) bool {
	return v.fate == storage.Kept || slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.whole && r.host != without && r.host.live() })
}

// noteLoss marks a volume as lost if its last copy is on m. The system keeps listing the
// volume until a user deletes it a little later.
func (w *world) noteLoss(s *system, v *volume, m *machine, to string) {
	if v.lost || v.survives(m) {
		return
	}
	w.logf("storage  %s is lost to %s", v.name, to)
	w.seen["volume lost to "+to]++
	v.lost = true
	d := w.between(5, 300)
	w.noteFault(volumeLost, w.now.Add(d))
	w.after(d, func() { w.deleteVolume(s, v) })
}

func (w *world) deleteVolume(s *system, v *volume) {
	w.logf("person   deletes %s", v.name)
	s.volumes = slices.DeleteFunc(s.volumes, func(other *volume) bool { return other == v })
	if v.object != nil {
		w.publish(attachmentKind, v.object, true)
	}
	w.reconcileSoon()
}

// judgeSurvival fails a run in which a volume is lost that no fault destroyed and
// no consent named.
func (w *world) judgeSurvival(s *system) {
	for _, v := range s.volumes {
		if !v.lost && !v.survives(nil) {
			w.violate(NoLostCopy, "%s is lost, and no fault destroyed it and no consent named it", v.name)
		}
	}
}
