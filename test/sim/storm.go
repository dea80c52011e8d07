package sim

import (
	"slices"
	"time"

	"github.com/replank/replank/internal/storage"
)

// A hazard is a fault that may strike any request or machine.
type hazard string

const (
	crashes     hazard = "crash"
	depositions hazard = "deposed leader"
	lostReplies hazard = "lost reply"
	lateReplies hazard = "late reply"
	throttling  hazard = "throttling"
	lateJoin    hazard = "late join"
	slowStorage hazard = "slow storage"
)

func hazards() []hazard {
	return []hazard{crashes, depositions, lostReplies, lateReplies, throttling, lateJoin, slowStorage}
}

// An incident is a fault that happens at a time of its own.
type incident struct {
	name   string
	happen func(*world)
}

func incidents() []incident {
	return []incident{
		{"stale cache", (*world).stallWatch},
		{"cloud outage", (*world).cloudOutage},
		{"cloud busy", (*world).cloudBusy},
		{"stock-out", (*world).stockOut},
		{"unknown state", (*world).obscureMachine},
		{"storage outage", (*world).storageOutage},
		{"node dies", (*world).killNode},
		{"node cordoned", (*world).cordonNode},
		{"node deleted", (*world).deleteNode},
		{"machine deleted", (*world).deleteMachine},
		{"pods refused", (*world).refusePods},
		{"scale up", (*world).scaleUp},
		{"scale down", (*world).scaleDown},
		{"pause", (*world).pause},
		{"resume", (*world).resumeAny},
		{"abort", (*world).abortAny},
		{"skip", (*world).skipAny},
		{"second roll", (*world).secondRoll},
	}
}

// A storm is the faults of one run. Each seed has a few kinds only, since all at
// once would keep a roll from ever reaching its later steps.
type storm struct {
	raging  bool
	hazards []hazard
	// until is when the last fault, or its mending, ends.
	until          time.Time
	stalledUntil   [kinds]time.Time
	cloudDownUntil time.Time
}

func (w *world) drawStorm() {
	length, density := w.between(30, 400), pick(w, 0.1, 0.2, 0.4)
	w.storm = storm{raging: true}
	for _, h := range hazards() {
		if w.chance(density) {
			w.storm.hazards = append(w.storm.hazards, h)
			w.storm.until = w.now.Add(length)
		}
	}
	for _, in := range incidents() {
		if !w.chance(density) {
			continue
		}
		for range 1 + w.rng.IntN(3) {
			w.after(w.between(0, length.Seconds()), func() {
				w.seen[in.name]++
				w.storm.until = later(w.storm.until, w.now)
				in.happen(w)
			})
		}
	}
	// The planner's stated allowance for a list is twice a call's timeout.
	for _, p := range w.pools {
		p.lag, p.sizesLag = pick(w, 0, w.between(0, 15)), w.chance(0.5)
	}
	for _, s := range w.systems {
		s.lag = pick(w, 0, w.between(0, 8))
	}
	w.logf("storm    for %s: %v", length, w.storm.hazards)
	w.after(length, func() {
		w.logf("storm    is over")
		w.storm.raging = false
		w.attend()
	})
}

func (w *world) strikes(h hazard, probability float64) bool {
	if !w.storm.raging || !slices.Contains(w.storm.hazards, h) || !w.chance(probability) {
		return false
	}
	w.seen[string(h)]++
	return true
}

// spell makes a fault last for a while.
func (w *world) spell(what string, longest float64, set func(on bool)) {
	d := w.between(5, longest)
	w.logf("FAULT    %s for %s", what, d)
	w.storm.until = later(w.storm.until, w.now.Add(d))
	set(true)
	w.after(d, func() { set(false) })
}

// harm records that something other than replank has a machine out of service.
func (w *world) harm(m *machine, until time.Time) {
	m.harmedAt, w.storm.until = w.now, later(w.storm.until, until)
	for _, s := range w.systems {
		for _, v := range s.volumes {
			if v.on(m) != nil {
				v.harmedAt = w.now
			}
		}
	}
}

// victim picks a machine in service, whose loss would not be a volume's end.
func (w *world) victim() *machine {
	return pick(w, filter(w.machines, func(m *machine) bool { return m.up && m.ready() && !w.indispensable(m) })...)
}

func (w *world) indispensable(m *machine) bool {
	return slices.ContainsFunc(w.systems, func(s *system) bool {
		return slices.ContainsFunc(s.volumes, func(v *volume) bool {
			return v.on(m) != nil && v.fate != storage.Kept && w.onlineOff(s, v, m) == 0
		})
	})
}
