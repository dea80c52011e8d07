// Package mayastor is the storage driver for OpenEBS Mayastor, through its REST
// API and the API server's service proxy.
//
// Mayastor cannot be told which replica to drop, but drops a broken one first.
// So a volume gets one more replica before the machine goes, and has its count
// lowered only afterwards.
package mayastor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/mayastor/bundled"
	"github.com/replank/replank/internal/storage/relocate"
)

// Name is the driver's name.
const Name = "mayastor"

// The labels under which we cordon and drain, which leaves others' cordons alone.
const (
	cordonLabel = "replank"
	drainLabel  = "replank-drain"
)

// A Driver talks to a cluster's Mayastor, in whichever namespace it is.
type Driver struct{ api *kubeapi.API }

// New returns the driver.
func New(api *kubeapi.API) *Driver { return &Driver{api: api} }

// Discover returns the driver if the Service of Mayastor's REST API exists, with
// the one for the programs that its chart bundles.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	endpoints, err := findREST(ctx, api)
	if len(endpoints) == 0 {
		return nil, err
	}
	others, err := bundled.Discover(ctx, api, endpoints[0].namespace, endpoints[0].release)
	return append([]storage.Driver{New(api)}, others...), err
}

// Name implements storage.Driver.
func (*Driver) Name() string { return Name }

// Read implements storage.Driver.
func (d *Driver) Read(ctx context.Context, _ []string) (storage.Report, error) {
	if d.api.Offline() {
		return storage.Report{}, fmt.Errorf("ask Mayastor's REST API: %w", kubeapi.ErrOffline)
	}
	c, err := d.load(ctx)
	if err != nil {
		return storage.Report{}, err
	}
	return c.report(), nil
}

// Evacuate implements storage.Driver.
func (d *Driver) Evacuate(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "evacuate", target, func(c *cluster) []call {
		if c.nodes[target.Name] == nil {
			return nil
		}
		c.journal.Nodes[target.Name] = relocate.Mark{Machine: target.Machine}
		return c.evacuate(target.Name)
	})
}

// Restore implements storage.Driver.
func (d *Driver) Restore(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "restore", target, func(c *cluster) []call {
		if c.journal.Nodes[target.Name].Machine != target.Machine {
			return nil
		}
		c.journal.Nodes[target.Name] = relocate.Mark{Machine: target.Machine, Staying: true}
		return c.finish(target.Name)
	})
}

// Forget implements storage.Driver. Mayastor has no call to remove a node, so
// one that is gone and holds nothing is left out of the report instead.
func (d *Driver) Forget(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "forget", target, func(c *cluster) []call {
		if c.journal.Nodes[target.Name].Machine != target.Machine {
			return nil
		}
		return c.finish(target.Name)
	})
}

func (d *Driver) write(ctx context.Context, verb string, target storage.Node, plan func(*cluster) []call) error {
	return relocate.Write(d.api, verb+" Mayastor node", target, func() error {
		c, err := d.load(ctx)
		if err != nil {
			return err
		}
		calls := plan(c)
		if err := c.journal.Save(ctx, d.api); err != nil {
			return err
		}
		var errs []error
		for _, call := range calls {
			errs = append(errs, c.rest.do(ctx, call, nil))
		}
		return errors.Join(errs...)
	})
}

// evacuate returns the next calls for a node that is leaving. The cordon comes
// first and alone, lest a new replica or target land on the node.
func (c *cluster) evacuate(name string) []call {
	n := c.nodes[name]
	if !slices.Contains(n.labels(), cordonLabel) {
		return []call{{method: http.MethodPut, path: []string{"nodes", name, "cordon", cordonLabel}}}
	}
	calls := c.advance(name)
	if c.targetsOn(name) > 0 && c.online(name) && !slices.Contains(n.labels(), drainLabel) {
		calls = append(calls, call{method: http.MethodPut, path: []string{"nodes", name, "drain", drainLabel}})
	}
	return calls
}

// finish gives the volumes their counts back, then lifts our cordon, and then
// drops the mark.
func (c *cluster) finish(name string) []call {
	calls := c.advance(name)
	if len(calls) > 0 || c.tending(name) > 0 {
		return calls
	}
	for _, label := range c.nodes[name].labels() {
		if label == cordonLabel || label == drainLabel {
			calls = append(calls, call{method: http.MethodDelete, path: []string{"nodes", name, "cordon", label}})
		}
	}
	if len(calls) == 0 {
		delete(c.journal.Nodes, name)
	}
	return calls
}
