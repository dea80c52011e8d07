package operator

// RBAC cannot restrict the verb create to one name.
// +kubebuilder:rbac:namespace=kube-system,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=kube-system,groups=coordination.k8s.io,resources=leases,resourceNames=replank,verbs=get;update

// The operator reads its CRDs, and refuses to start if they are older than itself.
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=clusteraddons.replank.dev;nodeholds.replank.dev;nodereplacements.replank.dev;noderolls.replank.dev;workerpools.replank.dev;zfspools.replank.dev,verbs=get
