package guard

import (
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

// autoscalerShield keeps the cluster autoscaler from choosing a node. It would otherwise take one whose storage
// runs as a DaemonSet for empty, and remove it without a single eviction.
const autoscalerShield = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// withMarks returns the annotations that a Node should have. A shield that somebody else has set stays theirs.
func withMarks(annotations map[string]string, guarded bool, shields []string) map[string]string {
	next := maps.Clone(annotations)
	if next == nil {
		next = map[string]string{}
	}
	for key := range strings.SplitSeq(next[v1alpha1.GuardedAnnotation], ",") {
		delete(next, key)
	}
	delete(next, v1alpha1.GuardedAnnotation)
	if !guarded {
		return next
	}
	var ours []string
	for _, key := range shields {
		if _, theirs := next[key]; !theirs {
			next[key], ours = "true", append(ours, key)
		}
	}
	next[v1alpha1.GuardedAnnotation] = strings.Join(ours, ",")
	return next
}

// mark sets the guard's annotations on a Node, unless that has changed since it was read.
func mark(ctx context.Context, writer client.Client, node *corev1.Node, guarded bool, shields []string) error {
	annotations := withMarks(node.Annotations, guarded, shields)
	if maps.Equal(annotations, node.Annotations) {
		return nil
	}
	marked := node.DeepCopy()
	marked.Annotations = annotations
	return client.IgnoreNotFound(writer.Patch(ctx, marked, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{})))
}
