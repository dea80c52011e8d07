package zfs

import (
	"fmt"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// inService reports whether the agent has seen the pool imported and Ready since the node last booted. The
// phase alone does not show that: it stays Imported through a reboot, and after an import that failed.
func (d *Driver) inService(p *pool) bool {
	earlierBoot := p.node != nil && p.Status.BootID != "" && p.Status.BootID != p.node.Status.NodeInfo.BootID
	return p.Status.Phase == v1alpha1.ZFSImported && p.ready() && !earlierBoot && !d.stale(p)
}

// stale is false for a dump, whose age is unknown.
func (d *Driver) stale(p *pool) bool {
	return p.Status.ObservedAt == nil || (p.Status.Stale(d.now()) && !d.api.Offline())
}

// stopFindings block a stop in place if nothing would import the pool afterwards. A pool that is out of
// service only gets a warning, because the stop may be its repair.
func (d *Driver) stopFindings(p *pool) []finding.Finding {
	subject := fmt.Sprintf("ZFSPool %s on node %s", p.Name, p.nodeName)
	switch {
	case p.handover != nil:
		return []finding.Finding{p.handoverStopBlocker(p.nodeName)}
	case p.Paused():
		return []finding.Finding{finding.Block(reasonPoolPaused, subject+": reconciling is off, so its agent would not import it after a reboot",
			"Remove its annotation "+v1alpha1.ZFSPausedAnnotation+".")}
	case !kubeapi.NodeReady(p.node):
		return nil
	case d.stale(p):
		return []finding.Finding{finding.Block(reasonStatusStale, subject+": its status is stale, so there may be no agent to import it after a reboot",
			"Check that `replank agent` runs on the node, and that ZFS answers there.")}
	case !p.ready():
		return []finding.Finding{finding.Warn(reasonPoolUnsettled, subject+" is not Ready"+p.notReadySuffix(), p.describeHint())}
	}
	return nil
}

func (p *pool) handoverStopBlocker(node string) finding.Finding {
	return finding.Block(reasonPoolUnsettled, fmt.Sprintf("ZFSPool %s on node %s: its handover from node %s has not ended", p.Name, node, p.nodeName),
		"Let its roll finish. If that is over, remove the annotation "+v1alpha1.ZFSHandoverAnnotation+", and finish the move by hand.")
}
