package planner

import (
	"slices"
	"strconv"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/abandoned"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/intent"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A clean-up is a roll that undoes what abandoned rolls left in its pools. It drains and deletes nothing, and
// each of its steps can be repeated, so it needs no NodeReplacements and stores no intents.

// startCleanUp starts a clean-up, unless another roll is using one of its pools. It could not
// tell that roll's marks from those that an abandoned one left.
func (d *decider) startCleanUp(roll *state.Roll) {
	for _, name := range roll.Spec.Pools {
		if w := preflight.InProgress(d.snap, roll.NodeRoll, name); w != nil {
			block(roll, w.Finding(finding.Blocker))
			return
		}
	}
	for _, name := range roll.Spec.Pools {
		roll.Next.Pools = append(roll.Next.Pools, v1alpha1.PoolStatus{Name: name})
	}
	roll.Next.Phase, roll.Next.Wait, roll.Next.StartedAt = v1alpha1.RollAborting, nil, d.clock.Stamp()
}

func cleanUp(p *pool) (w *wait.Wait, finished bool) {
	if p.roll.Held() {
		return nil, false
	}
	left := abandoned.In(p.snap, p.Cloud())
	if w := p.abandonedCallsShow(left); w != nil {
		return w, false
	}
	for _, node := range left.Nodes {
		if err := p.env.Queue.Ensure(action.Mark{Node: node.Name, UID: node.UID}, "", "the roll that marked it is gone"); w == nil || err != nil {
			w = unmarking(node, err)
		}
	}
	storage := p.undoStorage(left.Storage)
	settings := p.undoSettings(left.Settings)
	w = wait.First(w, storage, settings)
	return w, w == nil
}

// abandonedCallsShow waits for a read of the pool that can be believed, and that would show any deletion
// which an abandoned roll sent. We must not uncordon a machine that is about to be deleted.
func (p *pool) abandonedCallsShow(left abandoned.Residue) *wait.Wait {
	var known []string
	settled := p.roll.Next.StartedAt.Time
	for _, rep := range left.Replacements {
		if rep.Spec.Pool == p.Status.Name {
			known = append(known, state.ProviderID(rep))
		}
		if deletion := rep.Status.Deletion; deletion != nil && rep.Status.Phase == v1alpha1.Deleting && intent.LapsesAt(deletion.Intent).After(settled) {
			settled = intent.LapsesAt(deletion.Intent)
		}
	}
	// The NodeReplacements are deleted when the clean-up ends, so a false "not found" would lose the record.
	if p.roll.Spec.InPlace != nil {
		return nil
	}
	if len(p.Cloud().Machines) == 0 {
		if w := p.env.Safety.Believable(p.Status.Name, p.Cloud(), known, nil, p.roll.DeadAfter); w != nil {
			return w
		}
	}
	if !p.env.Clock.Passed(settled) || p.Cloud().AsOf.Before(settled) {
		return wait.For(reason.SettlingIntent, "reading pool %s again, in case a call of the deleted roll has yet to show", p.Status.Name)
	}
	return nil
}

func (p *pool) undoStorage(calls []action.StorageCall) *wait.Wait {
	w := p.env.StorageKnown(p.roll.Next.StartedAt.Time)
	if w != nil {
		return w
	}
	for _, call := range calls {
		if err := p.env.Queue.EnsureAsOf(p.snap.Storage().AsOf, call, string(call.Verb), "the roll that had it evacuated is gone"); w == nil || err != nil {
			w = wait.For(reason.RestoringStorage, "undoing what was changed in %s for node %s", call.System, call.Node.Name).WithFailure(err)
		}
	}
	return w
}

func (p *pool) undoSettings(settings []v1alpha1.SettingStatus) *wait.Wait {
	for _, s := range slices.Backward(settings) {
		if s.Name == provider.MaxSize {
			// With a maximum below the present size, the cloud would choose machines to delete.
			limit, _ := strconv.Atoi(s.Before)
			for _, g := range p.Cloud().Groups {
				limit = max(limit, g.Size)
			}
			s.Before = strconv.Itoa(limit)
		}
		if s.Before != s.During {
			return p.Settings().Set(s.Name, s.Before, "the roll that changed it is gone")
		}
	}
	return nil
}
