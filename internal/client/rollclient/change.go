package rollclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/state"
)

// A Change edits a roll's spec and annotations.
type Change func(*v1alpha1.NodeRoll)

// Update applies changes to the latest version of a roll, and returns the result. A roll that has finished is
// returned unchanged.
func (c *Client) Update(ctx context.Context, name string, changes ...Change) (*v1alpha1.NodeRoll, error) {
	var roll *v1alpha1.NodeRoll
	err := retry.RetryOnConflict(conflictBackoff(), func() error {
		roll = &v1alpha1.NodeRoll{}
		if err := c.api.Get(ctx, client.ObjectKey{Name: name}, roll); err != nil || roll.Status.Phase.Finished() {
			return err
		}
		before := roll.DeepCopy()
		for _, change := range changes {
			change(roll)
		}
		roll.Spec.Policy.Clamp()
		if equality.Semantic.DeepEqual(before, roll) {
			return nil
		}
		return c.api.Patch(ctx, roll, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return nil, fmt.Errorf("change the roll %s: %w", name, err)
	}
	return roll, nil
}

// conflictBackoff has many steps, since each status write by a busy controller causes a conflict.
func conflictBackoff() wait.Backoff {
	return wait.Backoff{Steps: 50, Duration: 10 * time.Millisecond, Factor: 1.05, Jitter: 1}
}

// Aborting reports whether the roll was told to abort, or deleted.
func Aborting(roll *v1alpha1.NodeRoll) bool { return roll.Spec.Abort || roll.DeletionTimestamp != nil }

// Interrupted reports whether the roll was paused by Ctrl-C, and not by a request to pause.
func Interrupted(roll *v1alpha1.NodeRoll) bool {
	return roll.Spec.Paused && metav1.HasAnnotation(roll.ObjectMeta, v1alpha1.InterruptedAnnotation)
}

// Pause holds the roll until somebody resumes it.
func Pause(roll *v1alpha1.NodeRoll) { setPaused(roll, true) }

// Interrupt pauses the roll until its command is run again. It leaves a roll alone that a person has paused,
// or that is being aborted.
func Interrupt(roll *v1alpha1.NodeRoll) {
	if !roll.Spec.Paused && !Aborting(roll) {
		roll.Spec.Paused = true
		metav1.SetMetaDataAnnotation(&roll.ObjectMeta, v1alpha1.InterruptedAnnotation, "true")
	}
}

// Abort ends the roll.
func Abort(roll *v1alpha1.NodeRoll) {
	roll.Spec.Abort = true
	setPaused(roll, false)
}

// RetryAbort makes a roll that is already being aborted retry its failed steps.
func RetryAbort(roll *v1alpha1.NodeRoll) {
	if Aborting(roll) {
		roll.Spec.Resumes++
	}
}

// Resume lifts any pause, retries what failed, and leaves out the given nodes.
func Resume(skip []string) Change {
	return func(roll *v1alpha1.NodeRoll) {
		roll.Spec.Resumes++
		roll.Spec.Skip = Union(roll.Spec.Skip, skip)
		setPaused(roll, false)
	}
}

// Amend adds the overrides to a roll, and merges in the fields of policy that are set.
func Amend(policy v1alpha1.RollPolicy, overrides v1alpha1.Overrides) Change {
	return func(roll *v1alpha1.NodeRoll) {
		roll.Spec.Policy = Merge(roll.Spec.Policy, policy)
		roll.Spec.Overrides = mergeOverrides(roll.Spec.Overrides, overrides)
	}
}

// Continue is what running a roll's command again does: it lifts the pause of
// Ctrl-C, and amends the roll.
func Continue(policy v1alpha1.RollPolicy, overrides v1alpha1.Overrides) Change {
	return func(roll *v1alpha1.NodeRoll) {
		Amend(policy, overrides)(roll)
		if Interrupted(roll) {
			setPaused(roll, false)
		}
		// The blockers may have gone while no controller ran. Raising Resumes raises the generation, which
		// lets the caller tell a fresh status from the old one. It retries nothing, since a blocked roll has
		// not started and so has no failed step.
		if roll.Status.Phase == v1alpha1.RollBlocked {
			roll.Spec.Resumes++
		}
	}
}

// Merge returns a policy with the fields that are set in another laid over it.
// Consents, remote storage and ignored health checks add up.
func Merge(p, over v1alpha1.RollPolicy) v1alpha1.RollPolicy {
	p.MaxSurge = cmp.Or(over.MaxSurge, p.MaxSurge)
	p.MaxUnavailable = cmp.Or(over.MaxUnavailable, p.MaxUnavailable)
	p.MaxParallel = cmp.Or(over.MaxParallel, p.MaxParallel)
	p.Canary = cmp.Or(over.Canary, p.Canary)
	p.Soak = cmp.Or(over.Soak, p.Soak)
	p.Settle = cmp.Or(over.Settle, p.Settle)
	p.StepTimeout = cmp.Or(over.StepTimeout, p.StepTimeout)
	p.DeregistrationDelay = cmp.Or(over.DeregistrationDelay, p.DeregistrationDelay)
	p.MaxNodeAge = cmp.Or(over.MaxNodeAge, p.MaxNodeAge)
	p.DeadAfter = cmp.Or(over.DeadAfter, p.DeadAfter)
	p.RemoteStorage = Union(p.RemoteStorage, over.RemoteStorage)
	p.Consents = slices.Clip(p.Consents)
	for _, consent := range over.Consents {
		if !slices.ContainsFunc(p.Consents, consent.Equal) {
			p.Consents = append(p.Consents, consent)
		}
	}
	p.IgnoreHealthChecks = Union(p.IgnoreHealthChecks, over.IgnoreHealthChecks)
	p.Probe = cmp.Or(over.Probe, p.Probe)
	if over.Windows != nil {
		p.Windows = over.Windows
	}
	// ReplicatedClaims and QuorumCheck refer to checks by name, so they are all replaced together.
	if over.Checks != nil || over.ReplicatedClaims != nil || over.QuorumCheck != "" {
		p.Checks, p.ReplicatedClaims, p.QuorumCheck = over.Checks, over.ReplicatedClaims, over.QuorumCheck
	}
	return p
}

// ByCommand marks a new roll as created by the command line.
func ByCommand(roll *v1alpha1.NodeRoll) {
	metav1.SetMetaDataAnnotation(&roll.ObjectMeta, v1alpha1.CommandAnnotation, CommandOf(roll.Spec))
}

// CommandOf names the command that starts a roll of this kind.
func CommandOf(spec v1alpha1.NodeRollSpec) string {
	switch inPlace := spec.InPlace; {
	case spec.Migration != nil:
		return "migrate"
	case inPlace == nil:
		return "roll"
	case inPlace.Hold != nil:
		return "hold"
	case inPlace.Reboot != nil:
		return "reboot"
	default:
		return "maintain"
	}
}

// StartedFrom records on a new migration the WorkerPool that declares its pool. The name may be empty.
func StartedFrom(workerPool string) Change {
	return func(roll *v1alpha1.NodeRoll) {
		if workerPool != "" && roll.Spec.Migration != nil {
			metav1.SetMetaDataAnnotation(&roll.ObjectMeta, v1alpha1.StartedFromAnnotation, workerPool)
		}
	}
}

// KeepOld makes a migration leave its old pool in place.
func KeepOld(roll *v1alpha1.NodeRoll) { roll.Spec.Migration.KeepOld = true }

// Skippable reports whether a replacement can still be skipped: either no deletion of its machine has been
// stored, or its action, cleanup or recovery has failed and can be given up.
func Skippable(status v1alpha1.NodeReplacementStatus) bool {
	if status.Phase == v1alpha1.Cleaning || status.Phase == v1alpha1.Recovering || state.HandedOver(status.Phase) {
		return status.Failure != nil
	}
	return status.Deletion == nil && status.Phase != v1alpha1.Done
}

// Uncap lifts the cap on parallel replacements, which Continue cannot express.
func Uncap(roll *v1alpha1.NodeRoll) { roll.Spec.Policy.MaxParallel = 0 }

func setPaused(roll *v1alpha1.NodeRoll, paused bool) {
	roll.Spec.Paused = paused
	delete(roll.Annotations, v1alpha1.InterruptedAnnotation)
}

// Union returns set followed by the names in more that it lacks. It does not write to the array of set.
func Union(set, more []string) []string {
	set = slices.Clip(set)
	for _, s := range more {
		if !slices.Contains(set, s) {
			set = append(set, s)
		}
	}
	return set
}
