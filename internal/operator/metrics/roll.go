package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
)

func (g gauges) roll(roll *v1alpha1.NodeRoll, replacements []*v1alpha1.NodeReplacement, now time.Time) {
	name := prometheus.Labels{"roll": roll.Name}
	g.set("replank_roll_phase", "1 for the phase that a roll is in.", 1,
		prometheus.Labels{"roll": roll.Name, "phase": string(cmp.Or(roll.Status.Phase, v1alpha1.RollPending))})
	g.set("replank_roll_target_machines", "The machines that a roll is to replace, remove, maintain or hold.", float64(roll.Status.Total), name)
	g.set("replank_roll_done_machines", "The targets that a roll is done with.", float64(roll.Status.Done), name)
	g.set("replank_roll_idle_seconds", "How long a roll that should move has made no progress. 0 while it is paused, halted, soaking, outside its window or a standing hold.",
		idle(roll, replacements, now).Seconds(), name)

	type place struct{ pool, step string }
	machines := map[place]float64{}
	for _, r := range replacements {
		machines[place{r.Spec.Pool, string(cmp.Or(r.Status.Phase, v1alpha1.Pending))}]++
	}
	for at, n := range machines {
		g.set("replank_roll_machines", "The machines of a roll at each step, surplus ones included.", n,
			prometheus.Labels{"roll": roll.Name, "pool": at.pool, "step": at.step})
	}

	counts, longest := map[v1alpha1.Reason]float64{}, map[v1alpha1.Reason]time.Duration{}
	for _, w := range waits(roll, replacements) {
		counts[w.Reason]++
		longest[w.Reason] = max(longest[w.Reason], now.Sub(w.Since.Time))
	}
	for reason, n := range counts {
		labels := prometheus.Labels{"roll": roll.Name, "reason": string(reason)}
		g.set("replank_roll_waits", "The present waits of a roll, its pools and its machines.", n, labels)
		g.set("replank_roll_longest_wait_seconds", "The age of the oldest of those waits.", longest[reason].Seconds(), labels)
	}
}

// waits returns the waits of an unfinished roll, of its pools and of its replacements.
func waits(roll *v1alpha1.NodeRoll, replacements []*v1alpha1.NodeReplacement) []*v1alpha1.Wait {
	if roll.Status.Phase.Finished() {
		return nil
	}
	all := roll.Status.Waits()
	for _, r := range replacements {
		if r.Status.Wait != nil {
			all = append(all, r.Status.Wait)
		}
	}
	return all
}

// idle returns the time since a roll last made progress, or 0 if no progress is expected.
func idle(roll *v1alpha1.NodeRoll, replacements []*v1alpha1.NodeReplacement, now time.Time) time.Duration {
	status := roll.Status
	paused := roll.Spec.Paused && status.Phase != v1alpha1.RollAborting
	if status.Phase.Finished() || status.Phase == v1alpha1.RollHalted || paused || stands(roll, replacements) || waitsByPolicy(status, replacements, now) {
		return 0
	}
	last := roll.CreationTimestamp.Time
	progressAt := func(at *metav1.MicroTime) {
		if at != nil && at.After(last) {
			last = at.Time
		}
	}
	progressAt(status.ActiveSince)
	for _, pool := range status.Pools {
		progressAt(pool.ResizedAt)
		progressAt(pool.CordonedAt)
	}
	if m := status.Migration; m != nil {
		progressAt(m.HealthySince)
		for _, intent := range []*v1alpha1.Intent{m.Creation, m.Deletion, m.Removal} {
			if intent != nil {
				progressAt(&intent.At)
			}
		}
	}
	for _, r := range replacements {
		progressAt(r.Status.ProgressAt)
		if n := len(r.Status.Steps); n > 0 {
			progressAt(&r.Status.Steps[n-1].At)
		}
	}
	return max(0, now.Sub(last))
}

// stands reports whether a hold has its node, or is queued for it. A hold that is Unsafe shows in its NodeHold's
// own series.
func stands(roll *v1alpha1.NodeRoll, replacements []*v1alpha1.NodeReplacement) bool {
	return roll.IsHold() && !roll.Spec.Abort && roll.DeletionTimestamp == nil && slices.ContainsFunc(waits(roll, replacements), func(w *v1alpha1.Wait) bool {
		return w.Reason == v1alpha1.ReasonAwaitingRelease || w.Reason == v1alpha1.ReasonAwaitingTurn ||
			(w.Reason == v1alpha1.ReasonStorageWorsened && roll.HoldName() != "")
	})
}

// waitsByPolicy reports whether everything that a roll waits for is a delay that its policy asks for. A
// pool's own wait counts only if the pool has no replacement in progress, because a drain that has started
// should finish even outside a maintenance window.
func waitsByPolicy(status v1alpha1.NodeRollStatus, replacements []*v1alpha1.NodeReplacement, now time.Time) bool {
	var all []*v1alpha1.Wait
	busy := map[string]bool{}
	for _, r := range replacements {
		if phase := cmp.Or(r.Status.Phase, v1alpha1.Pending); phase != v1alpha1.Pending && phase != v1alpha1.Drained && !phase.Finished() {
			busy[r.Spec.Pool] = true
			all = append(all, r.Status.Wait)
		}
	}
	for _, pool := range status.Pools {
		if pool.Wait != nil && !busy[pool.Name] {
			all = append(all, pool.Wait)
		}
	}
	if status.Wait != nil {
		all = append(all, status.Wait)
	}
	return len(all) > 0 && !slices.ContainsFunc(all, func(w *v1alpha1.Wait) bool { return w == nil || !isPolicyWait(w, now) })
}

func isPolicyWait(w *v1alpha1.Wait, now time.Time) bool {
	return w.Reason == v1alpha1.ReasonOutsideWindow || w.Reason == v1alpha1.ReasonSoaking ||
		(w.Reason == v1alpha1.ReasonSettling && w.Until != nil && w.Until.After(now))
}
