package judge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// holdsEndWithin is how long the guard's holds may outlast their drains, since each waits until storage is whole.
const holdsEndWithin = 3 * time.Minute

// guardsOwn reports whether an annotation is one that the guard keeps on a node for as long as it is on.
func guardsOwn(node *corev1.Node, key string) bool {
	shield := key == "cluster-autoscaler.kubernetes.io/scale-down-disabled" || key == "karpenter.sh/do-not-disrupt"
	return key == v1alpha1.GuardedAnnotation || shield && slices.Contains(strings.Split(node.Annotations[v1alpha1.GuardedAnnotation], ","), key)
}

// guardChecks looks for the guard's holds and, once it is off, for its annotations. It returns nothing in a
// cluster that shows no sign of a guard.
func (j *Judge) guardChecks(ctx context.Context) ([]verdict.Check, error) {
	for deadline := time.Now().Add(holdsEndWithin); ; {
		t, ending, err := j.guardResidue(ctx)
		switch {
		case err != nil || t.count+len(t.violations) == 0:
			return nil, err
		case !ending || time.Now().After(deadline):
			return []verdict.Check{t.check(verdict.NoResidue, "guard-residue", "nodes for the guard's holds, and for its annotations once it is off")}, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// guardResidue also reports whether a hold may be about to end, as its node is gone or back in service.
func (j *Judge) guardResidue(ctx context.Context) (t tally, ending bool, err error) {
	_, err = j.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, v1alpha1.GuardWebhook, metav1.GetOptions{})
	off := apierrors.IsNotFound(err)
	if err != nil && !off {
		return t, false, fmt.Errorf("read the guard's webhook: %w", err)
	}
	holds, err := j.holds(ctx)
	if err != nil {
		return t, false, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	cordoned := map[string]bool{}
	for _, node := range j.nodes {
		cordoned[node.Name] = node.Spec.Unschedulable
		if _, marked := node.Annotations[v1alpha1.GuardedAnnotation]; off && marked {
			t.violate("node %s was left with the annotation %s", node.Name, v1alpha1.GuardedAnnotation)
		}
		if !off {
			t.count++
		}
	}
	for _, hold := range holds {
		if hold.ofGuard() {
			t.violate("node %s was left with the NodeHold %s", hold.Spec.Node, hold.Metadata.Name)
			ending = ending || !cordoned[hold.Spec.Node]
		}
	}
	slices.Sort(t.violations)
	return t, ending, nil
}
