package cstor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/storage/mirror"
	"github.com/replank/replank/internal/sandbox/storage/rig"
)

// rebuildsPerPool is how many replicas one pool rebuilds at a time.
const rebuildsPerPool = 3

type volume struct {
	name string
	// declared is the number of replicas that its owner asked for.
	declared int
	// replicas is by pool.
	replicas map[string]*replica
	// targetRunning means that the volume's target pod is Ready.
	targetRunning bool
	attachedTo    string
}

type replica struct {
	// neverSynced is set until the replica's first rebuild ends. outOfSync is set whenever it lacks
	// data.
	neverSynced, outOfSync bool
	// since is when its rebuild began.
	since time.Time
}

func replicaID(volume, pool string) string { return strings.ToUpper(volume + "-" + pool) }

// countReplicas counts the replicas that the target knows, and those that serve.
func (m *model) countReplicas(v *volume) (known, serving int) {
	for name, r := range v.replicas {
		if !r.neverSynced {
			known++
		}
		if !r.outOfSync && m.pools[name].up {
			serving++
		}
	}
	return known, serving
}

func (m *model) inQuorum(v *volume) bool {
	known, serving := m.countReplicas(v)
	return v.targetRunning && serving > known/2
}

func (m *model) reconcileVolume(v *volume, requested string) {
	v.targetRunning, v.attachedTo = m.Serving(volumeLabel, v.name) != nil, requested
	writable := m.inQuorum(v)
	for name, r := range v.replicas {
		switch p := m.pools[name]; {
		case !p.up || !writable:
			r.outOfSync, r.since = r.outOfSync || (writable && !p.up), time.Time{}
		case r.outOfSync && (!r.since.IsZero() || m.rebuilds(name) < rebuildsPerPool) && m.Rebuilt(&r.since):
			m.Add(v.name, name, p.machine)
			*r = replica{}
			m.Cluster.Wake()
		}
	}
}

func (m *model) rebuilds(pool string) (n int) {
	for _, v := range m.volumes {
		if r := v.replicas[pool]; r != nil && !r.since.IsZero() {
			n++
		}
	}
	return n
}

// scale does what the controller of CStorVolumeConfigs does. A scale-up is done as
// soon as the replica exists, long before it has the data.
func (m *model) scale(ctx context.Context, v *volume, config *configObject) error {
	wanted := config.Spec.pools()
	for _, name := range wanted {
		if m.pools[name] == nil {
			return nil
		}
		if v.replicas[name] == nil {
			v.replicas[name] = &replica{neverSynced: true, outOfSync: true}
		}
		if err := m.createReplica(ctx, v, name); err != nil {
			return err
		}
	}
	for _, name := range config.Status.Pools {
		if slices.Contains(wanted, name) {
			continue
		}
		if r := v.replicas[name]; r != nil && !m.mayDrop(v, name) {
			return nil
		}
		m.Drop(v.name, name)
		delete(v.replicas, name)
		if object := m.replicas.Get(namespace, v.name+"-"+name); object != nil {
			if err := m.replicas.Delete(ctx, object); err != nil {
				return err
			}
		}
	}
	return rig.Edit(ctx, m.configs, config, func(c *configObject) { c.Status.Pools = wanted })
}

// mayDrop reports whether the target allows removing a replica: the remaining ones must make a quorum.
func (m *model) mayDrop(v *volume, pool string) bool {
	rest := *v
	rest.replicas = maps.Clone(v.replicas)
	delete(rest.replicas, pool)
	return m.inQuorum(&rest)
}

func (m *model) createReplica(ctx context.Context, v *volume, pool string) error {
	name := v.name + "-" + pool
	if m.replicas.Get(namespace, name) != nil {
		return nil
	}
	object := &replicaObject{
		ObjectMeta: named(name, map[string]string{poolLabel: pool, volumeLabel: v.name}),
		Spec:       replicaSpec{ID: replicaID(v.name, pool)}, Status: replicaStatus{Phase: "Recreate"},
	}
	object.Finalizers = []string{replicaFinalizer}
	_, err := m.replicas.Create(ctx, object)
	return err
}

// saveVolume writes the status only if the target runs.
func (m *model) saveVolume(ctx context.Context, v *volume, desired int) error {
	object := m.targets.Get(namespace, v.name)
	if object == nil || !v.targetRunning {
		return nil
	}
	for name := range v.replicas {
		if !m.Due(m.pools[name].noticedAt) {
			return nil
		}
	}
	known, serving := m.countReplicas(v)
	status := volumeStatus{Phase: "Offline"}
	if serving == known {
		status.Phase = healthy
	} else if m.inQuorum(v) {
		status.Phase = "Degraded"
	}
	for _, name := range slices.Sorted(maps.Keys(v.replicas)) {
		c := connection{ID: replicaID(v.name, name), Mode: healthy, Quorum: "1"}
		if r := v.replicas[name]; r.neverSynced {
			c.Mode, c.Quorum = "Degraded", "0"
		} else if r.outOfSync {
			c.Mode = "Degraded"
		}
		if m.pools[name].up {
			status.Replicas = append(status.Replicas, c)
		}
	}
	return rig.Edit(ctx, m.targets, object, func(o *volumeObject) {
		o.Spec.Replicas, o.Spec.Desired, o.Spec.Consistency, o.Status = known, desired, known/2+1, status
	})
}

// saveReplicas does what each pool's pod does for its replicas.
func (m *model) saveReplicas(ctx context.Context) error {
	return mirror.Each(m.replicas.List(), func(object *replicaObject) error {
		p, v := m.pools[object.Labels[poolLabel]], m.volumes[object.Labels[volumeLabel]]
		if p == nil || !p.up || !m.Due(p.noticedAt) {
			return nil
		}
		return rig.Edit(ctx, m.replicas, object, func(o *replicaObject) {
			if o.DeletionTimestamp != nil {
				o.Finalizers = nil
			} else if v != nil && v.replicas[p.name] != nil {
				o.Status = replicaStatus{Phase: v.replicas[p.name].phase(v.targetRunning), Capacity: map[string]string{"total": "1.00G", "used": "980M"}}
			}
		})
	})
}

func (r *replica) phase(served bool) string {
	switch {
	case !served:
		return "Offline"
	case r.neverSynced && r.since.IsZero():
		return "NewReplicaDegraded"
	case r.neverSynced:
		return "ReconstructingNewReplica"
	case r.outOfSync:
		return "Rebuilding"
	}
	return healthy
}

func (m *model) removeVolume(ctx context.Context, name string) error {
	errs := []error{m.undeploy(ctx, name+"-target")}
	objects := []client.Object{&configObject{ObjectMeta: named(name, nil)}, &volumeObject{ObjectMeta: named(name, nil)}}
	for _, r := range m.replicas.List() {
		if r.Labels[volumeLabel] == name {
			objects = append(objects, &replicaObject{ObjectMeta: named(r.Name, nil)})
		}
	}
	for _, object := range slices.Backward(objects) {
		errs = append(errs, client.IgnoreNotFound(m.Cluster.Client.Delete(ctx, object)))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("delete cStor volume %s: %w", name, err)
	}
	return nil
}
