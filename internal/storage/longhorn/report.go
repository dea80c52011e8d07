package longhorn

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
)

const (
	// workPerCopy is what a replica or backing image adds to Member.WorkLeft. It is 100 so that a
	// rebuild's percentage can be subtracted.
	workPerCopy = 100
	// noticeTime is the time allowed for Longhorn to see that a node is down and to attach a volume,
	// before its replica-replenishment-wait-interval begins.
	noticeTime = 5 * time.Minute

	rebuildLimit = "concurrent-replica-rebuild-per-node-limit"
	fastRebuild  = "fast-replica-rebuild-enabled"
)

const (
	reasonDiskMissing        v1alpha1.Reason = "LonghornDiskMissing"
	reasonEngineRunning      v1alpha1.Reason = "LonghornEngineRunning"
	reasonLayoutUnsupported  v1alpha1.Reason = "LonghornLayoutUnsupported"
	reasonRebuildingDisabled v1alpha1.Reason = "LonghornRebuildingDisabled"
	reasonSettingsMissing    v1alpha1.Reason = "LonghornSettingsMissing"
)

func (c *cluster) report() storage.Report {
	report := storage.Report{
		Members:      map[string]storage.Member{},
		Pods:         []storage.PodSelector{{Namespace: c.namespace}},
		MovablePods:  c.movablePods(),
		ReactionTime: noticeTime + c.replenishmentWait(),
		Findings:     c.findings(), JoinRemedy: "Longhorn's instance manager must run on the node. " + joinRemedy,
	}
	classes := c.classes()
	for name, volumes := range c.volumesByNode() {
		report.Members[name] = c.addStop(c.member(name, volumes, classes), name, volumes)
	}
	for _, v := range c.volumes {
		if name, blocker := v.engineBlocker(); blocker != nil && c.up(name) {
			m := report.Members[name]
			m.DrainBlockers = append(m.DrainBlockers, *blocker)
			report.Members[name] = m
		}
		switch {
		case !v.replicated():
			c.refuseDiskNodes(report.Members, v)
		case !v.neverWritten():
			report.Volumes = append(report.Volumes, v.report())
		}
	}
	return report
}

// replenishmentWait ignores a hold-off, which the evacuation of a dead node lifts.
func (c *cluster) replenishmentWait() time.Duration {
	if c.replenishment == nil {
		return 10 * time.Minute
	}
	return time.Duration(c.replenishment.original()) * time.Second
}

// volumesByNode returns the volumes that have a replica on each node, or a mark for it. Every Longhorn
// node has an entry, even if it has no volume, and so has every node that is held off.
func (c *cluster) volumesByNode() map[string][]*volumeState {
	byNode := map[string][]*volumeState{}
	for name := range c.nodes {
		byNode[name] = nil
	}
	for name := range c.held {
		byNode[name] = nil
	}
	for _, v := range c.volumes {
		names := sets.KeySet(v.mark.Machines)
		for _, r := range v.replicas {
			names.Insert(r.Spec.Node)
		}
		for name := range names {
			byNode[name] = append(byNode[name], v)
		}
	}
	return byNode
}

func (c *cluster) member(name string, volumes []*volumeState, classes map[string]class) storage.Member {
	m := storage.Member{Domain: name, Ready: c.up(name), Evacuating: true, MarkedMachine: c.marks[name].Machine}
	if n := c.nodes[name]; n != nil {
		m.Domain = cmp.Or(n.Status.Zone, name)
		m.SuccessorMustJoin = len(n.Spec.Disks) > 0
		m.Disks = c.schedulableDisks(n, classes)
		m.Accepts = len(m.Disks) > 0
		for _, disk := range m.Disks {
			m.Pull += disk.Free
		}
		// Longhorn gives a node no replica until its instance manager runs, which may be minutes after the node is
		// Ready. An eviction that began earlier would fill the nodes that are yet to go.
		m.NoDisks = (c.idleNodes[name] && len(volumes) == 0) || !slices.ContainsFunc(slices.Collect(maps.Values(n.Status.Disks)), func(d diskStatus) bool { return d.Conditions.ready() })
		m.DiskKinds = c.diskKinds(slices.Collect(maps.Values(n.Spec.Disks)), n.Spec.Tags)
		m.SuccessorWarnings = c.successorWarnings(name, m.DiskKinds)
		m.DeletionRefusal = c.lastImageCopy(n)
		m.WorkLeft = c.workLeftOnDisks(n)
		m.Evacuating = m.MarkedMachine != "" && n.evicting()
	}
	for _, v := range volumes {
		left := v.workLeft(name)
		m.WorkLeft, m.BytesLeft = m.WorkLeft+left, m.BytesLeft+v.Status.ActualSize*left/workPerCopy
		m.MarkedMachine = cmp.Or(m.MarkedMachine, v.mark.Machines[name])
		if !m.Ready && v.needsRebuilding(name) {
			m.Evacuating = false
		}
	}
	return m
}

func (n *node) evicting() bool { return n.Spec.EvictionRequested && !n.Spec.AllowScheduling }

// workLeftOnDisks measures the backing images on a node, and the replicas that are listed only in its
// disks' status. It skips a node or disk that is down, because Longhorn does not update that status.
func (c *cluster) workLeftOnDisks(n *node) int64 {
	var left int64
	for _, disk := range n.Status.Disks {
		if c.up(n.Name) && disk.Conditions.ready() {
			left += workPerCopy * int64(c.imagesOn(disk)+c.unknownReplicas(disk))
		}
	}
	return left
}

func (c *cluster) unknownReplicas(disk diskStatus) int {
	n := 0
	for name := range disk.Replicas {
		if c.replicas[name] == nil {
			n++
		}
	}
	return n
}

// refuseDiskNodes refuses every node that has a disk, since any of them may hold a part of the volume.
func (c *cluster) refuseDiskNodes(members map[string]storage.Member, v *volumeState) {
	for name, n := range c.nodes {
		m := members[name]
		if len(n.Spec.Disks) == 0 || m.Refusal != nil {
			continue
		}
		m.Refusal = new(finding.Block(reasonLayoutUnsupported,
			fmt.Sprintf("%s may hold a part of %s, and replank cannot judge Longhorn's %s layout", name, v.describe(), v.Spec.DataLayout.Type),
			fmt.Sprintf("Copy the data to a replicated volume and delete this one, or evict the node in Longhorn yourself and pass --accept-data-loss %s.", name)))
		m.Refusal.OffersDataLoss = true
		members[name] = m
	}
}

func (c *cluster) rebuildingDisabled() bool { return c.settings[rebuildLimit] == "0" }

func (c *cluster) findings() []finding.Finding {
	var findings []finding.Finding
	if c.settings == nil {
		findings = append(findings, finding.NotChecked(reasonSettingsMissing,
			"the dump has no Longhorn settings, so free space, zone anti-affinity and node-drain-policy were checked against Longhorn's defaults",
			"Add settings.longhorn.io to the dump."))
	}
	if c.rebuildingDisabled() && len(c.volumes) > 0 {
		findings = append(findings, finding.Block(reasonRebuildingDisabled,
			"Longhorn's setting "+rebuildLimit+" is 0, so no replica can move", "Raise the setting. Longhorn's default is 5."))
	}
	return findings
}
