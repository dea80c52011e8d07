package planner_test

import (
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
)

const maxDecisions = 1000

// A player stands in for the controller during one command, and keeps its log.
type player struct {
	*world
	// autoAdvance means that slow events, such as a boot, happen whenever the planner is idle.
	autoAdvance      bool
	showMarks, quiet bool
	// wire and refusal inject a fault into each resize and deletion.
	wire, refusal string
	// denial is the error of every eviction and check.
	denial string

	// unread means that the process has had no answer from storage yet.
	unread bool

	crashed bool
	log     []string
}

func (p *player) logf(format string, args ...any) {
	if !p.quiet {
		p.log = append(p.log, fmt.Sprintf(format, args...))
	}
}

// run decides until nothing more happens.
func (p *player) run() {
	for range maxDecisions {
		busy := p.decide() || (p.autoAdvance && p.passTime())
		if p.crashed || !busy {
			return
		}
	}
	p.t.Fatalf("the planner never comes to rest:\n%s", strings.Join(p.log[:min(len(p.log), 50)], "\n"))
}

func (p *player) passTime() bool {
	p.now = p.now.Add(2 * time.Second)
	if moves := p.moveCopies(); len(moves) > 0 {
		p.logf("(%s)", strings.Join(moves, "; "))
		return true
	}
	nodes := p.boot()
	if len(nodes) > 0 {
		p.logf("(Ready: %s)", strings.Join(nodes, ", "))
	}
	return len(nodes) > 0
}

// decide makes one decision, stores it and executes its actions. It reports whether another
// decision is due at once.
func (p *player) decide() bool {
	p.now = p.now.Add(time.Millisecond)
	s := p.snapshot()
	if p.unread {
		s = p.snapshotWithoutStorage()
	}
	d := planner.Decide(s, p.now, planner.Options{CallTimeout: 10 * time.Second})
	p.stopping = d.Stopping
	for _, rep := range d.Create {
		p.objects["replacement "+rep.Name] = rep
		if rep.Spec.Surplus {
			p.logf("%s is surplus: %s", nodeName(rep.Spec.Machine), rep.Spec.Why)
		}
	}
	for _, write := range d.Rolls {
		p.objects["roll "+write.New.Name].(*v1alpha1.NodeRoll).Status = write.New.Status
	}
	for _, write := range d.Replacements {
		p.objects["replacement "+write.New.Name] = write.New
		if phase := write.New.Status.Phase; phase != write.Old.Status.Phase && !p.autoAdvance {
			p.logf("%s enters %s", nodeName(write.New.Spec.Machine), phase)
		}
	}
	for _, act := range d.Actions {
		attempt := snapshot.Attempt{Outcome: snapshot.Accepted, At: act.At, ObservedVersion: act.ObservedVersion, EndedAt: p.now, RetryAt: p.now.Add(time.Second)}
		p.execute(act.Effect, &attempt)
		p.attempts[act.Effect.Key()] = attempt
	}
	if p.crashed {
		clear(p.attempts)
	}
	return len(d.Create)+len(d.Rolls)+len(d.Replacements)+len(d.Actions) > 0 || !d.StorageAfter.IsZero()
}

func (p *player) execute(effect action.Effect, attempt *snapshot.Attempt) {
	switch a := effect.(type) {
	case action.Mark:
		marks.Apply(p.node(a.Node), a.Want, p.now)
		if p.showMarks {
			p.logf("> mark %s [%s]", a.Node, a.Want)
		}
	case action.Evict:
		p.evict(a, attempt)
	case action.Scale:
		p.logf("> scale %s to %d", a.Deployment.Name, a.Replicas)
		p.call(attempt, func() {
			d := p.objects["deployment "+a.Deployment.Name].(*appsv1.Deployment)
			d.Spec.Replicas = &a.Replicas
			nextGeneration(d)
		})
	case action.ReadCause:
		p.denied(attempt)
	case action.DeleteNode:
		delete(p.objects, "node "+a.Node)
	case action.StorageCall:
		if p.logf("> tell %s to %s %s", a.System, a.Verb, a.Node.Name); a.System == "ceph" && a.Node.Heir != "" {
			p.logf("  whose heir is %s", a.Node.Heir)
		}
		p.tell(a)
	case action.Set:
		p.logf("> set %s of %s to %s", a.Setting, a.Pool, a.Value)
		for i, s := range p.pool(a.Pool).Settings {
			if s.Name == a.Setting {
				p.pool(a.Pool).Settings[i].Value = a.Value
			}
		}
	case action.SetGoal:
		p.logf("> aim %s at %s", a.Pool, a.Goal.Version)
		p.pool(a.Pool).GoalPending = a.Goal != snapshot.GoalOf(p.roll)
	case action.RunCheck:
		p.logf("> check %s for %s, %s", a.Check.Name, a.Subject.Node, a.Subject.Moment)
		p.denied(attempt)
	case action.AskMigration:
		p.logf("> ask whether %s migrates", a.Pod.Name)
		p.denied(attempt)
	case action.RemoveJob:
		p.logf("> remove Job %s", a.Name)
		delete(p.objects, "job "+a.Name)
	case action.RunTask:
		p.logf("> start the pod on %s", a.Node)
		p.call(attempt, func() { p.runTask(a) })
	case action.RemoveTask:
		p.logf("> remove the pod")
		delete(p.objects, "pod "+a.Name)
	case action.DeleteClaim:
		p.logf("> delete claim %s", a.Claim.Name)
		delete(p.objects, "pv "+a.Claim.Volume)
	case action.Resize:
		p.logf("> resize %s from %d to %d", strings.TrimSuffix(a.Pool+"/"+a.Zone, "/"), a.From, a.To)
		p.call(attempt, func() { p.resize(a) })
	case action.CreatePool:
		p.logf("> create %s like %s", a.Name, a.Source)
		p.call(attempt, func() { p.pool(a.Name).notFound = false })
	case action.DeleteMachine:
		p.logf("> %s %s", map[bool]string{false: "delete", true: "replace"}[a.Replace], a.Machine)
		p.call(attempt, func() { p.deleteMachine(a) })
	default:
		p.t.Fatalf("the scenarios do not know the effect %T", a)
	}
}

// call sends a write to the cloud, with the command's injected fault.
func (p *player) call(attempt *snapshot.Attempt, effect func()) {
	if p.refusal != "" {
		attempt.Outcome, attempt.Err = snapshot.Refused, &provider.Error{Kind: provider.ErrorKind(p.refusal), Message: "the cloud's words"}
		return
	}
	switch p.wire {
	case "":
		effect()
	case "loses-reply":
		effect()
		fallthrough
	case "loses-request":
		attempt.Outcome, attempt.Err = snapshot.Unknown, errors.New("timeout")
	case "crash-after":
		effect()
		fallthrough
	case "crash-before":
		p.crashed = true
	default:
		p.t.Fatalf("no such wire: %s", p.wire)
	}
}

func (p *player) denied(attempt *snapshot.Attempt) bool {
	if p.denial != "" {
		attempt.Outcome, attempt.Err = snapshot.Unknown, errors.New(p.denial)
	}
	return p.denial != ""
}

// evict charges the pod's budget, as the API server does.
func (p *player) evict(a action.Evict, attempt *snapshot.Attempt) {
	s := p.snapshot()
	pod := p.objects["pod "+a.Pod.Name].(*corev1.Pod)
	grace, note := 30*time.Second, ""
	if a.Unreachable {
		grace, note = time.Second, ", without grace"
	}
	if a.UID != types.UID(pod.Name) {
		note += ", by UID " + string(a.UID)
	}
	p.logf("> evict %s%s", pod.Name, note)
	if p.denied(attempt) {
		return
	}
	if p.autoAdvance {
		delete(p.objects, "pod "+pod.Name)
		return
	}
	p.terminate(pod, grace)
	for _, b := range s.BudgetsOf(s.Pod(a.Pod)) {
		if budget := p.objects["budget "+b.Name].(*policyv1.PodDisruptionBudget); s.Pod(a.Pod).Ready {
			budget.Status.CurrentHealthy--
			recount(budget)
		}
	}
}
