package sim

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
)

// acceptOutage accepts an outage that blocks or halts a roll, with the entry that the remedy offers.
func (w *world) acceptOutage(r *roll, e v1alpha1.Explanation) bool {
	_, rest, offered := strings.Cut(e.Remedy, "--accept-outage ")
	if !offered {
		_, rest, offered = strings.Cut(e.Remedy, "acceptOutage")
	}
	entry := regexp.MustCompile(`\bn\d+(@\w+)?`).FindString(rest)
	name, _, _ := strings.Cut(entry, "@")
	if !offered || entry == "" || !w.needed(w.machine(name)) || slices.Contains(r.object.Spec.Overrides.AcceptOutage, entry) {
		return false
	}
	w.editRoll(r, "accepts the outage of "+entry+" in", func(o *v1alpha1.NodeRoll) {
		o.Spec.Overrides.AcceptOutage = append(o.Spec.Overrides.AcceptOutage, entry)
	})
	w.resume(r)
	return true
}

// cannotBeStopped reports whether a blocker or a halt of a hold or an in-place roll is correct for
// the cluster once its faults are repaired.
func (w *world) cannotBeStopped(r *roll, reason v1alpha1.Reason) bool {
	targets := filter(w.registered(), r.asks)
	anyTarget := func(is func(*machine) bool) bool { return slices.ContainsFunc(targets, is) }
	inEtcd := func(m *machine) bool { return m.etcd }
	alone := func(m *machine) bool {
		return !slices.ContainsFunc(w.machines, func(other *machine) bool { return other != m && other.available() })
	}
	lasts := func(m *machine) bool {
		leaving := slices.ContainsFunc(w.rolls, func(other *roll) bool { return other.removes() && !other.finished() && other.asks(m) })
		return !r.asks(m) && !leaving && m.available() && (m.pool.roll == nil || m.pool.roll.replacementOf(m) == nil)
	}
	switch reason {
	case "UnknownStorage":
		return w.undeclaredDriver()
	case "QuorumUnknown":
		return !w.quorumReadable() && anyTarget(inEtcd)
	case "UnknownNode":
		return !slices.ContainsFunc(w.registered(), r.selects) || slices.ContainsFunc(r.object.Spec.Targets.Nodes, func(name string) bool { return w.nodeNamed(name) == nil })
	case "VersionSkew":
		return slices.ContainsFunc(w.registered(), func(m *machine) bool { return m.etcd && m.running == "" && !r.asks(m) })
	case "BudgetNeverOpens", "BudgetClosed", "ScalingUp", "WorkloadRecovering", "CheckFailing":
		return anyTarget(alone)
	case "PodFitsNowhere":
		return anyTarget(alone) || (r.removes() && (anyTarget(w.isHome) || !slices.ContainsFunc(w.registered(), lasts)))
	}
	if !r.removes() {
		return false
	}
	switch reason {
	case "ControlPlane":
		return anyTarget(inEtcd)
	case "NoSuccessor":
		return anyTarget(w.needsHandover)
	case "NoRoomForCopies", "CopyingData", "VolumeDegraded", "DiskMoving":
		return anyTarget(w.needsHandover) || anyTarget(inEtcd) || w.lastCopyDrained() ||
			w.shortfall(filter(w.staying(), func(m *machine) bool { return !slices.Contains(targets, m) && m.available() })) > 0
	case "SoleCopy", "QuorumAtRisk":
		return w.rightlyBlocked(r, reason)
	}
	return false
}

// isHome reports whether a workload is tied to the machine.
func (w *world) isHome(m *machine) bool {
	return slices.ContainsFunc(w.apps, func(a *app) bool { return a.tied() && a.home == m })
}

// freeTiedPod lets a workload run anywhere, if a roll that is removing its home has halted for it.
func (w *world) freeTiedPod(r *roll, f *v1alpha1.Failure) bool {
	for _, a := range w.apps {
		if f.Reason == "WorkloadRecovering" && a.tied() && r.replacementOf(a.home) != nil && strings.Contains(f.Message, a.namespace+"/"+a.name) {
			w.logf("person   frees %s from %s", a.name, a.home)
			a.home = nil
			w.reconcileSoon()
			return true
		}
	}
	return false
}

// answerInPlaceHalt handles a halt of a hold or an in-place roll that no fault explains.
func (w *world) answerInPlaceHalt(r *roll, f *v1alpha1.Failure) {
	switch {
	case w.acceptOutage(r, f.Explanation), w.skipDeleted(r), w.raiseUnavailability(r, f.Reason):
	case w.cannotBeStopped(r, f.Reason) && r.abortedAt.IsZero():
		w.seen["gave up on "+string(f.Reason)]++
		// Another roll may halt for lack of this one's nodes before they are back.
		w.noteFault(machineAdded, w.now)
		w.abort(r)
	case w.addNode(r, f), w.addHost(r, f):
	case f.Reason == "WorkloadRecovering" && w.lastHostTaken(r):
		w.resume(r)
	default:
		w.violate(Finishes, "%s halts with %s, and no fault explains that: %s", r.object.Name, f.Reason, r.describe())
	}
}

// lastHostTaken reports whether no node is available, and another roll has stopped one.
func (w *world) lastHostTaken(r *roll) bool {
	return !slices.ContainsFunc(w.machines, (*machine).available) && slices.ContainsFunc(w.machines, func(m *machine) bool { return m.stop.active() && m.stop.roll != r })
}

// skipDeleted skips a node whose step has failed, as its remedy offers, if somebody has deleted its machine.
func (w *world) skipDeleted(r *roll) bool {
	for _, s := range r.stops {
		if f := s.replacement().Status.Failure; f != nil && !s.machine.live() && r.skippedAt[s.machine.name].IsZero() && strings.Contains(f.Remedy, "skip") {
			w.skip(r, s.machine.name)
			return true
		}
	}
	return false
}

// raiseUnavailability lifts a limit that nodes use up which a migration has left cordoned for good.
func (w *world) raiseUnavailability(r *roll, reason v1alpha1.Reason) bool {
	all := new(intstr.FromString("100%"))
	parked := slices.ContainsFunc(w.registered(), func(m *machine) bool { return m.pool.parked && r.inPlace() && r.selects(m) })
	if reason != "Unavailability" || !parked || reflect.DeepEqual(r.object.Spec.Policy.MaxUnavailable, all) {
		return false
	}
	w.editRoll(r, "raises the unavailability of", func(o *v1alpha1.NodeRoll) { o.Spec.Policy.MaxUnavailable = all })
	w.resume(r)
	return true
}

// explains reports whether a failure is the stop's, and follows from what happened to its machine: a
// fault kept the action from its work, or the hold was released while its holder had the node off.
func (s *stop) explains(f *v1alpha1.Failure) bool {
	m := s.machine
	leftOff := s.roll.object.IsHold() && (m.booting || m.bootedAt.Add(recoveryTime).After(f.At.Time))
	return s.replacement().Status.Failure == f && ((f.Reason == "AwaitingProof" && s.spoiled) || (leftOff && slices.Contains(s.roll.causesFor(f), nodeOutOfService)))
}
