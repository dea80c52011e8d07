package longhorn

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// A stopped node's replicas fail, and Longhorn reuses them when the node is back. Two timers end that wait.
// After replica-replenishment-wait-interval it builds a replica elsewhere, and after the volume's
// staleReplicaTimeout it deletes the failed one, and so has nothing left to wait for.

const (
	replenishmentWait = "replica-replenishment-wait-interval"
	// holdOffTime is what both timers are raised to. It is finite, so that volumes regain their redundancy
	// even if nobody ever restores the timers.
	holdOffTime = 24 * time.Hour
)

// A timer is the setting, or one volume's timeout. Its values are in Longhorn's unit for it.
type timer struct {
	kind          string
	object        metav1.Object
	value, raised int64
	mark          timerMark
}

func (c *cluster) loadSettingTimer(s *setting) (err error) {
	c.replenishment = &timer{kind: settingKind, object: s, value: c.settings.number(s.Name, 600), raised: int64(holdOffTime.Seconds())}
	c.replenishment.mark, err = readMark[timerMark](s, timerAnnotation)
	return err
}

func (v *volumeState) loadTimer() (err error) {
	v.staleness = &timer{kind: volumeKind, object: &v.volume, value: v.Spec.StaleMinutes, raised: int64(holdOffTime.Minutes())}
	v.staleness.mark, err = readMark[timerMark](&v.volume, timerAnnotation)
	return err
}

// tooShort is false for a timeout of 0, which means never.
func (t *timer) tooShort() bool { return t.value < t.raised && (t.value > 0 || t.kind == settingKind) }

// original is the value that the timer is to get back. A value that somebody else has set since stays.
func (t *timer) original() int64 {
	if t.mark.Before != nil && t.value == t.raised {
		return *t.mark.Before
	}
	return t.value
}

// timers returns every timer. The setting is last, so that its mark outlasts the others in a Restore.
func (c *cluster) timers() []*timer {
	var all []*timer
	for _, v := range c.volumes {
		all = append(all, v.staleness)
	}
	if c.replenishment != nil {
		all = append(all, c.replenishment)
	}
	return all
}

// timersToHold returns the timers that a node with these volumes has yet to join. It joins one that is raised
// already, so that this stays raised for as long as any node needs it.
func (c *cluster) timersToHold(name string, volumes []*volumeState) []*timer {
	var timers []*timer
	for _, v := range volumes {
		if len(v.on(name)) == 0 || v.immovable() {
			continue
		}
		if len(timers) == 0 && c.replenishment != nil {
			timers = append(timers, c.replenishment)
		}
		if t := v.staleness; t.tooShort() || len(t.mark.Machines) > 0 {
			timers = append(timers, t)
		}
	}
	return slices.DeleteFunc(timers, func(t *timer) bool { return t.mark.Machines[name] != "" })
}

// heldOff returns the machine of each node that some timer is held off for.
func (c *cluster) heldOff() map[string]string {
	machines := map[string]string{}
	for _, t := range c.timers() {
		maps.Copy(machines, t.mark.Machines)
	}
	return machines
}

func (d *Driver) holdOff(ctx context.Context, c *cluster, target storage.Node) error {
	for _, t := range c.timersToHold(target.Name, c.volumes) {
		mark, value := timerMark{Machines: map[string]string{target.Name: target.Machine}, Before: t.mark.Before}, t.value
		maps.Copy(mark.Machines, t.mark.Machines)
		if t.tooShort() {
			mark.Before, value = &t.value, t.raised
		}
		if err := d.patchTimer(ctx, t, value, &mark); err != nil {
			return err
		}
	}
	return nil
}

// releaseTimers removes a node from each timer's mark, and restores those that no other node needs.
func (d *Driver) releaseTimers(ctx context.Context, c *cluster, name string) error {
	for _, t := range c.timers() {
		if t.mark.Machines[name] == "" {
			continue
		}
		mark, value := &timerMark{Machines: maps.Clone(t.mark.Machines), Before: t.mark.Before}, t.value
		if delete(mark.Machines, name); len(mark.Machines) == 0 {
			mark, value = nil, t.original()
		}
		if err := d.patchTimer(ctx, t, value, mark); err != nil {
			return err
		}
	}
	return nil
}

// resumeReplenishment gives the setting its value back although nodes are still held off. The setting applies to
// all volumes, and a dead node's replicas must not wait for somebody else's stop.
func (d *Driver) resumeReplenishment(ctx context.Context, c *cluster) error {
	t := c.replenishment
	if t == nil || t.original() == t.value {
		return nil
	}
	return d.patchTimer(ctx, t, t.original(), &timerMark{Machines: t.mark.Machines})
}

// patchTimer writes a value and its mark together, unless the object has changed since it was read.
func (d *Driver) patchTimer(ctx context.Context, t *timer, value int64, mark *timerMark) error {
	text, err := kubeapi.AnnotationValue(mark)
	if err != nil {
		return err
	}
	patch := map[string]any{"metadata": map[string]any{
		"resourceVersion": t.object.GetResourceVersion(), "annotations": map[string]*string{timerAnnotation: text},
	}}
	switch {
	case value == t.value:
	case t.kind == settingKind:
		patch["value"] = strconv.FormatInt(value, 10)
	default:
		patch["spec"] = map[string]int64{"staleReplicaTimeout": value}
	}
	return client.IgnoreNotFound(d.api.Patch(ctx, gvk(t.kind), key(t.object), patch))
}
