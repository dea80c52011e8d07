package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// HoldLabel on a NodeRoll marks it as the work of a NodeHold, which owns it until it has finished. The
	// same key is an annotation with the NodeHold's name, which may be too long for a label.
	HoldLabel = Group + "/hold"
	// HoldReasonAnnotation on such a NodeRoll is the NodeHold's spec.reason.
	HoldReasonAnnotation = Group + "/reason"
	// HoldFinalizer keeps a deleted NodeHold until its node is back in service.
	HoldFinalizer = Group + "/release"
)

// NodeHold keeps one node out of service for somebody, until the object is deleted.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=hold,categories=replank
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=".spec.node"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=".spec.reason"
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type NodeHold struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodeHoldSpec `json:"spec"`

	// +optional
	Status NodeHoldStatus `json:"status,omitzero"`

	// Unreadable names a stored field that could not be decoded and was dropped. While it is set, no
	// controller acts on the hold.
	Unreadable string `json:"-"`
}

// HoldName returns the name of the NodeHold that created the roll, or "".
func (r *NodeRoll) HoldName() string { return r.Annotations[HoldLabel] }

// NodeHoldList is a list of NodeHolds.
//
// +kubebuilder:object:root=true
type NodeHoldList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeHold `json:"items"`
}

// NodeHoldSpec says which node to hold, and what may happen to it.
//
// +kubebuilder:validation:XValidation:rule="(has(self.remove) && self.remove) == (has(oldSelf.remove) && oldSelf.remove)",message="remove cannot change; release the node and hold it again"
// +kubebuilder:validation:XValidation:rule="has(self.drainer) == has(oldSelf.drainer)",message="a hold cannot gain or lose its drainer"
type NodeHoldSpec struct {
	// Node names the Node.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the node of a hold cannot change"
	Node string `json:"node"`

	// Remove means that the node may lose its disks, so its data is moved off first.
	// +optional
	Remove bool `json:"remove,omitempty"`

	// Drainer names another tool that drains the node. replank then cordons nothing and evicts no
	// workload, and the hold is Ready once storage lets that drain go on. The guard opens such holds.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Drainer string `json:"drainer,omitempty"`

	// Reason tells other people why the node is held.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Reason string `json:"reason,omitempty"`

	// Policy has the windows, checks, consents and timeouts. Its limits do not apply to a single node.
	// +optional
	Policy RollPolicy `json:"policy,omitzero"`

	// Overrides holds the user's consents to losses that would otherwise block the hold.
	// +optional
	Overrides Overrides `json:"overrides,omitzero"`

	// AcceptedLosses binds the entries of overrides.acceptDataLoss or overrides.acceptOutage to the volumes
	// that a plan showed.
	// +kubebuilder:validation:MaxItems=100
	// +optional
	AcceptedLosses []AcceptedLoss `json:"acceptedLosses,omitempty"`

	// Resumes counts how often a person resumed the hold. Raise it by one to retry a step that failed.
	// +optional
	Resumes NonNegativeInt32 `json:"resumes,omitempty"`
}

// HoldPhase is the overall state of a hold.
//
// +kubebuilder:validation:Enum=Pending;Blocked;Preparing;Ready;Unsafe;Halted;Releasing;Ended
type HoldPhase string

const (
	// HoldPending means that the hold waits for its turn, and has changed nothing.
	HoldPending HoldPhase = "Pending"
	// HoldBlocked means that the hold has changed nothing, and starts once its blockers are gone.
	HoldBlocked HoldPhase = "Blocked"
	// HoldPreparing means that the node's data is being moved, or that the node is being drained.
	HoldPreparing HoldPhase = "Preparing"
	// HoldReady means that the node is drained, and safe to touch.
	HoldReady HoldPhase = "Ready"
	// HoldUnsafe means that the hold was Ready, and that storage has got worse or does not answer. Work
	// that has not begun must wait.
	HoldUnsafe HoldPhase = "Unsafe"
	// HoldHalted means that a step failed, and that a person must resume or release the hold.
	HoldHalted HoldPhase = "Halted"
	// HoldReleasing means that the node is being returned to service.
	HoldReleasing HoldPhase = "Releasing"
	// HoldEnded means that the hold no longer keeps the node, although the object was not deleted: the
	// Node went before the hold was Ready, or somebody aborted the hold's roll.
	HoldEnded HoldPhase = "Ended"
)

// NodeHoldStatus is the progress of a hold.
type NodeHoldStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration NonNegativeInt64 `json:"observedGeneration,omitempty"`

	// +optional
	Phase HoldPhase `json:"phase,omitempty"`

	// Conditions has Ready, which is true while the node is safe to touch, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Roll names the NodeRoll that does the work.
	// +optional
	Roll string `json:"roll,omitempty"`

	// Blockers keep a Blocked hold from starting.
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Blockers []Explanation `json:"blockers,omitempty"`

	// Wait is what the hold waits for, or why it is Unsafe or Halted.
	// +optional
	Wait *Wait `json:"wait,omitempty"`
}
