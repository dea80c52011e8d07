package sim

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// noticeTime is how long Kubernetes takes at most to see that a node is down.
	noticeTime = 15 * time.Second
	// tolerationTime is how long pods stay on an unreachable node.
	tolerationTime = 5 * time.Minute
)

// A kind is a kind of object. Each has its own watch, which lags by itself.
type kind int

const (
	nodeKind kind = iota
	podKind
	budgetKind
	attachmentKind
	deploymentKind
	rollKind
	replacementKind
	kinds
)

// A cluster is the Kubernetes side of the world.
type cluster struct {
	version     int
	apps        []*app
	pods        []*pod
	attachments []*attachment
	tasks       []*task
	// nodeOwners holds the machine of every Node that there has been.
	nodeOwners map[types.UID]*machine
	// reapsNodes means that a cloud controller removes the Nodes of machines that
	// are gone, and reusesNames that new machines take their names.
	reapsNodes, reusesNames bool
	// remote means that an unknown CSI driver keeps its data elsewhere.
	remote           bool
	reconcilePending bool
}

func (w *world) nextVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

func (w *world) newMeta(namespace, name string) metav1.ObjectMeta {
	version := w.nextVersion()
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID("uid" + version), ResourceVersion: version,
		CreationTimestamp: w.wholeSeconds(),
	}
}

func (w *world) wholeSeconds() metav1.Time { return metav1.NewTime(w.now.Truncate(time.Second)) }

// publish sends an object, which must not change again, down every watch.
func (w *world) publish(k kind, obj runtime.Object, deleted bool) {
	for _, p := range w.processes {
		p.watch(k, obj, deleted)
	}
}

// reconcileSoon schedules a pass of the Kubernetes controllers and the storage systems.
func (w *world) reconcileSoon() {
	if w.reconcilePending {
		return
	}
	w.reconcilePending = true
	w.after(w.between(0.02, 0.5), func() {
		w.reconcilePending = false
		for _, m := range w.machines {
			w.reportNodeInfo(m)
		}
		for _, t := range slices.Clone(w.tasks) {
			w.runTask(t)
		}
		w.reconcilePods()
		for _, s := range w.systems {
			w.reconcileStorage(s)
		}
	})
}

func (w *world) nodeNamed(name string) *machine {
	for _, m := range w.machines {
		if m.node != nil && m.name == name {
			return m
		}
	}
	return nil
}

// register has a machine's kubelet create its Node.
func (w *world) register(m *machine) {
	if !m.up || m.node != nil {
		return
	}
	if m.name == "" {
		m.name = w.nameFor(m)
	}
	w.logf("cluster  %s joins", m)
	w.inheritStop(m)
	m.node, m.joinedAt, m.joining = w.newNode(m, corev1.ConditionFalse), w.now, true
	w.publish(nodeKind, m.node, false)
	w.after(w.between(0.5, 4), func() { w.syncReady(m) })
}

func (w *world) newNode(m *machine, ready corev1.ConditionStatus) *corev1.Node {
	meta := w.newMeta("", m.name)
	meta.Labels, w.nodeOwners[meta.UID] = m.nodeLabels(), m
	return &corev1.Node{
		ObjectMeta: meta,
		Spec:       corev1.NodeSpec{ProviderID: m.nodeProviderID()},
		Status: corev1.NodeStatus{
			Conditions: w.readyCondition(ready), NodeInfo: m.nodeInfo(),
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address()}},
		},
	}
}

func (w *world) readyCondition(status corev1.ConditionStatus) []corev1.NodeCondition {
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: w.wholeSeconds()}}
}

func (w *world) nameFor(m *machine) string {
	for _, old := range slices.Backward(w.machines) {
		taken := func(other *machine) bool { return other.name == old.name && (!other.gone || other.node != nil) }
		if w.reusesNames && old.name != "" && old.pool == m.pool && old.zone == m.zone && !slices.ContainsFunc(w.machines, taken) {
			w.seen["reused name"]++
			return old.name
		}
	}
	return "n" + m.id[1:]
}

func (w *world) unregister(m *machine) {
	if m.node == nil {
		return
	}
	w.logf("cluster  Node of %s is removed", m)
	if m.schedulable() {
		m.withdrawnAt = w.now
	}
	w.publish(nodeKind, m.node, true)
	m.node, m.cordonedByPerson = nil, false
	w.reconcileSoon()
}

// reap removes the Node of a machine that is gone.
func (w *world) reap(m *machine) {
	if m.node != nil && w.falseAnswerInUse(m.pool) {
		w.after(2*oldestAnswer, func() { w.reap(m) })
		return
	}
	w.unregister(m)
}

func (w *world) updateNode(m *machine, change func(*corev1.Node)) {
	m.node = m.node.DeepCopy()
	change(m.node)
	m.node.ResourceVersion = w.nextVersion()
	w.publish(nodeKind, m.node, false)
	w.reconcileSoon()
}

func (w *world) powerOff(m *machine) {
	m.up = false
	w.reconcileSoon()
	w.after(w.between(1, noticeTime.Seconds()), func() { w.syncReady(m) })
}

// syncReady updates a Node's Ready condition to match its machine.
func (w *world) syncReady(m *machine) {
	status := corev1.ConditionUnknown
	if m.up && !m.kubeletSilent {
		status = corev1.ConditionTrue
	}
	if m.node == nil || m.node.Status.Conditions[0].Status == status {
		return
	}
	w.logf("cluster  %s has Ready=%s", m, status)
	if status == corev1.ConditionTrue {
		w.noteReturn(m)
		m.readyAt, m.joining = w.now, false
	} else {
		if m.notReadyAt = w.now; m.schedulable() {
			m.withdrawnAt = w.now
		}
		w.after(tolerationTime, func() { w.evictUnreachable(m) })
	}
	w.updateNode(m, func(n *corev1.Node) { n.Status.Conditions = w.readyCondition(status) })
}

// evictUnreachable deletes the workloads of a node that has stayed unreachable.
func (w *world) evictUnreachable(m *machine) {
	for _, p := range slices.Clone(w.pods) {
		if p.host == m && !m.ready() && w.since(m.notReadyAt) >= tolerationTime && p.app.workload() && !p.app.tolerant && !p.terminating {
			w.terminate(p, 30*time.Second)
		}
	}
}

// ready reports the Node's Ready condition, which may lag behind the machine's state.
func (m *machine) ready() bool {
	return m.node != nil && m.node.Status.Conditions[0].Status == corev1.ConditionTrue
}

func (m *machine) tainted(effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(m.node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == effect })
}

func (m *machine) schedulable() bool {
	return m.ready() && !m.node.Spec.Unschedulable && !m.tainted(corev1.TaintEffectNoSchedule)
}

// available reports whether the machine is really up and its Node is schedulable.
func (m *machine) available() bool { return m.up && m.schedulable() }

// preferred picks among schedulable machines as the scheduler does.
func (w *world) preferred(candidates []*machine) *machine {
	if best := filter(candidates, func(m *machine) bool { return !m.tainted(corev1.TaintEffectPreferNoSchedule) }); len(best) > 0 {
		candidates = best
	}
	return pick(w, candidates...)
}
