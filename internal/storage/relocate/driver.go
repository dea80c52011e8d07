// Package relocate is the shared part of the drivers for storage systems that cannot empty a node by
// themselves, so that replank has to move each replica. It logs the moves, and decides their steps.
package relocate

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// A State is a storage system as it was just read. Evacuate, Restore and Forget take the next step of
// the storage.Driver methods of the same names, and save the move log before they change the system.
type State interface {
	// Report takes the nodes that are offline for a roll, or are about to be.
	Report(stopping []string) storage.Report
	// Marks returns the Nodes of the move log.
	Marks() map[string]Mark
	Evacuate(context.Context, storage.Node) error
	// Restore and Forget are called only for a node that is marked with the same machine id.
	Restore(context.Context, storage.Node) error
	Forget(context.Context, storage.Node) error
}

// A Driver implements storage.Driver by reading a new State for every call.
type Driver struct {
	API *kubeapi.API
	// System is the driver's name, and Title is the product's name in messages.
	System, Title string
	// Watched lists the kinds whose changes affect the report.
	Watched []schema.GroupVersionKind
	Load    func(context.Context, *kubeapi.API) (State, error)
}

// Name implements storage.Driver.
func (d *Driver) Name() string { return d.System }

// Watches implements systems.Watcher.
func (d *Driver) Watches() []schema.GroupVersionKind { return d.Watched }

// Read implements storage.Driver. These systems have no check of their own for which nodes may stop.
func (d *Driver) Read(ctx context.Context, stopping []string) (storage.Report, error) {
	state, err := d.Load(ctx, d.API)
	if err != nil {
		return storage.Report{}, err
	}
	return state.Report(stopping), nil
}

// Evacuate implements storage.Driver.
func (d *Driver) Evacuate(ctx context.Context, target storage.Node) error {
	return Write(ctx, d.API, "evacuate "+d.Title+" node", target, d.Load, func(s State) error { return s.Evacuate(ctx, target) })
}

// Restore implements storage.Driver. Replicas that have already moved stay where they are.
func (d *Driver) Restore(ctx context.Context, target storage.Node) error {
	return Write(ctx, d.API, "restore "+d.Title+" node", target, d.Load, func(s State) error {
		mark := s.Marks()[target.Name]
		if mark.Machine != target.Machine {
			return nil
		}
		mark.Staying = true
		s.Marks()[target.Name] = mark
		return s.Restore(ctx, target)
	})
}

// Forget implements storage.Driver.
func (d *Driver) Forget(ctx context.Context, target storage.Node) error {
	return Write(ctx, d.API, "forget "+d.Title+" node", target, d.Load, func(s State) error {
		if s.Marks()[target.Name].Machine != target.Machine {
			return nil
		}
		return s.Forget(ctx, target)
	})
}

// A Delayer is a Driver that is also a storage.RebuildDelayer.
type Delayer struct {
	Driver
	// Hold takes the next step of HoldOff, on a State that Load returned.
	Hold func(context.Context, State, storage.Node) error
}

// HoldOff implements storage.RebuildDelayer.
func (d *Delayer) HoldOff(ctx context.Context, target storage.Node) error {
	return Write(ctx, d.API, "prepare the stop of "+d.Title+" node", target, d.Load, func(s State) error { return d.Hold(ctx, s, target) })
}

// Write loads a storage system's state and calls change with it. It starts again if another process
// wrote first. Only one Write runs at a time: these systems take an absolute replica count, so a count
// that was computed before another node's write would undo that write.
func Write[S any](ctx context.Context, api *kubeapi.API, what string, target storage.Node,
	load func(context.Context, *kubeapi.API) (S, error), change func(S) error,
) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return api.Write(what, target, func() error {
		api.Relocating.Lock()
		defer api.Relocating.Unlock()
		return retry.OnError(retry.DefaultRetry, raced, func() error {
			state, err := load(ctx, api)
			if err != nil {
				return err
			}
			return change(state)
		})
	})
}
