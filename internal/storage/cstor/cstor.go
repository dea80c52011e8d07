// Package cstor is the storage driver for OpenEBS cStor. It moves a replica by adding a pool to the
// volume's CStorVolumeConfig, and removing the old pool once the new replica is rebuilt. It never
// creates or deletes a pool.
package cstor

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/relocate"
)

// Name is the driver's name.
const Name = "cstor"

// New returns the driver for a cluster's cStor, in whichever namespace it runs.
func New(api *kubeapi.API) *relocate.Driver {
	watched := []schema.GroupVersionKind{gvk(poolKind), gvk(configKind), gvk(volumeKind), gvk(replicaKind)}
	return &relocate.Driver{API: api, System: Name, Title: "cStor", Watched: watched, Load: load}
}

// Discover returns the driver if cStor has a pool.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	return kubeapi.DriverIfInUse(ctx, api, gvk(poolKind), New(api))
}

func (c *cluster) Evacuate(ctx context.Context, target storage.Node) error {
	c.Log.Nodes[target.Name] = relocate.Mark{Machine: target.Machine, ID: c.hosts[target.Name].Hostname}
	return c.apply(ctx, c.Advance(target.Name))
}

func (c *cluster) Restore(ctx context.Context, target storage.Node) error {
	steps := c.Advance(target.Name)
	if len(c.MovesOf(target.Name)) == 0 {
		delete(c.Log.Nodes, target.Name)
	}
	return c.apply(ctx, steps)
}

func (c *cluster) Forget(ctx context.Context, target storage.Node) error {
	if !c.Emptied(target.Name) {
		return c.apply(ctx, c.Advance(target.Name))
	}
	// The pool's pod would remove the finalizers of deleted replicas, but it is gone with the machine.
	for _, r := range c.replicas {
		if r.DeletionTimestamp != nil && c.Sites[r.Labels[poolLabel]].Node == target.Name {
			finalizers := slices.DeleteFunc(slices.Clone(r.Finalizers), func(f string) bool { return f == replicaFinalizer })
			patch := map[string]any{"metadata": map[string]any{"resourceVersion": r.ResourceVersion, "finalizers": finalizers}}
			if err := c.api.Patch(ctx, gvk(replicaKind), client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, patch); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	delete(c.Log.Nodes, target.Name)
	return c.Log.Save(ctx, c.api)
}

// apply saves the move log, and then changes the pools of each step's CStorVolumeConfig. A patch fails
// if the object has changed since it was read.
func (c *cluster) apply(ctx context.Context, steps []relocate.Step) error {
	return relocate.Apply(ctx, c.api, c.Log, steps, func(step relocate.Step) error {
		config := c.configs[step.Volume.ID]
		var spec configSpec
		spec.Policy.Pools = slices.DeleteFunc(slices.Clone(config.Spec.Policy.Pools), func(p poolRef) bool { return p.Name == step.Site })
		if !step.Remove {
			spec.Policy.Pools = append(spec.Policy.Pools, poolRef{Name: step.Site})
		}
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": config.ResourceVersion}, "spec": spec}
		return c.api.Patch(ctx, gvk(configKind), client.ObjectKey{Namespace: config.Namespace, Name: config.Name}, patch)
	})
}
