package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	// drainerPatience is the longest that a drainer waits. A hold for it never halts.
	drainerPatience = 3 * stepTimeout
	// guardGivesUpAfter is how long the guard keeps the hold of a drainer that has stopped asking.
	guardGivesUpAfter = time.Minute
	lastDrainStart    = 150 * time.Second
	// mostHolds bounds the holds of one drain, since a person may abort each.
	mostHolds = 2
)

// These kinds of fault and of shape occur only with another tool's drain.
const (
	drainForReboot  = "foreign drain ends in a reboot"
	drainForRemoval = "foreign drain ends in a deletion"
	drainAsksFirst  = "foreign drainer is let go without a cordon"
	drainsAtOnce    = "foreign drains at once"
	drainRefused    = "foreign eviction refused after the first yes"
	drainGivenUp    = "foreign drainer gives up"
	drainLeftHalf   = "foreign drainer gives up halfway"
	drainAbandoned  = "foreign drainer leaves its cordon"
)

func drainKinds() []string {
	return []string{drainForReboot, drainForRemoval, drainAsksFirst, drainsAtOnce, drainRefused, drainGivenUp, drainLeftHalf, drainAbandoned}
}

// drawsDrainer reports whether a seed draws another tool's drains. One in ten does, and each of those also
// draws holds and in-place rolls.
func drawsDrainer(seed uint64) bool { return seed%10 == 3 }

// A drain is another tool's work on one node, under the guard. The tool acts as `kubectl drain` does: it cordons,
// lists the pods once, evicts them all at once, and waits until they are gone. Then it asks nobody again.
type drain struct {
	machine *machine
	node    *corev1.Node
	removes bool
	// asksFirst means that it waits for the hold before it cordons, as Cluster API does for a pre-drain hook.
	asksFirst bool
	givesUpAt time.Time
	// pace is the most seconds between its rounds. Storage has time to worsen in those of a slow drainer.
	pace float64

	// holds are those that the guard has opened for it. Only the last can be unfinished.
	holds []*roll
	// pods are those that it listed after its cordon.
	pods       []*pod
	cordonedAt time.Time
	// heldUncordoned means that replank saw no cordon when it let the node go.
	heldUncordoned bool
	// clearedAt is the decision behind the guard's last yes.
	clearedAt time.Time
	over      bool
}

func (d *drain) cordoned() bool { return !d.cordonedAt.IsZero() }

func (d *drain) hold() *roll { return d.holds[len(d.holds)-1] }

// cleared returns the stop whose stored status lets the guard allow an eviction, or nil.
func (d *drain) cleared() *stop {
	if s := d.machine.stop; s != nil && s.roll == d.hold() && s.roll.abortedAt.IsZero() && s.saysSafe() && s.nodeUID == d.node.UID {
		return s
	}
	return nil
}

func (d *drain) nodeGone() bool { return d.machine.node == nil || d.machine.node.UID != d.node.UID }

// drawDrainers schedules one or two runs of a tool.
func (w *world) drawDrainers() {
	w.after(pick(w, 0, w.between(0, 29)), w.startDrains)
	if w.chance(0.3) {
		w.after(w.between(0, lastDrainStart.Seconds()), w.startDrains)
	}
}

// drainsLeft reports whether a drain goes on, or may yet begin.
func (w *world) drainsLeft() bool {
	return w.drained && (w.since(epoch()) < lastDrainStart || slices.ContainsFunc(w.drains, func(d *drain) bool { return !d.over }))
}

// startDrains has a tool begin on one to three nodes at once. It leaves out the members of etcd, for which the
// tool would answer itself.
func (w *world) startDrains() {
	removes := w.chance(0.5)
	asksFirst, width := removes && w.chance(0.4), 1+w.rng.IntN(3)
	for i := range width {
		m := pick(w, filter(w.machines, func(m *machine) bool {
			return m.available() && m.live() && !m.etcd && !slices.ContainsFunc(w.drains, func(d *drain) bool { return d.machine == m && !d.over })
		})...)
		if m == nil {
			return
		}
		if i > 0 {
			w.seen[drawn(drainsAtOnce)]++
		}
		d := &drain{machine: m, node: m.node, removes: removes, asksFirst: asksFirst, pace: pick[float64](w, 5, 60)}
		d.givesUpAt = w.now.Add(pick(w, drainerPatience, drainerPatience, w.between(0, 30), w.between(0, 200)))
		w.drains = append(w.drains, d)
		if !asksFirst {
			w.cordonFor(d)
		}
		w.openHold(d)
		w.retry(d)
	}
}

func (w *world) cordonFor(d *drain) {
	m := d.machine
	w.logf("drainer  cordons %s", m)
	w.noteFault(nodeOutOfService, w.now)
	if !m.node.Spec.Unschedulable {
		m.harmedAt, m.withdrawnAt, m.cordonedByPerson = cmp.Or(m.harmedAt, w.now), w.now, true
		w.updateNode(m, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	}
	d.cordonedAt = w.now
	d.pods = filter(w.pods, func(p *pod) bool { return p.host == m && p.app.kind != "DaemonSet" && p.app.kind != staticPod })
}

// openHold creates the NodeRoll of the guard's NodeHold.
func (w *world) openHold(d *drain) {
	spec := w.inPlaceSpec(&v1alpha1.InPlace{Nodes: []string{d.node.Name}, Hold: &v1alpha1.Hold{Remove: d.removes, Drainer: "drainer"}})
	spec.Pools, spec.Targets.Nodes = []string{"hold" + strconv.Itoa(len(w.rolls)+1)}, spec.InPlace.Nodes
	spec.Policy.Canary = new(int32(0))
	w.createInPlace(spec)
	r := w.rolls[len(w.rolls)-1]
	r.drain, d.holds = d, append(d.holds, r)
}

func (w *world) retry(d *drain) { w.after(w.between(1, d.pace), func() { w.tryDrain(d) }) }

// tryDrain is one round of a drainer's requests.
func (w *world) tryDrain(d *drain) {
	m := d.machine
	left := filter(d.pods, func(p *pod) bool { return slices.Contains(w.pods, p) })
	switch {
	case d.nodeGone(), d.cordoned() && !m.node.Spec.Unschedulable:
		w.endDrain(d)
		return
	case w.now.After(d.givesUpAt), d.hold().finished() && len(d.holds) == mostHolds:
		w.giveUp(d)
		return
	case d.hold().finished():
		d.clearedAt = time.Time{}
		w.openHold(d)
	case !d.cordoned():
		if d.cleared() != nil {
			w.seen[drawn(drainAsksFirst)]++
			w.cordonFor(d)
		}
	case d.clearedAt.IsZero(), slices.ContainsFunc(left, func(p *pod) bool { return !p.terminating }):
		// A real node has more pods than these, so the guard is asked at least once.
		w.evictFor(d, left)
	case len(left) == 0:
		w.finishDrain(d)
		return
	}
	w.retry(d)
}

func (w *world) evictFor(d *drain, pods []*pod) {
	s := d.cleared()
	if s == nil {
		if !d.clearedAt.IsZero() {
			w.seen[drawn(drainRefused)]++
		}
		return
	}
	d.clearedAt = s.confirmedAt
	for _, p := range pods {
		if p.terminating || !w.budgetAllows(p) {
			continue
		}
		w.logf("drainer  evicts %s from %s", p.object.Name, d.machine)
		if w.decidedAt = d.clearedAt; p.app.system != nil {
			w.judgeStop(p.app.system, d.machine)
		}
		w.noteFault(nodeOutOfService, w.now)
		w.terminate(p, 30*time.Second)
	}
}

// finishDrain reboots or deletes a drained node. No guarantee covers a drainer that goes on after a person has
// ended its hold, so this one does not.
func (w *world) finishDrain(d *drain) {
	m := d.machine
	if s := m.stop; !s.handedOver() || s.roll != d.hold() || s.givenUp() || !m.up || w.soleEvidence(m) || w.falseAnswerInUse(m.pool) {
		w.giveUp(d)
		return
	}
	w.judgeDrainEnd(d)
	if d.removes {
		w.logf("drainer  deletes %s", m)
		w.seen[drawn(drainForRemoval)]++
		w.removeByOthers(m, true)
		w.endDrain(d)
		return
	}
	w.logf("drainer  reboots %s", m)
	w.seen[drawn(drainForReboot)]++
	down := pick(w, w.bootTime(), w.bootTime(), w.bootTime(), w.between(60, 360))
	w.noteFault(nodeOutOfService, w.now.Add(down))
	w.reboot(m, down)
	w.after(down+w.between(0.1, 20), func() { w.uncordonFor(d) })
	w.endDrain(d)
}

func (w *world) uncordonFor(d *drain) {
	if d.cordoned() && !d.nodeGone() {
		w.uncordon(d.machine)
	}
}

// giveUp ends a drain early. The tool takes its cordon back, or leaves that to a person.
func (w *world) giveUp(d *drain) {
	w.logf("drainer  gives up on %s", d.machine)
	w.judgeTurns(d)
	if w.seen[drawn(drainGivenUp)]++; !d.clearedAt.IsZero() {
		w.seen[drawn(drainLeftHalf)]++
	}
	if d.cordoned() && w.chance(0.4) {
		w.seen[drawn(drainAbandoned)]++
		w.after(w.between(30, 200), func() { w.uncordonFor(d) })
		w.after(guardGivesUpAfter, func() {
			// The guard keeps the hold of a node whose copies return only with the uncordon.
			if d.clearedAt.IsZero() {
				w.abort(d.hold())
			}
		})
	} else {
		w.uncordonFor(d)
	}
	w.endDrain(d)
}

// endDrain has the guard end the hold once the node is back or gone.
func (w *world) endDrain(d *drain) {
	w.after(w.between(0.05, 3), func() {
		if m := d.machine; !d.nodeGone() && d.cordoned() && (m.cordonedByPerson || !m.live()) {
			w.endDrain(d)
			return
		}
		d.over = true
		w.abort(d.hold())
	})
}

// superviseDrain looks after a hold for a drainer that has stood still for long. Such a hold never halts, so
// the person goes by its wait.
func (w *world) superviseDrain(r *roll) {
	if r.abortedAt.IsZero() || w.repair() {
		return
	}
	for _, rep := range r.replacements {
		if wait := rep.Status.Wait; wait != nil {
			if wait.Reason == "CheckFailing" && w.brokers.broken {
				w.editRoll(r, "takes the check out of", func(o *v1alpha1.NodeRoll) { o.Spec.Policy.Checks = nil })
			} else if f := (&v1alpha1.Failure{Explanation: wait.Explanation}); !w.addNode(r, f) {
				w.addHost(r, f)
			}
		}
	}
}
