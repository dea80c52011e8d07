package room

import (
	"maps"
	"slices"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// This file explains what keeps a node's copies from leaving it, in the same words for
// the preflight checks and for a running roll.

// NoRoom explains a copy that no other node can take.
func NoRoom(system *snapshot.System, v *storage.Volume, node string) *wait.Wait {
	w := wait.For(reason.NoRoomForCopies, "%s: no other node can take the copy of %s that is on node %s", system.Name, v.Name, node)
	if v.Class != "" {
		return w.Advise("It needs room on %s. Add that to another node, or roll with --max-surge and see that the new node has it.", v.Class)
	}
	return w.Advise("Roll with --max-surge, so that the new node comes first.")
}

// Unplaceable explains a copy whose daemon no other node could run. It has no remedy yet.
func Unplaceable(system *snapshot.System, u storage.Unplaceable) *wait.Wait {
	return wait.For(reason.NoRoomForCopies, "%s: %s", system.Name, u.Message)
}

// NoSuccessor explains disks that have to be carried to a successor, on a node that gets none.
func NoSuccessor(system *snapshot.System, node string) *wait.Wait {
	return wait.Fatal(reason.NoSuccessor, "%s carries the disks of node %s to its successor, and here it has none", system.Name, node).
		Advise("Replace the node with `replank roll`, or first move its disks by hand.")
}

// MissingLabel returns a label that an unplaceable copy needs, and that not every node of
// the pool has, so that a successor may lack it too. It is empty if there is none. NotReady
// nodes are left out, since they may never have got their labels.
func (t *Tracker) MissingLabel(pool *snapshot.Pool, u storage.Unplaceable) string {
	for _, key := range slices.Sorted(maps.Keys(u.Labels)) {
		for i := range pool.Machines {
			node := t.snap.NodeOf(&pool.Machines[i])
			if node == nil || !node.Ready {
				continue
			}
			if value, has := node.Labels[key]; !has || value != u.Labels[key] {
				return key + "=" + u.Labels[key]
			}
		}
	}
	return ""
}

// DrainGuard returns the finding by which a volume's copy keeps its node from being drained,
// if nothing is going to move that copy. givenUp means that the user accepts its loss.
func DrainGuard(v *storage.Volume, node string, givenUp bool) *finding.Finding {
	for _, c := range v.Copies {
		if c.Node == node && c.DrainBlocker != nil && (givenUp || c.Fate == storage.Stranded || !c.Healthy) {
			return c.DrainBlocker
		}
	}
	return nil
}

// DrainBlockers lists every reason why the system would not let a drain of the node finish.
func DrainBlockers(system *snapshot.System, m safety.Candidate) []finding.Finding {
	blockers := slices.Concat(system.Members[m.Name].DrainBlockers, system.Members[m.Name].RemovalBlockers)
	for _, v := range system.VolumesOn(m.Name) {
		if guard := DrainGuard(v, m.Name, m.GivesUp(system, v)); guard != nil {
			blockers = append(blockers, *guard)
		}
	}
	return blockers
}
