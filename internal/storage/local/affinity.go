package local

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// nodeKey matches the topology keys that name one node: kubernetes.io/hostname,
// metadata.name, and drivers' own, such as topology.topolvm.io/node and
// openebs.io/nodeid. The key decides, not how many nodes have the value, since
// a zone may have a single node.
var nodeKey = regexp.MustCompile(`(?i)(^|[/.-])(node|host)[-_]?(name|id)?$|^metadata\.name$`)

func isLocal(pv *corev1.PersistentVolume) bool {
	if pv.Spec.Local != nil || pv.Spec.HostPath != nil {
		return !onSharedFilesystem(pv)
	}
	return pv.Spec.CSI != nil && pinsOneNode(affinity(pv))
}

// onSharedFilesystem recognises the volumes of Rancher's local-path provisioner
// under sharedFileSystemPath. It gives every other volume a node affinity.
func onSharedFilesystem(pv *corev1.PersistentVolume) bool {
	by := pv.Annotations["pv.kubernetes.io/provisioned-by"]
	// Older versions lack this annotation, and are known by their default names.
	_, annotated := pv.Annotations["local.path.provisioner/selected-node"]
	return affinity(pv) == nil && (annotated || by == "rancher.io/local-path" || strings.HasSuffix(by, "local-path-provisioner"))
}

func affinity(pv *corev1.PersistentVolume) *corev1.NodeSelector {
	if pv.Spec.NodeAffinity == nil {
		return nil
	}
	return pv.Spec.NodeAffinity.Required
}

// pinsOneNode reports whether every alternative names the same single node.
func pinsOneNode(selector *corev1.NodeSelector) bool {
	if selector == nil {
		return false
	}
	nodes := map[string]bool{}
	for _, term := range selector.NodeSelectorTerms {
		pin, ok := pinOf(term)
		if !ok {
			return false
		}
		nodes[pin.Values[0]] = true
	}
	return len(nodes) == 1
}

// pinOf returns the requirement by which a term names one node.
func pinOf(term corev1.NodeSelectorTerm) (corev1.NodeSelectorRequirement, bool) {
	for _, r := range slices.Concat(term.MatchFields, term.MatchExpressions) {
		if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 && nodeKey.MatchString(r.Key) {
			return r, true
		}
	}
	return corev1.NodeSelectorRequirement{}, false
}
