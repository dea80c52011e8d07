package state

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"iter"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// IsRemoval reports whether the machine is removed without a successor. That is so in a
// shrink, and for a spare.
func IsRemoval(rep *v1alpha1.NodeReplacement) bool { return rep.Spec.Surplus }

// NodeName is the last name that the machine's Node was known by. It is empty if the
// machine was never seen with a Node.
func NodeName(rep *v1alpha1.NodeReplacement) string {
	if deletion := rep.Status.Deletion; deletion != nil {
		return cmp.Or(deletion.Node, rep.Spec.Node, rep.Status.Node)
	}
	return cmp.Or(rep.Spec.Node, rep.Status.Node)
}

// DisplayName is how messages name the machine: by its Node, or else by its id.
func DisplayName(rep *v1alpha1.NodeReplacement) string {
	return cmp.Or(NodeName(rep), rep.Spec.Machine)
}

// ProviderID is the machine's provider id. It is empty while the cloud has given none.
func ProviderID(rep *v1alpha1.NodeReplacement) string {
	return cmp.Or(rep.Spec.ProviderID, rep.Status.ProviderID)
}

// NamedIn reports whether a list from the user names the machine or its Node.
func NamedIn(list []string, rep *v1alpha1.NodeReplacement) bool {
	return slices.ContainsFunc(list, func(name string) bool {
		return name == rep.Spec.Machine || (name != "" && name == NodeName(rep))
	})
}

// Undoable reports whether the machine's deletion, or its stop in place, cannot have begun in this phase.
func Undoable(phase v1alpha1.ReplacementPhase) bool {
	switch phase {
	case v1alpha1.Pending, v1alpha1.Provisioning, v1alpha1.Copying, v1alpha1.Preparing, v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Verifying, v1alpha1.Drained:
		return true
	}
	return false
}

// Cordoned reports whether the node is kept cordoned in this phase.
func Cordoned(phase v1alpha1.ReplacementPhase) bool {
	switch phase {
	case v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Verifying, v1alpha1.Drained, v1alpha1.Deleting:
		return true
	}
	return HandedOver(phase)
}

// HandedOver reports whether a node of an in-place roll is in the hands of its action or its holder, and so
// may be powered off.
func HandedOver(phase v1alpha1.ReplacementPhase) bool {
	return phase == v1alpha1.Maintaining || phase == v1alpha1.Held
}

// Reached reports whether the replacement has entered a phase, and has not gone back to an earlier one.
func Reached(rep *v1alpha1.NodeReplacement, phase v1alpha1.ReplacementPhase) bool {
	return slices.ContainsFunc(rep.Status.Steps, func(s v1alpha1.Step) bool { return s.Phase == phase })
}

// NeedsAction reports whether a node still lacks what an in-place roll is to bring about. It does not if it
// has the expected version, or has rebooted since it asked for that.
func NeedsAction(spec *v1alpha1.NodeRollSpec, node *snapshot.Node) bool {
	if want := spec.InPlace.ExpectVersion; want != "" && node.Runs(want) {
		return spec.InPlace.ExpectsReboot() && slices.Contains(spec.Targets.Nodes, node.Name)
	}
	return spec.Targets.All || slices.Contains(spec.Targets.Nodes, node.Name) ||
		slices.Contains(spec.InPlace.Due, v1alpha1.DueNode{Node: node.Name, BootID: node.BootID})
}

// NeedsSuccessor reports whether the replacement has come far enough to need its new
// machine: from the start with surge, and otherwise once the old machine is gone.
func NeedsSuccessor(status *v1alpha1.NodeReplacementStatus) bool {
	if status.Method == v1alpha1.DeleteFirst {
		return status.Phase == v1alpha1.Cleaning || status.Phase == v1alpha1.Recovering
	}
	return status.Method == v1alpha1.Surge
}

// HoldsDomain reports whether the replacement holds the lock on a failure domain of any
// storage system.
func HoldsDomain(status *v1alpha1.NodeReplacementStatus) bool {
	return slices.ContainsFunc(status.Storage, func(s v1alpha1.StorageStatus) bool { return s.Offline != nil })
}

// WaitsFor reports whether a stored wait, which may be nil, has one of the reasons.
func WaitsFor(stored *v1alpha1.Wait, reasons ...v1alpha1.Reason) bool {
	return stored != nil && slices.Contains(reasons, stored.Reason)
}

// WaitsForOthers reports whether the replacement last waited for something that another
// replacement may hold: a failure domain, a turn, or room in the unavailability limit.
// The PodDisruptionBudget of storage's own pods counts too, since it may stay closed
// until another drained node is gone.
func WaitsForOthers(rep *v1alpha1.NodeReplacement) bool {
	stored := rep.Status.Wait
	return WaitsFor(stored, reason.OtherDomainOffline, reason.Unavailability, reason.AwaitingTurn, reason.OutsideWindow) ||
		(WaitsFor(stored, reason.BudgetClosed) && rep.Status.Phase == v1alpha1.Detaching)
}

// LastStepAt is the latest time at which any of the replacements entered a phase.
func LastStepAt(reps ...*v1alpha1.NodeReplacement) (at time.Time) {
	for _, rep := range reps {
		if steps := rep.Status.Steps; len(steps) > 0 {
			at = wait.Latest(at, &steps[len(steps)-1].At)
		}
	}
	return at
}

// NewReplacement returns the NodeReplacement of a machine. node is nil if it has no Node.
func (r *Roll) NewReplacement(pool string, m *provider.Machine, node *snapshot.Node, why string) *v1alpha1.NodeReplacement {
	rep := &v1alpha1.NodeReplacement{
		ObjectMeta: metav1.ObjectMeta{
			Name:            r.ReplacementName(pool, m.ID),
			Labels:          map[string]string{v1alpha1.RollLabel: r.Name},
			Finalizers:      []string{v1alpha1.RollFinalizer},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(r.NodeRoll, v1alpha1.GroupVersion().WithKind("NodeRoll"))},
		},
		Spec: v1alpha1.NodeReplacementSpec{
			Roll: r.Name, RollUID: r.UID, Pool: pool,
			Machine: m.ID, ProviderID: m.ProviderID, Zone: m.Zone, Version: m.Version, Why: why, Surplus: r.Kind == Shrink,
		},
		Status: v1alpha1.NodeReplacementStatus{Phase: v1alpha1.Pending},
	}
	if node != nil {
		rep.Spec.Node = node.Name
	}
	return rep
}

// ReplacementName is the same in every process, so a roll can never give one machine two
// NodeReplacements.
func (r *Roll) ReplacementName(pool, machine string) string {
	return r.Name + "-" + Fingerprint(string(r.UID), pool, machine)
}

// Fingerprint is a hash that is short enough for thousands to fit in a status. If a new
// machine collides with one that the roll leaves alone, the new one is left alone too,
// which is safe.
func Fingerprint(parts ...string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(strings.Join(parts, "\x00")))
	sum := h.Sum64()
	return fmt.Sprintf("%012x", (sum^sum>>48)&(1<<48-1))
}

// Writes collects the changes to NodeReplacements that one decision proposes.
type Writes struct {
	Create       []*v1alpha1.NodeReplacement
	Replacements []Write[v1alpha1.NodeReplacement]
}

// A Write is a new status for an object. It is stored only if the object is still Old.
type Write[T any] struct {
	Old, New *T
	// Cosmetic means that only explanations and counters differ. Such a write may be put
	// off, since the next decision proposes it again.
	Cosmetic bool
}

// Unfinished yields the replacements that have begun and not ended, in every unfinished roll.
func Unfinished(snap *snapshot.Snapshot) iter.Seq[*v1alpha1.NodeReplacement] {
	return func(yield func(*v1alpha1.NodeReplacement) bool) {
		for _, roll := range snap.Rolls() {
			if roll.Status.Phase.Finished() {
				continue
			}
			for _, rep := range snap.ActiveReplacements(roll) {
				if !rep.Status.Phase.Finished() && !yield(rep) {
					return
				}
			}
		}
	}
}
