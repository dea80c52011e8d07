package v1alpha1

// A Reason is a stable CamelCase word for programs to match on. Control flow
// compares reasons, and never reads a message.
//
// This file declares the reasons that more than one layer matches on. The others
// are declared in the package that produces them.
type Reason string

// Reasons for which a roll or a WorkerPool waits before it changes a node.
const (
	// ReasonOutsideWindow means that no maintenance window is open.
	ReasonOutsideWindow Reason = "OutsideWindow"
	// ReasonAwaitingTurn means that other work goes first: another pool, an urgent
	// roll of the same pool, or another node that holds a check's lock.
	ReasonAwaitingTurn Reason = "AwaitingTurn"
	// ReasonReadingCloud means that a recent enough read of the pool from the cloud
	// has not arrived yet.
	ReasonReadingCloud Reason = "ReadingCloud"
	// ReasonCloudUnreadable means that reading the pool from the cloud failed.
	ReasonCloudUnreadable Reason = "CloudUnreadable"
	// ReasonSoaking means that the roll waits for policy.soak to pass.
	ReasonSoaking Reason = "Soaking"
	// ReasonHeld means that a node waits because its whole roll or pool does, for
	// example because the roll is paused or halted.
	ReasonHeld Reason = "Held"
)

// Reasons for which a replacement waits for a machine to come or go.
const (
	// ReasonAwaitingMachine means that the cloud does not list a new machine yet.
	ReasonAwaitingMachine Reason = "AwaitingMachine"
	// ReasonSuccessorMissing means that the cloud no longer lists the new machine.
	ReasonSuccessorMissing Reason = "SuccessorMissing"
	// ReasonSuccessorFailed means that the cloud could not create the new machine.
	ReasonSuccessorFailed Reason = "SuccessorFailed"
	// ReasonSuccessorOutdated means that the new machine does not meet the goal either.
	ReasonSuccessorOutdated Reason = "SuccessorOutdated"
	// ReasonSuccessorJoining means that the new machine has no Node yet, or that its
	// Node is not Ready or still has a startup taint.
	ReasonSuccessorJoining Reason = "SuccessorJoining"
	// ReasonSuccessorCordoned means that the new Node is cordoned, or that an
	// autoscaler is removing it.
	ReasonSuccessorCordoned Reason = "SuccessorCordoned"
	// ReasonSuccessorUnhealthy means that the cloud reports the new machine as unhealthy.
	ReasonSuccessorUnhealthy Reason = "SuccessorUnhealthy"
	// ReasonDaemonSetStarting means that a DaemonSet's pod on the new Node is not Ready.
	ReasonDaemonSetStarting Reason = "DaemonSetStarting"
	// ReasonSettling means that the new Node must stay healthy for policy.settle.
	ReasonSettling Reason = "Settling"
	// ReasonMachineDeleting means that the old machine is being deleted.
	ReasonMachineDeleting Reason = "MachineDeleting"
	// ReasonDeletionRefused means that a request to delete the old machine had no effect.
	ReasonDeletionRefused Reason = "DeletionRefused"
	// ReasonRemovingNode means that the old machine's Node object is being deleted.
	ReasonRemovingNode Reason = "RemovingNode"
)

// Reasons for which a replacement waits for storage.
const (
	// ReasonReadingStorage means that a recent enough status of a storage system has
	// not arrived yet.
	ReasonReadingStorage Reason = "ReadingStorage"
	// ReasonStorageUnreadable means that a storage system's status cannot be read.
	ReasonStorageUnreadable Reason = "StorageUnreadable"
	// ReasonStorageUnhealthy means that a storage system reports a health problem.
	ReasonStorageUnhealthy Reason = "StorageUnhealthy"
	// ReasonStorageRefuses means that a storage system does not allow the node to go.
	ReasonStorageRefuses Reason = "StorageRefuses"
	// ReasonStorageUnjudged means that the node belongs to a storage system that
	// replank recognizes but cannot ask.
	ReasonStorageUnjudged Reason = "StorageUnjudged"
	// ReasonStorageJoining means that the new Node is not in service in a storage system yet.
	ReasonStorageJoining Reason = "StorageJoining"
	// ReasonStoppingStorage means that a storage system is being stopped on the drained node.
	ReasonStoppingStorage Reason = "StoppingStorage"
	// ReasonLeavingStorage means that the old node is being removed from a storage system.
	ReasonLeavingStorage Reason = "LeavingStorage"
	// ReasonRestoringStorage means that the roll's changes to a storage system are being undone.
	ReasonRestoringStorage Reason = "RestoringStorage"
	// ReasonCopyingData means that a storage system is moving data off the node.
	ReasonCopyingData Reason = "CopyingData"
	// ReasonNoRoomForCopies means that no other node can take a replica that is on the node.
	ReasonNoRoomForCopies Reason = "NoRoomForCopies"
	// ReasonOtherDomainOffline means that replicas are offline in another failure domain.
	ReasonOtherDomainOffline Reason = "OtherDomainOffline"
	// ReasonQuorumAtRisk means that a quorum would be lost without the node.
	ReasonQuorumAtRisk Reason = "QuorumAtRisk"
	// ReasonSoleCopy means that the node holds the only replica of a volume.
	ReasonSoleCopy Reason = "SoleCopy"
	// ReasonVolumeDegraded means that a volume has fewer healthy replicas than it needs.
	ReasonVolumeDegraded Reason = "VolumeDegraded"
	// ReasonVolumeUnreadable means that no replica of a volume is known to be healthy.
	ReasonVolumeUnreadable Reason = "VolumeUnreadable"
	// ReasonVolumeAttached means that a volume is still attached to the drained node.
	ReasonVolumeAttached Reason = "VolumeAttached"
)

// Reasons for which a node that is stopped in place waits.
const (
	// ReasonAwaitingCommand means that no `replank maintain --exec` has taken the node's action.
	ReasonAwaitingCommand Reason = "AwaitingCommand"
	// ReasonActionRunning means that the node's pod or command has not ended.
	ReasonActionRunning Reason = "ActionRunning"
	// ReasonActionFailed means that the pod or the command failed, or that its result is unknown.
	ReasonActionFailed Reason = "ActionFailed"
	// ReasonAwaitingProof means that the node does not show a new boot ID or the expected version yet.
	ReasonAwaitingProof Reason = "AwaitingProof"
	// ReasonNodeAway means that the node is not Ready.
	ReasonNodeAway Reason = "NodeAway"
	// ReasonAwaitingRelease means that the node is held, and safe to touch.
	ReasonAwaitingRelease Reason = "AwaitingRelease"
	// ReasonStorageWorsened means that a held node is no longer safe to touch.
	ReasonStorageWorsened Reason = "StorageWorsened"
	// ReasonQuorumUnknown means that the node is in the control plane, and that etcd's health cannot be read.
	ReasonQuorumUnknown Reason = "QuorumUnknown"
)

// Reasons for which a roll cannot start.
const (
	// ReasonRollInProgress means that another unfinished roll has the pool.
	ReasonRollInProgress Reason = "RollInProgress"
	// ReasonSurgeForbidden means that the roll needs an extra machine, which its
	// policy does not allow.
	ReasonSurgeForbidden Reason = "SurgeForbidden"
)

// Reasons in a WorkerPool's status.
const (
	// ReasonRollPaused means that the WorkerPool's roll is paused.
	ReasonRollPaused Reason = "RollPaused"
	// ReasonResumingRoll means that the controller is resuming the WorkerPool's halted roll.
	ReasonResumingRoll Reason = "ResumingRoll"
	// ReasonNodePatchFailed means that the declared labels or taints could not be
	// written to a Node.
	ReasonNodePatchFailed Reason = "NodePatchFailed"
)

// Reasons for which the API server does not store a roll's progress. If the roll's
// status cannot be written either, an Event on the NodeRoll has the reason.
const (
	// ReasonWriteRejected means that the write was refused, which halts or blocks the roll.
	ReasonWriteRejected Reason = "WriteRejected"
	// ReasonWriteFailing means that the write may succeed later, for example when an
	// admission webhook is back.
	ReasonWriteFailing Reason = "WriteFailing"
)
