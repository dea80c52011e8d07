// Package preflight chooses a roll's targets, and finds all that would stop the roll, before it
// changes anything. `replank plan` shows the result, and a roll starts only if nothing in it blocks.
//
// The cluster can change afterwards, so these checks only spare the user a roll that would halt.
// The steps of package lifecycle ask every question of safety again.
package preflight

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/dataloss"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// A Result is what the preflight checks found.
type Result struct {
	Targets []Target
	// Findings has the blockers first.
	Findings []finding.Finding
	// Consents are the narrowest that would lift the blockers about what pods would lose.
	Consents []v1alpha1.Consent
	// AcceptedLosses is what every entry of acceptDataLoss is bound to. Bound is the part of
	// that to store in the roll's status, since the rest is in its spec.
	AcceptedLosses, Bound []v1alpha1.AcceptedLoss
	// Unplaceable holds the pods that fit nowhere, and that are evicted by consent.
	Unplaceable sets.Set[types.NamespacedName]
}

// A checker collects the findings about one roll.
type checker struct {
	snap     *snapshot.Snapshot
	now      time.Time
	roll     *state.Roll
	locks    *safety.Locks
	safety   *safety.Checker
	room     *room.Tracker
	rules    workload.Rules
	drains   *workload.Drains
	consents dataloss.Consents

	result Result
	seen   sets.Set[finding.Finding]
}

func newChecker(snap *snapshot.Snapshot, stored *v1alpha1.NodeRoll, now time.Time) *checker {
	clock := wait.NewClock(now)
	c := &checker{snap: snap, now: now, roll: state.Open(stored, clock), locks: safety.StoredLocks(snap), seen: sets.New[finding.Finding]()}
	c.safety = safety.New(snap, c.locks, now)
	c.room = room.NewTracker(snap, c.locks, c.safety)
	c.rules, c.drains = workload.NewRules(snap, clock, c.roll), workload.NewDrains(snap, clock, action.NewQueue(snap, clock, 0), &state.Writes{})
	c.consents = dataloss.Consents{Roll: c.roll, Safety: c.safety, Room: c.room}
	c.result.Unplaceable = sets.New[types.NamespacedName]()
	return c
}

// Check runs the preflight checks. The error is for a named node that none of the pools has.
func Check(snap *snapshot.Snapshot, roll *v1alpha1.NodeRoll, now time.Time) (Result, error) {
	c := newChecker(snap, roll, now)
	err := c.run()
	c.result.Bound = c.roll.Next.AcceptedLosses
	c.result.AcceptedLosses = slices.SortedFunc(slices.Values(dataloss.Bindings(c.roll)), func(a, b v1alpha1.AcceptedLoss) int { return cmp.Compare(a.Entry, b.Entry) })
	return c.result, err
}

func (c *checker) run() error {
	if !c.checkReadable() {
		return nil
	}
	if c.roll.Kind == state.Migration {
		c.checkMigration(c.pool(c.roll.Spec.Pools[0]))
	}
	targets, err := c.targets()
	if err != nil {
		return err
	}
	for _, name := range c.roll.Spec.Pools {
		c.checkGoal(c.pool(name), TargetsIn(name, targets))
		c.checkAbandoned(c.pool(name))
	}
	c.checkSkew(targets)
	if c.roll.Kind.DrainsPool() {
		c.block(c.safety.Listed(c.pool(c.roll.Spec.Pools[0])))
	}
	if len(targets) == 0 {
		return nil
	}
	c.result.Targets = targets
	if c.roll.Kind.LosesMachines() {
		// Every target of a shrink is removed, so none can take the copies of another.
		for _, t := range targets {
			c.room.Evacuate(t.Name())
		}
	}
	if c.storageKnown() {
		c.bindConsents(targets)
	}
	if c.judgesPods() {
		c.checkPodConsents(targets)
	}
	for _, name := range c.roll.Spec.Pools {
		if inPool := TargetsIn(name, targets); len(inPool) > 0 {
			c.checkPool(c.pool(name), inPool)
		}
	}
	if c.judgesPods() {
		c.checkFit(targets)
	}
	c.checkStorage(targets)
	c.block(PodsAdmitted(c.snap, c.roll.NodeRoll))
	c.checkPolicy()
	c.checkOverrides(targets)
	order := []finding.Severity{finding.Blocker, finding.Warning, finding.Unchecked}
	slices.SortStableFunc(c.result.Findings, func(a, b finding.Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	return nil
}

// pool returns the last read of one of the roll's pools, or nil.
func (c *checker) pool(name string) *snapshot.Pool {
	return c.snap.PoolOf(c.roll.NodeRoll, name)
}

// existingPool is pool for a migration's new pool. It is nil unless that exists and was read.
func (c *checker) existingPool(name string) *snapshot.Pool {
	if pool := c.pool(name); pool != nil && pool.Err == nil {
		return pool
	}
	return nil
}

func (c *checker) storageKnown() bool { return c.safety.StorageKnown(time.Time{}) == nil }

// judgesPods reports whether the pods are ours to evict, and can be judged. Until storage has named its own
// pods, they would pass for workloads.
func (c *checker) judgesPods() bool { return c.storageKnown() && !c.roll.DrainedByOther() }

func (c *checker) add(findings ...finding.Finding) {
	for _, f := range findings {
		if !c.seen.Has(f) {
			c.seen.Insert(f)
			c.result.Findings = append(c.result.Findings, f)
		}
	}
}

// block and warn report what the roll would wait for. They do nothing if w is nil.
func (c *checker) block(w *wait.Wait) {
	if w != nil {
		c.add(w.Finding(finding.Blocker))
	}
}

func (c *checker) warn(w *wait.Wait) {
	if w != nil {
		c.add(w.Finding(finding.Warning))
	}
}

// checkReadable blocks on a pool that another roll has, or that cannot be read. It returns
// whether all the pools were read.
func (c *checker) checkReadable() (readable bool) {
	for _, name := range c.roll.Spec.AllPools() {
		c.block(InProgress(c.snap, c.roll.NodeRoll, name))
	}
	readable = true
	for _, name := range c.roll.Spec.Pools {
		pool := c.pool(name)
		if pool != nil && pool.Err != nil && c.roll.Spec.InPlace != nil {
			c.block(wait.For(reason.InvalidSelector, "the selector cannot be read: %v", pool.Err).Advise("Abort the roll, and start one with a selector as kubectl takes it."))
		} else if pool != nil && pool.Err != nil {
			c.block(wait.For(reason.CloudUnreadable, "pool %s cannot be read: %v", name, pool.Err).Advise("Check the pool's name, the roll's goal, and the cloud credentials."))
		}
		if readable = readable && pool != nil && pool.Err == nil; readable {
			// A pool that reads as empty by mistake would seem to have nothing to replace.
			c.block(c.safety.TrulyEmpty(pool, c.roll.DeadAfter))
		}
	}
	return readable
}
