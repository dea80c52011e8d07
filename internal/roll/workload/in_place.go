package workload

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// This file applies the guarantee "Workloads return" to a node that is stopped in place. A pod that no other
// node can take is evicted all the same, and stays Pending until its own node is back.

// Leaving returns those of a node's pods that are not left to stop with the node.
func (r Rules) Leaving(pods []*snapshot.Pod) []*snapshot.Pod {
	if !r.roll.Kind.KeepsDisks() {
		return pods
	}
	return slices.DeleteFunc(slices.Clone(pods), r.stopsWithNode)
}

func (r Rules) stopsWithNode(pod *snapshot.Pod) bool {
	if pod.IsOperator() || r.snap.Storage().Movable(pod) {
		// With our operator or a storage system's API Pending, the node would never get past its drain.
		for node := range r.snap.Nodes() {
			if node.Name != pod.Node && node.Available() && placement.Rejects(node, pod) == "" {
				return false
			}
		}
		return true
	}
	// Kubernetes evicts no pod that has several budgets, as cStor's pool pods do. The locks on failure domains
	// keep what those budgets promise.
	if r.snap.Storage().Owns(pod) && len(budgetsOver(r.snap, pod)) > 1 {
		return true
	}
	// A storage system never allows the eviction of a pod that serves a volume's last copy, and may stop
	// answering without it. The volume is local or unused, or the user has accepted its outage.
	return slices.ContainsFunc(r.snap.Storage().Systems, func(system *snapshot.System) bool {
		return system.Owns(pod) && slices.ContainsFunc(system.VolumesOn(pod.Node), func(v *storage.Volume) bool { return safety.NeedsNode(v, pod.Node) })
	})
}

// PlanStop is Plan for a node that is stopped in place.
func (d *Drains) PlanStop(node string, pods []*snapshot.Pod) placement.Drain {
	drain := d.Plan(node, pods)
	drain.Interim, drain.IgnoreVolumes = true, false
	return drain
}

// MayWaitForNode says whether the pods of a drain that fit nowhere else may stay Pending until their node is
// back, on top of the drains in flight.
func (d *Drains) MayWaitForNode(rules Rules, drain placement.Drain) *wait.Wait {
	f := d.lookAhead()
	f.Begin()
	unplaceable := f.Drain(drain).Unplaceable
	f.Undo()
	for _, m := range unplaceable {
		// Two nodes would take down two of the workload's pods, or each wait for the other's budget.
		if node := d.disturbs(m.Pod.Workload, drain.Node); node != "" {
			return wait.For(reason.AwaitingTurn, "pod %s has nowhere else to go, and the pods of %s on node %s go first", m.Pod.NamespacedName, Describe(m.Pod.Workload), node)
		}
	}
	w := rules.ObjectToWaiting(unplaceable, drain)
	if w.Is(reason.PodFitsNowhere) && f.changing != "" && f.changing != drain.Node {
		return wait.For(reason.AwaitingTurn, "its pods have nowhere to go until node %s is back in service", f.changing)
	}
	return w
}

// disturbs names another node whose drain is moving the workload, or has left it short of pods.
func (d *Drains) disturbs(w snapshot.Workload, except string) string {
	short := len(d.snap.UnreadyPods(w))+d.snap.TerminatingPods(w) > 0
	for _, rep := range d.moving()[w.String()] {
		if node := state.DisplayName(rep); node != except && (short || state.Undoable(rep.Status.Phase)) {
			return node
		}
	}
	return d.starting[w]
}

// ObjectToWaiting objects if pods that wait for their node would keep its drain from finishing, or would stop
// a workload that could keep running if the cluster had room.
func (r Rules) ObjectToWaiting(unplaceable []placement.UnplaceablePod, drain placement.Drain) *wait.Wait {
	ofBudget, ofWorkload := map[*snapshot.Budget]int{}, map[snapshot.Workload]int{}
	for _, m := range unplaceable {
		if !m.Pod.Ready {
			continue
		}
		if b, _ := r.Budget(m.Pod); b != nil {
			ofBudget[b]++
		}
		ofWorkload[m.Pod.Workload]++
		if ofWorkload[m.Pod.Workload] >= r.snap.ReadyPods(m.Pod.Workload) && !placement.Tied(r.snap, m.Pod) && !r.onlyHost(m.Pod) && !r.Accepts(m.Pod, v1alpha1.RiskPending) {
			return wait.For(reason.PodFitsNowhere, "%s would have no Ready pod while node %s is down, since pod %s fits nowhere else", Describe(m.Pod.Workload), drain.Node, m.Pod.Name).
				Advise("Make room for it, or give it another replica. To let it wait for the node, pass --allow-pending %s.", r.snap.StableName(m.Pod))
		}
	}
	for _, b := range slices.SortedFunc(maps.Keys(ofBudget), compareBudgets) {
		if spare := max(1, b.Expected-b.Desired); ofBudget[b] > spare {
			return wait.For(reason.BudgetNeverOpens, "PodDisruptionBudget %s can spare %s, and %d of its pods on node %s fit nowhere else", b.NamespacedName, phrase.Count(spare, "pod"), ofBudget[b], drain.Node).
				Advise("Make room for them on other nodes, or loosen the budget.")
		}
	}
	return nil
}

// onlyHost reports whether the labels and lasting taints of every other node keep the pod off, as on the one
// worker of a small cluster.
func (r Rules) onlyHost(pod *snapshot.Pod) bool {
	for node := range r.snap.Nodes() {
		if node.Name != pod.Node && (!node.Available() || placement.Rejects(node, pod) == "") {
			return false
		}
	}
	return true
}

func compareBudgets(a, b *snapshot.Budget) int { return cmp.Compare(a.String(), b.String()) }
