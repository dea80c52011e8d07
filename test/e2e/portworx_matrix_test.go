//go:build matrix

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/test/harness"
)

func TestPortworxLocalDrivesAreEmptiedAndDecommissioned(t *testing.T) {
	r := newRig(t, "--storage", "portworx-local", "--nodes", "3", "--time-scale", "60")
	r.roll(t).MustExit(t, 0)
	r.wantRolled(t, 3, "--max-surge", "3")
}

func TestPortworxMachineStaysUntilItsKVDBMemberIsReplacedAndAnAbortStartsItAgain(t *testing.T) {
	r := newRig(t, "--storage", "portworx-local", "--nodes", "3")
	old := r.nodeNames(t)
	p := r.roll(t, "--node", old[0])
	r.await(t, p, milestone{"a wait for the KVDB", func(j rollState) bool {
		w := j.waitingFor("VolumeDegraded")
		return w != nil && r.Kubectl(t, "get", "nodes", "-l", "px/service=stop", "-o", "name") != ""
	}})
	p.Kill(t)
	r.start(t, "abort").MustExit(t, 0)
	for _, machine := range nodesOf(r.MustVerify(t).Facts.Deleted) {
		if machine == old[0] {
			t.Errorf("%s was deleted with its KVDB member", machine)
		}
	}
}

func TestPortworxKVDBMemberThatDroppedOffTheListCountsAsMissing(t *testing.T) {
	r := newRig(t, "--storage", "portworx", "--nodes", "6", "--time-scale", "60")
	members := strings.Fields(r.Kubectl(t, "-n", "portworx", "get", "pods", "-l", "kvdb=true", "-o", "jsonpath={.items[*].spec.nodeName}"))
	if len(members) != 3 {
		t.Fatalf("the KVDB runs on %q, want three nodes", members)
	}
	r.Fault(t, "no-kvdb-spare")
	r.Fault(t, "kill-node", members[0])
	awaitList := func() {
		t.Helper()
		harness.Eventually(t, "a list of two members, both healthy", func(context.Context) (bool, error) {
			list := r.Kubectl(t, "-n", "portworx", "exec", "portworx-"+members[1], "--", "/opt/pwx/bin/pxctl", "-j", "service", "kvdb", "members")
			return strings.Count(list, `"IsHealthy":true`) == 2 && strings.Count(list, "IsHealthy") == 2, nil
		})
	}
	awaitList()
	// With the node back, the short list is all that is wrong.
	r.Fault(t, "revive-node", members[0])
	flags := []string{"--node", members[1], "--max-surge", "0", "--max-unavailable", "1"}
	harness.Eventually(t, "the KVDB alone to block the plan", func(context.Context) (bool, error) {
		plan := harness.Run(t, r.Command(t, "replank", append([]string{"plan", "workers"}, flags...)...))
		return plan.Code == 3 && strings.Contains(plan.Stdout, "the internal KVDB has 2 of 3") && !strings.Contains(plan.Stdout, "cluster's quorum"), nil
	})
	awaitList()
	r.roll(t, flags...).MustExit(t, 3)
	if deleted := r.Verify(t).Facts.Deleted; len(deleted) > 0 {
		t.Fatalf("%v was deleted while the KVDB lacked a member", deleted)
	}

	r.Fault(t, "heal")
	harness.Eventually(t, "the plan to clear", func(context.Context) (bool, error) {
		return harness.Run(t, r.Command(t, "replank", append([]string{"plan", "workers"}, flags...)...)).Code == 0, nil
	})
	r.roll(t, flags...).MustExit(t, 0)
	if deleted := r.MustVerify(t).Facts.Deleted; len(deleted) != 1 {
		t.Errorf("%v were deleted, want one machine", deleted)
	}
}

func TestDeadPortworxNodeIsRebuiltOnItsSuccessor(t *testing.T) {
	replaceDeadStorageNode(t, "portworx-local")
}

func TestPortworxNodeWithAKVDBMemberIsHeldForItsRemovalAndGivenBack(t *testing.T) {
	r := newRig(t, "--storage", "portworx-local", "--nodes", "6", "--time-scale", "60")
	members := func() []string {
		return strings.Fields(r.Kubectl(t, "-n", "portworx", "get", "pods", "-l", "kvdb=true", "-o", "jsonpath={.items[*].spec.nodeName}"))
	}
	node := members()[0]
	r.start(t, "hold", node, "--remove", "--yes", "--settle", "0").MustExit(t, 0)
	if now := members(); len(now) != 3 || slices.Contains(now, node) {
		t.Errorf("while %s is held, the KVDB runs on %q", node, now)
	}
	r.start(t, "can-remove", node).MustExit(t, 0)
	r.start(t, "release", node).MustExit(t, 0)
	r.MustVerify(t)
}

func TestGuardMakesKubectlDrainsWaitForPortworxsKVDB(t *testing.T) {
	r := newGuardedRig(t, "--storage", "portworx-local", "--nodes", "3", "--apps", "1", "--time-scale", "60")
	wantAllReplaced(t, r.drainUnderGuard(t, "kubectl", 3), 3)
}

func TestPortworxPoolWithLocalDrivesShrinks(t *testing.T) {
	r := newRig(t, "--storage", "portworx-local", "--nodes", "6", "--time-scale", "60")
	harness.MustRun(t, r.Command(t, "replank", "install", "--crds"))
	r.start(t, "operator")
	r.declarePool(t, "workers", "size: 3", fastPolicy)
	r.awaitPool(t, "workers", v1alpha1.ConditionReady, "Updated")
	if deleted := r.MustVerify(t, "--resized").Facts.Deleted; len(deleted) != 3 {
		t.Errorf("%v were deleted, want three machines", deleted)
	}
}
