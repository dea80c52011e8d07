package planner_test

import (
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// TestScenarios runs the files in testdata, whose README describes the language. `go test
// ./internal/roll/planner -rewrite` regenerates their output.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		var definition string
		var w *world
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "define":
				definition = d.Input
				w = newWorld(t, definition)
				return ""
			case "plan":
				return newWorld(t, definition, d.Input).plan()
			case "can-stop":
				return newWorld(t, definition, d.Input).canStop()
			case "decide", "run", "finish":
				return w.step(t, d, func() *world { return newWorld(t, definition) })
			}
			d.Fatalf(t, "unknown command %q", d.Cmd)
			return ""
		})
	})
}

// step runs a command that moves the world on.
func (w *world) step(t *testing.T, d *datadriven.TestData, afresh func() *world) string {
	if d.HasArg("afresh") {
		*w = *afresh()
	}
	w.t = t
	p := &player{world: w, autoAdvance: d.Cmd == "finish"}
	var after time.Duration
	attributes{
		"afresh": new(bool), "after": &after, "marks": &p.showMarks, "quiet": &p.quiet, "cloud": &p.wire, "refuse": &p.refusal, "deny": &p.denial,
		"unread": &p.unread,
	}.set(t, d.CmdArgs)
	w.now = w.now.Add(after)
	w.read(d.Input)
	if d.Cmd == "decide" {
		p.decide()
	} else {
		p.run()
	}
	return strings.Join(append(p.log, w.standing()...), "\n") + "\n"
}
