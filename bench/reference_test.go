package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/test/harness"
)

const referenceNodes, referencePairs = 30, 3

func upForReference(b *testing.B, flags ...string) *harness.Sandbox {
	return up(b, append(flags, "--nodes", fmt.Sprint(referenceNodes), "--zones", "3", "--apps", "30", "--replicas", "10", "--boot", "3s", "--pod-start", "1s")...)
}

// BenchmarkReference rolls the same cluster with at most six extra nodes: three times each with kubectl drain and
// with replank, and once with Karpenter.
func BenchmarkReference(b *testing.B) {
	var ratios []float64
	var ours []time.Duration
	movedTwice := 0
	for pair := range referencePairs {
		var theirs time.Duration
		once(b, fmt.Sprint("kubectl-", pair+1), func(b *testing.B) {
			s := upForReference(b)
			theirs = timeRoll(b, s, referenceNodes, func() { s.Roll(b, "kubectl", 6) }, "--max-surge", "6")
		})
		once(b, fmt.Sprint("replank-", pair+1), func(b *testing.B) {
			s := upForReference(b)
			took := timeRoll(b, s, referenceNodes, replank(b, s, "--max-surge", "6"), "--max-surge", "6")
			if ours, movedTwice = append(ours, took), movedTwice+s.Verify(b).Facts.PodsMovedTwice; theirs > 0 {
				ratios = append(ratios, took.Seconds()/theirs.Seconds())
			}
		})
	}
	var karpenter time.Duration
	once(b, "karpenter", func(b *testing.B) { karpenter = timeDrift(b) })
	if len(ratios) == referencePairs && karpenter > 0 {
		targets(b,
			target{"replank/kubectl", slices.Sorted(slices.Values(ratios))[referencePairs/2], 0.33},
			target{"replank/karpenter", quantile(ours, 0.5).Seconds() / karpenter.Seconds(), 0.35},
			target{"pods-moved-twice", float64(movedTwice), 0})
	}
}

// timeDrift returns how long real Karpenter takes to remove every node, with a disruption budget of six. It is not
// held to replank's limits: it makes no successor for a node whose pods fit elsewhere.
func timeDrift(b *testing.B) time.Duration {
	harness.Karpenter(b)
	s := upForReference(b, "--cloud", "karpenter")
	s.Kubectl(b, "patch", "nodepool", "workers", "--type=merge", "-p", `{"spec": {"disruption": {"budgets": [{"nodes": "6"}]}}}`)
	old := s.Nodes(b)
	began := time.Now()
	s.Fault(b, "drift")
	for _, node := range old {
		harness.Eventually(b, "Karpenter to remove node "+node.Name, func(context.Context) (bool, error) {
			return !slices.ContainsFunc(s.Nodes(b), func(n corev1.Node) bool { return n.UID == node.UID }), nil
		})
	}
	took := time.Since(began)
	b.ReportMetric(took.Seconds(), "s/roll")
	b.ReportMetric(float64(len(s.Nodes(b))), "nodes-after")
	b.ReportMetric(float64(s.Verify(b).Facts.PodsMovedTwice), "pods-moved-twice")
	return took
}
