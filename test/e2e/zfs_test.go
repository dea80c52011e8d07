package e2e

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replank/replank/internal/sandbox/storage/zfs/host"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/monitoring"
	"github.com/replank/replank/test/prereq"
)

// newZFSRig has a pool on each of its nodes, each in a zone of its own.
func newZFSRig(t *testing.T, nodes string, flags ...string) rig {
	t.Helper()
	if err := host.Check(); err != nil {
		prereq.Missing(t, "a ZFS for tests", err.Error())
	}
	// The sandbox looks for it beside itself.
	harness.Binary(t, "replank")
	return newRig(t, append([]string{"--storage", "zfs", "--nodes", nodes, "--zones", nodes, "--apps", "0"}, flags...)...)
}

func (r rig) zfsField(t *testing.T, path string) string {
	t.Helper()
	return r.Kubectl(t, "get", "zfspools", "-o", "jsonpath={.items[*]"+path+"}")
}

func (r rig) zfsNodeFile(t *testing.T, node, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(r.Getenv("ZFS_NODES"), node, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantPoolsCarried is wantRolled, and makes sure that the files were compared.
func (r rig) wantPoolsCarried(t *testing.T, pools int, terms ...string) {
	t.Helper()
	compared := 0
	for _, check := range r.wantRolled(t, pools, terms...).Checks {
		if check.Name == "volume-files" {
			compared = check.Count
		}
	}
	if compared != 2*pools {
		t.Errorf("%d files were compared by checksum, want %d", compared, 2*pools)
	}
}

func TestZFSPoolsAreCarriedThroughARollWithTheirFiles(t *testing.T) {
	t.Parallel()
	r := newZFSRig(t, "2")
	guids := r.zfsField(t, ".status.guid")
	declare := func(disks string) {
		r.Kubectl(t, "patch", "zfspool/data-1", "--type=merge", "-p", `{"spec":{"disks":"`+disks+`"}}`)
	}
	declare("Ephemeral")
	r.awaitPlan(t, 3, "lacks disks: Retained")
	declare("Retained")
	harness.Eventually(t, "the plan to be clear", func(context.Context) (bool, error) {
		return harness.Run(t, r.Command(t, "replank", "plan", "workers")).Code == 0, nil
	})

	// The operator, and the agents of new nodes, have only the chart's roles.
	r.Deploy(t, "zfs.enabled=true", "checks.jobNamespaces={openebs}")
	operator := r.start(t, "operator")
	r.awaitLeader(t, operator)
	r.roll(t).MustExit(t, 0)
	r.wantPoolsCarried(t, 2, "--max-surge", "2", "--max-unavailable", "0")
	if after := r.zfsField(t, ".status.guid"); after != guids {
		t.Errorf("the pools' GUIDs are %s, and were %s", after, guids)
	}

	node := strings.Fields(r.zfsField(t, ".status.node"))[0]
	if log := r.zfsNodeFile(t, node, "agent.log"); strings.Contains(log, "forbidden") {
		t.Errorf("the agent was refused something:\n%s", log)
	}
	response, err := http.Get("http://" + r.zfsNodeFile(t, node, "agent.metrics") + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	scrape, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	monitoring.WantScraped(t, string(scrape), monitoring.AgentPrefix)
	if imported := `operation="import",pool="data-1",result="success"} 1`; !strings.Contains(string(scrape), imported) {
		t.Errorf("the scrape lacks %s", imported)
	}
	if events := r.Kubectl(t, "get", "events", "--field-selector", "involvedObject.kind=ZFSPool"); !strings.Contains(events, "Exported") || !strings.Contains(events, "Imported") {
		t.Errorf("the events do not tell of the move:\n%s", events)
	}
}
