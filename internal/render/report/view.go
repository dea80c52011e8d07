package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/window"
)

// A view is a Report with the sentences that the web page and the text share.
type view struct{ Report }

// A lineCount is a line of text and the number of machines that it applies to.
type lineCount struct {
	Text     string
	Machines int
}

// countLines counts the machines that have each line, and returns the most common first.
func (v view) countLines(lines func(Machine) []string) []lineCount {
	machines := map[string]int{}
	for _, m := range v.Machines {
		for _, line := range lines(m) {
			machines[line]++
		}
	}
	var counts []lineCount
	for _, line := range slices.Sorted(maps.Keys(machines)) {
		counts = append(counts, lineCount{line, machines[line]})
	}
	slices.SortStableFunc(counts, func(a, b lineCount) int { return b.Machines - a.Machines })
	return counts
}

// Purpose says what the roll is for.
func (v view) Purpose() string {
	pools := strings.Join(v.Pools, ", ")
	switch {
	case v.InPlace != nil:
		return v.InPlace.purpose(pools)
	case v.Migration != nil && v.Migration.KeepName:
		return fmt.Sprintf("Migration of pool %s to pool %s and back", pools, v.Migration.To)
	case v.Migration != nil && v.Migration.KeepOld:
		return fmt.Sprintf("Migration from pool %s to pool %s, keeping the old machines", pools, v.Migration.To)
	case v.Migration != nil:
		return fmt.Sprintf("Migration from pool %s to pool %s", pools, v.Migration.To)
	case v.Shrink != nil && v.Shrink.DeletePool:
		return "Deletion of pool " + pools
	case v.Shrink != nil:
		return fmt.Sprintf("Shrinking of pool %s to %s", pools, phrase.Count(int(v.Shrink.Size), "machine"))
	case len(v.Pools) > 1:
		return "Replacement of machines in pools " + pools
	default:
		return "Replacement of machines in pool " + pools
	}
}

// IsHold reports whether the roll only keeps a node for somebody.
func (v view) IsHold() bool { return v.InPlace != nil && v.InPlace.Action == Hold }

// State is the roll's phase, in a hold's own words if it is one. Such a roll is aborted to release its node.
func (v view) State() string {
	if !v.IsHold() {
		return string(v.Phase)
	}
	if v.Phase == v1alpha1.RollRunning && len(v.Machines) == 1 && v.Machines[0].Outcome == Held {
		if slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Reason == v1alpha1.ReasonStorageWorsened }) {
			return string(v1alpha1.HoldUnsafe)
		}
		return string(Held)
	}
	switch {
	case v.Phase == v1alpha1.RollAborting:
		return string(v1alpha1.HoldReleasing)
	case v.Phase.Finished() && v.AbortedAt != nil:
		return string(Released)
	case v.Phase.Finished():
		return string(v1alpha1.HoldEnded)
	}
	return string(v.Phase)
}

// Event is what storage was asked about.
func (v view) Event() string {
	if v.InPlace != nil {
		return "stop"
	}
	return "deletion"
}

// Verb is what happens to a target.
func (v view) Verb() string {
	switch {
	case v.InPlace != nil:
		return v.InPlace.verb()
	case v.Migration != nil:
		return "emptied"
	case v.Shrink != nil:
		return "removed"
	default:
		return "replaced"
	}
}

// Others counts the machines that did not simply get what the roll is for.
func (v view) Others() string {
	var parts []string
	for _, t := range v.countLines(func(m Machine) []string {
		switch {
		case m.Surplus:
			return []string{"surplus"}
		case m.Outcome.Usual():
			return nil
		default:
			return []string{strings.ToLower(m.Outcome.label())}
		}
	}) {
		parts = append(parts, fmt.Sprintf("%d %s", t.Machines, t.Text))
	}
	return strings.Join(parts, ", ")
}

// Versions lists the changes of version.
func (v view) Versions() []lineCount {
	return v.countLines(func(m Machine) []string {
		if m.Stop != nil && m.Stop.Version != "" && m.Stop.Version != m.Version {
			return []string{cmp.Or(m.Version, "unknown") + " → " + m.Stop.Version}
		}
		if m.Outcome != Replaced || cmp.Or(m.Version, m.Successor.Version) == "" {
			return nil
		}
		return []string{cmp.Or(m.Version, "unknown") + " → " + cmp.Or(m.Successor.Version, "unknown")}
	})
}

const noAnswer = "The node was in no storage system"

// Answers lists what storage said before the deletions or the stops.
func (v view) Answers() []lineCount {
	return v.countLines(func(m Machine) (lines []string) {
		var answers []Answer
		switch {
		case m.Outcome == DeletedByOthers:
			return []string{"Not asked, since somebody else deleted the machine"}
		case m.Stop != nil:
			answers = m.Stop.Storage
		case m.Deletion != nil:
			answers = m.Deletion.Storage
		default:
			return nil
		}
		if len(answers) == 0 {
			return []string{noAnswer}
		}
		for _, a := range answers {
			lines = append(lines, a.System+": "+a.Answer)
		}
		return lines
	})
}

// OverrideCount counts the nodes, pods and other subjects of the overrides.
func (v view) OverrideCount() (n int) {
	for _, o := range v.Overrides {
		n += max(1, len(o.Subjects))
	}
	return n
}

// Share is a step's percentage of the time of all steps.
func (v view) Share(step StepTime) float64 {
	var all float64
	for _, s := range v.Time.Steps {
		all += s.TotalSeconds
	}
	if all == 0 {
		return 0
	}
	return 100 * step.TotalSeconds / all
}

// A setting is one field of the roll's goal or policy.
type setting struct{ Name, Value string }

// Settings lists the fields of the goal and the policy that are set.
func (v view) Settings() []setting {
	var settings []setting
	add := func(name, value string) {
		if value != "" {
			settings = append(settings, setting{name, value})
		}
	}
	goal, policy := v.Goal, v.Policy
	add("Started by WorkerPool", v.WorkerPool)
	if v.InPlace != nil {
		settings = append(settings, v.InPlace.settings()...)
	}
	add("Version", goal.Version)
	add("Image", goal.Image)
	add("Template", goal.Template)
	add("Machine type", goal.MachineType)
	add("Capacity", string(goal.Capacity))
	add("Max price", goal.MaxPrice)
	add("Max surge", terminal.Limit(policy.MaxSurge))
	add("Max unavailable", terminal.Limit(policy.MaxUnavailable))
	if policy.MaxParallel > 0 {
		add("Max parallel", fmt.Sprint(policy.MaxParallel))
	}
	if policy.Canary != nil && !v.IsHold() {
		add("Canary", fmt.Sprint(*policy.Canary))
	}
	add("Soak", durationText(policy.Soak))
	add("Settle", durationText(policy.Settle))
	add("Step timeout", durationText(policy.StepTimeout))
	add("Deregistration delay", durationText(policy.DeregistrationDelay))
	add("Max node age", durationText(policy.MaxNodeAge))
	add("Dead after", durationText(policy.DeadAfter))
	for _, w := range policy.Windows {
		add("Window", window.Format(w))
	}
	for _, check := range policy.Checks {
		add("Check", fmt.Sprintf("%s (%s)", check.Name, list(check.When)))
	}
	add("Check of etcd's quorum", policy.QuorumCheck)
	if policy.Probe != nil {
		add("Probe of storage class", policy.Probe.StorageClass)
	}
	return settings
}

func durationText(d *metav1.Duration) string {
	if d == nil {
		return ""
	}
	return d.Duration.String()
}

func list[T ~string](items []T) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, string(item))
	}
	return strings.Join(texts, ", ")
}

// Usual reports whether a machine got what its roll is for.
func (o Outcome) Usual() bool {
	return slices.Contains([]Outcome{Replaced, Removed, Drained, Rebooted, Maintained, Released}, o)
}

func (o Outcome) label() string {
	return cmp.Or(map[Outcome]string{InFlight: "In flight", DeletedByOthers: "Deleted by others"}[o], string(o))
}

func (k ProblemKind) label() string {
	return map[ProblemKind]string{Failure: "Failed", Blocker: "Blocked", Wait: "Waiting", Leftover: "Left in place", PastFailure: "Failed earlier"}[k]
}

func meaningOf(step v1alpha1.ReplacementPhase) string {
	return map[v1alpha1.ReplacementPhase]string{
		v1alpha1.Provisioning: "the successor joins and settles",
		v1alpha1.Copying:      "data moves off the node",
		v1alpha1.Preparing:    "storage is readied for a short stop",
		v1alpha1.Maintaining:  "the reboot or the action runs",
		v1alpha1.Held:         "the holder has the node",
		v1alpha1.Draining:     "workloads are evicted",
		v1alpha1.Detaching:    "volumes detach",
		v1alpha1.Verifying:    "storage is asked once more",
		v1alpha1.Drained:      "the empty node waits for the rest",
		v1alpha1.Deleting:     "the cloud deletes the machine",
		v1alpha1.Cleaning:     "the Node and its place in storage go",
		v1alpha1.Recovering:   "workloads and redundancy come back",
		v1alpha1.Undoing:      "the node is given back",
	}[step]
}
