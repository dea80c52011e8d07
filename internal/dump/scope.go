package dump

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A scope is the evidence on whether a dump has the pods of every namespace.
type scope struct {
	// byNamespace is set by a list of pods that may be that of one namespace.
	byNamespace bool
	// everywhere is set by a list that shows that all namespaces were asked for.
	everywhere bool
}

// notePods records a list of pods. The single List of `kubectl get` says nothing
// when its pods share a namespace, since it is what the user chose to ask for.
func (s *scope) notePods(f *file, typed bool, pods []types.NamespacedName) {
	switch {
	case slices.ContainsFunc(pods, func(pod types.NamespacedName) bool { return pod.Namespace != pods[0].Namespace }):
		s.everywhere = true
	case typed && strings.Contains(f.name, corev1.NamespaceNodeLease):
		// It never has pods, so only a tool that goes through all namespaces asks.
		s.everywhere = true
	case typed || (f.inBundle && len(pods) > 0):
		s.byNamespace = true
	}
}

// PodNamespaces returns the namespaces in which the dump has pods. With partial,
// it was made one namespace at a time, and may have left some out.
func (d *Dump) PodNamespaces() (names []string, partial bool) {
	set := map[string]bool{}
	for key := range d.kinds[podKind()] {
		set[key.Namespace] = true
	}
	return slices.Sorted(maps.Keys(set)), d.scope.byNamespace && !d.scope.everywhere
}
