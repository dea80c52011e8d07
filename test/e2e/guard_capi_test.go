//go:build matrix || real

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider/capi"
	"github.com/replank/replank/test/harness"
)

func longhornOnClusterAPI() []string {
	return []string{"--cloud", "capi", "--storage", "longhorn", "--nodes", "3", "--zones", "1", "--apps", "1", "--time-scale", "10"}
}

func (r rig) awaitDeletions(t *testing.T, count int) {
	t.Helper()
	// Each deletion gets the whole timeout.
	for machines := 1; machines <= count; machines++ {
		harness.Eventually(t, fmt.Sprintf("Cluster API to delete %d machines", machines), func(context.Context) (bool, error) {
			return len(r.facts(t).Deleted) >= machines, nil
		})
	}
}

func (r rig) awaitHooks(t *testing.T, want int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d Machines to have the hook", want), func(context.Context) (bool, error) {
		return strings.Count(r.manage(t, "get", "machines", "-o", "jsonpath={.items[*].metadata.annotations}"), capi.DrainHook) == want, nil
	})
}

func TestRealClusterAPIRollingUpdateBreaksLonghornWithoutTheGuard(t *testing.T) {
	t.Parallel()
	r := newBareRig(t, longhornOnClusterAPI()...)
	r.setStrategy(t, "RollingUpdate")
	// The third drain may wait for ever, at the last replica of a volume.
	r.awaitDeletions(t, 2)
	if broken := r.Verify(t).Check("redundancy"); len(broken.Violations) == 0 {
		t.Errorf("no volume lacked a copy: %+v", broken)
	}
}

func TestRealClusterAPIRollingUpdateWaitsForLonghornUnderTheGuard(t *testing.T) {
	r := newGuardedRig(t, longhornOnClusterAPI()...)
	r.awaitHooks(t, 3)
	r.setStrategy(t, "RollingUpdate")
	harness.Eventually(t, "the first node's data to be moving", func(context.Context) (bool, error) {
		return slices.ContainsFunc(r.listRolls(t).replacements.Items, func(rep v1alpha1.NodeReplacement) bool {
			return slices.ContainsFunc(rep.Status.Steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Copying })
		}), nil
	})
	r.Fault(t, "kill-guard-leader")
	r.awaitDeletions(t, 3)
	r.awaitManagement(t, "Running Running Running", "get", "machines", "-o", "jsonpath={.items[*].status.phase}")
	r.setStrategy(t, "OnDelete") // as the judge knows it
	wantAllReplaced(t, r.MustVerify(t), 3)
	r.wantNoBypass(t)
	if refused := r.GuardMetric(t, refusalsMetric); refused > 0 {
		t.Errorf("%v evictions were refused, so a drain began before its hook was lifted", refused)
	}

	// The off switch needs no operator.
	r.awaitHooks(t, 3)
	r.Fault(t, "stop-guard")
	r.start(t, "guard", "off").MustExit(t, 0, "The guard is off")
	r.awaitHooks(t, 0)
	r.MustVerify(t)
}
