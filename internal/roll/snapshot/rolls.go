package snapshot

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
)

func (s *Snapshot) putRoll(roll *v1alpha1.NodeRoll) {
	if old := s.rolls[roll.Name]; old == nil || !older(roll.ResourceVersion, old.ResourceVersion) {
		s.rolls[roll.Name], s.sortedRolls = roll, nil
	}
}

func (s *Snapshot) deleteRoll(roll *v1alpha1.NodeRoll) {
	if old := s.rolls[roll.Name]; old != nil && old.UID == roll.UID {
		s.sortedRolls = nil
		delete(s.rolls, roll.Name)
		delete(s.nodePools, roll.UID)
		clear(s.machineTables)
	}
}

// Roll returns the roll of that name, or nil.
func (s *Snapshot) Roll(name string) *v1alpha1.NodeRoll { return s.rolls[name] }

// Rolls returns all rolls, oldest first. The caller must not modify the slice.
func (s *Snapshot) Rolls() []*v1alpha1.NodeRoll {
	if s.sortedRolls == nil {
		s.sortedRolls = slices.SortedFunc(maps.Values(s.rolls), func(a, b *v1alpha1.NodeRoll) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		})
	}
	return s.sortedRolls
}

func compareReplacements(a, b *v1alpha1.NodeReplacement) int {
	return cmp.Or(cmp.Compare(a.Spec.Zone, b.Spec.Zone), cmp.Compare(a.Spec.Node, b.Spec.Node), cmp.Compare(a.Name, b.Name))
}

// storedVersionOf returns the snapshot's version of a replacement, or nil.
func (s *Snapshot) storedVersionOf(r *v1alpha1.NodeReplacement) *v1alpha1.NodeReplacement {
	if at, found := slices.BinarySearchFunc(s.replacements[r.Spec.RollUID], r, compareReplacements); found {
		return s.replacements[r.Spec.RollUID][at]
	}
	return nil
}

func (s *Snapshot) putReplacement(r *v1alpha1.NodeReplacement) {
	old := s.storedVersionOf(r)
	if old != nil && older(r.ResourceVersion, old.ResourceVersion) {
		return
	}
	s.replacements.put(r.Spec.RollUID, r, compareReplacements)
	s.updateMachineTable(old, r)
	if phase := r.Status.Phase; r.Status.Failure == nil && (phase == v1alpha1.Pending || phase.Finished()) {
		s.active.delete(r.Spec.RollUID, r, compareReplacements)
	} else {
		s.active.put(r.Spec.RollUID, r, compareReplacements)
	}
}

func (s *Snapshot) deleteReplacement(r *v1alpha1.NodeReplacement) {
	if old := s.storedVersionOf(r); old != nil && old.UID == r.UID {
		s.replacements.delete(r.Spec.RollUID, r, compareReplacements)
		s.active.delete(r.Spec.RollUID, r, compareReplacements)
		clear(s.machineTables)
	}
}

// Replacements returns a roll's replacements, sorted by zone and node. The caller must not modify the
// slice, which is valid until the snapshot changes.
func (s *Snapshot) Replacements(roll *v1alpha1.NodeRoll) []*v1alpha1.NodeReplacement {
	return s.replacements[roll.UID]
}

// Readable reports whether a roll and its replacements were decoded in full.
func (s *Snapshot) Readable(roll *v1alpha1.NodeRoll) bool {
	return roll.Unreadable == "" && !slices.ContainsFunc(s.replacements[roll.UID], func(r *v1alpha1.NodeReplacement) bool { return r.Unreadable != "" })
}

// ActiveReplacements returns the roll's replacements that have begun and not finished, or have failed.
func (s *Snapshot) ActiveReplacements(roll *v1alpha1.NodeRoll) []*v1alpha1.NodeReplacement {
	return s.active[roll.UID]
}

// Orphans returns the replacements whose roll is gone.
func (s *Snapshot) Orphans() []*v1alpha1.NodeReplacement {
	var orphans []*v1alpha1.NodeReplacement
	for uid, list := range s.replacements {
		if roll := s.rolls[list[0].Spec.Roll]; roll == nil || roll.UID != uid {
			orphans = append(orphans, list...)
		}
	}
	return orphans
}
