package terminal

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
)

// minLoggedWait is how long a wait must last to be logged, since nearly every step waits
// briefly.
const minLoggedWait = 2 * time.Second

// A Log prints one line for each event of a roll. It is used when the output is not a terminal.
type Log struct {
	out io.Writer
	// self is this process's Lease identity, or empty if it only watches the roll.
	self string
	// skipPastSteps is set until the first complete view has been shown, if the log joined a
	// running roll.
	skipPastSteps bool
	// last holds the last state that was logged for each topic.
	last map[topic]string
	// read holds the last version of each NodeReplacement whose steps were logged.
	read map[string]*v1alpha1.NodeReplacement
}

type topic struct{ object, about string }

type event struct {
	at   time.Time
	text string
}

// NewLog returns a log. With joinsLate, it prints the current phase of each replacement in
// flight, and leaves out the earlier ones.
func NewLog(out io.Writer, self string, joinsLate bool) *Log {
	return &Log{out: out, self: self, skipPastSteps: joinsLate, last: map[topic]string{}, read: map[string]*v1alpha1.NodeReplacement{}}
}

// Show prints what has happened since the last view. Phases come from each NodeReplacement's
// status.steps, so that none is missed between two views.
func (l *Log) Show(v rollclient.View, now time.Time) {
	loggable := func(wait *v1alpha1.Wait) *v1alpha1.Wait {
		// Either clock may be ahead of the other. A wait that was recorded before a resume is stale.
		if wait == nil || !v.Current() || (wait.Until == nil && now.Sub(wait.Since.Time).Abs() < minLoggedWait) {
			return nil
		}
		return wait
	}
	var events []event
	for _, r := range v.Replacements {
		if l.read[r.Name] != r {
			l.read[r.Name] = r
			events = append(events, l.steps(r, v.Roll)...)
		}
		if wait, failure := loggable(r.Status.Wait), rollclient.Failure(r, v.Roll); wait != nil || failure != nil {
			events = append(events, l.waitAndFailure(r.Name, join("  ", nameOf(r), string(r.Status.Phase)), wait, failure)...)
		}
	}
	for _, pool := range v.Roll.Status.Pools {
		events = append(events, l.waitAndFailure("pool "+pool.Name, "pool "+pool.Name, loggable(pool.Wait), rollclient.PoolFailure(pool, v.Roll))...)
	}
	name := "roll " + v.Roll.Name
	events = append(events, l.waitAndFailure(name, name, loggable(v.Roll.Status.Wait), nil)...)
	events = append(events, l.roll(v, name, now)...)

	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	for _, e := range events {
		fmt.Fprintf(l.out, "%s  %s\n", e.at.In(now.Location()).Format(time.TimeOnly), Clean(withCommand(e.text, v.Roll)))
	}
	l.skipPastSteps = l.skipPastSteps && v.Err != nil
}

// Close does nothing, since lines leave nothing to clean up.
func (*Log) Close() {}

// update records the state of a topic, and reports whether it changed to one that should be
// logged.
func (l *Log) update(object, about, state string) bool {
	key := topic{object, about}
	changed := l.last[key] != state
	l.last[key] = state
	return changed && state != ""
}

func (l *Log) roll(v rollclient.View, name string, now time.Time) []event {
	var events []event
	say := func(about, text string) {
		if l.update(name, about, text) {
			events = append(events, event{now, name + "  " + text})
		}
	}
	if v.Err != nil {
		// One line stands for a whole outage, since the errors of its tries differ in their details.
		if l.update(name, "error", "failing") {
			events = append(events, event{now, name + "  out of date, and trying again: " + v.Err.Error()})
		}
		return events
	}
	say("error", "")
	if lines := (Style{}).leaseLines(v, l.self, now); len(lines) > 0 {
		say("driver", lines[0])
	}
	say("phase", phaseWord(v))
	if t := countRoll(v); t.total > 0 && l.update(name, "done", fmt.Sprint(t.done)) && t.done > 0 {
		events = append(events, event{now, name + "  " + join(", ", progress(v, now)...)})
	}
	return events
}

func (l *Log) steps(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll) []event {
	var events []event
	for i, step := range r.Status.Steps {
		isNew := l.update(r.Name, string(step.Phase), step.At.UTC().String())
		if !isNew || step.Phase == v1alpha1.Pending || (l.skipPastSteps && (i < len(r.Status.Steps)-1 || !inFlight(r))) {
			continue
		}
		var note string
		if step.Phase == v1alpha1.Done {
			note = join(" ", successorOf(r, roll, Shortener(nil)), "after "+FormatDuration(elapsed(r)))
		}
		events = append(events, event{step.At.Time, join("  ", nameOf(r), string(step.Phase), note)})
	}
	return events
}

// waitAndFailure logs each wait and failure once, even if the counts in its message change.
func (l *Log) waitAndFailure(object, who string, wait *v1alpha1.Wait, failure *v1alpha1.Failure) []event {
	var events []event
	line := func(what string, e v1alpha1.Explanation) string {
		return who + "  " + what + join(" → ", e.Message, e.Remedy)
	}
	if wait != nil && l.update(object, "wait", string(wait.Reason)+wait.Since.UTC().String()) {
		events = append(events, event{wait.Since.Time, line("waiting: ", wait.Explanation)})
	}
	if failure != nil && l.update(object, "failure", string(failure.Reason)+failure.At.UTC().String()) {
		events = append(events, event{failure.At.Time, line("failed: ", failure.Explanation)})
	}
	return events
}
