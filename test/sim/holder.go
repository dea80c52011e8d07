package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/storage"
)

// holderPatience is how long a holder waits for a hold that has stopped being safe.
const holderPatience = 5 * time.Minute

// saysSafe reports whether a hold's stored status tells its holder to go ahead.
func (s *stop) saysSafe() bool {
	status := &s.replacement().Status
	return s.active() && status.Phase == v1alpha1.Held && status.Wait != nil && status.Wait.Reason == v1alpha1.ReasonAwaitingRelease
}

// noteHeld follows a write to a hold's NodeReplacement. The holder comes some time after the
// first that says that the node is safe.
func (w *world) noteHeld(s *stop, old *v1alpha1.Wait, decided time.Time) {
	if !s.saysSafe() || (old != nil && old.Reason == v1alpha1.ReasonAwaitingRelease) {
		return
	}
	if s.confirmedAt = later(s.confirmedAt, decided); !s.heldAt.IsZero() {
		return
	}
	s.heldAt = decided
	w.seen["held"]++
	if w.storm.active && w.chance(0.25) {
		w.after(w.between(0, 10), func() { w.strike(incident{worsensInHold, func(w *world) { w.worsenStorage(s) }}) })
	}
	if s.roll.drain == nil {
		w.after(w.between(1, 60), func() { w.visit(s) })
	}
}

// noteConfirmed records, for each hold that says that it is safe, a decision that lets that stand.
func (w *world) noteConfirmed(seen []*v1alpha1.NodeRoll, d planner.Decision, opts planner.Options) {
	for _, object := range seen {
		if !object.IsHold() || !opts.Mine(object) {
			continue
		}
		for _, s := range w.roll(object.Name).stops {
			changes := func(write state.Write[v1alpha1.NodeReplacement]) bool { return write.New.Name == s.name }
			// A new leader, or a new hold, repeats the last verdict until storage has had time to answer.
			if s.saysSafe() && !slices.ContainsFunc(d.Replacements, changes) && w.since(later(opts.Since, s.heldAt)) > oldestAnswer {
				s.confirmedAt = w.now
			}
		}
	}
}

// worsenStorage takes down another node that has a copy of one of the held node's volumes, or
// of any volume if it has none.
func (w *world) worsenStorage(s *stop) {
	var sharing, storing []*machine
	for _, system := range w.systems {
		for _, v := range system.volumes {
			for _, r := range filter(v.replicas, func(r *replica) bool { return r.host != s.machine && w.online(system, r) && r.host.ready() }) {
				if storing = append(storing, r.host); v.on(s.machine) != nil {
					sharing = append(sharing, r.host)
				}
			}
		}
	}
	if m := cmp.Or(pick(w, sharing...), pick(w, storing...)); m != nil && s.saysSafe() && !w.soleEvidence(m) {
		w.faultf("%s dies while %s is held", m, s.machine)
		w.takeDown(m)
		w.mayReturn(m)
	}
}

// visit has the holder read the hold, and touch the machine only if it says that this is safe.
func (w *world) visit(s *stop) {
	m := s.machine
	switch {
	case !s.active() || s.givenUp() || w.since(s.heldAt) > holderPatience:
		w.abort(s.roll)
	case !s.saysSafe() || !m.up || m.node == nil || w.soleEvidence(m) || w.falseAnswerInUse(m.pool):
		if wait := s.replacement().Status.Wait; wait != nil && wait.Reason == v1alpha1.ReasonStorageWorsened {
			w.seen["holder warned"]++
		}
		w.after(w.between(5, 30), func() { w.visit(s) })
	default:
		busy := w.touch(s)
		// A holder may release a node that is still booting, once it shows as NotReady.
		w.after(max(min(busy, noticeTime)+time.Millisecond, busy+w.between(-20, 30)), func() { w.abort(s.roll) })
	}
}

// touch does the holder's work, and returns how long it takes.
func (w *world) touch(s *stop) time.Duration {
	m, what := s.machine, pick(w, "", holderReboots, holderReboots, holderPowersOff)
	if s.roll.removes() {
		what = pick(w, "", holderReboots, holderWipes, holderWipes, holderDeletes, holderDeletes)
	}
	if what == "" {
		return 0
	}
	w.logf("person   %s %s", what, m)
	w.seen[drawn(what)]++
	w.judgeHandOver(s, s.confirmedAt, "powered off")
	down := w.bootTime()
	switch what {
	case holderPowersOff:
		down, m.stopped = w.between(60, 360), w.chance(0.5)
	case holderWipes:
		w.judgeWipe(m)
		w.wipe(m)
	case holderDeletes:
		w.judgeWipe(m)
		w.removeByOthers(m, true)
		return w.between(0, 60)
	}
	w.reboot(m, down)
	return down
}

// wipe empties a machine's own disks. If it is installed anew, its Node is deleted too.
func (w *world) wipe(m *machine) {
	for _, s := range w.systems {
		for _, v := range s.volumes {
			if r := v.on(m); r != nil && v.fate != storage.Kept {
				r.whole, r.current = false, false
			}
		}
	}
	if w.chance(0.5) {
		w.unregister(m)
	}
}
