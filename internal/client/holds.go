package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/listwatch"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/operator"
)

// recheckInterval is the time between two questions to storage about holds that say they are Ready.
const recheckInterval = 3 * time.Second

// A Hold is the state of a NodeHold that is waited for.
type Hold struct {
	// Object is the NodeHold as it was last seen. Gone means that it has been deleted since.
	Object *v1alpha1.NodeHold
	Gone   bool
	// Roll is the roll that does the hold's work, once there is one.
	Roll *rollclient.View
	// Doubt says why the node is not safe to touch, although the NodeHold says that it is.
	Doubt *v1alpha1.Explanation
}

// Current reports whether the NodeHold's status takes its latest spec, and its deletion, into account.
func (h Hold) Current() bool {
	return h.Object.Status.Phase != "" && h.Object.Status.ObservedGeneration >= h.Object.Generation
}

// Ready reports whether the node is drained, and safe to touch.
func (h Hold) Ready() bool {
	return !h.Gone && h.Object.DeletionTimestamp == nil && h.Current() && h.Object.Status.Phase == v1alpha1.HoldReady &&
		h.Roll != nil && h.Roll.Held() && h.Doubt == nil
}

// Released reports whether the hold is gone, and its node is back in service.
func (h Hold) Released() bool { return h.Gone && (h.Roll == nil || h.Roll.Phase().Finished()) }

// NeedsPerson reports whether the hold, or its release, goes no further by itself.
func (h Hold) NeedsPerson() bool {
	// The NodeHold's status lags behind a `replank resume` of its roll.
	stopped := h.Roll == nil || h.Roll.Stopped()
	if h.Gone {
		return stopped && !h.Released()
	}
	return stopped && h.Current() && slices.Contains([]v1alpha1.HoldPhase{v1alpha1.HoldBlocked, v1alpha1.HoldHalted, v1alpha1.HoldEnded}, h.Object.Status.Phase)
}

// HoldState is the state of all the holds that a command waits for.
type HoldState struct {
	Holds []Hold
	Lease rollclient.Lease
	// Stale says why the state may be out of date.
	Stale error
}

// A holdWaiter follows some NodeHolds and their rolls.
type holdWaiter struct {
	follower follower
	// releasing means that the wait is for the holds to be gone, and not for them to be Ready.
	releasing bool
	// recheck means that a hold may have been Ready since before this command, with no process watching.
	recheck   bool
	checkedAt time.Time

	state    HoldState
	cache    *listwatch.Cache[*v1alpha1.NodeHold]
	watchers map[string]*rollclient.Watcher
	leaseAt  time.Time
	yield    leaseYield
}

// HoldSpec returns a spec for AuthorizeResume, before holds are changed and waited for.
func HoldSpec() v1alpha1.NodeRollSpec {
	return v1alpha1.NodeRollSpec{InPlace: &v1alpha1.InPlace{Hold: &v1alpha1.Hold{}}}
}

// AwaitHolds returns once all the holds are Ready, or one of them needs a person or is gone.
func (s *Session) AwaitHolds(ctx context.Context, holds []*v1alpha1.NodeHold, observer Observer[HoldState]) (HoldState, error) {
	recheck := slices.ContainsFunc(holds, func(hold *v1alpha1.NodeHold) bool { return hold.Status.Phase != "" })
	return (&holdWaiter{recheck: recheck}).wait(ctx, s, holds, observer)
}

// Release deletes the holds, and returns once each is released or needs a person.
func (s *Session) Release(ctx context.Context, holds []*v1alpha1.NodeHold, observer Observer[HoldState]) (HoldState, error) {
	for _, hold := range holds {
		// The UID spares a later hold of the same name, whose node somebody is working on.
		err := s.API.Delete(context.WithoutCancel(ctx), hold, ctrlclient.Preconditions{UID: &hold.UID})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return HoldState{}, fmt.Errorf("delete the hold %s: %w", hold.Name, err)
		}
	}
	return (&holdWaiter{releasing: true}).wait(ctx, s, holds, observer)
}

func (w *holdWaiter) wait(ctx context.Context, s *Session, holds []*v1alpha1.NodeHold, observer Observer[HoldState]) (HoldState, error) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	scope := &operator.Scope{}
	for _, hold := range holds {
		scope.Holds, w.state.Holds = append(scope.Holds, hold.Name), append(w.state.Holds, Hold{Object: hold})
	}
	w.follower = follower{
		Session:         s,
		prepare:         func(ctx context.Context) error { return s.prepareRollController(ctx, HoldSpec(), false) },
		controllerScope: func(context.Context) *operator.Scope { return scope },
	}
	w.cache, w.watchers = listwatch.Watch[*v1alpha1.NodeHold](watching, s.API, &v1alpha1.NodeHoldList{}), map[string]*rollclient.Watcher{}
	err := w.follower.follow(ctx, func() (progress, error) {
		if !w.read(watching) {
			return progress{idle: w.follower.controller == nil}, nil
		}
		done, err := w.done(ctx)
		if ctx.Err() == nil {
			observer.Show(w.state, time.Now())
		}
		idle := w.yield.update(w.idleWait(), w.state.Lease, s.Identity, time.Now())
		return progress{done: done, idle: idle, stale: w.state.Stale != nil, lease: w.state.Lease}, err
	}, observer.LeaseLost)
	if stopErr := w.follower.stopController(); stopErr != nil {
		s.Logger.Error(stopErr, "The Lease may be held until it expires")
	}
	return w.state, err
}

// read brings the state up to date. It returns false while a first read is under way.
func (w *holdWaiter) read(ctx context.Context) (complete bool) {
	if time.Since(w.leaseAt) > rollclient.LeaseInterval {
		w.state.Lease, w.leaseAt = w.follower.Rolls.Lease(ctx), time.Now()
	}
	stored, status := w.cache.Objects()
	if w.state.Stale = status.Err; !status.Synced {
		return !status.Pending()
	}
	complete = true
	for i := range w.state.Holds {
		h := &w.state.Holds[i]
		at := slices.IndexFunc(stored, func(hold *v1alpha1.NodeHold) bool { return hold.UID == h.Object.UID })
		if h.Gone = at < 0; !h.Gone {
			h.Object = stored[at]
		}
		complete = w.readRoll(ctx, h) && complete
	}
	return complete
}

func (w *holdWaiter) readRoll(ctx context.Context, h *Hold) (complete bool) {
	name := h.Object.Status.Roll
	if name == "" {
		return true
	}
	if w.watchers[name] == nil {
		var roll v1alpha1.NodeRoll
		if err := w.follower.API.Get(ctx, ctrlclient.ObjectKey{Name: name}, &roll); err != nil {
			w.state.Stale = cmp.Or(w.state.Stale, ctrlclient.IgnoreNotFound(err))
			return true
		}
		w.watchers[name] = w.follower.Rolls.Watch(ctx, &roll)
	}
	view, complete := w.watchers[name].View()
	if complete {
		h.Roll, w.state.Stale = &view, cmp.Or(w.state.Stale, view.Err)
	}
	return complete
}

func (w *holdWaiter) all(is func(Hold) bool) bool {
	return !slices.ContainsFunc(w.state.Holds, func(h Hold) bool { return !is(h) })
}

func (w *holdWaiter) done(ctx context.Context) (bool, error) {
	switch {
	case w.state.Stale != nil:
		return false, nil //nolint:nilerr // The watch is retried, and the display says that it is stale.
	case w.releasing:
		return w.all(func(h Hold) bool { return h.Released() || h.NeedsPerson() }), nil
	case slices.ContainsFunc(w.state.Holds, func(h Hold) bool { return h.Gone || h.Object.DeletionTimestamp != nil }):
		return true, nil
	case slices.ContainsFunc(w.state.Holds, Hold.NeedsPerson):
		// The others are not left half drained, unless they wait for the one that has stopped.
		return w.all(func(h Hold) bool { return h.NeedsPerson() || h.Ready() || (h.Roll != nil && h.Roll.IdleWait() != nil) }), nil
	case !w.all(func(h Hold) bool { h.Doubt = nil; return h.Ready() }):
		return false, nil
	case !w.recheck:
		return true, nil
	case time.Since(w.checkedAt) < recheckInterval:
		return false, nil
	}
	doubt, err := w.findDoubt(ctx)
	if apierrors.IsForbidden(err) {
		return false, err
	}
	if w.checkedAt = time.Now(); err != nil {
		doubt = &v1alpha1.Explanation{Reason: v1alpha1.ReasonStorageWorsened, Message: "it is not known whether the node is safe to touch: " + err.Error()}
	}
	for i := range w.state.Holds {
		w.state.Holds[i].Doubt = doubt
	}
	return doubt == nil, nil
}

// findDoubt asks the cluster and its storage about nodes whose holds are Ready. Without an operator, that
// status may be days old.
func (w *holdWaiter) findDoubt(ctx context.Context) (*v1alpha1.Explanation, error) {
	for _, h := range w.state.Holds {
		var node corev1.Node
		err := w.follower.API.Get(ctx, ctrlclient.ObjectKey{Name: h.Object.Spec.Node}, &node)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// The controller stores that a node is not safe before it cordons it again, so the roll is read last.
		view := w.follower.Rolls.Read(ctx, h.Roll.Roll)
		if !node.Spec.Unschedulable || !view.Held() {
			return &v1alpha1.Explanation{Reason: v1alpha1.ReasonStorageWorsened, Message: "node " + node.Name + " has to be drained again"}, view.Err
		}
		spec := *view.Roll.Spec.DeepCopy()
		spec.AcceptedLosses = append(spec.AcceptedLosses, view.Roll.Status.AcceptedLosses...)
		answer, err := w.follower.CanStop(ctx, spec)
		if at := slices.IndexFunc(answer.Findings, func(f finding.Finding) bool { return f.Severity == finding.Blocker }); at >= 0 {
			f := answer.Findings[at]
			return &v1alpha1.Explanation{Reason: v1alpha1.ReasonStorageWorsened, Message: "it is not safe to touch now: " + f.Message, Remedy: f.Remedy}, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// idleWait returns a wait if none of the holds has anything for a controller to do before that ends.
func (w *holdWaiter) idleWait() (wait *v1alpha1.Wait) {
	for _, h := range w.state.Holds {
		switch {
		case h.Released() || (!w.releasing && h.Ready()):
		case h.Roll == nil || !h.Current() || h.Roll.IdleWait() == nil:
			return nil
		case wait == nil || h.Roll.IdleWait().Until == nil:
			wait = h.Roll.IdleWait()
		}
	}
	return wait
}
