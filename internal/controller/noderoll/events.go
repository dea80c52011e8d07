package noderoll

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/replank/replank/api/v1alpha1"
)

// maxNote is the longest note that the API server accepts in an Event, in bytes.
const maxNote = 1000

// The reasons of Events. A change of a roll's phase has "Roll" and the phase as its reason.
const (
	reasonReplacementFailed v1alpha1.Reason = "ReplacementFailed"
	reasonProvisioning      v1alpha1.Reason = "Provisioning"
	reasonCopying           v1alpha1.Reason = "Copying"
	reasonDraining          v1alpha1.Reason = "Draining"
	reasonDeletingMachine   v1alpha1.Reason = "DeletingMachine"
	reasonMaintaining       v1alpha1.Reason = "Maintaining"
	reasonHeld              v1alpha1.Reason = "Held"
	reasonBackInService     v1alpha1.Reason = "BackInService"
	reasonReplaced          v1alpha1.Reason = "Replaced"
	reasonRemoved           v1alpha1.Reason = "Removed"
	reasonSkipped           v1alpha1.Reason = "Skipped"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (l *Loop) reportRoll(before, after *v1alpha1.NodeRoll) {
	phase := after.Status.Phase
	if phase == before.Status.Phase || phase == v1alpha1.RollPending {
		return
	}
	kind, note := corev1.EventTypeNormal, fmt.Sprintf("%d of %d machines done", after.Status.Done, after.Status.Total)
	if phase == v1alpha1.RollBlocked || phase == v1alpha1.RollHalted {
		kind, note = corev1.EventTypeWarning, after.Status.Wait.Message
	}
	l.Log.Info("Roll changed phase", "roll", after.Name, "phase", phase, "note", note)
	l.recordEvent(after, nil, kind, v1alpha1.Reason("Roll"+phase), note)
}

func (l *Loop) reportReplacement(before, after *v1alpha1.NodeReplacement) {
	status, name := after.Status, cmp.Or(after.Spec.Node, after.Spec.Machine)
	if status.Phase != before.Status.Phase {
		l.Log.Info("Replacement changed phase", "roll", after.Spec.Roll, "node", name, "phase", status.Phase)
	}
	if w, old := status.Wait, before.Status.Wait; w != nil && (old == nil || old.Reason != w.Reason) {
		l.Log.Info("Replacement waits", "roll", after.Spec.Roll, "node", name, "phase", status.Phase, "reason", w.Reason, "note", w.Message)
	}
	var reason v1alpha1.Reason
	var note string
	kind := corev1.EventTypeNormal
	switch {
	case status.Failure != nil && before.Status.Failure == nil:
		kind, reason, note = corev1.EventTypeWarning, reasonReplacementFailed, name+": "+status.Failure.Message
		l.Log.Info("Replacement failed", "roll", after.Spec.Roll, "node", name, "phase", status.Phase, "reason", status.Failure.Reason, "note", status.Failure.Message)
	case status.Phase == before.Status.Phase:
		return
	case status.Phase == v1alpha1.Provisioning:
		reason, note = reasonProvisioning, "waiting for a successor of "+name+" for roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Copying:
		reason, note = reasonCopying, "moving data off "+name+" for roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Draining:
		reason, note = reasonDraining, "draining "+name+" for roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Deleting:
		reason, note = reasonDeletingMachine, "deleting machine "+after.Spec.Machine+" for roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Maintaining:
		reason, note = reasonMaintaining, "rebooting or maintaining "+name+" for roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Held:
		reason, note = reasonHeld, name+" is drained and held by roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Done && status.InPlace != nil && status.InPlace.Version != "":
		reason, note = reasonBackInService, name+" is back in service after roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Done && status.Successor != nil:
		reason, note = reasonReplaced, name+" is replaced by "+cmp.Or(status.Successor.Node, status.Successor.Machine)
	case status.Phase == v1alpha1.Done && status.Deletion != nil:
		reason, note = reasonRemoved, name+" is removed by roll "+after.Spec.Roll
	case status.Phase == v1alpha1.Skipped:
		reason, note = reasonSkipped, name+" is left as it was by roll "+after.Spec.Roll
	default:
		return
	}
	// The NodeRoll gets only results and warnings, or a large roll would have too many Events to read.
	if status.Phase.Finished() || kind == corev1.EventTypeWarning {
		l.recordEvent(&v1alpha1.NodeRoll{ObjectMeta: metav1.ObjectMeta{Name: after.Spec.Roll, UID: after.Spec.RollUID}}, after, kind, reason, note)
	}
	node := l.Snapshot.NodeByProviderID(cmp.Or(after.Spec.ProviderID, status.ProviderID))
	if reason == reasonReplaced {
		// The old Node is gone by now, so the Event goes on the successor's.
		node = l.Snapshot.Node(status.Successor.Node)
	} else if status.InPlace != nil {
		node = l.Snapshot.Node(name)
	}
	if node != nil {
		l.recordEvent(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID}}, after, kind, reason, note)
	}
}

// reportRejection reports a refused write that the roll's status does not show. The Event names the resource
// versions of both objects, so that a reader can ignore it once either has changed.
func (l *Loop) reportRejection(roll *v1alpha1.NodeRoll, written runtime.Object, reason v1alpha1.Reason, cause error) {
	l.Log.Error(cause, "Roll cannot be stored", "roll", roll.Name)
	l.recordEvent(roll, written, corev1.EventTypeWarning, reason, cause.Error())
}

func (l *Loop) recordEvent(about, related runtime.Object, kind string, reason v1alpha1.Reason, note string) {
	l.Recorder.Eventf(about, related, kind, string(reason), "Roll", "%s", strings.ToValidUTF8(note[:min(len(note), maxNote)], ""))
}
