package sim

import (
	"fmt"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
)

// logAction logs an action as it takes effect, and records when it was decided.
func (w *world) logAction(act action.Action) {
	w.decidedAt = act.At
	if w.Trace == nil {
		return
	}
	var what string
	switch a := act.Effect.(type) {
	case action.Mark:
		what = fmt.Sprintf("marks %s [%s]", a.Node, a.Want)
	case action.Evict:
		what = "evicts " + a.Pod.Name
	case action.Resize:
		what = fmt.Sprintf("RESIZES %s/%s from %d to %d", a.Pool, a.Zone, a.From, a.To)
	case action.DeleteMachine:
		what = fmt.Sprintf("DELETES %s/%s, replace=%t", a.Machine, a.Node, a.Replace)
	case action.RunTask:
		what = "CREATES pod " + a.Pod.Name + " on " + a.Node
	case action.DeletePool:
		what = "DELETES pool " + a.Pool
	case action.CreatePool:
		what = "CREATES pool " + a.Name
	default:
		what = strings.TrimPrefix(fmt.Sprintf("%T%v", a, a), "action.")
	}
	w.logf("replank  %s", what)
}

func (w *world) logRoll(old, next *v1alpha1.NodeRoll) {
	if w.Trace == nil {
		return
	}
	if line := describeRoll(&next.Status); line != describeRoll(&old.Status) {
		w.logf("stores   %s %s", next.Name, line)
	}
}

func describeRoll(status *v1alpha1.NodeRollStatus) string {
	line := string(status.Phase) + describeWait(status.Wait, nil)
	for _, b := range status.Blockers {
		line += fmt.Sprintf("; %s (%s)", b.Reason, b.Message)
	}
	for _, p := range status.Pools {
		line += fmt.Sprintf("; %s %v", p.Name, p.Groups)
		if r := p.Resize; r != nil {
			line += fmt.Sprintf(" intent %s %d>%d", r.Zone, r.From, r.To)
		}
		line += describeWait(p.Wait, p.Failure)
	}
	return line
}

func (w *world) logReplacement(old, next *v1alpha1.NodeReplacement) {
	if w.Trace == nil {
		return
	}
	if line := describeReplacement(next); line != describeReplacement(old) {
		w.logf("stores   %s", line)
	}
}

func describeReplacement(rep *v1alpha1.NodeReplacement) string {
	status := &rep.Status
	line := fmt.Sprintf("%s %s/%s %s %s", rep.Spec.Roll, rep.Spec.Machine, rep.Spec.Node, status.Phase, status.Method)
	if status.Successor != nil {
		line += " by " + status.Successor.Machine
	}
	for _, s := range status.Storage {
		if s.Offline != nil {
			line += " claiming " + s.Offline.Domain
		}
	}
	return line + describeWait(status.Wait, status.Failure)
}

func describeWait(wait *v1alpha1.Wait, failure *v1alpha1.Failure) string {
	switch {
	case failure != nil:
		return fmt.Sprintf(" FAILED %s (%s)", failure.Reason, failure.Message)
	case wait != nil:
		return fmt.Sprintf(" %s (%s)", wait.Reason, wait.Message)
	}
	return ""
}

// logWorld prints the truth about every pool and volume.
func (w *world) logWorld() {
	if w.Trace == nil {
		return
	}
	for _, p := range w.pools {
		w.logf("truth    pool %s: ibm=%t canReplace=%t refillStopped=%t image=%s settings=%v lag=%s sizesLag=%t",
			p.name, p.ibm, p.canReplace, p.refillStopped, p.image, p.settings, p.lag, p.sizesLag)
		for _, g := range p.groups {
			var machines []string
			for _, m := range w.liveIn(g) {
				machines = append(machines, fmt.Sprintf("%s %s %s%s", m, m.zone, m.image, m.condition()))
			}
			w.logf("truth      group %q, size %d, own %d: %s", g.zone, g.size, g.own, strings.Join(machines, ", "))
		}
	}
	for _, s := range w.systems {
		w.logf("truth    system %s: pools=%d byZone=%t forbidsSurge=%t lag=%s", s.name, len(s.pools), s.byZone, s.forbidsSurge, s.lag)
		for _, v := range w.copiesOf(s).volumes {
			w.logf("truth      %s wants %d, quorum %d, onePerDomain=%t: %v", v.Name, v.Want, v.Quorum, v.OnePerDomain, v.Copies)
		}
	}
}

func (m *machine) condition() string {
	switch {
	case !m.up:
		return " down"
	case m.node == nil:
		return " unregistered"
	case m.node.Spec.Unschedulable:
		return " cordoned"
	}
	return ""
}
