//go:build matrix

package e2e

import (
	"context"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/test/harness"
)

func (r rig) declareNodeHold(t *testing.T, name, node string) {
	t.Helper()
	r.apply(t, fmt.Sprintf("---\n{apiVersion: replank.dev/v1alpha1, kind: NodeHold, metadata: {name: %s}, spec: {node: %s, reason: a new fan, policy: {settle: 0s}}}", name, node))
}

// awaitNodeHold waits until a hold is in a phase, and if a reason is given, waits for that.
func (r rig) awaitNodeHold(t *testing.T, name string, phase v1alpha1.HoldPhase, reason string) v1alpha1.NodeHoldStatus {
	t.Helper()
	var hold v1alpha1.NodeHold
	harness.Eventually(t, fmt.Sprintf("NodeHold %s to be %s %s", name, phase, reason), func(ctx context.Context) (bool, error) {
		hold = v1alpha1.NodeHold{}
		if err := r.Client.Get(ctx, client.ObjectKey{Name: name}, &hold); err != nil {
			return false, err
		}
		if hold.Status.Phase != phase || (reason != "" && !hasReason(hold.Status.Wait, reason)) {
			return false, fmt.Errorf("it is %s: %+v", hold.Status.Phase, hold.Status.Wait)
		}
		return true, nil
	})
	return hold.Status
}

func (r rig) wantCordonedNodes(t *testing.T, want string) {
	t.Helper()
	if got := r.Kubectl(t, "get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}"); got != want {
		t.Fatalf("%q is cordoned, want %q", got, want)
	}
}

func TestANodeHoldFromKubectlIsReadyUnsafeAndReleased(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--cloud", "none", "--storage", "longhorn", "--nodes", "3", "--apps", "1")
	nodes := r.nodeNames(t)
	r.Kubectl(t, "delete", "crd", "nodeholds.replank.dev")
	operator := r.start(t, "operator")

	t.Log("the operator runs without the CRD, and serves holds once it is there")
	r.declarePool(t, "all", "nodeSelector: {kubernetes.io/os: linux}")
	r.awaitKeys(t, len(nodes), "replank.dev/pool=all")
	r.start(t, "install", "--crds").MustExit(t, 0)
	r.declareNodeHold(t, "typo", "no-such-node")
	r.awaitNodeHold(t, "typo", v1alpha1.HoldBlocked, "UnknownNode")
	r.Kubectl(t, "delete", "nodehold", "typo")

	t.Log("a second hold of the node waits for the first")
	r.declareNodeHold(t, "first", nodes[0])
	r.Kubectl(t, "wait", "nodehold/first", "--for=condition=Ready", "--timeout=5m")
	r.wantCordonedNodes(t, nodes[0])
	r.declareNodeHold(t, "second", nodes[0])
	r.awaitNodeHold(t, "second", v1alpha1.HoldPending, "AwaitingTurn")

	t.Log("the hold is Unsafe while another node is down")
	r.Fault(t, "kill-node", nodes[1])
	r.awaitNodeHold(t, "first", v1alpha1.HoldUnsafe, "StorageWorsened")
	r.Fault(t, "revive-node", nodes[1])
	r.awaitNodeHold(t, "first", v1alpha1.HoldReady, "")

	t.Log("a hold stands with no process, even once it is deleted")
	operator.Kill(t)
	r.Kubectl(t, "delete", "nodehold", "first", "--cascade=orphan", "--wait=false")
	r.wantCordonedNodes(t, nodes[0])
	r.start(t, "operator")
	r.Kubectl(t, "wait", "nodehold/first", "--for=delete", "--timeout=5m")
	r.awaitNodeHold(t, "second", v1alpha1.HoldReady, "")

	t.Log("a deletion in the foreground returns once the node is back")
	r.Kubectl(t, "delete", "nodehold", "second", "--cascade=foreground", "--timeout=5m")
	r.wantCordonedNodes(t, "")

	t.Log("the roll of a released hold stays for its report")
	r.declareNodeHold(t, "third", nodes[2])
	roll := r.awaitNodeHold(t, "third", v1alpha1.HoldReady, "").Roll
	r.Reboot(t, nodes[2])
	r.Kubectl(t, "delete", "nodehold", "third", "--timeout=5m")
	r.wantCordonedNodes(t, "")
	r.start(t, "report", roll).MustExit(t, 0, "Released", "Hold of node "+nodes[2], "1 of 1 released")
	r.MustVerify(t)
}
