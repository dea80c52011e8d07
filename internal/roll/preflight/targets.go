package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/window"
	"github.com/replank/replank/internal/roll/workload"
	"github.com/replank/replank/internal/storage"
)

// A Target is a machine that a roll would replace or remove.
type Target struct {
	Pool    string
	Machine *provider.Machine
	// Node is nil if no Node has the machine's provider id.
	Node *snapshot.Node
	// Why is a clause that says why the machine was chosen.
	Why string
	// named means that the user asked for this machine by name.
	named bool
}

// Name is the name of the target's Node, or else the id of its machine.
func (t Target) Name() string {
	if t.Node == nil {
		return t.Machine.ID
	}
	return t.Node.Name
}

// TargetsIn returns the targets of one pool.
func TargetsIn(pool string, targets []Target) []Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return t.Pool != pool })
}

// Targets chooses a roll's targets, and checks nothing. All its pools must have been read.
func Targets(snap *snapshot.Snapshot, roll *v1alpha1.NodeRoll, now time.Time) ([]Target, error) {
	return newChecker(snap, roll, now).targets()
}

// WhyDrained says why a machine is a target of a roll that drains its whole pool.
func WhyDrained(kind state.Kind) string {
	if kind == state.PoolDeletion {
		return "its pool is being deleted"
	}
	return "its pool is being emptied"
}

func (c *checker) targets() ([]Target, error) {
	spec := &c.roll.Spec
	if spec.InPlace != nil {
		return c.inPlaceTargets()
	}
	if c.roll.Kind == state.Shrink {
		return c.chooseRemovals(c.pool(spec.Pools[0])), nil
	}
	wanted, matched := sets.New(spec.Targets.Nodes...), sets.New[string]()
	var targets []Target
	for _, name := range spec.Pools {
		for _, t := range c.liveMachines(name) {
			outdated := t.Machine.Outdated
			if outdated == "" && t.Node != nil {
				outdated = window.DescribeExcessAge(spec.Policy, t.Node.Created, c.now)
			}
			if t.Why = cmp.Or(outdated, "asked for"); c.roll.Kind.DrainsPool() {
				t.Why = WhyDrained(c.roll.Kind)
			}
			if t.named = wanted.HasAny(t.Machine.ID, t.Name()); t.named {
				matched.Insert(t.Machine.ID, t.Name())
			}
			if t.named || spec.Targets.All || c.roll.Kind.DrainsPool() || (len(wanted) == 0 && outdated != "") {
				targets = append(targets, t)
			}
		}
	}
	for _, name := range spec.Targets.Nodes {
		if !matched.Has(name) {
			return nil, fmt.Errorf("no node or machine %q in pool %s", name, strings.Join(spec.Pools, " or "))
		}
	}
	slices.SortStableFunc(targets, func(a, b Target) int { return cmp.Compare(a.Name(), b.Name()) })
	return targets, nil
}

// liveMachines returns a Target for each machine of the pool that is not being deleted.
func (c *checker) liveMachines(name string) (all []Target) {
	pool := c.pool(name)
	for i := range pool.Machines {
		if m := &pool.Machines[i]; m.State != provider.Deleting {
			all = append(all, Target{Pool: name, Machine: m, Node: c.snap.NodeOf(m)})
		}
	}
	return all
}

// candidate describes a target to package safety, with no loss accepted.
func (c *checker) candidate(t Target) safety.Candidate {
	name := ""
	if t.Node != nil {
		name = t.Node.Name
	}
	return safety.NewCandidate(c.roll, name, t.Node, t.Machine, c.pool(t.Pool))
}

// A removalCost says how much a shrink would miss a machine. The fields are in the order of their weight.
type removalCost struct {
	// unchosen is 0 if an earlier decision has already chosen the machine, and otherwise 1.
	unchosen int
	// health is 0 for a node that is out of service and 1 for one in service. It is 2 more if
	// something would block the machine's removal.
	health int
	// upToDate is 1 unless the machine is outdated.
	upToDate, copies, pods int
}

// chooseRemovals picks the machines that a shrink removes. It takes each from the fullest zone, and
// there the one that is least missed.
func (c *checker) chooseRemovals(pool *snapshot.Pool) []Target {
	// A dry run names the machines that the preflight checks chose.
	chosenBefore := sets.New(c.roll.Spec.Targets.Nodes...)
	for _, rep := range c.snap.Replacements(c.roll.NodeRoll) {
		chosenBefore.Insert(rep.Spec.Machine)
	}
	costs, byZone := map[string]removalCost{}, map[string][]Target{}
	for _, t := range c.liveMachines(c.roll.Spec.Pools[0]) {
		t.Why = "its pool shrinks"
		costs[t.Machine.ID], byZone[t.Machine.Zone] = c.costOfRemoving(t, chosenBefore.Has(t.Machine.ID)), append(byZone[t.Machine.Zone], t)
	}
	// In compare, an earlier choice and a node's health both weigh more than the balance between zones.
	compare := func(a, b Target, balance int) int {
		x, y := costs[a.Machine.ID], costs[b.Machine.ID]
		return cmp.Or(x.unchosen-y.unchosen, x.health-y.health, balance, x.upToDate-y.upToDate, x.copies-y.copies, x.pods-y.pods)
	}
	for _, inZone := range byZone {
		slices.SortStableFunc(inZone, func(a, b Target) int { return compare(a, b, 0) })
	}

	var chosen []Target
	sizes := capacity.TargetSizes(c.roll, pool)
	for _, group := range slices.Sorted(maps.Keys(sizes)) {
		zones := slices.DeleteFunc(slices.Sorted(maps.Keys(byZone)), func(zone string) bool { return group != "" && zone != group })
		live := 0
		for _, zone := range zones {
			live += len(byZone[zone])
		}
		for ; live > sizes[group]; live-- {
			zones = slices.DeleteFunc(zones, func(zone string) bool { return len(byZone[zone]) == 0 })
			zone := slices.MinFunc(zones, func(a, b string) int { return compare(byZone[a][0], byZone[b][0], len(byZone[b])-len(byZone[a])) })
			chosen, byZone[zone] = append(chosen, byZone[zone][0]), byZone[zone][1:]
		}
	}
	return chosen
}

func (c *checker) costOfRemoving(t Target, chosenBefore bool) removalCost {
	cost := removalCost{pods: workload.Count(c.snap, t.Name())}
	blocked := t.Node == nil && t.Machine.State != provider.Failed
	for _, system := range c.safety.Systems(c.candidate(t)) {
		cost.copies += len(system.VolumesOn(t.Name()))
		blocked = blocked || system.Members[t.Name()].Refusal != nil || len(safety.VolumesWith(system, t.Name(), storage.Stranded)) > 0
	}
	if t.Node != nil {
		blocked = blocked || t.Node.DoNotDisrupt || slices.ContainsFunc(c.snap.PodsOn(t.Node.Name), func(pod *snapshot.Pod) bool {
			return c.snap.EvictionOrderOf(pod) == snapshot.EvictFirst && c.rules.Consented(pod) != nil
		})
	}
	if !chosenBefore {
		cost.unchosen = 1
	}
	if t.Node.Available() {
		cost.health = 1
	}
	if blocked {
		cost.health += 2
	}
	if t.Machine.Outdated == "" {
		cost.upToDate = 1
	}
	return cost
}
