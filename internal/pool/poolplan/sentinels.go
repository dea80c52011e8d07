package poolplan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/window"
)

const (
	defaultPeriod = time.Hour
	// unansweredRetry is the longest that a node which gave no answer waits to be asked again, within a window.
	unansweredRetry = 5 * time.Minute
)

// Sentinels is what this process has found out about which of a pool's nodes need a reboot.
type Sentinels struct {
	// Refusal says why the pods that ask and reboot cannot be created. That is tried again at RecheckAt.
	Refusal   error
	RecheckAt time.Time
	// Asking means that the answers have yet to arrive.
	Asking bool
	// Answers is nil until nodes have been asked under the present spec.
	Answers *Answers
}

// Answers are the result of asking a pool's nodes once.
type Answers struct {
	// AskedAt has whole microseconds, as the status does.
	AskedAt    time.Time
	Due        []v1alpha1.DueNode
	Unanswered []v1alpha1.NodeNote
}

// recordAnswers copies answers to the status, once.
func (p *plan) recordAnswers() {
	s, a := p.status.Reboot, p.Sentinels.Answers
	if a != nil && (s.AskedAt == nil || !a.AskedAt.Equal(s.AskedAt.Time)) {
		s.AskedAt, s.Generation = &metav1.MicroTime{Time: a.AskedAt}, p.Declared.Generation
		s.Due, s.Unanswered = slices.Clone(a.Due), truncateNotes(slices.Clone(a.Unanswered))
	}
}

// scheduleAsking has the nodes asked now, or else says when.
func (p *plan) scheduleAsking() {
	s := p.status.Reboot
	s.Skipped = slices.DeleteFunc(s.Skipped, func(skipped v1alpha1.DueNode) bool {
		return !slices.ContainsFunc(p.members, func(node *corev1.Node) bool { return skipped == bootOf(node) })
	})
	if p.Sentinels.Asking {
		return
	}
	if next := p.nextAsking(); next.After(p.Now) {
		s.NextAt, p.out.WakeAt = &metav1.Time{Time: next}, next
		return
	}
	s.Unasked = nil
	for _, node := range p.members {
		if why := p.whyUnasked(node); why != "" {
			s.Unasked = append(s.Unasked, v1alpha1.NodeNote{Name: node.Name, Message: why})
		} else {
			p.out.Ask = append(p.out.Ask, *node)
		}
	}
	s.Unasked = truncateNotes(s.Unasked)
	// If there is no node to ask, the change of a node or a roll leads to the next decision.
	if len(p.out.Ask) == 0 {
		s.Unanswered = nil
	}
}

func bootOf(node *corev1.Node) v1alpha1.DueNode {
	return v1alpha1.DueNode{Node: node.Name, BootID: node.Status.NodeInfo.BootID}
}

// nextAsking returns the first time from now on at which a window is open, and a period has passed or a window
// has opened since the nodes were asked.
func (p *plan) nextAsking() time.Time {
	schedule, _ := window.New(p.spec.Policy.Windows) // validateSpec has checked them
	s := p.status.Reboot
	if s.AskedAt == nil || s.Generation != p.Declared.Generation {
		return schedule.Next(p.Now)
	}
	period := min(cmp.Or(p.spec.Reboot.Period, &metav1.Duration{Duration: defaultPeriod}).Duration, v1alpha1.MaxDuration)
	if len(s.Unanswered) > 0 {
		period = min(period, unansweredRetry)
	}
	due := s.AskedAt.Add(period).Truncate(time.Second)
	if opens := schedule.NextOpening(s.AskedAt.Time); !opens.IsZero() && opens.Before(due) {
		due = opens
	}
	if due.Before(p.Now) {
		due = p.Now
	}
	return schedule.Next(due)
}

// whyUnasked says why a node is left out, or returns "". A roll would wait for such a node without end.
func (p *plan) whyUnasked(node *corev1.Node) string {
	for i := range p.Rolls {
		if roll := &p.Rolls[i]; roll.IsHold() && !roll.Status.Phase.Finished() && slices.Contains(roll.Spec.InPlace.Nodes, node.Name) {
			return "it is held"
		}
	}
	switch {
	case !isReady(node):
		return "it is not Ready"
	case slices.Contains(p.status.Reboot.Skipped, bootOf(node)):
		return "it was skipped in an earlier roll. Raise spec.retries to have it rebooted"
	}
	return ""
}

// rebootOutlook returns the part of a Ready pool's message that is about reboots.
func (p *plan) rebootOutlook() (text string) {
	s := p.status.Reboot
	switch {
	case s == nil:
		return ""
	case p.Sentinels == nil:
		return "; nodes are rebooted only while `replank operator` runs"
	case s.NextAt != nil:
		text = "; the nodes are next asked for reboots on " + s.NextAt.UTC().Format("Mon 2 Jan 15:04 MST")
	case p.Sentinels.Asking || len(p.out.Ask) > 0:
		text = "; asking the nodes whether they need a reboot"
	default:
		text = "; no node can be asked whether it needs a reboot"
	}
	if len(s.Unasked) > 0 {
		text += fmt.Sprintf("; %s left out, as status.reboot.unasked says", phrase.Count(len(s.Unasked), "node"))
	}
	return text
}
