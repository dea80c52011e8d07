package portworx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/relocate"
)

const (
	reasonMixedDrives          v1alpha1.Reason = "PortworxMixedDrives"
	reasonReplicationAtMaximum v1alpha1.Reason = "PortworxReplicationAtMaximum"
	reasonPlacementStrategy    v1alpha1.Reason = "PortworxPlacementStrategy"
	reasonAggregatedVolume     v1alpha1.Reason = "PortworxAggregatedVolume"
)

// reactionTime covers the minutes until Portworx replaces a KVDB member, and until the cloud detaches a
// deleted machine's drives.
const reactionTime = 10 * time.Minute

// copyRate, in bytes a second, is well below what cloud disks and networks deliver, because Portworx
// throttles a resync in favour of the volume's own I/O.
const copyRate = 10 << 20

func (c *cluster) Report(stopping []string) storage.Report {
	r := storage.Report{Members: map[string]storage.Member{}, ReactionTime: reactionTime, CopyRate: copyRate}
	for _, labels := range []map[string]string{{"name": "portworx"}, {"kvdb": "true"}} {
		r.Pods = append(r.Pods, storage.PodSelector{Namespace: c.cli.namespace, Labels: labels})
	}
	for name, mark := range c.Log.Nodes {
		r.Members[name] = storage.Member{Domain: name, MarkedMachine: mark.Machine, Evacuating: true}
	}
	for name, n := range c.nodesByName {
		r.Members[name] = c.member(n)
	}
	r.Volumes = append(r.Volumes, c.clusterQuorum())
	if c.kvdbSize > 0 {
		r.Volumes = append(r.Volumes, c.kvdbQuorum(stopping))
	}
	if c.drives == localDrives {
		r.JoinRemedy = "See `pxctl status` on the new node. If it is storageless, give it the drives that the StorageCluster's spec.storage names."
	}
	for _, id := range slices.Sorted(maps.Keys(c.volumes)) {
		c.addVolume(&r, c.volumes[id], stopping)
	}
	return r
}

func (c *cluster) member(n *node) storage.Member {
	site := c.Sites[n.ID]
	m := storage.Member{
		Domain: cmp.Or(site.Host.Domain, n.Name), Ready: site.Up && c.podReady[n.Name], SuccessorMustJoin: true,
		Accepts: c.Accepts(site), Free: site.Free, MarkedMachine: c.Log.Nodes[n.Name].Machine, Refusal: c.replacementBlocker(n),
		RefusesOnlyRemoval: true, NeedsHoldOff: c.needsHoldOff(n),
	}
	if c.drives == localDrives {
		m.WorkLeft, m.BytesLeft = c.WorkLeft(n.Name)
		m.Evacuating = c.Log.Leaving(n.Name) && c.Idle(n.Name)
		m.NeedsStop = c.mustMoveKVDB(n.ID) && n.Status != statusOffline
		if c.hasStorage.Has(n.ID) {
			m.DiskKinds = []string{"a storage pool"}
		}
		return m
	}
	m.Evacuating = true
	if c.hasStorage.Has(n.ID) {
		m.ForbidsSurge = "a node that starts before the old one has let go of its cloud drives makes new, empty ones"
	}
	return m
}

func (c *cluster) replacementBlocker(n *node) *finding.Finding {
	if c.drives == mixedDrives && c.hasStorage.Has(n.ID) {
		return new(finding.Block(reasonMixedDrives,
			fmt.Sprintf("the StorageCluster has both cloud and local drives, and replank cannot tell which node %s has", n.Name),
			"Replace this node with Portworx's own procedure."))
	}
	if c.drives != localDrives {
		return nil
	}
	for _, v := range c.Volumes {
		if c.AtMaxReplicas(v, n.Name) {
			return new(finding.Block(reasonReplicationAtMaximum,
				fmt.Sprintf("%s has %d replicas, which is all that Portworx allows, so none can be added before the one on node %s goes", c.volumeName(c.volumes[v.ID]), maxReplicas, n.Name),
				fmt.Sprintf("If two are enough during the roll, run `pxctl volume ha-update --repl 2 --node %s %s`, and raise it again afterwards.", n.ID, v.ID)))
		}
	}
	for _, v := range c.pxctlState.volumes {
		for _, set := range v.Sets {
			switch {
			case !slices.Contains(set.Nodes, n.ID):
			case v.hasRequiredPlacement():
				return new(finding.Block(reasonPlacementStrategy,
					fmt.Sprintf("%s has a replica on node %s and a VolumePlacementStrategy with a required rule, which a node that replank picks could break", c.volumeName(&v), n.Name),
					fmt.Sprintf("Let Portworx place another with `pxctl volume ha-update --repl %d %s`. Once that is whole, run `pxctl volume ha-update --repl %d --node %s %[2]s`.", v.Spec.HALevel+1, v.ID, v.Spec.HALevel, n.ID)))
			case len(v.Sets) > 1:
				return new(finding.Block(reasonAggregatedVolume,
					fmt.Sprintf("%s is aggregated and has a part on node %s, and replank moves no such volume", c.volumeName(&v), n.Name),
					"Move its replicas off the node with `pxctl volume ha-update`."))
			}
		}
	}
	return nil
}

// clusterQuorum reports the cluster's quorum as a volume with a copy for each node that has storage,
// even if pxctl does not list the node. The copies are Kept, because a vote is only absent until its
// node returns or is decommissioned. On cloud drives it passes to the machine that attaches them.
func (c *cluster) clusterQuorum() storage.Volume {
	q, voters := storage.Volume{Name: "the cluster's quorum", Votes: c.drives == localDrives}, 0
	for _, id := range sets.List(c.hasStorage) {
		if n := c.nodes[id]; n != nil && n.NonQuorumMember {
			continue
		}
		voters++
		name := c.Sites[id].Node
		if c.Log.Leaving(name) && !c.up(id) && !c.hosts[name].Ready {
			// This node will not return, but it counts towards the quorum's size until it is
			// decommissioned.
			continue
		}
		q.Copies = append(q.Copies, storage.Copy{Node: name, Healthy: c.up(id) && c.podReady[name], Fate: storage.Kept})
		switch _, exists := c.hosts[name]; {
		case exists:
		case c.drives == localDrives:
			q.Stuck = fmt.Sprintf("Portworx node %s has no machine. Move its replicas and run `pxctl cluster delete %[1]s`.", id)
		default:
			q.Stuck = fmt.Sprintf("The drives of Portworx node %s wait for a new machine in their zone. See `pxctl clouddrive list`.", id)
		}
	}
	q.Quorum = voters/2 + 1
	q.Want = max(len(q.Copies), q.Quorum)
	return q
}

func (c *cluster) addVolume(r *storage.Report, v *volume, stopping []string) {
	fate := storage.Moved
	if c.drives == cloudDrives {
		fate = storage.Kept
	}
	want := cmp.Or(c.Log.Moves[v.ID].Want, int(v.Spec.HALevel))
	for set := range v.Sets {
		out := storage.Volume{Name: c.volumeName(v), Want: want, Quorum: quorum(want), Size: int64(v.Usage)}
		out.Unused = v.detached() && (c.claimOf(v).Name == "" || c.unused[c.claimOf(v).Name])
		if len(v.Sets) > 1 {
			out.Name += fmt.Sprintf(" (set %d)", set)
		}
		replicas, unclear := v.replicas(set, c.up)
		// A set that needs a stopped node is not clean either. Its copies show that, and it is no alarm.
		stopped := slices.ContainsFunc(v.Sets[set].Nodes, func(id string) bool { return !c.up(id) && slices.Contains(stopping, c.Sites[id].Node) })
		if unclear && !stopped {
			r.Alarms = append(r.Alarms, storage.Alarm{
				Code: "VolumeNotClean", Message: fmt.Sprintf("%s is in state %q", out.Name, v.Runtime[set].State.RuntimeState),
			})
		}
		for _, replica := range replicas {
			out.Copies = append(out.Copies, storage.Copy{Node: c.Sites[replica.Site].Node, Healthy: replica.Healthy, Fate: fate})
		}
		out.OnePerDomain = c.OnePerDomain(relocate.Volume{ID: v.ID, Replicas: replicas})
		r.Volumes = append(r.Volumes, out)
	}
}

func (c *cluster) volumeName(v *volume) string {
	if claim := c.claimOf(v); claim.Name != "" {
		return "volume " + claim.Name
	}
	return fmt.Sprintf("volume %s (%s)", v.Locator.Name, v.ID)
}

func (c *cluster) claimOf(v *volume) relocate.Claim {
	return cmp.Or(c.claims[v.ID], c.claims[v.Locator.Name])
}
