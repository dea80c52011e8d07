package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/roll/forecast"
)

// inPlaceAction is reboot, maintain or hold. It is empty for a roll that does not keep its machines.
func inPlaceAction(spec v1alpha1.NodeRollSpec) string {
	if spec.InPlace == nil {
		return ""
	}
	return verb(spec)
}

// describeSelection says which nodes an in-place roll is about.
func describeSelection(spec v1alpha1.NodeRollSpec) string {
	switch pool := spec.Pools[0]; {
	case spec.InPlace.Hold != nil:
		return "hold of node " + strings.Join(spec.Targets.Nodes, ", ")
	case pool != v1alpha1.AllNodes:
		return "pool " + pool + " in place"
	case spec.InPlace.Selector != "":
		return "nodes with " + spec.InPlace.Selector + " in place"
	}
	return "in place"
}

// ResumeCommand returns the command that continues a roll.
func ResumeCommand(v rollclient.View) string {
	if v.NeedsCommand(nil) {
		return "replank resume " + Clean(v.Roll.Name) + " --exec COMMAND"
	}
	return "replank resume " + Clean(v.Roll.Name)
}

func (p *planPage) inPlacePool(pool forecast.Pool, storage string) {
	title := "Pool " + pool.Name
	if pool.Name == v1alpha1.AllNodes {
		title = "In place"
	}
	p.add(p.paint(bold, Clean(title)) + fmt.Sprintf(": %d of %s", len(pool.Targets), p.work(pool.Machines)))
	p.field("Selector", p.inPlace.Selector)
	if len(pool.Targets) == 0 {
		p.add("")
		return
	}
	why := pool.Targets[0].Why
	sameWhy := !slices.ContainsFunc(pool.Targets, func(t forecast.Target) bool { return t.Why != why })
	if sameWhy {
		p.field("Why", why)
	}
	p.field("Action", describeAction(p.inPlace))
	p.field("Proof", describeProof(p.inPlace))
	p.field("Storage", storage)
	p.field("Data", bytesToMove(pool.Targets))
	p.field("Limits", fmt.Sprintf("unavailable %d", pool.MaxUnavailable))
	p.add("")
	p.rounds(pool.Targets, sameWhy)
	p.add("")
}

func describeAction(inPlace *v1alpha1.InPlace) string {
	where := ", in a privileged pod in " + cmp.Or(inPlace.Namespace, v1alpha1.DefaultTaskNamespace)
	switch job := inPlace.Job; {
	case job != nil:
		return join(" ", "image", job.Image, strings.Join(job.Args, " ")) + where
	case inPlace.Exec != nil:
		return "your command, on this machine"
	}
	return "a reboot" + where
}

func describeProof(inPlace *v1alpha1.InPlace) string {
	var proofs []string
	if inPlace.ExpectsReboot() {
		proofs = append(proofs, "a new boot ID")
	}
	if inPlace.ExpectVersion != "" {
		proofs = append(proofs, "version "+inPlace.ExpectVersion)
	}
	return cmp.Or(strings.Join(proofs, " and "), "exit code 0 alone; see --expect-reboot and --expect-version")
}

// nothingDue returns the last line of an in-place plan that has no targets.
func (p *planPage) nothingDue(unchecked bool) string {
	switch {
	case p.inPlace.ExpectVersion != "":
		return p.paint(good, "Nothing to do:") + " every node has version " + Clean(p.inPlace.ExpectVersion) + "."
	case unchecked:
		return p.paint(warning, "No node is known to need a reboot.") + " --all reboots every node regardless."
	}
	return p.paint(good, "No node asks for a reboot.") + " --all reboots every node regardless."
}

// returnedNodes lists the nodes of an in-place roll that are finished.
func (s Style) returnedNodes(v rollclient.View, short func(string) string) []string {
	rows := [][]string{{"NODE", "RESULT", "TOOK", "VERSION"}}
	for _, r := range slices.SortedFunc(slices.Values(v.Replacements), func(a, b *v1alpha1.NodeReplacement) int { return cmp.Compare(nameOf(a), nameOf(b)) }) {
		switch status := r.Status; {
		case status.Phase == v1alpha1.Skipped:
			rows = append(rows, []string{short(nameOf(r)), "skipped"})
		case status.Phase == v1alpha1.Done && status.InPlace != nil:
			rows = append(rows, []string{short(nameOf(r)), Participle(v.Roll.Spec), FormatDuration(elapsed(r)), status.InPlace.Version})
		}
	}
	if len(rows) == 1 {
		return nil
	}
	return s.headedTable(rows, "")
}

// phaseWord returns a roll's phase as a person reads it. The release of a hold is an abort of its roll.
func phaseWord(v rollclient.View) string {
	switch phase := v.Phase(); {
	case !v.Roll.IsHold():
	case v.Held():
		return string(v1alpha1.Held)
	case phase == v1alpha1.RollAborting:
		return string(v1alpha1.HoldReleasing)
	case phase.Finished():
		return string(released)
	}
	return string(v.Phase())
}

func describeHold(roll *v1alpha1.NodeRoll) string {
	what := "The node keeps its disks"
	if roll.Spec.InPlace.Hold.Remove {
		what = "The node may lose its disks once it is held"
	}
	if reason := roll.Annotations[v1alpha1.HoldReasonAnnotation]; reason != "" {
		what += ". Reason: " + Clean(reason)
	}
	return what
}

// askCommand returns the command that asks storage again about a held node.
func askCommand(roll *v1alpha1.NodeRoll) string {
	command := "can-stop"
	if roll.Spec.InPlace.Hold.Remove {
		command = "can-remove"
	}
	return "replank " + command + " " + Clean(strings.Join(roll.Spec.Targets.Nodes, " "))
}

// withCommand completes the resume that a remedy names for a roll of --exec. A resume without the command
// would be refused.
func withCommand(remedy string, roll *v1alpha1.NodeRoll) string {
	if inPlace := roll.Spec.InPlace; inPlace == nil || inPlace.Exec == nil || rollclient.Aborting(roll) {
		return remedy
	}
	resume := "`replank resume " + roll.Name
	return strings.NewReplacer(resume+" --exec", resume+" --exec", resume+" ", resume+" --exec COMMAND ", resume+"`", resume+" --exec COMMAND`").Replace(remedy)
}
