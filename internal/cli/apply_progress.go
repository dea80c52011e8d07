package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/change"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
)

// briefWait is how long a wait must last before it is printed.
const briefWait = 2 * time.Second

// applyProgress prints a line whenever what an object waits for changes, and
// shows the pools' rolls as roll does.
type applyProgress struct {
	*app
	self  string
	lines map[string]topicLine
	rolls map[types.UID]display
}

type topicLine struct {
	text    string
	since   time.Time
	printed bool
}

func (p *applyProgress) Show(state client.State, now time.Time) {
	waiting := slices.DeleteFunc(slices.Clone(state.Objects), func(o client.Object) bool { return o.Phase != client.Waiting })
	if len(waiting) == 0 {
		return
	}
	// The live board takes the whole screen, so it is used only for a single roll.
	if alone := waiting[0]; len(state.Objects) == 1 && alone.Roll != nil {
		p.showRoll(alone, now, func(late bool) display { return p.newDisplay(p.self, late) })
		return
	}
	p.close()
	p.printConnection(state.Stale, state.Lease, now)
	for _, o := range state.Objects {
		var delay time.Duration
		if o.Phase == client.Waiting {
			delay = briefWait
		}
		p.printOnce(o.Kind+" "+o.Name, describeState(o), delay, now)
		if o.Roll != nil {
			p.showRoll(o, now, func(late bool) display { return terminal.NewLog(p.Err, p.self, late) })
		}
	}
}

// printConnection says that the cluster cannot be read, or that another process runs the controller.
func (p *applyProgress) printConnection(staleBy error, lease rollclient.Lease, now time.Time) {
	var stale, holder string
	if staleBy != nil {
		stale = "out of date, and trying again: " + staleBy.Error()
	}
	if other := lease.Holder(now); other != "" && other != p.self {
		holder = other + " holds the Lease. This process takes over when it is free."
	}
	p.printOnce("cluster", stale, briefWait, now)
	p.printOnce("controller", holder, 0, now)
}

func (p *applyProgress) showRoll(o client.Object, now time.Time, open func(joinsLate bool) display) {
	roll := o.Roll.Roll
	if p.rolls[roll.UID] == nil {
		p.close()
		p.rolls[roll.UID] = open(roll.Status.StartedAt != nil && now.Sub(roll.Status.StartedAt.Time) > briefWait)
	}
	p.rolls[roll.UID].Show(*o.Roll, now)
}

// printOnce prints the text of a topic once, after it has stayed the same for delay.
func (p *applyProgress) printOnce(topic, text string, delay time.Duration, now time.Time) {
	r := p.lines[topic]
	if r.text != text {
		r = topicLine{text: text, since: now}
	}
	if text != "" && !r.printed && now.Sub(r.since) >= delay {
		r.printed = true
		fmt.Fprintf(p.Err, "%s  %s  %s\n", r.since.Format(time.TimeOnly), clean(topic), clean(text))
	}
	p.lines[topic] = r
}

func (p *applyProgress) LeaseLost() {
	p.close()
	p.say(leaseLostMessage)
}

func (p *applyProgress) close() {
	for _, display := range p.rolls {
		display.Close()
	}
}

func describeState(o client.Object) string {
	text := string(o.Phase) + ": " + o.Message
	if o.Remedy != "" {
		text += " → " + o.Remedy
	}
	return text
}

// applySummary returns the text that apply prints at the end.
func (a *app) applySummary(changes []change.Change, state client.State) string {
	results := map[string]client.Object{}
	for _, o := range state.Objects {
		results[o.Kind+" "+o.Name] = o
	}
	var page strings.Builder
	for _, c := range changes {
		name := c.Kind + " " + c.Name
		o, waited := results[name]
		text := describeState(o)
		switch {
		case !waited && c.UpToDate():
			text = change.Unchanged
		case !waited:
			text = "applied"
		case o.Phase == client.Ready && c.Cost == change.Unchanged:
			text = "Ready, " + change.Unchanged
		}
		fmt.Fprintln(&page, clean(name+": "+text))
		if o.Roll != nil && o.Phase == client.Stalled {
			fmt.Fprint(&page, "\n", terminal.Summary(*o.Roll, time.Now(), a.style(a.Out)), "\n")
		}
	}
	return page.String()
}
