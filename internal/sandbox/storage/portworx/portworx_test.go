package portworx_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/portworx"
	"github.com/replank/replank/internal/sandbox/storage/rig/rigtest"
)

// pxctl runs a command on n3, and returns all that it printed.
func pxctl(b rigtest.Bed, command string) string {
	b.Helper()
	var out strings.Builder
	_, err := b.Model.(storage.Executor).Exec(b.Context(), storage.Command{
		Namespace: "portworx", Pod: "portworx-n3", Container: "portworx",
		Args: slices.Concat([]string{"/opt/pwx/bin/pxctl"}, strings.Fields(command)), Stdout: &out, Stderr: &out,
	})
	b.OK(err)
	return out.String()
}

func awaitCount(b rigtest.Bed, command, text string, n int) {
	b.Helper()
	b.Await(command+" to show "+text, func() bool { return strings.Count(pxctl(b, command), text) == n })
}

func TestCloudDrivesUnderUpstreamCRDs(t *testing.T) {
	b := rigtest.Start(t, portworx.Start,
		"portworx/crd-storageclusters.core.libopenstorage.org.yaml", "portworx/crd-storagenodes.core.libopenstorage.org.yaml")
	evict := func(name string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "portworx", Name: name}}
		return b.Client.SubResource("eviction").Create(t.Context(), pod, &policyv1.Eviction{})
	}

	t.Log("A dead KVDB member drops off the list, and the budgets close.")
	b.Delete("n1")
	awaitCount(b, "-j service kvdb members", "IsHealthy", 2)
	b.Await("the budgets to refuse", func() bool {
		var budgets policyv1.PodDisruptionBudgetList
		b.OK(b.Client.List(t.Context(), &budgets))
		return len(budgets.Items) == 2 && !slices.ContainsFunc(budgets.Items, func(p policyv1.PodDisruptionBudget) bool { return p.Status.DisruptionsAllowed > 0 })
	})
	if err := evict("portworx-kvdb-n2"); !apierrors.IsTooManyRequests(err) {
		t.Errorf("evicting a second KVDB pod: %v, want a refusal", err)
	}

	t.Log("A successor takes the free drives, and with them the identity.")
	b.Grow("a")
	awaitCount(b, "-j service kvdb members", `"IsHealthy":true`, 3)
	awaitCount(b, "-j volume list", `"clean"`, 6)
	awaitCount(b, "-j status", `"Status":2`, 3)
	b.WantTripped()

	t.Log("One that starts too early makes new drives, and the old ones are left over.")
	b.Grow("b")
	awaitCount(b, "-j status", `"Status":2`, 4)
	b.Delete("n2")
	b.WantTripped("residue")

	t.Log("A careless roll goes on to the next zone.")
	b.Delete("n3")
	b.WantTripped("residue", "portworx-quorums", "portworx-replicas")
}

func TestCarelessRollOnLocalDrivesLosesData(t *testing.T) {
	b := rigtest.Start(t, portworx.StartLocal)
	const first = "00000001-0000-4000-8000-706f72747778"
	if out := pxctl(b, "cluster delete "+first); !strings.Contains(out, "must be offline") {
		t.Errorf("decommissioning a node that is online printed %q", out)
	}
	if out := pxctl(b, "volume ha-update --repl 4 --node "+first+" 100000000000000004"); !strings.Contains(out, "1 to 3") {
		t.Errorf("a fourth replica printed %q", out)
	}
	b.WantTripped()
	b.Delete("n1")
	b.WantTripped("redundancy", "residue", "portworx-quorums")
	b.Delete("n2")
	b.WantTripped("redundancy", "residue", "lost-volumes", "offline-zones", "portworx-quorums", "portworx-replicas")
}

func TestRebootThatOutlastsTheMoveTimeoutRebuildsAndTwoAtOnceLoseQuorum(t *testing.T) {
	b := rigtest.Start(t, portworx.StartLocal)
	reboot := func() {
		b.Reboot("n1")
		awaitCount(b, "-j status", `"Status":2`, 2)
		awaitCount(b, "-j status", `"Status":2`, 3)
		awaitCount(b, "-j volume list", `"clean"`, 6)
		awaitCount(b, "-j service kvdb members", `"IsHealthy":true`, 3)
	}
	reboot()
	b.WantTripped()
	pxctl(b, "cluster options update --repl-move-timeout 1")
	reboot()
	b.WantTripped("no-rebuild")
	pxctl(b, "cluster options update --repl-move-timeout 0")
	b.Reboot("n2", "n3")
	b.WantTripped("no-rebuild", "residue", "offline-zones", "serving-copy", "portworx-quorums", "portworx-replicas")
}
