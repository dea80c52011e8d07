package planner

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
)

// rival returns the unfinished roll that has the pool before this one, if any:
// the one that has started, or else the older.
func (r *rollPlan) rival(pool string) *v1alpha1.NodeRoll {
	if r.roll.Status.StartedAt != nil {
		return nil
	}
	older := true
	for _, other := range r.s.Rolls() {
		if other.Name == r.roll.Name {
			older = false
		} else if !other.Status.Phase.Finished() && slices.Contains(other.Spec.AllPools(), pool) && (older || other.Status.StartedAt != nil) {
			return other
		}
	}
	return nil
}
