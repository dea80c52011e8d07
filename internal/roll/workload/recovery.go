package workload

import (
	"fmt"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// This file has the second half of the guarantee "Workloads return": each workload that a
// drain moves must again have as many Ready pods as it had, or as it now wants.

// creationGrace is how long a controller may take to create a pod before we look for the cause.
const creationGrace = 2 * time.Second

// CountNew counts the Ready pods of each workload that has a serving pod among these, and
// that is not among those recorded. The pods of a dead node count as serving, since they
// were until it died.
func (d *Drains) CountNew(pods []*snapshot.Pod, recorded []string, nodeDead bool) map[string]v1alpha1.PodCount {
	found := map[snapshot.Workload]v1alpha1.PodCount{}
	for _, pod := range pods {
		if !Moves(d.snap, pod) || (!pod.Ready && !nodeDead) || slices.ContainsFunc(recorded, func(name string) bool { return snapshot.ParseWorkload(name) == pod.Workload }) {
			continue
		}
		counted := found[pod.Workload]
		if counted.OnNode++; !pod.Ready {
			counted.Ready++
		}
		found[pod.Workload] = counted
	}
	counts := make(map[string]v1alpha1.PodCount, len(found))
	for w, counted := range found {
		counted.Ready += int32(d.snap.ReadyPods(w))
		// Another drain may have evicted some of its pods already, and has the count from before.
		for _, other := range d.moving()[w.String()] {
			// A pod that waits for a held node may do so for days, and is that hold's to wait for.
			if other.Status.Phase != v1alpha1.Held {
				counted.Ready = max(counted.Ready, other.Status.PodCounts[w.String()].Ready)
			}
		}
		counts[w.String()] = counted
	}
	return counts
}

// AwaitRecovery waits for the first of a replacement's workloads that is short of Ready
// pods. excused may be nil. Otherwise it can let a workload off, given its unready pods.
// If a controller is not creating pods, AwaitRecovery queues a read of its Events.
func (d *Drains) AwaitRecovery(rules Rules, rep *v1alpha1.NodeReplacement, excused func([]*snapshot.Pod) bool) *wait.Wait {
	if rules.roll.DryRun {
		return nil
	}
	var found *wait.Wait
	for _, name := range rep.Status.Workloads {
		w := d.snap.WorkloadOf(snapshot.ParseWorkload(name))
		ready, due := d.snap.ReadyPods(w), d.readyPodsDue(rep, name, w)
		if ready >= due || ready+d.evictedByLaterDrains(rep, name, w) >= due {
			continue
		}
		unready := d.snap.UnreadyPods(w)
		// An expendable pod, such as an overprovisioning placeholder, is meant to stay Pending
		// when others need its room.
		preempted := func(pod *snapshot.Pod) bool { return pod.Expendable && pod.Unschedulable != "" }
		givenUp := slices.ContainsFunc(unready, rules.lostItsVolume) || slices.ContainsFunc(unready, preempted) || (rules.acceptsShortfall(w) && !mayYetStart(rep, unready))
		if givenUp || (excused != nil && excused(unready)) {
			continue
		}
		short := d.explainShortfall(w, due, drainedAt(rep))
		if short.Reason == reason.PodsNotCreated {
			return short
		}
		found = wait.First(found, short)
	}
	return found
}

// EarlierDrainsRecover starts no further drain of a roll while a controller cannot create the
// pods that an earlier one evicted. The cause, such as a quota or an admission webhook, is
// likely to refuse the next pods too.
func (r Rules) EarlierDrainsRecover(own *v1alpha1.NodeReplacement) *wait.Wait {
	for _, rep := range r.snap.ActiveReplacements(r.roll.NodeRoll) {
		if state.WaitsFor(rep.Status.Wait, reason.PodsNotCreated) && rep.Name != own.Name {
			return wait.For(reason.AwaitingTurn, "the pods that left node %s have to return first", state.DisplayName(rep))
		}
	}
	return nil
}

// drainedAt is when the last workload pod left a replacement's node. Until then it is a
// time far in the future.
func drainedAt(rep *v1alpha1.NodeReplacement) time.Time {
	steps := rep.Status.Steps
	if at := slices.IndexFunc(steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Draining }); at >= 0 && at+1 < len(steps) {
		return steps[at+1].At.Time
	}
	return time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
}

// readyPodsDue returns how many Ready pods a workload must have before the replacement is done.
func (d *Drains) readyPodsDue(rep *v1alpha1.NodeReplacement, name string, w snapshot.Workload) int {
	had := d.snap.ReadyPods(w) + len(d.snap.UnreadyPods(w))
	if counted, recorded := rep.Status.PodCounts[name]; recorded {
		had = int(counted.Ready)
	}
	if wanted, known := d.snap.Wanted(w); known {
		return min(had, wanted)
	}
	return had
}

// evictedByLaterDrains counts the workload's pods that are missing because of drains that
// end after this one. Those drains wait for the pods themselves. Without this allowance, a
// node could not finish for as long as other nodes keep moving the same workload.
func (d *Drains) evictedByLaterDrains(rep *v1alpha1.NodeReplacement, name string, w snapshot.Workload) int {
	since, evicted := drainedAt(rep), 0
	for _, other := range d.moving()[name] {
		if other.Name == rep.Name || !drainedAt(other).After(since) {
			continue
		}
		evicted += int(other.Status.PodCounts[name].OnNode)
		for _, pod := range d.snap.PodsOn(state.NodeName(other)) {
			if pod.Workload == w && pod.Ready && !pod.Terminating() {
				evicted--
			}
		}
	}
	late := 0
	if !w.UsesReplicaSets() {
		late = d.snap.TerminatingPods(w)
	}
	for _, pod := range d.snap.UnreadyPods(w) {
		if pod.Created.After(since) {
			late++
		}
	}
	return max(0, min(late, evicted))
}

// mayYetStart reports whether it is worth waiting for pods that the user has agreed to go on
// without. It is if one of them is scheduled, and the wait has not timed out before.
func mayYetStart(rep *v1alpha1.NodeReplacement, unready []*snapshot.Pod) bool {
	timedOut := func(f v1alpha1.Failure) bool {
		return f.Reason == reason.WorkloadRecovering || f.Reason == reason.PodsNotCreated
	}
	return slices.ContainsFunc(unready, func(pod *snapshot.Pod) bool { return pod.Node != "" }) &&
		!slices.ContainsFunc(rep.Status.PastFailures, timedOut) && rep.Status.Phase != v1alpha1.Done && rep.Status.Phase != v1alpha1.Drained
}

// lostItsVolume reports whether a pod cannot start without a person, because the roll has
// consent to give up a volume that it needs.
func (r Rules) lostItsVolume(pod *snapshot.Pod) bool {
	if len(r.roll.Spec.Overrides.AcceptDataLoss) == 0 || pod.Node != "" {
		return false
	}
	return slices.ContainsFunc(r.snap.VolumesOf(pod), func(v *snapshot.Volume) bool {
		for node := range r.snap.Nodes() {
			if node.Available() && placement.Reaches(node, v) {
				return false
			}
		}
		return true
	})
}

func (d *Drains) explainShortfall(w snapshot.Workload, due int, since time.Time) *wait.Wait {
	ready, unready := d.snap.ReadyPods(w), d.snap.UnreadyPods(w)
	short := wait.For(reason.WorkloadRecovering, "%s has %d of its %s Ready", Describe(w), ready, phrase.Count(due, "pod"))
	goOn := fmt.Sprintf("To go on without them, pass --allow-pending %s.", w)
	if ready+len(unready) < due {
		if cause := d.readCreationFailure(w, since); cause != "" {
			short.Reason, short.Message = reason.PodsNotCreated, short.Message+", and cannot create the rest: "+cause
			return short.Advise("Fix what refuses its pods. %s", goOn)
		}
	}
	if len(unready) > 0 {
		return short.Advise("%s %s", WhyUnready(unready[len(unready)-1]), goOn)
	}
	return short.Advise("Its controller has not created the rest. See `kubectl -n %s describe %s %s`. %s", w.Namespace, w.Kind, w.Name, goOn)
}

// readCreationFailure returns the controller's own reason for a missing pod, if it has given
// one. A ReplicaSet has it in a condition, and other controllers only in an Event.
func (d *Drains) readCreationFailure(w snapshot.Workload, since time.Time) string {
	if w.UsesReplicaSets() {
		return d.snap.CreationFailure(w)
	}
	if d.snap.TerminatingPods(w) > 0 || !d.clock.Passed(since.Add(creationGrace)) {
		return ""
	}
	if err := d.queue.Ensure(action.ReadCause{Workload: w}, "", "a pod of it is missing"); err != nil {
		return err.Error()
	}
	return ""
}
