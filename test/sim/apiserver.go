package sim

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/noderoll"
)

// A roll is a NodeRoll and its NodeReplacements as stored in the API server, with the history
// that is needed to check the guarantees.
type roll struct {
	object       *v1alpha1.NodeRoll
	replacements []*v1alpha1.NodeReplacement
	policy       *admissionPolicy
	// unrecorded means that an Event has reported that the roll's abort continues although its
	// status cannot be written.
	unrecorded bool

	// pausedAt, abortedAt and skippedAt are when the user paused, aborted or skipped.
	pausedAt, abortedAt time.Time
	skippedAt           map[string]time.Time
	// movedAt is when the roll or one of its replacements last made progress. A new wait
	// message does not count.
	movedAt time.Time
	before  []baseline
	// outOfService are the machines that were unavailable at the start, as far as
	// replank could know.
	outOfService []*machine
	// named are the machines that the spec names as targets. canaries are the live machines
	// that started before any replacement was done.
	named, canaries []*machine
	waits           []pastWait
	consents        []*consent

	// These are set only for a hold or an in-place roll. asked are the machines that it asked for
	// when it was made, and bootsBefore how often each had booted then. selected are those that
	// its limits counted when it started.
	asked, selected []*machine
	bootsBefore     map[*machine]int
	stops           []*stop
	runner          *runner
	// drain is set for a hold that the guard has opened.
	drain *drain
}

func (r *roll) finished() bool { return r.object.Status.Phase.Finished() }

func (r *roll) replacementOf(m *machine) *v1alpha1.NodeReplacement {
	for _, rep := range r.replacements {
		// In place, a name means the machine that had it when the work began.
		if rep.Spec.Machine == r.idOf(m) && (r.stopOf(rep) == nil || r.stopOf(rep).machine == m) {
			return rep
		}
	}
	return nil
}

func (w *world) roll(name string) *roll {
	return w.rolls[slices.IndexFunc(w.rolls, func(r *roll) bool { return r.object.Name == name })]
}

// Send makes the loop's requests concurrently, so that a crash may leave any subset of them
// applied.
func (p *process) Send(_ context.Context, requests []*noderoll.Request) {
	w, left := p.w, len(requests)
	for _, at := range w.rng.Perm(len(requests)) {
		p.mayFail()
		p.after(0, func() {
			p.send(requests[at], func() {
				if left--; left == 0 {
					p.resume()
				}
			})
		})
	}
	if !p.suspend(struct{}{}) {
		for _, r := range requests {
			r.Reply, r.Err = nil, context.Canceled
		}
	}
}

// send makes one request. If its reply is lost, it is applied all the same.
func (p *process) send(r *noderoll.Request, answered func()) {
	w, sent, decided := p.w, *r, p.decidedAt
	there := w.latency()
	if !w.now.Add(there).Before(p.leaseEnds()) {
		return
	}
	w.after(there, func() {
		reply, err := w.serve(sent, decided)
		p.mayFail()
		back := w.latency()
		if w.strikes(lostReplies, 0.05) {
			reply, err, back = nil, context.DeadlineExceeded, w.between(0.1, 10)
		}
		p.after(back, func() {
			if r.Reply, r.Err = nil, err; err == nil {
				r.Reply = p.sabotaged(reply).(client.Object)
			}
			answered()
		})
	})
}

// serve models the API server's handling of one request.
func (w *world) serve(request noderoll.Request, decided time.Time) (client.Object, error) {
	r, stored := w.find(request.Object)
	resource, name := schema.GroupResource{Group: v1alpha1.Group}, request.Object.GetName()
	switch {
	case request.Verb == noderoll.Create && stored != nil:
		return nil, apierrors.NewAlreadyExists(resource, name)
	case request.Verb == noderoll.Create:
	case stored == nil:
		return nil, apierrors.NewNotFound(resource, name)
	case request.Verb == noderoll.Get:
		return stored, nil
	case stored.GetResourceVersion() != request.Object.GetResourceVersion():
		return nil, apierrors.NewConflict(resource, name, errors.New("the object has been modified"))
	}
	if err := w.admit(r, request); err != nil {
		return nil, err
	}
	if next, is := request.Object.(*v1alpha1.NodeReplacement); !is {
		return w.updateRoll(r, request), nil
	} else if stored == nil {
		return w.createReplacement(r, next), nil
	}
	return w.updateReplacement(r, stored.(*v1alpha1.NodeReplacement), request, decided), nil
}

// find returns an object's roll, and its stored version if there is one.
func (w *world) find(obj client.Object) (*roll, client.Object) {
	wanted, is := obj.(*v1alpha1.NodeReplacement)
	if !is {
		r := w.roll(obj.GetName())
		return r, r.object
	}
	r := w.roll(wanted.Spec.Roll)
	for _, rep := range r.replacements {
		if rep.Name == wanted.Name {
			return r, rep
		}
	}
	return r, nil
}

func (w *world) updateRoll(r *roll, request noderoll.Request) client.Object {
	old := r.object
	next := *old
	next.ResourceVersion, r.object = w.nextVersion(), &next
	if request.Verb == noderoll.SetFinalizers {
		next.Finalizers = request.Finalizers
		if next.DeletionTimestamp != nil && len(next.Finalizers) == 0 && !r.finished() {
			// Removing the last finalizer deletes the roll, which is then checked as an
			// aborted one.
			next.Status.Phase = v1alpha1.RollAborted
			w.judgeRoll(r, old)
		}
	} else {
		next.Status = *request.Object.(*v1alpha1.NodeRoll).Status.DeepCopy()
		if rollMoved(old.Status, next.Status) {
			r.movedAt = w.now
		}
		if r.policy != nil && blockedByRejection(&old.Status) {
			r.policy.blockedUntil = w.now
		}
		w.logRoll(old, &next)
		w.judgeRoll(r, old)
	}
	w.publish(rollKind, &next, false)
	return &next
}

func (w *world) updateReplacement(r *roll, old *v1alpha1.NodeReplacement, request noderoll.Request, decided time.Time) client.Object {
	next := *old
	next.ResourceVersion, r.replacements[slices.Index(r.replacements, old)] = w.nextVersion(), &next
	if request.Verb == noderoll.SetFinalizers {
		next.Finalizers = request.Finalizers
	} else {
		next.Status = *request.Object.(*v1alpha1.NodeReplacement).Status.DeepCopy()
		if replacementMoved(old.Status, next.Status) {
			r.movedAt = w.now
		}
		w.logReplacement(old, &next)
		w.judgeReplacement(r, old, &next, decided)
	}
	w.publish(replacementKind, &next, false)
	return &next
}

func (w *world) createReplacement(r *roll, rep *v1alpha1.NodeReplacement) client.Object {
	// The API server drops the status of a new object, and defaults its phase.
	created := &v1alpha1.NodeReplacement{ObjectMeta: w.newMeta("", rep.Name), Spec: rep.Spec}
	created.Annotations, created.Finalizers, created.Status.Phase = rep.Annotations, rep.Finalizers, v1alpha1.Pending
	r.replacements = append(r.replacements, created)
	w.logf("stores   %s takes on %s/%s in %s: %s", rep.Spec.Roll, rep.Spec.Machine, rep.Spec.Node, rep.Spec.Zone, rep.Spec.Why)
	w.publish(replacementKind, created, false)
	return created
}

// rollMoved reports whether more than explanations and counters changed.
func rollMoved(a, b v1alpha1.NodeRollStatus) bool {
	return a.ObservedGeneration != b.ObservedGeneration || a.Phase != b.Phase || !reflect.DeepEqual(a.Migration, b.Migration) ||
		!slices.EqualFunc(a.Pools, b.Pools, func(a, b v1alpha1.PoolStatus) bool {
			a.Wait, b.Wait = nil, nil
			return reflect.DeepEqual(a, b)
		})
}

func replacementMoved(a, b v1alpha1.NodeReplacementStatus) bool {
	return a.Phase != b.Phase || !a.ProgressAt.Equal(b.ProgressAt) || (a.Failure == nil) != (b.Failure == nil)
}
