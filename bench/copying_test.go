package bench

import (
	"encoding/json"
	"testing"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/prereq"
)

// BenchmarkCephBytes replaces nine nodes under real Ceph, and compares the bytes that it copies with those that it holds.
func BenchmarkCephBytes(b *testing.B) {
	prereq.Program(b, "ceph-osd", cluster.InstallHint)
	// IBM's pools grow in all zones at once, so a surge of 1 needs another cloud.
	for _, c := range []struct{ surge, cloud string }{{"1", "mig"}, {"3", "ibm"}, {"9", "ibm"}} {
		once(b, "surge-"+c.surge, func(b *testing.B) {
			s := upWithCeph(b, "--cloud", c.cloud)
			before, _ := cephBytes(b, s)
			timeRoll(b, s, 9, replank(b, s, "--max-surge", c.surge))
			after, held := cephBytes(b, s)
			targets(b, target{"copied/held", (after - before) / held, 1.2})
		})
	}
}

// cephBytes returns the bytes that Ceph has recovered so far, and those of all copies of all objects.
func cephBytes(b *testing.B, s *harness.Sandbox) (recovered, held float64) {
	var dump struct {
		PGs []struct {
			Acting []int `json:"acting"`
			Sum    struct {
				Bytes     float64 `json:"num_bytes"`
				Recovered float64 `json:"num_bytes_recovered"`
			} `json:"stat_sum"`
		} `json:"pg_stats"`
	}
	if err := json.Unmarshal([]byte(runIn(b, s, "ceph", "pg", "dump", "pgs", "--format=json")), &dump); err != nil || len(dump.PGs) == 0 {
		b.Fatalf("Ceph lists %d placement groups: %v", len(dump.PGs), err)
	}
	for _, g := range dump.PGs {
		recovered, held = recovered+g.Sum.Recovered, held+g.Sum.Bytes*float64(len(g.Acting))
	}
	return recovered, held
}

// BenchmarkReplicas replaces nine nodes under each modelled system with the default surge, and compares the replicas
// that are built with those that the volumes have.
func BenchmarkReplicas(b *testing.B) {
	for _, system := range []string{"longhorn", "portworx-local", "cstor", "mayastor"} {
		once(b, system, func(b *testing.B) {
			s := up(b, "--storage", system, "--nodes", "9", "--time-scale", "60")
			before := s.Verify(b).Facts.Copies
			timeRoll(b, s, 9, replank(b, s))
			targets(b, target{"moved/held", float64(s.Verify(b).Facts.Copies.Made-before.Made) / float64(before.Wanted), 1.1})
		})
	}
}
