//go:build matrix

package e2e

import (
	"context"
	"testing"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/prereq"
)

// Without the guard, the roll may never end: Longhorn keeps the node of a volume's last replica from being drained.
func TestKubectlBreaksLonghornUnlessGuardedInEachZone(t *testing.T) {
	flags := []string{"--storage", "longhorn", "--nodes", "9", "--apps", "1"}
	t.Run("unguarded", func(t *testing.T) {
		r := newBareRig(t, flags...)
		harness.Start(t, r.Command(t, "replank-sandbox", "roll", "--dir", r.Dir, "--with", "kubectl", "--width", "3"))
		harness.Eventually(t, "the verdict to show harm to storage", func(context.Context) (bool, error) {
			v := r.Verify(t)
			return len(v.Check("redundancy").Violations) > 0 && len(v.Check("offline-zones").Violations) > 0, nil
		})
	})
	t.Run("guarded", func(t *testing.T) {
		wantAllReplaced(t, newGuardedRig(t, flags...).drainUnderGuard(t, "kubectl", 3), 9)
	})
}

// Longhorn lets no node be drained while all of a volume's replicas are on cordoned nodes, so the width is two.
func TestGuardMakesKubectlRebootsWaitForLonghorn(t *testing.T) {
	r := newGuardedRig(t, "--cloud", "none", "--storage", "longhorn", "--nodes", "3", "--apps", "1", "--time-scale", "10")
	r.MustRebootOnce(t, r.drainUnderGuard(t, "kubectl-reboot", 2))
}

func TestGuardMakesKubectlWaitInACephRoll(t *testing.T) {
	prereq.Program(t, "ceph-osd", cluster.InstallHint)
	// A machine that is busy with Ceph needs a longer Lease.
	r := newGuardedRig(t, "--storage", "ceph", "--nodes", "3", "--apps", "1", "--time-scale", "10", "--operator-arg=--lease-duration=20s")
	v := r.drainUnderGuard(t, "kubectl", 3)
	wantAllReplaced(t, v, 3)
	for _, name := range []string{"lost-objects", "live-reads", "monitor-quorum", "redundancy", "offline-zones"} {
		if v.Check(name).Count == 0 {
			t.Errorf("the check %s looked at nothing", name)
		}
	}
}
