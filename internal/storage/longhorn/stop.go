package longhorn

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// This file is what the report says about a stop in place.

const (
	reasonCordonEvicts v1alpha1.Reason = "LonghornCordonEvictsReplicas"
	reasonNotReused    v1alpha1.Reason = "LonghornReplicasNotReused"
)

// movablePods are the share managers, which serve ReadWriteMany volumes to other nodes, and the controllers
// without which no volume attaches.
func (c *cluster) movablePods() []storage.PodSelector {
	return []storage.PodSelector{
		{Namespace: c.namespace, Labels: map[string]string{"longhorn.io/component": "share-manager"}},
		{Namespace: c.namespace, Labels: map[string]string{"app": "csi-attacher"}},
	}
}

// addStop completes a member with what concerns its stop in place.
func (c *cluster) addStop(m storage.Member, name string, volumes []*volumeState) storage.Member {
	m.NeedsHoldOff = len(c.timersToHold(name, volumes)) > 0
	m.StopFindings = c.stopFindings(name, volumes)
	if machine := c.held[name]; machine != "" {
		m.MarkedMachine = machine
		// A Longhorn node is Ready without its instance manager, which starts only after the uncordon. Were
		// the timers restored before that, replicas would be rebuilt elsewhere at once.
		if c.idleNodes[name] && len(volumes) > 0 {
			m.Ready, m.Accepts, m.Disks = false, false, nil
		}
	}
	return m
}

// stopFindings says what would keep the node's replicas from staying where they are, and being used again.
func (c *cluster) stopFindings(name string, volumes []*volumeState) []finding.Finding {
	volumes = slices.DeleteFunc(slices.Clone(volumes), func(v *volumeState) bool { return len(v.on(name)) == 0 || v.immovable() })
	var found []finding.Finding
	add := func(match func(*volumeState) bool, build func(v1alpha1.Reason, string, string) finding.Finding, reason v1alpha1.Reason, message, remedy string) {
		if slices.ContainsFunc(volumes, match) {
			found = append(found, build(reason, message, remedy))
		}
	}
	policy := c.drainPolicy()
	changePolicy := fmt.Sprintf("Set %s to block-if-contains-last-replica, Longhorn's default, while nodes are stopped in place.", drainPolicySetting)
	add(func(*volumeState) bool { return policy == "block-for-eviction" }, finding.Block, reasonCordonEvicts,
		fmt.Sprintf("Longhorn's %s is %s, so a cordon would have it copy every replica off the node", drainPolicySetting, policy), changePolicy)
	add(func(v *volumeState) bool {
		return policy == "block-for-eviction-if-contains-last-replica" && v.Spec.Replicas == 1
	}, finding.Warn, reasonCordonEvicts,
		fmt.Sprintf("Longhorn's %s is %s, so it copies the volumes of one replica off node %s", drainPolicySetting, policy, name), changePolicy)
	add(func(v *volumeState) bool { return v.Spec.Replicas > 1 && c.rebuildingDisabled() }, finding.Block, reasonRebuildingDisabled,
		"Longhorn's setting "+rebuildLimit+" is 0, so the replicas of a stopped node would never catch up", "Raise the setting. Longhorn's default is 5.")
	add(func(v *volumeState) bool {
		return v.Spec.Replicas > 1 && v.Spec.DataEngine == "v2" && c.settings.is(fastRebuild, "v2", "false")
	}, finding.Warn, reasonNotReused,
		"Longhorn's setting "+fastRebuild+" is off, so it rebuilds v2 volumes in full as soon as a node stops", "Switch the setting on for the v2 data engine.")
	add(func(v *volumeState) bool { return v.Spec.Replicas > 1 && slices.ContainsFunc(v.on(name), c.closedTo) }, finding.Warn, reasonNotReused,
		fmt.Sprintf("scheduling is off on Longhorn node %s or on a disk of it, so replicas that fail during its stop are rebuilt elsewhere", name),
		"Allow scheduling there until the node is back, or make sure that other nodes have room.")
	return found
}

// closedTo reports whether Longhorn would refuse to use a replica again after it has failed.
func (c *cluster) closedTo(r *replica) bool {
	n := c.nodes[r.Spec.Node]
	if n == nil {
		return false
	}
	for name, disk := range n.Spec.Disks {
		if n.Status.Disks[name].UUID == r.Spec.Disk && !disk.AllowScheduling {
			return true
		}
	}
	return !n.Spec.AllowScheduling
}

// loadUnused finds the detached volumes that no pod is waiting for. It looks only at those that one node's stop
// would take out of service, since it has to list pods.
func (c *cluster) loadUnused(ctx context.Context, api *kubeapi.API) error {
	byClaim := map[types.NamespacedName]*volumeState{}
	for _, v := range c.volumes {
		if v.Status.State != detached || len(v.tickets) > 0 || v.immovable() || len(v.replicas) == 0 || len(v.on(v.replicas[0].Spec.Node)) < len(v.replicas) {
			continue
		}
		if k := v.Status.Kubernetes; k.Claim != "" && k.ClaimGoneAt == "" {
			byClaim[types.NamespacedName{Namespace: k.Namespace, Name: k.Claim}] = v
		} else {
			v.unused = true
		}
	}
	unused, err := kubeapi.UnusedClaims(ctx, api, slices.Collect(maps.Keys(byClaim)))
	for claim := range unused {
		byClaim[claim].unused = true
	}
	return err
}

// missedWrites reports whether a detached volume has a failed replica on a node that is back. That happens if a pod
// used the volume during the stop and has ended since. Longhorn lets replicas catch up only while it is attached.
func (v *volumeState) missedWrites(name string) bool {
	return v.Status.State == detached && v.cluster.up(name) && !v.cluster.idleNodes[name] && !v.fullyReplicatedWithout("") &&
		slices.ContainsFunc(v.on(name), func(r *replica) bool { return r.Spec.FailedAt != "" })
}

// catchingUp reports whether the offline rebuilding that was enabled for a node after its stop is still at work.
func (v *volumeState) catchingUp(name string) bool {
	return v.mark.AfterStop && v.Spec.OfflineRebuilding == enabled && v.cluster.up(name) && !v.fullyReplicatedWithout("") && v.stuck() == ""
}
