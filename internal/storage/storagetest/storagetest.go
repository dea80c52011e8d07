// Package storagetest is the contract test that every storage driver must pass. A driver's test calls Run
// with a Harness around a model of its system.
package storagetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// A Harness is one healthy, idle storage cluster. Its other nodes must have space for the replicas on
// Node.
type Harness struct {
	// Node is a member that holds a copy.
	Node storage.Node
	// Driver returns a new driver, as after a restart. The suite uses a new one for every call, so that a
	// driver cannot depend on state in memory.
	Driver func() storage.Driver
	// Offline returns a driver whose API has no Writer and no Exec.
	Offline func() storage.Driver
	// NeedsLive means that the driver cannot work from a dump, so an offline Read must fail with
	// kubeapi.ErrOffline.
	NeedsLive bool
	// State returns everything that a driver could change, for cmp.Diff. It must omit what every write
	// changes, such as resource versions.
	State func() any
	// Step lets the system react once to the driver's requests. It may be nil.
	Step func()
	// Destroy drains Node, and deletes its machine and its Kubernetes Node.
	Destroy func()
	// Disconnect makes every later request to the system fail.
	Disconnect func()

	// Kill, if set, stops Node's machine and leaves its Node object in the cluster.
	Kill func()
	// Reuse, if set, is Destroy followed by a new machine under Node's name.
	Reuse func()
}

// Run checks the contract. It calls start for a fresh cluster in each test.
func Run(t *testing.T, start func(*testing.T) Harness) {
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"ReportShowsAHealthyCluster", suite.healthy},
		{"ReadChangesNothing", suite.readOnly},
		{"RestoreLeavesNoResidue", suite.roundTrip},
		{"RestoreWithoutEvacuateChangesNothing", suite.idleRestore},
		{"WritesAreSafeToRepeat", suite.repeat},
		{"HoldOffIsRecordedAndUndone", suite.holdOffRoundTrip},
		{"SharedHoldOffEndsWithTheLastNode", suite.sharedHoldOff},
		{"EvacuationLeavesEveryVolumeWhole", suite.evacuation},
		{"ForgetRemovesTheMember", suite.forget},
		{"DeadNodeIsRebuiltElsewhere", suite.dead},
		{"ReusedNameIsUsableAgain", suite.reused},
		{"UnreachableSystemIsAnError", suite.unreachable},
		{"OfflineReadsAndNeverWrites", suite.offline},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, start(t)}) })
	}
}

type suite struct {
	t *testing.T
	Harness
}

func (s suite) healthy() {
	if s.Driver().Name() == "" {
		s.t.Error("the driver has no name")
	}
	report := s.read()
	if member := report.Members[s.Node.Name]; !member.Ready || member.MarkedMachine != "" || member.Refusal != nil {
		s.t.Errorf("member %s = %+v, want it Ready, unmarked and not refused", s.Node.Name, member)
	}
	for _, v := range report.Volumes {
		if healthy := count(v, func(storage.Copy) bool { return true }); healthy < v.Want || v.Stuck != "" {
			s.t.Errorf("%s has %d of %d healthy copies, and Stuck %q", v.Name, healthy, v.Want, v.Stuck)
		}
	}
	if s.held(report, func(storage.Fate) bool { return true }) == 0 {
		s.t.Errorf("%s holds no copy, so the suite would check nothing", s.Node.Name)
	}
	if s.held(report, func(f storage.Fate) bool { return f == storage.Moved }) > 0 && report.Members[s.Node.Name].WorkLeft == 0 {
		s.t.Errorf("%s holds copies that have to move, and WorkLeft is 0", s.Node.Name)
	}
}

func (s suite) readOnly() {
	before := s.State()
	s.read()
	s.read(s.Node.Name)
	s.unchanged("Read", before)
}

func (s suite) roundTrip() {
	before := s.State()
	member := s.until("the member to be Evacuating", storage.Driver.Evacuate, false, func(r storage.Report) bool {
		return r.Members[s.Node.Name].Evacuating
	}).Members[s.Node.Name]
	if changed := !cmp.Equal(before, s.State()); changed && member.MarkedMachine != s.Node.Machine {
		s.t.Errorf("Evacuate changed the cluster, and MarkedMachine = %q, want %q", member.MarkedMachine, s.Node.Machine)
	}
	s.until("the mark to be removed", storage.Driver.Restore, false, s.unmarked)
	s.unchanged("Evacuate and Restore", before)
}

func (s suite) idleRestore() {
	before := s.State()
	s.call(storage.Driver.Restore)
	s.unchanged("Restore", before)
}

func (s suite) repeat() {
	before := s.State()
	s.until("the member to be Evacuating", storage.Driver.Evacuate, false, func(r storage.Report) bool {
		return r.Members[s.Node.Name].Evacuating
	})
	evacuating := s.State()
	s.call(storage.Driver.Evacuate)
	s.unchanged("a second Evacuate", evacuating)
	s.until("the mark to be removed", storage.Driver.Restore, false, s.unmarked)
	s.call(storage.Driver.Restore)
	s.unchanged("a second Restore", before)
}

func (s suite) evacuation() {
	before := s.read()
	after := s.evacuate()
	if len(after.Volumes) < len(before.Volumes) {
		s.t.Errorf("%d volumes are left of %d", len(after.Volumes), len(before.Volumes))
	}
	if underReplicated := s.underReplicated(after); len(underReplicated) > 0 {
		s.t.Errorf("WorkLeft is 0, and these still need a copy that was to move: %v", underReplicated)
	}
}

func (s suite) forget() {
	s.evacuate()
	s.Destroy()
	s.forgetMember()
}

func (s suite) dead() {
	if s.Kill == nil {
		s.t.Skip("the harness has no Kill")
	}
	s.Kill()
	s.until("the copies to be rebuilt", s.evacuateIfAsked, true, func(r storage.Report) bool {
		return r.Members[s.Node.Name].WorkLeft == 0 && len(s.underReplicated(r)) == 0
	})
	s.Destroy()
	s.forgetMember()
}

func (s suite) reused() {
	if s.Reuse == nil {
		s.t.Skip("the harness has no Reuse")
	}
	accepted := s.read().Members[s.Node.Name].Accepts
	s.evacuate()
	s.Reuse()
	s.Node.Reused = true
	s.until("the mark to be removed", storage.Driver.Forget, true, s.unmarked)
	s.until("the new machine to be in service", nil, true, func(r storage.Report) bool {
		return r.Members[s.Node.Name].Ready && r.Members[s.Node.Name].Accepts == accepted
	})
	before := s.State()
	s.call(storage.Driver.Forget)
	s.unchanged("a second Forget", before)
}

func (s suite) unreachable() {
	driver := s.Driver()
	// The first Read would fill the cache of a driver that wrongly has one.
	if _, err := driver.Read(s.t.Context(), nil); err != nil {
		s.t.Fatalf("Read: %v", err)
	}
	s.Disconnect()
	if report, err := driver.Read(s.t.Context(), nil); err == nil {
		s.t.Errorf("Read of an unreachable system = %+v, want an error", report)
	}
}

func (s suite) offline() {
	before := s.State()
	report, err := s.Offline().Read(s.t.Context(), nil)
	switch {
	case s.NeedsLive && !errors.Is(err, kubeapi.ErrOffline):
		s.t.Errorf("offline Read: %v, want ErrOffline", err)
	case !s.NeedsLive && err != nil:
		s.t.Errorf("offline Read: %v", err)
	case !s.NeedsLive:
		CheckReport(s.t, report)
		if diff := cmp.Diff(s.read().Volumes, report.Volumes); diff != "" {
			s.t.Errorf("volumes (-live +offline):\n%s", diff)
		}
	}
	writes := []write{storage.Driver.Evacuate, storage.Driver.Restore, storage.Driver.Forget}
	if _, delays := s.Offline().(storage.RebuildDelayer); delays {
		writes = append(writes, holdOff)
	}
	for _, call := range writes {
		if err := call(s.Offline(), s.t.Context(), s.Node); err != nil && !errors.Is(err, kubeapi.ErrOffline) {
			s.t.Errorf("offline write: %v, want ErrOffline or nothing", err)
		}
	}
	s.unchanged("an offline driver", before)
}

// A write is Evacuate, HoldOff, Restore or Forget.
type write func(storage.Driver, context.Context, storage.Node) error

func (s suite) evacuateIfAsked(d storage.Driver, ctx context.Context, node storage.Node) error {
	if s.read().Members[node.Name].Evacuating {
		return nil
	}
	return d.Evacuate(ctx, node)
}

func (s suite) evacuate() storage.Report {
	return s.until("WorkLeft to be 0", s.evacuateIfAsked, true, func(r storage.Report) bool {
		return r.Members[s.Node.Name].Evacuating && r.Members[s.Node.Name].WorkLeft == 0
	})
}

func (s suite) forgetMember() {
	s.until("the member to go", storage.Driver.Forget, true, func(r storage.Report) bool {
		member, known := r.Members[s.Node.Name]
		return !known || member.ObserveOnly
	})
	before := s.State()
	s.call(storage.Driver.Forget)
	s.unchanged("a second Forget", before)
}

func (s suite) unmarked(r storage.Report) bool { return r.Members[s.Node.Name].MarkedMachine == "" }

// until alternates Read and call, as the controller does, until done is true for a report. If step is
// true, the system reacts after each call.
func (s suite) until(what string, call write, step bool, done func(storage.Report) bool) storage.Report {
	s.t.Helper()
	var report storage.Report
	err := wait.PollUntilContextTimeout(s.t.Context(), 5*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		if report = s.read(); done(report) {
			return true, nil
		}
		if call != nil {
			s.call(call)
		}
		if step && s.Step != nil {
			s.Step()
		}
		return false, nil
	})
	if err != nil {
		s.t.Fatalf("waiting for %s: %v\nlast report: %+v", what, err, report)
	}
	return report
}

func (s suite) read(stopping ...string) storage.Report {
	s.t.Helper()
	report, err := s.Driver().Read(s.t.Context(), stopping)
	if err != nil {
		s.t.Fatalf("Read: %v", err)
	}
	if CheckReport(s.t, report); s.t.Failed() {
		s.t.FailNow()
	}
	return report
}

func (s suite) call(call write) {
	s.t.Helper()
	if err := call(s.Driver(), s.t.Context(), s.Node); err != nil {
		s.t.Fatalf("write for %+v: %v", s.Node, err)
	}
}

func (s suite) unchanged(by string, before any) {
	s.t.Helper()
	if diff := cmp.Diff(before, s.State()); diff != "" {
		s.t.Errorf("%s left a change (-before +after):\n%s", by, diff)
	}
}

// underReplicated names the volumes that would lack healthy replicas without those that Evacuate has to
// move off the node.
func (s suite) underReplicated(r storage.Report) []string {
	var names []string
	for _, v := range r.Volumes {
		if count(v, func(c storage.Copy) bool { return c.Node != s.Node.Name || c.Fate != storage.Moved }) < v.Want {
			names = append(names, v.Name)
		}
	}
	return names
}

// held counts the node's healthy replicas whose Fate matches.
func (s suite) held(r storage.Report, fate func(storage.Fate) bool) int {
	n := 0
	for _, v := range r.Volumes {
		n += count(v, func(c storage.Copy) bool { return c.Node == s.Node.Name && fate(c.Fate) })
	}
	return n
}

// count counts the healthy copies that match.
func count(v storage.Volume, match func(storage.Copy) bool) int {
	n := 0
	for _, c := range v.Copies {
		if c.Healthy && match(c) {
			n++
		}
	}
	return n
}
