package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// AllNodes is the pool name of an in-place roll that was given no pool.
	AllNodes = "nodes"
	// DefaultTaskNamespace is where the pods of an in-place roll run. It usually admits privileged pods.
	DefaultTaskNamespace = "kube-system"
	// TaskLabel marks a pod that replank runs on a node to reboot it, to run a job on it, or to ask
	// whether it needs a reboot. Its value is reboot, job or sentinel.
	TaskLabel = Group + "/task"
)

// InPlace makes a roll keep its machines. It stops each node for a while, does something to it, and returns it
// to service. No cloud is asked: the roll's one pool is only a name for the nodes that are selected here.
//
// +kubebuilder:validation:XValidation:rule="[has(self.reboot), has(self.job), has(self.exec), has(self.hold)].filter(x, x).size() <= 1",message="set only one of reboot, job, exec and hold"
// +kubebuilder:validation:XValidation:rule="has(self.reboot) == has(oldSelf.reboot) && has(self.job) == has(oldSelf.job) && has(self.exec) == has(oldSelf.exec) && has(self.hold) == has(oldSelf.hold)",message="what a roll does to its nodes cannot change"
// +kubebuilder:validation:XValidation:rule="self.selector == oldSelf.selector && has(self.nodes) == has(oldSelf.nodes) && has(self.due) == has(oldSelf.due)",message="the nodes of a roll cannot change; spec.skip leaves a node out"
type InPlace struct {
	// Selector is a label selector, as kubectl takes it, for the nodes that the roll's limits count. An
	// empty one selects every node.
	// +kubebuilder:validation:MaxLength=4096
	Selector string `json:"selector"`

	// Nodes narrows the selection to the nodes with these names.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the nodes of a roll cannot change; spec.skip leaves a node out"
	// +listType=set
	// +optional
	Nodes []string `json:"nodes,omitempty"`

	// Due lists the nodes that have asked for a reboot. They are the targets, unless spec.targets chooses.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the nodes of a roll cannot change; spec.skip leaves a node out"
	// +optional
	Due []DueNode `json:"due,omitempty"`

	// Reboot reboots each node from a privileged pod.
	// +optional
	Reboot *Reboot `json:"reboot,omitempty"`

	// Job runs an image on each node, as system-upgrade-controller does.
	// +optional
	Job *NodeJob `json:"job,omitempty"`

	// Exec has `replank maintain --exec` run a command for each node.
	// +optional
	Exec *Exec `json:"exec,omitempty"`

	// Hold keeps each node out of service until the roll is aborted. A NodeHold creates such a roll.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="what a roll does to its nodes cannot change"
	// +optional
	Hold *Hold `json:"hold,omitempty"`

	// Namespace is where the pods of Reboot and Job run. The default is kube-system.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// ExpectReboot means that a node is done only once it has a new boot ID. Reboot implies it.
	// +optional
	ExpectReboot bool `json:"expectReboot,omitempty"`

	// ExpectVersion means that a node is done only once its kubelet or its operating system has this
	// version. A node that has it already is left alone.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^v?[0-9][0-9A-Za-z.+_-]*$`
	// +optional
	ExpectVersion string `json:"expectVersion,omitempty"`
}

// ExpectsReboot reports whether a node is done only once it has a new boot ID.
func (p *InPlace) ExpectsReboot() bool { return p.Reboot != nil || p.ExpectReboot }

// RunsPods reports whether the action on a node is a privileged pod.
func (p *InPlace) RunsPods() bool { return p.Reboot != nil || p.Job != nil }

// IsHold reports whether the roll only keeps nodes out of service for somebody.
func (r *NodeRoll) IsHold() bool { return r.Spec.InPlace != nil && r.Spec.InPlace.Hold != nil }

// DueNode is a node that has asked for a reboot.
type DueNode struct {
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`

	// BootID is the boot in which the node asked. A node that has rebooted since is left alone.
	// +kubebuilder:validation:MaxLength=64
	BootID string `json:"bootID"`
}

// Reboot configures the pod that reboots a node.
type Reboot struct {
	// Image must have sh and nsenter. The default is busybox.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Image string `json:"image,omitempty"`
}

// NodeJob is a privileged pod in the node's own namespaces, with the node's root folder at /host.
type NodeJob struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Image string `json:"image"`

	// Args replace the image's default arguments.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=16384
	// +optional
	Args []string `json:"args,omitempty"`
}

// Exec stands for a command of the local shell. The command itself is never stored, and never read from the
// cluster: only the process that was given it runs it.
type Exec struct {
	// Digest is the SHA-256 of the command, by which that process recognizes its roll.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`
}

// Hold says what may happen to a node while it is held.
type Hold struct {
	// Remove means that the node may lose its disks, so its data is moved off first.
	// +optional
	Remove bool `json:"remove,omitempty"`

	// Drainer names another tool that drains the node. The roll then only waits for storage.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Drainer string `json:"drainer,omitempty"`
}

// InPlaceStatus is what a replacement records when its machine stays.
type InPlaceStatus struct {
	// NodeUID tells the Node from a later one of the same name.
	// +optional
	NodeUID types.UID `json:"nodeUID,omitempty"`

	// KeepCordon means that the node had replank's cordon already, as the nodes of a pool that a migration
	// keeps do.
	// +optional
	KeepCordon bool `json:"keepCordon,omitempty"`

	// GaveBack means that the node was returned to service once, because storage got worse after its drain.
	// +optional
	GaveBack bool `json:"gaveBack,omitempty"`

	// BootID is the node's boot ID from before the action or the hold.
	// +optional
	BootID string `json:"bootID,omitempty"`

	// Pods has an entry for each pod that stayed on the drained node: a hash of the containers that ran
	// then, or "" if the pod was not Ready. After a reboot, a pod with the same hash has yet to restart.
	// +kubebuilder:validation:MaxProperties=10000
	// +optional
	Pods map[string]string `json:"pods,omitempty"`

	// KeptPods names, as NAMESPACE/NAME, the pods of storage that another tool's drain may not evict yet.
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	KeptPods []string `json:"keptPods,omitempty"`

	// Retries counts how often a person has had the action run again.
	// +optional
	Retries NonNegativeInt32 `json:"retries,omitempty"`

	// Action is set before the action may start.
	// +optional
	Action *NodeAction `json:"action,omitempty"`

	// HealthySince is the time since which the node, its pods and its storage daemons have been back.
	// +optional
	HealthySince *metav1.MicroTime `json:"healthySince,omitempty"`

	// NewBootID is the node's boot ID when it was back, if that is not BootID.
	// +optional
	NewBootID string `json:"newBootID,omitempty"`

	// Version is the kubelet's version when the node was back.
	// +optional
	Version string `json:"version,omitempty"`
}

// NodeAction records one run of a pod or a command for a node.
//
// A command runs in the process that was given it, which need not be the controller. That process takes
// the action by setting StartedAt and Runner in a conditional write, before Deadline and before it starts the
// command. It then clears AskedAt whenever that is set, and at last sets Outcome.
type NodeAction struct {
	Intent `json:",inline"`

	// Pod is NAMESPACE/NAME. It is empty for a command.
	// +optional
	Pod string `json:"pod,omitempty"`

	// StartedAt is when the pod was first seen, or when the command was taken.
	// +optional
	StartedAt *metav1.MicroTime `json:"startedAt,omitempty"`

	// Runner names the process that runs the command.
	// +optional
	Runner string `json:"runner,omitempty"`

	// AskedAt is when the controller asked whether that process is still alive.
	// +optional
	AskedAt *metav1.MicroTime `json:"askedAt,omitempty"`

	// Outcome is empty until the action has ended.
	// +optional
	Outcome ActionOutcome `json:"outcome,omitempty"`

	// Message says why the action did not succeed.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Message string `json:"message,omitempty"`

	// EndedAt is when the controller first saw the outcome.
	// +optional
	EndedAt *metav1.MicroTime `json:"endedAt,omitempty"`
}

// ActionOutcome is how a pod or a command ended.
//
// +kubebuilder:validation:Enum=Succeeded;Failed;Interrupted
type ActionOutcome string

const (
	// ActionSucceeded means that it exited with 0.
	ActionSucceeded ActionOutcome = "Succeeded"
	// ActionFailed means that it exited with another code, or could not start.
	ActionFailed ActionOutcome = "Failed"
	// ActionInterrupted means that its result is unknown: it was killed, perhaps by the reboot that it
	// asked for, or the process that ran it is gone.
	ActionInterrupted ActionOutcome = "Interrupted"
)
