package ceph

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

func TestGroupsWithTheSameCopiesAreOneVolume(t *testing.T) {
	b := newBed(t, hostDisk)
	r := b.read()
	want := storage.Volume{
		Name: "placement group 1.0 of pool data (and 1 like it)", Want: 3, Quorum: 2, Size: 2000, OnePerDomain: true,
		Copies: []storage.Copy{{Node: "n0", Healthy: true, Fate: storage.Moved}, {Node: "n1", Healthy: true, Fate: storage.Moved}, {Node: "n2", Healthy: true, Fate: storage.Moved}},
	}
	if diff := cmp.Diff(want, r.Volumes[0]); diff != "" || len(r.Volumes) != 4 {
		t.Errorf("of %d volumes, the first (-want +got):\n%s", len(r.Volumes), diff)
	}
	if diff := cmp.Diff([]string{"pg dump pgs_brief osds", "report"}, b.commands("")); diff != "" {
		t.Errorf("the commands for a cluster at rest (-want +got):\n%s", diff)
	}
}

func TestCopyIsHealthyOnlyOnGoodEvidence(t *testing.T) {
	state := func(state string, complete ...string) func(*bed) {
		return func(b *bed) { b.ceph.pgs[2].state, b.ceph.pgs[2].complete = state, complete }
	}
	for name, test := range map[string]struct {
		disks  diskKind
		change func(*bed)
		want   string
		alarm  bool
	}{
		"backfilling": {change: state("active+remapped+backfilling"), want: "n3 n4 n5"},
		"a copy being built": {want: "n3 n4 n5 (n0)", change: func(b *bed) {
			b.ceph.pgs[2].state, b.ceph.pgs[2].up = "active+remapped+backfill_wait", []int{0, 4, 5}
		}},
		"one copy behind":     {change: state("active+recovering+degraded", "3", "5(2)"), want: "n3 (n4) n5"},
		"stale":               {change: state("stale+active+clean"), want: "(n3) (n4) (n5)", alarm: true},
		"peering":             {change: state("peering"), want: "(n3) (n4) (n5)", alarm: true},
		"inconsistent":        {change: state("active+clean+inconsistent"), want: "(n3) (n4) (n5)", alarm: true},
		"a state that is new": {change: state("active+clean+molten"), want: "(n3) (n4) (n5)", alarm: true},
		"unknown":             {change: state("unknown"), want: "(n0) (n1) (n2) (n3) (n4) (n5)", alarm: true},
		"pod Ready, OSD down": {change: func(b *bed) { b.ceph.osds[4].Up = false }, want: "n3 (n4) n5"},
		"pod gone, OSD up":    {change: func(b *bed) { b.evict("osd-4") }, want: "n3 (n4) n5"},
		"node silent, OSD up": {change: func(b *bed) { b.powerOff(4) }, want: "n3 (n4) n5"},
		"up in an older pod":  {change: func(b *bed) { b.ceph.osds[4].Pod = "osd-4-before" }, want: "n3 (n4) n5"},
		"host's OSD down":     {change: func(b *bed) { b.ceph.stop(4) }, want: "n3 n5"},
		"portable OSD down":   {disks: portableClaim, change: func(b *bed) { b.ceph.stop(4) }, want: "n3:kept n5:kept (:kept)"},
		"either of two down": {disks: portableClaim, want: "n3:kept n5:kept", change: func(b *bed) {
			b.addOSD(6, 1, hostDisk)
			b.ceph.stop(4)
			b.ceph.stop(6)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, test.disks)
			test.change(b)
			r := b.read()
			if got := copiesOf(t, r, "1.2"); got != test.want || (len(r.Alarms) > 0) != test.alarm {
				t.Errorf("copies %q and alarms %v, want %q and an alarm: %t", got, r.Alarms, test.want, test.alarm)
			}
		})
	}
}

func TestGroupThatIsNotListedIsUnknown(t *testing.T) {
	b := newBed(t, hostDisk)
	b.ceph.pgs = b.ceph.pgs[:3]
	if r := b.read(); len(r.Alarms) != 1 || r.Alarms[0].Code != availability {
		t.Errorf("alarms %v, want %s", r.Alarms, availability)
	}
}

func TestErasureCodedGroupHasGapsAndSmallerShards(t *testing.T) {
	b := newBed(t, hostDisk)
	b.ceph.pools = append(b.ceph.pools, object{"pool": 2, "pool_name": "ec", "size": 3, "min_size": 2, "crush_rule": 0, "pg_num": 1, "erasure_code_profile": "ec"})
	b.ceph.pgs = append(b.ceph.pgs, &fakePG{id: "2.0", state: "active+undersized+degraded", acting: []int{0, 2147483647, 2}, complete: []string{"0(0)", "2(2)"}})
	r := b.read()
	if got, size := copiesOf(t, r, "pool ec"), r.Volumes[3].Size; got != "n0 n2" || size != 2000 {
		t.Errorf("shards %q of %d bytes, want n0 and n2 of 2000", got, size)
	}
}

func TestDomainIsTheLowestOfAllPools(t *testing.T) {
	b := newBed(t, hostDisk)
	if got := b.read().Members["n4"].Domain; got != "z1" {
		t.Errorf("with a rule by zone, the domain is %q, want z1", got)
	}
	b.ceph.pools = append(b.ceph.pools, object{"pool": 2, "pool_name": "logs", "size": 1, "min_size": 1, "crush_rule": 1, "pg_num": 1})
	b.ceph.pgs = append(b.ceph.pgs, &fakePG{id: "2.0", state: "active+clean", acting: []int{4}})
	r := b.read()
	if got := r.Members["n4"].Domain; got != "n4" {
		t.Errorf("with a rule by host as well, the domain is %q, want n4", got)
	}
	if !slices.ContainsFunc(r.Findings, func(f finding.Finding) bool {
		return f.Reason == "PoolWithoutRedundancy" && strings.Contains(f.Message, "logs")
	}) {
		t.Errorf("no finding names the pool of size 1: %+v", r.Findings)
	}
}

func TestWorkLeftLastsUntilCephListsEveryOSDAsSafe(t *testing.T) {
	for answer, result := range map[string]kubeapi.Result{
		"it still stores":    {Stdout: []byte(`{"safe_to_destroy":[0],"active":[],"missing_stats":[],"stored_pgs":[6]}`)},
		"not all placement":  {Stdout: []byte(`{"safe_to_destroy":[0],"missing_stats":[6]}`)},
		"have unknown state": {ExitCode: exitAgain, Stderr: []byte("a log line\nError EAGAIN: 3 pgs have unknown state\nmore")},
	} {
		b := newBed(t, hostDisk)
		// The host has a second OSD, of which Kubernetes knows nothing.
		b.ceph.osds[6] = &fakeOSD{UUID: "by-hand", Host: b.ceph.osds[0].Host, Up: true, Weight: fakeWeight}
		b.must(b.evacuate(0))
		b.ceph.backfill()
		if m := b.read().Members["n0"]; m.WorkLeft != 0 || m.DeletionRefusal != "" {
			t.Fatalf("an empty node is %+v", m)
		}
		b.ceph.answers["osd safe-to-destroy 0 6"] = result
		if m := b.read().Members["n0"]; m.WorkLeft == 0 || !strings.Contains(m.DeletionRefusal, answer) {
			t.Errorf("Left %d and Objection %q, want more than 0 and %q", m.WorkLeft, m.DeletionRefusal, answer)
		}
	}
}

func TestStopRefusalConcernsTheWholeSet(t *testing.T) {
	for name, test := range map[string]struct {
		stopping []string
		change   func(*bed)
		want     string
	}{
		"one zone":               {stopping: []string{"n0", "n3"}},
		"two zones":              {stopping: []string{"n0", "n1"}, want: "`ceph osd ok-to-stop 0 1` says no: Error EBUSY"},
		"two monitors":           {stopping: []string{"n3", "n4"}, want: "`ceph mon ok-to-stop a b` says no"},
		"another monitor is out": {stopping: []string{"n3"}, want: "mon ok-to-stop a", change: func(b *bed) { b.ceph.mons["c"] = false }},
		"monitor not in the map": {stopping: []string{"n3"}, want: "not in the monitor map", change: func(b *bed) { delete(b.ceph.mons, "a") }},
		"no other node for a monitor": {stopping: []string{"n0", "n3"}, change: func(b *bed) {
			b.patch(nodeRef(1), `{"spec":{"unschedulable":true}}`)
			b.patch(nodeRef(2), `{"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"}]}}`)
		}},
		"no with exit code 0": {stopping: []string{"n0"}, want: "says no", change: func(b *bed) {
			b.ceph.answers["osd ok-to-stop"] = kubeapi.Result{Stdout: []byte(`{"ok_to_stop":{"ok_to_stop":false}}`)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, hostDisk)
			if test.change != nil {
				test.change(b)
			}
			if got := b.read(test.stopping...).StopRefusal; !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
				t.Errorf("StopRefusal %q, want %q", got, test.want)
			}
		})
	}
}

func TestMonitorThatNoOtherNodeFitsIsUnplaceable(t *testing.T) {
	for name, change := range map[string]func(*bed){
		"the others are cordoned or tainted": func(b *bed) {
			b.patch(nodeRef(1), `{"spec":{"unschedulable":true}}`)
			b.patch(nodeRef(2), `{"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"}]}}`)
		},
		"its placement excludes them": func(b *bed) {
			b.patch(&appsv1.Deployment{ObjectMeta: named("mon-a")}, `{"spec":{"template":{"spec":{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":
				{"nodeSelectorTerms":[{"matchExpressions":[{"key":"storage","operator":"Exists"}]}]}}}}}}}`)
		},
	} {
		b := newBed(t, hostDisk)
		change(b)
		if u := b.read("n0", "n3").Unplaceable["n3"]; u.Fate != storage.Rebuilt || !strings.Contains(u.Message, "no node is free") {
			t.Errorf("when %s, n3 has %+v", name, u)
		}
	}
}

func TestOnlyTheDisksOfLocalOSDsAreOwned(t *testing.T) {
	pv := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: namespace, Name: "set1-data-0"}}}
	for disks, want := range map[diskKind]bool{localClaim: true, portableClaim: false} {
		driver := newBed(t, disks).driver()
		if _, err := driver.Read(t.Context(), nil); err != nil || driver.Owns(pv) != want {
			t.Errorf("disks of kind %d: Claims = %t (%v), want %t", disks, !want, err, want)
		}
	}
}

func TestOnlyOSDsThatCannotMoveBlockOtherDomains(t *testing.T) {
	for disks, want := range map[diskKind]bool{hostDisk: true, localClaim: true, portableClaim: false} {
		if why := newBed(t, disks).read().Members["n0"].BlocksOtherDomains; (why != "") != want {
			t.Errorf("disks of kind %d hold others: %q", disks, why)
		}
	}
}

func TestReactionTimeAndRefusalFollowTheFailoverTimeout(t *testing.T) {
	b := newBed(t, hostDisk)
	if got := b.read().ReactionTime; got != 28*time.Minute {
		t.Errorf("by default, ReactionTime is %v", got)
	}
	b.patchCluster(`{"spec":{"healthCheck":{"daemonHealth":{"mon":{"timeout":"1h"}}}}}`)
	if got := b.read().ReactionTime; got != 128*time.Minute {
		t.Errorf("with a timeout of an hour, ReactionTime is %v", got)
	}
	b.patchCluster(`{"spec":{"healthCheck":{"daemonHealth":{"mon":{"timeout":"0"}}}}}`)
	if members := b.read().Members; members["n3"].Refusal == nil || members["n0"].Refusal != nil {
		t.Errorf("without failover, want the monitor's node refused and no other: %+v", members)
	}
}

func TestOnlyHarmfulChecksAreAlarms(t *testing.T) {
	b := newBed(t, hostDisk)
	for _, code := range []string{"OSD_DOWN", "OSD_ZONE_DOWN", "MON_DOWN", "POOL_APP_NOT_ENABLED", "OSDMAP_FLAGS", "OSD_FLAGS", "OSD_NEARFULL", "A_NEW_CHECK"} {
		b.ceph.checks[code] = object{"summary": object{"message": "text"}}
	}
	b.ceph.checks["MON_CLOCK_SKEW"] = object{"muted": true}
	for flag, want := range map[string][]string{
		"noout":      {"A_NEW_CHECK", "OSD_NEARFULL"},
		"nobackfill": {"A_NEW_CHECK", "OSDMAP_FLAGS", "OSD_FLAGS", "OSD_NEARFULL"},
	} {
		b.ceph.flags = []string{"sortbitwise", flag}
		var got []string
		for _, alarm := range b.read().Alarms {
			got = append(got, alarm.Code)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("alarms with %s (-want +got):\n%s", flag, diff)
		}
	}
}

func TestSuccessorIsReadyOnlyOnceCephHasItsOSDUp(t *testing.T) {
	b := newBed(t, hostDisk)
	b.addNode(6)
	b.ceph.mons["d"] = true
	b.deploy("mon-d", 6, map[string]string{"app": monApp, "mon": "d"}, true, "")
	if r := b.read(); !r.Members["n6"].NoDisks || !r.Members["n0"].SuccessorMustJoin {
		t.Errorf("with only a monitor, the successor is %+v of %+v", r.Members["n6"], r.Members["n0"])
	}
	b.addOSD(6, 6, hostDisk)
	for _, up := range []bool{false, true} {
		b.ceph.osds[6].Up = up
		if m := b.read().Members["n6"]; m.Ready != up || m.Accepts != up {
			t.Errorf("with a Ready pod and an OSD that is up: %t, the successor is %+v", up, m)
		}
	}
}

func TestOperatorServesWhenThereIsNoToolbox(t *testing.T) {
	b := newBed(t, hostDisk)
	b.evict("tools")
	_, err := b.driver().Read(t.Context(), nil)
	wantError(t, err, "no pod can run the ceph CLI")

	b.addPod(metav1.ObjectMeta{Namespace: "operators", Name: "operator"}, 1, map[string]string{"app": operatorApp})
	b.read()
	if call := b.ceph.calls[0]; call.Namespace != "operators" || call.Container != operatorApp || !slices.Contains(call.Args, "--conf=/var/lib/rook/rook-ceph/rook-ceph.config") {
		t.Errorf("the command is %+v", call)
	}
}

func TestAnswerThatIsMissingOrMalformedIsAnError(t *testing.T) {
	for _, test := range []struct {
		command, stdout string
		code            int
		want            string
	}{
		{"report", "", 1, "`ceph report` exited 1"},
		{"report", `{"health":{"status":"HEALTH_OK","checks":{}}}`, 0, "lacks a quorum"},
		{"pg dump", `[]`, 0, "shape that replank does not know"},
		{"pg dump", `{"pg_ready":false,"osd_stats":[]}`, 0, "manager has just started"},
		{"osd ok-to-stop", `{}`, 0, "shape that replank does not know"},
		{"osd ok-to-stop", "", 110, "exited 110"},
	} {
		b := newBed(t, hostDisk)
		b.ceph.answers[test.command] = kubeapi.Result{Stdout: []byte(test.stdout), ExitCode: test.code}
		_, err := b.driver().Read(t.Context(), []string{"n0"})
		wantError(t, err, test.want)
	}
}

func TestEachClusterHasADriverAndAnExternalOneMustBeDeclared(t *testing.T) {
	b := newBed(t, hostDisk)
	external := &b.kube.State(clusterKind())[0]
	external.SetNamespace("external")
	external.Object["spec"] = object{"external": object{"enable": true}}
	b.create(external)
	drivers, err := Discover(t.Context(), b.kube.Dump())
	if err != nil || len(drivers) != 2 || drivers[0].Name() != "ceph/external" || drivers[1].Name() != "ceph/rook-ceph" {
		t.Fatalf("Discover = %v, %v", drivers, err)
	}
	if r, err := drivers[0].Read(t.Context(), nil); err != nil || r.Members["n0"].Refusal == nil || !r.DeclaredRemote([]string{"ceph/external"}) {
		t.Errorf("the external cluster's report is %+v, %v", r, err)
	}
}
