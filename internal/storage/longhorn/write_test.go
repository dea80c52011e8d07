package longhorn

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/replank/replank/internal/storage"
)

func (m *model) evacuate(name string) {
	m.t.Helper()
	m.must(m.driver().Evacuate(m.t.Context(), machine(name)))
}

func (m *model) restore(name string) {
	m.t.Helper()
	m.must(m.driver().Restore(m.t.Context(), machine(name)))
}

// forget calls Forget more often than any case needs, with a step after each.
func (m *model) forget(target storage.Node) {
	m.t.Helper()
	for range 10 {
		m.must(m.driver().Forget(m.t.Context(), target))
		m.step()
	}
}

func (m *model) hasReplica(name string) bool {
	return slices.ContainsFunc(all[replica](m, replicaKind), func(r replica) bool { return r.Name == name })
}

func TestRestoreGivesBackWhatWasThere(t *testing.T) {
	for _, evicting := range []bool{false, true} {
		m := newModel(t)
		edit(m, nodeKind, "a", func(n *node) { n.Spec.AllowScheduling, n.Spec.EvictionRequested = false, evicting })
		before := m.state()
		m.evacuate("a")
		m.restore("a")
		if diff := cmp.Diff(before, m.state()); diff != "" {
			t.Errorf("evicting %v (-before +after):\n%s", evicting, diff)
		}
	}
}

func TestRestoreRemovesTheReplicaThatTheEvictionAdded(t *testing.T) {
	for name, c := range map[string]struct {
		then    func(*model)
		removed string
	}{
		"half built": {func(*model) {}, "idle-d"},
		"finished": {func(m *model) {
			edit(m, replicaKind, "idle-d", func(r *replica) { r.Spec.HealthyAt = "now" })
		}, "idle-a"},
		"needed since a failure":          {func(m *model) { m.kill("b") }, ""},
		"needed by another evicting node": {func(m *model) { m.evacuate("b") }, ""},
	} {
		m := newModel(t)
		m.evacuate("a")
		m.addReplica("idle-d", get[volume](m, volumeKind, "idle"), "d")
		edit(m, replicaKind, "idle-d", func(r *replica) { r.Spec.HealthyAt, r.Spec.LastHealthyAt = "", "" })
		c.then(m)
		if m.restore("a"); get[node](m, nodeKind, "a").Spec.EvictionRequested || !m.hasReplica("idle-d") {
			t.Errorf("%s: the first call must end the eviction, and remove nothing", name)
		}
		m.restore("a")
		for _, replica := range []string{"idle-a", "idle-b", "idle-c", "idle-d"} {
			if kept := m.hasReplica(replica); kept == (replica == c.removed) {
				t.Errorf("%s: kept is %t for replica %s", name, kept, replica)
			}
		}
		if mark := m.read().Members["a"].MarkedMachine; mark != "" {
			t.Errorf("%s: the node is still marked", name)
		}
	}
}

func TestCancelledEvictionIsAskedAgainAndKeepsItsRecord(t *testing.T) {
	m := newModel(t)
	m.evacuate("a")
	edit(m, nodeKind, "a", func(n *node) { n.Spec.EvictionRequested = false })
	if m.read().Members["a"].Evacuating {
		t.Error("the member is Evacuating after its eviction was cancelled")
	}
	m.evacuate("a")
	m.restore("a")
	if !get[node](m, nodeKind, "a").Spec.AllowScheduling {
		t.Error("the second Evacuate recorded our own value as the earlier one")
	}
}

func TestEvacuateRecordsAChangeMadeWhileItRan(t *testing.T) {
	m := newModel(t)
	api, raced := m.API(), false
	api.Writer = interceptor.NewClient(m.Cluster, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, opts ...client.PatchOption) error {
			if !raced {
				raced = true
				edit(m, nodeKind, "a", func(n *node) { n.Spec.AllowScheduling = false })
			}
			return c.Patch(ctx, o, p, opts...)
		},
	})
	m.must(New(api).Evacuate(t.Context(), machine("a")))
	m.restore("a")
	if get[node](m, nodeKind, "a").Spec.AllowScheduling {
		t.Error("Restore switched on scheduling, which a person had switched off")
	}
}

func TestRestoreLeavesAnotherMachinesMark(t *testing.T) {
	m := newModel(t)
	m.evacuate("a")
	m.must(m.driver().Restore(t.Context(), storage.Node{Name: "a", Machine: "an-earlier-machine"}))
	if member := m.read().Members["a"]; !member.Evacuating || member.MarkedMachine != "machine-a" {
		t.Errorf("member = %+v, want it still evacuating", member)
	}
}

func TestWritesNeedANodeAndAMachine(t *testing.T) {
	if err := newModel(t).driver().Forget(t.Context(), storage.Node{Name: "a"}); err == nil {
		t.Error("Forget took an empty machine id")
	}
}

func TestNodeThatDiesWhileEvacuatingGetsOfflineRebuilding(t *testing.T) {
	m := newModel(t)
	m.evacuate("a")
	m.kill("a")
	if m.read().Members["a"].Evacuating {
		t.Fatal("the member is Evacuating, though nothing will rebuild the detached volume")
	}
	m.evacuate("a")
	m.step()
	if member := m.read().Members["a"]; !member.Evacuating || member.WorkLeft != 0 {
		t.Errorf("member = %+v, want all rebuilt", member)
	}
	if !m.hasReplica("idle-a") || !m.hasReplica("live-a") {
		t.Error("Evacuate deleted a replica")
	}
	m.destroy("a")
	m.forget(machine("a"))
	if v := get[volume](m, volumeKind, "idle"); v.Spec.OfflineRebuilding != "ignored" || len(v.Annotations) > 0 {
		t.Errorf("after Forget, offlineRebuilding = %s and annotations = %v", v.Spec.OfflineRebuilding, v.Annotations)
	}
}

func TestOfflineRebuildingStaysOnForTheLastDeadNode(t *testing.T) {
	m := newModel(t)
	editVolume("idle", func(v *volume) { v.Spec.OfflineRebuilding = disabled })(m)
	for _, name := range []string{"a", "c"} {
		m.kill(name)
		m.evacuate(name)
	}
	for _, step := range []struct{ node, want string }{{"a", enabled}, {"c", disabled}} {
		m.restore(step.node)
		if got := get[volume](m, volumeKind, "idle").Spec.OfflineRebuilding; got != step.want {
			t.Errorf("after restoring %s, offlineRebuilding = %s, want %s", step.node, got, step.want)
		}
	}
}

func TestLonghornWithoutOfflineRebuildingIsStuck(t *testing.T) {
	m := newModel(t)
	m.kill("a")
	m.evacuate("a")
	editVolume("idle", func(v *volume) { v.Spec.OfflineRebuilding = "" })(m) // as its schema prunes the field
	if stuck := m.volume("idle").Stuck; !strings.Contains(stuck, "newer Longhorn") || !m.read().Members["a"].Evacuating {
		t.Errorf("Stuck = %q, want an explanation and no further request", stuck)
	}
}

func TestForgetTouchesNothingOnALiveNode(t *testing.T) {
	m := newModel(t)
	editVolume("idle", func(v *volume) { v.Spec.Replicas = 2 })(m)
	before := m.state()
	m.forget(machine("a"))
	if diff := cmp.Diff(before, m.state()); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}

func TestForgetKeepsAReplicaUntilTheVolumeIsWholeWithoutIt(t *testing.T) {
	m := newModel(t)
	edit(m, nodeKind, "d", func(n *node) { n.Spec.AllowScheduling = false })
	m.destroy("a")
	m.forget(machine("a"))
	if !m.hasReplica("idle-a") || !m.hasReplica("live-a") {
		t.Fatal("Forget deleted a replica of a degraded volume")
	}
	edit(m, nodeKind, "d", func(n *node) { n.Spec.AllowScheduling = true })
	m.forget(machine("a"))
	if member, known := m.read().Members["a"]; known {
		t.Errorf("member = %+v, want it gone", member)
	}
}

func TestForgetNeverDeletesTheLastReplica(t *testing.T) {
	for _, reused := range []bool{false, true} {
		m := newModel(t)
		m.addVolume("sole", "", "d")
		if m.destroy("d"); reused {
			m.reuse("d")
		}
		m.syncDisks()
		err := m.driver().Forget(t.Context(), storage.Node{Name: "d", Machine: "machine-d", Reused: reused})
		if err == nil || !strings.Contains(err.Error(), "shop/sole") || !m.hasReplica("sole-d") {
			t.Errorf("reused %v: Forget: %v, want the replica kept and the volume named", reused, err)
		}
	}
}

func TestReusedNodeGetsItsDisksBackAndTakesTheMissingReplicas(t *testing.T) {
	m := newModel(t)
	edit(m, nodeKind, "d", func(n *node) { n.Spec.AllowScheduling = false })
	before := get[node](m, nodeKind, "a").Spec
	m.kill("a")
	m.evacuate("a")
	m.reuse("a")
	m.syncDisks()
	m.forget(storage.Node{Name: "a", Machine: "machine-a", Reused: true})

	if diff := cmp.Diff(before, get[node](m, nodeKind, "a").Spec); diff != "" {
		t.Errorf("node spec (-before +after):\n%s", diff)
	}
	for _, name := range []string{"idle", "live"} {
		if diff := cmp.Diff([]string{"a", "b", "c"}, m.healthyNodes(name)); diff != "" {
			t.Errorf("healthy copies of %s (-want +got):\n%s", name, diff)
		}
	}
	if mark := m.read().Members["a"].MarkedMachine; mark != "" {
		t.Errorf("Mark = %q, want none", mark)
	}
}

func TestForgetLeavesTheNewMachinesReplicas(t *testing.T) {
	m := newModel(t)
	editVolume("idle", func(v *volume) { v.Spec.Replicas = 2 })(m)
	before := m.state()
	m.forget(storage.Node{Name: "a", Machine: "an-earlier-machine", Reused: true})
	if diff := cmp.Diff(before, m.state()); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}
