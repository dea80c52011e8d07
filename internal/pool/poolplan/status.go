package poolplan

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/phrase"
)

// maxMessage limits text from a cloud, and is far below the limit for a condition's message.
const maxMessage = 2000

// buildStatus completes the status with the wait and the conditions.
func (p *plan) buildStatus(w *wait) v1alpha1.WorkerPoolStatus {
	old, s := &p.Declared.Status, p.status
	// A routine re-read of the cloud must not change the status, or a Ready pool would flap.
	if w != nil && w.Reason == v1alpha1.ReasonReadingCloud && old.ObservedGeneration == p.Declared.Generation &&
		equality.Semantic.DeepEqual(old.Accepted, s.Accepted) && equality.Semantic.DeepEqual(old.Started, s.Started) {
		return *old
	}
	s.ObservedGeneration, s.ObservedRequest = p.Declared.Generation, p.Declared.Annotations[v1alpha1.RequestAnnotation]

	var reason v1alpha1.Reason
	var message string
	if s.Wait = nil; w == nil {
		s.Way = cmp.Or(s.Way, v1alpha1.WayUnchanged)
		reason, message = p.outcome()
	} else {
		s.Wait = &v1alpha1.Wait{Explanation: w.Explanation, Since: metav1.NewMicroTime(p.Now)}
		if s.Wait.Message = fmt.Sprintf("%.*s", maxMessage, w.Message); old.Wait != nil && old.Wait.Reason == w.Reason {
			s.Wait.Since = old.Wait.Since
		}
		if reason, message = w.Reason, s.Wait.Message; w.Remedy != "" && w.kind != working {
			message = strings.TrimSuffix(message, ".") + ". " + w.Remedy
		}
	}
	p.setStepConditions(w, reason, message)
	p.setCondition(v1alpha1.ConditionReady, conditionStatus(w == nil), reason, message)
	p.setCondition(v1alpha1.ConditionReconciling, conditionStatus(w != nil && !w.stalls()), reason, message)
	p.setCondition(v1alpha1.ConditionStalled, conditionStatus(w.stalls()), reason, message)
	return *s
}

// outcome returns the reason and the message for a pool that is Ready.
func (p *plan) outcome() (reason v1alpha1.Reason, message string) {
	s := p.status
	reason, message = reasonUpdated, "updated"
	if s.Way == v1alpha1.WayUnchanged {
		reason, message = reasonUnchanged, unchanged
	}
	message += fmt.Sprintf(": %d of %s Ready", s.ReadyNodes, phrase.Count(int(s.Size), "node"))
	if s.Outdated > 0 {
		message += fmt.Sprintf(", %d outdated", s.Outdated)
	}
	message += p.rebootOutlook()
	if note := p.explainOffer(); note != nil {
		message = strings.TrimSpace(fmt.Sprintf("%s; %.*s. %s", message, maxMessage, note.Message, note.Remedy))
	}
	return reason, message
}

// setStepConditions sets the conditions Validated, Prepared and Updated.
func (p *plan) setStepConditions(w *wait, reason v1alpha1.Reason, message string) {
	prepared := p.wasTrue(v1alpha1.ConditionPrepared) && p.Declared.Status.ObservedGeneration == p.Declared.Generation
	// The condition Prepared keeps its summary of the change during the update and after it.
	underWay := prepared && !p.wasTrue(v1alpha1.ConditionUpdated)

	if w != nil && (w.kind == invalid || (!underWay && (w.kind == unmet || w.Reason == v1alpha1.ReasonReadingCloud))) {
		p.setCondition(v1alpha1.ConditionValidated, metav1.ConditionFalse, reason, message)
		p.setCondition(v1alpha1.ConditionPrepared, metav1.ConditionUnknown, reasonPending, "waiting for the validation")
		p.setCondition(v1alpha1.ConditionUpdated, metav1.ConditionUnknown, reasonPending, "waiting for the validation")
		return
	}
	p.setCondition(v1alpha1.ConditionValidated, metav1.ConditionTrue, reasonValid, "the request is valid, and the pool can take it")
	switch {
	case underWay || (prepared && w == nil):
	case p.change != nil && (p.change.way() != v1alpha1.WayUnchanged || p.status.Way != v1alpha1.WayPatch):
		p.setCondition(v1alpha1.ConditionPrepared, metav1.ConditionTrue, v1alpha1.Reason(p.change.way()), p.change.summary(p.status.Pool))
	case p.change != nil:
		p.setCondition(v1alpha1.ConditionPrepared, metav1.ConditionTrue, v1alpha1.Reason(v1alpha1.WayPatch), "relabels nodes, replaces none")
	default:
		p.setCondition(v1alpha1.ConditionPrepared, metav1.ConditionTrue, cmp.Or(v1alpha1.Reason(p.status.Way), reason), "see the condition Updated")
	}
	p.setCondition(v1alpha1.ConditionUpdated, conditionStatus(w == nil), reason, message)
}

func (p *plan) setCondition(kind string, status metav1.ConditionStatus, reason v1alpha1.Reason, message string) {
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: string(reason), Message: message,
		ObservedGeneration: p.Declared.Generation, LastTransitionTime: metav1.NewTime(p.Now),
	})
}

func conditionStatus(condition bool) metav1.ConditionStatus {
	if condition {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// wasTrue reports whether a condition is true in the stored status.
func (p *plan) wasTrue(condition string) bool {
	return meta.IsStatusConditionTrue(p.Declared.Status.Conditions, condition)
}

// statusIsCurrent reports whether the stored status reflects the current spec and request annotation.
func statusIsCurrent(pool *v1alpha1.WorkerPool) bool {
	s := pool.Status
	return s.ObservedGeneration == pool.Generation && s.ObservedRequest == pool.Annotations[v1alpha1.RequestAnnotation]
}
