package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/storage"
)

// rebuildAfter is how long a system waits for a copy to come back before it
// builds another.
const rebuildAfter = 40 * time.Second

// A system is one storage cluster.
type system struct {
	name  string
	pools []*pool
	// daemon serves the copies on each node. It is nil for local volumes, for disks that need
	// a handover, and for a driver that replank does not know.
	daemon                    *app
	local, handsOver, foreign bool
	// controlPlane means that it is the cluster's own etcd, whose daemon is a static pod.
	// quorumUnknown means that its driver cannot read its health.
	controlPlane, quorumUnknown bool
	// tight means that one volume has a copy on every node, and that the last volume has a
	// single copy.
	tight bool
	// zoneBudgets is set if the system keeps PodDisruptionBudgets for its daemons.
	zoneBudgets *zoneBudgets
	// byZone makes zones the failure domains, and not nodes.
	byZone       bool
	forbidsSurge bool
	volumes      []*volume
	members      []*member

	// lag bounds the age of what the system says about its copies.
	lag     time.Duration
	history history[copies]
	silent  bool
	// answers holds when each answered read began and arrived, in order of arrival.
	answers    []span
	complaints []*complaint
	// reported is the local driver's last report, of the cluster in reportedState.
	reported      storage.Report
	reportedState string
}

// A member is a node name that the system knows. A new machine with the same name takes the
// member over.
type member struct {
	name, domain string
	since        time.Time
	// mark is the machine that is being evacuated, and heldOff the one whose copies are not to be
	// rebuilt, if any.
	mark, heldOff string
}

type volume struct {
	name         string
	want, quorum int
	fate         storage.Fate
	onePerDomain bool
	// unused means that no pod would notice an outage.
	unused   bool
	replicas []*replica
	// stoppedIn is the domain where replank took a copy offline, until the volume
	// is whole again.
	stoppedIn string
	// degradedSince is when the volume became degraded. It is zero if all of its copies are
	// online, or none.
	degradedSince time.Time
	// harmedAt is when a fault last took the copy of each machine offline.
	harmedAt map[*machine]time.Time
	// lost means that a fault or a consent accounts for the loss of its last copy.
	lost bool
	// object is set for a local volume, and handover while disks are being carried.
	object   *corev1.PersistentVolume
	handover *handover
}

type replica struct {
	// host is nil for a disk that is attached nowhere.
	host *machine
	// left is the machine that the disk was detached from. It is cleared when the disk serves
	// again.
	left *machine
	zone string
	// whole means that it has held all the data, and current that it has missed
	// no write since.
	whole, current bool
	// placedAt is when the system began to build it, and currentAt when it last caught
	// up, if that was during the run.
	placedAt, currentAt time.Time
	// stoppedBy is the stop in place that took it offline, until it is current again.
	stoppedBy *stop
	// exported means that the machine has released the disk for a handover.
	exported bool
	// syncedAt is when it will be current, and downAt when it stopped being
	// served. Each is zero if that does not apply.
	syncedAt, downAt time.Time
}

func (s *system) domain(m *machine) string {
	if s.byZone {
		return m.zone
	}
	return m.name
}

func (s *system) member(name string) *member {
	for _, m := range s.members {
		if m.name == name {
			return m
		}
	}
	return nil
}

func (s *system) runsOn(m *machine) bool {
	return m.schedulable() || (s.moves() && !m.tainted(corev1.TaintEffectNoSchedule))
}

func (s *system) evacuating(m *machine) bool {
	member := s.member(m.name)
	return member != nil && member.mark != ""
}

func (s *system) holdsOff(m *machine) bool {
	if m == nil {
		return false
	}
	member := s.member(m.name)
	return member != nil && member.heldOff != ""
}

func (w *world) serves(s *system, m *machine) bool {
	if m == nil || !m.up || m.node == nil {
		return false
	}
	if s.daemon == nil {
		return true
	}
	p := w.podOn(s.daemon, m)
	return p != nil && p.started && !p.terminating
}

func (w *world) accepts(s *system, m *machine) bool {
	return w.serves(s, m) && m.schedulable() && !s.evacuating(m)
}

// hosts reports whether a new copy of the volume may go to a machine. The scheduler
// places a member of a quorum, and knows nothing of an evacuation.
func (w *world) hosts(s *system, v *volume, m *machine) bool {
	return w.accepts(s, m) || (v.fate == storage.Rebuilt && w.serves(s, m) && m.schedulable())
}

func (w *world) online(s *system, r *replica) bool {
	return r.current && !r.exported && w.serves(s, r.host)
}

// onlineExcept counts a volume's online copies, except for one on m.
func (w *world) onlineExcept(s *system, v *volume, m *machine) int {
	return count(v.replicas, func(r *replica) bool { return r.host != m && w.online(s, r) })
}

func (v *volume) on(m *machine) *replica {
	for _, r := range v.replicas {
		if r.host == m {
			return r
		}
	}
	return nil
}

func (w *world) reconcileStorage(s *system) {
	for _, m := range w.machines {
		if s.daemon != nil && w.serves(s, m) && s.member(m.name) == nil {
			s.members = append(s.members, &member{name: m.name, domain: s.domain(m), since: w.now})
		}
	}
	w.judgeSurvival(s)
	for _, v := range s.volumes {
		for _, r := range v.replicas {
			w.sync(s, v, r)
		}
		switch {
		case s.controlPlane:
		case s.handsOver:
			w.runHandover(s, v)
		case v.fate == storage.Kept:
			w.reattach(s, v)
		case v.fate != storage.Stranded:
			w.rebuild(s, v)
			w.trim(s, v)
		}
		switch online := w.onlineExcept(s, v, nil); {
		case online >= v.want:
			v.stoppedIn, v.degradedSince = "", time.Time{}
		case online == 0:
			v.degradedSince = time.Time{}
		case v.degradedSince.IsZero():
			v.degradedSince = w.now
		}
	}
	if s.zoneBudgets != nil {
		w.reconcileZoneBudgets(s)
	}
	w.noteStuck(s)
	s.history.record(w.now, w.copiesOf(s))
}

// sync brings a copy up to date for as long as it is served.
func (w *world) sync(s *system, v *volume, r *replica) {
	if !w.serves(s, r.host) {
		if r.downAt.IsZero() {
			r.downAt = w.now
			w.after(rebuildAfter, w.reconcileSoon)
		}
		r.current, r.syncedAt = false, time.Time{}
		return
	}
	r.downAt = time.Time{}
	switch {
	case r.current:
	case !r.whole && w.onlineExcept(s, v, nil) == 0:
		r.syncedAt = time.Time{}
	case r.syncedAt.IsZero():
		r.syncedAt = w.now.Add(w.between(1, 15))
		w.at(r.syncedAt, w.reconcileSoon)
	case !w.now.Before(r.syncedAt):
		w.logf("storage  %s is whole on %s", v.name, r.host)
		r.stoppedBy = nil
		r.whole, r.current, r.currentAt, r.syncedAt, r.left = true, true, w.now, time.Time{}, nil
	}
}

// reattach moves a disk that outlives its machine to another node of its zone.
// A dead machine holds on to its disks until it is gone.
func (w *world) reattach(s *system, v *volume) {
	for _, r := range v.replicas {
		if m := r.host; m != nil && (m.gone || (m.up && w.podOn(s.daemon, m) == nil)) {
			r.host, r.left = nil, m
		}
		if r.host != nil {
			continue
		}
		r.host = w.preferred(filter(w.machines, func(m *machine) bool { return m.zone == r.zone && w.accepts(s, m) && v.on(m) == nil }))
		if r.host != nil {
			w.logf("storage  %s attaches to %s", v.name, r.host)
			w.sync(s, v, r)
		}
	}
}

// stays reports whether the system expects to keep a copy, and so does not rebuild it.
func (w *world) stays(s *system, v *volume, r *replica) bool {
	if v.fate == storage.Moved && s.evacuating(r.host) {
		return false
	}
	return r.downAt.IsZero() || w.since(r.downAt) < rebuildAfter || s.holdsOff(r.host)
}

func (w *world) rebuild(s *system, v *volume) {
	if w.onlineExcept(s, v, nil) == 0 || count(v.replicas, func(r *replica) bool { return w.stays(s, v, r) }) >= v.want {
		return
	}
	host := pick(w, filter(w.machines, func(m *machine) bool { return w.hosts(s, v, m) && w.fits(s, v, m) })...)
	if host != nil {
		w.logf("storage  builds %s on %s", v.name, host)
		w.judgeRebuild(s, v)
		r := &replica{host: host, zone: host.zone, placedAt: w.now}
		v.replicas = append(v.replicas, r)
		w.sync(s, v, r)
	}
}

func (w *world) fits(s *system, v *volume, m *machine) bool {
	return !slices.ContainsFunc(v.replicas, func(r *replica) bool {
		return r.host == m || (v.onePerDomain && w.stays(s, v, r) && s.domain(r.host) == s.domain(m))
	})
}

// trim drops a volume's extra copies. A system that moves copies keeps listing those of a dead
// node until it is told to forget the node.
func (w *world) trim(s *system, v *volume) {
	sound := func(r *replica) bool { return w.online(s, r) && w.stays(s, v, r) }
	spare := count(v.replicas, sound) - v.want
	if spare < 0 {
		return
	}
	v.replicas = slices.DeleteFunc(v.replicas, func(r *replica) bool {
		if sound(r) {
			spare--
			return spare >= 0
		}
		return r.host.up || v.fate == storage.Rebuilt
	})
}
