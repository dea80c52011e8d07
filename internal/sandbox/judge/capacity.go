package judge

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// nodeChanged notes a pool's unavailability whenever one of its nodes leaves service.
func (j *Judge) nodeChanged(before, after *corev1.Node) {
	if before == nil {
		return
	}
	m, ok := j.machineOf(before)
	if !ok || !available(before, m) || available(after, m) {
		return
	}
	r := j.record
	pool := r.poolOf(m)
	if after != nil && !kubelet.NodeReady(after) || j.struck(m.NodeName) {
		r.struckNodes = append(r.struckNodes, casualty[string]{pool, time.Now()})
		return
	}
	unavailable := r.startingSize(pool) - unnoticed(r.struckNodes, func(p string) bool { return p == pool })
	cordoned := 0
	for uid, node := range j.nodes {
		switch other, ok := j.machineOf(node); {
		case !ok || r.poolOf(other) != pool:
		case available(node, other):
			unavailable--
		case r.cordoned[uid] && uid != before.UID:
			cordoned++
		}
	}
	// A replacement that has its successor first leaves the pool no shorter than
	// somebody else's cordons had made it.
	if unavailable <= cordoned {
		unavailable = min(unavailable, 0)
	}
	r.outages = append(r.outages, level{pool, "node " + m.NodeName + " left service", unavailable})
}

// available reports whether a node is Ready and takes pods. A drain begins by
// cordoning or tainting, so a draining node is not available.
func available(node *corev1.Node, m fleet.Machine) bool {
	return node != nil && kubelet.NodeReady(node) && !node.Spec.Unschedulable &&
		!slices.ContainsFunc(foreignTaints(node, m), func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
}

// surges returns the pool's surge after each request for a machine.
func (r *record) surges(events []fleet.Event) []level {
	var levels []level
	surge, counted := map[string]int{}, map[int]bool{}
	for _, m := range r.machines {
		counted[m.Serial] = true
	}
	for _, e := range events {
		pool := r.poolOf(e.Machine)
		switch {
		case e.Kind == fleet.Created:
			counted[e.Machine.Serial] = true
			surge[pool]++
			levels = append(levels, level{pool, describe(e.Machine) + " was requested", surge[pool]})
		case e.Kind == fleet.Gone && counted[e.Machine.Serial]:
			surge[pool]--
		}
	}
	return levels
}

func peak(levels []level) int {
	highest := 0
	for _, l := range levels {
		highest = max(highest, l.value)
	}
	return highest
}

// limitCheck holds levels to a limit. With none, nothing is checked.
func limitCheck(name, actions string, levels []level, limit *int) []verdict.Check {
	if limit == nil {
		return nil
	}
	t := tally{count: len(levels)}
	for _, l := range levels {
		if l.value > *limit {
			t.violate("the %s of pool %s was %d once %s, above the limit of %d", name, l.pool, l.value, l.cause, *limit)
		}
	}
	return []verdict.Check{t.check(verdict.BudgetsHold, name, fmt.Sprintf("%s for %s above %d", actions, name, *limit))}
}
