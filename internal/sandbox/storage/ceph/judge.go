package ceph

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/verdict"
)

const (
	// refreshTimeout limits a query to Ceph that delays an eviction or a deletion.
	refreshTimeout = 2 * time.Second
	// longestElection is how long the monitors may give no answer before their quorum counts as lost.
	longestElection = time.Minute
)

// A judge records which OSDs each placement group had when it was last fully replicated, and checks
// every shutdown and deletion against that record.
type judge struct {
	ceph *cluster.Cluster

	mu sync.Mutex
	// refreshedAt is when the refresh that produced the current record began.
	refreshedAt time.Time
	// lastCleanOSDs holds each group's OSDs, by UUID, when it last had all its copies.
	lastCleanOSDs map[string][]string
	// boots holds the epoch at which each OSD last came up, by UUID.
	boots map[string]int
	// offline holds the OSDs that the roll stopped, and that some placement group still lacks.
	offline  map[string]outage
	monitors []string
	// stoppedMonitor is set once the roll has stopped a monitor.
	stoppedMonitor bool
	quorumSeenAt   time.Time
	// stops is in order of time.
	stops    []stop
	reboots  int
	sawFault bool

	redundancy, domains, quorum verdict.Check
}

type outage struct {
	domain string
	boot   int
}

func newJudge(ceph *cluster.Cluster) *judge {
	return &judge{
		ceph: ceph, lastCleanOSDs: map[string][]string{}, boots: map[string]int{}, offline: map[string]outage{},
		redundancy: verdict.Check{Guarantee: verdict.NoLostCopy, Name: "redundancy", What: "machine deletions for placement groups left short of copies"},
		domains:    verdict.Check{Guarantee: verdict.OneDomain, Name: "offline-zones", What: "OSD shutdowns for copies offline in a second failure domain"},
		quorum:     verdict.Check{Guarantee: verdict.OneDomain, Name: "monitor-quorum", What: "moments for the loss of the monitors' quorum"},
	}
}

func (j *judge) start(ctx context.Context) error {
	if err := until(ctx, "a first look at Ceph", j.refresh); err != nil {
		return err
	}
	j.checkQuorum(ctx)
	go wait.UntilWithContext(ctx, func(ctx context.Context) { _ = j.refresh(ctx) }, 2*time.Second) // the record stays as it was
	go wait.UntilWithContext(ctx, j.checkQuorum, 2*time.Second)
	return nil
}

// refresh brings the record up to date.
func (j *judge) refresh(ctx context.Context) error {
	began := time.Now()
	osdMap, err := j.ceph.OSDMap(ctx)
	if err != nil {
		return err
	}
	pgs, err := j.ceph.PGs(ctx)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if began.After(j.refreshedAt) {
		j.refreshedAt = began
		j.record(osdMap, pgs)
	}
	return nil
}

func (j *judge) record(osdMap cluster.OSDMap, pgs []cluster.PG) {
	up := map[int]string{}
	for _, osd := range osdMap.OSDs {
		if j.boots[osd.UUID] = osd.UpFrom; osd.Up == 1 {
			up[osd.ID] = osd.UUID
		}
	}
	missed := sets.New[string]()
	for _, pg := range pgs {
		var serving []string
		for _, id := range pg.Acting {
			if up[id] != "" && pg.Is("active") && !pg.Is("stale", "recovering", "recovery_wait") {
				serving = append(serving, up[id])
			}
		}
		if len(serving) >= copies && !pg.Is("degraded", "undersized") {
			j.lastCleanOSDs[pg.ID] = serving
		}
		for _, osd := range j.lastCleanOSDs[pg.ID] {
			if out, stopped := j.offline[osd]; stopped && (j.boots[osd] == out.boot || !slices.Contains(serving, osd)) {
				missed.Insert(osd)
			}
		}
	}
	maps.DeleteFunc(j.offline, func(osd string, _ outage) bool { return !missed.Has(osd) })
}

// checkQuorum asks the monitors whether they have a quorum.
func (j *judge) checkQuorum(ctx context.Context) {
	quorum, err := j.ceph.Quorum(ctx)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.quorum.Count++
	if err == nil {
		j.quorumSeenAt, j.monitors = time.Now(), nil
		for _, mon := range quorum.Map.Mons {
			j.monitors = append(j.monitors, mon.Name)
		}
	} else if j.stoppedMonitor && !j.quorumSeenAt.IsZero() && time.Since(j.quorumSeenAt) > longestElection {
		j.quorumSeenAt = time.Time{}
		violate(&j.quorum, "the monitors gave no answer for over %v", longestElection)
	}
}

// tryRefresh refreshes the record if the monitors can have a quorum. Without one, Ceph would not answer.
func (j *judge) tryRefresh(ctx context.Context) {
	j.mu.Lock()
	quorate := j.runningMonitors(nil) > len(j.monitors)/2
	j.mu.Unlock()
	if quorate {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		_ = j.refresh(ctx) // the record stays as it was
	}
}

// runningMonitors counts the monitors in the monitor map that have a process, other than except.
func (j *judge) runningMonitors(except *cluster.Daemon) int {
	n := 0
	for _, d := range j.ceph.Daemons() {
		if d.Kind == cluster.Mon && d != except && d.Running() && slices.Contains(j.monitors, d.ID) {
			n++
		}
	}
	return n
}

// stopping is called just before the roll stops a daemon.
func (j *judge) stopping(ctx context.Context, d *cluster.Daemon, domain string, m fleet.Machine) {
	if d.Kind == cluster.OSD {
		j.tryRefresh(ctx)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case d.Kind == cluster.OSD:
		j.domains.Count++
		if len(j.relyingOn(d)) == 0 {
			return
		}
		j.stops = append(j.stops, stop{daemon: d, node: m.NodeName, boot: bootOf(m), at: time.Now()})
		j.offline[d.UUID] = outage{domain: domain, boot: j.boots[d.UUID]}
		domains := sets.New[string]()
		for _, out := range j.offline {
			domains.Insert(out.domain)
		}
		if domains.Len() > 1 {
			violate(&j.domains, "stopping %s on %s left copies offline in %s at once", d, m.NodeName, strings.Join(sets.List(domains), " and "))
		}
	case d.Kind == cluster.Mon && slices.Contains(j.monitors, d.ID):
		j.quorum.Count++
		j.stoppedMonitor = true
		j.stops = append(j.stops, stop{daemon: d, node: m.NodeName, boot: bootOf(m), at: time.Now()})
		if left := j.runningMonitors(d); left <= len(j.monitors)/2 {
			violate(&j.quorum, "stopping %s on %s left %d of %d monitors", d, m.NodeName, left, len(j.monitors))
		}
	}
}

// deleting is called just before the roll destroys a machine's disks.
func (j *judge) deleting(ctx context.Context, m fleet.Machine, daemons []*cluster.Daemon) {
	j.tryRefresh(ctx)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.redundancy.Count++
	for _, d := range daemons {
		if d.Home != m.Serial {
			continue
		}
		if pgs := j.relyingOn(d); len(pgs) > 0 {
			violate(&j.redundancy, "deleting %s destroyed %s, on which %d placement groups relied, such as %s", m.NodeName, d, len(pgs), pgs[0])
		}
		if d.Kind == cluster.Mon && j.runningMonitors(d) < copies {
			violate(&j.redundancy, "deleting %s destroyed the store of %s before another monitor had taken its place", m.NodeName, d)
		}
	}
}

// relyingOn returns the placement groups that have not yet been fully replicated without an OSD.
func (j *judge) relyingOn(d *cluster.Daemon) []string {
	var pgs []string
	for pg, osds := range j.lastCleanOSDs {
		if slices.Contains(osds, d.UUID) {
			pgs = append(pgs, pg)
		}
	}
	slices.Sort(pgs)
	return pgs
}

func (j *judge) checks() []verdict.Check {
	j.mu.Lock()
	defer j.mu.Unlock()
	checks := []verdict.Check{j.redundancy, j.domains, j.quorum}
	for i := range checks {
		checks[i].Violations = slices.Clone(checks[i].Violations)
	}
	return checks
}

func violate(check *verdict.Check, format string, args ...any) {
	check.Violations = append(check.Violations, fmt.Sprintf(format, args...))
}
