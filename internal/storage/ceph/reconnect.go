package ceph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Monitors retry a peer that is away at intervals that double, up to ms_max_backoff, and refuse its own connections
// as stale until then. One that returns is therefore heard by some monitors up to 15 s later than by others. They
// elect two leaders in turn meanwhile, and answer nobody. So the interval is kept short while a monitor is held off.
const (
	backoffOption = "ms_max_backoff"
	shortBackoff  = 0.5
)

// A setting is one entry of the monitors' configuration database.
type setting struct {
	Section string `json:"section"`
	Name    string `json:"name"`
	Value   string `json:"value"`
	Mask    string `json:"mask"`
}

// backoffSettings returns the settings of backoffOption that apply to a monitor.
func (c *cluster) backoffSettings(ctx context.Context) ([]setting, error) {
	settings, err := ask(ctx, c.cli, func(data []byte) (all []setting, err error) {
		err = json.Unmarshal(data, &all)
		return all, err
	}, "config", "dump")
	return slices.DeleteFunc(settings, func(s setting) bool {
		return s.Name != backoffOption || (s.Section != "global" && s.Section != "mon" && !strings.HasPrefix(s.Section, "mon."))
	}), err
}

// mayShortenBackoff reports whether the option is ours to set: nobody else has a value for it.
func (c *cluster) mayShortenBackoff(ctx context.Context) (bool, error) {
	settings, err := c.backoffSettings(ctx)
	recorded := c.anyHoldOff("", func(h holdOff) bool { return h.ShortBackoff })
	return err == nil && !slices.ContainsFunc(settings, func(s setting) bool { return !recorded || !s.likeOurs() }), err
}

// likeOurs compares the value as a number, since Ceph rewrites its text.
func (s setting) likeOurs() bool {
	value, err := strconv.ParseFloat(s.Value, 64)
	return err == nil && value == shortBackoff && s.Section == "mon" && s.Mask == ""
}

func (c *cluster) shortenBackoff(ctx context.Context) error {
	return c.cli.do(ctx, "config", "set", "mon", backoffOption, fmt.Sprint(shortBackoff))
}

// restoreBackoff removes our setting with the last hold-off that needs it, unless somebody has changed it since.
func (c *cluster) restoreBackoff(ctx context.Context, node string) error {
	if !c.records[node].HoldOff.ShortBackoff || c.anyHoldOff(node, func(h holdOff) bool { return h.ShortBackoff }) {
		return nil
	}
	if settings, err := c.backoffSettings(ctx); err != nil || !slices.ContainsFunc(settings, setting.likeOurs) {
		return err
	}
	return c.cli.do(ctx, "config", "rm", "mon", backoffOption)
}
