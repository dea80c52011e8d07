package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sandbox(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, exec.CommandContext(t.Context(), harness.Binary(t, "replank-sandbox"), args...))
}

func refused(t *testing.T, got harness.Result, code int, message string) {
	t.Helper()
	if got.Code != code || !strings.Contains(got.Stderr, message) {
		t.Errorf("got %+v; want exit %d and %q", got, code, message)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	dir := t.TempDir()
	for _, test := range []struct {
		args    string
		code    int
		message string
	}{
		{"up --cloud nimbus", 2, `--cloud "nimbus" is unknown`},
		{"up --storage tape", 2, `--storage "tape" is unknown`},
		{"up --nodes 2", 2, "a node for each zone"},
		{"up --apps 100", 2, "have only 144"},
		{"up --workloads staging", 2, "plain, production"},
		{"up --workloads production --nodes 2 --zones 1", 2, "needs --nodes 3"},
		{"up --workloads production --apps 48", 2, "keeps 2 CPUs"},
		{"up --kubelets virtual", 2, "emulated, real"},
		{"up --kubelets real --storage longhorn", 2, "has no images"},
		{"up --kubelets real --workloads production", 2, "has no images"},
		{"up --kubelets real --workloads databases --nodes 2 --zones 1", 2, "needs --nodes 3"},
		{"up --workloads databases", 2, "needs --kubelets real"},
		{"up --control-plane 3", 2, "needs --kubelets real and --cloud none"},
		{"up --control-plane 2 --kubelets real --cloud none", 2, "choose 1 or 3"},
		{"up --control-plane 3 --kubelets real --cloud none --nodes 2 --zones 1", 2, "needs --nodes 3"},
		{"up --image app.tar", 2, "needs --kubelets real"},
		{"verify --allow-down month-end", 2, "NAMESPACE/KIND/NAME"},
		{"up --boot -1s", 2, "negative"},
		{"up --time-scale NaN", 2, "--time-scale"},
		{"roll --with hope", 2, "kubectl, kubectl-reboot, careless or careless-reboot"},
		{"roll --with kubectl --width 0", 2, "--width"},
		{"verify --max-surge -1", 2, "whole number"},
		{"verify -o xml", 2, `"xml" is unknown`},
		{"fault", 2, "name a fault"},
		{"verify", 1, "no sandbox is up"},
		{"down", 0, "No sandbox is up"},
	} {
		t.Run(test.args, func(t *testing.T) {
			refused(t, sandbox(t, append(strings.Fields(test.args), "--dir", dir)...), test.code, test.message)
		})
	}
	left, err := os.ReadDir(dir)
	must(t, err)
	equal(t, "files left", len(left), 0)
}

func TestUpKeepsFilesThatAreNotASandboxes(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the Kubernetes programs")
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte("mine"), 0o600))
	refused(t, sandbox(t, "up", "--dir", dir), 1, "is not a sandbox's")
	refused(t, sandbox(t, "down", "--dir", dir), 0, "No sandbox is up")
	kept, err := os.ReadFile(filepath.Join(dir, "kubeconfig"))
	must(t, err)
	equal(t, "the file", string(kept), "mine")
}

func TestTheSandboxEndsWithItsOwner(t *testing.T) {
	owner := exec.CommandContext(t.Context(), "sleep", "3600")
	must(t, owner.Start())
	s := harness.Up(t, "--nodes=1", "--zones=1", "--apps=0", "--owner", strconv.Itoa(owner.Process.Pid))
	refused(t, sandbox(t, "up", "--dir", s.Dir), 1, "already up")

	must(t, owner.Process.Kill())
	_ = owner.Wait() // it was killed
	harness.Eventually(t, "the API server to go", func(ctx context.Context) (bool, error) {
		err := s.Client.List(ctx, &corev1.NodeList{})
		return errors.Is(err, syscall.ECONNREFUSED), nil
	})
	refused(t, sandbox(t, "verify", "--dir", s.Dir), 1, "no sandbox is up")
}
