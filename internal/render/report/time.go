package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/render/terminal"
)

// Time says where a roll's time went.
type Time struct {
	// Seconds is the time from the roll's start to its finish, or to when the report was made.
	Seconds float64 `json:"seconds"`
	// IdleSeconds is the part of that in which no machine was in flight.
	IdleSeconds  float64 `json:"idleSeconds"`
	MostInFlight int     `json:"mostInFlight"`
	// Steps is in the order in which a replacement goes through them.
	Steps []StepTime `json:"steps"`
}

// A StepTime sums one step over the machines that have been in it.
type StepTime struct {
	Step           v1alpha1.ReplacementPhase `json:"step"`
	Machines       int                       `json:"machines"`
	TotalSeconds   float64                   `json:"totalSeconds"`
	MedianSeconds  float64                   `json:"medianSeconds"`
	LongestSeconds float64                   `json:"longestSeconds"`
	// Longest names the machine that took the longest.
	Longest string `json:"longest"`
}

func timeOf(r Report) Time {
	t := Time{Steps: stepTimes(r.Machines)}
	var whole, idle time.Duration
	for _, s := range intervalsOf(r) {
		whole += s.length()
		if t.MostInFlight = max(t.MostInFlight, s.inFlight); s.inFlight == 0 {
			idle += s.length()
		}
	}
	t.Seconds, t.IdleSeconds = seconds(whole), seconds(idle)
	return t
}

func stepTimes(machines []Machine) []StepTime {
	type sample struct {
		name    string
		seconds float64
	}
	samples := map[v1alpha1.ReplacementPhase][]sample{}
	for _, m := range machines {
		for _, s := range m.Steps {
			samples[s.Step] = append(samples[s.Step], sample{m.Name(), s.Seconds})
		}
	}
	times := []StepTime{}
	for _, step := range []v1alpha1.ReplacementPhase{
		v1alpha1.Provisioning, v1alpha1.Copying, v1alpha1.Preparing, v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Verifying,
		v1alpha1.Drained, v1alpha1.Maintaining, v1alpha1.Held, v1alpha1.Deleting, v1alpha1.Cleaning, v1alpha1.Recovering, v1alpha1.Undoing,
	} {
		all, n := samples[step], len(samples[step])
		if n == 0 {
			continue
		}
		slices.SortStableFunc(all, func(a, b sample) int { return cmp.Compare(a.seconds, b.seconds) })
		var total time.Duration
		for _, s := range all {
			total += durationOf(s.seconds)
		}
		times = append(times, StepTime{
			Step: step, Machines: n, TotalSeconds: seconds(total), MedianSeconds: seconds(durationOf(all[(n-1)/2].seconds+all[n/2].seconds) / 2),
			LongestSeconds: all[n-1].seconds, Longest: all[n-1].name,
		})
	}
	return times
}

// An interval is a period in which no machine changed its step.
type interval struct {
	from, to time.Time
	inFlight int
}

func (s interval) length() time.Duration { return s.to.Sub(s.from) }

// intervalsOf splits the time of a roll at every change of step. A roll that has not started has none.
func intervalsOf(r Report) []interval {
	if r.StartedAt == nil {
		return nil
	}
	type change struct {
		at time.Time
		by int
	}
	changes := []change{{at: *r.StartedAt}}
	if r.end().After(*r.StartedAt) {
		changes = append(changes, change{at: r.end()})
	}
	for _, m := range r.Machines {
		for _, s := range m.Steps {
			by := 1
			if s.Step == v1alpha1.Drained {
				by = 0
			}
			changes = append(changes, change{s.StartedAt, by}, change{s.endedAt, -by})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return a.at.Compare(b.at) })
	var intervals []interval
	inFlight := 0
	for i, c := range changes[:len(changes)-1] {
		if inFlight += c.by; changes[i+1].at.After(c.at) {
			intervals = append(intervals, interval{c.at, changes[i+1].at, inFlight})
		}
	}
	return intervals
}

func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}

func durationOf(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// formatSeconds returns a duration in its two largest units.
func formatSeconds(seconds float64) string {
	switch s := int(seconds + 0.5); {
	case seconds < 0.05:
		return "0s"
	case seconds < 9.95:
		return fmt.Sprintf("%.1fs", seconds)
	case s < 48*3600:
		return terminal.FormatDuration(time.Duration(s) * time.Second)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
	}
}
