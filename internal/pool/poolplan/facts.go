// Package poolplan decides how to bring a pool to its WorkerPool's spec, in three steps: validate the
// spec, prepare the change, and update the pool by the cheapest safe method. The package has no client and
// no clock.
//
// The package never deletes a machine itself. It creates a NodeRoll for that, so that every deletion
// passes the roll planner's safety checks.
package poolplan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/pool/nodelabels"
	"github.com/replank/replank/internal/provider"
)

// Facts are the inputs of one decision. Decide does not modify them.
type Facts struct {
	Declared *v1alpha1.WorkerPool
	// Pools are all WorkerPools. The entry with Declared's name is ignored in favour of Declared.
	Pools []v1alpha1.WorkerPool
	Rolls []v1alpha1.NodeRoll
	Nodes []corev1.Node
	// Provider is empty if the cluster is not on a supported cloud.
	Provider string
	// Manages reports whether this process acts on the named WorkerPool. It is nil in a preview, which
	// does not wait for other pools.
	Manages func(name string) bool
	// DeletedWithCRD means that Declared is being deleted because its CRD is. CRDForbidden means that this
	// process lacks the permission to find that out.
	DeletedWithCRD, CRDForbidden bool

	// CloudState is the result of the latest read for QueryOf's query. It is nil before the first read.
	CloudState *CloudState
	// ChangedAt is when the spec last changed, or a roll began or ended. A CloudState that was read before
	// this time is not used.
	ChangedAt time.Time
	// PatchErrors holds, by node name, the error of the last attempt to patch labels and taints.
	PatchErrors map[string]string
	// Attempt is this process's last call to the cloud.
	Attempt Attempt

	// Sentinels is nil in a process that starts no reboots, as any but the operator.
	Sentinels *Sentinels

	Now         time.Time
	CallTimeout time.Duration
}

// An Attempt is one call to the cloud.
type Attempt struct {
	Call v1alpha1.PoolCall
	// Err is the call's error, and RetryAt is the earliest time at which it may be sent again.
	Err     error
	RetryAt time.Time
	// Repeats counts the identical calls that directly preceded this one.
	Repeats int
}

// A Query says what to read from the cloud for one WorkerPool.
type Query struct {
	// Declared is the pool's name in the spec, and Pool is its last known name in the cloud. Next is the
	// pool that an unfinished migration moves to.
	Declared, Pool, Next string
	// Like is the pool to copy if Pool does not exist.
	Like string
	Goal provider.Goal
	// KeepName means that the pool should have its declared name.
	KeepName bool
}

// A CloudState is what the cloud returned for a Query.
type CloudState struct {
	// AsOf is when the read began.
	AsOf time.Time
	// Err is set if the read failed. Only AsOf is valid then.
	Err           error
	ServerVersion string

	// Pool is nil if the pool does not exist. Like is then the pool to copy, if there is one.
	Pool, Next, Like *provider.Pool
	// GoalError is why the cloud rejected the goal. Pool or Like was then read without a goal.
	GoalError string
	// Names lists the cluster's pools. It is read only if a pool may have to be found or created.
	Names []string
}

// Machines returns the machines of Pool and Next, by canonical provider ID.
func (s *CloudState) Machines() map[string]provider.Machine {
	machines := map[string]provider.Machine{}
	for _, pool := range []*provider.Pool{s.Pool, s.Next} {
		if pool == nil {
			continue
		}
		for _, m := range pool.Machines {
			if m.ProviderID != "" {
				machines[provider.CanonicalID(m.ProviderID)] = m
			}
		}
	}
	return machines
}

// A Decision is a new status, and the actions to take after that status has been stored.
type Decision struct {
	Status v1alpha1.WorkerPoolStatus
	// Finalizer says whether the WorkerPool should have the finalizer.
	Finalizer bool
	// SendCall means that Status.Call is new and must be sent.
	SendCall bool
	// NewRoll is a roll to create. UpdatedRoll is a changed copy of OriginalRoll, to be patched.
	NewRoll, UpdatedRoll, OriginalRoll *v1alpha1.NodeRoll
	// ReadNow asks for a read of the cloud at once, and Poll for one every few seconds.
	ReadNow, Poll bool
	// Ask holds the nodes that must now be asked whether they need a reboot.
	Ask []corev1.Node
	// WakeAt is when to decide again although nothing has changed. It is zero if there is no such time.
	WakeAt  time.Time
	Preview Preview
	// Evicting holds the nodes that would get a new NoExecute taint.
	Evicting map[*corev1.Node]nodelabels.Desired
}
