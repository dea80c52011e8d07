package guard

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
)

// This file tells from a Node whether it is being drained, and what for.

// removalTaint returns the name of the autoscaler that has tainted the node in order to remove it, or "".
func removalTaint(node *corev1.Node) string {
	for _, taint := range node.Spec.Taints {
		switch {
		case taint.Key == "karpenter.sh/disrupted", taint.Key == "karpenter.sh/disruption":
			return "Karpenter"
		case taint.Key == marks.ToBeDeletedTaint && !marks.Read(node).Ours.Has(marks.Unproxied):
			return "the cluster autoscaler"
		}
	}
	return ""
}

func beingDrained(node *corev1.Node) bool {
	return node.Spec.Unschedulable || node.DeletionTimestamp != nil || removalTaint(node) != ""
}

func guarded(node *corev1.Node) bool {
	_, marked := node.Annotations[v1alpha1.GuardedAnnotation]
	return marked
}

// surelyRemoved reports whether a drain is for a removal, whatever the node's annotation says. That may be left
// from an earlier reboot. Cluster API is not named here, since it drains as the cluster's administrator.
func surelyRemoved(node *corev1.Node, drainer string) bool {
	return removalTaint(node) != "" || node.DeletionTimestamp != nil || runsAs(drainer, "machine-api-controllers", "machine-controller-manager")
}

// forRemoval reports whether a drain must be taken to end with the loss of the node's disks.
func (o Options) forRemoval(node *corev1.Node, drainer string) bool {
	if surelyRemoved(node, drainer) {
		return true
	}
	if said, has := node.Annotations[v1alpha1.DrainAnnotation]; has {
		return said != v1alpha1.DrainForReboot
	}
	return !o.AssumeReboot && !runsAs(drainer, "kured", "system-upgrade", "system-upgrade-controller", "machine-config-controller",
		"flatcar-linux-update-agent", "fleetlock", "tuppr")
}

// neverDrains reports whether the user is a tool that evicts single pods, and cordons nothing.
func neverDrains(user string) bool {
	return runsAs(user, "descheduler", "descheduler-sa", "vpa-updater", "vertical-pod-autoscaler-updater")
}

// runsAs reports whether a user is a service account with one of the names, which a Helm release may have
// prefixed with its own.
func runsAs(user string, accounts ...string) bool {
	parts := strings.Split(user, ":")
	return len(parts) == 4 && parts[1] == "serviceaccount" &&
		slices.ContainsFunc(accounts, func(name string) bool { return parts[3] == name || strings.HasSuffix(parts[3], "-"+name) })
}
