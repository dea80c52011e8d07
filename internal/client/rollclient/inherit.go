package rollclient

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/replank/replank/api/v1alpha1"
)

// Inherit merges the roll that a user asks for over the settings of a WorkerPool. An urgent roll does not
// wait for the WorkerPool's maintenance windows.
func Inherit(asked v1alpha1.NodeRollSpec, declared *v1alpha1.WorkerPool) v1alpha1.NodeRollSpec {
	base := declared.Spec.DeepCopy()
	if asked.Urgent() {
		base.Policy.Windows = nil
	}
	if asked.InPlace != nil {
		return inheritInPlace(asked, base)
	}
	asked.Policy = Merge(base.Policy, asked.Policy)
	// A node that the user names in --accept-data-loss is bound to its machine and volumes afresh. The
	// WorkerPool's own entries keep the bindings that they have.
	for _, loss := range declared.Status.AcceptedLosses {
		if !slices.Contains(asked.Overrides.AcceptDataLoss, loss.Entry) {
			asked.AcceptedLosses = append(asked.AcceptedLosses, loss)
		}
	}
	asked.Overrides = mergeOverrides(base.Overrides, asked.Overrides)
	// If the declared goal needs a migration, it would block the urgent replacement of a node within its
	// pool.
	migrationDue := declared.Status.Way == v1alpha1.WayMigrate && !meta.IsStatusConditionTrue(declared.Status.Conditions, v1alpha1.ConditionReady)
	if !asked.Urgent() || !migrationDue {
		asked.Goal = mergeGoal(base.Goal(), asked.Goal)
	}
	return asked
}

// inheritInPlace leaves out what only concerns new machines. A consent for a node is never inherited, since
// it has to be bound to the volumes that this roll's plan shows.
func inheritInPlace(asked v1alpha1.NodeRollSpec, base *v1alpha1.WorkerPoolSpec) v1alpha1.NodeRollSpec {
	policy := base.Policy
	policy.MaxSurge, policy.MaxNodeAge, policy.Probe = nil, nil, nil
	// A pool that surges may allow no node to be unavailable, which no in-place roll can keep to.
	if limit := policy.MaxUnavailable; limit != nil && strings.TrimRight(limit.String(), "0%") == "" {
		policy.MaxUnavailable = nil
	}
	asked.Policy = Merge(policy, asked.Policy)
	base.Overrides.AcceptDataLoss, base.Overrides.AcceptOutage = nil, nil
	asked.Overrides = mergeOverrides(base.Overrides, asked.Overrides)
	return asked
}

// mergeGoal merges one goal over another. It keeps dependent fields together: an image or a template belongs
// to one version, and a price applies only to spot machines.
func mergeGoal(base, over v1alpha1.Goal) v1alpha1.Goal {
	agrees := func(declared, asked string) bool { return asked == "" || asked == declared }
	if agrees(base.Version, over.Version) && agrees(base.Image, over.Image) && agrees(base.Template, over.Template) {
		over.Version, over.Image, over.Template = base.Version, base.Image, base.Template
	} else if over.Template == "" && base.Template == "" {
		// Asking for another image keeps the declared version.
		over.Version = cmp.Or(over.Version, base.Version)
	}
	over.MachineType = cmp.Or(over.MachineType, base.MachineType)
	if over.Capacity = cmp.Or(over.Capacity, base.Capacity); over.Capacity != v1alpha1.OnDemand {
		over.MaxPrice = cmp.Or(over.MaxPrice, base.MaxPrice)
	}
	return over
}

func mergeOverrides(o, more v1alpha1.Overrides) v1alpha1.Overrides {
	o.AllowPods = Union(o.AllowPods, more.AllowPods)
	o.AcceptDataLoss = Union(o.AcceptDataLoss, more.AcceptDataLoss)
	o.AcceptOutage = Union(o.AcceptOutage, more.AcceptOutage)
	o.DeleteEmptyDirData = o.DeleteEmptyDirData || more.DeleteEmptyDirData
	return o
}
