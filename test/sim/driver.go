package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/replank/replank/internal/storage"
)

// copies is the part of a report that may lag.
type copies struct {
	volumes []storage.Volume
	// left is the work left by node name, and serving lists the nodes that serve copies.
	left    map[string]int64
	serving []string
}

func (w *world) copiesOf(s *system) copies {
	c := copies{left: map[string]int64{}}
	for _, m := range w.machines {
		if w.serves(s, m) {
			c.serving = append(c.serving, m.name)
		}
	}
	for _, v := range s.volumes {
		out := storage.Volume{Name: v.name, Want: v.want, Quorum: v.quorum, Size: 1, OnePerDomain: v.onePerDomain, Unused: v.unused}
		for _, r := range v.replicas {
			reported := storage.Copy{Healthy: w.online(s, r), Fate: v.fate}
			if r.host != nil {
				reported.Node = r.host.name
			}
			if v.fate == storage.Moved && (w.serves(s, r.host) || w.onlineExcept(s, v, r.host) < v.want) {
				c.left[r.host.name]++
			}
			out.Copies = append(out.Copies, reported)
		}
		c.volumes = append(c.volumes, out)
	}
	return c
}

func (s *system) moves() bool {
	return slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.fate == storage.Moved })
}

// rebuilds reports whether the system replaces copies that stay away.
func (s *system) rebuilds() bool {
	return slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.fate == storage.Moved || v.fate == storage.Rebuilt })
}

// report models Driver.Read at the moment that the system answers. A driver's own marks are
// stored in the API server, so they are never stale.
func (w *world) report(s *system, stopping []string) storage.Report {
	if s.local {
		return w.localReport(s)
	}
	if s.foreign {
		return w.foreignReport()
	}
	if s.handsOver {
		return w.handoverReport(s)
	}
	c := s.history.asOf(w.now.Add(-w.between(0, s.lag.Seconds())))
	report := storage.Report{Members: make(map[string]storage.Member, len(s.members)), Volumes: c.volumes, ReactionTime: rebuildAfter + time.Minute}
	if report.NoticeTime, report.ControlPlane = s.lag+propagation, s.controlPlane; !s.controlPlane {
		report.Pods = []storage.PodSelector{{Namespace: s.daemon.namespace}}
	}
	// One daemon serves all of a node's copies here, so only some systems with a quorum call it a voter.
	if s.byZone && slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.fate == storage.Rebuilt }) {
		report.VoterPods, report.Settling = report.Pods, w.justStopped(s)
	}
	for _, m := range s.members {
		host := w.nodeNamed(m.name)
		out := storage.Member{
			Domain: m.domain, Ready: slices.Contains(c.serving, m.name), Accepts: host != nil && w.accepts(s, host), Free: 100,
			SuccessorMustJoin: true, WorkLeft: c.left[m.name], Evacuating: m.mark != "" || !s.moves(), MarkedMachine: cmp.Or(m.mark, m.heldOff),
			NeedsHoldOff: m.heldOff == "" && s.rebuilds(),
		}
		if s.quorumUnknown {
			out.QuorumUnknown = "nothing reports on its members"
		}
		if s.forbidsSurge {
			out.ForbidsSurge = "a new node would take a disk of its own"
		}
		report.Members[m.name] = out
	}
	for _, c := range s.complaints {
		c.addTo(&report, stopping)
	}
	return report
}

// justStopped reports whether a copy has stopped being served within the last few seconds.
func (w *world) justStopped(s *system) bool {
	return slices.ContainsFunc(s.volumes, func(v *volume) bool {
		return slices.ContainsFunc(v.replicas, func(r *replica) bool { return !r.downAt.IsZero() && w.now.Sub(r.downAt) < 5*time.Second })
	})
}

// A driver implements a storage system's writes. Reads reach the planner through pollers.
type driver struct {
	storage.Driver
	*actionRun
	s *system
}

// write applies effect to the node's member, if there is one. In a system that hands disks
// over, it calls handOver instead.
func (d driver) write(ctx context.Context, node storage.Node, handOver func(*system, storage.Node), effect func(*member)) error {
	return d.call(ctx, byLease, func() error {
		if d.s.silent {
			return errors.New("the system does not answer")
		}
		if d.s.handsOver {
			handOver(d.s, node)
		} else if m := d.s.member(node.Name); m != nil {
			effect(m)
			d.w.reconcileSoon()
		}
		return nil
	})
}

func (d driver) Evacuate(ctx context.Context, node storage.Node) error {
	return d.write(ctx, node, d.w.release, func(m *member) { m.mark = node.Machine })
}

func (d driver) HoldOff(ctx context.Context, node storage.Node) error {
	return d.write(ctx, node, func(*system, storage.Node) {}, func(m *member) {
		d.w.seen["hold off"]++
		m.heldOff = node.Machine
	})
}

func (d driver) Restore(ctx context.Context, node storage.Node) error {
	return d.write(ctx, node, d.w.giveBack, func(m *member) {
		if m.heldOff == node.Machine {
			m.heldOff = ""
		}
		if m.mark == node.Machine {
			m.mark = ""
		}
	})
}

func (d driver) Forget(ctx context.Context, node storage.Node) error {
	return d.write(ctx, node, d.w.deliver, func(m *member) {
		old := d.w.machine(node.Machine)
		if s := old.stop; (s.active() || s.cleans()) && s.roll.removes() && !s.heldAt.IsZero() {
			// The holder of a node that was emptied may keep its machine, and delete only its Node.
			old = s.first
		} else if old.live() {
			d.w.violate(ExactMachine, "%s was told to forget %s, which is not gone", d.s.name, old)
		}
		if !node.Reused && d.w.serves(d.s, d.w.nodeNamed(m.name)) {
			return
		}
		for _, v := range d.s.volumes {
			if v.fate != storage.Kept {
				v.replicas = slices.DeleteFunc(v.replicas, func(r *replica) bool { return r.host == old })
			}
		}
		// A newer machine with the same node name may hold copies though its Node is gone. The
		// member must then stay.
		namesake := slices.ContainsFunc(d.s.volumes, func(v *volume) bool {
			return slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.host != nil && r.host.live() && r.host.name == m.name })
		})
		if !node.Reused && !namesake {
			d.s.members = slices.DeleteFunc(d.s.members, func(other *member) bool { return other == m })
		} else if m.mark == node.Machine {
			m.mark = ""
		}
	})
}
