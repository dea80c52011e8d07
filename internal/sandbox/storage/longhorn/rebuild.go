package longhorn

import "time"

const (
	rebuildTime = 2 * time.Second
	// resyncTime is how long a failed replica takes to catch up. On real disks that far outlasts the five
	// seconds between kubectl drain's tries, which would otherwise make a careless script look safe.
	resyncTime      = 10 * time.Second
	slowRebuildTime = 20 * time.Second
	// progressEvery is how often a rebuild advances. Each advance is a write to the API server.
	progressEvery = time.Second
)

type rebuild struct {
	percent int
	movedAt time.Time
}

// replenish adds one replica if the volume has too few, not counting those that are being evicted.
func (w *world) replenish(v *volume) {
	staying := v.count(func(r *replica) bool { return r.healthy() && !r.evicting() })
	if staying >= v.Spec.NumberOfReplicas || v.has((*replica).empty) || w.values.number(settingRebuildLimit) == 0 {
		return
	}
	if r := w.reusable(v); r != nil {
		r.Spec.HealthyAt, r.Spec.FailedAt = "", ""
		w.reused[r.Name] = true
		return
	}
	// While a failed replica might yet return, Longhorn waits for it.
	mayReturn := v.Status.Robustness == degraded && v.has(func(r *replica) bool { return r.failed() && !r.evicting() })
	wait := w.config.Scaled(w.values.seconds(settingReplenishmentWait))
	if !mayReturn || w.due(parseTime(v.Status.LastDegradedAt).Add(wait)) {
		w.addReplica(v)
	}
}

// advanceRebuild starts, continues or finishes a volume's one rebuild.
func (w *world) advanceRebuild(v *volume) {
	r := v.find((*replica).empty)
	if r == nil {
		return
	}
	state, started := w.rebuilds[r.Name]
	if !started {
		if int64(r.host.rebuilds) >= w.values.number(settingRebuildLimit) {
			return
		}
		r.host.rebuilds++
		state.movedAt = w.now
	}
	flowing := r.reachable() && v.has((*replica).source) && !w.stalledRebuild.Load()
	if flowing && w.due(state.movedAt.Add(progressEvery)) {
		total := rebuildTime
		if w.slowRebuild.Load() {
			total = slowRebuildTime
		} else if w.reused[r.Name] {
			total = max(total, w.config.Scaled(resyncTime))
		}
		state = rebuild{percent: state.percent + int(100*progressEvery/total), movedAt: w.now}
		w.cluster.WakeAt(w.now.Add(progressEvery))
	}
	if state.percent >= 100 {
		delete(w.reused, r.Name)
		w.complete(r)
	} else {
		w.ongoing[r.Name] = state
	}
}
