package mayastor

import (
	"context"
	"net/http"
	"slices"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/relocate"
)

// Mayastor's wait for an offline replica is a flag of its core agent, which the driver cannot change. So
// the driver prepares a stop in place only by getting the targets off the node, while all replicas are
// online. A target that is created while one is offline leaves it out, and it is then rebuilt in full.

func (c *cluster) holdOff(ctx context.Context, target storage.Node) error {
	if c.nodes[target.Name] == nil {
		return nil
	}
	if _, marked := c.log.Nodes[target.Name]; !marked {
		c.log.Nodes[target.Name] = relocate.Mark{Machine: target.Machine, Staying: true}
	}
	var calls []call
	labels := c.nodes[target.Name].labels()
	if !slices.Contains(labels, cordonLabel) {
		calls = append(calls, call{method: http.MethodPut, path: []string{"nodes", target.Name, "cordon", cordonLabel}})
	}
	if c.servesOtherNodes(target.Name) && !slices.Contains(labels, drainLabel) {
		calls = append(calls, call{method: http.MethodPut, path: []string{"nodes", target.Name, "drain", drainLabel}})
	}
	return c.apply(ctx, calls)
}

// needsHoldOff reports whether the node could be given a target, or has one that must move.
func (c *cluster) needsHoldOff(name string) bool {
	return !slices.Contains(c.nodes[name].labels(), cordonLabel) || c.servesOtherNodes(name)
}

// servesOtherNodes reports whether the node has a target for a pod on another node, and the target can
// move. A target for the node's own pod goes when that pod is evicted.
func (c *cluster) servesOtherNodes(name string) bool {
	elsewhere := false
	for other := range c.nodes {
		elsewhere = elsewhere || (other != name && c.online(other))
	}
	return elsewhere && c.online(name) && slices.ContainsFunc(c.volumes, func(v *volume) bool {
		t := v.Spec.Target
		return t != nil && t.Node == name && !slices.Equal(t.Frontends, []host{{Name: name}})
	})
}
