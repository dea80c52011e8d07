package cstor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/relocate"
)

const (
	reasonPoolsNotReplaced     v1alpha1.Reason = "CStorPoolsAreNotReplaced"
	reasonReplicationAtMaximum v1alpha1.Reason = "CStorReplicationAtMaximum"
)

// copyRate, in bytes a second, is well below what cloud disks and networks deliver, because a rebuild
// shares them with the volume's own I/O.
const copyRate = 10 << 20

const joinRemedy = "Add each new node to the CStorPoolCluster as it joins, and remove each old one once it is gone."

// noticeTime covers two of the 30-second periods at which the pool's pod and the target's pod write their
// statuses. Until both have, a rebooted replica still shows as Healthy.
const noticeTime = time.Minute

func (c *cluster) Report(stopping []string) storage.Report {
	r := storage.Report{Members: map[string]storage.Member{}, CopyRate: copyRate, NoticeTime: noticeTime, JoinRemedy: joinRemedy}
	r.Findings = append(r.Findings, finding.Warn(reasonPoolsNotReplaced,
		"a new node has no cStor pool until the CStorPoolCluster names its disks, so the roll waits for one on each successor of a node with a pool", joinRemedy))
	if c.namespace != "" {
		r.Pods = []storage.PodSelector{{Namespace: c.namespace, Labels: poolPods()}, {Namespace: c.namespace, Labels: targetPods()}}
		r.MovablePods = []storage.PodSelector{{Namespace: c.namespace, Labels: targetPods()}}
	}
	for node := range c.Log.Nodes {
		r.Members[node] = c.member(node)
	}
	for _, site := range c.Sites {
		// Omit the empty pool of a deleted machine: the user removes it, and the roll must not wait for
		// that.
		if site.Host.Name != "" || (site.Node != "" && !c.Emptied(site.Node)) {
			r.Members[site.Node] = c.member(site.Node)
		}
	}
	for _, v := range c.Volumes {
		r.Volumes = append(r.Volumes, c.reportVolume(v, stopping))
	}
	return r
}

func (c *cluster) member(node string) storage.Member {
	m := storage.Member{
		Domain: cmp.Or(c.hosts[node].Domain, node), MarkedMachine: c.Log.Nodes[node].Machine,
		Evacuating: c.Log.Leaving(node) && c.Idle(node), RefusesOnlyRemoval: true,
	}
	m.WorkLeft, m.BytesLeft = c.WorkLeft(node)
	for _, site := range c.Sites {
		if site.Node == node {
			m.Ready, m.SuccessorMustJoin = m.Ready || site.Up, true
			m.DiskKinds = append(m.DiskKinds, "a pool of the CStorPoolCluster "+site.Group)
			if c.Accepts(site) {
				m.Accepts, m.Free = true, max(m.Free, site.Free)
			}
		}
	}
	slices.Sort(m.DiskKinds)
	for _, v := range c.Volumes {
		if c.AtMaxReplicas(v, node) {
			m.Refusal = new(finding.Block(reasonReplicationAtMaximum,
				fmt.Sprintf("%s has %d replicas, which is all that cStor allows, so none can be added before the one on node %s goes", c.volumeName(v), maxReplicas, node),
				fmt.Sprintf("Remove a pool from spec.policy.replicaPoolInfo of %s %s, and add one after the roll.", configKind, v.ID)))
		}
	}
	return m
}

func (c *cluster) want(v relocate.Volume) int {
	return cmp.Or(c.Log.Moves[v.ID].Want, len(c.configs[v.ID].Spec.Policy.Pools), len(v.Replicas))
}

func quorum(replicas int) int { return replicas/2 + 1 }

func (c *cluster) reportVolume(v relocate.Volume, stopping []string) storage.Volume {
	want, claim := c.want(v), c.claims[v.ID].Name
	out := storage.Volume{
		Name: c.volumeName(v), Want: want, Quorum: quorum(want), Size: v.Size, OnePerDomain: c.OnePerDomain(v),
		Unused: claim == "" || c.unused[claim],
	}
	for _, r := range v.Replicas {
		site := c.Sites[r.Site]
		out.Copies = append(out.Copies, storage.Copy{Node: site.Node, Healthy: r.Healthy, Fate: storage.Moved})
		if !site.Up && !c.Log.Leaving(site.Node) && !slices.Contains(stopping, site.Node) {
			out.Stuck = fmt.Sprintf("Pool %s is out of service, and cStor replaces no replica by itself. Repair the pool, or replace its node.", r.Site)
		}
	}
	return out
}

func (c *cluster) volumeName(v relocate.Volume) string {
	return "volume " + cmp.Or(c.claims[v.ID].Name, v.ID)
}
