// Package drain makes the API requests that empty a node: marking it, evicting its pods, and
// confirming that it is empty. The planner decides which to make, and when. Nothing here ever deletes
// a pod.
package drain

import (
	"context"
	"fmt"
	"slices"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/provider"
)

// A Drainer reads from the API server directly, never from a cache.
type Drainer struct {
	kube kubernetes.Interface
}

func New(kube kubernetes.Interface) *Drainer { return &Drainer{kube: kube} }

// Mark sets replank's marks on a Node to exactly want. It returns the updated Node, or nil if it is
// gone.
func (d *Drainer) Mark(ctx context.Context, name string, uid types.UID, want marks.Set) (*corev1.Node, error) {
	var marked *corev1.Node
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := d.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil || node.UID != uid {
			return err
		}
		if marks.Read(node).Satisfies(want) {
			marked = node
			return nil
		}
		// A merge patch replaces the whole list of taints, so it must be conditional to keep others'
		// changes.
		before := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
		marks.Apply(node, want, time.Now())
		patch, err := before.Data(node)
		if err != nil {
			return err
		}
		marked, err = d.kube.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return marked, nil
}

// Evict asks once for the eviction of exactly this pod. Success only starts its
// deletion. A pod that is gone is no error.
func (d *Drainer) Evict(ctx context.Context, pod types.NamespacedName, uid types.UID, unreachable bool) error {
	// Without the UID we might evict a StatefulSet's new pod of the same name.
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}
	if unreachable {
		// A grace period of 0 would remove the pod at once, and let a second copy start while it may still
		// run.
		options.GracePeriodSeconds = new(int64(1))
	}
	return client.IgnoreNotFound(d.postEviction(ctx, pod, options))
}

func (d *Drainer) postEviction(ctx context.Context, pod types.NamespacedName, options *metav1.DeleteOptions) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}
	eviction.Labels = map[string]string{v1alpha1.OwnEvictionLabel: "true"}
	request := d.kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction")
	for _, mode := range options.DryRun {
		// Webhooks look for the query parameter, not the DeleteOptions, to avoid side effects.
		request = request.Param("dryRun", mode)
	}
	// client-go would retry a refusal for up to 100 s. The controller retries when the budget changes.
	err := request.Body(eviction).MaxRetries(0).Do(ctx).Error()
	if cause, held := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); held {
		return fmt.Errorf("%s: %w", cause.Message, err)
	}
	return err
}

// ConfirmDrained makes a last check before a machine is deleted, since the cache may be behind. The
// Node must still belong to the machine, be cordoned, and run only the pods in staying, none of which
// may be protected from eviction unless it is exempt. If name is empty, it checks that the machine has no Node.
func (d *Drainer) ConfirmDrained(ctx context.Context, name, providerID string, staying []types.UID, exempt ...types.UID) error {
	if name == "" {
		return d.confirmNoNode(ctx, providerID)
	}
	node, err := d.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil:
		return fmt.Errorf("reading node %s: %w", name, err)
	case provider.CanonicalID(node.Spec.ProviderID) != providerID:
		return fmt.Errorf("node %s now has the provider id %q, not %q", name, node.Spec.ProviderID, providerID)
	case !node.Spec.Unschedulable:
		return fmt.Errorf("node %s is no longer cordoned", name)
	}
	pods, err := d.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String()})
	if err != nil {
		return fmt.Errorf("listing the pods of node %s: %w", name, err)
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !slices.Contains(staying, pod.UID) {
			return fmt.Errorf("pod %s/%s has just arrived on node %s", pod.Namespace, pod.Name, name)
		}
		if slices.Contains(exempt, pod.UID) {
			continue
		}
		if err := d.confirmEvictable(ctx, node, pod); err != nil {
			return err
		}
	}
	return nil
}

func (d *Drainer) confirmNoNode(ctx context.Context, providerID string) error {
	if providerID == "" {
		return nil
	}
	nodes, err := d.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; provider.CanonicalID(node.Spec.ProviderID) == providerID {
			return fmt.Errorf("the machine has just joined, as node %s", node.Name)
		}
	}
	return nil
}

// Scale sets a Deployment's replicas, provided that nothing has changed it since
// the given resource version.
func (d *Drainer) Scale(ctx context.Context, name types.NamespacedName, uid types.UID, version string, replicas int32) error {
	_, err := d.kube.AppsV1().Deployments(name.Namespace).UpdateScale(ctx, name.Name, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, UID: uid, ResourceVersion: version},
		Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
	}, metav1.UpdateOptions{})
	return err
}

// DeleteNode removes exactly this Node object. One that is gone is no error.
func (d *Drainer) DeleteNode(ctx context.Context, name string, uid types.UID) error {
	err := d.kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}})
	if apierrors.IsConflict(err) {
		// Another node has taken the name.
		return nil
	}
	return client.IgnoreNotFound(err)
}
