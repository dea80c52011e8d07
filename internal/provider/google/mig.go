package google

import (
	"context"
	"slices"
	"sync"

	"github.com/replank/replank/internal/provider"
)

// MIG manages the managed instance groups of one cluster. A pool is a group.
type MIG struct {
	*client

	mu sync.Mutex
	// members records, by group id, whether each group examined so far belongs to the cluster.
	members map[uint64]bool
	pools   map[string]groupRef
}

// NewMIG returns a provider. It sends no request.
func NewMIG(ctx context.Context, config Config) (provider.Provider, error) {
	api, err := newClient(ctx, config)
	if err != nil {
		return nil, err
	}
	return &MIG{client: api, members: map[uint64]bool{}}, nil
}

// Read returns a group and its instances.
func (p *MIG) Read(ctx context.Context, name string, goal provider.Goal) (provider.Pool, error) {
	if err := goal.Check(); err != nil {
		return provider.Pool{}, err
	}
	g, err := p.group(ctx, name)
	if err != nil {
		return provider.Pool{}, err
	}
	pool := provider.Pool{
		Name: name, Provider: MIGName, Groups: []provider.Group{{Zone: g.ref.zone, Size: int(g.TargetSize)}},
		State: provider.StateOf(g.Deleting(), g.creating(), g.Busy()),
		Busy:  g.Busy(), ProvisioningError: g.provisioningError(), OutOfQuota: g.outOfQuota(), Findings: g.findings(),
	}
	g.addCopyFindings(&pool)
	p.addBackendFindings(ctx, []*group{g}, &pool)
	if pool.Settings, err = p.settings(ctx, g); err != nil {
		return provider.Pool{}, err
	}
	pool.Autoscaled = slices.ContainsFunc(pool.Settings, func(s provider.Setting) bool { return s.Name == autoscalerMode && s.Value != s.DuringRoll })
	if err := p.readConfigured(ctx, g, &pool); err != nil {
		return provider.Pool{}, err
	}
	want, err := p.templateFor(ctx, g, goal)
	if err == nil && goal.MachineType != "" && goal.MachineType != pool.Configured.MachineType {
		pool.RecordGoalCheck(p.missingType(ctx, goal.MachineType, g.instanceZones()...))
	}
	switch {
	case pool.Unsupported != "":
		want = goalTemplate{template: g.template()}
	case provider.Is(err, provider.Invalid):
		want.template = g.template()
		pool.RejectGoal(err.Error())
	case err != nil:
		return provider.Pool{}, err
	case want.template != g.template():
		pool.GoalPending, pool.PreviousGoal = true, provider.Goal{Template: g.template().String()}
	}
	pool.Goal, pool.Machines = want.String(), p.machinesWithDetails(ctx, g, want.template, pool.Configured)
	return pool, nil
}

// Resize sets the group's target size.
func (p *MIG) Resize(ctx context.Context, r provider.Resize) error {
	g, err := p.group(ctx, r.Pool)
	if err != nil {
		return err
	}
	if r.Zone != g.ref.zone {
		return provider.Refuse(provider.Invalid, "pool %s has one size, for all of %s, and none for zone %q", r.Pool, g.ref.location, r.Zone)
	}
	return p.resize(ctx, g, "", r)
}

// Delete deletes one instance, and lowers the target size with it.
func (p *MIG) Delete(ctx context.Context, d provider.Deletion) error {
	return p.deleteMachine(ctx, d, func(ctx context.Context) (*members, error) {
		g, err := p.group(ctx, d.Pool)
		if err != nil {
			return nil, err
		}
		return &members{[]*group{g}, g.Busy()}, nil
	})
}
