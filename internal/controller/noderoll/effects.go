package noderoll

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/expression"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/kube/nodepod"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

const (
	// actionTimeout bounds an action that has no deadline of its own.
	actionTimeout = time.Minute
	// storageCallTimeout lets a driver wait for one slow read in progress, and then make its own.
	storageCallTimeout = 5 * time.Minute
)

// Cluster is the part of Kubernetes that actions change. *drain.Drainer is one.
type Cluster interface {
	Mark(ctx context.Context, node string, uid types.UID, want marks.Set) (*corev1.Node, error)
	Evict(ctx context.Context, pod types.NamespacedName, uid types.UID, unreachable bool) error
	Scale(ctx context.Context, deployment types.NamespacedName, uid types.UID, version string, replicas int32) error
	ConfirmDrained(ctx context.Context, node, providerID string, staying []types.UID, exempt ...types.UID) error
	DeleteNode(ctx context.Context, node string, uid types.UID) error
	CreationFailure(ctx context.Context, namespace, kind, name string) error
	Migrates(ctx context.Context, pod types.NamespacedName, uid types.UID) error
}

// Checks runs what the user's policy adds. *check.Runner is one.
type Checks interface {
	Check(ctx context.Context, check v1alpha1.Check, subject expression.Subject, name string, owner metav1.OwnerReference) error
	Probe(ctx context.Context, probe v1alpha1.Probe, node, name string, owner metav1.OwnerReference) error
	RemoveProbe(ctx context.Context, probe v1alpha1.Probe, name string) error
	RemoveJob(ctx context.Context, job types.NamespacedName) error
	DeleteStranded(ctx context.Context, claim v1alpha1.StrandedClaim) error
}

// Tasks runs the pods that reboot or maintain a node. *nodepod.Runner is one.
type Tasks interface {
	Start(ctx context.Context, task nodepod.Task) error
	Remove(ctx context.Context, pod types.NamespacedName) error
}

// Effects carries out the planner's actions.
type Effects struct {
	Cluster  Cluster
	Checks   Checks
	Tasks    Tasks
	Provider provider.Provider
	// Driver finds a storage driver by name.
	Driver func(name string) (storage.Driver, bool)
	Now    func() time.Time
	// Parallel is how many nodes are confirmed as drained at once, before their pool is deleted.
	Parallel int
}

// A Result is the outcome of one action.
type Result struct {
	effect  action.Effect
	err     error
	endedAt time.Time
	// node is the Node as a Mark action left it.
	node *corev1.Node
}

// Record stores the result in the snapshot.
func (r Result) Record(s *snapshot.Snapshot) {
	key := r.effect.Key()
	s.PutAttempt(key, endedAttempt(r.effect, s.Attempt(key), r.err, r.endedAt))
	// If the watch has since reported the Node as deleted, this older copy must not bring it back.
	if r.node != nil && s.Node(r.node.Name) != nil && s.Node(r.node.Name).UID == r.node.UID {
		s.Put(r.node)
	}
}

func (e Effects) Run(ctx context.Context, act action.Action) Result {
	timeout := actionTimeout
	if _, is := act.Effect.(action.StorageCall); is {
		timeout = storageCallTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := Result{effect: act.Effect}
	var err error
	switch a := act.Effect.(type) {
	case action.Mark:
		result.node, err = e.Cluster.Mark(ctx, a.Node, a.UID, a.Want)
	case action.Evict:
		err = e.Cluster.Evict(ctx, a.Pod, a.UID, a.Unreachable)
	case action.Scale:
		err = e.beforeDeadline(ctx, a.Deadline.Time, func(ctx context.Context) error { return e.scale(ctx, a) })
	case action.DeleteNode:
		err = e.Cluster.DeleteNode(ctx, a.Node, a.UID)
	case action.ReadCause:
		err = e.Cluster.CreationFailure(ctx, a.Namespace, a.Kind, a.Name)
	case action.StorageCall:
		err = e.callStorage(ctx, a)
	case action.SetGoal:
		err = e.Provider.SetGoal(ctx, a.Pool, a.Goal)
	case action.Set:
		err = e.Provider.Set(ctx, a.Pool, a.Setting, a.Value)
	case action.Resize:
		err = e.beforeDeadline(ctx, a.Deadline, func(ctx context.Context) error { return e.Provider.Resize(ctx, a.Resize) })
	case action.DeleteMachine:
		err = e.ifDrained(ctx, []action.Drained{a.Drained}, a.Deadline, func(ctx context.Context) error { return e.Provider.Delete(ctx, a.Deletion) })
	case action.CreatePool:
		err = e.beforeDeadline(ctx, a.Deadline, func(ctx context.Context) error { return e.Provider.CreatePool(ctx, a.NewPool) })
	case action.DeletePool:
		err = e.ifDrained(ctx, a.Machines, a.Deadline, func(ctx context.Context) error { return e.Provider.DeletePool(ctx, a.Deletion()) })
	case action.RunTask:
		err = e.ifDrained(ctx, []action.Drained{a.Drained}, a.Deadline, func(ctx context.Context) error { return e.startTask(ctx, a) })
	case action.RemoveTask:
		err = e.Tasks.Remove(ctx, a.NamespacedName)
	case action.RunCheck:
		err = e.Checks.Check(ctx, a.Check, a.Subject, a.Name, a.Owner)
	case action.RunProbe:
		if a.Remove {
			err = e.Checks.RemoveProbe(ctx, a.Probe, a.Name)
		} else {
			err = e.Checks.Probe(ctx, a.Probe, a.Node, a.Name, a.Owner)
		}
	case action.AskMigration:
		err = e.Cluster.Migrates(ctx, a.Pod, a.UID)
	case action.RemoveJob:
		err = e.Checks.RemoveJob(ctx, a.NamespacedName)
	case action.DeleteClaim:
		err = e.Checks.DeleteStranded(ctx, a.Claim)
	default:
		err = notSent(fmt.Errorf("no such effect: %T", a))
	}
	result.err, result.endedAt = err, e.Now()
	return result
}

// ifDrained makes a call that deletes or stops machines, but only if a live read from the API server confirms
// that each machine's node is still drained.
func (e Effects) ifDrained(ctx context.Context, machines []action.Drained, deadline time.Time, call func(context.Context) error) error {
	var group errgroup.Group
	group.SetLimit(max(1, e.Parallel))
	for _, m := range machines {
		group.Go(func() error { return e.Cluster.ConfirmDrained(ctx, m.Node, m.ProviderID, m.Staying, m.Exempt...) })
	}
	if err := group.Wait(); err != nil {
		return notSent(err)
	}
	return e.beforeDeadline(ctx, deadline, call)
}

func (e Effects) startTask(ctx context.Context, a action.RunTask) error {
	err := e.Tasks.Start(ctx, nodepod.Task{Pod: a.Pod, Spec: a.Spec, BootID: a.BootID, Subject: a.Subject, Owner: a.Owner})
	switch {
	case err == nil:
	case isDenied(err), apierrors.IsNotFound(err):
		return &provider.Error{Kind: provider.Denied, Message: err.Error()}
	case isRefused(err):
		return notSent(err)
	}
	return err
}

func (e Effects) scale(ctx context.Context, a action.Scale) error {
	err := e.Cluster.Scale(ctx, a.Deployment, a.UID, a.Version, a.Replicas)
	if apierrors.IsConflict(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return notSent(err)
	}
	return err
}

// beforeDeadline makes a call only before the deadline that was stored with its intent. After that
// deadline, the next leader may assume that the call will never be made.
func (e Effects) beforeDeadline(ctx context.Context, deadline time.Time, call func(context.Context) error) error {
	left := deadline.Sub(e.Now())
	if left <= 0 {
		return notSent(errors.New("its deadline passed before it could be sent"))
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	return call(ctx)
}

// notSent marks an error as a refusal, which tells the planner that the call certainly had no effect.
func notSent(cause error) error {
	return &provider.Error{Kind: provider.Unavailable, Message: cause.Error()}
}

func (e Effects) callStorage(ctx context.Context, a action.StorageCall) error {
	driver, found := e.Driver(a.System)
	switch {
	case !found:
		return fmt.Errorf("%s is no longer found in the cluster", a.System)
	case a.Verb == action.Evacuate:
		return driver.Evacuate(ctx, a.Node)
	case a.Verb == action.HoldOff:
		if delayer, is := driver.(storage.RebuildDelayer); is {
			return delayer.HoldOff(ctx, a.Node)
		}
		return fmt.Errorf("%s cannot hold off its rebuilds", a.System)
	case a.Verb == action.Restore:
		return driver.Restore(ctx, a.Node)
	}
	return driver.Forget(ctx, a.Node)
}
