package access

// These markers generate the chart's roles for people. The chart adds the controller's
// cluster-wide reads to the viewer role, and the viewer role to the operator role.

// +kubebuilder:rbac:roleName=viewer,groups=replank.dev,resources=noderolls;nodereplacements;nodeholds;workerpools;clusteraddons;zfspools,verbs=get;list;watch
// +kubebuilder:rbac:roleName=viewer,groups=coordination.k8s.io,resources=leases,resourceNames=replank,verbs=get
// +kubebuilder:rbac:roleName=viewer,groups=networking.k8s.io,resources=ingresses,verbs=list

// A ClusterAddon impersonates a ServiceAccount and a ZFSPool formats disks, so only administrators may write them.
// +kubebuilder:rbac:roleName=operator,groups=replank.dev,resources=noderolls;nodeholds;workerpools,verbs=create;update;patch;delete
