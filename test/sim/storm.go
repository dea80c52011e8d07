package sim

import (
	"slices"
	"time"
)

// A hazard is a fault that may strike any request or machine.
type hazard string

const (
	crashes     hazard = "crash"
	depositions hazard = "deposed leader"
	lostReplies hazard = "lost reply"
	lateReplies hazard = "late reply"
	throttling  hazard = "throttling"
	lateJoin    hazard = "late join"
	slowStorage hazard = "slow storage"
	slowCloud   hazard = "slow cloud"

	actionFails  hazard = "action fails"
	actionIdles  hazard = "action does nothing"
	actionHangs  hazard = "action hangs"
	staysAway    hazard = "node stays away"
	slowImage    hazard = "image cannot be pulled"
	runnerKilled hazard = "command's process killed"
)

func hazards() []hazard {
	return []hazard{crashes, depositions, lostReplies, lateReplies, throttling, lateJoin, slowStorage, slowCloud}
}

// inPlaceHazards strike only the actions of in-place rolls.
func inPlaceHazards() []hazard {
	return []hazard{actionFails, actionIdles, actionHangs, staysAway, slowImage, runnerKilled}
}

// An incident is a fault that is scheduled for a random time.
type incident struct {
	name   string
	happen func(*world)
}

func incidents() []incident {
	return []incident{
		{"stale cache", (*world).stallWatch},
		{"cloud outage", (*world).cloudOutage},
		{"cloud busy", (*world).cloudBusy},
		{"stock-out", (*world).stockOut},
		{"unknown state", (*world).reportUnknownState},
		{"storage outage", (*world).storageOutage},
		{"storage's alarm", complain(alarm)},
		{"storage's refusal to stop", complain(stopRefusal)},
		{"storage's objection", complain(objection)},
		{"storage's refusal", complain(refusal)},
		{"nodes blip", (*world).blip},
		{"node dies", (*world).killNode},
		{"node cordoned", (*world).cordonNode},
		{"node deleted", (*world).deleteNode},
		{"machine deleted", (*world).deleteMachine},
		{"pods refused", (*world).refusePods},
		{"check fails", (*world).failCheck},
		{"scale up", (*world).scaleUp},
		{"scale down", (*world).scaleDown},
		{"pause", (*world).pause},
		{"resume", (*world).resumeAny},
		{"abort", (*world).abortAny},
		{"skip", (*world).skipAny},
		{"second roll", (*world).secondRoll},
	}
}

// inPlaceIncidents are drawn only by the seeds that draw holds and in-place rolls.
func inPlaceIncidents() []incident {
	return []incident{
		{"node reboots unasked", (*world).rebootUnasked},
		{taskDeleted, (*world).deleteTaskUnasked},
		{"later hold", (*world).hold},
		{"later in-place roll", (*world).maintain},
	}
}

// disasters are the incidents that hold up or end most rolls, and so are rarer.
func disasters() []incident {
	return []incident{
		{"pool not found", (*world).wrongAccount},
		{"pool reads as empty", (*world).emptyAnswer},
		{"pool deleted", (*world).deletePool},
		{"machine not listed", (*world).omitMachine},
		{"pool not found at a deletion", (*world).armWrongAccount},
		{"outage", (*world).outage},
		{writeRejected, (*world).rejectWrites},
		{"machine stopped", (*world).stopMachine},
		{"check broken", (*world).breakCheck},
		{"protected pod tolerates all", (*world).deployProtectedPod},
	}
}

// preludes are the incidents that may also come before the roll is made.
func preludes() []incident {
	return filter(slices.Concat(incidents(), disasters()), func(in incident) bool {
		return slices.Contains([]string{"node dies", "node deleted", "machine stopped", "nodes blip", "pool reads as empty"}, in.name)
	})
}

// These kinds of fault follow from the generated cluster or from another fault, and are not
// scheduled.
const (
	localVolume      = "local volume"
	localNodeDeleted = "Node deleted under a local volume"
	lastCopyHit      = "fault hits a last copy"
	deadNodeReturns  = "dead node returns"
	lossAccepted     = "consent to data loss"
	handoverDisks    = "carried disks"
	storageBudgets   = "storage's own budgets"
	etcdMembers      = "etcd members"
	usersCheck       = "user's check"
	closingWindow    = "window closes"
	tolerantPods     = "pod tolerates all"
	mismatchedNode   = "Node with a wrong provider id"
	uncountedMachine = "machine neither listed nor counted"
	unknownDriver    = "unknown CSI driver"
	poolMinimum      = "pool with a minimum"
)

// These kinds of fault and of shape occur only with holds and in-place rolls.
const (
	rebootRoll        = "reboot"
	jobRoll           = "job"
	execRoll          = "command"
	plainHold         = "hold"
	removalHold       = "hold for a removal"
	dueNodes          = "nodes that ask for a reboot"
	besideReplacement = "stop in a pool that is being rolled"
	shortReboot       = "reboot that never shows NotReady"
	staleReadyPod     = "pod Ready from the last boot"
	tiedPod           = "pod tied to its node"
	unusedVolume      = "unused single copy"
	outageAccepted    = "consent to an outage"
	controlPlane      = "etcd that reports its quorum"
	taskDeleted       = "task's pod deleted"
	worsensInHold     = "storage worsens during a hold"
	holderReboots     = "holder reboots"
	holderPowersOff   = "holder powers off"
	holderWipes       = "holder wipes"
	holderDeletes     = "holder deletes"
)

// faultKinds lists every kind of fault that a long search must have covered.
func faultKinds() []string {
	kinds := []string{
		localVolume, localNodeDeleted, lastCopyHit, deadNodeReturns, lossAccepted, handoverDisks,
		storageBudgets, etcdMembers, usersCheck, closingWindow, tolerantPods, poolMinimum,
		mismatchedNode, uncountedMachine, unknownDriver,
		rebootRoll, jobRoll, execRoll, plainHold, removalHold, dueNodes, besideReplacement, shortReboot, staleReadyPod, tiedPod,
		unusedVolume, outageAccepted, controlPlane, worsensInHold, holderReboots, holderPowersOff, holderWipes, holderDeletes,
	}
	kinds = append(kinds, drainKinds()...)
	for _, h := range slices.Concat(hazards(), inPlaceHazards()) {
		kinds = append(kinds, string(h))
	}
	for _, in := range slices.Concat(incidents(), inPlaceIncidents(), disasters()) {
		kinds = append(kinds, in.name)
	}
	return kinds
}

// drawn is the key under which a kind of fault is counted.
func drawn(kind string) string { return "drawn: " + kind }

// A storm is the faults of one run. Each seed has a few kinds only, since all at
// once would keep a roll from ever reaching its later steps.
type storm struct {
	active  bool
	hazards []hazard
	// striking names the incident that is running now. faults holds all faults so far.
	striking string
	faults   []fault
	// until is when the last fault ends or is repaired.
	until time.Time

	stalledUntil   [kinds]time.Time
	stalls         [kinds][]span
	cloudDownUntil time.Time
	wrongAccount   bool
	// wrongAccountArmed means that wrongAccount starts when the next deletion intent is
	// stored.
	wrongAccountArmed bool
}

// A fault is a time during which one kind of thing was wrong.
type fault struct {
	kind string
	span
}

func (w *world) drawStorm() {
	length, density := w.between(30, 400), pick(w, 0.07, 0.15, 0.3)
	w.storm.active = true
	possibleHazards, possibleIncidents := hazards(), incidents()
	if w.maintains {
		possibleHazards, possibleIncidents = append(possibleHazards, inPlaceHazards()...), append(possibleIncidents, inPlaceIncidents()...)
	}
	for _, h := range possibleHazards {
		if w.chance(1.3 * density) {
			w.storm.hazards = append(w.storm.hazards, h)
			w.storm.until = later(w.storm.until, w.now.Add(length))
		}
	}
	schedule := func(in incident) { w.after(w.between(0, length.Seconds()), func() { w.strike(in) }) }
	for _, in := range possibleIncidents {
		if w.chance(density) {
			for range 1 + w.rng.IntN(3) {
				schedule(in)
			}
		}
	}
	for _, in := range disasters() {
		if w.chance(density / 3) {
			schedule(in)
		}
	}
	// The lag stays within what the planner allows for a list, which is twice the call
	// timeout.
	for _, p := range w.pools {
		p.lag, p.sizesLag = pick(w, 0, w.between(0, 15)), w.chance(0.5)
	}
	for _, s := range w.systems {
		if s.daemon != nil {
			s.lag = pick(w, 0, w.between(0, 8))
		}
	}
	w.logf("storm    for %s: %v", length, w.storm.hazards)
	w.after(length, func() {
		w.logf("storm    is over")
		w.storm.active = false
		w.superviseRolls()
	})
}

// strike runs an incident. The incident is counted only if it affected something.
func (w *world) strike(in incident) {
	before := len(w.storm.faults)
	w.storm.striking = in.name
	in.happen(w)
	if len(w.storm.faults) > before {
		w.seen[drawn(in.name)]++
	}
	w.storm.striking = ""
}

func (w *world) strikes(h hazard, probability float64) bool {
	if !w.storm.active || !slices.Contains(w.storm.hazards, h) || !w.chance(probability) {
		return false
	}
	w.seen[drawn(string(h))]++
	w.storm.faults = append(w.storm.faults, fault{string(h), span{w.now, w.now.Add(h.cost())}})
	return true
}

// cost is how long one occurrence of the hazard may delay a step.
func (h hazard) cost() time.Duration {
	switch h {
	case lateReplies:
		return 10 * time.Second
	case depositions, slowStorage, slowCloud:
		return 70 * time.Second
	}
	return 30 * time.Second
}

// faultf logs and records a fault of the current incident.
func (w *world) faultf(format string, args ...any) {
	w.logf("FAULT    "+format, args...)
	w.noteFault(w.storm.striking, w.now)
}

func (w *world) noteFault(kind string, until time.Time) {
	w.storm.faults = append(w.storm.faults, fault{kind, span{w.now, until}})
	w.storm.until = later(w.storm.until, until)
}

// faultFor turns a fault on, and turns it off after 5 to longest seconds.
func (w *world) faultFor(what string, longest float64, set func(on bool)) {
	d := w.between(5, longest)
	w.logf("FAULT    %s for %s", what, d)
	w.noteFault(w.storm.striking, w.now.Add(d))
	set(true)
	w.after(d, func() { set(false) })
}
