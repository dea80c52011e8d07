package lifecycle

import (
	"maps"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// This file applies the guarantee "Workloads return" to one node. Package workload has its rules.

// placesPods reports whether the placement of the node's pods is checked. A dead node's pods are
// down already, and a dry run relies on the preflight checks.
func (d drainer) placesPods() bool { return !d.Dead() && !d.env.Roll.DryRun }

// plan describes the drain of this node as it would be now.
func (d drainer) plan() placement.Drain {
	if d.keepsDisks() {
		return d.drains.PlanStop(d.node.Name, d.pods())
	}
	drain := d.drains.Plan(d.node.Name, d.pods())
	drain.DeletedAtOnce = d.env.PoolDrain == nil
	// A spare that is removed during the roll has to go before a better machine can come, so
	// its pods may move to nodes that will leave too.
	drain.Interim = drain.DeletedAtOnce && state.IsRemoval(d.next) && d.env.Capacity.HasTargets()
	if successor := d.status().Successor; successor != nil {
		drain.Successor = successor.Node
	} else if d.status().Method == v1alpha1.DeleteFirst {
		drain.LaterSuccessor = placement.NewTemplate(d.exampleNodes()).Successor(d.node, d.next.Spec.Machine)
	}
	return drain
}

// exampleNodes returns the nodes that best show what the pool's next node will be like.
func (d drainer) exampleNodes() []*snapshot.Node {
	var old, successors []*snapshot.Node
	for _, row := range d.env.Capacity.Rows() {
		switch {
		case row.Node == nil || row.Gone:
		case row.Successor && row.Node.Available():
			successors = append(successors, row.Node)
		case row.Node.Ready:
			old = append(old, row.Node)
		}
	}
	if len(successors) > 0 {
		return successors
	}
	return old
}

// podsOutlast checks that each pod could run on the successor or on another node that stays
// after the roll. It runs before any data is copied to the successor.
func (d drainer) podsOutlast() *wait.Wait {
	if !d.placesPods() {
		return nil
	}
	drain := d.plan()
	// Nearly always the successor admits them all, and no other node need be looked at.
	if successor := d.env.Cluster.Node(drain.Successor); successor != nil &&
		!slices.ContainsFunc(drain.Pods, func(pod *snapshot.Pod) bool { return placement.Rejects(successor, pod) != "" }) {
		return nil
	}
	return d.drains.Outlasts(d.env.Rules, drain)
}

// podsFit waits until the node's pods have somewhere to go.
func (d drainer) podsFit() *wait.Wait {
	if !d.placesPods() {
		return nil
	}
	if d.keepsDisks() {
		return wait.First(d.drains.MayWaitForNode(d.env.Rules, d.plan()), d.env.Rules.EarlierDrainsRecover(d.next))
	}
	return wait.First(d.drains.Fits(d.env.Rules, d.plan()), d.env.Rules.EarlierDrainsRecover(d.next))
}

func (d drainer) reserveRoom() {
	if d.placesPods() {
		d.drains.Start(d.plan())
	}
}

// recordWorkloads stores how many Ready pods each of these pods' workloads has, before any is evicted.
func (d drainer) recordWorkloads(pods []*snapshot.Pod) {
	counts := d.drains.CountNew(pods, d.status().Workloads, d.Dead())
	if len(counts) == 0 {
		return
	}
	status := d.edit()
	status.Workloads = slices.AppendSeq(status.Workloads, maps.Keys(counts))
	slices.Sort(status.Workloads)
	maps.Copy(counts, status.PodCounts)
	status.PodCounts = counts
}

// awaitWorkloads waits until the node's workloads are all back.
func (d drainer) awaitWorkloads() *wait.Wait { return d.drains.AwaitRecovery(d.env.Rules, d.next, nil) }

// awaitWorkloadsMoved keeps a drained machine until its workloads run elsewhere. A roll that
// breaks them then takes no more nodes, and an abort can give this one back. It does not wait
// where the pods can start only after the machine is deleted.
func (d drainer) awaitWorkloadsMoved() *wait.Wait {
	switch {
	case d.keepsDisks() && !d.Dead():
		return d.drains.AwaitRecovery(d.env.Rules, d.next, awaitsNode)
	case d.Dead() || d.status().Method == v1alpha1.DeleteFirst || d.env.Rules.Pinned(d.node.Name):
		return nil
	case d.env.PoolDrain != nil:
		return d.awaitWorkloads()
	}
	return d.drains.AwaitRecovery(d.env.Rules, d.next, d.spreadAwaitsDeletion)
}

// spreadAwaitsDeletion reports whether a workload has unready pods from after the cordon, and a
// topology spread constraint may be keeping each of them Pending until this Node is deleted.
func (d drainer) spreadAwaitsDeletion(unready []*snapshot.Pod) (awaits bool) {
	since := d.cordonedSince()
	for _, pod := range unready {
		switch {
		case pod.Created.Before(since):
		case pod.Unschedulable == "" || len(pod.Spread) == 0:
			return false
		default:
			awaits = true
		}
	}
	return awaits
}

// awaitsNode reports whether a workload's missing pods include one that no node can take, and that so waits
// for the return of a stopped node.
func awaitsNode(unready []*snapshot.Pod) bool {
	return slices.ContainsFunc(unready, func(pod *snapshot.Pod) bool { return pod.Unschedulable != "" })
}
