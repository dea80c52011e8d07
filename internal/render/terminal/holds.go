package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/finding"
)

// released is the phase that is shown for a hold that is gone.
const released v1alpha1.HoldPhase = "Released"

// HoldRecords is the output of hold and release with -o json. Lists are never null.
type HoldRecords struct {
	Holds []HoldRecord `json:"holds"`
}

// A HoldRecord is a NodeHold for programs to read.
type HoldRecord struct {
	// Name is empty if no hold was created, because its plan was blocked.
	Name string `json:"name"`
	Node string `json:"node"`
	// Phase is that of the NodeHold, or Released once that is gone. It is empty until a controller has seen it.
	Phase     v1alpha1.HoldPhase     `json:"phase"`
	Remove    bool                   `json:"remove"`
	Reason    string                 `json:"reason"`
	Roll      string                 `json:"roll,omitempty"`
	CreatedAt metav1.Time            `json:"createdAt,omitzero"`
	Wait      *v1alpha1.Wait         `json:"wait,omitempty"`
	Blockers  []v1alpha1.Explanation `json:"blockers"`
}

// HoldsOf returns the records of some holds.
func HoldsOf(holds []client.Hold) HoldRecords {
	records := HoldRecords{Holds: []HoldRecord{}}
	for _, h := range holds {
		spec, status := h.Object.Spec, h.Object.Status
		record := HoldRecord{
			Name: h.Object.Name, Node: spec.Node, Phase: status.Phase, Remove: spec.Remove, Reason: spec.Reason, Roll: status.Roll,
			CreatedAt: h.Object.CreationTimestamp, Wait: status.Wait, Blockers: []v1alpha1.Explanation{},
		}
		// Without a running controller, the status says Ready whatever has happened since.
		switch deleted := h.Gone || h.Object.DeletionTimestamp != nil; {
		case h.Released():
			record.Phase, record.Wait = released, nil
		case h.Gone && h.NeedsPerson():
			record.Phase, record.Wait = v1alpha1.HoldHalted, h.Roll.Roll.Status.Wait
		case deleted && (h.Gone || !h.Current()):
			record.Phase, record.Wait = v1alpha1.HoldReleasing, nil
		case h.Doubt != nil && status.Phase == v1alpha1.HoldReady:
			record.Phase, record.Wait = v1alpha1.HoldUnsafe, &v1alpha1.Wait{Explanation: *h.Doubt}
		default:
			record.Blockers = append(record.Blockers, status.Blockers...)
		}
		records.Holds = append(records.Holds, record)
	}
	return records
}

// HoldsOfPlan returns the records of holds that were never created, because their plan is blocked.
func HoldsOfPlan(a loader.Answer) HoldRecords {
	var records HoldRecords
	var blockers []v1alpha1.Explanation
	for _, f := range a.Findings {
		if f.Severity == finding.Blocker {
			blockers = append(blockers, v1alpha1.Explanation{Reason: f.Reason, Message: f.Message, Remedy: f.Remedy})
		}
	}
	for _, node := range a.Nodes {
		records.Holds = append(records.Holds, HoldRecord{Node: node, Phase: v1alpha1.HoldBlocked, Remove: a.Remove, Blockers: blockers})
	}
	return records
}

// Holds returns the page that hold and release print when they end.
func Holds(holds []client.Hold, s Style) string {
	var lines, ready []string
	for i, record := range HoldsOf(holds).Holds {
		lines = append(lines, s.hold(record, holds[i])...)
		if record.Phase == v1alpha1.HoldReady {
			ready = append(ready, record.Node)
		}
	}
	if len(ready) > 0 {
		lines = append(append(lines, ""), s.wrap("", plain, "When the work is over, run `replank release "+strings.Join(ready, " ")+"`.")...)
	}
	return page(lines)
}

func (s Style) hold(record HoldRecord, h client.Hold) []string {
	name := s.paint(bold, Clean(record.Node)) + " "
	switch skipped := h.Roll != nil && len(h.Roll.Roll.Spec.Skip) > 0; {
	case record.Phase == v1alpha1.HoldReady && record.Remove:
		return s.wrap(name, good, "is drained, and its disks may be lost.")
	case record.Phase == v1alpha1.HoldReady:
		return s.wrap(name, good, "is drained, and safe to touch.")
	case record.Phase == released && skipped:
		return s.wrap(name, warning, "is released. It was skipped, so its return was not waited for.")
	case record.Phase == released:
		return s.wrap(name, good, "is released.")
	}
	lines := s.wrap(name, bad, "is "+strings.ToLower(string(cmp.Or(record.Phase, v1alpha1.HoldPending)))+".")
	explanations := record.Blockers
	if len(explanations) == 0 && h.Roll != nil {
		explanations = h.Roll.Failures()
	}
	if len(explanations) == 0 && record.Wait != nil {
		explanations = []v1alpha1.Explanation{record.Wait.Explanation}
	}
	for _, e := range explanations {
		lines = append(lines, s.bullet(bad, e.Message, e.Remedy)...)
	}
	if h.Roll != nil && Next(*h.Roll) != "" {
		lines = append(lines, s.wrap("  ", plain, Next(*h.Roll))...)
	}
	return lines
}

// nextForHold is Next for the roll of a hold, which is ended by a release.
func nextForHold(v rollclient.View) string {
	node, resume := Clean(strings.Join(v.Roll.Spec.Targets.Nodes, " ")), ResumeCommand(v)
	release := "`replank release " + node + "` gives the node back."
	switch phase := v.Phase(); {
	case phase == v1alpha1.RollHalted && rollclient.Aborting(v.Roll):
		return fmt.Sprintf("`%s` goes on with the release, or with `--skip %s` ends it without waiting for the node.", resume, node)
	case slices.Contains([]v1alpha1.RollPhase{v1alpha1.RollHalted, v1alpha1.RollBlocked, v1alpha1.RollPaused}, phase):
		return join(" ", "`"+resume+"` tries again.", flagsHint(v), release)
	}
	return ""
}
