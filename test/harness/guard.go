package harness

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/session"
)

// UpGuarded is Up with --guard. The test fails if the operator had a data race, or lacked a permission.
func UpGuarded(t testing.TB, args ...string) *Sandbox {
	t.Helper()
	if !testing.Short() {
		Binary(t, "replank") // the sandbox looks beside itself
	}
	s := Up(t, append([]string{"--guard"}, args...)...)
	if err := v1alpha1.AddToScheme(s.Client.Scheme()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		log := strings.Join(s.guardFiles(t, "log"), "\n")
		if found := regexp.MustCompile(`WARNING: DATA RACE|` + refusedRequest).FindString(log); found != "" {
			t.Errorf("the operator logged: %s", found)
		}
		if t.Failed() {
			t.Logf("the operator's replicas printed:\n%s", log)
		}
	})
	return s
}

// guardFiles returns each replica's file with some extension.
func (s *Sandbox) guardFiles(t testing.TB, extension string) (texts []string) {
	t.Helper()
	paths, _ := filepath.Glob(session.Dir(s.Dir).State("guard-?." + extension)) // the pattern is valid
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	return texts
}

// GuardScrapes returns the metrics of the replicas that answer.
func (s *Sandbox) GuardScrapes(t testing.TB) (scrapes string) {
	t.Helper()
	for _, url := range s.guardFiles(t, "metrics-url") {
		response, err := http.Get(url)
		if err != nil {
			continue
		}
		body, _ := io.ReadAll(response.Body) // a replica may be killed meanwhile
		response.Body.Close()
		scrapes += string(body) + "\n"
	}
	return scrapes
}

// GuardMetric adds up the series that start with some text, over the replicas that answer.
func (s *Sandbox) GuardMetric(t testing.TB, series string) (sum float64) {
	t.Helper()
	for line := range strings.Lines(s.GuardScrapes(t)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, series) {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum += value
		}
	}
	return sum
}
