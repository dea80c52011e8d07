package karpenter

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file has the parts of Karpenter's API that we read.

const (
	poolLabel         = "karpenter.sh/nodepool"
	capacityTypeLabel = "karpenter.sh/capacity-type"
	doNotDisrupt      = "karpenter.sh/do-not-disrupt"
	disruptedTaint    = "karpenter.sh/disrupted"
	poolHash          = "karpenter.sh/nodepool-hash"
	poolHashVersion   = "karpenter.sh/nodepool-hash-version"
)

func claimKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"}
}

func poolKind() schema.GroupVersionKind { return claimKind().GroupVersion().WithKind("NodePool") }

func nodeKind() schema.GroupVersionKind { return corev1.SchemeGroupVersion.WithKind("Node") }

// leaving reports whether Karpenter has chosen the node, or somebody has deleted it.
func leaving(node *corev1.Node) bool {
	return node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == disruptedTaint })
}

type nodeClaim struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Resources              map[string]any `json:"resources"`
		TerminationGracePeriod string         `json:"terminationGracePeriod"`
	} `json:"spec"`
	Status struct {
		ProviderID string             `json:"providerID"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (c *nodeClaim) is(condition string) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, condition)
}

type nodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			// Spec is kept whole, so that a successor gets the fields that we do not know.
			Spec map[string]any `json:"spec"`
		} `json:"template"`
		Disruption struct {
			Budgets []budget `json:"budgets"`
		} `json:"disruption"`
		Limits corev1.ResourceList `json:"limits"`
		// Replicas is set on a static pool.
		Replicas *int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Resources corev1.ResourceList `json:"resources"`
	} `json:"status"`
}

type budget struct {
	Nodes    string   `json:"nodes"`
	Reasons  []string `json:"reasons"`
	Schedule string   `json:"schedule"`
	Duration string   `json:"duration"`
}

type requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// admits reports whether a node with these labels meets the requirement.
func (r requirement) admits(labels map[string]string) bool {
	value, has := labels[r.Key]
	switch r.Operator {
	case "In":
		return has && slices.Contains(r.Values, value)
	case "NotIn":
		return !has || !slices.Contains(r.Values, value)
	case "Exists":
		return has
	case "DoesNotExist":
		return !has
	}
	number, err := strconv.Atoi(value)
	if err != nil || len(r.Values) != 1 {
		return false
	}
	bound, err := strconv.Atoi(r.Values[0])
	return err == nil && map[string]bool{"Gt": number > bound, "Gte": number >= bound, "Lt": number < bound, "Lte": number <= bound}[r.Operator]
}
