package longhorn

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/storage"
)

// newModelWithTimers has Longhorn's default timers.
func newModelWithTimers(t *testing.T) *model {
	m := newModel(t)
	m.set(replenishmentWait, "600")
	for _, name := range []string{"live", "idle"} {
		edit(m, volumeKind, name, func(v *volume) { v.Spec.StaleMinutes = 30 })
	}
	return m
}

func (m *model) holdOff(name string) { m.must(m.driver().HoldOff(m.t.Context(), machine(name))) }
func (m *model) endStop(name string) { m.must(m.driver().Restore(m.t.Context(), machine(name))) }

func (m *model) change(name, value string) {
	edit(m, settingKind, name, func(s *setting) { s.Value = value })
}

func (m *model) wantTimers(when, wait string, staleMinutes int64) {
	m.t.Helper()
	gotWait, gotStale := get[setting](m, settingKind, replenishmentWait).Value, get[volume](m, volumeKind, "live").Spec.StaleMinutes
	if gotWait != wait || gotStale != staleMinutes {
		m.t.Errorf("%s, the timers are %s s and %d min, want %s and %d", when, gotWait, gotStale, wait, staleMinutes)
	}
}

func TestTimersStayRaisedUntilTheLastNodeIsBack(t *testing.T) {
	m := newModelWithTimers(t)
	if m.read().Members["d"].NeedsHoldOff {
		t.Error("a node without replicas needs a hold-off")
	}
	before := m.read().ReactionTime
	m.holdOff("a")
	m.holdOff("b")
	m.endStop("a")
	m.wantTimers("with one node still stopped", "86400", 1440)
	if now := m.read().ReactionTime; now != before {
		t.Errorf("the hold-off changed ReactionTime from %v to %v", before, now)
	}
	m.endStop("b")
	m.wantTimers("at the end", "600", 30)
}

func TestHoldOffKeepsOtherPeoplesValues(t *testing.T) {
	m := newModelWithTimers(t)
	m.holdOff("a")
	m.change(replenishmentWait, "900")
	if m.read().Members["a"].NeedsHoldOff {
		t.Error("the driver would undo somebody's change")
	}
	m.holdOff("b")
	m.wantTimers("for the next node", "86400", 1440)
	edit(m, volumeKind, "live", func(v *volume) { v.Spec.StaleMinutes = 45 })
	m.endStop("a")
	m.endStop("b")
	m.wantTimers("at the end", "900", 45)

	m.change(replenishmentWait, "999999")
	edit(m, volumeKind, "live", func(v *volume) { v.Spec.StaleMinutes = 0 })
	m.holdOff("a")
	m.wantTimers("where they were long enough", "999999", 0)
	m.endStop("a")
	m.wantTimers("after that", "999999", 0)
}

func TestNewNodeSucceedsAnotherOnlyWithItsInstanceManager(t *testing.T) {
	m := newModel(t)
	for _, state := range []string{"", "starting", "running"} {
		edit(m, instanceManagerKind, "d", func(manager *instanceManager) { manager.Status.State = state })
		if got := m.read().Members["d"].NoDisks; got != (state != "running") {
			t.Errorf("with its instance manager in state %q, NoDisks is %t", state, got)
		}
	}
}

func TestHeldOffNodeIsReadyOnlyWithItsInstanceManager(t *testing.T) {
	m := newModelWithTimers(t)
	m.holdOff("a")
	for _, state := range []string{"error", "starting", "running"} {
		edit(m, instanceManagerKind, "a", func(manager *instanceManager) { manager.Status.State = state })
		if got := m.read().Members["a"].Ready; got != (state == "running") {
			t.Errorf("with its instance manager in state %s, Ready is %t", state, got)
		}
	}
}

func TestDeadNodeDoesNotWaitForAnothersStop(t *testing.T) {
	m := newModelWithTimers(t)
	before := m.state()
	m.holdOff("a")
	m.kill("c")
	if stuck := m.volume("live").Stuck; !strings.Contains(stuck, "raised while a is stopped") {
		t.Errorf("Stuck = %q", stuck)
	}
	m.must(m.driver().Evacuate(t.Context(), machine("c")))
	m.wantTimers("once the dead node is evacuated", "600", 1440)
	m.setReady("c", inService())
	m.endStop("c")
	m.endStop("a")
	if diff := cmp.Diff(before, m.state()); diff != "" {
		t.Errorf("left a change (-before +after):\n%s", diff)
	}
}

func TestForgetLiftsTheHoldOffOfAMachineThatIsGone(t *testing.T) {
	m := newModelWithTimers(t)
	m.holdOff("a")
	m.destroy("a")
	m.must(m.driver().Forget(t.Context(), storage.Node{Name: "a", Machine: "its-id-in-the-cloud"}))
	m.wantTimers("after Forget", "600", 30)
}

func TestVolumeThatDetachedDuringTheStopCatchesUp(t *testing.T) {
	m := newModelWithTimers(t)
	before := m.state()
	m.holdOff("a")
	edit(m, replicaKind, "idle-a", func(r *replica) { r.Spec.FailedAt = sometime })
	for range 3 {
		m.endStop("a")
	}
	m.wantTimers("while it catches up", "600", 30)
	if got := get[volume](m, volumeKind, "idle").Spec.OfflineRebuilding; got != enabled || m.read().Members["a"].MarkedMachine == "" {
		t.Fatalf("offlineRebuilding is %q, and member a is %+v", got, m.read().Members["a"])
	}
	edit(m, replicaKind, "idle-a", func(r *replica) { r.Spec.FailedAt = "" })
	m.endStop("a")
	if diff := cmp.Diff(before, m.state()); diff != "" {
		t.Errorf("left a change (-before +after):\n%s", diff)
	}
}

func TestStopFindings(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*model)
		want    string
	}{
		"defaults":        {func(*model) {}, ""},
		"a cordon evicts": {func(m *model) { m.set(drainPolicySetting, "block-for-eviction") }, "Blocker LonghornCordonEvictsReplicas"},
		"a cordon evicts only last replicas": {func(m *model) {
			m.set(drainPolicySetting, "block-for-eviction-if-contains-last-replica")
			m.addVolume("single", "b", "a")
		}, "Warning LonghornCordonEvictsReplicas"},
		"no rebuilding": {func(m *model) { m.set(rebuildLimit, "0") }, "Blocker LonghornRebuildingDisabled"},
		"a closed disk": {editDiskSpec("a", func(d *diskSpec) { d.AllowScheduling = false }), "Warning LonghornReplicasNotReused"},
		"v2 without reuse": {func(m *model) {
			m.set(fastRebuild, `{"v1":"true","v2":"false"}`)
			edit(m, volumeKind, "live", func(v *volume) { v.Spec.DataEngine = "v2" })
		}, "Warning LonghornReplicasNotReused"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t)
			test.arrange(m)
			members := m.read().Members
			var got []string
			for _, f := range members["a"].StopFindings {
				got = append(got, string(f.Severity), string(f.Reason))
			}
			if !strings.EqualFold(strings.Join(got, " "), test.want) || len(members["d"].StopFindings) > 0 {
				t.Errorf("a has %v and the empty node %v, want %q and nothing", got, members["d"].StopFindings, test.want)
			}
		})
	}
}

func TestSoleCopiesAreLocalOrUnusedOnlyIfNoOtherNodeNeedsThem(t *testing.T) {
	m := newModel(t)
	m.addVolume("remote", "b", "a")
	m.addVolume("pinned", "a", "a")
	edit(m, volumeKind, "pinned", func(v *volume) { v.Spec.DataLocality = "strict-local" })
	m.addVolume("shelved", "", "a")
	m.addVolume("moving", "", "a")
	m.must(m.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pending"}, Spec: corev1.PodSpec{
		Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "moving"}}}},
	}}))
	for _, claim := range []string{"remote", "pinned", "shelved", "moving"} {
		if v := m.volume(claim); v.Local != (claim == "pinned") || v.Unused != (claim == "shelved") {
			t.Errorf("%s has Local %t and Unused %t", claim, v.Local, v.Unused)
		}
	}
}
