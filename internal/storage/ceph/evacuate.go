package ceph

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/storage"
)

// evacuate sets the CRUSH weight of a node's local OSDs to 0. They stay up, so every placement group keeps
// all its replicas while the new ones are built. Marking the OSDs out instead would move the data twice,
// the second time when the host's weight is removed.
//
// If Rook is configured to reset weights, the OSDs are also marked out. Ceph reports a size of 0 for an
// OSD that is out, and Rook does not change the weight of such an OSD.
func (c *cluster) evacuate(ctx context.Context, node storage.Node) error {
	if node.Stopping {
		return c.prepareSpare(ctx, node.Name)
	}
	osds := c.localOSDs(node.Name)
	if len(osds) == 0 {
		return nil
	}
	var planned swap
	err := c.updateRecord(ctx, node.Name, func(r record) (record, error) {
		if err := r.claim(node); err != nil {
			return r, err
		}
		if len(r.OSDs) == 0 {
			r.Swap = c.planSwap(osds, c.localOSDs(node.Heir))
		}
		planned = r.Swap
		r = r.with(osds)
		for i, saved := range r.OSDs {
			r.OSDs[i].Out = saved.Out || slices.ContainsFunc(c.osds, func(o *osd) bool { return o.UUID == saved.UUID && c.mustGoOut(o) })
		}
		return r, c.checkRoom(osds)
	})
	if err != nil {
		return err
	}
	if err := c.giveBucket(ctx, planned, planned.Old); err != nil {
		return err
	}
	return each(osds, func(o *osd) error {
		if c.mustGoOut(o) {
			if err := c.cli.do(ctx, "osd", "out", strconv.Itoa(o.ID)); err != nil {
				return err
			}
		}
		return c.reweight(ctx, o, 0)
	})
}

// mustGoOut reports whether the OSD still has to be marked out, because Rook would reset its weight.
func (c *cluster) mustGoOut(o *osd) bool { return c.object.Spec.Storage.ResetsWeights && o.In == 1 }

// restore undoes evacuate and holdOff.
func (c *cluster) restore(ctx context.Context, node storage.Node) error {
	r := c.records[node.Name]
	if r.Machine != node.Machine {
		return nil
	}
	if err := c.restoreWeights(ctx, r, c.osdsWhere(r.has)); err != nil {
		return err
	}
	if err := c.giveBucket(ctx, r.Swap, r.Swap.New); err != nil {
		return err
	}
	if err := c.endHoldOff(ctx, node.Name); err != nil {
		return err
	}
	return c.removeRecord(ctx, node.Name, node.Machine)
}

// restoreWeights sets each weight that is still 0 back to its recorded value, and leaves a weight that
// somebody else has changed since. It then marks in the OSDs that evacuate marked out.
func (c *cluster) restoreWeights(ctx context.Context, r record, osds []*osd) error {
	return each(osds, func(o *osd) error {
		saved := r.OSDs[slices.IndexFunc(r.OSDs, func(saved recordedOSD) bool { return saved.UUID == o.UUID })]
		if o.weight == 0 {
			if err := c.reweight(ctx, o, saved.Weight); err != nil {
				return err
			}
		}
		if saved.Out && o.In == 0 {
			return c.cli.do(ctx, "osd", "in", strconv.Itoa(o.ID))
		}
		return nil
	})
}

func (c *cluster) reweight(ctx context.Context, o *osd, weight int64) error {
	if o.weight == weight {
		return nil
	}
	// Every fixed-point weight has an exact decimal form, so a restored weight equals the original.
	return c.cli.do(ctx, "osd", "crush", "reweight", osdName(o.ID), strconv.FormatFloat(float64(weight)/weightUnit, 'f', -1, 64))
}

// checkRoom fails if a pool would lack failure domains or space without these OSDs and all the others that
// are being evacuated.
func (c *cluster) checkRoom(osds []*osd) error {
	leaving := sets.New(osds...)
	for _, r := range c.records {
		leaving.Insert(c.osdsWhere(r.has)...)
	}
	for _, p := range c.pools {
		for _, o := range osds {
			if o.weight > 0 && slices.Contains(p.osds, o) {
				if err := c.checkPool(p, o, leaving); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *cluster) checkPool(p *poolState, from *osd, leaving sets.Set[*osd]) error {
	domains := p.domains(leaving)
	if domains < p.Size {
		return fmt.Errorf("pool %s needs OSDs in %d failure domains of type %s, and would have them in %d. Add an OSD first, as a roll with --max-surge does",
			p.Name, p.Size, p.domain, domains)
	}
	// If the pool has no spare failure domain, a replica can move only within its current one.
	near := func(o *osd) bool { return o.location[p.domain] == from.location[p.domain] }
	confined := domains == p.Size && slices.ContainsFunc(p.osds, func(o *osd) bool { return near(o) && o.In == 1 && o.weight > 0 && !leaving.Has(o) })
	var need, room int64
	for _, o := range p.osds {
		switch {
		case confined && !near(o):
		case leaving.Has(o) && o.pgs > 0:
			need += o.stored()
		case !leaving.Has(o) && o.takesData():
			room += c.free(o)
		}
	}
	if need > room {
		return fmt.Errorf("pool %s has %s to move off %s and others like it, and the OSDs that can take it have room for %s. Add OSDs or free space",
			p.Name, mebibytes(need), osdName(from.ID), mebibytes(room))
	}
	return nil
}

// stored returns the bytes on an OSD. Ceph reports none for an OSD that is out.
func (o *osd) stored() int64 {
	if o.In == 1 {
		return o.used
	}
	return o.served
}

func mebibytes(n int64) string { return resource.NewQuantity(n>>20<<20, resource.BinarySI).String() }

func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelCommands)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
