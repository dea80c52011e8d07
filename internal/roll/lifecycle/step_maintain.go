package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/intent"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// This file runs the reboot, the job or the command for a drained node, at most once unless a person asks
// for another try, and waits for proof that it has ended.

const (
	// commandTicket is how long the process with the command may take to start it, once storage has agreed.
	commandTicket = 10 * time.Second
	// commandSilence is how long that process may leave a question unanswered before it counts as gone.
	commandSilence = 20 * time.Second
	// rebootDelay is how long a node may go on running after a pod has asked it to reboot.
	rebootDelay = 20 * time.Second
)

// startAction stores the intent to run the action, and queues its pod.
func startAction(r *Replacement, shared *Shared) *wait.Wait {
	env, spec := r.env, r.env.Roll.Spec.InPlace
	// A new boot proves nothing about a job or a command that has never run.
	switch counts := r.status().InPlace.Retries > 0 || spec.Reboot != nil; {
	case r.action() != nil && r.taskPod() != nil:
		// The pod was created after all.
		r.proceed()
		return nil
	case counts && r.proved():
		r.enter(v1alpha1.Recovering)
		return nil
	case spec.RunsPods() && !r.node.Ready:
		return r.away()
	}
	r.recordBoot()
	r.evacuator(shared).recordStopAnswers()
	act := &v1alpha1.NodeAction{Intent: intent.New(env.Clock.Now(), commandTicket)}
	if spec.RunsPods() {
		call := r.taskCall()
		last := env.Queue.Last(call)
		if last.Failed() && !env.Clock.Passed(last.RetryAt) {
			return r.podRefused(last)
		}
		act.Intent, act.Pod = env.Queue.NewIntent(), call.Pod.String()
		call.Drained, call.Deadline = r.drainedForStop(), act.Deadline.Time
		env.Queue.Send(call, "", "it is drained, and storage can do without it for a while")
	}
	progress, again := r.status().ProgressAt, r.status().InPlace.Action != nil
	r.edit().InPlace.Action = act
	r.proceed()
	if again && spec.RunsPods() {
		// A pod that is asked for again keeps the step's first deadline.
		r.edit().ProgressAt = progress
	}
	if spec.RunsPods() {
		return wait.For(reason.ActionRunning, "starting pod %s", act.Pod)
	}
	return nil
}

// taskCall names the pod of the present try. The name does not depend on the intent, so that a pod which was
// created after all is not created twice.
func (r *Replacement) taskCall() action.RunTask {
	spec, status := r.env.Roll.Spec.InPlace, r.status().InPlace
	name := "replank-" + state.Fingerprint(r.next.Name, strconv.Itoa(int(status.Retries)))
	return action.RunTask{
		Pod:  types.NamespacedName{Namespace: cmp.Or(spec.Namespace, v1alpha1.DefaultTaskNamespace), Name: name},
		Spec: spec, BootID: status.BootID, Subject: r.subject(""), Owner: r.env.Roll.OwnerReference(),
	}
}

// drainedForStop returns what the controller must confirm with the API server just before it creates the pod.
func (r *Replacement) drainedForStop() action.Drained {
	drained, leaving := action.Drained{MachineID: r.node.Name, Node: r.node.Name, ProviderID: r.node.ProviderID}, r.pods()
	for _, pod := range r.env.Cluster.PodsOn(r.node.Name) {
		if drained.Staying = append(drained.Staying, pod.UID); !slices.Contains(leaving, pod) || pod.IsCheck {
			drained.Exempt = append(drained.Exempt, pod.UID)
		}
	}
	return drained
}

func (r *Replacement) podRefused(last snapshot.Attempt) *wait.Wait {
	if provider.Is(last.Err, provider.Denied) && !last.At.Before(r.env.Roll.Next.ActiveSince.Time) {
		return wait.Fatal(reason.ActionFailed, "the node's privileged pod was refused: %v", last.Err).
			Advise("Let replank create privileged pods in namespace %s.", r.taskCall().Pod.Namespace)
	}
	return wait.For(reason.ActionRunning, "the node's pod was not created").WithFailure(last.Err)
}

// proved reports whether the node shows all that the roll expects of its action. It is false before the
// first try, and if the roll expects nothing.
func (r *Replacement) proved() bool {
	spec, status := r.env.Roll.Spec.InPlace, r.status().InPlace
	return r.expectsProof() && r.node != nil && (status.Action != nil || status.Retries > 0) &&
		(!spec.ExpectsReboot() || r.rebooted()) && (spec.ExpectVersion == "" || r.node.Runs(spec.ExpectVersion))
}

func (r *Replacement) expectsProof() bool {
	spec := r.env.Roll.Spec.InPlace
	return spec.ExpectsReboot() || spec.ExpectVersion != ""
}

func (r *Replacement) rebooted() bool {
	before := r.status().InPlace.BootID
	return r.node != nil && before != "" && r.node.BootID != "" && r.node.BootID != before
}

func (r *Replacement) action() *v1alpha1.NodeAction { return r.status().InPlace.Action }

// awaitAction waits until the action has ended, the node proves it, and the node is Ready.
func awaitAction(r *Replacement, shared *Shared) *wait.Wait {
	var running *wait.Wait
	if r.action().Pod != "" {
		running = r.followPod()
	} else {
		running = r.followCommand()
	}
	if r.phase() != v1alpha1.Maintaining {
		return running
	}
	if r.action().Outcome != "" && r.action().EndedAt == nil {
		status := r.edit()
		status.InPlace.Action.EndedAt, status.ProgressAt = r.env.Clock.Stamp(), r.env.Clock.Stamp()
	}
	w := r.judgeAction(running)
	switch {
	case w == nil:
		return r.leaveAction(v1alpha1.Recovering)
	case r.abandonsAction():
		return r.leaveAction(v1alpha1.Undoing)
	case r.mayRetry():
		return r.leaveAction(v1alpha1.Verifying)
	}
	return w
}

// judgeAction says what is still missing for the node to count as maintained.
func (r *Replacement) judgeAction(running *wait.Wait) *wait.Wait {
	act, spec := r.action(), r.env.Roll.Spec.InPlace
	// Only the new boot counts for a reboot, whose pod ends in any way with the old one.
	settled := spec.Reboot != nil && r.rebooted()
	// A person may accept a failure, such as that of ssh when the reboot cuts it off, if the node shows the proof.
	accepted := r.proved() && r.answeredSince(act.EndedAt)
	switch {
	case settled || accepted:
	case act.Outcome == "":
		return running
	case act.Outcome == v1alpha1.ActionFailed:
		return wait.Fatal(reason.ActionFailed, "%s failed: %s", r.describeAction(), act.Message).Advise("%s", r.retryAdvice())
	case act.Outcome == v1alpha1.ActionInterrupted && !r.expectsProof():
		return wait.Fatal(reason.ActionFailed, "the result of %s is unknown: %s", r.describeAction(), act.Message).Advise("%s", r.retryAdvice())
	}
	switch {
	case r.node == nil || !r.node.Ready:
		return r.away()
	case spec.ExpectsReboot() && !r.rebooted():
		return wait.For(reason.AwaitingProof, "the node does not show a new boot ID yet").Advise("If this lasts, look at the node's console. %s", r.retryAdvice())
	case spec.ExpectVersion != "" && !r.node.Runs(spec.ExpectVersion):
		return wait.For(reason.AwaitingProof, "the node does not run version %s yet: it has kubelet %s on %s", spec.ExpectVersion, r.node.Kubelet, cmp.Or(r.node.OSImage, "an unknown system")).
			Advise("If this lasts, look at the node's logs for an upgrade that failed or was rolled back. %s", r.retryAdvice())
	}
	return nil
}

func (r *Replacement) describeAction() string {
	if pod := r.action().Pod; pod != "" {
		return "pod " + pod
	}
	return "the command"
}

func (r *Replacement) retryAdvice() string {
	advice := "After a failure, a resume runs it again"
	if r.expectsProof() {
		advice += " unless the node shows by then that it has worked"
	}
	return fmt.Sprintf("%s. To return the node to service as it is, run `replank resume %s --skip %s`.", advice, r.env.Roll.Name, r.NodeName())
}

func (r *Replacement) away() *wait.Wait {
	w := wait.For(reason.NodeAway, "the node is not Ready")
	if r.node == nil {
		w.Message = "the node's Node object is gone"
	}
	return w.Advise("If it does not come back, look at its console. To go on without it, run `replank resume %s --skip %s`.", r.env.Roll.Name, r.NodeName())
}

// answeredSince reports whether a failure from the given time or later has been answered by a person.
func (r *Replacement) answeredSince(at *metav1.MicroTime) bool {
	past := r.status().PastFailures
	return at != nil && len(past) > 0 && !past[len(past)-1].At.Before(at)
}

// abandonsAction reports whether a skip or an abort ends an action that has failed, or whose pod cannot start.
// A command that is still running is waited for, since we cannot stop it.
func (r *Replacement) abandonsAction() bool {
	roll, act := r.env.Roll, r.action()
	if !state.AbortRequested(roll.NodeRoll) && !state.NamedIn(roll.Spec.Skip, r.next) {
		return false
	}
	if act.Outcome == v1alpha1.ActionSucceeded || act.Outcome == v1alpha1.ActionInterrupted {
		// Its reboot may be seconds away, so a failure from before its end does not count.
		return r.answeredSince(act.EndedAt)
	}
	return r.podStuck() || (r.answeredSince(&act.At) && (act.Pod != "" || act.Outcome != ""))
}

// mayRetry reports whether a person has resumed the roll over an action that is over, and has not worked. A
// node that has gone down or come back since may be doing what was asked of it.
func (r *Replacement) mayRetry() bool {
	act := r.action()
	if r.node == nil || r.proved() || r.env.Roll.Held() {
		return false
	}
	steady := !r.node.ReadyChanged.After(act.At.Time) || (r.node.Ready && !r.node.ReadyChanged.After(r.env.Roll.Next.ActiveSince.Time))
	over := r.answeredSince(act.EndedAt) && (act.Outcome != v1alpha1.ActionSucceeded || r.expectsProof())
	return steady && (over || (r.podStuck() && r.answeredSince(&act.At)))
}

// leaveAction removes the action's pod, and then enters another phase. The node stays cordoned until the pod
// is gone, so that it cannot start on a node that is back in service.
func (r *Replacement) leaveAction(next v1alpha1.ReplacementPhase) *wait.Wait {
	if pod := r.taskPod(); pod != nil && (!pod.Terminating() || (r.node != nil && r.node.Ready)) {
		if act := r.action(); act.Outcome == "" && next != v1alpha1.Recovering {
			// The removal must not pass for a new failure, which a person has yet to see.
			act = r.edit().InPlace.Action
			act.Outcome, act.Message, act.EndedAt = v1alpha1.ActionFailed, "it was stopped: "+cmp.Or(pod.Task.Message, "it had not ended"), &act.At
		}
		w := wait.For(reason.RemovingPod, "removing pod %s", pod.NamespacedName)
		if pod.Terminating() {
			return w
		}
		return w.WithFailure(r.env.Queue.Ensure(action.RemoveTask{NamespacedName: pod.NamespacedName}, "", "its task is over"))
	}
	// A node may reboot before the watch shows its pod.
	if act := r.action(); act.Pod != "" && act.StartedAt == nil {
		if call := (action.RemoveTask{NamespacedName: workload.ParsePodName(act.Pod)}); r.env.Queue.Last(call).Outcome != snapshot.Accepted {
			return wait.For(reason.RemovingPod, "removing pod %s", act.Pod).WithFailure(r.env.Queue.Ensure(call, "", "its task is over"))
		}
	}
	if w := r.noRebootUnderWay(); w != nil && next != v1alpha1.Recovering {
		return w
	}
	if next == v1alpha1.Verifying {
		status := r.edit().InPlace
		status.Action, status.Retries = nil, status.Retries+1
	}
	r.enter(next)
	return nil
}

// noRebootUnderWay waits for a while after we have removed a pod that had not ended. It may have got as far as
// its reboot between our last look and its removal.
func (r *Replacement) noRebootUnderWay() *wait.Wait {
	if !r.env.Roll.Spec.InPlace.ExpectsReboot() || !r.podStuck() {
		return nil
	}
	if r.node != nil && !r.node.Ready && !r.answeredSince(&metav1.MicroTime{Time: r.node.ReadyChanged}) {
		return r.away()
	}
	since := r.env.Clock.Now()
	if stored := r.status().Wait; state.WaitsFor(stored, reason.AwaitingProof) {
		since = stored.Since.Time
	}
	if r.env.Clock.Passed(since.Add(rebootDelay)) {
		return nil
	}
	return wait.For(reason.AwaitingProof, "making sure that the removed pod has not begun a reboot").
		Advise("Nothing to do. That takes %s.", rebootDelay).Ending(since.Add(rebootDelay))
}
