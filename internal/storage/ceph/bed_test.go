package ceph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/storagetest"
)

const namespace = "rook-ceph"

// A bed is six nodes, n0 to n5, in the zones z0 to z2 in turn. Each has the OSD of
// its number, and n3 to n5 have the monitors a to c. As on some clouds, a node's
// hostname label is not its name.
type bed struct {
	t    *testing.T
	kube *storagetest.Cluster
	ceph *fakeCeph
	// exec answers the driver's commands. It is the fake's, except on a real Ceph.
	exec kubeapi.Exec
}

// A diskKind is what an OSD keeps its data on.
type diskKind int

const (
	hostDisk diskKind = iota
	localClaim
	portableClaim
)

func hostnameOf(n int) string { return fmt.Sprintf("10.0.0.%d", n) }

func newBed(t *testing.T, disks diskKind) *bed {
	t.Helper()
	cephCluster := &unstructured.Unstructured{Object: object{"spec": object{
		"mon": object{"count": int64(3)}, "storage": object{"useAllNodes": disks == hostDisk}, "disruptionManagement": object{"managePodBudgets": true},
	}}}
	cephCluster.SetGroupVersionKind(clusterKind())
	cephCluster.SetNamespace(namespace)
	cephCluster.SetName("main")
	b := &bed{t: t, kube: storagetest.NewCluster(t, cephCluster), ceph: &fakeCeph{
		hosts: map[string]string{}, ids: map[string]int{}, osds: map[int]*fakeOSD{}, mons: map[string]bool{}, checks: object{}, answers: map[string]kubeapi.Result{},
		pools: []object{{"pool": 1, "pool_name": "data", "size": 3, "min_size": 2, "crush_rule": 0, "pg_num": 4}},
	}}
	b.exec = b.ceph.exec
	for i, acting := range [][]int{{0, 1, 2}, {2, 0, 1}, {3, 4, 5}, {3, 1, 5}} {
		b.ceph.pgs = append(b.ceph.pgs, &fakePG{id: fmt.Sprint("1.", i), state: "active+clean", acting: acting})
	}
	for n := range 6 {
		b.addNode(n)
		b.addOSD(n, n, disks)
		b.deploy(fmt.Sprint("crash-", n), n, map[string]string{"app": crashApp, "node_name": fmt.Sprint("n", n)}, true, "")
	}
	for i, name := range []string{"a", "b", "c"} {
		b.ceph.mons[name] = true
		b.deploy("mon-"+name, 3+i, map[string]string{"app": monApp, "mon": name}, true, "")
	}
	b.deploy("tools", 2, map[string]string{"app": toolboxApp}, false, "")
	return b
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bed) create(o client.Object) {
	b.t.Helper()
	o.SetUID(types.UID(o.GetName()))
	b.must(b.kube.Create(b.t.Context(), o))
}

func (b *bed) delete(o client.Object) {
	b.t.Helper()
	b.must(client.IgnoreNotFound(b.kube.Delete(b.t.Context(), o)))
}

func (b *bed) patch(o client.Object, patch string) {
	b.t.Helper()
	b.must(b.kube.Patch(b.t.Context(), o, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (b *bed) patchCluster(patch string) {
	b.t.Helper()
	b.patch(&b.kube.State(clusterKind())[0], patch)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func nodeRef(n int) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", n)}}
}

func (b *bed) addNode(n int) {
	node := nodeRef(n)
	node.Labels = map[string]string{corev1.LabelHostname: hostnameOf(n), corev1.LabelTopologyZone: fmt.Sprint("z", n%3)}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	b.create(node)
}

func (b *bed) addOSD(id, n int, disks diskKind) {
	name, host, claim := fmt.Sprint("osd-", id), crushName(hostnameOf(n)), ""
	if disks != hostDisk {
		claim = fmt.Sprint("set1-data-", id)
		b.create(&corev1.PersistentVolumeClaim{ObjectMeta: named(claim)})
		job := &batchv1.Job{ObjectMeta: named("prepare-" + claim)}
		job.Labels = map[string]string{"ceph.rook.io/pvc": claim}
		b.create(job)
	}
	if disks == portableClaim {
		host = claim
	}
	b.ceph.hosts[host] = fmt.Sprint("z", n%3)
	b.ceph.osds[id] = &fakeOSD{UUID: fmt.Sprintf("uuid-%d-on-%d", id, n), Host: host, Pod: name, Up: true, Weight: fakeWeight, UsedKB: 100 << 10}
	b.deploy(name, n, map[string]string{"app": osdApp, osdIDLabel: fmt.Sprint(id), "portable": fmt.Sprint(disks == portableClaim)}, disks != portableClaim, claim)
}

// deploy makes a Deployment and its Ready pod, both of that name.
func (b *bed) deploy(name string, n int, labels map[string]string, pinned bool, claim string) {
	d := &appsv1.Deployment{ObjectMeta: named(name)}
	d.Labels = labels
	if pinned {
		d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: hostnameOf(n)}
	}
	if claim != "" {
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}}
	}
	b.create(d)
	b.addPod(named(name), n, labels)
}

func (b *bed) addPod(meta metav1.ObjectMeta, n int, labels map[string]string) {
	meta.Labels = labels
	b.create(&corev1.Pod{
		ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: fmt.Sprint("n", n), Containers: []corev1.Container{{Name: "sidecar"}, {Name: labels["app"]}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	})
}

func (b *bed) evict(pod string) { b.delete(&corev1.Pod{ObjectMeta: named(pod)}) }

func (b *bed) powerOff(n int) {
	node := nodeRef(n)
	b.must(b.kube.Status().Patch(b.t.Context(), node, client.RawPatch(types.MergePatchType, []byte(`{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`))))
}

// destroyFirst does to node 0, which has no monitor, what a drain and a deletion do.
func (b *bed) destroyFirst() {
	b.ceph.stop(0)
	b.evict("osd-0")
	b.evict("crash-0")
	b.delete(nodeRef(0))
}

func (b *bed) driver() *Driver {
	api := b.kube.API()
	api.Exec = b.exec
	return New(api, client.ObjectKey{Namespace: namespace, Name: "main"})
}

func (b *bed) read(stopping ...string) storage.Report {
	b.t.Helper()
	report, err := b.driver().Read(b.t.Context(), stopping)
	b.must(err)
	storagetest.CheckReport(b.t, report)
	return report
}

func machineOf(n int) storage.Node {
	return storage.Node{Name: fmt.Sprint("n", n), Machine: fmt.Sprint("machine-", n)}
}

func (b *bed) evacuate(n int) error { return b.driver().Evacuate(b.t.Context(), machineOf(n)) }

func (b *bed) state() any {
	osds := map[int]fakeOSD{}
	for id, o := range b.ceph.osds {
		osds[id] = *o
	}
	return []any{osds, maps.Clone(b.ceph.hosts), b.kube.State(clusterKind(), deploymentKind(), kubeapi.CoreKind("PersistentVolumeClaim"))}
}

// commands returns the commands that have been run and begin with a prefix.
func (b *bed) commands(prefix string) []string {
	var commands []string
	for _, call := range b.ceph.calls {
		if text := strings.Join(wordsOf(call), " "); strings.HasPrefix(text, prefix) {
			commands = append(commands, text)
		}
	}
	slices.Sort(commands)
	return commands
}

// copiesOf writes a volume's copies as "n0 (n1) (kept)", the unhealthy in brackets.
func copiesOf(t *testing.T, r storage.Report, name string) string {
	t.Helper()
	at := slices.IndexFunc(r.Volumes, func(v storage.Volume) bool { return strings.Contains(v.Name, name) })
	if at < 0 {
		t.Fatalf("no volume is named for %q: %+v", name, r.Volumes)
	}
	var words []string
	for _, c := range r.Volumes[at].Copies {
		word := c.Node + map[storage.Fate]string{storage.Kept: ":kept", storage.Rebuilt: ":rebuilt"}[c.Fate]
		if !c.Healthy {
			word = "(" + word + ")"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestContract(t *testing.T) {
	for name, disks := range map[string]diskKind{"HostDisks": hostDisk, "LocalClaims": localClaim} {
		t.Run(name, func(t *testing.T) {
			storagetest.Run(t, func(t *testing.T) storagetest.Harness {
				b := newBed(t, disks)
				h := b.harness()
				h.Step, h.Destroy = b.ceph.backfill, b.destroyFirst
				h.Kill = func() { b.powerOff(0); b.ceph.stop(0) }
				h.Reuse = func() { b.destroyFirst(); b.addNode(0); b.addOSD(6, 0, disks) }
				return h
			})
		})
	}
	t.Run("PortableClaims", func(t *testing.T) {
		storagetest.Run(t, func(t *testing.T) storagetest.Harness {
			b := newBed(t, portableClaim)
			h := b.harness()
			h.Destroy = func() {
				b.evict("osd-0")
				b.addPod(named("osd-0"), 3, map[string]string{"app": osdApp, osdIDLabel: "0"})
				b.delete(nodeRef(0))
			}
			return h
		})
	})
}

func (b *bed) harness() storagetest.Harness {
	return storagetest.Harness{
		Node: machineOf(0), NeedsLive: true, State: b.state,
		Driver:     func() storage.Driver { return b.driver() },
		Offline:    func() storage.Driver { return New(b.kube.Dump(), b.driver().key) },
		Disconnect: func() { b.ceph.disconnected = true },
	}
}
