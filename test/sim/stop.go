package sim

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
)

// A stop is an in-place roll's work on one machine, from its first step on.
type stop struct {
	roll *roll
	// machine is the one that has the node's name now, and first the one that the work began on.
	machine, first *machine
	// name is that of its NodeReplacement, and nodeUID that of the Node that it began with.
	name             string
	nodeUID          types.UID
	beganAt, endedAt time.Time

	// runs counts the times that the action began, and answered the failures that a person
	// answered with a resume.
	runs, answered int
	// traceless counts the runs whose pods were gone before any leader had stored that it saw them.
	traceless int
	// worked means that the action has done its work, and failed that a step has failed.
	worked, failed bool
	// spoiled means that a fault kept the action from its work, and that nobody has resumed the roll since.
	spoiled bool

	// heldAt is when the hold first said that its node is safe to touch. confirmedAt is the last
	// decision that said so, or let that stand.
	heldAt, confirmedAt time.Time
}

func (r *roll) inPlace() bool { return r != nil && r.object.Spec.InPlace != nil }

// removes reports whether the roll is a hold whose node may lose its disks.
func (r *roll) removes() bool {
	return r.inPlace() && r.object.Spec.InPlace.Hold != nil && r.object.Spec.InPlace.Hold.Remove
}

// keepsDisks reports whether the roll's nodes only stop, and return with their data.
func (r *roll) keepsDisks() bool { return r.inPlace() && !r.removes() }

// idOf returns what the roll calls a machine. In place, that is the name of its Node.
func (r *roll) idOf(m *machine) string {
	if r.inPlace() {
		return m.name
	}
	return m.id
}

func (r *roll) stopOf(rep *v1alpha1.NodeReplacement) *stop {
	for _, s := range slices.Backward(r.stops) {
		if s.name == rep.Name {
			return s
		}
	}
	return nil
}

func (s *stop) replacement() *v1alpha1.NodeReplacement {
	all := s.roll.replacements
	return all[slices.IndexFunc(all, func(rep *v1alpha1.NodeReplacement) bool { return rep.Name == s.name })]
}

func (s *stop) phase() v1alpha1.ReplacementPhase { return s.replacement().Status.Phase }

// active reports whether the stop, which may be nil, has not ended.
func (s *stop) active() bool {
	if s == nil || s.roll.finished() || s.phase().Finished() {
		return false
	}
	return s.phase() == v1alpha1.Maintaining || s.phase() == v1alpha1.Held || !s.roll.abortsUnrecorded()
}

// cleans reports whether the stop, which may be nil, is a released hold that is clearing up after its Node. It does so
// whether or not the roll's own status can record the release.
func (s *stop) cleans() bool { return s != nil && !s.roll.finished() && s.phase() == v1alpha1.Cleaning }

// claims reports whether the stop keeps other rolls off its machine. One that is being undone, and whose Node
// is gone, has nothing left there.
func (s *stop) claims() bool {
	return s.active() && (s.phase() != v1alpha1.Undoing || s.machine.node != nil)
}

// handedOver reports whether the node is in the hands of its action or its holder.
func (s *stop) handedOver() bool {
	return s.active() && (s.phase() == v1alpha1.Maintaining || s.phase() == v1alpha1.Held)
}

// givenUp reports whether a person has aborted the roll, or skipped the node.
func (s *stop) givenUp() bool {
	return !s.roll.abortedAt.IsZero() || !s.roll.skippedAt[s.machine.name].IsZero()
}

// roll returns the roll that answers for what replank does to the machine. It may be nil.
func (m *machine) roll() *roll {
	s, replacing := m.stop, m.pool.roll
	if s == nil || s.roll.finished() {
		return replacing
	}
	if !s.claims() && replacing != nil && replacing.replacementOf(m) != nil && replacing.replacementOf(m).Status.Phase != v1alpha1.Pending {
		return replacing
	}
	return s.roll
}

// machineCalled returns the machine that an in-place roll means by a node's name: the one that
// it has stopped, or else the last to have had the name.
func (w *world) machineCalled(name string) (called *machine) {
	for _, m := range w.machines {
		if m.name == name {
			if called = m; m.stop.active() {
				break
			}
		}
	}
	return called
}

// selects reports whether a machine is among the nodes that an in-place roll's limits count.
func (r *roll) selects(m *machine) bool {
	spec := r.object.Spec.InPlace
	label, value, narrowed := strings.Cut(spec.Selector, "=")
	return m.name != "" && (!narrowed || m.nodeLabels()[label] == value) && (len(spec.Nodes) == 0 || slices.Contains(spec.Nodes, m.name))
}

// wantedInPlace reports whether an unfinished in-place roll has the machine as a target, and so
// may have marked it.
func (w *world) wantedInPlace(m *machine) bool {
	return slices.ContainsFunc(w.rolls, func(r *roll) bool { return r.inPlace() && !r.finished() && r.replacementOf(m) != nil })
}

// takenSince reports whether another roll, under limits of its own, decided to cordon the machine no
// earlier than the given decision of this one.
func (m *machine) takenSince(r *roll, decided time.Time) bool {
	return m.takenBy != nil && m.takenBy != r && !m.takenAt.Before(decided)
}

// inheritStop passes a stop on to a new machine that takes its node's name. A hold or an in-place
// roll knows no machines, and has the name until it ends.
func (w *world) inheritStop(m *machine) {
	if old := w.machineCalled(m.name); old != m && old.stop.active() {
		m.stop, old.stop = old.stop, nil
		m.stop.machine = m
	}
}
