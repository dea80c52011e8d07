package longhorn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/storagetest"
)

const (
	namespace = "block-storage"
	gib       = 1 << 30
	sometime  = "2026-01-01T00:00:00Z"
)

// A model plays as much of longhorn-manager as the driver relies on: the node
// webhook, eviction, replenishment and the checking of disk ids.
type model struct {
	*storagetest.Cluster
	t *testing.T
	// diskIDs holds the id of the disk that is really in each node.
	diskIDs map[string]string
	made    int
}

// newModel has nodes a to d, and two volumes on a, b and c: "live" is attached
// to b, and "idle" is detached.
func newModel(t *testing.T) *model {
	m := &model{Cluster: storagetest.NewCluster(t), t: t, diskIDs: map[string]string{}}
	for _, name := range []string{"a", "b", "c", "d"} {
		m.diskIDs[name] = "disk-" + name
		n := &node{ObjectMeta: named(name)}
		n.Spec.AllowScheduling = true
		n.Spec.Disks = map[string]diskSpec{"main": {Type: "filesystem", Path: "/var/lib/longhorn", AllowScheduling: true, Reserved: 30 * gib, Tags: []string{"ssd"}}}
		n.Status.Zone = "zone-" + name
		n.Status.Conditions = inService()
		m.put(nodeKind, n)
		manager := &instanceManager{ObjectMeta: named(name)}
		manager.Spec.Node, manager.Spec.Type, manager.Status.State = name, "aio", "running"
		m.put(instanceManagerKind, manager)
	}
	m.addVolume("live", "b", "a", "b", "c")
	m.addVolume("idle", "", "a", "b", "c")
	m.syncDisks()
	return m
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func inService() conditions {
	return conditions{{Type: "Ready", Status: "True"}, {Type: "Schedulable", Status: "True"}}
}

func outOfService(reason string) conditions {
	return conditions{{Type: "Ready", Status: "False", Reason: reason}}
}

func machine(name string) storage.Node { return storage.Node{Name: name, Machine: "machine-" + name} }

func (m *model) addVolume(name, attachedTo string, nodes ...string) {
	v := &volume{ObjectMeta: named(name)}
	v.Spec.Size, v.Spec.Replicas, v.Spec.DataEngine, v.Spec.OfflineRebuilding = 10*gib, len(nodes), "v1", "ignored"
	v.Status.State, v.Status.Node = detached, attachedTo
	if attachedTo != "" {
		v.Status.State = attached
	}
	v.Status.Kubernetes.Namespace, v.Status.Kubernetes.Claim = "shop", name
	m.put(volumeKind, v)
	e := &engine{ObjectMeta: named(name)}
	e.Spec.Volume, e.Spec.Node, e.Spec.Active = name, attachedTo, true
	e.Status.Modes = map[string]string{}
	m.put(engineKind, e)
	for _, node := range nodes {
		m.addReplica(name+"-"+node, v, node)
	}
}

func (m *model) addReplica(name string, v *volume, node string) {
	r := &replica{ObjectMeta: named(name)}
	r.Spec.Volume, r.Spec.Node, r.Spec.Disk, r.Spec.Active, r.Spec.HealthyAt = v.Name, node, m.diskIDs[node], true, sometime
	m.put(replicaKind, r)
	if v.Status.State == attached {
		edit(m, engineKind, v.Name, func(e *engine) { e.Status.Modes[name] = "RW" })
	}
}

func (m *model) set(name, value string) {
	m.put(settingKind, &setting{ObjectMeta: named(name), Value: value})
}

func (m *model) setReady(name string, cs conditions) {
	edit(m, nodeKind, name, func(n *node) { n.Status.Conditions = cs })
}

func (m *model) kill(name string)    { m.setReady(name, outOfService("KubernetesNodeNotReady")) }
func (m *model) destroy(name string) { m.setReady(name, outOfService("KubernetesNodeGone")) }

// reuse leaves the disk's status as the old machine wrote it, until a step.
func (m *model) reuse(name string) {
	m.diskIDs[name] += "-new"
	m.setReady(name, inService())
}

func (m *model) step() {
	for _, v := range all[volume](m, volumeKind) {
		m.replenish(&v)
	}
	m.syncDisks()
}

// replenish builds one replica or evicts one, as the volume controller does.
func (m *model) replenish(v *volume) {
	nodes := map[string]node{}
	for _, n := range all[node](m, nodeKind) {
		nodes[n.Name] = n
	}
	var usable int
	var evicted, down []replica
	taken := map[string]bool{}
	for _, r := range all[replica](m, replicaKind) {
		if r.Spec.Volume != v.Name || r.Spec.FailedAt != "" {
			continue
		}
		taken[r.Spec.Node] = true
		switch n := nodes[r.Spec.Node]; {
		case !n.Status.Conditions.ready():
			down = append(down, r)
		case n.Spec.EvictionRequested:
			evicted = append(evicted, r)
		default:
			usable++
		}
	}
	if v.Status.State == detached && len(evicted) == 0 && v.Spec.OfflineRebuilding != enabled {
		return
	}
	for _, r := range down {
		edit(m, replicaKind, r.Name, func(r *replica) { r.Spec.FailedAt = sometime })
	}
	if usable >= v.Spec.Replicas {
		for _, r := range evicted {
			m.must(m.Cluster.API().Delete(m.t.Context(), gvk(replicaKind), key(&r)))
		}
		return
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if n := nodes[name]; !taken[name] && n.Spec.AllowScheduling && n.Status.Conditions.ready() && n.Status.Disks["main"].Conditions.ready() {
			m.made++
			m.addReplica(fmt.Sprintf("%s-%d", v.Name, m.made), v, name)
			return
		}
	}
}

// syncDisks writes the status of disks, which only a live node does.
func (m *model) syncDisks() {
	replicas := all[replica](m, replicaKind)
	for _, n := range all[node](m, nodeKind) {
		if !n.Status.Conditions.ready() {
			continue
		}
		disks := map[string]diskStatus{}
		for name := range n.Spec.Disks {
			disk := diskStatus{Conditions: inService(), UUID: m.diskIDs[n.Name], Maximum: 100 * gib, Available: 90 * gib, Replicas: map[string]int64{}}
			if old, known := n.Status.Disks[name]; known && old.UUID != disk.UUID {
				disks[name] = diskStatus{Conditions: outOfService("DiskFilesystemChanged"), UUID: old.UUID}
				continue
			}
			for _, r := range replicas {
				if r.Spec.Disk == disk.UUID {
					disk.Replicas[r.Name] = 10 * gib
					disk.Scheduled += 10 * gib
				}
			}
			disks[name] = disk
		}
		n.Status.Disks = disks
		m.put(nodeKind, &n)
	}
}

// driver returns a driver whose writes pass through the node webhook.
func (m *model) driver() *Driver {
	api := m.API()
	api.Writer = interceptor.NewClient(m.Cluster, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, opts ...client.PatchOption) error {
			if o.GetObjectKind().GroupVersionKind().Kind == nodeKind {
				if err := m.admitPatch(o, p); err != nil {
					return err
				}
			}
			return c.Patch(ctx, o, p, opts...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
			if o.GetObjectKind().GroupVersionKind().Kind == nodeKind {
				if err := m.admitDelete(o.GetName()); err != nil {
					return err
				}
			}
			return c.Delete(ctx, o, opts...)
		},
	})
	return New(api)
}

func (m *model) admitPatch(o client.Object, p client.Patch) error {
	old := get[node](m, nodeKind, o.GetName())
	change, err := p.Data(o)
	m.must(err)
	merged, err := jsonpatch.MergePatch(m.encode(old), change)
	m.must(err)
	var next node
	m.must(json.Unmarshal(merged, &next))
	if next.Spec.EvictionRequested && next.Spec.AllowScheduling {
		return errors.New("need to disable scheduling for node eviction")
	}
	if !slices.Equal(slices.Sorted(maps.Keys(old.Spec.Disks)), slices.Sorted(maps.Keys(old.Status.Disks))) {
		return errors.New("spec and status of disks are being synced")
	}
	for name, disk := range old.Spec.Disks {
		if _, kept := next.Spec.Disks[name]; !kept && (disk.AllowScheduling || old.Status.Disks[name].Scheduled != 0) {
			return errors.New("disable the disk and remove all replicas first")
		}
	}
	return nil
}

func (m *model) admitDelete(name string) error {
	n := get[node](m, nodeKind, name)
	reason := n.Status.Conditions.get("Ready").Reason
	if n.Spec.AllowScheduling || (reason != "KubernetesNodeGone" && reason != "ManagerPodMissing") ||
		slices.ContainsFunc(all[replica](m, replicaKind), func(r replica) bool { return r.Spec.Node == name }) ||
		slices.ContainsFunc(all[engine](m, engineKind), func(e engine) bool { return e.Spec.Node == name }) {
		return errors.New("could not delete node")
	}
	return nil
}

func (m *model) state() any {
	return m.State(gvk(nodeKind), gvk(volumeKind), gvk(replicaKind), gvk(engineKind), gvk(settingKind))
}

func (m *model) read() storage.Report {
	m.t.Helper()
	report, err := m.driver().Read(m.t.Context(), nil)
	m.must(err)
	storagetest.CheckReport(m.t, report)
	return report
}

// volume returns a volume of the report, or the zero one.
func (m *model) volume(claim string) storage.Volume {
	m.t.Helper()
	for _, v := range m.read().Volumes {
		if v.Name == "volume shop/"+claim {
			return v
		}
	}
	return storage.Volume{}
}

func (m *model) healthyNodes(claim string) []string {
	m.t.Helper()
	var nodes []string
	for _, c := range m.volume(claim).Copies {
		if c.Healthy {
			nodes = append(nodes, c.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func (m *model) put(kind string, object metav1.Object) {
	m.t.Helper()
	u := &unstructured.Unstructured{}
	m.must(json.Unmarshal(m.encode(object), &u.Object))
	u.SetGroupVersionKind(gvk(kind))
	if u.GetResourceVersion() == "" {
		m.must(m.Create(m.t.Context(), u))
	} else {
		m.must(m.Update(m.t.Context(), u))
	}
}

func (m *model) encode(object any) []byte {
	data, err := json.Marshal(object)
	m.must(err)
	return data
}

func (m *model) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func all[T any](m *model, kind string) []T {
	objects, err := kubeapi.List[T](m.t.Context(), m.API(), gvk(kind))
	m.must(err)
	return objects
}

func get[T any](m *model, kind, name string) *T {
	m.t.Helper()
	object, err := kubeapi.Get[T](m.t.Context(), m.API(), gvk(kind), client.ObjectKey{Namespace: namespace, Name: name})
	m.must(err)
	return &object
}

func edit[T any, P interface {
	*T
	metav1.Object
}](m *model, kind, name string, change func(P)) {
	m.t.Helper()
	object := P(get[T](m, kind, name))
	change(object)
	m.put(kind, object)
}
