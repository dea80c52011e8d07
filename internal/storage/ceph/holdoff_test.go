package ceph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// inPlace is a node as a roll without a cloud names it.
func inPlace(n int) storage.Node {
	return storage.Node{Name: nodeRef(n).Name, Machine: nodeRef(n).Name}
}

func (b *bed) holdOff(nodes ...int) {
	b.t.Helper()
	for _, n := range nodes {
		b.must(b.driver().HoldOff(b.t.Context(), inPlace(n)))
	}
}

func (b *bed) restore(n int) {
	b.t.Helper()
	b.must(b.driver().Restore(b.t.Context(), inPlace(n)))
}

// wantHeld compares the OSDs that have noout, and the Deployments that have skipLabel with its value.
func (b *bed) wantHeld(want ...string) {
	b.t.Helper()
	var got []string
	for id, o := range b.ceph.osds {
		if o.Noout {
			got = append(got, osdName(id))
		}
	}
	for _, d := range b.kube.State(deploymentKind()) {
		if value, has := d.GetLabels()[skipLabel]; has {
			got = append(got, d.GetName()+"="+value)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		b.t.Errorf("held off are %q, want %q", got, want)
	}
}

func TestHoldOffIsUndoneNodeByNode(t *testing.T) {
	for _, disks := range []diskKind{hostDisk, localClaim, portableClaim} {
		b := newBed(t, disks)
		before := b.state()
		if !b.read().Members["n3"].NeedsHoldOff {
			t.Error("n3 needs no hold-off")
		}
		b.holdOff(0, 3, 3)
		b.wantHeld("mon-a=replank", "osd.0", "osd.3")
		if m := b.read().Members["n3"]; m.NeedsHoldOff || m.MarkedMachine != "n3" || !m.Ready {
			t.Errorf("after HoldOff, n3 is %+v", m)
		}
		b.restore(3)
		b.wantHeld("osd.0")
		b.restore(0)
		if diff := cmp.Diff(before, b.state()); diff != "" {
			t.Errorf("Restore left a change:\n%s", diff)
		}
	}
}

func TestRestoreKeepsTheFlagAndLabelOfSomebodyElse(t *testing.T) {
	b := newBed(t, hostDisk)
	b.ceph.osds[3].Noout = true
	b.patch(&appsv1.Deployment{ObjectMeta: named("mon-a")}, `{"metadata":{"labels":{"`+skipLabel+`":"true"}}}`)
	b.holdOff(3)
	b.restore(3)
	b.wantHeld("mon-a=true", "osd.3")

	b.holdOff(3)
	b.ceph.osds[3].Noout = false
	if !b.read().Members["n3"].NeedsHoldOff {
		t.Error("the other's flag is gone, and n3 needs no hold-off")
	}
	b.holdOff(3)
	b.wantHeld("mon-a=true", "osd.3")
	b.restore(3)
	b.wantHeld("mon-a=true")
}

func TestFlagIsRecordedBeforeItIsSet(t *testing.T) {
	b := newBed(t, hostDisk)
	driver := b.driverLosingReplyTo("set-group")
	wantError(t, driver.HoldOff(t.Context(), inPlace(3)), "the reply was lost")
	b.holdOff(3)
	b.restore(3)
	b.wantHeld()
}

func TestPortableOSDKeepsItsFlagUntilItsLastNodeIsRestored(t *testing.T) {
	for _, together := range []bool{false, true} {
		b := newBed(t, portableClaim)
		b.holdOff(0)
		b.evict("osd-0")
		if b.read().Members["n0"].Ready {
			t.Error("n0 is Ready while its OSD is Pending")
		}
		b.addPod(named("osd-0"), 3, map[string]string{"app": osdApp, osdIDLabel: "0"})
		b.holdOff(3)
		if together {
			var both sync.WaitGroup
			var errs [2]error
			driver := b.driver()
			both.Go(func() { errs[0] = driver.Restore(t.Context(), inPlace(0)) })
			both.Go(func() { errs[1] = driver.Restore(t.Context(), inPlace(3)) })
			both.Wait()
			b.must(errors.Join(errs[:]...))
		} else {
			b.restore(0)
			b.wantHeld("mon-a=replank", "osd.0", "osd.3")
			b.restore(3)
		}
		b.wantHeld()
	}
}

func TestRookMayReopenTheMonitorsBudgetBeforeItsCheckIsSuspended(t *testing.T) {
	b := newBed(t, hostDisk)
	b.holdOff(3)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: named(monsBudget), Spec: policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt(0))}}
	b.create(budget)
	b.ceph.mons["a"] = false
	if b.read().Members["n3"].NeedsHoldOff {
		t.Error("the budget is closed for the stopped monitor, and yet the hold-off is to change")
	}
	b.ceph.mons["a"] = true
	for range 2 {
		if !b.read().Members["n3"].NeedsHoldOff {
			t.Error("the drain may begin under a budget that nothing would open")
		}
		b.holdOff(3)
		b.wantHeld("osd.3")
	}
	b.patch(budget, `{"spec":{"maxUnavailable":1}}`)
	b.holdOff(3)
	b.wantHeld("mon-a=replank", "osd.3")
}

func TestNodeIsReadyOnlyWithItsDaemonsInService(t *testing.T) {
	reboot := func(b *bed) {
		b.holdOff(3)
		b.must(b.kube.Status().Patch(t.Context(), nodeRef(3), client.RawPatch(types.MergePatchType, []byte(`{"status":{"nodeInfo":{"bootID":"second"}}}`))))
	}
	secondOSDFails := func(b *bed) { b.ceph.osds[6].Up, b.ceph.osds[6].Out = false, true }
	for name, test := range map[string]struct {
		change func(*bed)
		ready  bool
	}{
		"its monitor is out of quorum":   {func(b *bed) { b.ceph.mons["a"] = false }, false},
		"an election left another out":   {func(b *bed) { b.holdOff(3); b.ceph.mons["b"] = false }, false},
		"another monitor has no pod":     {func(b *bed) { b.holdOff(3); b.ceph.mons["b"] = false; b.evict("mon-b") }, true},
		"Ceph has not seen the reboot":   {reboot, false},
		"its OSD has started since":      {func(b *bed) { reboot(b); b.ceph.osds[3].UpFrom++ }, true},
		"a second disk failed long ago":  {func(b *bed) { b.addOSD(6, 3, hostDisk); secondOSDFails(b); b.holdOff(3) }, true},
		"a second disk failed meanwhile": {func(b *bed) { b.addOSD(6, 3, hostDisk); b.holdOff(3); secondOSDFails(b) }, false},
		"it has only a monitor": {func(b *bed) {
			b.ceph.stop(3)
			delete(b.ceph.osds, 3)
		}, true},
	} {
		b := newBed(t, hostDisk)
		test.change(b)
		if got := b.read().Members["n3"].Ready; got != test.ready {
			t.Errorf("when %s, Ready is %t", name, got)
		}
	}
}

func TestStoppedZoneShowsItsCopiesAndHidesNoFault(t *testing.T) {
	b := newBed(t, hostDisk)
	b.holdOff(0, 3)
	b.ceph.stop(3)
	b.ceph.mons["a"] = false
	for _, code := range []string{"OSD_FLAGS", "OSD_DOWN", "OSD_HOST_DOWN", "OSD_ZONE_DOWN", "MON_DOWN", "PG_DEGRADED", "MDS_INSUFFICIENT_STANDBY"} {
		b.ceph.checks[code] = object{"summary": object{"message": "raised by the stop"}}
	}
	r := b.read("n0", "n3")
	if got := copiesOf(t, r, "group 1.2"); got != "n4 n5 (n3)" || len(r.Alarms) > 0 || r.StopRefusal != "" {
		t.Errorf("with half a zone down, the copies are %q, the alarms %v and the refusal %q", got, r.Alarms, r.StopRefusal)
	}
	b.ceph.stop(1)
	r = b.read("n0", "n3")
	if got := copiesOf(t, r, "group 1.0"); got != "n0 n2 (n1)" || !strings.Contains(r.StopRefusal, "osd ok-to-stop 0") {
		t.Errorf("with a fault in another zone, the copies are %q and the refusal %q", got, r.StopRefusal)
	}
}

func TestOnlyPeeringAfterOurOwnStopIsNoAlarm(t *testing.T) {
	b := newBed(t, hostDisk)
	b.holdOff(3)
	b.ceph.stop(3)
	b.ceph.pgs[2].state = "peering"
	if r := b.read("n0", "n3"); len(r.Alarms) > 0 || copiesOf(t, r, "group 1.2") != "(n4) (n5) (n3)" {
		t.Errorf("the alarms are %v, and the copies %q", r.Alarms, copiesOf(t, r, "group 1.2"))
	}
	b.ceph.pgs[0].state = "peering"
	if alarms := b.read("n0", "n3").Alarms; len(alarms) != 1 {
		t.Errorf("a group without a stopped copy is peering, and the alarms are %v", alarms)
	}
}

func TestHoldOffAndRestoreNeedNoManager(t *testing.T) {
	b := newBed(t, hostDisk)
	b.ceph.answers["pg dump"] = kubeapi.Result{ExitCode: exitTimedOut}
	b.holdOff(0)
	b.wantHeld("osd.0")
	b.restore(0)
	b.wantHeld()
}

func TestOutageOfOurOwnStopIsNoAlarm(t *testing.T) {
	b := newBed(t, hostDisk)
	b.ceph.pools[0]["min_size"] = 3
	b.holdOff(0)
	for _, step := range []struct{ osd, alarms int }{{0, 0}, {4, 1}} {
		b.ceph.stop(step.osd)
		for _, g := range b.ceph.pgs {
			if len(g.acting) < 3 {
				g.state = "undersized+degraded+peered"
			}
		}
		if alarms := b.read("n0").Alarms; len(alarms) != step.alarms {
			t.Errorf("after osd.%d has stopped, the alarms are %v", step.osd, alarms)
		}
	}
}

func TestMonitorWithoutFailoverRefusesOnlyItsRemoval(t *testing.T) {
	b := newBed(t, hostDisk)
	b.patchCluster(`{"spec":{"healthCheck":{"daemonHealth":{"mon":{"disabled":true}}}}}`)
	if m := b.read().Members["n3"]; m.Refusal == nil || !m.RefusesOnlyRemoval {
		t.Errorf("n3 is %+v", m)
	}
}

func TestOperatorThatCannotMoveBlocksOnlyAStopThatNeedsIt(t *testing.T) {
	for name, test := range map[string]struct {
		pinned bool
		change func(*bed)
		want   string
	}{
		"it can move":           {false, func(b *bed) { b.evict("tools") }, ""},
		"there is a toolbox":    {true, func(*bed) {}, ""},
		"there is no toolbox":   {true, func(b *bed) { b.evict("tools") }, "no other pod can run the ceph CLI"},
		"the node has two OSDs": {true, func(b *bed) { b.addOSD(6, 0, hostDisk) }, "PodDisruptionBudget"},
	} {
		b := newBed(t, hostDisk)
		b.addPod(named("operator"), 0, map[string]string{"app": operatorApp})
		if test.pinned {
			b.patch(&corev1.Pod{ObjectMeta: named("operator")}, fmt.Sprintf(`{"spec":{"nodeSelector":{%q:%q}}}`, corev1.LabelHostname, hostnameOf(0)))
		}
		test.change(b)
		if got := b.read("n0").Members["n0"].StopFindings; !strings.Contains(fmt.Sprint(got), test.want) || (len(got) == 0) != (test.want == "") {
			t.Errorf("when %s, the findings are %v", name, got)
		}
	}
}

func TestCLIOnACordonedNodeComesLast(t *testing.T) {
	b := newBed(t, hostDisk)
	b.patch(nodeRef(2), `{"spec":{"unschedulable":true}}`)
	for _, want := range []string{"tools", "operator"} {
		b.read()
		if got := b.ceph.calls[len(b.ceph.calls)-1].Pod; got != want {
			t.Errorf("the CLI ran in %s, want %s", got, want)
		}
		if want == "tools" {
			b.addPod(named("operator"), 0, map[string]string{"app": operatorApp})
		}
	}
}

func TestNodeHeldForRemovalMayJoinAgainWithItsDisks(t *testing.T) {
	b := newBed(t, hostDisk)
	before, node := b.state(), inPlace(0)
	b.must(b.driver().Evacuate(t.Context(), node))
	b.ceph.backfill()
	node.Reused = true
	b.must(b.driver().Forget(t.Context(), node))
	if diff := cmp.Diff(before, b.state()); diff != "" {
		t.Errorf("the OSD that returned is not as it was:\n%s", diff)
	}
}

func TestCephSettlesUntilItServesWithoutAStoppedOSD(t *testing.T) {
	b := newBed(t, hostDisk)
	b.holdOff(3)
	for _, step := range []struct {
		name     string
		change   func()
		settling bool
	}{
		{"nothing has stopped", func() {}, false},
		{"the OSD is up without a pod", func() { b.evict("osd-3") }, true},
		{"a group peers", func() { b.ceph.stop(3); b.ceph.pgs[2].state = "peering" }, true},
		{"it is active", func() { b.ceph.pgs[2].state = "active+undersized" }, false},
	} {
		if step.change(); b.read("n3").Settling != step.settling {
			t.Errorf("when %s, Settling is not %t", step.name, step.settling)
		}
	}
}
