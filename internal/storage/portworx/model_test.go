package portworx

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/storagetest"
)

const (
	onCloud = `{"cloudStorage":{"deviceSpecs":["size=100"]}}`
	onLocal = `{"storage":{"useAll":true}}`
)

// A model plays pxctl. It has nodes a to d, whose ids begin with "id-", a KVDB on
// a, b and c, and volume "live" on a and b.
type model struct {
	*storagetest.Cluster
	t     *testing.T
	nodes map[string]*modelNode
	kvdb  []string
	// replicas and adding are by volume.
	replicas map[string][]string
	adding   map[string]string
	// canned replaces the output of a command.
	canned map[string]string
	writes []string
	// moveTimeout is the cluster option, and refuseOptions makes its update fail.
	moveTimeout   string
	refuseOptions bool
}

type modelNode struct {
	Name    string
	Offline bool
}

func newModel(t *testing.T, spec string) *model {
	m := &model{
		Cluster: storagetest.NewCluster(t), t: t, nodes: map[string]*modelNode{}, kvdb: []string{"id-a", "id-b", "id-c"},
		replicas: map[string][]string{"live": {"id-a", "id-b"}}, adding: map[string]string{}, canned: map[string]string{}, moveTimeout: "1440",
	}
	m.configure(spec, "")
	m.PutBoundVolume("pxd.portworx.com", "live")
	for _, name := range []string{"a", "b", "c", "d"} {
		m.join(name, "id-"+name)
	}
	return m
}

func (m *model) configure(spec, args string) {
	m.Put(gvk("StorageCluster"), json.RawMessage(fmt.Sprintf(
		`{"metadata":{"namespace":"px","name":"main","annotations":{"portworx.io/misc-args":%q}},"spec":%s}`, args, spec)))
}

func (m *model) join(name, id string) {
	m.nodes[id] = &modelNode{Name: name}
	m.PutNode(name, "zone-"+name, true)
	m.PutPod("px", "portworx-"+name, name, map[string]string{"name": "portworx"})
}

func (m *model) kill(name string) {
	m.nodes["id-"+name].Offline = true
	m.PutNode(name, "zone-"+name, false)
}

func (m *model) destroyA() {
	m.kill("a")
	m.DeleteNode("a")
}

// step ends the increases of volumes whose nodes are all online, and repairs the KVDB.
func (m *model) step() {
	offline := func(id string) bool { return m.nodes[id] == nil || m.nodes[id].Offline }
	for v, id := range m.adding {
		if !offline(id) && !slices.ContainsFunc(m.replicas[v], offline) {
			m.replicas[v] = append(m.replicas[v], id)
			delete(m.adding, v)
		}
	}
	if m.kvdb = slices.DeleteFunc(m.kvdb, offline); len(m.kvdb) < 3 {
		m.kvdb = append(m.kvdb, "id-d")
	}
}

func (m *model) exec(_ context.Context, cmd kubeapi.Command) (kubeapi.Result, error) {
	command := strings.Join(cmd.Args[1:], " ")
	if out, ok := m.canned[command]; ok {
		return kubeapi.Result{Stdout: []byte(out)}, nil
	}
	if out := m.print(command); out != "" {
		return kubeapi.Result{Stdout: []byte(out)}, nil
	}
	m.writes = append(m.writes, command)
	if !m.change(cmd.Args[1:]) {
		return kubeapi.Result{ExitCode: 1, Stderr: []byte("refused")}, nil
	}
	return kubeapi.Result{}, nil
}

func (m *model) print(command string) string {
	var items []string
	switch command {
	case "cluster options list":
		return "Auto decommission timeout (minutes)  :  20\nReplica move timeout (minutes)       :  " + m.moveTimeout + "\nRe-add timeout (minutes)             :  1440\n"
	case "-j status":
		for _, id := range slices.Sorted(maps.Keys(m.nodes)) {
			status := map[bool]int{false: 2, true: 3}[m.nodes[id].Offline]
			items = append(items, fmt.Sprintf(`{"Id":%q,"SchedulerNodeName":%q,"Status":%d,"Pools":[{"TotalSize":1.07e+12,"Used":5}],`+
				`"NodeData":{"STORAGE-INFO":{"Status":"Up"}}}`, id, m.nodes[id].Name, status))
		}
		return `{"status":"STATUS_OK","cluster":{"Nodes":[` + strings.Join(items, ",") + `]}}`
	case "-j service kvdb members":
		for _, id := range m.kvdb {
			items = append(items, fmt.Sprintf(`%q:{"IsHealthy":%t}`, id, m.nodes[id] != nil && !m.nodes[id].Offline))
		}
		return "{" + strings.Join(items, ",") + "}"
	case "-j volume list --all":
		for _, v := range slices.Sorted(maps.Keys(m.replicas)) {
			state := map[bool]string{true: "clean", false: "resync"}[m.adding[v] == ""]
			items = append(items, volumeJSON(v, m.replicas[v], fmt.Sprintf(
				`"RuntimeState":%q,"ReplicaSetCurrMid":%q,"ReplNewNodeMid":%q`, state, strings.Join(m.replicas[v], ","), m.adding[v])))
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	return ""
}

func volumeJSON(id string, nodes []string, state string) string {
	return fmt.Sprintf(`{"id":%q,"status":"up","usage":"1024","spec":{"ha_level":"%d"},"replica_sets":[{"nodes":["%s"]}],`+
		`"runtime_state":[{"runtime_state":{%s}}]}`, id, len(nodes), strings.Join(nodes, `","`), state)
}

func (m *model) change(args []string) bool {
	last := args[len(args)-1]
	switch {
	case args[1] == "options" && !m.refuseOptions:
		m.moveTimeout = last
	case len(args) == 3 && args[1] == "delete" && m.nodes[last].Offline:
		delete(m.nodes, last)
	case args[2] == "--cancel" && m.adding[last] != "":
		delete(m.adding, last)
	case len(args) != 7 || m.adding[last] != "":
		return false
	case args[3] == strconv.Itoa(len(m.replicas[last])+1) && len(m.replicas[last]) < 3:
		m.adding[last] = args[5]
	case args[3] == strconv.Itoa(len(m.replicas[last])-1):
		m.replicas[last] = slices.DeleteFunc(m.replicas[last], func(id string) bool { return id == args[5] })
	default:
		return false
	}
	return true
}

func (m *model) driver() storage.Driver {
	api := m.API()
	api.Exec = m.exec
	return New(api)
}

func (m *model) harness() storagetest.Harness {
	return storagetest.Harness{
		Node: nodeA(), Driver: m.driver, Offline: func() storage.Driver { return New(m.Dump()) }, NeedsLive: true,
		State: func() any {
			return fmt.Sprint(m.print("-j status"), m.replicas, m.adding, m.moveTimeout, m.State(corev1.SchemeGroupVersion.WithKind("ConfigMap")))
		},
		Step: m.step, Destroy: m.destroyA, Disconnect: m.Disconnect, Kill: func() { m.kill("a") },
	}
}

func nodeA() storage.Node { return storage.Node{Name: "a", Machine: "machine-a"} }

func (m *model) read() storage.Report {
	m.t.Helper()
	report, err := m.driver().Read(m.t.Context(), nil)
	if err != nil {
		m.t.Fatal(err)
	}
	storagetest.CheckReport(m.t, report)
	return report
}

// repeatWrite makes a write for node a some times, and lets Portworx act after each.
func (m *model) repeatWrite(times int, write func(storage.Driver, context.Context, storage.Node) error) {
	m.t.Helper()
	for range times {
		if err := write(m.driver(), m.t.Context(), nodeA()); err != nil {
			m.t.Fatal(err)
		}
		m.step()
	}
}

// copies gives a volume's healthy copies and its Want, as "a,b of 3".
func (m *model) copies(name string) string {
	m.t.Helper()
	for _, v := range m.read().Volumes {
		var nodes []string
		for _, c := range v.Copies {
			if c.Healthy {
				nodes = append(nodes, c.Node)
			}
		}
		if v.Name == name {
			return fmt.Sprint(strings.Join(nodes, ","), " of ", v.Want)
		}
	}
	return "missing"
}

func (m *model) want(name, tally string) {
	m.t.Helper()
	if got := m.copies(name); got != tally {
		m.t.Errorf("%s has %q, want %q", name, got, tally)
	}
}
