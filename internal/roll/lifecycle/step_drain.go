package lifecycle

import (
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// defaultDeregistration outlasts the health checks of the clouds' load balancers, which take
// up to 30 s to give a node up.
const defaultDeregistration = time.Minute

// drain evicts the workloads' pods.
func drain(r *Replacement, shared *Shared) *wait.Wait {
	if r.missedItsStart() {
		r.enter(r.op.beforeDrain())
		return nil
	}
	successor := r.settleSuccessor()
	if w := wait.First(successor, r.cordonShows()); w != nil {
		return w
	}
	r.recordDeregistration()
	d := r.drainer(shared)
	w := d.allHeldByBudgets()
	if w == nil {
		pods := d.toEvict()
		switch {
		case len(pods) == 0:
			r.proceed()
			return nil
		case r.env.TargetsUnmarked:
			return wait.For(reason.Cordoning, "tainting the other targets, so that no pod moves there")
		}
		d.recordWorkloads(pods)
		w = d.evict(pods)
	}
	scaling := d.scaleBack()
	return wait.First(w, scaling)
}

// missedItsStart reports whether the phase Draining was stored a while ago and the node was never cordoned,
// as after a crash. The window may have closed since, and the results of the user's checks have expired.
func (r *Replacement) missedItsStart() bool {
	policy := &r.env.Roll.Spec.Policy
	return len(policy.Windows)+len(policy.Checks) > 0 && safety.Stale(r.entered(), r.env.Clock.Now()) &&
		r.cordonShows() != nil && r.lastMark().At.Before(r.entered())
}

// detach waits until the workloads' volumes have detached and their pods run elsewhere, while
// storage still runs on the node. Only then does it evict storage's own pods, but for its voters.
func detach(r *Replacement, shared *Shared) *wait.Wait {
	successor := r.settleSuccessor()
	if w := wait.First(successor, r.cordonShows()); w != nil {
		return w
	}
	d, storage := r.drainer(shared), r.evacuator(shared)
	if len(d.toEvict()) > 0 {
		r.enter(v1alpha1.Draining)
		return nil
	}
	r.recordDeregistration()
	if pods := d.remaining(snapshot.EvictFirst); len(pods) > 0 {
		return d.evictReturned(pods)
	}
	moved := d.awaitWorkloadsMoved()
	if w := wait.First(d.volumesDetached(), moved, r.deregistered()); w != nil {
		return w
	}
	if w := storage.stopDaemons(); w != nil {
		return w
	}
	pods, voters := d.storagePods()
	switch {
	case len(pods)+len(voters) > 0 && r.needsSurgeAfterAll(shared):
		r.switchToSurge(shared)
		return nil
	case len(pods) == 0:
		r.proceed()
		return nil
	}
	// The drain may have taken long, so storage is asked again.
	if w := storage.prepareStop(r.entered()); w != nil {
		return w
	}
	return d.evict(pods)
}

// recordDeregistration stores when the node was taken out of the load balancers, so that their
// delay runs while it drains.
func (r *Replacement) recordDeregistration() {
	if r.status().DeregisteredAt != nil || r.node == nil || !r.node.Marks.Present.Has(marks.Unbalanced) {
		return
	}
	if _, _, found := r.env.Cluster.NodeService(); found {
		r.edit().DeregisteredAt = r.env.Clock.Stamp()
	}
}

// deregistered waits until load balancers have had time to stop using the node. A node forwards
// their traffic whether or not it runs any of the Service's pods.
func (r *Replacement) deregistered() *wait.Wait {
	service, declared, found := r.env.Cluster.NodeService()
	delay := max(declared, defaultDeregistration)
	if given := r.env.Roll.Spec.Policy.DeregistrationDelay; given != nil {
		delay = given.Duration
	}
	if !found || delay == 0 || r.Dead() || r.env.Roll.DryRun {
		return nil
	}
	since := r.status().DeregisteredAt
	if since == nil {
		return wait.For(reason.Cordoning, "taking the node out of load balancers").WithFailure(r.lastMark().Err)
	}
	if r.env.Clock.Passed(since.Add(delay)) {
		return nil
	}
	return wait.For(reason.Deregistering, "giving load balancers %s to let go of the node, since Service %s sends traffic to nodes", delay, service).
		Advise("If yours are quicker, lower --deregistration-delay.").Ending(since.Add(delay))
}
