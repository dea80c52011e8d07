package ceph

import (
	"context"
	"slices"
)

// CRUSH chooses a host by a hash of its bucket's id. So a new host draws data from all the others, and an emptied
// one scatters its data over them, also over those that are yet to go. If the successor gets the old host's id, it
// draws just the old host's data, and nothing else moves.

// mostHeld is the share of the old host's data from which a swap no longer pays. What the successor has
// drawn by then has to move back.
const mostHeld = 0.25

// A swap names two CRUSH hosts, and the id that Old had at first. The zero value means that there is none.
type swap struct {
	Old    string `json:"old"`
	New    string `json:"new"`
	Bucket int    `json:"bucket"`
}

// planSwap returns the swap of two nodes' hosts, if they are siblings and the new one is still nearly empty.
func (c *cluster) planSwap(old, heirs []*osd) swap {
	from, to := c.soleHost(old), c.soleHost(heirs)
	// Weight sets go by the buckets' ids, and would no longer fit their hosts.
	if from == nil || to == nil || from == to || !c.siblings(from, to) || len(c.maps.Crush.WeightSets) > 0 {
		return swap{}
	}
	var toMove, held int64
	for _, o := range old {
		toMove += o.served
	}
	for _, o := range heirs {
		if held += o.served; !o.takesData() {
			return swap{}
		}
	}
	if float64(held) > mostHeld*float64(toMove) {
		return swap{}
	}
	return swap{Old: from.Name, New: to.Name, Bucket: from.ID}
}

// soleHost returns the CRUSH host that has all these OSDs and no others, or nil.
func (c *cluster) soleHost(osds []*osd) *bucket {
	if len(osds) == 0 {
		return nil
	}
	host := c.tree.parents[osds[0].ID]
	if host == nil || host.Type != hostType || len(host.Items) != len(osds) || slices.ContainsFunc(osds, func(o *osd) bool { return c.tree.parents[o.ID] != host }) {
		return nil
	}
	return host
}

// siblings reports whether two buckets are in the same parent, and in no other. Then no OSD changes its failure
// domain or its root by their swap.
func (c *cluster) siblings(a, b *bucket) bool {
	parents := 0
	for _, parent := range c.maps.Crush.Buckets {
		if !parent.shadow() && slices.ContainsFunc(parent.Items, func(i item) bool { return i.ID == a.ID || i.ID == b.ID }) {
			parents++
		}
	}
	return parents == 1 && c.tree.parents[a.ID] == c.tree.parents[b.ID]
}

// giveBucket swaps the two hosts if the one named has the old id now. Going by the id makes that safe to repeat.
func (c *cluster) giveBucket(ctx context.Context, s swap, holder string) error {
	old, heir := c.host(s.Old), c.host(s.New)
	if old == nil || heir == nil || c.host(holder).ID != s.Bucket || !c.siblings(old, heir) {
		return nil
	}
	// Ceph asks for the flag if both hosts are in the tree, as Rook puts a new one at once.
	return c.cli.do(ctx, "osd", "crush", "swap-bucket", s.New, s.Old, "--yes-i-really-mean-it")
}

// host returns the CRUSH host with the name, or nil.
func (c *cluster) host(name string) *bucket {
	buckets := c.maps.Crush.Buckets
	if at := slices.IndexFunc(buckets, func(b bucket) bool { return b.Type == hostType && b.Name == name }); at >= 0 {
		return &buckets[at]
	}
	return nil
}
