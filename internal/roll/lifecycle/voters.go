package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A system that loses a voter, such as a Ceph monitor, records nothing until it has noticed and held an election. If
// another daemon stops in that time, clients go on waiting for it. So a node's voters are evicted in the phase
// Verifying, once the system serves without the other daemons of the failure domain.

const (
	// votersPatience is the longest that a voter waits for that. An election takes about as long.
	votersPatience = 15 * time.Second
	// settlingPause is how soon storage is asked again meanwhile, since no watch shows the end of that wait.
	settlingPause = 250 * time.Millisecond
)

// storagePods returns storage's own pods that have yet to leave the node, with the voters apart.
func (d drainer) storagePods() (daemons, voters []*snapshot.Pod) {
	for _, pod := range d.remaining(snapshot.EvictLast) {
		if d.env.Cluster.Storage().Votes(pod) {
			voters = append(voters, pod)
		} else {
			daemons = append(daemons, pod)
		}
	}
	return daemons, voters
}

// emptyButForVoters reports whether the phase Detaching has nothing left to do.
func (d drainer) emptyButForVoters() bool {
	daemons, _ := d.storagePods()
	return len(d.remaining(snapshot.EvictFirst))+len(daemons) == 0 && d.volumesDetached() == nil
}

// evictVoters waits until the node's voters have left it.
func (r *Replacement) evictVoters(shared *Shared) *wait.Wait {
	d := r.drainer(shared)
	_, voters := d.storagePods()
	if len(voters) == 0 {
		return nil
	}
	if w := r.evacuator(shared).prepareStop(r.entered()); w != nil {
		return w
	}
	if until := r.entered().Add(votersPatience); !voters[0].Terminating() && !r.env.Clock.Passed(until) {
		for _, system := range r.systems() {
			if w := r.othersStopFirst(shared, system, voters[0]); w != nil {
				return r.env.Queue.Await(w.Advise("Nothing to do. That takes at most %s.", votersPatience).Ending(until))
			}
		}
	}
	return d.evict(voters)
}

// othersStopFirst waits while a voter's election would hold up the system's clients, or the stop of another node.
func (r *Replacement) othersStopFirst(shared *Shared, system *snapshot.System, voter *snapshot.Pod) *wait.Wait {
	if !system.Owns(voter) {
		return nil
	}
	if system.Settling {
		w := wait.For(reason.StoppingStorage, "pod %s stays until %s serves without the daemons that have stopped", voter.NamespacedName, system.Name)
		if read := r.env.Cluster.Storage(); r.env.Clock.Passed(read.Answered().Add(settlingPause)) {
			w.StorageAfter = read.AsOf
		}
		return w
	}
	others := shared.Locks.Offline(system.Name)
	if at := slices.IndexFunc(others, func(node string) bool {
		return node != r.NodeName() && state.Undoable(shared.Locks.ClaimOn(node).Phase)
	}); at >= 0 {
		return wait.For(reason.StoppingStorage, "pod %s stays until node %s, in the same failure domain, is ready to stop too", voter.NamespacedName, others[at])
	}
	return nil
}
