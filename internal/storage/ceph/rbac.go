package ceph

import (
	"strings"

	"github.com/replank/replank/internal/kube/access"
)

// +kubebuilder:rbac:groups=ceph.rook.io,resources=cephclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes;pods,verbs=list
// +kubebuilder:rbac:groups="",resources=nodes,verbs=patch
// +kubebuilder:rbac:groups="",resources=persistentvolumes,verbs=get
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list

// The chart binds this role only in Ceph's namespaces. An exec over WebSocket needs the verb get.
// +kubebuilder:rbac:roleName=storage-ceph,groups="",resources=pods/exec,verbs=get;create
// +kubebuilder:rbac:roleName=storage-ceph,groups=ceph.rook.io,resources=cephclusters,verbs=patch
// +kubebuilder:rbac:roleName=storage-ceph,groups=apps,resources=deployments,verbs=list;patch;delete
// +kubebuilder:rbac:roleName=storage-ceph,groups=batch,resources=jobs,verbs=list;delete
// +kubebuilder:rbac:roleName=storage-ceph,groups="",resources=persistentvolumeclaims,verbs=get;delete

// Permissions returns the writes that the driver of the given name needs. The name
// contains the CephCluster's namespace.
func Permissions(name, _ string) []access.Permission {
	namespace, ok := strings.CutPrefix(name, Prefix)
	if !ok {
		return nil // no CephCluster was found, so nothing is written
	}
	return []access.Permission{
		{Group: "ceph.rook.io", Resource: "cephclusters", Namespace: namespace, Verbs: []string{"patch"}},
		{Group: "apps", Resource: "deployments", Namespace: namespace, Verbs: []string{"list", "patch", "delete"}},
		{Group: "batch", Resource: "jobs", Namespace: namespace, Verbs: []string{"list", "delete"}},
		{Resource: "persistentvolumeclaims", Namespace: namespace, Verbs: []string{"get", "delete"}},
	}
}
