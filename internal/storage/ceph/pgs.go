package ceph

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A pgDump is the manager's view of placement groups and OSDs.
type pgDump struct {
	// Ready is false while a new manager is still collecting reports.
	Ready *bool `json:"pg_ready"`
	PGs   []pg  `json:"pg_stats"`
	OSDs  []struct {
		ID      int   `json:"osd"`
		TotalKB int64 `json:"kb"`
		UsedKB  int64 `json:"kb_used"`
	} `json:"osd_stats"`
}

type pg struct {
	// ID is the pool's number, a dot, and the placement group's number.
	ID    string `json:"pgid"`
	State string `json:"state"`
	// Acting lists the OSDs that serve the group now, and Up those that CRUSH maps it to. In an
	// erasure-coded group, a missing shard is a number that no OSD has.
	Acting []int `json:"acting"`
	Up     []int `json:"up"`
	// Complete names the OSDs that are missing no object, as "3" or, with a shard, as "3(1)". Only the
	// full dump has it, and only for a group that is not clean.
	Complete []string `json:"avail_no_missing"`
}

// dumpPGs reads the brief dump. It reads the full dump, which is many times larger, only if that is needed
// to tell which replicas are missing objects. If the last call needed it, it is read at once.
func (d *Driver) dumpPGs(ctx context.Context, c *cli) (*pgDump, error) {
	if !d.degraded.Load() {
		if dump, err := ask(ctx, c, parsePGs, "pg", "dump", "pgs_brief", "osds"); err != nil || !slices.ContainsFunc(dump.PGs, pg.mayMissObjects) {
			return dump, err
		}
	}
	dump, err := ask(ctx, c, parsePGs, "pg", "dump", "pgs", "osds")
	d.degraded.Store(err == nil && slices.ContainsFunc(dump.PGs, pg.mayMissObjects))
	return dump, err
}

func parsePGs(data []byte) (*pgDump, error) {
	dump := &pgDump{}
	if err := decode(data, dump); err != nil {
		return nil, err
	}
	if dump.Ready == nil {
		return nil, lacks("pg_ready")
	} else if dump.OSDs == nil {
		return nil, lacks("osd_stats")
	}
	seen := map[string]bool{}
	for _, g := range dump.PGs {
		if g.pool() < 0 || g.State == "" || seen[g.ID] {
			return nil, fmt.Errorf("placement group %q has a malformed id, no state, or two entries", g.ID)
		}
		seen[g.ID] = true
	}
	return dump, nil
}

// pool returns the id of the group's pool, or -1 if the group's id is malformed.
func (g pg) pool() int {
	number, _, found := strings.Cut(g.ID, ".")
	if id, err := strconv.Atoi(number); err == nil && found {
		return id
	}
	return -1
}

func (g pg) is(states ...string) bool {
	return slices.ContainsFunc(strings.Split(g.State, "+"), func(state string) bool { return slices.Contains(states, state) })
}

// serving reports whether the group is active, and in no state that casts doubt on its replicas. An
// unknown state counts as such doubt.
func (g pg) serving() bool {
	for state := range strings.SplitSeq(g.State, "+") {
		switch state {
		case "active", "clean", "scrubbing", "deep", "repair", "snaptrim", "snaptrim_wait", "premerge",
			"remapped", "backfilling", "backfill_wait", "backfill_toofull", "forced_backfill",
			"undersized", "degraded", "recovering", "recovery_wait", "recovery_toofull", "forced_recovery":
		default:
			return false
		}
	}
	return g.is("active")
}

// becomingActive reports whether a group that is not serving is expected to serve soon, as it is after a
// change to the OSD map, a split, a merge or a manager restart.
func (g pg) becomingActive() bool {
	return g.is("peering", "activating", "creating", "premerge", "wait", "laggy", "unknown", "stale") &&
		!g.is("down", "incomplete", "inconsistent", "recovery_unfound", "backfill_unfound")
}

// mayMissObjects reports whether one of the acting OSDs may be missing objects.
func (g pg) mayMissObjects() bool {
	return g.is("degraded", "recovering", "recovery_wait", "recovery_toofull")
}

// hasAllObjects reports whether Ceph says that an acting OSD has all of the group's objects.
func (g pg) hasAllObjects(id int) bool {
	return g.serving() && (!g.mayMissObjects() || slices.ContainsFunc(g.Complete, func(shard string) bool {
		osd, _, _ := strings.Cut(shard, "(")
		return osd == strconv.Itoa(id)
	}))
}

// lost reports whether some of the group's data may exist only on an OSD that
// is down.
func (g pg) lost() bool {
	return g.is("unknown", "stale", "down", "incomplete", "recovery_unfound", "backfill_unfound")
}
