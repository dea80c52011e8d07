package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// This file has the steps of a hold for another tool's drain. That tool cordons, and evicts and answers for
// the workloads, so only storage is waited for. No step fails: a halt would keep the tool waiting until a person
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
	if len(r.rebuildsFirst()) > 0 {
		r.enter(v1alpha1.Detaching)
		r.claim(shared)
		return nil
	}
	r.handToDrainer(shared)
	return nil
}

// rebuildsFirst returns the systems with a copy on the node that is built anew only once its pod is evicted, such as
// a Ceph monitor. The drainer would remove the machine straight after that eviction, so it has to be ours. That
// needs the drainer's cordon, or the pod would come back, and a daemon that the node's workloads can do without.
func (r *Replacement) rebuildsFirst() []*snapshot.System {
	if r.keepsDisks() || r.node == nil || !r.node.Ready || !r.node.Marks.Present.Has(marks.Cordon) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.systems()), func(system *snapshot.System) bool {
		return system.Members[r.NodeName()].NeedsStop || r.unbuilt(system) == nil
	})
}

// unbuilt returns a volume that still needs such a copy, or nil.
func (r *Replacement) unbuilt(system *snapshot.System) *storage.Volume {
	for _, v := range safety.VolumesWith(system, r.NodeName(), storage.Rebuilt) {
		if !r.env.Safety.Spares(v, r.NodeName()) {
			return v
		}
	}
	return nil
}

// rebuildForDrainer evicts the pods of the systems in rebuildsFirst, and hands the node over once their copies
// have been built elsewhere.
func rebuildForDrainer(r *Replacement, shared *Shared) *wait.Wait {
	e, d := r.evacuator(shared), r.drainer(shared)
	if w := e.storageAnswers(r.entered()); w != nil {
		return w
	}
	if len(r.status().InPlace.KeptPods) > 0 {
		if w := r.replaceDaemon(shared); w != nil {
			return w
		}
	}
	var rebuilding *wait.Wait
	for _, system := range r.rebuildsFirst() {
		if pods := slices.DeleteFunc(d.remaining(snapshot.EvictLast), func(pod *snapshot.Pod) bool { return !system.Owns(pod) }); len(pods) > 0 {
			if w := e.prepareStop(r.entered()); w != nil {
				return w
			}
			return d.evict(pods)
		}
		rebuilding = wait.First(rebuilding, e.moveCopies(system), r.env.Safety.ExplainShortage(system, r.unbuilt(system), r.NodeName()))
	}
	if rebuilding != nil {
		return rebuilding
	}
	if w := e.prepareStop(r.entered()); w != nil {
		return w
	}
	if w := r.env.Queue.Await(r.env.Safety.MayRemove(e.candidate(), r.entered())); w != nil {
		return w
	}
	r.handToDrainer(shared)
	return nil
}

func (r *Replacement) handToDrainer(shared *Shared) {
	e := r.evacuator(shared)
	r.recordBoot()
	r.recordKeptPods(shared)
	if r.keepsDisks() {
		e.recordStopAnswers()
	} else {
		e.recordAnswers()
		shared.Locks.TakeDeletion(r.NodeName())
	}
	r.enter(v1alpha1.Held)
	r.claim(shared)
}

// stillSafeToDrain says whether the drainer may go on. Its own evictions take the node's copies offline, and
// those must not stop it halfway.
func (r *Replacement) stillSafeToDrain(shared *Shared) *wait.Wait {
	m := r.evacuator(shared).candidate()
	if r.keepsDisks() {
		if !r.overdue() {
			return r.evacuator(shared).stillSafeToStop()
		}
		// A stop that has lasted this long is no short one.
		_ = r.restoreMarked()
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
	if !state.HoldsDomain(r.status()) {
		return nil
	}
	// A system's own refusal counts for as long as the node has a copy to take offline.
	if m.InPlace = true; slices.ContainsFunc(r.systems(), r.servesCopy) {
		return r.env.Queue.Await(r.env.Safety.MayStop(m))
	}
	return r.env.Queue.Await(r.env.Safety.MayLock(m))
}

// servesCopy reports whether the node has a healthy copy that goes offline with its drain.
func (r *Replacement) servesCopy(system *snapshot.System) bool {
	return slices.ContainsFunc(system.VolumesOn(r.NodeName()), func(v *storage.Volume) bool {
		return slices.ContainsFunc(v.Copies, func(c storage.Copy) bool {
			return c.Node == r.NodeName() && c.Healthy && (c.Fate == storage.Kept || c.Fate == storage.Rebuilt)
		})
	})
}

// gotCopyUnlocked reports whether a node that a drainer may remove serves a copy without holding its failure domain.
// It may have been dead at the handover, or have had no cordon to keep the copy away.
func (r *Replacement) gotCopyUnlocked(shared *Shared) bool {
	if !r.env.Roll.DrainedByOther() || r.keepsDisks() || r.node == nil || r.storageAnswers(r.entered()) != nil {
		return false
	}
	return slices.ContainsFunc(r.env.Safety.ToLock(r.evacuator(shared).candidate()), func(system *snapshot.System) bool {
		return r.servesCopy(system) && !slices.Contains(shared.Locks.Offline(system.Name), r.NodeName())
	})
}

// overdue reports whether the present step of a hold for another tool has outlasted the step timeout.
func (r *Replacement) overdue() bool {
	return r.env.Roll.DrainedByOther() && r.env.Clock.Passed(r.entered().Add(r.env.Roll.StepTimeout))
}
