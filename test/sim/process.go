package sim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/planner"
	"github.com/replank/replank/internal/snapshot"
)

// The operator's defaults.
const (
	leaseDuration = 15 * time.Second
	callTimeout   = 10 * time.Second
	heartbeat     = 10 * time.Second
)

// A process is one run of replank. It does what the controller does around the
// planner and the step logic, in the same order.
type process struct {
	w        *world
	snapshot *snapshot.Snapshot
	inbox    []func(*snapshot.Snapshot)
	// delivered is when each watch last delivers, so that it stays in order.
	delivered [kinds]time.Time
	polls     polls
	errands   []*errand
	writtenAt map[types.UID]time.Time

	// deciding is set from a wake-up until the decision is stored, and again asks
	// for another straight after.
	deciding, again bool
	decisions       int

	dead   bool
	thawAt time.Time
	// expiry is zero for as long as the process renews the Lease.
	expiry time.Time
}

// elect starts a process, which takes the Lease and lists everything.
func (w *world) elect() {
	w.logf("replank  a new leader starts")
	p := &process{w: w, snapshot: snapshot.New(), writtenAt: map[types.UID]time.Time{}}
	w.processes = append(slices.DeleteFunc(w.processes, func(old *process) bool { return old.dead }), p)
	for _, m := range w.machines {
		if m.node != nil {
			p.put(m.node)
		}
	}
	for _, pod := range w.pods {
		p.put(pod.object)
	}
	for _, at := range w.attachments {
		p.put(at.object)
	}
	for _, a := range w.apps {
		if a.deployment != nil {
			p.put(a.deployment)
		}
		if a.replicaSet != nil {
			p.put(a.replicaSet)
		}
		if a.budget != nil {
			p.put(a.budget)
		} else if a.kind == "DaemonSet" {
			p.put(a.daemonSet())
		}
	}
	for _, r := range w.rolls {
		p.put(r.object)
		for _, rep := range r.replacements {
			p.put(rep)
		}
	}
	p.wake()
}

func (p *process) put(obj runtime.Object) {
	if doctor := p.w.Sabotage.Object; doctor != nil {
		obj = obj.DeepCopyObject()
		doctor(obj)
	}
	p.snapshot.Put(obj)
}

// leaseEnds is the earliest time at which another process may lead.
func (p *process) leaseEnds() time.Time {
	if p.expiry.IsZero() {
		return p.w.now.Add(leaseDuration)
	}
	return p.expiry
}

// depose ends the renewals of the Lease. The process freezes for a while, which
// may be no time, and then runs on beside the next leader.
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
	for _, e := range slices.Clone(p.errands) {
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
	p.after(p.w.between(0, 0.6), p.decide)
}

func (p *process) decide() {
	w := p.w
	for _, change := range p.inbox {
		change(p.snapshot)
	}
	p.inbox, p.again = p.inbox[:0], false
	if p.leaseEnds().Sub(w.now) < callTimeout {
		return
	}
	d := planner.Decide(p.snapshot, w.now, planner.Options{CallTimeout: callTimeout})
	if w.Sabotage.Decision != nil {
		w.Sabotage.Decision(&d)
	}
	w.seen["decision"]++
	p.follow(d)
	if len(d.Create)+len(d.Rolls)+len(d.Replacements)+len(d.Orders) == 0 {
		w.judgeWaits(p.snapshot.Rolls())
	}
	p.store(d, func(stored bool, wake time.Time) { p.act(d, stored, wake) })
}

// act carries out a decision's orders, if all its writes were stored.
func (p *process) act(d planner.Decision, stored bool, wake time.Time) {
	for _, order := range d.Orders {
		p.dispatch(order, stored)
	}
	p.deciding = false
	p.decisions++
	pause := heartbeat
	for _, t := range []time.Time{wake, d.Wake} {
		if !t.IsZero() {
			pause = min(pause, t.Sub(p.w.now))
		}
	}
	if p.again || pause <= 0 {
		p.wake()
		return
	}
	decisions := p.decisions
	p.after(pause, func() {
		if p.decisions == decisions {
			p.wake()
		}
	})
}
