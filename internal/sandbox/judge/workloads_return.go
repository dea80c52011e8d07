package judge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// recoveryTime is how long a verdict waits for pods that are on their way back, beyond
// the time that a pod takes to start. The scheduler backs off for ten seconds at most.
const recoveryTime = 15 * time.Second

// stranding is a machine that was deleted while a workload had pods with no node.
type stranding struct {
	workload workload
	machine  fleet.Machine
	// from is the node that those pods had been on.
	from string
}

// checkStranded is called when a live machine is deleted. It looks for pods that are still unscheduled
// although their old machine was deleted before this machine's drain began. That means that the roller
// continued after a failure. Machines that are drained together are not compared, since their pods may
// be waiting for the successors that the deletions make room for.
func (j *Judge) checkStranded(m fleet.Machine, occupied bool) {
	r := j.record
	r.deletedAt[m.Serial] = time.Now()
	began, drained := r.drainBegan[m.Serial]
	if !drained && !occupied {
		return
	}
	if !drained {
		began = time.Now()
	}
	r.emptied++
	for _, w := range r.disruptedWorkloads() {
		d := r.disrupted[w]
		if len(d.unplaced) == 0 {
			continue
		}
		from := d.unplaced[0]
		if at, deleted := r.deletedAt[from.Serial]; !deleted || !at.Before(began) {
			continue
		}
		// The judge's watch may be behind, so a live read confirms the violation.
		if owed, err := j.owed(j.ctx, w, d.had); err == nil && j.lacksPlacedPods(w, owed) {
			r.stranded = append(r.stranded, stranding{w, m, from.NodeName})
		}
	}
}

func (j *Judge) lacksPlacedPods(w workload, owed int) bool {
	pods, err := j.Client.CoreV1().Pods(w.namespace).List(j.ctx, metav1.ListOptions{})
	if err != nil {
		return false
	}
	return owed > len(slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner, _ := workloadOf(&pod)
		return owner != w || !placed(&pod)
	}))
}

// awaitWorkloads gives the disrupted workloads time to return, and reports those that have not.
func (j *Judge) awaitWorkloads(ctx context.Context, terms verdict.Terms, held bool) (tally, error) {
	for deadline := time.Now().Add(recoveryTime + j.PodStart); ; {
		t, err := j.shortWorkloads(ctx, terms, held)
		if err != nil || len(t.violations) == 0 || time.Now().After(deadline) {
			return t, err
		}
		select {
		case <-ctx.Done():
			return t, context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (j *Judge) shortWorkloads(ctx context.Context, terms verdict.Terms, held bool) (tally, error) {
	// Only a fault keeps a scheduled pod from starting, so during a fault a scheduled pod counts as
	// back.
	back := healthy
	if j.Faulty() {
		back = placed
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	var t tally
	for _, w := range j.record.disruptedWorkloads() {
		if terms.Allows(w.String()) {
			continue
		}
		t.count++
		had, has := j.record.disrupted[w].had, j.countOf(w, back)
		if held {
			has += j.countOf(w, awaitsUncordon)
		}
		if has >= had {
			continue
		}
		owed, err := j.owed(ctx, w, had)
		if err != nil {
			return t, err
		}
		if has < owed {
			t.violate("%s has %d Ready pods, and should have %d%s", w, j.countOf(w, healthy), owed, j.whyUnplaced(w))
		}
	}
	return t, nil
}

// awaitsUncordon reports whether the scheduler has found no node for a pod, and a cordon is among its reasons.
func awaitsUncordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && strings.Contains(c.Message, "were unschedulable")
	})
}

// whyUnplaced returns the scheduler's message for one of a workload's unschedulable pods, if it has
// any.
func (j *Judge) whyUnplaced(w workload) string {
	for _, pod := range j.podsIn[w.namespace] {
		for _, c := range pod.Status.Conditions {
			if owner, _ := workloadOf(pod); owner == w && c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
				reason, _, _ := strings.Cut(c.Message, " preemption:")
				return fmt.Sprintf(". Pod %s is Pending: %s", pod.Name, reason)
			}
		}
	}
	return ""
}

// workloadChecks checks the guarantee "Workloads return".
func (j *Judge) workloadChecks(ctx context.Context, terms verdict.Terms, held bool) ([]verdict.Check, error) {
	short, err := j.awaitWorkloads(ctx, terms, held)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.record
	stranded, jobs, primaries := tally{count: r.emptied}, tally{count: len(r.jobPods)}, tally{count: r.instances}
	for _, s := range r.stranded {
		if !terms.Allows(s.workload.String()) {
			stranded.violate("%s was deleted while pods of %s from node %s still had nowhere to go", describe(s.machine), s.workload, s.from)
		}
	}
	for _, gone := range r.jobPods {
		failed, err := j.failedByDisruption(ctx, gone.workload)
		if err != nil {
			return nil, err
		}
		if failed && !terms.Allows(gone.workload.String()) {
			jobs.violate("%s failed, because its running pod %s was taken from node %s", gone.workload, gone.pod, gone.node)
		}
	}
	for _, gone := range r.primaries {
		if !terms.Allows(gone.workload.String()) {
			primaries.violate("the primary of %s, pod %s, was taken from node %s without a switchover", gone.workload, gone.pod, gone.node)
		}
	}
	return []verdict.Check{
		short.check(verdict.WorkloadsReturn, "workloads-ready", "disrupted workloads for their number of Ready pods"),
		stranded.check(verdict.WorkloadsReturn, "pods-placed", "deletions of live machines for earlier machines' pods with nowhere to go"),
		jobs.check(verdict.WorkloadsReturn, "running-jobs", "interrupted pods of Jobs for failing their Job"),
		primaries.check(verdict.WorkloadsReturn, "database-primary", "departures of database instances for being the primary"),
	}, nil
}
