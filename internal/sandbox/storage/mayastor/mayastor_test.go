package mayastor

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/storage/rig/rigtest"
	"github.com/replank/replank/internal/sandbox/verdict"
)

func TestDetachedVolumeIsNotRebuiltAndACarelessRollLosesIt(t *testing.T) {
	b := rigtest.Start(t, Start)
	send := func(method, path string, want int) string {
		t.Helper()
		answer := httptest.NewRecorder()
		b.Model.(http.Handler).ServeHTTP(answer, httptest.NewRequest(method, "/v0/"+path, nil))
		if answer.Code != want {
			t.Fatalf("%s %s: %d %s, want %d", method, path, answer.Code, answer.Body, want)
		}
		return answer.Body.String()
	}
	volumes := func() []volumeJSON {
		var page pageJSON
		b.OK(json.Unmarshal([]byte(send(http.MethodGet, "volumes?max_entries=0", http.StatusOK)), &page))
		return page.Entries
	}
	var idle string
	b.Await("two detached volumes", func() bool {
		detached := slices.DeleteFunc(volumes(), func(v volumeJSON) bool { return v.Spec.Target != nil })
		idle = "volumes/" + detached[0].Spec.UUID
		return len(detached) == 2
	})
	send(http.MethodPut, idle+"/replica_count/4", http.StatusInsufficientStorage)
	send(http.MethodPut, idle+"/replica_count/1", http.StatusPreconditionFailed)

	t.Log("A drain moves targets, and no replica.")
	send(http.MethodPut, "nodes/n1/drain/mine", http.StatusOK)
	b.Await("the drain", func() bool { return strings.Contains(send(http.MethodGet, "nodes", http.StatusOK), "drainedstate") })
	b.WantTripped("residue")
	send(http.MethodDelete, "nodes/n1/cordon/mine", http.StatusOK)
	b.WantTripped()

	t.Log("Every volume gets a fourth replica, and says that it is Online.")
	b.Grow("a")
	b.Await("a fourth pool", func() bool { return strings.Contains(send(http.MethodGet, "pools", http.StatusOK), "pool-4") })
	for _, v := range volumes() {
		send(http.MethodPut, "volumes/"+v.Spec.UUID+"/replica_count/4", http.StatusOK)
	}
	b.Await("the rebuilds", func() bool {
		return !slices.ContainsFunc(volumes(), func(v volumeJSON) bool { return v.State.Status != online })
	})

	t.Log("Loki loses a volume without having flushed, and etcd two members at once.")
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	b.OK(b.Client.Delete(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: named("storage-mayastor-loki-0")}))
	b.OK(b.Client.Delete(t.Context(), &corev1.Pod{ObjectMeta: named("mayastor-loki-0")}))
	etcdSet := &appsv1.StatefulSet{ObjectMeta: named("mayastor-etcd")}
	b.OK(b.Client.Patch(t.Context(), etcdSet, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":1}}`))))
	b.Await("both to be noticed", func() bool {
		checks, _ := b.Model.(*model).bundle.findings()
		return !slices.ContainsFunc(checks, func(c verdict.Check) bool { return len(c.Violations) == 0 })
	})

	b.Delete("n1")
	b.WantTripped("redundancy", "residue", "unflushed-logs", "bundled-quorums")
	b.Delete("n2", "n3")
	b.WantTripped("redundancy", "residue", "unflushed-logs", "bundled-quorums", "lost-volumes", "offline-zones")
}

func TestRebootedReplicaLooksOnlineBeforeItIsRebuilt(t *testing.T) {
	b := rigtest.Start(t, Start)
	m := b.Model.(*model)
	// children counts the replicas that lack data, by the state that the API shows for them.
	children := func(state string) (n int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, v := range m.volumes {
			for _, r := range v.replicas {
				if !r.synced && describeVolume(v).State.Replicas[r.uuid].Child == state {
					n++
				}
			}
		}
		return n
	}
	// At the real system's pace, the core agent notices nothing for 30 s.
	m.mu.Lock()
	m.TimeScale = 1
	m.mu.Unlock()
	b.Reboot("n1")
	b.Await("a replica that lacks data to show as Online", func() bool { return children(online) > 0 })
	b.WantTripped("residue")
	b.Reboot("n2")
	b.Await("the second zone to be noticed", func() bool {
		return slices.ContainsFunc(m.Checks(), func(c verdict.Check) bool { return c.Name == "offline-zones" && len(c.Violations) > 0 })
	})
}
