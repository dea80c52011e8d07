package rollclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/state"
)

// A View is a roll with its NodeReplacements and the Lease. Its objects are shared, and must not be changed.
type View struct {
	Roll *v1alpha1.NodeRoll
	// Gone means that the roll was deleted. Roll is then its last known state.
	Gone bool
	// Replacements are in order of name.
	Replacements []*v1alpha1.NodeReplacement
	Lease        Lease
	// Err says why the view may be out of date.
	Err error

	// rejection is the latest Event about a write that the API server refused.
	rejection *corev1.Event
}

// A Lease says who runs the controller.
type Lease struct {
	// Err is set if that is not known.
	Err      error
	Identity string
	Expires  time.Time
}

// Holder returns who holds the Lease, or "" for nobody. The answer depends on the holder's clock, so it is
// only advisory. Leader election alone decides which process may act.
func (l Lease) Holder(now time.Time) string {
	if now.After(l.Expires) {
		return ""
	}
	return l.Identity
}

// Lease reads the Lease.
func (c *Client) Lease(ctx context.Context) Lease {
	var lease coordinationv1.Lease
	if err := c.api.Get(ctx, c.lease, &lease); client.IgnoreNotFound(err) != nil {
		return Lease{Err: fmt.Errorf("read the Lease %s: %w", c.lease, err)}
	}
	spec := lease.Spec
	if spec.HolderIdentity == nil || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil {
		return Lease{}
	}
	return Lease{Identity: *spec.HolderIdentity, Expires: spec.RenewTime.Add(time.Duration(*spec.LeaseDurationSeconds) * time.Second)}
}

// Read returns a fresh view of a roll. After an error, the view holds what could be read, and Err is set.
// The NodeReplacements are read after the roll, so they are never older than it.
func (c *Client) Read(ctx context.Context, roll *v1alpha1.NodeRoll) View {
	view, err := c.read(ctx, roll)
	view.Err = err
	return view.withStuckReason()
}

// RefreshReplacements brings the NodeReplacements of a watched view up to date, since their watch may lag
// behind the roll's. It keeps those of a deleted roll, because the garbage collector is removing them.
func (c *Client) RefreshReplacements(ctx context.Context, view View) View {
	if fresh := c.Read(ctx, view.Roll); fresh.Err == nil && !fresh.Gone {
		view.Replacements = fresh.Replacements
	}
	return view
}

func (c *Client) read(ctx context.Context, roll *v1alpha1.NodeRoll) (View, error) {
	view := View{Roll: roll, Gone: true, Lease: c.Lease(ctx)}
	var rolls v1alpha1.NodeRollList
	if err := c.api.List(ctx, &rolls, named(roll)); err != nil {
		return View{Roll: roll, Lease: view.Lease}, fmt.Errorf("read the roll %s: %w", roll.Name, err)
	}
	if len(rolls.Items) == 1 && rolls.Items[0].UID == roll.UID {
		view.Roll, view.Gone = &rolls.Items[0], false
	}
	var replacements v1alpha1.NodeReplacementList
	if err := c.api.List(ctx, &replacements, labelled(roll)); err != nil {
		return view, fmt.Errorf("list the replacements of %s: %w", roll.Name, err)
	}
	for i := range replacements.Items {
		if r := &replacements.Items[i]; belongs(r, roll) {
			view.Replacements = append(view.Replacements, r)
		}
	}
	slices.SortFunc(view.Replacements, func(a, b *v1alpha1.NodeReplacement) int { return cmp.Compare(a.Name, b.Name) })
	// An error is ignored, since a user who may not read Events must still be able to see the roll.
	var events corev1.EventList
	if !view.Gone && !view.Roll.Status.Phase.Finished() && c.api.List(ctx, &events, warningsAbout(view.Roll)...) == nil {
		for i := range events.Items {
			view.noteWarning(&events.Items[i])
		}
	}
	return view, nil
}

func named(roll *v1alpha1.NodeRoll) client.ListOption {
	return client.MatchingFields{metav1.ObjectNameField: roll.Name}
}

func labelled(roll *v1alpha1.NodeRoll) client.ListOption {
	return client.MatchingLabels{v1alpha1.RollLabel: roll.Name}
}

// belongs checks the owner's UID, since the label may also match NodeReplacements of an earlier roll of the
// same name.
func belongs(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll) bool {
	return slices.ContainsFunc(r.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == roll.UID })
}

// Phase returns the roll's phase. It reflects a pause, resume or abort even if no controller has seen that
// yet.
func (v View) Phase() v1alpha1.RollPhase {
	switch phase := v.Roll.Status.Phase; {
	case phase.Finished():
		return phase
	case v.Gone:
		return v1alpha1.RollAborted
	case v.Current() && phase != "":
		return phase
	case Aborting(v.Roll):
		return v1alpha1.RollAborting
	case v.Roll.Spec.Paused:
		return v1alpha1.RollPaused
	case phase == v1alpha1.RollHalted && len(v.Failures()) > 0:
		return phase
	case v.Roll.Status.StartedAt == nil:
		return v1alpha1.RollPending
	default:
		return v1alpha1.RollRunning
	}
}

// Failures returns the failures of the pools and then of the replacements, since the last resume.
func (v View) Failures() (all []v1alpha1.Explanation) {
	for _, pool := range v.Roll.Status.Pools {
		if failure := PoolFailure(pool, v.Roll); failure != nil {
			all = append(all, failure.Explanation)
		}
	}
	for _, r := range v.Replacements {
		if failure := Failure(r, v.Roll); failure != nil {
			all = append(all, failure.Explanation)
		}
	}
	return all
}

// Failure returns a replacement's failure, unless the roll was resumed since.
func Failure(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll) *v1alpha1.Failure {
	if r.Status.Phase.Finished() {
		return nil
	}
	return unlessResumed(r.Status.Failure, roll)
}

// PoolFailure returns a pool's failure, unless the roll was resumed since.
func PoolFailure(pool v1alpha1.PoolStatus, roll *v1alpha1.NodeRoll) *v1alpha1.Failure {
	return unlessResumed(pool.Failure, roll)
}

func unlessResumed(f *v1alpha1.Failure, roll *v1alpha1.NodeRoll) *v1alpha1.Failure {
	if f == nil || f.Resumes < roll.Spec.Resumes {
		return nil
	}
	return f
}

// IdleWait returns the wait of a roll that has nothing in flight, and will start nothing until a maintenance
// window opens or its turn comes. For any other roll it returns nil.
func (v View) IdleWait() *v1alpha1.Wait {
	status := v.Roll.Status
	switch {
	case !v.Current() || Aborting(v.Roll):
		return nil
	case v.Roll.Queued():
		return status.Wait
	case status.Phase == v1alpha1.RollRunning && v.waitBehindOthers() != nil:
		return v.waitBehindOthers()
	case status.Phase != v1alpha1.RollRunning || status.Migration != nil || slices.ContainsFunc(v.Replacements, func(r *v1alpha1.NodeReplacement) bool {
		return r.Status.Phase != v1alpha1.Pending && !r.Status.Phase.Finished()
	}):
		return nil
	}
	var closed *v1alpha1.Wait
	for _, pool := range status.Pools {
		if pool.Resize != nil || (pool.Wait != nil && pool.Wait.Reason != v1alpha1.ReasonOutsideWindow) {
			return nil
		}
		closed = cmp.Or(closed, pool.Wait)
	}
	return closed
}

// waitBehindOthers returns the wait of a roll whose nodes all wait for a hold or for another roll, before any of
// them is drained. Its process must leave the Lease to whoever ends that wait.
func (v View) waitBehindOthers() (found *v1alpha1.Wait) {
	behind := func(w *v1alpha1.Wait) bool {
		if !state.WaitsFor(w, reason.OtherDomainOffline, reason.AwaitingTurn) {
			return false
		}
		found = cmp.Or(found, w)
		return true
	}
	for _, r := range v.Replacements {
		switch phase := r.Status.Phase; {
		case phase.Finished():
		case behind(r.Status.Wait) && (phase == v1alpha1.Preparing || phase == v1alpha1.Copying):
		case phase != v1alpha1.Pending && phase != "":
			return nil
		}
	}
	for _, pool := range v.Roll.Status.Pools {
		if behind(pool.Wait); pool.Resize != nil {
			return nil
		}
	}
	return found
}

// Leftovers returns what the roll leaves in place, if it is halted or paused.
func (v View) Leftovers() []v1alpha1.Leftover {
	if phase := v.Phase(); phase != v1alpha1.RollHalted && phase != v1alpha1.RollPaused {
		return nil
	}
	return v.Roll.Status.Leftovers
}

// Current reports whether the status takes the latest spec into account.
func (v View) Current() bool { return v.Roll.Status.ObservedGeneration >= v.Roll.Generation }

// Stopped reports whether the roll has ended, or waits for a person.
func (v View) Stopped() bool {
	switch v.Phase() {
	case v1alpha1.RollSucceeded, v1alpha1.RollAborted:
		return true
	case v1alpha1.RollHalted, v1alpha1.RollBlocked, v1alpha1.RollPaused:
		return v.Current()
	default:
		return false
	}
}

// NeedsCommand reports whether the roll may yet run its --exec for a node that is not among skip.
func (v View) NeedsCommand(skip []string) bool {
	if inPlace := v.Roll.Spec.InPlace; inPlace == nil || inPlace.Exec == nil || Aborting(v.Roll) {
		return false
	}
	return v.Err != nil || v.Roll.Status.StartedAt == nil || slices.ContainsFunc(v.Replacements, func(r *v1alpha1.NodeReplacement) bool {
		phase := r.Status.Phase
		return !phase.Finished() && phase != v1alpha1.Recovering && phase != v1alpha1.Undoing && !state.NamedIn(Union(v.Roll.Spec.Skip, skip), r)
	})
}
