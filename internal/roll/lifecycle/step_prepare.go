package lifecycle

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// giveBackAfter is how long storage may refuse to let a drained node stop before the node is returned to
// service. It outlasts the moments in which a system settles after the eviction of its pods.
const giveBackAfter = time.Minute

// BeginInPlace starts the work on a node that no other roll has claimed.
func (r *Replacement) BeginInPlace(shared *Shared) {
	r.edit().InPlace = &v1alpha1.InPlaceStatus{NodeUID: r.node.UID, KeepCordon: r.node.Marks.Ours.Has(marks.Cordon)}
	r.adoptCordon()
	if r.keepsDisks() {
		r.Begin(shared, v1alpha1.Stop)
	} else {
		r.Begin(shared, "")
	}
}

// adoptCordon makes another roll's cordon this roll's to take off, once that roll is aborted. It may well end first.
func (r *Replacement) adoptCordon() {
	if status := r.status().InPlace; status == nil || !status.KeepCordon {
		return
	}
	givenBack := func(rep *v1alpha1.NodeReplacement) bool {
		return !rep.Spec.Surplus && state.NodeName(rep) == r.NodeName()
	}
	for _, roll := range r.env.Cluster.Rolls() {
		if roll.Spec.InPlace == nil && !roll.Status.Phase.Finished() && state.Aborting(roll) && slices.ContainsFunc(r.env.Cluster.Replacements(roll), givenBack) {
			r.edit().InPlace.KeepCordon = false
		}
	}
}

func (r *Replacement) keepsDisks() bool { return r.env.Roll.Kind.KeepsDisks() }

// prepare locks the node's failure domains, and has it cordoned once storage, the limits, its pods and the
// user's checks all allow that.
func prepare(r *Replacement, shared *Shared) *wait.Wait {
	storage := r.evacuator(shared).prepareStop(time.Time{})
	if storage.Is(reason.OtherDomainOffline) {
		// The node that this one waits for may need its failure domain in another system.
		r.releaseUnusedDomains()
	}
	evictable := r.drainer(shared).checkEvictable()
	if w := wait.First(storage, evictable); w != nil {
		return w
	}
	return r.cordon(shared)
}

// doneByOthers reports whether the node has got its reboot or its version from somebody else meanwhile.
func doneByOthers(r *Replacement) bool {
	acted := r.status().InPlace != nil && r.status().InPlace.BootID != ""
	return r.node != nil && !acted && !state.NeedsAction(&r.env.Roll.Spec, r.node)
}

// MayBeginInPlace says whether the node could be claimed and drained now.
func (r *Replacement) MayBeginInPlace(shared *Shared) *wait.Wait {
	if claim, taken := shared.Locks.ClaimedByOther(r.NodeName(), r.env.Roll.NodeRoll); taken {
		return claim.Wait(r.NodeName())
	}
	if !r.keepsDisks() {
		return nil
	}
	// A node that needs a consent begins, so that its own wait can record what the user is shown.
	if w := r.env.Queue.Await(r.env.Safety.MayLock(r.evacuator(shared).candidate())); w != nil && !w.OffersDataLoss {
		return r.behindDrainedDisk(shared, w)
	}
	if !r.node.Available() || r.env.Roll.DrainedByOther() {
		return nil
	}
	if w := r.env.Capacity.MayBeginStop(r.node); w != nil {
		return w
	}
	if w := r.drainer(shared).podsFit(); w.Is(reason.AwaitingTurn) {
		return w
	}
	return nil
}

// prepareStopInPlace takes the node's failure domains, in all systems or in none, and waits until safety lets
// it stop and storage will wait for it.
func (e evacuator) prepareStopInPlace() *wait.Wait {
	env, m := e.env, e.candidate()
	for _, system := range e.systems() {
		if blockers := system.Members[m.Name].DrainBlockers; len(blockers) > 0 {
			return wait.On(blockers[0])
		}
	}
	if w := env.Queue.Await(env.Safety.MayLock(m)); w != nil {
		// What the node waits for may be a rebuild that its own hold-off from an earlier turn prevents.
		if e.phase() == v1alpha1.Preparing && (!state.HoldsDomain(e.status()) || e.servesWhileCopiesAreMissing()) {
			_ = e.restoreMarked()
		}
		return w
	}
	systems := env.Safety.ToLock(m)
	if len(systems) > 0 && !state.HoldsDomain(e.status()) {
		if w := e.mayCordon(e.shared); w != nil {
			// The node may have given its domain up, and storage must not wait for it until its next turn.
			_ = e.restoreMarked()
			return w
		}
	}
	for _, system := range systems {
		e.takeDomain(e.shared.Locks, system, system.Members[m.Name].Domain)
	}
	e.recordServing()
	holdingOff := e.holdOffRebuilds()
	return wait.First(env.Queue.Await(env.Safety.MayStop(m)), holdingOff)
}

// servesWhileCopiesAreMissing reports whether the node's daemons are in service, and it has waited for a while for
// copies elsewhere.
func (e evacuator) servesWhileCopiesAreMissing() bool {
	stored := e.status().Wait
	return state.WaitsFor(stored, reason.VolumeDegraded) && e.env.Clock.Passed(stored.Since.Add(giveBackAfter)) && e.daemonsServe() == nil
}

// recordServing stores the systems in which the node is in service. One that needs no lock has to come back
// too: it may have local volumes here, such as a ZFS pool's.
func (e evacuator) recordServing() {
	for _, system := range e.systems() {
		member, at := system.Members[e.NodeName()], e.membership(system.Name)
		if at >= 0 && member.Ready && !e.status().Storage[at].Serving {
			e.edit().Storage[at].Serving = true
		}
	}
}

// holdOffRebuilds has each system that would rebuild the node's copies wait for the node instead.
func (e evacuator) holdOffRebuilds() (w *wait.Wait) {
	for _, system := range e.systems() {
		// A system that has begun to rebuild the copies of a node which is down already is left to it.
		// So is one that another roll has told to evacuate the node, whose record ours must not replace.
		member, at := system.Members[e.NodeName()], e.membership(system.Name)
		if unmarked := member.MarkedMachine == "" || member.MarkedMachine == e.next.Spec.Machine; member.NeedsHoldOff && unmarked && at >= 0 && e.status().Storage[at].Serving {
			err := e.callStorage(system, action.HoldOff, "the node stops for a short while only")
			w = wait.First(w, wait.For(reason.HoldingOffRebuilds, "telling %s not to rebuild the node's copies", system.Name).WithFailure(err))
		}
	}
	return w
}

// worsenedSinceDrain reports whether a drained node has waited for a while because copies on other nodes
// have failed. Its own may be what their volumes need, and come back only with the uncordon. A node is given
// back only once, in case it is our own drain that storage objects to.
//
// It also reports a node that got a copy as its drain began, and has since waited for another failure domain.
func (r *Replacement) worsenedSinceDrain() bool {
	status := r.status()
	if !r.keepsDisks() || !state.Cordoned(status.Phase) {
		return false
	}
	degraded := !status.InPlace.GaveBack && state.WaitsFor(status.Wait, reason.VolumeDegraded)
	return (degraded || state.WaitsFor(status.Wait, reason.OtherDomainOffline)) && r.env.Clock.Passed(status.Wait.Since.Add(giveBackAfter))
}

// verifyStopThen returns the step that checks everything once more before a node is stopped in place, and then
// runs the last part.
func verifyStopThen(last func(*Replacement, *Shared) *wait.Wait) func(*Replacement, *Shared) *wait.Wait {
	return func(r *Replacement, shared *Shared) *wait.Wait {
		d, storage := r.drainer(shared), r.evacuator(shared)
		if w := wait.First(d.awaitWorkloadsMoved(), r.cordonShows()); w != nil {
			return w
		}
		if !d.emptyButForVoters() {
			r.enter(v1alpha1.Detaching)
			return nil
		}
		if w := r.evictVoters(shared); w != nil {
			return w
		}
		if w := storage.prepareStop(r.entered()); w != nil {
			return w
		}
		if w := r.RunChecks(v1alpha1.BeforeDeletion, r.entered()); w != nil {
			return w
		}
		return last(r, shared)
	}
}

// recordBoot stores what tells the node's present boot from the next. Each try records it anew, since
// the node or its pods may have restarted since the last.
func (r *Replacement) recordBoot() {
	status := r.edit().InPlace
	earlier := status.Pods
	status.BootID, status.Pods = r.node.BootID, map[string]string{}
	for _, pod := range r.env.Cluster.PodsOn(r.node.Name) {
		if !pod.Finished && !pod.Terminating() && !pod.IsCheck {
			name := lastingName(pod)
			status.Pods[name] = cmp.Or(runOf(pod), earlier[name])
			if !r.node.Ready {
				// No pod of such a node is Ready, and all are expected back with it.
				status.Pods[name] = strconv.FormatUint(pod.Run, 36)
			}
		}
	}
}

// lastingName names a pod by what outlasts it on its node.
func lastingName(pod *snapshot.Pod) string {
	if pod.Owner.Kind == "DaemonSet" {
		return pod.Owner.String()
	}
	return pod.String()
}

// runOf identifies the containers of a Ready pod. It is empty for any other.
func runOf(pod *snapshot.Pod) string {
	if !pod.Ready {
		return ""
	}
	return strconv.FormatUint(pod.Run, 36)
}

// recordStopAnswers stores what each storage system said before the stop, for the report.
func (e evacuator) recordStopAnswers() {
	for _, system := range e.systems() {
		answer := "every volume in use keeps serving without the node, over " + phrase.Count(len(system.Volumes), "volume")
		if outages := safety.Outages(system, e.NodeName()); len(outages) > 0 {
			answer = "an outage was accepted, for " + phrase.Count(len(outages), "volume")
		}
		e.edit().Storage[e.membership(system.Name)].Answer = answer
	}
}
