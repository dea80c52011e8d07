package bundled

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/storagetest"
)

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storagetest.Harness {
		b := newBed(t, "etcd", "loki", "minio")
		return storagetest.Harness{
			Node: machine("a"), Driver: func() storage.Driver { return b.driver() },
			Offline: func() storage.Driver { return New(b.Dump(), namespace, "x") },
			State: func() any {
				return []any{len(b.etcd), len(b.prepared), b.State(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))}
			},
			Destroy: func() { b.DeleteNode("a") }, Disconnect: b.Disconnect,
		}
	})
}

func TestEtcdMemberIsDiscardedOnlyOnceEvictedAndWithTheOthersHealthy(t *testing.T) {
	b := newBed(t, "etcd")
	kept := func(when string) {
		t.Helper()
		if b.evacuate(); !b.hasClaim("etcd-0") || len(b.writes) > 0 || !b.read().Members["a"].Evacuating {
			t.Fatalf("%s: the claim is gone, more is asked for, or etcd was told %v", when, b.writes)
		}
	}
	kept("in service")
	b.cordon("a")
	kept("cordoned")
	b.evict("etcd-0")
	b.broken["etcd-2"] = true
	kept("evicted, with another member Ready and not answering")

	b.broken["etcd-2"] = false
	if b.read().Members["a"].Evacuating {
		t.Fatal("the report does not ask for the next step")
	}
	b.evacuate()
	if diff := cmp.Diff([]string{`etcd-1 POST v3/cluster/member/remove {"ID":"10"}`}, b.writes); diff != "" || b.hasClaim("etcd-0") {
		t.Errorf("the claim is still there, or the calls differ (-want +got):\n%s", diff)
	}
	b.place("etcd-0", "d")
	if _, member := b.read().Members["a"]; !member || healthy(b.read()) != "b,c" {
		t.Errorf("before the new pod has joined: %+v", b.read())
	}
	b.etcd["13"] = "etcd-0"
	if b.evacuate(); healthy(b.read()) != "b,c,d" {
		t.Errorf("after it has joined: %+v", b.read())
	}
}

func TestAbortKeepsAnEvictedMemberUnlessItsRemovalHasBegun(t *testing.T) {
	for _, begun := range []bool{false, true} {
		b := newBed(t, "etcd")
		b.evacuate()
		b.evict("etcd-0")
		if begun {
			delete(b.etcd, "10")
			edit(b, &corev1.PersistentVolumeClaim{}, client.ObjectKey{Namespace: namespace, Name: "data-etcd-0"}, func(c *corev1.PersistentVolumeClaim) {
				c.Annotations[markAnnotation] = `{"node":"a","machine":"machine-a","retiring":true}`
			})
		}
		b.must(b.driver().Restore(t.Context(), machine("a")))
		if b.hasClaim("etcd-0") == begun || b.read().Members["a"].MarkedMachine != "" {
			t.Errorf("begun %v: claim kept %v, member %+v", begun, b.hasClaim("etcd-0"), b.read().Members["a"])
		}
	}
}

func TestMemberOnANodeThatIsDownWaitsForTheDrain(t *testing.T) {
	b := newBed(t, "etcd")
	b.PutNode("a", "zone-a", false)
	if b.evacuate(); !b.hasClaim("etcd-0") {
		t.Fatal("the claim went while the node might still return")
	}
	b.lose(time.Hour)
	if b.evacuate(); b.hasClaim("etcd-0") {
		t.Error("the claim is still there")
	}
}

func TestLokiFlushesBeforeItMayStop(t *testing.T) {
	b := newBed(t, "loki")
	b.queue = 7
	b.evacuate()
	if diff := cmp.Diff([]string{"loki-0 POST flush", "loki-0 POST ingester/prepare_shutdown"}, b.writes); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	for _, queue := range []int{7, 0} {
		b.queue = queue
		if b.settle(); b.read().Members["a"].WorkLeft != int64(queue) {
			t.Errorf("with a queue of %d, member = %+v", queue, b.read().Members["a"])
		}
	}
	delete(b.prepared, "loki-0")
	if a := b.read().Members["a"]; a.WorkLeft == 0 || a.Evacuating {
		t.Errorf("after a restart of the pod, member = %+v, want it prepared again", a)
	}
}

func TestMinIOIsDegradedWhileADriveHeals(t *testing.T) {
	b := newBed(t, "minio")
	b.place("minio-0", "d")
	if b.healing = "minio-0"; healthy(b.read()) != "b,c" {
		t.Errorf("healthy on %s, want b,c", healthy(b.read()))
	}
}

func TestLokiThatNothingReplicatesIsASoleCopyWithItsOwnRemedy(t *testing.T) {
	for name, change := range map[string]func(*bed){
		"one pod":              func(b *bed) { b.editSet("loki", func(s *appsv1.StatefulSet) { s.Spec.Replicas = nil }) },
		"one copy of each log": func(b *bed) { b.factor = 1 },
		"logs on its volumes":  func(b *bed) { b.objectStore = "filesystem" },
	} {
		b := newBed(t, "loki")
		change(b)
		b.cordon("a")
		b.evict("loki-0")
		b.evacuate()
		if v := b.read().Volumes[0]; v.Copies[0].Fate != storage.Stranded || !strings.Contains(v.Remedy, "delete pvc data-loki-0") || !b.hasClaim("loki-0") {
			t.Errorf("%s: volume = %+v, want it stranded and untouched", name, v)
		}
	}
}

func TestTwoMembersOnOneNodeAreRefused(t *testing.T) {
	b := newBed(t, "minio")
	b.place("minio-1", "a")
	if c := b.read().Volumes[0].Copies[0]; c.Fate != storage.Stranded || c.DrainBlocker == nil {
		t.Errorf("copy = %+v, want it stranded and guarded", c)
	}
}

func setEnv(name, value string) func(*bed) {
	return func(b *bed) {
		b.editSet("etcd", func(s *appsv1.StatefulSet) {
			s.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: name, Value: value}}
		})
	}
}

func TestEtcdThatWouldFoundANewClusterBlocks(t *testing.T) {
	b := newBed(t, "etcd")
	for state, blocks := range map[string]bool{"new": true, "existing": false} {
		setEnv("ETCD_INITIAL_CLUSTER_STATE", state)(b)
		if got := b.read().Members["a"].RemovalBlockers; finding.Blocks(got) != blocks {
			t.Errorf("state %s: blockers = %+v", state, got)
		}
	}
}

func TestEtcdThatCannotBeRebuiltIsLeftToTheLocalDriver(t *testing.T) {
	volume := func(change func(*corev1.PersistentVolume)) func(*bed) {
		return func(b *bed) { edit(b, &corev1.PersistentVolume{}, client.ObjectKey{Name: "pv-2"}, change) }
	}
	for name, change := range map[string]func(*bed){
		"":             func(*bed) {},
		"TLS":          setEnv("ETCD_LISTEN_CLIENT_URLS", "https://0.0.0.0:2379"),
		"a password":   setEnv("ETCD_ROOT_PASSWORD", ""),
		"made by hand": volume(func(pv *corev1.PersistentVolume) { pv.Annotations = nil }),
		"retained":     volume(func(pv *corev1.PersistentVolume) { pv.Spec.PersistentVolumeReclaimPolicy = "Retain" }),
		"another release": func(b *bed) {
			b.editSet("etcd", func(s *appsv1.StatefulSet) { s.Spec.Template.Labels["release"] = "y" })
		},
	} {
		b := newBed(t, "etcd")
		change(b)
		d := b.driver()
		_, err := d.Read(t.Context(), nil)
		b.must(err)
		if claims := d.Owns(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-1"}}); claims != (name == "") {
			t.Errorf("%q: Claims = %v", name, claims)
		}
	}
}

func TestOddEtcdIsAnError(t *testing.T) {
	for want, change := range map[string]func(*bed){
		"status 503": func(b *bed) { b.broken = map[string]bool{"etcd-0": true, "etcd-1": true, "etcd-2": true} },
		"no members": func(b *bed) { clear(b.etcd) },
		"4 members":  func(b *bed) { b.etcd["13"] = "etcd-3" },
	} {
		b := newBed(t, "etcd")
		change(b)
		if _, err := b.driver().Read(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Read: %v, want an error that says %q", err, want)
		}
	}
}

func TestMemberIsRebuiltOnlyWhereItsPodMayRun(t *testing.T) {
	b := newBed(t, "etcd")
	edit(b, &corev1.Node{}, client.ObjectKey{Name: "d"}, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	})
	if hosts := b.read().Volumes[0].Hosts; !slices.Equal(hosts, []string{"a", "b", "c"}) {
		t.Errorf("Hosts = %v, want all but the tainted node", hosts)
	}
}

func TestVolumeOfADeletedClaimIsNotLeftToPassForASoleCopy(t *testing.T) {
	for policy, want := range map[corev1.PersistentVolumeReclaimPolicy]bool{corev1.PersistentVolumeReclaimDelete: true, corev1.PersistentVolumeReclaimRetain: false} {
		b, old := newBed(t, "etcd"), &corev1.PersistentVolume{}
		edit(b, old, client.ObjectKey{Name: "pv-1"}, func(pv *corev1.PersistentVolume) {
			pv.Spec.ClaimRef, pv.Spec.PersistentVolumeReclaimPolicy = &corev1.ObjectReference{Namespace: namespace, Name: "data-etcd-0"}, policy
		})
		b.place("etcd-0", "d")
		d := b.driver()
		if _, err := d.Read(t.Context(), nil); err != nil || d.Owns(old) != want {
			t.Errorf("with the reclaim policy %s, the old volume is claimed: %t (%v)", policy, d.Owns(old), err)
		}
	}
}

// Claims are listed before volumes, so a member that is being replaced can show like this.
func TestSetIsShortOfAMemberWhoseVolumeWentAfterItsClaimWasRead(t *testing.T) {
	b := newBed(t, "minio")
	b.must(b.Delete(t.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-1"}}))
	if volumes := b.read().Volumes; len(volumes) != 1 || volumes[0].Want != 3 || len(volumes[0].Copies) != 2 {
		t.Errorf("volumes = %+v, want MinIO with 2 of 3 copies", volumes)
	}
}

func TestSoleEtcdMemberServesEveryNodeAndSoleLokiOnlyItsOwn(t *testing.T) {
	for app, local := range map[string]bool{"etcd": false, "loki": true} {
		b := newBed(t, app)
		b.editSet(app, func(s *appsv1.StatefulSet) { s.Spec.Replicas = nil })
		if report := b.read(); report.Volumes[0].Local != local || (len(report.Pods) == 0) != local {
			t.Errorf("%s: report = %+v, want Local %t, and the pod of a volume that is not local left running", app, report, local)
		}
	}
}

func TestMemberThatIsEvictedForAStopIsListedAndNotStuck(t *testing.T) {
	b := newBed(t, "loki")
	b.cordon("a")
	b.evict("loki-0")
	report, err := b.driver().Read(t.Context(), []string{"a"})
	b.must(err)
	if v := report.Volumes[0]; v.Stuck != "" || v.Copies[0].Node != "a" || healthy(report) != "b,c" {
		t.Errorf("volume = %+v, want the member on a offline, and no advice to abort", v)
	}
}
