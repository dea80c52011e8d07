package portworx

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/relocate"
)

// maxPodsTried is how many Portworx pods pxctl is run in before a read fails.
const maxPodsTried = 3

// A cluster is the state of Portworx at one moment.
type cluster struct {
	// Layout has only the volumes with one replica set. Aggregated volumes are never moved.
	relocate.Layout
	pxctlState
	api      *kubeapi.API
	cli      pxctl
	drives   driveKind
	kvdbSize int

	hosts  map[string]relocate.Host
	claims map[string]relocate.Claim
	// podReady holds the nodes whose Portworx pod is Ready, by name.
	podReady map[string]bool
	// hasStorage holds the id of each node that has storage according to a StorageNode, pxctl or a
	// volume.
	hasStorage sets.Set[string]
	// nodes is keyed by Portworx's node id. nodesByName holds the nodes that the report lists as
	// members.
	nodes, nodesByName map[string]*node
	volumes            map[string]*volume

	// unused holds the claims that no pod uses, of the volumes that have one replica.
	unused map[string]bool
	// timerOff means that repl-move-timeout is 0. It is read only while a node is held off.
	timerOff bool
}

func load(ctx context.Context, api *kubeapi.API) (relocate.State, error) {
	if api.Offline() {
		return nil, fmt.Errorf("ask pxctl: %w", kubeapi.ErrOffline)
	}
	specs, err := kubeapi.List[storageCluster](ctx, api, gvk("StorageCluster"))
	if err != nil {
		return nil, err
	}
	if len(specs) != 1 {
		return nil, fmt.Errorf("there are %d StorageClusters, and Portworx runs only with one", len(specs))
	}
	spec := &specs[0]
	c := &cluster{api: api, drives: spec.drives(), podReady: map[string]bool{}, hasStorage: sets.New[string]()}
	if c.kvdbSize, err = spec.kvdbSize(); err != nil {
		return nil, err
	}
	if c.hosts, c.claims, err = relocate.ReadCluster(ctx, api, "pxd.portworx.com"); err != nil {
		return nil, err
	}
	known, err := kubeapi.List[storageNode](ctx, api, gvk("StorageNode"), client.InNamespace(spec.Namespace))
	if err != nil {
		return nil, err
	}
	for _, n := range known {
		if n.Status.Attributes.Storage && n.Status.ID != "" {
			c.hasStorage.Insert(n.Status.ID)
		}
	}
	if c.Log, err = relocate.LoadLog[relocate.Move](ctx, api, Name, func() error { return c.queryAnyPod(ctx, spec) }); err != nil {
		return nil, err
	}
	c.index()
	return c, errors.Join(c.readTimer(ctx), c.readUnused(ctx))
}

func (c *cluster) queryAnyPod(ctx context.Context, spec *storageCluster) error {
	c.cli = pxctl{exec: c.api.Exec, namespace: spec.Namespace}
	pods, err := relocate.ReadyPods(ctx, c.api, c.hosts, spec.Namespace, map[string]string{"name": "portworx"})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		c.podReady[pod.Spec.NodeName] = true
	}
	// Cordoned nodes are asked last. The pod of one that is rebooting stays Ready for a while, and a command
	// in it would hang.
	cordoned := func(pod corev1.Pod) int { return map[bool]int{true: 1}[c.hosts[pod.Spec.NodeName].Cordoned] }
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return cordoned(a) - cordoned(b) })
	err = fmt.Errorf("no Portworx pod in namespace %s is Ready, so pxctl cannot be asked", spec.Namespace)
	for _, pod := range pods[:min(len(pods), maxPodsTried)] {
		c.cli.pod = pod.Name
		if c.pxctlState, err = c.cli.queryState(ctx, c.kvdbSize > 0); err == nil {
			err = c.checkClaimsListed()
		}
		if err == nil {
			return nil
		}
	}
	if spec.Spec.Security.Enabled {
		return fmt.Errorf("%w. PX-Security is on: give pxctl an admin context in Portworx's pods", err)
	}
	return err
}

// checkClaimsListed returns an error if pxctl omits a bound volume, as it does when PX-Security lets it
// see only some volumes.
func (c *cluster) checkClaimsListed() error {
	listed := map[string]bool{}
	for _, v := range c.pxctlState.volumes {
		listed[v.ID], listed[v.Locator.Name] = true, true
	}
	for handle, claim := range c.claims {
		if !listed[handle] {
			return errors.New("pxctl does not list the volume of PersistentVolumeClaim " + claim.Name)
		}
	}
	return nil
}

func (c *cluster) index() {
	c.nodes, c.nodesByName, c.volumes = map[string]*node{}, map[string]*node{}, map[string]*volume{}
	for i := range c.pxctlState.volumes {
		if v := &c.pxctlState.volumes[i]; !v.proxied() {
			c.volumes[v.ID] = v
			for _, set := range v.Sets {
				c.hasStorage.Insert(set.Nodes...)
			}
		}
	}
	for i := range c.status.Cluster.Nodes {
		c.indexNode(&c.status.Cluster.Nodes[i])
	}
	c.MaxReplicas, c.RebuildsStall, c.Sites = maxReplicas, true, map[string]relocate.Site{}
	for name, n := range c.nodesByName {
		site := relocate.Site{ID: n.ID, Node: name, Host: c.hosts[name], Up: c.up(n.ID), Writable: len(n.Pools) > 0 && c.podReady[name]}
		for _, pool := range n.Pools {
			site.Free = max(site.Free, int64(pool.TotalSize-pool.Used))
		}
		c.Sites[n.ID] = site
	}
	for _, v := range c.pxctlState.volumes {
		if !v.proxied() && len(v.Sets) == 1 {
			replicas, _ := v.replicas(0, c.up)
			unsettled := v.addingNode(0) == "" && len(replicas) != int(v.Spec.HALevel)
			c.Volumes = append(c.Volumes, relocate.Volume{
				ID: v.ID, Size: int64(v.Usage), Replicas: replicas, Quorum: quorum(int(v.Spec.HALevel)),
				Busy: v.Runtime[0].State.Removing != "" || unsettled,
			})
		}
	}
}

func (c *cluster) indexNode(n *node) {
	if n.Status == statusDecommissioned {
		delete(c.hasStorage, n.ID)
		return
	}
	c.nodes[n.ID] = n
	if len(n.Pools) > 0 {
		c.hasStorage.Insert(n.ID)
	}
	// A Portworx node whose Kubernetes Node is gone stays a member only while it is marked in the move
	// log, or has replicas on local drives. Cloud drives that wait for the next machine belong to no
	// member.
	_, exists := c.hosts[n.Name]
	marked := c.Log.Nodes[n.Name].ID == n.ID
	holds := c.drives == localDrives && n.Name != "" && c.hasReplica(n.ID)
	// If two Portworx nodes share a reused name, the online one gets it, or else the marked one.
	if other := c.nodesByName[n.Name]; (exists || marked || holds) && (other == nil || (other.Status == statusOffline && (n.Status != statusOffline || marked))) {
		c.nodesByName[n.Name] = n
	}
}

// up reports whether a node is in service, with its storage if it has any.
func (c *cluster) up(id string) bool {
	n := c.nodes[id]
	return n != nil && n.Status == statusOK && c.hosts[n.Name].Ready && (!c.hasStorage.Has(id) || n.NodeData.Storage.Status == "Up")
}

// hasReplica reports whether a node has a replica, or one is being added to it.
func (c *cluster) hasReplica(id string) bool {
	for _, v := range c.volumes {
		for i, set := range v.Sets {
			if slices.Contains(set.Nodes, id) || v.addingNode(i) == id {
				return true
			}
		}
	}
	return false
}

// quorum returns how many replicas a volume needs to serve. One of two is enough, because the cluster's
// own quorum breaks the tie.
func quorum(replicas int) int { return (replicas + 1) / 2 }
