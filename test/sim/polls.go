package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// polls are a process's readers of the cloud and of storage.
type polls struct {
	pools   []*poller
	storage *poller
	// stopping lists the nodes for which storage is asked whether they may stop.
	stopping []string
	lastGood storage.Status
}

// A poller makes one read at a time.
type poller struct {
	p    *process
	pool *pool
	goal provider.Goal
	// read queries the cloud or storage, and returns a function that puts the result in the
	// snapshot.
	read func(began time.Time, stopping []string) func(*snapshot.Snapshot)

	began                   time.Time
	reading, poked, stopped bool
}

// Follow starts and stops pollers to match what a decision asks for.
func (p *process) Follow(d planner.Decision) {
	p.polls.pools = slices.DeleteFunc(p.polls.pools, func(r *poller) bool {
		goal, wanted := d.Pools[r.pool.name]
		r.stopped = !wanted || goal != r.goal
		return r.stopped
	})
	for _, pool := range p.w.pools {
		goal, wanted := d.Pools[pool.name]
		if wanted && !slices.ContainsFunc(p.polls.pools, func(r *poller) bool { return r.pool == pool }) {
			r := &poller{p: p, pool: pool, goal: goal}
			r.read = r.readPool
			p.polls.pools = append(p.polls.pools, r)
			r.poke()
		}
	}

	p.polls.stopping = d.Stopping
	switch r := p.polls.storage; {
	case r == nil && d.ReadStorage:
		p.polls.storage = &poller{p: p, read: p.readStorage}
		p.polls.storage.poke()
	case r != nil && !d.ReadStorage:
		r.stopped, p.polls.storage = true, nil
	case r != nil && !r.began.After(d.StorageAfter):
		r.poke()
	}
}

func (p *process) pokeAfter(effect action.Effect) {
	switch effect.(type) {
	case action.Mark, action.Evict, action.Scale, action.DeleteNode:
	case action.StorageCall:
		if p.polls.storage != nil {
			p.polls.storage.poke()
		}
	default:
		for _, r := range p.polls.pools {
			r.poke()
		}
	}
}

func (r *poller) poke() {
	if r.reading {
		r.poked = true
		return
	}
	r.reading = true
	r.p.after(0, r.begin)
}

func (r *poller) begin() {
	w := r.p.w
	began, stopping := w.now, r.p.polls.stopping
	r.began, r.poked = began, false
	w.after(w.latency(), func() {
		if r.stopped || r.p.dead {
			return
		}
		change, back := r.read(began, stopping), w.latency()
		if (r.pool == nil && w.strikes(slowStorage, 0.2)) || (r.pool != nil && w.strikes(slowCloud, 0.1)) {
			back = w.between(10, 70)
		}
		r.p.after(back, func() { r.end(change) })
	})
}

func (r *poller) end(change func(*snapshot.Snapshot)) {
	if r.stopped {
		return
	}
	r.p.post(change)
	if r.reading = false; r.poked {
		r.poke()
		return
	}
	began := r.began
	r.p.after(r.p.w.between(2, 8), func() {
		if r.began.Equal(began) && !r.reading {
			r.poke()
		}
	})
}

func (r *poller) readPool(began time.Time, _ []string) func(*snapshot.Snapshot) {
	w := r.p.w
	pool, err := w.read(r.pool, r.goal)
	if w.now.Before(w.storm.cloudDownUntil) || w.strikes(throttling, 0.2) {
		err = refuse(provider.Throttled, "too many requests")
	}
	if err != nil {
		return func(s *snapshot.Snapshot) { s.FailPool(r.pool.name, r.goal, err, began) }
	}
	r.pool.readAt = later(r.pool.readAt, began)
	return func(s *snapshot.Snapshot) { s.PutPool(r.pool.name, r.goal, pool, began) }
}

func (p *process) readStorage(began time.Time, stopping []string) func(*snapshot.Snapshot) {
	w := p.w
	if w.strikes(lostReplies, 0.05) {
		return func(s *snapshot.Snapshot) { s.FailStorage(errors.New("no reply")) }
	}
	status := storage.Status{Reports: map[string]storage.Report{}, Failures: map[string]string{}}
	answering := filter(w.systems, func(s *system) bool { return !s.silent })
	for _, s := range w.systems {
		if s.silent {
			status.Failures[s.name] = "the system does not answer"
		} else {
			status.Reports[s.name] = w.report(s, stopping)
		}
	}
	if len(status.Failures) == 0 {
		p.polls.lastGood = status
	}
	if w.Sabotage.Storage != nil {
		w.Sabotage.Storage(&status, p.polls.lastGood)
	}
	return func(s *snapshot.Snapshot) {
		for _, system := range answering {
			system.answers = append(system.answers, span{began, w.now})
		}
		status.Duration = w.since(began)
		s.PutStorage(status, stopping, began)
	}
}
