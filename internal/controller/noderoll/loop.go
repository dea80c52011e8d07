package noderoll

import (
	"context"
	"maps"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

const (
	// heartbeat is the longest time between two decisions.
	heartbeat = 10 * time.Second
	// attemptMemory is how long an attempt that has ended is remembered.
	attemptMemory = time.Hour
)

// A Host gives a Loop its clock, its requests and its concurrency. The controller
// is one, and the simulation is another.
type Host interface {
	Now() time.Time
	// Sleep returns an error if ctx ends first.
	Sleep(ctx context.Context, d time.Duration) error
	// Send makes each request once, concurrently, and returns when each has its Reply or its Err.
	Send(ctx context.Context, requests []*Request)
	// Follow starts, stops and triggers the polling of the cloud and of storage, as the decision asks.
	Follow(planner.Decision)
	// Start runs an action in the background. The host records its Result between two turns.
	Start(action.Action)
}

type LoopOptions struct {
	Host     Host
	Snapshot *snapshot.Snapshot
	// Decide is planner.Decide, or a wrapper around it.
	Decide   func(*snapshot.Snapshot, time.Time, planner.Options) planner.Decision
	Recorder events.EventRecorder
	Log      logr.Logger

	// Mine chooses the rolls to act on.
	Mine func(*v1alpha1.NodeRoll) bool
	// CallTimeout bounds each write to the cloud.
	CallTimeout time.Duration
	// LeaseExpiry returns the earliest time at which another process may lead.
	LeaseExpiry func() time.Time
	// Rejected is called when a roll can neither continue nor be stored as halted.
	Rejected func(error)
}

// A Loop decides, stores what it decided, and only then acts. It has no clock,
// client or goroutine of its own, and is not safe for concurrent use.
type Loop struct {
	LoopOptions
	// writtenAt holds when each unfinished object was last written.
	writtenAt map[types.UID]time.Time
	// rejections has an entry for each roll whose writes the API server is refusing.
	rejections map[types.UID]*rejection
	// unrecorded holds the previous version of each roll whose final status could not be stored in this
	// turn.
	unrecorded []*v1alpha1.NodeRoll
	// putOff means that the last turn made no decision, since its snapshot had aged.
	putOff  bool
	sweptAt time.Time
	// since is when the first decision was made.
	since time.Time
}

// NewLoop returns a loop. The snapshot must already hold every stored NodeRoll and NodeReplacement.
func NewLoop(opts LoopOptions) *Loop {
	return &Loop{
		LoopOptions: opts,
		writtenAt:   map[types.UID]time.Time{},
		rejections:  map[types.UID]*rejection{},
	}
}

// slowWrite is how old a snapshot may grow between the start of a turn and its decision.
const slowWrite = 500 * time.Millisecond

// Turn makes one decision, and returns when to make the next if nothing happens.
// It fails only if ctx ends. The snapshot must not change until it returns.
func (l *Loop) Turn(ctx context.Context) (time.Time, error) {
	began := l.Host.Now()
	if err := l.addFinalizers(ctx); err != nil {
		return time.Time{}, err
	}
	now := l.Host.Now()
	// The snapshot lacks what has happened during a slow write, such as an abort. Only every other turn
	// is put off, so that writes which stay slow do not stop the decisions.
	if l.putOff = !l.putOff && now.Sub(began) > slowWrite; l.putOff {
		return now, nil
	}
	if l.LeaseExpiry().Sub(now) < l.CallTimeout {
		// A cloud call made now could outlive the Lease, as when the process was frozen for a while.
		return now.Add(l.CallTimeout / 20), nil
	}
	active := func(roll *v1alpha1.NodeRoll) bool {
		protected := hasFinalizer(roll) || state.AbortRequested(roll)
		return protected && l.Mine(roll) && l.Snapshot.Readable(roll) && !l.isBackingOff(roll.UID, roll.Generation, now)
	}
	l.restartDeadlines(now)
	l.since = earliest(l.since, now)
	decision := l.Decide(l.Snapshot, now, planner.Options{Mine: active, CallTimeout: l.CallTimeout, Since: l.since})
	retry := l.keepPolling(&decision, now)
	l.Host.Follow(decision)

	wake, stored, err := l.store(ctx, decision, now)
	for _, act := range decision.Actions {
		key := act.Effect.Key()
		if stored {
			l.Snapshot.PutAttempt(key, startedAttempt(act, l.Snapshot.Attempt(key)))
			l.Host.Start(act)
		} else {
			l.Snapshot.PutAttempt(key, droppedAttempt(act, l.Snapshot.Attempt(key)))
		}
	}
	if err != nil {
		return time.Time{}, err
	}
	if now.Sub(l.sweptAt) > attemptMemory {
		l.Snapshot.ForgetAttempts(now.Add(-attemptMemory))
		maps.DeleteFunc(l.rejections, func(_ types.UID, r *rejection) bool { return now.Sub(r.retryAt) > attemptMemory })
		l.sweptAt = now
	}
	err = l.removeFinalizers(ctx)
	// A new leader would resume a roll whose end is not stored, so the roll keeps its pools until it is
	// deleted.
	for _, roll := range l.unrecorded {
		if l.rollByUID(roll.UID) != nil {
			l.Snapshot.Put(roll)
		}
	}
	l.unrecorded = nil
	return earliest(now.Add(heartbeat), wake, retry, decision.Wake), err
}

func earliest(t time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if t.IsZero() || (!other.IsZero() && other.Before(t)) {
			t = other
		}
	}
	return t
}
