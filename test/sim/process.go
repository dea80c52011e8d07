package sim

import (
	"context"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/noderoll"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
)

// The operator's defaults.
const (
	leaseDuration = 15 * time.Second
	callTimeout   = 10 * time.Second
)

// A process is one run of replank, and hosts the real controller loop. The loop is a
// coroutine, so that the world advances while the loop waits for a reply.
type process struct {
	w        *world
	snapshot *snapshot.Snapshot
	inbox    []func(*snapshot.Snapshot)
	// delivered is the time of each watch's last scheduled event, which keeps its events in
	// order.
	delivered  [kinds]time.Time
	polls      polls
	actionRuns []*actionRun

	resume  func() (struct{}, bool)
	suspend func(struct{}) bool
	stop    func()

	// deciding is set from a wake-up until the decision is stored. again requests another
	// decision straight afterwards.
	deciding, again bool
	decisions       int
	decidedAt       time.Time

	dead   bool
	thawAt time.Time
	// expiry is zero for as long as the process renews the Lease.
	expiry time.Time
}

// elect starts a process, which takes the Lease and lists everything.
func (w *world) elect() {
	w.logf("replank  a new leader starts")
	p := &process{w: w, snapshot: snapshot.New()}
	p.resume, p.stop = iter.Pull(p.run)
	for _, old := range w.processes {
		if old.dead {
			old.kill()
		}
	}
	w.processes = append(slices.DeleteFunc(w.processes, func(old *process) bool { return old.dead }), p)
	for _, obj := range w.objects() {
		p.put(obj)
	}
	for _, r := range w.rolls {
		p.put(r.object)
		for _, rep := range r.replacements {
			p.put(rep)
		}
	}
	p.wake()
}

func (p *process) put(obj runtime.Object) { p.snapshot.Put(p.sabotaged(obj)) }

func (p *process) sabotaged(obj runtime.Object) runtime.Object {
	if modify := p.w.Sabotage.Object; modify != nil {
		obj = obj.DeepCopyObject()
		modify(obj)
	}
	return obj
}

// leaseEnds is the earliest time at which another process may lead.
func (p *process) leaseEnds() time.Time {
	if p.expiry.IsZero() {
		return p.w.now.Add(leaseDuration)
	}
	return p.expiry
}

// depose stops renewing the Lease. The process freezes for the given time, which may be zero,
// and then keeps running alongside the next leader.
func (p *process) depose(frozen time.Duration) {
	if !p.expiry.IsZero() {
		return
	}
	w := p.w
	p.expiry, p.thawAt = p.leaseEnds(), w.now.Add(frozen)
	w.at(p.expiry.Add(w.between(0, 3)), w.elect)
	w.at(later(p.expiry, p.thawAt).Add(callTimeout), p.kill)
}

func (p *process) crash() {
	if !p.dead {
		p.w.logf("FAULT    replank is killed")
		p.depose(0)
		p.dead = true
	}
}

func (p *process) kill() {
	p.dead = true
	p.stop()
	for _, e := range slices.Clone(p.actionRuns) {
		e.stop()
	}
}

// mayFail is a point at which the process may crash or freeze.
func (p *process) mayFail() {
	switch w := p.w; {
	case !p.expiry.IsZero():
	case w.strikes(crashes, 0.03):
		p.crash()
	case w.strikes(depositions, 0.02):
		frozen := pick(w, 0, w.between(1, 60))
		w.logf("FAULT    replank loses the Lease, and freezes for %s", frozen)
		p.depose(frozen)
	}
}

// after runs do in the process: never if it has died, and late if it is frozen.
func (p *process) after(d time.Duration, do func()) {
	p.w.after(d, func() {
		switch {
		case p.dead:
		case p.w.now.Before(p.thawAt):
			p.after(p.thawAt.Sub(p.w.now), do)
		default:
			do()
		}
	})
}

func (p *process) watch(k kind, obj runtime.Object, deleted bool) {
	if p.dead {
		return
	}
	w := p.w
	p.delivered[k] = later(later(p.delivered[k], w.storm.stalledUntil[k]), w.now.Add(w.between(0.001, 0.05)))
	w.at(p.delivered[k], func() {
		p.post(func(s *snapshot.Snapshot) {
			if deleted {
				s.Delete(obj)
			} else {
				p.put(obj)
			}
		})
	})
}

func (p *process) post(change func(*snapshot.Snapshot)) {
	p.inbox = append(p.inbox, change)
	p.wake()
}

func (p *process) wake() {
	if p.deciding {
		p.again = true
		return
	}
	p.deciding = true
	p.after(p.w.between(0, 0.6), func() { p.resume() })
}

// run takes one turn of the loop each time that the process wakes.
func (p *process) run(suspend func(struct{}) bool) {
	p.suspend = suspend
	loop := noderoll.NewLoop(noderoll.LoopOptions{
		Host: p, Snapshot: p.snapshot, Decide: p.decide, Recorder: p,
		Mine: func(*v1alpha1.NodeRoll) bool { return true }, CallTimeout: callTimeout, LeaseExpiry: p.leaseEnds, Rejected: func(error) {},
	})
	for {
		for _, change := range p.inbox {
			change(p.snapshot)
		}
		p.inbox, p.again = p.inbox[:0], false
		next, err := loop.Turn(context.Background())
		if err != nil {
			return
		}
		if p.wakeAt(next); !suspend(struct{}{}) {
			return
		}
	}
}

func (p *process) decide(s *snapshot.Snapshot, now time.Time, opts planner.Options) planner.Decision {
	w, d := p.w, planner.Decide(s, now, opts)
	if err := d.CheckCounts(); err != nil {
		w.violate(BudgetsHold, "the planner's counts contradict each other: %v", err)
	}
	if w.Sabotage.Decision != nil {
		w.Sabotage.Decision(&d)
	}
	w.seen["decision"]++
	p.decidedAt = now
	if w.maintains {
		w.noteConfirmed(s.Rolls(), d, opts)
	}
	if len(d.Create)+len(d.Rolls)+len(d.Replacements)+len(d.Actions) == 0 {
		w.judgeWaits(filter(s.Rolls(), func(r *v1alpha1.NodeRoll) bool { return opts.Mine(r) && !w.roll(r.Name).unrecorded }))
	}
	return d
}

func (p *process) wakeAt(next time.Time) {
	p.deciding = false
	p.decisions++
	if p.again || !next.After(p.w.now) {
		p.wake()
		return
	}
	decisions := p.decisions
	p.after(next.Sub(p.w.now), func() {
		if p.decisions == decisions {
			p.wake()
		}
	})
}

// Now is the loop's clock.
func (p *process) Now() time.Time { return p.w.now }

// Sleep suspends the loop.
func (p *process) Sleep(_ context.Context, d time.Duration) error {
	p.after(d, func() { p.resume() })
	if !p.suspend(struct{}{}) {
		return context.Canceled
	}
	return nil
}
