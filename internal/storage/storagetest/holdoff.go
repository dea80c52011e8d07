package storagetest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/replank/replank/internal/storage"
)

// This file is the contract of storage.RebuildDelayer. It skips a driver that never sets NeedsHoldOff.

func holdOff(d storage.Driver, ctx context.Context, node storage.Node) error {
	delayer, ok := d.(storage.RebuildDelayer)
	if !ok {
		return errors.New("the report has NeedsHoldOff, and the driver is no RebuildDelayer")
	}
	return delayer.HoldOff(ctx, node)
}

func (s suite) skipWithoutHoldOff() {
	s.t.Helper()
	if !s.read(s.Node.Name).Members[s.Node.Name].NeedsHoldOff {
		s.t.Skip("the system has no rebuild timer to hold off")
	}
}

func (s suite) heldOff(r storage.Report) bool {
	member := r.Members[s.Node.Name]
	return !member.NeedsHoldOff && member.MarkedMachine == s.Node.Machine
}

func (s suite) holdOffRoundTrip() {
	s.skipWithoutHoldOff()
	anyFate := func(storage.Fate) bool { return true }
	before, copies := s.State(), s.held(s.read(), anyFate)
	s.until("the rebuilds to be held off", holdOff, false, s.heldOff)
	held := s.State()
	s.call(holdOff)
	s.unchanged("a second HoldOff", held)
	if s.Step != nil {
		s.Step()
	}
	if now := s.held(s.read(), anyFate); now != copies {
		s.t.Errorf("%s has %d healthy copies after HoldOff, and had %d", s.Node.Name, now, copies)
	}

	stranger := s
	stranger.Node.Machine += "-other"
	stranger.call(storage.Driver.Restore)
	if !s.heldOff(s.read()) {
		s.t.Error("a Restore for another machine of the same name lifted the hold-off")
	}
	s.until("the mark to be removed", storage.Driver.Restore, false, s.unmarked)
	s.unchanged("HoldOff and Restore", before)
	if !s.read(s.Node.Name).Members[s.Node.Name].NeedsHoldOff {
		s.t.Error("the node's next stop would not be held off")
	}
}

func (s suite) sharedHoldOff() {
	s.skipWithoutHoldOff()
	before, members := s.State(), s.read().Members
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(name string) bool {
		return name == s.Node.Name || !members[name].NeedsHoldOff
	})
	if len(names) == 0 {
		s.t.Skip("no second member needs a hold-off")
	}
	second := s
	second.Node = storage.Node{Name: names[0], Machine: names[0]}
	s.until("the first node to be held off", holdOff, false, s.heldOff)
	second.until("the second node to be held off", holdOff, false, second.heldOff)
	// The node that recorded the earlier values leaves first.
	if report := s.until("the first mark to be removed", storage.Driver.Restore, false, s.unmarked); !second.heldOff(report) {
		s.t.Errorf("restoring %s lifted the hold-off of %s", s.Node.Name, second.Node.Name)
	}
	second.until("the second mark to be removed", storage.Driver.Restore, false, second.unmarked)
	s.unchanged("two hold-offs and their Restores", before)
}
