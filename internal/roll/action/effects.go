// Package action is what a decision asks the controller to do: one type for each effect
// on the cluster, the cloud or storage, and the queue that collects them.
package action

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/expression"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// An Action is an effect with its reason. The controller carries it out, and records the
// result in the snapshot as an Attempt under the effect's key.
type Action struct {
	Effect Effect
	// Why is a clause for the log.
	Why string
	// At is the time of the decision.
	At time.Time
	// ObservedVersion identifies the state that the action was decided on. When it changes,
	// the effect is tried again without waiting for its back-off.
	ObservedVersion string
	// Progress sums up what storage shows of the node that a StorageCall is about.
	Progress string
}

// Fingerprint is equal for two actions with one key if the second only repeats the first.
func (a Action) Fingerprint() string {
	if resize, is := a.Effect.(Resize); is {
		return resize.Token
	}
	return a.ObservedVersion + a.Progress
}

// An Effect is one call to the cluster, the cloud or storage.
type Effect interface {
	// Key identifies the effect. Of those with one key, only one runs at a time.
	Key() snapshot.Key
}

// Mark makes replank's cordon, taints, labels and annotations on a Node exactly Want.
type Mark struct {
	Node string
	UID  types.UID
	Want marks.Set
}

// Evict asks the API server to evict one pod.
type Evict struct {
	Pod types.NamespacedName
	UID types.UID
	// Unreachable means that no kubelet is there to use a grace period.
	Unreachable bool
}

// Scale sets a Deployment's replicas, provided that its resourceVersion is still Version.
// It must not be sent after the Intent's deadline. Scaling up and scaling back share a
// key, so that neither overtakes the other.
type Scale struct {
	Deployment types.NamespacedName
	UID        types.UID
	Version    string
	Replicas   int32
	v1alpha1.Intent
}

// AskMigration succeeds if evicting the pod would live-migrate its KubeVirt virtual machine.
type AskMigration struct {
	Pod types.NamespacedName
	UID types.UID
}

// ReadCause reads the latest warning Event of a workload's controller. The attempt's
// error holds its text.
type ReadCause struct{ snapshot.Workload }

// DeleteNode removes the Node of a machine that is gone.
type DeleteNode struct {
	Node string
	UID  types.UID
}

// DeleteClaim deletes a PersistentVolumeClaim whose local disk is gone, and whose data
// the application replicates.
type DeleteClaim struct {
	Claim v1alpha1.StrandedClaim
}

// RunCheck runs one of the user's checks, and succeeds if the check passes. Any Job that
// it creates has this Name and Owner.
type RunCheck struct {
	Check   v1alpha1.Check
	Subject expression.Subject
	Name    string
	Owner   metav1.OwnerReference
}

// RemoveJob deletes the Job of a check whose answer is no longer needed.
type RemoveJob struct{ types.NamespacedName }

// RunProbe writes and reads a volume on a new node, and succeeds if that works. With
// Remove, it deletes the Job and the PersistentVolumeClaim that it made.
type RunProbe struct {
	Probe      v1alpha1.Probe
	Node, Name string
	Owner      metav1.OwnerReference
	Remove     bool
}

// Resize changes the size of a pool. It must not be sent after Deadline.
type Resize struct {
	provider.Resize
	Deadline time.Time
}

// DeleteMachine deletes a machine. It must not be sent after Deadline, nor unless a
// direct read of the API server confirms Drained.
type DeleteMachine struct {
	provider.Deletion
	Drained
	Deadline time.Time
}

// DeleteMachineOf returns the deletion of a replacement's machine, with only its key filled in.
func DeleteMachineOf(rep *v1alpha1.NodeReplacement) DeleteMachine {
	return DeleteMachine{Deletion: provider.Deletion{Pool: rep.Spec.Pool, Machine: rep.Spec.Machine}}
}

// Drained is what the decision saw of a machine: its Node is cordoned, has this
// ProviderID, and runs no pods other than those in Staying. An empty Node means that no
// Node has this ProviderID.
type Drained struct {
	MachineID  string
	Node       string
	ProviderID string
	Staying    []types.UID
	// Exempt holds those of them that were left on purpose, and need not be evictable.
	Exempt []types.UID
}

// RunTask creates the pod that reboots a node or runs a job on it, on the same conditions as DeleteMachine.
// It succeeds if the pod exists.
type RunTask struct {
	Pod  types.NamespacedName
	Spec *v1alpha1.InPlace
	// BootID is the boot that a reboot is to end.
	BootID  string
	Subject expression.Subject
	Owner   metav1.OwnerReference
	Drained
	Deadline time.Time
}

// RemoveTask deletes that pod.
type RemoveTask struct{ types.NamespacedName }

// CreatePool creates a migration's new pool. It must not be sent after Deadline.
type CreatePool struct {
	provider.NewPool
	Deadline time.Time
}

// DeletePool deletes a whole pool, on the same conditions as DeleteMachine.
type DeletePool struct {
	Pool     string
	Machines []Drained
	Deadline time.Time
}

// Deletion is the provider's request, which names the machines that may go with the pool.
func (a DeletePool) Deletion() provider.PoolDeletion {
	d := provider.PoolDeletion{Pool: a.Pool}
	for _, m := range a.Machines {
		d.Cleared = append(d.Cleared, m.MachineID)
	}
	return d
}

// SetGoal changes what a pool's new machines run.
type SetGoal struct {
	Pool string
	Goal provider.Goal
}

// Set changes one of a pool's settings in the cloud.
type Set struct {
	Pool, Setting, Value string
}

// A StorageVerb names a method of storage.Driver.
type StorageVerb string

// The methods of storage.Driver that change something.
const (
	Evacuate StorageVerb = "evacuate"
	HoldOff  StorageVerb = "hold off"
	Restore  StorageVerb = "restore"
	Forget   StorageVerb = "forget"
)

// StorageCall has a storage driver act on a node. All verbs share a key, so that a
// Restore never overtakes an Evacuate.
type StorageCall struct {
	System string
	Verb   StorageVerb
	Node   storage.Node
}

func key(verb, object, part string) snapshot.Key {
	return snapshot.Key{Verb: verb, Object: object, Part: part}
}

func (a Mark) Key() snapshot.Key          { return key("mark", string(a.UID), "") }
func (a Evict) Key() snapshot.Key         { return snapshot.EvictionKey(a.UID) }
func (a Scale) Key() snapshot.Key         { return key("scale", string(a.UID), "") }
func (a AskMigration) Key() snapshot.Key  { return key("migrates", string(a.UID), "") }
func (a ReadCause) Key() snapshot.Key     { return key("explain", a.String(), "") }
func (a DeleteNode) Key() snapshot.Key    { return key("unregister", string(a.UID), "") }
func (a DeleteClaim) Key() snapshot.Key   { return key("unclaim", a.Claim.Volume, "") }
func (a RemoveJob) Key() snapshot.Key     { return key("unjob", a.String(), "") }
func (a RunTask) Key() snapshot.Key       { return key("task", a.Pod.String(), "") }
func (a RemoveTask) Key() snapshot.Key    { return key("untask", a.String(), "") }
func (a RunProbe) Key() snapshot.Key      { return key("probe", a.Name, "") }
func (a Resize) Key() snapshot.Key        { return key("resize", a.Pool, "") }
func (a DeleteMachine) Key() snapshot.Key { return key("delete", a.Pool, a.Machine) }
func (a CreatePool) Key() snapshot.Key    { return key("create", a.Name, "") }
func (a DeletePool) Key() snapshot.Key    { return key("delete", a.Pool, "") }
func (a SetGoal) Key() snapshot.Key       { return key("aim", a.Pool, "") }
func (a Set) Key() snapshot.Key           { return key("set", a.Pool, a.Setting) }
func (a StorageCall) Key() snapshot.Key   { return key("tell", a.System, a.Node.Machine) }

func (a RunCheck) Key() snapshot.Key {
	return key("check "+a.Subject.Moment, a.Subject.Machine, a.Check.Name)
}
