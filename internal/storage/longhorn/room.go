package longhorn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/replank/replank/internal/storage"
)

// This file follows Longhorn's replica scheduler.

const (
	filesystemDisk = "filesystem"
	blockDisk      = "block"
)

// A class is what a volume asks of a disk and its node.
type class struct {
	diskType           string
	diskTags, nodeTags []string
}

func (v *replicaSet) class() class {
	image := v.cluster.images[v.Spec.BackingImage].Spec
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	k := class{filesystemDisk, union(v.Spec.DiskSelector, image.DiskSelector), union(v.Spec.NodeSelector, image.NodeSelector)}
	if v.Spec.DataEngine == "v2" {
		k.diskType = blockDisk
	}
	return k
}

func (k class) String() string {
	text := "a " + k.diskType + " disk"
	if len(k.diskTags) > 0 {
		text += " tagged " + strings.Join(k.diskTags, ",")
	}
	if len(k.nodeTags) > 0 {
		text += " of a node tagged " + strings.Join(k.nodeTags, ",")
	}
	return text
}

// classes returns those that some volume has, by name.
func (c *cluster) classes() map[string]class {
	classes := map[string]class{}
	for _, v := range c.volumes {
		k := v.class()
		classes[k.String()] = k
	}
	return classes
}

// admits reports whether a disk, on a node with those tags, suits a class.
func (c *cluster) admits(disk diskSpec, nodeTags []string, k class) bool {
	matches := func(tags, wanted []string, setting string) bool {
		if len(wanted) == 0 {
			return len(tags) == 0 || c.settings[setting] != "false"
		}
		return !slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
	}
	return disk.AllowScheduling && !disk.EvictionRequested && cmp.Or(disk.Type, filesystemDisk) == k.diskType &&
		matches(disk.Tags, k.diskTags, "allow-empty-disk-selector-volume") &&
		matches(nodeTags, k.nodeTags, "allow-empty-node-selector-volume")
}

// room returns the disks of a node that take new replicas. A replica is charged
// its volume's full size against the disk's over-provisioned capacity, and what is
// written of it has to leave more than a share of the disk really free.
func (c *cluster) room(n *node, classes map[string]class) []storage.Disk {
	if !n.Spec.AllowScheduling || n.Spec.EvictionRequested || !n.Status.Conditions.ready() || !n.Status.Conditions.schedulable() {
		return nil
	}
	provisioned := c.settings.number("storage-over-provisioning-percentage", 100)
	keptFree := c.settings.number("storage-minimal-available-percentage", 25)
	var disks []storage.Disk
	for _, name := range slices.Sorted(maps.Keys(n.Spec.Disks)) {
		spec, status := n.Spec.Disks[name], n.Status.Disks[name]
		if !spec.AllowScheduling || spec.EvictionRequested || !status.Conditions.ready() || !status.Conditions.schedulable() {
			continue
		}
		disk := storage.Disk{
			Free:   max(0, (status.Maximum-spec.Reserved)*provisioned/100-status.Scheduled),
			Unused: status.Available - status.Maximum*keptFree/100 - 1,
		}
		for _, className := range slices.Sorted(maps.Keys(classes)) {
			if c.admits(spec, n.Spec.Tags, classes[className]) {
				disk.Classes = append(disk.Classes, className)
			}
		}
		disks = append(disks, disk)
	}
	return disks
}
