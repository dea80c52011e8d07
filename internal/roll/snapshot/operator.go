package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/api/v1alpha1"
)

// An Operator is a Kubernetes operator that is known to move its own pods, either off a cordoned node
// or when it sees an attempt to evict one.
type Operator string

const (
	// CloudNativePG switches over when the primary's node is cordoned.
	CloudNativePG Operator = "CloudNativePG"
	// Strimzi restarts a pod when its Drain Cleaner sees an eviction.
	Strimzi Operator = "Strimzi"
	// KubeVirt migrates a virtual machine when its webhook sees an eviction.
	KubeVirt Operator = "KubeVirt"
)

const cnpgCluster = "cnpg.io/cluster"

func operatorOf(labels labels.Set, owner Workload) Operator {
	switch {
	case labels[cnpgCluster] != "":
		return CloudNativePG
	case labels["strimzi.io/cluster"] != "", owner.Kind == "StrimziPodSet":
		return Strimzi
	case labels["kubevirt.io"] == "virt-launcher", owner.Kind == "VirtualMachineInstance":
		return KubeVirt
	}
	return ""
}

// isOperatorsScratch reports whether a volume is an operator's scratch space. Strimzi has no case
// here: its scratch volumes are in memory, and its emptyDir on disk holds a broker's log.
func (p *Pod) isOperatorsScratch(v *corev1.Volume) bool {
	switch {
	case p.Operator == KubeVirt:
		// These volumes hold what a live migration copies, or what KubeVirt discards whenever the VM
		// stops.
		return v.EmptyDir != nil
	case p.Operator == CloudNativePG, p.Labels["app.kubernetes.io/name"] == "cloudnative-pg":
		return v.Name == "scratch-data" || v.Name == "plugins"
	}
	return v.Name == "profile-data" && p.Labels["kubevirt.io"] != ""
}

// databaseOf returns the CloudNativePG cluster of which the pod is an instance. The cluster's poolers
// and Jobs have the same label, but are not instances.
func databaseOf(p *Pod) (cluster Workload, isInstance bool) {
	if p.Operator != CloudNativePG || p.RunsToCompletion || p.Labels["cnpg.io/poolerName"] != "" {
		return Workload{}, false
	}
	return Workload{Namespace: p.Namespace, Name: p.Labels[cnpgCluster]}, true
}

// OtherInstances returns the other instances of the pod's CloudNativePG cluster, sorted by name.
func (s *Snapshot) OtherInstances(p *Pod) []*Pod {
	cluster, _ := databaseOf(p)
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(s.databaseInstances[cluster]), comparePods), func(other *Pod) bool { return other == p })
}

// putWebhooks records the webhooks whose rules match only evictions. Policy engines match evictions
// too, among many other resources, but they move no pods.
func (s *Snapshot) putWebhooks(config *admissionv1.ValidatingWebhookConfiguration) {
	delete(s.evictionHooks, config.Name)
	if config.Name == v1alpha1.GuardWebhook {
		return
	}
	for _, hook := range config.Webhooks {
		other := func(rule admissionv1.RuleWithOperations) bool {
			return !slices.Equal(rule.Resources, []string{"pods/eviction"})
		}
		if len(hook.Rules) > 0 && !slices.ContainsFunc(hook.Rules, other) {
			// The API server defaults a missing namespace selector to all namespaces.
			namespaces := Selector(cmp.Or(hook.NamespaceSelector, &metav1.LabelSelector{}))
			s.evictionHooks[config.Name] = append(s.evictionHooks[config.Name], evictionHook{name: hook.Name, namespaces: namespaces})
		}
	}
}

type evictionHook struct {
	name       string
	namespaces labels.Selector
}

// appliesTo reports whether the webhook is known to receive the pod's evictions. The snapshot has no
// namespace labels but the name, so Strimzi's and KubeVirt's webhooks are matched by the pod's
// operator.
func (h evictionHook) appliesTo(p *Pod) bool {
	switch {
	case strings.HasSuffix(h.name, ".strimzi.io"):
		return p.Operator == Strimzi
	case strings.HasSuffix(h.name, ".kubevirt.io"):
		return p.Operator == KubeVirt
	}
	return h.namespaces.Matches(labels.Set{corev1.LabelMetadataName: p.Namespace})
}

// EvictionWebhook names a webhook that may tell an operator of attempts to evict
// the pod. It is empty if there is none.
func (s *Snapshot) EvictionWebhook(p *Pod) string {
	for _, config := range slices.Sorted(maps.Keys(s.evictionHooks)) {
		for _, hook := range s.evictionHooks[config] {
			if hook.appliesTo(p) {
				return hook.name
			}
		}
	}
	return ""
}
