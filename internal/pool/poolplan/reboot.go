package poolplan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/pool/nodelabels"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/remedy"
	"github.com/replank/replank/internal/roll/state"
)

// The nodes that need a reboot are stored in the status before their roll is created, and are dropped from it
// once that roll is seen. So a crash neither loses a window's reboots, nor repeats a roll that was aborted.

const (
	// askedAnnotation on a NodeRoll is the status.reboot.askedAt that led to it.
	askedAnnotation = v1alpha1.Group + "/asked-at"
	// selectorAnnotation on a NodeRoll is a hash of the nodeSelector under which its nodes were asked.
	selectorAnnotation = v1alpha1.Group + "/node-selector"
)

// RebootSpec returns what the pods of a WorkerPool with spec.reboot are made from.
func RebootSpec(pool *v1alpha1.WorkerPool) *v1alpha1.InPlace {
	return &v1alpha1.InPlace{Reboot: new(pool.Spec.Reboot.Reboot), Namespace: pool.Spec.Reboot.Namespace}
}

// poolLabel returns the label value that this WorkerPool's nodes have. A roll selects by it, since the
// nodeSelector may also match nodes of another WorkerPool.
func (p *plan) poolLabel() string {
	return nodelabels.Derive(p.Declared.DeclaredPool(), provider.Machine{})[v1alpha1.PoolLabel]
}

func (p *plan) selectorHash() string { return shortHash(labels.Set(p.spec.NodeSelector).String()) }

func (p *plan) rebootChange() string {
	switch on, was := p.spec.Reboot != nil, p.Declared.Status.Reboot != nil; {
	case on && !was:
		return "has the operator reboot the nodes that ask for it"
	case was && !on:
		return "ends the reboots"
	}
	return ""
}

// recordReboots updates the status with the state of the rolls that this WorkerPool started.
func (p *plan) recordReboots() {
	p.findRoll(p.query.Pool)
	p.recordLosses()
	if p.spec.Reboot == nil {
		if p.status.Started = nil; p.roll != nil && !owns(p.Declared, p.roll) {
			p.roll, p.status.Roll = nil, ""
		}
		return
	}
	s := p.status.Reboot
	if s == nil {
		return
	}
	for i := range p.Rolls {
		roll := &p.Rolls[i]
		justCreated := len(s.Due) > 0 && roll.Annotations[askedAnnotation] == stamp(s.AskedAt)
		if owns(p.Declared, roll) && (justCreated || (roll == p.roll && !state.AbortRequested(roll))) {
			s.Due, p.status.Started = nil, []v1alpha1.StartedRoll{recordOf(roll)}
		}
	}
	if last := p.lastStarted(false); last != nil && p.succeeded(*last) {
		if spec := p.rollOf(*last).Spec; spec.InPlace != nil {
			s.Skipped = append(s.Skipped, slices.DeleteFunc(slices.Clone(spec.InPlace.Due), func(due v1alpha1.DueNode) bool { return !slices.Contains(spec.Skip, due.Node) })...)
		}
		p.status.Started = nil
	}
}

func stamp(at *metav1.MicroTime) string {
	if at == nil {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano)
}

// rebootAbortCause says why the spec no longer asks for the unfinished roll, or returns "".
func (p *plan) rebootAbortCause() string {
	switch {
	case !p.ownRollActive():
	case p.spec.Reboot == nil:
		return "the WorkerPool no longer asks for reboots"
	case p.roll.Annotations[selectorAnnotation] != p.selectorHash():
		return "the nodeSelector has changed"
	}
	return ""
}

// reboot takes the next step towards rebooting the nodes that ask for it.
func (p *plan) reboot() *wait {
	if p.spec.Reboot == nil {
		if p.status.Reboot = nil; p.roll != nil {
			return p.progress()
		}
		return nil
	}
	p.status.Reboot = cmp.Or(p.status.Reboot, &v1alpha1.RebootStatus{})
	s := p.status.Reboot
	s.NextAt = nil
	if p.roll != nil {
		return p.followReboots()
	}
	if p.retried() {
		*s, p.status.Started, p.status.Accepted.Retries = v1alpha1.RebootStatus{}, nil, p.spec.Retries
	}
	if last := p.lastStarted(false); last != nil {
		return waitf(stalled, reasonRollAborted, "roll %s was aborted or deleted, so no node is rebooted automatically", last.Name).
			remedyf("Raise spec.retries to have the nodes asked again.")
	}
	if s.Generation != p.Declared.Generation {
		// These answers are from other nodes, or from other pods, than the spec may now ask for.
		s.Due, s.Unanswered, s.Unasked = nil, nil, nil
	}
	if p.Sentinels == nil {
		return nil
	}
	if refusal := p.Sentinels.Refusal; refusal != nil {
		p.out.WakeAt = p.Sentinels.RecheckAt
		return waitf(stalled, reason.PodsRefused, "%v", refusal).remedyf("%s", remedy.AllowNodePods(p.spec.Reboot.Namespace))
	}
	if p.recordAnswers(); len(s.Due) > 0 {
		return p.startReboots()
	}
	p.scheduleAsking()
	if len(s.Unanswered) > 0 {
		return waitf(waiting, reasonUnanswered, "%s", s.Unanswered[0].Message).
			remedyf("See status.reboot.unanswered. Check that the nodes can pull spec.reboot.image. They are asked again, and all others are rebooted as usual.")
	}
	return nil
}

func (p *plan) followReboots() *wait {
	if !owns(p.Declared, p.roll) {
		return p.awaitForeignRoll()
	}
	p.syncRollPolicy()
	if want, have := RebootSpec(p.Declared), p.roll.Spec.InPlace; have != nil && have.Reboot != nil && (*want.Reboot != *have.Reboot || want.Namespace != have.Namespace) {
		edited := p.editRoll().Spec.InPlace
		edited.Reboot, edited.Namespace = want.Reboot, want.Namespace
	}
	// progress also updates the status, so it runs even when the roll is being resumed.
	resuming := p.resume()
	return cmp.Or(resuming, p.progress())
}

func (p *plan) startReboots() *wait {
	spec := p.rollSpec()
	spec.Pools, spec.InPlace = []string{p.query.Pool}, RebootSpec(p.Declared)
	spec.InPlace.Selector, spec.InPlace.Due = v1alpha1.PoolLabel+"="+p.poolLabel(), slices.Clone(p.status.Reboot.Due)
	p.status.Way = v1alpha1.WayReboot
	w, roll := p.createRoll(spec), p.out.NewRoll
	roll.Annotations[askedAnnotation], roll.Annotations[selectorAnnotation] = stamp(p.status.Reboot.AskedAt), p.selectorHash()
	// Deleting the WorkerPool must end its reboots, even those that wait for a later window.
	roll.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion().String(), Kind: "WorkerPool", Name: p.Declared.Name, UID: p.Declared.UID}}
	return w
}
