package capacity

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// mostMachines is more than any cluster has. It caps a limit, because the surge is added
// to a pool's maximum size, and that has to fit in the cloud's 32 bits.
const mostMachines = 100000

// Limits are a policy's limits for one pool, in machines.
type Limits struct {
	MaxSurge, MaxUnavailable int
	// NoSurge is a storage system's reason for forbidding surge. It is empty if there is none.
	NoSurge string
	// step is the least number of machines by which the pool can grow.
	step int
}

// LimitsOf works out the limits for a roll of the pool that would start now.
func LimitsOf(snap *snapshot.Snapshot, policy v1alpha1.RollPolicy, pool *snapshot.Pool) Limits {
	return limitsOf(policy, pool, pool.Size(), ForbidsSurge(snap, pool))
}

// ApplyLimits works out the limits of a running roll.
func (p *Pool) ApplyLimits() {
	p.Limits = limitsOf(p.roll.Spec.Policy, p.cloud, p.TargetSize(), p.Status.NoSurge)
	if p.roll.IsHold() {
		p.Limits.MaxUnavailable = p.TargetSize()
	}
}

func limitsOf(policy v1alpha1.RollPolicy, pool *snapshot.Pool, size int, noSurge string) Limits {
	scale := func(v intstr.IntOrString, roundUp bool) int {
		// The CRD's schema admits only values that can be scaled.
		n, _ := intstr.GetScaledValueFromIntOrPercent(&v, size, roundUp)
		return min(n, mostMachines)
	}
	l := Limits{step: Step(pool), NoSurge: noSurge}
	if pool.Provider == snapshot.NoCloud {
		// Nothing can be done in place without taking a node out, so a percentage does not round down to 0.
		limit := ptr.Deref(policy.MaxUnavailable, intstr.FromString("10%"))
		if l.MaxUnavailable, l.NoSurge = scale(limit, false), ""; limit.Type == intstr.String && limit.StrVal != "0%" {
			l.MaxUnavailable = max(1, l.MaxUnavailable)
		}
		return l
	}
	l.MaxUnavailable = scale(ptr.Deref(policy.MaxUnavailable, intstr.FromInt32(0)), false)
	switch {
	case policy.MaxSurge != nil:
		l.MaxSurge = scale(*policy.MaxSurge, true)
	case l.NoSurge == "" || l.MaxUnavailable == 0:
		// The default is 10%, rounded up to whole steps. Where the cloud picks the zone, a step is one
		// machine for each zone, since fewer might all miss the zone that needs one.
		step := l.step
		if cloudPicksZone(pool) {
			step = zonesOf(pool).Len()
		}
		l.MaxSurge = (max(1, scale(intstr.FromString("10%"), true)) + step - 1) / step * step
	}
	return l
}

// UsableSurge is the part of MaxSurge that the pool can really grow by.
func (l Limits) UsableSurge() int {
	if l.NoSurge != "" {
		return 0
	}
	return l.MaxSurge / l.step * l.step
}

// surgeSteps is how far a group's size may be raised.
func (l Limits) surgeSteps() int { return l.UsableSurge() / l.step }

// ForbidsSurge returns a storage system's reason why the pool must not surge, or "".
func ForbidsSurge(snap *snapshot.Snapshot, pool *snapshot.Pool) string {
	for _, system := range snap.Storage().Systems {
		for i := range pool.Machines {
			if node := snap.NodeOf(&pool.Machines[i]); node != nil && system.Members[node.Name].ForbidsSurge != "" {
				return system.Name + ": " + system.Members[node.Name].ForbidsSurge
			}
		}
	}
	return ""
}

// cloudPicksZone reports whether the pool spans zones and has one size for them all, so
// that we cannot choose where a new machine goes.
func cloudPicksZone(pool *snapshot.Pool) bool {
	return len(pool.Groups) == 1 && pool.Groups[0].Zone == "" && zonesOf(pool).Len() > 1
}

func zonesOf(pool *snapshot.Pool) sets.Set[string] {
	zones := sets.New[string]()
	for i := range pool.Machines {
		zones.Insert(pool.Machines[i].Zone)
	}
	return zones.Delete("")
}

// MayTakeOutOfService keeps the pool within its unavailability limit, as the guarantee "Budgets hold"
// requires. Nodes that were out of service before the roll count only if the method is DeleteFirst,
// or if the node is stopped in place under a limit that the user has set.
func (p *Pool) MayTakeOutOfService(node *snapshot.Node, method v1alpha1.Method) *wait.Wait {
	return p.mayTakeOut(node, method, 0)
}

// MayBeginStop says whether one more node may begin to be stopped in place. Those that have begun and are
// still in service count as out of it, so that no node takes a failure domain and then waits for the limit.
func (p *Pool) MayBeginStop(node *snapshot.Node) *wait.Wait {
	preparing := 0
	for _, row := range p.Rows() {
		if row.Replacement != nil && p.Phase(row.Replacement) == v1alpha1.Preparing && row.Node.Available() {
			preparing++
		}
	}
	return p.mayTakeOut(node, v1alpha1.Stop, preparing)
}

// HasRoomInPlace reports whether the limits may allow one more node to begin. A node counts until storage and
// its workloads have recovered.
func (p *Pool) HasRoomInPlace() bool {
	return p.targetsInFlight < min(p.roll.MaxParallel, p.Limits.MaxUnavailable)
}

func (p *Pool) mayTakeOut(node *snapshot.Node, method v1alpha1.Method, ahead int) *wait.Wait {
	after, excused := p.unavailable()+ahead, 0
	if node.Available() {
		after++
	}
	if method != v1alpha1.DeleteFirst && (method != v1alpha1.Stop || p.roll.Spec.Policy.MaxUnavailable == nil) {
		excused = p.stillOutOfService()
	}
	if after-excused <= p.Limits.MaxUnavailable {
		return nil
	}
	w := wait.For(reason.Unavailability, "draining it would leave %s unavailable, and the limit is %d", phrase.Count(after, "node"), p.Limits.MaxUnavailable).
		Advise("Repair or uncordon the pool's other nodes, or raise --max-unavailable.")
	if p.takenOut != "" {
		return w.Behind(p.deps.Locks.ClaimOn(p.takenOut).Wait(p.takenOut))
	}
	return w
}

// unavailable is the pool's size less the nodes that can take pods. If somebody else has
// shrunk the pool, its new size counts. That is not so during our own shrink, where their
// removal takes the place of one of ours.
func (p *Pool) unavailable() int {
	size := 0
	for _, g := range p.groups {
		size += g.ownSize + g.unshownRemovals
	}
	if p.roll.Kind == state.Shrink || size > p.TargetSize() {
		size = p.TargetSize()
	}
	return size - p.available
}

// stillOutOfService is outOfService less the nodes whose replacement has begun in this very
// decision. Their successors make up for them, so they must not be excused as well.
func (p *Pool) stillOutOfService() int {
	n := p.outOfService
	for machine, phase := range p.phases {
		if n == 0 {
			break
		}
		row := p.Row(machine)
		begun := row.Replacement != nil && row.Replacement.Status.Phase == v1alpha1.Pending && phase != v1alpha1.Skipped && phase != v1alpha1.Undoing
		if begun && !row.Gone && !row.Node.Available() && slices.Contains(p.Status.OutOfService, state.Fingerprint(machine)) {
			n--
		}
	}
	return n
}

// surge is the number of machines that are requested or not yet gone, above the pool's own size.
func (p *Pool) surge() int {
	surge := 0
	for _, g := range p.groups {
		surge += g.live + g.requested + g.leaving - g.ownSize
	}
	return surge
}
