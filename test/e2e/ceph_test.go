package e2e

import (
	"fmt"
	"testing"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/verdict"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/prereq"
)

// newCephRig starts real Ceph. storage is a value of --storage.
func newCephRig(t *testing.T, storage string, flags ...string) rig {
	t.Helper()
	prereq.Program(t, "ceph-osd", cluster.InstallHint)
	return newRig(t, append([]string{"--storage", storage, "--time-scale", "10"}, flags...)...)
}

// progressOf changes whenever a replacement begins a step or ends.
func progressOf(j rollState) int {
	progress := int(j.roll.Status.Done)
	for _, rep := range j.replacements {
		progress += len(rep.Status.Steps)
	}
	return progress
}

// awaitDone waits until the roll is done with that many machines, with a new timeout for each step.
func (r rig) awaitDone(t *testing.T, p *harness.Process, machines int) {
	t.Helper()
	for now := r.rollState(t); int(now.roll.Status.Done) < machines; {
		before := progressOf(now)
		now = r.await(t, p, milestone{fmt.Sprintf("the next step towards %d finished machines", machines), func(j rollState) bool { return progressOf(j) != before }})
	}
}

// finishCephRoll waits for the roll to replace that many machines, and
// verifies that the client's data and the quorum were checked.
func (r rig) finishCephRoll(t *testing.T, p *harness.Process, machines int, terms ...string) verdict.Verdict {
	t.Helper()
	r.awaitDone(t, p, machines)
	p.MustExit(t, 0)
	v := r.wantRolled(t, machines, terms...)
	for _, name := range []string{"lost-objects", "live-reads", "monitor-quorum", "redundancy", "offline-zones"} {
		if v.Check(name).Count == 0 {
			t.Errorf("the check %s looked at nothing", name)
		}
	}
	return v
}
