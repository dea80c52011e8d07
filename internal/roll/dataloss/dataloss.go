// Package dataloss keeps a consent to lose data as narrow as what the user was shown.
//
// Each entry of a roll's acceptDataLoss is bound once, to one machine and to the losses
// that could not be avoided on it at that moment. When the machine goes, the entry covers
// only those of them that still cannot be avoided. A roll that keeps its disks binds the entries of
// acceptOutage in the same way, and its only losses are outages.
package dataloss

import (
	"path"
	"slices"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/storage"
)

// Consents binds and looks up the consents of one roll.
type Consents struct {
	Roll   *state.Roll
	Safety *safety.Checker
	Room   *room.Tracker
}

// AtRisk lists what cannot be saved if the machine goes. successorComing means that a new
// node will bring room before the copies move.
func (c Consents) AtRisk(m safety.Candidate, successorComing bool) []safety.Loss {
	if m.InPlace {
		return c.outages(m)
	}
	var losses []safety.Loss
	for _, orphan := range c.Safety.Orphans(m) {
		if !orphan.Rebuilds {
			losses = append(losses, orphan.Loss)
		}
	}
	for _, system := range c.Safety.Systems(m) {
		losses = append(losses, c.atRiskIn(system, m, successorComing)...)
	}
	slices.Sort(losses)
	return slices.Compact(losses)
}

func (c Consents) outages(m safety.Candidate) (losses []safety.Loss) {
	for _, system := range c.Safety.Systems(m) {
		for _, v := range safety.Outages(system, m.Name) {
			losses = append(losses, safety.ServiceLoss(system, v))
		}
	}
	slices.Sort(losses)
	return losses
}

func (c Consents) atRiskIn(system *snapshot.System, m safety.Candidate, successorComing bool) (losses []safety.Loss) {
	refused, dead := system.Members[m.Name].Refusal != nil, c.Safety.Dead(m)
	if refused {
		losses = append(losses, safety.UnjudgedLoss(system, m.Name))
	}
	var noRoom []*storage.Volume
	if !successorComing {
		noRoom = c.Room.WithoutRoom(system, m.Name)
	}
	for _, v := range system.VolumesOn(m.Name) {
		online, kept := c.Safety.Copies(v, "")
		unreadable := online+kept == 0 || (dead && online < v.Quorum)
		if refused || unreadable || safety.Has(v, m.Name, storage.Stranded) || slices.Contains(noRoom, v) {
			losses = append(losses, c.Safety.LossOn(system, v, m.Name))
		} else if _, lost := QuorumWithout(v, m.Name); lost {
			losses = append(losses, safety.ServiceLoss(system, v))
		}
	}
	if !dead {
		return losses
	}
	// A system may no longer list the copies on a dead node, so any degraded volume that
	// cannot be rebuilt is at risk too.
	for _, v := range c.Safety.Degraded(system) {
		if v.Stuck != "" || (!successorComing && !c.Room.Rebuildable(system, v, m.Name)) {
			losses = append(losses, c.Safety.LossOn(system, v, m.Name))
		}
	}
	return losses
}

// QuorumWithout counts the copies that a healthy volume keeps online while the node is
// stopped, and reports whether those are too few to serve.
func QuorumWithout(v *storage.Volume, node string) (left int, lost bool) {
	stopping := 0
	for _, c := range v.Copies {
		if c.Node == node && c.Fate != storage.Moved {
			stopping++
		}
	}
	left = max(v.Want, len(v.Copies)) - stopping
	return left, stopping > 0 && left < v.Quorum
}

// Accepted returns the losses that the user has accepted for a machine, and that still
// cannot be avoided.
func (c Consents) Accepted(machine string, m safety.Candidate, successorComing bool) []safety.Loss {
	shown := Shown(c.Roll, machine)
	if len(shown) == 0 {
		return nil
	}
	return slices.DeleteFunc(c.AtRisk(m, successorComing), func(l safety.Loss) bool { return !Covered(l, shown) })
}

// Bind binds the unbound entries that name a machine. An entry of the form NAME@CODE is bound
// only while the losses at risk are exactly those that the code was printed for. A bare name
// is bound to those of the losses at risk for which seen is true.
func (c Consents) Bind(machine string, m safety.Candidate, successorComing bool, seen func(safety.Loss) bool) {
	for _, entry := range c.Roll.Spec.NodeConsents() {
		name, code, coded := strings.Cut(entry, "@")
		if (name != machine && (name == "" || name != m.Name)) || isBound(c.Roll, entry) {
			continue
		}
		losses := c.AtRisk(m, successorComing)
		if !coded {
			losses = slices.DeleteFunc(losses, func(l safety.Loss) bool { return !seen(l) })
		} else if code != codeOf(machine, losses) {
			continue
		}
		c.Roll.Next.AcceptedLosses = append(c.Roll.Next.AcceptedLosses, v1alpha1.AcceptedLoss{Entry: entry, Machine: machine, Losses: Names(losses)})
	}
}

// VoidUnbound binds to nothing the bare names that match no target as the roll starts.
// Otherwise they could later cover a new machine that reuses the name.
func VoidUnbound(roll *state.Roll) {
	for _, entry := range roll.Spec.NodeConsents() {
		if !isBound(roll, entry) && !strings.Contains(entry, "@") {
			roll.Next.AcceptedLosses = append(roll.Next.AcceptedLosses, v1alpha1.AcceptedLoss{Entry: entry})
		}
	}
}

// Bindings returns what the entries of acceptDataLoss are bound to so far.
func Bindings(roll *state.Roll) []v1alpha1.AcceptedLoss {
	entries := roll.Spec.NodeConsents()
	if len(entries) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(roll.Spec.AcceptedLosses, roll.Next.AcceptedLosses), func(b v1alpha1.AcceptedLoss) bool {
		return !slices.Contains(entries, b.Entry)
	})
}

// AnyUnbound reports whether an entry of acceptDataLoss is not bound yet.
func AnyUnbound(roll *state.Roll) bool {
	return slices.ContainsFunc(roll.Spec.NodeConsents(), func(entry string) bool { return !isBound(roll, entry) })
}

func isBound(roll *state.Roll, entry string) bool {
	return slices.ContainsFunc(Bindings(roll), func(b v1alpha1.AcceptedLoss) bool { return b.Entry == entry })
}

// Shown returns the losses that the user was shown for a machine, and accepted.
func Shown(roll *state.Roll, machine string) (losses []string) {
	for _, b := range Bindings(roll) {
		if b.Machine == machine {
			losses = append(losses, b.Losses...)
		}
	}
	return losses
}

// Covered reports whether a consent to the shown losses includes this one.
func Covered(loss safety.Loss, shown []string) bool {
	return slices.ContainsFunc(shown, func(s string) bool { return safety.Loss(s).Covers(loss) })
}

// Names returns the losses as they are stored and shown.
func Names(losses []safety.Loss) (names []string) {
	for _, l := range losses {
		names = append(names, string(l))
	}
	return names
}

func codeOf(machine string, losses []safety.Loss) string {
	return state.Fingerprint(append(Names(losses), machine)...)[:8]
}

// WithCode returns a remedy that offers --accept-data-loss NAME or --accept-outage NAME, with the code of
// the given losses added to that name.
func WithCode(remedy, machine, node string, losses []safety.Loss) string {
	for _, name := range []string{machine, node} {
		for _, offer := range []string{"--accept-data-loss " + name, "--accept-outage " + name} {
			if name != "" && strings.Contains(remedy, offer) {
				return strings.Replace(remedy, offer, offer+"@"+codeOf(machine, losses), 1)
			}
		}
	}
	return remedy
}

// ReplicatedByApp reports whether the policy declares that an application keeps the
// volume's data elsewhere too, so that its PersistentVolumeClaim may be deleted.
func ReplicatedByApp(policy v1alpha1.RollPolicy, v *storage.Volume) bool {
	return v.PVC.Name != "" && slices.ContainsFunc(policy.ReplicatedClaims, func(d v1alpha1.ReplicatedClaims) bool {
		matches, _ := path.Match(d.Name, v.PVC.Name)
		return matches && d.Namespace == v.PVC.Namespace && d.DeleteStranded
	})
}
