package poolplan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/phrase"
)

// A Preview says what applying a WorkerPool would do.
type Preview struct {
	// Name is the WorkerPool's name, and Pool is the cloud's current name for the pool.
	Name string `json:"name"`
	Pool string `json:"pool,omitempty"`
	// Way is the most disruptive step. It is empty if that cannot be determined.
	Way v1alpha1.Way `json:"way,omitempty"`
	// Relabelled counts the nodes whose declared labels or taints change.
	Relabelled int `json:"relabelled"`
	Added      int `json:"added"`
	Removed    int `json:"removed"`
	Replaced   int `json:"replaced"`
	// Outdated counts the machines that are outdated and would stay so.
	Outdated int `json:"outdated"`
	// Unlabelled counts the nodes that need a patch, including those that only lack derived labels.
	Unlabelled int `json:"unlabelled"`
	// Invalid says why the spec would be rejected, Stalled why the pool would stall although the spec is
	// valid, and Waiting what the update would have to wait for.
	Invalid *v1alpha1.Explanation `json:"invalid,omitempty"`
	Stalled *v1alpha1.Explanation `json:"stalled,omitempty"`
	Waiting *v1alpha1.Explanation `json:"waiting,omitempty"`
	// Offer describes a newer image that the pool would not get.
	Offer *v1alpha1.Explanation `json:"offer,omitempty"`
	// Roll is the first NodeRoll that the update would start.
	Roll *v1alpha1.NodeRollSpec `json:"roll,omitempty"`
	// Summary is a sentence such as "relabels 12 nodes, replaces none".
	Summary string `json:"summary"`
}

const unchanged = "unchanged"

// summary describes the change in one sentence.
func (c change) summary(pool string) string {
	var parts []string
	addIf := func(condition bool, format string, args ...any) {
		if condition {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	addIf(c.relabelled > 0, "relabels %s", phrase.Count(c.relabelled, "node"))
	addIf(c.reboots != "", "%s", c.reboots)
	addIf(c.like != "", "creates pool %s like %s with %s", pool, c.like, phrase.Count(c.to, "machine"))
	addIf(c.like == "" && c.to > c.from, "adds %s", phrase.Count(c.to-c.from, "machine"))
	addIf(c.to < c.from, "removes %s", phrase.Count(c.from-c.to, "machine"))
	addIf(c.goal == v1alpha1.WayPatch, "changes what new machines run")
	addIf(c.goal == v1alpha1.WayRoll, "replaces %s", phrase.Count(c.replaced, "machine"))
	addIf(c.goal == v1alpha1.WayMigrate && !c.viaTemporaryPool, "replaces %s by migrating to a new pool", phrase.Count(c.replaced, "machine"))
	addIf(c.viaTemporaryPool, "replaces %s by migrating to a temporary pool and back", phrase.Count(c.replaced, "machine"))
	if len(parts) == 0 {
		return unchanged
	}
	addIf(c.goal != v1alpha1.WayRoll && c.goal != v1alpha1.WayMigrate, "replaces none")
	return strings.Join(parts, ", ")
}

// preview describes the whole change, of which this decision is only the next step.
func (p *plan) preview(w *wait) Preview {
	preview := Preview{Name: p.Declared.Name, Pool: p.status.Pool, Outdated: int(p.status.Outdated), Unlabelled: p.unlabelled}
	if c := p.change; c != nil {
		preview.Way, preview.Summary = c.way(), c.summary(p.status.Pool)
		preview.Relabelled, preview.Added, preview.Removed, preview.Replaced = c.relabelled, max(c.to-c.from, 0), max(c.from-c.to, 0), c.replaced
		// The machines that a roll creates also lack an offered image, so they would still be outdated.
		if c.replaced > 0 && (c.goal == v1alpha1.WayMigrate || p.live.Offer == nil) {
			preview.Outdated = 0
		}
		preview.Roll, preview.Offer = p.firstRoll(), p.explainOffer()
		if !w.stalls() {
			// The next step may be possible although a later one is not.
			w = cmp.Or(p.checkCanComplete(), p.failedNodes(), w)
		}
	}
	switch {
	case w == nil || w.kind == working:
	case w.kind == invalid:
		preview.Invalid, preview.Way, preview.Summary = &w.Explanation, "", "stalls: "+w.Message
	case w.kind == stalled && p.change != nil:
		return p.previewStall(w)
	default:
		preview.Waiting = &w.Explanation
		if p.change == nil || preview.Way == v1alpha1.WayUnchanged {
			preview.Way, preview.Summary = "", "waits: "+w.Message
		}
	}
	return preview
}

// previewStall describes the part of the change that is made before a valid spec stalls.
func (p *plan) previewStall(w *wait) Preview {
	done := change{relabelled: p.change.relabelled, reboots: p.change.reboots}
	if c := p.change; c.to > c.from && p.growsFirst() {
		done.from, done.to = c.from, c.to
	}
	summary := "is stalled"
	if done.way() != v1alpha1.WayUnchanged {
		summary = done.summary(p.status.Pool) + ", and is then stalled"
	}
	return Preview{
		Name: p.Declared.Name, Pool: p.status.Pool, Relabelled: done.relabelled, Added: done.to - done.from,
		Outdated: int(p.status.Outdated), Unlabelled: p.unlabelled, Stalled: &w.Explanation, Summary: summary,
	}
}

// PreviewRejectedUpdate reports whether declared cannot be applied over the stored WorkerPool. If so, it
// also returns a preview that says why.
func PreviewRejectedUpdate(stored, declared *v1alpha1.WorkerPool) (Preview, bool) {
	var w *wait
	switch {
	case stored.Spec.Pool != declared.Spec.Pool:
		w = waitf(invalid, reasonInvalidSpec, "pool cannot change from %q to %q", stored.Spec.Pool, declared.Spec.Pool).
			remedyf("Declare the other pool in a WorkerPool of its own.")
	case (stored.Spec.NodeSelector == nil) != (declared.Spec.NodeSelector == nil):
		w = waitf(invalid, reasonInvalidSpec, "a cloud's pool cannot become a node selector, nor the reverse")
	case stored.DeletionTimestamp != nil:
		w = waitf(invalid, reasonDeleting, "WorkerPool %s is being deleted", stored.Name).remedyf("Apply it again once it is gone.")
	default:
		return Preview{}, false
	}
	return (&plan{Facts: Facts{Declared: stored}, status: &stored.Status}).preview(w), true
}
