package guard

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// anythingLeft reports whether an earlier guard has left marks or holds. Its hooks go before its marks do.
func anythingLeft(ctx context.Context, reader client.Reader) bool {
	var nodes metav1.PartialObjectMetadataList
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	marked := func(node metav1.PartialObjectMetadata) bool {
		_, has := node.Annotations[v1alpha1.GuardedAnnotation]
		return has
	}
	if reader.List(ctx, &nodes) == nil && slices.ContainsFunc(nodes.Items, marked) {
		return true
	}
	holds, _ := holdsIn(ctx, reader)
	return len(holds) > 0
}

func holdsIn(ctx context.Context, reader client.Reader) (ours []*v1alpha1.NodeHold, err error) {
	var holds v1alpha1.NodeHoldList
	if err := reader.List(ctx, &holds, client.HasLabels{v1alpha1.GuardLabel}); err != nil && !kubeapi.NotInstalled(err) {
		return nil, fmt.Errorf("list NodeHolds: %w", err)
	}
	for _, hold := range holds.Items {
		ours = append(ours, &hold)
	}
	return ours, nil
}

// Off turns the guard off, whether or not an operator runs. It removes the webhook, every hook and every shield,
// and deletes the guard's holds. It returns them: each stays until a controller has undone its part in
// storage. cluster must have no cache.
func Off(ctx context.Context, cluster client.Client, removers []Remover) (holds []*v1alpha1.NodeHold, err error) {
	config := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.GuardWebhook}}
	if err := cluster.Delete(ctx, config); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("delete the guard's webhook: %w", err)
	}
	if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return unguard(ctx, cluster, removers) }); err != nil {
		return nil, err
	}
	if holds, err = holdsIn(ctx, cluster); err != nil {
		return nil, err
	}
	for _, hold := range holds {
		if err := cluster.Delete(ctx, hold); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("delete NodeHold %s: %w", hold.Name, err)
		}
	}
	return holds, nil
}

func unguard(ctx context.Context, cluster client.Client, removers []Remover) error {
	var nodes corev1.NodeList
	if err := cluster.List(ctx, &nodes); err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	standings := make([]Standing, len(nodes.Items))
	for i := range nodes.Items {
		standings[i].Node = &nodes.Items[i]
	}
	for _, remover := range removers {
		if _, err := remover.Sync(ctx, standings); err != nil {
			return fmt.Errorf("%s: %w", remover.Name(), err)
		}
	}
	var conflict error
	for _, s := range standings {
		if err := mark(ctx, cluster, s.Node, false, nil); apierrors.IsConflict(err) {
			conflict = err
		} else if err != nil {
			return fmt.Errorf("remove the guard's annotations from node %s: %w", s.Node.Name, err)
		}
	}
	return conflict
}
