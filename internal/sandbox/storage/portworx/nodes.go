package portworx

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
)

const (
	// kvdbGrace is how long a KVDB member may be offline before it is removed.
	kvdbGrace = 3 * time.Minute
	// startTime is how long after a boot Portworx joins its cluster again.
	startTime = 3 * time.Second
)

// A node is a Portworx node. Its identity is stored on its drives, and moves with them to another
// machine.
type node struct {
	id      string
	machine fleet.Machine
	// deleting is set when the deletion of the node's machine begins, before the fleet shows it.
	deleting bool
	// stopped is set while the label px/service has stopped Portworx on the node.
	stopped bool
	kvdb    bool
	// kvdbSince is when the node began to join the KVDB. It is zero once the node has joined.
	kvdbSince    time.Time
	offlineSince time.Time
	// boots is the machine's count of boots when Portworx last started, and bootedAt is when a later boot
	// was seen.
	boots    int
	bootedAt time.Time
	// resyncing is set from a start after a boot until the node's replicas are in sync.
	resyncing bool
}

func (m *model) online(n *node) bool {
	machine, _ := m.Fleet.Machine(n.machine.Serial)
	return !n.deleting && !n.stopped && machine.State == fleet.Running && machine.Boots == n.boots
}

// startAfterBoot starts Portworx on the machines that have booted again. It is a service of the host, and
// so starts on a cordoned node too, where the operator has made no pod.
func (m *model) startAfterBoot() {
	for _, n := range m.nodes {
		machine, _ := m.Fleet.Machine(n.machine.Serial)
		if machine.State != fleet.Running || machine.Boots == n.boots {
			n.bootedAt = time.Time{}
			continue
		}
		if n.bootedAt.IsZero() {
			n.bootedAt = time.Now()
		}
		if m.Due(n.bootedAt.Add(startTime)) {
			n.boots, n.resyncing = machine.Boots, true
		}
	}
}

// recordResyncs tells the ledger of each node that is back with all its data.
func (m *model) recordResyncs() {
	for _, n := range m.nodes {
		behind := func(v *volume) bool {
			return slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.node == n && r.outOfSync })
		}
		if n.resyncing && m.online(n) && !slices.ContainsFunc(m.volumes, behind) {
			n.resyncing = false
			m.ledger.Restore(n.machine)
		}
	}
}

func (m *model) node(match func(*node) bool) *node {
	if at := slices.IndexFunc(m.nodes, match); at >= 0 {
		return m.nodes[at]
	}
	return nil
}

func (m *model) nodeNamed(name string) *node {
	machine, _ := m.Fleet.ByNode(name)
	return m.node(func(n *node) bool { return n.machine.Serial == machine.Serial })
}

func (m *model) count(match func(*node) bool) (total int) {
	for _, n := range m.nodes {
		if match(n) {
			total++
		}
	}
	return total
}

// joinNodes starts Portworx on each machine whose pod is up for the first time.
func (m *model) joinNodes() {
	for _, kube := range m.Nodes.List() {
		machine, _ := m.Fleet.ByNode(kube.Name)
		if m.nodeNamed(kube.Name) != nil || !m.Serves(m.pod(storagePod, kube.Name)) {
			continue
		}
		free := m.node(func(n *node) bool {
			last, _ := m.Fleet.Machine(n.machine.Serial)
			return m.cloud && last.State == fleet.Deleted && last.Zone == machine.Zone
		})
		if free != nil {
			free.machine, free.boots, free.deleting, free.stopped = machine, machine.Boots, false, false
			continue
		}
		m.lastID++
		m.nodes = append(m.nodes, &node{id: fmt.Sprintf("%08x-0000-4000-8000-706f72747778", m.lastID), machine: machine, boots: machine.Boots})
	}
}

// applyServiceLabels does what the pod on each node does: it stops or starts Portworx as px/service
// says.
func (m *model) applyServiceLabels() {
	for _, kube := range m.Nodes.List() {
		n := m.nodeNamed(kube.Name)
		if n == nil || !m.Serves(m.pod(storagePod, kube.Name)) {
			continue
		}
		switch kube.Labels["px/service"] {
		case "stop":
			if !n.stopped {
				m.checkShutdown(n, "stopping Portworx on")
			}
			n.stopped = true
		case "start":
			n.stopped = false
		}
	}
}

// mayRunKVDB reports whether the label px/metadata-node allows a KVDB member on the node.
func (m *model) mayRunKVDB(n *node) bool {
	const label = "px/metadata-node"
	kube := m.Nodes.Get("", n.machine.NodeName)
	chosen := slices.ContainsFunc(m.Nodes.List(), func(other *corev1.Node) bool { return other.Labels[label] == "true" })
	return kube != nil && !m.noKVDBSpare.Load() && (kube.Labels[label] == "true" || (!chosen && kube.Labels[label] == ""))
}

// healthyMembers counts the KVDB's members that would serve without a node.
func (m *model) healthyMembers(without *node) int {
	return m.count(func(n *node) bool { return n != without && m.healthyMember(n) })
}

func (m *model) healthyMember(n *node) bool { return n.kvdb && n.kvdbSince.IsZero() && m.online(n) }

func (m *model) members() int { return m.count(func(n *node) bool { return n.kvdb }) }

func (m *model) inQuorum(without *node) bool {
	voters := m.count(func(n *node) bool { return n != without && m.online(n) })
	return voters > len(m.nodes)/2 && m.healthyMembers(without) > m.members()/2
}

func (m *model) reconcileKVDB() {
	for _, n := range m.nodes {
		switch {
		case m.online(n):
			n.offlineSince = time.Time{}
			if !n.kvdbSince.IsZero() && m.Rebuilt(&n.kvdbSince) {
				n.kvdbSince = time.Time{}
			}
		case n.offlineSince.IsZero():
			n.offlineSince = time.Now()
			m.Cluster.Wake()
		case n.kvdb && m.inQuorum(nil) && m.Due(n.offlineSince.Add(m.Scaled(kvdbGrace))):
			n.kvdb = false
		}
	}
	for _, n := range m.nodes {
		if n.kvdb || !m.online(n) || m.members() >= kvdbSize || !m.mayRunKVDB(n) {
			continue
		}
		// The first members have nothing to copy.
		if n.kvdb = true; len(m.volumes) > 0 {
			m.Rebuilt(&n.kvdbSince)
		}
	}
}
