package ceph

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/replank/replank/internal/storage"
)

// noout keeps Ceph from marking out an OSD that is down. It is set on each OSD, because Rook removes it from
// every bucket of the pools' failure domain that it is not draining itself, and a host may be such a bucket.
// Rook's own flag is not enough: it needs managed PodDisruptionBudgets, and ends after osdMaintenanceTimeout.
const noout = "noout"

// A holdOff lists the daemons that a node had when it was stopped in place. Those that are portable may have
// left it since.
type holdOff struct {
	// BootID is the node's boot ID from before the stop.
	BootID   string    `json:"bootID,omitempty"`
	OSDs     []heldOSD `json:"osds,omitempty"`
	Monitors []string  `json:"monitors,omitempty"`
	// ShortBackoff means that the monitors' setting of backoffOption is ours.
	ShortBackoff bool `json:"shortBackoff,omitempty"`
}

type heldOSD struct {
	UUID string `json:"uuid"`
	// UpFrom is the epoch in which the OSD last came up before the stop.
	UpFrom int `json:"upFrom"`
	// Flagged means that the OSD's noout flag is ours. It is false if somebody else had set the flag.
	Flagged bool `json:"flagged,omitempty"`
}

func (h holdOff) index(o *osd) int {
	return slices.IndexFunc(h.OSDs, func(held heldOSD) bool { return held.UUID == o.UUID })
}

func (h holdOff) has(o *osd) bool { return h.index(o) >= 0 }

func (h holdOff) flagged(o *osd) bool { return h.has(o) && h.OSDs[h.index(o)].Flagged }

func (h holdOff) hasMonitor(m monitor) bool { return slices.Contains(h.Monitors, m.name) }

// anyHoldOff reports whether the hold-off of any node, other than except, matches.
func (c *cluster) anyHoldOff(except string, match func(holdOff) bool) bool {
	for node, r := range c.records {
		if node != except && match(r.HoldOff) {
			return true
		}
	}
	return false
}

// heldOff reports whether an OSD belongs to a node that is stopped in place.
func (c *cluster) heldOff(o *osd) bool {
	return c.anyHoldOff("", func(h holdOff) bool { return h.has(o) })
}

func (c *cluster) monitorHeldOff(m monitor) bool {
	return c.anyHoldOff("", func(h holdOff) bool { return h.hasMonitor(m) })
}

// sharesHoldOff reports whether another node's hold-off has one of this node's daemons too, or its setting.
func (c *cluster) sharesHoldOff(node string) bool {
	h := c.records[node].HoldOff
	return c.anyHoldOff(node, func(other holdOff) bool {
		return (h.ShortBackoff && other.ShortBackoff) || slices.ContainsFunc(c.osdsWhere(h.has), other.has) ||
			slices.ContainsFunc(h.Monitors, func(name string) bool { return slices.Contains(other.Monitors, name) })
	})
}

// fromEarlierBoot reports whether Ceph has yet to notice that a reboot has ended an OSD. A pod that was not
// evicted keeps its name, so only the epoch tells the two runs apart.
func (c *cluster) fromEarlierBoot(o *osd) bool {
	h, n := c.records[o.node].HoldOff, c.nodes[o.node]
	return n != nil && h.has(o) && h.BootID != n.Status.NodeInfo.BootID && h.OSDs[h.index(o)].UpFrom == o.UpFrom
}

// osdsToHold returns a node's OSDs that are in. The data of any other has been rebuilt already.
func (c *cluster) osdsToHold(node string) []*osd {
	return slices.DeleteFunc(slices.Clone(c.byNode[node]), func(o *osd) bool { return o.In != 1 })
}

func (o *osd) lacksNoout() bool { return !slices.Contains(o.State, noout) }

func (c *cluster) needsHoldOff(node string) bool {
	h := c.records[node].HoldOff
	return slices.ContainsFunc(c.osdsToHold(node), func(o *osd) bool { return !h.has(o) || o.lacksNoout() }) ||
		slices.ContainsFunc(c.monitorsToHold(node), func(m monitor) bool { return !h.hasMonitor(m) || !m.skipped() || c.monitorBudgetStale() })
}

// holdOff keeps Ceph from marking out a node's OSDs, and Rook from replacing its monitors.
func (c *cluster) holdOff(ctx context.Context, node storage.Node) error {
	osds, mons := c.osdsToHold(node.Name), c.monitorsToHold(node.Name)
	if len(osds)+len(mons) == 0 {
		return nil
	}
	var shorten bool
	var err error
	if len(mons) > 0 {
		if shorten, err = c.mayShortenBackoff(ctx); err != nil {
			return err
		}
	}
	err = c.updateRecord(ctx, node.Name, func(r record) (record, error) {
		if err := r.claim(node); err != nil {
			return r, err
		}
		r.HoldOff = c.extendHoldOff(node.Name, osds, mons)
		r.HoldOff.ShortBackoff = r.HoldOff.ShortBackoff || shorten
		return r, nil
	})
	if err == nil && shorten {
		// This comes first, since a read shows only whether the rest has been done.
		err = c.shortenBackoff(ctx)
	}
	if err != nil {
		return err
	}
	// A read lists the Deployments before it asks Ceph. In this order, one that sees the flags usually sees
	// the label too, and the node does not fall a read behind the others of its failure domain.
	if err := c.suspendFailover(ctx, mons); err != nil {
		return err
	}
	return c.changeNoout(ctx, "set-group", slices.DeleteFunc(osds, func(o *osd) bool { return !o.lacksNoout() }))
}

// extendHoldOff returns a copy of a node's hold-off with these daemons added.
func (c *cluster) extendHoldOff(node string, osds []*osd, mons []monitor) holdOff {
	h := c.records[node].HoldOff
	h.OSDs, h.Monitors = slices.Clone(h.OSDs), slices.Clone(h.Monitors)
	if n := c.nodes[node]; n != nil && h.BootID == "" {
		h.BootID = n.Status.NodeInfo.BootID
	}
	for _, o := range osds {
		if !h.has(o) {
			h.OSDs = append(h.OSDs, heldOSD{UUID: o.UUID, UpFrom: o.UpFrom})
		}
		// A portable OSD may bring our flag with it from another node that is held off.
		if o.lacksNoout() || c.anyHoldOff(node, func(other holdOff) bool { return other.flagged(o) }) {
			h.OSDs[h.index(o)].Flagged = true
		}
	}
	for _, m := range mons {
		if !h.hasMonitor(m) {
			h.Monitors = append(h.Monitors, m.name)
		}
	}
	return h
}

// endHoldOff undoes holdOff, but for the daemons that another node's hold-off has too. It leaves the record.
func (c *cluster) endHoldOff(ctx context.Context, node string) error {
	h := c.records[node].HoldOff
	// The flags that were read are not consulted, since a command that timed out may have taken effect later.
	osds := c.osdsWhere(func(o *osd) bool {
		return h.flagged(o) && !c.anyHoldOff(node, func(other holdOff) bool { return other.flagged(o) })
	})
	var group errgroup.Group
	group.Go(func() error { return c.changeNoout(ctx, "unset-group", osds) })
	group.Go(func() error { return c.restoreBackoff(ctx, node) })
	if err := group.Wait(); err != nil {
		return err
	}
	return c.resumeFailover(ctx, slices.DeleteFunc(slices.Clone(c.mons), func(m monitor) bool {
		return !h.hasMonitor(m) || c.anyHoldOff(node, func(other holdOff) bool { return other.hasMonitor(m) })
	}))
}

func (c *cluster) changeNoout(ctx context.Context, verb string, osds []*osd) error {
	if len(osds) == 0 {
		return nil
	}
	args := []string{"osd", verb, noout}
	for _, o := range osds {
		args = append(args, osdName(o.ID))
	}
	return c.cli.do(ctx, args...)
}

// claim makes a record that of a machine, unless it is another's.
func (r *record) claim(node storage.Node) error {
	if r.Machine != "" && r.Machine != node.Machine {
		return fmt.Errorf("machine %s had this name, and its removal from Ceph is unfinished", r.Machine)
	}
	r.Node, r.Machine = node.Name, node.Machine
	return nil
}
