//go:build real

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/machine"
	"github.com/replank/replank/test/harness"
)

// newStackedRig has real kubelets, of which the first so many run the API server's etcd.
func newStackedRig(t *testing.T, members string, flags ...string) rig {
	t.Helper()
	return newRealRig(t, append([]string{"--cloud", "none", "--boot", "2s", "--control-plane", members}, flags...)...)
}

// stopRealNodes starts `reboot` or `maintain`, with no canary and no settling time.
func (r rig) stopRealNodes(t *testing.T, command string, flags ...string) *harness.Process {
	t.Helper()
	args := append([]string{command, "--yes", "--settle", "0", "--canary", "0", "--lease-duration", "4s"}, flags...)
	return harness.Start(t, r.Command(t, "replank", args...))
}

func stepsOfARealStop() []string {
	return []string{"Pending", "Preparing", "Draining", "Verifying", "Maintaining", "Recovering"}
}

func TestRealRebootKeepsEtcdsQuorumThroughKills(t *testing.T) {
	t.Parallel()
	r := newStackedRig(t, "3", "--nodes", "4")
	r.start(t, "install", "--crds").MustExit(t, 0)
	due := []string{"node-1", "node-2", "node-3"}
	for _, node := range due {
		r.Fault(t, "reboot-required", node)
	}

	t.Log("The nodes with the sentinel file reboot one at a time, although the limit allows all three.")
	r.killAtEachStep(t, func(flag string) *harness.Process {
		return r.stopRealNodes(t, "reboot", "--max-unavailable", "3", flag)
	}, stepsOfARealStop()...).MustExit(t, 0, "3 of 3 rebooted")
	v := r.MustVerify(t, "--max-unavailable", "1")
	r.MustRebootOnce(t, v, due...)
	if v.Check("etcd-quorum").Count == 0 {
		t.Error("etcd was never asked for its quorum")
	}
	r.stopRealNodes(t, "reboot").MustExit(t, 0, "No node asks for a reboot")

	t.Log("Only etcd itself knows of a member that has no Node.")
	r.start(t, "can-stop", "node-1").MustExit(t, 0)
	r.start(t, "can-stop", "node-1", "node-2").MustExit(t, 3, "etcd")
	const pki = "/etc/kubernetes/pki/etcd/"
	harness.Eventually(t, "etcd to take a learner", func(context.Context) (bool, error) {
		return harness.Run(t, r.Command(t, "kubectl", "exec", "-n", "kube-system", "etcd-node-1", "--", "etcdctl", "--cacert", pki+"ca.crt", "--cert", pki+"peer.crt",
			"--key", pki+"peer.key", "member", "add", "lost", "--learner", "--peer-urls", "https://127.0.0.1:2390")).Code == 0, nil
	})
	r.start(t, "can-stop", "node-1").MustExit(t, 3, "has no Node")
	r.start(t, "can-stop", "node-4").MustExit(t, 0)

	t.Log("Two members that go down together take the API away, and the verdict says so.")
	r.Fault(t, "kill-node", "node-1")
	r.Fault(t, "kill-node", "node-2")
	write := func() bool {
		return harness.Run(t, r.Command(t, "kubectl", "--request-timeout=3s", "create", "deployment", "proof", "--image=none", "--replicas=0")).Code == 0
	}
	if write() {
		t.Error("the API server stored an object without etcd's quorum")
	}
	r.Fault(t, "revive-node", "node-1")
	r.Fault(t, "revive-node", "node-2")
	r.awaitAPI(t)
	if lost := r.Verify(t).Check("etcd-quorum").Violations; len(lost) != 1 || !strings.Contains(lost[0], "node-1 and node-2") {
		t.Errorf("etcd-quorum has the violations %q, want one", lost)
	}
}

func (r rig) awaitAPI(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the API server to be ready", func(context.Context) (bool, error) {
		return harness.Run(t, r.Command(t, "kubectl", "--request-timeout=3s", "get", "--raw", "/readyz")).Code == 0, nil
	})
}

func TestRealUpgradeJobTakesTheControlPlaneFirstThroughKills(t *testing.T) {
	t.Parallel()
	r := newStackedRig(t, "3", "--nodes", "4")
	r.start(t, "install", "--crds").MustExit(t, 0)
	version := r.Nodes(t)[0].Status.NodeInfo.KubeletVersion + machine.UpgradedBuild
	job := []string{"--job-image", machine.UpgradeImage, "--expect-version", version, "--max-unavailable", "4"}

	t.Log("A job that fails halts the roll with its output.")
	r.stopRealNodes(t, "maintain", append(job, "--", "downgrade")...).MustExit(t, 3, "unknown command 'downgrade'")
	r.start(t, "abort").MustExit(t, 0)

	r.killAtEachStep(t, func(flag string) *harness.Process {
		return r.stopRealNodes(t, "maintain", append(job, flag, "--", "upgrade")...)
	}, stepsOfARealStop()...).MustExit(t, 0, "4 of 4 maintained")
	if v := r.MustVerify(t, "--max-unavailable", "1"); len(v.Facts.Reboots) > 0 {
		t.Errorf("the upgrade rebooted %v", v.Facts.Reboots)
	}
	for _, node := range r.Nodes(t) {
		if got := node.Status.NodeInfo.KubeletVersion; got != version {
			t.Errorf("node %s runs %s, want %s", node.Name, got, version)
		}
	}
	done := r.rollState(t).replacements
	at := func(r v1alpha1.NodeReplacement, phase v1alpha1.ReplacementPhase) v1alpha1.Step {
		return r.Status.Steps[slices.IndexFunc(r.Status.Steps, func(s v1alpha1.Step) bool { return s.Phase == phase })]
	}
	slices.SortFunc(done, func(a, b v1alpha1.NodeReplacement) int {
		return at(a, v1alpha1.Maintaining).At.Compare(at(b, v1alpha1.Maintaining).At.Time)
	})
	if last := done[len(done)-1].Spec.Node; last != "node-4" {
		t.Errorf("%s was upgraded after the worker", last)
	}
}

func TestRealRebootOutlastsTheOnlyAPIServer(t *testing.T) {
	t.Parallel()
	harness.Helm(t) // skips before the sandbox starts
	r := newStackedRig(t, "1", "--workloads", "databases", "--image", harness.Image(t))
	r.start(t, "install", "--crds").MustExit(t, 0)
	claims := func() string {
		return r.Kubectl(t, "get", "pvc", "-n", "databases", "-o", "jsonpath={.items[*].spec.volumeName}")
	}
	before := claims()

	t.Log("The command goes on by itself, and the databases return to their local volumes with every write.")
	r.stopRealNodes(t, "reboot", "--all").MustExit(t, 0, "the Kubernetes API is away while node node-1 is down", "3 of 3 rebooted")
	r.MustRebootOnce(t, r.MustVerify(t, "--max-unavailable", "1"))
	if after := claims(); after != before {
		t.Errorf("the databases had the volumes %s, and now have %s", before, after)
	}

	t.Log("So does the operator, in its own pods. The person may not take the Lease.")
	if err := r.Client.Create(t.Context(), harness.Plain(t, "replank.yaml").Of("Namespace")[0]); err != nil {
		t.Fatal(err)
	}
	r.installChart(t, "--set", "nodePods.enabled=true")
	r.leaderPod(t)
	r.Reset(t)
	r.personWithRole(t, "replank-operator")(t, "reboot", "--node", "node-1", "--yes", "--settle", "0").MustExit(t, 0, "1 of 1 rebooted")
	r.MustRebootOnce(t, r.MustVerify(t), "node-1")
}
