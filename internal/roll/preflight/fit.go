package preflight

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// checkFit simulates the scheduling of the whole roll: successors come, each target's pods move, and
// the target goes. Here we can only guess what a successor is like, so the roll checks each drain
// again against the real one.
func (c *checker) checkFit(targets []Target) {
	if c.roll.Kind.KeepsDisks() {
		c.checkWaiting(targets)
		return
	}
	// As in the roll, the nodes that are out of service go first.
	var outOfService, inService []Target
	leaving := workload.LeavingNodes(c.snap)
	for _, t := range targets {
		switch {
		case t.Node == nil:
			continue
		case t.Node.Available():
			inService = append(inService, t)
		default:
			outOfService = append(outOfService, t)
		}
		leaving.Insert(t.Node.Name)
	}
	trial, reported := placement.NewTrial(c.snap, leaving.Has), sets.New[snapshot.Workload]()
	for _, name := range c.roll.Spec.Pools {
		c.checkFitIn(c.pool(name), TargetsIn(name, slices.Concat(outOfService, inService)), trial, reported)
	}
}

func (c *checker) checkFitIn(pool *snapshot.Pool, targets []Target, trial *placement.Trial, reported sets.Set[snapshot.Workload]) {
	successors, ahead := c.guessSuccessors(pool, targets)
	if c.roll.Kind != state.Rolling {
		for _, t := range targets {
			trial.Cordon(t.Node.Name)
		}
	}
	added := 0
	addUpTo := func(n int) {
		for ; added < min(n, len(successors)); added++ {
			trial.Add(successors[added], targets[added].Node.Name)
		}
	}
	for i, t := range targets {
		addUpTo(i + ahead)
		drain := c.drains.Plan(t.Node.Name, trial.PodsOn(t.Node.Name))
		drain.DeletedAtOnce = !c.roll.Kind.DrainsPool()
		if added > i {
			drain.Successor = successors[i].Name
		} else if successors != nil {
			drain.LaterSuccessor = successors[i]
		}
		for _, m := range trial.Drain(drain).Unplaceable {
			c.reportUnplaceable(m, drain, reported)
		}
		if drain.DeletedAtOnce {
			trial.Remove(t.Node.Name)
		}
	}
	// Without surge the last successor comes after the last drain, in time for the next pool.
	addUpTo(len(successors))
}

// guessSuccessors returns the node that would come for each target, if any would, and how many of
// them are there before the first drain.
func (c *checker) guessSuccessors(pool *snapshot.Pool, targets []Target) (successors []*snapshot.Node, ahead int) {
	migration := c.roll.Spec.Migration
	switch {
	case c.roll.Kind.LosesMachines():
		return nil, 0
	case migration != nil:
		// If the new pool exists and is complete, its real nodes are in the snapshot.
		if fresh := c.existingPool(migration.To); fresh != nil && len(fresh.Machines) >= fresh.Size() &&
			!slices.ContainsFunc(fresh.Machines, func(m provider.Machine) bool { return m.State == provider.Provisioning }) {
			return nil, 0
		}
		ahead = len(targets)
	default:
		ahead = min(c.limits(pool).UsableSurge(), capacity.Step(pool))
	}
	var examples []*snapshot.Node
	for i := range pool.Machines {
		if node := c.snap.NodeOf(&pool.Machines[i]); node != nil {
			examples = append(examples, node)
		}
	}
	// A broken node may never have got the labels that its daemons set.
	if ready := slices.DeleteFunc(slices.Clone(examples), func(node *snapshot.Node) bool { return !node.Ready }); len(ready) > 0 {
		examples = ready
	}
	template := placement.NewTemplate(examples)
	for _, t := range targets {
		successor := template.Successor(t.Node, t.Machine.ID)
		if machineType := c.roll.Spec.Goal.MachineType; machineType != "" {
			successor.Labels[corev1.LabelInstanceTypeStable], successor.Labels[corev1.LabelInstanceType] = machineType, machineType
		}
		if migration != nil {
			renamePool(successor.Labels, pool.Name, migration.To)
		}
		successors = append(successors, successor)
	}
	return successors, ahead
}

// renamePool changes the labels by which a cloud names a node's pool. A user's label that happens to
// have the same value is left alone, since it is copied to the new pool as it is.
func renamePool(labels map[string]string, from, to string) {
	for key, value := range labels {
		namesPool := slices.ContainsFunc([]string{"nodegroup", "nodepool", "agentpool", "worker-pool", "machinedeployment", "deployment-name"}, func(word string) bool {
			return strings.Contains(key, word) && (strings.Contains(key, "/") || key == "agentpool")
		})
		if namesPool && (value == from || strings.HasSuffix(key, "pool-id")) {
			labels[key] = to
		}
	}
}

// reportUnplaceable blocks on one pod of each workload that has nowhere to go, or warns of each pod that
// the user has agreed to leave Pending.
func (c *checker) reportUnplaceable(m placement.UnplaceablePod, drain placement.Drain, reported sets.Set[snapshot.Workload]) {
	switch w := cmp.Or(c.tiedToPool(m), c.rules.FitsNowhere(m, drain)); {
	case c.rules.Accepts(m.Pod, v1alpha1.RiskPending):
		c.result.Unplaceable.Insert(m.Pod.NamespacedName)
		w.Remedy = ""
		c.warn(w)
	case !reported.Has(m.Pod.Workload):
		reported.Insert(m.Pod.Workload)
		c.block(w)
	}
}

// tiedToPool explains a pod that fits nowhere only because a migration's new pool has another name.
func (c *checker) tiedToPool(m placement.UnplaceablePod) *wait.Wait {
	migration, node := c.roll.Spec.Migration, c.snap.Node(m.Pod.Node)
	if migration == nil || m.Cause != placement.NoLastingNode {
		return nil
	}
	successor := placement.NewTemplate([]*snapshot.Node{node}).Successor(node, "")
	from, admittedBefore := c.roll.Spec.Pools[0], placement.Rejects(successor, m.Pod) == ""
	if renamePool(successor.Labels, from, migration.To); !admittedBefore || placement.Rejects(successor, m.Pod) == "" {
		return nil
	}
	until := "To leave them Pending"
	if migration.KeepName {
		until = "To leave them Pending until pool " + from + " is back"
	}
	return wait.For(reason.TiedToPool, "the pods of %s select pool %s by name, and will not run on pool %s", workload.Describe(m.Pod.Workload), from, migration.To).
		Advise("Have them select a label that both pools have. %s, pass --allow-pending %s.", until, c.snap.StableName(m.Pod))
}

// OneAtATime names a workload whose topology spread lets the targets be replaced only one at a time.
// It is empty if there is none.
func OneAtATime(snap *snapshot.Snapshot, kind state.Kind, targets []Target) string {
	if kind.DrainsPool() || kind.KeepsDisks() || len(targets) < 2 {
		return ""
	}
	for _, t := range targets {
		if w, found := placement.NeedsEmptySuccessor(snap, t.Name()); found {
			return workload.Describe(w)
		}
	}
	return ""
}
