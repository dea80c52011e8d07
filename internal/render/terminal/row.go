package terminal

import (
	"cmp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/roll/remedy"
)

// A statusRow shows a node, pool or roll: its phase, for how long, and why it waits or failed.
type statusRow struct {
	name, phase, age string
	tone             tone
	message, remedy  string
}

func nameOf(r *v1alpha1.NodeReplacement) string { return cmp.Or(r.Spec.Node, r.Spec.Machine) }

func inFlight(r *v1alpha1.NodeReplacement) bool {
	phase := r.Status.Phase
	return phase != "" && phase != v1alpha1.Pending && phase != v1alpha1.Drained && !phase.Finished()
}

func (row statusRow) withWaitOrFailure(wait *v1alpha1.Wait, failure *v1alpha1.Failure, now time.Time) statusRow {
	switch {
	case failure != nil:
		row.tone, row.age = bad, FormatDuration(now.Sub(failure.At.Time))
		row.message, row.remedy = "failed: "+failure.Message, failure.Remedy
	case wait != nil:
		row.age, row.message, row.remedy = FormatDuration(now.Sub(wait.Since.Time)), wait.Message, wait.Remedy
		if wait.Until != nil && wait.Until.After(now) {
			row.message += " (" + FormatDuration(wait.Until.Sub(now)) + " left)"
		}
	}
	return row
}

// nodesOf returns the names of a roll's old nodes and their successors.
func nodesOf(v rollclient.View) []string {
	var nodes []string
	for _, r := range v.Replacements {
		nodes = append(nodes, r.Spec.Node)
		if next := r.Status.Successor; next != nil {
			nodes = append(nodes, next.Node)
		}
	}
	return nodes
}

// replacementRow returns the row of one replacement. short shortens node names.
func replacementRow(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll, short func(string) string, now time.Time) statusRow {
	row := statusRow{name: short(nameOf(r)), phase: string(cmp.Or(r.Status.Phase, v1alpha1.Pending)), tone: faint}
	switch steps := r.Status.Steps; {
	case r.Status.Phase == v1alpha1.Done:
		row.tone, row.age, row.message = good, FormatDuration(elapsed(r)), successorOf(r, roll, short)
		return row
	case r.Status.Phase == v1alpha1.Skipped:
		return row
	case r.Status.Phase == v1alpha1.Drained:
		row.tone = good
	case inFlight(r):
		row.tone = active
		if len(steps) > 0 {
			row.age = FormatDuration(now.Sub(steps[len(steps)-1].At.Time))
		}
	}
	row = row.withWaitOrFailure(r.Status.Wait, rollclient.Failure(r, roll), now)
	if row.tone == active {
		row.message = join(" ", row.message, copyingOf(&r.Status, now).describe())
	}
	row.remedy = withCommand(row.remedy, roll)
	return row
}

// isSurplus reports whether the roll added the machine and did not need it. spec.surplus alone
// does not say so, because it is also set for the targets of a shrink.
func isSurplus(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll) bool {
	return r.Spec.Surplus && roll.Spec.Shrink == nil
}

// verb is what a roll does to a target.
func verb(spec v1alpha1.NodeRollSpec) string {
	switch {
	case spec.Shrink != nil:
		return "remove"
	case spec.InPlace != nil:
		return rollclient.CommandOf(spec)
	}
	return "replace"
}

// Participle is what a roll has done to a target that is Done.
func Participle(spec v1alpha1.NodeRollSpec) string {
	if spec.InPlace != nil && spec.InPlace.Hold != nil {
		return "released"
	}
	return strings.TrimSuffix(verb(spec), "e") + "ed"
}

func successorOf(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll, short func(string) string) string {
	switch s := r.Status.Successor; {
	case isSurplus(r, roll):
		return "surplus machine removed"
	case roll.Spec.Shrink != nil:
		return "removed"
	case roll.Spec.InPlace != nil:
		return Participle(roll.Spec)
	case s == nil:
		return ""
	default:
		return "replaced by " + cmp.Or(short(s.Node), s.Machine)
	}
}

// rollRows returns the waits and failures of the roll and its pools.
func rollRows(v rollclient.View, now time.Time) []statusRow {
	roll := v.Roll
	if roll.Status.Phase.Finished() {
		return nil
	}
	var rows []statusRow
	for _, pool := range roll.Status.Pools {
		if wait, failure := currentWait(v, pool.Wait), rollclient.PoolFailure(pool, roll); failure != nil || wait != nil {
			rows = append(rows, statusRow{name: "pool " + pool.Name, tone: active}.withWaitOrFailure(wait, failure, now))
		}
	}
	// A halted roll's own wait repeats a failure, and a blocked one's a blocker.
	repeats := (roll.Status.Phase == v1alpha1.RollHalted && v.Err == nil) || roll.Status.Phase == v1alpha1.RollBlocked
	if wait := currentWait(v, roll.Status.Wait); wait != nil && !repeats {
		row := statusRow{name: "roll", tone: active}.withWaitOrFailure(wait, nil, now)
		// The leftovers are listed in a section of their own.
		row.message = strings.TrimSuffix(row.message, ". "+remedy.DescribeLeftovers(v.Leftovers()))
		row.remedy = withCommand(row.remedy, roll)
		rows = append(rows, row)
	}
	return rows
}

// currentWait hides a timed wait if the roll is paused but no controller has recorded the pause
// yet. Nothing would start when the countdown ended.
func currentWait(v rollclient.View, wait *v1alpha1.Wait) *v1alpha1.Wait {
	if wait != nil && wait.Until != nil && v.Phase() == v1alpha1.RollPaused {
		return nil
	}
	return wait
}

// columns holds the widths of the first three fields of some rows.
type columns struct{ name, phase, age int }

func columnsOf(rows []statusRow) columns {
	var c columns
	for _, row := range rows {
		c = columns{max(c.name, ansi.StringWidth(Clean(row.name))), max(c.phase, len(row.phase)), max(c.age, len(row.age))}
	}
	return c
}

func (s Style) rowPrefix(row statusRow, c columns, indent string) string {
	return indent + join("  ", pad(Clean(row.name), c.name), s.paint(row.tone, pad(Clean(row.phase), c.phase)), pad(row.age, c.age)) + "  "
}

func (row statusRow) textTone() tone {
	if row.tone == bad || row.tone == faint {
		return row.tone
	}
	return plain
}

// fullRow returns a row with its message and remedy: beside the name if there is room, or else
// below it.
func (s Style) fullRow(row statusRow, c columns, indent string) []string {
	var lines []string
	prefix := s.rowPrefix(row, c, indent)
	left := s.Width - ansi.StringWidth(prefix)
	cramped := left < minColumn+10 && ansi.StringWidth(row.message)+len(row.remedy) > left
	if s.Width > 0 && (cramped || longestWord(row.message+" "+row.remedy) > left) {
		lines, prefix = []string{strings.TrimRight(prefix, " ")}, indent+"    "
	}
	lines = append(lines, s.wrap(prefix, row.textTone(), row.message)...)
	if row.remedy != "" {
		lines = append(lines, s.wrap(strings.Repeat(" ", ansi.StringWidth(prefix)), faint, row.remedy)...)
	}
	return lines
}

// briefRow returns a row on one line, without its remedy.
func (s Style) briefRow(row statusRow, c columns, indent string) string {
	return strings.TrimRight(s.rowPrefix(row, c, indent)+s.paint(row.textTone(), Clean(row.message)), " ")
}

// counts holds the number of replacements in each state. A surplus machine is counted only while
// it is in flight or failed.
type counts struct{ total, done, skipped, inFlight, failed int }

func count(replacements []*v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll) counts {
	var t counts
	for _, r := range replacements {
		if !isSurplus(r, roll) {
			t.total++
		}
		switch {
		case rollclient.Failure(r, roll) != nil:
			t.failed++
		case inFlight(r):
			t.inFlight++
		case isSurplus(r, roll):
		case r.Status.Phase == v1alpha1.Done:
			t.done++
		case r.Status.Phase == v1alpha1.Skipped:
			t.skipped++
		}
	}
	return t
}

// countRoll uses the counts in the roll's status for replacements that do not exist yet or could
// not be read.
func countRoll(v rollclient.View) counts {
	t := count(v.Replacements, v.Roll)
	t.total, t.done = max(t.total, int(v.Roll.Status.Total)), max(t.done, int(v.Roll.Status.Done))
	return t
}
