package sim

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
)

// A handover moves a node's disks to its successor, as is done for a ZFS pool.
type handover struct {
	from, to *machine
	// returning means that the disks are going back to their original node.
	returning bool
	// pending means that the agent's next step is scheduled.
	pending bool
}

// drawHandover gives most machines of a pool a set of disks that outlives them.
func (w *world) drawHandover() {
	s := &system{name: "carried", handsOver: true, byZone: true}
	for i, m := range w.machines {
		if m.pool == w.pools[0] && (i == 0 || w.chance(0.7)) {
			r := &replica{host: m, zone: m.zone, whole: true, current: true}
			s.volumes = append(s.volumes, &volume{name: "zpool" + strconv.Itoa(i), want: 1, fate: storage.Kept, replicas: []*replica{r}})
		}
	}
	w.systems = append(w.systems, s)
	w.seen[drawn(handoverDisks)]++
}

func (w *world) handoverReport(s *system) storage.Report {
	report := storage.Report{Members: map[string]storage.Member{}}
	for _, v := range s.volumes {
		r := v.replicas[0]
		member := storage.Member{Domain: r.zone, Ready: w.online(s, r), Evacuating: true, NeedsHandover: true, HandoverWait: "the disks of " + v.name + " are being moved", RefusesOnlyRemoval: true}
		if h := v.handover; h != nil {
			member.MarkedMachine, member.DisksReleased = h.from.id, r.exported && !h.returning
		} else if !r.host.ready() {
			member.Refusal = &finding.Finding{Severity: finding.Blocker, Reason: "OwnerSilent", Message: v.name + " cannot be exported", Remedy: "Bring its node back."}
		}
		report.Members[r.host.name] = member
		report.Volumes = append(report.Volumes, storage.Volume{
			Name: v.name, Want: 1, Local: true, Copies: []storage.Copy{{Node: r.host.name, Healthy: w.online(s, r), Fate: storage.Kept}},
		})
	}
	return report
}

// changeHandover applies a driver's write to each volume that has its disks on the node.
func (w *world) changeHandover(s *system, node storage.Node, change func(*volume, *machine)) {
	m := w.machine(node.Machine)
	for _, v := range s.volumes {
		if v.on(m) != nil {
			change(v, m)
		}
	}
	w.reconcileSoon()
}

func (w *world) release(s *system, node storage.Node) {
	w.changeHandover(s, node, func(v *volume, m *machine) {
		if node.Drained && (v.handover == nil || v.handover.returning) && w.requireReplacement(m, "stripped of its disks") != nil {
			w.judgeStop(s, m)
			v.handover = &handover{from: m}
		}
	})
}

func (w *world) giveBack(s *system, node storage.Node) {
	w.changeHandover(s, node, func(v *volume, m *machine) {
		if v.handover != nil && !v.handover.returning {
			v.handover = &handover{from: m, to: m, returning: true}
		}
	})
}

func (w *world) deliver(s *system, node storage.Node) {
	w.changeHandover(s, node, func(v *volume, m *machine) {
		to := w.machine(node.Successor.Machine)
		switch {
		case v.handover == nil || to == nil || v.handover.to == to:
		case m.live():
			w.violate(ExactMachine, "the disks of %s were sent on, and %s is not gone", v.name, m)
		case to.zone != m.zone:
			w.violate(NoLostCopy, "the disks of %s were sent to %s, in another zone", v.name, to)
		default:
			v.handover = &handover{from: m, to: to}
		}
	})
}

// runHandover models the node agents, which export and import disks while their nodes are up.
func (w *world) runHandover(s *system, v *volume) {
	h, r := v.handover, v.replicas[0]
	if h == nil || h.pending || (h.to == nil && r.exported) {
		return
	}
	agent := cmp.Or(h.to, h.from)
	if !w.serves(s, agent) {
		return
	}
	h.pending = true
	w.after(w.between(1, 8), func() {
		switch h.pending = false; {
		case v.handover != h || !w.serves(s, agent):
		case h.to == nil:
			w.logf("storage  %s exports %s", agent, v.name)
			r.exported, v.stoppedIn = true, cmp.Or(v.stoppedIn, s.domain(agent))
		default:
			w.logf("storage  %s imports %s", agent, v.name)
			r.host, r.exported, r.current, v.handover = agent, false, true, nil
		}
		w.reconcileSoon()
	})
}

// orphans returns the volumes whose disks no roll will hand over, because somebody else
// deleted their machine or a user gave up its replacement.
func (s *system) orphans() []*volume {
	return filter(s.volumes, func(v *volume) bool {
		if !s.handsOver {
			return false
		}
		m := v.replicas[0].host
		r := m.pool.roll
		return m.byOthers || (m.gone && (r == nil || r.replacementOf(m) == nil || r.replacementOf(m).Status.Phase.Finished()))
	})
}

// needsHandover reports whether a machine has disks that need a handover.
func (w *world) needsHandover(m *machine) bool {
	return slices.ContainsFunc(w.systems, func(s *system) bool {
		return s.handsOver && slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.on(m) != nil })
	})
}
