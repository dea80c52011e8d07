package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/verdict"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/monitoring"
)

const (
	bypassesMetric = "replank_guard_bypasses_total"
	refusalsMetric = "replank_guard_refused_evictions_total"
)

// newGuardedRig is a rig whose sandbox runs the operator and its guard. Later flags override earlier ones.
func newGuardedRig(t *testing.T, flags ...string) rig {
	t.Helper()
	return rig{harness.UpGuarded(t, append([]string{"--boot", "1s", "--pod-start", "200ms", "--operator-arg=--lease-duration=10s"}, flags...)...)}
}

// drainUnderGuard has kubectl take several nodes at a time, and kills the leader as soon as storage has let one go.
// It returns the verdict, which must be a pass.
func (r rig) drainUnderGuard(t *testing.T, with string, width int) verdict.Verdict {
	t.Helper()
	p := harness.Start(t, r.Command(t, "replank-sandbox", "roll", "--dir", r.Dir, "--with", with, "--width", fmt.Sprint(width)))
	granted := func() (count int) {
		for _, rep := range r.listRolls(t).replacements.Items {
			if slices.ContainsFunc(rep.Status.Steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Held }) {
				count++
			}
		}
		return count
	}
	// Each hold gets the whole timeout.
	for seen, ended := 0, false; !ended; seen = granted() {
		harness.Eventually(t, fmt.Sprintf("storage to let more than %d nodes go", seen), func(context.Context) (bool, error) {
			select {
			case <-p.Ended():
				ended = true
			default:
			}
			return ended || granted() > seen, nil
		})
		if seen == 0 {
			if ended {
				t.Fatal("the drains ended before the guard had held any")
			}
			r.Fault(t, "kill-guard-leader")
		}
	}
	p.MustExit(t, 0)
	v := r.MustVerify(t)
	if v.Check("guard-residue").Count == 0 {
		t.Error("the verdict did not look for the guard's holds")
	}
	r.wantNoBypass(t)
	return v
}

func (r rig) bypassEvents(t *testing.T) string {
	t.Helper()
	return r.Kubectl(t, "get", "events", "-A", "--field-selector", "reason=GuardBypassed", "-o", "jsonpath={.items[*].message}")
}

func (r rig) wantNoBypass(t *testing.T) {
	t.Helper()
	if events, count := r.bypassEvents(t), r.GuardMetric(t, bypassesMetric); events != "" || count > 0 {
		t.Errorf("the guard counted %v bypasses, and raised these Events: %s", count, events)
	}
}

func TestGuardMakesKubectlDrainsWaitForLonghorn(t *testing.T) {
	r := newGuardedRig(t, "--storage", "longhorn", "--nodes", "3", "--apps", "1", "--time-scale", "10")
	wantAllReplaced(t, r.drainUnderGuard(t, "kubectl", 3), 3)
	monitoring.WantScraped(t, r.GuardScrapes(t), monitoring.GuardPrefix)
}

func wantAllReplaced(t *testing.T, v verdict.Verdict, machines int) {
	t.Helper()
	if len(v.Facts.Deleted) != machines || len(v.Facts.Outdated) > 0 {
		t.Errorf("%d machines were deleted and %d are outdated, want %d and none", len(v.Facts.Deleted), len(v.Facts.Outdated), machines)
	}
}
