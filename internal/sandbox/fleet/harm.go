package fleet

import (
	"fmt"
	"slices"
)

// A Witness is notified of deletions and power losses synchronously, one machine at a time, and is
// given the machine as it was before. It may read the fleet, but not change it.
type Witness interface {
	// MachineDoomed is called just before a machine's disks are destroyed.
	MachineDoomed(Machine)
	// MachineDied is called as a machine loses power or goes down for a reboot, with its disks intact.
	MachineDied(Machine)
}

// AddWitness notifies w of all deletions and power losses from now on.
func (f *Fleet) AddWitness(w Witness) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.witnesses = append(f.witnesses, w)
}

// Delete destroys a machine's disks at once, and the machine shortly after. Its kept disks survive,
// and are detached when it is gone. For a machine that is already being deleted, it returns ErrDeleted
// and records the repeat for the judge. An emulator must therefore pass on every delete that it
// receives.
func (f *Fleet) Delete(serial int) error { return f.delete(serial, false) }

// DeleteByFault is Delete on behalf of a fault. The judge does not blame the roller for its damage.
func (f *Fleet) DeleteByFault(serial int) error { return f.delete(serial, true) }

func (f *Fleet) delete(serial int, byFault bool) error {
	f.destroyMu.Lock()
	defer f.destroyMu.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.machine(serial)
	if err != nil {
		return err
	}
	if m.Leaving() {
		if !byFault {
			f.recordMachine(DeleteRepeated, m)
		}
		return fmt.Errorf("machine %s: %w", m.ID, ErrDeleted)
	}
	m.DeletedByFault = byFault
	f.notifyWitnesses(Witness.MachineDoomed, m)
	m.State = Deleting
	f.release(m, true, func(d Disk) bool { return !d.Kept })
	f.recordMachine(DeleteRequested, m)
	f.after(f.options.Deletion, func() {
		m.State = Deleted
		f.release(m, false, func(Disk) bool { return true })
		f.recordMachine(Gone, m)
	})
	return nil
}

// Kill cuts a running machine's power.
func (f *Fleet) Kill(serial int) error {
	return f.change(serial, Running, Died, func(m *Machine) {
		f.notifyWitnesses(Witness.MachineDied, m)
		m.State = Dead
	})
}

// Revive gives a dead machine its power back.
func (f *Fleet) Revive(serial int) error {
	return f.change(serial, Dead, Revived, (*Machine).startAgain)
}

// SetUnhealthy sets whether the cloud reports a running machine as unhealthy.
func (f *Fleet) SetUnhealthy(serial int, unhealthy bool) error {
	return f.change(serial, Running, HealthChanged, func(m *Machine) { m.Unhealthy = unhealthy })
}

func (f *Fleet) change(serial int, from State, kind EventKind, change func(*Machine)) error {
	f.destroyMu.Lock()
	defer f.destroyMu.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.machine(serial)
	if err != nil {
		return err
	}
	if m.State != from {
		return fmt.Errorf("the machine of node %s is %s, not %s", m.NodeName, m.State, from)
	}
	change(m)
	f.recordMachine(kind, m)
	return nil
}

// notifyWitnesses releases mu while it calls the witnesses, so that they can read the fleet. destroyMu
// stays held, so nothing else can delete or kill a machine.
func (f *Fleet) notifyWitnesses(notify func(Witness, Machine), m *Machine) {
	witnesses, before := slices.Clone(f.witnesses), m.clone()
	f.mu.Unlock()
	defer f.mu.Lock()
	for _, w := range witnesses {
		notify(w, before)
	}
}
