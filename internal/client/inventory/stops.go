package inventory

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
)

// A Stop says whether a node could be stopped alone now, with its disks kept.
type Stop struct {
	Allowed bool `json:"allowed"`
	// Reason, Message and Remedy are set if it could not.
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	Remedy  string          `json:"remedy,omitempty"`
}

// CanJudgeStops reports whether the nodes and the storage systems are known. An empty list of either would
// otherwise pass for a cluster in which any node may stop.
func (inv *Inventory) CanJudgeStops() bool {
	return !slices.ContainsFunc(inv.Failures, func(f Failure) bool { return f.Source == "nodes" || f.Source == "storage" })
}

// AddStops records for each node whether it could stop. obstacle returns nil for a node that could.
func (inv *Inventory) AddStops(obstacle func(node string) *finding.Finding) {
	judge := func(node string) *Stop {
		if f := obstacle(node); f != nil {
			return &Stop{Reason: f.Reason, Message: f.Message, Remedy: f.Remedy}
		}
		return &Stop{Allowed: true}
	}
	for i := range inv.Machines {
		if m := &inv.Machines[i]; m.Node != "" {
			m.CanStop = judge(m.Node)
		}
	}
	for _, nodes := range [][]Node{inv.NodesWithoutMachine, inv.UnmatchedNodes} {
		for i := range nodes {
			nodes[i].CanStop = judge(nodes[i].Name)
		}
	}
}
