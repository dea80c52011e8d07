package capacity

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// An Account counts a pool's machines by their part in the roll. Nothing in it is stored:
// Count derives it for each decision from the cloud's list and the NodeReplacements. The
// methods in changes.go then update it, so that later steps of the same decision see what
// earlier ones have taken. Check states what must hold throughout.
type Account struct {
	// Pending holds the stored replacements that have not begun, and Active those that
	// have begun and not finished.
	Pending, Active []*v1alpha1.NodeReplacement
	// Ailing holds those of Pending whose node is missing or out of service, in the same order.
	Ailing []*v1alpha1.NodeReplacement

	groups []*group
	table  *snapshot.MachineTable
	// phases holds, by machine, each phase that was entered in this decision.
	phases map[string]v1alpha1.ReplacementPhase
	// assigned holds the machines that became successors in this decision.
	assigned sets.Set[string]
	// anyVanished means that somebody else has deleted the machine of some replacement.
	anyVanished bool
	// kept counts the machines that the roll leaves alone, and that are still there.
	kept int
	// stayingIn and withoutSuccessorIn hold a group's staying and withoutSuccessor for each zone.
	// They are needed where the cloud picks the zone, since one group then covers all zones.
	stayingIn, withoutSuccessorIn map[string]int

	// targets counts the unfinished replacements that get a successor. targetsInFlight counts those of
	// them that have begun and are not Drained, and removalsInFlight does the same for the removals.
	targets, targetsInFlight, removalsInFlight int
	// deletingFirst counts the targets in flight that are replaced without surge.
	deletingFirst int
	// available counts the nodes that are Ready, schedulable and not being drained. It may be too low,
	// which is safe, if a drain starts over before the watch has shown its cordon. It is never too high.
	available int
	// draining counts the nodes that the roll has cordoned.
	draining int
	// outOfService counts the nodes that have been unavailable since before the roll, and
	// that the roll has not begun to replace.
	outOfService int
	// takenOut names a node that is unavailable because another roll has it, if there is any.
	takenOut string

	// unshownDeletions counts our deletions that the cloud's list does not show yet, and
	// runningDeletions those of them whose call has not returned.
	unshownDeletions, runningDeletions int
	// unknownDeletion names the node of one such deletion whose outcome is unknown, if there is any.
	unknownDeletion string
}

// A group is the account of a part of the pool that has its own size in the cloud.
type group struct {
	// zone is empty if the cloud picks the zone.
	zone string
	// targetSize is the size that the group is to end at, and added is how far the cloud's
	// size has been put above that. Both are stored.
	targetSize, added int
	// size is what the cloud aims for. ownSize is what it would aim for without the roll,
	// which differs from targetSize if somebody else has resized the group meanwhile.
	size, ownSize int

	// live counts the machines that are not being deleted.
	live int
	// leaving counts the machines that are being deleted, and that the cloud will not replace.
	leaving int
	// requested counts the machines that are on their way, and not listed yet.
	requested int
	// staying counts the live machines that will be there at the end: those that are left
	// alone or skipped, and successors.
	staying int
	// spare holds the machines that came during the roll, and are nobody's successor.
	spare []*provider.Machine

	// removals counts our deletions that asked for no new machine, and unshownRemovals those
	// of them that the list does not show yet. If the cloud's size already reflects those,
	// ownSize is too low by their number.
	removals, unshownRemovals int
	// withoutSuccessor counts the targets that have no successor, and needingSuccessor those of them whose
	// phase calls for one. needingSuccessor is too low by one for each target that reaches such a phase and
	// takes a successor within this decision. That only delays the pool's growth until the next decision.
	withoutSuccessor, needingSuccessor int
	// slots counts the replacements with surge whose old machine is not gone, and reserved
	// those of them whose deletion is still to be sent.
	slots, reserved int
	// undeletedTargets counts the targets in flight whose deletion has not been sent yet.
	// undeletedRemovals counts the removals, begun or not, whose deletion has not been sent yet.
	undeletedTargets, undeletedRemovals int
}

// needed is how many more machines the cloud must make for the group before the roll ends.
func (g *group) needed() int { return g.withoutSuccessor + g.owed() - len(g.spare) - g.requested }

// neededNow is how many machines the group is short of at present, requested or not.
func (g *group) neededNow() int { return g.needingSuccessor + max(0, g.owed()-len(g.spare)) }

// owed is how many machines the group's own size calls for besides successors, because
// somebody else has removed machines or raised the size.
func (g *group) owed() int { return max(0, g.ownSize-g.staying-g.withoutSuccessor) }

// spentAhead is how many machines the group has already grown by for targets that have not begun.
func (g *group) spentAhead() int {
	return max(0, min(g.size-g.ownSize-g.reserved, g.withoutSuccessor-g.needingSuccessor))
}

// group returns the group of a zone. After Count, every machine's zone has one.
func (a *Account) group(zone string) *group {
	if at := slices.IndexFunc(a.groups, func(g *group) bool { return g.zone == zone || g.zone == "" }); at >= 0 {
		return a.groups[at]
	}
	return nil
}

func (a *Account) anyGroup(is func(*group) bool) bool { return slices.ContainsFunc(a.groups, is) }

// Rows matches the pool's machines with their Nodes and NodeReplacements.
func (a *Account) Rows() []snapshot.Row { return a.table.Rows }

// Row returns the row of one machine.
func (a *Account) Row(machine string) snapshot.Row { return a.table.Row(machine) }

// Lists reports whether the Node belongs to a machine that the cloud lists in the pool.
func (a *Account) Lists(node *snapshot.Node) bool {
	return slices.ContainsFunc(a.Rows(), func(row snapshot.Row) bool { return row.Node == node })
}

// Peers returns the pool's replacements that have begun and not finished.
func (a *Account) Peers() []*v1alpha1.NodeReplacement { return a.Active }

// Idle reports whether every replacement of the pool has finished.
func (a *Account) Idle() bool { return len(a.Active)+len(a.Pending) == 0 }

// HasTargets reports whether any replacement that gets a successor is unfinished.
func (a *Account) HasTargets() bool { return a.targets > 0 }

// InFlight counts the replacements at work: those that get a successor, and the removals.
func (a *Account) InFlight() (targets, removals int) { return a.targetsInFlight, a.removalsInFlight }

// Draining counts the nodes that the roll has cordoned.
func (a *Account) Draining() int { return a.draining }

// AnyRequested reports whether a machine is on its way that the cloud does not list yet.
func (a *Account) AnyRequested() bool {
	return a.anyGroup(func(g *group) bool { return g.requested > 0 })
}

// Phase returns a replacement's phase, including any change made in this decision.
func (a *Account) Phase(rep *v1alpha1.NodeReplacement) v1alpha1.ReplacementPhase {
	return cmp.Or(a.phases[rep.Spec.Machine], rep.Status.Phase)
}

// Vanished reports whether a replacement's machine is gone although we did not delete it.
func (a *Account) Vanished(rep *v1alpha1.NodeReplacement) bool {
	return a.anyVanished && state.Undoable(rep.Status.Phase) && a.Row(rep.Spec.Machine).Gone
}

// Extra returns how many machines the pool has above its own size, and the spares among them.
func (a *Account) Extra() (n int, spares []*provider.Machine) {
	for _, g := range a.groups {
		n, spares = n+g.live+g.requested-g.ownSize, append(spares, g.spare...)
	}
	return n, spares
}

// Unneeded reports whether a machine is a spare that no target is left to use.
func (a *Account) Unneeded(row snapshot.Row) bool {
	g := a.group(row.Machine.Zone)
	return !row.Successor && !a.assigned.Has(row.Machine.ID) && slices.Contains(g.spare, row.Machine) && g.withoutSuccessor == 0 && g.live > g.ownSize
}
