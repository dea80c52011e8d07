package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

const maxLeftoverNames = 20

// leftovers lists the changes that stay in place while the roll is halted or paused. They cost money or
// capacity, and nothing undoes them until a person acts.
func (d *decider) leftovers(roll *state.Roll) (all []v1alpha1.Leftover) {
	if roll.Kind == state.CleanUp {
		return nil
	}
	for i := range roll.Next.Pools {
		p := d.newPool(roll, &roll.Next.Pools[i])
		l := &leftoverList{pool: p.Status.Name}
		switch {
		case p.Absent():
		case p.Cloud() == nil || (p.Cloud().AsOf.IsZero() && roll.Spec.InPlace == nil) || p.Foreign():
			// This process has not read the pool yet, so the stored list stands.
			l.items = slices.DeleteFunc(slices.Clone(roll.Status.Leftovers), func(old v1alpha1.Leftover) bool { return old.Pool != l.pool })
		default:
			p.count()
			l.addMachines(p)
			l.addNodes(p)
			l.addSettings(p)
		}
		all = append(all, l.items...)
	}
	return all
}

type leftoverList struct {
	pool  string
	items []v1alpha1.Leftover
}

// add notes n things, of which some may have no name yet.
func (l *leftoverList) add(why v1alpha1.Reason, n int, names []string, message string) {
	if n <= 0 {
		return
	}
	if slices.Sort(names); len(names) > 0 {
		message += " (" + phrase.Some(names) + ")"
	}
	l.items = append(l.items, v1alpha1.Leftover{Reason: why, Pool: l.pool, Count: int32(n), Names: names[:min(len(names), maxLeftoverNames)], Message: message})
}

func (l *leftoverList) addMachines(p *pool) {
	if p.roll.Kind == state.Migration {
		if _, to := p.roll.MigrationPools(); to == l.pool && p.roll.Next.Migration.Creation != nil {
			n := max(p.Cloud().Size(), len(p.Cloud().Machines))
			l.add(reason.NewPool, n, nil, fmt.Sprintf("the new pool %s, with %s", l.pool, phrase.Count(n, "machine")))
		}
	}
	if p.roll.Kind != state.Rolling {
		return
	}
	var names []string
	extra, spares := p.Extra()
	for _, m := range spares {
		names = append(names, preflight.Target{Machine: m, Node: p.snap.NodeOf(m)}.Name())
	}
	for _, rep := range p.Active {
		switch successor := rep.Status.Successor; {
		case rep.Status.Deletion != nil:
		case state.IsRemoval(rep):
			names = append(names, state.DisplayName(rep))
		case successor != nil && !p.Row(successor.Machine).Gone:
			row := p.Row(successor.Machine)
			names = append(names, preflight.Target{Machine: row.Machine, Node: row.Node}.Name())
		}
	}
	l.add(reason.ExtraMachines, extra, names[:max(0, min(len(names), extra))], fmt.Sprintf("%s in pool %s", phrase.Count(extra, "extra machine"), l.pool))
}

func (l *leftoverList) addNodes(p *pool) {
	var cordons, taints, evacuations, scaled []string
	for _, row := range p.Rows() {
		rep, node := row.Replacement, row.Node
		if rep == nil || node == nil || row.Gone || p.takenByOther(node) || (p.roll.Spec.InPlace != nil && rep.Status.InPlace == nil) {
			continue
		}
		// A mark that is about to be set counts too, since a command prints the first halted status that it sees.
		switch ours := node.Marks.Ours | p.marksFor(row)&^node.Marks.Present; {
		case ours.Has(marks.Cordon):
			cordons = append(cordons, node.Name)
		case ours.Has(marks.Leaving):
			taints = append(taints, node.Name)
		}
		if slices.ContainsFunc(p.snap.Storage().Systems, func(system *snapshot.System) bool { return system.Members[node.Name].MarkedMachine == rep.Spec.Machine }) {
			evacuations = append(evacuations, node.Name)
		}
		for _, d := range rep.Status.Scaled {
			scaled = append(scaled, d.Namespace+"/"+d.Name)
		}
	}
	l.add(reason.CordonedNodes, len(cordons), cordons, phrase.Count(len(cordons), "cordoned node"))
	l.add(reason.TaintedNodes, len(taints), taints, phrase.Count(len(taints), "node")+" that new pods avoid, by the taint "+v1alpha1.LeavingTaint)
	if nodes := phrase.Count(len(evacuations), "node"); p.roll.Kind.KeepsDisks() {
		l.add(reason.HoldingOffRebuilds, len(evacuations), evacuations, nodes+" whose copies storage was told not to rebuild")
	} else {
		l.add(reason.EvacuatingStorage, len(evacuations), evacuations, nodes+" that storage was told to evacuate")
	}
	l.add(reason.ScaledDeployments, len(scaled), scaled, phrase.Count(len(scaled), "Deployment")+" with one replica more")
}

func (l *leftoverList) addSettings(p *pool) {
	var names, values []string
	for _, s := range p.Status.Settings {
		if p.Settings().ChangedByUs(s) {
			names, values = append(names, s.Name), append(values, s.Name+"="+p.Settings().Value(s.Name))
		}
	}
	if len(names) > 0 {
		l.items = append(l.items, v1alpha1.Leftover{
			Reason: reason.CloudSettings, Pool: l.pool, Count: int32(len(names)), Names: names,
			Message: fmt.Sprintf("%s of pool %s (%s)", phrase.Count(len(names), "changed cloud setting"), l.pool, strings.Join(values, ", ")),
		})
	}
	if p.Status.GoalBefore != nil && !p.Cloud().GoalPending {
		l.add(reason.ChangedGoal, 1, nil, fmt.Sprintf("pool %s set to make new machines to the roll's goal", l.pool))
	}
}
