package mayastor

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replank/replank/internal/storage"
)

func holdOff(d storage.Driver, ctx context.Context, node storage.Node) error {
	return d.(storage.RebuildDelayer).HoldOff(ctx, node)
}

func TestStopWaitsForTargetsOfOtherNodesToLeaveAndMovesNoReplica(t *testing.T) {
	m := newModel(t)
	m.repeatWrite(holdOff, false, "a")
	if a := m.read().Members["a"]; !a.NeedsHoldOff || a.MarkedMachine != "machine-a" || a.Evacuating {
		t.Errorf("while the target is on a, member = %+v", a)
	}
	if m.step(); m.read().Members["a"].NeedsHoldOff {
		t.Error("a is not prepared although its target has left")
	}
	m.repeatWrite(storage.Driver.Restore, true, "a")
	want := []string{"PUT nodes/a/cordon/replank", "PUT nodes/a/drain/replank-drain", "DELETE nodes/a/cordon/replank", "DELETE nodes/a/cordon/replank-drain"}
	if diff := cmp.Diff(want, m.writes); diff != "" || m.read().Members["a"].MarkedMachine != "" {
		t.Errorf("a is still marked, or the calls differ (-want +got):\n%s", diff)
	}
}

func TestTargetOfTheNodesOwnPodIsLeftToTheEviction(t *testing.T) {
	m := newModel(t)
	m.volumes[0].frontend = "a"
	m.repeatWrite(holdOff, true, "a")
	if diff := cmp.Diff([]string{"PUT nodes/a/cordon/replank"}, m.writes); diff != "" || m.read().Members["a"].NeedsHoldOff {
		t.Errorf("a is not prepared, or the calls differ (-want +got):\n%s", diff)
	}
}

func TestDetachedVolumeIsNotStuckOnANodeThatIsOnlyStopped(t *testing.T) {
	m := newModel(t)
	m.volumes[1].snapshots = 1
	m.kill("a")
	report, err := m.driver().Read(t.Context(), []string{"a"})
	if err != nil {
		t.Fatal(err)
	}
	if v := report.Volumes[1]; v.Stuck != "" || v.Copies[0] != (storage.Copy{Node: "a", Fate: storage.Moved}) || !report.Members["a"].RefusesOnlyRemoval {
		t.Errorf("report = %+v, want the replica listed as offline, and nothing that blocks a stop", report)
	}
}

func TestSoleReplicaIsUnusedOnlyWithoutATargetOrAPod(t *testing.T) {
	m := newModel(t)
	for _, v := range m.volumes {
		v.count, v.whole = 1, map[string]bool{"a": true}
	}
	if volumes := m.read().Volumes; volumes[0].Unused || !volumes[1].Unused {
		t.Errorf("volumes = %+v, want only the detached one Unused", volumes)
	}
	if m.PutPodWithClaim("idle"); m.read().Volumes[1].Unused {
		t.Error("a volume whose pod is moving is Unused")
	}
}
