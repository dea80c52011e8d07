package safety

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A user's check works as a lock, so that two nodes are not both drained because it passed once.
// A replacement holds the locks of all its roll's checks from the write that starts its drain
// until it is done. No lock is stored: the replacement's phase shows whether it holds them.

// A Turn is one node's request to pass a check.
type Turn struct {
	Check       v1alpha1.Check
	Replacement *v1alpha1.NodeReplacement
	// Moved holds the replacements that the present decision has changed, and not yet stored.
	Moved []*v1alpha1.NodeReplacement
	// Spare means that the roll added the machine, and does not need it.
	Spare bool
}

// MayPassCheck refuses a node while the check's limit is reached. Nodes of any roll count
// if they have passed the check and are not done, or if the check is running for them.
func (c *Checker) MayPassCheck(t Turn) *wait.Wait {
	var holders []*v1alpha1.NodeReplacement
	strictest := math.MaxInt
	for _, roll := range c.snap.Rolls() {
		limit, shared := sharedLimit(t.Check, roll)
		if !shared || roll.Status.Phase.Finished() {
			continue
		}
		for _, rep := range slices.Concat(t.Moved, c.snap.ActiveReplacements(roll)) {
			counted := func(other *v1alpha1.NodeReplacement) bool { return other.Name == rep.Name }
			if rep.Spec.RollUID == roll.UID && t.waitsFor(rep) && !slices.ContainsFunc(holders, counted) {
				holders, strictest = append(holders, rep), min(strictest, limit)
			}
		}
	}
	if len(holders) < strictest {
		return nil
	}
	holder := holders[0]
	w := wait.For(reason.AwaitingTurn, "check %s is held by node %s, which goes first", t.Check.Name, cmp.Or(state.NodeName(holder), holder.Spec.Machine))
	if holder.Spec.RollUID != t.Replacement.Spec.RollUID {
		return w.Advise("If roll %s is paused or halted, resume or abort it.", holder.Spec.Roll)
	}
	return w.Advise("If the application can spare several nodes at once, raise the check's maxParallel.")
}

func (t Turn) waitsFor(other *v1alpha1.NodeReplacement) bool {
	status := &other.Status
	lacksSuccessor := status.Phase == v1alpha1.Recovering && status.Method != "" && status.Method != v1alpha1.Stop && status.Successor == nil
	switch {
	case other.Name == t.Replacement.Name:
		return false
	case t.Spare && lacksSuccessor && other.Spec.RollUID == t.Replacement.Spec.RollUID:
		// The other's successor can come only once this spare has left room in the surge.
		return false
	}
	// A node whose check is running holds the lock too. Otherwise we would run Jobs for
	// nodes that then have to wait.
	asking := (status.Phase == v1alpha1.Copying || status.Phase == v1alpha1.Preparing) && status.Wait != nil && status.Wait.Reason == reason.CheckFailing
	return asking || (passedChecks(other) && !atRest(other))
}

// CheckReleased returns when the last node that passed a check was done. An earlier result of the check
// does not reflect that node's drain. It returns zero if the check lets several nodes pass together.
func (c *Checker) CheckReleased(check v1alpha1.Check) (at time.Time) {
	for _, roll := range c.snap.Rolls() {
		if limit, shared := sharedLimit(check, roll); !shared || limit > 1 {
			continue
		}
		for _, rep := range c.snap.Replacements(roll) {
			if steps := rep.Status.Steps; atRest(rep) && passedChecks(rep) && steps[len(steps)-1].At.After(at) {
				at = steps[len(steps)-1].At.Time
			}
		}
	}
	return at
}

// sharedLimit looks in a roll for checks with the same name or the same content as this
// one, and returns the lowest maxParallel among them all. shared is false if it has none.
func sharedLimit(check v1alpha1.Check, roll *v1alpha1.NodeRoll) (limit int, shared bool) {
	limit = int(ptr.Deref(check.MaxParallel, 1))
	for _, other := range roll.Spec.Policy.Checks {
		asksTheSame := reflect.DeepEqual(other.Objects, check.Objects) && reflect.DeepEqual(other.HTTP, check.HTTP) && reflect.DeepEqual(other.Job, check.Job)
		if other.Name == check.Name || asksTheSame {
			limit, shared = min(limit, int(ptr.Deref(other.MaxParallel, 1))), true
		}
	}
	return limit, shared
}

func passedChecks(rep *v1alpha1.NodeReplacement) bool {
	return state.Reached(rep, v1alpha1.Draining) || state.Reached(rep, v1alpha1.Held)
}

func atRest(rep *v1alpha1.NodeReplacement) bool {
	return rep.Status.Phase.Finished() || rep.Status.Phase == v1alpha1.Drained
}
