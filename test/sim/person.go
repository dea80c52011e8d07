package sim

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

const (
	// maxResumes is the number of resumes after which a roll is taken never to finish.
	maxResumes = 12
	// longestStandstill is how long a roll may go without making progress or halting.
	longestStandstill = 4 * stepTimeout
)

// A person is the user who looks after the rolls once the faults have ended.
type person struct {
	resumes int
	// lastReason is the reason of the previous halt.
	lastReason v1alpha1.Reason
}

// editRoll changes a roll's spec.
func (w *world) editRoll(r *roll, what string, change func(*v1alpha1.NodeRoll)) {
	if r == nil || r.finished() {
		return
	}
	w.logf("person   %s %s", what, r.object.Name)
	if w.storm.striking != "" {
		w.noteFault(w.storm.striking, w.now)
	}
	r.object = r.object.DeepCopy()
	change(r.object)
	r.object.Generation++
	r.object.ResourceVersion, r.movedAt = w.nextVersion(), w.now
	w.publish(rollKind, r.object, false)
}

func (w *world) pause() {
	r := pick(w, w.rolls...)
	if r.object.Spec.Paused {
		return
	}
	r.pausedAt = w.now
	w.editRoll(r, "pauses", func(o *v1alpha1.NodeRoll) { o.Spec.Paused = true })
	w.after(w.between(1, 120), func() { w.resume(r) })
}

func (w *world) resumeAny() { w.resume(pick(w, w.rolls...)) }

func (w *world) resume(r *roll) {
	r.pausedAt = time.Time{}
	w.editRoll(r, "resumes", func(o *v1alpha1.NodeRoll) { o.Spec.Paused, o.Spec.Resumes = false, o.Spec.Resumes+1 })
}

func (w *world) abortAny() { w.abort(pick(w, w.rolls...)) }

func (w *world) abort(r *roll) {
	if !r.abortedAt.IsZero() {
		return
	}
	r.abortedAt, r.pausedAt = w.now, time.Time{}
	if w.chance(0.3) {
		w.editRoll(r, "deletes", func(o *v1alpha1.NodeRoll) { o.DeletionTimestamp = ptr.To(w.wholeSeconds()) })
	} else {
		w.editRoll(r, "aborts", func(o *v1alpha1.NodeRoll) { o.Spec.Abort, o.Spec.Paused = true, false })
	}
}

func (w *world) skipAny() {
	r := pick(w, w.rolls...)
	rep := pick(w, filter(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
		return (!rep.Spec.Surplus || r.object.Spec.Shrink != nil) && !rep.Status.Phase.Finished() && r.skippedAt[rep.Spec.Machine].IsZero()
	})...)
	// The schema forbids skipping a node when the whole pool is to be deleted.
	if rep == nil || r.object.Spec.Migration != nil || (r.object.Spec.Shrink != nil && r.object.Spec.Shrink.DeletePool) {
		return
	}
	w.skip(r, rep.Spec.Machine)
}

func (w *world) skip(r *roll, id string) {
	r.skippedAt[id] = w.now
	w.editRoll(r, "skips "+id+" in", func(o *v1alpha1.NodeRoll) { o.Spec.Skip = append(o.Spec.Skip, id) })
	w.resume(r)
}

func (w *world) secondRoll() {
	if count(w.rolls, func(r *roll) bool { return !r.inPlace() }) <= 1 && len(w.rolls) < mostRolls && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.mismatched || m.uncounted }) {
		// A pool that a migration has parked is not rolled.
		pools := filter(w.existingPools(), func(p *pool) bool { return p != w.pools[0] || w.pool(destination) == nil })
		if len(pools) > 0 {
			w.noteFault(w.storm.striking, w.now)
			w.createRoll(w.drawSpec(pick(w, pools[len(pools)-1:], pools[len(pools)-1:], pools)))
		}
	}
}

// superviseRolls checks every roll periodically, until all have finished.
func (w *world) superviseRolls() {
	unfinished := filter(w.rolls, func(r *roll) bool { return !r.finished() })
	if len(unfinished) == 0 && !w.drainsLeft() {
		// Every request in flight takes effect within a minute.
		w.after(time.Minute, func() {
			w.judgeEnd()
			w.over = true
		})
		return
	}
	for _, r := range unfinished {
		w.supervise(r)
	}
	w.after(20*time.Second, w.superviseRolls)
}

func (w *world) supervise(r *roll) {
	status := &r.object.Status
	switch {
	case w.answerRejection(r):
	case !slices.ContainsFunc(w.rolls, func(r *roll) bool { return w.since(r.movedAt) < longestStandstill }):
		w.violate(Finishes, "%s neither moves nor halts: %s", r.object.Name, r.describe())
	case w.since(epoch()) > 4*time.Hour:
		w.violate(Finishes, "%s goes on for ever: %s", r.object.Name, r.describe())
	case status.ObservedGeneration != r.object.Generation:
	case r.object.Spec.Paused:
		w.resume(r)
	case status.Phase == v1alpha1.RollBlocked && status.Blockers[0].Reason != "RollInProgress":
		w.unblock(r)
	case status.Phase == v1alpha1.RollHalted && r.failure() != nil:
		w.answerHalt(r, r.failure())
	case w.since(r.movedAt) > stepTimeout && r.drain != nil:
		w.superviseDrain(r)
	case w.since(r.movedAt) > stepTimeout && r.waitsFor("Outage"):
		// The Outage wait has no deadline, so the roll would never halt.
		w.repair()
	}
}

func (r *roll) waitsFor(reason v1alpha1.Reason) bool {
	is := func(wait *v1alpha1.Wait) bool { return wait != nil && wait.Reason == reason }
	return slices.ContainsFunc(r.object.Status.Pools, func(p v1alpha1.PoolStatus) bool { return is(p.Wait) }) ||
		slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool { return is(rep.Status.Wait) })
}

func (r *roll) describe() string {
	line := describeRoll(&r.object.Status)
	for _, rep := range r.replacements {
		if !rep.Status.Phase.Finished() {
			line += "; " + describeReplacement(rep)
		}
	}
	return line
}

// failure returns the earliest stored failure that no person has answered.
func (r *roll) failure() *v1alpha1.Failure {
	var first *v1alpha1.Failure
	consider := func(f *v1alpha1.Failure) {
		if f != nil && f.Resumes >= r.object.Spec.Resumes && f.At.After(r.abortedAt) && (first == nil || f.At.Before(&first.At)) {
			first = f
		}
	}
	for _, p := range r.object.Status.Pools {
		consider(p.Failure)
	}
	for _, rep := range r.replacements {
		// A skip clears a failure, except in the phases that must run to their end.
		if phase := rep.Status.Phase; r.skippedAt[rep.Spec.Machine].IsZero() || phase == v1alpha1.Undoing || phase == v1alpha1.Deleting || phase == v1alpha1.Cleaning {
			consider(rep.Status.Failure)
		}
	}
	return first
}

// unblock handles a blocked roll. If the roll stays blocked once the cluster is repaired,
// unblock checks that the blocker is correct and aborts.
func (w *world) unblock(r *roll) {
	// A node that another roll has stopped comes back by itself.
	starting := func(m *machine) bool { return w.since(later(m.born, m.bootedAt)) < 2*time.Minute || m.booting }
	// A blocker may name a machine that another roll has just deleted.
	leaving := func(m *machine) bool {
		return !m.live() && m.node != nil && (m.ready() || w.since(m.notReadyAt) < 2*time.Minute)
	}
	// Or a node whose copy another roll has just moved.
	moved := slices.ContainsFunc(w.systems, func(s *system) bool {
		return w.maintains && slices.ContainsFunc(s.volumes, func(v *volume) bool {
			return slices.ContainsFunc(v.replicas, func(r *replica) bool { return w.since(r.currentAt) < oldestAnswer })
		})
	})
	if w.repair() || moved || w.since(w.storm.until) < 2*time.Minute || slices.ContainsFunc(w.machines, starting) || slices.ContainsFunc(w.machines, leaving) {
		return
	}
	blocker := r.object.Status.Blockers[0]
	w.seen["blocked by "+string(blocker.Reason)]++
	if w.consentToDisruption(r, string(blocker.Reason)) || w.acceptOutage(r, blocker) || w.raiseUnavailability(r, blocker.Reason) {
		return
	}
	right := w.rightlyBlocked
	if r.inPlace() {
		right = w.cannotBeStopped
	}
	if !w.lostPool(r) && !right(r, blocker.Reason) {
		w.violate(AlwaysExplains, "%s is blocked without cause: %s: %s", r.object.Name, blocker.Reason, blocker.Message)
	}
	w.abort(r)
}

func (m *machine) damaged() bool {
	return m.state == provider.Failed || (m.state == provider.Running && !m.booting && (!m.up || m.node == nil || m.cordonedByPerson || m.uncounted))
}

func (w *world) damaged() bool {
	return slices.ContainsFunc(w.machines, (*machine).damaged) || slices.ContainsFunc(w.systems, func(s *system) bool { return len(s.orphans())+len(s.deletedMembers()) > 0 })
}

// repair repairs what the faults left broken, and reports whether anything was broken.
func (w *world) repair() bool {
	damaged := w.damaged()
	for _, m := range filter(w.machines, (*machine).damaged) {
		w.revive(m)
		w.uncordon(m)
		if m.uncounted {
			m.unlisted, m.uncounted, m.listedAt = false, false, w.now
			w.noteFault(nodeOutOfService, w.now)
		}
	}
	for _, s := range w.systems {
		w.removeDeletedMembers(s)
		// The user recovers orphaned disks outside the cluster.
		for _, v := range s.orphans() {
			w.noteFault(nodeOutOfService, w.now)
			w.deleteVolume(s, v)
		}
	}
	return damaged
}

// timedOutOnWrongZones reports whether a step timed out while the cloud kept creating machines
// in the wrong zones. After an abort, the user can only resume.
func (w *world) timedOutOnWrongZones(r *roll, f *v1alpha1.Failure) bool {
	return (f.Reason == "AwaitingMachine" || f.Reason == "SurgeUsedUp" || (f.Reason == "WrongZone" && !r.abortedAt.IsZero())) && slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
		m := w.machine(rep.Spec.Machine)
		return rep.Spec.Surplus && m.group.zone == "" && w.since(m.born) < stepTimeout
	})
}

// madeTooEarly reports whether a successor is outdated because the cloud created it for
// another reason, before the pool had the roll's goal.
func (w *world) madeTooEarly(r *roll, f *v1alpha1.Failure) bool {
	return f.Reason == "SuccessorOutdated" && slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
		if rep.Status.Failure == nil || rep.Status.Successor == nil {
			return false
		}
		m := w.machine(rep.Status.Successor.Machine)
		replaced := slices.ContainsFunc(w.machines, func(other *machine) bool { return other.group == m.group && other.byOthers })
		return m.image != m.pool.image && (replaced || !m.group.resizedAt.IsZero())
	})
}
