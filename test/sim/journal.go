package sim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/planner"
)

// cosmeticPause is how long the controller puts off a write of explanations.
const cosmeticPause = time.Second

// A roll is a NodeRoll and its journals as the API server has them, with what
// the world remembers in order to judge it.
type roll struct {
	object       *v1alpha1.NodeRoll
	replacements []*v1alpha1.NodeReplacement

	// pausedAt, abortedAt and skippedAt are when a person asked for that.
	pausedAt, abortedAt time.Time
	skippedAt           map[string]time.Time
	// movedAt is when a journal last changed by more than an explanation.
	movedAt time.Time
	before  []baseline
	// outOfService are the machines that were unavailable at the start, as far as
	// replank could know.
	outOfService []*machine
}

func (r *roll) finished() bool { return r.object.Status.Phase.Finished() }

func (r *roll) replacementOf(m *machine) *v1alpha1.NodeReplacement {
	for _, rep := range r.replacements {
		if rep.Spec.Machine == m.id {
			return rep
		}
	}
	return nil
}

func (w *world) roll(name string) *roll {
	return w.rolls[slices.IndexFunc(w.rolls, func(r *roll) bool { return r.object.Name == name })]
}

// A write is one conditional request. It returns the object as it then is.
type write func() (current runtime.Object, applied bool)

// store sends a decision's writes side by side, so that a crash may leave any
// subset of them stored. done learns whether all are known to be.
func (p *process) store(d planner.Decision, done func(stored bool, wake time.Time)) {
	writes, wake := p.writesOf(d)
	if len(writes) == 0 {
		done(true, wake)
		return
	}
	w, left, all := p.w, len(writes), true
	w.rng.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
	for _, send := range writes {
		p.mayFail()
		p.after(0, func() {
			p.send(send, func(applied bool) {
				all = all && applied
				if left--; left == 0 {
					done(all, w.now)
				}
			})
		})
		if p.dead {
			return
		}
	}
}

func (p *process) writesOf(d planner.Decision) (writes []write, wake time.Time) {
	w, decided := p.w, p.w.now
	add := func(uid types.UID, cosmetic bool, send write) {
		if due := p.writtenAt[uid].Add(cosmeticPause); cosmetic && due.After(decided) {
			wake = due
			return
		}
		p.writtenAt[uid] = decided
		writes = append(writes, send)
	}
	for _, u := range d.Rolls {
		add(u.New.UID, u.Cosmetic, func() (runtime.Object, bool) { return w.updateRoll(u) })
	}
	for _, u := range d.Replacements {
		add(u.New.UID, u.Cosmetic, func() (runtime.Object, bool) { return w.updateReplacement(u, decided) })
	}
	for _, rep := range d.Create {
		writes = append(writes, func() (runtime.Object, bool) { return w.createReplacement(rep) })
	}
	return writes, wake
}

// send repeats a write until it is answered. After a lost reply the repeat meets
// a conflict, so the write is stored and its sender believes otherwise.
func (p *process) send(send write, answered func(applied bool)) {
	w := p.w
	there := w.latency()
	if !w.now.Add(there).Before(p.leaseEnds()) {
		return
	}
	w.after(there, func() {
		current, applied := send()
		p.mayFail()
		if w.strikes(lostReplies, 0.05) {
			p.after(w.between(0.1, 10), func() { p.send(send, answered) })
			return
		}
		p.after(w.latency(), func() {
			p.put(current)
			answered(applied)
		})
	})
}

func (w *world) updateRoll(u planner.Write[v1alpha1.NodeRoll]) (runtime.Object, bool) {
	r := w.roll(u.New.Name)
	old := r.object
	if old.ResourceVersion != u.New.ResourceVersion {
		return old, false
	}
	next := *old
	next.Status, next.ResourceVersion = *u.New.Status.DeepCopy(), w.nextVersion()
	r.object = &next
	if !u.Cosmetic {
		r.movedAt = w.now
	}
	w.logRoll(old, r.object)
	w.judgeRoll(r, old)
	w.publish(rollKind, r.object, false)
	return r.object, true
}

func (w *world) updateReplacement(u planner.Write[v1alpha1.NodeReplacement], decided time.Time) (runtime.Object, bool) {
	r := w.roll(u.New.Spec.Roll)
	at := slices.IndexFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool { return rep.Name == u.New.Name })
	old := r.replacements[at]
	if old.ResourceVersion != u.New.ResourceVersion {
		return old, false
	}
	next := *old
	next.Status, next.ResourceVersion = *u.New.Status.DeepCopy(), w.nextVersion()
	r.replacements[at] = &next
	if !u.Cosmetic {
		r.movedAt = w.now
	}
	w.logReplacement(old, &next)
	w.judgeReplacement(r, old, &next, decided)
	w.publish(replacementKind, &next, false)
	return &next, true
}

func (w *world) createReplacement(rep *v1alpha1.NodeReplacement) (runtime.Object, bool) {
	r := w.roll(rep.Spec.Roll)
	if at := slices.IndexFunc(r.replacements, func(other *v1alpha1.NodeReplacement) bool { return other.Name == rep.Name }); at >= 0 {
		return r.replacements[at], false
	}
	// The API server drops the status of a new object, and defaults its phase.
	created := &v1alpha1.NodeReplacement{ObjectMeta: w.newMeta("", rep.Name), Spec: rep.Spec}
	created.Status.Phase = v1alpha1.Pending
	r.replacements = append(r.replacements, created)
	w.logf("journal  %s takes on %s/%s in %s: %s", rep.Spec.Roll, rep.Spec.Machine, rep.Spec.Node, rep.Spec.Zone, rep.Spec.Why)
	w.publish(replacementKind, created, false)
	return created, true
}
