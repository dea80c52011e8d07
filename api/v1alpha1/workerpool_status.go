package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The steps of an update, as conditions of a WorkerPool.
const (
	// ConditionValidated is true if the spec is valid and the pool's state allows a change.
	ConditionValidated = "Validated"
	// ConditionPrepared is true once it is known what has to change.
	ConditionPrepared = "Prepared"
	// ConditionUpdated is true once the change is complete.
	ConditionUpdated = "Updated"
)

// Way is the method by which a pool is changed to match its spec.
//
// +kubebuilder:validation:Enum=Unchanged;Patch;Create;Grow;Shrink;Roll;Migrate;Delete;Reboot
type Way string

const (
	// WayUnchanged means that nothing differs.
	WayUnchanged Way = "Unchanged"
	// WayPatch changes nodes or the pool in place, and touches no machine.
	WayPatch Way = "Patch"
	// WayCreate creates the pool.
	WayCreate Way = "Create"
	// WayGrow adds machines.
	WayGrow Way = "Grow"
	// WayShrink removes machines.
	WayShrink Way = "Shrink"
	// WayRoll replaces machines within the pool.
	WayRoll Way = "Roll"
	// WayMigrate moves all workloads to a new pool.
	WayMigrate Way = "Migrate"
	// WayDelete drains the pool and deletes it.
	WayDelete Way = "Delete"
	// WayReboot reboots the nodes that have asked for it.
	WayReboot Way = "Reboot"
)

// WorkerPoolStatus is the observed state of a pool, and the record of the work in progress on it.
type WorkerPoolStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration NonNegativeInt64 `json:"observedGeneration,omitempty"`
	// ObservedRequest is the value of the annotation replank.dev/request that this status reflects.
	// +optional
	ObservedRequest string `json:"observedRequest,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Wait says why the pool is not Ready, and what a person can do.
	// +optional
	Wait *Wait `json:"wait,omitempty"`
	// Way is the method of the current update, or else of the last one.
	// +optional
	Way Way `json:"way,omitempty"`

	// Provider names the cloud API.
	// +optional
	Provider string `json:"provider,omitempty"`
	// Pool is the cloud's name for the pool at present. A migration changes it.
	// +optional
	Pool string `json:"pool,omitempty"`
	// NextPool is the pool that a migration moves to.
	// +optional
	NextPool string `json:"nextPool,omitempty"`
	// Roll names the NodeRoll that is changing the pool, if any.
	// +optional
	Roll string `json:"roll,omitempty"`
	// WaitsFor names the WorkerPool or the NodeRoll that must go first, while this pool waits for it.
	// +optional
	WaitsFor Predecessor `json:"waitsFor,omitzero"`
	// Prepared is the declared goal, with omitted fields filled in from the pool.
	// +optional
	Prepared Goal `json:"prepared,omitzero"`

	// Size is the pool's desired size in the cloud, or the number of nodes that nodeSelector matches.
	// +optional
	Size NonNegativeInt32 `json:"size"`
	// ReadyNodes counts the pool's nodes that are Ready.
	// +optional
	ReadyNodes NonNegativeInt32 `json:"readyNodes"`
	// Outdated counts the machines that differ from the goal, are older than
	// policy.maxNodeAge, or lack a newer image that the cloud offers.
	// +optional
	Outdated NonNegativeInt32 `json:"outdated"`
	// OutdatedMachines lists the first 20 outdated machines.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	OutdatedMachines []NodeNote `json:"outdatedMachines,omitempty"`
	// FailedNodes lists the first 20 nodes that could not be given their labels
	// and taints.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	FailedNodes []NodeNote `json:"failedNodes,omitempty"`

	// Accepted holds the last valid spec. While the current spec is invalid, nodes keep getting the labels
	// and taints in Accepted.
	// +optional
	Accepted *AcceptedPool `json:"accepted,omitempty"`
	// RollDue means that the user changed the goal or raised spec.retries, and that the outdated machines
	// have yet to be replaced.
	// +optional
	RollDue bool `json:"rollDue,omitempty"`
	// Started holds the last shrink and the last other roll that this WorkerPool started, for as long as
	// the spec asks for their work. Neither is started again until spec.retries is raised.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Started []StartedRoll `json:"started,omitempty"`
	// AcceptedLosses binds each entry of overrides.acceptDataLoss for as long as it is in the spec, so
	// that a later roll cannot apply the entry to another machine. With a nodeSelector, the entries are
	// those of overrides.acceptOutage.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	AcceptedLosses []AcceptedLoss `json:"acceptedLosses,omitempty"`
	// Call is set before a request is sent to the cloud, and is cleared when its outcome is known.
	// +optional
	Call *PoolCall `json:"call,omitempty"`
	// GrowingSince is when more machines were requested. It is cleared when they have all joined.
	// +optional
	GrowingSince *metav1.Time `json:"growingSince,omitempty"`

	// Reboot is set while spec.reboot is.
	// +optional
	Reboot *RebootStatus `json:"reboot,omitempty"`
}

// RebootStatus records when a pool's nodes were asked whether they need a reboot, and what they said.
type RebootStatus struct {
	// AskedAt is when they were last asked.
	// +optional
	AskedAt *metav1.MicroTime `json:"askedAt,omitempty"`

	// Generation is that of the spec at the time. After an edit, the nodes are asked again.
	// +optional
	Generation NonNegativeInt64 `json:"generation,omitempty"`

	// NextAt is when they are asked next. It is empty while they are being asked or rebooted.
	// +optional
	NextAt *metav1.Time `json:"nextAt,omitempty"`

	// Due lists the nodes that need a reboot, until a roll has been created for them.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Due []DueNode `json:"due,omitempty"`

	// Unasked lists the first 20 nodes that were left out, because they were NotReady, held or skipped.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Unasked []NodeNote `json:"unasked,omitempty"`

	// Unanswered lists the first 20 nodes that were asked and gave no answer.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Unanswered []NodeNote `json:"unanswered,omitempty"`

	// Skipped lists the nodes that a person took out of a roll. Each is left alone until it has been
	// rebooted, or until spec.retries is raised.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Skipped []DueNode `json:"skipped,omitempty"`
}

// Predecessor names a WorkerPool, a NodeRoll, or a WorkerPool and its NodeRoll.
type Predecessor struct {
	// +optional
	WorkerPool string `json:"workerPool,omitempty"`
	// +optional
	Roll string `json:"roll,omitempty"`
}

// NodeNote describes a problem with one node.
type NodeNote struct {
	// Name is the node's name, or the machine's ID if it has no Node.
	Name    string `json:"name"`
	Message string `json:"message"`
}

// AcceptedPool is the part of a valid spec that later specs are compared with.
type AcceptedPool struct {
	// +kubebuilder:validation:MaxProperties=100000
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// +kubebuilder:validation:MaxProperties=100000
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Taints []Taint `json:"taints,omitempty"`
	// Goal is not set until the spec has been validated against the cloud.
	// +optional
	Goal *Goal `json:"goal,omitempty"`
	// Retries is the value of spec.retries that the controller has already acted on.
	// +optional
	Retries NonNegativeInt32 `json:"retries,omitempty"`
	// +optional
	KeepName bool `json:"keepName,omitempty"`
}

// StartedRoll records the purpose of a NodeRoll, which may have been deleted since.
type StartedRoll struct {
	Name string `json:"name"`
	// +optional
	Goal Goal `json:"goal,omitzero"`
	// OfferFor is set for a migration to a newer image, whose Goal comes from the cloud. It is a hash of
	// the goal that the WorkerPool declared at the time.
	// +optional
	OfferFor string `json:"offerFor,omitempty"`
	// +optional
	Shrink *Shrink `json:"shrink,omitempty"`
}

// CallKind is a kind of request to the cloud. None of them deletes a machine.
//
// +kubebuilder:validation:Enum=CreatePool;Resize;RaiseMaxSize;LowerMinSize;SetGoal
type CallKind string

const (
	// CallCreatePool creates the pool.
	CallCreatePool CallKind = "CreatePool"
	// CallResize grows one of the pool's groups.
	CallResize CallKind = "Resize"
	// CallRaiseMaxSize raises the pool's maximum size before it grows.
	CallRaiseMaxSize CallKind = "RaiseMaxSize"
	// CallLowerMinSize lowers the pool's minimum size before it shrinks.
	CallLowerMinSize CallKind = "LowerMinSize"
	// CallSetGoal changes what new machines run.
	CallSetGoal CallKind = "SetGoal"
)

// PoolCall records one request to the cloud.
type PoolCall struct {
	Intent `json:",inline"`
	Kind   CallKind `json:"kind"`
	// Like is the pool that a new one copies.
	// +optional
	Like string `json:"like,omitempty"`
	// +optional
	Zone string `json:"zone,omitempty"`
	// From is the size or the limit before the request.
	// +optional
	From NonNegativeInt32 `json:"from,omitempty"`
	// To is the requested size or limit.
	// +optional
	To NonNegativeInt32 `json:"to,omitempty"`
}
