package systems

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/replank/replank/internal/kube/access"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/ceph"
	"github.com/replank/replank/internal/storage/cstor"
	"github.com/replank/replank/internal/storage/etcd"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/longhorn"
	"github.com/replank/replank/internal/storage/mayastor"
	"github.com/replank/replank/internal/storage/portworx"
	"github.com/replank/replank/internal/storage/zfs"
)

// The names of the systems that code outside storage/ has to tell apart.
const (
	Ceph     = "ceph"
	Longhorn = longhorn.Name
	Portworx = portworx.Name
)

// Is reports whether a driver's name, such as "ceph/rook-ceph", belongs to a system, such as Ceph.
func Is(driver, system string) bool { return strings.HasPrefix(driver+"/", system+"/") }

// A system is a storage product that keeps data on nodes.
type system struct {
	// name is the name of the system's drivers, or their prefix before a slash.
	name  string
	title string
	// discover returns a driver for each of the system's clusters, and none if it is not installed. It is
	// nil for a system that replank recognizes but has no driver for.
	discover func(context.Context, *kubeapi.API) ([]storage.Driver, error)
	// permissions returns the watches and writes that one of those drivers needs, given
	// its name and the namespace of the system's pods.
	permissions func(name, namespace string) []access.Permission
	// provisioners are patterns for the names of its CSI drivers and in-tree
	// plugins.
	provisioners []string
	// markers are the kinds whose objects show that the system is in use.
	markers []marker
	// alsoRemote means that its CSI drivers can also serve volumes from outside Kubernetes. A volume then
	// belongs to the system only if one of its drivers says so, as a VolumeOwner.
	alsoRemote bool
}

// A marker is a custom kind, with its API versions, newest first.
type marker struct {
	group, kind string
	versions    []string
	// node, if set, returns the node on which an object keeps data.
	node func(object) string
}

// A VolumeOwner is a driver that is responsible for PersistentVolumes which its provisioners do not
// identify, such as the local volumes on which Ceph keeps its data. Owns is called after Read, and no
// other driver reports a volume for which it is true.
type VolumeOwner interface {
	Owns(*corev1.PersistentVolume) bool
}

// A Watcher is a driver whose report changes when objects of certain kinds do. It must name only kinds
// that are installed.
type Watcher interface {
	Watches() []schema.GroupVersionKind
}

func table() []system {
	v1 := []string{"v1"}
	byName := func(o object) string { return o.Name }
	return []system{
		{
			name: Longhorn, title: "Longhorn", discover: longhorn.Discover, permissions: longhorn.Permissions,
			provisioners: []string{"driver.longhorn.io"},
		},
		{
			name: Ceph, title: "Ceph", discover: ceph.Discover, permissions: ceph.Permissions, alsoRemote: true,
			// Rook prefixes these names with its namespace. Without a prefix they belong to an external
			// Ceph.
			provisioners: []string{"*.rbd.csi.ceph.com", "*.cephfs.csi.ceph.com", "*.nfs.csi.ceph.com"},
			markers:      []marker{{"ceph.rook.io", "CephCluster", v1, nil}},
		},
		{
			name: Portworx, title: "Portworx", discover: portworx.Discover, permissions: portworx.Permissions,
			provisioners: []string{"pxd.portworx.com", "kubernetes.io/portworx-volume"},
			markers: []marker{
				{"core.libopenstorage.org", "StorageNode", v1, byName},
				{"core.libopenstorage.org", "StorageCluster", v1, nil},
			},
		},
		{
			name: "cstor", title: "OpenEBS cStor", discover: cstor.Discover, permissions: cstor.Permissions,
			provisioners: []string{"cstor.csi.openebs.io"},
			markers:      []marker{{"cstor.openebs.io", "CStorPoolInstance", v1, func(o object) string { return o.Spec.HostName }}},
		},
		{
			name: "mayastor", title: "OpenEBS Mayastor", discover: mayastor.Discover, permissions: mayastor.Permissions,
			provisioners: []string{"io.openebs.csi-mayastor"},
			markers: []marker{
				{"openebs.io", "DiskPool", []string{"v1beta3", "v1beta2", "v1beta1", "v1alpha1"}, func(o object) string { return o.Spec.Node }},
			},
		},
		// The ZFS driver owns the volumes in its ZFSPools. The local driver reports other ZFS volumes.
		{name: zfs.Name, title: "ZFS pools", discover: zfs.Discover, permissions: zfs.Permissions},
		{name: etcd.Name, title: "the control plane", discover: etcd.Discover},
		{
			name: "jiva", title: "OpenEBS Jiva",
			provisioners: []string{"jiva.csi.openebs.io", "openebs.io/provisioner-iscsi"},
			markers:      []marker{{"openebs.io", "JivaVolume", []string{"v1", "v1alpha1"}, nil}},
		},
		{
			name: "linstor", title: "LINSTOR", alsoRemote: true,
			provisioners: []string{"linstor.csi.linbit.com"},
			markers: []marker{
				{"piraeus.io", "LinstorSatellite", v1, byName},
				{"piraeus.io", "LinstorCluster", v1, nil},
				{"piraeus.linbit.com", "LinstorSatelliteSet", v1, nil},
			},
		},
		{
			name: "storageos", title: "StorageOS (Ondat)",
			provisioners: []string{"csi.storageos.com", "storageos", "kubernetes.io/storageos"},
			markers:      []marker{{"storageos.com", "StorageOSCluster", v1, nil}},
		},
		{
			name: "glusterfs", title: "GlusterFS", alsoRemote: true,
			provisioners: []string{"org.gluster.glusterfs", "kadalu", "org.kadalu.gluster", "kubernetes.io/glusterfs"},
			markers:      []marker{{"kadalu-operator.storage", "KadaluStorage", []string{"v1alpha1"}, nil}},
		},
		{name: "hwameistor", title: "HwameiStor", provisioners: []string{"lvm.hwameistor.io"}},
		{name: "robin", title: "Robin", provisioners: []string{"robin"}},
		{name: "seaweedfs", title: "SeaweedFS", markers: []marker{{"seaweed.seaweedfs.com", "Seaweed", v1, nil}}},
	}
}

func (s system) provisions(name string) bool {
	return slices.ContainsFunc(s.provisioners, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the table's patterns are well formed
		return matched
	})
}

func (s system) owns(pv *corev1.PersistentVolume) bool {
	return s.provisions(provisioner(pv))
}

func provisioner(pv *corev1.PersistentVolume) string {
	return cmp.Or(plugin(pv), pv.Annotations["pv.kubernetes.io/provisioned-by"])
}

// plugin returns a volume's CSI or FlexVolume driver, or its in-tree plugin if that belongs to a storage
// system that can run on the nodes.
func plugin(pv *corev1.PersistentVolume) string {
	switch source := pv.Spec; {
	case source.CSI != nil:
		return source.CSI.Driver
	case source.FlexVolume != nil:
		return source.FlexVolume.Driver
	case source.PortworxVolume != nil:
		return "kubernetes.io/portworx-volume"
	case source.StorageOS != nil:
		return "kubernetes.io/storageos"
	case source.Glusterfs != nil:
		return "kubernetes.io/glusterfs"
	case source.RBD != nil:
		return "kubernetes.io/rbd"
	case source.CephFS != nil:
		return "kubernetes.io/cephfs"
	case source.ScaleIO != nil:
		return "kubernetes.io/scaleio"
	case source.Quobyte != nil:
		return "kubernetes.io/quobyte"
	}
	return ""
}
