package capacity

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// Count derives the Account. The pool must have been read.
func (p *Pool) Count() {
	p.Account = Account{
		table:  p.deps.Snapshot.MachineTable(p.roll.NodeRoll, p.Status.Name, p.cloud),
		phases: map[string]v1alpha1.ReplacementPhase{}, assigned: sets.New[string](),
		stayingIn: map[string]int{}, withoutSuccessorIn: map[string]int{},
	}
	for _, g := range p.Status.Groups {
		p.groups = append(p.groups, &group{zone: g.Zone, targetSize: int(g.StartSize), added: int(g.Added), size: p.sizeIn(g.Zone)})
	}
	p.Pending = make([]*v1alpha1.NodeReplacement, 0, len(p.Rows()))
	p.anyVanished = slices.ContainsFunc(p.Rows(), func(row snapshot.Row) bool {
		return row.Gone && row.Replacement != nil && state.Undoable(row.Replacement.Status.Phase)
	})
	for _, row := range p.Rows() {
		if row.Replacement != nil {
			p.countReplacement(row, p.ensureGroup(row.Replacement.Spec.Zone))
		}
		if row.Machine != nil {
			p.countMachine(row, p.ensureGroup(row.Machine.Zone))
		}
	}
	for _, g := range p.groups {
		g.ownSize = p.model.ownSize(g)
		if p.model.refills() {
			g.requested = max(0, g.size-g.live)
		}
	}
}

// ensureGroup adds a group for a zone that the pool did not have when the roll started.
// Its machines are counted, but it is never resized.
func (p *Pool) ensureGroup(zone string) *group {
	if p.group(zone) == nil {
		p.groups = append(p.groups, &group{zone: zone})
	}
	return p.group(zone)
}

// resizable returns the groups that the pool had when the roll started.
func (p *Pool) resizable() []*group { return p.groups[:len(p.Status.Groups)] }

func (p *Pool) sizeIn(zone string) int {
	if at := slices.IndexFunc(p.cloud.Groups, func(g provider.Group) bool { return g.Zone == zone }); at >= 0 {
		return p.cloud.Groups[at].Size
	}
	return 0
}

func (p *Pool) countReplacement(row snapshot.Row, g *group) {
	rep, status := row.Replacement, &row.Replacement.Status
	if status.Deletion != nil {
		p.countDeletion(row, g)
	}
	switch {
	case status.Phase.Finished():
		return
	case status.Phase == v1alpha1.Pending:
		if p.Pending = append(p.Pending, rep); !row.Node.Available() {
			p.Ailing = append(p.Ailing, rep)
		}
	default:
		p.Active = append(p.Active, rep)
	}
	if state.Cordoned(status.Phase) {
		p.draining++
	}
	inFlight := status.Phase != v1alpha1.Pending && status.Phase != v1alpha1.Drained
	if state.IsRemoval(rep) {
		if inFlight {
			p.removalsInFlight++
		}
		if state.Undoable(status.Phase) {
			g.undeletedRemovals++
		}
		return
	}
	p.targets++
	if status.Successor == nil && status.Phase != v1alpha1.Undoing && !p.roll.GivesUp(rep) && !p.Vanished(rep) {
		g.withoutSuccessor++
		p.withoutSuccessorIn[rep.Spec.Zone]++
		if state.NeedsSuccessor(status) {
			g.needingSuccessor++
		}
	}
	if inFlight {
		p.countInFlight(g, status.Method, status.Phase)
	}
}

func (a *Account) countInFlight(g *group, method v1alpha1.Method, phase v1alpha1.ReplacementPhase) {
	a.targetsInFlight++
	if state.Undoable(phase) {
		g.undeletedTargets++
	}
	switch {
	case method == v1alpha1.DeleteFirst:
		a.deletingFirst++
	case method == v1alpha1.Surge && state.Undoable(phase):
		g.slots++
		g.reserved++
	case method == v1alpha1.Surge && phase == v1alpha1.Deleting:
		g.slots++
	}
}

func (p *Pool) countDeletion(row snapshot.Row, g *group) {
	rep, deletion := row.Replacement, row.Replacement.Status.Deletion
	if !row.Gone {
		p.unshownDeletions++
		switch p.deps.Queue.Outcome(deletion.Intent, action.DeleteMachineOf(rep)) {
		case snapshot.Running:
			p.runningDeletions++
		case snapshot.Unknown:
			p.unknownDeletion = state.DisplayName(rep)
		}
	}
	if !deletion.Replace {
		g.removals++
		p.model.countRemoval(p, g, deletion, row.Gone)
	}
}

func (p *Pool) countMachine(row snapshot.Row, g *group) {
	m, rep := row.Machine, row.Replacement
	if deleted := rep != nil && rep.Status.Deletion != nil; deleted || row.Gone {
		if !deleted || !rep.Status.Deletion.Replace {
			g.leaving++
		}
		return
	}
	g.live++
	untouched := rep == nil || rep.Status.Phase == v1alpha1.Pending || rep.Status.Phase == v1alpha1.Skipped
	// Another roll's cordon counts from when it is stored, as our own does.
	takenOut := p.takenOutByOther(row.Node)
	if takenOut {
		p.takenOut = row.Node.Name
	}
	switch {
	case row.Node.Available() && !takenOut && (rep == nil || !state.Cordoned(rep.Status.Phase)):
		p.available++
	case untouched && slices.Contains(p.Status.OutOfService, state.Fingerprint(m.ID)) && (!takenOut || p.roll.Spec.InPlace == nil):
		p.outOfService++
	}
	switch {
	case rep != nil && rep.Status.Phase != v1alpha1.Skipped && rep.Status.Phase != v1alpha1.Undoing && !p.roll.GivesUp(rep):
		return
	case rep != nil || row.Successor:
	case p.Keeps(m):
		p.kept++
	default:
		g.spare = append(g.spare, m)
		return
	}
	g.staying++
	p.stayingIn[m.Zone]++
}

// takenOutByOther reports whether another roll has the node, which may be nil, out of service.
func (p *Pool) takenOutByOther(node *snapshot.Node) bool {
	if node == nil {
		return false
	}
	claim, other := p.deps.Locks.ClaimedByOther(node.Name, p.roll.NodeRoll)
	return other && (state.Cordoned(claim.Phase) || !node.Available())
}
