package longhorn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// A cluster holds Longhorn's objects as of one read.
type cluster struct {
	namespace string
	nodes     map[string]*node
	// marks holds replank's annotation on each Longhorn node, by node name.
	marks map[string]nodeMark
	// volumes omits the volumes that are being deleted.
	volumes  []*volumeState
	replicas map[string]*replica
	engines  []engine
	// settings is nil if the API is a dump without settings.
	settings settings
	// replenishment is nil if that setting is missing.
	replenishment *timer
	// held has the machine of each node that is held off.
	held map[string]string
	// idleNodes has the nodes that run no instance manager, or not the one that a replica of theirs needs.
	idleNodes map[string]bool
	images    map[string]*backingImage
	// kubeNodes holds the Kubernetes Nodes. It is loaded only if their labels or annotations matter.
	kubeNodes map[string]*metav1.PartialObjectMetadata
}

func (d *Driver) loadOnlyNodes(ctx context.Context) (*cluster, error) {
	if d.tooOld {
		return nil, errTooOld
	}
	c := &cluster{nodes: map[string]*node{}, marks: map[string]nodeMark{}, replicas: map[string]*replica{}}
	return c, c.loadNodes(ctx, d.api)
}

func (d *Driver) load(ctx context.Context) (*cluster, error) {
	c, err := d.loadOnlyNodes(ctx)
	if err != nil {
		return nil, err
	}
	for _, load := range []func(context.Context, *kubeapi.API) error{
		c.loadVolumes, c.loadSettings, c.loadImages, c.loadTickets, c.loadKubeNodes, c.loadInstanceManagers, c.loadUnused,
	} {
		if err := load(ctx, d.api); err != nil {
			return nil, err
		}
	}
	c.held = c.heldOff()
	return c, nil
}

func (c *cluster) loadNodes(ctx context.Context, api *kubeapi.API) error {
	nodes, err := list[node](ctx, api, nodeKind, "")
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		return errors.New("found no nodes.longhorn.io: check that longhorn-manager is running")
	}
	c.namespace = nodes[0].Namespace
	for i := range nodes {
		n := &nodes[i]
		if n.Namespace != c.namespace {
			return fmt.Errorf("found Longhorn nodes in namespaces %s and %s: remove those of the installation that is not in use", c.namespace, n.Namespace)
		}
		c.nodes[n.Name] = n
		if c.marks[n.Name], err = readMark[nodeMark](n, nodeAnnotation); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) loadVolumes(ctx context.Context, api *kubeapi.API) error {
	volumes, err := list[volume](ctx, api, volumeKind, c.namespace)
	if err != nil {
		return err
	}
	replicas, err := list[replica](ctx, api, replicaKind, c.namespace)
	if err != nil {
		return err
	}
	if c.engines, err = list[engine](ctx, api, engineKind, c.namespace); err != nil {
		return err
	}
	byName := map[string]*volumeState{}
	for _, v := range volumes {
		if v.DeletionTimestamp != nil {
			continue
		}
		set := &volumeState{volume: v, cluster: c}
		if set.mark, err = readMark[volumeMark](&v, volumeAnnotation); err != nil {
			return err
		}
		if err := set.loadTimer(); err != nil {
			return err
		}
		if v.Spec.Replicas < 1 && set.replicated() {
			return fmt.Errorf("the Longhorn volume %s has no spec.numberOfReplicas", v.Name)
		}
		byName[v.Name] = set
		c.volumes = append(c.volumes, set)
	}
	for i := range replicas {
		r := &replicas[i]
		c.replicas[r.Name] = r
		if set := byName[r.Spec.Volume]; set != nil && r.Spec.Node != "" {
			set.replicas = append(set.replicas, r)
		}
	}
	for _, e := range c.engines {
		// A volume has a second, inactive engine while it migrates.
		if set := byName[e.Spec.Volume]; set != nil && (e.Spec.Active || set.engine.Name == "") {
			set.engine = e
		}
	}
	return nil
}

func (c *cluster) loadSettings(ctx context.Context, api *kubeapi.API) error {
	all, err := list[setting](ctx, api, settingKind, c.namespace)
	if api.Offline() && kubeapi.NotInstalled(err) {
		return nil
	}
	c.settings = settings{}
	for _, s := range all {
		if c.settings[s.Name] = s.Value; s.Name == replenishmentWait {
			if err := c.loadSettingTimer(&s); err != nil {
				return err
			}
		}
	}
	return err
}

func (c *cluster) loadInstanceManagers(ctx context.Context, api *kubeapi.API) error {
	managers, err := kubeapi.List[instanceManager](ctx, api, gvk(instanceManagerKind), client.InNamespace(c.namespace))
	if api.Offline() && len(managers) == 0 { // a dump may lack the kind
		return nil
	}
	c.idleNodes = map[string]bool{}
	for name := range c.nodes {
		c.idleNodes[name] = true
	}
	// A node has one for each data engine, and after an upgrade an old one too. Older releases name no engine.
	type duty struct{ node, engine string }
	runs := map[duty]bool{}
	for _, m := range managers {
		if m.Status.State == "running" && m.Spec.Type != "engine" {
			runs[duty{m.Spec.Node, cmp.Or(m.Spec.DataEngine, "v1")}] = true
			delete(c.idleNodes, m.Spec.Node)
		}
	}
	for _, v := range c.volumes {
		for _, r := range v.replicas {
			if !runs[duty{r.Spec.Node, cmp.Or(v.Spec.DataEngine, "v1")}] {
				c.idleNodes[r.Spec.Node] = true
			}
		}
	}
	return err
}

func list[T any](ctx context.Context, api *kubeapi.API, kind, namespace string) ([]T, error) {
	objects, err := kubeapi.List[T](ctx, api, gvk(kind), client.InNamespace(namespace))
	if api.Offline() && kubeapi.NotInstalled(err) {
		return nil, fmt.Errorf("%w. Add Longhorn's nodes, volumes, replicas, engines and settings to the dump", err)
	}
	return objects, err
}

// up reports whether Longhorn is in service on a node.
func (c *cluster) up(name string) bool {
	n := c.nodes[name]
	return n != nil && n.Status.Conditions.ready()
}

// disk returns the disk that a replica is on, if its node still has it.
func (c *cluster) disk(r *replica) (diskStatus, bool) {
	if n := c.nodes[r.Spec.Node]; n != nil {
		for _, disk := range n.Status.Disks {
			if disk.UUID == r.Spec.Disk {
				return disk, true
			}
		}
	}
	return diskStatus{}, false
}

// reachable reports whether a replica's node and disk are in service. The replica's own fields do not show
// this: a detached volume's replica looks healthy long after its disk is gone.
func (c *cluster) reachable(r *replica) bool {
	disk, ok := c.disk(r)
	return ok && disk.Conditions.ready() && c.up(r.Spec.Node)
}
