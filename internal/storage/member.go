package storage

import "github.com/replank/replank/internal/finding"

// A Member is one node, as the storage system sees it.
type Member struct {
	// Domain is the failure domain that the node is in.
	Domain string
	// Ready means that the system's daemons on the node are in service.
	Ready bool
	// Accepts means that the system may put new copies on the node, up to Free
	// bytes.
	Accepts bool
	Free    int64
	// Inherited means that the node's successor is to become a Ready member
	// too, and is waited for.
	Inherited bool
	// ForbidsSurge says why the successor must not start before this machine is
	// gone. It is empty if it may.
	ForbidsSurge string
	// HoldsOthers says why, once this node is drained, those of other domains may
	// have to wait until its machine is gone. It is empty if they need not.
	HoldsOthers string

	// Left measures what Evacuate has still to move off the node, in any unit.
	// It changes while copying makes progress, and is 0 only when all is moved.
	Left int64
	// Evacuating means that Evacuate has nothing more to ask for at present.
	Evacuating bool
	// Mark is the machine id that Evacuate was called with, for as long as
	// anything that it changed stands.
	Mark string

	// Carried means that the node's Kept copies do not move by themselves: the
	// driver has to be told when the node is drained, and who succeeds it.
	Carried bool
	// Released means that the node has let go of those copies' disks.
	Released bool
	// Transit says what carrying them waits for at present.
	Transit string

	// Objection is the system's own reason why the machine may not be deleted
	// yet, beyond what Volumes show. It is empty if there is none.
	Objection string
	// Refusal is set if replank knows no safe way to replace the node.
	Refusal *finding.Finding
}
