package sim

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/provider"
)

// victim picks a machine in service for a fault to hit, regardless of the data on it.
func (w *world) victim() *machine {
	return pick(w, filter(w.machines, func(m *machine) bool { return m.up && m.ready() && !w.soleEvidence(m) })...)
}

// harm records that something other than replank takes a machine out of service, and which
// copies and pods are affected.
func (w *world) harm(m *machine, until time.Time) {
	w.noteFault(nodeOutOfService, until)
	m.harmedAt, m.struckAt = cmp.Or(m.harmedAt, w.now), w.now
	for _, s := range w.systems {
		for _, v := range s.volumes {
			if r := v.on(m); r != nil && w.online(s, r) {
				if v.harmedAt == nil {
					v.harmedAt = map[*machine]time.Time{}
				}
				v.harmedAt[m] = w.now
				if w.onlineExcept(s, v, m) == 0 {
					w.seen[drawn(lastCopyHit)]++
				}
			}
		}
	}
	w.harmPods(m)
}

// noteRepaired records that a machine was out of service until now. Call it when the machine
// recovers or is deleted.
func (w *world) noteRepaired(m *machine) {
	w.storm.faults = append(w.storm.faults, fault{nodeOutOfService, span{m.harmedAt, w.now}})
	w.storm.until = later(w.storm.until, w.now)
}

// blip stops the kubelets of many nodes from reporting for a moment. Pods and storage keep
// running.
func (w *world) blip() {
	share, d := pick(w, 0.3, 0.6, 1), w.between(2, pick[float64](w, 5, 40))
	for _, m := range w.machines {
		if !m.up || !m.ready() || !w.chance(share) || w.soleEvidence(m) {
			continue
		}
		w.faultf("the kubelet of %s is silent for %s", m, d)
		w.noteFault(nodeOutOfService, w.now.Add(d))
		w.harmPods(m)
		m.kubeletSilent, m.struckAt = true, w.now
		w.syncReady(m)
		w.after(d, func() {
			m.kubeletSilent = false
			w.syncReady(m)
		})
	}
}

// outage disconnects most nodes for longer than deadAfter.
func (w *world) outage() {
	share, d := pick(w, 0.8, 1), w.between(310, 420)
	for _, m := range w.machines {
		if m.up && m.ready() && w.chance(share) && !w.soleEvidence(m) {
			w.faultf("%s is cut off for %s", m, d)
			w.takeDown(m)
			w.after(d, func() { w.revive(m) })
		}
	}
}

func (w *world) killNode() {
	if m := w.victim(); m != nil {
		w.faultf("%s dies", m)
		w.takeDown(m)
		w.mayReturn(m)
	}
}

func (w *world) stopMachine() {
	if m := w.victim(); m != nil {
		w.faultf("somebody stops %s", m)
		m.stopped = true
		w.takeDown(m)
		w.mayReturn(m)
	}
}

func (w *world) takeDown(m *machine) {
	w.harm(m, w.now)
	w.powerOff(m)
	w.changed(m.pool)
}

// mayReturn brings a machine back soon, or just after it counts as dead, or leaves it for the
// user to repair.
func (w *world) mayReturn(m *machine) {
	if d := pick(w, 0, w.between(5, 200), m.pool.deadAfter()+w.between(15, 60)); d > 0 {
		w.after(d, func() { w.revive(m) })
	}
}

func (w *world) revive(m *machine) {
	if !m.live() || m.state == provider.Provisioning || m.booting || (m.up && m.node != nil) {
		return
	}
	w.logf("person   brings %s back", m)
	if w.dead(m) && m.node != nil {
		w.seen[drawn(deadNodeReturns)]++
	}
	if w.noteReturn(m); m.off {
		w.boot(m)
	}
	m.state, m.up, m.stopped = provider.Running, true, false
	w.noteRepaired(m)
	w.changed(m.pool)
	w.syncReady(m)
	w.register(m)
	w.reconcileSoon()
}

func (w *world) cordonNode() {
	m := pick(w, filter(w.machines, (*machine).available)...)
	if m == nil {
		return
	}
	w.faultf("somebody cordons %s", m)
	w.noteFault(nodeOutOfService, w.now)
	m.harmedAt, m.withdrawnAt, m.cordonedByPerson = cmp.Or(m.harmedAt, w.now), w.now, true
	w.updateNode(m, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	if w.chance(0.5) {
		w.after(w.between(5, 200), func() { w.uncordon(m) })
	}
}

func (w *world) uncordon(m *machine) {
	if m.cordonedByPerson {
		w.logf("person   uncordons %s", m)
		w.noteRepaired(m)
		m.cordonedByPerson, m.readyAt, m.uncordonedAt = false, w.now, w.now
		w.updateNode(m, func(n *corev1.Node) { n.Spec.Unschedulable = false })
	}
}

// deleteNode deletes a Node object but not its machine, preferably one with a local volume.
// The kubelet registers again when it restarts.
func (w *world) deleteNode() {
	m := w.victim()
	if at := slices.IndexFunc(w.systems, func(s *system) bool { return s.local && len(s.volumes) > 0 }); at >= 0 && w.chance(0.7) {
		if host := w.systems[at].volumes[0].replicas[0].host; host.up && host.ready() {
			m = host
			w.seen[drawn(localNodeDeleted)]++
		}
	}
	if m == nil || w.falseAnswerInUse(m.pool) || w.soleEvidence(m) {
		return
	}
	w.faultf("somebody deletes the Node of %s", m)
	w.harm(m, w.now)
	w.unregister(m)
	if w.chance(0.5) {
		w.after(w.between(5, 200), func() { w.revive(m) })
	}
}
