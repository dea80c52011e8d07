// Package portworx is the storage driver for Portworx, installed by its operator. It runs pxctl in one
// of Portworx's pods. Cloud drives are reattached to the next machine, so for those it only reports.
// From local drives it moves each replica.
package portworx

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/relocate"
)

// Name is the driver's name.
const Name = "portworx"

// New returns the driver for a cluster's Portworx, in whichever namespace it runs.
func New(api *kubeapi.API) *relocate.Delayer {
	return &relocate.Delayer{
		Driver: relocate.Driver{API: api, System: Name, Title: "Portworx", Watched: []schema.GroupVersionKind{gvk("StorageNode")}, Load: load},
		Hold: func(ctx context.Context, s relocate.State, target storage.Node) error {
			return s.(*cluster).holdOff(ctx, target)
		},
	}
}

// Discover returns the driver if there is a StorageCluster.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	return kubeapi.DriverIfInUse(ctx, api, gvk("StorageCluster"), New(api))
}

func (c *cluster) Evacuate(ctx context.Context, target storage.Node) error {
	n := c.nodesByName[target.Name]
	if n == nil || c.drives != localDrives || c.replacementBlocker(n) != nil {
		return nil
	}
	if err := c.restoreTimer(ctx, target.Name); err != nil {
		return err
	}
	c.Log.Nodes[target.Name] = relocate.Mark{Machine: target.Machine, ID: n.ID}
	if err := c.apply(ctx, c.Advance(target.Name)); err != nil || !target.Drained || !c.mustMoveKVDB(n.ID) {
		return err
	}
	return c.stopService(ctx, target.Name)
}

func (c *cluster) Restore(ctx context.Context, target storage.Node) error {
	if err := c.restoreTimer(ctx, target.Name); err != nil {
		return err
	}
	started, err := c.restartService(ctx, target.Name, c.Log.Nodes[target.Name].ID)
	if err != nil {
		return err
	}
	steps := c.Advance(target.Name)
	if started && len(c.MovesOf(target.Name)) == 0 {
		delete(c.Log.Nodes, target.Name)
	}
	return c.apply(ctx, steps)
}

// Forget decommissions a node that Evacuate has emptied. Evacuate never marks a node with cloud drives.
func (c *cluster) Forget(ctx context.Context, target storage.Node) error {
	if (!c.Emptied(target.Name) && !target.Reused) || len(c.MovesOf(target.Name)) > 0 {
		return c.apply(ctx, c.Advance(target.Name))
	}
	n := c.nodes[c.Log.Nodes[target.Name].ID]
	switch {
	case n == nil:
		delete(c.Log.Nodes, target.Name)
		return c.Log.Save(ctx, c.api)
	case c.hasReplica(n.ID):
		// Deleting the node now would lower the replication factor of those volumes.
		return fmt.Errorf("node %s still has replicas: remove them with `pxctl volume ha-update`", n.ID)
	case n.Status != statusOffline:
		return nil
	}
	return c.cli.run(ctx, nil, "cluster", "delete", n.ID)
}

// apply saves the move log, and then changes the replication factor of each step's volume.
func (c *cluster) apply(ctx context.Context, steps []relocate.Step) error {
	return relocate.Apply(ctx, c.api, c.Log, steps, func(step relocate.Step) error {
		v := c.volumes[step.Volume.ID]
		level := int(v.Spec.HALevel)
		args := []string{"--repl", strconv.Itoa(level + 1), "--node", step.Site}
		switch {
		case step.Remove && v.addingNode(0) == step.Site:
			args = []string{"--cancel"}
		case step.Remove:
			args[1] = strconv.Itoa(level - 1)
		}
		return c.cli.run(ctx, nil, slices.Concat([]string{"volume", "ha-update"}, args, []string{v.ID})...)
	})
}
