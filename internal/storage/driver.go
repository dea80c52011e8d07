// Package storage defines how replank sees a storage system: where the replicas of its data are, and how
// to move them. A Driver reports facts in a form that is the same for all systems, and roll/safety decides
// from them what is safe.
//
// To replace a node, the controller calls Evacuate until the node's data has moved, drains the node,
// deletes its machine, and calls Forget. After an abort it calls Restore instead. It calls Read before
// each step, and Read's Report is all that it knows of a step's progress.
//
// To stop a node in place, it calls HoldOff if the driver asks for that, drains the node, and calls Restore
// once the node's daemons are back, or once the node has stayed away for too long.
//
// A new driver is a folder in this package and an entry in the table in storage/systems. Its tests must
// pass the suite in storagetest.
package storage

import "context"

// A Driver talks to one storage cluster. It must be safe for concurrent use, and its writes must be safe
// to repeat. It must record each change in the cluster, before or together with the change, so that
// another process can undo it.
type Driver interface {
	// Name identifies the storage cluster, such as "longhorn" or
	// "ceph/rook-ceph".
	Name() string
	// Read asks the system for its current state, and never answers from a cache. stopping names the nodes
	// whose replicas are offline for a roll, or are about to be. A missing or malformed answer from the
	// system must be an error.
	Read(ctx context.Context, stopping []string) (Report, error)
	// Evacuate takes the next step in moving data off a node or, for a dead node, in rebuilding the data
	// elsewhere. It does not wait for the copying. It is called after each Read until Member.Evacuating is
	// true.
	Evacuate(ctx context.Context, node Node) error
	// Restore undoes the changes that Evacuate or HoldOff made, and no others, for a node that stays. It is
	// called until Member.MarkedMachine no longer names the node's machine.
	Restore(ctx context.Context, node Node) error
	// Forget removes a deleted machine from the system. It is called until the report has no member of
	// that name or, if node.Reused, until Member.MarkedMachine no longer names the machine.
	Forget(ctx context.Context, node Node) error
}

// A RebuildDelayer is a Driver whose system would rebuild the replicas of a stopped node after some time.
type RebuildDelayer interface {
	// HoldOff keeps the system from rebuilding or moving the node's replicas for as long as the node is
	// stopped. It is called while Member.NeedsHoldOff is true, and must set Member.MarkedMachine. Several
	// nodes may be held off at once, so a setting that they share is restored with the last of them.
	HoldOff(ctx context.Context, node Node) error
}

// ReadOnly provides the write methods of a Driver that only reports. They do nothing.
type ReadOnly struct{}

// Evacuate implements Driver.
func (ReadOnly) Evacuate(context.Context, Node) error { return nil }

// Restore implements Driver.
func (ReadOnly) Restore(context.Context, Node) error { return nil }

// Forget implements Driver.
func (ReadOnly) Forget(context.Context, Node) error { return nil }

// A Node is the Kubernetes node that a write applies to, with the cloud's id of its machine. Both are
// needed because clouds reuse node names, but never machine ids.
type Node struct {
	Name    string
	Machine string
	// Reused means that the machine is gone, and that a new machine has the same node name.
	Reused bool

	// Heir tells Evacuate which new node is in service in this one's place, if any is.
	Heir string
	// Stopping asks Evacuate to prepare another node to run an Unplaceable replica. It is set only while
	// this node holds the lock on its failure domain.
	Stopping bool
	// Drained tells Evacuate that no workload runs on the node any more. If the member NeedsHandover,
	// Evacuate must then release its disks, and is called until DisksReleased. If the member NeedsStop,
	// Evacuate must stop its daemons.
	Drained bool
	// Successor asks Forget to bring the released disks into service on another node. Forget is then
	// called until Member.MarkedMachine no longer names the old machine.
	Successor Successor
}

// A Successor is the new node, and its machine, that replaces an old one.
type Successor struct {
	Name    string
	Machine string
}

// Disks lets a driver ask the cloud about a machine's disks.
type Disks interface {
	// KeptDisks returns the cloud's ids of the data disks that are attached to a Node's machine and are
	// known to survive its deletion.
	KeptDisks(ctx context.Context, providerID string) ([]string, error)
}
