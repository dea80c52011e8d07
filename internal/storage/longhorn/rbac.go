package longhorn

import "github.com/replank/replank/internal/kube/access"

// These rules reach only Longhorn's own resources, so they are granted in all namespaces.
// +kubebuilder:rbac:groups=longhorn.io,resources=nodes;volumes;replicas;engines,verbs=list;watch
// +kubebuilder:rbac:groups=longhorn.io,resources=settings;volumeattachments;backingimages;instancemanagers,verbs=list
// +kubebuilder:rbac:groups=longhorn.io,resources=nodes;volumes;settings,verbs=patch
// +kubebuilder:rbac:groups=longhorn.io,resources=nodes;replicas,verbs=delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list

// Permissions returns the watches and writes that the driver needs for Longhorn in a namespace.
func Permissions(_, namespace string) []access.Permission {
	var needs []access.Permission
	for _, resource := range []string{"nodes", "volumes", "replicas", "engines"} {
		needs = append(needs, access.Permission{Group: "longhorn.io", Resource: resource, Verbs: []string{"watch"}})
	}
	return append(needs,
		access.Permission{Group: "longhorn.io", Resource: "nodes", Namespace: namespace, Verbs: []string{"patch", "delete"}},
		access.Permission{Group: "longhorn.io", Resource: "volumes", Namespace: namespace, Verbs: []string{"patch"}},
		access.Permission{Group: "longhorn.io", Resource: "replicas", Namespace: namespace, Verbs: []string{"delete"}})
}

// StopPermissions returns what a stop in place needs beyond Permissions: holding off rebuilds changes a setting.
func StopPermissions(namespace string) []access.Permission {
	return []access.Permission{{Group: "longhorn.io", Resource: "settings", Namespace: namespace, Verbs: []string{"patch"}}}
}
