package poolplan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

// A change is the whole difference between a pool and its spec.
type change struct {
	relabelled int
	// reboots says how the reboots of a pool that is a node selector change, if they do.
	reboots string
	// like is the pool to copy. It is set only if the pool must be created.
	like string
	// from is the pool's current size, and to is the declared size.
	from, to int
	// goal is how the pool gets the declared goal: by a patch, a roll or a migration. It is empty if the pool
	// already has the goal, or if machines would have to be replaced and the user has not asked for that.
	goal     v1alpha1.Way
	replaced int
	// offer is the goal with the newer image that the cloud offers, if that is the reason for the migration.
	offer *provider.Goal
	// viaTemporaryPool means that the migration goes to a temporary pool and back.
	viaTemporaryPool bool
	// drifted means that somebody else changed the pool, and only replacing machines would undo the
	// change.
	drifted bool
}

func (c change) needsCloud() bool { return c.like != "" || c.from != c.to || c.goal != "" }

// way returns the most disruptive step of the change.
func (c change) way() v1alpha1.Way {
	switch {
	case c.like != "":
		return v1alpha1.WayCreate
	case c.goal == v1alpha1.WayMigrate, c.goal == v1alpha1.WayRoll:
		return c.goal
	case c.to < c.from:
		return v1alpha1.WayShrink
	case c.to > c.from:
		return v1alpha1.WayGrow
	case c.goal != "" || c.relabelled > 0 || c.reboots != "":
		return v1alpha1.WayPatch
	}
	return v1alpha1.WayUnchanged
}

// acceptLabels copies the labels and taints to status.accepted, from where the node controller applies
// them.
func (p *plan) acceptLabels() {
	if p.status.Accepted == nil {
		p.status.Accepted = &v1alpha1.AcceptedPool{Retries: p.spec.Retries}
	}
	accepted := p.status.Accepted
	if accepted.Goal != nil && (!maps.Equal(accepted.Labels, p.spec.Labels) || !slices.Equal(accepted.Taints, p.spec.Taints)) {
		p.status.Way = cmp.Or(p.status.Way, v1alpha1.WayPatch)
	}
	accepted.NodeSelector, accepted.Labels, accepted.Taints = p.spec.NodeSelector, p.spec.Labels, p.spec.Taints
}

// acceptGoal copies the goal to status.accepted, and sets status.rollDue if the user has asked for
// machines to be replaced. Without that, machines are replaced only if spec.outdated says so.
func (p *plan) acceptGoal() {
	accepted, goal := p.status.Accepted, p.spec.Goal()
	if p.retried() && p.shrinkIncomplete() {
		// The retry applies to the shrink, and does not also request a replacement of outdated machines.
		p.forgetStarted(true)
		accepted.Retries = p.spec.Retries
	}
	switch {
	case p.live == nil && p.roll == nil:
		// The pool will be created with the goal.
		p.status.RollDue, p.status.Prepared = false, v1alpha1.Goal{}
	case p.live == nil:
		return
	case p.retried():
		p.status.RollDue, p.status.Started = true, nil
	case accepted.Goal == nil:
		p.status.RollDue = poolLacksGoal(p.live) || (p.roll != nil && owns(p.Declared, p.roll))
	case *accepted.Goal == goal:
	case goal == v1alpha1.Goal{}:
		p.status.RollDue = false
	case poolLacksGoal(p.live):
		p.status.RollDue = true
	case requestsReplacement(*accepted.Goal, goal) && (p.live.Offer == nil || slices.ContainsFunc(p.live.Machines, isOutdated)):
		// The condition excludes an edit that only spells out the pool's current version while a newer
		// image is on offer, because that is not a request for the image.
		p.status.RollDue = true
	}
	accepted.Goal, accepted.Retries = &goal, p.spec.Retries
	// The pool's name changes during a migration, so it is compared with spec.keepName only when no roll
	// is running.
	if p.roll == nil {
		if p.lacksDeclaredName() && !accepted.KeepName {
			p.status.RollDue, p.status.Started = true, nil
		}
		accepted.KeepName = p.query.KeepName
	}
}

// shrinkIncomplete reports whether the last shrink ended before the pool reached the requested size.
func (p *plan) shrinkIncomplete() bool {
	last := p.lastStarted(true)
	return last != nil && !p.ownRollActive() && p.live != nil && p.live.Size() > int(last.Shrink.Size)
}

// poolLacksGoal reports whether the pool's configuration lacks the goal, whatever its machines run.
func poolLacksGoal(pool *provider.Pool) bool { return pool.GoalPending || pool.NeedsNewPool != "" }

func isOutdated(m provider.Machine) bool { return m.Outdated != "" }

// requestsReplacement reports whether an edit of the goal asks for outdated machines to be replaced,
// although the pool's configuration already has the new goal. Filling in an omitted field does not, except
// for the version: on some clouds, a pool reports the control plane's version as its own.
func requestsReplacement(before, now v1alpha1.Goal) bool {
	edited := func(before, now string) bool { return before != "" && now != "" && before != now }
	return (now.Version != "" && now.Version != before.Version) ||
		edited(before.Image, now.Image) || edited(before.Template, now.Template) || edited(before.MachineType, now.MachineType) ||
		edited(string(before.Capacity), string(now.Capacity)) || edited(before.MaxPrice, now.MaxPrice)
}

// beginChange starts the change with the nodes that need other labels or taints.
func (p *plan) beginChange() {
	p.change = &change{relabelled: p.relabelled, reboots: p.rebootChange()}
	if p.change.way() == v1alpha1.WayPatch {
		p.status.Way = cmp.Or(p.status.Way, v1alpha1.WayPatch)
	}
}

// prepare computes the change for a pool that has no unfinished roll.
func (p *plan) prepare() {
	p.beginChange()
	c := p.change
	if p.live == nil {
		c.like, c.to = p.CloudState.Like.Name, p.CloudState.Like.Size()
	} else {
		c.from, c.to = p.live.Size(), p.live.Size()
	}
	if p.spec.Size != nil {
		c.to = int(*p.spec.Size)
	}
	if p.live != nil {
		p.chooseWay()
	}
	p.status.Started = slices.DeleteFunc(p.status.Started, func(s v1alpha1.StartedRoll) bool { return !p.stillWanted(s) })
}

// chooseWay picks the least disruptive method that gives the pool its goal.
func (p *plan) chooseWay() {
	c, outdated := p.change, p.replaceable
	due := outdated > 0 && (p.status.RollDue || p.spec.Outdated.Replaces())
	switch {
	case (p.live.NeedsNewPool != "" || p.lacksDeclaredName()) && p.status.RollDue:
		c.goal, c.replaced = v1alpha1.WayMigrate, c.from
	case p.live.NeedsNewPool != "" || p.lacksDeclaredName():
		c.drifted = true
	case p.migratesToNewImages() && p.live.Offer != nil && p.status.Outdated > 0:
		c.goal, c.replaced, c.offer = v1alpha1.WayMigrate, c.from, &p.live.Offer.Goal
	case due:
		c.goal, c.replaced = v1alpha1.WayRoll, outdated
	case outdated > 0:
		// The pool is not patched, because a new template could make the cloud replace the outdated
		// machines without a roll's safety checks.
		c.drifted = p.live.GoalPending
	case p.live.GoalPending:
		c.goal = v1alpha1.WayPatch
	case !slices.ContainsFunc(p.live.Machines, func(m provider.Machine) bool { return m.State == provider.Provisioning }):
		// RollDue stays set while a machine is starting, because that machine may turn out to be outdated.
		p.status.RollDue = false
	}
	c.replaced, c.viaTemporaryPool = min(c.replaced, c.to), c.goal == v1alpha1.WayMigrate && p.migration().KeepName
	if poolLacksGoal(p.live) && c.replaced > 0 && p.growsFirst() {
		c.replaced += max(c.to-c.from, 0)
	}
}

// growsFirst reports whether the pool grows before it gets the new goal. Where it can, it gets the goal
// first, so that no machine is created only to be replaced.
func (p *plan) growsFirst() bool {
	c := p.change
	return c.goal != v1alpha1.WayPatch &&
		(!poolLacksGoal(p.live) || c.goal == "" || len(p.spec.Policy.Windows) > 0 || p.status.GrowingSince != nil || p.lastStarted(false) != nil)
}
