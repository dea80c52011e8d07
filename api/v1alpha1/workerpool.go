package v1alpha1

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkerPool declares one pool of machines.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=replank
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is used as a label, so it may have at most 63 characters; spec.pool takes a longer one"
// +kubebuilder:printcolumn:name=Pool,type=string,JSONPath=".status.pool"
// +kubebuilder:printcolumn:name=Size,type=integer,JSONPath=".status.size"
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=".status.readyNodes"
// +kubebuilder:printcolumn:name=Outdated,type=integer,JSONPath=".status.outdated"
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name=Roll,type=string,priority=1,JSONPath=".status.roll"
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type WorkerPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec WorkerPoolSpec `json:"spec"`
	// +optional
	Status WorkerPoolStatus `json:"status,omitzero"`

	// Unreadable names a stored field that could not be decoded and was dropped.
	Unreadable string `json:"-"`
}

// WorkerPoolList is a list of WorkerPools.
//
// +kubebuilder:object:root=true
type WorkerPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkerPool `json:"items"`
}

// WorkerPoolSpec is the desired state of a pool. An omitted field keeps the pool's current value.
//
// +kubebuilder:validation:XValidation:rule="has(self.pool) ? has(oldSelf.pool) && self.pool == oldSelf.pool : !has(oldSelf.pool)",message="pool cannot change: declare the other pool in a WorkerPool of its own"
// +kubebuilder:validation:XValidation:rule="has(self.nodeSelector) == has(oldSelf.nodeSelector)",message="a cloud's pool cannot become a node selector, nor the reverse"
// +kubebuilder:validation:XValidation:rule="!(has(self.size) && has(self.autoscaled) && self.autoscaled)",message="set size or autoscaled, not both"
// +kubebuilder:validation:XValidation:rule="!(has(self.maxPrice) && has(self.capacity) && self.capacity == 'OnDemand')",message="maxPrice is for Spot capacity"
// +kubebuilder:validation:XValidation:rule="!has(self.nodeSelector) || !(has(self.pool) || has(self.provider) || has(self.like) || has(self.size) || (has(self.autoscaled) && self.autoscaled) || has(self.version) || has(self.image) || has(self.template) || has(self.machineType) || has(self.capacity) || has(self.maxPrice) || (has(self.outdated) && self.outdated != 'Report') || (has(self.deletionPolicy) && self.deletionPolicy == 'Delete'))",message="a pool that is a nodeSelector has no cloud, so only labels, taints and reboots apply"
// +kubebuilder:validation:XValidation:rule="!has(self.reboot) || has(self.nodeSelector)",message="reboot needs a nodeSelector"
// +kubebuilder:validation:XValidation:rule="!has(self.reboot) || !(has(self.keepName) || (has(self.policy) && (has(self.policy.maxSurge) || has(self.policy.maxNodeAge) || has(self.policy.probe))) || (has(self.overrides) && has(self.overrides.acceptDataLoss)))",message="a reboot keeps its machine, so keepName, policy.maxSurge, policy.maxNodeAge, policy.probe and overrides.acceptDataLoss do not apply"
type WorkerPoolSpec struct {
	// Pool is the cloud's name for the pool. The default is the name of this object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Pool string `json:"pool,omitempty"`
	// Provider is the cloud that the cluster must be on, as for --provider.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Provider string `json:"provider,omitempty"`
	// NodeSelector defines the pool as the nodes that have these labels, for a cluster without a supported
	// cloud. Only labels, taints and reboots apply to such a pool.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=20
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Like names an existing pool. When this pool is created, it copies from that pool whatever is not
	// declared here, such as zones and networks.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Like string `json:"like,omitempty"`
	// Size is the number of machines in all zones together.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=15000
	// +optional
	Size *int32 `json:"size,omitempty"`
	// Autoscaled leaves the size to an autoscaler.
	// +optional
	Autoscaled bool `json:"autoscaled,omitempty"`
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
	// MaxPrice is the most to pay for an hour of a spot machine.
	// +kubebuilder:validation:Pattern=`^[0-9]{1,6}(\.[0-9]{1,6})?$`
	// +optional
	MaxPrice string `json:"maxPrice,omitempty"`
	// Labels are kept on every node of the pool.
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.startsWith('node-role.kubernetes.io/') || !k.matches('^([^/]*[.])?(kubernetes|k8s)[.]io/'))",message="the domains kubernetes.io and k8s.io are reserved for Kubernetes, except node-role.kubernetes.io"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.matches('^([^/]*[.])?replank[.]dev/'))",message="the domain replank.dev is reserved for what replank itself sets"
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are kept on every node of the pool.
	// +kubebuilder:validation:MaxItems=50
	// +listType=map
	// +listMapKey=key
	// +listMapKey=effect
	// +kubebuilder:validation:XValidation:rule="self.all(t, t.key.startsWith('node-role.kubernetes.io/') || !t.key.matches('^([^/]*[.])?(kubernetes|k8s)[.]io/'))",message="the domains kubernetes.io and k8s.io are reserved for Kubernetes, except node-role.kubernetes.io"
	// +kubebuilder:validation:XValidation:rule="self.all(t, !t.key.matches('^([^/]*[.])?replank[.]dev/'))",message="the domain replank.dev is reserved for what replank itself sets"
	// +optional
	Taints []Taint `json:"taints,omitempty"`
	// Reboot has the operator reboot the nodes that ask for it, within the policy's windows. It needs
	// NodeSelector.
	// +optional
	Reboot *PoolReboot `json:"reboot,omitempty"`

	// Policy sets the limits and the pace of the pool's rolls.
	// +optional
	Policy RollPolicy `json:"policy,omitzero"`
	// Overrides are the consents that are copied to each of the pool's rolls.
	// +optional
	Overrides Overrides `json:"overrides,omitzero"`
	// Outdated says what to do with machines that become outdated while the spec is unchanged. Report, the
	// default, lists them in the status. Roll replaces them. Migrate replaces them, and also moves to a
	// new pool when the cloud offers a newer image that only a new pool can have.
	// +kubebuilder:default=Report
	// +optional
	Outdated OutdatedPolicy `json:"outdated,omitempty"`
	// KeepName says whether a migration ends under the declared name, by moving to a temporary pool and
	// back. By default, only a migration to a newer image does so.
	// +optional
	KeepName *bool `json:"keepName,omitempty"`
	// Parallel lets the pool's rolls run alongside those of other WorkerPools. By
	// default they run one at a time.
	// +optional
	Parallel bool `json:"parallel,omitempty"`
	// DeletionPolicy says what deleting this object does to the pool: Retain,
	// the default, or Delete.
	// +kubebuilder:default=Retain
	// +optional
	DeletionPolicy PoolDeletionPolicy `json:"deletionPolicy,omitempty"`
	// Retries counts the user's requests to try again. Raise it by one to resume a halted roll, to restart
	// an aborted one, to replace the outdated machines once, or to recreate a pool that was deleted.
	// Raising it does not request a newer image.
	// +optional
	Retries NonNegativeInt32 `json:"retries,omitempty"`
}

// Goal returns what the machines are declared to run.
func (s WorkerPoolSpec) Goal() Goal {
	return Goal{Version: s.Version, Image: s.Image, Template: s.Template, MachineType: s.MachineType, Capacity: s.Capacity, MaxPrice: s.MaxPrice}
}

// DeclaredPool is the name under which the pool was declared.
func (p *WorkerPool) DeclaredPool() string { return cmp.Or(p.Spec.Pool, p.Name) }

// CurrentPool is the cloud's name for the pool, as far as the status knows it.
func (p *WorkerPool) CurrentPool() string { return cmp.Or(p.Status.Pool, p.DeclaredPool()) }

// After returns the names of the WorkerPools that came before this one when it was last applied.
func (p *WorkerPool) After() []string {
	return strings.FieldsFunc(p.Annotations[AfterAnnotation], func(r rune) bool { return r == ',' })
}

// Order returns a key that sorts WorkerPools into the order in which their rolls run. Pools sort by
// name, except that the pools of one apply directly follow its first pool, in the order of the files.
// This works because a comma sorts before every character that a name can contain.
func (p *WorkerPool) Order() string {
	return strings.Join(slices.Concat(p.After(), []string{p.Name}), ",")
}

// PoolReboot says how a pool's nodes are asked whether they need a reboot. A node needs one if it has the
// file /var/run/reboot-required.
type PoolReboot struct {
	Reboot `json:",inline"`

	// Period is how often the nodes are asked while a window is open. They are also asked when one opens.
	// The default is 1h.
	// +kubebuilder:validation:XValidation:rule="!self.contains('d') && duration(self) >= duration('10s')",message="must be a duration such as 1h, and at least 10s. The largest unit is h, so a day is 24h"
	// +kubebuilder:validation:XValidation:rule="self.contains('d') || duration(self) <= duration('876000h')",message="must be at most 876000h, which is 100 years"
	// +optional
	Period *metav1.Duration `json:"period,omitempty"`

	// Namespace is where the pods run that ask and reboot. The default is kube-system.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// Taint is a taint of a node.
type Taint struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key"`
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Value string `json:"value,omitempty"`
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect string `json:"effect"`
}

// OutdatedPolicy says what to do with outdated machines.
//
// +kubebuilder:validation:Enum=Report;Roll;Migrate
type OutdatedPolicy string

const (
	// OutdatedReport only lists outdated machines in the status.
	OutdatedReport OutdatedPolicy = "Report"
	// OutdatedRoll replaces outdated machines automatically, within their pool.
	OutdatedRoll OutdatedPolicy = "Roll"
	// OutdatedMigrate is OutdatedRoll, and also migrates the pool when the cloud offers a newer image that
	// only a new pool can have.
	OutdatedMigrate OutdatedPolicy = "Migrate"
)

// Replaces reports whether outdated machines are replaced automatically.
func (o OutdatedPolicy) Replaces() bool { return o == OutdatedRoll || o == OutdatedMigrate }

// PoolDeletionPolicy says what deleting a WorkerPool does to its pool.
//
// +kubebuilder:validation:Enum=Retain;Delete
type PoolDeletionPolicy string

const (
	// PoolRetain leaves the pool alone.
	PoolRetain PoolDeletionPolicy = "Retain"
	// PoolDelete drains the pool with the same safety checks as a roll, and then deletes it.
	PoolDelete PoolDeletionPolicy = "Delete"
)
