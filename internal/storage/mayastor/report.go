package mayastor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
)

const (
	reasonPoolsNotReplaced v1alpha1.Reason = "MayastorPoolsAreNotReplaced"
	reasonSnapshots        v1alpha1.Reason = "MayastorSnapshots"
)

// reactionTime covers the ten minutes for which Mayastor waits for an offline replica to return.
const reactionTime = 15 * time.Minute

const joinRemedy = "Make a DiskPool for each new node as it joins, and see that its io-engine pod runs."

// noticeTime covers the 30 s at which the core agent polls the nodes, and the 30 s at which its idle
// reconciler runs. Until then a rebooted replica may still show as an Online child.
const noticeTime = time.Minute

func (c *cluster) Report(stopping []string) storage.Report {
	r := storage.Report{Members: map[string]storage.Member{}, ReactionTime: reactionTime, NoticeTime: noticeTime, JoinRemedy: joinRemedy}
	r.Findings = append(r.Findings, finding.Warn(reasonPoolsNotReplaced,
		"a new node has no Mayastor pool until a DiskPool names its disk, so the roll waits for one on each successor of a node with a pool", joinRemedy))
	// The chart's CSI controllers keep only a socket in their emptyDir, so evicting them needs no
	// consent.
	for _, app := range []string{"csi-controller", "openebs-lvm-controller", "openebs-zfs-controller"} {
		r.Pods = append(r.Pods, storage.PodSelector{Namespace: c.rest.namespace, Labels: map[string]string{"app": app}})
	}
	for _, app := range []string{"api-rest", "agent-core", "csi-controller"} {
		r.MovablePods = append(r.MovablePods, storage.PodSelector{Namespace: c.rest.namespace, Labels: map[string]string{"app": app}})
	}
	for name := range c.nodes {
		_, exists := c.hosts[name]
		if m := c.member(name); exists || m.MarkedMachine != "" || m.WorkLeft > 0 {
			r.Members[name] = m
		}
	}
	for _, v := range c.volumes {
		r.Volumes = append(r.Volumes, c.reportVolume(v, stopping))
	}
	return r
}

func (c *cluster) member(name string) storage.Member {
	_, poolOnline := c.free[name]
	m := storage.Member{
		Domain: cmp.Or(c.hosts[name].Domain, name), Ready: c.online(name), SuccessorMustJoin: c.hasPool[name], NoDisks: !poolOnline,
		Accepts: c.accepts(name), Free: c.free[name], MarkedMachine: c.log.Nodes[name].Machine,
		Evacuating: c.log.Leaving(name) && c.idle(name), RefusesOnlyRemoval: true, NeedsHoldOff: c.needsHoldOff(name),
	}
	m.WorkLeft, m.BytesLeft = c.workLeft(name)
	if m.Accepts {
		m.Pull = m.Free
	}
	for _, v := range c.volumes {
		if v.Spec.Snapshots > 0 && v.on(name) {
			m.Refusal = new(finding.Block(reasonSnapshots,
				fmt.Sprintf("%s has snapshots on node %s, and a rebuild does not copy them", c.volumeName(v), name),
				"Back up what you need of the snapshots, and delete them."))
		}
	}
	return m
}

func (c *cluster) reportVolume(v *volume, stopping []string) storage.Volume {
	m, moving := c.log.Moves[v.Spec.UUID]
	out := storage.Volume{Name: c.volumeName(v), Want: cmp.Or(m.Want, v.Spec.Replicas), Quorum: 1, Size: v.Spec.Size}
	claim := c.claims[v.Spec.UUID]
	out.Unused = v.Spec.Target == nil && (claim.Name == "" || c.unused[claim.Name])
	healthy := c.healthyReplicas(v)
	for _, id := range slices.Sorted(maps.Keys(v.State.Replicas)) {
		out.Copies = append(out.Copies, storage.Copy{Node: v.State.Replicas[id].Node, Healthy: slices.Contains(healthy, id), Fate: storage.Moved})
	}
	switch {
	case len(healthy) >= out.Want:
	case slices.ContainsFunc(stopping, func(name string) bool { return v.on(name) && !c.log.Leaving(name) }):
		// The replica returns with its node.
	case !v.Spec.Policy.SelfHeal:
		out.Stuck = "Its policy has self_heal off, so Mayastor replaces no replica. Bring the replica's node back."
	case v.Spec.Target == nil && !moving:
		out.Stuck = "Mayastor rebuilds only volumes that are attached. Run a pod that uses it."
	}
	return out
}

func (c *cluster) volumeName(v *volume) string {
	return "volume " + cmp.Or(c.claims[v.Spec.UUID].Name, v.Spec.UUID)
}
