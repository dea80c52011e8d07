package google

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/api/container/v1"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/catalog"
)

// GKE manages the node pools of one cluster. The GKE API can neither remove a single node nor
// resize a single zone, so this provider does both through the pool's managed instance groups, as
// the cluster autoscaler does.
type GKE struct {
	*client
	nodePools *container.ProjectsLocationsClustersNodePoolsService
	// offered caches the versions and image types that GKE offers in the cluster's location.
	offered catalog.Cache[*container.ServerConfig]
	// cluster is nil until the cluster has been found.
	cluster atomic.Pointer[clusterRef]
}

// NewGKE returns a provider. It sends no request.
func NewGKE(ctx context.Context, config Config) (provider.Provider, error) {
	api, err := newClient(ctx, config)
	if err != nil {
		return nil, err
	}
	return &GKE{client: api, nodePools: api.container.Projects.Locations.Clusters.NodePools}, nil
}

// Pools names the cluster's node pools.
func (p *GKE) Pools(ctx context.Context) ([]string, error) {
	ref, err := p.findCluster(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := p.readCluster(ctx, ref)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pool := range cluster.NodePools {
		names = append(names, pool.Name)
	}
	slices.Sort(names)
	return names, nil
}

// Read returns a node pool, with one Group for each zone.
func (p *GKE) Read(ctx context.Context, name string, goal provider.Goal) (provider.Pool, error) {
	if err := goal.Check(); err != nil {
		return provider.Pool{}, err
	}
	n, err := p.nodePool(ctx, name)
	if err != nil {
		return provider.Pool{}, err
	}
	configured := n.configured()
	pool := provider.Pool{
		Name: name, Provider: GKEName, Configured: configured, Goal: configured.Version + " " + configured.Image + " " + configured.MachineType,
		State: provider.StateOf(n.Deleting(), n.Status == "PROVISIONING", n.Busy()), Autoscaled: n.autoscaled(),
		Groups: groupsOf(n.sizes()), Busy: n.Busy(), ProvisioningError: n.provisioningError(), Settings: n.settings(),
		NodeLabels: map[string]string{poolLabel: name},
	}
	// The suggested migrate command must name a version that GKE still offers.
	reachable := goal
	pool.Uncopyable, reachable.Version = p.checkVersionOffered(ctx, n, goal)
	pool.EvaluateManagedGoal(provider.ManagedGoal{
		Unsupported: n.unsupported(goal), NeedsNewPool: n.needsNewPool(goal), Command: provider.MigrateCommand(name, maxPoolName, reachable),
		Missing: func() (string, error) { return p.lookUpGoal(ctx, n, goal) },
		Offer:   func() { p.findOffer(ctx, n, goal, &pool) },
	})
	if pool.Unsupported != "" {
		goal = provider.Goal{}
	}
	pool.Findings = append(pool.Findings, n.findings()...)
	n.addCopyFindings(&pool)
	p.addBackendFindings(ctx, n.groups, &pool)
	// Details are optional, so none of these reads returns an error.
	machines, _ := readEach(n.groups, func(g *group) ([]provider.Machine, error) {
		return p.machinesWithDetails(ctx, g, g.template(), configured), nil
	})
	for i, g := range n.groups {
		pool.OutOfQuota = pool.OutOfQuota || g.outOfQuota()
		for _, m := range machines[i] {
			if m.Outdated == "" {
				m.Version = n.Version
			}
			m.Outdated = cmp.Or(n.unmetGoal(goal), m.Outdated)
			pool.Machines = append(pool.Machines, m)
		}
	}
	return pool, nil
}

// Resize sets the target size of one zone's group.
func (p *GKE) Resize(ctx context.Context, r provider.Resize) error {
	n, err := p.nodePool(ctx, r.Pool)
	if err != nil {
		return err
	}
	groups := slices.DeleteFunc(slices.Clone(n.groups), func(g *group) bool { return g.ref.zone != r.Zone })
	switch {
	case len(groups) == 1:
		return p.resize(ctx, groups[0], n.Busy(), r)
	case n.Busy() != "":
		return provider.RefuseBusy(r.Pool, n.Busy())
	}
	return provider.Refuse(provider.Invalid, "pool %s has %d instance groups in zone %q, and replank resizes only a zone with one", r.Pool, len(groups), r.Zone)
}

// Delete deletes one instance, and lowers its zone's size with it.
func (p *GKE) Delete(ctx context.Context, d provider.Deletion) error {
	return p.deleteMachine(ctx, d, func(ctx context.Context) (*members, error) {
		n, err := p.nodePool(ctx, d.Pool)
		if err != nil {
			return nil, err
		}
		return &members{n.groups, n.Busy()}, nil
	})
}
