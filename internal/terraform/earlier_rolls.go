package terraform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
)

// An earlierRollFunc returns the unfinished roll that must end before a resource's own work, if any, and
// whether the resource may continue that roll.
type earlierRollFunc func([]v1alpha1.NodeRoll) (roll *v1alpha1.NodeRoll, mayContinue bool)

// finishEarlierRolls finishes the rolls that earlier applies left, and returns the list of rolls after that.
// It leaves a roll that it may not continue, which the plan then reports as a blocker.
func (j *job) finishEarlierRolls(ctx context.Context, pick earlierRollFunc) ([]v1alpha1.NodeRoll, error) {
	for {
		rolls, err := j.session.Rolls.List(ctx)
		if err != nil {
			return nil, err
		}
		j.losses = earlierLosses(j.overrides, rolls)
		roll, mayContinue := pick(rolls)
		if roll == nil {
			return rolls, nil
		}
		// Let the resource that owns the roll go first, since it may have new arguments for it.
		if owner := ownerOf(roll); owner != "" && owner != j.owner {
			yielded, err := j.yieldTo(ctx, owner)
			if err != nil {
				return nil, err
			}
			if yielded {
				continue
			}
		}
		if !mayContinue {
			return rolls, nil
		}
		if err := j.finishRoll(ctx, roll); err != nil {
			return nil, err
		}
	}
}

// finishRoll follows an earlier roll to its end, which may be an abort.
func (j *job) finishRoll(ctx context.Context, roll *v1alpha1.NodeRoll) error {
	view := j.session.Rolls.Read(ctx, roll)
	if view.Err != nil || view.Phase().Finished() {
		return view.Err
	}
	changes, err := j.changesTo(view, time.Now())
	if err != nil {
		return err
	}
	if err := errors.Join(j.mayStart(), j.session.AuthorizeResume(ctx, v1alpha1.NodeRollSpec{}, false)); err != nil {
		return err
	}
	if roll, err = j.session.Rolls.Update(context.WithoutCancel(ctx), roll.Name, changes...); err != nil {
		return err
	}
	view, err = j.follow(ctx, roll)
	if err != nil || (rollclient.Aborting(roll) && view.Phase() == v1alpha1.RollAborted) {
		return err
	}
	return rollError(view)
}

// changesTo returns the changes with which an earlier roll is continued. It is called only if no other
// resource in this apply owns the roll.
func (j *job) changesTo(view rollclient.View, now time.Time) ([]rollclient.Change, error) {
	// unpause lifts the pause of Ctrl-C. It does not resume a halted roll, since a pipeline may be retrying
	// the apply.
	roll, unpause := view.Roll, rollclient.Continue(v1alpha1.RollPolicy{}, v1alpha1.Overrides{})
	switch owner := ownerOf(roll); {
	case pausedByUser(roll):
		return nil, fmt.Errorf("roll %s was paused by a person, which an apply does not undo. `replank resume %[1]s` continues it", roll.Name)
	case owner == "":
		return []rollclient.Change{rollclient.Continue(j.policy, j.overrides), j.bindLosses, j.markOwner}, nil
	case owner == j.owner:
		return []rollclient.Change{unpause, j.retry, j.overwriteSettings, j.markOwner}, nil
	case !isWorkerRoll(roll) && !rollclient.Aborting(roll):
		// The roll does the same work, but was started with other triggers.
		return []rollclient.Change{unpause, j.retry, j.overwriteSettings, j.markOwner, retrigger(now)}, nil
	case view.Phase() == v1alpha1.RollHalted:
		return nil, fmt.Errorf("%w, since another resource's %w Raising the retries of that resource resumes it too, and `replank abort %s` ends it",
			errNotStarted, halted(roll), roll.Name)
	case rollclient.Aborting(roll), deletionSent(view):
		// Finish the roll with its own policy, since this resource's consents do not apply to another's roll.
		return []rollclient.Change{unpause}, nil
	default:
		// Terraform tells a provider only about the resources that it has started. The other worker's
		// resource may be held back by -parallelism, or may have been added by mistake and removed since. So
		// its roll is neither aborted nor continued.
		return nil, fmt.Errorf("%w, since roll %s, of %s, is unfinished. If a resource still names that worker, it continues the roll in its turn: apply again afterwards. "+
			"Otherwise `replank abort %[2]s` keeps the worker, and `replank resume %[2]s` replaces it", errNotStarted, roll.Name, subjectOf(roll))
	}
}

// overwriteSettings gives a roll exactly the configured policy and overrides, so that a consent that was
// removed from the configuration no longer applies.
func (j *job) overwriteSettings(roll *v1alpha1.NodeRoll) {
	policy := j.policy
	if isWorkerRoll(roll) {
		// A worker's roll has no MaxSurge only if its plan chose to surge, so this keeps that choice.
		policy = workerPolicy(policy, roll.Spec.Policy.MaxSurge == nil && policy.MaxSurge == nil)
	}
	roll.Spec.Policy, roll.Spec.Overrides = policy, j.overrides
	j.bindLosses(roll)
}

func isWorkerRoll(roll *v1alpha1.NodeRoll) bool { return strings.HasPrefix(ownerOf(roll), workerOwner) }

func pausedByUser(roll *v1alpha1.NodeRoll) bool {
	return roll.Spec.Paused && !rollclient.Interrupted(roll) && !rollclient.Aborting(roll)
}

// deletionSent reports whether the deletion of a roll's worker may already have been sent to the cloud.
func deletionSent(view rollclient.View) bool {
	return slices.ContainsFunc(view.Replacements, func(r *v1alpha1.NodeReplacement) bool { return !r.Spec.Surplus && r.Status.Deletion != nil })
}

func subjectOf(roll *v1alpha1.NodeRoll) string {
	if nodes := roll.Spec.Targets.Nodes; len(nodes) == 1 {
		return nodes[0]
	}
	return "pool " + strings.Join(roll.Spec.Pools, ", ")
}

// earlierLosses returns the machines and volumes to which finished rolls have bound the entries of
// accept_data_loss. An entry stays in the configuration after its roll, and must not cover another machine
// that later gets the same node name.
func earlierLosses(overrides v1alpha1.Overrides, rolls []v1alpha1.NodeRoll) []v1alpha1.AcceptedLoss {
	var losses []v1alpha1.AcceptedLoss
	for _, entry := range overrides.AcceptDataLoss {
		for i := range rolls {
			loss, bound := rolls[i].BoundLoss(entry)
			// Worker resources often share their overrides. The roll of one worker must not use up an entry
			// that names another.
			othersTarget := loss.Machine == "" && rolls[i].Spec.Urgent() && rolls[i].Annotations[v1alpha1.CommandAnnotation] != ""
			if bound && rolls[i].Status.Phase.Finished() && !othersTarget {
				losses = append(losses, loss)
				break
			}
		}
	}
	return losses
}

// bindLosses adds the bindings of earlier rolls to a roll that is continued, unless it has its own.
func (j *job) bindLosses(roll *v1alpha1.NodeRoll) {
	for _, loss := range j.losses {
		if _, bound := roll.BoundLoss(loss.Entry); !bound {
			roll.Spec.AcceptedLosses = append(roll.Spec.AcceptedLosses, loss)
		}
	}
}
