package longhorn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replank/replank/internal/storage"
)

// A volumeState is a volume with its engine and its scheduled replicas.
type volumeState struct {
	volume
	cluster  *cluster
	engine   engine
	replicas []*replica
	mark     volumeMark
	tickets  map[string]ticket
	// staleness is the volume's staleReplicaTimeout.
	staleness *timer
	// unused means detached and wanted by no pod. It is computed only if all replicas are on one node.
	unused bool
	// unusedByPods is computed only for a dump that has no tickets.
	unusedByPods bool
}

// replicated is false for a layout, such as erasure coding, whose redundancy is not a count of replicas.
func (v *volumeState) replicated() bool {
	return v.Spec.DataLayout.Type == "" || v.Spec.DataLayout.Type == "replicated"
}

// immovable reports whether the volume has a single replica that Longhorn never moves.
func (v *volumeState) immovable() bool { return v.whyImmovable() != "" }

func (v *volumeState) whyImmovable() string {
	switch {
	case v.Spec.DataLocality == "strict-local":
		return "strict-local"
	// Longhorn rebuilds only the linked clones that were made by 1.12.1 or later.
	case v.Spec.CloneMode == "linked-clone" && !slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.Spec.CloneSource != "" }):
		return "a linked clone"
	default:
		return ""
	}
}

// unreadable reports whether no replica is left to rebuild from.
func (v *volumeState) unreadable() bool {
	return v.Status.Robustness == "faulted" || (v.Status.State == detached && v.healthyElsewhere("") == 0)
}

// neverWritten reports whether the volume was never attached, and so holds no data. Such a volume's
// replicas do not become healthy until its first use.
func (v *volumeState) neverWritten() bool {
	isNew := v.Status.State == "" || v.Status.State == "creating"
	// A volume without replicas may have been read incompletely, unless it could not be scheduled.
	idle := v.Status.State == detached && (len(v.replicas) > 0 || v.Status.Conditions.get("Scheduled").Status == "False")
	if v.Status.ActualSize > 0 || v.Status.Robustness == "faulted" || (!isNew && !idle) {
		return false
	}
	return !slices.ContainsFunc(v.replicas, func(r *replica) bool {
		return r.Spec.HealthyAt != "" || r.Spec.LastHealthyAt != "" || r.Spec.FailedAt != ""
	})
}

func (v *volumeState) healthy(r *replica) bool {
	if r.Spec.HealthyAt == "" || r.Spec.FailedAt != "" || !r.Spec.Active || r.DeletionTimestamp != nil {
		return false
	}
	if !v.cluster.reachable(r) || v.Status.Robustness == "faulted" {
		return false
	}
	switch v.Status.State {
	case attached:
		// The status of an engine on a dead node may be stale.
		return v.engine.Status.Modes[r.Name] == "RW" && !v.attachedToDeadNode()
	case detached, "attaching", "detaching":
		return true
	default:
		return false
	}
}

// healthyElsewhere counts the healthy replicas that are not on the named node. With "" it counts all.
func (v *volumeState) healthyElsewhere(name string) int {
	n := 0
	for _, r := range v.replicas {
		if r.Spec.Node != name && v.healthy(r) {
			n++
		}
	}
	return n
}

// fullyReplicatedWithout reports whether the volume has all its replicas, not counting those on a node.
func (v *volumeState) fullyReplicatedWithout(name string) bool {
	return v.neverWritten() || v.healthyElsewhere(name) >= v.Spec.Replicas
}

func (v *volumeState) on(name string) []*replica {
	return slices.DeleteFunc(slices.Clone(v.replicas), func(r *replica) bool { return r.Spec.Node != name })
}

func (v *volumeState) attachedToDeadNode() bool {
	return v.Status.State != detached && v.Status.Node != "" && !v.cluster.up(v.Status.Node)
}

func (v *volumeState) rebuildsOffline() bool {
	own := v.Spec.OfflineRebuilding
	return own == enabled || (own != disabled && v.cluster.settings.is("offline-replica-rebuilding", v.Spec.DataEngine, "true"))
}

// needsRebuilding reports whether the volume has lost a replica with a node, and offline rebuilding still
// has to be enabled for that node. Longhorn otherwise rebuilds only attached volumes. If the driver has
// enabled it for another node, this node must join the mark, so that it stays enabled.
func (v *volumeState) needsRebuilding(name string) bool {
	if v.mark.Machines[name] != "" || v.fullyReplicatedWithout(name) || v.healthyElsewhere(name) == 0 || len(v.on(name)) == 0 {
		return false
	}
	return len(v.mark.Machines) > 0 || (v.Status.State == detached && !v.rebuildsOffline())
}

// workLeft measures the work of replacing the replicas on a node: workPerCopy for each, less the progress
// of any running rebuild. It is at least 1 while a replica remains to be replaced.
func (v *volumeState) workLeft(name string) int64 {
	if v.immovable() {
		return 0
	}
	var left int64
	for _, r := range v.on(name) {
		// Longhorn does not evict a replica that has failed or is unreachable. Such a replica stops
		// counting as soon as the volume is fully replicated without it.
		if (r.Spec.FailedAt == "" && v.cluster.reachable(r)) || !v.fullyReplicatedWithout(name) {
			left += workPerCopy
		}
	}
	if left == 0 {
		return 0
	}
	for _, rebuild := range v.engine.Status.Rebuilds {
		if rebuild.Running {
			left -= rebuild.Progress
		}
	}
	return max(left, 1)
}

func (v *volumeState) describe() string {
	if k := v.Status.Kubernetes; k.Claim != "" && k.ClaimGoneAt == "" {
		return fmt.Sprintf("volume %s/%s", k.Namespace, k.Claim)
	}
	return "volume " + v.Name
}

func (v *volumeState) report() storage.Volume {
	out := storage.Volume{
		Name: v.describe(), Want: v.Spec.Replicas, Quorum: 1, Stuck: v.stuck(),
		Size: v.Spec.Size, Used: v.Status.ActualSize, Class: v.class().String(),
		Local: v.Spec.DataLocality == "strict-local", Unused: v.unused,
	}
	own := v.Spec.ZoneSoftAntiAffinity
	out.OnePerDomain = own == disabled || (own != enabled && v.cluster.settings.is("replica-zone-soft-anti-affinity", v.Spec.DataEngine, "false"))
	fate := storage.Moved
	if v.immovable() {
		fate = storage.Stranded
	}
	for _, r := range v.replicas {
		// An inactive replica shares its data with an active one, so it is not a separate copy.
		if r.Spec.Active {
			out.Copies = append(out.Copies, storage.Copy{Node: r.Spec.Node, Healthy: v.healthy(r), Fate: fate, DrainBlocker: v.drainBlocker(r)})
		}
	}
	return out
}

// stuck says why Longhorn will not restore the volume's redundancy by itself, or returns "".
func (v *volumeState) stuck() string {
	c := v.cluster
	onDeadNode := func(r *replica) bool { return !c.up(r.Spec.Node) }
	onLostDisk := func(r *replica) bool { return r.Spec.FailedAt == "" && !onDeadNode(r) && !c.reachable(r) }
	scheduled := v.Status.Conditions.get("Scheduled")
	switch {
	case v.attachedToDeadNode():
		return fmt.Sprintf("it is still attached to %[1]s, which is down, and Longhorn rebuilds nothing until it is detached. "+
			"Make sure that the machine is off, then run: kubectl taint node %[1]s node.kubernetes.io/out-of-service=nodeshutdown:NoExecute", v.Status.Node)
	case v.fullyReplicatedWithout(""):
		return ""
	case v.unreadable():
		return "it has no healthy replica to rebuild from. Bring a replica's node back, or salvage, restore or delete the volume in Longhorn."
	case c.rebuildingDisabled():
		return "Longhorn's setting " + rebuildLimit + " is 0, so it rebuilds nothing. Raise it."
	case v.Status.State == detached && len(v.mark.Machines) > 0 && v.Spec.OfflineRebuilding != enabled:
		return "it is detached, and offline rebuilding was switched off again or needs a newer Longhorn. Attach the volume until it is healthy."
	case c.replenishment != nil && c.replenishment.original() != c.replenishment.value &&
		slices.ContainsFunc(v.replicas, func(r *replica) bool { return onDeadNode(r) && c.held[r.Spec.Node] == "" }):
		return fmt.Sprintf("Longhorn's setting %s is raised while %s is stopped, so it waits for the node that is down too. Bring either back, or lower the setting.",
			replenishmentWait, strings.Join(slices.Sorted(maps.Keys(c.held)), ", "))
	case slices.ContainsFunc(v.replicas, onDeadNode):
		// Replacing the dead node adds capacity, and evacuate then asks for the rebuild.
		return ""
	case v.Status.State == detached && slices.ContainsFunc(v.replicas, onLostDisk):
		return "it is detached, so Longhorn has not noticed that a replica's disk is out of service. Attach the volume until it is healthy."
	case v.Status.State == detached && !v.rebuildsOffline():
		return fmt.Sprintf("it is detached, and offline rebuilding is off. Attach it until it is healthy, or set spec.offlineRebuilding to enabled on volumes.longhorn.io %s/%s.", c.namespace, v.Name)
	case scheduled.Status == "False":
		return fmt.Sprintf("Longhorn has no place for another replica (%s: %s). Add a node or a disk, or lower the number of replicas.", scheduled.Reason, scheduled.Message)
	default:
		return ""
	}
}
