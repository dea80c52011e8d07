package capacity

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// mostWitnesses is how many Nodes are recorded as evidence that the pool exists, in case the cloud
// says that it does not. There are several, because one may fail before RenewWitnesses chooses others.
const mostWitnesses = 3

// NewStatus records a pool as a roll finds it. targets holds the names of the roll's
// NodeReplacements, and every other machine is recorded as one to leave alone.
func NewStatus(snap *snapshot.Snapshot, roll *state.Roll, name string, targets sets.Set[string]) v1alpha1.PoolStatus {
	pool := snap.PoolOf(roll.NodeRoll, name)
	status := v1alpha1.PoolStatus{Name: name, Provider: pool.Provider, NoSurge: ForbidsSurge(snap, pool), Settings: settingsToSuspend(pool)}
	sizes := TargetSizes(roll, pool)
	for _, g := range pool.Groups {
		// The field startSize holds the size that the group is to end at, and added holds
		// how far the cloud's size is above that because of the roll.
		status.Groups = append(status.Groups, v1alpha1.GroupStatus{Zone: g.Zone, StartSize: int32(sizes[g.Zone]), Added: int32(g.Size - sizes[g.Zone])})
	}
	for _, m := range pool.Machines {
		if m.State == provider.Deleting {
			continue
		}
		node := snap.NodeOf(&m)
		if roll.Spec.InPlace == nil && !targets.Has(roll.ReplacementName(name, m.ID)) {
			status.Kept = append(status.Kept, state.Fingerprint(m.ID))
			if node != nil && node.Ready && len(status.Witnesses) < mostWitnesses && !roll.DryRun {
				status.Witnesses = append(status.Witnesses, node.ProviderID)
			}
		}
		if !node.Available() {
			status.OutOfService = append(status.OutOfService, state.Fingerprint(m.ID))
		}
	}
	slices.Sort(status.Kept)
	if pool.GoalPending && roll.Kind == state.Rolling {
		status.GoalBefore = new(snapshot.StoredGoal(pool.PreviousGoal))
	}
	return status
}

// TargetSizes returns, by zone, the size that each of a pool's groups is to have when a roll
// that starts now is over. That is its present size, except that a shrink takes machines
// from the fullest groups.
func TargetSizes(roll *state.Roll, pool *snapshot.Pool) map[string]int {
	sizes := map[string]int{}
	for _, g := range pool.Groups {
		sizes[g.Zone] = g.Size
	}
	if roll.Kind != state.Shrink {
		return sizes
	}
	zones := slices.Sorted(maps.Keys(sizes))
	for excess := pool.Size() - int(roll.Spec.Shrink.Size); excess > 0; excess-- {
		sizes[slices.MaxFunc(zones, func(a, b string) int { return sizes[a] - sizes[b] })]--
	}
	return sizes
}

// TargetSize is the number of machines that the pool is to have when the roll is over.
func (p *Pool) TargetSize() int {
	size := 0
	for _, g := range p.Status.Groups {
		size += int(g.StartSize)
	}
	return size
}

// Keeps reports whether the machine was there when the roll started, and is no target.
func (p *Pool) Keeps(m *provider.Machine) bool {
	_, kept := slices.BinarySearch(p.Status.Kept, state.Fingerprint(m.ID))
	return kept
}

// LostMachines counts the machines that the roll was to leave alone, and that are gone.
func (p *Pool) LostMachines() int { return len(p.Status.Kept) - p.kept }

// ForgetLostMachines accepts that those machines are gone.
func (p *Pool) ForgetLostMachines() {
	present := map[string]bool{}
	for _, m := range p.cloud.Machines {
		present[state.Fingerprint(m.ID)] = m.State != provider.Deleting
	}
	p.Status.Kept = slices.DeleteFunc(p.Status.Kept, func(kept string) bool { return !present[kept] })
}

// RenewWitnesses records a few more of the pool's Nodes, once none of those on record is
// Ready any more. It leaves out the Nodes that a NodeReplacement already names.
func (p *Pool) RenewWitnesses() {
	ready := func(id string) bool { node := p.deps.Snapshot.NodeByProviderID(id); return node != nil && node.Ready }
	if slices.ContainsFunc(p.Status.Witnesses, ready) || p.roll.DryRun || p.roll.Spec.InPlace != nil {
		return
	}
	var witnesses []string
	for _, row := range p.Rows() {
		if (row.Replacement == nil || state.ProviderID(row.Replacement) == "") && !row.Gone && row.Node != nil && row.Node.Ready && len(witnesses) < mostWitnesses {
			witnesses = append(witnesses, row.Node.ProviderID)
		}
	}
	if witnesses != nil {
		p.Status.Witnesses = witnesses
	}
}
