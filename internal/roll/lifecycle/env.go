// Package lifecycle takes one node through an operation, step by step: replace it, remove
// it, remove it together with its pool, or stop it in place. Each step either enters the next phase or says
// what it waits for. Which nodes go, and when, is for package planner to say.
//
// A step can reach two things. Its Replacement has an Env, which holds its own roll and pool
// and a view of the cluster without any rolls or pools. Whatever other rolls hold, it can
// reach only through its Shared argument.
package lifecycle

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// An Env is what the replacements of one pool of one roll work with.
type Env struct {
	Cluster Cluster
	Clock   *wait.Clock
	Queue   *action.Queue
	// Safety only answers questions. Locks are taken through Shared.
	Safety   *safety.Checker
	Roll     *state.Roll
	Rules    workload.Rules
	Capacity Capacity
	Probe    Probe
	// Since is when this process began to decide.
	Since time.Time
	// PoolDrain is set while the whole pool is being drained, to be deleted in one call.
	PoolDrain *PoolDrain
	// TargetsUnmarked means that a target which has not begun is not tainted as leaving yet.
	// A pod that is evicted now could land there, and would have to move again.
	TargetsUnmarked bool

	// replace is built once, since hundreds of replacements may share it.
	replace operation
}

// Shared is what all rolls have in common within one decision.
type Shared struct {
	Locks  *safety.Locks
	Room   *room.Tracker
	Drains *workload.Drains
	Writes *state.Writes
}

// A PoolDrain is the state of a pool whose nodes are all drained before it is deleted.
type PoolDrain struct {
	// Blocked says why the rest of the cluster cannot take the pool's workloads at present.
	Blocked *wait.Wait
	// Deletion is the intent to delete the pool. It is nil until that may have been sent.
	Deletion *v1alpha1.Intent
	// Rollback means that the pool is a migration's new one, which an abort takes back.
	Rollback bool
}

// Cluster is the part of the snapshot that a step may read.
type Cluster interface {
	Node(name string) *snapshot.Node
	NodeOf(*provider.Machine) *snapshot.Node
	NodeByProviderID(id string) *snapshot.Node
	Nodes() iter.Seq[*snapshot.Node]
	Replacing(*snapshot.Node) bool
	Rolls() []*v1alpha1.NodeRoll
	Replacements(*v1alpha1.NodeRoll) []*v1alpha1.NodeReplacement
	NodeService() (name types.NamespacedName, delay time.Duration, found bool)

	Pod(types.NamespacedName) *snapshot.Pod
	PodsOn(node string) []*snapshot.Pod
	EvictionOrderOf(*snapshot.Pod) snapshot.EvictionOrder
	StableName(*snapshot.Pod) snapshot.Workload
	TemplateNodeName(*snapshot.Pod) string
	UnreadyPods(snapshot.Workload) []*snapshot.Pod
	AbsentWriters(*snapshot.Node) []*snapshot.Pod
	BudgetsOf(*snapshot.Pod) []*snapshot.Budget
	BlockedByBudget(node string) (*snapshot.Pod, *snapshot.Budget)
	DaemonSets() []*snapshot.DaemonSet
	Deployment(types.NamespacedName) *snapshot.Deployment
	ScalableOf(*snapshot.Pod) *snapshot.Deployment

	Storage() *snapshot.Storage
	VolumeOf(claim types.NamespacedName) *snapshot.Volume
	AttachedTo(node *snapshot.Node, except []*snapshot.Pod) []string
}

// Capacity is how the node's pool gains and loses machines. capacity.Pool implements it,
// and documents each method.
type Capacity interface {
	// The pool's machines and replacements.
	Cloud() *snapshot.Pool
	Absent() bool
	Rows() []snapshot.Row
	Row(machine string) snapshot.Row
	Lists(*snapshot.Node) bool
	Peers() []*v1alpha1.NodeReplacement
	HasTargets() bool
	Vanished(*v1alpha1.NodeReplacement) bool
	RecordPhase(machine string, phase v1alpha1.ReplacementPhase)
	RecordRestart()

	// Gaining a machine.
	MaySurge() bool
	HasSlot(zone string) bool
	Surging() bool
	SurgeWithdrawn() bool
	RecordSwitchToSurge(zone string)
	AwaitMachine(zone string) *wait.Wait
	AssignSuccessor(*v1alpha1.NodeReplacement) *provider.Machine
	RecordSuccessorDropped(zone string)
	Discard(m *provider.Machine, why string) *v1alpha1.NodeReplacement
	ZoneUnobtainable() bool
	GroupFull(zone string) bool

	// Losing one.
	MayTakeOutOfService(*snapshot.Node, v1alpha1.Method) *wait.Wait
	MayBeginStop(*snapshot.Node) *wait.Wait
	RecordDrain(*snapshot.Node)
	AtTargetSize() bool
	Writable() *wait.Wait
	PrepareDeletion(*v1alpha1.NodeReplacement) (replace bool, w *wait.Wait)
	Token(parts ...any) string
	RecordDeletion(rep *v1alpha1.NodeReplacement, replace bool)
	HadNoEffect(i v1alpha1.Intent, effect action.Effect, busy bool) bool
}

// StorageKnown waits for a fresh answer from storage, to a read that began after the given time.
func (e *Env) StorageKnown(after time.Time) *wait.Wait {
	return e.Queue.Await(e.Safety.StorageKnown(after))
}

func (e *Env) anyPeer(is func(*v1alpha1.NodeReplacement) bool) bool {
	return slices.ContainsFunc(e.Capacity.Peers(), is)
}
