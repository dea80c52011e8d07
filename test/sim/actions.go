package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/replank/replank/internal/controller/noderoll"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/storage"
)

// An actionRun is one action being executed by the controller's real code. It is a coroutine,
// so that the world advances between and during its calls.
type actionRun struct {
	w   *world
	p   *process
	act action.Action

	resume  func() (struct{}, bool)
	suspend func(struct{}) bool
	stop    func()
}

// Start begins to execute an action for the controller loop.
func (p *process) Start(act action.Action) {
	e := &actionRun{w: p.w, p: p, act: act}
	e.resume, e.stop = iter.Pull(e.run)
	p.actionRuns = append(p.actionRuns, e)
	p.after(0, func() { e.resume() })
}

func (e *actionRun) run(suspend func(struct{}) bool) {
	e.suspend = suspend
	effects := noderoll.Effects{
		Cluster: kubeClient{e}, Provider: cloudClient{actionRun: e}, Driver: e.driver, Checks: checkClient{actionRun: e},
		Tasks: taskClient{e}, Now: func() time.Time { return e.w.now },
	}
	result := effects.Run(context.Background(), e.act)
	e.p.actionRuns = slices.DeleteFunc(e.p.actionRuns, func(other *actionRun) bool { return other == e })
	if !e.p.dead {
		e.p.post(result.Record)
		e.p.pokeAfter(e.act.Effect)
	}
}

func (e *actionRun) driver(name string) (storage.Driver, bool) {
	at := slices.IndexFunc(e.w.systems, func(s *system) bool { return s.name == name })
	if at < 0 {
		return nil, false
	}
	return driver{actionRun: e, s: e.w.systems[at]}, true
}

func (e *actionRun) sleep(d time.Duration) {
	e.p.after(d, func() { e.resume() })
	e.suspend(struct{}{})
}

// A fence is what keeps a request from taking effect late.
type fence int

const (
	// byLease requests are cancelled when their process stops leading.
	byLease fence = iota
	// byDeadline requests are bounded only by their context's deadline, as when a frozen
	// process resumes and has not yet noticed that it lost the Lease.
	byDeadline
	// unfenced requests change nothing, so they need no fence.
	unfenced
)

// call sends one request. Once sent, the request takes effect even if the sender crashes.
func (e *actionRun) call(ctx context.Context, f fence, effect func() error) error {
	w := e.w
	deadline, _ := ctx.Deadline()
	giveUp := w.now.Add(min(time.Until(deadline), 30*time.Second))
	if e.p.mayFail(); w.now.Before(e.p.thawAt) {
		e.sleep(0)
	}
	landBy := giveUp
	if ends := e.p.leaseEnds(); f == byLease && ends.Before(landBy) {
		landBy = ends
	}
	if e.p.dead || !w.now.Before(landBy) {
		return context.Canceled
	}

	there, back := w.latency(), w.latency()
	lost := w.strikes(lostReplies, 0.15)
	var reply error
	if w.now.Add(there).Before(landBy) && !(lost && w.chance(0.5)) {
		w.after(there, func() {
			if f != unfenced {
				w.logAction(e.act)
			}
			if reply = effect(); reply != nil {
				w.logf("         refused: %v", reply)
			}
			e.p.mayFail()
		})
	} else {
		lost = true
	}
	if left := giveUp.Sub(w.now); lost || there+back > left {
		w.logf("FAULT    no reply will come for %v", e.act.Effect.Key())
		e.sleep(min(left, there+w.between(0.1, 30)))
		return errors.New("no reply")
	}
	e.sleep(there + back)
	return reply
}

// latency is how long a message takes, one way.
func (w *world) latency() time.Duration {
	if w.strikes(lateReplies, 0.1) {
		return w.between(1, 9)
	}
	return w.between(0.002, 0.1)
}
