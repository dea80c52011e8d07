package ceph

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/storage"
)

// An osd combines what Ceph and Kubernetes know about one OSD.
type osd struct {
	osdEntry
	daemon
	weight   int64
	location map[string]string
	// total and used are in bytes, and 0 for an OSD that is down.
	total, used int64
	// served estimates the bytes of the placement groups that have the OSD in their acting set.
	served int64
	// pgs counts the placement groups that have the OSD in their acting or up set.
	pgs int
	// live means that Ceph reports the OSD as up and, if Rook runs it, that its pod is Ready.
	live bool
	// unschedulable means that the OSD is portable, has no pod on a node, and fits no node.
	unschedulable bool
}

func osdName(id int) string { return "osd." + strconv.Itoa(id) }

// local reports whether the OSD is not portable, and its node is known.
func (o *osd) local() bool { return o.node != "" && !o.portable }

// takesData reports whether CRUSH can place replicas on the OSD.
func (o *osd) takesData() bool { return o.live && o.In == 1 && o.weight > 0 }

func (o *osd) copy(healthy bool) storage.Copy {
	c := storage.Copy{Node: o.node, Healthy: healthy && o.live, Fate: storage.Moved}
	switch {
	case o.portable:
		c.Fate = storage.Kept
	case o.node == "" && (o.deployment != nil || o.Up == 0):
		// The OSD may be on a machine without a Node. An OSD is known to be outside the cluster only if
		// Rook does not run it, and it is up at an address that no Node has.
		c.Node = storage.NoNode
	}
	return c
}

func (c *cluster) joinOSDs() {
	daemons := c.daemons(osdApp, osdIDLabel)
	startedIn := map[int]string{}
	for _, m := range c.maps.Metadata {
		startedIn[m.ID] = m.Pod
	}
	c.byID, c.byNode = map[int]*osd{}, map[string][]*osd{}
	for _, entry := range c.maps.OSDMap.OSDs {
		o := &osd{osdEntry: entry, daemon: daemons[strconv.Itoa(entry.ID)], weight: c.tree.weights[entry.ID], location: c.tree.location(entry.ID)}
		o.portable = o.deployment != nil && o.deployment.Labels["portable"] == "true" && len(o.pvcs()) > 0
		// Ceph is slow to notice that a daemon has stopped, so "up" may refer to an earlier pod.
		inPod := c.podReady(o.pod) && cmp.Or(startedIn[o.ID], o.pod.Name) == o.pod.Name
		o.live = o.Up == 1 && (inPod || o.deployment == nil)
		c.osds, c.byID[o.ID] = append(c.osds, o), o
	}
	slices.SortFunc(c.osds, func(a, b *osd) int { return a.ID - b.ID })
	c.locateOSDs()
	c.measureOSDs()
	for _, o := range c.osds {
		o.live = o.live && !c.fromEarlierBoot(o)
		// An OSD that is held off gets its node back with the uncordon.
		o.unschedulable = o.portable && o.node == "" && !c.heldOff(o) && c.firstNode(nil, func(n *corev1.Node) bool { return c.osdFits(o, n) }) == ""
	}
}

// locateOSDs finds the node of each OSD that is not portable, even if its
// Deployment, its Node or both are gone.
func (c *cluster) locateOSDs() {
	// hosts holds node names by CRUSH host. More reliable sources overwrite less reliable ones.
	hosts, recorded := map[string]string{}, map[string]string{}
	for name, n := range c.nodes {
		hosts[crushName(hostname(n))] = name
	}
	for name, r := range c.records {
		for _, o := range r.OSDs {
			recorded[o.UUID] = name
		}
	}
	for _, o := range c.osds {
		if o.portable {
			continue
		}
		o.node = cmp.Or(recorded[o.UUID], o.node, c.selectedNode(o.nodeSelector()), hosts[o.location[hostType]], o.nodeSelector()[corev1.LabelHostname])
		if host := o.location[hostType]; o.node != "" && host != "" {
			hosts[host] = o.node
		}
	}
	for _, o := range c.osds {
		if o.node == "" && !o.portable {
			o.node = cmp.Or(hosts[o.location[hostType]], c.nodeAt(o))
		}
		if o.node != "" {
			c.byNode[o.node] = append(c.byNode[o.node], o)
		}
	}
}

// nodeAt returns the node that has the address of an OSD that Rook does not run, or "".
func (c *cluster) nodeAt(o *osd) string {
	endpoint, _, _ := strings.Cut(o.Address, "/")
	ip, _, err := net.SplitHostPort(endpoint)
	if err != nil || o.deployment != nil || o.Up == 0 {
		return ""
	}
	for _, name := range c.nodeNames {
		if slices.ContainsFunc(c.nodes[name].Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == ip }) {
			return name
		}
	}
	return ""
}

func (c *cluster) measureOSDs() {
	for _, stats := range c.pgs.OSDs {
		if o := c.byID[stats.ID]; o != nil && o.Up == 1 {
			o.total, o.used = stats.TotalKB<<10, stats.UsedKB<<10
		}
	}
	for _, g := range c.pgs.PGs {
		for _, o := range c.osdsByID(slices.Concat(g.Acting, g.Up)) {
			o.pgs++
		}
	}
}

// localOSDs returns the OSDs whose disks are lost with a node.
func (c *cluster) localOSDs(node string) []*osd {
	return slices.DeleteFunc(slices.Clone(c.byNode[node]), func(o *osd) bool { return o.portable })
}

// free returns the bytes that an OSD can take before Ceph calls it nearly full.
func (c *cluster) free(o *osd) int64 {
	return max(int64(float64(o.total)*c.maps.OSDMap.NearFullRatio)-o.used, 0)
}

func osdIDs(osds []*osd) []string {
	ids := make([]string, len(osds))
	for i, o := range osds {
		ids[i] = strconv.Itoa(o.ID)
	}
	return ids
}
