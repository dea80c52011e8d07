package terminal

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
)

// Status returns the page of a roll: a summary, what is in flight and why, what
// a person has to do, and what could not be read.
func Status(v rollclient.View, now time.Time, s Style) string {
	return s.status(v, now, v.Phase().Finished(), s.leaseLines(v, "", now))
}

// Summary returns the page that a command prints when it stops running or watching a roll.
func Summary(v rollclient.View, now time.Time, s Style) string {
	return s.status(v, now, true, nil)
}

func (s Style) status(v rollclient.View, now time.Time, withSuccessors bool, leaseLines []string) string {
	lines := slices.Concat([]string{s.title(v, now), join(", ", progress(v, now)...)}, leaseLines)
	section := func(more []string) {
		if len(more) > 0 {
			lines = append(append(lines, ""), more...)
		}
	}
	short := s.Shortener(nodesOf(v))
	if withSuccessors && v.Roll.Spec.InPlace != nil {
		section(s.returnedNodes(v, short))
	} else if withSuccessors {
		section(s.successors(v, short))
	}
	section(s.blockers(v))

	rows := rollRows(v, now)
	for _, r := range v.Replacements {
		if inFlight(r) || rollclient.Failure(r, v.Roll) != nil {
			rows = append(rows, replacementRow(r, v.Roll, short, now))
		}
	}
	slices.SortStableFunc(rows, failuresFirst)
	var rowLines []string
	widths := columnsOf(rows)
	for _, row := range rows {
		rowLines = append(rowLines, s.fullRow(row, widths, "")...)
	}
	section(rowLines)
	section(s.leftovers(v))
	if next := Next(v); next != "" {
		section(s.wrap("", plain, next))
	}
	if v.Err != nil {
		section(s.wrap("", warning, "This may be incomplete: "+v.Err.Error()))
	}
	return page(lines)
}

func failuresFirst(a, b statusRow) int {
	rank := func(row statusRow) int { return slices.Index([]tone{bad, active, good, faint}, row.tone) }
	return cmp.Compare(rank(a), rank(b))
}

func (s Style) title(v rollclient.View, now time.Time) string {
	phase, t := v.Phase(), active
	switch phase {
	case v1alpha1.RollSucceeded:
		t = good
	case v1alpha1.RollHalted, v1alpha1.RollBlocked:
		t = bad
	case v1alpha1.RollPaused, v1alpha1.RollAborting, v1alpha1.RollAborted:
		t = warning
	}
	if v.Roll.IsHold() && (v.Held() || phase.Finished()) {
		t = good
	}
	var age string
	switch status := v.Roll.Status; {
	case status.StartedAt == nil:
	case status.FinishedAt != nil:
		age = "after " + FormatDuration(status.FinishedAt.Sub(status.StartedAt.Time))
	default:
		age = "started " + FormatDuration(now.Sub(status.StartedAt.Time)) + " ago"
	}
	pools := "pool "
	if len(v.Roll.Spec.Pools) > 1 {
		pools = "pools "
	}
	pools += Clean(strings.Join(v.Roll.Spec.Pools, ", "))
	switch m := v.Roll.Spec.Migration; {
	case v.Roll.Spec.InPlace != nil:
		pools = Clean(describeSelection(v.Roll.Spec))
	case v.Roll.Returning():
		pools += " back from " + Clean(m.To)
	case m != nil && m.KeepName:
		pools += " to " + Clean(m.To) + " and back"
	case m != nil:
		pools += " to " + Clean(m.To)
	}
	return join("  ", s.paint(bold, "Roll "+Clean(v.Roll.Name)), s.paint(t, Clean(phaseWord(v))), s.paint(faint, join(", ", age, pools)))
}

func progress(v rollclient.View, now time.Time) []string {
	if v.Roll.IsCleanUp() {
		return []string{"A clean-up after rolls that were deleted unfinished"}
	}
	t := countRoll(v)
	if t.total == 0 && v.Roll.Status.StartedAt == nil {
		return []string{"Nothing was changed so far"}
	}
	if v.Roll.IsHold() {
		return []string{describeHold(v.Roll)}
	}
	parts := []string{fmt.Sprintf("%d of %d %s", t.done, t.total, Participle(v.Roll.Spec))}
	for _, part := range []struct {
		n    int
		what string
	}{{t.inFlight, "in flight"}, {t.failed, "failed"}, {t.skipped, "skipped"}} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.n, part.what))
		}
	}
	if v.Phase() == v1alpha1.RollRunning && v.Lease.Holder(now) != "" {
		if left, ok := timeLeft(v, now); ok {
			parts = append(parts, "about "+formatEstimate(left)+" left")
		}
	}
	return parts
}

// leaseLines says which process runs the controller for an unfinished roll. self is this
// process's Lease identity, or empty if it only watches.
func (s Style) leaseLines(v rollclient.View, self string, now time.Time) []string {
	if v.Phase().Finished() {
		return nil
	}
	switch holder := v.Lease.Holder(now); {
	case v.Lease.Err != nil:
		return s.wrap("", warning, "It is not known who holds the Lease: "+v.Lease.Err.Error())
	case holder == "" && v.Held():
		return s.wrap("", faint, fmt.Sprintf("The hold stands with no process running, so nothing watches storage. `%s` asks it again.", askCommand(v.Roll)))
	case holder == "" && self != "" && v.IdleWait() != nil:
		return s.wrap("", faint, "This process takes the Lease when the roll may go on. Ctrl-C pauses the roll.")
	case holder == "" && v.IdleWait() != nil:
		return s.wrap("", warning, fmt.Sprintf("No operator runs, so the roll goes on only if a command still waits for it. `%s` does.", ResumeCommand(v)))
	case holder == "" && self != "":
		return s.wrap("", faint, "Taking the Lease.")
	case holder == "" && v.Stopped():
		return s.wrap("", faint, "Nobody holds the Lease.")
	case holder == "":
		command := ResumeCommand(v)
		if rollclient.Aborting(v.Roll) {
			command = "replank abort " + v.Roll.Name
		}
		if rollclient.Aborting(v.Roll) && v.Roll.HoldName() != "" {
			command = "replank release " + v.Roll.Spec.Targets.Nodes[0]
		}
		return s.wrap("", warning, fmt.Sprintf("Nobody holds the Lease, so nothing moves. `%s` drives the roll from here.", command))
	case holder == self:
		return s.wrap("", faint, "This process holds the Lease. Ctrl-C stops it safely.")
	case self != "":
		return s.wrap("", faint, holder+" holds the Lease. This process takes over when it is free.")
	default:
		return s.wrap("", faint, holder+" holds the Lease.")
	}
}

func (s Style) blockers(v rollclient.View) []string {
	if v.Phase() != v1alpha1.RollBlocked {
		return nil
	}
	lines := []string{s.paint(bad, "Blockers")}
	for _, b := range v.Roll.Status.Blockers {
		lines = append(lines, s.bullet(bad, b.Message, b.Remedy)...)
	}
	return lines
}

func (s Style) leftovers(v rollclient.View) []string {
	var lines []string
	for i, left := range v.Leftovers() {
		if i == 0 {
			lines = append(lines, s.paint(warning, "Left in place until the roll finishes or is aborted"))
		}
		lines = append(lines, s.bullet(warning, left.Message, "")...)
	}
	return lines
}

func (s Style) successors(v rollclient.View, short func(string) string) []string {
	rows := [][]string{{"OLD NODE", "NEW NODE", "NEW MACHINE", "IP"}}
	replacements := slices.SortedFunc(slices.Values(v.Replacements), func(a, b *v1alpha1.NodeReplacement) int { return cmp.Compare(nameOf(a), nameOf(b)) })
	for _, r := range replacements {
		switch next := r.Status.Successor; {
		case r.Spec.Surplus:
		case r.Status.Phase == v1alpha1.Skipped:
			rows = append(rows, []string{short(nameOf(r)), "(skipped)"})
		case r.Status.Phase == v1alpha1.Done && next == nil:
			rows = append(rows, []string{short(nameOf(r)), "(none)"})
		case r.Status.Phase == v1alpha1.Done:
			rows = append(rows, []string{short(nameOf(r)), cmp.Or(short(next.Node), "-"), next.Machine, cmp.Or(next.IP, "-")})
		}
	}
	// In a migration or a shrink no node has a successor of its own.
	if len(rows) == 1 || v.Roll.Spec.Migration != nil || v.Roll.Spec.Shrink != nil {
		return nil
	}
	return s.headedTable(rows, "")
}

// Next returns the commands with which a person can continue a roll that waits for one.
func Next(v rollclient.View) string {
	name, resume := Clean(v.Roll.Name), ResumeCommand(v)
	abort := fmt.Sprintf("`replank abort %s` ends the roll.", name)
	if wait := v.IdleWait(); wait != nil && wait.Reason == v1alpha1.ReasonOutsideWindow {
		return fmt.Sprintf("`%s --now` goes on without the window. %s", resume, abort)
	}
	if v.Roll.IsHold() {
		return nextForHold(v)
	}
	switch v.Phase() {
	case v1alpha1.RollPaused:
		return fmt.Sprintf("`%s` continues. %s", resume, abort)
	case v1alpha1.RollAborted:
		if to := Clean(v.Roll.MovedTo()); to != "" {
			return fmt.Sprintf("The workloads stay on the temporary pool. `replank migrate %s %s` brings the name back.", to, Clean(v.Roll.Spec.Pools[0]))
		}
	case v1alpha1.RollBlocked:
		return join(" ", fmt.Sprintf("Once the blockers are gone, `%s` starts it.", resume), flagsHint(v), abort)
	case v1alpha1.RollHalted:
		var skip string
		for _, r := range v.Replacements {
			if rollclient.Failure(r, v.Roll) != nil && r.Status.Deletion == nil && !rollclient.Aborting(v.Roll) && v.Roll.Spec.Migration == nil {
				skip = fmt.Sprintf(", or with `--skip %s` leaves that node as it is", Clean(nameOf(r)))
			}
		}
		if rollclient.Aborting(v.Roll) {
			abort = "The abort then goes on."
		}
		return join(" ", fmt.Sprintf("`%s` retries%s.", resume, skip), flagsHint(v), abort)
	}
	return ""
}

// ownResume matches a resume that a remedy spells out, and whose flags so need no hint.
var ownResume = regexp.MustCompile("`replank resume [^`]*`")

// flagsHint says that the resume command accepts the flags, if a remedy that is shown names any.
func flagsHint(v rollclient.View) string {
	status := v.Roll.Status
	namesFlag := func(e v1alpha1.Explanation) bool {
		return strings.Contains(ownResume.ReplaceAllString(e.Remedy, ""), " --")
	}
	if slices.ContainsFunc(status.Blockers, namesFlag) || (status.Wait != nil && namesFlag(status.Wait.Explanation)) {
		return "It takes the limits and consents named above."
	}
	return ""
}
