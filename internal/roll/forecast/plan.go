// Package forecast tells what a roll will do, by running the planner forward
// in a world where nothing goes wrong.
package forecast

import (
	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
)

// A Plan is what a roll would do. Its JSON form is the output of
// `replank plan -o json`.
type Plan struct {
	// Blocked means that one of the findings is a blocker.
	Blocked bool   `json:"blocked"`
	Pools   []Pool `json:"pools"`
	// Migration is set for a move to another pool.
	Migration *Migration `json:"migration,omitempty"`
	// Shrink is set if the targets are removed, and not replaced.
	Shrink *v1alpha1.Shrink `json:"shrink,omitempty"`
	// InPlace is set if the targets are rebooted, maintained or held, and not replaced.
	InPlace *v1alpha1.InPlace `json:"inPlace,omitempty"`
	// Storage names the storage clusters that the roll would ask.
	Storage  []string          `json:"storage"`
	Findings []finding.Finding `json:"findings"`
	// Consents are the missing consents that can be stored in the policy.
	Consents []v1alpha1.Consent `json:"consents,omitempty"`
	// AcceptedLosses is what each entry of overrides.acceptDataLoss would give up.
	AcceptedLosses []v1alpha1.AcceptedLoss `json:"acceptedLosses,omitempty"`
}

// A Migration says what happens to whole pools.
type Migration struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Create means that the new pool does not exist yet.
	Create  bool `json:"create"`
	KeepOld bool `json:"keepOld"`
	// KeepName means that To is a temporary pool, and that everything then moves
	// back to a new From.
	KeepName bool `json:"keepName"`
}

// A Pool is one pool's part of a plan.
type Pool struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	// Goal describes what new machines will run.
	Goal     string `json:"goal"`
	Machines int    `json:"machines"`
	// MaxSurge and MaxUnavailable are the limits, as numbers of machines.
	MaxSurge       int `json:"maxSurge"`
	MaxUnavailable int `json:"maxUnavailable"`
	// PeakSurge is a bound on the extra machines that exist at once, unless a new
	// machine fails.
	PeakSurge int `json:"peakSurge"`
	// Targets are in the order in which they would start.
	Targets []Target `json:"targets"`
}

// A Target is one machine to be replaced.
type Target struct {
	// Node is empty for a machine without one.
	Node    string `json:"node"`
	Machine string `json:"machine"`
	Zone    string `json:"zone"`
	Version string `json:"version"`
	Why     string `json:"why"`
	// Round counts from 1. Targets of one round move together; in the real roll
	// each starts as soon as there is room, without waiting for its round. It
	// is 0 for a target that a blocker keeps from ever starting.
	Round  int             `json:"round"`
	Method v1alpha1.Method `json:"method,omitempty"`
	Canary bool            `json:"canary"`
	// Pods counts the pods to be evicted, and Copies the copies of data on it.
	Pods   int `json:"pods"`
	Copies int `json:"copies"`
	// Bytes estimates the data that would be copied off it.
	Bytes int64 `json:"bytes"`
}

// Idle reports whether the roll would have nothing to do.
func (p Plan) Idle() bool { return p.Targets() == 0 && p.Migration == nil && p.Shrink == nil }

// Targets counts the machines to be replaced.
func (p Plan) Targets() int {
	n := 0
	for _, pool := range p.Pools {
		n += len(pool.Targets)
	}
	return n
}
