package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// A rebuild is a copy that was made on one machine while the copy on another was stopped.
type rebuild struct {
	volume, onto string
	stopped      int
	// boots is that of the stopped machine, at the time of its stop.
	boots int
}

// MachineDied takes a rebooting machine's copies offline, whoever asked for the reboot. For any other power
// loss it does nothing: the disks are intact, and the fleet already shows them as unreachable.
func (l *Ledger) MachineDied(m fleet.Machine) {
	if !m.InReboot() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serving.Count++
	l.takeOffline(m, "rebooting", m.RebootedBy.Kind != fleet.ByPerson)
	for _, name := range slices.Sorted(maps.Keys(l.volumes)) {
		// A volume of one copy cannot outlast any reboot.
		if v := l.volumes[name]; v.want > 1 && v.reliesOn(m.Serial) && l.machinesServing(v, m.Serial) == 0 {
			l.serving.Violations = append(l.serving.Violations, fmt.Sprintf("rebooting %s left volume %s with no copy in service", m.NodeName, name))
		}
	}
}

func (v *volume) reliesOn(serial int) bool {
	for _, c := range v.copies {
		if c.serial == serial && !c.replaced {
			return true
		}
	}
	return false
}

// noteRebuild is called before a copy is added.
func (l *Ledger) noteRebuild(name string, v *volume, onto fleet.Machine) {
	if v.reliesOn(onto.Serial) {
		return
	}
	for _, c := range v.copies {
		if c.offline && !c.replaced && c.stoppedByRoll {
			l.rebuilds = append(l.rebuilds, rebuild{volume: name, onto: onto.NodeName, stopped: c.serial, boots: c.boots})
			return
		}
	}
}

// rebootChecks returns nothing if no machine was rebooted. A rebuild was needless if the stop ended in a
// reboot from which the machine came back.
func (l *Ledger) rebootChecks() []verdict.Check {
	if l.serving.Count == 0 {
		return nil
	}
	rebuilt := verdict.Check{
		Guarantee: verdict.NoResidue, Name: "no-rebuild", What: "reboots for copies rebuilt elsewhere meanwhile", Count: l.serving.Count,
	}
	history := l.fleet.History()
	for _, r := range l.rebuilds {
		stop := func(kind fleet.EventKind) bool {
			return slices.ContainsFunc(history, func(e fleet.Event) bool {
				return e.Kind == kind && e.Machine.Serial == r.stopped && e.Machine.Boots == r.boots && e.Machine.InReboot()
			})
		}
		if m, _ := l.fleet.Machine(r.stopped); stop(fleet.Died) && !stop(fleet.StayedDown) {
			rebuilt.Violations = append(rebuilt.Violations, fmt.Sprintf(
				"volume %s was rebuilt on %s, although %s was only stopped for a reboot", r.volume, r.onto, m.NodeName))
		}
	}
	return []verdict.Check{l.serving, rebuilt}
}
