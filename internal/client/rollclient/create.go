package rollclient

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/abandoned"
)

const createAttempts = 5

// Create creates a roll from spec and changes. before lists the rolls from before it was planned. If somebody
// has since started the same work, or other work on one of the pools, Create returns that roll instead, and
// created is false.
func (c *Client) Create(ctx context.Context, spec v1alpha1.NodeRollSpec, before []v1alpha1.NodeRoll, changes ...Change) (roll *v1alpha1.NodeRoll, created bool, err error) {
	for range createAttempts {
		var rolls []v1alpha1.NodeRoll
		if rolls, err = c.List(ctx); err != nil {
			return nil, false, err
		}
		if theirs := StartedSince(before, rolls, spec); theirs != nil {
			return theirs, false, nil
		}
		roll = &v1alpha1.NodeRoll{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.NextRollName(rolls, spec.Pools)}, Spec: spec}
		for _, change := range changes {
			change(roll)
		}
		roll.Spec.Policy.Clamp()
		if err = c.api.Create(ctx, roll); err == nil {
			return roll, true, nil
		}
		if !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	return nil, false, fmt.Errorf("create the roll %s: %w", roll.Name, err)
}

// StartedSince returns the roll that rules out creating one for spec, or nil. That is an unfinished roll on
// one of its pools, or a roll for the same work that is in now but not in before.
func StartedSince(before, now []v1alpha1.NodeRoll, spec v1alpha1.NodeRollSpec) *v1alpha1.NodeRoll {
	if roll := Unfinished(now, spec); roll != nil {
		return roll
	}
	for i, roll := range now {
		known := slices.ContainsFunc(before, func(old v1alpha1.NodeRoll) bool { return old.Name == roll.Name && old.UID == roll.UID })
		if !known && SameWork(roll.Spec, spec) {
			return &now[i]
		}
	}
	return nil
}

// CleanUpSpec returns the spec of a roll that undoes what deleted rolls left in a pool. Both pools of a
// migration are cleaned up together, since one NodeReplacement can record changes to both. known means that
// some NodeReplacement names the pool.
func (c *Client) CleanUpSpec(ctx context.Context, pool string) (spec v1alpha1.NodeRollSpec, known bool, err error) {
	spec = v1alpha1.NodeRollSpec{Pools: []string{pool}, Abort: true}
	var replacements v1alpha1.NodeReplacementList
	if err := c.api.List(ctx, &replacements); err != nil {
		return spec, false, fmt.Errorf("list the NodeReplacements: %w", err)
	}
	var inCloud, begunInPlace bool
	for i := range replacements.Items {
		rep := &replacements.Items[i]
		if pools := abandoned.PoolsOf(rep); slices.Contains(pools, pool) && slices.Contains(rep.Finalizers, v1alpha1.RollFinalizer) {
			spec.Pools, known = Union(spec.Pools, pools), true
			// An in-place roll knows a machine by the name of its node, and leaves no record of a pool.
			inCloud = inCloud || rep.Spec.Machine != rep.Spec.Node || len(abandoned.Records(rep)) > 0
			begunInPlace = begunInPlace || rep.Status.InPlace != nil
		}
	}
	if known && (begunInPlace || !inCloud) {
		spec.Pools, spec.InPlace = []string{pool}, &v1alpha1.InPlace{}
	}
	return spec, known, nil
}

// CleanUp marks a new roll as a clean-up. how is a value of v1alpha1.CleanUpAnnotation.
func CleanUp(how string) Change {
	return func(roll *v1alpha1.NodeRoll) {
		metav1.SetMetaDataAnnotation(&roll.ObjectMeta, v1alpha1.CleanUpAnnotation, how)
	}
}
