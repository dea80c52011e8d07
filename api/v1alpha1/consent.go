package v1alpha1

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Consent allows a roll to evict the pods of a workload, or of a whole namespace, despite the listed
// risks. It does not name pods, so it stays valid for later rolls.
type Consent struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Workload is KIND/NAME, such as Deployment/cart. A NAME of * is every
	// workload of that kind. The default is every workload in the namespace.
	// +kubebuilder:validation:MaxLength=320
	// +kubebuilder:validation:Pattern=`^[^/]+/[^/]+$`
	// +optional
	Workload string `json:"workload,omitempty"`
	// Accept lists the risks that are accepted.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=7
	// +listType=set
	Accept []Risk `json:"accept"`
	// Volumes limits DataLoss to the pod volumes with these names. The default is all volumes.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=set
	// +optional
	Volumes []string `json:"volumes,omitempty"`
}

// Equal reports whether two consents have the same fields, with their lists in the same order.
func (c Consent) Equal(other Consent) bool {
	return c.Namespace == other.Namespace && c.Workload == other.Workload &&
		slices.Equal(c.Accept, other.Accept) && slices.Equal(c.Volumes, other.Volumes)
}

// Risk is a possible harm of evicting a pod.
//
// +kubebuilder:validation:Enum=DataLoss;NoController;Disruption;JobFailure;ServedVolumeLoss;Pending;MovedByOperator
type Risk string

const (
	// RiskDataLoss is the loss of the pod's emptyDir, ephemeral and hostPath volumes.
	RiskDataLoss Risk = "DataLoss"
	// RiskNoController is the eviction of a pod that no controller will create again.
	RiskNoController Risk = "NoController"
	// RiskDisruption is the eviction of a pod that has a do-not-disrupt annotation.
	RiskDisruption Risk = "Disruption"
	// RiskJobFailure is the immediate eviction of a Job's pod, which makes the Job fail.
	RiskJobFailure Risk = "JobFailure"
	// RiskServedVolumeLoss is the loss of PersistentVolumes that the pod serves from its node's disk.
	RiskServedVolumeLoss Risk = "ServedVolumeLoss"
	// RiskPending is the eviction of a pod that may stay Pending. The roll continues although the workload
	// has fewer Ready pods than before.
	RiskPending Risk = "Pending"
	// RiskMovedByOperator starts a drain although the pod's PodDisruptionBudget
	// allows no eviction, because an operator moves the pod by itself. The
	// budget still holds.
	RiskMovedByOperator Risk = "MovedByOperator"
)

// Risks returns every Risk.
func Risks() []Risk {
	return []Risk{RiskDataLoss, RiskNoController, RiskDisruption, RiskJobFailure, RiskServedVolumeLoss, RiskPending, RiskMovedByOperator}
}

// AllowedPod records the workload and the risks that an entry of overrides.allowPods covered when the roll
// first saw it. The consent also covers pods that the same workload creates later.
type AllowedPod struct {
	// Pod is NAMESPACE/NAME.
	Pod   string           `json:"pod"`
	Since metav1.MicroTime `json:"since"`
	// Consent is omitted if evicting the pod has no risk.
	// +optional
	Consent *Consent `json:"consent,omitempty"`
}

// AcceptedLoss binds one entry of overrides.acceptDataLoss to a machine and a list of volumes. The entry
// never covers another machine or another volume.
type AcceptedLoss struct {
	// Entry is the entry of overrides.acceptDataLoss.
	// +kubebuilder:validation:MaxLength=1024
	Entry string `json:"entry"`
	// Machine is the cloud's ID of the machine. It is empty if the entry matched no machine that was to be
	// replaced. The entry then covers nothing.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Machine string `json:"machine,omitempty"`
	// Losses lists the volumes whose data may be lost, each as STORAGE: VOLUME.
	// +kubebuilder:validation:MaxItems=20000
	// +kubebuilder:validation:items:MaxLength=1024
	// +optional
	Losses []string `json:"losses,omitempty"`
}

// ExactLoss reports whether an entry of acceptDataLoss has the form NODE@CODE. Such an
// entry identifies one machine and its volumes by itself, and needs no AcceptedLoss.
func ExactLoss(entry string) bool { return strings.Contains(entry, "@") }

// BoundLoss returns the machine and the volumes to which the roll has bound an entry
// of acceptDataLoss, so that later rolls can keep the binding. If the roll had the
// entry and finished without binding it, the result covers nothing: what the user
// meant by the entry is no longer known.
func (r *NodeRoll) BoundLoss(entry string) (loss AcceptedLoss, bound bool) {
	if ExactLoss(entry) {
		return loss, false
	}
	for _, loss := range slices.Concat(r.Spec.AcceptedLosses, r.Status.AcceptedLosses) {
		if loss.Entry == entry {
			return loss, true
		}
	}
	return AcceptedLoss{Entry: entry}, r.Status.Phase.Finished() && slices.Contains(r.Spec.NodeConsents(), entry)
}
