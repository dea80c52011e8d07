// Package nodehold is the controller of NodeHolds. A hold's work is done by a NodeRoll, so that it takes the
// same locks and passes the same checks as any roll. This controller creates that roll, mirrors its status,
// and aborts it when the hold is deleted. It keeps nothing in memory.
package nodehold

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/install"
)

// +kubebuilder:rbac:groups=replank.dev,resources=nodeholds,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=replank.dev,resources=nodeholds/status,verbs=update
// +kubebuilder:rbac:groups=replank.dev,resources=noderolls,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=replank.dev,resources=nodereplacements,verbs=list;watch

const (
	firstRetryDelay = 100 * time.Millisecond
	maxRetryDelay   = 10 * time.Second
	// crdPoll is the time between two looks for a CRD that is missing.
	crdPoll = 5 * time.Second
	// maxNote keeps an Event's note within the API server's limit of 1 kB.
	maxNote = 900
)

type reconciler struct {
	// api reads from the cache, and direct from the API server.
	api      client.Client
	direct   client.Reader
	recorder events.EventRecorder
	mine     func(name string) bool
}

// Add adds the controller to a manager, for the holds that mine selects by name. It starts once the API server
// serves NodeHolds, since a watch of a missing kind would stop all other controllers too.
func Add(mgr manager.Manager, mine func(name string) bool) error {
	r := &reconciler{api: install.Strict(mgr.GetClient()), direct: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("replank"), mine: mine}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		warned := false
		served := wait.PollUntilContextCancel(ctx, crdPoll, true, func(ctx context.Context) (bool, error) {
			err := r.direct.List(ctx, &v1alpha1.NodeHoldList{}, client.Limit(1))
			if err != nil && !warned && ctx.Err() == nil {
				warned = true
				mgr.GetLogger().Error(err, "NodeHolds are not served until they can be listed. If their CRD is missing, run `replank install --crds`")
			}
			return err == nil, nil
		}) == nil
		if !served {
			return nil
		}
		return builder.ControllerManagedBy(mgr).Named("nodehold").For(&v1alpha1.NodeHold{}).
			Watches(&v1alpha1.NodeRoll{}, handler.EnqueueRequestsFromMapFunc(holdOfRoll)).
			Watches(&v1alpha1.NodeReplacement{}, handler.EnqueueRequestsFromMapFunc(r.holdOfReplacement)).
			WithOptions(controller.Options{
				MaxConcurrentReconciles: 8,
				RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetryDelay, maxRetryDelay),
			}).Complete(r)
	}))
}

func holdOfRoll(_ context.Context, roll client.Object) []reconcile.Request {
	if name := roll.(*v1alpha1.NodeRoll).HoldName(); name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
	}
	return nil
}

func (r *reconciler) holdOfReplacement(ctx context.Context, replacement client.Object) []reconcile.Request {
	// If the roll is not in the cache yet, its own event follows.
	var roll v1alpha1.NodeRoll
	if r.api.Get(ctx, client.ObjectKey{Name: replacement.(*v1alpha1.NodeReplacement).Spec.Roll}, &roll, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return holdOfRoll(ctx, &roll)
}

// Reconcile makes one decision about one NodeHold.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !r.mine(request.Name) {
		return reconcile.Result{}, nil
	}
	f, err := observe(ctx, r.api, request.Name)
	if err != nil || !f.writes(f.decide()) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// The cache may lack a roll that was just created, or still show a node as safe.
	if f, err = observe(ctx, r.direct, request.Name); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err = r.apply(ctx, f); outdated(err) {
		return reconcile.Result{RequeueAfter: firstRetryDelay}, nil
	}
	return reconcile.Result{}, err
}

// outdated reports whether a write failed only because an object has changed since it was read.
func outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

func observe(ctx context.Context, reader client.Reader, name string) (facts, error) {
	f := facts{hold: &v1alpha1.NodeHold{}, now: time.Now()}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, f.hold); err != nil {
		return f, err
	}
	roll := &v1alpha1.NodeRoll{}
	switch err := reader.Get(ctx, client.ObjectKey{Name: rollName(f.hold)}, roll); {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		return f, nil
	case err != nil:
		return f, fmt.Errorf("read the hold's roll: %w", err)
	}
	f.roll = roll
	var replacements v1alpha1.NodeReplacementList
	if err := reader.List(ctx, &replacements, client.MatchingLabels{v1alpha1.RollLabel: roll.Name}); client.IgnoreNotFound(err) != nil {
		return f, fmt.Errorf("list the NodeReplacements of roll %s: %w", roll.Name, err)
	}
	for i := range replacements.Items {
		if rep := &replacements.Items[i]; rep.Spec.RollUID == roll.UID {
			f.replacement = rep
		}
	}
	return f, nil
}

// apply stores a decision. The finalizer comes before the roll and goes after it, and the hold stops being Ready
// before its roll is aborted.
func (r *reconciler) apply(ctx context.Context, f facts) error {
	d := f.decide()
	if !d.keep {
		if err := r.storeRoll(ctx, f.roll, d.roll); err != nil {
			return err
		}
		return r.edit(ctx, f.hold, controllerutil.RemoveFinalizer)
	}
	if f.hold.DeletionTimestamp == nil {
		if err := r.edit(ctx, f.hold, controllerutil.AddFinalizer); err != nil {
			return err
		}
	}
	// A refusal stays in the status while the request is repeated.
	if w := f.hold.Status.Wait; w == nil || w.Reason != reasonRollRefused {
		if err := r.storeStatus(ctx, f.hold, d.status); err != nil {
			return err
		}
	}
	if f.refusal = r.storeRoll(ctx, f.roll, d.roll); outdated(f.refusal) {
		return f.refusal
	}
	if err := r.storeStatus(ctx, f.hold, f.decide().status); err != nil {
		return err
	}
	return f.refusal
}

func (r *reconciler) edit(ctx context.Context, hold *v1alpha1.NodeHold, change func(client.Object, string) bool) error {
	before := hold.DeepCopy()
	if !change(hold, v1alpha1.HoldFinalizer) {
		return nil
	}
	return r.api.Patch(ctx, hold, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (r *reconciler) storeRoll(ctx context.Context, before, after *v1alpha1.NodeRoll) error {
	switch {
	case equality.Semantic.DeepEqual(before, after):
		return nil
	case before == nil:
		return r.api.Create(ctx, after)
	}
	return r.api.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (r *reconciler) storeStatus(ctx context.Context, hold *v1alpha1.NodeHold, status v1alpha1.NodeHoldStatus) error {
	if equality.Semantic.DeepEqual(hold.Status, status) {
		return nil
	}
	changed := hold.Status.Phase != status.Phase
	hold.Status = status
	if err := r.api.Status().Update(ctx, hold); err != nil || !changed {
		return err
	}
	kind, note := corev1.EventTypeNormal, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady).Message
	if status.Phase == v1alpha1.HoldUnsafe || meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) {
		kind = corev1.EventTypeWarning
	}
	log.FromContext(ctx).Info("NodeHold changed state", "hold", hold.Name, "phase", status.Phase, "note", note)
	r.recorder.Eventf(hold, nil, kind, string(status.Phase), "Hold", "%.*s", maxNote, note)
	return nil
}
