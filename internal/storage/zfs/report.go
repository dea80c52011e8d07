package zfs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/zfs/localpv"
)

// Read implements storage.Driver. It reports what the node agents have written in the ZFSPools'
// statuses.
func (d *Driver) Read(ctx context.Context, stopping []string) (storage.Report, error) {
	c, err := d.load(ctx)
	if err != nil {
		return storage.Report{}, err
	}
	answers := d.readKeptDisks(ctx, c.pools, stopping)
	report := storage.Report{Members: map[string]storage.Member{}}
	claimed := map[string]bool{}
	for _, p := range c.pools {
		d.addPool(&report, p, answers[p.nodeName])
		for _, v := range p.volumes {
			claimed[v.pv.Name] = true
		}
	}
	for _, p := range c.pools {
		c.blockSuccessor(&report, p)
	}
	if d.api.Offline() && len(c.pools) > 0 {
		report.Findings = append(report.Findings, finding.NotChecked(reasonOffline,
			"whether the ZFS pools' statuses are current, and whether the cloud keeps the disks of those that are Retained", ""))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.claimed = claimed
	return report, nil
}

func (d *Driver) addPool(report *storage.Report, p *pool, cloud keptDisks) {
	member, known := report.Members[p.nodeName]
	if !known {
		// Each node is its own failure domain, so that pools are handed over one node at a time. A
		// pool's workloads are down during its handover, and a broken attach Job would fail for every
		// node in flight.
		member = storage.Member{Domain: p.nodeName, Ready: true, Evacuating: true}
	}
	member.Ready = member.Ready && d.inService(p)
	member.RefusesOnlyRemoval, member.StopFindings = true, append(member.StopFindings, d.stopFindings(p)...)
	if p.Status.BootID == "" && p.node != nil && p.node.Status.NodeInfo.BootID != "" {
		// An older agent records no boot id, so only its age shows that a status is from before a reboot.
		report.NoticeTime = v1alpha1.ZFSStaleAfter
	}
	if p.handover != nil {
		member.MarkedMachine = p.handover.Machine
	}
	statusBlocker, handoverBlocker := d.statusBlocker(p), d.handoverBlocker(p, cloud)
	hasVolumes := len(p.volumes)+len(p.Status.Volumes) > 0
	switch retained := p.Spec.Disks == v1alpha1.ZFSRetained; {
	case p.handover != nil || (retained && (hasVolumes || handoverBlocker == nil)):
		member.DisksReleased = p.released() && (member.DisksReleased || !member.NeedsHandover)
		member.NeedsHandover, member.HandoverWait, member.Refusal = true, cmp.Or(member.HandoverWait, p.handoverWait()), cmp.Or(member.Refusal, statusBlocker, handoverBlocker)
		report.Volumes = append(report.Volumes, storage.Volume{
			Name: "ZFSPool " + p.Name, Want: 1, Copies: []storage.Copy{{Node: p.nodeName, Healthy: p.importedOn(p.nodeName), Fate: storage.Kept}},
			Local: !slices.ContainsFunc(p.volumes, func(v volume) bool { return v.exported }),
		})
		report.Findings = append(report.Findings, p.warnings()...)
	case hasVolumes:
		member.Refusal = cmp.Or(member.Refusal, statusBlocker)
		report.Volumes = append(report.Volumes, p.strandedVolumes()...)
	default:
		// The pool has no data to lose, but the successor has to replace its capacity.
		member.Refusal, member.SuccessorMustJoin = cmp.Or(member.Refusal, statusBlocker), true
		report.JoinRemedy = "Declare a ZFSPool for the new node as it joins, and delete the old node's once its machine is gone."
		report.Findings = append(report.Findings, finding.Warn(reasonPoolNotCarried,
			fmt.Sprintf("ZFSPool %s has no volumes, and goes with node %s. The roll waits until its successor has a pool", p.Name, p.nodeName),
			report.JoinRemedy+" To do without it, delete it before the roll."))
	}
	report.Members[p.nodeName] = member
}

// blockSuccessor blocks the replacement of each node that may hold a pool whose handover has not ended,
// as after a skip or an abort. The roll that runs the handover is not affected: it does not replace the
// successor.
func (c *cluster) blockSuccessor(report *storage.Report, p *pool) {
	if p.handover == nil || p.handover.To == "" {
		return
	}
	for _, name := range []string{p.handover.To, p.Status.Node, p.WantedNode()} {
		if c.nodes[name] == nil {
			continue
		}
		member, known := report.Members[name]
		if !known {
			member = storage.Member{Domain: name, Ready: p.importedOn(name), Evacuating: true}
		}
		member.Refusal = p.blockerOn(name, reasonPoolUnsettled, "its handover from node "+p.nodeName+" has not ended",
			"Let its roll finish. If that is over, remove the annotation "+v1alpha1.ZFSHandoverAnnotation+", and finish the move by hand.")
		member.RefusesOnlyRemoval, member.StopFindings = true, append(member.StopFindings, p.handoverStopBlocker(name))
		report.Members[name] = member
	}
}

func (p *pool) zone() string {
	switch {
	case p.handover != nil:
		return p.handover.Zone
	case p.node != nil:
		return p.node.Labels[corev1.LabelTopologyZone]
	}
	return ""
}

// strandedVolumes returns the volumes of a pool whose disks are deleted with its machine.
func (p *pool) strandedVolumes() []storage.Volume {
	where := fmt.Sprintf(" (in ZFSPool %s, which lacks disks: Retained)", p.Name)
	copies := []storage.Copy{{Node: p.nodeName, Healthy: true, Fate: storage.Stranded}}
	var volumes []storage.Volume
	for _, v := range p.volumes {
		stranded := storage.Volume{Name: "volume " + v.pv.Name + where, Want: 1, Quorum: 1, Local: !v.exported, Size: v.pv.Spec.Capacity.Storage().Value(), Copies: copies}
		if claim := v.pv.Spec.ClaimRef; claim != nil && v.pv.Status.Phase != corev1.VolumeReleased {
			stranded.PVC = types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
			stranded.Name = "volume " + stranded.PVC.String() + where
		}
		volumes = append(volumes, stranded)
	}
	for _, dataset := range p.Status.Volumes {
		// Skip the datasets of the PersistentVolumes above, and their parents, which hold no data
		// themselves. The agent lists the pool's root only if the root holds data.
		if dataset == p.Spec.PoolName || !slices.ContainsFunc(p.volumes, func(v volume) bool { return strings.HasPrefix(v.Dataset+"/", dataset+"/") }) {
			volumes = append(volumes, storage.Volume{Name: "dataset " + dataset + where, Want: 1, Quorum: 1, Local: true, Copies: copies})
		}
	}
	return volumes
}

// warnings returns the problems that do not block a handover, but are better fixed before it.
func (p *pool) warnings() []finding.Finding {
	var warnings []finding.Finding
	warnIf := func(condition string, reason v1alpha1.Reason) {
		if c := meta.FindStatusCondition(p.Status.Conditions, condition); c != nil && c.Status == metav1.ConditionTrue {
			warnings = append(warnings, finding.Warn(reason, "ZFSPool "+p.Name+": "+c.Message, ""))
		}
	}
	warnIf(v1alpha1.ZFSSpaceLow, reasonSpaceLow)
	warnIf(v1alpha1.ZFSDiskUnavailable, reasonDiskUnavailable)
	return warnings
}

// handoverWait says what the pool's handover is waiting for.
func (p *pool) handoverWait() string {
	var text string
	switch h := p.handover; {
	case h == nil:
		return fmt.Sprintf("asking node %s to export ZFSPool %s", p.nodeName, p.Name)
	case h.Step == v1alpha1.ZFSHandoverReturn:
		text = fmt.Sprintf("node %s has not imported ZFSPool %s again", p.nodeName, p.Name)
	case h.Step == v1alpha1.ZFSHandoverExport && !p.released():
		text = fmt.Sprintf("node %s has not exported ZFSPool %s", p.Status.Node, p.Name)
	case h.To == "":
		return fmt.Sprintf("ZFSPool %s is ready to be carried to a successor", p.Name)
	case h.Step == v1alpha1.ZFSHandoverExport:
		return fmt.Sprintf("the disks of ZFSPool %s are not attached to node %s", p.Name, h.To)
	case p.awaitsDisks():
		return fmt.Sprintf("the disks of ZFSPool %s are not attached to node %s, though its Job succeeded", p.Name, h.To)
	case p.Status.Node != h.To:
		return fmt.Sprintf("no agent on node %s has taken ZFSPool %s", h.To, p.Name)
	case p.readyOnSuccessor():
		return fmt.Sprintf("pointing the volumes of ZFSPool %s at node %s", p.Name, h.To)
	case p.importedOn(h.To) && meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ZFSStalled):
		return fmt.Sprintf("ZFSPool %s is imported on node %s, and not Ready%s. Fix it, or to use it as it is, %s", p.Name, h.To, p.notReadySuffix(), p.manualSteps())
	default:
		text = fmt.Sprintf("ZFSPool %s is not in service on node %s", p.Name, h.To)
	}
	return text + p.notReadySuffix()
}

// notReadySuffix returns the agent's reason why the pool is not Ready, in parentheses, or "".
func (p *pool) notReadySuffix() string {
	if ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ZFSReady); ready != nil && ready.Status != metav1.ConditionTrue {
		return " (" + ready.Message + ")"
	}
	return ""
}

// manualSteps tells a person how to end the handover of a pool that is already imported.
func (p *pool) manualSteps() string {
	end := fmt.Sprintf("run `kubectl annotate zfspool %s %s-`", p.Name, v1alpha1.ZFSHandoverAnnotation)
	if h := p.handover; h.NodeID != "" {
		return fmt.Sprintf("run `kubectl label --overwrite node %s %s=%s`, restart that node's ZFS LocalPV pod, and %s", h.To, localpv.NodeIDLabel, h.NodeID, end)
	}
	return end
}
