// Package relocate is the shared part of the drivers for storage systems that cannot empty a node by
// themselves, so that replank has to move each replica. It logs the moves, and decides their steps.
package relocate

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// A State is a storage system as it was just read. Evacuate, Restore and Forget take the next step of
// the storage.Driver methods of the same names, and save the move log before they change the system.
//
// They may be called for several nodes on one State, once for each. None may then decide about a volume that an
// earlier one has changed.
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

// A Driver implements storage.Driver on States that are read after each call has begun.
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
	return d.write(ctx, "evacuate", target, func(s State) error { return s.Evacuate(ctx, target) })
}

// Restore implements storage.Driver. Replicas that have already moved stay where they are.
func (d *Driver) Restore(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "restore", target, func(s State) error {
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
	return d.write(ctx, "forget", target, func(s State) error {
		if s.Marks()[target.Name].Machine != target.Machine {
			return nil
		}
		return s.Forget(ctx, target)
	})
}

func (d *Driver) write(ctx context.Context, verb string, target storage.Node, change func(State) error) error {
	return d.API.Write(verb+" "+d.Title+" node", target, func() error {
		return TurnsOf[State](d.API, d.System).WriteShared(ctx, target.Name, func() (State, error) { return d.Load(ctx, d.API) }, change)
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
	return d.write(ctx, "prepare the stop of", target, func(s State) error { return d.Hold(ctx, s, target) })
}
