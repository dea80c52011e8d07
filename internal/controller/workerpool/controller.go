// Package workerpool is the controller for WorkerPools. Each reconcile gathers the facts, calls
// poolplan.Decide, stores the resulting status, and only then acts on it.
//
// WorkerPools are reconciled one at a time, so that two of them cannot adopt the same pool. A reconcile
// never waits for the cloud: reads and calls run in the background. A second controller patches each Node
// with the labels and taints in status.accepted.
package workerpool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/kube/nodepod"
	"github.com/replank/replank/internal/pool/poolplan"
	"github.com/replank/replank/internal/provider/clouds"
)

// +kubebuilder:rbac:groups=replank.dev,resources=workerpools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=replank.dev,resources=workerpools/status,verbs=update
// +kubebuilder:rbac:groups=replank.dev,resources=noderolls,verbs=list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list

const (
	fieldManager = "replank-worker-pool"
	// shortRequeue is the delay after a conflict, and while a read of the cloud is awaited. pollInterval
	// is the time between reads while the cloud is making a change.
	shortRequeue  = 500 * time.Millisecond
	pollInterval  = 3 * time.Second
	providerRetry = 5 * time.Second
)

// Options configure the controller.
type Options struct {
	Cloud clouds.Cloud
	// Mine selects the WorkerPools to act on, by name.
	Mine func(name string) bool
	// LabelOnly selects more WorkerPools. Their nodes are labelled and their status is updated, but no
	// roll or cloud call is started for them. It may be nil.
	LabelOnly func(name string) bool
	// Reboots lets WorkerPools ask their nodes and start reboots. Only a process that stays can do that.
	Reboots bool
	// CallTimeout bounds each write to the cloud.
	CallTimeout time.Duration
	// LeaseExpiry returns the earliest time at which another process may lead.
	LeaseExpiry func() time.Time
	// Leading is cancelled when this process must stop acting immediately.
	Leading context.Context
}

func (o Options) handles(name string) bool {
	return o.Mine(name) || (o.LabelOnly != nil && o.LabelOnly(name))
}

type reconciler struct {
	opts Options
	// api reads from the cache, and direct from the API server.
	api        client.Client
	direct     client.Reader
	recorder   events.EventRecorder
	wake       *waker
	reads      *reads
	calls      *calls
	labeller   *labeller
	sentinels  *sentinels
	lastInputs map[string]inputs
}

// inputs identifies the spec and the rolls that a decision depends on, and when they last changed.
type inputs struct {
	key string
	at  time.Time
}

// Add adds the controller to a manager.
func Add(mgr manager.Manager, opts Options) error {
	server, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	direct, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	r := &reconciler{
		opts: opts, api: client.WithFieldOwner(install.Strict(mgr.GetClient()), fieldManager), direct: mgr.GetAPIReader(),
		recorder: mgr.GetEventRecorder("replank"), wake: &waker{}, lastInputs: map[string]inputs{},
	}
	r.labeller = &labeller{pools: r, wake: &waker{}, failed: map[string]string{}, limiters: map[string]*rate.Limiter{}}
	r.reads = &reads{ctx: opts.Leading, cloud: opts.Cloud, server: server, onRead: r.onRead, pools: map[string]*poolPoller{}}
	r.calls = &calls{opts: opts, reads: r.reads, wake: r.wake, attempts: map[string]attempt{}}
	r.sentinels = newSentinels(nodepod.NewRunner(direct), r.wake)
	if err := r.watch(mgr); err != nil {
		return err
	}
	// The manager releases the Lease only after this runnable has returned, so no call outlives the Lease.
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-ctx.Done()
		r.sentinels.close()
		r.calls.close()
		return nil
	}))
}

// Reconcile makes one decision about one WorkerPool.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !r.opts.handles(request.Name) {
		return reconcile.Result{}, nil
	}
	facts, d, err := r.decide(ctx, r.api, request.Name)
	if err == nil && writes(facts.Declared, d) {
		// Decide again from live objects before writing: the cache may lack the last write or a new roll.
		facts, d, err = r.decide(ctx, r.direct, request.Name)
	}
	switch {
	case apierrors.IsNotFound(err):
		r.forget(request.Name)
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	case !r.opts.Mine(request.Name) && (d.SendCall || d.NewRoll != nil || d.UpdatedRoll != nil):
		return reconcile.Result{}, nil
	case writes(facts.Declared, d) && time.Until(r.opts.LeaseExpiry()) < r.opts.CallTimeout:
		// The Lease could expire during a call that is made now, for example after the process was
		// suspended.
		return reconcile.Result{RequeueAfter: r.opts.CallTimeout / 20}, nil
	}

	switch err := r.apply(ctx, facts.Declared, d); {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: shortRequeue}, nil
	case err != nil:
		return reconcile.Result{}, err
	case len(d.Ask) > 0:
		r.sentinels.ask(facts.Declared, d.Ask)
	case !d.WakeAt.IsZero():
		return reconcile.Result{RequeueAfter: max(time.Until(d.WakeAt), time.Millisecond)}, nil
	case d.ReadNow:
		r.reads.demand(request.Name, slices.MaxFunc([]time.Time{facts.ChangedAt, facts.Now.Add(-time.Second)}, time.Time.Compare))
		return reconcile.Result{RequeueAfter: shortRequeue}, nil
	case d.Poll:
		r.reads.demand(request.Name, time.Now().Add(-pollInterval))
		return reconcile.Result{RequeueAfter: pollInterval / 2}, nil
	case facts.CloudState == nil && facts.Declared.Spec.NodeSelector == nil:
		// The pool's provider has not been detected, and no event will report when it is.
		return reconcile.Result{RequeueAfter: providerRetry}, nil
	case facts.Attempt.RetryAt.After(facts.Now):
		return reconcile.Result{RequeueAfter: facts.Attempt.RetryAt.Sub(facts.Now)}, nil
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) decide(ctx context.Context, reader client.Reader, name string) (poolplan.Facts, poolplan.Decision, error) {
	f := poolplan.Facts{Declared: &v1alpha1.WorkerPool{}, Manages: r.opts.Mine, CallTimeout: r.opts.CallTimeout}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, f.Declared); err != nil {
		return f, poolplan.Decision{}, err
	}
	if err := cmp.Or(r.checkCRDDeletion(ctx, &f), listDeclared(ctx, reader, &f)); err != nil {
		return f, poolplan.Decision{}, err
	}
	f.Provider, f.PatchErrors = providerOf(r.opts.Cloud, f.Declared), r.labeller.failures()
	var nodes corev1.NodeList
	if err := r.api.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return f, poolplan.Decision{}, err
	}
	f.Nodes, f.ChangedAt = nodes.Items, r.changedAt(f)
	if query, needed := poolplan.QueryOf(f); needed {
		f.CloudState = r.reads.follow(name, query)
		// The latest read may be the first one to show the pool's provider.
		f.Provider = providerOf(r.opts.Cloud, f.Declared)
	} else {
		r.reads.stop(name)
	}
	if r.opts.Reboots {
		var err error
		if f.Sentinels, err = r.sentinels.facts(ctx, f.Declared); err != nil {
			return f, poolplan.Decision{}, err
		}
	}
	f.Attempt, f.Now = r.calls.last(f.Declared), time.Now()
	return f, poolplan.Decide(f), nil
}

// checkCRDDeletion finds out whether a WorkerPool is being deleted only because its CRD is.
func (r *reconciler) checkCRDDeletion(ctx context.Context, f *poolplan.Facts) (err error) {
	if f.Declared.Spec.DeletionPolicy != v1alpha1.PoolDelete {
		return nil
	}
	if f.DeletedWithCRD, err = install.DeletedWithCRD(ctx, r.direct, "workerpools", f.Declared); apierrors.IsForbidden(err) {
		f.CRDForbidden = true
		return nil
	}
	return err
}

// changedAt returns when this process last saw the WorkerPool's revision change, or a roll begin or end.
func (r *reconciler) changedAt(f poolplan.Facts) time.Time {
	key := fmt.Sprint(revision(f.Declared), " ", len(f.Rolls))
	for i := range f.Rolls {
		if !f.Rolls[i].Status.Phase.Finished() {
			key += " " + f.Rolls[i].Name
		}
	}
	if r.lastInputs[f.Declared.Name].key != key {
		r.lastInputs[f.Declared.Name] = inputs{key, time.Now()}
	}
	return r.lastInputs[f.Declared.Name].at
}

// revision returns a value that changes whenever a user edits the spec or the request annotation.
func revision(pool *v1alpha1.WorkerPool) string {
	return fmt.Sprint(pool.UID, " ", pool.Generation, " ", pool.Annotations[v1alpha1.RequestAnnotation])
}

func (r *reconciler) forget(name string) {
	delete(r.lastInputs, name)
	r.reads.stop(name)
	r.calls.forget(name)
	r.sentinels.forget(name)
}

// writes reports whether applying a decision would write to the API server.
func writes(pool *v1alpha1.WorkerPool, d poolplan.Decision) bool {
	return d.NewRoll != nil || d.UpdatedRoll != nil || d.Finalizer != controllerutil.ContainsFinalizer(pool, v1alpha1.PoolFinalizer) ||
		!equality.Semantic.DeepEqual(pool.Status, d.Status)
}

// apply stores a decision and then acts on it. The writes fail with a conflict if the WorkerPool has
// changed since it was read.
func (r *reconciler) apply(ctx context.Context, pool *v1alpha1.WorkerPool, d poolplan.Decision) error {
	before := pool.DeepCopy()
	if d.Finalizer != controllerutil.ContainsFinalizer(pool, v1alpha1.PoolFinalizer) {
		if controllerutil.RemoveFinalizer(pool, v1alpha1.PoolFinalizer); d.Finalizer {
			controllerutil.AddFinalizer(pool, v1alpha1.PoolFinalizer)
		}
		if err := r.api.Patch(ctx, pool, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	if pool.DeletionTimestamp != nil && !d.Finalizer {
		return nil
	}
	if !equality.Semantic.DeepEqual(pool.Status, d.Status) {
		pool.Status = d.Status
		if err := r.api.Status().Update(ctx, pool); err != nil {
			return err
		}
		r.recordEvents(ctx, before, pool)
	}

	switch {
	case d.SendCall:
		r.calls.send(pool)
	case d.NewRoll != nil:
		return r.reportRollError(pool, r.api.Create(ctx, d.NewRoll))
	case d.UpdatedRoll != nil:
		return r.reportRollError(pool, r.api.Patch(ctx, d.UpdatedRoll, client.MergeFromWithOptions(d.OriginalRoll, client.MergeFromWithOptimisticLock{})))
	}
	return nil
}

// onRead is called after each read of the cloud.
func (r *reconciler) onRead(name string, machinesChanged bool) {
	r.wake.add(name, 0)
	if machinesChanged {
		r.labeller.wakeAll(r.opts.Leading)
	}
}
