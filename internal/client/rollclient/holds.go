package rollclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/listwatch"
	"github.com/replank/replank/internal/roll/state"
)

// ListHolds returns all NodeHolds, in order of name. A cluster without their CRD has none.
func (c *Client) ListHolds(ctx context.Context) (holds []v1alpha1.NodeHold, err error) {
	err = listwatch.Each(ctx, c.api, &v1alpha1.NodeHoldList{}, func(hold *v1alpha1.NodeHold) { holds = append(holds, *hold) })
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list the holds: %w", err)
	}
	return holds, nil
}

// HoldsOn returns the holds of one node.
func HoldsOn(holds []v1alpha1.NodeHold, node string) []v1alpha1.NodeHold {
	return slices.DeleteFunc(slices.Clone(holds), func(hold v1alpha1.NodeHold) bool { return hold.Spec.Node != node })
}

// MadeByCommand reports whether `replank hold` created a hold.
func MadeByCommand(hold v1alpha1.NodeHold) bool {
	return metav1.HasAnnotation(hold.ObjectMeta, v1alpha1.CommandAnnotation)
}

// NewHold returns the hold of one of a spec's nodes, with only the consents that name that node.
func NewHold(spec v1alpha1.NodeRollSpec, node, reason string) *v1alpha1.NodeHold {
	spec = *spec.DeepCopy()
	another := func(entry string) bool { return entry != node && !strings.HasPrefix(entry, node+"@") }
	spec.Overrides.AcceptDataLoss = slices.DeleteFunc(spec.Overrides.AcceptDataLoss, another)
	spec.Overrides.AcceptOutage = slices.DeleteFunc(spec.Overrides.AcceptOutage, another)
	spec.Policy.Clamp()
	return &v1alpha1.NodeHold{
		// The node's name keeps two commands that start at the same time from creating a hold each.
		ObjectMeta: metav1.ObjectMeta{Name: node, Annotations: map[string]string{v1alpha1.CommandAnnotation: "hold"}},
		Spec: v1alpha1.NodeHoldSpec{
			Node: node, Remove: spec.InPlace.Hold.Remove, Reason: reason, Policy: spec.Policy, Overrides: spec.Overrides,
			AcceptedLosses: slices.DeleteFunc(spec.AcceptedLosses, func(loss v1alpha1.AcceptedLoss) bool { return another(loss.Entry) }),
		},
	}
}

// ContinueHold is what repeating `replank hold` does to a stored hold: it adds the settings of asked.
func (c *Client) ContinueHold(ctx context.Context, name string, asked v1alpha1.NodeHoldSpec) (hold *v1alpha1.NodeHold, err error) {
	err = retry.RetryOnConflict(conflictBackoff(), func() error {
		hold = &v1alpha1.NodeHold{}
		if err := c.api.Get(ctx, client.ObjectKey{Name: name}, hold); err != nil {
			return err
		}
		before, spec := hold.DeepCopy(), &hold.Spec
		spec.Policy, spec.Overrides = Merge(spec.Policy, asked.Policy), mergeOverrides(spec.Overrides, asked.Overrides)
		spec.Reason = cmp.Or(spec.Reason, asked.Reason)
		// As for a blocked roll, this only asks for a fresh status. Nothing has started, so nothing is retried.
		if hold.Status.Phase == v1alpha1.HoldBlocked {
			spec.Resumes++
		}
		if equality.Semantic.DeepEqual(before, hold) {
			return nil
		}
		return c.api.Patch(ctx, hold, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return nil, fmt.Errorf("change the hold %s: %w", name, err)
	}
	return hold, nil
}

// Held reports whether the roll is a hold whose node is drained and safe to touch, as far as its controller
// last knew.
func (v View) Held() bool {
	return v.Phase() == v1alpha1.RollRunning && v.Current() && len(v.Replacements) > 0 && !slices.ContainsFunc(v.Replacements, func(r *v1alpha1.NodeReplacement) bool {
		return r.Status.Phase != v1alpha1.Held || !state.WaitsFor(r.Status.Wait, v1alpha1.ReasonAwaitingRelease)
	})
}
