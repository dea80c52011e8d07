package google

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/api/container/v1"

	"github.com/replank/replank/internal/provider"
)

// A clusterRef names a GKE cluster.
type clusterRef struct{ project, location, name string }

func (c clusterRef) parent() string { return "projects/" + c.project + "/locations/" + c.location }
func (c clusterRef) path() string   { return c.parent() + "/clusters/" + c.name }

func (p *GKE) readCluster(ctx context.Context) (clusterRef, *container.Cluster, error) {
	p.mu.Lock()
	ref := p.cluster
	p.mu.Unlock()
	if ref.name == "" {
		return p.findCluster(ctx)
	}
	cluster, err := read(ctx, p.api, "read cluster "+ref.name, p.api.container.Projects.Locations.Clusters.Get(ref.path()))
	// NotFound would say that a pool is gone.
	if provider.Is(err, provider.NotFound) {
		err = refuse(provider.Unavailable, "%v", err)
	}
	return ref, cluster, err
}

// findCluster looks for the one whose groups hold a node, since Nodes do not
// name their cluster.
func (p *GKE) findCluster(ctx context.Context) (clusterRef, *container.Cluster, error) {
	anywhere := clusterRef{project: p.api.project, location: "-"}
	list, err := read(ctx, p.api, "list the clusters of project "+p.api.project, p.api.container.Projects.Locations.Clusters.List(anywhere.parent()))
	if err != nil {
		return clusterRef{}, nil, err
	}
	for _, cluster := range list.Clusters {
		ours, err := p.holdsNode(ctx, cluster)
		if err != nil {
			return clusterRef{}, nil, err
		}
		if ours {
			ref := clusterRef{project: p.api.project, location: cluster.Location, name: cluster.Name}
			p.mu.Lock()
			p.cluster = ref
			p.mu.Unlock()
			return ref, cluster, nil
		}
	}
	if len(list.MissingZones) > 0 {
		return clusterRef{}, nil, refuse(provider.Unavailable, "could not find the cluster, and GKE did not answer for %s", strings.Join(list.MissingZones, ", "))
	}
	return clusterRef{}, nil, refuse(provider.Invalid, "no GKE cluster of project %s holds any of the nodes", p.api.project)
}

func (p *GKE) holdsNode(ctx context.Context, cluster *container.Cluster) (bool, error) {
	labels := slices.Collect(maps.Values(p.api.knownNodes()))
	for _, pool := range cluster.NodePools {
		if !slices.Contains(labels, pool.Name) {
			continue
		}
		for _, link := range pool.InstanceGroupUrls {
			instances, err := p.api.listInstances(ctx, refOf(link))
			if err != nil && !provider.Is(err, provider.NotFound) {
				return false, err
			}
			if p.api.holdsNode(instances) {
				return true, nil
			}
		}
	}
	return false, nil
}
