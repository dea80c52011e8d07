package nodecommand

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	// answerInterval is how often a running command's process looks for the controller's question. The
	// controller asks again as soon as it has an answer, so this also paces those writes.
	answerInterval = 3 * time.Second
	// requestTimeout leaves time for a second answer before the controller gives this process up.
	requestTimeout = 8 * time.Second
	retryInterval  = 500 * time.Millisecond
)

func actionOf(rep *v1alpha1.NodeReplacement) *v1alpha1.NodeAction {
	if rep.Status.InPlace == nil {
		return nil
	}
	return rep.Status.InPlace.Action
}

// offered reports whether the replacement has an action that a command may take now.
func offered(rep *v1alpha1.NodeReplacement, now time.Time) bool {
	action := actionOf(rep)
	return action != nil && rep.Status.Phase == v1alpha1.Maintaining && rep.Unreadable == "" &&
		action.Pod == "" && action.StartedAt == nil && action.Outcome == "" && now.Before(action.Deadline.Time)
}

// A storedAction is one action, as the API server has it.
type storedAction struct {
	*Runner
	// rep is the replacement in which the action was first seen.
	rep *v1alpha1.NodeReplacement
}

// change reads the action, and writes it back if edit returns true. The write is conditional on that read.
// edit is not called if the action is gone, or another has taken its place.
func (a *storedAction) change(ctx context.Context, edit func(context.Context, *v1alpha1.NodeReplacement) (bool, error)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer func() {
		if !apierrors.IsConflict(err) {
			a.note(a.rep.Spec.Node, err)
		}
	}()
	var rep v1alpha1.NodeReplacement
	if err := a.api.Get(ctx, client.ObjectKeyFromObject(a.rep), &rep); err != nil {
		return client.IgnoreNotFound(err)
	}
	if action := actionOf(&rep); rep.UID != a.rep.UID || action == nil || !action.At.Equal(&actionOf(a.rep).At) {
		return nil
	}
	if write, err := edit(ctx, &rep); err != nil || !write {
		return err
	}
	return a.api.Status().Update(ctx, &rep)
}

// retry calls try until it returns true. No error is final: an API server that is starting may even deny a
// request that it will allow a moment later.
func retry(ctx context.Context, try func() bool) {
	_ = wait.PollUntilContextCancel(ctx, retryInterval, true, func(context.Context) (bool, error) { return try(), nil })
}

// take claims the action, and reports whether this process is the one to run it.
func (a *storedAction) take(ctx context.Context) (taken bool) {
	// A write that failed may have taken effect. The time tells it from that of an earlier process which had
	// the same identity.
	startedAt, sent := metav1.NewMicroTime(time.Now().Truncate(time.Microsecond)), false
	retry(ctx, func() bool {
		taken = false
		err := a.change(ctx, func(ctx context.Context, rep *v1alpha1.NodeReplacement) (bool, error) {
			action := actionOf(rep)
			if !offered(rep, time.Now()) {
				taken = sent && action.Runner == a.identity && action.StartedAt.Equal(&startedAt) && action.Outcome == ""
				return false, nil
			}
			// The watch may not show a pause yet.
			var roll v1alpha1.NodeRoll
			if err := a.api.Get(ctx, client.ObjectKey{Name: rep.Spec.Roll}, &roll); err != nil || roll.UID != rep.Spec.RollUID || !a.mayStart(&roll) {
				return false, client.IgnoreNotFound(err)
			}
			action.StartedAt, action.Runner, sent, taken = &startedAt, a.identity, true, true
			return true, nil
		})
		return err == nil || (!sent && (a.stopped.Load() || !offered(a.rep, time.Now())))
	})
	return taken
}

// answerUntil tells the controller that this process is alive, until the command has ended.
func (a *storedAction) answerUntil(ctx context.Context, ended <-chan Result) Result {
	for pause := answerInterval; ; {
		select {
		case result := <-ended:
			return result
		case <-time.After(pause):
		}
		pause = answerInterval
		if a.change(ctx, clearQuestion) != nil {
			pause = retryInterval
		}
	}
}

func clearQuestion(_ context.Context, rep *v1alpha1.NodeReplacement) (bool, error) {
	action := actionOf(rep)
	asked := action.AskedAt != nil
	action.AskedAt = nil
	return asked, nil
}

// record stores the outcome. It replaces the Interrupted that the controller stores when it gets no answer,
// since the result is known after all.
func (a *storedAction) record(ctx context.Context, result Result) {
	retry(ctx, func() bool {
		return a.change(ctx, func(_ context.Context, rep *v1alpha1.NodeReplacement) (bool, error) {
			action := actionOf(rep)
			action.Outcome, action.Message, action.AskedAt = result.Outcome, result.Message, nil
			return true, nil
		}) == nil
	})
}
