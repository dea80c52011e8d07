package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// This file has the steps of a hold for another tool's drain. That tool cordons, evicts and answers for the
// workloads, so only storage is waited for. No step fails: a halt would keep the tool waiting until a person
// resumed a hold that they never made.

// prepareForeignDrain waits until storage can do without the node, and hands it over to the drainer.
func prepareForeignDrain(r *Replacement, shared *Shared) *wait.Wait {
	e := r.evacuator(shared)
	if w := e.prepareStop(time.Time{}); w != nil {
		return w
	}
	if w := r.mayCordon(shared); w != nil {
		r.releaseUnusedDomains()
		return w
	}
	if !r.keepsDisks() {
		if w := r.env.Queue.Await(r.env.Safety.MayRemove(e.candidate(), r.entered())); w != nil {
			return w
		}
	}
	if w := r.RunChecks(v1alpha1.BeforeDrain, r.entered()); w != nil {
		return w
	}
	r.recordBoot()
	if r.keepsDisks() {
		e.recordStopAnswers()
	} else {
		e.recordAnswers()
		shared.Locks.TakeDeletion(r.NodeName())
	}
	r.proceed()
	r.claim(shared)
	return nil
}

// stillSafeToDrain says whether the drainer may go on. Its own evictions take the node's copies offline, and
// those must not stop it halfway.
func (r *Replacement) stillSafeToDrain(shared *Shared) *wait.Wait {
	m := r.evacuator(shared).candidate()
	if r.keepsDisks() {
		// A stop that has lasted this long is no short one.
		if r.overdue() {
			_ = r.restoreMarked()
		}
		return r.env.Queue.Await(r.env.Safety.MayStop(m))
	}
	for _, system := range r.systems() {
		// A system may have put a new copy on the node.
		if slices.ContainsFunc(system.VolumesOn(m.Name), func(v *storage.Volume) bool { return safety.Has(v, m.Name, storage.Moved, storage.Stranded) }) {
			if w := r.env.Queue.Await(r.env.Safety.MayRemove(m, time.Time{})); w != nil {
				return w
			}
		}
	}
	if m.InPlace = true; state.HoldsDomain(r.status()) {
		return r.env.Queue.Await(r.env.Safety.MayLock(m))
	}
	return nil
}

// overdue reports whether the present step of a hold for another tool has outlasted the step timeout.
func (r *Replacement) overdue() bool {
	return r.env.Roll.DrainedByOther() && r.env.Clock.Passed(r.entered().Add(r.env.Roll.StepTimeout))
}
