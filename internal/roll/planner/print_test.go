package planner_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/forecast"
)

// plan prints the forecast of the last roll, as if that were not stored yet.
func (w *world) plan() string {
	delete(w.objects, "roll "+w.roll.Name)
	plan, err := forecast.Run(w.snapshot(), w.roll, w.now)
	if err != nil {
		return "error: " + err.Error()
	}
	var out strings.Builder
	for _, pool := range plan.Pools {
		if !plan.Blocked {
			fmt.Fprintf(&out, "%s: surge %d (peak %d), unavailable %d: %s\n", pool.Name, pool.MaxSurge, pool.PeakSurge, pool.MaxUnavailable, rounds(pool.Targets))
		}
	}
	w.printFindings(&out, plan.Findings)
	for _, c := range plan.Consents {
		fmt.Fprintln(&out, strings.TrimSuffix(fmt.Sprintf("consent %s/%s %v %v", c.Namespace, c.Workload, c.Accept, c.Volumes), " []"))
	}
	return out.String()
}

func (w *world) printFindings(out *strings.Builder, findings []finding.Finding) {
	for _, f := range findings {
		fmt.Fprintf(out, "%s %s: %s\n", f.Severity, f.Reason, f.Message)
		if f.Remedy != "" {
			fmt.Fprintf(out, "  %s\n", f.Remedy)
		} else if f.Severity == finding.Blocker {
			w.t.Errorf("the blocker %s has no remedy", f.Reason)
		}
	}
}

// rounds puts a bar between targets that do not move together.
func rounds(targets []forecast.Target) string {
	var words []string
	for i, t := range targets {
		if i > 0 && t.Round != targets[i-1].Round {
			words = append(words, "|")
		}
		word := nodeName(t.Machine)
		if t.Canary {
			word += "(canary)"
		}
		if t.Round == 0 {
			word += "(never)"
		} else if t.Method != v1alpha1.Surge && t.Method != v1alpha1.Stop {
			word += "(" + cmp.Or(string(t.Method), "removed") + ")"
		}
		words = append(words, word)
	}
	return cmp.Or(strings.Join(words, " "), "nothing to do")
}

// standing says where each roll is, and what its parts in flight wait for.
func (w *world) standing() []string {
	var lines []string
	replacements := all[*v1alpha1.NodeReplacement](w)
	slices.SortStableFunc(replacements, func(a, b *v1alpha1.NodeReplacement) int { return cmp.Compare(a.Spec.Machine, b.Spec.Machine) })
	for _, roll := range all[*v1alpha1.NodeRoll](w) {
		status := roll.Status
		line := fmt.Sprintf("= %s is %s, %d of %d done", roll.Name, status.Phase, status.Done, status.Total)
		if status.Phase == v1alpha1.RollBlocked {
			line += w.explain(status.Wait, nil)
		}
		lines = append(lines, line)
		for _, pool := range status.Pools {
			if pool.Wait != nil || pool.Failure != nil {
				lines = append(lines, "  pool "+pool.Name+w.explain(pool.Wait, pool.Failure))
			}
		}
		for _, rep := range replacements {
			s := rep.Status
			if rep.Spec.Roll == roll.Name && !s.Phase.Finished() && (s.Phase != v1alpha1.Pending || s.Failure != nil) {
				lines = append(lines, fmt.Sprintf("  %s %s%s", nodeName(rep.Spec.Machine), s.Phase, w.explain(s.Wait, s.Failure)))
			}
		}
	}
	return lines
}

func (w *world) explain(wait *v1alpha1.Wait, failure *v1alpha1.Failure) string {
	switch {
	case failure != nil:
		return fmt.Sprintf(", failed with %s: %s\n    %s", failure.Reason, failure.Message, failure.Remedy)
	case wait == nil:
		return ""
	case wait.Remedy == "" || wait.Since.IsZero():
		w.t.Errorf("the wait %+v lacks a remedy or a start", wait)
	}
	return fmt.Sprintf(", %s: %s", wait.Reason, wait.Message)
}
