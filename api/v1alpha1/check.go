package v1alpha1

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Moment is a point in a replacement at which checks run.
//
// +kubebuilder:validation:Enum=BeforeDrain;BeforeDeletion;AfterRecovery
type Moment string

const (
	// BeforeDrain is after the node's data has moved, and just before the node is drained.
	BeforeDrain Moment = "BeforeDrain"
	// BeforeDeletion is after the node is drained, and just before its machine is deleted. In place, it
	// is just before the reboot or the action.
	BeforeDeletion Moment = "BeforeDeletion"
	// AfterRecovery is when the evicted pods are Ready and storage has its full redundancy again.
	AfterRecovery Moment = "AfterRecovery"
)

// Check is a user-defined condition. It is retried until it passes or the step times out. A check is also
// a lock, which a node takes when its drain starts.
//
// +kubebuilder:validation:XValidation:rule="[has(self.objects), has(self.http), has(self.job)].filter(x, x).size() == 1",message="set exactly one of objects, http and job"
type Check struct {
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// When lists the points in each replacement at which the check must pass.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=3
	// +listType=set
	When []Moment `json:"when"`
	// MaxParallel is how many nodes may hold the check's lock at once, across all rolls. A node holds it
	// from the start of its drain until its replacement is done. The default is 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MaxParallel *int32 `json:"maxParallel,omitempty"`

	// +optional
	Objects *ObjectsCheck `json:"objects,omitempty"`
	// +optional
	HTTP *HTTPCheck `json:"http,omitempty"`
	// +optional
	Job *JobCheck `json:"job,omitempty"`
}

// ObjectsCheck passes if at least one object matches, and an expression over the objects is true.
type ObjectsCheck struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Namespace is empty for all namespaces.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Expression is written in CEL. It can use the list `objects`, and the strings `node`, `machine`,
	// `zone`, `pool`, `roll` and `moment`.
	// +kubebuilder:validation:MaxLength=4096
	Expression string `json:"expression"`
}

// HTTPCheck passes if a request gets a 2xx response. The request has the headers Replank-Node,
// Replank-Machine, Replank-Zone, Replank-Pool, Replank-Roll and Replank-Moment.
type HTTPCheck struct {
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://`
	URL string `json:"url"`
	// Method is GET by default.
	// +kubebuilder:validation:Enum=GET;POST
	// +optional
	Method string `json:"method,omitempty"`
}

// JobCheck passes if a Job succeeds. The Job gets the environment variables REPLANK_NODE, REPLANK_MACHINE,
// REPLANK_ZONE, REPLANK_POOL, REPLANK_ROLL and REPLANK_MOMENT.
type JobCheck struct {
	Namespace string `json:"namespace"`
	Image     string `json:"image"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	Command []string `json:"command"`
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// EnvFromSecret names a Secret whose keys become environment variables too.
	// +optional
	EnvFromSecret string `json:"envFromSecret,omitempty"`
}

// ReplicatedClaims declares that an application replicates the data of some PersistentVolumeClaims on
// local disks. Nodes that hold such claims of the same namespace are replaced one at a time.
//
// +kubebuilder:validation:XValidation:rule="self.deleteStranded",message="a claim cannot outlive its disk: set deleteStranded to true to consent to its deletion"
type ReplicatedClaims struct {
	Namespace string `json:"namespace"`
	// Name is the name of a PersistentVolumeClaim. A * matches any text.
	// +kubebuilder:validation:Pattern=`^[-a-z0-9.*]+$`
	Name string `json:"name"`
	// Check names the check that passes when the application has all its replicas. It must run both
	// BeforeDrain and AfterRecovery.
	// +kubebuilder:validation:MaxLength=40
	Check string `json:"check"`
	// DeleteStranded allows each PersistentVolumeClaim to be deleted once its machine is gone, so that the
	// application creates a new one.
	DeleteStranded bool `json:"deleteStranded"`
}

// GuardedBy reports whether check is the one that r names, and runs at both required moments.
func (r ReplicatedClaims) GuardedBy(check Check) bool {
	return check.Name == r.Check && slices.Contains(check.When, BeforeDrain) && slices.Contains(check.When, AfterRecovery)
}

// Probe tests storage on the first new node of each pool before anything relies on that node. It attaches
// a volume there, writes to it and reads it back.
type Probe struct {
	// +kubebuilder:validation:MinLength=1
	StorageClass string `json:"storageClass"`
	// Namespace is where the PersistentVolumeClaim and the Job are created. The default is "default".
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Image needs sh, sync and cat. The default is busybox.
	// +optional
	Image string `json:"image,omitempty"`
}

// CheckLabel marks the pods of checks and probes. A drain does not wait for them.
const CheckLabel = Group + "/check"

// ProbePrefix, followed by twelve hexadecimal digits, names a probe's PersistentVolumeClaim and Job.
const ProbePrefix = "replank-probe-"

// IsProbeClaim reports whether name is that of a probe's PersistentVolumeClaim. The volume of such a claim
// holds no user data, and may outlive the claim.
func IsProbeClaim(name string) bool {
	id, found := strings.CutPrefix(name, ProbePrefix)
	return found && len(id) == 12 && strings.Trim(id, "0123456789abcdef") == ""
}

// ProbeStatus is the progress of a pool's storage probe.
type ProbeStatus struct {
	Probe `json:",inline"`
	Node  string `json:"node"`
	// +optional
	Passed bool `json:"passed,omitempty"`
	// Removed means that the probe's PersistentVolumeClaim and Job have been deleted.
	// +optional
	Removed bool `json:"removed,omitempty"`
}

// StrandedClaim is a replicated PersistentVolumeClaim whose disk is deleted with the machine.
type StrandedClaim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Volume names the PersistentVolume, so that a new claim of the same name is
	// never mistaken for this one.
	Volume string `json:"volume"`
	// Since is when the node got its turn among the nodes that hold such claims.
	Since metav1.MicroTime `json:"since"`
}
