package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ZFSHeartbeat is how often an agent writes a status that has not changed.
	ZFSHeartbeat = time.Minute
	// ZFSStaleAfter is the age from which a status counts as unknown.
	ZFSStaleAfter = 3 * ZFSHeartbeat
)

// The conditions of a ZFSPool. All but Ready are absent or False when all is well.
const (
	// ZFSReady means that the pool is imported and has its volumes.
	ZFSReady = "Ready"
	// ZFSStalled means that the pool will not turn Ready until a person acts.
	ZFSStalled = "Stalled"
	// ZFSPoolLost means that the pool once existed, and that too few of its disks
	// are left to import it.
	ZFSPoolLost = "PoolLost"
	// ZFSDiskUnavailable names the disks that are faulted, offline or missing.
	ZFSDiskUnavailable = "DiskUnavailable"
	// ZFSVolumesMissing names the volumes that an import did not find.
	ZFSVolumesMissing = "VolumesMissing"
	// ZFSSpaceLow means that the pool is near its threshold, or past it.
	ZFSSpaceLow = "SpaceLow"
	// ZFSLayoutPending means that an expansion or a replacement is not done.
	ZFSLayoutPending = "LayoutPending"
	// ZFSUpkeepFailed lists each maintenance task on the pool that failed, with its error.
	ZFSUpkeepFailed = "UpkeepFailed"
	// ZFSDeletionFailed says why a pool that is being deleted is still there.
	ZFSDeletionFailed = "DeletionFailed"
	// ZFSPaused means that reconciling is off.
	ZFSPaused = "Paused"
)

// ZFSPhase is the lifecycle state of a pool. A phase that names an action is stored before that action
// starts.
//
// +kubebuilder:validation:Enum=Pending;Creating;Importing;Imported;Exported;Lost;Destroying
type ZFSPhase string

const (
	// ZFSPending means that no disk has been touched.
	ZFSPending ZFSPhase = "Pending"
	// ZFSCreating means that the disks were blank, and may now hold the pool.
	ZFSCreating ZFSPhase = "Creating"
	// ZFSImporting means that the node may have imported the pool.
	ZFSImporting ZFSPhase = "Importing"
	// ZFSImported means that the pool is imported on the node.
	ZFSImported ZFSPhase = "Imported"
	// ZFSExported means that the pool is not imported anywhere, so that any node may import it.
	ZFSExported ZFSPhase = "Exported"
	// ZFSLost is the phase of a pool that has the condition PoolLost.
	ZFSLost ZFSPhase = "Lost"
	// ZFSDestroying means that the pool had no volumes, and may already have been destroyed.
	ZFSDestroying ZFSPhase = "Destroying"
)

// ZFSPoolStatus is the observed state of a ZFS pool.
type ZFSPoolStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration NonNegativeInt64 `json:"observedGeneration,omitempty"`
	// ObservedAt is when an agent last read the pool's state from ZFS. If that is more than three minutes
	// ago, the other fields count as unknown.
	// +optional
	ObservedAt *metav1.Time `json:"observedAt,omitempty"`
	// BootID is the node's boot id at that time. A status from an earlier boot does not show that the pool
	// is imported.
	// +optional
	BootID string `json:"bootID,omitempty"`
	// +optional
	Phase ZFSPhase `json:"phase,omitempty"`
	// GUID is the pool's identity. Once it is set, the pool is never created again.
	// +optional
	GUID string `json:"guid,omitempty"`

	// Node is the only node that may have the pool imported.
	// +optional
	Node string `json:"node,omitempty"`
	// Machine is the system UUID and the provider ID of the machine that imported the
	// pool. It is empty once the pool is exported.
	// +optional
	Machine string `json:"machine,omitempty"`

	// Health is the state that ZFS reports, such as ONLINE or DEGRADED, or else UNKNOWN.
	// +optional
	Health string `json:"health,omitempty"`
	// +optional
	Capacity *ZFSCapacity `json:"capacity,omitempty"`
	// ReadOnly means that the datasets were made read-only because of spec.readOnlyThreshold.
	// +optional
	ReadOnly bool `json:"readOnly"`
	// ReadOnlyAt holds the threshold and the pool's size at the time that ReadOnly was set.
	// +optional
	ReadOnlyAt *ZFSLimit `json:"readOnlyAt,omitempty"`
	// Devices are the pool's members, as ZFS names them.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Devices []ZFSDeviceStatus `json:"devices,omitempty"`
	// ResilverPercent is set while ZFS copies data to a new or returned disk.
	// +optional
	ResilverPercent *NonNegativeInt32 `json:"resilverPercent,omitempty"`

	// Volumes lists the pool's datasets and zvols, except the dataset that reserves space. The root
	// dataset is listed only if it holds data.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	Volumes []string `json:"volumes,omitempty"`
	// MissingVolumes lists the volumes that the pool used to have, and that an import did not find.
	// +kubebuilder:validation:MaxItems=100000
	// +optional
	MissingVolumes []string `json:"missingVolumes,omitempty"`

	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Stale reports whether the status counts as unknown.
func (s *ZFSPoolStatus) Stale(now time.Time) bool {
	return s.ObservedAt == nil || now.Sub(s.ObservedAt.Time) > ZFSStaleAfter
}

// ZFSCapacity is the space that is available to datasets, excluding parity.
type ZFSCapacity struct {
	// UsedBytes is the space in use.
	UsedBytes NonNegativeInt64 `json:"usedBytes"`
	// FreeBytes is the space that is still free.
	FreeBytes NonNegativeInt64 `json:"freeBytes"`
	// TotalBytes is the usable size of the pool.
	TotalBytes NonNegativeInt64 `json:"totalBytes"`
	// UsedPercent is UsedBytes as a percentage of TotalBytes.
	UsedPercent NonNegativeInt32 `json:"usedPercent"`
}

// ZFSLimit is a read-only threshold, and the pool size to which it applied.
type ZFSLimit struct {
	// Threshold is the value of spec.readOnlyThreshold.
	Threshold NonNegativeInt32 `json:"threshold"`
	// TotalBytes is the usable size of the pool.
	TotalBytes NonNegativeInt64 `json:"totalBytes"`
}

// ZFSDeviceStatus is one member of a pool.
type ZFSDeviceStatus struct {
	Path  string `json:"path"`
	State string `json:"state"`
}
