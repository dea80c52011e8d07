package poolplan

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
)

// An entry of overrides.acceptDataLoss may stay in the spec for years. In that time, other machines may
// get the node's name, and other volumes may be placed on it. Each entry is therefore bound to a machine
// and its volumes only once, and the binding is kept in the status.

// recordLosses copies to the status the bindings that this WorkerPool's rolls have made, and drops the
// bindings of entries that are no longer in the spec.
func (p *plan) recordLosses() {
	p.status.AcceptedLosses = slices.DeleteFunc(p.status.AcceptedLosses, func(loss v1alpha1.AcceptedLoss) bool {
		return !slices.Contains(p.nodeConsents(), loss.Entry)
	})
	for _, entry := range p.unboundLosses() {
		for i := range p.Rolls {
			if loss, bound := p.Rolls[i].BoundLoss(entry); bound && owns(p.Declared, &p.Rolls[i]) {
				p.status.AcceptedLosses = append(p.status.AcceptedLosses, loss)
				break
			}
		}
	}
}

// expireUnboundLosses binds each unbound entry to nothing. It is called when the pool needs no roll. No
// data is at risk then, so the user cannot have meant the entry for a loss in a later roll.
func (p *plan) expireUnboundLosses() {
	for _, entry := range p.unboundLosses() {
		p.status.AcceptedLosses = append(p.status.AcceptedLosses, v1alpha1.AcceptedLoss{Entry: entry})
	}
}

func (p *plan) unboundLosses() []string {
	return slices.DeleteFunc(slices.Clone(p.nodeConsents()), func(entry string) bool {
		return v1alpha1.ExactLoss(entry) || slices.ContainsFunc(p.status.AcceptedLosses, func(loss v1alpha1.AcceptedLoss) bool { return loss.Entry == entry })
	})
}

// nodeConsents returns the entries that the pool's rolls bind. Those of a node selector only stop their nodes.
func (p *plan) nodeConsents() []string {
	if p.spec.NodeSelector != nil {
		return p.spec.Overrides.AcceptOutage
	}
	return p.spec.Overrides.AcceptDataLoss
}
