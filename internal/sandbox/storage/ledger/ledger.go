// Package ledger records where each copy of each volume really is, whatever a storage system's API
// objects say. It checks the guarantees No lost copy and One domain against that record.
package ledger

import (
	"maps"
	"slices"
	"sync"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// A Ledger holds the copies of all volumes. It is a fleet.Witness, and safe for concurrent use.
type Ledger struct {
	fleet *fleet.Fleet

	mu        sync.Mutex
	volumes   map[string]*volume
	destroyed map[int]bool // by serial; the fleet shows a deletion only after calling its witnesses
	lostCopy  verdict.Check
	lostData  verdict.Check
	oneDomain verdict.Check
	serving   verdict.Check
	rebuilds  []rebuild
	made      int
}

type volume struct {
	want   int
	copies map[string]*replica
}

// A replica is a complete copy, or one that is missing. A missing copy stays in the ledger until the
// volume is fully replicated again, so that removing a copy does not make its machine safe to delete.
type replica struct {
	serial  int
	zone    string
	missing bool
	// offline is set while the roll or a reboot has taken the copy out of service. stoppedByRoll is false
	// for a person's reboot, and boots is the machine's count at that time.
	offline, stoppedByRoll bool
	boots                  int
	// replaced is set if the volume became fully replicated while this copy was not serving.
	replaced bool
}

// New returns an empty ledger of copies on the machines of f.
func New(f *fleet.Fleet) *Ledger {
	return &Ledger{
		fleet:     f,
		volumes:   map[string]*volume{},
		destroyed: map[int]bool{},
		lostCopy: verdict.Check{
			Guarantee: verdict.NoLostCopy, Name: "redundancy",
			What: "machine deletions for volumes left short of copies",
		},
		lostData: verdict.Check{
			Guarantee: verdict.NoLostCopy, Name: "lost-volumes",
			What: "volumes for the loss of their last copy",
		},
		oneDomain: verdict.Check{
			Guarantee: verdict.OneDomain, Name: "offline-zones",
			What: "storage shutdowns for copies offline in a second zone",
		},
		serving: verdict.Check{
			Guarantee: verdict.OneDomain, Name: "serving-copy",
			What: "reboots for volumes left with no copy in service",
		},
	}
}

// Declare starts the record of a volume that should have want copies, each on
// a machine of its own. Declaring it again changes nothing.
func (l *Ledger) Declare(name string, want int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.volumes[name] == nil {
		l.volumes[name] = &volume{want: want, copies: map[string]*replica{}}
		l.lostData.Count++
	}
}

// Forget ends the record of a volume that its owner deleted.
func (l *Ledger) Forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.volumes, name)
}

// Add records that a complete copy of a declared volume is on a machine. Call
// it before any API object says so. id names the copy within the volume.
func (l *Ledger) Add(name, id string, on fleet.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if v := l.volumes[name]; v != nil && !l.destroyed[on.Serial] {
		l.noteRebuild(name, v, on)
		if old := v.copies[id]; old == nil || old.missing {
			l.made++
		}
		v.copies[id] = &replica{serial: on.Serial, zone: on.Zone}
		l.updateRedundancy(v)
	}
}

// Holds reports whether a copy exists and has all of its volume's data.
func (l *Ledger) Holds(name, id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := l.volumes[name]
	return v != nil && v.copies[id] != nil && !v.copies[id].missing
}

// Drop records that a copy was removed, or has missed writes.
func (l *Ledger) Drop(name, id string) {
	l.Retain(func(volume, other string) bool { return volume != name || other != id })
}

// Retain drops every copy that fails keep, which must not call the ledger.
func (l *Ledger) Retain(keep func(volume, id string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, v := range l.volumes {
		dropped := false
		for id, c := range v.copies {
			if !c.missing && !keep(name, id) {
				c.missing, dropped = true, true
			}
		}
		if dropped {
			l.checkLastCopy(name, v, "its last copy was removed")
			l.updateRedundancy(v)
		}
	}
}

// Restore records that a machine's storage is in service again, after
// TakeOffline, a reboot or a death.
func (l *Ledger) Restore(on fleet.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, v := range l.volumes {
		for _, c := range v.copies {
			if c.serial == on.Serial && !c.missing {
				c.offline, c.replaced = false, false
				l.updateRedundancy(v)
			}
		}
	}
}

// Checks returns the verdict so far.
func (l *Ledger) Checks() []verdict.Check {
	l.mu.Lock()
	defer l.mu.Unlock()
	checks := append([]verdict.Check{l.lostCopy, l.lostData, l.oneDomain}, l.rebootChecks()...)
	for i := range checks {
		checks[i].Violations = slices.Clone(checks[i].Violations)
	}
	return checks
}

// Copies counts the copies that have been made, and those that the volumes want.
func (l *Ledger) Copies() verdict.Copies {
	l.mu.Lock()
	defer l.mu.Unlock()
	copies := verdict.Copies{Made: l.made}
	for _, v := range l.volumes {
		copies.Wanted += v.want
	}
	return copies
}

// updateRedundancy forgets a volume's missing copies, and marks its offline ones as replaced, once the
// volume is fully replicated.
func (l *Ledger) updateRedundancy(v *volume) {
	if l.machinesServing(v, 0) < v.want {
		return
	}
	maps.DeleteFunc(v.copies, func(_ string, c *replica) bool { return c.missing })
	for _, c := range v.copies {
		c.replaced = !l.serves(c)
	}
}

// machinesServing counts the machines that serve a copy of v, other than the one with the serial except.
func (l *Ledger) machinesServing(v *volume, except int) int {
	serials := map[int]bool{}
	for _, c := range v.copies {
		if c.serial != except && l.serves(c) {
			serials[c.serial] = true
		}
	}
	return len(serials)
}

func (l *Ledger) serves(c *replica) bool {
	if c.missing || c.offline {
		return false
	}
	m, _ := l.fleet.Machine(c.serial)
	return m.State == fleet.Running
}
