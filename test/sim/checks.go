package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/noderoll"
	"github.com/replank/replank/internal/kube/expression"
)

// brokers is a workload with no PodDisruptionBudget. A user's check that all its pods are
// Ready protects it instead.
type brokers struct {
	app *app
	// checks starts with the readiness check. An optional second check ignores the pods.
	checks []v1alpha1.Check
	// failing counts the active faults that make the last check fail. broken means that the
	// last check fails permanently.
	failing int
	broken  bool
	jobs    map[string]*checkJob
	// passedAt is when the BeforeDrain check last passed, by machine id.
	passedAt map[string]time.Time
	// drained is the machine from which replank last evicted a broker. It is cleared once all
	// brokers are Ready.
	drained *machine
}

type checkJob struct {
	ended, passed bool
	seenAt        time.Time
}

func (w *world) drawBrokers() {
	b := &brokers{app: &app{namespace: "default", kind: "ReplicaSet", name: "broker", replicas: 3}, jobs: map[string]*checkJob{}, passedAt: map[string]time.Time{}}
	moments := []v1alpha1.Moment{v1alpha1.BeforeDrain, v1alpha1.AfterRecovery, v1alpha1.BeforeDeletion}
	b.checks = []v1alpha1.Check{{Name: "brokers", When: moments[:1+w.rng.IntN(len(moments))], HTTP: &v1alpha1.HTTPCheck{URL: "http://brokers.invalid"}}}
	if w.chance(0.6) {
		if w.chance(0.6) {
			b.checks = append(b.checks, v1alpha1.Check{Name: "gate", When: moments[:1], HTTP: b.checks[0].HTTP})
		}
		b.checks[0].HTTP, b.checks[0].Job = nil, &v1alpha1.JobCheck{Namespace: "default", Image: "check", Command: []string{"check"}}
	}
	w.brokers, w.apps = b, append(w.apps, b.app)
	w.seen[drawn(usersCheck)]++
}

func (w *world) failCheck() {
	if b := w.brokers; b != nil {
		w.faultFor("the check fails", 300, func(on bool) {
			if b.failing--; on {
				b.failing += 2
			}
		})
	}
}

func (w *world) breakCheck() {
	if w.brokers != nil {
		w.faultf("the check fails for good")
		w.brokers.broken = true
	}
}

func (w *world) allBrokersReady() bool {
	return count(w.pods, func(p *pod) bool { return p.app == w.brokers.app && p.ready }) >= w.brokers.app.replicas
}

// runCheck runs a check once, and reports whether it passed.
func (w *world) runCheck(check v1alpha1.Check, subject expression.Subject) bool {
	b := w.brokers
	if check.Name == b.checks[len(b.checks)-1].Name && (b.broken || b.failing > 0) {
		return false
	}
	if check.Name != b.checks[0].Name {
		return true
	}
	if !w.allBrokersReady() {
		return false
	}
	if subject.Moment == string(v1alpha1.BeforeDrain) {
		b.passedAt[subject.Machine] = w.now
	}
	return true
}

// A checkClient runs the user's checks. Its other methods are never called, because no seed
// generates a probe or an application-replicated PersistentVolumeClaim.
type checkClient struct {
	noderoll.Checks
	*actionRun
}

// Check removes a Job that has ended, as the real runner does. A Job's success counts only if
// the Job was seen running within oldestAnswer.
func (c checkClient) Check(ctx context.Context, check v1alpha1.Check, subject expression.Subject, name string, _ metav1.OwnerReference) error {
	return c.call(ctx, unfenced, func() error {
		w, b := c.w, c.w.brokers
		job := b.jobs[name]
		switch {
		case check.Job == nil && w.runCheck(check, subject):
			return nil
		case check.Job == nil:
			return errors.New("the answer is 503")
		case job == nil:
			job = &checkJob{}
			b.jobs[name] = job
			w.after(w.between(1, 10), func() { job.ended, job.passed = true, w.runCheck(check, subject) })
		case job.ended:
			if delete(b.jobs, name); job.passed && w.since(job.seenAt) <= oldestAnswer {
				return nil
			}
			return errors.New("its Job failed, or succeeded too long ago")
		}
		job.seenAt = w.now
		return errors.New("its Job is running")
	})
}

// dropCheck removes a permanently failing check from the policy, if the check is right to
// block an abort because the node has workloads to move, or because the abort is a hold's release.
func (w *world) dropCheck(r *roll, f *v1alpha1.Failure) bool {
	busy := func(rep *v1alpha1.NodeReplacement) bool {
		return rep.Status.Failure == f && (r.object.IsHold() || (rep.Status.Phase == v1alpha1.Copying && w.hasWorkloads(w.machine(rep.Spec.Machine))))
	}
	if f.Reason != "CheckFailing" || !w.brokers.broken || !slices.ContainsFunc(r.replacements, busy) {
		return false
	}
	w.editRoll(r, "takes the check out of", func(o *v1alpha1.NodeRoll) { o.Spec.Policy.Checks = nil })
	w.resume(r)
	return true
}

// judgeCheckPassed verifies that the check passed for the machine shortly before its drain
// began.
func (w *world) judgeCheckPassed(r *roll, m *machine, decided time.Time) {
	b := w.brokers
	if b == nil || !r.abortedAt.IsZero() || !slices.ContainsFunc(w.pods, func(p *pod) bool { return p.host == m && p.app == b.app }) {
		return
	}
	oldest := oldestAnswer
	if b.checks[0].Job != nil {
		// A Job's result may be oldestAnswer old when it is collected, and ages again from
		// then.
		oldest *= 2
	}
	if age := decided.Sub(b.passedAt[r.idOf(m)]); age > oldest && !w.passesForDead(m, decided) {
		w.violate(UnknownMeansWait, "the drain of %s began with no yes of the check from the last %s", m, oldest)
	}
}

// judgeLock verifies, at an eviction, that the nodes under one check are drained one at a
// time.
func (w *world) judgeLock(p *pod) {
	b := w.brokers
	if b == nil || p.app != b.app || !p.ready {
		return
	}
	if b.drained != nil && b.drained != p.host && !w.allBrokersReady() && p.host.roll().abortedAt.IsZero() && !w.passesForDead(p.host, w.decidedAt) {
		w.violate(BudgetsHold, "a broker was evicted from %s before those of %s were back", p.host, b.drained)
	}
	b.drained = p.host
}
