package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/storage"
)

// timeout is how long the present step may go without progress. It is the policy's, unless
// storage may rightly take longer.
func (e evacuator) timeout() time.Duration {
	roll := e.env.Roll
	limit := roll.StepTimeout
	for _, s := range e.status().Storage {
		system := e.env.Cluster.Storage().System(s.Name)
		// These two phases wait for a machine, and not for storage.
		if system == nil || e.phase() == v1alpha1.Provisioning || e.phase() == v1alpha1.Maintaining {
			continue
		}
		if s.Offline != nil || e.awaitsRebuild() {
			limit = max(limit, system.ReactionTime)
		}
		limit = max(limit, e.copyTime(system))
	}
	if status := e.status().InPlace; status != nil && status.HealthySince != nil {
		limit += e.settledAt().Sub(status.HealthySince.Time)
	}
	if successor := e.status().Successor; successor != nil && successor.HealthySince != nil && e.env.Clock.Now().Before(successor.HealthySince.Add(roll.Settle)) {
		limit += roll.Settle
	}
	return limit
}

// awaitsRebuild reports whether storage has to rebuild the copies of a dead node, which holds no
// failure domain. A deleted machine counts as dead too, so after the deletion this is true only
// while the replacement waits for storage.
func (e evacuator) awaitsRebuild() bool {
	return e.Dead() && (e.op.canUndo(e.phase()) || state.WaitsFor(e.status().Wait, reason.VolumeDegraded, reason.ReadingStorage))
}

// copyTime is how long to wait for progress from a system that reports it only when a whole copy is done.
// It allows for all the copies that are being built, since they share the disks and the network. It adds
// the largest copy that has yet to leave the node, unless one of the node's copies has nowhere to go.
func (e evacuator) copyTime(system *snapshot.System) time.Duration {
	if system.CopyRate <= 0 {
		return 0
	}
	node := e.NodeName()
	leaving := system.Members[node].WorkLeft > 0 && len(e.shared.Room.WithoutRoom(system, node)) == 0
	beingBuilt := func(c storage.Copy) bool { return !c.Healthy && e.env.Cluster.Node(c.Node).Available() }
	var building, next int64
	for i := range system.Volumes {
		switch v := &system.Volumes[i]; {
		case slices.ContainsFunc(v.Copies, beingBuilt):
			building += v.Size
		case leaving && slices.Contains(system.VolumesOn(node), v):
			next = max(next, v.Size)
		}
	}
	return time.Duration((building+next)/system.CopyRate) * time.Second
}
