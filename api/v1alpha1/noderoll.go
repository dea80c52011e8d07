package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeRoll is one run of replacing machines, or of maintaining them in place, over one or more pools.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=roll,categories=replank
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is used as a label, so it may have at most 63 characters"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.inPlace) || !has(self.status) || !has(self.status.pools) || size(self.status.pools) == 0 || !has(self.status.pools[0].provider) || self.status.pools[0].provider == 'none'",message="this operator is too old for spec.inPlace, and would replace the machines; upgrade it"
// +kubebuilder:printcolumn:name=Pools,type=string,JSONPath=".spec.pools"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name=Done,type=integer,JSONPath=".status.done"
// +kubebuilder:printcolumn:name=Total,type=integer,JSONPath=".status.total"
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type NodeRoll struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodeRollSpec `json:"spec"`
	// +optional
	Status NodeRollStatus `json:"status,omitzero"`

	// Unreadable names a stored field that could not be decoded and was dropped. While it is set, no
	// controller acts on the roll.
	Unreadable string `json:"-"`
}

// Queued reports whether the roll has not started, and waits for a maintenance window or for its turn.
func (r *NodeRoll) Queued() bool {
	w := r.Status.Wait
	return r.Status.StartedAt == nil && w != nil && (w.Reason == ReasonOutsideWindow || w.Reason == ReasonAwaitingTurn)
}

// IsCleanUp reports whether the roll only undoes what deleted rolls left behind.
func (r *NodeRoll) IsCleanUp() bool { return r.Spec.Abort && r.Annotations[CleanUpAnnotation] != "" }

// NodeRollList is a list of NodeRolls.
//
// +kubebuilder:object:root=true
type NodeRollList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeRoll `json:"items"`
}

// NodeRollSpec says what to replace, and how carefully.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.abort) || !oldSelf.abort || (has(self.abort) && self.abort)",message="an abort cannot be taken back; start a new roll when it has finished"
// +kubebuilder:validation:XValidation:rule="has(self.migration) == has(oldSelf.migration)",message="a roll cannot become a migration, nor the reverse"
// +kubebuilder:validation:XValidation:rule="!has(self.migration) || (size(self.pools) == 1 && self.pools[0] != self.migration.to)",message="a migration is from one pool to another"
// +kubebuilder:validation:XValidation:rule="!has(self.migration) || (!has(self.skip) && !has(self.targets.nodes))",message="a migration takes every node of its pool, so none can be named or skipped"
// +kubebuilder:validation:XValidation:rule="!has(self.shrink) || !has(self.shrink.deletePool) || !self.shrink.deletePool || !has(self.skip)",message="deleting a pool takes every node of it, so none can be skipped"
// +kubebuilder:validation:XValidation:rule="has(self.shrink) == has(oldSelf.shrink)",message="a roll cannot become a shrink, nor the reverse"
// +kubebuilder:validation:XValidation:rule="!has(self.shrink) || (size(self.pools) == 1 && !has(self.migration) && !has(self.targets.nodes) && !(has(self.targets.all) && self.targets.all) && !has(self.goal.version) && !has(self.goal.image) && !has(self.goal.template) && !has(self.goal.machineType) && !has(self.goal.capacity) && !has(self.goal.maxPrice))",message="a shrink is of one pool, and has no targets, goal or migration"
// +kubebuilder:validation:XValidation:rule="has(self.inPlace) == has(oldSelf.inPlace)",message="a roll cannot become an in-place roll, nor the reverse"
// +kubebuilder:validation:XValidation:rule="!has(self.inPlace) || (size(self.pools) == 1 && !has(self.migration) && !has(self.shrink) && !has(self.goal.version) && !has(self.goal.image) && !has(self.goal.template) && !has(self.goal.machineType) && !has(self.goal.capacity) && !has(self.goal.maxPrice))",message="an in-place roll has one pool name, and no goal, migration or shrink"
// +kubebuilder:validation:XValidation:rule="!has(self.inPlace) || (has(self.abort) && self.abort) || has(self.inPlace.reboot) || has(self.inPlace.job) || has(self.inPlace.exec) || has(self.inPlace.hold)",message="inPlace needs one of reboot, job, exec and hold"
// +kubebuilder:validation:XValidation:rule="!has(self.inPlace) || (has(self.abort) && self.abort) || has(self.inPlace.due) || has(self.targets.nodes) || (has(self.targets.all) && self.targets.all)",message="an in-place roll needs targets.all, targets.nodes or inPlace.due"
type NodeRollSpec struct {
	// Pools names the pools to roll, as the cloud names them. For an in-place roll it has one name, of the
	// user's choice.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the pools of a roll cannot change"
	// +listType=set
	Pools []string `json:"pools"`

	// Targets selects the machines to replace. The default is the outdated machines.
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the targets of a roll cannot change; spec.skip leaves a node out"
	// +optional
	Targets Targets `json:"targets,omitzero"`

	// Goal says what new machines run. The default is the pool's current configuration.
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the goal of a roll cannot change"
	// +optional
	Goal Goal `json:"goal,omitzero"`

	// Migration moves all workloads to another pool, instead of replacing machines one by one.
	// +optional
	Migration *Migration `json:"migration,omitempty"`

	// Shrink removes machines instead of replacing them.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the size that a roll shrinks to cannot change"
	// +optional
	Shrink *Shrink `json:"shrink,omitempty"`

	// InPlace reboots, maintains or holds the nodes instead of replacing them.
	// +optional
	InPlace *InPlace `json:"inPlace,omitempty"`

	// Policy sets the limits and the pace. It may change during the roll.
	// +optional
	Policy RollPolicy `json:"policy,omitzero"`

	// Overrides holds the user's consents to losses that would otherwise block the roll.
	// +optional
	Overrides Overrides `json:"overrides,omitzero"`

	// AcceptedLosses binds entries of overrides.acceptDataLoss to the machine and the volumes that a plan
	// showed. An entry that is not listed here is bound when the roll first sees it. If the roll keeps the
	// disks of its nodes, the entries are those of overrides.acceptOutage.
	// +kubebuilder:validation:MaxItems=5000
	// +optional
	AcceptedLosses []AcceptedLoss `json:"acceptedLosses,omitempty"`

	// Paused stops every replacement at its current step, except those whose machine is already being
	// deleted.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Abort ends the roll. A replacement finishes if the request to delete its machine may have been sent.
	// All other replacements are undone.
	// +optional
	Abort bool `json:"abort,omitempty"`

	// Resumes counts how often a person resumed the roll. Raise it by one to
	// retry the steps that failed.
	// +optional
	Resumes NonNegativeInt32 `json:"resumes,omitempty"`

	// Skip lists node names or machine IDs that the roll leaves unchanged, although they are targets.
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=set
	// +optional
	Skip []string `json:"skip,omitempty"`
}

// Urgent reports whether the roll names its nodes. Such a roll goes ahead of another roll of the same
// pool that names none and has not started.
func (s NodeRollSpec) Urgent() bool { return len(s.Targets.Nodes) > 0 }

// KeepsDisks reports whether the roll only stops its nodes, and returns them to service with their data.
func (s NodeRollSpec) KeepsDisks() bool {
	return s.InPlace != nil && (s.InPlace.Hold == nil || !s.InPlace.Hold.Remove)
}

// NodeConsents returns the entries that are each bound to a node and its volumes: those of acceptOutage if
// the roll keeps the disks, and otherwise those of acceptDataLoss.
func (s NodeRollSpec) NodeConsents() []string {
	if s.KeepsDisks() {
		return s.Overrides.AcceptOutage
	}
	return s.Overrides.AcceptDataLoss
}

// Shrink turns a roll into the removal of machines from its one pool. replank chooses the machines, and
// removes them with the same safety checks as for a replacement.
//
// +kubebuilder:validation:XValidation:rule="!has(self.deletePool) || !self.deletePool || self.size == 0",message="deletePool needs a size of 0"
type Shrink struct {
	// Size is how many machines stay, in all zones together.
	Size NonNegativeInt32 `json:"size"`
	// DeletePool deletes the pool itself, once all its nodes are drained.
	// +optional
	DeletePool bool `json:"deletePool,omitempty"`
}

// Targets chooses the machines to replace.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.all) && self.all && has(self.nodes))",message="set all or nodes, not both"
type Targets struct {
	// All replaces every machine, outdated or not.
	// +optional
	All bool `json:"all,omitempty"`
	// Nodes lists the machines to replace, each by node name or machine ID.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=set
	// +optional
	Nodes []string `json:"nodes,omitempty"`
}

// Goal says what machines should run. An empty field keeps the pool's current value.
type Goal struct {
	// Version is the Kubernetes version.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Version string `json:"version,omitempty"`
	// Image is the operating system or machine image.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Image string `json:"image,omitempty"`
	// Template is the launch or instance template.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Template string `json:"template,omitempty"`
	// MachineType is the cloud's name for the size of a machine.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	MachineType string `json:"machineType,omitempty"`
	// Capacity is how machines are bought.
	// +optional
	Capacity Capacity `json:"capacity,omitempty"`
	// MaxPrice is the most to pay for an hour of a spot machine, such as "0.12".
	// +kubebuilder:validation:Pattern=`^[0-9]{1,6}(\.[0-9]{1,6})?$`
	// +optional
	MaxPrice string `json:"maxPrice,omitempty"`
}

// Capacity is how machines are bought.
//
// +kubebuilder:validation:Enum=OnDemand;Spot
type Capacity string

const (
	// OnDemand machines stay until they are deleted.
	OnDemand Capacity = "OnDemand"
	// Spot machines may be reclaimed by the cloud.
	Spot Capacity = "Spot"
)
