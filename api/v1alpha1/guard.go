package v1alpha1

// Names that belong to the guard, which makes other tools' drains wait for storage.
const (
	// GuardWebhook names the guard's ValidatingWebhookConfiguration. Deleting it turns the guard off.
	GuardWebhook = "replank-guard"

	// DrainAnnotation on a Node says what a drain of it is for: DrainForReboot or DrainForRemoval.
	DrainAnnotation = Group + "/drain"
	// DrainForReboot means that the node comes back with its disks.
	DrainForReboot = "reboot"
	// DrainForRemoval means that the node may lose its disks.
	DrainForRemoval = "remove"

	// GuardedAnnotation marks a Node whose drains the guard holds. Its value lists the keys of the annotations
	// that the guard has set on that Node, so that exactly those are removed again.
	GuardedAnnotation = Group + "/guarded"

	// GuardLabel marks a NodeHold that the guard has opened, and will end.
	GuardLabel = Group + "/guard"

	// OwnEvictionLabel marks the evictions of replank's own drains, which the guard's webhook is not sent.
	OwnEvictionLabel = Group + "/own-eviction"
)

// DrainedByOther reports whether the roll is a hold for another tool's drain.
func (r *NodeRoll) DrainedByOther() bool { return r.IsHold() && r.Spec.InPlace.Hold.Drainer != "" }
