// Package inventory finds out what a cluster really has. It changes nothing,
// needs nothing installed, and carries on past a source that fails.
package inventory

import (
	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/storage"
)

// An Inventory describes a cluster at one moment. Its JSON form is the output of `replank inventory -o json`.
// Lists are never null.
type Inventory struct {
	// Provider is a value of --provider: the first, if the cluster has several. It is empty on an imported
	// cluster, and if the cloud could not be reached.
	Provider string    `json:"provider"`
	Pools    []Pool    `json:"pools"`
	Machines []Machine `json:"machines"`
	// NodesWithoutMachine are the nodes that are in none of the cloud's pools. On an imported cluster, all
	// are.
	NodesWithoutMachine []Node    `json:"nodesWithoutMachine"`
	Storage             []Storage `json:"storage"`
	Addons              []Addon   `json:"addons"`
	Ingress             []Ingress `json:"ingress"`
	Cleanups            []Cleanup `json:"cleanups"`
	// ForcedDrains are the settings by which other tools take nodes with replicas, whatever storage says.
	ForcedDrains []ForcedDrain `json:"forcedDrains"`
	// Failures names the sources that could not be read.
	Failures []Failure `json:"failures"`
	// UnmatchedNodes may have a machine in a part of the cloud that could not be
	// read.
	UnmatchedNodes []Node `json:"unmatchedNodes"`

	// Systems is what the storage systems answered.
	Systems storage.Status `json:"-"`
}

// The states of a Pool, beyond those of provider.PoolState.
const (
	// NotCreated is a pool that is declared, but that the cloud does not have.
	NotCreated = "NotCreated"
	// Selected is a pool that is declared by a node selector, and has no cloud.
	Selected = "Selected"
	// Unknown is a pool that could not be read.
	Unknown = "Unknown"
)

// A Pool is one that the cloud has, one that is declared, or both.
type Pool struct {
	Name string `json:"name"`
	// Provider is empty unless the cloud has the pool.
	Provider string `json:"provider"`
	// State is Running, Creating, Updating, Deleting, NotCreated, Selected or
	// Unknown.
	State string `json:"state"`
	// Declaration is nil for a pool without a WorkerPool. replank changes such a pool only on request.
	Declaration *Declaration `json:"declaration,omitempty"`
	// Size is how many machines the cloud aims for. Machines is how many there
	// are, and Nodes how many of those have joined.
	Size       int      `json:"size"`
	Machines   int      `json:"machines"`
	Nodes      int      `json:"nodes"`
	Outdated   int      `json:"outdated"`
	Autoscaled bool     `json:"autoscaled"`
	Zones      []string `json:"zones"`
	// Version and the next four fields describe a new machine of the pool. A cloud may leave some empty.
	Version     string `json:"version"`
	Image       string `json:"image"`
	Template    string `json:"template"`
	MachineType string `json:"machineType"`
	Capacity    string `json:"capacity"`
	// Message is the cloud's own words for what it is doing, or cannot do.
	Message string `json:"message"`
	// Offer is left out unless the cloud has a newer image that only a new pool can
	// have. Every machine then counts as outdated.
	Offer *Offer `json:"offer,omitempty"`
	// OfferUnknown says why the cloud could not be asked for a newer image.
	OfferUnknown string `json:"offerUnknown,omitempty"`

	// Live is the cloud's answer, if it gave one.
	Live *provider.Pool `json:"-"`
	// Object is the WorkerPool, if it is declared.
	Object *v1alpha1.WorkerPool `json:"-"`
}

// An Offer is a newer image or version for a pool.
type Offer struct {
	Message string `json:"message"`
	// Command is the `replank migrate` command that moves the pool to it.
	Command string `json:"command"`
}

// A Declaration is one of replank's objects, with its condition Ready.
type Declaration struct {
	Name    string `json:"name"`
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// An Addon is a ClusterAddon.
type Addon struct {
	Declaration
	// ServiceAccount is NAMESPACE/NAME.
	ServiceAccount string `json:"serviceAccount"`
	Objects        int    `json:"objects"`
	// Drifted names the objects that differ from their manifests.
	Drifted []string `json:"drifted"`
}

// A Machine is a member of one of the cloud's pools.
type Machine struct {
	Pool       string `json:"pool"`
	ID         string `json:"id"`
	ProviderID string `json:"providerID"`
	// Node is empty for a machine without one.
	Node string `json:"node"`
	// NodeStatus is Ready, NotReady, or Missing if there is no Node.
	NodeStatus string `json:"nodeStatus"`
	Zone       string `json:"zone"`
	// IP is the primary private address.
	IP       string `json:"ip"`
	State    string `json:"state"`
	Healthy  bool   `json:"healthy"`
	Type     string `json:"type"`
	Capacity string `json:"capacity"`
	Version  string `json:"version"`
	// Outdated says how the machine differs from a new machine of its pool, or from the pool's Offer.
	Outdated string `json:"outdated"`
	Message  string `json:"message"`
	// CanStop is left out for a machine without a Node, and if it is not known.
	CanStop *Stop `json:"canStop,omitempty"`
}

// Missing is the NodeStatus of a machine without a Node.
const Missing = "Missing"

// A Node is a node that was matched with no machine.
type Node struct {
	Name string `json:"name"`
	// Pool names the WorkerPool that selects it, if any.
	Pool       string `json:"pool"`
	ProviderID string `json:"providerID"`
	// ManagedBy names the tool, such as Karpenter, that manages the node outside any pool. NodePool is the
	// node's Karpenter NodePool.
	ManagedBy string `json:"managedBy"`
	NodePool  string `json:"nodePool"`
	// Status is Ready or NotReady.
	Status  string `json:"status"`
	Zone    string `json:"zone"`
	IP      string `json:"ip"`
	Version string `json:"version"`
	// CanStop is left out if it is not known.
	CanStop *Stop `json:"canStop,omitempty"`
}

// Health summarizes the state of a storage system.
type Health string

const (
	// Healthy means that every member is in service and every volume has all its replicas.
	Healthy Health = "Healthy"
	// Degraded means that the system serves all its volumes, but has a problem.
	Degraded Health = "Degraded"
	// Unavailable means that some volume has too few replicas to serve.
	Unavailable Health = "Unavailable"
	// HealthUnknown means that the system did not answer, or that replank has no driver for it.
	HealthUnknown Health = "Unknown"
)

// Storage is one storage cluster.
type Storage struct {
	Name         string `json:"name"`
	Health       Health `json:"health"`
	Members      int    `json:"members"`
	ReadyMembers int    `json:"readyMembers"`
	// Volumes counts everything that the system replicates, including quorums such as Ceph's monitors.
	Volumes         int      `json:"volumes"`
	DegradedVolumes int      `json:"degradedVolumes"`
	Problems        []string `json:"problems"`
}

// An Ingress is an entry point for traffic from outside the cluster.
type Ingress struct {
	// Kind is Service, for one of type LoadBalancer, or Ingress.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Addresses is empty until one is assigned.
	Addresses []string `json:"addresses"`
	Ports     []Port   `json:"ports"`
}

// A Port leads from an ingress address into the cluster.
type Port struct {
	// Protocol is TCP, UDP or SCTP for a Service, and HTTP or HTTPS for an Ingress.
	Protocol string `json:"protocol"`
	// Front is the port that clients connect to.
	Front int32 `json:"front"`
	// Back is the node port for a Service, and the backend Service's port for an Ingress. It is 0 if there is
	// none.
	Back int32 `json:"back"`
	// Target is the pods' port for a Service, and SERVICE:PORT for an Ingress.
	Target string `json:"target"`
	// Route is the host and path of an Ingress's rule.
	Route string `json:"route"`
}

// A Cleanup is something that replank created or changed, and has yet to remove or undo.
type Cleanup struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// State is Pending, or Failed if it needs a person.
	State   string `json:"state"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// The states of a Cleanup.
const (
	Pending = "Pending"
	Failed  = "Failed"
)

// A ForcedDrain is a setting by which a tool goes ahead with a node, though its evictions are refused.
type ForcedDrain struct {
	Drainer string `json:"drainer"`
	// Object is the kind and the name of the object that has the setting.
	Object  string `json:"object"`
	Setting string `json:"setting"`
	Value   string `json:"value"`
	// Effect says what the drainer does.
	Effect string `json:"effect"`
	// Nodes are those that it applies to, and that hold replicas.
	Nodes []string `json:"nodes"`
}

// A Failure is a source that could not be read.
type Failure struct {
	// Source is cloud, pool/NAME, storage, storage/NAME, or a Kubernetes resource
	// such as nodes.
	Source  string `json:"source"`
	Message string `json:"message"`
}
