package portworx

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/relocate"
)

// Portworx moves the replicas of a node that has been offline for the cluster option repl-move-timeout, and
// never if that is 0. The mark of each node that is stopped in place has the option's earlier value, so
// whichever of them returns last can restore it.

// moveTimeoutLine is matched in the text output, which Portworx documents, unlike the JSON.
var moveTimeoutLine = regexp.MustCompile(`(?mi)^\s*Replica move timeout \(minutes\)\s*:\s*(\d{1,9})\s*$`)

func (p pxctl) moveTimeout(ctx context.Context) (int, error) {
	text, err := p.output(ctx, "cluster", "options", "list")
	if err != nil {
		return 0, err
	}
	found := moveTimeoutLine.FindSubmatch(text)
	if found == nil {
		return 0, fmt.Errorf("`pxctl cluster options list` in pod %s/%s shows no replica move timeout", p.namespace, p.pod)
	}
	return strconv.Atoi(string(found[1]))
}

func (p pxctl) setMoveTimeout(ctx context.Context, minutes int) error {
	return p.run(ctx, nil, "cluster", "options", "update", "--repl-move-timeout", strconv.Itoa(minutes))
}

// heldNodes names the nodes for which the timer is turned off.
func (c *cluster) heldNodes() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Log.Nodes)), func(name string) bool { return c.Log.Nodes[name].Timer == nil })
}

// readTimer asks for the option only while the driver may have changed it.
func (c *cluster) readTimer(ctx context.Context) error {
	if len(c.heldNodes()) == 0 {
		return nil
	}
	minutes, err := c.cli.moveTimeout(ctx)
	c.timerOff = minutes == 0
	return err
}

func (c *cluster) needsHoldOff(n *node) bool {
	return c.hasReplica(n.ID) && (c.Log.Nodes[n.Name].Timer == nil || !c.timerOff)
}

func (c *cluster) holdOff(ctx context.Context, target storage.Node) error {
	n := c.nodesByName[target.Name]
	if n == nil {
		return nil
	}
	current, err := c.cli.moveTimeout(ctx)
	if err != nil {
		return err
	}
	earlier, held := current, c.heldNodes()
	if current == 0 && len(held) > 0 {
		earlier = *c.Log.Nodes[held[0]].Timer
	}
	if _, marked := c.Log.Nodes[target.Name]; !marked {
		c.Log.Nodes[target.Name] = relocate.Mark{Machine: target.Machine, ID: n.ID, Staying: true}
	}
	for _, name := range append(held, target.Name) {
		mark := c.Log.Nodes[name]
		mark.Timer = &earlier
		c.Log.Nodes[name] = mark
	}
	if err := c.Log.Save(ctx, c.api); err != nil || current == 0 {
		return err
	}
	return c.cli.setMoveTimeout(ctx, 0)
}

// restoreTimer turns the timer on again if it is off for this node alone. A value that somebody else has
// set meanwhile stays. The caller saves the move log afterwards, so a crash cannot lose the earlier value.
func (c *cluster) restoreTimer(ctx context.Context, name string) error {
	mark := c.Log.Nodes[name]
	if mark.Timer == nil {
		return nil
	}
	if len(c.heldNodes()) == 1 && c.timerOff && *mark.Timer != 0 {
		if err := c.cli.setMoveTimeout(ctx, *mark.Timer); err != nil {
			return err
		}
	}
	mark.Timer = nil
	c.Log.Nodes[name] = mark
	return nil
}

// readUnused finds the claims that no pod uses, of the volumes that have one replica.
func (c *cluster) readUnused(ctx context.Context) (err error) {
	var fragile []relocate.Claim
	for _, v := range c.volumes {
		if v.Spec.HALevel == 1 {
			fragile = append(fragile, c.claimOf(v))
		}
	}
	c.unused, err = relocate.UnusedClaims(ctx, c.api, fragile)
	return err
}
