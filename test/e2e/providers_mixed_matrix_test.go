//go:build matrix

package e2e

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/test/harness"
)

const karpenterNode = `
apiVersion: v1
kind: Node
metadata:
  name: ip-127-9-0-1.eu-central-1.compute.internal
  labels: {karpenter.sh/nodepool: default, topology.kubernetes.io/zone: eu-central-1a}
spec: {providerID: "aws:///eu-central-1a/i-0fedcba9876543210"}
`

func TestEKSWithKarpenterAndAGroupThatJoinsWhileTheOperatorRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--cloud", "eks", "--nodes", "2", "--zones", "1")
	r.apply(t, karpenterNode)
	r.start(t, "plan", "workers", "--all").MustExit(t, 0)
	r.start(t, "plan", "default").MustExit(t, 1, "Karpenter", "This cluster has: workers")
	r.start(t, "plan", "workers", "--node", "ip-127-9-0-1").MustExit(t, 1, "Karpenter")

	operator := r.start(t, "operator")
	harness.Eventually(t, "the operator to lead", func(context.Context) (bool, error) {
		return r.Kubectl(t, "get", "lease", "-n", "kube-system", "replank", "--ignore-not-found", "-o", "jsonpath={.spec.holderIdentity}") != "", nil
	})
	r.Fault(t, "self-managed-group")
	harness.Eventually(t, "the group's node", func(context.Context) (bool, error) {
		return slices.ContainsFunc(r.Nodes(t), func(node corev1.Node) bool {
			return node.Labels["eks.amazonaws.com/nodegroup"]+node.Labels["karpenter.sh/nodepool"] == "" && len(node.Spec.Taints) == 0
		}), nil
	})
	r.start(t, "inventory").MustExit(t, 0, "Pools on eks and asg", "Karpenter")
	r.apply(t, `{"apiVersion": "replank.dev/v1alpha1", "kind": "NodeRoll", "metadata": {"name": "both"},
		"spec": {"pools": ["legacy", "workers"], "targets": {"all": true}, "policy": {"canary": 0, "settle": "0s"}}}`)
	status := r.await(t, operator, rollIs(v1alpha1.RollSucceeded)).roll.Status
	if status.Done != 3 || status.Pools[0].Provider != "asg" || status.Pools[1].Provider != "eks" {
		t.Errorf("the roll ended as %+v", status)
	}
}
