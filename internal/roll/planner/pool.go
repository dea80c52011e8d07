package planner

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/dataloss"
	"github.com/replank/replank/internal/roll/lifecycle"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// A pool is one pool of one roll within one decision.
type pool struct {
	*capacity.Pool
	snap   *snapshot.Snapshot
	roll   *state.Roll
	env    *lifecycle.Env
	shared *lifecycle.Shared
}

func (d *decider) newPool(roll *state.Roll, status *v1alpha1.PoolStatus) *pool {
	deps := capacity.Deps{Snapshot: d.snap, Clock: d.clock, Queue: d.queue, Writes: &d.out.Writes, Safety: d.safety, Locks: d.shared.Locks, Room: d.shared.Room}
	p := &pool{Pool: capacity.Open(deps, roll, status), snap: d.snap, roll: roll, shared: d.shared}
	p.env = &lifecycle.Env{
		Cluster: d.snap, Clock: d.clock, Queue: d.queue, Safety: d.safety, Roll: roll, Capacity: p.Pool, Since: d.opts.Since,
		Rules: workload.NewRules(d.snap, d.clock, roll), Probe: lifecycle.Probe{Cluster: d.snap, Queue: d.queue, Roll: roll, Pool: status},
	}
	d.out.accounts = append(d.out.accounts, &p.Account)
	return p
}

// eachPool runs one kind of roll on each of its pools that can be read. It returns whether the roll has
// nothing left to do in any.
func (d *decider) eachPool(roll *state.Roll, decide func(*pool) (w *wait.Wait, finished bool)) (allFinished bool) {
	allFinished = true
	for i := range roll.Next.Pools {
		p := d.newPool(roll, &roll.Next.Pools[i])
		w, finished := p.open(p), false
		if w == nil {
			w, finished = decide(p)
		}
		p.close(w)
		allFinished = allFinished && finished
	}
	return allFinished
}

// open begins a decision, and waits for fresh reads of both pools of a migration. Other rolls pass p as other.
func (p *pool) open(other *pool) *wait.Wait {
	if f := p.Status.Failure; f != nil && !p.roll.Unanswered(f) {
		p.clearFailure()
	}
	p.roll.Next.AllowedPods = append(p.roll.Next.AllowedPods, p.env.Rules.NewlyAllowed(nil)...)
	w := wait.First(p.Readable(), other.Readable())
	if w == nil && state.WaitsFor(p.Status.Wait, reason.CloudUnreadable) {
		// No step could move while the cloud was unreadable, so their deadlines start again.
		p.roll.Next.ActiveSince = p.env.Clock.Stamp()
	}
	return w
}

// clearFailure follows a resume. If the failure was that somebody else deleted machines, the resume also
// accepts that they are gone.
func (p *pool) clearFailure() {
	status := p.Status
	if status.Failure.Reason == reason.DeletedByOthers {
		if p.Readable() != nil {
			return
		}
		p.ForgetLostMachines()
	}
	status.Failure, status.PastFailures, status.Wait = nil, state.AppendFailure(status.PastFailures, status.Failure), nil
}

// close records what the pool waits for, or the failure that this has become.
func (p *pool) close(w *wait.Wait) {
	status := p.Status
	status.Wait = p.roll.Record(w, status.Wait)
	if w != nil && status.Failure == nil && !p.roll.Held() {
		status.Failure = p.roll.FailIfOverdue("pool "+status.Name, w, status.Wait.Since.Time, p.roll.StepTimeout)
	}
}

// count derives the pool's account, before any of its replacements is advanced.
func (p *pool) count() {
	p.Count()
	p.RenewWitnesses()
	p.env.TargetsUnmarked = p.roll.Spec.InPlace == nil && slices.ContainsFunc(p.Rows(), p.aboutToBeMarked)
}

func (p *pool) bindConsents() {
	if dataloss.AnyUnbound(p.roll) {
		for _, rep := range slices.Concat(p.Active, p.Pending) {
			p.env.Open(rep).BindConsents(p.shared)
		}
	}
}

func (p *pool) advance(reps ...*v1alpha1.NodeReplacement) {
	for _, rep := range reps {
		p.env.Open(rep).Advance(p.shared)
	}
}

// advanceUnadmitted advances the pending replacements that need no admission: those that have failed,
// are given up or have lost their machine. While the pool has targets, it also begins the removal of
// each spare at once, since that frees surge for them.
func (p *pool) advanceUnadmitted() {
	p.DropPending(func(rep *v1alpha1.NodeReplacement) bool {
		discard, givesUp := state.IsRemoval(rep) && p.HasTargets() && !p.roll.Held(), p.roll.GivesUp(rep)
		if !discard && !givesUp && rep.Status.Failure == nil && !p.Vanished(rep) {
			return false
		}
		r := p.env.Open(rep)
		if discard && !givesUp {
			r.Begin(p.shared, "")
		}
		r.Advance(p.shared)
		return true
	})
}

// noneMayReturn waits while a target that has not begun is NotReady, and does not count as dead yet. If
// it turns out dead it has to go first, and may need the very slot that another would take.
func (p *pool) noneMayReturn() *wait.Wait {
	for _, rep := range p.Ailing {
		if node := p.Row(rep.Spec.Machine).Node; node != nil && !node.Ready && !p.takenByOther(node) {
			if w := p.env.Queue.Await(p.env.Safety.Settled(p.candidate(rep))); w != nil {
				return w
			}
		}
	}
	return nil
}

// takenByOther reports whether another roll is at work on a node, which may be nil.
func (p *pool) takenByOther(node *snapshot.Node) bool {
	if node == nil {
		return false
	}
	_, taken := p.shared.Locks.ClaimedByOther(node.Name, p.roll.NodeRoll)
	return taken
}

// candidate describes a replacement that has not begun to package safety.
func (p *pool) candidate(rep *v1alpha1.NodeReplacement) safety.Candidate {
	row := p.Row(rep.Spec.Machine)
	return safety.NewCandidate(p.roll, state.NodeName(rep), row.Node, row.Machine, p.Cloud())
}

// removeCheckJobs deletes the Jobs of the user's checks once no replacement is at work, and waits for
// that. A Job that cannot be deleted holds nothing up, since it expires by itself.
func (p *pool) removeCheckJobs() (w *wait.Wait) {
	if len(p.snap.ActiveReplacements(p.roll.NodeRoll)) > 0 {
		return nil
	}
	for _, job := range p.snap.CheckJobsOf(p.roll.NodeRoll) {
		call := action.RemoveJob{NamespacedName: job}
		if outcome := p.env.Queue.Last(call).Outcome; outcome == snapshot.Untried || outcome == snapshot.Running {
			_ = p.env.Queue.Ensure(call, "", "its check is over")
			w = wait.For(reason.RemovingJob, "removing Job %s", job)
		}
	}
	return w
}

// runJobs drives the pool's probe, and removes the Jobs that are over. It returns a wait until none is left.
func (p *pool) runJobs() *wait.Wait {
	probing := p.env.Probe.Run()
	removing := p.removeCheckJobs()
	return wait.First(probing, removing)
}

// conclude keeps a roll from finishing while left waits for its marks or Jobs to be removed, as the guarantee
// "No residue" requires. Otherwise it returns w, and adds the error of any Node that cannot be marked.
func conclude(w *wait.Wait, finished bool, left *wait.Wait, marking ...*wait.Wait) (*wait.Wait, bool) {
	if finished && left != nil {
		return left, false
	}
	for _, m := range marking {
		switch {
		case m == nil || m.Err == nil:
		case w == nil:
			w = m
		case !w.Fatal:
			w.Mention("a Node cannot be updated", m.Err)
		}
	}
	return w, finished
}
