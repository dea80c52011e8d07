package sim

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
)

// Several different incidents can cause each of these kinds of fault.
const (
	nodeOutOfService = "node out of service"
	volumeLost       = "volume lost"
	machineAdded     = "machine added"
)

// recoveryTime is how long the world may take to recover once a fault has ended.
const recoveryTime = time.Minute

// causesOf names the kinds of fault that can make a step fail for a reason.
func causesOf(reason v1alpha1.Reason) []string {
	switch reason {
	case "CloudUnreadable", "ReadingCloud":
		return []string{"pool not found", "pool reads as empty", "pool deleted"}
	case "AwaitingCapacity":
		return []string{"stock-out", nodeOutOfService, "pool reads as empty"}
	case "AwaitingMachine", "NoCapacity", "SurgeUsedUp", "Resizing", "CreatingPool":
		return []string{"stock-out", nodeOutOfService}
	case "SuccessorJoining", "SuccessorCordoned", "SuccessorUnhealthy", "DaemonSetStarting", "StorageJoining", "CanaryUnhealthy", "Settling":
		return []string{nodeOutOfService, "unknown state"}
	case "StorageUnreadable":
		return []string{"storage outage"}
	case "NodeStillReady", "PoolNotCleared":
		return []string{"machine not listed", nodeOutOfService}
	case "MachineUnknown":
		return []string{"unknown state"}
	case "StorageUnhealthy":
		return []string{"storage's alarm"}
	case "StorageRefuses":
		return []string{"storage's refusal to stop", "storage's objection"}
	case "LayoutUnknown":
		return []string{"storage's refusal"}
	case "VolumeDegraded", "CopyingData", "NoRoomForCopies", "QuorumAtRisk", "DiskMoving", "SoleCopy":
		return []string{nodeOutOfService, volumeLost, machineAdded, "stock-out"}
	case "OwnerSilent", "ReleasingDisks", "DisksInTransit", "RestoringStorage", "LeavingStorage":
		return []string{nodeOutOfService}
	case "BudgetClosed", "PodsNotCreated", "WorkloadRecovering", "ScalingUp", "PodFitsNowhere":
		return []string{nodeOutOfService, machineAdded, "pods refused"}
	case "CheckFailing":
		return []string{nodeOutOfService, "check fails", "pods refused"}
	case "ActionFailed":
		return []string{string(actionFails), string(runnerKilled), string(slowImage), taskDeleted, nodeOutOfService}
	case "ActionRunning":
		return []string{string(actionHangs), string(slowImage), nodeOutOfService}
	case "AwaitingProof":
		return []string{nodeOutOfService}
	case "NodeAway", "RemovingPod", "ControlPlane":
		// A machine without a Node is taken for a member of etcd, if its pool has one.
		return []string{nodeOutOfService}
	case "Unavailability", "PodsTerminating", "VolumeAttached", "NodeNotReady", "Outage":
		return []string{nodeOutOfService, "stock-out"}
	}
	return nil
}

// delays names the kinds of fault that only slow a step down, whichever it is.
func delays() []string {
	return []string{
		string(crashes), string(depositions), string(lostReplies), string(lateReplies), string(throttling), string(slowStorage), string(slowCloud),
		"cloud outage", "cloud busy", "storage outage", "machine not listed", "pool not found", "pool reads as empty",
	}
}

// A pastWait is a time during which a part of a roll waited for one reason.
type pastWait struct {
	reason v1alpha1.Reason
	span
}

// noteWait remembers a wait as it ends.
func (w *world) noteWait(r *roll, old, next *v1alpha1.Wait) {
	if old != nil && (next == nil || next.Reason != old.Reason) {
		r.waits = append(r.waits, pastWait{v1alpha1.Reason(string(old.Reason)), span{old.Since.Time, w.now}})
	}
}

// reasonsFor returns the reasons for which a failed step waited. The failure itself names only
// the last wait, which may have been short or about another node of the roll.
func (r *roll) reasonsFor(f *v1alpha1.Failure) []string {
	reasons, start := []string{string(f.Reason)}, f.At.Add(-stepTimeout)
	for _, past := range r.waits {
		if past.until.Sub(later(start, past.from)) >= stepTimeout/8 && past.from.Before(f.At.Time) {
			reasons = append(reasons, string(past.reason))
		}
	}
	return reasons
}

// causesFor names the kinds of fault that can account for a failure.
func (r *roll) causesFor(f *v1alpha1.Failure) (causes []string) {
	for _, reason := range r.reasonsFor(f) {
		causes = append(causes, causesOf(v1alpha1.Reason(reason))...)
	}
	return causes
}

// explained reports whether transient faults account for a failure. Either a fault that causes
// this failure occurred during the step, or delays took half of the step's time.
func (w *world) explained(r *roll, f *v1alpha1.Failure) bool {
	if slices.ContainsFunc(r.stops, func(s *stop) bool { return s.explains(f) }) {
		return true
	}
	// While its writes are rejected, no step of a roll can move.
	start, causes := f.At.Add(-stepTimeout), append(r.causesFor(f), writeRejected)
	var delayed time.Duration
	covered := start
	for _, past := range w.storm.faults {
		switch {
		case past.from.After(f.At.Time):
		case slices.Contains(causes, past.kind) && past.until.Add(recoveryTime).After(start):
			return true
		case slices.Contains(delays(), past.kind) && past.until.After(covered):
			delayed, covered = delayed+past.until.Sub(later(covered, past.from)), past.until
		}
	}
	return delayed >= stepTimeout/2
}

// answerHalt responds to a halt as a user would. Every halt must have a cause: a fault that
// leads to this failure, or a cluster that cannot be rolled with this spec.
func (w *world) answerHalt(r *roll, f *v1alpha1.Failure) {
	w.seen["halt"]++
	switch {
	case w.mustAbort(r, f):
		w.seen["gave up on "+string(f.Reason)]++
		w.abort(r)
	case w.consentToDisruption(r, r.reasonsFor(f)...), w.dropCheck(r, f):
	case f.Reason == "SuccessorFailed" && r.object.Spec.Migration != nil && (w.repair() || w.since(w.storm.until) < recoveryTime):
		// A migration does not replace a failed machine of the new pool, so the user repairs
		// it.
		w.resume(r)
	case w.excused(haltAfterFault, w.explained(r, f)), f.Reason == "SuccessorFailed" && r.object.Spec.Migration == nil:
		w.resume(r)
	default:
		w.answerLastingHalt(r, f)
	}
}

// mustAbort reports whether aborting is the only way to end a roll that is not yet aborted.
func (w *world) mustAbort(r *roll, f *v1alpha1.Failure) bool {
	return r.abortedAt.IsZero() && (w.lostPool(r) || (slices.Contains(r.reasonsFor(f), "CheckFailing") && w.brokers.broken))
}

func (w *world) lostPool(r *roll) bool {
	return !r.inPlace() && slices.ContainsFunc(r.object.Spec.AllPools(), func(name string) bool { return w.pool(name).deletedByOthers })
}

// answerLastingHalt handles a halt that no transient fault explains. It repairs machines only
// if resuming alone did not help.
func (w *world) answerLastingHalt(r *roll, f *v1alpha1.Failure) {
	repeated := f.Reason == w.person.lastReason
	w.person.lastReason = f.Reason
	w.person.resumes++
	switch {
	case w.person.resumes > maxResumes:
		w.violate(Finishes, "%s halts however often it is resumed: %s", r.object.Name, r.describe())
	case f.Reason == "DeletedByOthers", f.Reason == "SuccessorMissing", w.roomAddedSince(r, f):
		w.resume(r)
	case w.damaged() && slices.Contains(r.causesFor(f), nodeOutOfService):
		if repeated || w.person.resumes > maxResumes/3 {
			w.repair()
		}
		w.resume(r)
	case w.acceptLoss(r, f), w.declareRemote(r, f):
	case r.inPlace():
		w.answerInPlaceHalt(r, f)
	case w.timedOutOnWrongZones(r, f), w.madeTooEarly(r, f), w.freeTiedPod(r, f):
		w.resume(r)
	case w.raiseSurge(r, f), w.keepLastCopy(r, f), w.keepSurplus(r, f), w.growDestination(r, f), w.addNode(r, f), w.addHost(r, f):
	case w.cannotBeRolled(r, f) && r.abortedAt.IsZero():
		w.seen["gave up on "+string(f.Reason)]++
		if w.maintains {
			// A hold for a removal may have halted for lack of the room that this roll gives back.
			w.noteFault(machineAdded, w.now)
		}
		w.abort(r)
	default:
		w.violate(Finishes, "%s halts with %s, and no fault explains that: %s", r.object.Name, f.Reason, r.describe())
	}
}

// roomAddedSince reports whether a roll halted for a lack of room that the person has since
// remedied for another roll.
func (w *world) roomAddedSince(r *roll, f *v1alpha1.Failure) bool {
	return slices.Contains(r.causesFor(f), machineAdded) &&
		slices.ContainsFunc(w.storm.faults, func(past fault) bool { return past.kind == machineAdded && past.from.After(f.At.Time) })
}
