package nodehold

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/replank/replank/api/v1alpha1"
)

// resumesAnnotation on a hold's roll is the hold's spec.resumes as it was last passed on. The roll has a count
// of its own, which `replank resume` raises too.
const resumesAnnotation = v1alpha1.Group + "/hold-resumes"

// RollFor returns the NodeRoll that does a hold's work. The hold need not have been stored.
func RollFor(hold *v1alpha1.NodeHold) *v1alpha1.NodeRoll {
	name := rollName(hold)
	roll := &v1alpha1.NodeRoll{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.HoldLabel: hold.Name}},
		Spec: v1alpha1.NodeRollSpec{
			// A pool name of its own makes the roll queue for the node. A shared one would block it.
			Pools:   []string{name},
			Targets: v1alpha1.Targets{Nodes: []string{hold.Spec.Node}},
			InPlace: &v1alpha1.InPlace{Nodes: []string{hold.Spec.Node}, Hold: &v1alpha1.Hold{Remove: hold.Spec.Remove, Drainer: hold.Spec.Drainer}},
		},
	}
	if len(hold.Name) > validation.LabelValueMaxLength {
		roll.Labels[v1alpha1.HoldLabel] = name
	}
	// If somebody removes the hold's finalizer, the garbage collector deletes the roll, which releases the node.
	if hold.UID != "" {
		roll.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion().String(), Kind: "NodeHold", Name: hold.Name, UID: hold.UID, Controller: new(true),
		}}
	}
	copySettings(hold, roll)
	return roll
}

// rollName depends on the hold's UID, so that the roll is found without an owner reference, and is never that
// of an earlier hold with the same name.
func rollName(hold *v1alpha1.NodeHold) string {
	words := strings.FieldsFunc(strings.ToLower(hold.Spec.Node), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	stem := strings.TrimRight(fmt.Sprintf("hold-%.45s", strings.Join(words, "-")), "-")
	return stem + "-" + shortHash(hold.Name, hold.UID)
}

// copySettings copies to a roll what has changed in its hold. Until then, a person's edits of the roll are kept.
func copySettings(hold *v1alpha1.NodeHold, roll *v1alpha1.NodeRoll) {
	spec := hold.Spec.DeepCopy()
	if settings := shortHash(spec.Policy, spec.Overrides, spec.AcceptedLosses); roll.Annotations[v1alpha1.PolicyAnnotation] != settings {
		annotate(roll, v1alpha1.PolicyAnnotation, settings)
		roll.Spec.Policy, roll.Spec.Overrides = spec.Policy, spec.Overrides
		roll.Spec.Policy.Canary = new(int32(0))
		// An entry is bound only once.
		roll.Spec.AcceptedLosses = append(roll.Spec.AcceptedLosses, slices.DeleteFunc(spec.AcceptedLosses, func(loss v1alpha1.AcceptedLoss) bool {
			_, bound := roll.BoundLoss(loss.Entry)
			return bound
		})...)
	}
	if passed, err := strconv.Atoi(roll.Annotations[resumesAnnotation]); err == nil && int(spec.Resumes) > passed {
		roll.Spec.Resumes, roll.Spec.Paused = roll.Spec.Resumes+1, false
	}
	annotate(roll, resumesAnnotation, strconv.Itoa(int(spec.Resumes)))
	annotate(roll, v1alpha1.HoldLabel, hold.Name)
	annotate(roll, v1alpha1.HoldReasonAnnotation, spec.Reason)
	annotate(roll, v1alpha1.CommandAnnotation, hold.Annotations[v1alpha1.CommandAnnotation])
}

func annotate(roll *v1alpha1.NodeRoll, key, value string) {
	if delete(roll.Annotations, key); value != "" {
		metav1.SetMetaDataAnnotation(&roll.ObjectMeta, key, value)
	}
}

func shortHash(values ...any) string {
	text, _ := json.Marshal(values) // the API's types always encode
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:4])
}
