package sim

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// deployProtectedPod deploys a workload that tolerates every taint and asks not to be
// disrupted. The scheduler prefers a drained node for it, because that node is the emptiest.
func (w *world) deployProtectedPod() {
	if slices.ContainsFunc(w.apps, func(a *app) bool { return a.protected }) {
		return
	}
	w.faultf("somebody deploys a protected pod that tolerates every taint")
	a := &app{namespace: "intruders", kind: "ReplicaSet", name: "intruder", replicas: 1, tolerant: true, protected: true}
	a.replicaSet = &appsv1.ReplicaSet{ObjectMeta: w.newMeta(a.namespace, a.name), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(1))}}
	w.apps = append(w.apps, a)
	w.publish(deploymentKind, a.replicaSet, false)
	w.reconcileSoon()
}

// hostFor picks the node for a new pod of the app, as the scheduler would.
func (w *world) hostFor(a *app) *machine {
	if a.tied() {
		return pick(w, filter([]*machine{a.home}, (*machine).schedulable)...)
	}
	if !a.tolerant {
		return w.preferred(filter(w.machines, (*machine).schedulable))
	}
	hosts := filter(w.machines, (*machine).ready)
	if drained := filter(hosts, func(m *machine) bool { return !m.schedulable() }); len(drained) > 0 && w.chance(0.7) {
		hosts = drained
	}
	return pick(w, hosts...)
}

// cameDuringDrain reports whether a pod was scheduled after its node's drain was decided.
// replank can tell only from the pod's creation time, which is truncated to seconds.
func (p *pod) cameDuringDrain() bool {
	r := p.host.roll()
	if !p.app.tolerant || r == nil || r.replacementOf(p.host) == nil {
		return false
	}
	return slices.ContainsFunc(r.replacementOf(p.host).Status.Steps, func(s v1alpha1.Step) bool {
		return s.Phase == v1alpha1.Draining && !p.placedAt.Before(s.At.Truncate(time.Second))
	})
}

func (w *world) consented(r *roll, a *app) bool {
	return slices.ContainsFunc(r.object.Spec.Policy.Consents, func(c v1alpha1.Consent) bool { return c.Namespace == a.namespace })
}

// judgeProtection judges the end of a pod that may have asked not to be disrupted.
func (w *world) judgeProtection(p *pod, how string) {
	if p.app.protected && !p.terminating && !w.consented(p.host.roll(), p.app) {
		w.violate(BudgetsHold, "pod %s asks not to be disrupted, and was %s without consent", p.object.Name, how)
	}
}

// consentToDisruption consents to the eviction of the protected pod, if the roll is waiting
// for that consent.
func (w *world) consentToDisruption(r *roll, reasons ...string) bool {
	at := slices.IndexFunc(w.apps, func(a *app) bool { return a.protected })
	if !slices.Contains(reasons, "DoNotDisrupt") || at < 0 || w.consented(r, w.apps[at]) {
		return false
	}
	w.editRoll(r, "consents to the intruder's eviction in", func(o *v1alpha1.NodeRoll) {
		o.Spec.Policy.Consents = append(o.Spec.Policy.Consents, v1alpha1.Consent{Namespace: w.apps[at].namespace, Accept: []v1alpha1.Risk{v1alpha1.RiskDisruption}})
	})
	w.resume(r)
	return true
}
