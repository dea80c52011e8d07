// Package placement tells where a pod could run, by the scheduler's hard rules:
// resources, node selectors and affinity, taints, host ports, volume topology,
// required affinity between pods, and topology spread constraints.
package placement

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/replank/replank/internal/roll/snapshot"
)

// Rejects says why the node's labels or taints keep the pod off. It returns "" if they do not.
func Rejects(node *snapshot.Node, pod *snapshot.Pod) string {
	return admits(node, pod, newNodeSelector(pod))
}

// Tied reports whether the pod's template, selectors or volumes allow no node but its own.
func Tied(s *snapshot.Snapshot, pod *snapshot.Pod) bool {
	selects, volumes := newNodeSelector(pod), s.VolumesOf(pod)
	for node := range s.Nodes() {
		if node.Name != pod.Node && selects(node) && !slices.ContainsFunc(volumes, func(v *snapshot.Volume) bool { return !Reaches(node, v) }) {
			return s.TemplateNodeName(pod) != ""
		}
	}
	return true
}

func admits(node *snapshot.Node, pod *snapshot.Pod, selects func(*snapshot.Node) bool) string {
	if !selects(node) {
		return "its node selector or affinity does not match"
	}
	if key := untolerated(node, pod); key != "" {
		return "it does not tolerate the taint " + key
	}
	return ""
}

// newNodeSelector parses the pod's node selector and required node affinity.
func newNodeSelector(pod *snapshot.Pod) func(*snapshot.Node) bool {
	if len(pod.NodeSelector) == 0 && (pod.Affinity == nil || pod.Affinity.NodeAffinity == nil) {
		return func(*snapshot.Node) bool { return true }
	}
	required := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity)
	return func(node *snapshot.Node) bool {
		matches, err := required.Match(node.ForSelectors())
		return err == nil && matches
	}
}

// untolerated returns the key of a taint that keeps the pod off the node, if any.
func untolerated(node *snapshot.Node, pod *snapshot.Pod) string {
	taint, _ := schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), node.Taints, pod.Tolerations, keepsPodsOff, true)
	return taint.Key
}

func keepsPodsOff(taint *corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule
}

// Tolerates reports whether the pod tolerates all the taints.
func Tolerates(pod *snapshot.Pod, taints []corev1.Taint) bool {
	_, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), taints, pod.Tolerations, nil, true)
	return !untolerated
}

// StartupTaint returns the key of a taint that says that the node is not ready
// for workloads, whatever its Ready condition says. It is empty if there is none.
func StartupTaint(node *snapshot.Node) string {
	for _, taint := range node.Taints {
		if keepsPodsOff(&taint) && isStartupTaint(taint.Key) {
			return taint.Key
		}
	}
	return ""
}

func isStartupTaint(key string) bool {
	return strings.HasPrefix(key, "node.kubernetes.io/") || key == "node.cloudprovider.kubernetes.io/uninitialized" ||
		strings.HasSuffix(key, "/agent-not-ready")
}
