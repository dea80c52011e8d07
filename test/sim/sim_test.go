package sim

import (
	"flag"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

var (
	seeds   = flag.Uint64("seeds", defaultSeeds, "how many seeds to run; a tenth of them under -short")
	from    = flag.Uint64("from", 1, "the first seed to run")
	seed    = flag.Uint64("seed", 0, "replay this seed alone, with a trace")
	inPlace = flag.Bool("in-place", false, "run only those of the seeds that draw holds and in-place rolls")
	drainer = flag.Bool("drainer", false, "run only those of the seeds that draw another tool's drains")
	until   = flag.String("until", "", "search for one breach of this guarantee, and pass over the others")
)

// maxReported keeps the output short when one bug fails many seeds.
const maxReported = 100

func run(t *testing.T, seed uint64, opts Options) (outcome Outcome) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			if cause := recover(); cause != nil {
				t.Fatalf("-seed %d panics: %v\n%s", seed, cause, debug.Stack())
			}
		}()
		outcome = Run(seed, opts)
	})
	return outcome
}

// search runs n seeds on GOMAXPROCS cores. Seeds share nothing.
func search(t *testing.T, from, n uint64, note func(seed uint64, outcome Outcome) (more bool)) {
	t.Helper()
	// A run has a small heap and allocates a lot, so the default setting would collect
	// constantly.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var taken atomic.Uint64
	t.Run("search", func(t *testing.T) {
		for worker := range runtime.GOMAXPROCS(0) {
			t.Run(strconv.Itoa(worker), func(t *testing.T) {
				t.Parallel()
				for i := taken.Add(1) - 1; i < n; i = taken.Add(1) - 1 {
					if (!*inPlace || drawsInPlace(from+i)) && (!*drainer || drawsDrainer(from+i)) && !note(from+i, run(t, from+i, Options{})) {
						return
					}
				}
			})
		}
	})
}

func TestSeeds(t *testing.T) {
	if *seed != 0 {
		if outcome := run(t, *seed, Options{Trace: t.Output()}); outcome.Breach != nil {
			t.Error(outcome.Breach)
		}
		return
	}
	n := *seeds
	if testing.Short() {
		n /= 10
	}
	seen := map[string]int{}
	for _, kind := range faultKinds() {
		seen[drawn(kind)] = 0
	}
	for _, e := range excuses() {
		seen[e.key()] = 0
	}
	breaches := 0
	var mu sync.Mutex
	search(t, *from, n, func(s uint64, outcome Outcome) (more bool) {
		mu.Lock()
		defer mu.Unlock()
		if outcome.Breach != nil && (*until == "" || outcome.Breach.Guarantee == Guarantee(*until)) {
			breaches++
			t.Errorf("-seed %d: %s", s, outcome.Breach)
		} else if outcome.Breach != nil {
			t.Logf("passed over seed %d: %s", s, outcome.Breach)
		}
		seen["seed"]++
		for what, times := range outcome.Seen {
			seen[what] += times
		}
		return breaches == 0 || (*until == "" && breaches < maxReported)
	})
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%9d %s", seen[what], what)
	}
	if breaches > 0 {
		t.Log("replay a seed with `go test ./test/sim -run TestSeeds -v -seed N`")
	} else if n >= 1000 && !*inPlace && !*drainer {
		checkCoverage(t, seen)
	}
}

// checkCoverage fails a search in which some kind of action or fault never occurred.
func checkCoverage(t *testing.T, seen map[string]int) {
	t.Helper()
	wanted := []string{
		"roll Succeeded", "roll Aborted", "halt", "resize", "deletion", "eviction", "copy taken offline", "reused name",
		"pool created", "pool deleted", "removal", "scale",
		"in place Succeeded", "in place Aborted", "hold Succeeded", "hold Aborted", "action", "reboot", "held", "holder warned", "hold off",
	}
	for _, kind := range faultKinds() {
		wanted = append(wanted, drawn(kind))
	}
	for _, what := range wanted {
		if seen[what] == 0 {
			t.Errorf("no seed saw %q", what)
		}
	}
	if done := seen["roll Succeeded"]; done < seen["seed"]*2/5 {
		t.Errorf("only %d rolls that change machines succeeded in %d seeds", done, seen["seed"])
	}
	if done := seen["in place Succeeded"]; done < seen["seed"]/8 {
		t.Errorf("only %d in-place rolls succeeded in %d seeds", done, seen["seed"])
	}
}

// The trace holds every write and call, so a planner that let the order of a map
// show in its decisions would fail here.
func TestSeedReplays(t *testing.T) {
	for s := uint64(1); s <= 20; s++ {
		var first, second strings.Builder
		run(t, s, Options{Trace: &first})
		run(t, s, Options{Trace: &second})
		if first.Len() == 0 {
			t.Fatalf("seed %d left no trace", s)
		}
		if diff := cmp.Diff(first.String(), second.String()); diff != "" {
			t.Fatalf("seed %d ran differently the second time:\n%s", s, diff)
		}
	}
}

func TestExcusesAreDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/testing.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range excuses() {
		if !strings.Contains(string(page), "\n| "+string(e)+" |") {
			t.Errorf("docs/testing.md does not list the excuse %q", e)
		}
	}
}
