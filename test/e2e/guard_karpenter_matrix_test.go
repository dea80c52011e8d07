//go:build matrix

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/session"
	"github.com/replank/replank/test/harness"
)

// karpenterFlags give each of three zones one node, so that no replica can move until its node has a successor.
// The NodePool's terminationGracePeriod comes to one minute.
func karpenterFlags(t *testing.T) []string {
	t.Helper()
	if !testing.Short() {
		harness.Karpenter(t)
	}
	return []string{"--cloud", "karpenter", "--storage", "longhorn", "--nodes", "3", "--apps", "1", "--time-scale", "10", "--boot", "1s", "--pod-start", "200ms"}
}

// driftKarpenter outdates every node, and returns a function that waits until some number of them are gone.
func (r rig) driftKarpenter(t *testing.T) (awaitGone func(count int)) {
	t.Helper()
	t.Cleanup(func() {
		if log, err := os.ReadFile(session.Dir(r.Dir).State("karpenter.log")); err == nil && t.Failed() {
			t.Logf("the end of Karpenter's log:\n%s", log[max(len(log)-16384, 0):])
		}
	})
	old := r.Nodes(t)
	r.Fault(t, "drift")
	return func(count int) {
		t.Helper()
		harness.Eventually(t, fmt.Sprintf("Karpenter to remove %d nodes", count), func(context.Context) (bool, error) {
			now := r.Nodes(t)
			gone := slices.DeleteFunc(slices.Clone(old), func(o corev1.Node) bool {
				return slices.ContainsFunc(now, func(n corev1.Node) bool { return n.UID == o.UID })
			})
			return len(gone) >= count, nil
		})
	}
}

func TestKarpenterDriftLosesCopiesWithoutTheGuard(t *testing.T) {
	r := rig{harness.Up(t, karpenterFlags(t)...)}
	awaitGone := r.driftKarpenter(t)
	for count := 1; count <= 3; count++ {
		awaitGone(count)
	}
	v := r.Verify(t)
	if v.Passed || len(v.Check("redundancy").Violations) == 0 {
		t.Errorf("no volume was left short of copies; the violations are %q", v.Violations())
	}
}

func TestGuardMakesKarpenterDriftWaitInEachZone(t *testing.T) {
	r := newGuardedRig(t, karpenterFlags(t)...)
	page := harness.MustRun(t, r.Command(t, "replank", "inventory")).Stdout
	for _, want := range []string{"NodePool workers has expireAfter: 720h", "NodePool workers has terminationGracePeriod: 60s"} {
		if !strings.Contains(page, want) {
			t.Errorf("the inventory lacks %q:\n%s", want, page)
		}
	}
	awaitGone := r.driftKarpenter(t)
	awaitGone(1)
	harness.Eventually(t, "the second node's data to begin to move", func(context.Context) (bool, error) {
		return slices.ContainsFunc(r.listRolls(t).replacements.Items, func(rep v1alpha1.NodeReplacement) bool { return rep.Status.Phase == v1alpha1.Copying }), nil
	})
	r.Fault(t, "kill-guard-leader")
	r.wantDriftToPass(t, awaitGone)
}

// Portworx's own pods let Karpenter go ahead, so only the shields keep it from consolidating the nodes.
func TestGuardKeepsKarpenterFromConsolidatingPortworx(t *testing.T) {
	r := newGuardedRig(t, append(karpenterFlags(t), "--storage", "portworx-local")...)
	r.Kubectl(t, "patch", "nodepool", "workers", "--type=merge", "-p", `{"spec": {"disruption": {"consolidateAfter": "0s"}}}`)
	harness.Eventually(t, "Karpenter to pass over each node for its shield", func(context.Context) (bool, error) {
		events := r.Kubectl(t, "get", "events", "--field-selector", "reason=DisruptionBlocked,involvedObject.kind=Node", "-o", "jsonpath={.items[*].message}")
		return strings.Count(events, "karpenter.sh/do-not-disrupt") >= 3, nil
	})
	nodes := r.Nodes(t)
	if len(nodes) != 3 || slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.DeletionTimestamp != nil || len(n.Spec.Taints) > 0 }) {
		t.Errorf("Karpenter has disrupted a node:\n%s", r.Kubectl(t, "get", "nodes,nodeclaims"))
	}
}

func TestGuardMakesKarpenterDriftWaitForPortworxsKVDB(t *testing.T) {
	r := newGuardedRig(t, append(karpenterFlags(t), "--storage", "portworx-local")...)
	r.wantDriftToPass(t, r.driftKarpenter(t))
}

func TestGuardHoldsKarpenterDriftAtThePoolsLimit(t *testing.T) {
	r := newGuardedRig(t, karpenterFlags(t)...)
	r.Kubectl(t, "patch", "nodepool", "workers", "--type=merge", "-p", `{"spec": {"limits": {"cpu": "48"}}}`)
	awaitGone := r.driftKarpenter(t)
	harness.Eventually(t, "a hold to wait for room", func(context.Context) (bool, error) {
		return strings.Contains(r.Kubectl(t, "get", "nodeholds", "-o", "jsonpath={.items[*].status.wait.reason}"), string(v1alpha1.ReasonNoRoomForCopies)), nil
	})
	why := r.Kubectl(t, "get", "events", "--field-selector", "reason=GuardDriftWaits", "-o", "jsonpath={.items[*].message}")
	if nodes := len(r.Nodes(t)); nodes != 3 || !strings.Contains(why, "is at its limit of cpu") {
		t.Errorf("there are %d nodes, and the Events say: %s", nodes, why)
	}
	r.Kubectl(t, "patch", "nodepool", "workers", "--type=merge", "-p", `{"spec": {"limits": {"cpu": "64"}}}`)
	r.wantDriftToPass(t, awaitGone)
}

func (r rig) wantDriftToPass(t *testing.T, awaitGone func(int)) {
	t.Helper()
	for count := 1; count <= 3; count++ {
		awaitGone(count)
	}
	harness.Eventually(t, "the last successor to become an ordinary node", func(context.Context) (bool, error) {
		return !strings.Contains(r.Kubectl(t, "get", "nodes,nodeclaims", "-o", "jsonpath={.items[*].metadata.annotations}"), "replank.dev/successor-of"), nil
	})
	v := r.MustVerify(t)
	wantAllReplaced(t, v, 3)
	if checked := v.Check("node-residue").Count; checked != 3 {
		t.Errorf("the verdict looked at %d nodes for residue, not 3", checked)
	}
	r.wantNoBypass(t)
}
