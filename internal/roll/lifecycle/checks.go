package lifecycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/expression"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// RunChecks runs the user's checks for one moment, such as BeforeDrain. It waits until each
// has a fresh pass from a run that began after the given time. Jobs run first and together,
// since they are slow, and the results of the other checks would expire meanwhile.
func (r *Replacement) RunChecks(moment v1alpha1.Moment, since time.Time) *wait.Wait {
	since = wait.Latest(since, r.env.Roll.Next.ActiveSince)
	for _, jobs := range []bool{true, false} {
		var waits []*wait.Wait
		for _, check := range r.env.Roll.Spec.Policy.Checks {
			if (check.Job != nil) == jobs && r.checkApplies(check, moment) {
				waits = append(waits, r.runCheck(check, moment, since))
			}
		}
		if w := wait.First(waits...); w != nil {
			return w
		}
	}
	return nil
}

// checkApplies reports whether a check runs at a moment. An abort runs checks only before it
// drains a spare that has workloads. It then also runs the AfterRecovery checks, because it has
// skipped them for the nodes before.
func (r *Replacement) checkApplies(check v1alpha1.Check, moment v1alpha1.Moment) bool {
	// The release of a hold is an abort, and its recovery is the usual one.
	if !r.env.Roll.Aborting || r.env.Roll.IsHold() {
		return slices.Contains(check.When, moment)
	}
	guardsDrains := slices.Contains(check.When, v1alpha1.BeforeDrain) || slices.Contains(check.When, v1alpha1.AfterRecovery)
	harmless := r.emptySpare() || (r.Dead() && len(r.status().Claims) == 0)
	return moment == v1alpha1.BeforeDrain && guardsDrains && !harmless
}

func (r *Replacement) runCheck(check v1alpha1.Check, moment v1alpha1.Moment, since time.Time) *wait.Wait {
	env := r.env
	if moment == v1alpha1.BeforeDrain {
		since = wait.Latest(since, &metav1.MicroTime{Time: env.Safety.CheckReleased(check)})
	}
	call := action.RunCheck{
		Check:   check,
		Subject: r.subject(moment),
		Name:    "replank-" + check.Name + "-" + state.Fingerprint(r.next.Name, string(moment), fmt.Sprint(since.UnixMicro())),
		Owner:   env.Roll.OwnerReference(),
	}
	last := env.Queue.Last(call)
	if last.Outcome == snapshot.Accepted && last.ObservedVersion == call.Name && (!safety.Stale(last.At, env.Clock.Now()) || r.runsAgainLater(check, moment)) {
		return nil
	}
	w := wait.For(reason.CheckFailing, "check %s does not hold yet", check.Name).WithAnswer(env.Queue.Ensure(call, call.Name, "the policy asks for it")).
		Advise("Look at what it checks, or correct the check in the roll's policy.")
	if env.Roll.Aborting && env.PoolDrain == nil && r.spare() {
		w.Remedy += fmt.Sprintf(" This extra machine runs workloads. To keep it and end the abort, run `replank resume %s --skip %s`.", env.Roll.Name, state.DisplayName(r.next))
	}
	return w
}

func (r *Replacement) subject(moment v1alpha1.Moment) expression.Subject {
	spec := r.next.Spec
	return expression.Subject{Roll: spec.Roll, Pool: spec.Pool, Zone: spec.Zone, Node: r.NodeName(), Machine: spec.Machine, Moment: string(moment)}
}

// runsAgainLater reports whether the same Job has yet to run for another node, before the whole
// pool is deleted. The nodes' Jobs run one after another, so only the last answer can be fresh.
func (r *Replacement) runsAgainLater(check v1alpha1.Check, moment v1alpha1.Moment) bool {
	peers := r.env.Capacity.Peers()
	return check.Job != nil && moment == v1alpha1.BeforeDeletion && r.env.PoolDrain != nil && r.next.Name != peers[len(peers)-1].Name
}

// turnAtChecks waits for the node's turn at each of the roll's checks. A dead node does not
// wait. It has nothing left to take down, and its replacement may be what another node's check
// is waiting for.
func (r *Replacement) turnAtChecks(shared *Shared) *wait.Wait {
	checks := r.env.Roll.Spec.Policy.Checks
	if len(checks) == 0 || (r.Dead() && !r.keepsDisks()) {
		return nil
	}
	turn := safety.Turn{Replacement: r.next, Spare: r.spare()}
	for _, write := range shared.Writes.Replacements {
		turn.Moved = append(turn.Moved, write.New)
	}
	for _, turn.Check = range checks {
		if w := r.env.Safety.MayPassCheck(turn); w != nil {
			return w
		}
	}
	return nil
}
