package planner

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/abandoned"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/dataloss"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
	"github.com/replank/replank/internal/storage"
)

const maxListedBlockers = 20

// start takes a roll from its creation to its first change. It gives every target a NodeReplacement,
// and then records the rest of each pool in one write. No machine is added before that write, so a
// roll never takes one of its own new machines for a target.
func (d *decider) start(roll *state.Roll) {
	next := roll.Next
	next.Blockers = nil
	switch {
	case roll.Kind == state.CleanUp && roll.DeletionTimestamp == nil:
		d.startCleanUp(roll)
		return
	case roll.Aborting:
		next.Phase, next.Wait = v1alpha1.RollAborted, nil
		return
	}
	// A roll is Blocked only in a status that also lists its blockers.
	next.Phase = v1alpha1.RollPending
	if w := d.firstReads(roll); w != nil {
		next.Wait = roll.Record(w, next.Wait)
		return
	}
	result := d.runPreflight(roll)
	if next.AcceptedLosses = result.Bound; finding.Blocks(result.Findings) {
		roll.Source = roll.Source.WithConsents(result.Consents)
		block(roll, result.Findings...)
		return
	}
	next.Wait = nil

	stored := sets.New[string]()
	for _, rep := range d.snap.Replacements(roll.NodeRoll) {
		stored.Insert(rep.Name)
	}
	var missing []*v1alpha1.NodeReplacement
	for _, t := range result.Targets {
		if rep := roll.NewReplacement(t.Pool, t.Machine, t.Node, t.Why); !stored.Has(rep.Name) {
			missing = append(missing, rep)
		}
	}
	if len(missing) > 0 {
		abandoned.Annotate(d.snap, roll, missing)
		d.out.Create = append(d.out.Create, missing...)
		return
	}
	d.recordStart(roll, result, stored)
}

func (d *decider) runPreflight(roll *state.Roll) (result preflight.Result) {
	var err error
	if roll.DryRun {
		result.Bound = roll.Next.AcceptedLosses
		result.Targets, err = preflight.Targets(d.snap, roll.NodeRoll, d.clock.Now())
	} else {
		result, err = preflight.Check(d.snap, roll.NodeRoll, d.clock.Now())
	}
	if err != nil {
		result.Findings = append(result.Findings, finding.Block(reason.UnknownNode, err.Error(), "Abort the roll, and start one that names a node of its pools."))
	}
	return result
}

// recordStart fills in the status with which a roll begins. replacements holds the names of its
// NodeReplacements.
func (d *decider) recordStart(roll *state.Roll, result preflight.Result, replacements sets.Set[string]) {
	next := roll.Next
	for _, name := range roll.Spec.Pools {
		// A pool whose targets have all gone since they were chosen is still the roll's, which halts over that.
		chosen := slices.ContainsFunc(d.snap.Replacements(roll.NodeRoll), func(rep *v1alpha1.NodeReplacement) bool { return rep.Spec.Pool == name })
		if targets := preflight.TargetsIn(name, result.Targets); chosen || roll.Kind != state.Rolling {
			status := capacity.NewStatus(d.snap, roll, name, replacements)
			status.OneAtATime = preflight.OneAtATime(d.snap, roll.Kind, targets)
			next.Pools = append(next.Pools, status)
		}
	}
	if roll.Kind == state.Migration {
		next.Pools = append(next.Pools, v1alpha1.PoolStatus{Name: roll.Spec.Migration.To})
	}
	if roll.Kind.DrainsPool() {
		next.Migration = &v1alpha1.MigrationStatus{}
	}
	next.AllowedPods = append(next.AllowedPods, workload.NewRules(d.snap, d.clock, roll).NewlyAllowed(result.Unplaceable)...)
	for _, ds := range d.snap.DaemonSets() {
		if ds.Broken {
			next.BrokenDaemonSets = append(next.BrokenDaemonSets, ds.String())
		}
	}
	if !roll.DryRun {
		dataloss.VoidUnbound(roll)
	}
	next.LostNodes = d.safety.OrphanedNames()
	next.Phase, next.StartedAt, next.ActiveSince = v1alpha1.RollRunning, d.clock.Stamp(), d.clock.Stamp()
}

func block(roll *state.Roll, findings ...finding.Finding) {
	next := roll.Next
	for _, f := range findings {
		if f.Severity == finding.Blocker && len(next.Blockers) < maxListedBlockers {
			next.Blockers = append(next.Blockers, wait.On(f).Explanation)
		}
	}
	next.Phase, next.Wait = v1alpha1.RollBlocked, roll.Record(&wait.Wait{Explanation: next.Blockers[0]}, next.Wait)
}

// firstReads waits for fresh answers, good or bad, from the cloud and storage. If storage is in a state
// that usually passes, it also waits a while for that, so as not to block the roll over it.
func (d *decider) firstReads(roll *state.Roll) *wait.Wait {
	now, status, stored := d.clock.Now(), d.snap.Storage(), &roll.Status
	for _, name := range roll.Spec.AllPools() {
		pool := d.snap.PoolOf(roll.NodeRoll, name)
		if roll.Spec.InPlace == nil && preflight.Rival(d.snap, roll.NodeRoll, name) == nil && (pool == nil || (pool.Err == nil && safety.Stale(pool.AsOf, now))) {
			return wait.For(reason.ReadingCloud, "reading pool %s from the cloud", name)
		}
	}
	if status.Err == nil && safety.Stale(status.Answered(), now) {
		return wait.For(reason.ReadingStorage, "looking for storage systems")
	}
	transient := func(a storage.Alarm) bool {
		return a.Transient && !slices.Contains(roll.Spec.Policy.IgnoreHealthChecks, a.Code)
	}
	unsettled := status.Restarting || slices.ContainsFunc(status.Systems, func(system *snapshot.System) bool { return slices.ContainsFunc(system.Alarms, transient) })
	// A blocked roll has already waited once. It starts by itself when its blockers are gone.
	if blocked := stored.Phase == v1alpha1.RollBlocked && stored.ObservedGeneration == roll.Generation; status.Err != nil || !unsettled || blocked {
		return nil
	}
	until := now.Add(storage.SettleTime)
	if state.WaitsFor(stored.Wait, reason.ReadingStorage) {
		until = stored.Wait.Since.Add(storage.SettleTime)
	}
	if d.clock.Passed(until) {
		return nil
	}
	return wait.For(reason.ReadingStorage, "storage is in a state that usually passes, such as a daemon's restart, so it is asked again").Ending(until)
}
