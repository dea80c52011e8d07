//go:build matrix

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/verdict"
	"github.com/replank/replank/test/harness"
)

func TestCephKeepsServingWhileItsNodesRebootAZoneAtATime(t *testing.T) {
	r := newCephRig(t, "ceph", "--cloud", "none", "--boot", "10s")
	r.dropToolbox(t)
	// Rook's own noout then ends before a node is back.
	r.patchCephCluster(t, `{"spec":{"disruptionManagement":{"osdMaintenanceTimeout":1}}}`)
	p := r.rebootCeph(t, "--max-unavailable", "3")
	r.await(t, p, milestone{"a reboot in the second zone", func(j rollState) bool { return j.roll.Status.Done >= 3 && j.in(v1alpha1.Maintaining) != nil }})
	p.Kill(t)
	v := r.finishCephReboots(t, p.Again(t), 9, "--max-unavailable", "3")
	if !slices.ContainsFunc(v.Facts.Reboots, func(reboot verdict.Reboot) bool { return len(reboot.AlsoDown) > 0 }) {
		t.Errorf("no two nodes were down together: %+v", v.Facts.Reboots)
	}
}

// Each node has a monitor, which waits for it. Its OSD moves beside another copy, and must move back.
func TestCephOnPortableDisksRebootsThreeNodesOfOneZone(t *testing.T) {
	r := newCephRig(t, "ceph-portable", "--cloud", "none", "--nodes", "3", "--zones", "1")
	r.start(t, "can-stop", "node-1").MustExit(t, 0)
	r.start(t, "can-stop", "node-1", "node-2").MustExit(t, 3, "ceph/rook-ceph")
	r.finishCephReboots(t, r.rebootCeph(t), 3, "--max-unavailable", "1")
}

// The steps share one cluster, which is slow to start. Rook sets no flag in it.
func TestCephRebuildsNothingForAHeldNodeAndDoesForAPlainDrain(t *testing.T) {
	r := newCephRig(t, "ceph", "--cloud", "none", "--nodes", "4", "--zones", "1", "--boot", "20s")
	r.patchCephCluster(t, `{"spec":{"disruptionManagement":{"managePodBudgets":false}}}`)
	r.Kubectl(t, "-n", "rook-ceph", "delete", "pdb", "rook-ceph-osd", "rook-ceph-mon-pdb")
	monitors := strings.Fields(r.Kubectl(t, "-n", "rook-ceph", "get", "pods", "-l", "app=rook-ceph-mon", "-o", "jsonpath={.items[*].spec.nodeName}"))
	first, second := monitors[0], monitors[1]
	r.start(t, "can-stop", first).MustExit(t, 0)
	r.start(t, "can-stop", first, second).MustExit(t, 3, "ceph/rook-ceph")

	r.start(t, "hold", first, "--yes", "--settle", "0").MustExit(t, 0)
	r.start(t, "can-stop", second).MustExit(t, 3, first)
	r.Reboot(t, first)
	r.start(t, "release", first).MustExit(t, 0)
	r.wantCephRebooted(t, r.MustVerify(t, "--max-unavailable", "1"))

	r.start(t, "hold", second, "--remove", "--yes", "--settle", "0").MustExit(t, 0)
	if empty := r.osdsWithoutWeight(t); empty != 1 || !r.cephClean(t) {
		t.Errorf("the node is held for removal with %d OSDs emptied, want 1 and clean placement groups", empty)
	}
	r.start(t, "release", second).MustExit(t, 0)
	r.MustVerify(t, "--max-unavailable", "1")

	harness.Eventually(t, "every placement group to be clean", func(context.Context) (bool, error) { return r.cephClean(t), nil })
	r.Kubectl(t, "drain", first, "--ignore-daemonsets", "--delete-emptydir-data")
	harness.Eventually(t, "an OSD to be marked out, and a monitor to be replaced", func(context.Context) (bool, error) {
		var stat struct {
			In int `json:"num_in_osds"`
		}
		r.ceph(t, &stat, "osd", "stat")
		pinned := r.Kubectl(t, "-n", "rook-ceph", "get", "deployments", "-l", "app=rook-ceph-mon", "-o", "jsonpath={..nodeSelector}")
		var monMap struct{ Mons []any }
		r.ceph(t, &monMap, "mon", "dump")
		return stat.In == 3 && !strings.Contains(pinned, first) && len(monMap.Mons) == 3, nil
	})
	r.Reboot(t, first)
	violations := strings.Join(r.Verify(t).Check("no-rebuild").Violations, "\n")
	if !strings.Contains(violations, "Ceph marked osd.") || !strings.Contains(violations, "Rook replaced mon.") {
		t.Errorf("a reboot without a hold-off gave the violations %q, want an OSD marked out and a monitor replaced", violations)
	}
}

func (r rig) osdsWithoutWeight(t *testing.T) (n int) {
	t.Helper()
	for _, osd := range r.osds(t) {
		if osd.Weight == 0 {
			n++
		}
	}
	return n
}

func (r rig) patchCephCluster(t *testing.T, patch string) {
	t.Helper()
	r.Kubectl(t, "-n", "rook-ceph", "patch", "cephcluster", "rook-ceph", "--type=merge", "-p", patch)
}

// rebootCeph reboots every node, with only the rights that the chart gives.
func (r rig) rebootCeph(t *testing.T, flags ...string) *harness.Process {
	t.Helper()
	r.Deploy(t, "nodePods.enabled=true")
	args := append([]string{"reboot", "--all", "--yes", "--settle", "0", "--canary", "0", "--lease-duration", "15s"}, flags...)
	return harness.Start(t, r.AsOperator(t, args...)).WantNoRefusal(t)
}

// finishCephReboots waits for the roll to reboot that many nodes, with a new timeout for each step.
func (r rig) finishCephReboots(t *testing.T, p *harness.Process, nodes int, terms ...string) verdict.Verdict {
	t.Helper()
	r.awaitDone(t, p, nodes)
	p.MustExit(t, 0)
	v := r.MustVerify(t, terms...)
	r.MustRebootOnce(t, v)
	r.wantCephRebooted(t, v)
	return v
}

func (r rig) wantCephRebooted(t *testing.T, v verdict.Verdict) {
	t.Helper()
	for _, name := range []string{"lost-objects", "live-reads", "failed-reads", "no-rebuild", "monitor-quorum", "offline-zones"} {
		if v.Check(name).Count == 0 {
			t.Errorf("the check %s looked at nothing", name)
		}
	}
	t.Logf("%d objects read back, after %d reads during the reboots", v.Check("lost-objects").Count, v.Check("failed-reads").Count)
}
