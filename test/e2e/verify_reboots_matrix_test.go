//go:build matrix

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/internal/sandbox/verdict"
	"github.com/replank/replank/test/harness"
)

// wantTripped wants exactly the named checks to have found violations.
func wantTripped(t *testing.T, v verdict.Verdict, want ...string) {
	t.Helper()
	var got []string
	for _, c := range v.Checks {
		if len(c.Violations) > 0 {
			got = append(got, c.Name)
		}
	}
	if !slices.Equal(got, want) || v.Passed != (len(want) == 0) {
		t.Errorf("passed: %t, tripped: %v, want %v\n%s", v.Passed, got, want, strings.Join(v.Violations(), "\n"))
	}
}

// rebootFor reboots a node on behalf of a roll, and waits for its new boot id.
func (r rig) rebootFor(t *testing.T, roll, node string) {
	t.Helper()
	before := r.BootID(t, node)
	cmd := r.Command(t, "replank-sandbox", "fault", "--dir", r.Dir, "reboot-node", node)
	cmd.Env = append(cmd.Env, "REPLANK_ROLL="+roll)
	harness.MustRun(t, cmd)
	harness.Eventually(t, "a new boot id", func(context.Context) (bool, error) { return r.BootID(t, node) != before, nil })
}

func TestVerifyJudgesReboots(t *testing.T) {
	t.Parallel()
	r := newBareRig(t, "--cloud", "none", "--nodes", "3", "--apps", "1")
	for _, node := range r.Nodes(t) {
		if node.Spec.ProviderID != "" {
			t.Errorf("node %s has the provider id %s", node.Name, node.Spec.ProviderID)
		}
	}
	step := func(name string, run func(), want ...string) {
		r.Reset(t)
		run()
		t.Run(name, func(t *testing.T) { wantTripped(t, r.Verify(t), want...) })
	}
	drained := func(roll string, reboots int) func() {
		return func() {
			r.Kubectl(t, "drain", "--ignore-daemonsets", "node-1")
			for range reboots {
				r.rebootFor(t, roll, "node-1")
			}
			r.Kubectl(t, "uncordon", "node-1")
		}
	}
	step("a person's reboot", func() { r.Reboot(t, "node-1") })
	step("not drained", func() { r.rebootFor(t, "first", "node-2") }, "drained-reboots")
	step("drained", drained("second", 1))
	step("empty but not cordoned", func() { r.rebootFor(t, "third", "node-1") }, "drained-reboots")
	step("twice", drained("fourth", 2), "rebooted-once")
	step("a pod left behind", func() {
		r.apply(t, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "left"}, "spec": {"nodeName": "node-1", "hostPID": true, "restartPolicy": "Never",
			"containers": [{"name": "task", "image": "busybox", "securityContext": {"privileged": true}}]}}`)
	}, "node-residue")
}

func TestLoopThatWaitsOnlyForReadyTripsVerifyOnLonghorn(t *testing.T) {
	t.Parallel()
	r := rig{harness.Up(t, "--cloud", "none", "--storage", "longhorn", "--nodes", "3")}
	r.Roll(t, "careless-reboot", 1)
	v := r.Verify(t)
	r.MustRebootOnce(t, v)
	if len(v.Check("offline-zones").Violations) == 0 || len(v.Check("drained-reboots").Violations) > 0 {
		t.Errorf("want copies offline in two zones, on nodes that were drained. Got %q", v.Violations())
	}
}

func TestStopThatOutlastsLonghornsTimerTripsVerify(t *testing.T) {
	t.Parallel()
	r := newBareRig(t, "--cloud", "none", "--storage", "longhorn", "--nodes", "4", "--zones", "1", "--time-scale", "200")
	r.Kubectl(t, "drain", "--ignore-daemonsets", "node-1")
	r.rebootFor(t, "slow", "node-1")
	harness.Eventually(t, "a needless rebuild", func(context.Context) (bool, error) {
		return len(r.Verify(t).Check("no-rebuild").Violations) > 0, nil
	})
}
