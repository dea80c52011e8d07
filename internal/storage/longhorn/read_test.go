package longhorn

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/storagetest"
)

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storagetest.Harness {
		m := newModelWithTimers(t)
		return storagetest.Harness{
			Node:       machine("a"),
			Driver:     func() storage.Driver { return m.driver() },
			Offline:    func() storage.Driver { return New(m.Dump()) },
			State:      m.state,
			Step:       m.step,
			Destroy:    func() { m.destroy("a") },
			Disconnect: m.Disconnect,
			Kill:       func() { m.kill("a") },
			Reuse:      func() { m.reuse("a") },
		}
	})
}

func TestReportDescribesMembersPodsAndReactionTime(t *testing.T) {
	m := newModel(t)
	m.set("storage-over-provisioning-percentage", "200")
	m.set("replica-replenishment-wait-interval", "60")
	editDiskSpec("a", func(d *diskSpec) { d.Tags = nil })(m)
	report := m.read()
	want := storage.Member{Domain: "zone-a", Ready: true, Accepts: true, SuccessorMustJoin: true, DiskKinds: []string{"a filesystem disk"}, WorkLeft: 200, NeedsHoldOff: true}
	want.Disks = []storage.Disk{{Free: 120 * gib, Unused: 65*gib - 1, Classes: []string{"a filesystem disk"}}}
	want.Pull = 120 * gib
	if diff := cmp.Diff(want, report.Members["a"]); diff != "" {
		t.Errorf("member a (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]storage.PodSelector{{Namespace: namespace}}, report.Pods); diff != "" {
		t.Errorf("pods (-want +got):\n%s", diff)
	}
	if report.ReactionTime != noticeTime+time.Minute {
		t.Errorf("ReactionTime = %v, want it to cover the replenishment wait", report.ReactionTime)
	}
}

func editDisk(m *model, name string, change func(*diskStatus)) {
	edit(m, nodeKind, name, func(n *node) {
		disk := n.Status.Disks["main"]
		change(&disk)
		n.Status.Disks["main"] = disk
	})
}

func editReplica(name string, change func(*replica)) func(*model) {
	return func(m *model) { edit(m, replicaKind, name, change) }
}

func editVolume(name string, change func(*volume)) func(*model) {
	return func(m *model) { edit(m, volumeKind, name, change) }
}

func fail(name string) func(*model) {
	return editReplica(name, func(r *replica) { r.Spec.FailedAt = sometime })
}

// startDeleting leaves an object with a deletion timestamp.
func startDeleting(m *model, kind, name string) {
	k := key(&replica{ObjectMeta: named(name)})
	m.must(m.API().Patch(m.t.Context(), gvk(kind), k, map[string]map[string][]string{"metadata": {"finalizers": {"longhorn.io"}}}))
	m.must(m.API().Delete(m.t.Context(), gvk(kind), k))
}

func TestOnlyWholeAndReachableReplicasAreHealthy(t *testing.T) {
	mode := func(mode string) func(*model) {
		return func(m *model) { edit(m, engineKind, "live", func(e *engine) { e.Status.Modes["live-a"] = mode }) }
	}
	bc := []string{"b", "c"}
	for name, test := range map[string]struct {
		change func(*model)
		volume string
		want   []string
	}{
		"failed":              {fail("idle-a"), "idle", bc},
		"being built":         {editReplica("idle-a", func(r *replica) { r.Spec.HealthyAt = "" }), "idle", bc},
		"inactive":            {editReplica("idle-a", func(r *replica) { r.Spec.Active = false }), "idle", bc},
		"being deleted":       {func(m *model) { startDeleting(m, replicaKind, "idle-a") }, "idle", bc},
		"node down":           {func(m *model) { m.kill("a") }, "idle", bc},
		"disk replaced":       {func(m *model) { m.reuse("a"); m.syncDisks() }, "idle", bc},
		"disk removed":        {editReplica("idle-a", func(r *replica) { r.Spec.Disk = "other" }), "idle", bc},
		"write-only":          {mode("WO"), "live", bc},
		"unknown to engine":   {mode(""), "live", bc},
		"engine on dead node": {func(m *model) { m.kill("b") }, "live", nil},
		"faulted":             {editVolume("idle", func(v *volume) { v.Status.Robustness = "faulted" }), "idle", nil},
		"unknown state":       {editVolume("idle", func(v *volume) { v.Status.State = "hibernating" }), "idle", nil},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t)
			test.change(m)
			if m.volume(test.volume).Want != 3 {
				t.Fatal("the volume is not reported")
			}
			if diff := cmp.Diff(test.want, m.healthyNodes(test.volume)); diff != "" {
				t.Errorf("healthy copies (-want +got):\n%s", diff)
			}
		})
	}
}

func TestStuckSaysWhatAPersonCanDo(t *testing.T) {
	unschedulable := editVolume("live", func(v *volume) {
		v.Status.Conditions = conditions{{Type: "Scheduled", Status: "False", Reason: "ReplicaSchedulingFailure"}}
	})
	offline := func(value string) func(*model) {
		return func(m *model) { m.set("offline-replica-rebuilding", value) }
	}
	kill := func(name string) func(*model) { return func(m *model) { m.kill(name) } }
	for name, test := range map[string]struct {
		changes      []func(*model)
		volume, want string
	}{
		"attached rebuilds by itself":   {[]func(*model){fail("live-a")}, "live", ""},
		"detached":                      {[]func(*model){fail("idle-a")}, "idle", "set spec.offlineRebuilding"},
		"offline rebuilding on":         {[]func(*model){fail("idle-a"), offline("true")}, "idle", ""},
		"on for its data engine":        {[]func(*model){fail("idle-a"), offline(`{"v1":"true","v2":"false"}`)}, "idle", ""},
		"on for the other data engine":  {[]func(*model){fail("idle-a"), offline(`{"v1":"false","v2":"true"}`)}, "idle", "offline rebuilding is off"},
		"dead node is ours to repair":   {[]func(*model){kill("a")}, "idle", ""},
		"surge may bring a dead's room": {[]func(*model){kill("a"), unschedulable}, "live", ""},
		"no room":                       {[]func(*model){fail("live-a"), unschedulable}, "live", "Add a node or a disk"},
		"attached to a dead node":       {[]func(*model){kill("b")}, "live", "kubectl taint node b"},
		"nothing to rebuild from":       {[]func(*model){fail("idle-a"), fail("idle-b"), fail("idle-c")}, "idle", "no healthy replica"},
		"rebuilding off":                {[]func(*model){fail("live-a"), func(m *model) { m.set(rebuildLimit, "0") }}, "live", rebuildLimit},
		"lost disk":                     {[]func(*model){func(m *model) { m.reuse("a"); m.syncDisks() }}, "idle", "disk is out of service"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t)
			for _, change := range test.changes {
				change(m)
			}
			if got := m.volume(test.volume).Stuck; (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
				t.Errorf("Stuck = %q, want %q", got, test.want)
			}
		})
	}
}

func TestVolumeOverridesZoneAntiAffinity(t *testing.T) {
	for _, test := range []struct {
		setting, own string
		want         bool
	}{{"true", "ignored", false}, {"false", "ignored", true}, {"false", enabled, false}, {"true", disabled, true}} {
		m := newModel(t)
		m.set("replica-zone-soft-anti-affinity", test.setting)
		editVolume("idle", func(v *volume) { v.Spec.ZoneSoftAntiAffinity = test.own })(m)
		if got := m.volume("idle").OnePerDomain; got != test.want {
			t.Errorf("setting %s, volume %s: OnePerDomain = %v", test.setting, test.own, got)
		}
	}
}

func TestWorkLeftFallsWithARebuildAndCountsBackingImages(t *testing.T) {
	m := newModel(t)
	last := m.read().Members["a"].WorkLeft
	for _, progress := range []int64{10, 60, 100} {
		edit(m, engineKind, "live", func(e *engine) { e.Status.Rebuilds = map[string]rebuild{"tcp://new": {true, progress}} })
		left := m.read().Members["a"].WorkLeft
		if left >= last || left <= workPerCopy {
			t.Errorf("at %d%%, Left = %d after %d", progress, left, last)
		}
		last = left
	}
	editDisk(m, "d", func(d *diskStatus) { d.BackingImages = map[string]int64{"ubuntu": gib} })
	if m.read().Members["d"].WorkLeft == 0 {
		t.Error("Left is 0 with a backing image on the node")
	}
}

func TestEmptyDiskStatusDoesNotMeanEvacuated(t *testing.T) {
	m := newModel(t)
	editDisk(m, "a", func(d *diskStatus) { *d = diskStatus{UUID: d.UUID, Conditions: outOfService("NoDiskInfo")} })
	if member := m.read().Members["a"]; member.WorkLeft == 0 || member.Accepts {
		t.Errorf("member = %+v, want work left and no room", member)
	}
}

func TestVolumesWithNothingToLoseAreLeftOut(t *testing.T) {
	m := newModel(t)
	startDeleting(m, volumeKind, "live")
	for _, name := range []string{"idle-a", "idle-b", "idle-c"} {
		editReplica(name, func(r *replica) { r.Spec.HealthyAt = "" })(m)
	}
	if volumes := m.read().Volumes; len(volumes) != 0 {
		t.Errorf("volumes = %+v, want none: one is being deleted and one was never used", volumes)
	}
	editReplica("idle-a", func(r *replica) { r.Spec.LastHealthyAt = sometime })(m)
	if m.volume("idle").Want != 3 {
		t.Error("a volume that once held data is left out")
	}
}

func TestStrictLocalVolumeIsStranded(t *testing.T) {
	m := newModel(t)
	m.set(drainPolicySetting, "always-allow")
	m.addVolume("pinned", "d", "d")
	editVolume("pinned", func(v *volume) { v.Spec.DataLocality = "strict-local" })(m)
	if diff := cmp.Diff([]storage.Copy{{Node: "d", Healthy: true, Fate: storage.Stranded}}, m.volume("pinned").Copies); diff != "" {
		t.Errorf("copies (-want +got):\n%s", diff)
	}
}

func TestShardedVolumeRefusesEveryNodeWithADisk(t *testing.T) {
	m := newModel(t)
	m.addVolume("sharded", "")
	editVolume("sharded", func(v *volume) { v.Spec.DataLayout.Type = "sharded" })(m)
	edit(m, nodeKind, "d", func(n *node) { n.Spec.Disks = nil })
	for name, member := range m.read().Members {
		if refused := member.Refusal != nil; refused != (name != "d") {
			t.Errorf("member %s: Refusal = %+v", name, member.Refusal)
		}
	}
}

func TestDisabledRebuildingBlocks(t *testing.T) {
	m := newModel(t)
	if finding.Blocks(m.read().Findings) {
		t.Fatal("a healthy cluster blocks")
	}
	m.set(rebuildLimit, "0")
	if !finding.Blocks(m.read().Findings) {
		t.Error("nothing blocks, though no replica can move")
	}
}

func TestMalformedObjectsAreErrors(t *testing.T) {
	for want, change := range map[string]func(*model){
		"numberOfReplicas": editVolume("idle", func(v *volume) { v.Spec.Replicas = 0 }),
		volumeAnnotation:   editVolume("idle", func(v *volume) { v.Annotations = map[string]string{volumeAnnotation: "{"} }),
		"namespaces": func(m *model) {
			n := &node{ObjectMeta: named("e")}
			n.Namespace = "other"
			m.put(nodeKind, n)
		},
	} {
		m := newModel(t)
		change(m)
		if _, err := m.driver().Read(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Read: %v, want an error about %s", err, want)
		}
	}
}
