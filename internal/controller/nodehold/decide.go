package nodehold

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// A decision is what the hold and its roll should be.
type decision struct {
	// keep says whether the hold should have its finalizer.
	keep   bool
	status v1alpha1.NodeHoldStatus
	// roll is nil if there should be none.
	roll *v1alpha1.NodeRoll
}

func (f facts) decide() decision {
	deleted := f.hold.DeletionTimestamp != nil
	d := decision{keep: !deleted || (f.roll != nil && !settled(f.roll)), roll: f.roll.DeepCopy()}
	switch {
	case f.roll == nil:
		if !deleted && f.hold.Status.Roll == "" && f.hold.Unreadable == "" {
			d.roll = RollFor(f.hold)
		}
	case !d.keep:
		// The roll outlives the hold, for its report.
		d.roll.OwnerReferences = slices.DeleteFunc(d.roll.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == f.hold.UID })
	case !f.roll.Status.Phase.Finished():
		if f.hold.Unreadable == "" && f.roll.Unreadable == "" {
			copySettings(f.hold, d.roll)
		}
		d.roll.Spec.Abort = d.roll.Spec.Abort || deleted
	}
	if d.status = f.hold.Status; d.keep {
		d.status = f.status(d.roll)
	}
	return d
}

// settled reports whether the roll's controller has nothing left to do, so that a command which runs it may end.
func settled(roll *v1alpha1.NodeRoll) bool {
	return roll.Status.Phase.Finished() && !slices.Contains(roll.Finalizers, v1alpha1.RollFinalizer)
}

func sameSpec(a, b *v1alpha1.NodeRoll) bool { return equality.Semantic.DeepEqual(a.Spec, b.Spec) }

// writes reports whether a decision differs from what is stored.
func (f facts) writes(d decision) bool {
	return d.keep != slices.Contains(f.hold.Finalizers, v1alpha1.HoldFinalizer) ||
		!equality.Semantic.DeepEqual(f.hold.Status, d.status) || !equality.Semantic.DeepEqual(f.roll, d.roll)
}
