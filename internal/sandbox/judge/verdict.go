package judge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// Verdict judges everything since the record began.
func (j *Judge) Verdict(ctx context.Context, terms verdict.Terms) (verdict.Verdict, error) {
	if err := j.catchUp(ctx); err != nil {
		return verdict.Verdict{}, err
	}
	guard, err := j.guardChecks(ctx)
	if err != nil {
		return verdict.Verdict{}, err
	}
	held, err := j.heldNodes(ctx)
	if err != nil {
		return verdict.Verdict{}, err
	}
	workloads, err := j.workloadChecks(ctx, terms, len(held) > 0)
	if err != nil {
		return verdict.Verdict{}, err
	}
	v := j.ownVerdict(terms, held)
	v.Checks = slices.Concat(v.Checks, guard, workloads)
	for _, client := range j.Clients {
		checks, err := client.Checks(ctx)
		if err != nil {
			return verdict.Verdict{}, err
		}
		v.Checks = append(v.Checks, checks...)
	}

	settings, err := j.Cloud.Residue(ctx)
	if err != nil {
		return verdict.Verdict{}, fmt.Errorf("ask the cloud for residue: %w", err)
	}
	v.Checks = append(v.Checks, tally{len(j.Fleet.Pools()), settings}.check(verdict.NoResidue, "cloud-residue", "pools for changed cloud settings"))
	if j.Storage != nil {
		findings, err := j.Storage.Findings(ctx)
		if err != nil {
			return verdict.Verdict{}, fmt.Errorf("ask the storage model for its findings: %w", err)
		}
		v.Facts.Copies = findings.Copies
		leftovers := tally{1, findings.Residue}
		if len(held) > 0 {
			// Storage's settings and its missing copies belong to the hold, until that is released.
			leftovers = tally{}
		}
		residue := leftovers.check(verdict.NoResidue, "storage-residue", "storage system for leftovers")
		v.Checks = slices.Concat(findings.Checks, v.Checks, []verdict.Check{residue})
	}
	v.Passed = !v.Idle && len(v.Violations()) == 0
	return v, nil
}

func (j *Judge) ownVerdict(terms verdict.Terms, held map[string]bool) verdict.Verdict {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.record
	events := j.Fleet.History()[r.firstEvent:]
	surges, deletes := r.surges(events), repeatedDeletes(events)

	checks := slices.Concat(
		[]verdict.Check{r.budgets.check(verdict.BudgetsHold, "disruption-budgets", "pod departures against their disruption budgets")},
		limitCheck("surge", "machine requests", surges, terms.MaxSurge),
		limitCheck("unavailability", "nodes leaving service", r.outages, terms.MaxUnavailable),
		[]verdict.Check{
			r.drained.check(verdict.ExactMachine, "drained", "deletions of live machines for pods still running"),
			r.detached.check(verdict.ExactMachine, "detached", "deletions of live machines for volumes still attached"),
			deletes.check(verdict.Resumable, "deleted-once", "requests to delete for repeats"),
			j.nodeResidue(held).check(verdict.NoResidue, "node-residue", "nodes for cordons, taints, labels, annotations and pods"),
		},
		r.rebootChecks(),
	)
	if !terms.Resized {
		checks = append(checks, j.sizeResidue(events).check(verdict.NoResidue, "pool-size", "zones for their starting number of machines"))
	}
	facts := j.facts(events)
	facts.Reboots = r.rebootFacts(events)
	facts.PeakSurge, facts.PeakUnavailable = peak(surges), peak(r.outages)
	return verdict.Verdict{
		Idle:   len(surges)+len(r.reboots)+len(r.outages)+deletes.count+r.budgets.count+r.evicted == 0,
		Checks: checks,
		Facts:  facts,
	}
}

func (j *Judge) facts(events []fleet.Event) verdict.Facts {
	facts := verdict.Facts{PodsEvicted: j.record.evicted, PodsMovedTwice: j.record.movedTwice, CloudRequests: map[string]int{}}
	for operation, n := range j.Wire.Requests() {
		if n -= j.record.requests[operation]; n > 0 {
			facts.CloudRequests[operation] = n
		}
	}
	for _, e := range events {
		switch e.Kind {
		case fleet.Created:
			facts.Created = append(facts.Created, machineFact(e.Machine, e.At))
		case fleet.DeleteRequested:
			facts.Deleted = append(facts.Deleted, machineFact(e.Machine, e.At))
		}
	}
	for _, pool := range j.Fleet.Pools() {
		for _, m := range j.Fleet.Members(pool.Name) {
			if m.Template != pool.Template {
				facts.Outdated = append(facts.Outdated, machineFact(m, m.RequestedAt))
			}
		}
	}
	return facts
}

func machineFact(m fleet.Machine, at time.Time) verdict.Machine {
	return verdict.Machine{
		ID: m.ID, Node: m.NodeName, Pool: m.Pool, Zone: m.Zone, Address: m.Address.String(),
		At: at, ByFault: m.DeletedByFault,
	}
}
