package zfspool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/zfspool/zfs"
)

// shortInterval is the longest wait between passes after an error, or while a change is expected.
const shortInterval = 2 * time.Second

type reconciler struct {
	// api has no cache, because acting on a stale owner could import a pool on two nodes.
	api      client.Client
	host     *zfs.Host
	node     string
	interval time.Duration
	events   events.EventRecorder
	metrics  *metrics
	now      func() time.Time
}

// A pass is one reconciliation of one pool.
type pass struct {
	*reconciler
	log  logr.Logger
	pool *v1alpha1.ZFSPool
	// status points into pool and is edited in place. stored is the status that the API server has.
	status, stored *v1alpha1.ZFSPoolStatus
	handover       *v1alpha1.ZFSHandover
	ownNode        corev1.Node
	// imported means that the pool is imported on this node. maintained means that maintain has run.
	imported   bool
	maintained bool
	// done means that this pass must not write the status: the ZFSPool is gone, or another node owns it.
	done bool
	// requeueSoon schedules the next pass after shortInterval.
	requeueSoon bool
}

// errNotStored ends a pass after a failed write to the API server. The next pass reads the pool again.
var errNotStored = errors.New("not stored")

func (r *reconciler) concerns(pool *v1alpha1.ZFSPool) bool {
	return pool.WantedNode() == r.node || pool.Status.Node == r.node
}

// Reconcile never returns an error, because the controller's backoff would soon exceed the interval.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, log: logr.FromContextOrDiscard(ctx), pool: &v1alpha1.ZFSPool{}}
	err := r.api.Get(ctx, request.NamespacedName, p.pool)
	if apierrors.IsNotFound(err) || (err == nil && !r.concerns(p.pool)) {
		r.metrics.forget(request.Name)
		return reconcile.Result{}, nil
	}
	if err == nil {
		p.status, p.stored = &p.pool.Status, p.pool.Status.DeepCopy()
		err = p.updateStatus(ctx, p.run(ctx))
	}
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) {
		p.log.Error(err, "Will try again")
	}
	next := r.interval
	if err != nil || p.requeueSoon {
		next = min(next, shortInterval)
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

func (p *pass) run(ctx context.Context) (err error) {
	if p.done, err = p.ownedElsewhere(ctx); err != nil {
		return err
	} else if p.done {
		p.event(corev1.EventTypeNormal, reasonAwaitingExport, fmt.Sprintf("node %s waits for node %s to export the pool. If this lasts, check that node and its agent. "+
			"The pool is taken from it only once its machine and its Node are gone.", p.node, p.status.Node))
		return nil
	}
	if p.recordPause(); p.pool.Paused() {
		return waiting(reasonPaused, "reconciling is off", "Remove the annotation "+v1alpha1.ZFSPausedAnnotation+" to turn it on.")
	}
	if p.handover, err = p.pool.Handover(); err != nil {
		return stalled(reasonHandoverUnreadable, err.Error(), "")
	}
	if p.pool.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(p.pool, v1alpha1.ZFSPoolFinalizer) {
		p.done = true
		return nil
	}
	// Finish a handover before deleting, or its roll would wait forever.
	if p.pool.DeletionTimestamp != nil && p.handover == nil {
		return p.delete(ctx)
	}
	if err := p.patchMetadata(ctx, func(pool *v1alpha1.ZFSPool) bool { return controllerutil.AddFinalizer(pool, v1alpha1.ZFSPoolFinalizer) }); err != nil {
		return err
	}
	return p.onHost(ctx, p.sync)
}

// sync exports the pool if it has to leave this node, and otherwise keeps it in service here.
func (p *pass) sync(ctx context.Context) error {
	wanted := p.pool.WantedNode()
	if (p.handover != nil && p.handover.Step == v1alpha1.ZFSHandoverExport) || (wanted != p.node && p.unowned()) {
		return p.release(ctx)
	}
	if wanted != p.node {
		if gone, err := p.nodeGone(ctx, wanted); err != nil {
			return err
		} else if !gone {
			return p.release(ctx)
		}
		// The name is mistyped, or spec.node applies again because someone removed the annotation that a
		// roll set. Exporting the pool would only take it out of service.
		p.event(corev1.EventTypeWarning, reasonNoSuchNode, fmt.Sprintf("the pool stays, since there is no node %s. Set the annotation %s to %s, or to another node.", wanted, v1alpha1.ZFSNodeAnnotation, p.node))
	}
	if err := p.importOrCreate(ctx); err != nil {
		return err
	}
	return p.maintain(ctx)
}

// onHost takes ownership of the pool, locks the host, checks whether the pool is imported, and runs act.
func (p *pass) onHost(ctx context.Context, act func(context.Context) error) error {
	if err := p.takeOwnership(ctx); err != nil {
		return err
	}
	lock, err := p.host.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := p.findImported(ctx); err != nil {
		return err
	}
	err = act(ctx)
	_, known := errors.AsType[*notReadyError](err)
	if err != nil && !known && p.imported && !errors.Is(err, errNotStored) {
		return cmp.Or(p.checkNotSuspended(ctx), err)
	}
	// A pool that cannot be exported or destroyed yet is still in service.
	if known && p.imported && !p.maintained {
		if failed := p.maintain(ctx); errors.Is(failed, errNotStored) {
			return failed
		}
	}
	return err
}

func (p *pass) recordPause() {
	paused := p.pool.Paused()
	if changed := p.setProblem(v1alpha1.ZFSPaused, paused, reasonAnnotated, "the annotation "+v1alpha1.ZFSPausedAnnotation+" is set"); changed && paused {
		p.event(corev1.EventTypeWarning, reasonReconcilingPaused, "reconciling is off, deletion included, while the annotation "+v1alpha1.ZFSPausedAnnotation+" is set")
	} else if changed {
		p.event(corev1.EventTypeNormal, reasonReconcilingResumed, "reconciling is on again")
	}
}

// updateStatus sets the Ready and Stalled conditions from the outcome of a pass, and stores the status.
func (p *pass) updateStatus(ctx context.Context, outcome error) error {
	if p.done {
		p.metrics.forget(p.pool.Name)
		return outcome
	}
	if errors.Is(outcome, errNotStored) || ctx.Err() != nil {
		return outcome
	}
	ready, reason, message := metav1.ConditionTrue, reasonImported, p.summary()
	if outcome != nil {
		ready, reason, message = metav1.ConditionUnknown, reasonOf(outcome), outcome.Error()
	}
	notReady, known := errors.AsType[*notReadyError](outcome)
	switch {
	case known:
		if message = notReady.Error(); reason != reasonPaused {
			ready = metav1.ConditionFalse
		}
	case outcome != nil:
		p.status.Health, p.status.ObservedAt, p.status.BootID = unknownHealth, p.stored.ObservedAt, p.stored.BootID
		p.recordOperation(opObserve, outcome, "")
	}
	p.setCondition(v1alpha1.ZFSReady, ready, reason, message)
	if stuck := known && notReady.stalled; p.setProblem(v1alpha1.ZFSStalled, stuck, reason, message) && stuck {
		p.event(corev1.EventTypeWarning, reason, message)
	}
	p.status.Phase, p.status.ObservedGeneration = cmp.Or(p.status.Phase, v1alpha1.ZFSPending), p.pool.Generation
	p.metrics.observe(p.pool)
	return p.storeStatus(ctx)
}
