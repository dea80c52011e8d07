package cstor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/storagetest"
)

// A model has nodes a to e, each with a pool of its name, and the volume "data" on
// some. It scales at once, as cStor's controller does, and rebuilds on a step.
type model struct {
	*storagetest.Cluster
	t *testing.T
	// phases is by pool.
	phases map[string]string
	dead   []string
}

func named(name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "openebs", Name: name, Labels: labels}
}

func newModel(t *testing.T, pools ...string) *model {
	m := &model{Cluster: storagetest.NewCluster(t), t: t, phases: map[string]string{}}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		m.PutNode(name, "zone-"+name, true)
		m.putPool(name, "fast", false)
	}
	m.PutBoundVolume("cstor.csi.openebs.io", "data")
	m.putTarget("b")
	c := config{ObjectMeta: named("data", nil)}
	for _, name := range pools {
		c.Spec.Policy.Pools, m.phases[name] = append(c.Spec.Policy.Pools, poolRef{name}), healthy
	}
	m.Put(gvk(configKind), c)
	m.scale()
	return m
}

func (m *model) putPool(name, cluster string, readOnly bool) {
	p := pool{ObjectMeta: named(name, map[string]string{clusterLabel: cluster})}
	p.Spec.HostName, p.Status.Phase, p.Status.ReadOnly, p.Status.Capacity.Free = name, "ONLINE", readOnly, resource.MustParse("9630M")
	m.Put(gvk(poolKind), p)
	m.PutPod("openebs", name, name, map[string]string{"app": "cstor-pool", poolPodLabel: name})
}

func (m *model) putTarget(node string) {
	m.PutPod("openebs", "target", node, map[string]string{"openebs.io/target": "cstor-target", volumeLabel: "data"})
}

func (m *model) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *model) config() config {
	c, err := kubeapi.Get[config](m.t.Context(), m.API(), gvk(configKind), client.ObjectKey{Namespace: "openebs", Name: "data"})
	m.must(err)
	return c
}

// scale brings the other objects into line with the config.
func (m *model) scale() {
	c, v := m.config(), volume{ObjectMeta: named("data", nil)}
	before := c.Status.Pools
	c.Status.Phase, c.Status.Pools, v.Status.Phase = "Bound", nil, healthy
	for _, p := range c.Spec.Policy.Pools {
		if m.phases[p.Name] == "" {
			m.phases[p.Name] = "ReconstructingNewReplica"
		}
		if m.phases[p.Name] == healthy {
			v.Spec.Replicas++
		}
		c.Status.Pools = append(c.Status.Pools, p.Name)
		v.Status.Replicas = append(v.Status.Replicas, replicaStatus{ID: "ID-" + p.Name, Mode: m.phases[p.Name]})
		m.putReplica(p.Name)
	}
	for _, name := range before {
		if !slices.Contains(c.Status.Pools, name) {
			if slices.Contains(m.dead, name) {
				m.putReplica(name, replicaFinalizer)
			}
			m.must(m.API().Delete(m.t.Context(), gvk(replicaKind), client.ObjectKey{Namespace: "openebs", Name: name}))
			delete(m.phases, name)
		}
	}
	m.Put(gvk(volumeKind), v)
	m.Put(gvk(configKind), c)
}

func (m *model) putReplica(pool string, finalizers ...string) {
	r := replica{ObjectMeta: named(pool, map[string]string{poolLabel: pool, volumeLabel: "data"})}
	r.Finalizers, r.Spec.ID, r.Status.Phase, r.Status.Capacity.Total = finalizers, "ID-"+pool, m.phases[pool], "1.5G"
	m.Put(gvk(replicaKind), r)
}

func (m *model) step() {
	for name := range m.phases {
		if !slices.Contains(m.dead, name) {
			m.phases[name] = healthy
		}
	}
	m.scale()
}

// kill leaves every status as it was.
func (m *model) kill(name string) {
	m.dead = append(m.dead, name)
	m.PutNode(name, "zone-"+name, false)
}

func (m *model) driver() storage.Driver {
	api := m.API()
	api.Writer = interceptor.NewClient(m.Cluster, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, opts ...client.PatchOption) error {
			if err := c.Patch(ctx, o, p, opts...); err != nil || o.GetName() != "data" {
				return err
			}
			if now := m.config(); max(len(now.Spec.Policy.Pools), len(now.Status.Pools))-min(len(now.Spec.Policy.Pools), len(now.Status.Pools)) != 1 {
				return errors.New("a change must add or remove one pool")
			}
			m.scale()
			return nil
		},
	})
	return New(api)
}

func machine(name string) storage.Node { return storage.Node{Name: name, Machine: "machine-" + name} }

func (m *model) read() storage.Report {
	m.t.Helper()
	report, err := m.driver().Read(m.t.Context(), nil)
	m.must(err)
	storagetest.CheckReport(m.t, report)
	return report
}

func (m *model) evacuate(nodes ...string) {
	m.t.Helper()
	for _, name := range nodes {
		m.must(m.driver().Evacuate(m.t.Context(), machine(name)))
	}
}

// want checks the copies and Want, given as "a b (c) of 3", where c is not healthy.
func (m *model) want(tally string) {
	m.t.Helper()
	v := m.read().Volumes[0]
	var words []string
	for _, c := range v.Copies {
		words = append(words, map[bool]string{true: c.Node, false: "(" + c.Node + ")"}[c.Healthy])
	}
	if got := fmt.Sprint(strings.Join(words, " "), " of ", v.Want); got != tally {
		m.t.Errorf("the volume has %q, want %q", got, tally)
	}
}

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storagetest.Harness {
		m := newModel(t, "a", "b", "c")
		return storagetest.Harness{
			Node: machine("a"), Driver: m.driver, Offline: func() storage.Driver { return New(m.Dump()) },
			State: func() any {
				return m.State(gvk(configKind), gvk(replicaKind), gvk(poolKind), corev1.SchemeGroupVersion.WithKind("ConfigMap"))
			},
			Step: m.step, Disconnect: m.Disconnect, Kill: func() { m.kill("a") }, Destroy: func() { m.DeleteNode("a") },
		}
	})
}

func TestVolumeMovesOneReplicaAtATimeAndWaitsForEachRebuild(t *testing.T) {
	m := newModel(t, "a", "b", "c")
	m.evacuate("a", "b", "a", "b")
	m.want("a b c (d) of 3")
	m.step()
	m.evacuate("b", "a")
	m.want("b c d of 3")
	m.evacuate("a", "b")
	m.want("b c d (e) of 3")
}

func TestReplicaGoesOnlyToAPoolThatSuits(t *testing.T) {
	for name, spoil := range map[string]func(*model){
		"read-only":            func(m *model) { m.putPool("d", "fast", true) },
		"another pool cluster": func(m *model) { m.putPool("d", "slow", false) },
		"a zone that has one":  func(m *model) { m.PutNode("d", "zone-b", true) },
		"a dead node":          func(m *model) { m.kill("d") },
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, "a", "b", "c")
			m.putPool("e", "slow", false)
			spoil(m)
			m.evacuate("a")
			m.want("a b c of 3")
			if member := m.read().Members["a"]; member.WorkLeft == 0 || !member.Evacuating {
				t.Errorf("member = %+v, want it to wait", member)
			}
		})
	}
}

func TestStatusIsNotBelievedOnceItsWriterHasStopped(t *testing.T) {
	m := newModel(t, "a", "b", "c")
	m.kill("c")
	m.want("a b (c) of 3")
	if m.read().Volumes[0].Stuck == "" {
		t.Error("the volume is not Stuck, though nothing will mend it")
	}
	m.putTarget("c")
	m.want("(a) (b) (c) of 3")
}

func TestAbortAfterADeadReplicaWasDroppedRestoresTheCount(t *testing.T) {
	m := newModel(t, "a", "b", "c")
	m.kill("a")
	m.evacuate("a")
	m.want("b c of 3")
	for range 2 {
		m.must(m.driver().Restore(t.Context(), machine("a")))
		m.step()
	}
	m.want("b c d of 3")
	if mark := m.read().Members["a"].MarkedMachine; mark != "" {
		t.Errorf("Mark = %q, want none", mark)
	}
}

func TestMoveTurnsElsewhereWhenItsDestinationDies(t *testing.T) {
	m := newModel(t, "a", "b", "c")
	m.evacuate("a")
	m.kill("d")
	m.evacuate("a", "a")
	m.want("a b c (e) of 3")
}

func TestForgetReleasesTheReplicasOfADeadPool(t *testing.T) {
	m := newModel(t, "a", "b", "c")
	m.kill("a")
	m.evacuate("a", "a")
	m.step()
	m.evacuate("a")
	held := len(m.State(gvk(replicaKind)))
	m.DeleteNode("a")
	m.must(m.driver().Forget(t.Context(), machine("a")))
	if left := len(m.State(gvk(replicaKind))); held != 4 || left != 3 {
		t.Errorf("there were %d replicas and are %d, want 4 and 3", held, left)
	}
}

func TestVolumeWithFiveReplicasIsRefused(t *testing.T) {
	m := newModel(t, "a", "b", "c", "d", "e")
	if refusal := m.read().Members["a"].Refusal; refusal == nil || refusal.Reason != "CStorReplicationAtMaximum" {
		t.Errorf("refusal = %+v", refusal)
	}
}

func TestReplicaWithoutAConfigIsAnError(t *testing.T) {
	m := newModel(t, "a")
	m.must(m.API().Delete(t.Context(), gvk(configKind), client.ObjectKey{Namespace: "openebs", Name: "data"}))
	if _, err := m.driver().Read(t.Context(), nil); err == nil || !strings.Contains(err.Error(), configKind) {
		t.Errorf("Read: %v, want it to name the missing kind", err)
	}
}

func TestReportHasWhatTheDeadlineOfACopyNeeds(t *testing.T) {
	m := newModel(t, "a", "b", "c")
	m.evacuate("a")
	if r := m.read(); r.CopyRate <= 0 || r.Volumes[0].Size <= 0 {
		t.Errorf("CopyRate is %d and the volume's Size %d, want both", r.CopyRate, r.Volumes[0].Size)
	}
}

func TestStoppedNodeKeepsItsReplicaAndIsNoFault(t *testing.T) {
	m := newModel(t, "a", "b", "c")
	m.kill("a")
	m.want("(a) b c of 3")
	report, err := m.driver().Read(t.Context(), []string{"a"})
	m.must(err)
	if report.Members["a"].Ready || report.Volumes[0].Stuck != "" || report.NoticeTime == 0 || len(report.MovablePods) != 1 {
		t.Errorf("report = %+v, want a not Ready, no advice to repair it, a notice time, and movable targets", report)
	}
}

func TestVolumeOfTwoReplicasNeedsBothOnlyWhileAPodUsesIt(t *testing.T) {
	m := newModel(t, "a", "b")
	if v := m.read().Volumes[0]; v.Quorum != 2 || !v.Unused {
		t.Errorf("without a pod, volume = %+v", v)
	}
	if m.PutPodWithClaim("data"); m.read().Volumes[0].Unused {
		t.Error("a volume with a pod is Unused")
	}
}
