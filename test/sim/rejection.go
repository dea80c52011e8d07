package sim

import (
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/noderoll"
)

const (
	writeRejected = "write rejected for good"
	// timeToShow is how long a rejected write may go unreported once the faults have ended.
	// After a lost reply, replank cannot trust a rejection for a minute, since the API server
	// may still apply the earlier request.
	timeToShow = 90 * time.Second
)

// An admissionPolicy rejects some of one roll's writes, until a person removes it.
type admissionPolicy struct {
	rejects func(noderoll.Request) bool
	// first and last are the times of the first and last rejection. aborted is when the user
	// aborted the roll because of them.
	first, last, aborted time.Time
	// blockedUntil is when the roll last stopped naming the rejection as its blocker.
	blockedUntil time.Time
	// announced means that an Event has reported the rejection.
	announced bool
}

func (w *world) rejectWrites() {
	r := pick(w, w.rolls...)
	if r.finished() || r.policy != nil {
		return
	}
	verb := pick(w, noderoll.Create, noderoll.UpdateStatus, noderoll.UpdateStatus, noderoll.SetFinalizers)
	what := pick(w, "rolls", "replacements", "both", "deletions")
	w.logf("FAULT    a policy rejects verb %d on %s of %s", verb, what, r.object.Name)
	w.noteFault(writeRejected, w.now)
	r.policy = &admissionPolicy{rejects: func(request noderoll.Request) bool {
		rep, isReplacement := request.Object.(*v1alpha1.NodeReplacement)
		if what == "deletions" {
			return isReplacement && rep.Status.Deletion != nil
		}
		return request.Verb == verb && (what == "both" || isReplacement == (what == "replacements"))
	}}
}

func (w *world) admit(r *roll, request noderoll.Request) error {
	p := r.policy
	if p == nil || !p.rejects(request) {
		return nil
	}
	if p.last = w.now; p.first.IsZero() {
		p.first = w.now
	}
	w.seen["rejected write"]++
	w.logf("         rejected: verb %d on %s", request.Verb, request.Object.GetName())
	return apierrors.NewForbidden(schema.GroupResource{Group: v1alpha1.Group}, request.Object.GetName(), errors.New("a policy denies it"))
}

// Eventf receives the controller loop's Events.
func (p *process) Eventf(about, _ runtime.Object, _, eventReason, _, _ string, _ ...any) {
	reason := v1alpha1.Reason(eventReason)
	object, is := about.(*v1alpha1.NodeRoll)
	if !is || (reason != v1alpha1.ReasonWriteRejected && reason != v1alpha1.ReasonWriteFailing) {
		return
	}
	r := p.w.roll(object.Name)
	r.unrecorded = r.unrecorded || reason == v1alpha1.ReasonWriteFailing
	if r.policy != nil {
		r.policy.announced = true
	}
}

// answerRejection reports whether an admission policy is blocking a roll. The user may first
// try to abort with the policy in place, and finally removes the policy.
func (w *world) answerRejection(r *roll) bool {
	p, status := r.policy, &r.object.Status
	if p == nil || p.first.IsZero() {
		return false
	}
	r.movedAt = w.now
	shown := p.announced || status.Phase == v1alpha1.RollHalted || blockedByRejection(status) || p.blockedUntil.After(p.last)
	switch since := later(later(p.first, p.aborted), w.storm.until); {
	case w.since(since) < timeToShow:
	case !shown && p.last.Sub(since) > timeToShow/2:
		w.violate(AlwaysExplains, "the writes of %s are rejected, and nothing says so: %s", r.object.Name, r.describe())
	case r.abortedAt.IsZero() && w.chance(0.5):
		w.seen["abort under a rejection"]++
		p.aborted = w.now
		w.abort(r)
	default:
		w.logf("person   removes the policy")
		w.storm.faults = append(w.storm.faults, fault{writeRejected, span{p.first, w.now}})
		w.noteFault(writeRejected, w.now)
		r.policy = nil
		w.resume(r)
	}
	return true
}

// abortsUnrecorded reports whether the roll may have given its nodes back, although its status cannot show that.
func (r *roll) abortsUnrecorded() bool {
	return !r.abortedAt.IsZero() && r.policy != nil && !r.policy.first.IsZero()
}

func blockedByRejection(status *v1alpha1.NodeRollStatus) bool {
	return slices.ContainsFunc(status.Blockers, func(b v1alpha1.Explanation) bool { return b.Reason == v1alpha1.ReasonWriteRejected })
}
