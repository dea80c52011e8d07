package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// staticPod is the kind of the owner of a mirror pod.
const staticPod = "Node"

// An app is a controller of pods: a workload, a DaemonSet, or the daemons of a
// storage system.
type app struct {
	namespace, kind, name string
	// replicas is 0 for an app with one pod on each node.
	replicas int
	// mayLose is the maxUnavailable of the app's PodDisruptionBudget, or 0 if it has none.
	mayLose int
	budget  *policyv1.PodDisruptionBudget
	// needs is set for a Deployment. It is both its minAvailable and its original replica
	// count.
	needs      int
	deployment *appsv1.Deployment
	// replicaSet is set for a workload that has no Deployment. mustRegain is the number of
	// Ready pods that the workload must regain after an eviction, or 0 once it has.
	replicaSet *appsv1.ReplicaSet
	mustRegain int
	// attaches means that each pod has a volume attached to its node.
	attaches bool
	// tolerant pods tolerate every taint, and protected ones ask not to be disrupted.
	tolerant, protected bool
	system              *system
	// home is the only machine on which its pods can run, if there is such a one.
	home *machine
}

// tied reports whether the app has a home. Its owner frees it from one that is deleted.
func (a *app) tied() bool { return a.home != nil && a.home.live() }

func (a *app) workload() bool { return a.replicas > 0 }

func (a *app) guarded() bool { return a.mayLose+a.needs > 0 }

type pod struct {
	app *app
	// host is nil until the pod is scheduled.
	host                           *machine
	starting, started, terminating bool
	stopping, ready, unschedulable bool
	// stale means that its container was lost with the power, and that its status does not show that.
	stale bool
	// awaited means that it was Ready as its node was handed over, and so has to start again.
	awaited           bool
	restarts          int
	placedAt, readyAt time.Time
	object            *corev1.Pod
}

type attachment struct {
	host   *machine
	pod    *pod
	object *storagev1.VolumeAttachment
}

func (w *world) reconcilePods() {
	for _, a := range w.apps {
		if a.deployment != nil {
			w.runDeployment(a)
		}
		w.replenish(a)
	}
	for _, p := range slices.Clone(w.pods) {
		w.runPod(p)
	}
	for _, at := range slices.Clone(w.attachments) {
		if at.host.node == nil {
			w.detach(at)
		}
	}
	for _, a := range w.apps {
		w.publishBudget(a)
	}
	w.clearRecovered()
}

func (w *world) replenish(a *app) {
	if a.refused() {
		return
	}
	for range a.replicas - count(w.pods, func(p *pod) bool { return p.app == a && !p.terminating }) {
		w.newPod(a, nil)
	}
	if a.workload() {
		return
	}
	for _, m := range w.machines {
		// A DaemonSet tolerates a cordon. So does the daemon of a system that
		// moves copies, until the node is drained.
		wanted := m.ready() && (a.system == nil || (a.system.runsOn(m) && slices.Contains(a.system.pools, m.pool)))
		if a.kind == staticPod {
			wanted = m.etcd && m.node != nil
		}
		if wanted && w.podOn(a, m) == nil {
			w.newPod(a, m)
		}
	}
}

func (w *world) podOn(a *app, m *machine) *pod {
	for _, p := range w.pods {
		if p.app == a && p.host == m {
			return p
		}
	}
	return nil
}

func (w *world) newPod(a *app, host *machine) {
	meta := w.newMeta(a.namespace, a.name+"-"+strconv.Itoa(w.version))
	meta.Labels = map[string]string{"app": a.name}
	meta.OwnerReferences = []metav1.OwnerReference{{Kind: a.kind, Name: a.name, Controller: ptr.To(true)}}
	if a.deployment != nil {
		meta.Labels[appsv1.DefaultDeploymentUniqueLabelKey], meta.OwnerReferences[0].Name = podHash, a.name+"-"+podHash
	}
	if a.kind == staticPod {
		meta.Name, meta.OwnerReferences[0].Name = a.name+"-"+host.name, host.name
		meta.Labels = map[string]string{"component": a.name, "tier": "control-plane"}
		meta.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	}
	if a.protected {
		meta.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	}
	p := &pod{app: a, host: host, object: &corev1.Pod{ObjectMeta: meta}}
	w.pods = append(w.pods, p)
	w.publishPod(p)
}

// runPod models the scheduler, the kubelet and the pod garbage collector.
func (w *world) runPod(p *pod) {
	switch {
	case p.host == nil:
		if p.host = w.hostFor(p.app); p.host != nil {
			p.placedAt = w.now
			w.publishPod(p)
			w.attach(p)
			w.runPod(p)
		} else if w.maintains && !p.unschedulable {
			p.unschedulable = true
			w.publishPod(p)
		}
	case p.host.node == nil:
		w.removePod(p)
	case p.terminating && p.host.up && !p.host.kubeletSilent && !p.stopping:
		p.stopping = true
		w.after(w.between(0.2, 4), func() {
			if p.stopping = false; p.host.up {
				w.removePod(p)
			}
		})
	case !p.started && !p.stale && !p.terminating && p.host.up && !p.starting:
		p.starting = true
		w.after(w.between(0.5, 5), func() {
			p.starting, p.started = false, p.host.up
			w.reconcileSoon()
		})
	case p.ready != ((p.started || p.stale) && !p.terminating && p.host.ready()):
		p.ready, p.readyAt = !p.ready, w.now
		w.publishPod(p)
	}
}

func (w *world) publishPod(p *pod) {
	object := &corev1.Pod{ObjectMeta: p.object.ObjectMeta}
	object.Status.Phase = corev1.PodPending
	if p.host != nil {
		object.Spec.NodeName = p.host.name
	} else if p.unschedulable {
		object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no node is available"}}
	}
	if p.app.tolerant {
		object.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if p.app.tied() {
		object.Spec.NodeSelector = map[string]string{corev1.LabelHostname: p.app.home.name}
	}
	if p.started || p.stale || p.restarts > 0 {
		object.Status.Phase = corev1.PodRunning
	}
	if w.maintains && (p.started || p.stale) {
		object.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: int32(p.restarts), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	}
	if p.ready {
		object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	p.object = object
	w.publish(podKind, object, false)
}

func (w *world) terminate(p *pod, grace time.Duration) {
	p.terminating, p.ready = true, false
	p.object = &corev1.Pod{ObjectMeta: p.object.ObjectMeta}
	p.object.DeletionTimestamp = ptr.To(metav1.NewTime(w.wholeSeconds().Add(grace)))
	w.publishPod(p)
	w.publishBudget(p.app)
	if p.host == nil {
		w.removePod(p)
	}
	w.reconcileSoon()
}

func (w *world) removePod(p *pod) {
	if !slices.Contains(w.pods, p) {
		return
	}
	w.pods = slices.DeleteFunc(w.pods, func(other *pod) bool { return other == p })
	w.publish(podKind, p.object, true)
	for _, at := range w.attachments {
		if at.pod == p {
			w.after(w.between(0.5, 8), func() { w.detach(at) })
		}
	}
	w.reconcileSoon()
}

func (w *world) attach(p *pod) {
	if p.app.attaches {
		object := &storagev1.VolumeAttachment{ObjectMeta: w.newMeta("", "disk-of-"+p.object.Name)}
		object.Spec.NodeName = p.host.name
		w.attachments = append(w.attachments, &attachment{host: p.host, pod: p, object: object})
		w.publish(attachmentKind, object, false)
	}
}

func (w *world) detach(at *attachment) {
	if i := slices.Index(w.attachments, at); i >= 0 {
		w.attachments = slices.Delete(w.attachments, i, i+1)
		w.publish(attachmentKind, at.object, true)
	}
}

func (w *world) budgetStatus(a *app) policyv1.PodDisruptionBudgetStatus {
	healthy := count(w.pods, func(p *pod) bool { return p.app == a && p.ready })
	desired := cmp.Or(a.needs, max(0, a.replicas-a.mayLose))
	return policyv1.PodDisruptionBudgetStatus{
		ExpectedPods: int32(a.replicas), CurrentHealthy: int32(healthy), DesiredHealthy: int32(desired),
		DisruptionsAllowed: int32(max(0, healthy-desired)),
	}
}

func (w *world) publishBudget(a *app) {
	if !a.guarded() {
		return
	}
	if status := w.budgetStatus(a); a.budget == nil || a.budget.Status.CurrentHealthy != status.CurrentHealthy || a.budget.Status.ExpectedPods != status.ExpectedPods {
		a.budget = &policyv1.PodDisruptionBudget{ObjectMeta: w.newMeta(a.namespace, a.name), Status: status}
		a.budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
		a.budget.Spec.MinAvailable = new(intstr.FromInt32(status.DesiredHealthy))
		w.publish(budgetKind, a.budget, false)
	}
}

// budgetAllows is the API server's rule for an eviction.
func (w *world) budgetAllows(p *pod) bool {
	if s := p.app.system; s != nil && s.zoneBudgets != nil {
		return w.zoneBudgetAllows(s, p)
	}
	if !p.app.guarded() || (!p.started && !p.stale && p.restarts == 0) {
		return true
	}
	status := w.budgetStatus(p.app)
	return status.DisruptionsAllowed > 0 || (!p.ready && status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy)
}

func (a *app) daemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: a.name}}
}
