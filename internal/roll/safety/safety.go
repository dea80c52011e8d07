// Package safety decides, from the snapshot and the locks that are held, whether nodes may go
// offline or be removed. It changes nothing, and has no code for any one cloud or storage
// system. Its files are named after the guarantees in docs/guarantees.md that they keep.
//
// Each check returns nil for yes, and otherwise a wait that says why not. Every drain
// passes MayStop, and every deletion passes MayRemove, MayDeletePool or MayForget. An
// abort, a consent or a dead node changes the terms of the question, but it is always asked.
package safety

import (
	"time"

	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// A Checker answers for one snapshot at one moment.
type Checker struct {
	snap  *snapshot.Snapshot
	locks *Locks
	now   time.Time
	// degraded caches the result of each scan of a system's volumes.
	degraded map[scan][]*storage.Volume
}

// New returns a Checker. Its answers also count the locks that the caller takes later.
func New(snap *snapshot.Snapshot, locks *Locks, now time.Time) *Checker {
	return &Checker{snap: snap, locks: locks, now: now, degraded: map[scan][]*storage.Volume{}}
}

// Systems returns the storage clusters that the candidate is a member of.
func (c *Checker) Systems(m Candidate) []*snapshot.System {
	// If another machine's Node has taken the name, storage's reports are about that machine.
	if m.Node == nil && c.snap.Node(m.Name) != nil {
		return nil
	}
	var systems []*snapshot.System
	for _, system := range c.snap.Storage().Systems {
		if member, is := system.Members[m.Name]; is && !m.reusesNameOf(member) && !system.DeclaredRemote(m.RemoteStorage) && (!system.ControlPlane || !m.DrainedByOther) {
			systems = append(systems, system)
		}
	}
	return systems
}

// reusesNameOf reports whether a member under the candidate's name is really an earlier
// machine, whose disks are released and have not been sent to the candidate.
func (m Candidate) reusesNameOf(member storage.Member) bool {
	return m.Machine != nil && member.NeedsHandover && member.DisksReleased && member.Refusal == nil && member.MarkedMachine != "" && member.MarkedMachine != m.Machine.ID
}
