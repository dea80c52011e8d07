package ceph

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
)

// Faults implements storage.Model.
func (c *containers) Faults() []fault.Fault {
	lateness := max(c.config.Scaled(time.Minute), 10*time.Second)
	return []fault.Fault{{
		Name: "freeze-osd", Target: "OSD", Help: "the OSD of that number or node hangs; Ceph notices after 20 s, and its pod stays Ready",
		Inject: c.onOSD((*cluster.Daemon).Freeze), Heal: c.healOSDs,
	}, {
		Name: "kill-osd", Target: "OSD", Help: "the OSD of that number or node crashes and stays down, with its disk intact",
		Inject: c.onOSD((*cluster.Daemon).Kill), Heal: c.healOSDs,
	}, fault.Switch("late-osd", fmt.Sprintf("OSD pods turn Ready %v before their daemons start", lateness), func(on bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.osdStartDelay = 0; on {
			c.osdStartDelay = lateness
		}
	}), fault.Switch("stall-rook", "Rook misses drains, and leaves the OSDs' disruption budgets as they are", c.rook.Stall)}
}

func (c *containers) onOSD(harm func(*cluster.Daemon)) func(context.Context, string) error {
	return func(_ context.Context, target string) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		var known []string
		for _, d := range c.ceph.Daemons() {
			if d.Kind != cluster.OSD || !d.Running() {
				continue
			}
			state := c.state(d)
			if target == d.ID || target == d.String() || target == state.machine.NodeName {
				state.broken = true
				c.judge.faulted()
				harm(d)
				return nil
			}
			known = append(known, fmt.Sprintf("%s on %s", d, state.machine.NodeName))
		}
		return fmt.Errorf("no running OSD matches %q. There are: %s", target, strings.Join(known, ", "))
	}
}

func (c *containers) healOSDs(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for d, state := range c.states {
		if state.broken {
			state.broken = false
			d.Thaw()
		}
	}
	return nil
}
