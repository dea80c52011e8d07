package notify

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
)

// maxEventAge is how long after a start or a finish it is still reported, and how long a delivery is
// retried. The limit keeps a new webhook from being sent the history of old rolls.
const maxEventAge = time.Hour

// An event is a change in a roll that is reported to the webhook.
type event string

const (
	started  event = "start"
	halted   event = "halt"
	finished event = "finish"
	// held is a held node becoming safe to touch, or unsafe.
	held event = "hold"
)

// annotation returns the key of the NodeRoll annotation that holds the last reported occurrence of the
// event.
func (e event) annotation() string { return v1alpha1.Group + "/notified-" + string(e) }

// A message is one event of one roll.
type message struct {
	roll  string
	uid   types.UID
	event event
	// occurrence distinguishes repeats of the same event, such as two halts of one roll.
	occurrence string
	text       string
}

// id returns the message's idempotency key, which is the same in every process.
func (m message) id() string { return fmt.Sprintf("%s/%s/%s", m.uid, m.event, m.occurrence) }

func (m message) recordedIn(roll *v1alpha1.NodeRoll) bool {
	return roll.UID == m.uid && roll.Annotations[m.event.annotation()] == m.occurrence
}

// messagesFor returns, in order, the messages for the events in a roll's status that have not been sent.
func messagesFor(roll *v1alpha1.NodeRoll, now time.Time) []message {
	var messages []message
	add := func(e event, occurrence, format string, args ...any) {
		m := message{roll: roll.Name, uid: roll.UID, event: e, occurrence: occurrence, text: subject(roll) + " " + fmt.Sprintf(format, args...)}
		if !m.recordedIn(roll) {
			messages = append(messages, m)
		}
	}
	recent := func(at *metav1.MicroTime) bool { return at != nil && now.Sub(at.Time) < maxEventAge }
	status := roll.Status
	progress := fmt.Sprintf("%d of %d machines done", status.Done, status.Total)

	switch {
	case !recent(status.StartedAt):
	case roll.IsHold():
		add(started, timestamp(status.StartedAt), "started. The node is not safe to touch yet.")
	default:
		add(started, timestamp(status.StartedAt), "started. Machines to go: %d.", status.Total)
	}
	// A status from before the latest resume still shows the earlier halt, so it is ignored.
	if status.Phase == v1alpha1.RollHalted && status.ObservedGeneration == roll.Generation && status.Wait != nil {
		how := "halted with " + progress
		if roll.IsHold() {
			how = "halted"
		}
		add(halted, fmt.Sprintf("%s/%d", timestamp(status.ActiveSince), roll.Spec.Resumes), "%s.\n%s\n%s", how, status.Wait.Message, status.Wait.Remedy)
	}
	switch {
	case !recent(status.FinishedAt):
	case roll.IsHold() && status.AbortedAt != nil:
		add(finished, timestamp(status.FinishedAt), "was released.")
	case roll.IsHold():
		add(finished, timestamp(status.FinishedAt), "ended without a release, since the node was skipped or is gone.")
	case status.StartedAt == nil:
		add(finished, timestamp(status.FinishedAt), "was aborted before it changed anything.")
	case status.Phase == v1alpha1.RollAborted:
		add(finished, timestamp(status.FinishedAt), "was aborted with %s.", progress)
	default:
		add(finished, timestamp(status.FinishedAt), "succeeded after %s with %s.", status.FinishedAt.Sub(status.StartedAt.Time).Round(time.Second), progress)
	}
	return messages
}

// messagesForHeld returns the message, if any, that says whether a held node is safe to touch.
func messagesForHeld(r *v1alpha1.NodeReplacement, now time.Time) []message {
	w := r.Status.Wait
	if r.Status.Phase != v1alpha1.Held || w == nil {
		return nil
	}
	m := message{roll: r.Spec.Roll, uid: r.Spec.RollUID, event: held, occurrence: string(w.Reason) + "/" + timestamp(&w.Since)}
	switch {
	case w.Reason == v1alpha1.ReasonStorageWorsened:
		m.text = fmt.Sprintf("Hold of node %s is Unsafe.\n%s\n%s", r.Spec.Node, w.Message, w.Remedy)
	case w.Reason == v1alpha1.ReasonAwaitingRelease && now.Sub(w.Since.Time) < maxEventAge:
		m.text = fmt.Sprintf("Hold of node %s is Ready: %s.", r.Spec.Node, w.Message)
	default:
		return nil
	}
	return []message{m}
}

func timestamp(at *metav1.MicroTime) string {
	if at == nil {
		return ""
	}
	return at.UTC().Format(metav1.RFC3339Micro)
}

func subject(roll *v1alpha1.NodeRoll) string {
	pools := strings.Join(roll.Spec.Pools, ", ")
	switch spec := roll.Spec; {
	case roll.IsHold() && roll.Annotations[v1alpha1.HoldReasonAnnotation] != "":
		return fmt.Sprintf("Hold of node %s (%s)", strings.Join(spec.Targets.Nodes, ", "), roll.Annotations[v1alpha1.HoldReasonAnnotation])
	case roll.IsHold():
		return "Hold of node " + strings.Join(spec.Targets.Nodes, ", ")
	case spec.InPlace != nil && spec.InPlace.Reboot != nil:
		return fmt.Sprintf("Roll %s (reboot of %s)", roll.Name, pools)
	case spec.InPlace != nil:
		return fmt.Sprintf("Roll %s (maintenance of %s)", roll.Name, pools)
	case spec.Migration != nil && spec.Migration.KeepName:
		return fmt.Sprintf("Roll %s (migration of %s to %s and back)", roll.Name, pools, spec.Migration.To)
	case spec.Migration != nil:
		return fmt.Sprintf("Roll %s (migration of %s to %s)", roll.Name, pools, spec.Migration.To)
	case spec.Shrink != nil:
		return fmt.Sprintf("Roll %s (shrink of %s to %d)", roll.Name, pools, spec.Shrink.Size)
	default:
		return fmt.Sprintf("Roll %s (%s)", roll.Name, pools)
	}
}
