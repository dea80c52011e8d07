package fleet

import (
	"fmt"
	"time"
)

// RequesterKind says how a reboot was asked for.
type RequesterKind string

// The ways in which a machine is rebooted. Only the first two are a roller's.
const (
	ByPod     RequesterKind = "pod"
	ByCommand RequesterKind = "command"
	ByPerson  RequesterKind = "person"
)

// Requester is who asked for a reboot.
type Requester struct {
	Kind RequesterKind
	// Roll names the roll, if the caller knows it.
	Roll string
}

// InReboot reports whether the machine is going down for a reboot, or has yet to come back from one.
func (m Machine) InReboot() bool { return m.RebootedBy.Kind != "" }

// BootID is what an emulated kubelet reports. No two boots of any machines share one.
func (m Machine) BootID() string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", m.Serial, m.Boots) }

// Reboot takes a running machine down at once, and brings it back after Options.Boot with the same disks.
// Witnesses and subscribers see it die and revive.
func (f *Fleet) Reboot(serial int, by Requester) error {
	return f.change(serial, Running, Died, func(m *Machine) {
		m.RebootedBy = by
		f.notifyWitnesses(Witness.MachineDied, m)
		m.State = Rebooting
		time.AfterFunc(f.options.Boot, func() { f.endReboot(m) })
	})
}

func (f *Fleet) endReboot(m *Machine) {
	f.destroyMu.Lock()
	defer f.destroyMu.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case m.State != Rebooting: // it was deleted meanwhile
	case m.StaysDown:
		m.State = Dead
		f.recordMachine(StayedDown, m)
	default:
		m.startAgain()
		f.recordMachine(Revived, m)
	}
}

func (m *Machine) startAgain() {
	m.State, m.RebootedBy, m.RebootRequired, m.StaysDown = Running, Requester{}, false, false
	m.Boots++
}

// RequireReboot puts the file /var/run/reboot-required on a running machine.
func (f *Fleet) RequireReboot(serial int) error {
	return f.change(serial, Running, RebootDue, func(m *Machine) { m.RebootRequired = true })
}

// SetStaysDown sets whether a machine fails to come back from a reboot, be that under way or its next one.
func (f *Fleet) SetStaysDown(serial int, down bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.machine(serial)
	if err == nil {
		m.StaysDown = down
	}
	return err
}

// Upgrade gives a running machine's kubelet another version, without a reboot.
func (f *Fleet) Upgrade(serial int, version string) error {
	return f.change(serial, Running, Upgraded, func(m *Machine) { m.Template.Version = version })
}
