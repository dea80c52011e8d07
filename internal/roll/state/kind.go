// Package state reads a NodeRoll and its NodeReplacements, and builds the status that
// they will have next. The other packages learn here what a stored field means.
package state

import "github.com/replank/replank/api/v1alpha1"

// A Kind is what a roll does to its pools. It decides which nodes are chosen and in
// what order, and which operation each of them goes through.
type Kind int

const (
	// Rolling replaces machines within their pools.
	Rolling Kind = iota
	// Shrink removes machines until the pool has a smaller size.
	Shrink
	// Migration drains a pool into a new one, and then deletes it.
	Migration
	// PoolDeletion drains a pool into the rest of the cluster, and then deletes it.
	PoolDeletion
	// CleanUp undoes what abandoned rolls left behind.
	CleanUp
	// Maintenance stops each node in place, for a reboot or another action.
	Maintenance
	// Hold stops a node in place for somebody else.
	Hold
	// RemovalHold empties a node of its pods and its data for somebody else.
	RemovalHold
)

// KindOf returns the kind of a roll.
func KindOf(roll *v1alpha1.NodeRoll) Kind {
	switch spec := &roll.Spec; {
	case roll.IsCleanUp():
		return CleanUp
	case roll.IsHold() && spec.InPlace.Hold.Remove:
		return RemovalHold
	case roll.IsHold():
		return Hold
	case spec.InPlace != nil:
		return Maintenance
	case spec.Migration != nil:
		return Migration
	case spec.Shrink == nil:
		return Rolling
	case spec.Shrink.DeletePool:
		return PoolDeletion
	}
	return Shrink
}

// DrainsPool reports whether the roll drains every node of a pool, and then deletes the
// pool in one call.
func (k Kind) DrainsPool() bool { return k == Migration || k == PoolDeletion }

// LosesMachines reports whether the cluster ends with fewer machines, so that no new
// node will make room for pods or replicas.
func (k Kind) LosesMachines() bool { return k == Shrink || k == PoolDeletion || k == RemovalHold }

// KeepsDisks reports whether the roll's nodes only stop, and return with their data.
func (k Kind) KeepsDisks() bool { return k == Maintenance || k == Hold }

// PoolDeletionIntent returns the place where a roll that DrainsPool stores its intent to
// delete that pool. The stored format has one field for both kinds, under status.migration.
func PoolDeletionIntent(status *v1alpha1.NodeRollStatus) **v1alpha1.Intent {
	return &status.Migration.Deletion
}

// Committed reports whether the deletion of the drained pool may have been sent. From
// then on the roll cannot be aborted.
func Committed(status *v1alpha1.NodeRollStatus) bool {
	return status.Migration != nil && status.Migration.Deletion != nil
}

// AbortRequested reports whether a person has aborted the roll, or deleted it.
func AbortRequested(roll *v1alpha1.NodeRoll) bool {
	return roll.Spec.Abort || roll.DeletionTimestamp != nil
}

// Aborting reports whether an abort was requested in time to be carried out.
func Aborting(roll *v1alpha1.NodeRoll) bool { return AbortRequested(roll) && !Committed(&roll.Status) }

// IsSpare reports whether the roll added the replacement's machine, and does not need it.
// Any other machine with a replacement is one that the roll was started for.
func IsSpare(roll *v1alpha1.NodeRoll, rep *v1alpha1.NodeReplacement) bool {
	return IsRemoval(rep) && KindOf(roll) != Shrink
}

// MovesToTemporaryPool reports whether the roll is on the first leg of a migration that keeps its
// pool's name. Such a migration goes to a temporary pool, and then back to a new pool under the
// first name. Each leg has the usual steps and the usual rollback.
func (r *Roll) MovesToTemporaryPool() bool {
	return r.Kind == Migration && r.Spec.Migration.KeepName && !r.Returning()
}
