//go:build real

package ceph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cephtest"
	daemons "github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/storage"
)

// The steps share one cluster, which is slow to start. Between them they send every command that the driver has.
func TestRealCephAnswersAsTheDriverExpects(t *testing.T) {
	cephtest.OnEach(t, func(t *testing.T, release cephtest.Release) {
		b := newRealBed(t, release)
		b.healthy()
		b.swappedAndRestored()
		b.backfillingAndRestored()
		b.degraded()
		b.heldOffAndRestored()
		b.managersPool()
		b.emptiedAndForgotten()
		b.withoutMonitorsOrManager()
	})
}

func (b *realBed) healthy() {
	b.await("a healthy report", func(ctx context.Context, r storage.Report) error {
		usage, err := b.usage(ctx)
		errs := []error{err, b.wantCopies(ctx, r, "active+clean"), wantAlarms(r)}
		for id, o := range usage {
			// Ceph keeps the ratio as a float32.
			free := int64(float64(o.KB<<10)*float64(float32(0.85))) - o.UsedKB<<10
			m := r.Members[machineOf(id).Name]
			errs = append(errs, differ(osdName(id)+"'s domain, state and room", []any{fmt.Sprint("z", id%3), true, true, free >> 24},
				[]any{m.Domain, m.Ready, m.Accepts, m.Free >> 24}))
		}
		sizes := map[string]int64{}
		for _, v := range r.Volumes {
			sizes[poolOf(v)] += v.Size
			errs = append(errs, differ(v.Name+": Want and Quorum", []int{3, 2}, []int{v.Want, v.Quorum}))
		}
		return errors.Join(append(errs,
			differ("the bytes of one copy", map[string]int64{"data": objectsPerPool * objectSize, "ec": objectsPerPool * objectSize / 2, "": 0}, sizes),
			differ("the monitors", "n3:rebuilt n4:rebuilt n5:rebuilt", copiesOf(b.t, r, "monitors")))...)
	})
	var versions json.RawMessage
	b.retry("the versions", func(ctx context.Context) error { return b.admin(ctx, "versions", &versions) })
	b.release.WantDaemons(b.t, versions)
	scheduler := map[cephtest.Release]string{cephtest.Pacific: "wpq", cephtest.Reef: "mclock_scheduler"}[b.release]
	b.retry("the scheduler to be "+scheduler, func(ctx context.Context) error {
		result, err := b.run(ctx, b.exec, "config show osd.0 osd_op_queue")
		return errors.Join(err, differ("the scheduler", scheduler, strings.TrimSpace(string(result.Stdout))))
	})

	b.awaitRefusal("", "n0", "n3")
	b.awaitRefusal("`ceph osd ok-to-stop 0 1 3` says no: Error EBUSY", "n0", "n1", "n3")
	b.awaitRefusal("`ceph mon ok-to-stop a b` says no: Error EBUSY", "n3", "n4")
	b.wantFakeToAgree("osd ok-to-stop 0 3", "osd ok-to-stop 0 1 3", "mon ok-to-stop a", "mon ok-to-stop a b", "mon ok-to-stop x",
		"osd safe-to-destroy 0 9", "osd purge 0 --yes-i-really-mean-it", "osd purge 9 --yes-i-really-mean-it", "osd crush rm 10-0-0-0", "osd crush rm gone")
}

// swappedAndRestored makes n3 an empty successor of n0. All that Ceph then wants to move is n0's data, to n3.
func (b *realBed) swappedAndRestored() {
	var weight float64
	b.retry("the weights", func(ctx context.Context) error {
		usage, err := b.usage(ctx)
		weight = usage[3].Weight
		return err
	})
	wantMoves := func(what string, target func(acting int) int) {
		b.retry(what, func(ctx context.Context) error {
			var dump pgDump
			errs := []error{b.admin(ctx, "pg dump pgs", &dump)}
			for _, g := range dump.PGs {
				want := make([]int, len(g.Acting))
				for i, id := range g.Acting {
					want[i] = target(id)
				}
				errs = append(errs, differ("where "+g.ID+" is to be", slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(g.Up))))
			}
			return errors.Join(errs...)
		})
	}
	b.do("osd crush reweight osd.3 0")
	b.await("n3 to be empty", func(ctx context.Context, r storage.Report) error {
		return errors.Join(b.wantClean(ctx, r), differ("its bytes", 0, r.Members["n3"].BytesLeft))
	})
	b.do("osd set nobackfill", "osd set norecover", fmt.Sprint("osd crush reweight osd.3 ", weight))
	b.retry("Evacuate", func(ctx context.Context) error { return b.driver().Evacuate(ctx, firstSucceededBy(3)) })
	wantMoves("only n0's groups to move", func(id int) int { return map[bool]int{true: 3, false: id}[id == 0] })

	b.retry("Restore", func(ctx context.Context) error { return b.driver().Restore(ctx, machineOf(0)) })
	b.do("osd crush reweight osd.3 0")
	wantMoves("nothing to move", func(id int) int { return id })
	b.do(fmt.Sprint("osd crush reweight osd.3 ", weight), "osd unset nobackfill", "osd unset norecover")
	b.await("n3 to have its share again", func(ctx context.Context, r storage.Report) error {
		return errors.Join(b.wantClean(ctx, r), wantAlarms(r), differ("n3 has data", true, r.Members["n3"].BytesLeft > 0))
	})
}

// backfillingAndRestored holds an evacuation still with nobackfill, and then undoes it.
func (b *realBed) backfillingAndRestored() {
	b.do("osd set nobackfill", "osd crush reweight osd.0 0.0123456")
	const weight = 809.0 / weightUnit
	b.patchCluster(`{"spec":{"storage":{"allowOsdCrushWeightUpdate":true}}}`)
	b.retry("Evacuate", func(ctx context.Context) error { return b.driver().Evacuate(ctx, machineOf(0)) })
	b.await("a report of the backfill", func(ctx context.Context, r storage.Report) error {
		var status struct {
			PGMap struct {
				Misplaced int64 `json:"misplaced_objects"`
				Degraded  int64 `json:"degraded_objects"`
			}
		}
		pgs, err := b.real.PGs(ctx)
		if err := errors.Join(err, b.admin(ctx, "status", &status)); err != nil {
			return err
		}
		served := int64(len(slices.DeleteFunc(pgs, func(g daemons.PG) bool { return !slices.Contains(g.Acting, 0) })))
		usage, err := b.usage(ctx)
		m := r.Members["n0"]
		return errors.Join(err, b.wantCopies(ctx, r, "active+remapped+backfilling"), wantAlarms(r, "OSDMAP_FLAGS"),
			differ("osd.0", osdUsage{Status: "up"}, usage[0]),
			differ("n0 is Ready, Evacuating and accepts data", []bool{true, true, false}, []bool{m.Ready, m.Evacuating, m.Accepts}),
			differ("the work left", 1+served+status.PGMap.Misplaced+status.PGMap.Degraded, m.WorkLeft),
			differ("the refusal", "osd.0 is not safe to destroy: placement groups are mapped to it", m.DeletionRefusal),
			wantCopyOn(r, storage.Copy{Node: "n3", Fate: storage.Moved}))
	})
	b.wantFakeToAgree("osd safe-to-destroy 0 3", "osd ok-to-stop 0", "osd ok-to-stop 0 1 3")

	b.retry("Restore", func(ctx context.Context) error { return b.driver().Restore(ctx, machineOf(0)) })
	b.patchCluster(`{"spec":{"storage":{"allowOsdCrushWeightUpdate":false}}}`)
	b.do("osd unset nobackfill")
	b.await("the exact weight to be back", func(ctx context.Context, r storage.Report) error {
		usage, err := b.usage(ctx)
		return errors.Join(err, differ("the weights", []float64{weight, 1}, []float64{usage[0].Weight, usage[0].Reweight}),
			differ("the mark", "", r.Members["n0"].MarkedMachine), wantAlarms(r), b.wantClean(ctx, r))
	})
}

// degraded has osd.4 miss some writes, and come back while it may not recover.
func (b *realBed) degraded() {
	b.real.Latest("osd.4").Kill()
	b.awaitOSD(4, false)
	b.await("a report without osd.4", func(ctx context.Context, r storage.Report) error {
		return errors.Join(b.wantCopies(ctx, r, "active+undersized+degraded"), wantAlarms(r), wantFindings(r, "OSD_DOWN", "OSD_HOST_DOWN", "PG_DEGRADED"),
			differ("n4 is Ready", false, r.Members["n4"].Ready),
			differ("n4's refusal", "osd.4 is not safe to destroy: it is down, and not all placement groups are clean", r.Members["n4"].DeletionRefusal))
	})
	b.awaitRefusal("`ceph osd ok-to-stop 0 3` says no", "n0", "n3")
	b.awaitRefusal("", "n1")
	b.wantFakeToAgree("osd safe-to-destroy 1 4", "osd ok-to-stop 0 3", "osd ok-to-stop 1", "osd ok-to-stop 4")

	// So few writes fit in the groups' logs, so the OSD rejoins the acting sets before it has them.
	b.write("second", 16)
	b.do("osd set norecover")
	b.start("osd.4")
	b.await("a report in which osd.4 is behind", func(ctx context.Context, r storage.Report) error {
		return errors.Join(b.wantCopies(ctx, r, "active+recovering+degraded"), wantAlarms(r, "OSDMAP_FLAGS"),
			differ("n4 is Ready", true, r.Members["n4"].Ready), wantCopyOn(r, storage.Copy{Node: "n4", Fate: storage.Moved}))
	})
	b.awaitRefusal("`ceph osd ok-to-stop 0 3` says no", "n0", "n3")
	b.wantFakeToAgree("osd ok-to-stop 0 3", "osd ok-to-stop 4")
	b.do("osd unset norecover")
	b.await("the recovery", b.wantClean)
}

// heldOffAndRestored stops a zone in place. Somebody else's flag is on one of its OSDs.
func (b *realBed) heldOffAndRestored() {
	b.do("osd add-noout osd.0")
	for _, n := range []int{0, 3} {
		b.retry("HoldOff", func(ctx context.Context) error { return b.driver().HoldOff(ctx, inPlace(n)) })
	}
	b.awaitSettings(ourBackoff())
	b.real.Latest("osd.3").Kill()
	b.awaitOSD(3, false)
	b.await("a report in which the zone's other node may stop", func(_ context.Context, r storage.Report) error {
		m := r.Members["n3"]
		return errors.Join(wantAlarms(r), differ("the refusal", "", r.StopRefusal), wantCopyOn(r, storage.Copy{Node: "n3", Fate: storage.Moved}),
			differ("n3 is Ready, and needs a hold-off", []bool{false, false}, []bool{m.Ready, m.NeedsHoldOff}))
	}, "n0", "n3")
	b.start("osd.3")
	b.await("the flag to outlast the restart", func(ctx context.Context, r storage.Report) error {
		m := r.Members["n3"]
		return errors.Join(b.wantClean(ctx, r), differ("n3 is Ready, and needs a hold-off", []bool{true, false}, []bool{m.Ready, m.NeedsHoldOff}))
	})
	for _, n := range []int{0, 3} {
		b.retry("Restore", func(ctx context.Context) error { return b.driver().Restore(ctx, inPlace(n)) })
	}
	b.retry("only the other's flag to be left", func(ctx context.Context) error {
		m, err := b.real.OSDMap(ctx)
		if err != nil {
			return err
		}
		return differ("the states", [][]string{{"exists", "noout", "up"}, {"exists", "up"}}, [][]string{m.OSDs[0].State, m.OSDs[3].State})
	})
	b.awaitSettings()
	b.do("osd rm-noout osd.0")
}

func (b *realBed) awaitSettings(want ...setting) {
	b.retry(fmt.Sprint("the settings ", want), func(ctx context.Context) error {
		var config []setting
		err := b.admin(ctx, "config dump", &config)
		return errors.Join(err, differ("the settings", append([]setting{}, want...), config))
	})
}

// managersPool shows that the manager's pool, which spreads by host, makes each node a failure domain.
func (b *realBed) managersPool() {
	name, commands := b.release.ManagerPool()
	b.do(commands...)
	b.await("the pool "+name, func(ctx context.Context, r storage.Report) error {
		return errors.Join(b.wantClean(ctx, r), wantAlarms(r), differ("n0's domain", "n0", r.Members["n0"].Domain))
	})
}

func (b *realBed) emptiedAndForgotten() {
	// An OSD stores this when its benchmark has run, which the sandbox skips.
	b.do("config set osd.0 osd_mclock_max_capacity_iops_hdd 123", "config set osd.1 osd_mclock_max_capacity_iops_hdd 234")
	b.retry("Evacuate", func(ctx context.Context) error { return b.driver().Evacuate(ctx, machineOf(0)) })
	empty := func(ctx context.Context, r storage.Report) error {
		m := r.Members["n0"]
		return errors.Join(b.wantClean(ctx, r), differ("n0's work and refusal", []any{int64(0), ""}, []any{m.WorkLeft, m.DeletionRefusal}))
	}
	b.await("n0 to be empty", empty)
	b.wantFakeToAgree("osd safe-to-destroy 0 3")

	b.destroyFirst()
	b.retry("Forget to refuse an OSD that is up", func(ctx context.Context) error {
		return differ("the error", true, strings.Contains(fmt.Sprint(b.driver().Forget(ctx, machineOf(0))), "osd.0 is still up"))
	})
	b.real.Latest("osd.0").Stop()
	b.awaitOSD(0, false)
	b.await("n0 to be safe to destroy while it is down", empty)
	b.retry("Forget", func(ctx context.Context) error { return b.driver().Forget(ctx, machineOf(0)) })
	b.await("nothing to be left of n0", func(ctx context.Context, r storage.Report) error {
		var config []setting
		tree, err := b.real.Tree(ctx)
		if err := errors.Join(err, b.admin(ctx, "config dump", &config)); err != nil {
			return err
		}
		_, member := r.Members["n0"]
		inCrush := slices.ContainsFunc(tree, func(n daemons.TreeNode) bool { return n.Name == "osd.0" || n.Name == "10-0-0-0" })
		return errors.Join(b.wantClean(ctx, r), wantAlarms(r), differ("n0 is a member, and in CRUSH", []bool{false, false}, []bool{member, inCrush}),
			differ("the settings", []setting{{Section: "osd.1", Name: "osd_mclock_max_capacity_iops_hdd", Value: "234.000000"}}, config))
	})
}

func (b *realBed) withoutMonitorsOrManager() {
	b.real.Latest("mon.c").Kill()
	b.await("a report without mon.c", func(_ context.Context, r storage.Report) error {
		return errors.Join(wantFindings(r, "MON_DOWN"), differ("the monitors", "n3:rebuilt n4:rebuilt (n5:rebuilt)", copiesOf(b.t, r, "monitors")))
	})
	b.awaitRefusal("`ceph mon ok-to-stop a` says no", "n3")
	b.wantFakeToAgree("mon ok-to-stop a", "mon ok-to-stop c")

	for _, outage := range []struct{ daemon, command string }{{"mgr.a", "pg dump pgs_brief osds"}, {"mon.b", "report"}} {
		b.real.Latest(outage.daemon).Kill()
		b.retry("a transient error without "+outage.daemon, func(ctx context.Context) error {
			result, err := b.run(ctx, b.exec, outage.command)
			if err == nil && (result.ExitCode == 0 || !errors.Is(failure(nil, result), storage.ErrTransient)) {
				err = fmt.Errorf("`ceph %s` exited %d: %s", outage.command, result.ExitCode, result.Stderr)
			}
			return err
		})
	}
}
