package workload

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// This file has the first half of the guarantee "Workloads return": a node is drained only if
// its pods have somewhere to go that outlasts the roll.

// A future is the cluster as it will be once the drains in flight have ended.
type future struct {
	*placement.Trial
	// changing names a node that a running roll is draining or deleting, which may yet
	// make room. It is empty if there is none.
	changing string
	// deferred means that a pod from those drains cannot be scheduled until its old Node is
	// deleted, because a topology spread constraint still counts that Node.
	deferred bool
}

// LeavingNodes returns the nodes that unfinished rolls mean to take away.
func LeavingNodes(snap *snapshot.Snapshot) sets.Set[string] {
	leaving := sets.New[string]()
	for _, roll := range snap.Rolls() {
		if roll.Status.Phase.Finished() || roll.Spec.KeepsDisks() {
			continue
		}
		aborting := state.Aborting(roll)
		for _, rep := range snap.Replacements(roll) {
			if state.Undoable(rep.Status.Phase) && (!aborting || state.IsSpare(roll, rep)) {
				leaving.Insert(state.NodeName(rep))
			}
		}
	}
	return leaving
}

func (d *Drains) lookAhead() *future {
	if d.future != nil {
		return d.future
	}
	f := &future{Trial: placement.NewTrial(d.snap, LeavingNodes(d.snap).Has)}
	inFlight, stopped := d.inFlight(), map[types.UID]bool{}
	for _, roll := range d.snap.Rolls() {
		stopped[roll.UID] = roll.Status.Phase == v1alpha1.RollHalted || roll.Status.Phase == v1alpha1.RollPaused
	}
	for _, rep := range inFlight {
		// Once the machine is gone, a new machine may have reused the node's name.
		if state.Cordoned(rep.Status.Phase) {
			f.Cordon(state.NodeName(rep))
		}
		if !stopped[rep.Spec.RollUID] {
			f.changing = state.DisplayName(rep)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.moving())) {
		d.placeEvicted(f, name)
	}
	for _, rep := range inFlight {
		if node := state.NodeName(rep); rep.Status.Phase == v1alpha1.Draining && d.snap.Node(node) != nil {
			drain := d.Plan(node, d.snap.PodsOn(node))
			if drain.DeletedAtOnce = true; rep.Status.Method == v1alpha1.Stop {
				drain = d.PlanStop(node, d.snap.PodsOn(node))
			}
			f.add(drain)
		}
	}
	d.future = f
	return f
}

func (f *future) add(drain placement.Drain) {
	if f.Drain(drain).Deferred > 0 {
		f.deferred = true
	}
}

// placeEvicted finds room for the replacements of a workload's evicted pods. Some are
// Pending already, and some are not created until the old pod has stopped.
func (d *Drains) placeEvicted(f *future, name string) {
	w := snapshot.ParseWorkload(name)
	unready := d.snap.UnreadyPods(w)
	for _, pod := range unready {
		if !f.Schedule(pod) && len(pod.Spread) > 0 {
			f.deferred = true
		}
	}
	pods := d.snap.ReadyPods(w) + len(unready)
	for _, rep := range d.moving()[name] {
		for _, pod := range d.snap.PodsOn(state.NodeName(rep)) {
			if pod.Workload != w || !pod.Terminating() || pods >= int(rep.Status.PodCounts[name].Ready) {
				continue
			}
			if pods++; !f.ScheduleReplacement(pod) && len(pod.Spread) > 0 {
				f.deferred = true
			}
		}
	}
}

// Plan describes the drain of a node that has these pods. It keeps the pods that must find
// another node. That includes a Job's pod that is retried, but not one that the drain waits for.
func (d *Drains) Plan(node string, pods []*snapshot.Pod) placement.Drain {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *snapshot.Pod) bool {
		retried := pod.Owner.Kind == "Job" && d.snap.EvictionOrderOf(pod) == snapshot.EvictFirst && !pod.Terminating() && len(costsOf(d.snap, d.clock, pod)) == 0
		return pod.Expendable || (!Moves(d.snap, pod) && !retried)
	})
	return placement.Drain{Node: node, Pods: pods, IgnoreVolumes: pinned(d.snap, node)}
}

// Outlasts waits until each pod of a drain could run on some node that the roll leaves in
// place, however full that node is at present.
func (d *Drains) Outlasts(rules Rules, drain placement.Drain) *wait.Wait {
	if unplaceable := rules.unconsented(d.lookAhead().WithoutLastingNode(drain)); len(unplaceable) > 0 {
		return rules.FitsNowhere(unplaceable[0], drain)
	}
	return nil
}

// Fits waits until the pods of a drain have somewhere to go, on top of the pods of the
// drains in flight.
func (d *Drains) Fits(rules Rules, drain placement.Drain) *wait.Wait {
	f := d.lookAhead()
	f.Begin()
	result := f.Drain(drain)
	f.Undo()
	unplaceable := rules.unconsented(result.Unplaceable)
	spread := slices.ContainsFunc(drain.Pods, func(pod *snapshot.Pod) bool { return len(pod.Spread) > 0 })
	switch {
	case len(unplaceable) > 0 && (f.changing == "" || unplaceable[0].Cause == placement.NoLastingNode):
		return rules.FitsNowhere(unplaceable[0], drain)
	case len(unplaceable) > 0:
		return wait.For(reason.AwaitingTurn, "pod %s has nowhere to go until node %s is replaced", unplaceable[0].Pod.NamespacedName, f.changing)
	case f.changing != "" && (result.Deferred > 0 || (spread && f.deferred)):
		// Each drain's Pending pods could keep closed a budget that the other drain needs.
		return wait.For(reason.AwaitingTurn, "its pods' topology spread lets it drain only after node %s", f.changing)
	}
	return nil
}

// Start reserves room for the pods of a drain that begins in this decision.
func (d *Drains) Start(drain placement.Drain) {
	f := d.lookAhead()
	f.add(drain)
	f.changing = drain.Node
	for _, pod := range drain.Pods {
		d.starting[pod.Workload] = drain.Node
	}
}

func (r Rules) unconsented(unplaceable []placement.UnplaceablePod) []placement.UnplaceablePod {
	return slices.DeleteFunc(unplaceable, func(m placement.UnplaceablePod) bool { return r.Accepts(m.Pod, v1alpha1.RiskPending) })
}

// FitsNowhere explains a pod that has nowhere to go, in a plan or before a drain.
func (r Rules) FitsNowhere(m placement.UnplaceablePod, drain placement.Drain) *wait.Wait {
	w := wait.For(reason.PodFitsNowhere, "pod %s on node %s fits nowhere else: %s", m.Pod.NamespacedName, drain.Node, m.Why)
	forbidsSurge := func(system *snapshot.System) bool { return system.Members[drain.Node].ForbidsSurge != "" }
	advice := "Make room for it"
	switch {
	case m.Cause == placement.DrainedDomain:
		return wait.For(reason.SpreadHoldsDrain, "node %s cannot be drained: the topology spread of %s counts it until it is deleted, so the pods that leave it would stay Pending",
			drain.Node, Describe(m.Pod.Workload)).Advise("Add nodeTaintsPolicy: Honor to that constraint, which then leaves out cordoned nodes.")
	case r.roll.IsHold():
	case r.roll.Kind.LosesMachines():
		advice = "Make room for it, or keep more machines"
	case m.Cause == placement.NoLastingNode:
		w.Message = "pod " + m.Pod.String() + " on node " + drain.Node + " fits on no node that outlasts the roll: " + m.Why
		advice = "Have the pool give its new nodes what the pod needs, since what was set on a node by hand goes with it. Or loosen the pod's constraints"
	case drain.LaterSuccessor != nil && !slices.ContainsFunc(r.snap.Storage().Systems, forbidsSurge):
		advice = "Make room for it, or roll with --max-surge 1"
	case len(m.Pod.Spread) > 0:
		advice = "Make room for it, or have its topology spread leave out cordoned nodes with nodeTaintsPolicy: Honor"
	}
	return w.Advise("%s. To evict it anyway, pass --allow-pending %s.", advice, r.snap.StableName(m.Pod))
}
