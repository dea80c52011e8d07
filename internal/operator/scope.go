package operator

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
)

// A Scope names the objects that a command acts on. A nil Scope has them all.
type Scope struct {
	Rolls []string
	// Pools are WorkerPools, and bring the rolls that they start.
	Pools []string
	// Labelled are WorkerPools whose new nodes get their labels and taints, and for
	// which nothing else is done.
	Labelled []string
	Addons   []string
}

func (s *Scope) hasRoll(roll *v1alpha1.NodeRoll) bool {
	return s == nil || slices.Contains(s.Rolls, roll.Name) || s.hasPool(roll.Labels[v1alpha1.WorkerPoolLabel])
}

func (s *Scope) hasPool(name string) bool { return s == nil || slices.Contains(s.Pools, name) }

func (s *Scope) labels(name string) bool { return s != nil && slices.Contains(s.Labelled, name) }

func (s *Scope) hasAddon(name string) bool { return s == nil || slices.Contains(s.Addons, name) }
