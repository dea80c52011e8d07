package verdict

import (
	"fmt"
	"io"
	"slices"
)

// shown is how many violations of one check are printed.
const shown = 5

// Print writes the verdict for a person.
func (v Verdict) Print(w io.Writer) {
	var guarantees []Guarantee
	for _, c := range v.Checks {
		if !slices.Contains(guarantees, c.Guarantee) {
			guarantees = append(guarantees, c.Guarantee)
		}
	}
	for _, g := range guarantees {
		printGuarantee(w, g, slices.DeleteFunc(slices.Clone(v.Checks), func(c Check) bool { return c.Guarantee != g }))
	}

	f, requests := v.Facts, 0
	for _, n := range f.CloudRequests {
		requests += n
	}
	fmt.Fprintf(w, "\nMachines: %d created, %d deleted, %d still outdated. Peak surge %d, peak unavailable %d.\n",
		len(f.Created), len(f.Deleted), len(f.Outdated), f.PeakSurge, f.PeakUnavailable)
	if len(f.Reboots) > 0 {
		together := slices.MaxFunc(f.Reboots, func(a, b Reboot) int { return len(a.AlsoDown) - len(b.AlsoDown) })
		fmt.Fprintf(w, "Reboots: %d, with at most %d down at once.\n", len(f.Reboots), len(together.AlsoDown)+1)
	}
	fmt.Fprintf(w, "Pods: %d evicted, %d moved twice. Cloud requests: %d.\n", f.PodsEvicted, f.PodsMovedTwice, requests)
	switch {
	case v.Passed:
		fmt.Fprintln(w, "PASS: every guarantee that was checked held.")
	case len(v.Violations()) > 0:
		fmt.Fprintf(w, "FAIL: violations found: %d.\n", len(v.Violations()))
	default:
		fmt.Fprintln(w, "FAIL: there was nothing to check. No machine, node or pod was touched; roll the pool first.")
	}
}

func printGuarantee(w io.Writer, g Guarantee, checks []Check) {
	outcome := "not checked"
	if slices.ContainsFunc(checks, func(c Check) bool { return c.Count > 0 }) {
		outcome = "held"
	}
	if slices.ContainsFunc(checks, func(c Check) bool { return len(c.Violations) > 0 }) {
		outcome = "BROKEN"
	}
	fmt.Fprintf(w, "%s: %s\n", g, outcome)
	for _, c := range checks {
		fmt.Fprintf(w, "  checked %d %s\n", c.Count, c.What)
		for _, violation := range c.Violations[:min(len(c.Violations), shown)] {
			fmt.Fprintf(w, "    ! %s\n", violation)
		}
		if more := len(c.Violations) - shown; more > 0 {
			fmt.Fprintf(w, "    ! and %d more, which -o json lists\n", more)
		}
	}
}
