package lifecycle

import (
	"cmp"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// provision waits until the successor is healthy, and the node's pods could run on it.
func provision(r *Replacement, shared *Shared) *wait.Wait {
	w := r.settleSuccessor()
	if w != nil && r.mayStartOver() {
		r.enter(v1alpha1.Pending)
		status := r.edit()
		status.Steps, status.Storage, status.Method, status.Canary = nil, nil, "", false
		return nil
	}
	if w == nil {
		w = r.drainer(shared).podsOutlast()
	}
	if w != nil {
		r.releaseUnusedDomains()
		return w
	}
	r.proceed()
	return nil
}

// mayStartOver reports whether the replacement has not touched its node, and waits for a
// successor that the limits no longer allow. That happens when a user who has run out of quota
// sets --max-surge 0. It can then go back to Pending, and be admitted again without surge.
func (r *Replacement) mayStartOver() bool {
	status := r.status()
	if status.Successor != nil || !r.env.Capacity.SurgeWithdrawn() {
		return false
	}
	evacuating := slices.ContainsFunc(r.systems(), func(system *snapshot.System) bool { return system.Members[r.NodeName()].MarkedMachine != "" })
	return r.env.StorageKnown(r.entered()) == nil && !evacuating && !state.HoldsDomain(status) && len(status.Workloads)+len(status.Claims)+len(status.Scaled) == 0
}

// settleSuccessor takes a successor if one is due, and waits until it has been healthy for the settling
// time. In a pool that is drained as a whole, it waits until the rest of the cluster can take the
// workloads. Each later step up to the deletion calls it again, in case the successor has failed since.
func (r *Replacement) settleSuccessor() *wait.Wait {
	env := r.env
	r.recordNeededDisks()
	if pool := env.PoolDrain; pool != nil && pool.Blocked != nil {
		return wait.For(reason.Held, "%s", pool.Blocked.Message).Advise("%s", pool.Blocked.Remedy)
	}
	if !state.NeedsSuccessor(r.status()) {
		return nil
	}
	if r.assignSuccessor(); r.status().Successor == nil {
		return wait.First(r.surgeAwaitsWindow(), env.Capacity.AwaitMachine(r.next.Spec.Zone))
	}
	id := r.status().Successor.Machine
	row := env.Capacity.Row(id)
	r.describeSuccessor(row)
	if fault := env.Healthy(id, r.status().Storage); fault != nil {
		if r.status().Successor.HealthySince != nil {
			r.edit().Successor.HealthySince = nil
		}
		return fault
	}
	// If the Node turned Ready after our record, it flapped while no process was watching. A
	// time in the future is ignored, since the kubelet's clock may be ahead of ours.
	since, ready := r.status().Successor.HealthySince, row.Node.ReadyChanged
	if since == nil || (ready.After(since.Time) && !ready.After(env.Clock.Now())) {
		since = env.Clock.Stamp()
		r.edit().Successor.HealthySince = since
	}
	if until := since.Add(env.Roll.Settle); !env.Clock.Passed(until) {
		return wait.For(reason.Settling, "successor %s must stay healthy for %s", row.Node.Name, env.Roll.Settle).Ending(until)
	}
	return env.Probe.Require(row.Node)
}

// assignSuccessor takes a spare machine as the successor, unless there is one already.
func (r *Replacement) assignSuccessor() {
	if r.status().Successor != nil {
		return
	}
	if m := r.env.Capacity.AssignSuccessor(r.next); m != nil {
		// However long the machine took to come, it has the step's whole time to join.
		status := r.edit()
		status.Successor, status.ProgressAt = &v1alpha1.Successor{Machine: m.ID}, r.env.Clock.Stamp()
	}
}

func (r *Replacement) describeSuccessor(row snapshot.Row) {
	if row.Machine == nil {
		return
	}
	next := *r.status().Successor
	next.IP, next.Version = cmp.Or(row.Machine.IP, next.IP), cmp.Or(row.Machine.Version, next.Version)
	if row.Node != nil {
		next.Node, next.IP = row.Node.Name, cmp.Or(next.IP, row.Node.IP)
	}
	if next != *r.status().Successor {
		r.note().Successor = new(next)
	}
}

// recordNeededDisks stores the kinds of disk that the successor must have. The list follows the
// old node until its data begins to move, so a user can ask for a successor with fewer disks by
// taking one out of use there.
func (r *Replacement) recordNeededDisks() {
	if !r.op.canUndo(r.phase()) || r.env.Roll.Spec.InPlace != nil {
		return
	}
	for _, system := range r.systems() {
		member, at := system.Members[r.NodeName()], r.membership(system.Name)
		if at >= 0 && member.MarkedMachine == "" && !slices.Equal(r.status().Storage[at].Needs, member.DiskKinds) {
			r.edit().Storage[at].Needs = slices.Clone(member.DiskKinds)
		}
	}
}

// dropUnusableSuccessor lets go of a successor that is still unusable when a person resumes
// the roll. It returns true while the NodeReplacement that removes that machine is not stored
// yet. Until then we keep the machine, or it could be assigned again.
func (r *Replacement) dropUnusableSuccessor() (discarding bool) {
	successor, pool := r.status().Successor, r.env.Capacity
	if successor == nil || r.phase() == v1alpha1.Deleting {
		return false
	}
	if m := pool.Cloud().Machine(successor.Machine); pool.Row(successor.Machine).Replacement == nil && m != nil && m.State != provider.Deleting {
		node := r.env.Cluster.NodeOf(m)
		healthy := m.State == provider.Running && m.Healthy && node != nil && node.Ready
		// A machine that has received disks could never be removed, since a spare has no
		// successor to carry them to.
		if m.Outdated == "" && (healthy || r.successorReceivedDisks()) {
			return false
		}
		pool.Discard(m, "unusable as a successor")
		return true
	}
	r.edit().Successor = nil
	pool.RecordSuccessorDropped(r.next.Spec.Zone)
	return false
}
