package preflight

import (
	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/remedy"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// PodsAdmitted objects to draining a node while the pod that would reboot it, or run its job, is refused.
func PodsAdmitted(snap *snapshot.Snapshot, roll *v1alpha1.NodeRoll) *wait.Wait {
	err := snap.PodsRefused[roll.UID]
	if err == nil {
		return nil
	}
	return wait.For(reason.PodsRefused, "%v", err).Advise("%s", remedy.AllowNodePods(roll.Spec.InPlace.Namespace))
}
