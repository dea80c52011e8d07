package sim

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// objects returns what a new leader lists, except for NodeRolls and NodeReplacements.
func (w *world) objects() (all []runtime.Object) {
	for _, m := range w.machines {
		if m.node != nil {
			all = append(all, m.node)
		}
	}
	for _, p := range w.pods {
		all = append(all, p.object)
	}
	for _, t := range w.tasks {
		all = append(all, t.object)
	}
	for _, at := range w.attachments {
		all = append(all, at.object)
	}
	for _, a := range w.apps {
		all = append(all, a.objects()...)
	}
	for _, s := range w.systems {
		all = append(all, s.objects()...)
	}
	return all
}

func (a *app) objects() (all []runtime.Object) {
	if a.deployment != nil {
		all = append(all, a.deployment)
	}
	if a.replicaSet != nil {
		all = append(all, a.replicaSet)
	}
	if a.budget != nil {
		all = append(all, a.budget)
	}
	if a.kind == "DaemonSet" {
		all = append(all, a.daemonSet())
	}
	return all
}

func (s *system) objects() (all []runtime.Object) {
	for _, v := range s.volumes {
		if v.object != nil {
			all = append(all, v.object)
		}
	}
	if s.zoneBudgets != nil {
		for _, budget := range s.zoneBudgets.budgets {
			all = append(all, budget)
		}
	}
	return all
}

const poolLabel = "cloud.example/pool"

// nodeLabels are those that a kubelet registers with.
func (m *machine) nodeLabels() map[string]string {
	labels := map[string]string{corev1.LabelTopologyZone: m.zone, corev1.LabelHostname: m.name}
	if m.pool.labelled {
		labels[poolLabel] = m.pool.name
	}
	if m.etcd {
		labels["node-role.kubernetes.io/control-plane"] = ""
	}
	return labels
}
