package mayastor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/storagetest"
)

// A model plays the REST API, with one volume to a page. It has nodes a to e, and
// two volumes on a and b: "live" has its target on a, and "idle" is detached.
type model struct {
	*storagetest.Cluster
	t       *testing.T
	labels  map[string][]string
	dead    map[string]bool
	volumes []*modelVolume
	// canned replaces the answer for a path.
	canned map[string]string
	writes []string
}

type modelVolume struct {
	name, target, frontend string
	count, snapshots       int
	// whole has a key for each node with a replica.
	whole map[string]bool
}

func newModel(t *testing.T) *model {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{
		Namespace: "openebs", Name: "rest", Labels: map[string]string{"app": "api-rest", "openebs.io/release": "x"},
	}}
	m := &model{Cluster: storagetest.NewCluster(t, service), t: t, labels: map[string][]string{}, dead: map[string]bool{}, canned: map[string]string{}}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		m.PutNode(name, "zone-"+name, true)
		m.labels[name] = nil
	}
	for _, v := range []*modelVolume{{name: "live", target: "a", frontend: "b"}, {name: "idle"}} {
		v.count, v.whole = 2, map[string]bool{"a": true, "b": true}
		m.volumes = append(m.volumes, v)
		m.PutBoundVolume(csiDriver, v.name)
	}
	return m
}

func (m *model) kill(name string) {
	m.dead[name] = true
	m.PutNode(name, "zone-"+name, false)
}

func (m *model) spare(v *modelVolume) string {
	for _, name := range slices.Sorted(maps.Keys(m.labels)) {
		if _, taken := v.whole[name]; !taken && !m.dead[name] && len(m.labels[name]) == 0 {
			return name
		}
	}
	return ""
}

// step moves targets, and rebuilds the volumes that have one.
func (m *model) step() {
	for _, v := range m.volumes {
		if v.target == "" {
			continue
		}
		if m.dead[v.target] || slices.Contains(m.labels[v.target], drainLabel) {
			v.target = "e"
		}
		for node := range v.whole {
			if v.whole[node] = true; m.dead[node] {
				delete(v.whole, node)
			}
		}
		if len(v.whole) < v.count {
			v.whole[m.spare(v)] = false
		}
	}
}

func (m *model) proxy(_ context.Context, r kubeapi.Request) (kubeapi.Reply, error) {
	path := strings.Join(r.Path[1:], "/")
	if r.Method != http.MethodGet {
		m.writes = append(m.writes, r.Method+" "+path)
		if !m.change(r) {
			return kubeapi.Reply{Status: http.StatusPreconditionFailed, Body: []byte(`{"message":"refused"}`)}, nil
		}
		return kubeapi.Reply{Status: http.StatusOK}, nil
	}
	body, ok := m.canned[path]
	if !ok {
		offset, _ := strconv.Atoi(r.Query.Get("starting_token"))
		body = m.print(path, offset)
	}
	return kubeapi.Reply{Status: http.StatusOK, Body: []byte(body)}, nil
}

func (m *model) print(path string, offset int) string {
	if path == "volumes" {
		next := map[bool]string{true: fmt.Sprintf(`,"next_token":%d`, offset+1)}[offset+1 < len(m.volumes)]
		return `{"entries":[` + m.printVolume(m.volumes[offset]) + `]` + next + `}`
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(m.labels)) {
		labels, _ := json.Marshal(append([]string{}, m.labels[name]...))
		items = append(items, fmt.Sprintf(`{"id":%q,"spec":{"cordondrainstate":{"cordonedstate":{"cordonlabels":%s}}},`+
			`"state":{"node":%[1]q,"status":%[3]q,"capacity":100,"used":10}}`, name, labels, map[bool]string{false: online, true: "Offline"}[m.dead[name]]))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func (m *model) printVolume(v *modelVolume) string {
	status, target := online, "null"
	var replicas []string
	for _, node := range slices.Sorted(maps.Keys(v.whole)) {
		child := ""
		if v.target != "" {
			if child = online; !v.whole[node] || m.dead[node] {
				child, status = "Degraded", "Degraded"
			}
			target = fmt.Sprintf(`{"node":%q,"frontend_nodes":[{"name":%q}]}`, v.target, v.frontend)
		}
		replicas = append(replicas, fmt.Sprintf(`"r-%s":{"node":%[1]q,"state":%q,"child-status":%q}`, node, map[bool]string{false: online, true: "Unknown"}[m.dead[node]], child))
	}
	return fmt.Sprintf(`{"spec":{"uuid":%q,"size":5,"num_replicas":%d,"num_snapshots":%d,"policy":{"self_heal":true},"target":%s},`+
		`"state":{"status":%q,"replica_topology":{%s}}}`, v.name, v.count, v.snapshots, target, status, strings.Join(replicas, ","))
}

func (m *model) change(r kubeapi.Request) bool {
	id, last, put := r.Path[2], r.Path[len(r.Path)-1], r.Method == http.MethodPut
	if r.Path[1] == "nodes" {
		had := slices.Contains(m.labels[id], last)
		if m.labels[id] = slices.DeleteFunc(m.labels[id], func(l string) bool { return l == last }); put {
			m.labels[id] = append(m.labels[id], last)
		}
		return had != put
	}
	v := m.volumes[slices.IndexFunc(m.volumes, func(v *modelVolume) bool { return v.name == id })]
	switch {
	case last == "target" && put && v.target == "" && strings.Contains(string(r.Body), rebuildFrontend):
		v.target, v.frontend = "e", rebuildFrontend
	case last == "target" && !put && v.target != "" && (!m.dead[v.target] || r.Query.Get("force") == "true"):
		v.target = ""
	case last == strconv.Itoa(v.count+1) && m.spare(v) != "":
		v.count, v.whole[m.spare(v)] = v.count+1, false
	case last == strconv.Itoa(v.count-1):
		// A broken replica goes first, and otherwise the newest.
		nodes := slices.Sorted(maps.Keys(v.whole))
		at := slices.IndexFunc(nodes, func(node string) bool { return !v.whole[node] || m.dead[node] })
		if v.count--; len(nodes) > v.count {
			delete(v.whole, nodes[(at+len(nodes))%len(nodes)])
		}
	default:
		return false
	}
	return true
}

func (m *model) driver() storage.Driver {
	api := m.API()
	api.Proxy = m.proxy
	return New(api)
}

func machine(name string) storage.Node { return storage.Node{Name: name, Machine: "machine-" + name} }

func (m *model) read() storage.Report {
	m.t.Helper()
	report, err := m.driver().Read(m.t.Context(), nil)
	if err != nil {
		m.t.Fatal(err)
	}
	storagetest.CheckReport(m.t, report)
	return report
}

// repeatWrite repeats a write for some nodes until it has had time to end.
func (m *model) repeatWrite(write func(storage.Driver, context.Context, storage.Node) error, step bool, nodes ...string) {
	m.t.Helper()
	for range 8 {
		for _, name := range nodes {
			if err := write(m.driver(), m.t.Context(), machine(name)); err != nil {
				m.t.Fatal(err)
			}
		}
		if step {
			m.step()
		}
	}
}

func (m *model) state() any {
	return fmt.Sprint(m.print("nodes", 0), m.print("volumes", 0), m.print("volumes", 1), m.State(corev1.SchemeGroupVersion.WithKind("ConfigMap")))
}

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storagetest.Harness {
		m := newModel(t)
		// The suite wants a hold-off undone without a trace, and a target that has moved stays where it is.
		m.volumes[0].frontend = "a"
		return storagetest.Harness{
			Node: machine("a"), Driver: m.driver, Offline: func() storage.Driver { return New(m.Dump()) }, NeedsLive: true,
			State: m.state, Step: m.step, Disconnect: m.Disconnect,
			Kill: func() { m.kill("a") }, Destroy: func() { m.kill("a"); m.DeleteNode("a") },
		}
	})
}

func TestCountIsLoweredOnlyOnceTheOldReplicaIsOutOfReach(t *testing.T) {
	m := newModel(t)
	m.labels["a"] = []string{"theirs"}
	m.repeatWrite(storage.Driver.Evacuate, true, "a")
	m.kill("a")
	m.repeatWrite(storage.Driver.Forget, false, "a")
	want := []string{
		"PUT nodes/a/cordon/replank", "PUT volumes/live/replica_count/3", "PUT volumes/idle/target", "PUT nodes/a/drain/replank-drain",
		"PUT volumes/idle/replica_count/3", "DELETE volumes/idle/target",
		"PUT volumes/live/replica_count/2", "PUT volumes/idle/target", "PUT volumes/idle/replica_count/2", "DELETE volumes/idle/target",
		"DELETE nodes/a/cordon/replank", "DELETE nodes/a/cordon/replank-drain",
	}
	if diff := cmp.Diff(want, m.writes); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	for _, v := range m.volumes {
		if !maps.Equal(v.whole, map[string]bool{"b": true, "c": true}) {
			t.Errorf("%s is on %v, want it whole on b and c", v.name, v.whole)
		}
	}
}

func TestNodesThatShareAVolumeAreEmptiedTogether(t *testing.T) {
	m := newModel(t)
	m.repeatWrite(storage.Driver.Evacuate, true, "a", "b")
	report := m.read()
	if report.Members["a"].WorkLeft+report.Members["b"].WorkLeft != 0 || m.volumes[1].count != 4 || report.Volumes[1].Want != 2 {
		t.Errorf("idle is set to %d replicas, want 4 and nothing left in %+v", m.volumes[1].count, report)
	}
}

// writeTogether asks one process for a write for each node, while the calls of the first are slow. It returns how
// often the system was read.
func (m *model) writeTogether(write func(storage.Driver, context.Context, storage.Node) error, nodes ...string) (reads int) {
	synctest.Test(m.t, func(t *testing.T) {
		api := m.API()
		api.Proxy = func(ctx context.Context, r kubeapi.Request) (kubeapi.Reply, error) {
			if r.Method == http.MethodGet && r.Path[1] == "pools" {
				reads++
			}
			time.Sleep(time.Millisecond)
			return m.proxy(ctx, r)
		}
		var all sync.WaitGroup
		for _, name := range nodes {
			all.Go(func() {
				if err := write(New(api), t.Context(), machine(name)); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		all.Wait()
	})
	return reads
}

func TestWritesThatShareAReadChangeAVolumeOnce(t *testing.T) {
	m := newModel(t)
	for range 8 {
		if reads := m.writeTogether(storage.Driver.Evacuate, "unknown", "a", "b"); reads != 2 {
			t.Errorf("three writes read the system %d times, want 2", reads)
		}
		m.step()
	}
	m.kill("a")
	m.kill("b")
	for range 12 {
		m.writeTogether(storage.Driver.Forget, "unknown", "a", "b")
	}
	for _, v := range m.volumes {
		if v.count != 2 || !maps.Equal(v.whole, map[string]bool{"c": true, "d": true}) {
			t.Errorf("%s is left at %d replicas on %v, want 2 on c and d. Calls: %q", v.name, v.count, v.whole, m.writes)
		}
	}
}

func TestPodGetsItsVolumeBackAndTheUnbuiltReplicaDoesNotCount(t *testing.T) {
	m := newModel(t)
	m.repeatWrite(storage.Driver.Evacuate, false, "a")
	attachment := storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "x"}}
	attachment.Spec.Source.PersistentVolumeName = new("idle")
	m.Put(storagev1.SchemeGroupVersion.WithKind("VolumeAttachment"), attachment)
	m.repeatWrite(storage.Driver.Evacuate, false, "a")
	if target := m.volumes[1].target; target != "" {
		t.Errorf("our target is still on %s", target)
	}
	want := []storage.Copy{{Node: "a", Healthy: true, Fate: storage.Moved}, {Node: "b", Healthy: true, Fate: storage.Moved}, {Node: "c", Fate: storage.Moved}}
	if diff := cmp.Diff(want, m.read().Volumes[1].Copies); diff != "" {
		t.Errorf("copies (-want +got):\n%s", diff)
	}
}

func TestDetachedVolumeIsNotHeldWhileItWaitsForRoom(t *testing.T) {
	m := newModel(t)
	for range 2 {
		if err := m.driver().Evacuate(t.Context(), machine("a")); err != nil {
			t.Fatal(err)
		}
	}
	if m.volumes[1].target == "" {
		t.Fatal("idle was not published")
	}
	m.canned["pools"] = "[]"
	m.repeatWrite(storage.Driver.Evacuate, false, "a")
	if target := m.volumes[1].target; target != "" {
		t.Errorf("our target is still on %s, and keeps pods from attaching", target)
	}
}

func TestRebuildTargetIsDeletedWhenItsNodeDies(t *testing.T) {
	m := newModel(t)
	m.repeatWrite(storage.Driver.Evacuate, false, "a")
	m.kill("e")
	if err := m.driver().Evacuate(t.Context(), machine("a")); err != nil || m.volumes[1].target != "" {
		t.Errorf("the target is on %q, and the error is %v; want neither", m.volumes[1].target, err)
	}
}

func TestNodeWithoutAPoolOnlineDoesNotSucceedOneWithAPool(t *testing.T) {
	m := newModel(t)
	m.canned["pools"] = `[{"spec":{"node":"a"},"state":{"node":"a","status":"Online"}},{"spec":{"node":"b"}}]`
	for name, want := range map[string][2]bool{"a": {true, false}, "b": {true, true}, "c": {false, true}} {
		if member := m.read().Members[name]; [2]bool{member.SuccessorMustJoin, member.NoDisks} != want {
			t.Errorf("%s is %+v, want Inherited and NoDisks to be %v", name, member, want)
		}
	}
}

func TestNodeWithSnapshotsIsRefused(t *testing.T) {
	m := newModel(t)
	m.volumes[0].snapshots = 1
	if members := m.read().Members; members["a"].Refusal == nil || members["c"].Refusal != nil {
		t.Errorf("members = %+v, want a refused and c not", members)
	}
}

func oddAnswers() map[string][]string {
	return map[string][]string{
		"nodes": {"", "null", "{}", "[]", "[{}]"},
		"pools": {"", "{}", `[{"state":{"used":"x"}}]`},
		"volumes": {
			"", "null", "{}", `{"entries":[]}`, `{"entries":[{}]}`, `{"entries":[null]}`, `{"entries":[],"next_token":0}`,
			`{"entries":[{"spec":{"uuid":"live","num_replicas":1},"state":{"status":"Online","replica_topology":{"r":{}}}}]}`,
		},
	}
}

func TestMissingOrOddAnswerIsAnError(t *testing.T) {
	m := newModel(t)
	for path, answers := range oddAnswers() {
		for _, answer := range answers {
			m.canned = map[string]string{path: answer}
			if _, err := m.driver().Read(t.Context(), nil); err == nil {
				t.Errorf("%s answered %q, and there is no error", path, answer)
			}
		}
	}
}

func FuzzReadNeverPanics(f *testing.F) {
	for path, answers := range oddAnswers() {
		for _, answer := range answers {
			f.Add(path, answer)
		}
	}
	f.Fuzz(func(t *testing.T, path, answer string) {
		m := newModel(t)
		m.canned[path] = answer
		if report, err := m.driver().Read(t.Context(), nil); err == nil {
			storagetest.CheckReport(t, report)
		}
	})
}

func TestCountIsLoweredAtOnceAfterTheDeadReplicaHasBeenDropped(t *testing.T) {
	m := newModel(t)
	m.repeatWrite(storage.Driver.Evacuate, true, "a")
	m.kill("a")
	api, live := m.API(), m.volumes[0]
	api.Proxy = func(ctx context.Context, r kubeapi.Request) (kubeapi.Reply, error) {
		if _, has := live.whole["a"]; has && strings.Join(r.Path[1:], "/") == "volumes/live/replica_count/2" {
			delete(live.whole, "a")
			return kubeapi.Reply{Status: http.StatusPreconditionFailed, Body: []byte(`{"message":"node a is not online"}`)}, nil
		}
		return m.proxy(ctx, r)
	}
	if err := New(api).Forget(t.Context(), machine("a")); err != nil || live.count != 2 || len(live.whole) != 2 {
		t.Errorf("one write left the count at %d and the replicas on %v: %v", live.count, live.whole, err)
	}
}
