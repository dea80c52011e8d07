// Package ceph is the storage driver for Ceph under Rook or OpenShift Data Foundation (ODF). It asks Ceph
// itself, through the CLI in the toolbox or operator pod, and cross-checks the answers against Rook's
// pods. It does not touch Rook's PodDisruptionBudgets or Rook's own noout flags, and scales nothing down.
//
// A portable OSD is one whose disk can be attached to another node. Any other OSD is called local: its
// disk is lost with the node.
package ceph

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/kube/sharedread"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/opaque"
)

// Prefix begins the name of every Ceph driver. The CephCluster's namespace follows it.
const Prefix = "ceph/"

const (
	parallelCommands = 4
	csiSuffix        = ".csi.ceph.com"
)

// A Driver talks to one CephCluster.
type Driver struct {
	api *kubeapi.API
	key client.ObjectKey
	// localPVCs holds the PVCs of the OSDs and monitors that the last Read found to be local to a node.
	localPVCs       atomic.Pointer[sets.Set[string]]
	loads, mapLoads *sharedread.Reader[cluster]
	// degraded means that the last read found placement groups that may be missing objects.
	degraded atomic.Bool
	// commands limits the concurrent CLI processes in the pod, which may have little memory.
	commands *semaphore.Weighted
	// restoring has the nodes that share a portable daemon restored in turn. Each would otherwise leave its
	// hold-off for the other to end.
	restoring sync.Mutex
}

// New returns the driver of the CephCluster with that namespace and name.
func New(api *kubeapi.API, key client.ObjectKey) *Driver {
	return &Driver{
		api: api, key: key, commands: semaphore.NewWeighted(parallelCommands),
		loads: sharedread.New[cluster](), mapLoads: sharedread.New[cluster](),
	}
}

// Discover returns a driver for the oldest CephCluster in each namespace. Rook ignores any others.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	clusters, err := kubeapi.List[cephCluster](ctx, api, clusterKind())
	if err != nil && !kubeapi.NotInstalled(err) {
		return nil, err
	}
	slices.SortFunc(clusters, func(a, b cephCluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	var drivers []storage.Driver
	for _, c := range slices.CompactFunc(clusters, func(a, b cephCluster) bool { return a.Namespace == b.Namespace }) {
		drivers = append(drivers, New(api, client.ObjectKey{Namespace: c.Namespace, Name: c.Name}))
	}
	return drivers, nil
}

// Name implements storage.Driver.
func (d *Driver) Name() string { return Prefix + d.key.Namespace }

// Watches implements systems.Watcher. Ceph's own state cannot be watched.
func (*Driver) Watches() []schema.GroupVersionKind {
	return []schema.GroupVersionKind{clusterKind()}
}

// Owns reports whether a PersistentVolume is served by this cluster, or is the local disk of a daemon that
// the last Read reported. It is false for a portable OSD's disk, so that if that disk turns out to be
// local, the local driver reports it as the only copy of its data.
func (d *Driver) Owns(pv *corev1.PersistentVolume) bool {
	pvcs, ref := d.localPVCs.Load(), pv.Spec.ClaimRef
	return d.serves(pv.Spec.CSI) || (pvcs != nil && ref != nil && ref.Namespace == d.key.Namespace && pvcs.Has(ref.Name))
}

// serves reports whether a CSI volume belongs to this cluster and not to another Ceph. Rook sets clusterID
// to the cluster's namespace or, for a RADOS namespace or a subvolume group, to a hash. Outside Rook it is
// conventionally the cluster's fsid, which is a UUID and so contains dashes.
func (d *Driver) serves(csi *corev1.CSIPersistentVolumeSource) bool {
	if csi == nil || !strings.HasSuffix(csi.Driver, csiSuffix) {
		return false
	}
	id := csi.VolumeAttributes["clusterID"]
	return id == d.key.Namespace || (slices.Contains(d.csiDrivers(), csi.Driver) && !strings.Contains(id, "-"))
}

// csiDrivers returns the names that Rook gives its CSI drivers, when its operator
// runs in the cluster's namespace.
func (d *Driver) csiDrivers() []string {
	prefix := d.key.Namespace + "."
	return []string{prefix + "rbd" + csiSuffix, prefix + "cephfs" + csiSuffix, prefix + "nfs" + csiSuffix}
}

// Read implements storage.Driver.
func (d *Driver) Read(ctx context.Context, stopping []string) (storage.Report, error) {
	c, err := d.freshCluster(ctx)
	if errors.Is(err, errExternal) {
		// A cluster that is external to Rook may still run on these machines, under cephadm or MicroCeph.
		report, err := opaque.Undeclared(ctx, d.api, "the external Ceph of namespace "+d.key.Namespace, append([]string{d.Name()}, d.csiDrivers()...)...)
		report.Pods = podSelectors(d.key.Namespace)
		return report, err
	}
	if err != nil {
		return storage.Report{}, err
	}
	d.localPVCs.Store(new(c.localPVCs()))
	return c.report(ctx, sets.New(stopping...))
}

// Evacuate implements storage.Driver.
func (d *Driver) Evacuate(ctx context.Context, node storage.Node) error {
	return d.write(ctx, "evacuate", node, d.freshCluster, (*cluster).evacuate)
}

// HoldOff implements storage.RebuildDelayer.
func (d *Driver) HoldOff(ctx context.Context, node storage.Node) error {
	return d.write(ctx, "hold off", node, d.freshMaps, (*cluster).holdOff)
}

// Restore implements storage.Driver.
func (d *Driver) Restore(ctx context.Context, node storage.Node) error {
	return d.write(ctx, "restore", node, d.freshMaps, func(c *cluster, ctx context.Context, node storage.Node) error {
		if c.sharesHoldOff(node.Name) {
			d.restoring.Lock()
			defer d.restoring.Unlock()
			if err := c.reloadRecords(ctx); err != nil {
				return err
			}
		}
		return c.restore(ctx, node)
	})
}

// Forget implements storage.Driver.
func (d *Driver) Forget(ctx context.Context, node storage.Node) error {
	return d.write(ctx, "forget", node, d.freshCluster, (*cluster).forget)
}

func (d *Driver) freshCluster(ctx context.Context) (*cluster, error) {
	return d.loads.Fresh(ctx, d.load)
}

func (d *Driver) freshMaps(ctx context.Context) (*cluster, error) {
	return d.mapLoads.Fresh(ctx, d.loadMaps)
}

// write runs a step on a fresh read of the cluster. It does nothing for an external cluster.
func (d *Driver) write(ctx context.Context, verb string, node storage.Node,
	read func(context.Context) (*cluster, error), step func(*cluster, context.Context, storage.Node) error,
) error {
	return d.api.Write(verb+" Ceph node", node, func() error {
		c, err := read(ctx)
		if errors.Is(err, errExternal) {
			return nil
		} else if err != nil {
			return err
		}
		return step(c, ctx, node)
	})
}
