package capacity

import (
	"errors"
	"fmt"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// These methods update the Account when a step uses up part of a limit. They do not add back
// what a step releases, because other steps may use that only once the release is stored.

// TakePending removes the replacement at an index of Pending, which is usually near its start.
func (a *Account) TakePending(at int) {
	rep := a.Pending[at]
	a.Ailing = slices.DeleteFunc(a.Ailing, func(other *v1alpha1.NodeReplacement) bool { return other == rep })
	copy(a.Pending[1:], a.Pending[:at])
	a.Pending = a.Pending[1:]
}

// DropPending calls drop for each of Pending in turn, and removes those for which it returns true.
func (a *Account) DropPending(drop func(*v1alpha1.NodeReplacement) bool) {
	for at := 0; at < len(a.Pending); {
		if drop(a.Pending[at]) {
			a.TakePending(at)
		} else {
			at++
		}
	}
}

// RecordPhase notes that a machine's replacement has entered a phase.
func (a *Account) RecordPhase(machine string, phase v1alpha1.ReplacementPhase) {
	a.phases[machine] = phase
}

// RecordStart counts a target that begins to be replaced by the given method.
func (a *Account) RecordStart(zone string, method v1alpha1.Method) {
	g := a.group(zone)
	a.countInFlight(g, method, v1alpha1.Provisioning)
	if method == v1alpha1.Surge {
		g.needingSuccessor++
	}
}

// RecordRemovalStart counts a removal that begins.
func (a *Account) RecordRemovalStart() { a.removalsInFlight++ }

// RecordRestart counts a node that was Drained, and has gone back to an earlier phase.
func (a *Account) RecordRestart() { a.targetsInFlight++ }

// RecordSwitchToSurge gives a slot of the surge to a target that began without one.
func (a *Account) RecordSwitchToSurge(zone string) {
	g := a.group(zone)
	g.slots, g.reserved, g.needingSuccessor = g.slots+1, g.reserved+1, g.needingSuccessor+1
}

// RecordDrain counts a node that is about to be cordoned. node is nil if the machine has none.
func (a *Account) RecordDrain(node *snapshot.Node) {
	if a.draining++; node.Available() {
		a.available--
	}
}

// RecordSuccessorDropped counts a target that needs a successor again.
func (a *Account) RecordSuccessorDropped(zone string) {
	g := a.group(zone)
	g.withoutSuccessor++
	g.needingSuccessor++
	a.withoutSuccessorIn[zone]++
}

func (a *Account) recordSuccessor(zone string, successor *provider.Machine) {
	g := a.group(zone)
	g.spare = slices.DeleteFunc(g.spare, func(m *provider.Machine) bool { return m == successor })
	g.withoutSuccessor--
	g.needingSuccessor--
	g.staying++
	a.withoutSuccessorIn[zone]--
	a.stayingIn[successor.Zone]++
	a.assigned.Insert(successor.ID)
}

// RecordDeletion counts a deletion that is being sent. replace means that it asks the
// cloud for a new machine.
func (p *Pool) RecordDeletion(rep *v1alpha1.NodeReplacement, replace bool) {
	g := p.group(rep.Spec.Zone)
	p.unshownDeletions++
	p.runningDeletions++
	g.live--
	if state.IsRemoval(rep) {
		g.undeletedRemovals--
	} else {
		g.undeletedTargets--
	}
	if replace {
		g.requested++
	} else {
		g.leaving++
		p.model.recordRemoval()
	}
}

// Check returns an error if the counts contradict each other. The simulation requires that
// they never do at the end of a decision.
func (a *Account) Check() error {
	var errs []error
	ordered := func(what string, counts ...int) {
		if !slices.IsSorted(counts) {
			errs = append(errs, fmt.Errorf("%s does not hold for %v", what, counts))
		}
	}
	live, staying, withoutSuccessor := 0, 0, 0
	for _, g := range a.groups {
		live, staying, withoutSuccessor = live+g.live, staying+g.staying, withoutSuccessor+g.withoutSuccessor
		ordered("0 <= staying + spare <= live", 0, g.staying+len(g.spare), g.live)
		ordered("0 <= unshownRemovals <= removals", 0, g.unshownRemovals, g.removals)
		ordered("-assigned <= needingSuccessor <= withoutSuccessor", -len(a.assigned), g.needingSuccessor, g.withoutSuccessor)
		ordered("0 <= withoutSuccessor", 0, g.withoutSuccessor)
		ordered("0 <= reserved <= slots", 0, g.reserved, g.slots)
		ordered("0 <= undeletedTargets", 0, g.undeletedTargets)
		ordered("0 <= undeletedRemovals", 0, g.undeletedRemovals)
	}
	ordered("available <= live", a.available, live)
	ordered("0 <= runningDeletions <= unshownDeletions", 0, a.runningDeletions, a.unshownDeletions)
	ordered("0 <= deletingFirst <= targetsInFlight", 0, a.deletingFirst, a.targetsInFlight)
	ordered("the zones have as many staying machines as the groups", staying, sum(a.stayingIn), staying)
	ordered("the zones have as many targets without a successor as the groups", withoutSuccessor, sum(a.withoutSuccessorIn), withoutSuccessor)
	return errors.Join(errs...)
}

func sum(byZone map[string]int) (total int) {
	for _, n := range byZone {
		total += n
	}
	return total
}
