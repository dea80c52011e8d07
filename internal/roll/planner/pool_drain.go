package planner

import (
	"math"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/lifecycle"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A migration, its rollback and a pool's deletion all drain a whole pool. Each node takes the usual steps
// as far as Verifying, and rests as Drained. The pool is then deleted in one call.

// deletePool drains a pool into the rest of the cluster, and deletes it.
func deletePool(p *pool) (w *wait.Wait, finished bool) {
	p.count()
	if p.roll.Aborting {
		finished = p.undoDrain()
	} else {
		w, finished = p.drain(state.PoolDeletionIntent(p.roll.Next), false, func() *wait.Wait {
			suspending := p.Settings().Suspend()
			return wait.First(p.notBusy(), suspending)
		})
	}
	if finished {
		w = p.Settings().Restore()
		finished = w == nil
	}
	marking := p.markNodes(finished)
	jobs := p.removeCheckJobs()
	return conclude(w, finished, wait.First(marking, jobs), marking)
}

func (p *pool) notBusy() *wait.Wait {
	if p.Cloud().Busy == "" {
		return nil
	}
	return wait.For(reason.OnHold, "the migration holds while the cloud is busy with pool %s: %s", p.Status.Name, p.Cloud().Busy)
}

// keptAfterDrain reports whether the drained pool is left in place, and not deleted.
func (p *pool) keptAfterDrain() bool {
	return p.roll.Kind == state.Migration && p.roll.Spec.Migration.KeepOld && !p.env.PoolDrain.Rollback
}

// drain takes the drain of the whole pool a step further, and returns whether it is complete. deletion is
// where the intent to delete the pool is stored. prepare is called for as long as the pool's workloads
// need somewhere to go, and returns why the rest of the cluster cannot take them yet.
func (p *pool) drain(deletion **v1alpha1.Intent, rollback bool, prepare func() *wait.Wait) (w *wait.Wait, finished bool) {
	drain := &lifecycle.PoolDrain{Deletion: *deletion, Rollback: rollback}
	p.env.PoolDrain = drain
	defer func() { *deletion = drain.Deletion }()
	if emptied := p.keptAfterDrain() && p.Status.CordonedAt != nil && p.Idle(); drain.Deletion == nil && !p.Absent() && !emptied {
		drain.Blocked = prepare()
	}
	p.bindConsents()
	call := action.DeletePool{Pool: p.Status.Name}
	if shows := p.Absent() || (len(p.Active) > 0 && p.FirstLive() == nil); drain.Deletion != nil && !shows {
		drain.Deletion = p.unlessVoid(drain.Deletion, call)
		return p.deleting().WithFailure(p.env.Queue.Last(call).Err), false
	}
	active := make([]*lifecycle.Replacement, len(p.Active))
	for i, rep := range p.Active {
		active[i] = p.env.Open(rep)
	}
	newcomers := p.addNewcomers()

	switch {
	case p.Absent():
		// Each replacement says for itself what it still waits for.
		finished = p.Idle()
	case drain.Deletion != nil:
		w = p.deleting()
	case p.roll.Held() || newcomers:
	case drain.Blocked != nil:
		w = drain.Blocked
	case p.Status.CordonedAt == nil:
		if w = wait.First(p.drainWindow(), p.noneTaken()); w == nil {
			p.Status.CordonedAt = p.env.Clock.Stamp()
			p.shared.Locks.ClaimPending(p.roll.NodeRoll, p.Status.Name, p.Pending)
		}
	case len(p.Pending) == 0 && !slices.ContainsFunc(p.Active, func(rep *v1alpha1.NodeReplacement) bool { return rep.Status.Phase != v1alpha1.Drained }):
		// A machine that had no Node when it was drained may have joined, and been taken, since.
		if w = p.noneTaken(); w == nil {
			w, finished = p.endDrain(active)
		}
		for _, r := range active {
			w = r.BehindStoppedNode(p.shared, w)
		}
	}
	for _, r := range active {
		r.Advance(p.shared)
	}
	p.advanceUnadmitted()
	if !p.roll.Held() && drain.Blocked == nil && drain.Deletion == nil && p.Status.CordonedAt != nil {
		admitting := p.admitAll()
		w = wait.First(w, admitting)
	}
	return w, finished
}

func (p *pool) deleting() *wait.Wait {
	return wait.For(reason.DeletingPool, "deleting pool %s", p.Status.Name)
}

// unlessVoid returns the stored intent to create or delete the pool, or nil once that call is
// known to have had no effect. It is called only while the cloud does not show the effect.
func (p *pool) unlessVoid(i *v1alpha1.Intent, call action.Effect) *v1alpha1.Intent {
	if p.HadNoEffect(*i, call, p.Cloud().Busy != "") {
		return nil
	}
	return i
}

// drainWindow waits for a maintenance window. A rollback does not.
func (p *pool) drainWindow() *wait.Wait {
	if p.env.PoolDrain.Rollback {
		return nil
	}
	return p.roll.Window("replacement")
}

// addNewcomers gives a NodeReplacement to each machine that has none, such as one that an autoscaler has
// added. It returns whether there was any.
func (p *pool) addNewcomers() (found bool) {
	for _, row := range p.Rows() {
		if row.Replacement == nil && !row.Gone && p.env.PoolDrain.Deletion == nil {
			rep := p.roll.NewReplacement(p.Status.Name, row.Machine, row.Node, preflight.WhyDrained(p.roll.Kind))
			rep.Spec.Surplus, found = p.env.PoolDrain.Rollback, true
			p.shared.Writes.Create = append(p.shared.Writes.Create, rep)
		}
	}
	return found
}

// noneTaken waits while a hold or an in-place roll has a node of the pool. With the pool cordoned, that node's
// pods could not return to it, and its roll could not go on within its limit.
func (p *pool) noneTaken() *wait.Wait {
	for _, row := range p.Rows() {
		name := ""
		if row.Node != nil {
			name = row.Node.Name
		} else if row.Replacement != nil && !row.Gone {
			// A holder may have deleted the Node, and its machine may join again.
			name = state.NodeName(row.Replacement)
		}
		if claim, taken := p.shared.Locks.ClaimedByOther(name, p.roll.NodeRoll); taken {
			return claim.Wait(name)
		}
	}
	return nil
}

// admitAll begins to drain nodes, dead ones first. It waits until the whole pool is seen to be cordoned, so
// that no pod is moved twice.
func (p *pool) admitAll() *wait.Wait {
	if len(p.Pending) == 0 {
		return nil
	}
	for _, rep := range p.Pending {
		if node := p.Row(rep.Spec.Machine).Node; node != nil && !node.Marks.Present.Has(marks.Cordon) {
			return wait.For(reason.Cordoning, "cordoning node %s", node.Name).WithFailure(p.env.Queue.Last(action.Mark{UID: node.UID}).Err)
		}
	}
	if w := wait.First(p.drainWindow(), p.env.StorageKnown(time.Time{}), p.noneMayReturn()); w != nil {
		return w
	}
	quota, canaries := math.MaxInt, !p.env.PoolDrain.Rollback
	var w *wait.Wait
	if canaries {
		quota, w = p.judgeCanaries()
	}
	targets, removals := p.InFlight()
	free := p.roll.MaxParallel - targets - removals
	for _, dead := range []bool{true, false} {
		for _, rep := range p.Pending {
			if free <= 0 || (!dead && quota <= 0) {
				break
			}
			r := p.env.Open(rep)
			if r.Dead() != dead {
				continue
			}
			free--
			r.Begin(p.shared, v1alpha1.BlueGreen)
			if !dead && canaries && p.needsCanary() {
				r.MakeCanary()
				quota--
			}
			r.Advance(p.shared)
		}
	}
	return w
}

// endDrain follows once every node is Drained. It waits out the soak, asks about all the pool's machines
// together, and deletes the pool.
func (p *pool) endDrain(drained []*lifecycle.Replacement) (w *wait.Wait, finished bool) {
	if p.keptAfterDrain() {
		for _, r := range drained {
			r.Finish(v1alpha1.Done)
		}
		return nil, len(drained) == 0
	}
	soaked := wait.Latest(state.LastStepAt(p.Active...), p.Status.CordonedAt, p.roll.Next.ActiveSince)
	if len(drained) > 0 && !p.env.PoolDrain.Rollback {
		soaked = soaked.Add(p.roll.Soak)
	}
	if !p.env.Clock.Passed(soaked) {
		return wait.For(reason.Soaking, "pool %s is empty, and is deleted after %s", p.Status.Name, p.roll.Soak).
			Advise("Check that your workloads run well without it. Until then, `replank abort %s` rolls back.", p.roll.Name).Ending(soaked), false
	}
	call, w := action.DeletePool{Pool: p.Status.Name}, p.deleting()
	if held := wait.First(p.Writable(), p.BackOff(w, call), p.env.StorageKnown(soaked)); held != nil {
		return held, false
	}
	if !p.Cloud().AsOf.After(soaked) {
		return wait.For(reason.ReadingCloud, "reading pool %s once more", p.Status.Name), false
	}
	if objection := p.clearAll(drained, soaked); objection != nil {
		return objection, false
	}
	for _, r := range drained {
		call.Machines = append(call.Machines, r.RecordClearance(p.shared))
	}
	p.env.PoolDrain.Deletion = new(p.env.Queue.NewIntent())
	call.Deadline = p.env.PoolDrain.Deletion.Deadline.Time
	p.env.Queue.Send(call, "", "it is drained, and storage can do without it")
	return w, false
}

// clearAll asks package safety and the user's checks whether the pool may be deleted, and takes the locks
// for that. Every answer must be from after the given time.
func (p *pool) clearAll(drained []*lifecycle.Replacement, since time.Time) *wait.Wait {
	machines := make([]safety.Candidate, len(drained))
	for i, r := range drained {
		var w *wait.Wait
		if machines[i], w = r.ClearForPoolDeletion(p.shared); w != nil {
			return w
		}
	}
	var created time.Time
	if p.env.PoolDrain.Rollback {
		created = p.roll.Next.Migration.Creation.At.Time
	}
	if w := p.env.Queue.Await(p.env.Safety.MayDeletePool(p.Cloud(), machines, since, created)); w != nil {
		return w
	}
	// The checks come last, since their results expire. If they came first, their wait would alternate
	// with any other wait. Each change restarts the deadline, so the step would never time out.
	for _, r := range drained {
		if w := r.RunChecks(v1alpha1.BeforeDeletion, since); w != nil {
			return w
		}
	}
	for _, m := range machines {
		p.shared.Locks.TakeDeletion(m.Name)
	}
	return nil
}

// undoDrain gives the pool's nodes back in an abort, and returns whether every one is as it was.
func (p *pool) undoDrain() (restored bool) {
	p.advance(slices.Concat(p.Active, p.Pending)...)
	restored = p.Idle()
	// The nodes of a pool that was to be kept may be Done already, and are still evacuated.
	for _, row := range p.Rows() {
		if rep := row.Replacement; rep != nil && rep.Status.Phase == v1alpha1.Done && !row.Gone && rep.Status.Deletion == nil {
			r := p.env.Open(rep)
			r.Undo()
			r.Advance(p.shared)
			restored = false
		}
	}
	return restored
}
