package storage

import "github.com/replank/replank/internal/finding"

// A Member is one node, as the storage system sees it.
type Member struct {
	// Domain is the failure domain that the node is in.
	Domain string
	// Ready means that the system's daemons on the node are running and in service.
	Ready bool
	// NoDisks means that those daemons store no volume data, as with a Ceph monitor alone. Such a node
	// does not satisfy SuccessorMustJoin.
	NoDisks bool
	// Accepts means that the system may put new replicas on the node, up to Free bytes.
	Accepts bool
	Free    int64
	// Disks replaces Free for a system that places replicas on individual disks: a replica must then fit
	// on one of them.
	Disks []Disk
	// Pull is set by a system that itself chooses where a replica goes, and prefers the node with the most room.
	// It is that room, in bytes. The node with the most is replaced first, or it would be given the replicas of
	// others, which would then move twice.
	Pull int64
	// SuccessorMustJoin means that a roll waits until the node's successor is a Ready member too.
	SuccessorMustJoin bool
	// DiskKinds describes the node's disks, in phrases such as "a block disk". With SuccessorMustJoin, a
	// roll waits until the successor reports all the same phrases.
	DiskKinds []string
	// ForbidsSurge, if set, says why the successor must not start before this machine is deleted.
	ForbidsSurge string
	// NeedsSurge, if set, says why the successor must be in service before this machine is deleted. It
	// does not apply when the pool shrinks.
	NeedsSurge string
	// BlocksOtherDomains, if set, says why nodes in other failure domains may be impossible to drain from
	// the time this node is drained until its machine is deleted.
	BlocksOtherDomains string
	// DrainBlockers say why a drain of the node could not finish. No consent overrides them, and the node
	// is not cordoned while it has one. One that clears by itself is a Warning.
	DrainBlockers []finding.Finding
	// RemovalBlockers are like DrainBlockers, but apply only if the node's disks are to go.
	RemovalBlockers []finding.Finding
	// SuccessorWarnings say how the storage on a new node will differ from this one's.
	SuccessorWarnings []finding.Finding

	// WorkLeft measures what Evacuate still has to move off the node, in any unit. It must change while
	// copying makes progress, and must be 0 only when everything has moved.
	WorkLeft int64
	// BytesLeft estimates the data that an evacuation would still have to copy, whether or not one has begun. It
	// is only shown to people.
	BytesLeft int64
	// Evacuating means that the system has been asked for everything that the evacuation needs so far, so
	// that Evacuate need not be called now.
	Evacuating bool
	// MarkedMachine is the machine id that Evacuate or HoldOff was called with. It stays set until every
	// change that they made has been undone or cleaned up.
	MarkedMachine string
	// ObserveOnly means that the driver changes nothing for this node. Forget does nothing, so a roll does
	// not wait for the member to disappear.
	ObserveOnly bool

	// NeedsStop means that a drain would not stop a daemon with a Rebuilt replica on this node. Evacuate
	// is called with Node.Drained until it has stopped the daemon and this is false.
	NeedsStop bool

	// NeedsHandover means that the disks of the node's Kept replicas do not move by themselves. The driver
	// moves them, and is told when by Node.Drained, and where by Node.Successor.
	NeedsHandover bool
	// DisksReleased means that the node no longer uses those disks.
	DisksReleased bool
	// HandoverWait says what the handover of the disks is waiting for, for messages.
	HandoverWait string

	// DeletionRefusal, if set, is the system's own reason why the machine may not be deleted yet, in
	// addition to what Report.Volumes shows.
	DeletionRefusal string
	// Refusal is set if replank knows no safe way to replace the node.
	Refusal *finding.Finding

	// RefusesOnlyRemoval means that Refusal does not apply to a stop in place, which the report is enough
	// to judge.
	RefusesOnlyRemoval bool

	// StopFindings apply only to a stop in place. While one is a Blocker, the node is not stopped.
	StopFindings []finding.Finding

	// NeedsHoldOff means that the system would rebuild the node's replicas if the node stopped for long. The
	// driver must then be a RebuildDelayer.
	NeedsHoldOff bool

	// QuorumUnknown, if set, says why the health of the control plane's datastore cannot be read. The node
	// is then stopped only under a policy that has a quorumCheck.
	QuorumUnknown string
}

// A Disk is one of a member's disks that accepts new replicas.
type Disk struct {
	// Free is the capacity left for reservations, in bytes. A new replica takes Volume.Size of it.
	Free int64
	// Unused is the space left for data, in bytes. A new replica takes Volume.Used of it.
	Unused int64
	// Classes lists the values of Volume.Class that may be placed on the disk.
	Classes []string
}
