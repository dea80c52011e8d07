package planner

import "time"

// deadline is how long the present step may take.
func (e *entry) deadline() time.Duration {
	limit := e.stepTimeout
	for _, s := range e.status().Storage {
		if system := e.s.Storage().System(s.Name); system != nil && s.Offline != nil {
			limit = max(limit, system.Patience)
		}
	}
	if successor := e.status().Successor; successor != nil && successor.HealthySince != nil && e.now.Before(successor.HealthySince.Add(e.settle)) {
		limit += e.settle
	}
	return limit
}
