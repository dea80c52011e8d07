package poolplan

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// recordRolls updates the status with the state of the rolls that this WorkerPool started.
func (p *plan) recordRolls() {
	if p.status.Pool != "" {
		p.status.Pool = p.query.Pool
	}
	p.findRoll(p.query.Pool)
	p.recordLosses()
	if roll := p.roll; p.ownRollActive() {
		p.forgetStarted(roll.Spec.Shrink != nil)
		p.status.Started = append(p.status.Started, recordOf(roll))
		return
	}
	last := p.lastStarted(false)
	if last == nil {
		return
	}
	if roll := p.rollOf(*last); roll != nil && roll.Status.Phase == v1alpha1.RollSucceeded {
		if accepted := p.status.Accepted; accepted != nil && accepted.Goal != nil && startedFor(*last, *accepted.Goal) {
			p.status.RollDue = false
		}
		// This roll replaced all its targets, so any machine that is outdated now became outdated later.
		// Dropping the record allows a new roll for it.
		if roll.Spec.Migration == nil && len(roll.Spec.Skip) == 0 && roll.Status.Done > 0 {
			p.forgetStarted(false)
		}
	}
}

// lastStarted returns the record of the last shrink or, if shrink is false, of the last other roll.
func (p *plan) lastStarted(shrink bool) *v1alpha1.StartedRoll {
	for i, s := range p.status.Started {
		if (s.Shrink != nil) == shrink {
			return &p.status.Started[i]
		}
	}
	return nil
}

func (p *plan) forgetStarted(shrink bool) {
	p.status.Started = slices.DeleteFunc(p.status.Started, func(s v1alpha1.StartedRoll) bool { return (s.Shrink != nil) == shrink })
}

// rollOf returns the NodeRoll that a record describes, or nil if it has been deleted.
func (p *plan) rollOf(s v1alpha1.StartedRoll) *v1alpha1.NodeRoll {
	for i := range p.Rolls {
		roll := &p.Rolls[i]
		if roll.Name == s.Name && owns(p.Declared, roll) && roll.Spec.Goal == s.Goal && (roll.Spec.Shrink == nil) == (s.Shrink == nil) {
			return roll
		}
	}
	return nil
}

// stillWanted reports whether the prepared change still includes the work of a recorded roll. While it
// does, the record is kept, which prevents the same roll from being started again.
func (p *plan) stillWanted(s v1alpha1.StartedRoll) bool {
	c := p.change
	if s.Shrink != nil {
		return c.to < c.from && *s.Shrink == v1alpha1.Shrink{Size: int32(c.to)}
	}
	switch {
	case p.live == nil || !startedFor(s, p.spec.Goal()):
		return false
	case c.offer != nil:
		// After a success, a different offer is new work. After an abort, no offer starts another
		// migration.
		return !p.succeeded(s) || s.Goal == p.rollGoal()
	case p.migratesToNewImages() && p.live.OfferUnknown != "" && c.goal == "":
		// The offer may still exist, and the next read may show it again.
		return true
	case s.OfferFor != "":
		// The migration may have been aborted while it was moving back to the declared name.
		return c.goal == v1alpha1.WayMigrate || (p.migratesToNewImages() && p.live.OfferUnknown != "" && !p.succeeded(s))
	}
	return c.goal == v1alpha1.WayRoll || c.goal == v1alpha1.WayMigrate
}

func (p *plan) succeeded(s v1alpha1.StartedRoll) bool {
	roll := p.rollOf(s)
	return roll != nil && roll.Status.Phase == v1alpha1.RollSucceeded
}

// firstRoll returns the first roll that the change needs, if any. A shrink comes first, because it leaves
// fewer machines to replace.
func (p *plan) firstRoll() *v1alpha1.NodeRollSpec {
	c, spec := p.change, p.rollSpec()
	switch {
	case c.to < c.from:
		spec.Shrink = &v1alpha1.Shrink{Size: int32(c.to)}
	case c.goal == v1alpha1.WayRoll:
		spec.Goal = p.spec.Goal()
	case c.goal == v1alpha1.WayMigrate:
		spec.Goal, spec.Migration = p.rollGoal(), p.migration()
	default:
		return nil
	}
	return &spec
}

func (p *plan) rollSpec() v1alpha1.NodeRollSpec {
	return v1alpha1.NodeRollSpec{
		Pools: []string{p.status.Pool}, Policy: *p.spec.Policy.DeepCopy(), Overrides: *p.spec.Overrides.DeepCopy(), AcceptedLosses: slices.Clone(p.status.AcceptedLosses),
	}
}

// checkCanStart refuses a roll that has been started before, or a migration without a free name.
func (p *plan) checkCanStart(spec v1alpha1.NodeRollSpec) *wait {
	if w := p.checkName(spec.Migration); w != nil {
		return w
	}
	last := p.lastStarted(spec.Shrink != nil)
	if last == nil {
		return nil
	}
	w := waitf(stalled, reasonRollAborted, "roll %s was aborted or deleted, and is not started again automatically", last.Name)
	if p.succeeded(*last) {
		w = waitf(stalled, reasonRollIncomplete, "roll %s has ended, and pool %s is still not as declared, as when a node was skipped", last.Name, p.status.Pool)
	}
	return w.remedyf("Raise spec.retries to start another, or change the declaration.")
}

// start creates a roll. The roll is recorded in the status only when a later decision sees it. If it were
// recorded now, a crash before its creation would look as if somebody had deleted the roll.
func (p *plan) start(way v1alpha1.Way, spec v1alpha1.NodeRollSpec) *wait {
	p.status.Way = way
	if w := p.checkCanStart(spec); w != nil {
		return w
	}
	if w := cmp.Or(p.awaitTurn(way), p.awaitFreshRead()); w != nil {
		return w
	}
	w := p.createRoll(spec)
	if way == v1alpha1.WayMigrate && p.change.offer != nil {
		p.out.NewRoll.Annotations[v1alpha1.OfferAnnotation] = goalHash(p.spec.Goal())
	}
	return w
}

func (p *plan) createRoll(spec v1alpha1.NodeRollSpec) *wait {
	p.out.NewRoll = &v1alpha1.NodeRoll{
		ObjectMeta: metav1.ObjectMeta{
			Name:        v1alpha1.NextRollName(p.Rolls, []string{p.Declared.Name}),
			Labels:      map[string]string{v1alpha1.WorkerPoolLabel: p.Declared.Name},
			Annotations: map[string]string{v1alpha1.PoolLabel: p.query.Declared, v1alpha1.PolicyAnnotation: p.policyHash()},
		},
		Spec: spec,
	}
	p.setOrder(p.out.NewRoll)
	return waitf(working, reasonStartingRoll, "starting roll %s", p.out.NewRoll.Name)
}

func (p *plan) setOrder(roll *v1alpha1.NodeRoll) {
	if delete(roll.Annotations, v1alpha1.OrderAnnotation); p.order() != "" {
		roll.Annotations[v1alpha1.OrderAnnotation] = p.order()
	}
}

func (p *plan) policyHash() string {
	// Marshalling these types cannot fail.
	policy, _ := json.Marshal(p.spec.Policy)
	overrides, _ := json.Marshal(p.spec.Overrides)
	return shortHash(string(policy), string(overrides))
}

// syncRollPolicy copies the policy, the overrides and the order to this WorkerPool's roll when they have
// changed in the WorkerPool. Until then, edits that a person makes to the roll itself are kept.
func (p *plan) syncRollPolicy() {
	if p.roll == nil || !owns(p.Declared, p.roll) {
		return
	}
	if p.roll.Annotations[v1alpha1.OrderAnnotation] != p.order() {
		p.setOrder(p.editRoll())
	}
	if p.roll.Annotations[v1alpha1.PolicyAnnotation] == p.policyHash() {
		return
	}
	roll, spec := p.editRoll(), p.rollSpec()
	roll.Annotations[v1alpha1.PolicyAnnotation], roll.Spec.Policy, roll.Spec.Overrides = p.policyHash(), spec.Policy, spec.Overrides
	for _, loss := range spec.AcceptedLosses {
		if _, bound := roll.BoundLoss(loss.Entry); !bound {
			roll.Spec.AcceptedLosses = append(roll.Spec.AcceptedLosses, loss)
		}
	}
}

// editRoll returns the copy of the unfinished roll that the controller will patch.
func (p *plan) editRoll() *v1alpha1.NodeRoll {
	if p.out.UpdatedRoll == nil {
		p.out.UpdatedRoll, p.out.OriginalRoll = p.roll.DeepCopy(), p.roll
	}
	return p.out.UpdatedRoll
}
