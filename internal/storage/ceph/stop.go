package ceph

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
)

// This file has what a report says about nodes that are stopped in place.

const reasonRookCannotMove v1alpha1.Reason = "RookOperatorCannotMove"

func (c *cluster) stopFindings(node string, stopping sets.Set[string]) []finding.Finding {
	var findings []finding.Finding
	if len(c.byNode[node]) > 0 && !c.object.Spec.DisruptionManagement.ManagePodBudgets {
		findings = append(findings, noBudgets())
	}
	if f := c.strandedOperator(node, stopping); f != nil {
		findings = append(findings, *f)
	}
	return findings
}

// strandedOperator blocks a node whose drain would leave Rook's operator Pending, if the stop depends on it.
// Without a toolbox, only the operator can ask Ceph, and only it lets a second OSD of the node be evicted.
func (c *cluster) strandedOperator(node string, stopping sets.Set[string]) *finding.Finding {
	at := slices.IndexFunc(c.operators, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node && !terminated(&pod) })
	// If the monitors have no quorum without the node, Ceph's pods are not evicted: they stop with the node.
	elsewhere := slices.DeleteFunc(slices.Clone(c.mons), func(m monitor) bool { return m.node == node })
	if at < 0 || len(elsewhere) <= len(c.mons)/2 {
		return nil
	}
	except := stopping.Clone().Insert(node)
	outlasts := func(pod corev1.Pod) bool { return !except.Has(pod.Spec.NodeName) || c.podFitsAny(&pod, except) }
	if outlasts(c.operators[at]) {
		return nil
	}
	need, remedy := "only it opens the PodDisruptionBudget of the node's OSDs", "Let the operator run on a second node."
	if len(c.byNode[node]) < 2 || !c.object.Spec.DisruptionManagement.ManagePodBudgets {
		if slices.ContainsFunc(c.pods, func(pod corev1.Pod) bool { return pod.Labels["app"] == toolboxApp && c.podReady(&pod) && outlasts(pod) }) {
			return nil
		}
		need, remedy = "no other pod can run the ceph CLI", "Let the operator run on a second node, or enable Rook's toolbox."
	}
	return new(finding.Block(reasonRookCannotMove, fmt.Sprintf("Rook's operator fits no node but %s, and %s", node, need), remedy))
}

// podFitsAny reports whether a pod's replacement could be scheduled on a node that is in service.
func (c *cluster) podFitsAny(pod *corev1.Pod, except sets.Set[string]) bool {
	d := daemon{pod: pod, deployment: &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: pod.Spec}}}}
	return c.firstNode(except, func(n *corev1.Node) bool {
		return labels.SelectorFromValidatedSet(pod.Spec.NodeSelector).Matches(labels.Set(n.Labels)) && c.schedulableOn(d, n)
	}) != ""
}

// stoppedOSDs returns an OSD for each failure domain in which a group lacks a copy because OSDs are down, if
// a node is stopped in place. Ceph does not say which OSD of the domain has the copy. One that is not held off
// is preferred, so that a fault never passes for our own stop.
func (c *cluster) stoppedOSDs(p *poolState, acting []*osd) []*osd {
	candidates := slices.DeleteFunc(downCandidates(p, acting), func(o *osd) bool { return !o.local() || o.In != 1 })
	if len(candidates) == 0 || !c.anyHoldOff("", func(h holdOff) bool { return len(h.OSDs) > 0 }) {
		return nil
	}
	var stopped []*osd
	domains := sets.New[string]()
	for _, held := range []bool{false, true} {
		for _, o := range candidates {
			if domain := o.location[p.domain]; c.heldOff(o) == held && !domains.Has(domain) && !slices.Contains(acting, o) && len(acting)+len(stopped) < p.Size {
				stopped = append(stopped, o)
				domains.Insert(domain)
			}
		}
	}
	return stopped
}

// inactiveByOurStop reports whether a group is inactive only because OSDs that are held off have left or
// returned: it is peering, or its pool can spare no copy, in which case the stop has the user's consent. The
// group's copies still show as unhealthy, which holds up the nodes that have one.
func (c *cluster) inactiveByOurStop(p *poolState, g pg) bool {
	acting := c.osdsByID(g.Acting)
	osds := slices.DeleteFunc(slices.Concat(acting, downCandidates(p, acting)), func(o *osd) bool { return o.In != 1 })
	if g.is("unknown") || !slices.ContainsFunc(osds, c.heldOff) || slices.ContainsFunc(osds, func(o *osd) bool { return o.Up == 0 && !c.heldOff(o) }) {
		return false
	}
	return g.becomingActive() || (p.Size == p.MinSize && g.is("undersized") && !g.is("inconsistent", "recovery_unfound", "backfill_unfound"))
}
