package poolplan

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

// rename has the cloud show the pool under another name, with its goal.
func (w *world) rename(name string) {
	w.pool.Name, w.pool.NeedsNewPool, w.Sight.Names = name, "", []string{name}
}

func TestAMigrationCanEndUnderTheDeclaredName(t *testing.T) {
	w := newWorld(t, spec{MachineType: "large", KeepName: new(true)})
	needsNewPool(w)
	if got := Decide(w.Facts).Preview.Summary; got != "replaces 3 machines by migrating to a temporary pool and back" {
		t.Errorf("the cost is %q", got)
	}
	w.want("Migrating", "migrate")
	roll := w.lastRoll()
	w.rename(roll.Spec.Migration.To)
	roll.Status.Migration = &v1alpha1.MigrationStatus{Returning: true}
	w.want("Migrating")
	w.succeed()
	if got := CurrentName(w.Declared, w.Rolls); got != "workers" || !roll.Spec.Migration.KeepName {
		t.Errorf("the pool is %s after %+v", got, roll.Spec.Migration)
	}
	w.rename("workers")
	w.want("Updated")
}

func TestAnAbortOnTheWayBackStallsAndARetryFinishesIt(t *testing.T) {
	w := newWorld(t, spec{MachineType: "large", KeepName: new(true)})
	needsNewPool(w)
	w.want("Migrating", "migrate")
	roll := w.lastRoll()
	roll.Status.Phase, roll.Status.Migration = v1alpha1.RollAborted, &v1alpha1.MigrationStatus{Returning: true}
	w.rename(roll.Spec.Migration.To)
	w.want("RollAborted!")
	w.edit(func(s *spec) { s.Retries++ })
	if w.want("Migrating", "migrate"); *w.lastRoll().Spec.Migration != (v1alpha1.Migration{To: "workers"}) {
		t.Errorf("the second roll is %+v", w.lastRoll().Spec)
	}
}

func TestAskingForTheNameBringsItBackUnlessItIsTaken(t *testing.T) {
	w := newWorld(t, spec{})
	w.rename(Successors("ibm", "workers")[0])
	w.want("Unchanged")
	w.edit(func(s *spec) { s.KeepName = new(true) })
	w.Sight.Names = append(w.Sight.Names, "workers")
	w.want("NoFreeName!")
	w.Sight.Names = w.Sight.Names[:1]
	w.want("Migrating", "migrate")
}

func TestACommandsMigrationIsFollowedIfItMadeThePool(t *testing.T) {
	w := newWorld(t, spec{})
	w.want("Unchanged")
	move := func(from, to string, after time.Duration) v1alpha1.NodeRoll {
		return v1alpha1.NodeRoll{
			ObjectMeta: metav1.ObjectMeta{Name: from + "-1"},
			Spec:       v1alpha1.NodeRollSpec{Pools: []string{from}, Migration: &v1alpha1.Migration{To: to}},
			Status: v1alpha1.NodeRollStatus{
				Phase: v1alpha1.RollSucceeded, FinishedAt: &metav1.MicroTime{Time: w.Now.Add(after)},
				Migration: &v1alpha1.MigrationStatus{Creation: &v1alpha1.Intent{}},
			},
		}
	}
	existing, running := move("workers", "theirs", time.Hour), move("workers", "green", 0)
	existing.Status.Migration.Creation = nil
	running.Status.Phase, running.Status.FinishedAt = v1alpha1.RollRunning, nil
	for name, c := range map[string]struct {
		rolls      []v1alpha1.NodeRoll
		pool, next string
	}{
		"twice, with no operator":      {rolls: []v1alpha1.NodeRoll{move("green", "red", 2*time.Hour), move("workers", "green", time.Hour)}, pool: "red"},
		"under way":                    {rolls: []v1alpha1.NodeRoll{running}, pool: "workers", next: "green"},
		"into a pool that existed":     {rolls: []v1alpha1.NodeRoll{existing}, pool: "workers"},
		"before the pool was declared": {rolls: []v1alpha1.NodeRoll{move("workers", "green", -time.Hour)}, pool: "workers"},
	} {
		w.Rolls = c.rolls
		if q, _ := QueryOf(w.Facts); q.Pool != c.pool || q.Next != c.next {
			t.Errorf("%s: the query is %+v", name, q)
		}
	}
}

func TestNodesPastTheirAgeAreCountedAndRolledIfDeclared(t *testing.T) {
	w := newWorld(t, spec{Policy: v1alpha1.RollPolicy{MaxNodeAge: &metav1.Duration{Duration: 720 * time.Hour}}})
	w.Nodes[1].CreationTimestamp = metav1.NewTime(w.Now.Add(-719 * time.Hour))
	if w.want("Unchanged"); w.Declared.Status.Outdated != 0 {
		t.Errorf("outdated: %v", w.Declared.Status.OutdatedMachines)
	}
	w.pass(2 * time.Hour)
	w.want("Unchanged")
	if got := w.Declared.Status.OutdatedMachines; len(got) != 1 || got[0].Message != "is older than the maximum node age of 30d" {
		t.Errorf("outdated: %v", got)
	}
	w.edit(func(s *spec) { s.Outdated = v1alpha1.OutdatedRoll })
	w.want("Rolling", "roll")
}

func TestATemporaryNameFitsWhereThePoolsOwnDoes(t *testing.T) {
	for pool, want := range map[string]string{
		"workers":                                "workerstmp",
		"generalpool1":                           "generatmp" + fingerprint("generalpool1")[:3],
		"general-purpose":                        "general-purpose-tmp",
		"General_Purpose":                        "general-purpose-tmp" + fingerprint("General_Purpose")[:3],
		"a-very-long-name-of-a-pool-of-machines": "a-very-long-name-of-a-po-tmp" + fingerprint("a-very-long-name-of-a-pool-of-machines")[:3],
	} {
		if got := TemporaryName(pool); got != want {
			t.Errorf("%s goes through %s, want %s", pool, got, want)
		}
	}
}

func offered(w *world) {
	w.pool.Offer = &provider.Offer{Goal: provider.Goal{Version: "1.34", Image: "newer"}, Summary: "the cloud offers a newer image"}
}

func TestANewerImageIsReportedAndBroughtOnlyWhenAsked(t *testing.T) {
	w := newWorld(t, spec{})
	offered(w)
	w.want("Unchanged")
	w.edit(func(s *spec) { s.Version = "1.34" })
	w.want("Unchanged")
	ready := meta.FindStatusCondition(w.Declared.Status.Conditions, v1alpha1.ConditionReady)
	if !strings.Contains(ready.Message, "3 outdated; the cloud offers a newer image") || Decide(w.Facts).Preview.Offer == nil {
		t.Errorf("it says %q", ready.Message)
	}
	w.edit(func(s *spec) { s.Retries, s.KeepName = 1, new(false) })
	if w.want("Migrating", "migrate"); w.lastRoll().Spec.Goal.Image != "newer" || w.lastRoll().Spec.Migration.KeepName {
		t.Errorf("the roll is %+v", w.lastRoll().Spec)
	}
	w.succeed()
	w.pool.Offer = nil
	w.want("Updated")
	offered(w)
	w.want("Updated")
}

func TestAPoolThatRollsItselfMigratesToANewerImageUnderItsName(t *testing.T) {
	for name, c := range map[string]struct {
		then   func(*world)
		reason string
		effect []string
	}{
		"it is aborted":         {func(w *world) { w.lastRoll().Status.Phase = v1alpha1.RollAborted }, "RollAborted!", nil},
		"the offer outlasts it": {(*world).succeed, "RollIncomplete!", nil},
		"the goal changes":      {func(w *world) { w.edit(func(s *spec) { s.Image = "old" }) }, "AbortingRoll", []string{"abort"}},
		"it is only to report":  {func(w *world) { w.edit(func(s *spec) { s.Outdated = "" }) }, "AbortingRoll", []string{"abort"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, spec{Version: "1.34", Outdated: v1alpha1.OutdatedRoll})
			offered(w)
			if w.want("Migrating", "migrate"); w.lastRoll().Spec.Goal.Image != "newer" || !w.lastRoll().Spec.Migration.KeepName {
				t.Errorf("the roll is %+v", w.lastRoll().Spec)
			}
			c.then(w)
			w.want(c.reason, c.effect...)
		})
	}
}

func TestAPoolThatRollsItselfIsNotReadyWhileTheOfferIsUnknown(t *testing.T) {
	w := newWorld(t, spec{})
	w.pool.OfferUnknown = "denied"
	w.want("Unchanged")
	w.edit(func(s *spec) { s.Outdated = v1alpha1.OutdatedRoll })
	w.want("NewestImageUnknown!")
}
