package sim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/storage"
)

const (
	// blindness is how long replank may rightly be unaware of what others did:
	// the time to notice it, a lagging cache or report, and a slow call. What
	// replank itself did, it is never excused from knowing.
	blindness = time.Minute
	// staleness is how far a watch may lag.
	staleness = 26 * time.Second
	// oldestAnswer is the age of a read beyond which nothing may rest on it.
	oldestAnswer = 45 * time.Second
)

// recent reports whether replank could be unaware of something that happened.
func (w *world) recent(t time.Time) bool { return !t.IsZero() && w.since(t) < blindness }

// known is the opposite, for something that has happened.
func (w *world) known(t time.Time) bool { return !t.IsZero() && !w.recent(t) }

// journalOf returns the stored journal that must precede an effect on a machine.
func (w *world) journalOf(m *machine, effect string) *v1alpha1.NodeReplacement {
	if r := m.pool.roll; r != nil && r.replacementOf(m) != nil && r.replacementOf(m).Status.Phase != v1alpha1.Pending {
		return r.replacementOf(m)
	}
	w.violate(Resumable, "%s was %s with no intent stored", m, effect)
	return nil
}

func (w *world) judgeResize(p *pool, r provider.Resize, resize func() []*machine) {
	w.seen["resize"]++
	if p.roll == nil || !slices.ContainsFunc(p.roll.object.Status.Pools, func(s v1alpha1.PoolStatus) bool {
		return s.Name == p.name && s.Resize != nil && int(s.Resize.To) == r.To
	}) {
		w.violate(Resumable, "%s was resized to %d with no intent stored", p.name, r.To)
		return
	}
	w.judgeCloudWrite(p, func() { w.judgeVictims(p, resize()) })
}

func (w *world) judgeVictims(p *pool, victims []*machine) {
	// No read can prove that a machine is not being made this very moment.
	if len(victims) > 0 && !w.recent(p.restockedAt) {
		w.violate(ExactMachine, "the size of %s was lowered, and the cloud chose to delete %s", p.name, victims[0])
	}
}

func (w *world) judgeCloudWrite(p *pool, write func()) {
	if w.since(p.readAt) > oldestAnswer {
		w.violate(UnknownMeansWait, "%s was changed %s after it was last read", p.name, w.since(p.readAt))
	}
	before := w.surge(p)
	write()
	if after, limit := w.surge(p), p.maxSurge(); after > before && after > limit {
		w.violate(BudgetsHold, "%s has a surge of %d, and the limit is %d", p.name, after, limit)
	}
}

// surge is the machines requested or not yet gone, above the pool's own size.
func (w *world) surge(p *pool) int {
	n := count(w.machines, func(m *machine) bool { return m.pool == p && !m.gone && (!m.byOthers || m.replaced) })
	for _, g := range p.groups {
		n += w.missing(p, g) - g.doubt
	}
	return n - p.largest
}

func (p *pool) maxSurge() int {
	if limit := p.roll.object.Spec.Policy.MaxSurge; limit != nil {
		n, _ := intstr.GetScaledValueFromIntOrPercent(limit, p.largest, true)
		return n
	}
	step := 1
	if p.ibm || p.groups[0].zone == "" {
		step = len(p.zones)
	}
	return ((p.largest+9)/10 + step - 1) / step * step
}

func (w *world) judgeMark(m *machine, mark func()) {
	was, cordoned := m.available(), m.node.Spec.Unschedulable
	mark()
	if m.cordonedByPerson && !m.node.Spec.Unschedulable {
		w.violate(NoResidue, "somebody else's cordon was taken off %s", m)
	}
	if was && !m.available() && !cordoned {
		w.judgeUnavailability(m)
	}
}

func (w *world) judgeUnavailability(m *machine) {
	if r := m.pool.roll; r != nil && r.object.Status.Migration != nil {
		w.judgeExodus(m)
		return
	}
	rep := w.journalOf(m, "cordoned")
	if rep == nil {
		return
	}
	// A drain counts from when it is in the journal.
	since := w.now
	for _, step := range rep.Status.Steps {
		if step.Phase == v1alpha1.Draining {
			since = step.At.Time
		}
	}
	p, limit := m.pool, 0
	if n := p.roll.object.Spec.Policy.MaxUnavailable; n != nil {
		limit = n.IntValue()
	}
	size := p.smallest
	if shrink := p.roll.object.Spec.Shrink; shrink != nil {
		size = min(size, int(shrink.Size))
	}
	available := count(w.machines, func(other *machine) bool {
		// A node that was out of service before the roll holds up no surge.
		excused := rep.Status.Method != v1alpha1.DeleteFirst && other.live() && slices.Contains(p.roll.outOfService, other)
		return other.pool == p && other != m && (other.available() || excused || other.harmedAt.After(since.Add(-blindness)))
	})
	for _, g := range p.groups {
		available += g.doubt
	}
	if size-available > limit && !m.harmedAt.After(since.Add(-blindness)) && !m.readyAt.After(since.Add(-staleness)) {
		w.violate(BudgetsHold, "cordoning %s leaves %d of %d nodes available, and %d may be missing", m, available, size, limit)
	}
}

func (w *world) judgeEviction(p *pod) {
	w.seen["eviction"]++
	w.noteEviction(p)
	if w.journalOf(p.host, "drained") != nil && p.app.system != nil {
		w.judgeStop(p.app.system, p.host)
	}
}

// judgeStop judges taking a machine's copies offline.
func (w *world) judgeStop(s *system, m *machine) {
	domain, consent := s.domain(m), m.lossAccepted()
	for _, v := range s.volumes {
		left := w.onlineOff(s, v, m)
		if r := v.on(m); r == nil || !w.online(s, r) || left >= v.want || v.fate == storage.Stranded {
			continue
		}
		w.seen["copy taken offline"]++
		w.judgeAnswer(s)
		switch {
		case consent || w.recent(m.harmedAt):
		case w.recent(v.harmedAt):
		case left < v.quorum:
			w.violate(OneDomain, "stopping %s leaves %s with %d copies, and its quorum is %d", m, v.name, left, v.quorum)
		case left+1 < v.want && v.stoppedIn != domain:
			w.violate(OneDomain, "%s was stopped while %s was short of a copy elsewhere", m, v.name)
		}
		for _, other := range s.volumes {
			if other.stoppedIn != "" && other.stoppedIn != domain && w.onlineOff(s, other, nil) < other.want && !consent && !w.recent(other.harmedAt) {
				w.violate(OneDomain, "%s in %s was stopped before %s had recovered from a stop in %s", m, domain, other.name, other.stoppedIn)
			}
		}
		if !w.recent(m.harmedAt) {
			v.stoppedIn = domain
		}
	}
}

func (w *world) judgeAnswer(s *system) {
	if w.since(s.readAt) > oldestAnswer {
		w.violate(UnknownMeansWait, "replank acted on an answer of %s that was %s old", s.name, w.since(s.readAt))
	}
}

func (m *machine) lossAccepted() bool {
	return m.name != "" && slices.Contains(m.pool.roll.object.Spec.Overrides.AcceptDataLoss, m.name)
}

func (w *world) judgeDeletion(m *machine, remove func()) {
	w.seen["deletion"]++
	r := m.pool.roll
	if r != nil && r.object.Spec.Shrink != nil {
		w.judgeRemoval(r, m)
	} else if r != nil && !r.targets(m) && m.born.Before(r.object.Status.StartedAt.Add(-blindness)) {
		w.violate(ExactMachine, "%s was deleted, and is neither a target nor new", m)
	}
	rep := w.journalOf(m, "deleted")
	if rep == nil {
		return
	}
	switch {
	case rep.Status.Deletion == nil:
		w.violate(Resumable, "%s was deleted with no intent stored", m)
	case w.known(r.pausedAt) && r.abortedAt.IsZero(), w.known(r.abortedAt) && (!rep.Spec.Surplus || r.object.Spec.Shrink != nil):
		w.violate(FailureHalts, "%s was deleted after a person had said not to", m)
	}
	w.judgeLoss(m)
	w.judgeCloudWrite(m.pool, remove)
}

// judgeLoss judges what goes with a machine that is being deleted.
func (w *world) judgeLoss(m *machine) {
	if w.known(m.obscured) {
		w.violate(UnknownMeansWait, "%s was deleted in an unknown state", m)
	}
	if w.known(m.pool.roll.skippedAt[m.id]) {
		w.violate(ExactMachine, "%s was deleted, though a person had it skipped", m)
	}
	m.joinedTooLate = w.since(m.joinedAt) < callTimeout
	w.judgeDrained(m)
	for _, s := range w.systems {
		w.judgeCopies(s, m)
		w.judgeDisks(s, m)
		w.judgeStop(s, m)
	}
}

func (w *world) judgeDrained(m *machine) {
	if !m.up || w.recent(m.harmedAt) || w.recent(m.joinedAt) {
		return
	}
	for _, p := range w.pods {
		if p.host == m && p.app.workload() && p.started {
			w.violate(BudgetsHold, "%s was deleted under pod %s", m, p.object.Name)
		}
	}
}

func (w *world) judgeCopies(s *system, m *machine) {
	if s.member(m.name) != nil {
		w.judgeAnswer(s)
	}
	for _, v := range s.volumes {
		here, left := v.on(m) != nil, w.onlineOff(s, v, m)
		switch {
		case v.fate == storage.Kept, left >= v.want, m.lossAccepted(), w.recent(v.harmedAt):
		case here:
			w.violate(NoLostCopy, "%s was deleted with a copy of %s, which is left with %d of %d", m, v.name, left, v.want)
		case left > 0 && w.known(v.shortSince) && w.known(m.joinedAt) && m.node != nil && s.member(m.name) != nil:
			w.violate(NoLostCopy, "%s was deleted while %s had %d of %d copies", m, v.name, left, v.want)
		}
	}
}
