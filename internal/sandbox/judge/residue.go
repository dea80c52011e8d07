package judge

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
)

// The labels and taints that a WorkerPool declares are not residue. Its controller writes as the field
// manager poolManager, and lists its taints in the annotation poolKeys.
const (
	poolManager = "replank-worker-pool"
	poolKeys    = "replank.dev/pool-keys"
)

// A new node that runs a portable OSD has to keep that OSD's rack, whoever labelled it.
const rackLabel = "topology.rook.io/rack"

// Cluster API itself puts this taint on the nodes of outdated MachineSets, and takes it off.
const outdatedRevisionTaint = "node.cluster.x-k8s.io/outdated-revision"

// nodeResidue compares each node's foreign marks with those that it started with, and looks for pods that
// were run to act on it. A held node is meant to be cordoned and marked.
func (j *Judge) nodeResidue(held map[string]bool) tally {
	var t tally
	for uid, node := range j.nodes {
		if m, ok := j.machineOf(node); !ok || m.Leaving() || held[node.Name] {
			continue
		}
		t.count++
		was, is := j.record.marks[uid], j.foreignMarks(node)
		for _, mark := range is {
			if !slices.Contains(was, mark) {
				t.violate("node %s was left with %s", node.Name, mark)
			}
		}
		for _, mark := range was {
			if !slices.Contains(is, mark) {
				t.violate("node %s lost %s, which was someone else's", node.Name, mark)
			}
		}
	}
	for uid, pod := range j.pods {
		if kubelet.ActsOnHost(pod) && pod.DeletionTimestamp == nil && !j.record.hostPods[uid] && !held[pod.Spec.NodeName] {
			t.violate("node %s was left with the pod %s", pod.Spec.NodeName, podName(pod))
		}
	}
	slices.Sort(t.violations)
	return t
}

// foreignMarks names what is on a node that neither Kubernetes, the cloud nor
// the storage model put there.
func (j *Judge) foreignMarks(node *corev1.Node) []string {
	var marks []string
	if node.Spec.Unschedulable {
		marks = append(marks, "a cordon")
	}
	m, _ := j.machineOf(node)
	// If the annotation fails to decode, no taint counts as declared.
	var declared struct {
		Taints map[string]json.RawMessage `json:"taints"`
	}
	_ = json.Unmarshal([]byte(node.Annotations[poolKeys]), &declared)
	for _, taint := range foreignTaints(node, m) {
		if declared.Taints[taint.Key+":"+string(taint.Effect)] == nil {
			marks = append(marks, "the taint "+taint.ToString())
		}
	}
	native := j.nativeFields(node)
	for key, value := range node.Labels {
		if native.Labels["f:"+key] == nil && (key != rackLabel || m.Seeded || !j.runsOSDOfRack(node.Name, value)) {
			marks = append(marks, "the label "+key+"="+value)
		}
	}
	for key, value := range node.Annotations {
		if native.Annotations["f:"+key] == nil && !guardsOwn(node, key) {
			marks = append(marks, "the annotation "+key+"="+value)
		}
	}
	return marks
}

func (j *Judge) runsOSDOfRack(node, rack string) bool {
	for _, pod := range j.pods {
		if pod.Spec.NodeName == node && pod.Labels["app"] == "rook-ceph-osd" && pod.Labels["topology-location-rack"] == rack {
			return true
		}
	}
	return false
}

func foreignTaints(node *corev1.Node, m fleet.Machine) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable || t.Key == corev1.TaintNodeUnschedulable ||
			t.Key == outdatedRevisionTaint || slices.Contains(m.Taints, fleet.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
	})
}

// metadataFields is part of a managedFields entry.
type metadataFields struct {
	Labels      map[string]json.RawMessage `json:"f:labels"`
	Annotations map[string]json.RawMessage `json:"f:annotations"`
}

func (j *Judge) nativeFields(node *corev1.Node) metadataFields {
	var fields struct {
		Metadata metadataFields `json:"f:metadata"`
	}
	for _, entry := range node.ManagedFields {
		if entry.FieldsV1 != nil && (entry.Manager == poolManager || slices.Contains(j.Managers, entry.Manager)) {
			// Decoding adds to the maps. An entry that fails to decode adds nothing, so its fields count as
			// residue.
			_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields)
		}
	}
	return fields.Metadata
}

// sizeResidue compares each pool's machines with its start, zone by zone. The
// roller need not make up for a machine that a fault deleted.
func (j *Judge) sizeResidue(events []fleet.Event) tally {
	r := j.record
	type counts struct{ was, is, deletedByFault int }
	zones := map[string]*counts{}
	zoneOf := func(m fleet.Machine) *counts {
		name := "pool " + r.poolOf(m) + " in zone " + m.Zone
		if zones[name] == nil {
			zones[name] = &counts{}
		}
		return zones[name]
	}
	for _, m := range r.machines {
		zoneOf(m).was++
	}
	for _, m := range slices.DeleteFunc(j.Fleet.Machines(), fleet.Machine.Leaving) {
		zoneOf(m).is++
	}
	for _, e := range events {
		if e.Kind == fleet.DeleteRequested && e.Machine.DeletedByFault {
			zoneOf(e.Machine).deletedByFault++
		}
	}
	t := tally{count: len(zones)}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		if z := zones[name]; z.is > z.was || z.is < z.was-z.deletedByFault {
			t.violate("%s has %d machines, and started with %d", name, z.is, z.was)
		}
	}
	return t
}
