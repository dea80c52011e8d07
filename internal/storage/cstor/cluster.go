package cstor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/relocate"
)

// A cluster is the state of cStor at one moment. Its sites are pools. Its maps are keyed by name.
type cluster struct {
	relocate.Layout
	api       *kubeapi.API
	namespace string
	hosts     map[string]relocate.Host
	claims    map[string]relocate.Claim
	pools     map[string]*pool
	configs   map[string]*config
	volumes   map[string]*volume
	replicas  map[string]*replica
	// poolPodReady and targetPodReady hold the pools and the volumes whose pod is Ready. Only that pod
	// writes the object's status, so the status of any other may be stale.
	poolPodReady, targetPodReady map[string]bool
	// unused holds the claims that no pod uses, of the volumes that need each of their replicas.
	unused map[string]bool
}

func poolPods() map[string]string   { return map[string]string{"app": "cstor-pool"} }
func targetPods() map[string]string { return map[string]string{"openebs.io/target": "cstor-target"} }

func load(ctx context.Context, api *kubeapi.API) (_ relocate.State, err error) {
	c := &cluster{api: api}
	if c.hosts, c.claims, err = relocate.ReadCluster(ctx, api, "cstor.csi.openebs.io"); err != nil {
		return nil, err
	}
	if c.pools, err = list[pool](ctx, c, poolKind); err != nil {
		return nil, err
	}
	c.Log, err = relocate.LoadLog[relocate.Move](ctx, api, Name, func() (err error) {
		c.configs, err = list[config](ctx, c, configKind)
		return err
	})
	if err != nil {
		return nil, err
	}
	if c.volumes, err = list[volume](ctx, c, volumeKind); err != nil {
		return nil, err
	}
	if c.replicas, err = list[replica](ctx, c, replicaKind); err != nil {
		return nil, err
	}
	if c.poolPodReady, err = c.readyPodLabels(ctx, poolPods(), poolPodLabel); err != nil {
		return nil, err
	}
	if c.targetPodReady, err = c.readyPodLabels(ctx, targetPods(), volumeLabel); err != nil {
		return nil, err
	}
	c.indexPools()
	if err := c.indexVolumes(); err != nil {
		return nil, err
	}
	var fragile []relocate.Claim
	for _, v := range c.Volumes {
		if want := c.want(v); quorum(want) == want {
			fragile = append(fragile, c.claims[v.ID])
		}
	}
	c.unused, err = relocate.UnusedClaims(ctx, api, fragile)
	return c, err
}

func list[T any, P interface {
	*T
	metav1.Object
}](ctx context.Context, c *cluster, kind string) (map[string]*T, error) {
	objects, err := kubeapi.List[T](ctx, c.api, gvk(kind))
	byName := map[string]*T{}
	for i := range objects {
		object := P(&objects[i])
		if c.namespace = cmp.Or(c.namespace, object.GetNamespace()); object.GetNamespace() != c.namespace {
			return nil, fmt.Errorf("cStor has objects in namespaces %s and %s, and runs only in one", c.namespace, object.GetNamespace())
		}
		byName[object.GetName()] = object
	}
	return byName, err
}

// readyPodLabels returns the values of one label on the selected pods that are Ready.
func (c *cluster) readyPodLabels(ctx context.Context, selector map[string]string, label string) (map[string]bool, error) {
	pods, err := relocate.ReadyPods(ctx, c.api, c.hosts, c.namespace, selector)
	values := map[string]bool{}
	for _, pod := range pods {
		values[pod.Labels[label]] = true
	}
	return values, err
}

func (c *cluster) indexPools() {
	// A pool refers to its node by the hostname label, which may differ from the Node's name.
	names := map[string]string{}
	for name, mark := range c.Log.Nodes {
		names[mark.ID] = name
	}
	for name, host := range c.hosts {
		names[host.Hostname] = name
	}
	c.MaxReplicas, c.Sites = maxReplicas, map[string]relocate.Site{}
	for name, p := range c.pools {
		node := cmp.Or(names[p.Spec.HostName], p.Spec.HostName)
		c.Sites[name] = relocate.Site{
			ID: name, Node: node, Host: c.hosts[node], Group: p.Labels[clusterLabel],
			Up:       c.poolPodReady[name] && (p.Status.Phase == "ONLINE" || p.Status.Phase == "DEGRADED"),
			Writable: p.Status.Phase == "ONLINE" && !p.Status.ReadOnly && p.DeletionTimestamp == nil,
			Free:     max(p.Status.Capacity.Free.Value(), 0),
		}
	}
}

func (c *cluster) indexVolumes() error {
	// placed is keyed by volume, and then by pool.
	placed := map[string]map[string]*replica{}
	for _, r := range c.replicas {
		name := r.Labels[volumeLabel]
		if r.DeletionTimestamp != nil {
			continue
		}
		if c.configs[name] == nil || c.Sites[r.Labels[poolLabel]].Node == "" {
			return fmt.Errorf("replica %s has no %s, or no pool with a host. If its volume is gone, delete it", r.Name, configKind)
		}
		if placed[name] == nil {
			placed[name] = map[string]*replica{}
		}
		placed[name][r.Labels[poolLabel]] = r
	}
	for handle, claim := range c.claims {
		if c.configs[handle] == nil {
			return fmt.Errorf("the volume of PersistentVolumeClaim %s has no %s", claim.Name, configKind)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.configs)) {
		config := c.configs[name]
		// Skip volumes that are being deleted, or have no replicas yet.
		if config.DeletionTimestamp == nil && len(config.Spec.Policy.Pools)+len(placed[name]) > 0 {
			c.Volumes = append(c.Volumes, c.layoutVolume(config, placed[name]))
		}
	}
	return nil
}

func (c *cluster) layoutVolume(config *config, placed map[string]*replica) relocate.Volume {
	v := cmp.Or(c.volumes[config.Name], &volume{})
	wanted := map[string]bool{}
	out := relocate.Volume{ID: config.Name, Quorum: max(v.Spec.Replicas, 1)/2 + 1}
	for _, p := range config.Spec.Policy.Pools {
		wanted[p.Name] = true
		r := placed[p.Name]
		inSync := r != nil && r.Status.Phase == healthy && c.Sites[p.Name].Up && c.targetPodReady[config.Name] && v.reportsHealthy(r)
		out.Replicas = append(out.Replicas, relocate.Replica{Site: p.Name, Healthy: inSync})
	}
	// cStor's webhook rejects a change of pools until the status shows the previous change.
	out.Busy = config.Status.Phase != "Bound" || len(wanted) != len(config.Status.Pools)
	for _, name := range slices.Sorted(maps.Keys(placed)) {
		out.Size = max(out.Size, placed[name].size())
		if !wanted[name] {
			// The pool is no longer in the spec, so cStor is about to delete this replica.
			out.Replicas, out.Busy = append(out.Replicas, relocate.Replica{Site: name}), true
		}
	}
	out.Size = cmp.Or(out.Size, max(v.Spec.Capacity.Value(), 0))
	return out
}
