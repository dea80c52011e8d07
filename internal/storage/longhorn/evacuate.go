package longhorn

import (
	"context"
	"maps"
	"slices"

	"github.com/replank/replank/internal/storage"
)

// evacuate asks Longhorn to evict a node's replicas. Longhorn evicts nothing from a node that is down, but
// it does replace that node's replicas in volumes that are attached or have offline rebuilding, so
// evacuate enables that. The old replicas are kept in case the node comes back.
func (d *Driver) evacuate(ctx context.Context, nodes *cluster, target storage.Node) error {
	if nodes.up(target.Name) {
		return d.evict(ctx, nodes, target)
	}
	c, err := d.fresh(ctx)
	if err != nil {
		return err
	} else if c.up(target.Name) {
		return d.evict(ctx, c, target)
	}
	if err := d.resumeReplenishment(ctx, c); err != nil {
		return err
	}
	if err := d.evict(ctx, c, target); err != nil {
		return err
	}
	for _, v := range c.volumes {
		if err := d.askToRebuild(ctx, v, target); err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) evict(ctx context.Context, c *cluster, target storage.Node) error {
	n, mark := c.nodes[target.Name], c.marks[target.Name]
	if n == nil || (mark.Machine == target.Machine && n.evicting()) {
		return nil
	}
	if mark.Machine == "" {
		mark.AllowScheduling, mark.EvictionRequested = n.Spec.AllowScheduling, n.Spec.EvictionRequested
	}
	mark.Machine = target.Machine
	// Longhorn's webhook refuses an eviction while scheduling is allowed.
	return d.patchNode(ctx, n, schedulingPatch{AllowScheduling: false, EvictionRequested: true}, &mark)
}

func (d *Driver) askToRebuild(ctx context.Context, v *volumeState, target storage.Node) error {
	if !v.needsRebuilding(target.Name) {
		return nil
	}
	mark := volumeMark{Machines: map[string]string{target.Name: target.Machine}, OfflineRebuilding: v.Spec.OfflineRebuilding}
	mark.AfterStop = v.cluster.held[target.Name] == target.Machine
	if len(v.mark.Machines) > 0 {
		maps.Copy(mark.Machines, v.mark.Machines)
		mark.OfflineRebuilding = v.mark.OfflineRebuilding
	}
	return d.patchVolume(ctx, v, enabled, &mark)
}

func (d *Driver) restore(ctx context.Context, c *cluster, target storage.Node) error {
	if c.held[target.Name] == target.Machine {
		return d.endStop(ctx, c, target)
	}
	for _, v := range c.volumes {
		if v.catchingUp(target.Name) {
			continue
		}
		if err := d.restoreVolume(ctx, v, target); err != nil {
			return err
		}
	}
	n, mark := c.nodes[target.Name], c.marks[target.Name]
	if mark.Machine != target.Machine {
		return nil
	}
	var extra []*replica
	if !restored(n, mark).EvictionRequested {
		for _, v := range c.volumes {
			extra = append(extra, v.extraFromEviction(target.Name)...)
		}
	}
	if len(extra) > 0 && n.Spec.EvictionRequested {
		// Longhorn would add them again while it evicts. The mark stays, so that the next call removes them.
		return d.patchNode(ctx, n, restored(n, mark), &mark)
	}
	if err := d.removeReplicas(ctx, extra); err != nil {
		return err
	}
	return d.patchNode(ctx, n, restored(n, mark), nil)
}

// extraFromEviction returns the replica that a volume would keep beyond its number, if the eviction of a node ended
// now. Longhorn finishes a replica that it has begun, and then removes none.
func (v *volumeState) extraFromEviction(name string) []*replica {
	evictedElsewhere := func(r *replica) bool {
		n := v.cluster.nodes[r.Spec.Node]
		return r.Spec.Node != name && n != nil && n.Spec.EvictionRequested
	}
	own := slices.DeleteFunc(v.on(name), func(r *replica) bool { return !v.healthy(r) })
	if len(own) == 0 || v.healthyElsewhere("") < v.Spec.Replicas || slices.ContainsFunc(v.replicas, evictedElsewhere) {
		return nil
	}
	if v.healthyElsewhere(name) >= v.Spec.Replicas {
		return own
	}
	return slices.DeleteFunc(slices.Clone(v.replicas), func(r *replica) bool {
		return !r.Spec.Active || r.DeletionTimestamp != nil || r.Spec.HealthyAt+r.Spec.LastHealthyAt+r.Spec.FailedAt != ""
	})
}

// endStop restores the timers. It first has Longhorn attach the volumes that could not catch up otherwise, and
// a later call undoes that.
func (d *Driver) endStop(ctx context.Context, c *cluster, target storage.Node) error {
	asked := false
	for _, v := range c.volumes {
		if v.missedWrites(target.Name) && v.needsRebuilding(target.Name) {
			asked = true
			if err := d.askToRebuild(ctx, v, target); err != nil {
				return err
			}
		}
	}
	if asked {
		// Those volumes have changed since the read, so their timers need the next call.
		return nil
	}
	return d.releaseTimers(ctx, c, target.Name)
}

// restored returns the node's original settings, except for any that somebody else has changed since
// evacuate set them.
func restored(n *node, mark nodeMark) schedulingPatch {
	return schedulingPatch{
		AllowScheduling:   n.Spec.AllowScheduling || mark.AllowScheduling,
		EvictionRequested: n.Spec.EvictionRequested && mark.EvictionRequested,
	}
}

// restoreVolume removes a machine from the volume's mark, and restores offlineRebuilding once no other
// machine needs it enabled.
func (d *Driver) restoreVolume(ctx context.Context, v *volumeState, target storage.Node) error {
	if v.mark.Machines[target.Name] != target.Machine {
		return nil
	}
	mark := volumeMark{Machines: maps.Clone(v.mark.Machines), OfflineRebuilding: v.mark.OfflineRebuilding, AfterStop: v.mark.AfterStop}
	delete(mark.Machines, target.Name)
	switch current := v.Spec.OfflineRebuilding; {
	case len(mark.Machines) > 0:
		return d.patchVolume(ctx, v, current, &mark)
	case current != enabled:
		return d.patchVolume(ctx, v, current, nil)
	default:
		return d.patchVolume(ctx, v, mark.OfflineRebuilding, nil)
	}
}
