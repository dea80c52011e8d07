package poolplan

import (
	"fmt"

	"github.com/replank/replank/api/v1alpha1"
)

// A wait explains why a WorkerPool is not Ready. A nil *wait means that the next step may run.
type wait struct {
	v1alpha1.Explanation
	kind waitKind
	// poll means that no watch will report the end of the wait, so the cloud is read every few seconds.
	poll bool
}

// A waitKind decides how a wait shows in the conditions and in a preview.
type waitKind int

const (
	// waiting is a wait that may end without a change to the WorkerPool, such as the wait for a roll.
	waiting waitKind = iota
	// working means that the controller's own step is in progress. A preview does not report such a wait.
	working
	// unmet means that the state of the cluster or the pool allows no change at present.
	unmet
	// stalled means that the spec is valid, but nothing more will happen until a person acts.
	stalled
	// invalid means that the spec cannot be accepted. The WorkerPool is then Stalled too.
	invalid
)

func waitf(kind waitKind, reason v1alpha1.Reason, format string, args ...any) *wait {
	return &wait{kind: kind, Explanation: v1alpha1.Explanation{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

func (w *wait) remedyf(format string, args ...any) *wait {
	w.Remedy = fmt.Sprintf(format, args...)
	return w
}

func (w *wait) polling() *wait {
	w.poll = true
	return w
}

func (w *wait) stalls() bool { return w != nil && (w.kind == stalled || w.kind == invalid) }

// Reasons in a WorkerPool's status. Those that other packages match on are in the API package.
const (
	reasonAbortingRoll     v1alpha1.Reason = "AbortingRoll"
	reasonAmbiguousPool    v1alpha1.Reason = "AmbiguousPool"
	reasonAutoscaled       v1alpha1.Reason = "Autoscaled"
	reasonAwaitingMachines v1alpha1.Reason = "AwaitingMachines"
	reasonChangingGoal     v1alpha1.Reason = "ChangingGoal"
	reasonCloudDisagrees   v1alpha1.Reason = "CloudDisagrees"
	reasonCloudRefused     v1alpha1.Reason = "CloudRefused"
	reasonCreating         v1alpha1.Reason = "Creating"
	reasonDeleting         v1alpha1.Reason = "Deleting"
	reasonDrifted          v1alpha1.Reason = "Drifted"
	reasonForbidden        v1alpha1.Reason = "Forbidden"
	reasonGrowing          v1alpha1.Reason = "Growing"
	reasonInvalidGoal      v1alpha1.Reason = "InvalidGoal"
	reasonInvalidSize      v1alpha1.Reason = "InvalidSize"
	reasonInvalidSpec      v1alpha1.Reason = "InvalidSpec"
	reasonMigrating        v1alpha1.Reason = "Migrating"
	reasonNoCapacity       v1alpha1.Reason = "NoCapacity"
	reasonNoCloud          v1alpha1.Reason = "NoCloud"
	reasonNoFreeName       v1alpha1.Reason = "NoFreeName"
	reasonOrdering         v1alpha1.Reason = "Ordering"
	reasonPending          v1alpha1.Reason = "Pending"
	reasonPoolClaimed      v1alpha1.Reason = "PoolClaimed"
	reasonPoolCreating     v1alpha1.Reason = "PoolCreating"
	reasonPoolDeleting     v1alpha1.Reason = "PoolDeleting"
	reasonPoolGone         v1alpha1.Reason = "PoolGone"
	reasonPoolNotFound     v1alpha1.Reason = "PoolNotFound"
	reasonPoolUpdating     v1alpha1.Reason = "PoolUpdating"
	reasonRebooting        v1alpha1.Reason = "Rebooting"
	reasonUnanswered       v1alpha1.Reason = "NodeUnanswered"
	reasonRelabelling      v1alpha1.Reason = "Relabelling"
	reasonRollAborted      v1alpha1.Reason = "RollAborted"
	reasonRollBlocked      v1alpha1.Reason = "RollBlocked"
	reasonRollHalted       v1alpha1.Reason = "RollHalted"
	reasonRollIncomplete   v1alpha1.Reason = "RollIncomplete"
	reasonRolling          v1alpha1.Reason = "Rolling"
	reasonShrinking        v1alpha1.Reason = "Shrinking"
	reasonStartingRoll     v1alpha1.Reason = "StartingRoll"
	reasonUnchanged        v1alpha1.Reason = "Unchanged"
	reasonUnsupported      v1alpha1.Reason = "Unsupported"
	reasonUpdated          v1alpha1.Reason = "Updated"
	reasonValid            v1alpha1.Reason = "Valid"
	reasonVersionSkew      v1alpha1.Reason = "VersionSkew"
	reasonWrongProvider    v1alpha1.Reason = "WrongProvider"
)
