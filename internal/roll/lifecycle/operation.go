package lifecycle

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// An operation is what happens to one node: its steps in order, and the first of them from
// which it cannot be undone. Before that, a skip or an abort leads through Undoing to Skipped.
type operation struct {
	steps           []step
	pointOfNoReturn v1alpha1.ReplacementPhase
	// obsolete reports whether the operation is no longer needed, and is to be undone. It may be nil.
	obsolete func(*Replacement) bool
	// whileFailed runs instead of a step that has failed, until a person answers. It may be nil.
	whileFailed func(*Replacement)
}

// A step is what is done in one phase. It returns a wait, or nil if it has entered another phase or is idle.
type step struct {
	phase v1alpha1.ReplacementPhase
	run   func(*Replacement, *Shared) *wait.Wait
}

// replace swaps a machine for a new one. Without surge it begins at Copying, and Recovering
// waits for the new machine.
func replace() operation {
	return operation{pointOfNoReturn: v1alpha1.Deleting, steps: []step{
		{v1alpha1.Provisioning, provision},
		{v1alpha1.Copying, copyOff},
		{v1alpha1.Draining, drain},
		{v1alpha1.Detaching, detach},
		{v1alpha1.Verifying, verifyThen(deleteMachine)},
		{v1alpha1.Deleting, awaitDeletion},
		{v1alpha1.Cleaning, clean},
		{v1alpha1.Recovering, awaitRecovery},
	}}
}

// remove deletes a machine for good, to shrink its pool. No new node comes, so the machine is
// deleted only once its disks serve elsewhere.
func remove() operation {
	return operation{pointOfNoReturn: v1alpha1.Deleting, obsolete: neededAfterAll, steps: []step{
		{v1alpha1.Copying, copyOff},
		{v1alpha1.Draining, drain},
		{v1alpha1.Detaching, detach},
		{v1alpha1.Verifying, verifyThen(deleteOnceDisksMoved)},
		{v1alpha1.Deleting, awaitDeletion},
		{v1alpha1.Cleaning, clean},
		{v1alpha1.Recovering, awaitRecovery},
	}}
}

// removeSpare deletes a machine that the roll added, and does not need.
func removeSpare() operation {
	op := replace()
	op.steps = op.steps[1:]
	return op
}

// removeWithPool empties a node, which then rests as Drained until its whole pool is deleted.
func removeWithPool() operation {
	return operation{pointOfNoReturn: v1alpha1.Deleting, steps: []step{
		{v1alpha1.Copying, copyOff},
		{v1alpha1.Draining, drain},
		{v1alpha1.Detaching, detach},
		{v1alpha1.Verifying, verifyThen(rest)},
		{v1alpha1.Drained, stayDrained},
		{v1alpha1.Deleting, awaitGone},
		{v1alpha1.Cleaning, clean},
		{v1alpha1.Recovering, awaitRecovery},
	}}
}

// maintain stops a node in place for a reboot, a job or a command.
func maintain() operation {
	return operation{pointOfNoReturn: v1alpha1.Maintaining, obsolete: doneByOthers, whileFailed: letStorageRebuild, steps: []step{
		{v1alpha1.Preparing, prepare},
		{v1alpha1.Draining, drain},
		{v1alpha1.Detaching, detach},
		{v1alpha1.Verifying, verifyStopThen(startAction)},
		{v1alpha1.Maintaining, awaitAction},
		{v1alpha1.Recovering, awaitReturn},
	}}
}

// hold stops a node in place for somebody else.
func hold() operation {
	return operation{pointOfNoReturn: v1alpha1.Held, whileFailed: letStorageRebuild, steps: []step{
		{v1alpha1.Preparing, prepare},
		{v1alpha1.Draining, drain},
		{v1alpha1.Detaching, detach},
		{v1alpha1.Verifying, verifyStopThen(startHold)},
		{v1alpha1.Held, awaitRelease},
		{v1alpha1.Recovering, awaitReturn},
	}}
}

// holdForRemoval empties a node of its data too. Cleaning is left out if its Node is still there at the release.
func holdForRemoval() operation {
	return operation{pointOfNoReturn: v1alpha1.Held, steps: []step{
		{v1alpha1.Copying, copyOff},
		{v1alpha1.Draining, drain},
		{v1alpha1.Detaching, detach},
		{v1alpha1.Verifying, verifyThen(startRemovalHold)},
		{v1alpha1.Held, awaitRelease},
		{v1alpha1.Cleaning, clean},
		{v1alpha1.Recovering, awaitReturn},
	}}
}

// holdForDrainer has storage ready for a drain that another tool makes.
func holdForDrainer(kind state.Kind) operation {
	first := v1alpha1.Copying
	if kind.KeepsDisks() {
		first = v1alpha1.Preparing
	}
	return operation{pointOfNoReturn: v1alpha1.Held, steps: []step{
		{first, prepareForeignDrain},
		{v1alpha1.Detaching, rebuildForDrainer},
		{v1alpha1.Held, awaitRelease},
		{v1alpha1.Cleaning, clean},
		{v1alpha1.Recovering, awaitReturn},
	}}
}

func (e *Env) operationFor(rep *v1alpha1.NodeReplacement) operation {
	switch {
	case e.Roll.DrainedByOther():
		return holdForDrainer(e.Roll.Kind)
	case e.Roll.Kind == state.Maintenance:
		return maintain()
	case e.Roll.Kind == state.Hold:
		return hold()
	case e.Roll.Kind == state.RemovalHold:
		return holdForRemoval()
	case e.PoolDrain != nil:
		return removeWithPool()
	case e.Roll.Kind == state.Shrink:
		return remove()
	case state.IsRemoval(rep):
		return removeSpare()
	case e.replace.steps == nil:
		e.replace = replace()
	}
	return e.replace
}

// index returns the place of a phase among the steps, or -1.
func (op operation) index(phase v1alpha1.ReplacementPhase) int {
	return slices.IndexFunc(op.steps, func(s step) bool { return s.phase == phase })
}

// canUndo reports whether a node in this phase is still before the point of no return.
func (op operation) canUndo(phase v1alpha1.ReplacementPhase) bool {
	return phase != v1alpha1.Undoing && !phase.Finished() && op.index(phase) < op.index(op.pointOfNoReturn)
}

// beforeDrain is the phase that ends with the cordon.
func (op operation) beforeDrain() v1alpha1.ReplacementPhase {
	return op.steps[max(0, op.index(v1alpha1.Draining)-1)].phase
}

// proceed enters the phase that follows the present one.
func (r *Replacement) proceed() { r.enter(r.op.steps[r.op.index(r.phase())+1].phase) }

// neededAfterAll reports whether removing the machine would take its pool below the size that
// the shrink is for, because somebody else has removed a machine that was to stay.
func neededAfterAll(r *Replacement) bool {
	// A machine with a stored deletion is not counted as live even if the deletion had no effect,
	// so the count would be too low.
	return r.stored.Status.Deletion == nil && r.env.Capacity.AtTargetSize()
}
