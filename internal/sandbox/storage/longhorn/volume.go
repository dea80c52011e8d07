package longhorn

import (
	"slices"
	"time"
)

// volume is a Volume with its engine and replicas.
type volume struct {
	Volume
	stored       *Volume
	engine       Engine
	storedEngine *Engine // nil until it is created
	replicas     []*replica
	// unplaced is set if a replica was needed and had nowhere to go.
	unplaced bool
}

// reconcile takes the next step in attaching or detaching a volume, and in rebuilding its replicas.
func (w *world) reconcile(v *volume) {
	if v.blank() && len(v.replicas) == 0 {
		w.populate(v)
	}
	for _, r := range v.replicas {
		r.Spec.EvictionRequested = w.shouldEvict(r)
	}
	v.Spec.NodeID = w.wantedOn(v)
	switch at := v.Status.CurrentNodeID; {
	case at != "" && at != v.Spec.NodeID, v.Spec.NodeID == "":
		w.detach(v)
	case at == "":
		w.attach(v)
	}
	if at := w.host(v.Status.CurrentNodeID); at.serves {
		w.serve(v)
	} else if v.Status.State == attached && !at.reportedRunning {
		// With its engine gone, nothing watches or rebuilds the replicas.
		v.Status.Robustness = unknown
		// A manager that can be reached reports that the engine's neighbours have ended with it.
		for _, r := range v.replicas {
			if r.host == at && at.managed && !r.failed() {
				r.Spec.FailedAt = formatTime(w.now)
			}
		}
	}
	w.removeSurplus(v)
	w.describe(v)
}

// blank reports whether a volume has never been written to.
func (v *volume) blank() bool { return v.Status.ActualSize == 0 }

// populate gives a new volume as many of its replicas as fit.
func (w *world) populate(v *volume) {
	for range v.Spec.NumberOfReplicas {
		w.addReplica(v)
	}
	if w.seeding.Load() {
		w.firstWrite(v)
	}
}

// firstWrite makes every reachable replica healthy at once, because there is no data to copy yet.
func (w *world) firstWrite(v *volume) {
	for _, r := range v.replicas {
		if r.empty() && r.reachable() {
			w.Declare(v.Name, v.Spec.NumberOfReplicas)
			w.complete(r)
			v.Status.ActualSize = max(v.Spec.Size/5, 1)
		}
	}
}

// wantedOn returns the node that a volume should be attached to, if any. A pod's node takes precedence.
// Without a pod, Longhorn attaches the volume while it has replicas to rebuild.
func (w *world) wantedOn(v *volume) string {
	if !v.has((*replica).evicting) {
		delete(w.evictions, v.Name)
	} else if !w.evictions[v.Name] && w.canGrow(v) {
		w.evictions[v.Name] = true
	}
	if node := w.requests[v.Name]; node != "" {
		return node
	}
	if !w.evictions[v.Name] && !w.needsOfflineRebuild(v) {
		return ""
	}
	if w.host(v.Status.OwnerID).reportedRunning {
		return v.Status.OwnerID
	}
	if r := v.find((*replica).reachable); r != nil {
		return r.host.Name
	}
	return ""
}

func (w *world) needsOfflineRebuild(v *volume) bool {
	if v.blank() || v.Status.Robustness == faulted || !w.values.onFor(settingOfflineRebuilding, v.Spec.OfflineRebuilding) {
		return false
	}
	return v.count(func(r *replica) bool { return r.healthy() && !r.host.down() }) < v.Spec.NumberOfReplicas && w.canGrow(v)
}

func (w *world) attach(v *volume) {
	if v.Status.Robustness == faulted && !w.salvage(v) {
		return
	}
	v.Status.State = attaching
	if !w.host(v.Spec.NodeID).serves {
		return
	}
	if v.blank() {
		w.firstWrite(v)
	}
	if v.has((*replica).source) {
		v.Status.State, v.Status.CurrentNodeID, v.Status.OwnerID = attached, v.Spec.NodeID, v.Spec.NodeID
	}
}

// salvage revives the replicas of a faulted volume that were the last to fail.
func (w *world) salvage(v *volume) bool {
	for _, r := range v.replicas {
		if r.reachable() && w.Holds(v.Name, r.Name) {
			r.Spec.FailedAt, v.Status.Robustness = "", unknown
		}
	}
	return v.Status.Robustness != faulted
}

// detach stops a volume, and marks each replica that is still rebuilding as failed.
func (w *world) detach(v *volume) {
	if v.Status.State == attached {
		for _, r := range v.replicas {
			if r.empty() {
				r.Spec.FailedAt = formatTime(w.now)
			}
		}
	}
	v.Status.State, v.Status.CurrentNodeID = detached, ""
	if v.Status.Robustness != faulted {
		v.Status.Robustness = unknown
	}
}

// serve does the work of a running engine. Only an engine detects a failed replica, so a detached
// volume's replicas look healthy even if they are destroyed.
func (w *world) serve(v *volume) {
	for _, r := range v.replicas {
		if !r.failed() && (!r.host.reportedRunning || r.disk.stale) {
			r.Spec.FailedAt = formatTime(w.now)
		}
	}
	if !v.has((*replica).healthy) {
		v.Status.Robustness = faulted
		w.detach(v)
		return
	}
	for _, r := range v.replicas {
		if r.failed() && w.Holds(v.Name, r.Name) {
			w.Drop(v.Name, r.Name) // it misses writes from now on
		}
	}
	w.updateRobustness(v)
	w.replenish(v)
	w.advanceRebuild(v)
	w.updateRobustness(v)
}

func (w *world) updateRobustness(v *volume) {
	if v.count((*replica).healthy) >= v.Spec.NumberOfReplicas {
		v.Status.Robustness = healthy
	} else if v.Status.Robustness != degraded {
		v.Status.Robustness, v.Status.LastDegradedAt = degraded, formatTime(w.now)
	}
}

// removeSurplus removes failed replicas once they are stale, and evicted ones
// once the volume has more than it needs. Any other extra replica stays.
func (w *world) removeSurplus(v *volume) {
	staleAfter := w.config.Scaled(time.Duration(v.Spec.StaleReplicaTimeout) * time.Minute)
	for _, r := range v.replicas {
		if r.failed() && staleAfter > 0 && v.has((*replica).healthy) && w.due(parseTime(r.Spec.FailedAt).Add(staleAfter)) {
			r.remove()
		}
	}
	for v.Status.Robustness == healthy && v.count((*replica).healthy) > v.Spec.NumberOfReplicas {
		r := v.find(func(r *replica) bool { return r.evicting() && !r.healthy() })
		if r == nil {
			r = v.find((*replica).evicting)
		}
		if r == nil {
			return
		}
		r.remove()
	}
}

// The following methods ignore removed replicas.

func (v *volume) find(match func(*replica) bool) *replica {
	if i := slices.IndexFunc(v.replicas, func(r *replica) bool { return !r.removed && match(r) }); i >= 0 {
		return v.replicas[i]
	}
	return nil
}

func (v *volume) has(match func(*replica) bool) bool { return v.find(match) != nil }

func (v *volume) count(match func(*replica) bool) (n int) {
	for _, r := range v.replicas {
		if !r.removed && match(r) {
			n++
		}
	}
	return n
}
