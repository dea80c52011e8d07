package ceph

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func ourBackoff() setting { return setting{Section: "mon", Name: backoffOption, Value: "0.500000"} }

func (b *bed) wantConfig(want ...setting) {
	b.t.Helper()
	if !slices.Equal(want, b.ceph.config) {
		b.t.Errorf("the configuration differs (-want +got):\n%s", cmp.Diff(want, b.ceph.config))
	}
}

func TestBackoffIsShortWhileAnyMonitorIsHeldOff(t *testing.T) {
	b := newBed(t, hostDisk)
	b.holdOff(0)
	b.wantConfig()
	wantError(t, b.driverLosingReplyTo("set").HoldOff(t.Context(), inPlace(3)), "the reply was lost")
	b.holdOff(3, 4)
	b.restore(3)
	b.wantConfig(ourBackoff())
	b.restore(4)
	b.wantConfig()
}

func TestBackoffOfSomebodyElseStays(t *testing.T) {
	for _, theirs := range []setting{ourBackoff(), {Section: "global", Name: backoffOption, Value: "5.000000"}, {Section: "mon.b", Name: backoffOption, Value: "5.000000"}} {
		b := newBed(t, hostDisk)
		b.ceph.config = []setting{theirs}
		b.holdOff(3)
		b.wantConfig(theirs)
		b.restore(3)
		b.wantConfig(theirs)
	}

	b := newBed(t, hostDisk)
	b.holdOff(3)
	b.ceph.config[0].Value = "2.000000"
	b.holdOff(3)
	b.restore(3)
	b.wantConfig(setting{Section: "mon", Name: backoffOption, Value: "2.000000"})
}
