package e2e

import (
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/inventory"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/test/harness"
)

// inProcess runs a command that holds the Lease itself, and gives it up soon if it is killed.
func (r rig) inProcess(t *testing.T, command string, args ...string) *harness.Process {
	t.Helper()
	return harness.Start(t, r.Command(t, "replank", append([]string{command, "--lease-duration", "4s"}, args...)...))
}

func TestHoldStandsWithNoProcessUntilItIsReleased(t *testing.T) {
	t.Parallel()
	r := newBareRig(t, "--cloud", "none", "--storage", "longhorn", "--nodes", "3", "--apps", "1")
	cli := cliBed(r)

	cli.run(t, 0, "can-stop", "node-1")
	r.start(t, "can-stop", "node-1", "node-2").MustExit(t, 3, "not together with node-1")
	r.start(t, "can-remove", "node-1").MustExit(t, 3, "replank hold --remove node-1")
	r.inProcess(t, "hold", "node-1", "node-2", "--yes").MustExit(t, 3, "cannot be offline together", "Nothing was changed")
	if crds := r.Kubectl(t, "get", "crd/nodeholds.replank.dev", "--ignore-not-found"); crds != "" {
		t.Errorf("a refusal installed %s", crds)
	}

	r.inProcess(t, "hold", "node-1", "--yes", "--reason", "new DIMM", "--settle", "0").MustExit(t, 0, "safe to touch")
	holds := cliDecode[terminal.Listing](t, cli.run(t, 0, "list", "-o", "json")).Holds
	if len(holds) != 1 || holds[0].Phase != v1alpha1.HoldReady || holds[0].Reason != "new DIMM" || !r.Nodes(t)[0].Spec.Unschedulable {
		t.Errorf("list shows %+v, want one Ready hold of a cordoned node", holds)
	}
	r.start(t, "can-stop", "node-2").MustExit(t, 3, "replank release node-1")
	for _, node := range cliDecode[inventory.Inventory](t, cli.run(t, 0, "inventory", "-o", "json")).NodesWithoutMachine {
		if node.CanStop == nil || node.CanStop.Allowed != (node.Name == "node-1") {
			t.Errorf("inventory says of %s: %+v", node.Name, node.CanStop)
		}
	}
	cli.wantError(t, 1, "holds are left alone", "abort")
	cli.wantError(t, 1, "holds are left alone", "pause")
	r.inProcess(t, "hold", "node-1").MustExit(t, 0, "safe to touch")

	r.Reboot(t, "node-1")
	r.inProcess(t, "release", "node-1").MustExit(t, 0, "node-1 is released")
	cli.run(t, 0, "can-stop", "node-2")
	r.inProcess(t, "release", "node-1").MustExit(t, 0, "not held")
	r.MustVerify(t)
}
