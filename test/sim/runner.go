package sim

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// A runner is the process of `replank maintain --exec`. It follows the protocol of
// v1alpha1.NodeAction, and need not be the process that hosts the controller.
type runner struct {
	name     string
	commands []*work
	dead     bool
}

func (w *world) startRunner(r *roll) {
	r.runner = &runner{name: "runner" + w.nextVersion()}
	w.logf("person   runs the command of %s as %s", r.object.Name, r.runner.name)
	w.wakeRunner(r)
}

// wakeRunner has the roll's runner, if there is one, look at its NodeReplacements.
func (w *world) wakeRunner(r *roll) {
	n := r.runner
	if n == nil || !slices.ContainsFunc(r.replacements, func(rep *v1alpha1.NodeReplacement) bool { return w.needsRunner(n, rep) }) {
		return
	}
	w.after(w.latency(), func() {
		for _, rep := range filter(r.replacements, func(rep *v1alpha1.NodeReplacement) bool { return w.needsRunner(n, rep) }) {
			if rep.Status.InPlace.Action.StartedAt == nil {
				w.takeAction(r, rep)
			} else {
				w.editAction(r, rep, func(a *v1alpha1.NodeAction) { a.AskedAt = nil })
			}
		}
	})
}

func (w *world) needsRunner(n *runner, rep *v1alpha1.NodeReplacement) bool {
	if n.dead || rep.Status.Phase != v1alpha1.Maintaining || rep.Status.InPlace.Action == nil {
		return false
	}
	a := rep.Status.InPlace.Action
	return a.Outcome == "" && ((a.StartedAt == nil && w.now.Before(a.Deadline.Time)) || (a.Runner == n.name && a.AskedAt != nil))
}

// editAction is the runner's conditional write.
func (w *world) editAction(r *roll, old *v1alpha1.NodeReplacement, change func(*v1alpha1.NodeAction)) {
	next := old.DeepCopy()
	change(next.Status.InPlace.Action)
	next.ResourceVersion, r.replacements[slices.Index(r.replacements, old)] = w.nextVersion(), next
	w.publish(replacementKind, next, false)
}

func (w *world) takeAction(r *roll, rep *v1alpha1.NodeReplacement) {
	n, s, intent := r.runner, r.stopOf(rep), *rep.Status.InPlace
	w.editAction(r, rep, func(a *v1alpha1.NodeAction) { a.StartedAt, a.Runner = new(metav1.NewMicroTime(w.now)), n.name })
	if w.strikes(runnerKilled, 0.15) {
		s.spoiled = true
		w.killRunner(r)
		return
	}
	n.commands = append(n.commands, w.beginWork(s, intent, func(code int) { w.reportOutcome(s, n, intent.Action.At, code) }))
	if w.strikes(runnerKilled, 0.25) {
		w.after(w.between(0, 15), func() {
			if !n.dead {
				w.killRunner(r)
			}
		})
	}
}

func (w *world) reportOutcome(s *stop, n *runner, decided metav1.MicroTime, code int) {
	w.after(w.latency(), func() {
		rep := s.replacement()
		if a := rep.Status.InPlace.Action; n.dead || a == nil || !a.At.Equal(&decided) || a.Outcome != "" {
			return
		}
		w.logf("runner   the command for %s exits with %d", s.machine, code)
		w.editAction(s.roll, rep, func(a *v1alpha1.NodeAction) {
			if a.Outcome = v1alpha1.ActionSucceeded; code != exitOK {
				a.Outcome, a.Message = v1alpha1.ActionFailed, "exit code "+strconv.Itoa(code)
			}
		})
	})
}

// killRunner kills the runner of a roll. A command that is about to end may outlive it. Some time
// later, the person runs the same command again.
func (w *world) killRunner(r *roll) {
	w.logf("FAULT    %s is killed", r.runner.name)
	r.runner.dead = true
	for _, k := range r.runner.commands {
		if k.killed = k.hangs || w.chance(0.5); k.killed && k.stop.handedOver() {
			k.stop.spoiled = true
		}
	}
	d := w.between(1, pick[float64](w, 20, 200))
	w.noteFault(string(runnerKilled), w.now.Add(d))
	w.after(d, func() { w.startRunner(r) })
}
