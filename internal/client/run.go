package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/nodecommand"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/controller/workerpool"
	"github.com/replank/replank/internal/operator"
)

// FrameInterval is how often an observer is shown a roll. A large roll is costly to draw, so the
// interval grows by a millisecond for each node, up to a second.
const FrameInterval = 200 * time.Millisecond

// A Run follows one roll.
type Run struct {
	// View is the latest known state of the roll.
	View rollclient.View
	// Commands runs the command of --exec while the roll is followed. It is nil if there is none.
	Commands *nodecommand.Runner

	follower     follower
	watcher      *rollclient.Watcher
	stopWatching context.CancelFunc
	// generation is that of the last change made through this Run. An older view never ends Follow.
	generation int64
	yield      leaseYield
}

// NewRun starts to watch a roll, until the Run is closed. aborting is as for AuthorizeResume.
func (s *Session) NewRun(ctx context.Context, roll *v1alpha1.NodeRoll, aborting bool) *Run {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	r := &Run{View: rollclient.View{Roll: roll}, watcher: s.Rolls.Watch(ctx, roll), stopWatching: stop}
	prepare := func(ctx context.Context) error { return s.prepareRollController(ctx, roll.Spec, aborting) }
	r.follower = follower{Session: s, prepare: prepare, controllerScope: r.controllerScope}
	return r
}

// Follow returns once the roll has ended or needs a person, or ctx ends.
func (r *Run) Follow(ctx context.Context, observer Observer[rollclient.View]) error {
	var nextFrame time.Time
	err := r.follower.follow(ctx, func() (progress, error) {
		view, ok := r.watcher.View()
		if !ok {
			return progress{idle: true}, nil
		}
		r.View = view
		if view.Err == nil && (view.Stopped() || view.Held()) && (view.Gone || view.Roll.Generation >= r.generation) {
			return progress{done: true}, nil
		}
		r.Commands.Serve(ctx, view)
		now := time.Now()
		if !now.Before(nextFrame) {
			shown := view
			shown.Err = cmp.Or(view.Err, r.Commands.Err())
			observer.Show(shown, now)
			nextFrame = now.Add(min(max(FrameInterval, time.Duration(len(view.Replacements))*time.Millisecond), time.Second) - pollInterval/2)
		}
		return progress{idle: r.yield.update(view.IdleWait(), view.Lease, r.follower.Identity, now), stale: view.Err != nil, lease: view.Lease}, nil
	}, observer.LeaseLost)
	if errors.Is(err, ErrControllerStopped) {
		return fmt.Errorf("%w. Roll %s is unfinished", err, r.View.Roll.Name)
	}
	if err != nil {
		return err
	}
	r.View = r.follower.Rolls.RefreshReplacements(ctx, r.View)
	observer.Show(r.View, time.Now())
	r.awaitController(ctx, func(v rollclient.View) bool { return v.Gone || !awaitsFinalizer(*v.Roll) })
	return nil
}

// awaitsFinalizer reports whether a roll has finished, and a controller has yet to remove its finalizer.
func awaitsFinalizer(roll v1alpha1.NodeRoll) bool {
	return roll.Status.Phase.Finished() && slices.Contains(roll.Finalizers, v1alpha1.RollFinalizer)
}

func (r *Run) awaitController(ctx context.Context, done func(rollclient.View) bool) {
	r.follower.awaitController(ctx, func(context.Context) (bool, error) {
		view, ok := r.watcher.View()
		return ok && done(view), nil
	})
}

// controllerScope includes the WorkerPools of the roll's pools. Without an operator, nothing else would
// give the new nodes their declared labels and taints.
func (r *Run) controllerScope(ctx context.Context) *operator.Scope {
	scope := &operator.Scope{Rolls: []string{r.View.Roll.Name}}
	// An in-place roll brings no new node, and has no cloud with which to serve a WorkerPool.
	if r.View.Roll.Spec.InPlace == nil {
		scope.LabelOnly = workerpool.WorkerPoolsOf(ctx, r.follower.API, r.View.Roll)
	}
	return scope
}

// Change changes the roll. The next Follow returns only once it has seen the change.
func (r *Run) Change(ctx context.Context, change rollclient.Change) error {
	roll, err := r.follower.Rolls.Update(ctx, r.View.Roll.Name, change)
	if err == nil {
		r.generation = roll.Generation
	}
	return err
}

// Interrupt pauses the roll until its command is run again. ctx may have ended.
func (r *Run) Interrupt(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
	defer cancel()
	roll, err := r.follower.Rolls.Update(ctx, r.View.Roll.Name, rollclient.Interrupt)
	if err != nil {
		return err
	}
	// A run that had released the Lease has no controller to record the pause.
	r.follower.startController(ctx)
	r.awaitController(ctx, func(v rollclient.View) bool { return v.Roll.Status.ObservedGeneration >= roll.Generation })
	r.View = r.follower.Rolls.Read(ctx, roll)
	return nil
}

// FinishCommands returns once each command that was started has ended, and the roll shows what came of it.
// ctx may have ended.
func (r *Run) FinishCommands(ctx context.Context) {
	r.Commands.Wait()
	r.awaitController(ctx, func(v rollclient.View) bool {
		return !slices.ContainsFunc(v.Replacements, func(rep *v1alpha1.NodeReplacement) bool {
			status := rep.Status.InPlace
			return status != nil && status.Action != nil && status.Action.Runner == r.follower.Identity && status.Action.EndedAt == nil
		})
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
	defer cancel()
	if view := r.follower.Rolls.Read(ctx, r.View.Roll); view.Err == nil && !view.Gone {
		r.View = view
	}
}

// Close returns once the controller's calls in flight have returned and the Lease is released.
func (r *Run) Close() error {
	defer r.stopWatching()
	return r.follower.stopController()
}

const (
	// A roll that waits for another roll cannot know when its turn comes. Its process therefore leaves the
	// Lease free for yieldFor, and then holds it for holdFor so that its controller can check.
	yieldFor = 15 * time.Second
	holdFor  = 4 * time.Second
)

// A leaseYield decides when a Run releases the Lease. The embedded controller serves only its own roll, so
// holding the Lease until a maintenance window opens would block every other command.
type leaseYield struct {
	// heldSince is when this process was first seen to hold the Lease. until is when it may take the Lease
	// again after releasing it.
	heldSince, until time.Time
}

// update takes the latest IdleWait and Lease, and returns true if no controller should run for now.
func (r *leaseYield) update(wait *v1alpha1.Wait, lease rollclient.Lease, self string, now time.Time) bool {
	switch {
	case wait == nil:
		*r = leaseYield{}
		return false
	case wait.Until != nil:
		return now.Before(wait.Until.Time)
	case now.Before(r.until):
		return true
	case lease.Holder(now) != self:
		r.heldSince = time.Time{}
	case r.heldSince.IsZero():
		r.heldSince = now
	case now.Sub(r.heldSince) >= holdFor:
		*r = leaseYield{until: now.Add(yieldFor)}
		return true
	}
	return false
}
