package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeReplacement records the progress of one machine in a roll. replank writes it, and people only read
// it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=replacement,categories=replank
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Roll,type=string,JSONPath=".spec.roll"
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=".spec.node"
// +kubebuilder:printcolumn:name=Zone,type=string,JSONPath=".spec.zone"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name=Successor,type=string,JSONPath=".status.successor.node"
// +kubebuilder:printcolumn:name=Waiting,type=string,JSONPath=".status.wait.reason"
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name=Machine,type=string,priority=1,JSONPath=".spec.machine"
type NodeReplacement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the spec of a replacement cannot change"
	Spec NodeReplacementSpec `json:"spec"`
	// +kubebuilder:default={phase: Pending}
	// +optional
	Status NodeReplacementStatus `json:"status,omitzero"`

	// Unreadable names a stored field that could not be decoded and was dropped. While it is set, no
	// controller acts on the roll.
	Unreadable string `json:"-"`
}

// NodeReplacementList is a list of NodeReplacements.
//
// +kubebuilder:object:root=true
type NodeReplacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReplacement `json:"items"`
}

// NodeReplacementSpec identifies the machine to replace or remove.
type NodeReplacementSpec struct {
	// Roll names the NodeRoll.
	Roll string `json:"roll"`
	// RollUID distinguishes the NodeRoll from a later one of the same name.
	RollUID types.UID `json:"rollUID"`
	Pool    string    `json:"pool"`
	// Machine is the cloud's ID of the machine. In an in-place roll it is the node's name.
	// +kubebuilder:validation:MinLength=1
	Machine string `json:"machine"`
	// Node is empty if the machine had no Node when it was chosen.
	// +optional
	Node string `json:"node,omitempty"`
	// ProviderID ties the machine to its Node.
	// +optional
	ProviderID string `json:"providerID,omitempty"`
	// +optional
	Zone string `json:"zone,omitempty"`
	// Version is what the machine runs.
	// +optional
	Version string `json:"version,omitempty"`
	// Why says why the machine is replaced or removed.
	// +optional
	Why string `json:"why,omitempty"`
	// Surplus marks a machine that the roll added and does not need, or that a shrink removes. It goes
	// through the same steps as any other machine, but no new machine replaces it.
	// +optional
	Surplus bool `json:"surplus,omitempty"`
}

// ReplacementPhase is the step that a replacement is at.
//
// +kubebuilder:validation:Enum=Pending;Provisioning;Copying;Preparing;Draining;Detaching;Verifying;Drained;Maintaining;Held;Deleting;Cleaning;Recovering;Done;Undoing;Skipped
type ReplacementPhase string

const (
	// Pending means that the replacement has not started.
	Pending ReplacementPhase = "Pending"
	// Provisioning waits for the new machine to join the cluster and stay healthy.
	Provisioning ReplacementPhase = "Provisioning"
	// Copying moves data off the node, and waits until the node may be drained.
	Copying ReplacementPhase = "Copying"
	// Preparing takes the place of Copying for a node that keeps its disks. It locks the failure domain,
	// holds off storage's rebuilds, and waits until the node may be drained.
	Preparing ReplacementPhase = "Preparing"
	// Draining evicts the workloads.
	Draining ReplacementPhase = "Draining"
	// Detaching waits for volumes to detach, for the workloads to be Ready elsewhere and for load
	// balancers to deregister the node. It then evicts the storage system's pods.
	Detaching ReplacementPhase = "Detaching"
	// Verifying asks the storage systems one last time whether the machine may be deleted.
	Verifying ReplacementPhase = "Verifying"
	// Drained is where a node waits in a migration until its whole pool is deleted.
	Drained ReplacementPhase = "Drained"
	// Maintaining runs the reboot or the action, and waits for proof that it has ended. It cannot be undone.
	Maintaining ReplacementPhase = "Maintaining"
	// Held is where a drained node waits until its hold is released.
	Held ReplacementPhase = "Held"
	// Deleting waits for the machine to be deleted. From here on, the replacement cannot be undone.
	Deleting ReplacementPhase = "Deleting"
	// Cleaning deletes the Node, and removes the machine from the storage systems.
	Cleaning ReplacementPhase = "Cleaning"
	// Recovering waits for workloads to be Ready and for full redundancy. Without surge, it also waits for
	// the new machine.
	Recovering ReplacementPhase = "Recovering"
	// Done is final: the machine is deleted, is back in service, or a migration keeps it drained.
	Done ReplacementPhase = "Done"
	// Undoing returns the node to service after a skip or an abort.
	Undoing ReplacementPhase = "Undoing"
	// Skipped is final: the machine stays as it was.
	Skipped ReplacementPhase = "Skipped"
)

// Finished reports whether the replacement will never act again.
func (p ReplacementPhase) Finished() bool { return p == Done || p == Skipped }

// Method says whether the new machine is created before or after the old one is deleted.
//
// +kubebuilder:validation:Enum=Surge;DeleteFirst;BlueGreen;InPlace
type Method string

const (
	// Surge creates the new machine first.
	Surge Method = "Surge"
	// DeleteFirst creates the new machine after the old one is deleted.
	DeleteFirst Method = "DeleteFirst"
	// BlueGreen drains the whole pool, and then deletes it.
	BlueGreen Method = "BlueGreen"
	// Stop keeps the machine and its disks, and only stops it for a while.
	Stop Method = "InPlace"
)

// NodeReplacementStatus is the progress of a replacement. Each field is stored before the action that
// depends on it, so that another process can continue the work.
type NodeReplacementStatus struct {
	// +optional
	Phase ReplacementPhase `json:"phase,omitempty"`
	// Steps records when each phase was last entered, in order.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Steps []Step `json:"steps,omitempty"`
	// Node and ProviderID are set if the spec lacks them because the machine had not joined the cluster
	// when it was chosen.
	// +optional
	Node string `json:"node,omitempty"`
	// +optional
	ProviderID string `json:"providerID,omitempty"`
	// Method is empty until the replacement starts, and for a surplus machine.
	// +optional
	Method Method `json:"method,omitempty"`
	// +optional
	Canary bool `json:"canary,omitempty"`
	// Dead means that the node was cordoned as a dead node, without the checks that a live node must pass.
	// If the node recovers, the replacement goes back and runs those checks.
	// +optional
	Dead bool `json:"dead,omitempty"`
	// +optional
	Successor *Successor `json:"successor,omitempty"`

	// Storage lists the storage clusters that the node belongs to.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Storage []StorageStatus `json:"storage,omitempty"`
	// AtRisk lists the volumes that were at risk when replank first asked for consent to data loss. A
	// consent that is given during the roll by the node's name alone covers only these volumes.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	AtRisk []string `json:"atRisk,omitempty"`
	// NodeLostAt is when replank first saw that the machine's Node had been deleted.
	// +optional
	NodeLostAt *metav1.MicroTime `json:"nodeLostAt,omitempty"`
	// Workloads lists the controllers whose pods the drain moves, as
	// NAMESPACE/KIND/NAME.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Workloads []string `json:"workloads,omitempty"`
	// PodCounts holds the pod counts of each entry of Workloads from before the drain.
	// +kubebuilder:validation:MaxProperties=100000
	// +optional
	PodCounts map[string]PodCount `json:"podCounts,omitempty"`
	// DeregisteredAt is when replank saw the node excluded from load balancers. It is set only if a
	// Service sends traffic to nodes.
	// +optional
	DeregisteredAt *metav1.MicroTime `json:"deregisteredAt,omitempty"`
	// Scaled lists the Deployments that the roll may have scaled up by one replica.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Scaled []ScaledDeployment `json:"scaled,omitempty"`
	// Claims lists the replicated PersistentVolumeClaims whose disks are deleted with the machine. While
	// it has entries, no other node with such a claim in the same namespace is drained.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Claims []StrandedClaim `json:"claims,omitempty"`
	// Deletion is set before the request to delete the machine is sent.
	// +optional
	Deletion *Deletion `json:"deletion,omitempty"`

	// InPlace is set once the work on a node of an in-place roll has begun.
	// +optional
	InPlace *InPlaceStatus `json:"inPlace,omitempty"`

	// ProgressAt is when the current step last made progress. The step's timeout counts from here.
	// +optional
	ProgressAt *metav1.MicroTime `json:"progressAt,omitempty"`
	// +optional
	Wait *Wait `json:"wait,omitempty"`
	// +optional
	Failure *Failure `json:"failure,omitempty"`
	// PastFailures are the last five failures that a person has responded to, oldest first.
	// +kubebuilder:validation:MaxItems=20
	// +optional
	PastFailures []Failure `json:"pastFailures,omitempty"`
}

// PodCount counts the pods of one workload.
type PodCount struct {
	// Ready is how many pods must be Ready again after the drain, unless the workload now wants fewer.
	Ready NonNegativeInt32 `json:"ready"`
	// OnNode is how many of those pods were on the drained node.
	OnNode NonNegativeInt32 `json:"onNode"`
}

// ScaledDeployment records a request to scale a Deployment up by one replica.
type ScaledDeployment struct {
	Intent    `json:",inline"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// From is the number of replicas to return to.
	From NonNegativeInt32 `json:"from"`
	// Generation is the Deployment's generation before it was scaled.
	Generation NonNegativeInt64 `json:"generation"`
}

// Step is the start of one phase.
type Step struct {
	Phase ReplacementPhase `json:"phase"`
	At    metav1.MicroTime `json:"at"`
}

// Successor is the new machine that replaces the old one.
type Successor struct {
	// Machine is the cloud's ID of the machine.
	Machine string `json:"machine"`
	// +optional
	Node string `json:"node,omitempty"`
	// IP is the primary private address.
	// +optional
	IP string `json:"ip,omitempty"`
	// +optional
	Version string `json:"version,omitempty"`
	// HealthySince is the time since which both Kubernetes and the cloud have reported the machine as
	// healthy. It is empty while either does not.
	// +optional
	HealthySince *metav1.MicroTime `json:"healthySince,omitempty"`
}

// StorageStatus is the state of a replacement in one storage cluster.
type StorageStatus struct {
	Name string `json:"name"`
	// Inherited means that the new node must join this storage cluster too.
	// +optional
	Inherited bool `json:"inherited,omitempty"`
	// Needs lists the kinds of disk that the old node has, and that the new node must have too.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Needs []string `json:"needs,omitempty"`
	// Left is the amount of data still to be copied, in the storage system's own unit.
	// +optional
	Left NonNegativeInt64 `json:"left,omitempty"`
	// Copying is set while data is copied off the node, if the storage system tells how much.
	// +optional
	Copying *CopyProgress `json:"copying,omitempty"`
	// Offline is set while the replacement may have taken replicas offline.
	// +optional
	Offline *Offline `json:"offline,omitempty"`
	// Serving means that the node's daemons were in service before it was stopped, and so have to return.
	// +optional
	Serving bool `json:"serving,omitempty"`

	// Answer is what the storage system reported just before the machine was deleted or stopped.
	// +optional
	Answer string `json:"answer,omitempty"`
}

// CopyProgress is how far the copying of a node's data has come. Its sizes are the storage system's estimates.
type CopyProgress struct {
	Since metav1.MicroTime `json:"since"`
	// Bytes is what was left at Since.
	Bytes     NonNegativeInt64 `json:"bytes"`
	BytesLeft NonNegativeInt64 `json:"bytesLeft"`
}

// Offline is a lock on a failure domain. While it is held, no replica in another failure domain of the
// same storage cluster is taken offline.
type Offline struct {
	Domain string           `json:"domain"`
	Since  metav1.MicroTime `json:"since"`
}

// Deletion records a request to delete the machine.
type Deletion struct {
	Intent `json:",inline"`
	// Replace means that the cloud was asked for a new machine in its place.
	// +optional
	Replace bool `json:"replace,omitempty"`
	// Node is the name that the machine's Node had, if it had one.
	// +optional
	Node string `json:"node,omitempty"`
}
