package planner

import (
	"slices"
	"strings"

	"github.com/replank/replank/internal/snapshot"
	"github.com/replank/replank/internal/storage"
)

// alarm waits while a system has a failing health check that the policy does not
// ignore. It names them all, so that a person need not find them one run at a time.
func (r *rollPlan) alarm(system *snapshot.System) *wait {
	var codes, reports []string
	for _, a := range system.Alarms {
		if r.heeds(a) && !slices.Contains(codes, a.Code) {
			codes, reports = append(codes, a.Code), append(reports, a.Code+": "+a.Message)
		}
	}
	if len(codes) == 0 {
		return nil
	}
	advice := "Fix it, or if it is harmless"
	if len(codes) > 1 {
		advice = "Fix them, or if they are harmless"
	}
	return waitf("StorageUnhealthy", "%s reports %s", system.Name, strings.Join(reports, "; and ")).
		remedyf("%s, pass --ignore-health-check %s.", advice, strings.Join(codes, ","))
}

// transientAlarm reports whether any system has an alarm that usually passes.
func (r *rollPlan) transientAlarm() bool {
	return slices.ContainsFunc(r.s.Storage().Systems, func(system *snapshot.System) bool {
		return slices.ContainsFunc(system.Alarms, func(a storage.Alarm) bool { return a.Transient && r.heeds(a) })
	})
}

func (r *rollPlan) heeds(a storage.Alarm) bool {
	return !slices.Contains(r.roll.Spec.Policy.IgnoreHealthChecks, a.Code)
}
