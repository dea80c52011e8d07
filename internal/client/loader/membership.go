package loader

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/clouds"
)

// PoolsByNode returns the cloud's pool of each node whose own metadata names it. It asks no cloud.
func PoolsByNode(nodes []corev1.Node, opts clouds.Options) map[string]string {
	pools := map[string]string{}
	for i := range nodes {
		if pool := opts.PoolOf(&nodes[i]); pool != "" {
			pools[nodes[i].Name] = pool
		}
	}
	return pools
}

// HasCloud reports whether any of the nodes belongs to a cloud that replank supports.
func HasCloud(nodes []corev1.Node, opts clouds.Options) bool {
	return slices.ContainsFunc(nodes, func(node corev1.Node) bool { return opts.Owns(&node) })
}

// AskPoolsByNode returns the pool of each node that has a machine in one of the cloud's pools.
func AskPoolsByNode(ctx context.Context, cloud provider.Provider, nodes []corev1.Node) (map[string]string, error) {
	listing, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	names, err := cloud.Pools(listing)
	if err != nil {
		return nil, err
	}
	var pools []provider.Pool
	for _, name := range names {
		pool, err := poolReader{cloud: cloud}.readWithGoal(ctx, name, provider.Goal{})
		if err != nil {
			return nil, err
		}
		pools = append(pools, pool)
	}
	return byNode(pools, nodes), nil
}

// GuessPoolsByNode is AskPoolsByNode for a dump, in which the pools are derived from the nodes.
func GuessPoolsByNode(nodes []corev1.Node, opts clouds.Options) (map[string]string, error) {
	pools, err := clouds.PoolsFromNodes(nodes, opts)
	return byNode(pools, nodes), err
}

func byNode(pools []provider.Pool, nodes []corev1.Node) map[string]string {
	byID, byName := map[string]string{}, map[string]string{}
	for _, pool := range pools {
		for _, m := range pool.Machines {
			byID[provider.CanonicalID(m.ProviderID)] = pool.Name
		}
	}
	for _, node := range nodes {
		if pool := byID[provider.CanonicalID(node.Spec.ProviderID)]; pool != "" && node.Spec.ProviderID != "" {
			byName[node.Name] = pool
		}
	}
	return byName
}
