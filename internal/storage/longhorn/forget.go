package longhorn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/replank/replank/internal/storage"
)

// forget takes the next step in cleaning up after a deleted machine. Each step waits until Longhorn's
// status reflects the previous one.
func (d *Driver) forget(ctx context.Context, c *cluster, target storage.Node) error {
	if !target.Reused && c.up(target.Name) {
		// Longhorn has yet to notice that the machine is gone.
		return nil
	}
	if c.held[target.Name] != "" {
		return d.releaseTimers(ctx, c, target.Name)
	}
	// An error with one volume must not prevent the cleanup of the others, or of the node.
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

func (d *Driver) forgetReplicas(ctx context.Context, v *volumeState, target storage.Node) error {
	c := v.cluster
	leftovers := v.on(target.Name)
	// While the node is marked, scheduling is off, so none of its replicas can be the new machine's.
	surplus := c.marks[target.Name].Machine == target.Machine && v.fullyReplicatedWithout(target.Name)
	if target.Reused && !surplus {
		// Keep a replica whose disk the node still has: it belongs to the new machine, or the disk
		// outlived the old one.
		leftovers = slices.DeleteFunc(leftovers, func(r *replica) bool { return !c.diskReplaced(r) })
	}
	switch {
	case v.fullyReplicatedWithout(target.Name) || (target.Reused && len(leftovers) == 0 && v.fullyReplicatedWithout("")):
		if err := d.removeReplicas(ctx, leftovers); err != nil {
			return err
		}
		return d.restoreVolume(ctx, v, target)
	case len(leftovers) == 0:
		return nil
	case v.healthyElsewhere(target.Name) == 0:
		return fmt.Errorf("replica %s is kept, since %s has no healthy replica elsewhere: if that lasts, restore or delete the volume in Longhorn", leftovers[0].Name, v.describe())
	}
	if err := d.askToRebuild(ctx, v, target); err != nil || !target.Reused {
		return err
	}
	// Longhorn assumes that a replica on a live node is good, and would not rebuild it. Deleting these is
	// safe, because their disks are known to be gone and a healthy replica exists elsewhere.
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

// diskReplaced reports whether Longhorn is running on a replica's node, and no longer finds the replica's
// disk there.
func (c *cluster) diskReplaced(r *replica) bool {
	disk, ok := c.disk(r)
	return c.up(r.Spec.Node) && (!ok || disk.Conditions.get("Ready").Reason == "DiskFilesystemChanged")
}

// removeNode deletes a Longhorn node once Longhorn's webhook would allow it: scheduling is off, the
// Kubernetes Node or its manager pod is gone, and no replica or engine is left.
func (d *Driver) removeNode(ctx context.Context, c *cluster, n *node, target storage.Node) error {
	if n.Spec.AllowScheduling {
		return d.evict(ctx, c, target)
	}
	if reason := n.Status.Conditions.get("Ready").Reason; reason != "KubernetesNodeGone" && reason != "ManagerPodMissing" {
		return nil
	}
	if c.marks[n.Name].Machine == target.Machine && c.holdsOnlyImmovable(n.Name) {
		// The user accepted the loss of these replicas, and the Longhorn node stays until their volumes
		// are deleted. Remove the mark, so that the roll does not wait for that.
		return d.patchNode(ctx, n, schedulingPatch{EvictionRequested: n.Spec.EvictionRequested && c.marks[n.Name].EvictionRequested}, nil)
	}
	hasReplica := slices.ContainsFunc(slices.Collect(maps.Values(c.replicas)), func(r *replica) bool { return r.Spec.Node == n.Name })
	if hasReplica || slices.ContainsFunc(c.engines, func(e engine) bool { return e.Spec.Node == n.Name }) {
		return nil
	}
	return d.remove(ctx, nodeKind, n)
}

// holdsOnlyImmovable reports whether a node has replicas, all of which belong to immovable volumes.
func (c *cluster) holdsOnlyImmovable(name string) bool {
	held := slices.DeleteFunc(slices.Clone(c.volumes), func(v *volumeState) bool { return len(v.on(name)) == 0 })
	return len(held) > 0 && !slices.ContainsFunc(held, func(v *volumeState) bool { return !v.immovable() })
}

// resetNode makes a Longhorn node usable by a new machine with the same name. Longhorn rejects a disk
// whose id has changed until the disk is removed and added again, and its webhook requires three writes
// for that: disable, remove, add. Each call makes the next write.
func (d *Driver) resetNode(ctx context.Context, c *cluster, n *node, target storage.Node) error {
	mark := c.marks[n.Name]
	if mark.Machine != target.Machine || !c.up(n.Name) || !c.disksSynced(n) {
		return nil
	}
	if slices.ContainsFunc(c.volumes, func(v *volumeState) bool { return len(v.on(n.Name)) > 0 && v.fullyReplicatedWithout(n.Name) }) {
		// Wait for the surplus replicas to be deleted, so that their disks are empty.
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

// emptyDisks returns the disks on which nothing is scheduled, which includes every disk that Longhorn has
// rejected. It includes disks that look healthy, because their status may date from the old machine, and
// adding an empty disk again is harmless.
func emptyDisks(n *node) map[string]diskSpec {
	disks := maps.Clone(n.Spec.Disks)
	maps.DeleteFunc(disks, func(name string, _ diskSpec) bool { return n.Status.Disks[name].Scheduled != 0 })
	return disks
}

// missingDisks returns the removed disks that have to be added again. Longhorn may already have added a
// default disk to a node that had none.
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
