package wait

import (
	"cmp"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
)

// This file has the remedies for waits that bring none, as the guarantee "Always explains" requires. There is
// deliberately no catch-all: a reason that is missing here gets an empty remedy, which the simulation reports.

// Queued reports whether a wait is for a person, for a set time, or for another part of a
// roll that has its own deadline. Such a wait never times out.
func Queued(why v1alpha1.Reason) bool {
	switch why {
	case reason.Held, reason.OtherDomainOffline, reason.ReplacementsFirst, reason.OnHold, reason.Soaking, reason.OutsideWindow,
		reason.Deregistering, reason.AwaitingTurn, reason.NodeNotReady, reason.Outage,
		reason.AwaitingCommand, reason.AwaitingRelease, reason.StorageWorsened:
		return true
	}
	return false
}

// NeedsProgress reports whether a wait is for the cloud, storage or Kubernetes to do
// something, and so can be held up by a failing call.
func NeedsProgress(why v1alpha1.Reason) bool { return whereToLook(why) != "" }

// DefaultRemedy is what a person can do about a wait that gives no remedy.
func DefaultRemedy(why v1alpha1.Reason) string {
	switch why {
	case reason.Soaking:
		return "Nothing to do: the roll goes on when the time is up."
	case reason.Held:
		return "Nothing to do for this node. The wait of its pool says what holds it."
	case reason.OnHold, reason.OtherDomainOffline, reason.AwaitingTurn, reason.ReplacementsFirst:
		return "Nothing to do here: it goes on when what comes first is done. `replank status` shows how that stands."
	}
	if advice := whereToLook(why); advice != "" {
		return "Nothing to do yet. If this lasts, " + advice + "."
	}
	return ""
}

// RemedyOnceFailed is what a person can do when the wait has become a failure.
func (w *Wait) RemedyOnceFailed() string {
	if advice := whereToLook(w.Reason); advice != "" {
		return cmp.Or(w.Remedy, "Allow more time with --step-timeout, or "+advice+".")
	}
	return w.Remedy
}

// whereToLook has the advice for waits that end by themselves unless something is wrong.
func whereToLook(why v1alpha1.Reason) string {
	switch why {
	case reason.ReadingCloud, reason.CloudUnreadable, reason.SettlingIntent:
		return "check that replank reaches the cloud's API, with `replank inventory`"
	case reason.CloudBusy:
		return "look at the pool's running operations in the cloud's console"
	case reason.Resizing, reason.ChangingSetting, reason.ChangingGoal:
		return "look in the pool's activity log in the cloud for the change, and for whatever takes it back"
	case reason.AwaitingMachine, reason.AwaitingCapacity, reason.AwaitingSurplus, reason.CreatingPool:
		return "look in the pool's activity log in the cloud for a quota, a lack of capacity or machines that fail to start"
	case reason.MachineStarting, reason.MachineUnknown:
		return "look at the machine in the cloud's console"
	case reason.MachineDeleting, reason.DeletionRefused, reason.DeletingPool:
		return "look in the cloud's console for a deletion that is stuck, or for a protection against it"
	case reason.Settling:
		return "find out with `kubectl describe node` why the successor does not stay healthy"
	case reason.Cordoning, reason.Uncordoning, reason.Unmarking:
		return "look for a webhook or a controller that takes back changes to Nodes"
	case reason.RemovingNode:
		return "look for a finalizer on the Node"
	case reason.DeletingClaim:
		return "look with `kubectl describe pvc` for a pod or a finalizer that holds the PersistentVolumeClaim"
	case reason.Draining, reason.PodReturns:
		return "look for a pod that tolerates the node's taints and returns to it"
	case reason.RemovingPod:
		return "look for a finalizer on the pod, or a kubelet that cannot stop it"
	case reason.ActionRunning:
		return "look at the output of the node's pod or command"
	case reason.RemovingJob:
		return "look for a finalizer on the Job"
	case reason.AskingKubeVirt:
		return "check that KubeVirt's webhooks answer"
	case reason.Probing:
		return "look at the events of the probe's Job and PersistentVolumeClaim"
	case reason.ScalingUp, reason.ScalingBack:
		return "look at the Deployment's events, and for whatever else sets its replicas"
	case reason.WorkloadRecovering:
		return "find out with `kubectl describe pod` why the workload's pods are not Ready"
	case reason.ReadingStorage, reason.StorageUnreadable:
		return "check that the storage system's pods run, and that its API answers"
	case reason.CopyingData, reason.VolumeDegraded, reason.SpreadingCopies:
		return "ask the storage system why its rebuild makes no progress"
	case reason.LeavingStorage, reason.RestoringStorage, reason.HoldingOffRebuilds:
		return "look at the node's state in the storage system, and at the log of its operator"
	}
	return ""
}
