package workload

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// Drains knows the drains of all rolls within one decision. They share the cluster's free
// room and its PodDisruptionBudgets, so no drain can be judged alone.
type Drains struct {
	snap   *snapshot.Snapshot
	clock  *wait.Clock
	queue  *action.Queue
	writes *state.Writes
	// wanted holds the evictions that drains have asked for so far.
	wanted []Eviction
	// scaledBy holds, by a Deployment's UID, the replacement that has it scaled up.
	scaledBy map[types.UID]*v1alpha1.NodeReplacement
	// starting holds, for each workload, a node whose drain begins to move it in this decision.
	starting map[snapshot.Workload]string
	// future and movers are worked out when they are first needed.
	future *future
	movers map[string][]*v1alpha1.NodeReplacement
}

// NewDrains reads the drains in flight from the snapshot.
func NewDrains(snap *snapshot.Snapshot, clock *wait.Clock, queue *action.Queue, writes *state.Writes) *Drains {
	d := &Drains{snap: snap, clock: clock, queue: queue, writes: writes, scaledBy: map[types.UID]*v1alpha1.NodeReplacement{}, starting: map[snapshot.Workload]string{}}
	for rep := range state.Unfinished(snap) {
		for _, scaled := range rep.Status.Scaled {
			d.scaledBy[scaled.UID] = rep
		}
	}
	return d
}

// An Eviction is a pod that a drain wants gone.
type Eviction struct {
	Pod *snapshot.Pod
	// Budget is nil if no PodDisruptionBudget applies.
	Budget *snapshot.Budget
	// Unreachable means that the pod's kubelet does not answer.
	Unreachable bool
	// MovedBy names the operator that moves the pod, for which the eviction is only a
	// signal. It is empty if there is none.
	MovedBy string
	// Since is when the pod's node began its present step, and Left is how many pods the
	// node still has.
	Since time.Time
	Left  int
	// Urgent means that the node holds a failure domain, for which other nodes wait.
	Urgent bool
}

// Unbudgeted reports whether the eviction is sent whatever its budget allows.
func (ev Eviction) Unbudgeted() bool { return ev.MovedBy != "" || Exempt(ev.Pod, ev.Budget) }

func (ev Eviction) budgetVersion() string {
	if ev.Budget == nil {
		return ""
	}
	return ev.Budget.ResourceVersion
}

// Want asks for an eviction. SendEvictions decides whether it is sent.
func (d *Drains) Want(ev Eviction) { d.wanted = append(d.wanted, ev) }

// SendEvictions queues the wanted evictions that their budgets seem to allow. The API server
// has the last word. Counting here spares it requests that it would refuse, and lets us choose
// who goes first: a node that holds a failure domain, then the one that has drained longest.
func (d *Drains) SendEvictions() {
	spent := map[*snapshot.Budget]int{}
	var due []Eviction
	for _, ev := range d.wanted {
		last := d.snap.Attempt(snapshot.EvictionKey(ev.Pod.UID))
		budgetUnchanged := last.ObservedVersion == ev.budgetVersion()
		switch {
		case last.Outcome == snapshot.Running, last.Outcome == snapshot.Accepted && !d.clock.Passed(last.RetryAt):
			if budgetUnchanged && !ev.Unbudgeted() {
				spent[ev.Budget]++
			}
		case last.Failed() && budgetUnchanged && !d.clock.Passed(last.RetryAt):
		default:
			due = append(due, ev)
		}
	}
	if len(due) == 0 {
		return
	}
	slices.SortStableFunc(due, func(a, b Eviction) int {
		switch {
		case a.Urgent == b.Urgent:
			return cmp.Or(a.Since.Compare(b.Since), a.Left-b.Left)
		case a.Urgent:
			return -1
		}
		return 1
	})
	// A budget still counts as healthy the pods that are about to go with their machines.
	for b, n := range d.readyOn(d.nodesBeingDeleted().Difference(d.nodesAwaitingDrains())) {
		spent[b] += n
	}
	for _, ev := range due {
		if !ev.Unbudgeted() {
			if ev.Budget.Stale || spent[ev.Budget] >= ev.Budget.Allowed || spent[ev.Budget] > spareReplicas(d.snap, ev.Pod, ev.Budget) {
				continue
			}
			spent[ev.Budget]++
		}
		d.queue.Send(action.Evict{Pod: ev.Pod.NamespacedName, UID: ev.Pod.UID, Unreachable: ev.Unreachable}, ev.budgetVersion(), "its node is being drained")
	}
}

// BudgetSpares reports whether the pod's budget can do without all its pods on that node,
// on top of those on the other machines that are about to be deleted.
func (d *Drains) BudgetSpares(pod *snapshot.Pod) bool {
	budgets := budgetsOver(d.snap, pod)
	if len(budgets) != 1 {
		return len(budgets) == 0
	}
	b := budgets[0]
	return Exempt(pod, b) || (!b.Stale && b.Allowed >= max(1, d.readyOn(d.nodesBeingDeleted().Insert(pod.Node))[b]))
}

// nodesBeingDeleted returns the nodes whose remaining pods will go with their machines.
func (d *Drains) nodesBeingDeleted() sets.Set[string] {
	nodes := sets.New[string]()
	note := func(rep *v1alpha1.NodeReplacement) {
		if phase := rep.Status.Phase; phase == v1alpha1.Drained || phase == v1alpha1.Deleting || phase == v1alpha1.Cleaning || state.HandedOver(phase) {
			nodes.Insert(state.NodeName(rep))
		}
	}
	for _, roll := range d.snap.Rolls() {
		for _, rep := range d.snap.ActiveReplacements(roll) {
			note(rep)
		}
	}
	for _, write := range d.writes.Replacements {
		note(write.New)
	}
	return nodes
}

// nodesAwaitingDrains returns the drained nodes whose pool is deleted only after drains that are still going on,
// their own roll's or another's. To keep a budget for their pods would keep those drains from ever ending.
func (d *Drains) nodesAwaitingDrains() sets.Set[string] {
	nodes := sets.New[string]()
	draining := func(rep *v1alpha1.NodeReplacement) bool {
		return rep.Status.Phase == v1alpha1.Draining || rep.Status.Phase == v1alpha1.Detaching || state.WaitsFor(rep.Status.Wait, reason.AwaitingTurn)
	}
	for _, roll := range d.snap.Rolls() {
		if reps := d.snap.ActiveReplacements(roll); slices.ContainsFunc(reps, draining) {
			for _, rep := range reps {
				if rep.Status.Phase == v1alpha1.Drained {
					nodes.Insert(state.NodeName(rep))
				}
			}
		}
	}
	return nodes
}

// readyOn counts, by budget, the Ready workload pods on the nodes.
func (d *Drains) readyOn(nodes sets.Set[string]) map[*snapshot.Budget]int {
	ready := map[*snapshot.Budget]int{}
	for node := range nodes {
		for _, pod := range d.snap.PodsOn(node) {
			if pod.Ready && d.snap.EvictionOrderOf(pod) == snapshot.EvictFirst {
				for _, b := range budgetsOver(d.snap, pod) {
					ready[b]++
				}
			}
		}
	}
	return ready
}

// NeedsScaleUp returns the pod's Deployment, if that has opted in to being scaled up and
// its budget cannot open at its normal size.
func (d *Drains) NeedsScaleUp(pod *snapshot.Pod, b *snapshot.Budget) *snapshot.Deployment {
	dep := d.snap.ScalableOf(pod)
	if dep == nil || b == nil || (d.scaledBy[dep.UID] == nil && b.AllowsEvictionAt(int(dep.Replicas))) {
		return nil
	}
	return dep
}

// ScaledBy returns the replacement that has the Deployment scaled up, or nil.
func (d *Drains) ScaledBy(dep *snapshot.Deployment) *v1alpha1.NodeReplacement {
	return d.scaledBy[dep.UID]
}

// RecordScaleUp notes that a replacement has the Deployment scaled up.
func (d *Drains) RecordScaleUp(dep *snapshot.Deployment, rep *v1alpha1.NodeReplacement) {
	d.scaledBy[dep.UID] = rep
}

// inFlight returns the replacements of all rolls whose drain has begun, and whose
// workloads have not yet been seen to come back.
func (d *Drains) inFlight() (reps []*v1alpha1.NodeReplacement) {
	for _, roll := range d.snap.Rolls() {
		// An abort can end a roll although the API server rejects the last writes to its replacements.
		if roll.Status.Phase.Finished() {
			continue
		}
		for _, rep := range d.snap.ActiveReplacements(roll) {
			switch rep.Status.Phase {
			case v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Verifying, v1alpha1.Maintaining, v1alpha1.Held, v1alpha1.Deleting, v1alpha1.Cleaning, v1alpha1.Recovering:
				reps = append(reps, rep)
			}
		}
	}
	return reps
}

// moving returns, by a workload's stored name, the replacements in flight that move its pods.
func (d *Drains) moving() map[string][]*v1alpha1.NodeReplacement {
	if d.movers == nil {
		d.movers = map[string][]*v1alpha1.NodeReplacement{}
		for _, rep := range d.inFlight() {
			for _, name := range rep.Status.Workloads {
				d.movers[name] = append(d.movers[name], rep)
			}
		}
	}
	return d.movers
}
