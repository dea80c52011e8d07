package storage

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/finding"
)

// A Volume is anything that the system replicates: a volume, a placement group, or the state of a quorum.
type Volume struct {
	// Name is a phrase for messages, such as "volume shop/cart-data".
	Name string
	// PVC is set only for a volume that the storage system does not replicate, though its application
	// might. A policy's replicatedClaims are matched against it.
	PVC types.NamespacedName
	// Want is the configured number of replicas.
	Want int
	// Quorum is the number of replicas that must be online for the volume to be available. It is 0 for a
	// single Kept replica whose owner has accepted an outage during the handover of its disks, and for a
	// control plane of one member.
	Quorum int
	Copies []Copy
	// Local means that only pods on the node that holds the volume can use it. They stop with that node, so
	// the volume has no bearing on a stop in place.
	Local bool
	// Votes means that the copies are the members' votes in the system's quorum, and hold no data. They are Kept,
	// but do not move: a vote ends when its member is forgotten, and the volume then wants one fewer.
	Votes bool
	// Unused means that no pod uses the volume now, so that nothing notices if it stops serving for a while.
	Unused bool

	// Size is the capacity that one more replica would reserve, in bytes.
	Size int64
	// Used is how many of those bytes are written. It is used only for members that report Disks.
	Used int64
	// Class describes the disks that can hold a replica, such as "a block disk tagged ssd". It is matched
	// against Disk.Classes, and shown in messages.
	Class string
	// OnePerDomain means that no two replicas may be in the same failure domain.
	OnePerDomain bool
	// Hosts, if it is not nil, names the only nodes on which a replica can be Rebuilt.
	Hosts []string
	// Remedy, if set, says what a person can do about a Stranded replica, other than accept the loss of
	// all data on its node.
	Remedy string
	// Stuck, if set, says why the system will not restore a missing replica by itself, and what a person
	// can do.
	Stuck string
	// OffersDataLoss means that Remedy or Stuck offers --accept-data-loss with a node's name.
	OffersDataLoss bool
}

// NoNode is used as the node name for data that may be on a machine without a Node object, when the Node's
// former name is unknown. It is not a valid name for a real Node.
const NoNode = "(no Node)"

// A Copy is one replica of a volume.
type Copy struct {
	// Node names the node that serves the replica. It is empty if the replica is outside this cluster, or
	// is not on any node at present. If the replica is on a machine whose Node object is gone, Node is the
	// name that the system remembers, or else NoNode. Such a replica is assumed to be on any machine that
	// has no Node.
	Node string
	// Healthy means complete and up to date. A replica that is still being built is not healthy.
	Healthy bool
	Fate    Fate
	// DrainBlocker is set if the node cannot be drained while this replica is on it, so that accepting its
	// loss would not let the roll continue. It takes effect only if the replica will stay on the node: it
	// is Stranded, is not Healthy, or has nowhere to go.
	DrainBlocker *finding.Finding
}

// Fate says what happens to a replica when its node is replaced.
type Fate int

const (
	// A Stranded replica is lost with the machine and cannot be moved, like a local PersistentVolume.
	Stranded Fate = iota
	// A Moved replica would be lost with the machine, so Evacuate moves it first, as with Longhorn.
	Moved
	// A Rebuilt replica goes offline when the node is drained, and the system then builds a new one on
	// another node, as Rook does for a Ceph monitor.
	Rebuilt
	// A Kept replica is on a disk that outlives the machine, like a portable Ceph OSD. It goes offline
	// when the node is drained, and comes back on another node with its data.
	Kept
)
