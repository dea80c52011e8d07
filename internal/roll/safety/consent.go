package safety

import (
	"slices"

	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// A Loss is one thing that a person can consent to. It is stored and shown as it is.
type Loss string

// VolumeLoss is the loss of a volume's copies on one machine, even if they are its last.
func VolumeLoss(system *snapshot.System, v *storage.Volume) Loss {
	return Loss(system.Name + ": " + v.Name)
}

// CopyLoss is the loss of one copy of a volume that keeps a healthy copy elsewhere.
func CopyLoss(system *snapshot.System, v *storage.Volume) Loss {
	return VolumeLoss(system, v) + " (one copy only)"
}

// ServiceLoss is a volume's outage while one node is offline. It gives up no copy.
func ServiceLoss(system *snapshot.System, v *storage.Volume) Loss {
	return VolumeLoss(system, v) + " (an outage only)"
}

// LossOn returns what a volume would lose if the node's machine were deleted now.
func (c *Checker) LossOn(system *snapshot.System, v *storage.Volume, node string) Loss {
	if online, _ := c.Copies(v, node); online > 0 {
		return CopyLoss(system, v)
	}
	return VolumeLoss(system, v)
}

// Covers reports whether a consent to this loss is also one to the other.
func (l Loss) Covers(other Loss) bool {
	return l == other || l+" (one copy only)" == other
}

// UnjudgedLoss is the loss of everything that a system keeps on a node. It applies when the
// driver refuses the node, because it cannot tell how to remove it safely.
func UnjudgedLoss(system *snapshot.System, node string) Loss {
	return Loss(system.Name + ": " + system.Members[node].Refusal.Message)
}

// GivesUp reports whether the volume's copies on the candidate may be lost.
func (m Candidate) GivesUp(system *snapshot.System, v *storage.Volume) bool {
	return len(m.Accepted) > 0 && (slices.Contains(m.Accepted, CopyLoss(system, v)) || slices.Contains(m.Accepted, VolumeLoss(system, v)))
}

// GivesUpAny reports whether a loss in the system is accepted. The system's own
// verdict on the node is then of no use, since it would object to that very loss.
func (m Candidate) GivesUpAny(system *snapshot.System) bool {
	return m.Unjudged(system) || slices.ContainsFunc(system.VolumesOn(m.Name), func(v *storage.Volume) bool { return m.GivesUp(system, v) })
}

// Unjudged reports whether the user has accepted the UnjudgedLoss of the candidate.
func (m Candidate) Unjudged(system *snapshot.System) bool {
	return system.Members[m.Name].Refusal != nil && slices.Contains(m.Accepted, UnjudgedLoss(system, m.Name))
}

// interruptsAny reports whether some volume of the system may stop serving.
func (m Candidate) interruptsAny(system *snapshot.System) bool {
	if m.InPlace {
		return m.acceptsOutageIn(system)
	}
	return len(m.Accepted) > 0 && slices.ContainsFunc(system.VolumesOn(m.Name), func(v *storage.Volume) bool { return m.interrupts(system, v) })
}

func (m Candidate) interrupts(system *snapshot.System, v *storage.Volume) bool {
	return m.GivesUp(system, v) || (len(m.Accepted) > 0 && slices.Contains(m.Accepted, ServiceLoss(system, v)))
}
