package access

import (
	"cmp"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

// ForRoll returns the permissions needed to create a roll and to run its controller
// under the given Lease. Storage drivers and cloud providers need more, and state those themselves.
func ForRoll(lease client.ObjectKey, policy v1alpha1.RollPolicy) []Permission {
	follow := []string{"list", "watch"}
	needs := []Permission{
		{Resource: "nodes", Verbs: []string{"get", "list", "watch", "patch", "delete"}},
		{Resource: "pods", Verbs: follow},
		{Resource: "pods", Subresource: "eviction", Verbs: []string{"create"}},
		{Resource: "persistentvolumes", Verbs: follow},
		{Group: "events.k8s.io", Resource: "events", Namespace: "default", Verbs: []string{"create", "patch"}},
		{Group: "policy", Resource: "poddisruptionbudgets", Verbs: follow},
		{Group: "apps", Resource: "daemonsets", Verbs: follow},
		{Group: "apps", Resource: "deployments", Verbs: follow},
		{Group: "apps", Resource: "replicasets", Verbs: follow},
		{Group: "apps", Resource: "statefulsets", Verbs: follow},
		{Group: "batch", Resource: "jobs", Verbs: follow},
		{Resource: "services", Verbs: follow},
		{Group: "admissionregistration.k8s.io", Resource: "validatingwebhookconfigurations", Verbs: follow},
		{Group: "autoscaling", Resource: "horizontalpodautoscalers", Verbs: follow},
		{Group: "storage.k8s.io", Resource: "volumeattachments", Verbs: follow},
		{Group: "storage.k8s.io", Resource: "csidrivers", Verbs: []string{"list"}},
		{Group: v1alpha1.Group, Resource: "noderolls", Verbs: []string{"get", "list", "watch", "create", "patch"}},
		{Group: v1alpha1.Group, Resource: "noderolls", Subresource: "status", Verbs: []string{"update"}},
		{Group: v1alpha1.Group, Resource: "nodereplacements", Verbs: []string{"get", "list", "watch", "create", "patch"}},
		{Group: v1alpha1.Group, Resource: "nodereplacements", Subresource: "status", Verbs: []string{"update"}},
		{Group: "coordination.k8s.io", Resource: "leases", Namespace: lease.Namespace, Name: lease.Name, Verbs: []string{"get", "create", "update"}},
	}
	return append(needs, policyNeeds(policy)...)
}

// ForFollowing returns the permissions needed to create and follow a roll whose controller runs in another process.
func ForFollowing(lease client.ObjectKey) []Permission {
	return []Permission{
		{Group: v1alpha1.Group, Resource: "noderolls", Verbs: []string{"get", "list", "watch", "create", "patch"}},
		{Group: v1alpha1.Group, Resource: "nodereplacements", Verbs: []string{"list", "watch"}},
		{Group: "coordination.k8s.io", Resource: "leases", Namespace: lease.Namespace, Name: lease.Name, Verbs: []string{"get"}},
	}
}

// ForHolds returns the further permissions needed to create, follow and release NodeHolds, and if controller is
// set, to run their controller.
func ForHolds(controller bool) []Permission {
	needs := []Permission{{Group: v1alpha1.Group, Resource: "nodeholds", Verbs: []string{"get", "list", "watch", "create", "patch", "delete"}}}
	if controller {
		needs = append(needs, Permission{Group: v1alpha1.Group, Resource: "nodeholds", Subresource: "status", Verbs: []string{"update"}})
	}
	return needs
}

// ForNodePods returns the permission needed for the pods that reboot a node, run a job on it, or ask whether it
// needs a reboot. An empty namespace is the default one.
func ForNodePods(namespace string) Permission {
	return Permission{Resource: "pods", Namespace: cmp.Or(namespace, v1alpha1.DefaultTaskNamespace), Verbs: []string{"get", "create", "delete"}}
}

// policyNeeds returns the permissions for the policy's checks, probe and replicated PVCs.
// It omits the reads of object checks: without permission, such a check fails with
// the API server's own error before the first drain.
func policyNeeds(policy v1alpha1.RollPolicy) []Permission {
	var needs []Permission
	jobs := func(namespace string) {
		needs = append(needs, Permission{Group: "batch", Resource: "jobs", Namespace: namespace, Verbs: []string{"get", "create", "delete"}})
	}
	for _, check := range policy.Checks {
		if check.Job != nil {
			jobs(check.Job.Namespace)
		}
	}
	for _, declared := range policy.ReplicatedClaims {
		needs = append(needs, Permission{Resource: "persistentvolumeclaims", Namespace: declared.Namespace, Verbs: []string{"get", "delete"}})
	}
	if probe := policy.Probe; probe != nil {
		namespace := cmp.Or(probe.Namespace, "default")
		jobs(namespace)
		needs = append(needs, Permission{Resource: "persistentvolumeclaims", Namespace: namespace, Verbs: []string{"create", "delete"}})
	}
	return needs
}

// ForCRD returns the permission needed to install or upgrade one CRD.
func ForCRD(crd string, missing bool) Permission {
	need := Permission{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Name: crd, Verbs: []string{"patch"}}
	if missing {
		need.Verbs = append(need.Verbs, "create")
	}
	return need
}
