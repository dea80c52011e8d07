package poolplan

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/snapshot"
)

// misnamed reports whether the pool lacks the name that it is declared to keep.
func (p *plan) misnamed() bool {
	return p.query.KeepName && p.live != nil && p.live.Name != p.query.Declared
}

// keepsName reports whether a migration is to end under the declared name. By
// default one to a newer image does, since no edit announces it to whatever holds
// the name.
func (p *plan) keepsName() bool {
	return ptr.Deref(p.spec.KeepName, p.change.offer != nil && p.status.Pool == p.query.Declared)
}

func (p *plan) migration() *v1alpha1.Migration {
	if p.misnamed() {
		return &v1alpha1.Migration{To: p.query.Declared}
	}
	return &v1alpha1.Migration{To: p.nextName(), KeepName: p.keepsName()}
}

// checkName refuses a migration that has no free name to move to.
func (p *plan) checkName(m *v1alpha1.Migration) *hold {
	switch {
	case m == nil:
	case m.To == "":
		return stallf("NoFreeName", "every name that a migration gives pool %s is taken", p.query.Declared).
			remedyf("Delete the pools that earlier migrations have left.")
	case slices.Contains(p.Sight.Names, m.To):
		return stallf("NoFreeName", "pool %s cannot get the name %s back, since another pool has it", p.status.Pool, m.To).
			remedyf("Delete that pool, or set spec.keepName to false.")
	}
	return nil
}

// target is the goal of the roll that the change needs.
func (p *plan) target() v1alpha1.Goal {
	if offer := p.change.offer; offer != nil {
		return snapshot.StoredGoal(*offer)
	}
	return p.spec.Goal()
}

func (p *plan) goalPrint() string { return fingerprint(fmt.Sprintf("%q", p.spec.Goal())) }

func bringsOffer(roll *v1alpha1.NodeRoll) bool {
	return roll.Annotations[v1alpha1.OfferAnnotation] != ""
}

// pursuesGoal reports whether our roll was started for the goal as it is declared now.
func (p *plan) pursuesGoal() bool {
	if bringsOffer(p.roll) {
		return p.roll.Annotations[v1alpha1.OfferAnnotation] == p.goalPrint()
	}
	return p.roll.Spec.Goal == p.spec.Goal()
}

// offerUnknown keeps a pool that is to patch itself from passing for patched.
func (p *plan) offerUnknown() *hold {
	if p.live == nil || p.live.OfferUnknown == "" || p.spec.Outdated != v1alpha1.OutdatedRoll {
		return nil
	}
	return stallf(provider.ReasonOfferUnknown, "it is not known whether a newer image is on offer for pool %s: %s", p.status.Pool, p.live.OfferUnknown).
		remedyf("Fix the error above, or set spec.outdated to Report.")
}

// offerNote says what the cloud offers and the pool is not getting, if anything.
func (p *plan) offerNote() *v1alpha1.Explanation {
	switch {
	case p.live == nil || p.change == nil || p.change.goal == v1alpha1.WayMigrate:
	case p.live.Offer != nil:
		return &v1alpha1.Explanation{
			Reason: provider.ReasonNewerImage, Message: p.live.Offer.Summary,
			Remedy: "Raise spec.retries by one to migrate to it, or set spec.outdated to Roll to do so each time.",
		}
	case p.live.OfferUnknown != "" && p.spec.Outdated != v1alpha1.OutdatedRoll:
		return &v1alpha1.Explanation{Reason: provider.ReasonOfferUnknown, Message: "it is not known whether a newer image is on offer: " + p.live.OfferUnknown}
	}
	return nil
}
