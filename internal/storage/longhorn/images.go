package longhorn

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/replank/replank/internal/storage/kubeapi"
)

func (c *cluster) loadImages(ctx context.Context, api *kubeapi.API) error {
	images, err := listIfInstalled[backingImage](ctx, api, backingImageKind, c.namespace)
	c.images = map[string]backingImage{}
	for _, image := range images {
		c.images[image.Name] = image
	}
	return err
}

// imagesOn counts the backing images that Longhorn has yet to evict from a disk.
// The disk itself lists them only from Longhorn 1.8 on.
func (c *cluster) imagesOn(disk diskStatus) int {
	n := len(disk.BackingImages)
	for name, image := range c.images {
		_, wanted := image.Spec.Wanted[disk.UUID]
		if _, listed := disk.BackingImages[name]; wanted && !listed {
			n++
		}
	}
	return n
}

// soleImage objects to deleting a live node that has the only whole copy of a
// backing image. Longhorn before 1.7 evicts none.
func (c *cluster) soleImage(n *node) string {
	if !c.up(n.Name) {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(c.images)) {
		holds := func(n *node) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(n.Status.Disks)), func(disk diskStatus) bool {
				return disk.Conditions.ready() && c.images[name].Status.Files[disk.UUID].State == "ready"
			})
		}
		alsoHolds := func(other *node) bool { return other != n && c.up(other.Name) && holds(other) }
		if holds(n) && !slices.ContainsFunc(slices.Collect(maps.Values(c.nodes)), alsoHolds) {
			return fmt.Sprintf("backing image %s has no ready copy on another node", name)
		}
	}
	return ""
}
