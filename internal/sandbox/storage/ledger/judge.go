package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replank/replank/internal/sandbox/fleet"
)

// MachineDoomed destroys a machine's copies. Unless a fault deleted it, every volume that relied on the
// machine must be fully replicated without it. A volume relies on a dead machine until its copy there
// has been rebuilt elsewhere.
func (l *Ledger) MachineDoomed(m fleet.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.destroyed[m.Serial] = true
	charged := !m.DeletedByFault
	if charged {
		l.lostCopy.Count++
		l.takeOffline(m, "deleting", true)
	}
	for _, name := range slices.Sorted(maps.Keys(l.volumes)) {
		v := l.volumes[name]
		relied, held := v.destroy(m.Serial)
		if left := l.machinesServing(v, m.Serial); charged && relied && left < v.want {
			l.lostCopy.Violations = append(l.lostCopy.Violations, fmt.Sprintf(
				"deleting %s left volume %s with %d of %d copies", m.NodeName, name, left, v.want))
		}
		if charged && held {
			l.checkLastCopy(name, v, "its last copy was on "+m.NodeName)
		}
		if relied || held {
			l.updateRedundancy(v)
		}
	}
}

// TakeOffline records that the roll stopped the storage on a machine. Its copies count as offline until
// Restore is called, or until their volumes are fully replicated again.
func (l *Ledger) TakeOffline(m fleet.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.destroyed[m.Serial] {
		l.takeOffline(m, "stopping the storage on", true)
	}
}

func (l *Ledger) takeOffline(m fleet.Machine, action string, byRoll bool) {
	l.oneDomain.Count++
	took := false
	zones := map[string]bool{}
	for _, v := range l.volumes {
		for _, c := range v.copies {
			if c.serial == m.Serial && l.serves(c) {
				c.offline, c.stoppedByRoll, c.boots = true, byRoll, m.Boots
				l.updateRedundancy(v)
				took = took || !c.replaced
			}
		}
		for _, c := range v.copies {
			if c.offline && !c.replaced {
				zones[c.zone] = true
			}
		}
	}
	if took && len(zones) > 1 {
		l.oneDomain.Violations = append(l.oneDomain.Violations, fmt.Sprintf(
			"%s %s left copies offline in %d zones at once: %s",
			action, m.NodeName, len(zones), strings.Join(slices.Sorted(maps.Keys(zones)), ", ")))
	}
}

// Miscounts describes each volume that has more or fewer complete copies in service than it declared. It
// allows fewer once a fault has killed or deleted a machine, because the roll may not be the cause.
func (l *Ledger) Miscounts(system string) (found []string) {
	harmed := slices.ContainsFunc(l.fleet.Machines(), func(m fleet.Machine) bool { return m.DeletedByFault || m.State == fleet.Dead })
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(l.volumes)) {
		v := l.volumes[name]
		if n := l.machinesServing(v, 0); n > v.want || (n < v.want && !harmed) {
			found = append(found, fmt.Sprintf("%s volume %s has %d replicas, and declared %d", system, name, n, v.want))
		}
	}
	return found
}

// destroy marks the copies on a machine as missing. It reports whether the volume still relied on that
// machine, and whether it had a complete copy there.
func (v *volume) destroy(serial int) (relied, held bool) {
	for _, c := range v.copies {
		if c.serial == serial {
			relied, held = relied || !c.replaced, held || !c.missing
			c.missing = true
		}
	}
	return relied, held
}

func (l *Ledger) checkLastCopy(name string, v *volume, cause string) {
	for _, c := range v.copies {
		if !c.missing {
			return
		}
	}
	l.lostData.Violations = append(l.lostData.Violations, fmt.Sprintf("volume %s was lost outright: %s", name, cause))
}
