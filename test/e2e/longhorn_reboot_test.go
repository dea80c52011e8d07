package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/internal/sandbox/verdict"
	"github.com/replank/replank/test/harness"
)

// newBareMetalRig has Longhorn and no cloud. Longhorn would rebuild a stopped node's replicas after three
// seconds, so any stop that does not hold that off shows.
func newBareMetalRig(t *testing.T, flags ...string) rig {
	t.Helper()
	return newRig(t, append([]string{"--cloud", "none", "--storage", "longhorn", "--time-scale", "200"}, flags...)...)
}

// startReboot has no canary and no settling time.
func (r rig) startReboot(t *testing.T, flags ...string) *harness.Process {
	t.Helper()
	return r.start(t, "reboot", append([]string{"--yes", "--settle", "0", "--canary", "0", "--lease-duration", "4s"}, flags...)...)
}

func (r rig) longhornReplicas(t *testing.T) []string {
	t.Helper()
	return slices.Sorted(slices.Values(strings.Fields(r.Kubectl(t, "get", "-n", "longhorn-system", "replicas.longhorn.io", "-o", "name"))))
}

// wantRebootedInPlace wants a pass, one reboot of each of the nodes or of all, and the same replicas as before.
func (r rig) wantRebootedInPlace(t *testing.T, replicas []string, nodes ...string) verdict.Verdict {
	t.Helper()
	v := r.MustVerify(t)
	r.MustRebootOnce(t, v, nodes...)
	for _, name := range []string{"drained-reboots", "offline-zones", "serving-copy", "no-rebuild"} {
		if v.Check(name).Count == 0 {
			t.Errorf("the check %s looked at nothing", name)
		}
	}
	if now := r.longhornReplicas(t); !slices.Equal(now, replicas) {
		t.Errorf("the replicas are %v, and were %v", now, replicas)
	}
	return v
}

func TestProductionClusterOnLonghornRebootsWithNoCloudAndRebuildsNothing(t *testing.T) {
	t.Parallel()
	r := newBareMetalRig(t, "--workloads", "production", "--nodes", "4", "--zones", "1", "--apps", "0")
	flags := []string{"--all", "--deregistration-delay", "1s", "--allow-namespace", "monitoring"}

	// Longhorn would start no instance manager on the node that somebody has cordoned.
	r.startReboot(t, flags...).MustExit(t, 3, "kubectl uncordon")
	r.Kubectl(t, "uncordon", "-l", "kubernetes.io/hostname")
	r.Reset(t)

	replicas := r.longhornReplicas(t)
	r.startReboot(t, flags...).MustExit(t, 0, "4 of 4 rebooted")
	r.wantRebootedInPlace(t, replicas)
}
