//go:build soak

package sim

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	internalDir = "../../internal/"
	// searchLimit bounds the seeds in which a mutant has to be noticed.
	searchLimit = "30000"
)

// A mutant is the product with one piece of code disabled. Either function returns result at
// once, or the text new replaces the text old. In new, CUT is true only when this mutant is
// selected, so that one build holds all mutants.
type mutant struct {
	name string
	// breaks is the guarantee that some seed must then find broken.
	breaks           Guarantee
	file             string
	function, result string
	old, new         string
	// inPlace narrows the search to the seeds that draw holds and in-place rolls.
	inPlace bool
	// drainer narrows it to those that draw another tool's drains.
	drainer bool
}

func TestMissingCodeIsNoticed(t *testing.T) {
	all := slices.Concat(checkCuts(), guaranteeCuts(), inPlaceCuts(), drainCuts(), revertedFixes())
	program := buildMutants(t, all)
	for _, m := range all {
		t.Run(m.name, func(t *testing.T) {
			out, err := simulate(t, program, m.name, "-seeds", searchLimit, "-until", string(m.breaks), fmt.Sprint("-in-place=", m.inPlace), fmt.Sprint("-drainer=", m.drainer))
			breach := regexp.MustCompile(`-seed (\d+): ` + string(m.breaks) + `, .*`).FindSubmatch(out)
			if breach == nil {
				t.Fatalf("no seed noticed (%v):\n%s", err, out)
			}
			if out, err := simulate(t, program, "", "-seed", string(breach[1])); err != nil {
				t.Fatalf("seed %s also fails with nothing cut:\n%s", breach[1], out)
			}
			t.Logf("%s", breach[0])
		})
	}
}

// A check is an exported function that returns a *wait.Wait, or a list of them. Functions named
// Explain... and Wait always return one and decide nothing, so they need no mutant.
func TestEveryCheckOfSafetyIsCut(t *testing.T) {
	paths, err := filepath.Glob(internalDir + "roll/safety/*.go")
	if err != nil || len(paths) == 0 {
		t.Fatalf("the package was not found: %v", err)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			f, is := decl.(*ast.FuncDecl)
			if !is || !f.Name.IsExported() || strings.HasPrefix(f.Name.Name, "Explain") || f.Name.Name == "Wait" || f.Type.Results == nil ||
				!strings.HasSuffix(types.ExprString(f.Type.Results.List[0].Type), "*wait.Wait") {
				continue
			}
			if !slices.ContainsFunc(checkCuts(), func(m mutant) bool { return m.function == f.Name.Name }) {
				t.Errorf("no mutant cuts safety.%s", f.Name.Name)
			}
		}
	}
}

func simulate(t *testing.T, program, mutant string, args ...string) ([]byte, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, append([]string{"-test.run", "^TestSeeds$"}, args...)...)
	cmd.Env = append(os.Environ(), "REPLANK_MUTANT="+mutant)
	return cmd.CombinedOutput()
}

// buildMutants builds the simulation on sources that hold every mutant, and returns its path.
func buildMutants(t *testing.T, all []mutant) string {
	t.Helper()
	sources := map[string]string{}
	for _, m := range all {
		path, err := filepath.Abs(internalDir + m.file)
		if err != nil {
			t.Fatal(err)
		}
		if sources[path] == "" {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			sources[path] = string(text)
		}
		sources[path] = m.apply(t, sources[path])
		sources[filepath.Join(filepath.Dir(path), "mutant.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nvar mutant = os.Getenv(\"REPLANK_MUTANT\")\n", filepath.Base(filepath.Dir(path)))
	}

	dir, replace := t.TempDir(), map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[path], []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		t.Fatal(err)
	}
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	if err := os.WriteFile(overlay, text, 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlay, "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("building the mutants: %v\n%s", err, out)
	}
	return program
}

func (m mutant) apply(t *testing.T, source string) string {
	t.Helper()
	cut := fmt.Sprintf("(mutant == %q)", m.name)
	if m.function == "" {
		if strings.Count(source, m.old) != 1 {
			t.Fatalf("%s does not have %q exactly once", m.file, m.old)
		}
		return strings.Replace(source, m.old, strings.ReplaceAll(m.new, "CUT", cut), 1)
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, m.file, source, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, decl := range file.Decls {
		if f, is := decl.(*ast.FuncDecl); is && f.Name.Name == m.function {
			at := files.Position(f.Body.Lbrace).Offset + 1
			return source[:at] + "if " + cut + " { return " + m.result + " };" + source[at:]
		}
	}
	t.Fatalf("%s has no function %s", m.file, m.function)
	return ""
}
