package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/snapshot"
)

// An eviction is a pod that a drain wants gone.
type eviction struct {
	pod *snapshot.Pod
	// budget is nil if none has a say.
	budget      *snapshot.Budget
	unreachable bool
	// since is when the pod's node began this step, and left how many pods it
	// still has.
	since time.Time
	left  int
	// pressing means that the node holds a failure domain, for which others wait.
	pressing bool
}

// budgetsOver returns the budgets that the API server consults for a pod.
func (d *decider) budgetsOver(pod *snapshot.Pod) []*snapshot.Budget {
	if pod.Pending || pod.Finished || pod.Terminating() {
		return nil
	}
	return d.s.BudgetsOf(pod)
}

func overlap(pod *snapshot.Pod, budgets []*snapshot.Budget) *wait {
	if len(budgets) < 2 {
		return nil
	}
	return waitf("OverlappingBudgets", "pod %s is selected by budgets %s and %s, and Kubernetes evicts no such pod", pod.NamespacedName, budgets[0].Name, budgets[1].Name).
		remedyf("Change the selectors so that only one budget matches it.")
}

// free reports whether the eviction takes nothing from a budget.
func (ev eviction) free() bool {
	b := ev.budget
	return b == nil || (!ev.pod.Ready && (b.AlwaysAllowUnready || (b.Healthy >= b.Desired && b.Desired > 0)))
}

// spendBudgets orders the evictions that the budgets seem to allow. The API
// server has the last word; counting here spares it hopeless requests, and lets
// us choose who goes first: a node that holds a failure domain, and then the one
// that has drained longest.
func (d *decider) spendBudgets() {
	spent := map[*snapshot.Budget]int{}
	d.evictions = slices.DeleteFunc(d.evictions, func(ev eviction) bool {
		last := d.s.Attempt(snapshot.EvictionKey(ev.pod.UID))
		current := last.Basis == ev.basis()
		switch {
		case last.Outcome == snapshot.Running, last.Outcome == snapshot.Accepted && !d.passed(last.RetryAt):
			if current && !ev.free() {
				spent[ev.budget]++
			}
			return true
		case last.Failed():
			// A change of the budget is what we were waiting for.
			return current && !d.passed(last.RetryAt)
		}
		return false
	})
	slices.SortStableFunc(d.evictions, func(a, b eviction) int {
		return cmp.Or(one(b.pressing)-one(a.pressing), a.since.Compare(b.since), a.left-b.left)
	})
	for _, ev := range d.evictions {
		if !ev.free() {
			if ev.budget.Stale || spent[ev.budget] >= ev.budget.Allowed {
				continue
			}
			spent[ev.budget]++
		}
		d.order(Evict{Pod: ev.pod.NamespacedName, UID: ev.pod.UID, Unreachable: ev.unreachable}, ev.basis(), "its node is being drained")
	}
}

func (ev eviction) basis() string {
	if ev.budget == nil {
		return ""
	}
	return ev.budget.ResourceVersion
}

// holdOn explains an eviction that is not going through, if so.
func (d *decider) holdOn(ev eviction) *wait {
	if b := ev.budget; !ev.free() && (b.Allowed <= 0 || b.Stale) {
		if b.Stale {
			return waitf(reasonBudgetClosed, "pod %s is held by budget %s, which Kubernetes has not counted since it was changed", ev.pod.NamespacedName, b.NamespacedName).
				remedyf("If this lasts, check the controller manager.")
		}
		// Every decision says this of each draining node, and fmt is slower.
		message := "pod " + ev.pod.Namespace + "/" + ev.pod.Name + " is held by budget " + b.Namespace + "/" + b.Name +
			" (" + strconv.Itoa(b.Healthy) + " of " + strconv.Itoa(b.Expected) + " ready, needs " + strconv.Itoa(b.Desired) + ")"
		return &wait{Explanation: v1alpha1.Explanation{Reason: reasonBudgetClosed, Message: message, Remedy: d.budgetRemedy(ev.pod, b)}}
	}
	if last := d.s.Attempt(snapshot.EvictionKey(ev.pod.UID)); last.Err != nil {
		return waitf("EvictionRefused", "pod %s was not evicted", ev.pod.NamespacedName).after(last.Err)
	}
	return nil
}

func (d *decider) budgetRemedy(pod *snapshot.Pod, b *snapshot.Budget) string {
	if d.s.Storage().Owns(pod) {
		return "The storage system opens this budget when it is ready. Check its health, and do not delete the budget."
	}
	if never := neverOpens(b); never != nil {
		return never.Remedy
	}
	if unready := d.s.UnreadyPods(pod.Owner); len(unready) > 0 {
		return whyUnready(unready[0])
	}
	return "It opens when more of its pods are Ready. See `kubectl -n " + b.Namespace + " describe pdb " + b.Name + "`."
}

func whyUnready(pod *snapshot.Pod) string {
	if pod.Unschedulable != "" {
		return fmt.Sprintf("Pod %s is Pending: %s", pod.Name, pod.Unschedulable)
	}
	return fmt.Sprintf("Pod %s is not Ready. See `kubectl -n %s describe pod %[1]s`.", pod.Name, pod.Namespace)
}

// neverOpens finds fault with a budget that allows nothing even when all its
// pods are Ready.
func neverOpens(b *snapshot.Budget) *wait {
	switch {
	case b.Stale || b.Allowed > 0:
		return nil
	case b.Broken != "":
		return waitf("BudgetNeverOpens", "Kubernetes cannot work out budget %s: %s", b.NamespacedName, b.Broken).
			remedyf("Correct the budget; a whole-number minAvailable works for any pods.")
	case b.Expected > 0 && b.Desired >= b.Expected:
		return waitf("BudgetNeverOpens", "budget %s needs %d of its %s, so it never allows an eviction", b.NamespacedName, b.Desired, count(b.Expected, "pod")).
			remedyf("Add a replica, loosen the budget, or annotate its Deployment with %s=true.", v1alpha1.ScaleUpAnnotation)
	}
	return nil
}

// one turns a condition into something to sort by.
func one(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
