package systems

import (
	"maps"
	"slices"

	"github.com/replank/replank/internal/kube/access"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/longhorn"
)

// +kubebuilder:rbac:groups="",resources=nodes;persistentvolumes,verbs=list
// +kubebuilder:rbac:groups=storage.k8s.io,resources=csidrivers,verbs=list

// These are the marker kinds in the table. If one of them may not be listed, no roll can run.
// +kubebuilder:rbac:groups=ceph.rook.io,resources=cephclusters,verbs=list
// +kubebuilder:rbac:groups=core.libopenstorage.org,resources=storagenodes;storageclusters,verbs=list
// +kubebuilder:rbac:groups=cstor.openebs.io,resources=cstorpoolinstances,verbs=list
// +kubebuilder:rbac:groups=openebs.io,resources=diskpools;jivavolumes,verbs=list
// +kubebuilder:rbac:groups=piraeus.io,resources=linstorsatellites;linstorclusters,verbs=list
// +kubebuilder:rbac:groups=piraeus.linbit.com,resources=linstorsatellitesets,verbs=list
// +kubebuilder:rbac:groups=storageos.com,resources=storageosclusters,verbs=list
// +kubebuilder:rbac:groups=kadalu-operator.storage,resources=kadalustorages,verbs=list
// +kubebuilder:rbac:groups=seaweed.seaweedfs.com,resources=seaweeds,verbs=list

// Permissions returns the watches and writes that the drivers of the reported systems
// need. Reads are not listed, because a driver that returned a report has made them.
func Permissions(reports map[string]storage.Report) []access.Permission {
	var needs []access.Permission
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		for _, sys := range table() {
			if sys.permissions != nil && Is(name, sys.name) {
				needs = append(needs, sys.permissions(name, namespaceOf(reports[name]))...)
			}
		}
	}
	return needs
}

// StopPermissions returns the further writes that those drivers need only to stop a node in place.
func StopPermissions(reports map[string]storage.Report) []access.Permission {
	if report, found := reports[Longhorn]; found {
		return longhorn.StopPermissions(namespaceOf(report))
	}
	return nil
}

// namespaceOf returns the namespace of a system's pods, which is that of its objects too.
func namespaceOf(report storage.Report) string {
	if len(report.Pods) == 0 {
		return ""
	}
	return report.Pods[0].Namespace
}
