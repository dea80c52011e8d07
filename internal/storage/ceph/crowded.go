package ceph

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// crowded returns the pods of the portable OSDs that share a node with another copy
// of a placement group. CRUSH takes each portable OSD for a host of its own, so it
// does not keep them apart. One is left out if a pool cannot serve without it.
func (c *cluster) crowded() []types.NamespacedName {
	sharing, needed := map[*osd]bool{}, map[*osd]bool{}
	for _, p := range c.pools {
		for _, g := range p.pgs {
			acting := c.known(g.Acting)
			for _, o := range acting {
				needed[o] = needed[o] || p.Size <= p.MinSize
				sharing[o] = sharing[o] || slices.ContainsFunc(acting, func(other *osd) bool { return other != o && other.node == o.node })
			}
		}
	}
	var pods []types.NamespacedName
	for _, o := range c.osds {
		if o.portable && o.live && sharing[o] && !needed[o] {
			pods = append(pods, client.ObjectKeyFromObject(o.pod))
		}
	}
	return pods
}
