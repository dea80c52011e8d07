package safety

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// A Candidate is a machine that somebody wants to stop or remove.
type Candidate struct {
	// Name is the node name by which storage knows the machine. It is empty if the
	// machine was never seen with a Node.
	Name string
	// Node is nil if the machine has none at present.
	Node *snapshot.Node
	// Machine is nil once Pool no longer lists it.
	Machine *provider.Machine
	Pool    *snapshot.Pool
	// NodeLost is when the machine's Node was first seen to be deleted. It may be zero.
	NodeLost time.Time
	Terms
}

// Terms are the settings and the consents under which a Candidate is judged.
type Terms struct {
	// InPlace means that the node only stops, and returns with its disks.
	InPlace bool
	// DrainedByOther means that another tool drains the node, and may remove it straight after. That tool
	// answers for the control plane.
	DrainedByOther bool
	// Served names the systems in which a node that has been drained was in service before.
	Served []string
	// QuorumChecked means that a check of the user's passes only while etcd has all its members.
	QuorumChecked bool
	// DeadAfter is how long the node must be NotReady to count as dead.
	DeadAfter time.Duration
	// Named means that the user asked for this machine by name. It can then count as dead
	// even while so many nodes are NotReady that it looks like an outage.
	Named bool
	// IgnoredAlarms holds the codes of the storage health checks that the user ignores.
	IgnoredAlarms []string
	// RemoteStorage names the systems that keep no data on the nodes.
	RemoteStorage []string
	// LostBefore holds the OrphanedNames from before the machine was made. Their data
	// cannot be on it.
	LostBefore []string
	// TakenBack means that a roll added the machine, and that the roll is being aborted.
	TakenBack bool
	// Accepted holds the losses that the person was shown, and consented to.
	Accepted []Loss
	// Replicated holds the PersistentVolumeClaims whose data the application replicates itself.
	Replicated []types.NamespacedName
}

// NewCandidate describes a machine on a roll's terms, with no loss accepted.
func NewCandidate(roll *state.Roll, name string, node *snapshot.Node, m *provider.Machine, pool *snapshot.Pool) Candidate {
	spec := &roll.Spec
	c := Candidate{Name: name, Node: node, Machine: m, Pool: pool}
	c.DeadAfter, c.IgnoredAlarms, c.RemoteStorage = roll.DeadAfter, spec.Policy.IgnoreHealthChecks, spec.Policy.RemoteStorage
	c.InPlace, c.QuorumChecked = roll.Kind.KeepsDisks(), spec.Policy.QuorumCheck != ""
	c.DrainedByOther = roll.DrainedByOther()
	if node != nil && !node.Ready && m != nil {
		c.Named = slices.Contains(spec.Targets.Nodes, name) || slices.Contains(spec.Targets.Nodes, m.ID)
	}
	if roll.DryRun {
		// A dry run only works out the order, so every NotReady node is dead at once.
		// The preflight checks report an outage.
		c.DeadAfter, c.Named = math.MinInt64, true
	}
	return c
}
