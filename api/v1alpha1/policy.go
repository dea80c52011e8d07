package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RollPolicy sets the limits and the pace of a roll. Each limit applies to each pool separately.
//
// +kubebuilder:validation:XValidation:rule="!has(self.replicatedClaims) || self.replicatedClaims.all(r, has(self.checks) && self.checks.exists(c, c.name == r.check && 'BeforeDrain' in c.when && 'AfterRecovery' in c.when))",message="replicated claims need a check of the name that they give, run both BeforeDrain and AfterRecovery"
// +kubebuilder:validation:XValidation:rule="!has(self.quorumCheck) || (has(self.checks) && self.checks.exists(c, c.name == self.quorumCheck && 'BeforeDrain' in c.when && 'AfterRecovery' in c.when))",message="quorumCheck needs a check of that name, run both BeforeDrain and AfterRecovery"
type RollPolicy struct {
	// MaxSurge is how many machines may exist above the starting size: a
	// number, or a percentage rounded up. The default is 10%, rounded up to the
	// step by which the pool grows.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^(100|[0-9]{1,2})%$')",message="must be a number from 0, or a percentage from 0% to 100%"
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self <= 2147483647",message="must be at most 2147483647"
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// MaxUnavailable is how far the nodes that are Ready, schedulable and not
	// draining may fall below the starting size: a number, or a percentage
	// rounded down. The default is 0. In place it is 10%, and a percentage allows at least one node.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^(100|[0-9]{1,2})%$')",message="must be a number from 0, or a percentage from 0% to 100%"
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self <= 2147483647",message="must be at most 2147483647"
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// MaxParallel limits the number of replacements in progress. The default, 0, means no limit.
	// +optional
	MaxParallel NonNegativeInt32 `json:"maxParallel,omitempty"`

	// Canary is how many nodes are replaced first, before any others start. The default is 1.
	// +optional
	Canary *NonNegativeInt32 `json:"canary,omitempty"`

	// Soak is how long the new nodes that replaced the canaries must stay healthy before the other
	// replacements start. The default is 5m.
	// +kubebuilder:validation:XValidation:rule="!self.contains('d') && duration(self) >= duration('0s')",message="must be a duration such as 5m, and not negative. The largest unit is h, so a day is 24h"
	// +kubebuilder:validation:XValidation:rule="self.contains('d') || duration(self) <= duration('876000h')",message="must be at most 876000h, which is 100 years"
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`

	// Settle is how long a new node must stay healthy before the roll relies on it. The default is 30s.
	// +kubebuilder:validation:XValidation:rule="!self.contains('d') && duration(self) >= duration('0s')",message="must be a duration such as 30s, and not negative. The largest unit is h, so a day is 24h"
	// +kubebuilder:validation:XValidation:rule="self.contains('d') || duration(self) <= duration('876000h')",message="must be at most 876000h, which is 100 years"
	// +optional
	Settle *metav1.Duration `json:"settle,omitempty"`

	// StepTimeout is how long each step may take. While data is being copied, it is how long the copy may
	// make no progress. The default is 20m.
	// +kubebuilder:validation:XValidation:rule="!self.contains('d') && duration(self) > duration('0s')",message="must be a duration such as 20m, and more than 0. The largest unit is h, so a day is 24h"
	// +kubebuilder:validation:XValidation:rule="self.contains('d') || duration(self) <= duration('876000h')",message="must be at most 876000h, which is 100 years"
	// +optional
	StepTimeout *metav1.Duration `json:"stepTimeout,omitempty"`

	// DeregistrationDelay is how long load balancers get to deregister a node before it is deleted, if a
	// Service sends traffic to nodes. The default is 1m, or the longest delay that the annotations of such
	// a Service declare.
	// +kubebuilder:validation:XValidation:rule="!self.contains('d') && duration(self) >= duration('0s')",message="must be a duration such as 1m, and not negative. The largest unit is h, so a day is 24h"
	// +kubebuilder:validation:XValidation:rule="self.contains('d') || duration(self) <= duration('876000h')",message="must be at most 876000h, which is 100 years"
	// +optional
	DeregistrationDelay *metav1.Duration `json:"deregistrationDelay,omitempty"`

	// MaxNodeAge is the age above which a node counts as outdated. The default is no limit.
	// +kubebuilder:validation:XValidation:rule="!self.contains('d') && duration(self) > duration('0s')",message="must be a duration such as 720h, and more than 0. The largest unit is h, so a day is 24h"
	// +kubebuilder:validation:XValidation:rule="self.contains('d') || duration(self) <= duration('876000h')",message="must be at most 876000h, which is 100 years"
	// +optional
	MaxNodeAge *metav1.Duration `json:"maxNodeAge,omitempty"`

	// DeadAfter is how long a node must be continuously NotReady to count as dead. Until then, the roll
	// waits for the node. The default is 5m.
	// +kubebuilder:validation:XValidation:rule="!self.contains('d') && duration(self) > duration('0s')",message="must be a duration such as 5m, and more than 0. The largest unit is h, so a day is 24h"
	// +kubebuilder:validation:XValidation:rule="self.contains('d') || duration(self) <= duration('876000h')",message="must be at most 876000h, which is 100 years"
	// +optional
	DeadAfter *metav1.Duration `json:"deadAfter,omitempty"`

	// RemoteStorage names CSI drivers and external Ceph clusters that keep no data on the nodes. A driver
	// that replank does not know blocks the roll until it is listed here.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=320
	// +listType=set
	// +optional
	RemoteStorage []string `json:"remoteStorage,omitempty"`

	// Consents allow pods to be evicted despite a risk, by workload or by namespace. `replank plan POOL -o
	// policy` prints the consents that a roll needs.
	// +kubebuilder:validation:MaxItems=2000
	// +optional
	Consents []Consent `json:"consents,omitempty"`

	// Windows are the times at which a replacement or a drain may start. A drain
	// that has started finishes. The default is any time.
	// +kubebuilder:validation:MaxItems=20
	// +optional
	Windows []Window `json:"windows,omitempty"`

	// IgnoreHealthChecks names health checks of the storage system that the roll does not wait for. The
	// roll always waits for missing replicas.
	// +kubebuilder:validation:MaxItems=100
	// +listType=set
	// +optional
	IgnoreHealthChecks []string `json:"ignoreHealthChecks,omitempty"`

	// Checks are user-defined conditions, for example for applications that replicate their own data.
	// +kubebuilder:validation:MaxItems=20
	// +listType=map
	// +listMapKey=name
	// +optional
	Checks []Check `json:"checks,omitempty"`

	// QuorumCheck names the check that passes only while etcd has all its members. It lets control-plane
	// nodes be stopped where replank cannot read that itself.
	// +kubebuilder:validation:MaxLength=40
	// +optional
	QuorumCheck string `json:"quorumCheck,omitempty"`

	// ReplicatedClaims allows nodes to be replaced although they hold local volumes, because an
	// application replicates the data on those volumes.
	// +kubebuilder:validation:MaxItems=20
	// +optional
	ReplicatedClaims []ReplicatedClaims `json:"replicatedClaims,omitempty"`

	// +optional
	Probe *Probe `json:"probe,omitempty"`
}

// Overrides are consents to losses that would otherwise block the roll.
type Overrides struct {
	// AllowPods names pods, as NAMESPACE/NAME, that may be evicted although they lose data, have no
	// controller, or ask not to be disrupted. Each entry also covers the pods that the same workload
	// creates later in the roll.
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:Pattern=`^[^/]+/[^/]+$`
	// +listType=set
	// +optional
	AllowPods []string `json:"allowPods,omitempty"`
	// AcceptDataLoss names nodes that may be deleted together with the replicas that cannot be moved off
	// them. Each entry is bound once, to one machine and to the volumes that are at risk on it at that
	// time. If more volumes become at risk, replank prints another entry for them, as NODE@CODE.
	// +kubebuilder:validation:MaxItems=5000
	// +listType=set
	// +optional
	AcceptDataLoss []string `json:"acceptDataLoss,omitempty"`
	// AcceptOutage names nodes that may be stopped in place although a volume then stops serving pods on
	// other nodes. It gives up no data. Its entries are bound as those of AcceptDataLoss are.
	// +kubebuilder:validation:MaxItems=5000
	// +listType=set
	// +optional
	AcceptOutage []string `json:"acceptOutage,omitempty"`

	// DeleteEmptyDirData lets every pod lose its emptyDir and ephemeral
	// volumes, unless it serves PersistentVolumes from them.
	// +optional
	DeleteEmptyDirData bool `json:"deleteEmptyDirData,omitempty"`
}

// MaxDuration, 100 years, is the longest duration that the schema accepts. The sum of two such durations
// still fits in a time.Duration.
const MaxDuration = 876000 * time.Hour

// Clamp limits each of the policy's durations to MaxDuration.
func (p *RollPolicy) Clamp() {
	for _, d := range []**metav1.Duration{&p.Soak, &p.Settle, &p.StepTimeout, &p.DeregistrationDelay, &p.MaxNodeAge, &p.DeadAfter} {
		*d = clamp(*d)
	}
}

func clamp(d *metav1.Duration) *metav1.Duration {
	if d != nil && d.Duration > MaxDuration {
		return &metav1.Duration{Duration: MaxDuration}
	}
	return d
}
