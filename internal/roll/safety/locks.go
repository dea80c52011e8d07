package safety

import (
	"maps"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// Locks record the nodes that work in flight may have stopped or deleted. Storage is slow
// to notice that a node has stopped, so its reports are corrected by these.
//
// A caller that acts on a yes must store the lock in its status before the effect. It
// must also take the lock here, so that the next question in the same decision counts it.
type Locks struct {
	// deleting holds the nodes whose deletion may have been sent.
	deleting map[string]bool
	// offline holds, by system and then by node, the locks on failure domains.
	offline map[string]map[string]domainLock
	// inPlace holds the claims of holds and in-place rolls, and others those of the rest. Those are many and
	// seldom asked for, so replacing reads them from snap on demand.
	inPlace, others claims
	snap            *snapshot.Snapshot
}

type domainLock struct {
	domain string
	since  time.Time
}

// StoredLocks reads the locks of every unfinished roll. They are valid until the snapshot changes.
func StoredLocks(snap *snapshot.Snapshot) *Locks {
	l := &Locks{deleting: map[string]bool{}, offline: map[string]map[string]domainLock{}, inPlace: storedClaims(snap, true), snap: snap}
	for _, roll := range snap.Rolls() {
		if roll.Status.Phase.Finished() {
			continue
		}
		migration := roll.Status.Migration
		poolDeleting := migration != nil && (migration.Deletion != nil || migration.Removal != nil)
		for _, rep := range snap.ActiveReplacements(roll) {
			node, phase := state.NodeName(rep), rep.Status.Phase
			mayBeRemoved := (phase == v1alpha1.Drained && poolDeleting) || (phase == v1alpha1.Held && !roll.Spec.KeepsDisks())
			if phase == v1alpha1.Deleting || phase == v1alpha1.Cleaning || mayBeRemoved {
				l.TakeDeletion(node)
			}
			for _, membership := range rep.Status.Storage {
				if lock := membership.Offline; lock != nil && !phase.Finished() {
					l.TakeDomain(membership.Name, node, lock.Domain, lock.Since.Time)
				}
			}
		}
	}
	return l
}

// TakeDeletion records that the deletion of a node's machine may be sent.
func (l *Locks) TakeDeletion(node string) {
	if node != "" {
		l.deleting[node] = true
	}
}

// TakeDomain records that a node's copies in a system may go offline.
func (l *Locks) TakeDomain(system, node, domain string, since time.Time) {
	if l.offline[system] == nil {
		l.offline[system] = map[string]domainLock{}
	}
	l.offline[system][node] = domainLock{domain, since}
}

// Deleting reports whether the deletion of a node's machine may have been sent.
func (l *Locks) Deleting(node string) bool { return l.deleting[node] }

// Offline returns the nodes that hold a failure domain of a system, in order.
func (l *Locks) Offline(system string) []string { return slices.Sorted(maps.Keys(l.offline[system])) }

// Domain returns the failure domain that one of those nodes holds.
func (l *Locks) Domain(system, node string) string { return l.offline[system][node].domain }

// Stopping returns the nodes that hold a failure domain of any system, in order.
func (l *Locks) Stopping() []string {
	var nodes []string
	for _, locks := range l.offline {
		nodes = slices.AppendSeq(nodes, maps.Keys(locks))
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (l *Locks) holds(system, node string) bool {
	_, held := l.offline[system][node]
	return held
}
