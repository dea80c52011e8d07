package forecast

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/workload"
)

// Run plans a roll, which need not be stored. It modifies the snapshot, which must not be
// used again. It fails if the roll names a node that none of its pools has.
func Run(s *snapshot.Snapshot, roll *v1alpha1.NodeRoll, now time.Time) (Plan, error) {
	// The roll gets a name that no stored roll can have, and is newer than all of them.
	roll = &v1alpha1.NodeRoll{Spec: *roll.Spec.DeepCopy()}
	roll.Name, roll.UID, roll.CreationTimestamp = "(plan)", "(plan)", metav1.NewTime(now.AddDate(1, 0, 0))

	// Plan as of the storage read, so that slow reads do not count as stale.
	if asOf := s.Storage().AsOf; !asOf.IsZero() {
		now = asOf
	}
	result, err := preflight.Check(s, roll, now)
	if err != nil {
		return Plan{}, err
	}
	targets, findings := result.Targets, result.Findings
	plan := Plan{Pools: []Pool{}, Storage: storageOf(s, roll, targets), Findings: append([]finding.Finding{}, findings...)}
	plan.Consents, plan.AcceptedLosses, plan.InPlace = result.Consents, result.AcceptedLosses, roll.Spec.InPlace
	for _, name := range roll.Spec.Pools {
		if pool := s.PoolOf(roll, name); pool != nil && pool.Err == nil {
			plan.Pools = append(plan.Pools, describe(s, roll, name, pool, targets))
		}
	}
	if roll.Spec.Migration != nil && len(plan.Pools) == 1 {
		plan.describeMigration(s, roll)
	}
	if plan.Shrink = roll.Spec.Shrink; plan.Shrink != nil && len(plan.Pools) == 1 {
		plan.Pools[0].MaxSurge = 0
		for _, t := range targets {
			roll.Spec.Targets.Nodes = append(roll.Spec.Targets.Nodes, t.Machine.ID)
		}
	}
	plan.boundPeaks(s, roll)
	if len(targets) > 0 {
		w := newWorld(s, roll, now)
		w.run(len(targets))
		plan.assignRounds(w)
		if stuck := w.stuckFinding(); stuck != nil && !finding.Blocks(findings) {
			plan.Findings = slices.Insert(plan.Findings, 0, *stuck)
		}
	}
	plan.Blocked = finding.Blocks(plan.Findings)
	return plan, nil
}

func storageOf(s *snapshot.Snapshot, roll *v1alpha1.NodeRoll, targets []preflight.Target) []string {
	names := []string{}
	for _, system := range s.Storage().Systems {
		if system.Failure != "" || slices.ContainsFunc(targets, func(t preflight.Target) bool {
			_, member := system.Members[nodeName(t)]
			return member && !system.DeclaredRemote(roll.Spec.Policy.RemoteStorage)
		}) {
			names = append(names, system.Name)
		}
	}
	return names
}

func nodeName(t preflight.Target) string {
	if t.Node == nil {
		return ""
	}
	return t.Node.Name
}

func describe(s *snapshot.Snapshot, roll *v1alpha1.NodeRoll, name string, pool *snapshot.Pool, targets []preflight.Target) Pool {
	limits := capacity.LimitsOf(s, roll.Spec.Policy, pool)
	p := Pool{
		Name: name, Provider: pool.Provider, Goal: pool.Goal, Machines: len(pool.Machines),
		MaxSurge: limits.MaxSurge, MaxUnavailable: limits.MaxUnavailable, Targets: []Target{},
	}
	for _, t := range targets {
		if t.Pool != name {
			continue
		}
		target := Target{Node: nodeName(t), Machine: t.Machine.ID, Zone: t.Machine.Zone, Version: t.Machine.Version, Why: t.Why}
		target.Pods = workload.Count(s, target.Node)
		for _, system := range s.Storage().Systems {
			if target.Copies += len(system.VolumesOn(target.Node)); !roll.Spec.KeepsDisks() {
				target.Bytes += system.Members[target.Node].BytesLeft
			}
		}
		p.Targets = append(p.Targets, target)
	}
	return p
}

func (p *Plan) describeMigration(s *snapshot.Snapshot, roll *v1alpha1.NodeRoll) {
	spec, old := roll.Spec.Migration, &p.Pools[0]
	goal := snapshot.GoalFor(roll, spec.To)
	fresh := s.Pool(spec.To, goal)
	p.Migration = &Migration{From: old.Name, To: spec.To, Create: fresh == nil || fresh.Err != nil, KeepOld: spec.KeepOld, KeepName: spec.KeepName}
	old.MaxSurge, old.MaxUnavailable = 0, 0
	if !p.Migration.Create {
		old.Goal = fresh.Goal
		return
	}
	if changes := strings.Fields(strings.Join([]string{goal.Version, goal.Image, goal.Template, goal.MachineType, string(goal.Capacity)}, " ")); len(changes) > 0 {
		old.Goal = strings.Join(changes, " ")
	}
}

// assignRounds gives each target the round and method that it had in the dry run.
func (p *Plan) assignRounds(w *world) {
	for i := range p.Pools {
		pool := &p.Pools[i]
		cloud := w.pools[pool.Name]
		epochs := sets.New[int]()
		for _, start := range cloud.starts {
			epochs.Insert(start.epoch)
		}
		rounds := sets.List(epochs)
		for j := range pool.Targets {
			t := &pool.Targets[j]
			if start, started := cloud.starts[t.Machine]; started {
				t.Round, t.Method, t.Canary = slices.Index(rounds, start.epoch)+1, start.method, start.canary
			}
		}
		// Targets that never start have round 0, which wraps around and sorts last.
		slices.SortStableFunc(pool.Targets, func(a, b Target) int {
			return cmp.Or(cmp.Compare(uint(a.Round-1), uint(b.Round-1)), cmp.Compare(a.Zone, b.Zone))
		})
		if w.cutShort {
			extrapolate(pool.Targets)
		}
	}
}

// extrapolate assigns rounds to the targets that the dry run did not reach within
// workLimit. It assumes that each further round is as large as the largest so far.
func extrapolate(targets []Target) {
	widths := map[int]int{}
	known, width := 0, 1
	for ; known < len(targets) && targets[known].Round > 0; known++ {
		widths[targets[known].Round]++
		width = max(width, widths[targets[known].Round])
	}
	if known == 0 {
		return
	}
	last := targets[known-1]
	for i := known; i < len(targets); i++ {
		targets[i].Round, targets[i].Method = last.Round+1+(i-known)/width, last.Method
	}
}
