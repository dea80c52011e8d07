package karpenter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/guard"
	"github.com/replank/replank/internal/roll/state"
)

// Karpenter sizes a pool by its pods alone. Left to itself it would make no node for a drifted one's data, and
// storage would lose a node, and perhaps a zone, with each drift. So each gets a successor first, whether or not
// its data would fit elsewhere.

const (
	// successorOf names the NodeClaim that a NodeClaim replaces. Karpenter copies it to the Node. While it is
	// there, the doNotDisrupt beside it is ours, and keeps Karpenter from removing the still empty node.
	successorOf = v1alpha1.Group + "/successor-of"
	// keepsShield means that the doNotDisrupt of a successor is from its pool's template after all.
	keepsShield = v1alpha1.Group + "/successor-keeps-shield"
	// successorPause is the least time between two successors of a node. Karpenter deletes a NodeClaim at once if
	// the cloud has no such machine.
	successorPause = time.Minute
)

// awaitSuccessor makes a node's successor, and reports whether its data may begin to move.
func (r *Remover) awaitSuccessor(ctx context.Context, pool *nodePool, m member) (bool, error) {
	if m.Hold != nil && (m.successor != nil || m.Hold.Status.Phase == v1alpha1.HoldReady) {
		return true, nil
	}
	if m.successor != nil {
		ready := m.successor.is("Initialized") && m.successor.DeletionTimestamp == nil
		if !ready {
			r.explain(ctx, m, "It waits for its successor, NodeClaim "+m.successor.Name)
		}
		return ready, nil
	}
	if why := pool.whyNoSuccessor(m.Node); why != "" {
		r.explain(ctx, m, "It gets no successor, so its data has to fit on the other nodes: "+why)
		return true, nil
	}
	memo := r.memoOf(m)
	if r.now().Sub(memo.madeAt) < successorPause {
		r.explain(ctx, m, "Its successor was refused or has been deleted, and is asked for again each minute. See Karpenter's Events")
		return m.Hold != nil, nil
	}
	successor, err := pool.successor(m)
	if memo.madeAt = r.now(); err == nil {
		err = client.IgnoreAlreadyExists(r.cluster.Create(ctx, successor))
	}
	if err != nil {
		err = fmt.Errorf("make a successor of NodeClaim %s: %w", m.claim.Name, err)
	}
	return m.Hold != nil, err
}

// whyNoSuccessor says why the pool cannot have one more node of that size, or returns "". Karpenter does
// not hold others' NodeClaims to the limits.
func (p *nodePool) whyNoSuccessor(like *corev1.Node) string {
	if p.Spec.Replicas != nil {
		return "NodePool " + p.Name + " is static. To make room, raise its replicas"
	}
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Limits)) {
		total := p.Status.Resources[name].DeepCopy()
		if total.Add(like.Status.Capacity[name]); name == "nodes" {
			total.Add(resource.MustParse("1"))
		}
		if total.Cmp(p.Spec.Limits[name]) > 0 {
			return fmt.Sprintf("NodePool %s is at its limit of %s. To make room, raise that", p.Name, name)
		}
	}
	return ""
}

// successor returns a NodeClaim as Karpenter would make it from the pool's template. Its name is the same each
// time, so that a change of leader never makes two.
func (p *nodePool) successor(m member) (*unstructured.Unstructured, error) {
	var template struct {
		NodeClassRef map[string]string `json:"nodeClassRef"`
		Requirements []requirement     `json:"requirements"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(p.Spec.Template.Spec, &template); err != nil {
		return nil, fmt.Errorf("read NodePool %s: %w", p.Name, err)
	}
	class := template.NodeClassRef
	labels := map[string]string{poolLabel: p.Name, class["group"] + "/" + strings.ToLower(class["kind"]): class["name"]}
	maps.Copy(labels, p.Spec.Template.Metadata.Labels)
	addCustomLabels(labels, template.Requirements, m.Node.Labels)
	annotations := map[string]string{successorOf: m.claim.Name, doNotDisrupt: "true"}
	maps.Copy(annotations, p.Spec.Template.Metadata.Annotations)
	if p.Spec.Template.Metadata.Annotations[doNotDisrupt] != "" {
		annotations[keepsShield] = "true"
	}
	for _, key := range []string{poolHash, poolHashVersion} {
		if value := p.Annotations[key]; value != "" {
			annotations[key] = value
		}
	}
	requirements := []any{}
	for _, r := range pinned(template.Requirements, m.Node.Labels) {
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&r)
		if err != nil {
			return nil, err
		}
		requirements = append(requirements, object)
	}
	spec := map[string]any{}
	maps.Copy(spec, p.Spec.Template.Spec)
	if spec["requirements"] = requirements; m.claim.Spec.Resources != nil {
		spec["resources"] = m.claim.Spec.Resources
	}
	claim := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	claim.SetGroupVersionKind(claimKind())
	claim.SetName(fmt.Sprintf("%s-%.6s", strings.TrimRight(fmt.Sprintf("%.56s", p.Name), ".-"), state.Fingerprint(string(m.claim.UID))))
	claim.SetLabels(labels)
	claim.SetAnnotations(annotations)
	claim.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: poolKind().GroupVersion().String(), Kind: poolKind().Kind, Name: p.Name, UID: p.UID}})
	return claim, nil
}

// pinned narrows a pool's requirements to the zone, capacity type and instance type of the old node, as far as
// the pool still allows them. The cloud would otherwise choose its cheapest machine, which may have no disks.
func pinned(requirements []requirement, old map[string]string) []requirement {
	var unmet []string
	for _, r := range requirements {
		if !r.admits(old) && !custom(r.Key) {
			unmet = append(unmet, r.Key)
		}
	}
	placement := []string{corev1.LabelTopologyZone, capacityTypeLabel}
	// Every other well-known label may describe the instance type.
	if slices.ContainsFunc(unmet, func(key string) bool { return !slices.Contains(placement, key) }) {
		unmet = append(unmet, corev1.LabelInstanceTypeStable)
	}
	// The old node may have the last machine of a reservation.
	if old[capacityTypeLabel] == "reserved" {
		unmet = append(unmet, capacityTypeLabel)
	}
	for _, key := range append(placement, corev1.LabelInstanceTypeStable) {
		if old[key] != "" && !slices.Contains(unmet, key) {
			requirements = slices.DeleteFunc(slices.Clone(requirements), func(r requirement) bool { return r.Key == key })
			requirements = append(requirements, requirement{Key: key, Operator: "In", Values: []string{old[key]}})
		}
	}
	return requirements
}

// addCustomLabels gives a value to each label that the pool requires, and that no cloud sets. Karpenter would
// find a NodeClaim without them drifted from its birth.
func addCustomLabels(labels map[string]string, requirements []requirement, old map[string]string) {
	for _, r := range requirements {
		if !custom(r.Key) || r.admits(labels) {
			continue
		}
		for _, value := range slices.Concat([]string{old[r.Key]}, r.Values, []string{"1"}) {
			refuses := func(other requirement) bool {
				return other.Key == r.Key && !other.admits(map[string]string{r.Key: value})
			}
			if value != "" && !slices.ContainsFunc(requirements, refuses) {
				labels[r.Key] = value
				break
			}
		}
	}
}

// custom reports whether a label is the user's own, and so says nothing of the machine.
func custom(key string) bool {
	domain, _, has := strings.Cut(key, "/")
	ofMachine := []string{"kubernetes.io", "beta.kubernetes.io", "node.kubernetes.io", "topology.kubernetes.io", "failure-domain.beta.kubernetes.io",
		"topology.k8s.aws", "eks.amazonaws.com", "kubernetes.azure.com"}
	return !has || (!strings.HasPrefix(domain, "karpenter.") && !slices.Contains(ofMachine, domain))
}

// releaseSuccessors makes ordinary nodes of the successors whose predecessors are gone, or are no longer to be
// replaced. Karpenter's consolidation removes one that then has neither replicas nor pods.
func (r *Remover) releaseSuccessors(ctx context.Context, standings []guard.Standing, claims []nodeClaim, replaced map[string]bool) (err error) {
	for _, c := range claims {
		if old, has := c.Annotations[successorOf]; has && !replaced[old] {
			err = errors.Join(err, r.annotate(ctx, claimKind(), &c.ObjectMeta, released(&c.ObjectMeta)))
		}
	}
	for _, s := range standings {
		if old, has := s.Node.Annotations[successorOf]; !has || replaced[old] {
			continue
		}
		changes := released(&s.Node.ObjectMeta)
		if _, lifted := changes[doNotDisrupt]; lifted && s.Guarded {
			// The shield becomes the guard's in the same write, so that the node is never without one.
			changes = map[string]any{successorOf: nil, v1alpha1.GuardedAnnotation: strings.Join(append(shieldsOf(s.Node), doNotDisrupt), ",")}
		}
		err = errors.Join(err, r.annotate(ctx, nodeKind(), &s.Node.ObjectMeta, changes))
	}
	return err
}

// released returns the annotations to remove from a successor.
func released(successor *metav1.ObjectMeta) map[string]any {
	if successor.Annotations[keepsShield] != "" {
		return map[string]any{successorOf: nil, keepsShield: nil}
	}
	return map[string]any{successorOf: nil, doNotDisrupt: nil}
}

// annotate leaves a conflict to the next Sync.
func (r *Remover) annotate(ctx context.Context, kind schema.GroupVersionKind, object *metav1.ObjectMeta, changes map[string]any) error {
	metadata := map[string]any{"annotations": changes}
	// Only the list of shields depends on what was read. Removals are safe on any version.
	if _, edits := changes[v1alpha1.GuardedAnnotation]; edits {
		metadata["resourceVersion"] = object.ResourceVersion
	}
	err := r.api.Patch(ctx, kind, client.ObjectKey{Name: object.Name}, map[string]any{"metadata": metadata})
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
