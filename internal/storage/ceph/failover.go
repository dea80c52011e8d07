package ceph

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// Rook, from 1.10, skips its health check of the monitors, and so replaces none, while the Deployment of any
// has this label. Raising the timeout in the CephCluster instead would restart all of Rook's controllers, and
// be reverted by whatever applies that object. Rook ignores the label's value, which says whose label it is.
const (
	skipLabel  = "ceph.rook.io/do-not-reconcile"
	skipByUs   = "replank"
	monsBudget = "rook-ceph-mon-pdb"
)

// skipped reports whether the monitor has skipLabel, from anybody.
func (m monitor) skipped() bool {
	if m.deployment == nil {
		return false
	}
	_, has := m.deployment.Labels[skipLabel]
	return has
}

func (m monitor) skippedByUs() bool {
	return m.deployment != nil && m.deployment.Labels[skipLabel] == skipByUs
}

// monitorsToHold returns a node's monitors that Rook could replace.
func (c *cluster) monitorsToHold(node string) []monitor {
	return slices.DeleteFunc(slices.Clone(c.mons), func(m monitor) bool { return m.node != node || !m.listed || m.deployment == nil })
}

// readMonitorBudget finds out whether Rook has closed the monitors' PodDisruptionBudget.
func (k *rook) readMonitorBudget(ctx context.Context, api *kubeapi.API, namespace string) error {
	budgets, err := kubeapi.List[policyv1.PodDisruptionBudget](ctx, api, policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), client.InNamespace(namespace))
	k.monitorBudgetClosed = slices.ContainsFunc(budgets, func(b policyv1.PodDisruptionBudget) bool {
		return b.Name == monsBudget && b.Spec.MaxUnavailable != nil && b.Spec.MaxUnavailable.String() == "0"
	})
	return err
}

// monitorBudgetStale reports whether the monitors' PodDisruptionBudget is closed only until Rook's next health
// check. Rook closes it when its operator starts while a monitor is down. Suspending the check before it has
// opened the budget again would leave the next monitor impossible to evict.
func (c *cluster) monitorBudgetStale() bool {
	spec := &c.object.Spec
	return c.monitorBudgetClosed && spec.DisruptionManagement.ManagePodBudgets && !spec.HealthCheck.DaemonHealth.Mon.Disabled &&
		!slices.ContainsFunc(c.mons, func(m monitor) bool { return !c.live(m) || (m.skipped() && !m.skippedByUs()) })
}

// suspendFailover keeps Rook from replacing these monitors. While the budget is stale, it instead lets Rook's
// check run. All monitors are in quorum then, so that check replaces none.
func (c *cluster) suspendFailover(ctx context.Context, mons []monitor) error {
	if len(mons) > 0 && c.monitorBudgetStale() {
		return c.resumeFailover(ctx, c.mons)
	}
	return each(mons, func(m monitor) error {
		if m.skipped() {
			return nil
		}
		return c.labelMonitor(ctx, m, new(skipByUs))
	})
}

func (c *cluster) resumeFailover(ctx context.Context, mons []monitor) error {
	return each(mons, func(m monitor) error {
		if !m.skippedByUs() {
			return nil
		}
		return c.labelMonitor(ctx, m, nil)
	})
}

// labelMonitor sets skipLabel, or removes it if value is nil. The pod's template stays, so nothing restarts.
// The write fails if the Deployment has changed, so that it cannot replace a label that somebody has just set.
func (c *cluster) labelMonitor(ctx context.Context, m monitor, value *string) error {
	return client.IgnoreNotFound(c.api.Patch(ctx, deploymentKind(), client.ObjectKeyFromObject(m.deployment), map[string]any{
		"metadata": map[string]any{"resourceVersion": m.deployment.ResourceVersion, "labels": map[string]*string{skipLabel: value}},
	}))
}
