//go:build soak

package sim

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// A cut makes a function of the planner return at once.
type cut struct{ file, function, result string }

// Each case builds the simulation on a planner that lacks the code behind one
// guarantee. Some seed must then break that very guarantee.
func TestMissingCodeIsNoticed(t *testing.T) {
	for _, c := range []struct {
		guarantee Guarantee
		cuts      []cut
	}{
		{NoLostCopy, []cut{{"judge.go", "mayDelete", "nil"}, {"copying.go", "emptied", "nil"}}},
		{OneDomain, []cut{{"judge.go", "mayStop", "nil"}}},
		{BudgetsHold, []cut{{"policy.go", "usableSurge", "100 * l.step"}}},
		{ExactMachine, []cut{{"tally.go", "keeps", "false"}, {"pool.go", "lostMachine", "nil"}}},
		{UnknownMeansWait, []cut{{"pool.go", "stale", "asOf.IsZero()"}}},
		{Resumable, []cut{{"entry.go", "edit", "e.note()"}}},
		{FailureHalts, []cut{{"roll.go", "held", "false"}}},
		{NoResidue, []cut{{"settings.go", "restore", "nil"}}},
		{WorkloadsReturn, []cut{{"workloads.go", "shortOf", "nil"}}},
		{AlwaysExplains, []cut{{"entry.go", "waitFor", ""}}},
	} {
		t.Run(string(c.guarantee), func(t *testing.T) {
			search := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay(t, c.cuts),
				"-run", "^TestSeeds$", ".", "-until", string(c.guarantee))
			out, err := search.CombinedOutput()
			breach := regexp.MustCompile(`-seed \d+: ` + string(c.guarantee) + `, .*`).Find(out)
			if breach == nil {
				t.Fatalf("no seed noticed (%v):\n%s", err, out)
			}
			t.Logf("%s", breach)
		})
	}
}

// overlay writes the cut files, and returns the file that tells `go` of them.
func overlay(t *testing.T, cuts []cut) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	for _, c := range cuts {
		path, err := filepath.Abs(filepath.Join("../../internal/planner", c.file))
		if err != nil {
			t.Fatal(err)
		}
		replace[path] = filepath.Join(dir, c.file)
		if err := os.WriteFile(replace[path], c.apply(t, path), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (c cut) apply(t *testing.T, path string) []byte {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, decl := range file.Decls {
		if f, is := decl.(*ast.FuncDecl); is && f.Name.Name == c.function {
			return slices.Insert(source, files.Position(f.Body.Lbrace).Offset+1, []byte("return "+c.result+";")...)
		}
	}
	t.Fatalf("%s has no function %s", c.file, c.function)
	return nil
}
