package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/state"
)

// A baseline is the state of a pool when a roll started.
type baseline struct {
	pool     *pool
	absent   bool
	image    string
	settings map[string]string
}

// targets reports whether the roll's spec asks for a machine to go.
func (r *roll) targets(m *machine) bool {
	spec := r.object.Spec
	if len(spec.Targets.Nodes) > 0 {
		return slices.Contains(r.named, m)
	}
	return spec.Targets.All || m.image != cmp.Or(spec.Goal.Image, r.baselineOf(m.pool).image)
}

func (r *roll) baselineOf(p *pool) baseline {
	return r.before[slices.IndexFunc(r.before, func(b baseline) bool { return b.pool == p })]
}

func (w *world) judgeRoll(r *roll, old *v1alpha1.NodeRoll) {
	status := &r.object.Status
	if old.Status.StartedAt == nil && status.StartedAt != nil {
		w.noteStart(r)
	}
	for i, s := range status.Pools {
		w.judgeExplanation(s.Name, s.Wait, s.Failure)
		if i < len(old.Status.Pools) {
			w.noteWait(r, old.Status.Pools[i].Wait, s.Wait)
		}
		if i < len(old.Status.Pools) && old.Status.Pools[i].Resize == nil && s.Resize != nil {
			w.noteResize(w.pool(s.Name), s.Resize.At.Time)
		}
	}
	if m := old.Status.Migration; m != nil && m.Deletion == nil && status.Migration.Deletion != nil {
		w.noteIntent()
	}
	w.judgeExplanation(r.object.Name, status.Wait, nil)
	if status.Phase == v1alpha1.RollBlocked && len(status.Blockers) == 0 {
		w.violate(AlwaysExplains, "%s is blocked, and names no blocker", r.object.Name)
	}
	if !r.finished() {
		return
	}
	w.judgeWorkloads(r)
	if r.inPlace() {
		w.judgeInPlaceResult(r)
		return
	}
	w.seen["roll "+string(status.Phase)]++
	for _, b := range r.before {
		w.judgeResult(r, b)
		b.pool.settle()
		w.relist(b.pool)
	}
}

// noteStart records the world as a roll finds it, and gives the roll its pools.
func (w *world) noteStart(r *roll) {
	horizon := w.watchHorizon(nodeKind, r.object.Status.StartedAt.Time)
	r.outOfService = filter(w.machines, func(m *machine) bool { return !m.schedulable() || m.readyAt.After(horizon) })
	if r.inPlace() {
		r.selected = filter(w.registered(), func(m *machine) bool { return r.selects(m) && m.joinedAt.Before(horizon) })
		return
	}
	// A name means the machine that has it when the roll starts.
	r.named = filter(w.machines, func(m *machine) bool {
		names := r.object.Spec.Targets.Nodes
		return slices.Contains(names, m.id) || (!m.gone && slices.Contains(names, m.name))
	})
	for _, name := range r.object.Spec.AllPools() {
		p := w.pool(name)
		if p.roll != nil {
			w.violate(BudgetsHold, "%s started on %s beside %s", r.object.Name, name, p.roll.object.Name)
		}
		p.roll, r.before = r, append(r.before, baseline{pool: p, absent: p.absent, image: p.image, settings: maps.Clone(p.settings)})
	}
}

// noteResize widens the margin of error if replank's resize races with one by the pool's
// owner. If both ask for the same size, nobody can tell who set it.
func (w *world) noteResize(p *pool, decided time.Time) {
	for _, g := range p.groups {
		if g.resizedAt.After(p.horizon(decided)) {
			g.sizeMargin += p.resizing()
		}
	}
}

func (w *world) judgeReplacement(r *roll, old, next *v1alpha1.NodeReplacement, decided time.Time) {
	status := &next.Status
	w.judgeExplanation(next.Spec.Machine, status.Wait, status.Failure)
	w.noteWait(r, old.Status.Wait, status.Wait)
	if r.inPlace() {
		w.judgeStopStatus(r, old, next, decided)
	}
	if old.Status.Deletion == nil && status.Deletion != nil {
		w.noteIntent()
	}
	if m := w.machine(next.Spec.Machine); m.byOthers && old.Status.Deletion == nil && status.Deletion != nil {
		// Two deletions raced, and nobody can tell which of them changed the size.
		m.group.sizeMargin++
	}
	if draining(next) && !draining(old) {
		w.judgeDrainStart(r, next, decided)
	}
	if old.Status.Phase == v1alpha1.Pending && status.Method != "" {
		w.judgeStart(r, next, decided)
	}
}

// draining reports whether a replacement has come as far as its drain.
func draining(rep *v1alpha1.NodeReplacement) bool {
	return slices.ContainsFunc(rep.Status.Steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Draining })
}

// closed reports whether a time is outside the roll's maintenance windows.
func (r *roll) closed(t time.Time) bool {
	return r.object.Spec.Policy.Windows != nil && t.Sub(epoch()) >= 2*time.Minute && t.Sub(epoch()) < 6*time.Minute
}

func (w *world) judgeDrainStart(r *roll, rep *v1alpha1.NodeReplacement, decided time.Time) {
	m := w.machine(rep.Spec.Machine)
	if m.schedulable() {
		m.takenBy, m.takenAt = r, decided
	}
	// A migration's rollback ignores the windows, because it moves workloads off a pool on
	// which they fail.
	rollback := rep.Spec.Surplus && r.object.Spec.Migration != nil
	if r.closed(decided) && !rollback && !w.excused(spareTakenBack, w.unusedSpare(m)) {
		w.violate(BudgetsHold, "the drain of %s began outside the windows", m)
	}
	// A machine that is not matched to its Node has none to drain. judgeUnclaimed judges its deletion.
	if !r.inPlace() && m.stop.claims() && !m.mismatched && !state.WaitsFor(rep.Status.Wait, "MachineStarting") {
		w.violate(ExactMachine, "%s began to drain %s, which %s has", r.object.Name, m, m.stop.roll.object.Name)
	}
	w.judgeCheckPassed(r, m, decided)
}

// judgeCanary checks the canary limit for a replacement that starts before any in its pool is
// done. Dead nodes are exempt.
func (w *world) judgeCanary(r *roll, m *machine, decided time.Time) {
	limit := int(*r.object.Spec.Policy.Canary)
	inPool := filter(r.replacements, func(rep *v1alpha1.NodeReplacement) bool { return r.inPlace() || rep.Spec.Pool == m.pool.name })
	if limit == 0 || slices.ContainsFunc(inPool, func(rep *v1alpha1.NodeReplacement) bool {
		return slices.ContainsFunc(rep.Status.Steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Done || s.Phase == v1alpha1.Drained })
	}) || w.passesForDead(m, decided) {
		return
	}
	r.canaries = append(r.canaries, m)
	if n := count(inPool, func(rep *v1alpha1.NodeReplacement) bool {
		phase := rep.Status.Phase
		return slices.Contains(r.canaries, w.machine(rep.Spec.Machine)) && rep.Status.Method != "" && !phase.Finished() && phase != v1alpha1.Undoing
	}); n > limit {
		w.violate(BudgetsHold, "%s started as one of %d live nodes before any was done, and %d may be canaries", m, n, limit)
	}
}

func (w *world) judgeStart(r *roll, next *v1alpha1.NodeReplacement, decided time.Time) {
	if !next.Spec.Surplus {
		w.judgeCanary(r, w.machine(next.Spec.Machine), decided)
		if r.closed(decided) {
			w.violate(BudgetsHold, "%s started outside the windows", next.Spec.Machine)
		}
	}
	if f := r.failure(); f != nil && f.At.Time.Before(decided) {
		w.violate(FailureHalts, "%s started after a failure: %s", next.Spec.Machine, f.Message)
	}
	if !next.Spec.Surplus && (w.wasAsked(r.pausedAt, decided) || w.wasAsked(r.abortedAt, decided)) {
		w.violate(FailureHalts, "%s started in a roll that was paused or aborted", next.Spec.Machine)
	}
	inFlight := count(r.replacements, func(rep *v1alpha1.NodeReplacement) bool {
		return rep.Spec.Pool == next.Spec.Pool && rep.Status.Method != "" && !rep.Status.Phase.Finished() && !drainedInMigration(rep)
	})
	if limit := int(r.object.Spec.Policy.MaxParallel); limit > 0 && inFlight > limit {
		w.violate(BudgetsHold, "%d replacements are in flight, and the limit is %d", inFlight, limit)
	}
}

// drainedInMigration reports whether a node in a migration has finished its drain.
func drainedInMigration(rep *v1alpha1.NodeReplacement) bool {
	return rep.Status.Method == v1alpha1.BlueGreen && (rep.Status.Phase == v1alpha1.Drained || rep.Status.Phase == v1alpha1.Deleting)
}

func (w *world) judgeExplanation(subject string, wait *v1alpha1.Wait, f *v1alpha1.Failure) {
	complete := func(e v1alpha1.Explanation) bool { return e.Reason != "" && e.Message != "" && e.Remedy != "" }
	if wait != nil && (!complete(wait.Explanation) || wait.Since.IsZero() || wait.Since.After(w.now)) {
		w.violate(AlwaysExplains, "the wait of %s is incomplete: %+v", subject, wait)
	}
	if f != nil && (!complete(f.Explanation) || needsNothing(f.Explanation) || !w.couldBeTrue(string(f.Reason))) {
		w.violate(AlwaysExplains, "the failure of %s is incomplete or untrue: %s: %s", subject, f.Reason, f.Message)
	}
}

func needsNothing(e v1alpha1.Explanation) bool { return strings.HasPrefix(e.Remedy, "Nothing to do") }

// couldBeTrue reports whether the outside cause that a failure's reason blames has occurred in
// this run.
func (w *world) couldBeTrue(reason string) bool {
	switch reason {
	case "DeletedByOthers", "SuccessorMissing":
		return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.byOthers }) ||
			slices.ContainsFunc(w.pools, func(p *pool) bool { return p.deletedByOthers })
	case "SuccessorFailed", "NoCapacity":
		return w.seen[drawn("stock-out")] > 0
	}
	return true
}

// judgeWaits runs when a decision has no writes and no actions. Everything unfinished is then
// waiting, and must have a stored reason.
func (w *world) judgeWaits(rolls []*v1alpha1.NodeRoll) {
	for _, seen := range rolls {
		r := w.roll(seen.Name)
		// A roll that cannot write says so in an Event, which answerRejection judges.
		if r.finished() || (r.policy != nil && !r.policy.first.IsZero()) {
			continue
		}
		explained := r.object.Status.Wait != nil
		for _, p := range r.object.Status.Pools {
			explained = explained || p.Wait != nil
		}
		for _, rep := range r.replacements {
			s := &rep.Status
			if s.Wait != nil || s.Failure != nil {
				explained = true
			} else if s.Phase != v1alpha1.Pending && s.Phase != v1alpha1.Drained && !s.Phase.Finished() && r.object.Status.Wait == nil && r.poolWait(rep.Spec.Pool) == nil {
				w.violate(AlwaysExplains, "%s waits in %s, and does not say for what", rep.Spec.Machine, s.Phase)
			}
		}
		if !explained {
			w.violate(AlwaysExplains, "%s waits, and does not say for what: %s", seen.Name, r.describe())
		}
	}
}

func (r *roll) poolWait(name string) *v1alpha1.Wait {
	for _, p := range r.object.Status.Pools {
		// A migration has one wait, on its first pool.
		if p.Name == name || r.object.Spec.Migration != nil {
			return p.Wait
		}
	}
	return nil
}
