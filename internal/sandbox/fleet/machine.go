package fleet

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// State is where a machine is in its life.
type State string

// The states of a machine.
const (
	Provisioning State = "provisioning"
	Running      State = "running"
	// Failed machines never booted. They stay listed until deleted.
	Failed State = "failed"
	// Dead machines lost power. Their disks are intact, and they may revive.
	Dead State = "dead"
	// Rebooting machines are down, and come back by themselves. Clouds show them as running.
	Rebooting State = "rebooting"
	// Deleting machines have stopped, and their unkept disks are destroyed.
	Deleting State = "deleting"
	Deleted  State = "deleted"
)

// Reason says why a machine could not be provisioned.
type Reason string

// The reasons for which a cloud has no machine to give.
const (
	Quota    Reason = "quota"
	StockOut Reason = "stock-out"
)

// Identity is what a cloud calls a machine, and what it puts on its Node.
type Identity struct {
	ID          string
	ProviderID  string
	NodeName    string
	Labels      map[string]string
	Annotations map[string]string
}

// Machine is one virtual machine.
type Machine struct {
	// Serial counts from 1 and is never reused. Ids and node names may be.
	Serial int
	// Slot is the number to build node names from. It equals Serial, unless
	// the reuse-names fault gave the machine a deleted one's slot.
	Slot int
	// Identity's labels include the pool's.
	Identity
	Taints   []Taint
	Pool     string
	Zone     string
	Template Template
	// Address follows Slot.
	Address netip.Addr
	// Disks are the data disks that are attached.
	Disks []Disk

	State  State
	Reason Reason // why it failed
	// Seeded machines were there from the start.
	Seeded bool
	// NeverJoins is set on a machine that boots but registers no Node.
	NeverJoins bool
	// Unhealthy is what the cloud reports. The Node may still be Ready.
	Unhealthy bool
	// DeletedByFault is set when someone other than the roller deleted it.
	DeletedByFault bool

	// Boots counts how often it has started again, after a reboot or a power loss.
	Boots int
	// RebootedBy is set from the start of a reboot until the machine runs again.
	RebootedBy Requester
	// RebootRequired stands for the file /var/run/reboot-required, which a boot removes.
	RebootRequired bool
	// StaysDown is set on a machine that will not come back from a reboot.
	StaysDown bool

	RequestedAt, BootedAt time.Time
}

// Leaving reports whether the machine is being deleted or is gone.
func (m Machine) Leaving() bool { return m.State == Deleting || m.State == Deleted }

func (m Machine) clone() Machine {
	m.Labels, m.Annotations, m.Taints = maps.Clone(m.Labels), maps.Clone(m.Annotations), slices.Clone(m.Taints)
	m.Disks = slices.Clone(m.Disks)
	return m
}

// Machines returns every machine that there has ever been, by serial.
func (f *Fleet) Machines() []Machine {
	return f.where(func(*Machine) bool { return true })
}

// Members returns the machines of a pool that are not leaving, by serial.
func (f *Fleet) Members(pool string) []Machine {
	return f.where(func(m *Machine) bool { return m.Pool == pool && !m.Leaving() })
}

// Machine returns the machine with that serial.
func (f *Fleet) Machine(serial int) (Machine, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.machine(serial)
	if err != nil {
		return Machine{}, false
	}
	return m.clone(), true
}

// ByID returns the newest machine with that id, even if it is deleted.
func (f *Fleet) ByID(id string) (Machine, bool) {
	return last(f.where(func(m *Machine) bool { return m.ID == id }))
}

// ByNode returns the newest machine with that node name, even if it is deleted.
func (f *Fleet) ByNode(name string) (Machine, bool) {
	return last(f.where(func(m *Machine) bool { return m.NodeName == name }))
}

func (f *Fleet) where(match func(*Machine) bool) []Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found []Machine
	for _, m := range f.machines {
		if match(m) {
			found = append(found, m.clone())
		}
	}
	return found
}

func (f *Fleet) machine(serial int) (*Machine, error) {
	if serial < 1 || serial > len(f.machines) {
		return nil, fmt.Errorf("machine %d: %w", serial, ErrNotFound)
	}
	return f.machines[serial-1], nil
}

func last(machines []Machine) (Machine, bool) {
	if len(machines) == 0 {
		return Machine{}, false
	}
	return machines[len(machines)-1], true
}
