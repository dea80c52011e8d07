package ceph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/storage"
)

// A poolState is a pool with its placement groups, and the OSDs that its CRUSH rule can choose.
type poolState struct {
	pool
	// domain is the type of bucket that holds at most one replica of a placement group.
	domain string
	osds   []*osd
	pgs    []pg
	// copySize is the mean size of one replica or shard of a placement group, in bytes.
	copySize int64
}

func (c *cluster) joinPools() {
	byID := map[int]*poolState{}
	for _, pool := range c.maps.OSDMap.Pools {
		rule := c.maps.Crush.rule(pool.Rule)
		p := &poolState{pool: pool, domain: c.maps.Crush.failureDomain(rule), osds: c.osdsByID(c.tree.reachableOSDs(rule))}
		c.pools, byID[p.ID] = append(c.pools, p), p
	}
	for _, stats := range c.maps.PoolStats {
		if p := byID[stats.Pool]; p != nil {
			chunks, _ := strconv.Atoi(c.maps.OSDMap.Profiles[p.Profile].K) // 0 for a replicated pool
			p.copySize = max(stats.Sum.Bytes, 0) / int64(p.PGs) / int64(max(chunks, 1))
		}
	}
	for _, g := range c.pgs.PGs {
		if p := byID[g.pool()]; p != nil {
			p.pgs = append(p.pgs, g)
			for _, o := range c.osdsByID(g.Acting) {
				o.served += p.copySize
			}
		}
	}
	for _, p := range c.pools {
		slices.SortFunc(p.pgs, func(a, b pg) int { return strings.Compare(a.ID, b.ID) })
		// A placement group that the manager did not list is treated as unknown.
		if len(p.pgs) < p.PGs {
			p.pgs = append(p.pgs, pg{ID: fmt.Sprintf("%d.?", p.ID), State: "unknown"})
		}
	}
}

// domainType returns the lowest failure domain type of any pool, but never one below a host.
func (c *cluster) domainType() string {
	lowest := ""
	for _, p := range c.pools {
		if lowest == "" || c.maps.Crush.level(p.domain) < c.maps.Crush.level(lowest) {
			lowest = p.domain
		}
	}
	if lowest == "" || lowest == osdType {
		return hostType
	}
	return lowest
}

// volumes returns a pool's placement groups as volumes. Groups with identical replicas are merged into
// one.
func (c *cluster) volumes(p *poolState) []storage.Volume {
	var (
		volumes []storage.Volume
		groups  [][]string
	)
	index := map[string]int{}
	for _, g := range p.pgs {
		v := storage.Volume{Want: p.Size, Quorum: p.MinSize, Copies: c.copies(p, g), OnePerDomain: p.domain != osdType, Stuck: c.stuck(p, g)}
		key := fmt.Sprint(v.Copies, v.Stuck)
		at, seen := index[key]
		if !seen {
			at, index[key] = len(volumes), len(volumes)
			volumes, groups = append(volumes, v), append(groups, nil)
		}
		volumes[at].Size += p.copySize
		groups[at] = append(groups[at], g.ID)
	}
	for i, ids := range groups {
		volumes[i].Name = fmt.Sprintf("placement group %s of pool %s", ids[0], p.Name)
		if len(ids) > 1 {
			volumes[i].Name += fmt.Sprintf(" (and %d like it)", len(ids)-1)
		}
	}
	return volumes
}

func (c *cluster) copies(p *poolState, g pg) []storage.Copy {
	var copies []storage.Copy
	if g.is("unknown") {
		// The data of an unknown group may be on any of the pool's OSDs.
		for _, o := range p.osds {
			copies = append(copies, o.copy(false))
		}
		return copies
	}
	acting := c.osdsByID(g.Acting)
	for _, o := range acting {
		copies = append(copies, o.copy(g.hasAllObjects(o.ID)))
	}
	for _, o := range c.stoppedOSDs(p, acting) {
		copies = append(copies, o.copy(false))
	}
	for range offlinePortable(p, acting) {
		copies = append(copies, storage.Copy{Fate: storage.Kept})
	}
	for _, o := range c.osdsByID(g.Up) {
		// Portable OSDs are skipped, because a half-built replica on one would count as a Kept replica.
		if !slices.Contains(acting, o) && !o.portable {
			copies = append(copies, o.copy(false))
		}
	}
	return copies
}

// osdsByID returns the OSDs with these ids, sorted by id. Ids that no OSD has are skipped.
func (c *cluster) osdsByID(ids []int) []*osd {
	var osds []*osd
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if o := c.byID[id]; o != nil {
			osds = append(osds, o)
		}
	}
	return osds
}

// downCandidates returns the OSDs that are down and may fill a gap in an acting set when they return. Ceph
// drops an OSD from the set as soon as it is down, and does not say which one it dropped.
func downCandidates(p *poolState, acting []*osd) []*osd {
	if len(acting) >= p.Size {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.osds), func(o *osd) bool {
		covered := slices.ContainsFunc(acting, func(other *osd) bool { return other.location[p.domain] == o.location[p.domain] })
		return o.Up == 1 || o.weight == 0 || covered
	})
}

// offlinePortable counts the gaps in an acting set that can only be caused by portable OSDs that are down.
func offlinePortable(p *poolState, acting []*osd) int {
	domains := sets.New[string]()
	for _, o := range downCandidates(p, acting) {
		if !o.portable {
			return 0
		}
		domains.Insert(o.location[p.domain])
	}
	return min(domains.Len(), max(p.Size-len(acting), 0))
}

func (c *cluster) stuck(p *poolState, g pg) string {
	missing := downCandidates(p, c.osdsByID(g.Acting))
	unschedulable := slices.IndexFunc(missing, func(o *osd) bool { return o.unschedulable })
	switch {
	case unschedulable >= 0:
		o := missing[unschedulable]
		return fmt.Sprintf("%s has no node: it needs %s. Add one, or label one with `kubectl label node`.", osdName(o.ID), o.needs())
	case g.is("backfill_toofull", "recovery_toofull"):
		return "An OSD that it is to move to is too full. Add OSDs or free space; see `ceph osd df`."
	case g.serving() && g.is("undersized") && len(c.osdsByID(g.Up)) < p.Size && len(missing) == 0 && p.domains(nil) < p.Size:
		return fmt.Sprintf("Pool %s needs OSDs in %d failure domains of type %s. Add one, or lower the pool's size.", p.Name, p.Size, p.domain)
	}
	return ""
}

// domains counts the failure domains that can take replicas, ignoring the given OSDs.
func (p *poolState) domains(without sets.Set[*osd]) int {
	domains := sets.New[string]()
	for _, o := range p.osds {
		if o.In == 1 && o.weight > 0 && !without.Has(o) {
			domains.Insert(o.location[p.domain])
		}
	}
	return domains.Len()
}
