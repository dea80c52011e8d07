package mayastor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// faultedWait is how long a target waits for a replica to return.
const faultedWait = 10 * time.Minute

// These are the states of a replica in its volume's target. A replica outside the target has no state.
const (
	online   = "Online"
	degraded = "Degraded"
	faulted  = "Faulted"
)

type volume struct {
	uuid string
	size int64
	// declared is the number of replicas that its owner asked for, and count the
	// number that it is set to.
	declared, count int
	replicas        []*replica
	target          *target
}

type target struct {
	node     *node
	frontend string
	byCSI    bool
}

type replica struct {
	uuid   string
	pool   *pool
	synced bool
	child  string
	// since is when it faulted, or began to rebuild.
	since time.Time
}

func (v *volume) children(state string) (n int) {
	for _, r := range v.replicas {
		if r.child == state {
			n++
		}
	}
	return n
}

func (v *volume) status() string {
	switch {
	case v.target == nil && len(v.replicas) >= v.count:
		return online
	case v.target == nil:
		return degraded
	case !v.target.node.online:
		return "Unknown"
	case v.children(online) == 0:
		return faulted
	case v.children(online) == v.count && v.children(degraded)+v.children(faulted) == 0:
		return online
	}
	return degraded
}

func (m *model) addReplica(v *volume) *replica {
	p := m.pickPool(v)
	if p == nil {
		return nil
	}
	m.lastID++
	r := &replica{uuid: fmt.Sprintf("%08x-0000-4000-8000-7265706c6963", m.lastID), pool: p}
	v.replicas = append(v.replicas, r)
	return r
}

func (m *model) removeReplica(v *volume, r *replica) {
	m.Drop(v.uuid, r.uuid)
	v.replicas = slices.DeleteFunc(slices.Clone(v.replicas), func(other *replica) bool { return other == r })
}

// publish creates a target over the replicas that are in sync and reachable. The others become out of
// sync.
func (m *model) publish(v *volume, frontend string, byCSI bool) error {
	n := m.pickNode(frontend)
	if n == nil || !slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.synced && r.pool.up }) {
		return errors.New("no node or no healthy replica is available")
	}
	v.target = &target{node: n, frontend: frontend, byCSI: byCSI}
	for _, r := range v.replicas {
		r.child, r.since = "", time.Time{}
		if r.synced = r.synced && r.pool.up; r.synced {
			r.child = online
		}
	}
	return nil
}

func (v *volume) unpublish() {
	v.target = nil
	for _, r := range v.replicas {
		r.child = ""
	}
}

// serve plays the CSI controller, and moves a target off a node that is down or
// draining. A volume that is published for another host cannot be attached.
func (m *model) serve(v *volume, requested string) {
	if t := v.target; t != nil && t.byCSI && t.frontend != requested {
		v.unpublish()
	}
	if t := v.target; t == nil && requested != "" {
		_ = m.publish(v, requested, true) // the attach waits, and the next pass tries again
	} else if t != nil && ((t.byCSI && !t.node.online) || len(t.node.drains) > 0) {
		_ = m.publish(v, t.frontend, t.byCSI) // likewise
	}
}

// heal plays the hot-spare reconciler and the target's rebuilds.
func (m *model) heal(v *volume) {
	if v.target != nil && v.target.node.online {
		for _, r := range v.replicas {
			m.healReplica(v, r)
		}
	}
	for v.status() == degraded && len(v.replicas) < v.count && m.addReplica(v) != nil {
		m.Cluster.Wake()
	}
}

func (m *model) healReplica(v *volume, r *replica) {
	others := slices.ContainsFunc(v.replicas, func(other *replica) bool { return other != r && other.child == online && other.pool.up })
	switch {
	case !r.pool.up && (r.child == online || r.child == degraded):
		r.child, r.since, r.synced = faulted, time.Now(), r.synced && !others
		m.Cluster.Wake()
	case !r.pool.up:
		if others && (r.child == "" || m.Due(r.since.Add(m.Scaled(faultedWait)))) {
			m.removeReplica(v, r)
		}
	case r.synced:
		r.child = online
	case !others || !m.Due(r.pool.noticedAt):
	case r.child != degraded:
		r.child, r.since = degraded, time.Time{}
		m.Rebuilt(&r.since)
	case m.Rebuilt(&r.since):
		m.Add(v.uuid, r.uuid, r.pool.machine)
		r.child, r.synced = online, true
	}
}

func (m *model) volume(uuid string) *volume {
	if at := slices.IndexFunc(m.volumes, func(v *volume) bool { return v.uuid == uuid }); at >= 0 {
		return m.volumes[at]
	}
	return nil
}

// CreateVolume implements csi.Driver.
func (m *model) CreateVolume(_ context.Context, name string, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.volume(name) != nil {
		return nil
	}
	n, err := strconv.Atoi(class.Parameters["repl"])
	if err != nil || n < 1 {
		return fmt.Errorf("parameter repl is %q, and must be a number of replicas", class.Parameters["repl"])
	}
	v := &volume{uuid: name, size: claim.Spec.Resources.Requests.Storage().Value(), declared: n, count: n}
	for range n {
		if m.addReplica(v) == nil {
			return errors.New("not enough suitable pools are available")
		}
	}
	m.volumes = append(m.volumes, v)
	m.Declare(name, n)
	for _, r := range v.replicas {
		r.synced = true
		m.Add(name, r.uuid, r.pool.machine)
	}
	return nil
}

// DeleteVolume implements csi.Driver.
func (m *model) DeleteVolume(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Forget(name)
	m.volumes = slices.DeleteFunc(m.volumes, func(v *volume) bool { return v.uuid == name })
	return nil
}

// Attached implements csi.Driver.
func (m *model) Attached(name, node string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.volume(name)
	return v != nil && v.target != nil && v.target.byCSI && v.target.frontend == node
}
