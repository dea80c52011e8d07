package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/operator"
)

const (
	// pollInterval is how often the followed objects are checked. They are read from memory.
	pollInterval = 100 * time.Millisecond
	// shutdownGrace is how long the embedded controller gets, before it is stopped, to record a pause or
	// to remove the finalizer of a finished roll.
	shutdownGrace = 3 * time.Second
	// pauseTimeout keeps an unreachable cluster from holding up an interruption.
	pauseTimeout = 10 * time.Second
	// After an outage of the API server, errors are put down to its start for startupGrace. An operator gets
	// operatorGrace to return, since it may run on the very node that was rebooted.
	startupGrace  = time.Minute
	operatorGrace = 5 * time.Minute
)

// ErrControllerStopped means that the embedded controller failed, and left its work unfinished.
var ErrControllerStopped = errors.New("the controller stopped")

// An Observer is told how the work that a session follows goes on.
type Observer[T any] interface {
	// Show is called about once a second, or more often.
	Show(T, time.Time)
	// LeaseLost means that this process has stopped acting, and will act again once the Lease is free.
	LeaseLost()
}

// progress is the result of one check of the work.
type progress struct {
	// done means that the work has ended, or needs a person.
	done bool
	// idle means that a controller would have nothing to do for now. The embedded controller serves only
	// this work, so it must then release the Lease, or every other command would wait too.
	idle bool
	// stale means that the cluster could not be read.
	stale bool
	lease rollclient.Lease
}

// A follower waits for some work, which is one roll or a set of declared objects. It runs the embedded
// controller whenever no other process does.
type follower struct {
	*Session
	// prepare sets Session.controllerCloud, or returns why this process cannot run the controller.
	prepare func(context.Context) error
	// controllerScope names the objects that the embedded controller serves.
	controllerScope func(context.Context) *operator.Scope
	// controller is nil unless the embedded controller is running or waiting for the Lease.
	controller *operator.Background
	// prepareErr is why this process could not take over the Lease, which was found free at freeSince.
	prepareErr error
	freeSince  time.Time
	// outageAt is when the API server was last found not to answer. stoppedAt is when the embedded controller
	// last failed for that reason.
	outageAt, stoppedAt time.Time
}

// follow calls check until the work is done, ctx ends, or no process can run the controller. It leaves
// the controller running, so that the caller can pause a roll first.
func (f *follower) follow(ctx context.Context, check func() (progress, error), leaseLost func()) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		p, err := check()
		switch {
		case err != nil || p.done:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case p.idle:
			err = f.stopController()
		default:
			err = f.ensureController(ctx, p)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case err := <-f.controller.Ended():
			f.controller = nil
			switch {
			case errors.Is(err, operator.ErrLeaseLost):
				leaseLost()
			case f.inOutage(ctx):
				f.stoppedAt = time.Now()
				f.Logger.Error(err, "The controller stopped while the API server was away, and will start again")
			default:
				return fmt.Errorf("%w: %w", ErrControllerStopped, err)
			}
		}
	}
}

// inOutage reports whether the API server is away, or has only just returned. A roll causes that itself when it
// stops the only control-plane node.
func (f *follower) inOutage(ctx context.Context) bool {
	f.noteOutage(f.Rolls.Lease(ctx))
	return time.Since(f.outageAt) < startupGrace
}

// noteOutage records a read of the Lease, and reports whether the API server failed to serve it.
func (f *follower) noteOutage(lease rollclient.Lease) bool {
	away := lease.Err != nil && !apierrors.IsForbidden(lease.Err) && !apierrors.IsUnauthorized(lease.Err)
	if away {
		f.outageAt = time.Now()
	}
	return away
}

// ensureController starts the embedded controller, which waits for the Lease by itself. A process that
// has only watched so far checks its credentials and permissions when it finds the Lease free.
func (f *follower) ensureController(ctx context.Context, p progress) error {
	switch {
	case f.noteOutage(p.lease) || time.Since(f.stoppedAt) < rollclient.LeaseInterval:
		f.prepareErr = nil
		return nil
	case f.controllerCloud != nil:
	case p.stale || p.lease.Err != nil || p.lease.Holder(time.Now()) != "":
		f.prepareErr = nil
	case f.prepareErr == nil:
		f.prepareErr, f.freeSince = f.prepare(ctx), time.Now()
	case time.Since(f.freeSince) <= 2*f.LeaseDuration:
	case time.Since(f.outageAt) < operatorGrace:
		f.prepareErr = nil
	default:
		// An operator that was only moving to another node would have taken the Lease again by now.
		return fmt.Errorf("nobody holds the Lease, and this process cannot run the controller: %w", f.prepareErr)
	}
	f.startController(ctx)
	return nil
}

func (f *follower) startController(ctx context.Context) {
	if f.controllerCloud != nil && f.controller == nil {
		f.controller = operator.Start(operator.Options{
			Config: f.config, Cloud: *f.controllerCloud, Only: f.controllerScope(ctx),
			Identity: f.Identity, LeaseDuration: f.LeaseDuration, Logger: f.Logger,
		})
	}
}

// awaitController gives the embedded controller up to shutdownGrace to make done true. If it does not,
// the next holder of the Lease finishes that work.
func (f *follower) awaitController(ctx context.Context, done wait.ConditionWithContextFunc) {
	if f.controller != nil {
		_ = wait.PollUntilContextTimeout(context.WithoutCancel(ctx), pollInterval, shutdownGrace, true, done)
	}
}

// stopController returns once the controller's calls in flight have returned and the Lease is released.
func (f *follower) stopController() error {
	err := f.controller.Stop()
	f.controller = nil
	if err != nil && !errors.Is(err, operator.ErrLeaseLost) {
		return fmt.Errorf("the controller did not stop cleanly: %w", err)
	}
	return nil
}
