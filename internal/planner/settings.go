package planner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/snapshot"
)

// prepare suspends what would fight the roll, and points the pool at the goal.
func (p *poolPlan) prepare() *wait {
	if p.aborting {
		return nil
	}
	w := p.suspend()
	if w == nil && p.cloud.GoalPending {
		return p.setGoal(snapshot.GoalOf(p.roll))
	}
	return w
}

func (p *poolPlan) suspend() *wait {
	for _, s := range p.journal.Settings {
		if s.Name != provider.MaxSize && p.setting(s.Name) == s.Before {
			return p.set(s.Name, s.During, "it would fight the roll")
		}
	}
	return nil
}

// restore undoes prepare and raiseMaxSize. The goal stays unless the roll was
// aborted.
func (p *poolPlan) restore() *wait {
	if p.absent {
		return nil
	}
	if before := p.journal.GoalBefore; before != nil && p.aborting {
		if !p.cloud.GoalPending {
			return p.setGoal(snapshot.CloudGoal(*before))
		}
		if w := p.awaitShown(SetGoal{Pool: p.journal.Name}, fmt.Sprint(snapshot.CloudGoal(*before))); w != nil {
			return w
		}
	}
	for _, s := range slices.Backward(p.journal.Settings) {
		before := s.Before
		if s.Name == provider.MaxSize {
			// A cap below the present size would have the cloud pick victims.
			limit, _ := strconv.Atoi(before)
			for _, g := range p.groups {
				limit = max(limit, g.size)
			}
			before = strconv.Itoa(limit)
		}
		if p.setting(s.Name) == s.During && s.During != before {
			return p.set(s.Name, before, "the roll is over")
		}
		if w := p.awaitShown(Set{Pool: p.journal.Name, Setting: s.Name}, before); w != nil {
			return w
		}
	}
	return nil
}

// awaitShown keeps a read that misses our change from passing for proof that
// there is nothing to restore. Unless this process has restored the value, such
// a change may have been sent until the last replacement ended.
func (p *poolPlan) awaitShown(action Action, restored string) *wait {
	last := p.s.Attempt(action.Key())
	proof := last.EndedAt
	if last.Outcome == snapshot.Untried || last.Basis != restored {
		sent := latest(restedAt(p.causes()), p.next.StartedAt, p.next.AbortedAt)
		// A deposed leader's call may take a Lease to land, and lists then lag.
		if lapse := sent.Add(4 * p.opts.CallTimeout); lapse.After(proof) {
			proof = lapse
		}
	}
	if last.Outcome == snapshot.Running || !p.passed(proof) || p.cloud.AsOf.Before(proof) {
		return waitf("ChangingSetting", "reading pool %s again, in case a change of ours has yet to show", p.journal.Name)
	}
	return nil
}

// causes are the replacements for whose sake the pool's settings may have been changed.
// In a migration, those of one pool change the other's too.
func (p *poolPlan) causes() []*v1alpha1.NodeReplacement {
	return slices.DeleteFunc(slices.Clone(p.s.Replacements(p.roll)), func(rep *v1alpha1.NodeReplacement) bool {
		return p.next.Migration == nil && rep.Spec.Pool != p.journal.Name
	})
}

// raiseMaxSize makes room for a size, if the pool has a cap.
func (p *poolPlan) raiseMaxSize(size int) *wait {
	current := p.setting(provider.MaxSize)
	if limit, err := strconv.Atoi(current); err != nil || size <= limit {
		return nil
	}
	at := slices.IndexFunc(p.journal.Settings, func(s v1alpha1.SettingStatus) bool { return s.Name == provider.MaxSize })
	if at < 0 {
		at = len(p.journal.Settings)
		p.journal.Settings = append(p.journal.Settings, v1alpha1.SettingStatus{Name: provider.MaxSize, Before: current})
	}
	// Raising it once by the whole surge keeps During from ever being behind
	// what an earlier call may still set.
	recorded, _ := strconv.Atoi(p.journal.Settings[at].During)
	during := strconv.Itoa(max(size, recorded, p.groups[0].base+p.limits.usableSurge()/p.limits.step))
	p.journal.Settings[at].During = during
	return p.set(provider.MaxSize, during, "the pool cannot grow past its cap")
}

func (p *poolPlan) setting(name string) string {
	for _, s := range p.cloud.Settings {
		if s.Name == name {
			return s.Value
		}
	}
	return ""
}

func (p *poolPlan) set(name, value, why string) *wait {
	w := waitf("ChangingSetting", "setting %s of pool %s to %q", name, p.journal.Name, value)
	return p.change(Set{Pool: p.journal.Name, Setting: name, Value: value}, value, why, w)
}

func (p *poolPlan) setGoal(goal provider.Goal) *wait {
	w := waitf("ChangingGoal", "changing what new machines of pool %s run", p.journal.Name)
	return p.change(SetGoal{Pool: p.journal.Name, Goal: goal}, fmt.Sprint(goal), "the roll has a goal of its own", w)
}

func (p *poolPlan) change(action Action, basis, why string, w *wait) *wait {
	if busy := p.cloudWritable(); busy != nil {
		return busy
	}
	if w = p.refused(w, p.s.Attempt(action.Key())); !w.fatal {
		_ = p.converge(action, basis, p.cloud.AsOf, why)
	}
	return w
}
