package storage

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/finding"
)

// A Report is one storage cluster at one moment.
type Report struct {
	// Members holds the nodes that the system knows, by node name. Every node
	// with a copy is one.
	Members map[string]Member
	Volumes []Volume
	// Pods selects the system's own pods. They need no consent, leave last, and
	// have budgets that the system opens and closes as it sees fit.
	Pods []PodSelector
	// Alarms are the system's own complaints, beyond what Volumes show. Nothing
	// goes offline or is deleted while one stands, unless the user ignores it.
	Alarms []Alarm
	// StopRefusal is the system's reason why the nodes that Read was asked
	// about may not be offline together. It is empty if they may.
	StopRefusal string
	// Patience is how long the system may rightly take to react to a node that
	// stopped. No step's deadline is shorter.
	Patience time.Duration
	// Findings concern any roll of a member, and are heeded before it starts.
	Findings []finding.Finding
}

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

// A Volume is anything that the system keeps in copies: a volume, a placement
// group, or the membership of a quorum.
type Volume struct {
	// Name is a phrase for messages, such as "volume shop/cart-data".
	Name string
	// Claim is set on a volume that only its application could replicate.
	Claim types.NamespacedName
	// Want is the declared number of copies.
	Want int
	// Quorum is how many must be online for the volume to serve. It is 0 for
	// a single Kept copy whose owner has accepted an outage while it is carried.
	Quorum int
	Copies []Copy
	// Size is the room that one more copy needs, in bytes.
	Size int64
	// OnePerDomain means that no two copies may share a failure domain.
	OnePerDomain bool
	// Stuck says why the system will not restore a missing copy by itself, and
	// what a person can do. It is empty if it will.
	Stuck string
}

// A Copy is one replica of a volume.
type Copy struct {
	// Node is where the copy is served from. It is empty if that is no node of
	// this cluster, or none at present.
	Node string
	// Healthy means whole and current. A copy that is being built is not.
	Healthy bool
	Fate    Fate
}

// Fate says what becomes of a copy when its node is replaced.
type Fate int

const (
	// Stranded copies die with the machine, and nothing can move them.
	Stranded Fate = iota
	// Moved copies die with the machine, so Evacuate moves them first.
	Moved
	// Rebuilt copies go offline with the drain, and the system then builds
	// another elsewhere, as Rook does for a monitor.
	Rebuilt
	// Kept copies are on a disk that outlives the machine. They go offline with
	// the drain, and come back on another node.
	Kept
)

// A PodSelector matches the pods of one namespace that have all the labels.
type PodSelector struct {
	Namespace string
	Labels    map[string]string
}

// An Alarm is one of the system's health checks that is failing.
type Alarm struct {
	// Code is the system's name for the check, by which a user can ignore it.
	Code    string
	Message string
}

// A Survey is what all the storage systems of a cluster answered to one round
// of questions, by Driver.Name.
type Survey struct {
	Reports map[string]Report
	// Failures holds the error of each system that gave no report.
	Failures map[string]string
}
