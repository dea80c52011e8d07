//go:build matrix

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/prereq"
)

func TestAWorkerPoolRebootsItsNodesUnasked(t *testing.T) {
	t.Parallel()
	r := newChartRig(t, "--cloud", "none", "--storage", "longhorn", "--nodes", "3")
	r.installChart(t)
	nodes := r.nodeNames(t)
	examples := filepath.Join(prereq.ModuleRoot(t), "examples")
	r.Kubectl(t, "apply", "--dry-run=server", "-f", filepath.Join(examples, "holds"), "-f", filepath.Join(examples, "patching", "reboots.yaml"))
	r.Fault(t, "reboot-required", nodes[0])
	r.Fault(t, "reboot-required", nodes[2])

	t.Log("apply labels the nodes, and leaves the reboots to the operator")
	file := filepath.Join(t.TempDir(), "pool.yaml")
	pool := workerPoolYAML("linux", "nodeSelector: {kubernetes.io/os: linux}", "labels: {team: shop}", "reboot: {period: 10s}", fastPolicy)
	if err := os.WriteFile(file, []byte("---\n"+pool), 0o600); err != nil {
		t.Fatal(err)
	}
	r.start(t, "diff", "-f", file).MustExit(t, 1, "has the operator reboot the nodes that ask for it")
	r.start(t, "apply", "-f", file, "--yes").MustExit(t, 0, "only while `replank operator` runs")
	r.awaitKeys(t, len(nodes), "team=shop")
	r.start(t, "diff", "-f", file).MustExit(t, 0)

	t.Log("without the chart's value, neither the pool nor a roll drains a node")
	harness.Start(t, r.Operator(t, "--lease-duration", "4s"))
	const value = "nodePods.enabled=true and nodePods.namespace=kube-system"
	if s := r.awaitPool(t, "linux", v1alpha1.ConditionStalled, "PodsRefused"); !strings.Contains(s.Wait.Remedy, value) {
		t.Errorf("the pool says %+v", s.Wait)
	}
	r.apply(t, "---\n"+`{apiVersion: replank.dev/v1alpha1, kind: NodeRoll, metadata: {name: by-hand}, spec: {pools: [nodes], targets: {all: true}, inPlace: {selector: "", reboot: {}}}}`)
	if w := r.await(t, nil, rollIs(v1alpha1.RollBlocked)).roll.Status.Wait; w.Reason != "PodsRefused" || !strings.Contains(w.Remedy, value) {
		t.Errorf("the roll says %+v", w)
	}
	r.wantCordonedNodes(t, "")
	r.Kubectl(t, "delete", "noderoll", "by-hand")

	rebooted := func(roll string, nodes ...string) {
		t.Helper()
		r.Kubectl(t, "wait", "noderoll/"+roll, "--for=create", "--timeout=5m")
		r.Kubectl(t, "wait", "noderoll/"+roll, "--for=condition=Ready", "--timeout=5m")
		r.awaitPool(t, "linux", v1alpha1.ConditionReady, "Updated")
		r.MustRebootOnce(t, r.Verify(t), nodes...)
	}
	t.Log("with it, the nodes that ask are rebooted, and a later one by a later roll")
	r.installChart(t, "--set", "nodePods.enabled=true")
	rebooted("linux-1", nodes[0], nodes[2])
	r.Fault(t, "reboot-required", nodes[1])
	rebooted("linux-2")
	r.start(t, "report", "linux-1").MustExit(t, 0, "Reboot of nodes in pool linux", "2 of 2 rebooted")

	t.Log("a deleted pool leaves no pod and no roll")
	r.Kubectl(t, "delete", "workerpool", "linux")
	harness.Eventually(t, "the pool's pods and rolls to go", func(context.Context) (bool, error) {
		return r.Kubectl(t, "get", "pods", "-A", "-l", v1alpha1.TaskLabel, "-o", "name")+r.Kubectl(t, "get", "noderolls", "-o", "name") == "", nil
	})
	r.MustVerify(t)
}
