package ceph

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// report runs Ceph's safe-to-destroy and ok-to-stop checks where they are needed, and builds the report.
func (c *cluster) report(ctx context.Context, stopping sets.Set[string]) (storage.Report, error) {
	var (
		destroyable            destroyCheck
		osdRefusal, monRefusal string
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		// An OSD that has placement groups is never safe to destroy, so Ceph is not asked about it. Nor is
		// one that is held off, which keeps its groups while it is down.
		destroyable, err = c.cli.safeToDestroy(ctx, c.osdsWhere(func(o *osd) bool { return o.local() && o.pgs == 0 && !c.heldOff(o) }))
		return err
	})
	group.Go(func() (err error) {
		// Skip ok-to-stop if all these OSDs have been emptied: safe-to-destroy covers them, and is
		// stricter.
		osds := c.osdsWhere(func(o *osd) bool { return stopping.Has(o.node) && o.Up == 1 })
		if slices.ContainsFunc(osds, func(o *osd) bool { return o.portable || o.weight > 0 || o.pgs > 0 }) {
			osdRefusal, err = c.cli.okToStop(ctx, osdType, osdIDs(osds))
		}
		return err
	})
	group.Go(func() (err error) {
		monRefusal, err = c.monitorRefusal(ctx, stopping)
		return err
	})
	if err := group.Wait(); err != nil {
		return storage.Report{}, err
	}

	r := storage.Report{
		Members: map[string]storage.Member{}, Alarms: c.alarms(), Findings: c.findings(), ColocatedPods: c.colocatedPods(),
		Pods:        append(podSelectors(c.object.Namespace), c.foundSelectors(c.object.Namespace)...),
		StopRefusal: cmp.Or(monRefusal, osdRefusal), Unplaceable: c.unplaceable(stopping), ReactionTime: c.object.Spec.failoverTime(),
		JoinRemedy: c.joinRemedy(), VoterPods: selectEach(c.object.Namespace, "app", monApp), Settling: c.settling(),
	}
	for name := range c.memberNames() {
		r.Members[name] = c.member(name, destroyable, stopping)
	}
	for _, p := range c.pools {
		r.Volumes = append(r.Volumes, c.volumes(p)...)
	}
	r.Volumes = append(r.Volumes, c.monitorVolume())
	if slices.ContainsFunc(r.Volumes, func(v storage.Volume) bool {
		return slices.ContainsFunc(v.Copies, func(c storage.Copy) bool { return c.Node == storage.NoNode })
	}) {
		r.Members[storage.NoNode] = storage.Member{Domain: storage.NoNode, Evacuating: true, ObserveOnly: true}
	}
	return r, nil
}

// settling reports whether clients may be waiting for an OSD that has stopped. It takes the monitors two new maps to
// end that: one that marks the OSD down, and one that lets its groups become active again.
func (c *cluster) settling() bool {
	return slices.ContainsFunc(c.pgs.PGs, func(g pg) bool {
		return g.becomingActive() || slices.ContainsFunc(c.osdsByID(g.Acting), func(o *osd) bool { return !o.live })
	})
}

func (c *cluster) osdsWhere(match func(*osd) bool) []*osd {
	return slices.DeleteFunc(slices.Clone(c.osds), func(o *osd) bool { return !match(o) })
}

// memberNames returns the nodes that have a daemon, and the deleted nodes that still have an OSD, a
// Deployment or a record.
func (c *cluster) memberNames() sets.Set[string] {
	names := sets.KeySet(c.byNode).Insert(slices.Collect(maps.Keys(c.records))...).Union(sets.KeySet(c.nodeDaemons()))
	for _, m := range c.mons {
		names.Insert(m.node)
	}
	return names.Delete("")
}

func (c *cluster) member(name string, destroyable destroyCheck, stopping sets.Set[string]) storage.Member {
	local := c.localOSDs(name)
	m := storage.Member{
		Domain: c.domainOf(name), Ready: c.inService(name), Refusal: c.refusal(name),
		SuccessorMustJoin: len(local) > 0, NoDisks: len(local) == 0, MarkedMachine: c.records[name].Machine, Evacuating: true,
		NeedsHoldOff: c.needsHoldOff(name), StopFindings: c.stopFindings(name, stopping),
	}
	// A monitor that returns with its store needs no failover.
	m.RefusesOnlyRemoval = m.Refusal != nil
	for _, o := range c.byNode[name] {
		if m.Ready && m.MarkedMachine == "" && o.takesData() {
			m.Accepts, m.Free = true, m.Free+c.free(o)
		}
	}
	for _, o := range local {
		m.Evacuating = m.Evacuating && o.weight == 0 && !c.mustGoOut(o) && c.records[name].has(o)
		// An OSD that has weight, or whose weight Rook may reset, can receive data at any moment.
		if why := destroyable.whyUnsafe(o); why != "" || o.weight > 0 || c.mustGoOut(o) {
			m.DeletionRefusal = cmp.Or(m.DeletionRefusal, why, osdName(o.ID)+" can still be given data")
			m.WorkLeft += int64(1 + o.pgs)
		}
		m.BytesLeft += o.served
	}
	m.SuccessorWarnings, m.NeedsSurge = c.successorNeeds(local)
	if len(local) > 0 && c.object.Spec.DisruptionManagement.ManagePodBudgets {
		m.BlocksOtherDomains = "while a drained node's OSDs are down, Rook can keep the PodDisruptionBudgets of all other failure domains closed"
	}
	if m.WorkLeft > 0 {
		m.WorkLeft += c.backlog()
		m.DeletionRefusal += c.downOSDNote(name)
	}
	return m
}

// downOSDNote names an OSD of another node that is down, as a suffix for a message. Such an OSD keeps
// placement groups from being clean, and until they are, Ceph declares no OSD safe to destroy.
func (c *cluster) downOSDNote(name string) string {
	for _, o := range c.osds {
		if o.node != name && o.Up == 0 && o.In == 1 && o.weight > 0 {
			if o.node == "" {
				return fmt.Sprintf("; %s is down", osdName(o.ID))
			}
			return fmt.Sprintf("; %s is down, on node %s", osdName(o.ID), o.node)
		}
	}
	return ""
}

// backlog counts the objects that Ceph is moving. It shows progress within a placement group, which can
// take longer than a step's timeout. It is 0 while nothing moves, so that new writes do not look like
// progress.
func (c *cluster) backlog() (objects int64) {
	if !slices.ContainsFunc(c.pgs.PGs, func(g pg) bool { return g.is("backfilling", "recovering") }) {
		return 0
	}
	for _, stats := range c.maps.PoolStats {
		objects += max(stats.Sum.Misplaced, 0) + max(stats.Sum.Degraded, 0)
	}
	return objects
}

// inService reports whether a node's OSDs are up and in, and its monitors in quorum. While the node is held
// off, that includes the portable daemons that its drain has moved away.
func (c *cluster) inService(name string) bool {
	r := c.records[name]
	if slices.ContainsFunc(c.mons, func(m monitor) bool { return m.listed && (m.node == name || r.HoldOff.hasMonitor(m)) && !c.live(m) }) {
		return false
	}
	if len(r.HoldOff.Monitors) > 0 && c.electionUndecided() {
		return false
	}
	osds := slices.Clone(c.byNode[name])
	if len(r.HoldOff.OSDs) > 0 {
		osds = append(osds, c.osdsWhere(r.HoldOff.has)...)
	}
	if len(osds) == 0 {
		return kubeapi.NodeReady(c.nodes[name])
	}
	// An OSD whose disk failed long ago is no reason not to wait for the node's other OSDs.
	osds = slices.DeleteFunc(osds, func(o *osd) bool {
		return o.In == 0 && o.pgs == 0 && !slices.Contains(o.State, "new") && !r.HoldOff.has(o) && !r.markedOut(o)
	})
	return len(osds) > 0 && !slices.ContainsFunc(osds, func(o *osd) bool { return !o.live || (o.In != 1 && !r.markedOut(o)) })
}

// domainOf returns the CRUSH bucket that a node's OSDs are in, or would be in. A node that is in several
// buckets, or in none, is its own failure domain.
func (c *cluster) domainOf(name string) string {
	kind := c.domainType()
	domains := sets.New[string]()
	for _, o := range c.byNode[name] {
		domains.Insert(o.location[kind])
	}
	if n := c.nodes[name]; n != nil && domains.Delete("").Len() == 0 {
		domains.Insert(crushName(n.Labels[topologyLabel(kind)]))
	}
	if kind == hostType || domains.Delete("").Len() != 1 {
		return name
	}
	return domains.UnsortedList()[0]
}

func topologyLabel(kind string) string {
	switch kind {
	case "zone":
		return corev1.LabelTopologyZone
	case "region":
		return corev1.LabelTopologyRegion
	}
	return "topology.rook.io/" + kind
}

func (c *cluster) refusal(name string) *finding.Finding {
	for _, m := range c.mons {
		if m.node == name && !m.portable && !c.object.Spec.monFailoverEnabled() {
			return new(finding.Block(reasonMonitorFailoverOff,
				fmt.Sprintf("Ceph monitor %s has its store on node %s, and Rook is told never to replace a monitor", m.name, name),
				fmt.Sprintf("In CephCluster %s/%s, enable spec.healthCheck.daemonHealth.mon and give it a timeout above 0.", c.object.Namespace, c.object.Name)))
		}
	}
	return nil
}
