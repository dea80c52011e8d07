//go:build matrix

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/verdict"
	"github.com/replank/replank/test/harness"
)

func (r rig) replenishmentWait(t *testing.T) string {
	t.Helper()
	return r.Kubectl(t, "get", "-n", "longhorn-system", "settings.longhorn.io/replica-replenishment-wait-interval", "-o", "jsonpath={.value}")
}

func (r rig) longhornReplicasOn(t *testing.T, node string) []string {
	t.Helper()
	return strings.Fields(r.Kubectl(t, "get", "-n", "longhorn-system", "replicas.longhorn.io", "-l", "longhornnode="+node, "-o", "name"))
}

// holdCommand starts hold or release.
func (r rig) holdCommand(t *testing.T, command string, args ...string) *harness.Process {
	t.Helper()
	if command == "hold" {
		args = append(args, "--yes", "--settle", "0")
	}
	return r.start(t, command, append(args, "--lease-duration", "4s")...)
}

func TestRebootOnLonghornKilledInEveryPhaseRebootsEachNodeOnce(t *testing.T) {
	t.Parallel()
	r := newBareMetalRig(t, "--nodes", "4", "--zones", "2")
	replicas := r.longhornReplicas(t)
	r.killAtEachStep(t, func(flag string) *harness.Process { return r.startReboot(t, "--all", flag) },
		"Preparing", "Draining", "Detaching", "Verifying", "Maintaining", "Recovering",
	).MustExit(t, 0, "Continuing roll nodes-1")
	r.wantRebootedInPlace(t, replicas)
	r.MustVerify(t, "--max-unavailable", "1")
}

func TestRebootTakesOnlyTheNodesThatHaveTheSentinelFile(t *testing.T) {
	t.Parallel()
	r := newBareMetalRig(t, "--nodes", "3")
	replicas := r.longhornReplicas(t)
	r.Fault(t, "reboot-required", "node-2")
	r.startReboot(t).MustExit(t, 0, "1 of 1 rebooted")
	r.startReboot(t).MustExit(t, 0, "No node asks for a reboot.")
	r.wantRebootedInPlace(t, replicas, "node-2")
}

func TestLonghornRebootsAZoneAtATime(t *testing.T) {
	t.Parallel()
	r := newBareMetalRig(t, "--nodes", "6", "--boot", "8s")
	replicas := r.longhornReplicas(t)
	r.startReboot(t, "--all", "--max-unavailable", "100%").MustExit(t, 0)
	v := r.wantRebootedInPlace(t, replicas)
	if !slices.ContainsFunc(v.Facts.Reboots, func(reboot verdict.Reboot) bool { return len(reboot.AlsoDown) == 1 }) {
		t.Errorf("no two nodes were down together: %+v", v.Facts.Reboots)
	}
}

func TestNodeThatStaysAwayHaltsTheRollAndHasLonghornsTimersRestored(t *testing.T) {
	t.Parallel()
	r := newBareMetalRig(t, "--nodes", "3")
	for _, node := range r.nodeNames(t) {
		r.Fault(t, "stay-down", node)
	}
	p := r.startReboot(t, "--all")
	r.await(t, p, waitsFor("NodeAway"))
	if wait := r.replenishmentWait(t); wait == "600" {
		t.Error("Longhorn's timer was not held off")
	}
	r.timeOut(t, p)
	if wait := r.replenishmentWait(t); wait != "600" {
		t.Errorf("the roll has halted, and Longhorn's timer is still %s", wait)
	}
	if reboots := r.facts(t).Reboots; len(reboots) != 1 {
		t.Errorf("want one reboot before the halt, got %+v", reboots)
	}

	r.Fault(t, "heal")
	r.start(t, "resume").MustExit(t, 0)
	r.MustRebootOnce(t, r.MustVerify(t))
}

const soleCopyInUse = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: single}, provisioner: driver.longhorn.io, parameters: {numberOfReplicas: "1"}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: single}
spec:
  selector: {matchLabels: {app: single}}
  template:
    metadata: {labels: {app: single}}
    spec: {containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: single, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestLonghornVolumeOfOneReplicaNeedsAConsentToItsOutageAndSurvivesIt(t *testing.T) {
	t.Parallel()
	r := newBareMetalRig(t, "--nodes", "3")
	r.apply(t, soleCopyInUse)
	r.Kubectl(t, "rollout", "status", "statefulset/single")
	volume := r.Kubectl(t, "get", "pvc/data-single-0", "-o", "jsonpath={.spec.volumeName}")
	node := r.Kubectl(t, "get", "-n", "longhorn-system", "replicas.longhorn.io", "-l", "longhornvolume="+volume, "-o", "jsonpath={.items[0].spec.nodeID}")
	replicas := r.longhornReplicas(t)

	r.startReboot(t, "--all").MustExit(t, 3, "--accept-outage "+node)
	r.startReboot(t, "--all", "--accept-outage", node).MustExit(t, 0)
	r.wantRebootedInPlace(t, replicas)
	if state := r.Kubectl(t, "get", "-n", "longhorn-system", "volumes.longhorn.io/"+volume, "-o", "jsonpath={.status.robustness}"); state != "healthy" {
		t.Errorf("the volume is %s", state)
	}
}

func TestHoldOnLonghornKeepsReplicasInPlaceUnlessTheNodeIsToBeRemoved(t *testing.T) {
	t.Parallel()
	r := newBareMetalRig(t, "--nodes", "4", "--zones", "1")
	replicas := r.longhornReplicas(t)
	r.holdCommand(t, "hold", "node-1").MustExit(t, 0)
	r.rebootFor(t, "screwdriver", "node-1")
	r.MustVerify(t)
	r.holdCommand(t, "release", "node-1").MustExit(t, 0)
	r.wantRebootedInPlace(t, replicas, "node-1")

	r.holdCommand(t, "hold", "node-2", "--remove").MustExit(t, 0)
	if left := r.longhornReplicasOn(t, "node-2"); len(left) > 0 {
		t.Errorf("the node is ready to be removed, and still has %v", left)
	}
	r.Fault(t, "delete-machine", "node-2")
	r.holdCommand(t, "release", "node-2").MustExit(t, 0)
	r.MustVerify(t)
	harness.Eventually(t, "Longhorn to forget the node", func(context.Context) (bool, error) {
		return r.Kubectl(t, "get", "-n", "longhorn-system", "nodes.longhorn.io/node-2", "--ignore-not-found") == "", nil
	})
}

func TestReplacingRollDeletesNothingOnLonghornWhileAHoldHasCopiesOffline(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--storage", "longhorn", "--nodes", "3", "--time-scale", "200")
	held := r.nodeNames(t)[0]
	r.holdCommand(t, "hold", held).MustExit(t, 0)

	p := r.roll(t)
	r.await(t, p, milestone{"the roll to wait for the hold", func(j rollState) bool {
		mentionsHeld := func(w *v1alpha1.Wait) bool {
			return w != nil && (hasReason(w, "VolumeDegraded") || strings.Contains(w.Message, held))
		}
		return j.roll.Spec.InPlace == nil && (mentionsHeld(j.roll.Status.Wait) ||
			slices.ContainsFunc(j.roll.Status.Pools, func(pool v1alpha1.PoolStatus) bool { return mentionsHeld(pool.Wait) }) ||
			j.find(func(rep *v1alpha1.NodeReplacement) bool { return mentionsHeld(rep.Status.Wait) }) != nil)
	}})
	if deleted := r.facts(t).Deleted; len(deleted) > 0 {
		t.Errorf("deleted %v while the hold stood", nodesOf(deleted))
	}
	r.holdCommand(t, "release", held).MustExit(t, 0)
	p.MustExit(t, 0)
	r.wantRolled(t, 3)
}
