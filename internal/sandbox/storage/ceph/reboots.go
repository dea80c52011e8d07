package ceph

import (
	"slices"
	"time"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// A boot is one run of a machine, from its start to its next reboot.
type boot struct{ serial, number int }

func bootOf(m fleet.Machine) boot { return boot{m.Serial, m.Boots} }

// A stop is the shutdown of a monitor, or of an OSD that placement groups relied on.
type stop struct {
	daemon *cluster.Daemon
	node   string
	boot   boot
	at     time.Time
	// rebooted means that the machine rebooted while the daemon was still stopped.
	rebooted bool
}

// rebooting is called once a reboot has ended a machine's daemons. One that stays down is rightly rebuilt.
func (j *judge) rebooting(m fleet.Machine) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.reboots++
	for i, s := range j.stops {
		if s.boot == bootOf(m) && !m.StaysDown && !s.daemon.Running() && s == j.lastStop(s.daemon.String(), time.Now()) {
			j.stops[i].rebooted = true
		}
	}
}

// faulted is called when a fault stops a daemon. From then on, a read may fail through nobody's mistake.
func (j *judge) faulted() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sawFault = true
}

// rebootChecks returns nothing if no machine was rebooted.
func (j *judge) rebootChecks(reads int, failedReads []string) ([]verdict.Check, error) {
	outs, err := j.ceph.MarkedOut()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.reboots == 0 {
		return nil, nil
	}
	rebuilt := verdict.Check{Guarantee: verdict.NoResidue, Name: "no-rebuild", What: "reboots for OSDs marked out and monitors replaced", Count: j.reboots}
	for _, out := range outs {
		if s := j.lastStop(out.OSD, out.At); s.rebooted {
			violate(&rebuilt, "Ceph marked %s out, although %s was only stopped for a reboot", out.OSD, s.node)
		}
	}
	for _, s := range j.stops {
		// A node whose OSDs were emptied first was meant to lose its monitor too.
		keptData := slices.ContainsFunc(j.stops, func(other stop) bool { return other.boot == s.boot && other.daemon.Kind == cluster.OSD })
		if s.daemon.Kind == cluster.Mon && s.daemon.Wiped() && s == j.lastStop(s.daemon.String(), time.Now()) && keptData && s.rebooted {
			violate(&rebuilt, "Rook replaced %s, although %s was only stopped for a reboot", s.daemon, s.node)
		}
	}
	served := verdict.Check{Guarantee: verdict.OneDomain, Name: "failed-reads", What: "reads by a running client for an error", Count: reads + len(failedReads)}
	if !j.sawFault {
		served.Violations = failedReads
	}
	return []verdict.Check{rebuilt, served}, err
}

// lastStop returns the daemon's latest stop before a time, or the zero stop.
func (j *judge) lastStop(daemon string, before time.Time) stop {
	for _, s := range slices.Backward(j.stops) {
		if s.daemon.String() == daemon && s.at.Before(before) {
			return s
		}
	}
	return stop{}
}
