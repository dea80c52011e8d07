package planner

import (
	"cmp"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A migration moves everything from an old pool to a new one. After an abort it moves it back, and deletes
// the new pool if it created that. Its waits and failures are stored with the old pool.
type migration struct {
	old, fresh *pool
	roll       *state.Roll
	status     *v1alpha1.MigrationStatus
}

// migrate decides about a migration, and returns whether it has finished.
func (d *decider) migrate(roll *state.Roll) (finished bool) {
	m := migration{old: d.newPool(roll, &roll.Next.Pools[0]), fresh: d.newPool(roll, &roll.Next.Pools[1]), roll: roll, status: roll.Next.Migration}
	w := m.old.open(m.fresh)
	if w != nil && m.fresh.Status.Provider != "" && m.fresh.Readable() == nil {
		// The new pool needs its witnesses even while the old one cannot be read.
		m.fresh.count()
	}
	if w == nil && !roll.Aborting {
		w = m.nameIsFree()
	}
	switch {
	case w != nil:
	case roll.Aborting:
		w, finished = m.rollBack()
	case m.fresh.Absent() && m.status.Deletion == nil:
		w = m.create()
	case m.fresh.Status.Provider == "" && !m.fresh.Absent():
		w = m.adopt()
	default:
		w, finished = m.move()
	}
	m.old.close(w)
	if finished && !roll.Aborting && roll.MovesToTemporaryPool() {
		m.beginSecondLeg()
		return false
	}
	return finished
}

// nameIsFree objects to a pool that a migration with --keep-name did not create. We would delete it as the
// temporary pool, or take it for the final one whatever it runs.
func (m migration) nameIsFree() *wait.Wait {
	switch name := m.fresh.Status.Name; {
	case m.fresh.Absent() || m.fresh.Status.Provider != "":
	case m.roll.DryRun:
		// A dry run has the new pool from the start.
	case m.roll.MovesToTemporaryPool() && m.status.Creation == nil:
		return wait.Fatal(reason.TemporaryPoolExists, "pool %s exists, and would be deleted at the end as the temporary pool", name).
			Advise("Delete that pool, or start again with a name that is free.")
	case m.roll.Returning() && m.fresh.Cloud().State == provider.PoolDeleting:
		return wait.For(reason.DeletingPool, "the cloud is still deleting pool %s", name)
	case m.roll.Returning() && m.status.Creation == nil:
		return wait.Fatal(reason.NameTaken, "somebody else has created a pool %s, so the migration cannot give that name to its own", name).
			Advise("Delete that pool and resume, or abort to stay on pool %s.", m.old.Status.Name)
	}
	return nil
}

// beginSecondLeg starts the move back from the temporary pool of a migration with --keep-name,
// in the same write that ends the move there. An abort that came too late for the first move
// now finds nothing to undo, and so ends the roll with the workloads on the temporary pool.
func (m migration) beginSecondLeg() {
	from := capacity.NewStatus(m.fresh.snap, m.roll, m.fresh.Status.Name, nil)
	from.Kept, from.PastFailures = nil, m.fresh.Status.PastFailures
	m.roll.Next.Pools = []v1alpha1.PoolStatus{from, {Name: m.old.Status.Name, PastFailures: m.old.Status.PastFailures}}
	m.roll.Next.Migration = &v1alpha1.MigrationStatus{Returning: true}
}

func (m migration) createCall() action.CreatePool {
	name := m.fresh.Status.Name
	return action.CreatePool{NewPool: provider.NewPool{Name: name, Source: m.old.Status.Name, Goal: snapshot.GoalFor(m.roll.NodeRoll, name), Token: m.fresh.Token("create")}}
}

// create makes the new pool, once.
func (m migration) create() *wait.Wait {
	call, queue := m.createCall(), m.fresh.env.Queue
	w := wait.For(reason.CreatingPool, "creating pool %s as a copy of %s", call.Name, call.Source)
	switch {
	case m.fresh.Status.Provider != "":
		return wait.Fatal(reason.DeletedByOthers, "somebody else deleted pool %s", call.Name).Advise("Abort the migration, and start another.")
	case m.status.Creation != nil:
		m.status.Creation = m.fresh.unlessVoid(m.status.Creation, call)
		return w.WithFailure(queue.Last(call).Err)
	case m.roll.Held():
		return nil
	}
	// The second leg may begin after the window has closed, and its pool would sit idle until the next.
	if held := wait.First(m.roll.Window("replacement"), m.old.Writable(), m.fresh.BackOff(w, call)); held != nil {
		return held
	}
	m.status.Creation = new(queue.NewIntent())
	call.Deadline = m.status.Creation.Deadline.Time
	queue.Send(call, "", "the migration needs it")
	return w
}

// adopt records the new pool once the cloud shows it. First it repeats the call to create the
// pool, unless this process saw it succeed. That call can take several requests, and a crash
// may have come between them. IBM Cloud, for example, sets a pool's taints separately.
func (m migration) adopt() *wait.Wait {
	call, queue := m.createCall(), m.fresh.env.Queue
	if creation := m.status.Creation; creation != nil && queue.Last(call).Outcome != snapshot.Accepted {
		w := wait.For(reason.CreatingPool, "finishing pool %s as a copy of %s", call.Name, call.Source)
		if m.fresh.BackOff(w, call) == nil && !m.roll.Held() {
			creation.Deadline = queue.NewIntent().Deadline
			call.Deadline = creation.Deadline.Time
			queue.Send(call, "", "its creation may have been cut short")
		}
		return w
	}
	status := capacity.NewStatus(m.fresh.snap, m.roll, call.Name, nil)
	if status.Kept = nil; m.roll.Returning() {
		// Our deletions in the earlier pool with this name must not count as stopping this one's refill.
		status.ResizedAt = m.fresh.env.Clock.Stamp()
	}
	*m.fresh.Status = status
	return wait.For(reason.AwaitingCapacity, "waiting for the nodes of pool %s", call.Name)
}

func (m migration) move() (*wait.Wait, bool) {
	m.old.count()
	m.fresh.count()
	return m.conclude(m.old.drain(state.PoolDeletionIntent(m.roll.Next), false, func() *wait.Wait {
		settling := m.settleNewPool()
		onFresh := m.fresh.Settings().Suspend()
		onOld := m.old.Settings().Suspend()
		return wait.First(settling, onFresh, onOld)
	}))
}

// rollBack gives the old pool's nodes back. Then it drains and deletes the new pool, if we created that.
func (m migration) rollBack() (*wait.Wait, bool) {
	old, fresh := m.old, m.fresh
	old.count()
	fresh.count()
	switch restored := old.undoDrain(); {
	case !restored || m.status.Creation == nil:
		return m.conclude(nil, restored)
	case fresh.Absent() && fresh.Status.Provider == "":
		// The pool may yet appear.
		m.status.Creation = fresh.unlessVoid(m.status.Creation, m.createCall())
		return m.conclude(wait.For(reason.SettlingIntent, "finding out whether pool %s was created", fresh.Status.Name), false)
	case old.Absent() && !fresh.Absent() && m.status.Removal == nil:
		// Somebody else has deleted the old pool, so there is no way back, and the new one stays.
		for _, rep := range slices.Concat(fresh.Active, fresh.Pending) {
			r := fresh.env.Open(rep)
			if state.Undoable(rep.Status.Phase) && !fresh.Vanished(rep) {
				r.Undo()
			}
			r.Advance(fresh.shared)
		}
		return m.conclude(nil, fresh.Idle())
	}
	fresh.Status.Provider = old.Status.Provider
	return m.conclude(fresh.drain(&m.status.Removal, true, func() *wait.Wait { return wait.First(old.notBusy(), hasRoomFor(old, fresh)) }))
}

// conclude restores the settings of both pools once the drain is over, and marks their nodes.
func (m migration) conclude(w *wait.Wait, drained bool) (*wait.Wait, bool) {
	if drained {
		onFresh := m.fresh.Settings().Restore()
		onOld := m.old.Settings().Restore()
		w = wait.First(onFresh, onOld)
	}
	finished := drained && w == nil
	jobs := m.fresh.runJobs()
	onOld := m.old.markNodes(finished)
	onFresh := m.fresh.markNodes(finished)
	return conclude(w, finished, wait.First(onOld, onFresh, jobs), onOld, onFresh)
}

// settleNewPool waits until the new pool can take all that the old one runs, and has been able to for the
// settling time. It is called again in every decision until the old pool is deleted.
func (m migration) settleNewPool() *wait.Wait {
	env := m.fresh.env
	if w := wait.First(m.old.notBusy(), m.fresh.notBusy()); w != nil && m.status.HealthySince != nil {
		return w
	}
	if w := wait.First(m.newPoolHealthy(), hasRoomFor(m.fresh, m.old)); w != nil {
		m.status.HealthySince = nil
		return w
	}
	m.status.HealthySince = cmp.Or(m.status.HealthySince, env.Clock.Stamp())
	if until := m.status.HealthySince.Add(m.roll.Settle); !env.Clock.Passed(until) {
		return wait.For(reason.Soaking, "pool %s must stay healthy for %s", m.fresh.Status.Name, m.roll.Settle).Ending(until)
	}
	if node := env.Cluster.NodeOf(m.fresh.FirstLive()); node != nil {
		return env.Probe.Require(node)
	}
	return nil
}

// newPoolHealthy judges each machine of the new pool as a successor would be judged.
func (m migration) newPoolHealthy() *wait.Wait {
	fresh, name := m.fresh, m.fresh.Status.Name
	if fresh.AnyRequested() {
		return fresh.AwaitMachine("pool " + name)
	}
	if fresh.FirstLive() == nil && m.old.FirstLive() != nil {
		return wait.For(reason.AwaitingCapacity, "the cloud lists no machine in pool %s", name).
			Advise("Grow pool %s. If it has machines, check that the credentials may list them.", name)
	}
	// Every new node has to join each storage system that expects the successors of old nodes.
	var memberships []v1alpha1.StorageStatus
	for _, system := range fresh.snap.Storage().Systems {
		if slices.ContainsFunc(m.old.Rows(), func(row snapshot.Row) bool {
			return row.Replacement != nil && system.Members[row.Replacement.Spec.Node].SuccessorMustJoin
		}) {
			memberships = append(memberships, v1alpha1.StorageStatus{Name: system.Name, Inherited: true})
		}
	}
	for _, machine := range fresh.Cloud().Machines {
		if machine.State == provider.Deleting {
			continue
		}
		if w := fresh.env.Healthy(machine.ID, memberships); w != nil {
			// A migration takes the new pool as it is, so a resume replaces nothing.
			return w.Advise("If machine %s does not become healthy, have the cloud replace it.", machine.ID)
		}
	}
	return nil
}
