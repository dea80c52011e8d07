package aks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/replank/replank/internal/provider"
)

// Read returns an agent pool with its machines.
func (p *Provider) Read(ctx context.Context, name string, goal provider.Goal) (provider.Pool, error) {
	if err := checkGoal(goal); err != nil {
		return provider.Pool{}, err
	}
	v, err := p.load(ctx, name)
	if err != nil {
		return provider.Pool{}, err
	}
	pool := provider.Pool{
		Name: name, Provider: Name, Own: v.own(), Autoscaled: v.Autoscaled,
		State:    provider.StateOf(v.State == "Deleting", v.State == "Creating", v.busy()),
		Groups:   []provider.Group{{Size: v.size()}},
		Goal:     fmt.Sprintf("%s with %s on %s", v.version(), v.Image, v.MachineType),
		Busy:     v.busy(),
		Settings: []provider.Setting{{Name: autoscalerSetting, Value: v.autoscaler(), Calm: off}},
	}
	if p.judge(ctx, v, goal, &pool); pool.Unsupported != "" {
		goal = provider.Goal{}
	}
	pool.Findings = slices.Concat(pool.Findings, v.blockers(), v.warnings())
	if v.State == "Failed" {
		pool.Trouble = v.Status.Error.String()
	}
	if v.set != nil {
		pool.Machines = v.set.Machines(provider.Goal{})
		p.client.Locate(ctx, v.set, pool.Machines)
		for i := range pool.Machines {
			pool.Machines[i].Outdated = cmp.Or(v.shortOf(goal), pool.Machines[i].Outdated)
		}
		trouble, err := v.set.Trouble(ctx)
		if err != nil {
			return provider.Pool{}, essential(err)
		}
		pool.Trouble = cmp.Or(pool.Trouble, trouble)
	}
	return pool, nil
}
