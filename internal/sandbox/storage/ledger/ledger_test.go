package ledger_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage/ledger"
)

// bed has machines 1 to 6 in zones a, b, c, a, b, c, and volume v on 1 to 3.
type bed struct {
	*ledger.Ledger
	t     *testing.T
	fleet *fleet.Fleet
}

func newBed(t *testing.T) bed {
	f := fleet.New(fleet.Options{})
	t.Cleanup(f.Close)
	b := bed{ledger.New(f), t, f}
	f.AddWitness(b.Ledger)
	b.must(f.CreatePool(fleet.Pool{Name: "workers", Zones: []string{"a", "b", "c"}, Identify: func(m fleet.Machine) fleet.Identity {
		return fleet.Identity{ID: fmt.Sprint(m.Serial), NodeName: fmt.Sprint("n", m.Serial)}
	}}))
	b.must(f.Seed("workers", 6, fleet.Template{}))
	b.Declare("v", 3)
	b.copyTo(1, 2, 3)
	return b
}

func (b bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b bed) machine(serial int) fleet.Machine {
	m, _ := b.fleet.Machine(serial)
	return m
}

func (b bed) copyTo(serials ...int) {
	for _, serial := range serials {
		b.Add("v", fmt.Sprint(serial), b.machine(serial))
	}
}

func (b bed) delete(serials ...int) {
	for _, serial := range serials {
		b.must(b.fleet.Delete(serial))
	}
}

func (b bed) kill(serial int) { b.must(b.fleet.Kill(serial)) }
func (b bed) stop(serial int) { b.TakeOffline(b.machine(serial)) }

// reboot returns once the machine runs again. Its copies stay offline until they are restored.
func (b bed) reboot(serial int, by fleet.RequesterKind) {
	b.must(b.fleet.Reboot(serial, fleet.Requester{Kind: by}))
	for b.machine(serial).State == fleet.Rebooting {
		runtime.Gosched()
	}
}

func TestViolations(t *testing.T) {
	type counts = map[string]int
	for name, test := range map[string]struct {
		act  func(bed)
		want counts
	}{
		"copied off first":      {func(b bed) { b.copyTo(4, 5); b.Drop("v", "1"); b.delete(1, 2) }, counts{}},
		"deleted with its copy": {func(b bed) { b.delete(1) }, counts{"redundancy": 1}},
		"every copy deleted":    {func(b bed) { b.delete(1, 2, 3) }, counts{"redundancy": 3, "offline-zones": 2, "lost-volumes": 1}},
		"every copy dropped":    {func(b bed) { b.Retain(func(_, _ string) bool { return false }) }, counts{"lost-volumes": 1}},
		"deleted by a fault":    {func(b bed) { b.must(b.fleet.DeleteByFault(1)); b.stop(2); b.delete(4) }, counts{}},

		"dead and not rebuilt":          {func(b bed) { b.kill(1); b.delete(1) }, counts{"redundancy": 1}},
		"dead, dropped and not rebuilt": {func(b bed) { b.kill(1); b.Drop("v", "1"); b.delete(1) }, counts{"redundancy": 1}},
		"dead and rebuilt":              {func(b bed) { b.kill(1); b.copyTo(4); b.delete(1) }, counts{}},
		"rebuilt, then another dies":    {func(b bed) { b.kill(1); b.copyTo(4); b.kill(2); b.delete(1) }, counts{}},
		"a dead copy is no cover":       {func(b bed) { b.kill(1); b.copyTo(4); b.delete(2) }, counts{"redundancy": 1}},

		"rebooted in turn":                    {func(b bed) { b.reboot(1, fleet.ByPod); b.Restore(b.machine(1)); b.reboot(2, fleet.ByPod) }, counts{}},
		"rebooted before the last is in sync": {func(b bed) { b.reboot(1, fleet.ByPerson); b.reboot(2, fleet.ByPod) }, counts{"offline-zones": 1}},
		"the last copy in service rebooted":   {func(b bed) { b.kill(1); b.kill(2); b.reboot(3, fleet.ByPod) }, counts{"serving-copy": 1}},
		"resynced after a reboot":             {func(b bed) { b.stop(1); b.Drop("v", "1"); b.reboot(1, fleet.ByPod); b.copyTo(1) }, counts{}},
		"rebuilt before its reboot":           {func(b bed) { b.stop(1); b.copyTo(4); b.reboot(1, fleet.ByPod) }, counts{"no-rebuild": 1}},
		"rebuilt after its reboot":            {func(b bed) { b.reboot(1, fleet.ByPod); b.copyTo(4) }, counts{"no-rebuild": 1}},
		"rebuilt after a person's reboot":     {func(b bed) { b.reboot(1, fleet.ByPerson); b.copyTo(4) }, counts{}},
		"rebuilt for a machine that stays down": {func(b bed) {
			b.must(b.fleet.SetStaysDown(1, true))
			b.reboot(1, fleet.ByPod)
			b.copyTo(4)
		}, counts{}},

		"two zones stopped":        {func(b bed) { b.stop(1); b.stop(2) }, counts{"offline-zones": 1}},
		"restored between zones":   {func(b bed) { b.stop(1); b.Restore(b.machine(1)); b.stop(2) }, counts{}},
		"rebuilt between zones":    {func(b bed) { b.stop(1); b.copyTo(4); b.stop(2) }, counts{}},
		"an empty machine stopped": {func(b bed) { b.stop(1); b.stop(5) }, counts{}},
		"two zones of two volumes": {func(b bed) {
			b.Declare("w", 1)
			b.Add("w", "5", b.machine(5))
			b.stop(1)
			b.stop(5)
		}, counts{"offline-zones": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			test.act(b)
			got := counts{}
			for _, check := range b.Checks() {
				if n := len(check.Violations); n > 0 {
					got[check.Name] = n
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("violations (-want +got):\n%s\n%+v", diff, b.Checks())
			}
		})
	}
}

func TestVolumeWithMoreOrFewerReplicasThanDeclaredIsFound(t *testing.T) {
	for name, test := range map[string]struct {
		do   func(bed)
		want []string
	}{
		"moved":           {func(b bed) { b.copyTo(4); b.delete(1) }, nil},
		"one more":        {func(b bed) { b.copyTo(4) }, []string{"X volume v has 4 replicas, and declared 3"}},
		"one fewer":       {func(b bed) { b.Drop("v", "1") }, []string{"X volume v has 2 replicas, and declared 3"}},
		"a fault took it": {func(b bed) { b.kill(1) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			test.do(b)
			if diff := cmp.Diff(test.want, b.Miscounts("X")); diff != "" {
				t.Errorf("findings (-want +got):\n%s", diff)
			}
		})
	}
}
