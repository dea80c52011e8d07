package cli

import (
	"strings"
	"time"

	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/render/terminal"
)

// holdProgress prints a line whenever a hold enters a phase, or has a new reason to wait.
type holdProgress struct{ *applyProgress }

func (a *app) newHoldProgress(c *client.Session) holdProgress {
	return holdProgress{&applyProgress{app: a, self: c.Identity, lines: map[string]topicLine{}}}
}

func (p holdProgress) Show(state client.HoldState, now time.Time) {
	p.printConnection(state.Stale, state.Lease, now)
	for _, h := range terminal.HoldsOf(state.Holds).Holds {
		if h.Phase == "" {
			continue
		}
		text, delay := string(h.Phase), time.Duration(0)
		if printed := p.lines[h.Node]; h.Wait != nil && strings.HasPrefix(printed.text, text) {
			text, delay = strings.TrimSuffix(text+": "+h.Wait.Message+" → "+h.Wait.Remedy, " → "), briefWait
		}
		p.printOnce(h.Node, text, delay, now)
	}
}
