package planner

import (
	"slices"

	"github.com/replank/replank/internal/snapshot"
)

func (r *rollPlan) alarm(system *snapshot.System) *wait {
	for _, a := range system.Alarms {
		if !slices.Contains(r.roll.Spec.Policy.IgnoreHealthChecks, a.Code) {
			return waitf("StorageUnhealthy", "%s reports %s: %s", system.Name, a.Code, a.Message).
				remedyf("Mend it, or if it is harmless, pass --ignore-health-check %s.", a.Code)
		}
	}
	return nil
}
