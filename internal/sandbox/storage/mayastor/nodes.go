package mayastor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replank/replank/internal/sandbox/fleet"
)

const (
	poolSize = 200 << 30
	// cachePeriod is how often the core agent asks the nodes for their state.
	cachePeriod = 30 * time.Second
)

// A node is a Mayastor node. It is identified by name, and is never removed.
type node struct {
	name            string
	online          bool
	cordons, drains []string
}

func (n *node) cordoned() bool { return len(n.cordons)+len(n.drains) > 0 }

// A pool is on one machine's disk, and is still listed after the machine is deleted.
type pool struct {
	id      string
	node    *node
	machine fleet.Machine
	up      bool
	// noticedAt is when the core agent learns that a reboot has faulted the pool's replicas. Until then it
	// shows them as Online children, and does not rebuild them.
	noticedAt time.Time
}

func (m *model) node(name string) *node {
	if at := slices.IndexFunc(m.nodes, func(n *node) bool { return n.name == name }); at >= 0 {
		return m.nodes[at]
	}
	return nil
}

func (m *model) observeNodes() {
	for _, n := range m.nodes {
		n.online = false
	}
	for _, pod := range m.Pods.List() {
		if pod.Labels["app"] != "io-engine" || !m.Serves(pod) {
			continue
		}
		n := m.node(pod.Spec.NodeName)
		if n == nil {
			n = &node{name: pod.Spec.NodeName}
			m.nodes = append(m.nodes, n)
		}
		n.online = true
		machine, _ := m.Fleet.ByNode(n.name)
		if !m.noNewPools.Load() && !slices.ContainsFunc(m.pools, func(p *pool) bool { return p.machine.Serial == machine.Serial }) {
			m.pools = append(m.pools, &pool{id: fmt.Sprint("pool-", machine.Serial), node: n, machine: machine})
		}
	}
	for _, p := range m.pools {
		was, running := p.up, m.Running(p.machine.Serial)
		if p.up = p.node.online && running; p.up && !was {
			m.restore(p)
		} else if was && !p.up && running {
			m.TakeOffline(p.machine)
		}
	}
}

// restore tells the ledger that a pool is back. A replica that has missed writes counts once it is rebuilt.
func (m *model) restore(p *pool) {
	for _, v := range m.volumes {
		for _, r := range v.replicas {
			if r.pool == p && !r.synced {
				m.Drop(v.uuid, r.uuid)
			}
		}
	}
	m.Restore(p.machine)
}

// MachineDied implements fleet.Witness.
func (m *model) MachineDied(machine fleet.Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Ledger.MachineDied(machine)
	for _, p := range m.pools {
		if p.machine.Serial == machine.Serial && machine.InReboot() {
			p.noticedAt = time.Now().Add(m.Scaled(cachePeriod))
		}
	}
}

func (m *model) used(p *pool) (bytes int64) {
	for _, v := range m.volumes {
		if slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.pool == p }) {
			bytes += v.size
		}
	}
	return bytes
}

// pickPool returns the emptiest pool on a node that has no replica of the volume. It ignores zones, as
// Mayastor does if the StorageClass has no topology.
func (m *model) pickPool(v *volume) *pool {
	fit := slices.DeleteFunc(slices.Clone(m.pools), func(p *pool) bool {
		return !p.up || p.node.cordoned() || m.used(p)+v.size > poolSize ||
			slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.pool.node == p.node })
	})
	if len(fit) == 0 {
		return nil
	}
	return slices.MinFunc(fit, func(a, b *pool) int { return cmp.Compare(m.used(a), m.used(b)) })
}

// pickNode finds a node for a target, the preferred one if it can.
func (m *model) pickNode(preferred string) *node {
	for _, n := range slices.Concat([]*node{m.node(preferred)}, m.nodes) {
		if n != nil && n.online && !n.cordoned() {
			return n
		}
	}
	return nil
}
