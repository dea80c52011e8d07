package portworx

import (
	"strings"
	"testing"

	"github.com/replank/replank/internal/storage"
)

func (m *model) holdOff(name string) error {
	return m.driver().(storage.RebuildDelayer).HoldOff(m.t.Context(), storage.Node{Name: name, Machine: name})
}

func (m *model) restore(name string) error {
	return m.driver().Restore(m.t.Context(), storage.Node{Name: name, Machine: name})
}

func (m *model) wantTimeout(after string, err error, want string) {
	m.t.Helper()
	if err != nil || m.moveTimeout != want {
		m.t.Fatalf("after %s the timeout is %s, with error %v; want %s", after, m.moveTimeout, err, want)
	}
}

func TestMoveTimeoutIsOffUntilTheLastStoppedNodeIsBack(t *testing.T) {
	m := newModel(t, onLocal)
	m.moveTimeout = "30"
	m.wantTimeout("a is held off", m.holdOff("a"), "0")
	m.wantTimeout("b is held off", m.holdOff("b"), "0")
	if a := m.read().Members["a"]; a.NeedsHoldOff || a.MarkedMachine != "a" || a.Evacuating {
		t.Errorf("member = %+v, want it marked, held off and not evacuating", a)
	}
	m.wantTimeout("a is back", m.restore("a"), "0")
	m.wantTimeout("b is back", m.restore("b"), "30")
	m.want("volume shop/live", "a,b of 2")

	m.wantTimeout("a is held off again", m.holdOff("a"), "0")
	m.moveTimeout = "60"
	m.wantTimeout("somebody else's change", m.restore("a"), "60")
}

func TestMoveTimeoutSurvivesACallThatFailsHalfway(t *testing.T) {
	m := newModel(t, onCloud)
	m.refuseOptions = true
	if err := m.holdOff("a"); err == nil || !m.read().Members["a"].NeedsHoldOff {
		t.Fatalf("HoldOff = %v, want an error and the node not held off", err)
	}
	m.refuseOptions = false
	m.wantTimeout("the second try", m.holdOff("a"), "0")
	m.refuseOptions = true
	if err := m.restore("a"); err == nil || m.read().Members["a"].MarkedMachine == "" {
		t.Fatalf("Restore = %v, want an error and the mark kept", err)
	}
	m.refuseOptions = false
	m.wantTimeout("the second try", m.restore("a"), "1440")

	m.canned["cluster options list"] = "Replica move timeout (minutes) : never"
	if err := m.holdOff("a"); err == nil || m.read().Members["a"].MarkedMachine != "" {
		t.Errorf("with odd output, HoldOff = %v, want an error and no mark", err)
	}
}

func TestWhatOurOwnStopDoesToAVolumeAndTheKVDBIsNoFault(t *testing.T) {
	m := newModel(t, onCloud)
	m.wantTimeout("a is held off", m.holdOff("a"), "0")
	m.kill("a")
	m.kvdb = []string{"id-b", "id-c"}
	m.canned["-j volume list --all"] = "[" + volumeJSON("live", []string{"id-a"}, `"RuntimeState":"resync_failed"`) + "]"
	report, err := m.driver().Read(t.Context(), []string{"a"})
	if err != nil || len(report.Alarms) > 0 || report.Volumes[1].Stuck != "" || report.Volumes[2].Copies[0].Node != "a" {
		t.Errorf("report = %+v, %v; want the copies on a listed, with no alarm and nothing stuck", report, err)
	}
	if report := m.read(); len(report.Alarms) == 0 || report.Volumes[1].Stuck == "" {
		t.Errorf("for a node that no roll has stopped, report = %+v, want an alarm and the KVDB stuck", report)
	}
}

func TestSoleReplicaIsUnusedOnlyIfDetachedAndWithoutAPod(t *testing.T) {
	m := newModel(t, onLocal)
	unused := func(state string) bool {
		sole := volumeJSON("live", []string{"id-a"}, `"RuntimeState":"clean","ReplicaSetCurrMid":"id-a"`)
		m.canned["-j volume list --all"] = `[{"state":"` + state + `",` + strings.TrimPrefix(sole, "{") + "]"
		return m.read().Volumes[2].Unused
	}
	if unused("attached") || !unused("detached") {
		t.Error("want the volume Unused only while it is detached")
	}
	if m.PutPodWithClaim("live"); unused("detached") {
		t.Error("a volume whose pod is moving is Unused")
	}
}
