package planner

import (
	"github.com/replank/replank/internal/snapshot"
)

// reviewGoal reports what the cloud has against the roll's goal for a pool.
func (r *reviewer) reviewGoal(pool *snapshot.Pool, targets []Target) {
	if len(targets) > 0 && r.roll.Spec.Migration == nil && r.roll.Spec.Shrink == nil {
		r.add(pool.Findings...)
	}
}
