//go:build matrix

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replank/replank/internal/sandbox/verdict"
)

// rebootStorageNodes reboots every node, and wants each rebooted once, with the given checks of `verify` made.
func (r rig) rebootStorageNodes(t *testing.T, width string, checks ...string) verdict.Verdict {
	t.Helper()
	r.start(t, "reboot", "--all", "--yes", "--settle", "0", "--canary", "0", "--max-unavailable", width).MustExit(t, 0)
	v := r.MustVerify(t)
	r.MustRebootOnce(t, v)
	for _, name := range checks {
		if !slices.ContainsFunc(v.Checks, func(c verdict.Check) bool { return c.Name == name && c.Count > 0 }) {
			t.Errorf("verify did not check %s", name)
		}
	}
	return v
}

func TestPortworxNodesRebootInTurnAndNoReplicaIsMoved(t *testing.T) {
	for _, system := range []string{"portworx", "portworx-local"} {
		t.Run(system, func(t *testing.T) {
			r := newRig(t, "--cloud", "none", "--storage", system, "--nodes", "4", "--time-scale", "60")
			options := func(args ...string) string {
				pxctl := []string{"-n", "portworx", "exec", "portworx-" + r.nodeNames(t)[0], "--", "/opt/pwx/bin/pxctl", "cluster", "options"}
				return r.Kubectl(t, append(pxctl, args...)...)
			}
			// That is a second here, which every reboot outlasts.
			options("update", "--repl-move-timeout", "1")
			before := options("list")
			r.rebootStorageNodes(t, "2", "no-rebuild", "portworx-quorums")
			if after := options("list"); after != before {
				t.Errorf("the options are\n%s\nand were\n%s", after, before)
			}
		})
	}
}

func TestMayastorNodesRebootWithTheirEtcdAndNoReplicaIsReplaced(t *testing.T) {
	r := newRig(t, "--cloud", "none", "--storage", "mayastor", "--nodes", "4")
	// Such an etcd could take no new member, which has no bearing on a reboot.
	r.Kubectl(t, "-n", "mayastor", "set", "env", "statefulset/mayastor-etcd", "ETCD_INITIAL_CLUSTER_STATE=new")
	r.Kubectl(t, "-n", "mayastor", "rollout", "status", "statefulset/mayastor-etcd")
	// The REST API has nowhere else to go, and so is down with that node.
	pin := `{"spec":{"template":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"` + r.nodeNames(t)[0] + `"}}}}}`
	r.Kubectl(t, "-n", "mayastor", "patch", "deployment/mayastor-api-rest", "-p", pin)
	r.Kubectl(t, "-n", "mayastor", "rollout", "status", "deployment/mayastor-api-rest")
	r.rebootStorageNodes(t, "1", "no-rebuild", "bundled-quorums")
}

func TestCStorZonesRebootTogetherUnderOverlappingBudgets(t *testing.T) {
	r := newRig(t, "--cloud", "none", "--storage", "cstor", "--nodes", "5")
	if budgets := strings.Fields(r.Kubectl(t, "-n", "openebs", "get", "pdb", "-o", "name")); len(budgets) < 2 {
		t.Fatalf("the budgets are %q, want several, which overlap on five pools", budgets)
	}
	v := r.rebootStorageNodes(t, "2", "no-rebuild", "offline-zones")
	if !slices.ContainsFunc(v.Facts.Reboots, func(a verdict.Reboot) bool {
		return slices.ContainsFunc(v.Facts.Reboots, func(b verdict.Reboot) bool {
			return a.Node != b.Node && a.Zone == b.Zone && a.At.Sub(b.At).Abs() < time.Minute
		})
	}) {
		t.Errorf("no two nodes of a zone went together: %+v", v.Facts.Reboots)
	}
}

func TestZFSNodeIsBackOnlyOnceItsPoolIsImportedAgain(t *testing.T) {
	r := newZFSRig(t, "2", "--cloud", "none")
	r.rebootStorageNodes(t, "1", "volume-files")
	nodes, boots := strings.Fields(r.zfsField(t, ".status.node")), strings.Fields(r.zfsField(t, ".status.bootID"))
	if want := []string{r.BootID(t, nodes[0]), r.BootID(t, nodes[1])}; !slices.Equal(boots, want) {
		t.Errorf("the pools were last seen in the boots %q, want %q", boots, want)
	}
}

func TestHoldForRemovalMovesTheReplicasOffAndItsReleaseLeavesNothing(t *testing.T) {
	for _, system := range []string{"mayastor", "cstor"} {
		t.Run(system, func(t *testing.T) {
			r := newRig(t, "--cloud", "none", "--storage", system, "--nodes", "4", "--zones", "1", "--time-scale", "60")
			node := r.nodeNames(t)[0]
			r.start(t, "can-remove", node).MustExit(t, 3)
			r.start(t, "hold", node, "--remove", "--yes", "--settle", "0", "--lease-duration", "4s").MustExit(t, 0)
			r.start(t, "release", node, "--lease-duration", "4s").MustExit(t, 0)
			r.MustVerify(t)
		})
	}
}
