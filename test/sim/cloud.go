package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/provider"
)

const (
	oldImage = "v1"
	newImage = "v2"
	// rebalance is a pool setting that would interfere with a roll.
	rebalance = "rebalance"
)

// A shortage is how a cloud behaves when it is out of capacity.
type shortage int

const (
	// silently accepts the new size, creates no machine, and reports a provisioning error.
	silently shortage = iota
	// byFailing lists machines that never start.
	byFailing
	// byRefusing rejects requests to grow, and otherwise behaves like silently.
	byRefusing
)

// A pool is one pool as the cloud has it.
type pool struct {
	name   string
	zones  []string
	groups []*group
	// ibm pools grow in lockstep, and stop refilling after a removal.
	ibm, canReplace bool
	shortage        shortage
	// labelled means that the cloud marks the pool's Nodes with its name.
	labelled bool
	// unbalanced means that a cloud that picks the zone does not always pick the emptiest.
	unbalanced bool

	// deleting is set when the pool's deletion starts, and absent once its last machine is
	// gone.
	deleting, absent bool
	deletedByOthers  bool
	// readsEmpty means that reads list no machines. They also report sizes of zero, unless
	// readsSize is set.
	readsEmpty, readsSize bool
	// falseAnswerAt is when a read of the pool last got a false answer. lastTrueRead is the
	// last read before the first false answer.
	falseAnswerAt, lastTrueRead time.Time
	// floor is the minimum size that its owner has set.
	floor int
	// parked means that a migration has left the pool empty and cordoned.
	parked bool

	image         string
	settings      map[string]string
	refillStopped bool
	outOfStock    bool
	busy          bool
	// restockedAt is when the last shortage ended.
	restockedAt time.Time

	// lag bounds how stale the machine list is. Sizes are current unless sizesLag is set.
	lag      time.Duration
	sizesLag bool
	history  history[listing]
	// readAt is the start time of replank's last successful read.
	readAt time.Time

	// smallest and largest bound the size that the pool's owner has wanted.
	smallest, largest int
	// roll is the unfinished roll that has started on the pool, if any.
	roll *roll
}

type group struct {
	zone string
	size int
	// own is the size that the group's owner wants. sizeMargin is its margin of error, which
	// grows when the owner and replank change the size at the same time, and is reset when the
	// roll ends.
	own, sizeMargin int
	// resizedAt is when the owner last changed the size.
	resizedAt time.Time
}

// A machine is one cloud machine. Its record is kept after it is deleted.
type machine struct {
	id, image, zone string
	pool            *pool
	group           *group
	born            time.Time
	state           provider.MachineState
	gone            bool
	// replaced means that the cloud makes another once this one is gone.
	replaced bool
	// byOthers means that somebody other than replank deleted the machine.
	byOthers bool
	// joinedTooLate means that the Node registered too late for the deletion's decision to see
	// it.
	joinedTooLate bool
	// unknownSince is when the cloud began to report the machine's state as unknown.
	unknownSince time.Time

	// up means that it is powered and on the network.
	up bool
	power
	// stop is the last work on it by a hold or an in-place roll.
	stop *stop
	// takenBy is the roll that last decided to take it out of service, at takenAt.
	takenBy *roll
	takenAt time.Time
	// name is the node name. It is kept while node is nil, which means that no Node object
	// exists.
	name string
	node *corev1.Node
	// cordonedByPerson is set while somebody else's cordon stands.
	cordonedByPerson bool
	uncordonedAt     time.Time
	// stopped means that the cloud reports the machine as powered off. kubeletSilent means
	// that the machine runs, but its kubelet does not report.
	stopped, kubeletSilent bool
	// mismatched means that its Node has another provider id than the cloud lists.
	mismatched bool
	// unlisted means that the cloud's list omits the machine, and uncounted that the group's
	// size does too. listedAt is when either last changed.
	unlisted, uncounted bool
	listedAt            time.Time
	// joining is set from the Node's creation until the Node is first Ready.
	joining bool
	etcd    bool

	// joinedAt is when the Node was created, and readyAt is when it last came into service.
	joinedAt, readyAt time.Time
	// notReadyAt is when the Node last stopped being Ready. withdrawnAt is when something
	// other than replank last made it unschedulable.
	notReadyAt, withdrawnAt time.Time
	// harmedAt is when something other than replank first took it out of service, and struckAt
	// when a fault last hit it.
	harmedAt, struckAt time.Time
	// deadUntil is the last time at which the machine counted as dead. restartedAt is the last
	// time at which the cloud listed it as not running.
	deadUntil, restartedAt time.Time
}

func (m *machine) String() string     { return m.id + "/" + cmp.Or(m.name, "-") }
func (m *machine) providerID() string { return "sim://" + m.id }
func (m *machine) live() bool         { return m.state != provider.Deleting }

// machine returns the machine with an id. An in-place roll has the names of Nodes for ids.
func (w *world) machine(id string) *machine {
	for _, m := range w.machines {
		if m.id == id {
			return m
		}
	}
	if id == "" {
		return nil
	}
	return w.machineCalled(id)
}

func (w *world) pool(name string) *pool {
	for _, p := range w.pools {
		if p.name == name {
			return p
		}
	}
	return nil
}

func (w *world) liveIn(g *group) []*machine {
	return filter(w.machines, func(m *machine) bool { return m.group == g && m.live() })
}

// missing is how many machines the cloud would make for a group right now.
func (w *world) missing(p *pool, g *group) int {
	if p.refillStopped {
		return 0
	}
	return max(0, g.size-count(w.machines, func(m *machine) bool { return m.group == g && (m.live() || (m.replaced && !m.gone)) }))
}

// changed publishes the pool's new state, and lets the cloud act on it.
func (w *world) changed(p *pool) {
	if p.deleting && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.pool == p && !m.gone }) {
		p.absent = true
	}
	p.history.record(w.now, w.list(p))
	if slices.ContainsFunc(p.groups, func(g *group) bool { return w.missing(p, g) > 0 }) {
		w.after(w.between(0, 3), func() { w.refill(p) })
	}
}

func (w *world) refill(p *pool) {
	if p.outOfStock && p.shortage != byFailing {
		return
	}
	for _, g := range p.groups {
		for w.missing(p, g) > 0 {
			w.launch(w.newMachine(p, g, p.image))
		}
	}
	p.history.record(w.now, w.list(p))
}

func (w *world) newMachine(p *pool, g *group, image string) *machine {
	m := &machine{
		id: "m" + strconv.Itoa(len(w.machines)+1), image: image, zone: g.zone,
		pool: p, group: g, born: w.now, state: provider.Provisioning,
	}
	if m.zone == "" {
		m.zone = w.pickZone(p, g)
	}
	w.machines = append(w.machines, m)
	return m
}

// pickZone takes one of the emptiest zones, as the real groups do.
func (w *world) pickZone(p *pool, g *group) string {
	if p.unbalanced && w.storm.active && w.chance(0.3) {
		return pick(w, p.zones...)
	}
	live := w.liveIn(g)
	in := func(zone string) int { return count(live, func(m *machine) bool { return m.zone == zone }) }
	fewest := in(slices.MinFunc(p.zones, func(a, b string) int { return in(a) - in(b) }))
	return pick(w, filter(p.zones, func(zone string) bool { return in(zone) == fewest })...)
}

func (w *world) launch(m *machine) {
	w.logf("cloud    makes %s in %s/%s with %s", m.id, m.pool.name, m.zone, m.image)
	boot, fails := w.between(5, 25), m.pool.outOfStock
	if w.strikes(lateJoin, 0.3) {
		boot = w.between(60, 400)
		w.harm(m, w.now.Add(boot))
	}
	w.after(boot, func() {
		switch {
		case !m.live():
			return
		case fails:
			w.logf("cloud    fails to start %s", m.id)
			m.state = provider.Failed
			w.harm(m, w.now)
		default:
			m.state, m.up, m.restartedAt = provider.Running, true, w.now
			w.after(w.between(0, 3), func() { w.register(m) })
		}
		w.changed(m.pool)
	})
}

// remove deletes a machine, and keeps or lowers the size as the real clouds do.
func (w *world) remove(m *machine, replace bool) {
	switch {
	case replace:
		m.replaced = true
	case m.pool.ibm:
		m.pool.refillStopped = true
	default:
		m.group.size--
	}
	w.destroy(m)
}

// destroy takes a machine and its disks away.
func (w *world) destroy(m *machine) {
	if m.damaged() {
		w.noteRepaired(m)
	}
	m.state = provider.Deleting
	w.powerOff(m)
	w.changed(m.pool)
	w.after(w.between(2, 20), func() {
		w.logf("cloud    %s is gone", m)
		m.gone = true
		w.changed(m.pool)
		w.reconcileSoon()
		if w.reapsNodes || m.byOthers {
			w.after(w.between(0, 20), func() { w.reap(m) })
		}
	})
}

// setSize resizes a group, or all of a lockstep pool, and returns the machines
// that the cloud picked to get down to that size.
func (w *world) setSize(p *pool, g *group, size int) (victims []*machine) {
	p.refillStopped = false
	for _, other := range p.groups {
		if other != g && !p.ibm {
			continue
		}
		other.size = size
		for len(w.liveIn(other)) > size {
			victim := pick(w, w.liveIn(other)...)
			w.destroyByOthers(victim)
			victims = append(victims, victim)
		}
	}
	w.changed(p)
	return victims
}
