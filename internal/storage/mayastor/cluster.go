package mayastor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/relocate"
)

const csiDriver = "io.openebs.csi-mayastor"

// A cluster is the state of Mayastor at one moment.
type cluster struct {
	api    *kubeapi.API
	rest   rest
	log    *relocate.MoveLog[move]
	hosts  map[string]relocate.Host
	claims map[string]relocate.Claim
	// attached holds the PersistentVolumes that have a VolumeAttachment, even if it is still pending.
	attached map[string]bool
	nodes    map[string]*node
	// free holds, by node, the most free bytes in any one of its online pools.
	free map[string]int64
	// hasPool holds the nodes that have a pool, online or not.
	hasPool map[string]bool
	volumes []*volume
	// unused holds the claims that no pod uses, of the volumes that have one replica.
	unused map[string]bool
	// changed holds the volumes that a call has been sent for since the read. Nodes share moves, so the write
	// for another node has to leave them to the next read.
	changed map[string]bool
}

func load(ctx context.Context, api *kubeapi.API) (relocate.State, error) {
	if api.Offline() {
		return nil, fmt.Errorf("ask Mayastor's REST API: %w", kubeapi.ErrOffline)
	}
	endpoints, err := findREST(ctx, api)
	if err != nil {
		return nil, err
	}
	if len(endpoints) != 1 {
		return nil, fmt.Errorf("%d Services are labelled as Mayastor's REST API, and there must be one", len(endpoints))
	}
	c := &cluster{api: api, rest: endpoints[0], attached: map[string]bool{}, changed: map[string]bool{}}
	if c.hosts, c.claims, err = relocate.ReadCluster(ctx, api, csiDriver); err != nil {
		return nil, err
	}
	attachments, err := kubeapi.List[storagev1.VolumeAttachment](ctx, api, storagev1.SchemeGroupVersion.WithKind("VolumeAttachment"))
	if err != nil {
		return nil, err
	}
	for _, a := range attachments {
		if name := a.Spec.Source.PersistentVolumeName; name != nil {
			c.attached[*name] = true
		}
	}
	if err := c.loadNodes(ctx); err != nil {
		return nil, err
	}
	if c.log, err = relocate.LoadLog[move](ctx, api, Name, func() error { return c.loadVolumes(ctx) }); err != nil {
		return nil, err
	}
	var fragile []relocate.Claim
	for _, v := range c.volumes {
		if v.Spec.Replicas == 1 {
			fragile = append(fragile, c.claims[v.Spec.UUID])
		}
	}
	c.unused, err = relocate.UnusedClaims(ctx, api, fragile)
	return c, err
}

func (c *cluster) loadNodes(ctx context.Context) error {
	var nodes []node
	var pools []pool
	if err := c.rest.do(ctx, call{method: http.MethodGet, path: []string{"nodes"}}, &nodes); err != nil {
		return err
	}
	if err := c.rest.do(ctx, call{method: http.MethodGet, path: []string{"pools"}}, &pools); err != nil {
		return err
	}
	c.nodes, c.free, c.hasPool = map[string]*node{}, map[string]int64{}, map[string]bool{}
	for i, n := range nodes {
		if n.ID == "" {
			return errors.New("the REST API lists a node without an id")
		}
		c.nodes[n.ID] = &nodes[i]
	}
	for _, p := range pools {
		c.hasPool[cmp.Or(p.Spec.Node, p.State.Node)] = true
		if s := p.State; s.Status == online {
			c.free[s.Node] = max(c.free[s.Node], s.Capacity-s.Used)
		}
	}
	return nil
}

func (c *cluster) loadVolumes(ctx context.Context) error {
	volumes, err := c.rest.volumes(ctx)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, v := range volumes {
		id := v.Spec.UUID
		if listed[id] {
			// The API pages by offset, so creating a volume during the listing shifts the pages.
			return fmt.Errorf("the REST API lists volume %s twice", id)
		}
		listed[id] = true
		if v.Spec.Status == "Deleting" || v.Spec.Status == "Deleted" {
			continue
		}
		if id == "" || v.Spec.Replicas < 1 || v.Spec.Size < 0 || v.State.Status == "" || v.State.Replicas == nil {
			return fmt.Errorf("volume %q lacks its uuid, size, num_replicas, status or replica_topology", id)
		}
		for _, r := range v.State.Replicas {
			if c.nodes[r.Node] == nil {
				return fmt.Errorf("volume %s has a replica on node %q, which the REST API does not list", id, r.Node)
			}
		}
		c.volumes = append(c.volumes, &v)
	}
	for handle, claim := range c.claims {
		if !listed[handle] {
			return fmt.Errorf("the REST API does not list the volume of PersistentVolumeClaim %s", claim.Name)
		}
	}
	return nil
}

func (c *cluster) online(name string) bool {
	return c.nodes[name] != nil && c.nodes[name].State.Status == online && c.hosts[name].Ready
}

func (c *cluster) accepts(name string) bool {
	return c.online(name) && c.free[name] > 0 && len(c.nodes[name].labels()) == 0 && !c.log.Leaving(name)
}

func (c *cluster) targetsOn(name string) (n int64) {
	for _, v := range c.volumes {
		if v.Spec.Target != nil && v.Spec.Target.Node == name {
			n++
		}
	}
	return n
}

// healthyReplicas returns the ids of the replicas that have the volume's data. Mayastor shows even an
// empty replica as Online while the volume has no target. So during a move, a volume without a target
// counts only the replicas that its last target reported as healthy.
func (c *cluster) healthyReplicas(v *volume) []string {
	m, moving := c.log.Moves[v.Spec.UUID]
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.State.Replicas)), func(id string) bool {
		r := v.State.Replicas[id]
		switch {
		case r.State != online || !c.online(r.Node):
			return true
		case v.Spec.Target != nil:
			return r.Child != online || (v.State.Status != online && v.State.Status != "Degraded")
		}
		return moving && m.Healthy != nil && !slices.Contains(m.Healthy, id)
	})
}
