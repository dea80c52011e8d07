package longhorn

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/replank/replank/internal/storage"
)

// forget takes the next step in clearing up after a machine. Each step waits
// for Longhorn to catch up with the one before.
func (d *Driver) forget(ctx context.Context, c *cluster, target storage.Node) error {
	if !target.Reused && c.up(target.Name) {
		// Longhorn has yet to notice that the machine is gone.
		return nil
	}
	// One volume in trouble must not keep the node from being put right.
	var errs []error
	for _, v := range c.volumes {
		errs = append(errs, d.forgetReplicas(ctx, v, target))
	}
	if n := c.nodes[target.Name]; n != nil && target.Reused {
		errs = append(errs, d.resetNode(ctx, c, n, target))
	} else if n != nil {
		errs = append(errs, d.removeNode(ctx, c, n, target))
	}
	return errors.Join(errs...)
}

func (d *Driver) forgetReplicas(ctx context.Context, v *replicaSet, target storage.Node) error {
	c := v.cluster
	leftovers := v.on(target.Name)
	// While our mark stands, Longhorn has put nothing new on the node.
	spare := c.marks[target.Name].Machine == target.Machine && v.wholeWithout(target.Name)
	if target.Reused && !spare {
		// A replica on a disk that the node still has is no leftover: it is the
		// new machine's, or the disk outlived the old one.
		leftovers = slices.DeleteFunc(leftovers, func(r *replica) bool { return !c.diskReplaced(r) })
	}
	switch {
	case v.wholeWithout(target.Name) || (target.Reused && len(leftovers) == 0 && v.wholeWithout("")):
		if err := d.removeReplicas(ctx, leftovers); err != nil {
			return err
		}
		return d.restoreVolume(ctx, v, target)
	case len(leftovers) == 0:
		return nil
	case v.healthyOff(target.Name) == 0:
		return fmt.Errorf("replica %s is kept, since %s has no healthy replica elsewhere: if that lasts, restore or delete the volume in Longhorn", leftovers[0].Name, v.describe())
	}
	if err := d.askToRebuild(ctx, v, target); err != nil || !target.Reused {
		return err
	}
	// Longhorn would take a replica on a live node for good, and not rebuild.
	// This one's disk is known to be gone, and a healthy one is elsewhere.
	return d.removeReplicas(ctx, leftovers)
}

func (d *Driver) removeReplicas(ctx context.Context, replicas []*replica) error {
	for _, r := range replicas {
		if err := d.remove(ctx, replicaKind, r); err != nil {
			return err
		}
	}
	return nil
}

// diskReplaced reports whether Longhorn, running on a replica's node, has found
// another disk in place of the replica's.
func (c *cluster) diskReplaced(r *replica) bool {
	disk, ok := c.disk(r)
	return c.up(r.Spec.Node) && (!ok || disk.Conditions.get("Ready").Reason == "DiskFilesystemChanged")
}

// removeNode deletes a Longhorn node as soon as the webhook allows it.
func (d *Driver) removeNode(ctx context.Context, c *cluster, n *node, target storage.Node) error {
	if n.Spec.AllowScheduling {
		return d.evict(ctx, c, target)
	}
	if reason := n.Status.Conditions.get("Ready").Reason; reason != "KubernetesNodeGone" && reason != "ManagerPodMissing" {
		return nil
	}
	if c.marks[n.Name].Machine == target.Machine && c.holdsOnlyPinned(n.Name) {
		// Those replicas were given up, and the node stays until their owner deletes
		// the volumes. The mark would keep the roll waiting for that.
		return d.patchNode(ctx, n, schedulingPatch{EvictionRequested: n.Spec.EvictionRequested && c.marks[n.Name].EvictionRequested}, nil)
	}
	for _, r := range c.replicas {
		if r.Spec.Node == n.Name {
			return nil
		}
	}
	if slices.ContainsFunc(c.engines, func(e engine) bool { return e.Spec.Node == n.Name }) {
		return nil
	}
	return d.remove(ctx, nodeKind, n)
}

// holdsOnlyPinned reports whether a node has replicas, and only such as never move.
func (c *cluster) holdsOnlyPinned(name string) bool {
	held := slices.DeleteFunc(slices.Clone(c.volumes), func(v *replicaSet) bool { return len(v.on(name)) == 0 })
	return len(held) > 0 && !slices.ContainsFunc(held, func(v *replicaSet) bool { return !v.pinned() })
}

// resetNode makes a Longhorn node usable by the next machine of its name.
// Longhorn rejects a disk whose id has changed until it is removed and added
// again, and its webhook wants three writes for that: disable, remove, add.
func (d *Driver) resetNode(ctx context.Context, c *cluster, n *node, target storage.Node) error {
	mark := c.marks[n.Name]
	if mark.Machine != target.Machine || !c.up(n.Name) || !c.disksSynced(n) {
		return nil
	}
	if slices.ContainsFunc(c.volumes, func(v *replicaSet) bool { return len(v.on(n.Name)) > 0 && v.wholeWithout(n.Name) }) {
		// Spare replicas go first, so that their disks are empty.
		return nil
	}
	spec := schedulingPatch{n.Spec.AllowScheduling, n.Spec.EvictionRequested, map[string]*diskSpec{}}
	if mark.Disks == nil {
		mark.Disks = emptyDisks(n)
		for name, disk := range mark.Disks {
			disk.AllowScheduling = false
			spec.Disks[name] = &disk
		}
	} else if !mark.DisksRemoved {
		mark.DisksRemoved = true
		for name := range mark.Disks {
			spec.Disks[name] = nil
		}
	}
	if len(spec.Disks) > 0 {
		return d.patchNode(ctx, n, spec, &mark)
	}
	spec = restored(n, mark)
	spec.Disks = missingDisks(n, mark.Disks)
	return d.patchNode(ctx, n, spec, nil)
}

// disksSynced reports whether a node's status has caught up with its disks and
// their replicas.
func (c *cluster) disksSynced(n *node) bool {
	for name := range n.Spec.Disks {
		if disk, ok := n.Status.Disks[name]; !ok || c.unknownReplicas(disk) > 0 {
			return false
		}
	}
	return len(n.Spec.Disks) == len(n.Status.Disks)
}

// emptyDisks returns the disks on which Longhorn counts nothing, as on any that
// it has rejected. Those that look well are among them, since their status may
// be the old machine's, and adding a disk again does it no harm.
func emptyDisks(n *node) map[string]diskSpec {
	disks := map[string]diskSpec{}
	for name, disk := range n.Spec.Disks {
		if n.Status.Disks[name].Scheduled == 0 {
			disks[name] = disk
		}
	}
	return disks
}

// missingDisks returns the removed disks that Longhorn has not added by itself,
// as it may on a node with none.
func missingDisks(n *node, removed map[string]diskSpec) map[string]*diskSpec {
	paths := map[string]bool{}
	for _, disk := range n.Spec.Disks {
		paths[path.Clean(disk.Path)] = true
	}
	missing := map[string]*diskSpec{}
	for name, disk := range removed {
		if !paths[path.Clean(disk.Path)] {
			missing[name] = &disk
		}
	}
	return missing
}
