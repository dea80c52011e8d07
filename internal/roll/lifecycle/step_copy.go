package lifecycle

import (
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// copyOff moves the node's data away, and has it cordoned once storage, the limits, its pods
// and the user's checks all allow that.
func copyOff(r *Replacement, shared *Shared) *wait.Wait {
	if r.needsSurgeAfterAll(shared) {
		r.switchToSurge(shared)
		return nil
	}
	if w := r.settleSuccessor(); w != nil {
		return w
	}
	copying := r.evacuator(shared).prepareStop(time.Time{})
	evictable := r.drainer(shared).checkEvictable()
	if w := wait.First(copying, evictable); w != nil {
		return wait.First(r.roomAwaitsWindow(shared, w), w)
	}
	return r.cordon(shared)
}

// cordon starts the drain of a node that storage can do without.
func (r *Replacement) cordon(shared *Shared) *wait.Wait {
	if w := r.mayCordon(shared); w != nil {
		// The nodes that this one waits for may need its failure domain.
		r.releaseUnusedDomains()
		return w
	}
	// The checks come last, since their answers expire. A check must also have begun after
	// this node got its turn at each replicated PersistentVolumeClaim.
	since := r.entered()
	for i := range r.status().Claims {
		since = wait.Latest(since, &r.status().Claims[i].Since)
	}
	if w := r.RunChecks(v1alpha1.BeforeDrain, since); w != nil {
		return w
	}
	r.env.Capacity.RecordDrain(r.node)
	if r.status().Method == v1alpha1.DeleteFirst {
		shared.Room.DrainFirst(r.NodeName())
	}
	pods := r.drainer(shared)
	pods.reserveRoom()
	pods.recordWorkloads(r.pods())
	status := r.edit()
	status.DeregisteredAt, status.Dead = nil, r.Dead()
	r.proceed()
	r.claim(shared)
	return nil
}

// mayCordon waits until the node may leave service: a window is open, it has its turn at the
// user's checks, the limits allow it, and neither storage nor pods need it.
func (r *Replacement) mayCordon(shared *Shared) *wait.Wait {
	env := r.env
	if state.Cordoned(r.phase()) {
		return nil
	}
	if !r.emptySpare() {
		if w := r.drainWindow(); w != nil {
			return w
		}
		if w := r.turnAtChecks(shared); w != nil {
			return w
		}
	}
	switch {
	case r.Dead():
		return nil
	case env.Roll.DrainedByOther():
		return shared.Room.NeededForRebuild(r.node.Name)
	}
	pods := r.drainer(shared)
	neededForPods := shared.Room.NeededForPods(r.node, env.Roll.Next.StartedAt.Time, env.Clock.Now())
	// A NotReady node may take pods again, so draining it counts against the limits. A node that
	// is already cordoned does not count, but its pods still need somewhere to go.
	if onlyNotReady := !r.node.Ready && !r.node.Marks.Present.Has(marks.Cordon) && !r.spare(); !r.node.Available() && !onlyNotReady {
		return wait.First(neededForPods, pods.podsFit())
	}
	if w := wait.First(shared.Room.NeededForRebuild(r.node.Name), neededForPods); w != nil {
		return w
	}
	// An abort may take back an empty spare beyond the limit, since that leaves the pool no
	// worse off than the roll found it.
	if w := env.Capacity.MayTakeOutOfService(r.node, r.status().Method); w != nil && (!env.Roll.Aborting || !r.emptySpare()) {
		return w
	}
	return pods.podsFit()
}

// needsSurgeAfterAll reports whether a replacement that began without surge has lost the room
// that its copies or its pods counted on, and can have a successor first instead.
func (r *Replacement) needsSurgeAfterAll(shared *Shared) bool {
	podsStuck := r.phase() == v1alpha1.Copying && state.WaitsFor(r.status().Wait, reason.PodFitsNowhere)
	return r.status().Method == v1alpha1.DeleteFirst && r.env.Capacity.HasSlot(r.next.Spec.Zone) && (podsStuck || shared.Room.NeedsSuccessor(r.NodeName()))
}

func (r *Replacement) switchToSurge(shared *Shared) {
	r.Begin(shared, v1alpha1.Surge)
	r.env.Capacity.RecordSwitchToSurge(r.next.Spec.Zone)
}

// awaitSlot holds back a node that began without surge and now needs a successor, while another replacement has
// a slot of the surge and will free it. If the node stopped now, no other might be able to take its copies.
func (r *Replacement) awaitSlot(shared *Shared) *wait.Wait {
	if r.status().Method != v1alpha1.DeleteFirst || !r.node.Available() || !r.env.Capacity.Surging() || !shared.Room.NeedsSuccessor(r.NodeName()) {
		return nil
	}
	return wait.For(reason.OnHold, "its copies need a successor, and the surge is taken until another machine has gone")
}

// drainWindow keeps a drain from starting outside a maintenance window. The rollback of a
// migration is exempt, since it is how a user gets workloads off a pool that breaks them.
func (r *Replacement) drainWindow() *wait.Wait {
	if pool := r.env.PoolDrain; pool != nil && pool.Rollback {
		return nil
	}
	w := r.env.Roll.Window("drain")
	if w != nil && !w.Fatal {
		w.Advise("To go on now, run `replank resume %s --now`.", r.env.Roll.Name)
	}
	return w
}

// surgeAwaitsWindow returns the wait for a window, if a spare that uses up the surge is waiting
// for one. That is then the real reason why no successor comes, and it never times out.
func (r *Replacement) surgeAwaitsWindow() *wait.Wait {
	if !r.env.anyPeer(func(rep *v1alpha1.NodeReplacement) bool {
		return state.IsRemoval(rep) && state.WaitsFor(rep.Status.Wait, reason.OutsideWindow)
	}) {
		return nil
	}
	return r.drainWindow()
}

// roomAwaitsWindow is like surgeAwaitsWindow, for a node whose copies have no room until it gets a
// successor, while a target that waits for a window holds the surge. w is the wait for those copies.
func (r *Replacement) roomAwaitsWindow(shared *Shared, w *wait.Wait) *wait.Wait {
	holdsSurge := func(rep *v1alpha1.NodeReplacement) bool {
		return rep.Status.Method == v1alpha1.Surge && state.WaitsFor(rep.Status.Wait, reason.OutsideWindow)
	}
	if !w.Is(reason.CopyingData) || !r.env.anyPeer(holdsSurge) || r.awaitSlot(shared) == nil {
		return nil
	}
	return r.drainWindow()
}
