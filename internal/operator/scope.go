package operator

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
)

// A Scope names the objects that a command acts on. A nil *Scope includes all objects.
type Scope struct {
	Rolls []string
	// Pools names WorkerPools. The rolls that they start are in scope too.
	Pools []string
	// LabelOnly names WorkerPools whose nodes get their labels and taints, but for which no roll or cloud
	// call is started.
	LabelOnly []string
	Addons    []string
	// Holds names NodeHolds. Their rolls are in scope too.
	Holds []string
}

func (s *Scope) hasRoll(roll *v1alpha1.NodeRoll) bool {
	return s == nil || slices.Contains(s.Rolls, roll.Name) || s.hasPool(roll.Labels[v1alpha1.WorkerPoolLabel]) || s.hasHold(roll.HoldName())
}

func (s *Scope) hasPool(name string) bool { return s == nil || slices.Contains(s.Pools, name) }

func (s *Scope) labelsOnly(name string) bool { return s != nil && slices.Contains(s.LabelOnly, name) }

func (s *Scope) hasAddon(name string) bool { return s == nil || slices.Contains(s.Addons, name) }

func (s *Scope) hasHold(name string) bool { return s == nil || slices.Contains(s.Holds, name) }
