package provider

import (
	"strings"

	"github.com/replank/replank/internal/finding"
)

// A Pool is a set of machines with one configuration, as one read of the cloud showed it.
type Pool struct {
	Name string
	// Provider names the cloud API, such as "ibm".
	Provider string
	// Groups are the parts of the pool that have a size of their own.
	Groups []Group
	// Machines holds every machine that is not yet gone.
	Machines []Machine
	// NodeLabels are the labels by which the cloud marks the pool's Nodes, or nil.
	NodeLabels map[string]string
	// State is the pool's life cycle state. Busy gives the details.
	State PoolState
	// Configured is what the pool currently gives a new machine, whatever goal was passed to Read.
	// Fields that the cloud does not have are empty. Reading the pool with Configured as the goal
	// sets neither GoalPending nor NeedsNewPool.
	Configured Goal
	// Autoscaled means that the cloud reports an autoscaler for the pool.
	Autoscaled bool
	// TaggedForAutoscaler means that the pool has the cluster autoscaler's discovery tags. It does
	// not mean that an autoscaler runs: EKS puts these tags on every node group.
	TaggedForAutoscaler bool
	// NeedsNewPool, if not empty, says why only a new pool can have the goal.
	NeedsNewPool string
	// Unsupported, if not empty, says why no pool of this cloud can have the goal.
	Unsupported string
	// Uncopyable, if not empty, says why the cloud would refuse a copy of the pool with this goal,
	// although the pool itself may keep running what it has.
	Uncopyable string
	// Offer is a newer image that fits the goal, and that only a new pool can have. It is nil if
	// there is none, or if the pool cannot have the goal. An Offer makes no machine Outdated, since
	// a replacement in this pool would get the old image too.
	Offer *Offer
	// OfferUnknown says why the cloud could not be asked for an Offer.
	OfferUnknown string

	// Goal describes what a new machine will run, for people to read.
	Goal string
	// GoalPending means that new machines follow the goal only after SetGoal.
	GoalPending bool
	// PreviousGoal is the goal that would undo SetGoal. It is set only with GoalPending.
	PreviousGoal Goal

	// Lockstep means that the pool behaves as IBM's do. All groups have one size, so the pool grows
	// by one machine per zone. And deleting a machine without Replace does not lower that size.
	// Instead the cloud stops making new machines, even for a Deletion that has Replace set, until
	// the pool is next resized.
	Lockstep bool
	// CanReplace means that a Deletion may ask for a new machine in its place,
	// which the cloud makes only once the old one is gone.
	CanReplace bool
	// RefillStopped means that a Lockstep pool has stopped making machines.
	RefillStopped bool

	// Busy, if not empty, says why the pool accepts no write now, such as a running operation or an
	// upgrade of the control plane.
	Busy string
	// ProvisioningError is the cloud's message on why it fails to create machines.
	ProvisioningError string
	// OutOfQuota means that the cloud accepted a larger size, but that a quota keeps it from
	// creating the machines. Waiting will not help.
	OutOfQuota bool
	// Settings are the pool's options that a roll may have to change while it runs.
	Settings []Setting
	// Findings apply to any roll of the pool, and SurgeFindings only to a roll that grows it. Both
	// are evaluated only before a roll starts.
	Findings, SurgeFindings []finding.Finding
	// CopyFindings say how a copy of this pool would differ from it, or why none can be made.
	CopyFindings []finding.Finding
	// DeletionFindings block any operation that ends by deleting the pool.
	DeletionFindings []finding.Finding
	// LoadBalancers names the load balancers with which the cloud registers the pool's machines.
	LoadBalancers []string
}

// Size is the number of machines that the cloud aims for, in all groups together.
func (p *Pool) Size() (size int) {
	for _, g := range p.Groups {
		size += g.Size
	}
	return size
}

// PoolState is the part of a pool's life cycle that all clouds share.
type PoolState string

const (
	// PoolRunning accepts changes, though some of its machines may be unhealthy.
	PoolRunning PoolState = "Running"
	// PoolCreating is not yet complete.
	PoolCreating PoolState = "Creating"
	// PoolUpdating is being changed by the cloud, or its cluster is.
	PoolUpdating PoolState = "Updating"
	// PoolDeleting is being deleted.
	PoolDeleting PoolState = "Deleting"
)

// StateOf derives a PoolState. busy is the value of Pool.Busy.
func StateOf(deleting, creating bool, busy string) PoolState {
	switch {
	case deleting:
		return PoolDeleting
	case creating:
		return PoolCreating
	case busy != "":
		return PoolUpdating
	}
	return PoolRunning
}

// A Group is a part of a pool with a size of its own.
type Group struct {
	// Zone is where the group's machines are made. It is empty if the cloud
	// picks the zone, and the pool then has this one group.
	Zone string
	// Size is the desired number of machines. It excludes a machine that is being deleted without a
	// replacement, unless the pool is Lockstep.
	Size int
}

// MachineState is the part of a machine's life cycle that all clouds share.
type MachineState string

const (
	// Provisioning is a machine that is not yet in service.
	Provisioning MachineState = "Provisioning"
	// Running is a machine in service, healthy or not.
	Running MachineState = "Running"
	// Failed is a machine that never came into service, and never will.
	Failed MachineState = "Failed"
	// Deleting is a machine that is being deleted.
	Deleting MachineState = "Deleting"
	// Unknown is any state that the provider does not recognise.
	Unknown MachineState = "Unknown"
)

// A Machine is one member of a pool.
type Machine struct {
	// ID is the cloud's own id. No two machines of a pool ever share one.
	ID string
	// ProviderID is what the machine's Node has in spec.providerID. It may be
	// empty while the machine is Provisioning.
	ProviderID string
	Zone       string
	// Node is set instead of ProviderID if no cloud is asked, and the machine is known by its Node alone.
	Node string

	// IP is the primary private address, if the cloud reports it.
	IP    string
	State MachineState
	// Type and Capacity describe this machine, and may differ from the pool's. They are empty only
	// if the cloud does not report them.
	Type     string
	Capacity Capacity
	// Healthy is the result of the cloud's health check of a Running machine.
	Healthy bool
	// Stopped means that the cloud says that a machine which was in service is now
	// powered off, suspended or failed. A failed health check is not enough. State
	// stays Running, since the machine still counts towards the pool's size.
	Stopped bool
	// Message is the cloud's description of the state or the health.
	Message string
	// Version describes what the machine runs, for people to read.
	Version string
	// Outdated says how the machine differs from the goal. It is empty if it
	// does not, or if that is not known yet.
	Outdated string
}

// Down reports whether the cloud says that the machine is stopped or failed.
func (m Machine) Down() bool { return m.Stopped || m.State == Failed }

// CanonicalID returns the form in which provider ids are compared. Azure returns the same id in
// varying letter case. On every other cloud, case is significant.
func CanonicalID(providerID string) string {
	if strings.HasPrefix(providerID, "azure://") {
		return strings.ToLower(providerID)
	}
	return providerID
}
