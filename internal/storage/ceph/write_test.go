package ceph

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// driverLosingReplyTo returns a driver whose commands with the given word
// take effect in Ceph and then fail.
func (b *bed) driverLosingReplyTo(word string) *Driver {
	driver := b.driver()
	driver.api.Exec = func(ctx context.Context, cmd kubeapi.Command) (kubeapi.Result, error) {
		result, err := b.ceph.exec(ctx, cmd)
		if slices.Contains(cmd.Args, word) {
			return kubeapi.Result{}, errors.New("the reply was lost")
		}
		return result, err
	}
	return driver
}

func TestEvacuateChangesNothingWithoutRoom(t *testing.T) {
	for want, change := range map[string]func(*bed){
		"would have them in 2": func(b *bed) { b.must(b.evacuate(3)) },
		// The other zones have room, and may not take these copies.
		"have room for 70Mi": func(b *bed) { b.ceph.osds[3].UsedKB = 800 << 10 },
	} {
		b := newBed(t, hostDisk)
		change(b)
		before := b.state()
		wantError(t, b.evacuate(0), want)
		if diff := cmp.Diff(before, b.state()); diff != "" {
			t.Errorf("a refused Evacuate left a change:\n%s", diff)
		}
	}
}

func TestNodesEvacuatedAtOnceDoNotCountOnEachOther(t *testing.T) {
	b := newBed(t, hostDisk)
	var errs [2]error
	var both sync.WaitGroup
	both.Go(func() { errs[0] = b.evacuate(0) })
	both.Go(func() { errs[1] = b.evacuate(3) })
	both.Wait()
	if (errs[0] == nil) == (errs[1] == nil) {
		t.Errorf("emptying both nodes of a zone gave %v, want one to be refused", errs)
	}
}

func TestWeightIsRecordedBeforeItIsChanged(t *testing.T) {
	b := newBed(t, hostDisk)
	driver := b.driverLosingReplyTo("reweight")
	wantError(t, driver.Evacuate(t.Context(), machineOf(0)), "the reply was lost")
	b.must(b.evacuate(0))
	b.must(b.driver().Restore(t.Context(), machineOf(0)))
	if got := b.ceph.osds[0].Weight; got != fakeWeight {
		t.Errorf("the weight came back as %#x, want %#x", got, fakeWeight)
	}
}

func TestRestoreLeavesAWeightThatSomebodyChanged(t *testing.T) {
	b := newBed(t, hostDisk)
	b.must(b.evacuate(0))
	b.ceph.osds[0].Weight = 7
	b.must(b.driver().Restore(t.Context(), machineOf(0)))
	if got, mark := b.ceph.osds[0].Weight, b.read().Members["n0"].MarkedMachine; got != 7 || mark != "" {
		t.Errorf("weight %d and Mark %q, want 7 and none", got, mark)
	}
}

func TestMemberStaysUntilAllOfItIsGone(t *testing.T) {
	b := newBed(t, localClaim)
	b.must(b.evacuate(0))
	b.ceph.backfill()
	wantError(t, b.driver().Forget(t.Context(), machineOf(0)), "its Node still exists")
	b.destroyFirst()
	for _, fault := range []struct {
		command string
		result  kubeapi.Result
		want    string
	}{
		{"osd purge", kubeapi.Result{}, "is still in the OSD map"},
		{"osd crush rm", kubeapi.Result{ExitCode: 110}, "exited 110"},
	} {
		b.ceph.answers = map[string]kubeapi.Result{fault.command: fault.result}
		wantError(t, b.driver().Forget(t.Context(), machineOf(0)), fault.want)
		if _, member := b.read().Members["n0"]; !member {
			t.Fatalf("the member went although `%s` had no effect", fault.command)
		}
	}
	clear(b.ceph.answers)
	b.must(b.driver().Forget(t.Context(), machineOf(0)))
	if _, member := b.read().Members["n0"]; member || len(b.ceph.osds) != 5 || len(b.ceph.hosts) != 5 {
		t.Errorf("member: %t, with OSDs %v and hosts %v", member, b.ceph.osds, b.ceph.hosts)
	}
	left := b.kube.State(deploymentKind(), kubeapi.CoreKind("PersistentVolumeClaim"), batchv1.SchemeGroupVersion.WithKind("Job"))
	if len(left) != 4*5+4 {
		t.Errorf("%d objects are left, want those of five nodes, three monitors and the toolbox", len(left))
	}
	for _, object := range left {
		if strings.HasSuffix(object.GetName(), "-0") {
			t.Errorf("%s %s is left", object.GetKind(), object.GetName())
		}
	}
}

func TestForgetKeepsAnOSDThatTookAPurgedOnesID(t *testing.T) {
	b := newBed(t, hostDisk)
	b.must(b.evacuate(0))
	b.ceph.backfill()
	b.destroyFirst()
	b.ceph.answers["osd crush rm"] = kubeapi.Result{ExitCode: 110}
	wantError(t, b.driver().Forget(t.Context(), machineOf(0)), "exited 110")
	clear(b.ceph.answers)

	b.addNode(6)
	b.addOSD(0, 6, hostDisk)
	b.ceph.osds[0].Up = false
	b.must(b.driver().Forget(t.Context(), machineOf(0)))
	if purges := b.commands("osd purge"); len(purges) != 1 || b.ceph.osds[0] == nil {
		t.Errorf("the purges were %q, want only the first", purges)
	}
}

func TestNextOSDWithTheSameIDDoesNotInheritTheDisksSpeed(t *testing.T) {
	b := newBed(t, hostDisk)
	const hdd, ssd = "osd_mclock_max_capacity_iops_hdd", "osd_mclock_max_capacity_iops_ssd"
	others := []setting{{Section: "osd", Name: ssd}, {Section: "osd.0", Name: "osd_memory_target"}, {Section: "osd.1", Name: ssd}}
	b.ceph.config = append([]setting{{Section: "osd.0", Name: hdd}, {Section: "osd.0", Name: ssd}}, others...)
	b.must(b.evacuate(0))
	b.ceph.backfill()
	b.destroyFirst()

	b.ceph.answers["config rm"] = kubeapi.Result{ExitCode: exitTimedOut}
	wantError(t, b.driver().Forget(t.Context(), machineOf(0)), "exited 110")
	if b.ceph.osds[0] == nil {
		t.Fatal("the id was freed while it still had the old disk's speed")
	}
	clear(b.ceph.answers)
	b.must(b.driver().Forget(t.Context(), machineOf(0)))
	if diff := cmp.Diff(others, b.ceph.config); diff != "" {
		t.Errorf("the settings (-want +got):\n%s", diff)
	}
}

func TestForgetKeepsAnOSDThatMayHaveALastCopy(t *testing.T) {
	b := newBed(t, hostDisk)
	b.must(b.evacuate(0))
	b.destroyFirst()
	b.ceph.pgs[0].state = "down"
	wantError(t, b.driver().Forget(t.Context(), machineOf(0)), "may have its last copy")
	if purges := b.commands("osd purge"); len(purges) > 0 {
		t.Errorf("it ran %q", purges)
	}
}

func TestDamagedRecordIsAnError(t *testing.T) {
	b := newBed(t, hostDisk)
	b.patchCluster(`{"metadata":{"annotations":{"` + recordKey("n0") + `":"{"}}}`)
	_, err := b.driver().Read(t.Context(), nil)
	wantError(t, err, "Repair or remove it")
}
