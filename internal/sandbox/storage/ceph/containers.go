package ceph

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/storage/ceph/rook"
)

// restartDelay paces the restarts of a daemon that keeps ending.
const restartDelay = 2 * time.Second

// containers is the container runtime of every node: it keeps each daemon
// running for as long as its pod does.
type containers struct {
	config storage.Config
	ceph   *cluster.Cluster
	rook   *rook.Operator
	judge  *judge
	byZone bool

	mu     sync.Mutex
	states map[*cluster.Daemon]*container
	// ended holds the boots that have ended, in a power loss, a reboot or a deletion. The fleet
	// shows that only after it has called its witnesses.
	ended map[boot]bool
	// osdStartDelay delays the start of each OSD.
	osdStartDelay time.Duration
}

// A container is what is known of one daemon's present or last pod.
type container struct {
	// pod is empty between pods.
	pod     types.UID
	machine fleet.Machine
	due     time.Time
	// broken keeps the daemon from starting, until the fault is healed.
	broken bool
}

func newContainers(m *model, domain string) *containers {
	return &containers{
		config: m.config, ceph: m.ceph, rook: m.rook, judge: m.judge, byZone: domain == "zone",
		states: map[*cluster.Daemon]*container{}, ended: map[boot]bool{},
	}
}

func (c *containers) state(d *cluster.Daemon) *container {
	if c.states[d] == nil {
		c.states[d] = &container{}
	}
	return c.states[d]
}

func (c *containers) sync(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, d := range c.ceph.Daemons() {
		state, pod := c.state(d), c.rook.PodOf(d)
		if state.pod != "" && (pod == nil || pod.UID != state.pod) {
			if state.pod = ""; d.Running() && !state.broken {
				c.judge.stopping(ctx, d, c.domain(state.machine), state.machine)
			}
			d.Stop()
		}
		if pod != nil && !d.Running() {
			errs = append(errs, c.start(d, pod))
		}
	}
	return errors.Join(errs...)
}

func (c *containers) start(d *cluster.Daemon, pod *corev1.Pod) error {
	state := c.state(d)
	m, _ := c.config.Fleet.ByNode(pod.Spec.NodeName)
	if !kubelet.PodRuns(pod, m) || c.ended[bootOf(m)] || !c.canAttach(m, d) {
		return nil
	}
	if state.pod != pod.UID || state.machine.Boots != m.Boots {
		state.pod, state.machine, state.due = pod.UID, m, time.Now()
		if d.Kind == cluster.OSD {
			state.due = state.due.Add(c.osdStartDelay)
		}
	}
	if state.broken || time.Now().Before(state.due) {
		return nil
	}
	state.due = time.Now().Add(restartDelay)
	c.config.Log.Info("ceph starts a daemon", "daemon", d.String(), "node", m.NodeName)
	return d.Start(cluster.Place{Node: m.NodeName, Pod: pod.Name, Address: m.Address})
}

// canAttach reports whether a machine can use a daemon's disk. A portable disk stays attached to a dead
// machine until that machine is deleted.
func (c *containers) canAttach(m fleet.Machine, d *cluster.Daemon) bool {
	if d.Home != 0 {
		return d.Home == m.Serial
	}
	last, _ := c.config.Fleet.Machine(c.state(d).machine.Serial)
	return d.Kind == cluster.Mgr || (last.State != fleet.Dead && last.State != fleet.Rebooting)
}

func (c *containers) domain(m fleet.Machine) string {
	if c.byZone {
		return m.Zone
	}
	return m.NodeName
}

// on returns the daemons that run on a machine or have their disks there.
func (c *containers) on(m fleet.Machine) []*cluster.Daemon {
	var daemons []*cluster.Daemon
	for _, d := range c.ceph.Daemons() {
		if d.Home == m.Serial || c.state(d).machine.Serial == m.Serial {
			daemons = append(daemons, d)
		}
	}
	return daemons
}

// MachineDied implements fleet.Witness.
func (c *containers) MachineDied(m fleet.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended[bootOf(m)] = true
	for _, d := range c.on(m) {
		if m.InReboot() && d.Running() && !c.state(d).broken && c.state(d).pod != "" {
			c.judge.stopping(context.Background(), d, c.domain(m), m)
		}
		d.Kill()
	}
	if m.InReboot() {
		c.judge.rebooting(m)
	} else {
		c.judge.faulted()
	}
}

// MachineDoomed implements fleet.Witness.
func (c *containers) MachineDoomed(m fleet.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended[bootOf(m)] = true
	daemons := c.on(m)
	if !m.DeletedByFault {
		c.judge.deleting(context.Background(), m, daemons)
	} else {
		c.judge.faulted()
	}
	for _, d := range daemons {
		if d.Running() && !m.DeletedByFault {
			c.judge.stopping(context.Background(), d, c.domain(m), m)
		}
		if d.Kill(); d.Home != m.Serial {
			continue
		}
		if err := d.Wipe(); err != nil {
			c.config.Log.Warn("could not wipe a disk", "daemon", d.String(), "error", err)
		}
	}
}
