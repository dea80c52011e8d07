package bench

import (
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/prereq"
)

// BenchmarkCephZoneAtATime replaces nine nodes under real Ceph, once as many at a
// time as is safe and once one by one.
func BenchmarkCephZoneAtATime(b *testing.B) {
	prereq.Program(b, "ceph-osd", cluster.InstallHint)
	roll := func(name string, flags ...string) (took time.Duration) {
		once(b, name, func(b *testing.B) {
			s := upWithCeph(b)
			took = timeRoll(b, s, 9, replank(b, s, flags...))
		})
		return took
	}
	if zoned, serial := roll("zoned", "--max-surge", "100%"), roll("serial", "--max-parallel", "1"); zoned > 0 && serial > 0 {
		targets(b, target{"zoned/serial", zoned.Seconds() / serial.Seconds(), 0.35})
	}
}

// upWithCeph starts nine nodes. Without some data to copy, a roll would time little but the monitors' elections.
func upWithCeph(b *testing.B, flags ...string) *harness.Sandbox {
	s := up(b, append(flags, "--storage", "ceph", "--nodes", "9", "--time-scale", "10")...)
	runIn(b, s, "rados", "-p", "data", "bench", "300", "write", "-b", "16384", "--max-objects", "10000", "--no-cleanup")
	return s
}

func runIn(b *testing.B, s *harness.Sandbox, program string, args ...string) string {
	cmd := exec.CommandContext(b.Context(), program, args...)
	cmd.Env = s.Env
	return harness.MustRun(b, cmd).Stdout
}

// BenchmarkCephReboot reboots nine nodes under real Ceph, once a zone at a time and once one by one.
func BenchmarkCephReboot(b *testing.B) {
	prereq.Program(b, "ceph-osd", cluster.InstallHint)
	reboot := func(name, width string) (took time.Duration) {
		once(b, name, func(b *testing.B) {
			s := up(b, "--cloud", "none", "--storage", "ceph", "--nodes", "9", "--time-scale", "10", "--boot", "10s")
			began := time.Now()
			harness.MustRun(b, s.Command(b, "replank", "reboot", "--all", "--yes", "--canary", "0", "--settle", "0", "--max-unavailable", width))
			took = time.Since(began)
			s.MustRebootOnce(b, s.MustVerify(b, "--max-unavailable", width))
			b.ReportMetric(took.Seconds(), "s/roll")
		})
		return took
	}
	if zoned, serial := reboot("zoned", "3"), reboot("serial", "1"); zoned > 0 && serial > 0 {
		targets(b, target{"zoned/serial", zoned.Seconds() / serial.Seconds(), 0.45})
	}
}

// BenchmarkLonghorn rolls at full surge, with as much data on each of 90 nodes as
// on each of 9.
func BenchmarkLonghorn(b *testing.B) {
	roll := func(nodes int) (took time.Duration) {
		once(b, strconv.Itoa(nodes), func(b *testing.B) {
			s := up(b, "--storage", "longhorn", "--nodes", strconv.Itoa(nodes))
			took = timeRoll(b, s, nodes, replank(b, s, "--max-surge", "100%"))
		})
		return took
	}
	if small, large := roll(9), roll(90); small > 0 && large > 0 {
		targets(b, target{"90/9", large.Seconds() / small.Seconds(), 3})
	}
}
