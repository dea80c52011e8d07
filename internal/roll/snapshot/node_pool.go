package snapshot

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

// NoCloud is the provider of an in-place roll's pool.
const NoCloud = "none"

// PoolOf returns one of a roll's pools, or nil if it has not been read. The pool of an in-place roll is
// never read: it has a machine for each Node that the roll selects, with the node's name as its id.
func (s *Snapshot) PoolOf(roll *v1alpha1.NodeRoll, name string) *Pool {
	if roll.Spec.InPlace == nil {
		return s.Pool(name, GoalFor(roll, name))
	}
	// Only a stored roll has a spec that cannot change under its UID.
	if stored := s.rolls[roll.Name]; stored == nil || stored.UID != roll.UID {
		return s.newNodePool(roll)
	}
	if s.nodePools[roll.UID] == nil {
		s.nodePools[roll.UID] = s.newNodePool(roll)
	}
	return s.nodePools[roll.UID]
}

func (s *Snapshot) newNodePool(roll *v1alpha1.NodeRoll) *Pool {
	p := &Pool{Pool: provider.Pool{Name: roll.Spec.Pools[0], Provider: NoCloud}, byID: map[string]*provider.Machine{}}
	selector, err := labels.Parse(roll.Spec.InPlace.Selector)
	if err != nil {
		p.Err = err
		return p
	}
	names := slices.Clone(roll.Spec.InPlace.Nodes)
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(s.nodes))
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return s.nodes[name] == nil || !selector.Matches(labels.Set(s.nodes[name].Labels))
	})
	// An action may change the very label that selected its node.
	for _, rep := range s.replacements[roll.UID] {
		if s.nodes[rep.Spec.Machine] != nil {
			names = append(names, rep.Spec.Machine)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		node := s.nodes[name]
		p.Machines = append(p.Machines, provider.Machine{
			ID: name, Node: name, Zone: node.Labels[corev1.LabelTopologyZone], State: provider.Running, Healthy: true, Version: node.Kubelet,
		})
	}
	for i := range p.Machines {
		p.byID[p.Machines[i].ID] = &p.Machines[i]
	}
	p.Groups = []provider.Group{{Size: len(p.Machines)}}
	return p
}

// Replacing reports whether a roll that changes machines is at work in the node's pool, as far as the pools
// that have been read show.
func (s *Snapshot) Replacing(node *Node) bool {
	for _, roll := range s.rolls {
		if roll.Spec.InPlace != nil || roll.IsCleanUp() || roll.Status.Phase.Finished() {
			continue
		}
		for _, status := range roll.Status.Pools {
			pool := s.PoolOf(roll, status.Name)
			if pool != nil && slices.ContainsFunc(pool.Machines, func(m provider.Machine) bool { return s.NodeOf(&m) == node }) {
				return true
			}
		}
	}
	return false
}
