package portworx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

const (
	volumeUsage = 1 << 30
	poolSize    = 100 << 30
	// increasesPerNode is how many new replicas one node builds at a time.
	increasesPerNode = 3
)

type volume struct {
	id, name string
	// declared is the replication factor that its owner asked for.
	declared int
	replicas []*replica
	// adding is the replica that an increase is building, or nil.
	adding     *replica
	attachedTo *node
}

type replica struct {
	node *node
	// outOfSync is set once the replica has missed writes. since is when it began to resync.
	outOfSync bool
	since     time.Time
}

func (v *volume) on(n *node) bool {
	return slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.node == n })
}

func (m *model) current(r *replica) bool { return m.online(r.node) && !r.outOfSync }

// serving counts the replicas that would have all the data without a node.
func (m *model) serving(v *volume, without *node) (total int) {
	for _, r := range v.replicas {
		if r.node != without && m.current(r) {
			total++
		}
	}
	return total
}

func (m *model) up(v *volume) bool { return m.serving(v, nil) >= max((len(v.replicas)+1)/2, 1) }

func (m *model) replicaCount(n *node) (total int) {
	for _, v := range m.volumes {
		if v.on(n) {
			total++
		}
	}
	return total
}

func (m *model) reconcileVolume(v *volume, requested string) {
	if n := m.nodeNamed(requested); n == nil || !m.online(n) {
		v.attachedTo = nil
	} else if m.up(v) && m.inQuorum(nil) {
		v.attachedTo = n
	}
	for _, r := range v.replicas {
		switch {
		case !m.online(r.node):
			r.outOfSync, r.since = r.outOfSync || (v.attachedTo != nil && m.up(v)), time.Time{}
		case r.outOfSync && m.serving(v, nil) > 0 && m.Rebuilt(&r.since):
			r.outOfSync = false
		}
	}
	m.moveOfflineReplica(v)
	// An increase makes no progress while a node of the volume is offline.
	r := v.adding
	if r == nil || !m.online(r.node) || m.serving(v, nil) < len(v.replicas) || (r.since.IsZero() && m.increases(r.node) >= increasesPerNode) {
		return
	}
	if m.Rebuilt(&r.since) {
		v.adding = nil
		m.place(v, r.node)
		m.Cluster.Wake()
	}
}

// moveOfflineReplica gives up a replica whose node has been offline for repl-move-timeout, if another node
// can take it.
func (m *model) moveOfflineReplica(v *volume) {
	spare := m.node(func(n *node) bool { return m.online(n) && !v.on(n) })
	if m.moveTimeout == 0 || spare == nil || v.adding != nil || !m.up(v) {
		return
	}
	for _, r := range v.replicas {
		since := r.node.offlineSince
		if !m.online(r.node) && !since.IsZero() && m.Due(since.Add(m.Scaled(time.Duration(m.moveTimeout)*time.Minute))) {
			m.drop(v, r.node)
			v.adding = &replica{node: spare}
			return
		}
	}
}

func (m *model) increases(n *node) (total int) {
	for _, v := range m.volumes {
		if v.adding != nil && v.adding.node == n && !v.adding.since.IsZero() {
			total++
		}
	}
	return total
}

func (m *model) place(v *volume, n *node) {
	m.ledger.Add(v.name, n.id, n.machine)
	v.replicas = append(v.replicas, &replica{node: n})
}

func (m *model) drop(v *volume, n *node) {
	m.ledger.Drop(v.name, n.id)
	v.replicas = slices.DeleteFunc(v.replicas, func(r *replica) bool { return r.node == n })
}

func (m *model) volume(nameOrID string) *volume {
	if at := slices.IndexFunc(m.volumes, func(v *volume) bool { return v.name == nameOrID || v.id == nameOrID }); at >= 0 {
		return m.volumes[at]
	}
	return nil
}

// CreateVolume implements csi.Driver. Replicas spread over zones where they can.
func (m *model) CreateVolume(_ context.Context, name string, _ *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.volume(name) != nil {
		return nil
	}
	replicas, err := strconv.Atoi(cmp.Or(class.Parameters["repl"], "1"))
	if err != nil || replicas < 1 || replicas > maxReplicas {
		return fmt.Errorf("parameter repl is %q, and must be 1, 2 or 3", class.Parameters["repl"])
	}
	free := slices.DeleteFunc(slices.Clone(m.nodes), func(n *node) bool { return !m.online(n) })
	if len(free) < replicas {
		return errors.New("not enough online nodes available to provision the volume")
	}
	m.lastID++
	v := &volume{id: strconv.Itoa(100000000000000000 + m.lastID), name: name, declared: replicas}
	m.ledger.Declare(name, replicas)
	inZone := map[string]int{}
	for range replicas {
		best := slices.MinFunc(free, func(a, b *node) int {
			return cmp.Or(inZone[a.machine.Zone]-inZone[b.machine.Zone], m.replicaCount(a)-m.replicaCount(b))
		})
		m.place(v, best)
		inZone[best.machine.Zone]++
		free = slices.DeleteFunc(free, v.on)
	}
	m.volumes = append(m.volumes, v)
	return nil
}

// DeleteVolume implements csi.Driver.
func (m *model) DeleteVolume(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.Forget(name)
	m.volumes = slices.DeleteFunc(m.volumes, func(v *volume) bool { return v.name == name })
	return nil
}

// Attached implements csi.Driver.
func (m *model) Attached(name, node string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.volume(name)
	return v != nil && v.attachedTo != nil && v.attachedTo.machine.NodeName == node
}
