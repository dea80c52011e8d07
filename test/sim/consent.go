package sim

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

// A consent is a user's acceptance of the loss of data that cannot be moved off one machine.
type consent struct {
	machine *machine
	// stuckAt is when each volume on the machine was last impossible to move.
	stuckAt map[*volume]time.Time
}

func (r *roll) consentFor(m *machine) *consent {
	for _, c := range r.consents {
		if c.machine == m {
			return c
		}
	}
	return nil
}

// These are the suffixes of an entry in status.acceptedLosses. An entry without one accepts
// the loss of the whole volume.
const (
	outageOnly  = " (an outage only)"
	oneCopyOnly = " (one copy only)"
)

// shown reports whether the roll's status.acceptedLosses names a volume on a machine, either
// with no suffix or with one of the given endings.
func (r *roll) shown(s *system, v *volume, m *machine, endings ...string) bool {
	return slices.ContainsFunc(r.object.Status.AcceptedLosses, func(accepted v1alpha1.AcceptedLoss) bool {
		return accepted.Machine == r.idOf(m) && slices.ContainsFunc(accepted.Losses, func(loss string) bool {
			ending, named := strings.CutPrefix(loss, s.name+": "+v.name)
			return named && (ending == "" || slices.Contains(endings, ending))
		})
	})
}

// drawConsent sometimes accepts data loss for a node that has a local volume, or a copy with
// no room elsewhere.
func (w *world) drawConsent(spec *v1alpha1.NodeRollSpec) {
	for _, s := range w.systems {
		v := pick(w, filter(s.volumes, func(v *volume) bool { return !v.lost })...)
		if given := (s.local && w.chance(0.6)) || (s.tight && w.chance(0.8)); v == nil || !given {
			continue
		}
		if s.tight {
			v = s.volumes[len(s.volumes)-1]
			spec.Policy.MaxSurge, spec.Policy.MaxUnavailable = number(0), number(1)
		}
		if r := pick(w, v.replicas...); r != nil && r.host.node != nil && slices.Contains(spec.Pools, r.host.pool.name) {
			spec.Overrides.AcceptDataLoss = []string{r.host.name}
			if s.tight {
				spec.Targets = v1alpha1.Targets{Nodes: []string{r.host.name}}
			}
		}
	}
}

// noteConsent binds a consent to the machine that has the node name at this moment.
func (w *world) noteConsent(r *roll, entry string) {
	name, _, _ := strings.Cut(entry, "@")
	for _, m := range w.machines {
		if m.live() && (m.name == name || m.id == name) && r.consentFor(m) == nil {
			w.seen[drawn(lossAccepted)]++
			r.consents = append(r.consents, &consent{machine: m, stuckAt: map[*volume]time.Time{}})
		}
	}
	w.reconcileSoon()
}

// acceptLoss accepts the loss of a local volume that halts a roll, using the exact entry that
// the remedy offers.
func (w *world) acceptLoss(r *roll, f *v1alpha1.Failure) bool {
	_, rest, offered := strings.Cut(f.Remedy, "--accept-data-loss ")
	if !offered {
		_, rest, offered = strings.Cut(f.Remedy, "acceptDataLoss")
	}
	entry := regexp.MustCompile(`\b[nm]\d+(@\w+)?`).FindString(rest)
	stranded := slices.ContainsFunc(w.systems, func(s *system) bool { return s.local && len(s.volumes) > 0 })
	// A hold may have moved a volume's only disk to a pool that an abort has to empty.
	outage := f.Reason == "QuorumAtRisk" && w.maintains && !r.inPlace() && !r.abortedAt.IsZero() && w.rightlyBlocked(r, f.Reason)
	if (!outage && (f.Reason != "SoleCopy" || !stranded)) || !offered || slices.Contains(r.object.Spec.Overrides.AcceptDataLoss, entry) {
		return false
	}
	w.editRoll(r, "accepts the loss of "+entry+" in", func(o *v1alpha1.NodeRoll) {
		o.Spec.Overrides.AcceptDataLoss = append(o.Spec.Overrides.AcceptDataLoss, entry)
	})
	w.noteConsent(r, entry)
	w.resume(r)
	return true
}

// noteStuck keeps track of the volumes that a consent may cover.
func (w *world) noteStuck(s *system) {
	for _, r := range w.rolls {
		for _, c := range r.consents {
			for _, v := range s.volumes {
				if v.on(c.machine) != nil && !w.movable(s, v, c.machine) {
					c.stuckAt[v] = w.now
				}
			}
		}
	}
}

// movable reports whether a copy can be read, and whether a node that is not being replaced
// can take it.
func (w *world) movable(s *system, v *volume, from *machine) bool {
	if v.fate == storage.Stranded || v.fate == storage.Kept || !w.serves(s, from) || !from.ready() || w.onlineExcept(s, v, nil) == 0 {
		return false
	}
	others := *v
	others.replicas = filter(v.replicas, func(r *replica) bool { return r.host != from })
	stays := func(m *machine) bool {
		r := m.roll()
		return m != from && w.accepts(s, m) && (r == nil || r.keepsDisks() || r.replacementOf(m) == nil || r.replacementOf(m).Status.Phase == v1alpha1.Pending)
	}
	return count(others.replicas, func(r *replica) bool { return stays(r.host) }) >= v.want ||
		slices.ContainsFunc(w.machines, func(m *machine) bool { return stays(m) && w.fits(s, &others, m) })
}

// givenUp reports whether a consent covers a volume's copy on a machine. The consent must name
// the volume, and the copy must have been impossible to move.
func (w *world) givenUp(s *system, v *volume, m *machine, endings ...string) bool {
	c := m.roll().consentFor(m)
	if c == nil {
		return false
	}
	if w.refusalAccepted(s, m) {
		return true
	}
	return m.roll().shown(s, v, m, endings...) && (!w.movable(s, v, m) || c.stuckAt[v].After(s.horizon(w.decidedAt)))
}

// refusalAccepted reports whether a user was shown the system's refusal to assess a machine,
// and accepted the loss anyway.
func (w *world) refusalAccepted(s *system, m *machine) bool {
	r := m.roll()
	return r.consentFor(m) != nil && slices.ContainsFunc(r.object.Status.AcceptedLosses, func(accepted v1alpha1.AcceptedLoss) bool {
		return accepted.Machine == r.idOf(m) && slices.Contains(accepted.Losses, s.name+": "+refusalMessage)
	})
}
