// Package capacity is how a pool gains and loses machines. It counts a pool's machines
// against the limits on surge and unavailability, resizes the pool, and changes and
// restores its settings in the cloud. What differs between clouds is behind the interface
// model, so the steps of a node's life know no cloud.
package capacity

import (
	"fmt"
	"slices"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// Deps are the parts of a decision that a Pool works with.
type Deps struct {
	Snapshot *snapshot.Snapshot
	Clock    *wait.Clock
	Queue    *action.Queue
	Writes   *state.Writes
	Safety   *safety.Checker
	Locks    *safety.Locks
	Room     *room.Tracker
}

// A Pool is one pool of one roll within one decision.
type Pool struct {
	// Status is the pool's part of the roll's next status.
	Status *v1alpha1.PoolStatus
	// Limits are zero until ApplyLimits is called. It is not called for a pool that is drained as a whole.
	Limits Limits
	// Account is empty until Count is called.
	Account

	deps Deps
	roll *state.Roll
	// cloud is nil until the pool has been read. If the cloud has no such pool, it is an
	// empty pool and absent is true.
	cloud  *snapshot.Pool
	absent bool
	model  model
	// resizeSettled means that this decision has closed a resize. No other change is sent
	// to the cloud until that is stored.
	resizeSettled bool
}

// Open begins a decision about one of a roll's pools.
func Open(deps Deps, roll *state.Roll, status *v1alpha1.PoolStatus) *Pool {
	p := &Pool{deps: deps, roll: roll, Status: status, Limits: Limits{step: 1}}
	p.cloud = deps.Snapshot.PoolOf(roll.NodeRoll, status.Name)
	if p.absent = p.cloud != nil && provider.Is(p.cloud.Err, provider.NotFound); p.absent {
		p.cloud = &snapshot.Pool{Pool: provider.Pool{Name: status.Name}, AsOf: p.cloud.FailedAt}
	}
	if p.cloud != nil {
		p.model = modelOf(p.cloud)
	}
	return p
}

// Cloud returns the last read of the pool. It is nil if there has been none.
func (p *Pool) Cloud() *snapshot.Pool { return p.cloud }

// Absent reports whether the cloud says that there is no such pool.
func (p *Pool) Absent() bool { return p.absent }

// FirstLive returns a machine that is not being deleted, or nil.
func (p *Pool) FirstLive() *provider.Machine {
	if at := slices.IndexFunc(p.cloud.Machines, func(m provider.Machine) bool { return m.State != provider.Deleting }); at >= 0 {
		return &p.cloud.Machines[at]
	}
	return nil
}

// Readable waits for a fresh read of the pool that can be believed. Nothing is decided
// about a pool without one.
func (p *Pool) Readable() *wait.Wait {
	switch stale := p.cloud == nil || safety.Stale(p.cloud.AsOf, p.deps.Clock.Now()); {
	case p.roll.Spec.InPlace != nil:
		// Its pool is made of the Nodes, which a watch keeps current.
		return nil
	case stale && (p.cloud == nil || p.cloud.Err == nil):
		return wait.For(reason.ReadingCloud, "reading pool %s from the cloud", p.Status.Name)
	case stale:
		return wait.For(reason.CloudUnreadable, "pool %s cannot be read", p.Status.Name).WithFailure(p.cloud.Err)
	case p.Foreign():
		return wait.For(reason.CloudUnreadable, "pool %s of provider %s cannot be read: the pool that was found under that name belongs to provider %s",
			p.Status.Name, p.ownProvider(), p.cloud.Provider).
			Advise("Check the credentials for provider %s. If both providers have such a pool, run replank with `--provider %[1]s`.", p.ownProvider())
	case p.deps.Safety.AnyJoined(p.cloud):
		return nil
	}
	standing, deleting := p.knownMachines()
	return p.deps.Safety.Believable(p.Status.Name, p.cloud, standing, deleting, p.roll.DeadAfter)
}

// Foreign reports whether the read is of another provider's pool with the same name.
func (p *Pool) Foreign() bool {
	return p.ownProvider() != "" && p.cloud.Provider != "" && p.cloud.Provider != p.ownProvider()
}

// ownProvider is empty while it is not known. A pool that a migration creates has the
// provider of the old pool.
func (p *Pool) ownProvider() string {
	if m := p.roll.Next.Migration; p.Status.Provider == "" && m != nil && m.Creation != nil {
		return p.roll.Next.Pools[0].Provider
	}
	return p.Status.Provider
}

// knownMachines returns the provider ids of the machines that the roll has seen in the
// pool: those that we have not deleted, and those that we are deleting.
func (p *Pool) knownMachines() (standing, deleting []string) {
	standing, deleted := slices.Clone(p.Status.Witnesses), sets.New[string]()
	for _, rep := range p.deps.Snapshot.Replacements(p.roll.NodeRoll) {
		switch id := state.ProviderID(rep); {
		case rep.Spec.Pool != p.Status.Name:
		case rep.Status.Deletion == nil && !p.poolDeletionSent():
			standing = append(standing, id)
		case rep.Status.Deletion == nil || rep.Status.Phase == v1alpha1.Deleting:
			deleting = append(deleting, id)
			fallthrough
		default:
			deleted.Insert(id)
		}
	}
	return slices.DeleteFunc(standing, deleted.Has), deleting
}

// poolDeletionSent reports whether we may have deleted this pool as a whole.
func (p *Pool) poolDeletionSent() bool {
	if next := p.roll.Next; p.Status.Name != next.Pools[0].Name {
		return next.Migration != nil && next.Migration.Removal != nil
	}
	return state.Committed(p.roll.Next)
}

// Writable holds a change back while the cloud would not take it, or while the outcome of
// an earlier change is unknown.
func (p *Pool) Writable() *wait.Wait {
	switch {
	case p.cloud.Err != nil:
		return wait.For(reason.ReadingCloud, "the last read of pool %s failed", p.Status.Name).WithFailure(p.cloud.Err)
	case p.cloud.Busy != "":
		return wait.For(reason.CloudBusy, "the cloud takes no change to pool %s: %s", p.Status.Name, p.cloud.Busy)
	case p.Status.Resize != nil || p.resizeSettled:
		return wait.For(reason.Resizing, "pool %s is being resized", p.Status.Name)
	case p.unknownDeletion != "":
		return wait.For(reason.SettlingIntent, "finding out whether the deletion of %s reached the cloud", p.unknownDeletion)
	}
	return nil
}

// BackOff holds back a call to the cloud whose last attempt is running or has just failed.
// It returns w, with the cloud's answer added, or nil if the call may be sent.
func (p *Pool) BackOff(w *wait.Wait, effect action.Effect) *wait.Wait {
	last := p.deps.Queue.Last(effect)
	if w = p.withRefusal(w, last); w.Fatal || last.Outcome == snapshot.Running || (last.Failed() && !p.deps.Clock.Passed(last.RetryAt)) {
		return w
	}
	return nil
}

const remedyForQuota = "Raise the quota. If it covers the pool's own size, you can roll without extra machines: --max-surge 0 --max-unavailable 1."

// withRefusal adds the cloud's last answer to a wait. A refusal that only a person can fix
// makes the wait fatal, unless the roll has been resumed since.
func (p *Pool) withRefusal(w *wait.Wait, last snapshot.Attempt) *wait.Wait {
	w.WithFailure(last.Err)
	switch {
	case !last.Failed() || last.At.Before(p.roll.Next.ActiveSince.Time):
	case provider.Is(last.Err, provider.NoCapacity):
		w.Advise(remedyForQuota).Reason, w.Fatal = reason.NoCapacity, true
	case provider.Is(last.Err, provider.Invalid), provider.Is(last.Err, provider.Denied):
		w.Advise("Fix the error above.").Reason, w.Fatal = reason.CloudRefused, true
	}
	return w
}

// Token returns the idempotency token of a request. It stays the same when the request is
// repeated, until a person resumes the roll.
func (p *Pool) Token(parts ...any) string {
	name := fmt.Sprintln(p.roll.UID, p.roll.Spec.Resumes, p.Status.Name, parts)
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(name)).String()
}
