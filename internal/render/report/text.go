package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/phrase"
)

// maxLines caps each list in the text. The web page and the JSON have everything.
const maxLines = 10

func formatTime(t time.Time) string { return t.Format(time.DateTime) + " UTC" }

// Text returns the short form of a report, for a terminal.
func Text(r Report, style terminal.Style) string {
	v := view{r}
	var text strings.Builder
	section := func(title string, rows [][]string) {
		if len(rows) == 0 {
			return
		}
		text.WriteString("\n" + title + "\n")
		// One more row is allowed for a heading.
		for _, line := range slices.Concat(style.Table(rows[:min(len(rows), maxLines+1)], "  ", 0)...) {
			text.WriteString(line + "\n")
		}
		if more := len(rows) - maxLines - 1; more > 0 {
			fmt.Fprintf(&text, "  … and %d more\n", more)
		}
	}
	for _, line := range v.summary() {
		text.WriteString(terminal.Clean(line) + "\n")
	}

	var problems, overrides, steps [][]string
	short := r.shortener()
	for _, p := range r.Problems {
		problems = append(problems, []string{p.Kind.label(), strings.TrimPrefix(short(p.Subject)+": "+p.Message, ": ")})
	}
	for _, o := range r.Overrides {
		subjects := strings.Join(o.Subjects[:min(len(o.Subjects), maxLines)], ", ")
		if more := len(o.Subjects) - maxLines; more > 0 {
			subjects += fmt.Sprintf(" and %d more", more)
		}
		overrides = append(overrides, []string{strings.TrimSuffix(o.Kind+": "+subjects, ": ")})
	}
	if len(overrides) == 0 {
		overrides = [][]string{{"none"}}
	}
	for i, s := range r.Time.Steps {
		if i == 0 {
			steps = append(steps, []string{"STEP", "SHARE", "MEDIAN", "LONGEST", "ON"})
		}
		steps = append(steps, []string{string(s.Step), fmt.Sprintf("%.0f%%", v.Share(s)), formatSeconds(s.MedianSeconds), formatSeconds(s.LongestSeconds), short(s.Longest)})
	}
	section("Failures and waits", problems)
	section("Overrides", overrides)
	section("Versions", rowsOf(v.Versions()))
	section("Storage, before each "+v.Event(), rowsOf(v.Answers()))
	section("Where the time went", steps)
	fmt.Fprintf(&text, "\n`replank report %s --html FILE` writes the whole report.\n", terminal.Clean(r.Name))
	return text.String()
}

func (v view) summary() []string {
	lines := []string{fmt.Sprintf("Roll %s  %s", v.Name, v.State()), v.Purpose() + ", on " + v.Cluster}
	if v.StartedAt == nil {
		return append(lines, "It has not changed anything.")
	}
	took := formatSeconds(v.Time.Seconds)
	if v.FinishedAt == nil {
		took += " so far"
	}
	lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%d of %d %s in %s, %s", v.Done, v.Total, v.Verb(), took, v.Others()), ", "), "Started "+formatTime(*v.StartedAt))
	if v.Resumes > 0 {
		lines[len(lines)-1] += ", resumed " + phrase.Count(v.Resumes, "time")
	}
	return lines
}

func rowsOf(counts []lineCount) [][]string {
	var rows [][]string
	for _, t := range counts {
		rows = append(rows, []string{phrase.Count(t.Machines, "machine"), t.Text})
	}
	return rows
}
