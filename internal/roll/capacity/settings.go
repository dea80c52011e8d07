package capacity

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// Settings changes the pool's settings in the cloud that would get in a roll's way, and
// restores them. Each is recorded in the roll's status before it is changed, so that
// exactly our own changes are undone.
type Settings struct{ pool *Pool }

// Settings returns the pool's settings.
func (p *Pool) Settings() Settings { return Settings{p} }

// Prepare suspends what would interfere with the roll, and points the pool at the goal.
func (s Settings) Prepare() *wait.Wait {
	if s.pool.roll.Aborting {
		return nil
	}
	suspending := s.Suspend()
	raising := s.raiseMinSize()
	w := wait.First(suspending, raising)
	if w == nil && s.pool.cloud.GoalPending {
		return s.setGoal(snapshot.GoalOf(s.pool.roll.NodeRoll))
	}
	return w
}

// settingsToSuspend lists the settings that would interfere with a roll from its start. The
// minimum and maximum size are recorded only when a step needs them changed.
func settingsToSuspend(pool *snapshot.Pool) (settings []v1alpha1.SettingStatus) {
	for _, s := range pool.Settings {
		if !sizeLimit(s.Name) && s.Value != s.DuringRoll {
			settings = append(settings, v1alpha1.SettingStatus{Name: s.Name, Before: s.Value, During: s.DuringRoll})
		}
	}
	return settings
}

func sizeLimit(name string) bool { return name == provider.MinSize || name == provider.MaxSize }

// Suspend gives the recorded settings the values that a roll needs.
func (s Settings) Suspend() *wait.Wait {
	p, next := s.pool, s.pool.roll.Next
	if m := next.Migration; m != nil && m.Creation != nil && p.Status.Name != next.Pools[0].Name {
		// A pool that is still being created may show no settings at first, as on EKS.
		if len(p.Status.Settings) == 0 {
			p.Status.Settings = settingsToSuspend(p.cloud)
		}
		s.inheritSuspensions(next.Pools[0])
	}
	for _, record := range p.Status.Settings {
		value := s.Value(record.Name)
		if sizeLimit(record.Name) || value == record.During {
			continue
		}
		// A value other than the recorded one is somebody else's change, with two exceptions. An
		// inherited suspension has no earlier value on record. And scale-in protection is set
		// machine by machine, so a read may show it half done.
		inherited, stepwise := record.Before == record.During, record.Name == provider.ScaleInProtection
		if value == record.Before || value != "" && (inherited || stepwise) {
			return s.Set(record.Name, record.During, "it would interfere with the roll")
		}
	}
	return nil
}

// inheritSuspensions keeps a setting of a migration's new pool suspended after the roll, if
// the owner had suspended it on the old pool. AWS creates every group with all of its
// processes running, and they would replace machines without asking storage.
func (s Settings) inheritSuspensions(from v1alpha1.PoolStatus) {
	p := s.pool
	old := p.deps.Snapshot.PoolOf(p.roll.NodeRoll, from.Name)
	for i, record := range p.Status.Settings {
		suspended := old != nil && slices.ContainsFunc(old.Settings, func(o provider.Setting) bool { return o.Name == record.Name && o.Value == record.During })
		if suspended && !slices.ContainsFunc(from.Settings, func(o v1alpha1.SettingStatus) bool { return o.Name == record.Name }) {
			p.Status.Settings[i].Before = record.During
		}
	}
}

// Restore undoes every change to the settings. The goal stays, unless the roll was aborted.
func (s Settings) Restore() *wait.Wait {
	p := s.pool
	if p.absent {
		return nil
	}
	if before := p.Status.GoalBefore; before != nil && p.roll.Aborting {
		call, goal := action.SetGoal{Pool: p.Status.Name}, snapshot.CloudGoal(*before)
		// Once the old goal is back, the pool normally reports the roll's goal as pending again. But a goal that
		// the cloud no longer supports is never pending, so we then rely on the cloud having accepted our call.
		last := p.deps.Queue.Last(call)
		undone := p.cloud.Unsupported != "" && last.Outcome == snapshot.Accepted && last.ObservedVersion == fmt.Sprint(goal)
		if !p.cloud.GoalPending && !undone {
			return s.setGoal(goal)
		}
		if w := s.readIsLateEnough(call, fmt.Sprint(goal)); w != nil {
			return w
		}
	}
	for _, record := range slices.Backward(p.Status.Settings) {
		if s.ChangedByUs(record) {
			return s.Set(record.Name, s.restored(record), "the roll is over")
		}
		if w := s.readIsLateEnough(action.Set{Pool: p.Status.Name, Setting: record.Name}, s.restored(record)); w != nil {
			return w
		}
	}
	return nil
}

// restored is the value that a setting gets back.
func (s Settings) restored(record v1alpha1.SettingStatus) string {
	switch record.Name {
	case provider.MaxSize:
		// With a maximum below the present size, the cloud would choose machines to delete.
		limit, _ := strconv.Atoi(record.Before)
		for _, g := range s.pool.groups {
			limit = max(limit, g.size)
		}
		return strconv.Itoa(limit)
	case provider.ScaleInProtection:
		if before, err := provider.ParseProtection(record.Before); err == nil {
			return before.WithoutDeleted(s.pool.cloud.Machines).String()
		}
	}
	return record.Before
}

// ChangedByUs reports whether a setting has a value that the roll gave it, and has yet to
// restore. Any other value is somebody else's, and is left alone.
func (s Settings) ChangedByUs(record v1alpha1.SettingStatus) bool {
	value := s.Value(record.Name)
	if value == s.restored(record) {
		return false
	}
	switch record.Name {
	case provider.MinSize:
		least, exists := s.number(provider.MinSize)
		lowest, _ := strconv.Atoi(record.During)
		before, _ := strconv.Atoi(record.Before)
		return exists && lowest <= least && least < before
	case provider.ScaleInProtection:
		return value != ""
	}
	return value == record.During
}

// readIsLateEnough waits for a read that would show our last change of a setting. An earlier
// read that shows the original value is no proof that there is nothing to restore.
func (s Settings) readIsLateEnough(call action.Effect, restored string) *wait.Wait {
	p, last := s.pool, s.pool.deps.Queue.Last(call)
	proof := last.EndedAt
	if last.Outcome == snapshot.Untried || last.ObservedVersion != restored {
		// This process has not restored the value, so another may have sent a change at any
		// time until the last replacement ended. In a migration, the replacements of one
		// pool cause changes to the other too.
		causes := slices.DeleteFunc(slices.Clone(p.deps.Snapshot.Replacements(p.roll.NodeRoll)), func(rep *v1alpha1.NodeReplacement) bool {
			return !p.roll.Kind.DrainsPool() && rep.Spec.Pool != p.Status.Name
		})
		sent := wait.Latest(state.LastStepAt(causes...), p.roll.Next.StartedAt, p.roll.Next.AbortedAt)
		// A former leader's call may take as long as the Lease to arrive, and the cloud needs more time to show it.
		if lapse := sent.Add(4 * p.deps.Queue.CallTimeout); lapse.After(proof) {
			proof = lapse
		}
	}
	if last.Outcome == snapshot.Running || !p.deps.Clock.Passed(proof) || p.cloud.AsOf.Before(proof) {
		return wait.For(reason.ChangingSetting, "reading pool %s again, in case a change that replank made has yet to show", p.Status.Name)
	}
	return nil
}

// record returns the stored record of a setting, and adds one if there is none.
func (s Settings) record(name string) *v1alpha1.SettingStatus {
	status := s.pool.Status
	at := slices.IndexFunc(status.Settings, func(record v1alpha1.SettingStatus) bool { return record.Name == name })
	if at < 0 {
		at, status.Settings = len(status.Settings), append(status.Settings, v1alpha1.SettingStatus{Name: name, Before: s.Value(name)})
	}
	return &status.Settings[at]
}

// Value returns a setting's value in the last read. It is empty if the pool has no such setting.
func (s Settings) Value(name string) string {
	for _, setting := range s.pool.cloud.Settings {
		if setting.Name == name {
			return setting.Value
		}
	}
	return ""
}

func (s Settings) number(name string) (n int, exists bool) {
	n, err := strconv.Atoi(s.Value(name))
	return n, err == nil
}

// Set queues the change of a setting, and returns the wait for it to show.
func (s Settings) Set(name, value, why string) *wait.Wait {
	w := wait.For(reason.ChangingSetting, "setting %s of pool %s to %q", name, s.pool.Status.Name, value)
	return s.change(action.Set{Pool: s.pool.Status.Name, Setting: name, Value: value}, value, why, w)
}

func (s Settings) setGoal(goal provider.Goal) *wait.Wait {
	w := wait.For(reason.ChangingGoal, "changing what new machines of pool %s run", s.pool.Status.Name)
	return s.change(action.SetGoal{Pool: s.pool.Status.Name, Goal: goal}, fmt.Sprint(goal), "the roll has a goal of its own", w)
}

func (s Settings) change(call action.Effect, value, why string, w *wait.Wait) *wait.Wait {
	p := s.pool
	if busy := p.Writable(); busy != nil {
		return busy
	}
	if w = p.withRefusal(w, p.deps.Queue.Last(call)); !w.Fatal {
		_ = p.deps.Queue.EnsureAsOf(p.cloud.AsOf, call, value, why)
	}
	return w
}
