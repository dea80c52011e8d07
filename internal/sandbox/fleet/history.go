package fleet

import (
	"slices"
	"time"
)

// EventKind says what happened.
type EventKind string

// What happens to machines.
const (
	Created            EventKind = "created"
	Booted             EventKind = "booted"
	ProvisioningFailed EventKind = "provisioning-failed"
	Died               EventKind = "died"
	Revived            EventKind = "revived"
	StayedDown         EventKind = "stayed-down"
	RebootDue          EventKind = "reboot-due"
	Upgraded           EventKind = "upgraded"
	HealthChanged      EventKind = "health-changed"
	Retainted          EventKind = "retainted"
	DisksChanged       EventKind = "disks-changed"
	DeleteRequested    EventKind = "delete-requested"
	DeleteRepeated     EventKind = "delete-repeated"
	Gone               EventKind = "gone"
)

// What happens to pools and to the fleet. These events have no machine.
const (
	PoolCreated   EventKind = "pool-created"
	PoolChanged   EventKind = "pool-changed"
	PoolDeleted   EventKind = "pool-deleted"
	FaultsChanged EventKind = "faults-changed"
)

// Event is one change to the fleet. Its maps are shared: do not change them.
type Event struct {
	At   time.Time
	Kind EventKind
	Pool string
	// Machine is the machine just after the change.
	Machine Machine
}

// History returns every event so far, in order.
func (f *Fleet) History() []Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.history)
}

// MachinesAt returns what Machines would have returned at an earlier time.
// Seeded machines have always been there.
func (f *Fleet) MachinesAt(at time.Time) []Machine {
	var machines []Machine
	for _, e := range f.History() {
		m := e.Machine
		seeding := m.Seeded && (e.Kind == Created || e.Kind == Booted)
		if m.Serial == 0 || e.At.After(at) && !seeding {
			continue
		}
		if i := slices.IndexFunc(machines, func(o Machine) bool { return o.Serial == m.Serial }); i >= 0 {
			machines[i] = m.clone()
		} else {
			machines = append(machines, m.clone())
		}
	}
	return machines
}

// Subscribe calls handle with every event, past and future, in order, until
// the fleet is closed. It does so from a goroutine of its own with no lock
// held, so handle may call the fleet, and a slow one delays nobody else.
func (f *Fleet) Subscribe(handle func(Event)) {
	go func() {
		for next := 0; ; {
			f.mu.Lock()
			events, changed := f.history[next:], f.changed
			f.mu.Unlock()
			for _, e := range events {
				handle(e)
			}
			next += len(events)
			select {
			case <-changed:
			case <-f.closed:
				return
			}
		}
	}()
}

func (f *Fleet) recordMachine(kind EventKind, m *Machine) {
	f.record(Event{Kind: kind, Pool: m.Pool, Machine: m.clone()})
}

func (f *Fleet) record(e Event) {
	e.At = time.Now()
	f.history = append(f.history, e)
	close(f.changed)
	f.changed = make(chan struct{})
}
