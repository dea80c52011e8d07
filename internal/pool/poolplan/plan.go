package poolplan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/pool/nodelabels"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/remedy"
)

// maxReadAge is the greatest age of a cloud read on which a call or a new roll may be based.
const maxReadAge = 20 * time.Second

// A plan holds the working state of one call to Decide.
type plan struct {
	Facts
	spec   *v1alpha1.WorkerPoolSpec
	status *v1alpha1.WorkerPoolStatus
	query  Query
	// live is the pool as the cloud reports it. It is nil if the pool does not exist or has not been read.
	live *provider.Pool
	// roll is the unfinished roll on the pool, whoever started it.
	roll *v1alpha1.NodeRoll
	// unlabelled counts the nodes that need a patch which has not been tried yet. relabelled counts the
	// nodes whose declared labels or taints differ from the spec.
	unlabelled, relabelled int
	// replaceable counts the outdated machines that a roll would bring up to date. It does not count
	// machines that only lack a newer image for which a new pool is needed.
	replaceable int
	// members are the nodes of a pool that is a node selector, once they have its label.
	members []*corev1.Node
	// change is nil until the update is prepared.
	change *change
	out    Decision
}

// Decide returns the next step that brings one pool towards its WorkerPool's spec.
func Decide(f Facts) Decision {
	p := &plan{Facts: f, spec: &f.Declared.Spec, status: f.Declared.Status.DeepCopy()}
	p.query, _ = QueryOf(f)
	p.out.Evicting = map[*corev1.Node]nodelabels.Desired{}
	p.status.WaitsFor = v1alpha1.Predecessor{}
	if p.status.ObservedGeneration != f.Declared.Generation && !p.wasTrue(v1alpha1.ConditionReconciling) {
		p.status.Way = ""
	}
	if accepted := p.status.Accepted; accepted != nil {
		// Lowering spec.retries requests nothing, and the next increase counts from the lower value.
		accepted.Retries = min(accepted.Retries, p.spec.Retries)
	}
	var w *wait
	switch {
	case f.Declared.DeletionTimestamp != nil:
		if p.hasFinalizer() {
			w = p.finalize()
		}
		p.out.Finalizer = w != nil
	case p.spec.NodeSelector != nil:
		if w = p.reconcileSelectorPool(); w == nil {
			p.expireUnboundLosses()
		}
	default:
		if w = p.reconcileCloudPool(); w == nil {
			p.expireUnboundLosses()
		}
		// The finalizer is added only once the WorkerPool has adopted a pool.
		p.out.Finalizer = p.spec.DeletionPolicy == v1alpha1.PoolDelete && (p.status.Pool != "" || p.hasFinalizer())
	}
	if w != nil {
		// Providers write their remedies in terms of command-line flags.
		source := remedy.ForWorkerPool(f.Declared.Name, p.query.Pool)
		w.Message, w.Remedy = source.Reword(w.Message), source.Reword(w.Remedy)
		p.out.ReadNow, p.out.Poll = w.Reason == v1alpha1.ReasonReadingCloud, w.poll
	}
	p.out.Preview, p.out.Status = p.preview(w), p.buildStatus(w)
	return p.out
}

// reconcileCloudPool validates, prepares and updates a pool of a cloud.
func (p *plan) reconcileCloudPool() *wait {
	p.recordRolls()
	if p.ownRollActive() && p.roll.Spec.Shrink != nil && p.abortCause() != "" {
		// A shrink that is no longer wanted is aborted before anything is validated or read from the
		// cloud, because it would go on deleting machines in the meantime.
		p.abort(p.abortCause())
	}
	if w := p.validateSpec(); w != nil {
		return w
	}
	p.syncRollPolicy()
	if p.roll != nil && p.abortCause() == "" {
		if w := p.resume(); w != nil {
			return w
		}
	}
	if w := p.validate(); w != nil {
		return w
	}
	if p.roll != nil {
		return p.follow()
	}
	p.prepare()
	return p.update()
}

// reconcileSelectorPool does the same for a pool that is defined by a node selector.
func (p *plan) reconcileSelectorPool() *wait {
	p.recordReboots()
	if why := p.rebootAbortCause(); why != "" {
		// This comes first, because the roll would go on rebooting nodes while the spec is invalid.
		return p.abort(why)
	}
	if w := p.validateSpec(); w != nil {
		return w
	}
	p.acceptLabels()
	p.observeSelected()
	p.beginChange()
	if w := p.awaitLabels(); w != nil {
		return w
	}
	return cmp.Or(p.reboot(), p.failedNodes())
}

func (p *plan) hasFinalizer() bool {
	return slices.Contains(p.Declared.Finalizers, v1alpha1.PoolFinalizer)
}

// retried reports whether spec.retries has been raised since the controller last acted on it.
func (p *plan) retried() bool {
	return p.status.Accepted != nil && p.spec.Retries > p.status.Accepted.Retries
}

// awaitCloudState waits for a successful read of the cloud that began after the inputs last changed.
func (p *plan) awaitCloudState() *wait {
	switch {
	case p.CloudState == nil || p.CloudState.AsOf.Before(p.ChangedAt):
		return p.awaitRead()
	case p.CloudState.Err != nil:
		return waitf(unmet, v1alpha1.ReasonCloudUnreadable, "pool %s cannot be read: %v", p.query.Pool, p.CloudState.Err).remedyf("Check the cloud's credentials and its status.")
	}
	// A pool's name is unique only within one provider.
	for _, pool := range []*provider.Pool{p.CloudState.Pool, p.CloudState.Next} {
		if stored := p.status.Provider; pool != nil && stored != "" && pool.Provider != stored {
			return waitf(unmet, v1alpha1.ReasonCloudUnreadable, "pool %s of provider %s cannot be read: the pool that was found under that name belongs to provider %s", pool.Name, stored, pool.Provider).
				remedyf("Check the credentials for provider %s. If its pool is gone for good, delete this WorkerPool with spec.deletionPolicy set to Retain.", stored)
		}
	}
	return nil
}

// awaitFreshRead waits for a new read of the cloud if the last one is too old to act on.
func (p *plan) awaitFreshRead() *wait {
	if p.Now.Sub(p.CloudState.AsOf) > maxReadAge {
		return p.awaitRead()
	}
	return nil
}

func (p *plan) awaitRead() *wait {
	return waitf(working, v1alpha1.ReasonReadingCloud, "reading pool %s from the cloud", p.query.Pool)
}
