package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// Some copies are rebuilt only once a daemon that the node's workloads need has been stopped, such as a member of
// Portworx's KVDB. Another tool's drain then has two parts. It may first evict all but storage's own pods. Those
// keep it from removing the machine while we stop the daemon, and until the copy has been rebuilt.

// recordKeptPods stores the pods that the drainer may not evict yet.
func (r *Replacement) recordKeptPods(shared *Shared) {
	if !r.env.Roll.DrainedByOther() || r.keepsDisks() || r.node == nil || r.storageAnswers(time.Time{}) != nil {
		return
	}
	var kept []string
	for _, system := range r.systems() {
		if !system.Members[r.NodeName()].NeedsStop {
			continue
		}
		for _, pod := range r.drainer(shared).remaining(snapshot.EvictLast) {
			if system.Owns(pod) && !pod.Terminating() {
				kept = append(kept, pod.String())
			}
		}
	}
	if slices.Sort(kept); !slices.Equal(kept, r.status().InPlace.KeptPods) {
		r.edit().InPlace.KeptPods = kept
	}
}

// daemonMayStop reports whether the drainer has evicted all that it may. A pod that tolerates the cordon is not
// waited for, since the drainer leaves it, or it comes back.
func (r *Replacement) daemonMayStop(shared *Shared) bool {
	if len(r.status().InPlace.KeptPods) == 0 || r.node == nil || !r.node.Marks.Present.Has(marks.Cordon) {
		return false
	}
	d := r.drainer(shared)
	leaves := func(pod *snapshot.Pod) bool {
		return !pod.Finished && (len(pod.PVCs) > 0 || !placement.Tolerates(pod, marks.DrainTaints()))
	}
	return !slices.ContainsFunc(d.remaining(snapshot.EvictFirst), leaves) && d.volumesDetached() == nil
}

// replaceDaemon stops the daemon, and waits until its copies have been built elsewhere.
func (r *Replacement) replaceDaemon(shared *Shared) *wait.Wait {
	if w := r.evacuator(shared).stopDaemons(); w != nil || r.Dead() {
		return w
	}
	for _, system := range r.systems() {
		// The copy may look healthy for a while after its daemon has stopped.
		if v := r.unbuilt(system); v != nil {
			return r.env.Safety.ExplainShortage(system, v, r.NodeName())
		}
	}
	return r.notMissed()
}
