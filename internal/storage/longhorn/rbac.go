package longhorn

// These reach nothing but Longhorn, so the operator has them wherever that is.
// +kubebuilder:rbac:groups=longhorn.io,resources=nodes;volumes;replicas;engines,verbs=list;watch
// +kubebuilder:rbac:groups=longhorn.io,resources=settings;volumeattachments;backingimages,verbs=list
// +kubebuilder:rbac:groups=longhorn.io,resources=nodes;volumes,verbs=patch
// +kubebuilder:rbac:groups=longhorn.io,resources=nodes;replicas,verbs=delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list
