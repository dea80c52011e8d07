package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
)

const secret = "s3cr3t-token"

type result struct {
	stdout, stderr string
	code           int
}

func runWith(signals <-chan os.Signal, args ...string) result {
	var stdout, stderr strings.Builder
	code := Run(Env{
		Args: args, In: strings.NewReader(""), Out: &stdout, Err: &stderr, Signals: signals,
		Getenv: func(string) string { return "" }, SetLogger: func(logr.Logger) {},
	})
	return result{stdout.String(), stderr.String(), code}
}

func run(args ...string) result { return runWith(nil, append([]string{"replank"}, args...)...) }

func (r result) wantError(t *testing.T, code int, text string) {
	t.Helper()
	if r.code != code || r.stdout != "" || strings.Count(r.stderr, "\n") != 1 || !strings.Contains(r.stderr, text) || strings.Contains(r.stderr, secret) {
		t.Errorf("got %+v, want code %d and one line with %q", r, code, text)
	}
}

func kubeconfig(t *testing.T, server string, insecure bool) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	text := fmt.Sprintf(`
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: %t}}]
users: [{name: u, user: {token: %s}}]`, server, insecure, secret)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--kubeconfig=" + path
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestWrongUsageExits2WithOneLine(t *testing.T) {
	// A command line that is wrongly accepted then fails, and reaches no cluster.
	nowhere := "--kubeconfig=" + filepath.Join(t.TempDir(), "missing")
	for line, want := range map[string]string{
		"rool":                                      "Did you mean this? roll",
		"plan":                                      "name at least one pool",
		"plan w --surge 1":                          "unknown flag: --surge",
		"plan w --max-surg 1":                       "Did you mean --max-surge?",
		"plan w --unavailable 1":                    "Did you mean --max-unavailable?",
		"plan w --dry-run":                          "never changes anything",
		"apply --dry-run":                           "`replank diff`",
		"resume --node a":                           "pass the flag to `replank roll`",
		"roll w --all --nodes a":                    "not both",
		"plan w --now --window 01:00-02:00":         "not both",
		"history":                                   "Did you mean this? list",
		"plan w --max-surge -1":                     "use a number from 0",
		"plan w --max-surge 101%":                   "0% to 100%",
		"plan w --canary 1.5":                       "whole number",
		"plan w --soak 5":                           "with its unit",
		"plan w --step-timeout 0":                   "at least",
		"plan w --from=":                            "--from needs",
		"plan w -o xml":                             "json or yaml",
		"roll w --all --node a":                     "not both",
		"roll w --node=":                            "use the form NAME",
		"roll w --allow-pod cart":                   "NAMESPACE/NAME",
		"roll w --lease-duration 1ms":               "at least 1s",
		"maintain":                                  "with --job-image or --exec",
		"maintain --exec a --job-image b":           "not both",
		"maintain --exec=":                          "it is empty",
		"maintain --exec ssh -- a reboot":           "as one word, in quotes",
		"maintain --exec a --namespace b":           "runs no pod",
		"maintain --exec a --all":                   "takes every selected node",
		"maintain --exec a --expect-version latest": "such as v1.34.3+k3s1",
		"reboot -l a==(":                            "no label selector",
		"reboot --selector=":                        "give a label selector",
		"reboot --all --node a":                     "not both",
		"reboot --namespace A_":                     "not the name of a namespace",
		"reboot --max-surge 1":                      "unknown flag",
		"reboot -o policy":                          "needs --dry-run",
		"plan w --migrate-to v -l a=b":              "-l does not apply",
		"resume --exec a --job-image b":             "not both",
		"can-stop":                                  "name at least one node",
		"can-stop a --from=":                        "it is empty",
		"can-stop --node a":                         "named without a flag",
		"can-remove a,":                             "name of a node is empty",
		"hold a --accept-data-loss a":               "needs --remove",
		"hold a --remove --accept-outage a":         "does not go with --remove",
		"hold a --dry-run":                          "`replank can-stop`",
		"release":                                   "name at least one node",
		"status a b":                                "at most 1",
		"install":                                   "--crds",
		"completion csh":                            `"csh"`,
	} {
		t.Run(line, func(t *testing.T) {
			run(append(strings.Fields(line), nowhere)...).wantError(t, exitUsage, want)
		})
	}
}

func TestPolicyHoldsOnlyTheFlagsThatWereGiven(t *testing.T) {
	var r request
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	r.addFlags(flags)
	if err := flags.Parse(strings.Fields("--max-surge 25% --canary 0 --settle 0 --allow-pod a/b,c/d --allow-pod a/b")); err != nil {
		t.Fatal(err)
	}
	want := v1alpha1.NodeRollSpec{
		Policy:    v1alpha1.RollPolicy{MaxSurge: new(intstr.FromString("25%")), Canary: new(int32(0)), Settle: &metav1.Duration{}},
		Overrides: v1alpha1.Overrides{AllowPods: []string{"a/b", "c/d"}},
	}
	if diff := cmp.Diff(want, r.spec); diff != "" {
		t.Error(diff)
	}
}

func TestTroubleWithTheClusterGetsOneMessage(t *testing.T) {
	answer := func(code int) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "<html>\n"+r.Header.Get("Authorization"), code)
		}).URL
	}
	hanging := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	closed := serve(t, nil)
	closed.Close()
	for want, args := range map[string][]string{
		"rejected your credentials":      {kubeconfig(t, answer(http.StatusUnauthorized), true)},
		"HTTP status 502":                {kubeconfig(t, answer(http.StatusBadGateway), true)},
		"is not a Kubernetes API server": {kubeconfig(t, answer(http.StatusOK), true)},
		"is not trusted":                 {kubeconfig(t, answer(http.StatusOK), false)},
		"no answer within":               {kubeconfig(t, hanging.URL, true)},
		"cannot reach the cluster":       {kubeconfig(t, strings.Replace(closed.URL, "//", "//ada:"+secret+"@", 1), true)},
		`context "prod" does not exist`:  {kubeconfig(t, closed.URL, true), "--context=prod"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			run(append(args, "plan", "workers")...).wantError(t, exitError, want)
		})
	}
}

func TestSignalEndsAWaitForTheCluster(t *testing.T) {
	signals := make(chan os.Signal, 1)
	hanging := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		signals <- os.Interrupt
		<-r.Context().Done()
	})
	runWith(signals, "replank", "status", kubeconfig(t, hanging.URL, true)).wantError(t, exitError, "interrupted")
}

func TestSecondSignalAbandonsACommandThatIsStuck(t *testing.T) {
	unread, stdout := io.Pipe()
	defer unread.Close()
	signals := make(chan os.Signal, 2)
	signals <- os.Interrupt
	signals <- os.Interrupt
	code := Run(Env{Args: []string{"replank", "version"}, Out: stdout, Err: io.Discard, Signals: signals, SetLogger: func(logr.Logger) {}})
	if code != exitError {
		t.Errorf("got exit code %d", code)
	}
}

func TestNoTerminalIsNoConsent(t *testing.T) {
	a := &app{Env: Env{In: strings.NewReader("yes\n")}}
	if err := a.confirm(context.Background(), "Go?"); err == nil || !strings.Contains(err.Error(), "--yes") {
		t.Errorf("got %v", err)
	}
}

func TestHelpOfThePluginSaysKubectl(t *testing.T) {
	if got := runWith(nil, "/bin/kubectl-replank", "plan", "--help"); got.code != exitOK || !strings.Contains(got.stdout, "kubectl replank plan [POOL...]") {
		t.Errorf("got %+v", got)
	}
}

func TestVersionFlagPrintsWhatTheCommandDoes(t *testing.T) {
	if got, want := run("--version"), run("version"); got != want || got.code != exitOK {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
