package aks

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/azure"
)

var validName = regexp.MustCompile(`^[a-z][a-z0-9]{0,11}$`)

// A view is one read of an agent pool.
type view struct {
	name, path string
	poolProperties
	cluster managedCluster
	// set is nil while the pool is made or deleted, and in a pool of single machines.
	set *azure.ScaleSet
}

// find reads the agent pool alone.
func (p *Provider) find(ctx context.Context, name string) (view, error) {
	if !validName.MatchString(name) {
		return view{}, azure.Refuse(provider.NotFound, "no agent pool can have the name %q", name)
	}
	cluster, err := p.cluster(ctx)
	if err != nil {
		return view{}, err
	}
	v := view{name: name, path: cluster + "/agentPools/" + name}
	if err := p.client.Get(ctx, request("read the AKS cluster", cluster), &v.cluster); err != nil {
		return v, essential(err)
	}
	var pool agentPool
	if err := p.client.Get(ctx, request("read agent pool "+name, v.path), &pool); err != nil {
		return v, err
	}
	if v.poolProperties = pool.Properties; v.all == nil {
		return v, azure.Refuse(provider.Unavailable, "read agent pool %s: the reply has no properties", name)
	}
	return v, nil
}

// load is find with the scale set and its instances.
func (p *Provider) load(ctx context.Context, name string) (view, error) {
	v, err := p.find(ctx, name)
	if err != nil {
		return v, err
	}
	if v.set, err = p.scaleSetOf(ctx, name); err != nil {
		return v, err
	}
	if v.set != nil {
		return v, essential(v.set.ReadInstances(ctx))
	}
	// No machines would mean that all are gone.
	if v.hasScaleSet() && v.Count > 0 && v.State != "Creating" && v.State != "Deleting" && v.State != "Failed" {
		return v, azure.Refuse(provider.Unavailable, "read agent pool %s: resource group %s lists no scale set for it", name, p.nodeGroup.Name)
	}
	return v, nil
}

func (v view) hasScaleSet() bool { return v.Type == "" || v.Type == "VirtualMachineScaleSets" }

func (v view) count() (live, deleting int) {
	if v.set == nil {
		return 0, 0
	}
	return v.set.Count()
}

// size trusts the pool's count only while AKS works towards it. At other times
// the autoscaler or a deletion may have changed the scale set behind it.
func (v view) size() int {
	_, deleting := v.count()
	if v.set == nil || deleting == 0 && (v.State == "Scaling" || v.State == "Creating") {
		return v.Count
	}
	return v.set.Size()
}

func (v view) busy() string {
	cluster := v.cluster.Properties
	_, deleting := v.count()
	switch {
	case cluster.Power.Code == "Stopped" || v.Power.Code == "Stopped":
		return "the agent pool is stopped"
	case !azure.Resting(cluster.State):
		return "the cluster's state is " + cmp.Or(cluster.State, "unknown")
	case !azure.Resting(v.State):
		return "the agent pool's state is " + cmp.Or(v.State, "unknown")
	case deleting > 0:
		return "Azure is deleting machines of the agent pool"
	case v.set != nil && !azure.Resting(v.set.State()):
		return fmt.Sprintf("the state of scale set %s is %s", v.set.Name, v.set.State())
	}
	return ""
}

func (v view) version() string { return cmp.Or(v.CurrentVersion, v.Version) }

// runs reports whether the pool is on a version such as "1.34" or "v1.34.3".
func (v view) runs(version string) bool {
	return within(v.version(), version)
}

// upgradeUnfinished means that any PUT would have AKS go on with its own roll.
func (v view) upgradeUnfinished() bool {
	return azure.Resting(v.State) && v.Version != "" && !v.runs(v.Version)
}
