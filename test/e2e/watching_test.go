package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/replank/replank/internal/render/report"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/monitoring"
)

const webhookSecret = "/services/s3cr3t"

// One of each declared kind. None has anything to do with the roll.
const watchedObjects = `
apiVersion: replank.dev/v1alpha1
kind: WorkerPool
metadata: {name: imported}
spec: {nodeSelector: {example.com/rack: none}}
---
apiVersion: replank.dev/v1alpha1
kind: ClusterAddon
metadata: {name: idle}
spec: {serviceAccount: {namespace: default, name: default}, manifests: "{apiVersion: v1, kind: ConfigMap, metadata: {name: idle, namespace: default}}"}
---
apiVersion: replank.dev/v1alpha1
kind: ZFSPool
metadata: {name: far}
spec: {node: elsewhere, poolName: tank, groups: [{name: a, type: Stripe, devices: [/dev/disk/by-id/none]}]}
`

func TestWatchedRollShowsInMetricsWebhookEventsAndReportUntilItIsPruned(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--storage", "longhorn", "--nodes", "3", "--zones", "3", "--apps", "1")
	hook := newWebhookInbox(t)
	first := r.startWatched(t, hook)
	first.await(t, "replank_operator_leader 1")
	second := r.startWatched(t, hook)
	old := r.nodeNames(t)

	r.apply(t, watchedObjects)
	scrapes := first.await(t, "replank_workerpool_ready{", "replank_clusteraddon_ready{", "replank_zfspool_ready{")
	r.Kubectl(t, "delete", "zfspool/far")

	held := r.holdDrain(t)
	p := r.roll(t, "--delete-emptydir-data")
	held.await(t, p)
	scrapes += first.await(t, `replank_roll_waits{reason="PodsTerminating",roll="workers-1"} 1`, `replank_roll_target_machines{roll="workers-1"} 3`)

	t.Run("every metric of the alerts and the dashboard is scraped", func(t *testing.T) {
		// The tests of the agent, the guard and the holds' metrics scrape the rest.
		for _, name := range monitoring.Names(t) {
			elsewhere := strings.HasPrefix(name, monitoring.AgentPrefix) || strings.HasPrefix(name, monitoring.GuardPrefix) || strings.HasPrefix(name, monitoring.HoldPrefix)
			if !elsewhere && !monitoring.Has(scrapes, name) {
				t.Errorf("no scrape has %s", name)
			}
		}
	})
	t.Run("a standby is ready and counts nothing twice", func(t *testing.T) {
		if text := second.await(t, "replank_operator_leader 0"); strings.Contains(text, "replank_roll_") {
			t.Errorf("the standby reports on rolls:\n%s", text)
		}
		if text, err := fetchText(t.Context(), second.probes+"/readyz"); text != "ok" {
			t.Errorf("/readyz answered %q, %v", text, err)
		}
	})

	// The short deadline may catch another node before the held one.
	failed := r.timeOut(t, p).failed().Spec.Node
	first.await(t, `replank_roll_phase{phase="Halted",roll="workers-1"} 1`)
	harness.Eventually(t, "the halt to be recorded as told", func(context.Context) (bool, error) {
		return r.rollState(t).roll.Annotations["replank.dev/notified-halt"] != "", nil
	})
	r.start(t, "report").MustExit(t, 0, "Halted", "Failed", failed)
	first.Kill(t)
	second.await(t, `replank_roll_phase{phase="Halted",roll="workers-1"} 1`)
	held.release(t)
	r.start(t, "resume").MustExit(t, 0)
	v := r.wantRolled(t, 3)
	second.await(t, `replank_roll_done_machines{roll="workers-1"} 3`, `replank_step_duration_seconds_count{step="Recovering"}`, `method="Delete",provider="ibm",result="Success"`)

	t.Run("the report tells what the sandbox saw", func(t *testing.T) { r.wantReport(t, old, failed, len(v.Facts.Deleted)) })
	t.Run("the roll and its nodes have events", func(t *testing.T) {
		harness.Eventually(t, "the events", func(context.Context) (bool, error) {
			events := r.Kubectl(t, "get", "events", "-o", "jsonpath={range .items[*]}{.involvedObject.kind}/{.reason} {end}")
			return hasAll(events, "NodeRoll/RollRunning", "NodeRoll/RollHalted", "NodeRoll/RollSucceeded", "Node/Draining", "Node/DeletingMachine", "Node/Replaced"), nil
		})
	})

	awaitOutput(t, second.Process, `"event":"finish"`)
	second.Signal(t, syscall.SIGTERM)
	second.MustExit(t, 0)
	third := r.startWatched(t, hook, "--retention", "1s")
	harness.Eventually(t, "the roll and its replacements to be pruned", func(context.Context) (bool, error) {
		all := r.listRolls(t)
		return len(all.rolls.Items)+len(all.replacements.Items) == 0, nil
	})

	t.Run("the webhook heard of each event once", func(t *testing.T) {
		got := hook.messages()
		if len(got) != 3 || !hasAll(got[0], "prod: Roll workers-1", "started") || !hasAll(got[1], "halted", "replank resume") || !hasAll(got[2], "succeeded", "3 of 3") {
			t.Errorf("got %q", got)
		}
	})
	t.Run("the logs are JSON and keep the secret", func(t *testing.T) {
		for line := range strings.Lines(first.Output() + second.Output() + third.Output()) {
			if !json.Valid([]byte(line)) || strings.Contains(line, webhookSecret) {
				t.Error(line)
			}
		}
	})
}

// wantReport takes the old nodes, the one that failed, and how many machines went.
func (r rig) wantReport(t *testing.T, old []string, failed string, deleted int) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.html")
	var account report.Report
	if err := json.Unmarshal([]byte(r.start(t, "report", "--html", file, "-o", "json").MustExit(t, 0).Stdout), &account); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(file)
	if err != nil || account.Done != 3 || account.Resumes != 1 || len(account.Overrides) != 1 || len(account.Machines) != deleted {
		t.Fatalf("%v: %+v", err, account)
	}
	if !slices.ContainsFunc(account.Problems, func(p report.Problem) bool { return p.Kind == report.PastFailure && p.Subject == failed }) {
		t.Errorf("the failure of %s is not among %+v", failed, account.Problems)
	}
	now := r.nodeNames(t)
	for _, m := range slices.DeleteFunc(account.Machines, func(m report.Machine) bool { return m.Surplus }) {
		if m.Outcome != report.Replaced || !slices.Contains(old, m.Node) || !slices.Contains(now, m.Successor.Node) ||
			m.Version == m.Successor.Version || len(m.Deletion.Storage) == 0 {
			t.Fatalf("got %+v", m)
		}
		for _, text := range []string{m.Machine, m.Successor.Machine, m.Deletion.Storage[0].Answer} {
			if !strings.Contains(string(page), text) {
				t.Errorf("the page lacks %q", text)
			}
		}
	}
}

func hasAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// A webhookInbox fails its first request, and keeps the others.
type webhookInbox struct {
	urlFile string

	mu    sync.Mutex
	tried bool
	texts []string
}

func newWebhookInbox(t *testing.T) *webhookInbox {
	t.Helper()
	inbox := &webhookInbox{urlFile: filepath.Join(t.TempDir(), "url")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		inbox.mu.Lock()
		defer inbox.mu.Unlock()
		var body struct{ Text string }
		if err := json.NewDecoder(request.Body).Decode(&body); err != nil || !inbox.tried {
			inbox.tried = true
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		inbox.texts = append(inbox.texts, body.Text)
	}))
	t.Cleanup(server.Close)
	if err := os.WriteFile(inbox.urlFile, []byte(server.URL+webhookSecret+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return inbox
}

func (w *webhookInbox) messages() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.texts)
}

// A watchedOperator has its metrics, probes, webhook and JSON logs on.
type watchedOperator struct {
	*harness.Process
	metrics, probes string
}

func (r rig) startWatched(t *testing.T, hook *webhookInbox, flags ...string) watchedOperator {
	t.Helper()
	free := func() string {
		// Nothing else in the tests takes ports of this address.
		listener, err := net.Listen("tcp", "127.0.77.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		return listener.Addr().String()
	}
	o := watchedOperator{metrics: free(), probes: free()}
	o.Process = r.start(t, "operator", append([]string{
		"--metrics-bind-address", o.metrics, "--health-probe-bind-address", o.probes, "--log-format", "json",
		"--webhook-url-file", hook.urlFile, "--cluster-name", "prod", "--lease-duration", "8s",
	}, flags...)...)
	return o
}

// await returns the first scrape that has all the texts.
func (o watchedOperator) await(t *testing.T, texts ...string) (scrape string) {
	t.Helper()
	harness.Eventually(t, "a scrape with "+strings.Join(texts, " and "), func(ctx context.Context) (_ bool, err error) {
		select {
		case <-o.Ended():
			t.Fatalf("%s has ended", o)
		default:
		}
		scrape, err = fetchText(ctx, o.metrics+"/metrics")
		return hasAll(scrape, texts...), err
	})
	return scrape
}

func fetchText(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
	if err != nil {
		return "", err
	}
	response, err := new(http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}
