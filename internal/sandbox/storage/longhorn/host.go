package longhorn

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
)

const (
	managerApp = "longhorn-manager"
	dataPath   = "/var/lib/longhorn/"
	diskSize   = 200 << 30
	// replicaTimeout is how long an engine waits for a silent replica.
	replicaTimeout = 8 * time.Second
)

// These are Longhorn's reasons why a node is not Ready.
const (
	nodeGone       = "KubernetesNodeGone"
	nodeNotReady   = "KubernetesNodeNotReady"
	managerMissing = "ManagerPodMissing"
	managerDown    = "ManagerPodDown"
)

// A host is a Longhorn node, with the real state of its machine.
type host struct {
	Node
	stored  *Node // nil until it is created
	machine fleet.Machine
	pod     *corev1.Pod // the instance manager's
	disks   []*disk

	whyNotReady string
	// managed means that Longhorn's manager really runs on the node.
	managed  bool
	cordoned bool
	// serves means that replicas and engines really run on the node. reportedRunning means that Longhorn
	// thinks so, which stays true for a while after the machine stops.
	serves, reportedRunning bool

	// These are updated during the pass.
	rebuilds, engines int
	replicas          []*replica
}

type disk struct {
	DiskSpec
	name, uuid string
	// stale disks were on an earlier machine that had the node's name.
	stale, full     bool
	scheduled, used int64
}

func newNode(name string) Node {
	return Node{ObjectMeta: named(name), Spec: NodeSpec{
		Name: name, AllowScheduling: true,
		Disks: map[string]DiskSpec{"default-disk": {
			Path: dataPath, DiskType: "filesystem", AllowScheduling: true, StorageReserved: diskSize * 30 / 100,
		}},
	}}
}

func (w *world) newHost(stored *Node, node Node, machine fleet.Machine, manager *corev1.Pod) *host {
	h := &host{Node: node, stored: stored, machine: machine, pod: w.pods.Get(namespace, instanceManagerName(node.Name))}
	kube := w.kubeNodes.Get("", node.Name)
	h.whyNotReady = whyNotReady(kube, manager)
	if kube != nil {
		h.cordoned, h.Status.Zone = kube.Spec.Unschedulable, kube.Labels[corev1.LabelTopologyZone]
	}
	h.reportedRunning = podReady(h.pod) && !h.down()
	h.serves = h.reportedRunning && kubelet.PodRuns(h.pod, machine)
	h.managed = h.whyNotReady == "" && kubelet.PodRuns(manager, machine)
	if h.reportedRunning && !h.serves {
		if _, ok := w.silentSince[machine.Serial]; !ok {
			w.silentSince[machine.Serial] = w.now
		}
		h.reportedRunning = !w.due(w.silentSince[machine.Serial].Add(w.config.Scaled(replicaTimeout)))
	} else {
		delete(w.silentSince, machine.Serial)
	}

	_, full := w.fullDisks.Load(machine.Serial)
	for _, name := range slices.Sorted(maps.Keys(node.Spec.Disks)) {
		d := &disk{DiskSpec: node.Spec.Disks[name], name: name, full: full}
		d.uuid = diskUUID(machine, d.Path)
		if known := node.Status.DiskStatus[name].DiskUUID; known != "" {
			d.uuid, d.stale = known, known != d.uuid
		}
		h.disks = append(h.disks, d)
	}
	return h
}

func diskUUID(machine fleet.Machine, path string) string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", crc32.ChecksumIEEE([]byte(path)), machine.Serial)
}

func whyNotReady(kube *corev1.Node, manager *corev1.Pod) string {
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	switch {
	case kube == nil:
		return nodeGone
	case !slices.ContainsFunc(kube.Status.Conditions, ready):
		return nodeNotReady
	case manager == nil:
		return managerMissing
	case !podReady(manager):
		return managerDown
	}
	return ""
}

func podReady(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (h *host) down() bool { return h.whyNotReady == nodeGone || h.whyNotReady == nodeNotReady }

// diskByUUID returns the disk with a UUID, or a stale disk if there is none.
func (h *host) diskByUUID(uuid string) *disk {
	if i := slices.IndexFunc(h.disks, func(d *disk) bool { return d.uuid == uuid }); i >= 0 {
		return h.disks[i]
	}
	return &disk{stale: true}
}

func (d *disk) available() int64 {
	if d.full {
		return 0
	}
	return diskSize - d.used
}

// deletable is the rule of Longhorn's webhook, for a node whose Kubernetes Node is gone.
func (h *host) deletable() bool {
	return h.whyNotReady == nodeGone && !h.Spec.AllowScheduling && h.engines == 0 &&
		!slices.ContainsFunc(h.replicas, func(r *replica) bool { return !r.removed })
}

func (w *world) saveHost(ctx context.Context, h *host) error {
	before := h.Status
	h.Status = w.nodeStatus(h)
	if err := save(ctx, w.nodes, h.stored, &h.Node); err != nil {
		return err
	}
	// The admission policy checks the stored status, so delete only after an earlier pass has stored it.
	if h.deletable() && slices.ContainsFunc(before.Conditions, func(c Condition) bool { return c.Reason == nodeGone }) {
		return w.nodes.Delete(ctx, h.stored)
	}
	return w.saveInstanceManager(ctx, h)
}

func (w *world) nodeStatus(h *host) NodeStatus {
	whyNotSchedulable := ""
	if w.closedByCordon(h) {
		whyNotSchedulable = "KubernetesNodeCordoned"
	}
	status := NodeStatus{
		Zone: h.Status.Zone,
		Conditions: []Condition{
			condition(h.Status.Conditions, "Ready", h.whyNotReady, w.now),
			condition(h.Status.Conditions, "Schedulable", whyNotSchedulable, w.now),
		},
		DiskStatus: map[string]DiskStatus{},
		AutoEvicting: slices.ContainsFunc(h.replicas, func(r *replica) bool {
			return !r.removed && r.Spec.EvictionRequested && !r.evictionRequestedByUser()
		}),
	}
	for _, d := range h.disks {
		status.DiskStatus[d.name] = w.diskStatus(h, d)
	}
	return status
}

func (w *world) diskStatus(h *host, d *disk) DiskStatus {
	status := DiskStatus{
		DiskUUID: d.uuid, DiskType: "filesystem",
		ScheduledReplica: map[string]int64{}, ScheduledBackingImage: map[string]int64{},
		StorageMaximum: diskSize, StorageAvailable: d.available(), StorageScheduled: d.scheduled,
	}
	for _, r := range h.replicas {
		if r.disk == d && !r.removed {
			status.ScheduledReplica[r.Name] = r.Spec.VolumeSize
		}
	}
	var whyNotReady, whyNotSchedulable string
	switch {
	case h.whyNotReady != "":
		whyNotReady, whyNotSchedulable = "NodeNotReady", "DiskNotReady"
	case d.stale:
		whyNotReady, whyNotSchedulable = "DiskFilesystemChanged", "DiskNotReady"
		status.StorageMaximum, status.StorageAvailable = 0, 0
	case !w.fits(d, 0):
		whyNotSchedulable = "DiskPressure"
	}
	before := h.Status.DiskStatus[d.name].Conditions
	status.Conditions = []Condition{
		condition(before, "Ready", whyNotReady, w.now),
		condition(before, "Schedulable", whyNotSchedulable, w.now),
	}
	return status
}
