// Package zfs is the storage driver for the pools that ZFSPools declare. It hands a pool on retained
// disks over to the node's successor. It never runs ZFS itself: it instructs the node agents through
// annotations, and reads their answers in the ZFSPool's status.
package zfs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/sharedread"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/local"
	"github.com/replank/replank/internal/storage/zfs/localpv"
)

// Name is the driver's name.
const Name = "zfs"

func poolKind() schema.GroupVersionKind { return v1alpha1.GroupVersion().WithKind("ZFSPool") }

// A Driver reports on all the ZFSPools of a cluster.
type Driver struct {
	api *kubeapi.API
	now func() time.Time
	// forWrites shares reads among concurrent writes.
	forWrites *sharedread.Reader[cluster]

	mu sync.Mutex
	// claimed holds the PersistentVolumes that the last Read found in a pool.
	claimed map[string]bool
	// keptDisksCache holds the cloud's last answer, by provider id.
	keptDisksCache map[string]keptDisks
}

// Discover returns the driver if there is any ZFSPool.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	return kubeapi.DriverIfInUse(ctx, api, poolKind(), newDriver(api))
}

func newDriver(api *kubeapi.API) *Driver {
	return &Driver{api: api, now: time.Now, forWrites: sharedread.New[cluster](), keptDisksCache: map[string]keptDisks{}}
}

// Name implements storage.Driver.
func (*Driver) Name() string { return Name }

// Watches implements systems.Watcher.
func (*Driver) Watches() []schema.GroupVersionKind { return []schema.GroupVersionKind{poolKind()} }

// Owns reports whether a PersistentVolume is in a ZFSPool, so that the local driver does not report
// it.
func (d *Driver) Owns(pv *corev1.PersistentVolume) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.claimed[pv.Name]
}

// A pool is a ZFSPool with its node and its volumes.
type pool struct {
	v1alpha1.ZFSPool
	// handover is nil unless the pool is being handed over.
	handover *v1alpha1.ZFSHandover
	// nodeName is the node that the pool is on, or is being handed over from.
	nodeName string
	// node is nil if that Node does not exist.
	node    *corev1.Node
	volumes []volume
}

type volume struct {
	localpv.Volume
	pv *corev1.PersistentVolume
	// exported means that a pod serves the volume to pods on other nodes.
	exported bool
}

// A cluster holds the pools, the Nodes and the ZFS LocalPV volumes at one moment.
type cluster struct {
	pools   []*pool
	nodes   map[string]*corev1.Node
	volumes []volume
}

func (d *Driver) load(ctx context.Context) (*cluster, error) {
	declared, err := kubeapi.List[v1alpha1.ZFSPool](ctx, d.api, poolKind())
	if err != nil {
		return nil, err
	}
	nodes, err := kubeapi.ByName[corev1.Node](ctx, d.api, kubeapi.CoreKind("Node"))
	if err != nil {
		return nil, err
	}
	pvs, err := kubeapi.List[corev1.PersistentVolume](ctx, d.api, kubeapi.CoreKind("PersistentVolume"))
	if err != nil {
		return nil, err
	}
	exported, err := local.Exported(ctx, d.api, pvs)
	if err != nil {
		return nil, err
	}
	c := &cluster{nodes: nodes}
	for i := range pvs {
		if v, ours := localpv.Of(&pvs[i]); ours {
			c.volumes = append(c.volumes, volume{v, &pvs[i], exported[pvs[i].Name]})
		}
	}
	index := newVolumeIndex(c.volumes)
	for _, object := range declared {
		p := &pool{ZFSPool: object, nodeName: cmp.Or(object.Status.Node, object.WantedNode())}
		if p.handover, err = p.Handover(); err != nil {
			return nil, err
		}
		if p.handover != nil {
			p.nodeName = p.handover.From
		}
		p.node = c.nodes[p.nodeName]
		neverCreated := p.Status.GUID == "" && p.Spec.GUID == "" && p.Status.Phase != v1alpha1.ZFSCreating
		if markedLost := p.Status.Phase == v1alpha1.ZFSLost && p.node == nil && p.handover == nil; !neverCreated && !markedLost {
			p.volumes = index.in(p)
			c.pools = append(c.pools, p)
		}
	}
	return c, nil
}

// A volumeIndex holds volumes by dataset, and by the label value in their node affinity.
type volumeIndex struct{ byDataset, byValue map[string][]volume }

func newVolumeIndex(volumes []volume) volumeIndex {
	x := volumeIndex{map[string][]volume{}, map[string][]volume{}}
	for _, v := range volumes {
		x.byDataset[v.Dataset] = append(x.byDataset[v.Dataset], v)
		if v.Value != "" {
			x.byValue[v.Value] = append(x.byValue[v.Value], v)
		}
	}
	return x
}

// in returns a pool's volumes: those in its status, and those whose node affinity points to its node,
// which may be too new for the agent to have listed.
func (x volumeIndex) in(p *pool) []volume {
	tied := slices.Concat(x.byValue[p.nodeName], x.byValue[p.nodeID()])
	found := slices.DeleteFunc(tied, func(v volume) bool { return v.Pool != p.Spec.PoolName })
	for _, dataset := range p.Status.Volumes {
		// A manually named dataset may exist on several nodes, so use only a unique match.
		if matches := x.byDataset[dataset]; len(matches) == 1 {
			found = append(found, matches...)
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(v volume) bool {
		again := seen[v.pv.Name]
		seen[v.pv.Name] = true
		return again
	})
}

// nodeID returns the value of the node id label, to which the pool's volumes have node affinity.
func (p *pool) nodeID() string {
	switch {
	case p.handover != nil:
		return p.handover.NodeID
	case p.node != nil:
		return p.node.Labels[localpv.NodeIDLabel]
	}
	return ""
}

// forceImportAllowed reports whether a person has allowed a forced import of the pool from a dead node,
// which cannot export it. Deleting the machine then ensures that it no longer writes to the disks.
func (p *pool) forceImportAllowed() bool {
	owner := p.Status.Node
	return owner != "" && p.Annotations[v1alpha1.ZFSForceImportAnnotation] == owner && (owner != p.nodeName || !kubeapi.NodeReady(p.node) || p.handover != nil && p.handover.To != "")
}

// released reports whether no node has the pool imported, and none will import it until told to.
func (p *pool) released() bool {
	return p.handover != nil && p.handover.Step != v1alpha1.ZFSHandoverReturn && (p.Status.Phase == v1alpha1.ZFSExported || p.forceImportAllowed())
}

func (p *pool) importedOn(node string) bool {
	return p.Status.Phase == v1alpha1.ZFSImported && p.Status.Node == node
}

func (p *pool) ready() bool {
	return meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ZFSReady)
}

// neverImported reports whether no agent has imported an adopted pool yet. The first import records its
// devices in the status.
func (p *pool) neverImported() bool {
	return p.Spec.GUID != "" && p.Status.Phase != v1alpha1.ZFSImported && len(p.Status.Devices) == 0
}
