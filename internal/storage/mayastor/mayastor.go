// Package mayastor is the storage driver for OpenEBS Mayastor, through its REST
// API and the API server's service proxy.
//
// Mayastor cannot be told which replica to remove, but it removes an unhealthy one first. So the driver
// adds a replica before the machine is deleted, and lowers the replica count only afterwards.
package mayastor

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/mayastor/bundled"
	"github.com/replank/replank/internal/storage/relocate"
)

// Name is the driver's name.
const Name = "mayastor"

// Mayastor's cordons and drains carry a label, so the driver can remove its own and leave others alone.
const (
	cordonLabel = "replank"
	drainLabel  = "replank-drain"
)

// New returns the driver for a cluster's Mayastor, in whichever namespace it runs.
func New(api *kubeapi.API) *relocate.Delayer {
	return &relocate.Delayer{
		Driver: relocate.Driver{API: api, System: Name, Title: "Mayastor", Load: load},
		Hold: func(ctx context.Context, s relocate.State, target storage.Node) error {
			return s.(*cluster).holdOff(ctx, target)
		},
	}
}

// Discover returns the driver if the Service of Mayastor's REST API exists, along with the driver for
// the etcd, Loki and MinIO that Mayastor's chart installs.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	endpoints, err := findREST(ctx, api)
	if len(endpoints) == 0 {
		return nil, err
	}
	others, err := bundled.Discover(ctx, api, endpoints[0].namespace, endpoints[0].release)
	return append([]storage.Driver{New(api)}, others...), err
}

func (c *cluster) Marks() map[string]relocate.Mark { return c.log.Nodes }

func (c *cluster) Evacuate(ctx context.Context, target storage.Node) error {
	if c.nodes[target.Name] == nil {
		return nil
	}
	c.log.Nodes[target.Name] = relocate.Mark{Machine: target.Machine}
	return c.apply(ctx, c.evacuationCalls(target.Name))
}

func (c *cluster) Restore(ctx context.Context, target storage.Node) error {
	return c.apply(ctx, c.cleanupCalls(target.Name))
}

// Forget leaves the node registered, because Mayastor has no call to remove one. Report omits a node
// that is gone and holds no replica.
func (c *cluster) Forget(ctx context.Context, target storage.Node) error {
	return c.apply(ctx, c.cleanupCalls(target.Name))
}

// apply saves the move log, and then makes the calls.
func (c *cluster) apply(ctx context.Context, calls []call) error {
	return relocate.Apply(ctx, c.api, c.log, calls, func(next call) error {
		if next.path[0] == "volumes" {
			c.changed[next.path[1]] = true
		}
		if err := c.rest.do(ctx, next, nil); err == nil || !next.twice {
			return err
		}
		return c.rest.do(ctx, next, nil)
	})
}

// evacuationCalls updates the move log and returns the next calls for a node that is leaving. Nothing
// moves until the node is cordoned in Mayastor, so that no new replica or target is placed on it.
func (c *cluster) evacuationCalls(name string) []call {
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

// cleanupCalls returns the next calls that end an evacuation. It first restores the replica counts, then
// removes replank's cordon and drain, and finally deletes the node's mark from the move log.
func (c *cluster) cleanupCalls(name string) []call {
	calls := c.advance(name)
	moving := slices.ContainsFunc(slices.Collect(maps.Values(c.log.Moves)), func(m move) bool { return slices.Contains(m.Nodes, name) })
	if len(calls) > 0 || moving {
		return calls
	}
	for _, label := range c.nodes[name].labels() {
		if label == cordonLabel || label == drainLabel {
			calls = append(calls, call{method: http.MethodDelete, path: []string{"nodes", name, "cordon", label}})
		}
	}
	if len(calls) == 0 {
		delete(c.log.Nodes, name)
	}
	return calls
}
