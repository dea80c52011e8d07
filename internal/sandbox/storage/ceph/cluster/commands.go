package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Command is a request to the monitors or the manager, with the arguments
// that the sandbox uses, under Ceph's names.
type Command struct {
	Prefix string `json:"prefix"`
	Format string `json:"format,omitempty"`

	Name     string   `json:"name,omitempty"`
	UUID     string   `json:"uuid,omitempty"`
	Root     string   `json:"root,omitempty"`
	Type     string   `json:"type,omitempty"`
	Profile  []string `json:"profile,omitempty"`
	Flags    string   `json:"flags,omitempty"`
	Who      []string `json:"who,omitempty"`
	Code     string   `json:"code,omitempty"`
	Weight   float64  `json:"weight,omitempty"`
	Sticky   bool     `json:"sticky,omitempty"`
	Contents []string `json:"dumpcontents,omitempty"`

	Pool        string `json:"pool,omitempty"`
	PoolType    string `json:"pool_type,omitempty"`
	PGs         int    `json:"pg_num,omitempty"`
	Rule        string `json:"rule,omitempty"`
	CodeProfile string `json:"erasure_code_profile,omitempty"`
	App         string `json:"app,omitempty"`
}

// Tell sends the monitors commands that are safe to repeat.
func (c *Cluster) Tell(ctx context.Context, commands ...Command) error {
	for _, command := range commands {
		if _, err := c.callWithRetry(ctx, request{Op: "mon", Command: &command}); err != nil {
			return fmt.Errorf("ceph %s: %w", command.Prefix, err)
		}
	}
	return nil
}

// Write stores an object, and returns once Ceph has acknowledged it.
func (c *Cluster) Write(ctx context.Context, pool, object string, data []byte) error {
	_, err := c.bridge.call(ctx, request{Op: "write", Pool: pool, Object: object, Data: data})
	return err
}

// Read returns an object of up to 64 KiB.
func (c *Cluster) Read(ctx context.Context, pool, object string) ([]byte, error) {
	return c.bridge.call(ctx, request{Op: "read", Pool: pool, Object: object})
}

func ask[T any](ctx context.Context, c *Cluster, of string, command Command) (answer T, err error) {
	command.Format = "json"
	data, err := c.bridge.call(ctx, request{Op: of, Command: &command})
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("ceph %s: %w", command.Prefix, err)
	}
	return answer, nil
}

// A Quorum lists the monitors in the monitor map, and those that are in quorum.
type Quorum struct {
	In  []string `json:"quorum_names"`
	Map struct {
		Mons []struct {
			Name string `json:"name"`
		} `json:"mons"`
	} `json:"monmap"`
}

// Quorum asks the monitors. Without a quorum, they do not answer.
func (c *Cluster) Quorum(ctx context.Context) (Quorum, error) {
	return ask[Quorum](ctx, c, "mon", Command{Prefix: "quorum_status"})
}

// An OSDMap is the OSDs that Ceph knows, and the flags on CRUSH buckets.
type OSDMap struct {
	OSDs []struct {
		ID     int    `json:"osd"`
		UUID   string `json:"uuid"`
		Up     int    `json:"up"`
		UpFrom int    `json:"up_from"`
		// State includes the OSD's own flags.
		State []string `json:"state"`
	} `json:"osds"`
	BucketFlags map[string][]string `json:"crush_node_flags"`
}

// OSDMap asks the monitors.
func (c *Cluster) OSDMap(ctx context.Context) (OSDMap, error) {
	return ask[OSDMap](ctx, c, "mon", Command{Prefix: "osd dump"})
}

// A Setting is an entry of the monitors' configuration database.
type Setting struct {
	Section string `json:"section"`
	Name    string `json:"name"`
}

// Settings asks the monitors.
func (c *Cluster) Settings(ctx context.Context) ([]Setting, error) {
	return ask[[]Setting](ctx, c, "mon", Command{Prefix: "config dump"})
}

// A TreeNode is a CRUSH bucket or an OSD.
type TreeNode struct {
	Name   string  `json:"name"`
	Type   string  `json:"type"`
	Weight float64 `json:"crush_weight"`
	// Reweight is 0 for an OSD that is out.
	Reweight float64 `json:"reweight"`
	Status   string  `json:"status"`
	Children []int   `json:"children"`
}

// Tree asks the monitors for the CRUSH hierarchy.
func (c *Cluster) Tree(ctx context.Context) ([]TreeNode, error) {
	tree, err := ask[struct {
		Nodes []TreeNode `json:"nodes"`
	}](ctx, c, "mon", Command{Prefix: "osd tree"})
	return tree.Nodes, err
}

// An OSDUsage is one line of `ceph osd df`.
type OSDUsage struct {
	Name   string  `json:"name"`
	Weight float64 `json:"crush_weight"`
	KB     int64   `json:"kb"`
}

// Usage asks the manager.
func (c *Cluster) Usage(ctx context.Context) ([]OSDUsage, error) {
	usage, err := ask[struct {
		Nodes []OSDUsage `json:"nodes"`
	}](ctx, c, "mgr", Command{Prefix: "osd df"})
	return usage.Nodes, err
}

// Health asks the monitors for HEALTH_OK, HEALTH_WARN or HEALTH_ERR.
func (c *Cluster) Health(ctx context.Context) (string, error) {
	health, err := ask[struct {
		Status string `json:"status"`
	}](ctx, c, "mon", Command{Prefix: "health"})
	return health.Status, err
}

// A PG is a placement group.
type PG struct {
	ID     string `json:"pgid"`
	State  string `json:"state"`
	Acting []int  `json:"acting"`
}

// Is reports whether the group is in any of the states.
func (pg PG) Is(states ...string) bool {
	return slices.ContainsFunc(strings.Split(pg.State, "+"), func(state string) bool { return slices.Contains(states, state) })
}

// PGs asks the manager.
func (c *Cluster) PGs(ctx context.Context) ([]PG, error) {
	dump, err := ask[struct {
		PGs []PG `json:"pg_stats"`
	}](ctx, c, "mgr", Command{Prefix: "pg dump", Contents: []string{"pgs_brief"}})
	return dump.PGs, err
}
