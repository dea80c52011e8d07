// Package harness drives sandboxes and replank's programs from end-to-end
// tests and benchmarks, through the same commands that a user types.
//
//	s := harness.Up(t, "--storage", "longhorn")
//	harness.MustRun(t, s.Command(t, "replank", "roll", "workers", "--yes"))
//	v := s.MustVerify(t, "--max-surge", "3")
package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/session"
	"github.com/replank/replank/internal/sandbox/verdict"
)

const sandboxProgram = "replank-sandbox"

// Sandbox is a running sandbox.
type Sandbox struct {
	Dir string
	// Env is the whole environment of a shell that has sourced the env file.
	Env []string
	// REST and Client act as an administrator. Client's scheme is its own and
	// has the built-in kinds; add others to Client.Scheme().
	REST   *rest.Config
	Client client.WithWatch

	operator atomic.Pointer[deployed]
}

// Up starts a sandbox with the given flags of `up`. It goes down when the test
// ends, or when the test process dies. With -short, the test is skipped.
func Up(t testing.TB, args ...string) *Sandbox {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a sandbox")
	}
	program, dir := Binary(t, sandboxProgram), session.Dir(t.TempDir())
	s := &Sandbox{Dir: string(dir)}
	t.Cleanup(func() {
		if output, err := exec.Command(program, "down", "--dir", s.Dir).CombinedOutput(); err != nil {
			t.Errorf("take the sandbox down: %v\n%s", err, output)
		}
		if log, err := os.ReadFile(dir.Log()); err == nil && t.Failed() {
			t.Logf("the end of the sandbox's log:\n%s", log[max(len(log)-4096, 0):])
		}
	})
	args = append([]string{"up", "--dir", s.Dir, "--owner", strconv.Itoa(os.Getpid()), "--daemonset"}, args...)
	MustRun(t, exec.CommandContext(t.Context(), program, args...))

	sourced := MustRun(t, exec.CommandContext(t.Context(), "sh", "-c", `. "$1" && exec env -0`, "sh", dir.Env()))
	s.Env = strings.Split(strings.TrimSuffix(sourced.Stdout, "\x00"), "\x00")
	if err := s.connect(); err != nil {
		t.Fatalf("connect to the sandbox: %v", err)
	}
	return s
}

func (s *Sandbox) connect() (err error) {
	if s.REST, err = clientcmd.BuildConfigFromFlags("", s.Getenv("KUBECONFIG")); err != nil {
		return err
	}
	s.REST.QPS, s.REST.UserAgent = -1, "test"
	s.REST.WarningHandler = rest.NoWarnings{}
	kinds := runtime.NewScheme()
	if err := scheme.AddToScheme(kinds); err != nil {
		return err
	}
	s.Client, err = client.NewWithWatch(s.REST, client.Options{Scheme: kinds, Log: klog.Background()})
	return err
}

// Getenv returns a variable of Env.
func (s *Sandbox) Getenv(name string) string {
	for _, pair := range slices.Backward(s.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Command prepares kubectl, or a program from cmd/, to run against the sandbox.
// It is killed when the test ends.
func (s *Sandbox) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	path := session.Dir(s.Dir).Kubectl()
	if program != "kubectl" {
		path = Binary(t, program)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = slices.Clone(s.Env)
	return cmd
}

// Kubectl runs kubectl, which must succeed, and returns what it printed.
func (s *Sandbox) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return MustRun(t, s.Command(t, "kubectl", args...)).Stdout
}

// Nodes returns the nodes, by name.
func (s *Sandbox) Nodes(t testing.TB) []corev1.Node {
	t.Helper()
	var nodes corev1.NodeList
	if err := s.Client.List(t.Context(), &nodes); err != nil {
		t.Fatalf("list nodes: %v", err)
	}
	return nodes.Items
}

// Fault injects a fault, and returns once it has taken effect.
func (s *Sandbox) Fault(t testing.TB, name string, target ...string) {
	t.Helper()
	MustRun(t, s.subcommand(t, "fault", append([]string{name}, target...)))
}

// Roll rolls the pool without replank: with "kubectl", "kubectl-reboot", "careless" or "careless-reboot".
func (s *Sandbox) Roll(t testing.TB, with string, width int) {
	t.Helper()
	MustRun(t, s.subcommand(t, "roll", []string{"--with", with, "--width", strconv.Itoa(width)}))
}

// Reset has the judge take the present state as the start.
func (s *Sandbox) Reset(t testing.TB) {
	t.Helper()
	MustRun(t, s.subcommand(t, "verify", []string{"--reset"}))
}

// Verify returns the verdict, passed or not, under the given flags of `verify`.
func (s *Sandbox) Verify(t testing.TB, args ...string) verdict.Verdict {
	t.Helper()
	result := Run(t, s.subcommand(t, "verify", append([]string{"-o", "json"}, args...)))
	var v verdict.Verdict
	if err := json.Unmarshal([]byte(result.Stdout), &v); err != nil || v.Passed != (result.Code == 0) {
		t.Fatalf("verify exited %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return v
}

// MustVerify is Verify, and fails the test unless the verdict is a pass.
func (s *Sandbox) MustVerify(t testing.TB, args ...string) verdict.Verdict {
	t.Helper()
	v := s.Verify(t, args...)
	if !v.Passed {
		var text strings.Builder
		v.Print(&text)
		t.Fatalf("the sandbox's verdict:\n%s", &text)
	}
	return v
}

func (s *Sandbox) subcommand(t testing.TB, name string, args []string) *exec.Cmd {
	t.Helper()
	return s.Command(t, sandboxProgram, append([]string{name, "--dir", s.Dir}, args...)...)
}
