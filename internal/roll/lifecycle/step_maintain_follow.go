package lifecycle

import (
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/intent"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// This file finds out whether an action has started, and how it ended. One that certainly never started goes
// back to Verifying, so that everything is checked again before the next.

func (r *Replacement) taskPod() *snapshot.Pod {
	if pod := r.env.Cluster.Pod(workload.ParsePodName(r.action().Pod)); pod != nil && pod.Task != nil {
		return pod
	}
	return nil
}

// podStuck reports whether the action's pod cannot start, or was stopped by us because it could not.
func (r *Replacement) podStuck() bool {
	act, pod := r.action(), r.taskPod()
	return (pod != nil && pod.Task.Stuck) || (act.EndedAt != nil && act.EndedAt.Equal(&act.At))
}

// followPod records what the action's pod shows, and says what it is doing.
func (r *Replacement) followPod() *wait.Wait {
	act, pod := r.action(), r.taskPod()
	switch {
	case act.Outcome != "":
		return nil
	case pod == nil && act.StartedAt != nil:
		r.endAction(v1alpha1.ActionInterrupted, "the pod was deleted")
		return nil
	case pod == nil:
		return r.awaitPod()
	case act.StartedAt == nil:
		status := r.edit()
		status.InPlace.Action.StartedAt, status.ProgressAt = r.env.Clock.Stamp(), r.env.Clock.Stamp()
	}
	switch {
	case pod.Task.Outcome != "":
		r.endAction(pod.Task.Outcome, pod.Task.Message)
		return nil
	case r.node == nil || !r.node.Ready:
		return r.away()
	case pod.Task.Starting:
		// A pod whose sandbox cannot be made says so only in its events.
		return wait.For(reason.ActionRunning, "pod %s is starting", pod.NamespacedName).Advise("If this lasts, see `kubectl -n %s describe pod %s`.", pod.Namespace, pod.Name)
	case pod.Task.Stuck:
		return wait.For(reason.ActionRunning, "pod %s cannot start: %s", pod.NamespacedName, pod.Task.Message).
			Advise("Check its image, and that the node can pull it. `replank abort %s` returns the node to service.", r.env.Roll.Name)
	}
	return wait.For(reason.ActionRunning, "pod %s is running", pod.NamespacedName).Advise("See `kubectl -n %s logs %s`.", pod.Namespace, pod.Name)
}

// awaitPod waits for a pod that has not been seen yet.
func (r *Replacement) awaitPod() *wait.Wait {
	act, call := r.action(), r.taskCall()
	last, outcome := r.env.Queue.Last(call), r.env.Queue.Outcome(act.Intent, call)
	// The watch keeps the pods current, so it counts as a read made now, once it has had time to deliver.
	lapsed := outcome != snapshot.Running && r.env.Clock.Passed(intent.LapsesAt(act.Intent))
	switch {
	case outcome == snapshot.Refused, lapsed && outcome == snapshot.Unknown && (call.Spec.Job != nil || !r.rebooted()):
		progress := r.status().ProgressAt
		r.enter(v1alpha1.Verifying)
		r.edit().ProgressAt = progress
		return r.podRefused(last)
	case lapsed:
		r.endAction(v1alpha1.ActionInterrupted, "the pod was deleted")
		return nil
	}
	return wait.For(reason.ActionRunning, "starting pod %s", act.Pod).WithFailure(last.Err)
}

// followCommand waits for the process with the command to take the action, and then keeps asking whether
// that process is alive.
func (r *Replacement) followCommand() *wait.Wait {
	act, env := r.action(), r.env
	switch {
	case act.Outcome != "":
		return nil
	case act.StartedAt == nil:
		// Both sides write conditionally, so the action is either withdrawn or taken, and never both.
		if withdrawn := env.Roll.Held() || state.AbortRequested(env.Roll.NodeRoll) || state.NamedIn(env.Roll.Spec.Skip, r.next); withdrawn || env.Clock.Passed(act.Deadline.Time) {
			r.edit().InPlace.Action = nil
			r.enter(v1alpha1.Verifying)
			return nil
		}
		return wait.For(reason.AwaitingCommand, "waiting for `replank maintain` to run its command").
			Advise("If that has ended, run it again with the same --exec. A command is never read from the cluster. If it still runs, set its machine's clock right.")
	case act.AskedAt == nil:
		r.edit().InPlace.Action.AskedAt = env.Clock.Stamp()
	case env.Clock.Passed(wait.Latest(env.Since, act.AskedAt).Add(commandSilence)):
		// Time in which no process led does not count, since the API server may have been away.
		r.endAction(v1alpha1.ActionInterrupted, "the process that ran it, "+act.Runner+", is gone")
		return nil
	}
	return wait.For(reason.ActionRunning, "the command is running in %s", act.Runner)
}

func (r *Replacement) endAction(outcome v1alpha1.ActionOutcome, message string) {
	const mostBytes = 2000
	act := r.edit().InPlace.Action
	act.Outcome, act.Message = outcome, strings.ToValidUTF8(message[:min(len(message), mostBytes)], "")
}
