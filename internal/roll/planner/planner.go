// Package planner decides what each roll does next. It chooses which nodes go and in what order,
// and has package lifecycle take each through its steps. It is a pure function from a snapshot and
// the time to a Decision, with no client, clock or goroutine.
//
// Two rules make a Decision safe to apply only in part, as a crash or a conflict may force. Its
// Actions run only after all its writes are stored. And within one Decision, limits are only ever
// taken: a slot, a successor or a failure domain that one write gives up is free for others in the
// next Decision, once that write is stored.
package planner

import (
	"errors"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/lifecycle"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// Options are the facts about the deciding process.
type Options struct {
	// Mine chooses the rolls to act on. Nil means all. Work in flight counts against the guarantees
	// whoever owns it.
	Mine func(*v1alpha1.NodeRoll) bool
	// CallTimeout bounds a call that changes something in the cloud. It is shorter than the Lease.
	CallTimeout time.Duration
	// Since is when this process began to decide.
	Since time.Time
	// DryRun starts a roll whatever blocks it. It is for a plan, where no action is carried out.
	DryRun bool
}

// A Decision is what to store, and then what to do.
type Decision struct {
	Rolls []state.Write[v1alpha1.NodeRoll]
	state.Writes
	Actions []action.Action

	// Pools are the pools to keep reading, with the goal of each.
	Pools map[string]provider.Goal
	// ReadStorage means that storage is to be read for as long as decisions say so.
	ReadStorage bool
	// Stopping holds the nodes to ask storage about, since they have locked a failure domain.
	Stopping []string
	// StorageAfter asks for a read of storage that begins after this time.
	StorageAfter time.Time
	// Wake is when to decide again if nothing happens. It may be zero.
	Wake time.Time

	// accounts holds the count of each pool that a roll acted on.
	accounts []*capacity.Account
}

// CheckCounts returns an error if the counts behind the decision contradict each other.
func (d *Decision) CheckCounts() (err error) {
	for _, account := range d.accounts {
		err = errors.Join(err, account.Check())
	}
	return err
}

// Decide returns the next steps of every unfinished roll.
func Decide(snap *snapshot.Snapshot, now time.Time, opts Options) Decision {
	d := newDecider(snap, now, opts)
	// Holds come first. A roll would otherwise take each failure domain as it becomes free, until it ends.
	rolls := snap.Rolls()
	for _, holds := range []bool{true, false} {
		for _, roll := range rolls {
			if !roll.Status.Phase.Finished() && roll.IsHold() == holds && d.mine(roll) {
				d.decideRoll(d.open(roll))
			}
		}
	}
	d.shared.Drains.SendEvictions()
	d.out.Actions, d.out.StorageAfter = d.queue.Actions, d.queue.StorageAfter
	d.out.Stopping, d.out.Wake = d.shared.Locks.Stopping(), d.clock.Next()
	return d.out
}

// A decider holds what all rolls share within one decision.
type decider struct {
	snap   *snapshot.Snapshot
	opts   Options
	clock  *wait.Clock
	queue  *action.Queue
	safety *safety.Checker
	shared *lifecycle.Shared
	out    Decision
}

func newDecider(snap *snapshot.Snapshot, now time.Time, opts Options) *decider {
	// Times are stored to the microsecond, and must compare equal when they are read back.
	clock, locks := wait.NewClock(now.Truncate(time.Microsecond)), safety.StoredLocks(snap)
	d := &decider{
		snap: snap, opts: opts, clock: clock, queue: action.NewQueue(snap, clock, opts.CallTimeout),
		safety: safety.New(snap, locks, clock.Now()), out: Decision{Pools: map[string]provider.Goal{}},
	}
	d.shared = &lifecycle.Shared{
		Locks: locks, Room: room.NewTracker(snap, locks, d.safety),
		Drains: workload.NewDrains(snap, clock, d.queue, &d.out.Writes), Writes: &d.out.Writes,
	}
	return d
}

func (d *decider) mine(roll *v1alpha1.NodeRoll) bool { return d.opts.Mine == nil || d.opts.Mine(roll) }

func (d *decider) open(stored *v1alpha1.NodeRoll) *state.Roll {
	roll := state.Open(stored, d.clock)
	roll.DryRun = d.opts.DryRun
	return roll
}
