package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/replank/replank/internal/sandbox/filelock"
	"github.com/replank/replank/test/prereq"
)

// builds holds, by name, the one build of each program in this process.
var builds sync.Map

// Binary returns the path of the program in cmd/name. It is taken from the
// folder in REPLANK_BIN, or else built once per test process.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("REPLANK_BIN"); dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(prereq.ModuleRoot(t), dir)
		}
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			t.Fatalf("REPLANK_BIN has no %s: %v", name, err)
		}
		return path
	}
	root := prereq.ModuleRoot(t)
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return build(root, name) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("build %s: %v", name, err)
	}
	return path
}

// Karpenter builds real Karpenter from its own module, once per test process, and puts it beside the sandbox.
func Karpenter(t testing.TB) {
	t.Helper()
	const name = "karpenter-kwok"
	module, path := filepath.Join(prereq.ModuleRoot(t), "test", "karpenter"), filepath.Join(filepath.Dir(Binary(t, sandboxProgram)), name)
	once, _ := builds.LoadOrStore(name, sync.OnceValues(exec.Command("go", "-C", module, "build", "-ldflags=-w", "-o", path, ".").CombinedOutput))
	if output, err := once.(func() ([]byte, error))(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, output)
	}
}

// build keeps the program in the module's bin/test, where an unchanged one
// need not be linked again.
func build(root, name string) (string, error) {
	path := filepath.Join(root, "bin", "test", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock, err := filelock.Wait(context.Background(), path+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()

	// Another test process may be starting the program, so it is replaced in one step.
	next := path + ".next"
	_ = os.Remove(next)     // there is one only after an interrupted build
	_ = os.Link(path, next) // with none, go links afresh
	defer os.Remove(next)
	cmd := exec.Command("go", "build", "-o", next, "./cmd/"+name)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, os.Rename(next, path)
}
