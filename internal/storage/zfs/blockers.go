package zfs

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/zfs/localpv"
)

const (
	reasonPoolPaused       v1alpha1.Reason = "ZFSPoolPaused"
	reasonPoolUnsettled    v1alpha1.Reason = "ZFSPoolUnsettled"
	reasonPoolNotExported  v1alpha1.Reason = "ZFSPoolNotExported"
	reasonPoolNotCarried   v1alpha1.Reason = "ZFSPoolNotCarried"
	reasonStatusStale      v1alpha1.Reason = "ZFSStatusStale"
	reasonDisksNotRetained v1alpha1.Reason = "ZFSDisksNotRetained"
	reasonDisksUnconfirmed v1alpha1.Reason = "ZFSDisksUnconfirmed"
	reasonDisksNotKept     v1alpha1.Reason = "ZFSDisksNotKept"
	reasonNodeIDTooLate    v1alpha1.Reason = "ZFSNodeIDTooLate"
	reasonSpaceLow         v1alpha1.Reason = "ZFSSpaceLow"
	reasonDiskUnavailable  v1alpha1.Reason = "ZFSDiskUnavailable"
	reasonOffline          v1alpha1.Reason = "ZFSOffline"
	reasonMachineDeleted   v1alpha1.Reason = "MachineDeleted"
)

func (p *pool) blocker(reason v1alpha1.Reason, message, remedy string) *finding.Finding {
	return p.blockerOn(p.nodeName, reason, message, remedy)
}

func (p *pool) blockerOn(node string, reason v1alpha1.Reason, message, remedy string) *finding.Finding {
	return &finding.Finding{
		Severity: finding.Blocker, Reason: reason, Message: fmt.Sprintf("ZFSPool %s on node %s: %s", p.Name, node, message),
		Remedy: fmt.Sprintf("%s Or give the pool up with --accept-data-loss %s.", remedy, node), OffersDataLoss: true,
	}
}

func (p *pool) describeHint() string { return "See `kubectl describe zfspool " + p.Name + "`." }

// statusBlocker blocks the replacement of a node if the pool's status cannot be relied on.
func (d *Driver) statusBlocker(p *pool) *finding.Finding {
	switch {
	case p.Paused():
		return p.blocker(reasonPoolPaused, "reconciling is off", "Remove its annotation "+v1alpha1.ZFSPausedAnnotation+".")
	case p.neverImported():
		return p.blocker(reasonPoolUnsettled, "it is adopted and has never been imported, so what it holds is unknown", p.describeHint())
	case p.released() || p.forceImportAllowed():
		return nil
	case !kubeapi.NodeReady(p.node) && p.Spec.Disks == v1alpha1.ZFSRetained:
		return p.blocker(reasonPoolNotExported, "the node is dead, and cannot export it", fmt.Sprintf(
			"Revive the node, or consent to a forced import once its machine is deleted: `kubectl annotate zfspool %s %s=%s`.", p.Name, v1alpha1.ZFSForceImportAnnotation, p.nodeName))
	case d.stale(p):
		return p.blocker(reasonStatusStale, "its status is stale, so what it holds is unknown", "Check that `replank agent` runs on the node, and that ZFS answers there.")
	case p.Status.Health == "SUSPENDED":
		// The agent cannot list the volumes of such a pool.
		return p.blocker(reasonPoolUnsettled, "ZFS has suspended it, so what it holds is unknown", p.describeHint())
	}
	return nil
}

// handoverBlocker says why a pool cannot be handed over to a successor, or returns nil if it can.
func (d *Driver) handoverBlocker(p *pool, cloud keptDisks) *finding.Finding {
	switch {
	case p.handover != nil && (p.node == nil || p.handover.To != ""):
		// The machine is already gone, so blocking would protect nothing.
		return nil
	case p.Spec.Disks != v1alpha1.ZFSRetained || p.Spec.Attach == nil:
		return p.blocker(reasonDisksNotRetained, "its disks are not declared Retained", "Set disks: Retained, diskIDs and attach.")
	case p.node == nil:
		return p.blocker(reasonDisksUnconfirmed, "the Node is gone, so the cloud cannot be asked about its disks", "Move the pool by hand.")
	case p.handover != nil:
	case p.DeletionTimestamp != nil:
		return p.blocker(reasonPoolUnsettled, "it is being deleted", "Let that finish.")
	case p.WantedNode() != p.nodeName:
		return p.blocker(reasonPoolUnsettled, "it is moving to node "+p.WantedNode(), "Let that finish.")
	case !p.importedOn(p.nodeName) || len(p.Status.MissingVolumes) > 0:
		return p.blocker(reasonPoolUnsettled, "it is not imported with all its volumes", p.describeHint())
	case p.Status.ObservedGeneration != p.Generation && !p.forceImportAllowed():
		return p.blocker(reasonPoolUnsettled, "its agent has not yet seen the last edit", "Wait for that.")
	case !p.ready() && !p.forceImportAllowed():
		// A handover ends only when the pool is Ready on the successor.
		return p.blocker(reasonPoolUnsettled, "it is not Ready"+p.notReadySuffix(), p.describeHint())
	case meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ZFSLayoutPending):
		// While a layout change is pending, the pool may use disks that diskIDs does not name.
		return p.blocker(reasonPoolUnsettled, "its disks are not yet those of its spec", p.describeHint())
	case len(p.Status.Devices) > len(p.Spec.Devices()):
		return p.blocker(reasonDisksUnconfirmed, "it has disks that its spec does not name, such as a special vdev or a spare in use", "Move the pool by hand.")
	}
	if refusal := p.nodeAffinityBlocker(); refusal != nil {
		return refusal
	}
	for _, device := range p.Spec.Devices() {
		switch id := p.Spec.DiskIDs[device]; {
		case id == "":
			return p.blocker(reasonDisksUnconfirmed, "diskIDs has no id for "+device, "Add the cloud's id of that disk.")
		case d.api.Offline():
		case cloud.err != nil:
			return p.blocker(reasonDisksUnconfirmed, fmt.Sprintf("the cloud does not confirm that its disks outlive the machine: %v", cloud.err), "Fix that error.")
		case !cloud.keeps(id):
			return p.blocker(reasonDisksNotKept, fmt.Sprintf("disk %s is not among those that the cloud keeps when the machine is deleted, which are %q", id, cloud.ids),
				"Check the id, and turn off the disk's deletion with its machine.")
		}
	}
	return nil
}

// nodeAffinityBlocker blocks if a PersistentVolume's node affinity is not the node id label. Such a
// volume would not follow the label to the successor.
func (p *pool) nodeAffinityBlocker() *finding.Finding {
	for _, v := range p.volumes {
		if v.Key != localpv.NodeIDLabel || v.Value != p.nodeID() {
			return p.blocker(reasonNodeIDTooLate,
				fmt.Sprintf("PersistentVolume %s is not tied to the node's label %s=%s, which has to be older than the volumes", v.pv.Name, localpv.NodeIDLabel, p.nodeID()),
				"Label the node, restart its ZFS LocalPV pod, and copy the data to a new PersistentVolumeClaim.")
		}
	}
	return nil
}
