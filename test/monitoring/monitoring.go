// Package monitoring holds the chart's alerts and dashboard against the metrics
// that the programs really serve.
package monitoring

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/test/prereq"
)

// These start the names of the metrics that need more than an operator and a roll.
const (
	AgentPrefix = "replank_zfs_"
	GuardPrefix = "replank_guard_"
	HoldPrefix  = "replank_nodehold_"
)

func read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(prereq.ModuleRoot(t), "charts", "replank", "files", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Names returns every metric that the alerts and the dashboard name.
func Names(t testing.TB) []string {
	t.Helper()
	names := regexp.MustCompile(`replank_\w+`).FindAllString(string(read(t, "alerts.yaml"))+string(read(t, "dashboard.json")), -1)
	slices.Sort(names)
	return slices.Compact(names)
}

// Has reports whether a scrape has a sample of the metric.
func Has(scrape, name string) bool {
	return strings.Contains("\n"+scrape, "\n"+name+" ") || strings.Contains("\n"+scrape, "\n"+name+"{")
}

// WantScraped fails the test for each of Names that has the prefix and is not in
// the scrape.
func WantScraped(t testing.TB, scrape, prefix string) {
	t.Helper()
	names := slices.DeleteFunc(Names(t), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	if len(names) == 0 {
		t.Fatalf("the alerts and the dashboard name no metric that starts with %s", prefix)
	}
	for _, name := range names {
		if !Has(scrape, name) {
			t.Errorf("the alerts or the dashboard name %s, which the scrape lacks", name)
		}
	}
}
