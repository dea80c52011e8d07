package workload

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A cost is one thing that evicting a pod would lose.
type cost struct {
	risk v1alpha1.Risk
	// volume is set where the risk is the loss of data.
	volume snapshot.LocalVolume
}

// costsOf lists what evicting a pod would lose, whether or not the user has consented.
func costsOf(snap *snapshot.Snapshot, clock *wait.Clock, pod *snapshot.Pod) []cost {
	if pod.Terminating() || !pod.MayNeedConsent() {
		return nil
	}
	var costs []cost
	if pod.Owner.Kind == "" || pod.Owner.Kind == "DaemonSet" {
		costs = append(costs, cost{risk: v1alpha1.RiskNoController})
	}
	if pod.Protection != "" && (pod.ProtectedUntil.IsZero() || !clock.Passed(pod.ProtectedUntil)) {
		costs = append(costs, cost{risk: v1alpha1.RiskDisruption})
	}
	if snap.EvictionFailsJob(pod) {
		costs = append(costs, cost{risk: v1alpha1.RiskJobFailure})
	}
	loss := v1alpha1.RiskDataLoss
	if len(snap.ServedBy(pod)) > 0 {
		loss = v1alpha1.RiskServedVolumeLoss
	}
	for _, v := range pod.Data {
		costs = append(costs, cost{risk: loss, volume: v})
	}
	return costs
}

// unaccepted returns the costs that the user has not consented to, in two lists. Those that
// are avoided by waiting for a pod that ends by itself are awaited, and the rest block.
// Waiting does not save what the pod leaves on a hostPath.
func (r Rules) unaccepted(pod *snapshot.Pod) (blocking, awaited []cost) {
	for _, c := range costsOf(r.snap, r.clock, pod) {
		switch {
		case r.acceptsCost(pod, c):
		case pod.RunsToCompletion && pod.Owner.Kind != "" && c.volume.HostPath == "" && c.risk != v1alpha1.RiskNoController:
			awaited = append(awaited, c)
		default:
			blocking = append(blocking, c)
		}
	}
	return blocking, awaited
}

// Consented waits for the user's consent, if evicting the pod needs one.
func (r Rules) Consented(pod *snapshot.Pod) *wait.Wait {
	if blocking, _ := r.unaccepted(pod); len(blocking) > 0 {
		return r.askConsent(pod, blocking)
	}
	return nil
}

// Completed waits for a pod that ends by itself, if an eviction would harm it.
func (r Rules) Completed(pod *snapshot.Pod) *wait.Wait {
	harm := r.HarmOfEviction(pod)
	if harm == "" {
		return nil
	}
	return wait.For(reason.JobRunning, "waiting for pod %s to finish, since %s", pod.NamespacedName, harm).
		Advise("Let it finish, allow more time with --step-timeout, or evict it with --allow-workload %s.%s", r.snap.StableName(pod), IdleRunnerAdvice(pod))
}

// Accepts reports whether the user has consented to one risk of evicting the pod.
func (r Rules) Accepts(pod *snapshot.Pod, risk v1alpha1.Risk) bool {
	return r.acceptsCost(pod, cost{risk: risk})
}

func (r Rules) acceptsCost(pod *snapshot.Pod, c cost) bool {
	overrides := &r.roll.Spec.Overrides
	if overrides.DeleteEmptyDirData && c.risk == v1alpha1.RiskDataLoss && c.volume.HostPath == "" {
		return true
	}
	// A pod that can only return to its node finds its folders there again.
	if c.volume.HostPath != "" && r.roll.Kind.KeepsDisks() && placement.Tied(r.snap, pod) {
		return true
	}
	name := r.snap.StableName(pod)
	covered := func(consent v1alpha1.Consent) bool {
		return covers(consent, name, c) || covers(consent, pod.Workload, c)
	}
	if slices.ContainsFunc(r.roll.Spec.Policy.Consents, covered) {
		return true
	}
	if len(overrides.AllowPods) == 0 || c.risk == v1alpha1.RiskMovedByOperator {
		return false
	}
	recorded := false
	for _, allowed := range r.roll.Next.AllowedPods {
		itself := allowed.Pod == pod.String()
		recorded = recorded || itself
		// A pod's creation time has whole seconds.
		later := !pod.Created.Before(allowed.Since.Truncate(time.Second))
		if allowed.Consent != nil && (itself || later) && covered(*allowed.Consent) && slices.Contains(overrides.AllowPods, allowed.Pod) {
			return true
		}
	}
	// A pod that the user named with --allow-pod may lose whatever data it has. But once we
	// have recorded why it was named, that is no consent to leave it Pending as well.
	return slices.Contains(overrides.AllowPods, pod.String()) && (!recorded || c.risk != v1alpha1.RiskPending)
}

// acceptsShortfall reports whether the user has agreed to go on without all of a workload's pods.
func (r Rules) acceptsShortfall(w snapshot.Workload) bool {
	covered := func(consent v1alpha1.Consent) bool { return covers(consent, w, cost{risk: v1alpha1.RiskPending}) }
	return slices.ContainsFunc(r.roll.Spec.Policy.Consents, covered) ||
		slices.ContainsFunc(r.roll.Next.AllowedPods, func(allowed v1alpha1.AllowedPod) bool { return allowed.Consent != nil && covered(*allowed.Consent) })
}

func covers(consent v1alpha1.Consent, w snapshot.Workload, c cost) bool {
	return Names(consent, w) && slices.Contains(consent.Accept, c.risk) &&
		(c.volume.Name == "" || len(consent.Volumes) == 0 || slices.Contains(consent.Volumes, c.volume.Name))
}

// Names reports whether a consent is about the workload. It takes the kind in any letter
// case, as kubectl does.
func Names(consent v1alpha1.Consent, w snapshot.Workload) bool {
	kind, name, _ := strings.Cut(consent.Workload, "/")
	return consent.Namespace == w.Namespace && (consent.Workload == "" || (strings.EqualFold(kind, w.Kind) && (name == w.Name || name == "*")))
}

// consentTo returns the narrowest consent that accepts the costs.
func consentTo(w snapshot.Workload, costs []cost) v1alpha1.Consent {
	consent := v1alpha1.Consent{Namespace: w.Namespace, Workload: w.Kind + "/" + w.Name}
	for _, c := range costs {
		consent.Accept = append(consent.Accept, c.risk)
		if c.volume.Name != "" {
			consent.Volumes = append(consent.Volumes, c.volume.Name)
		}
	}
	slices.Sort(consent.Accept)
	slices.Sort(consent.Volumes)
	consent.Accept, consent.Volumes = slices.Compact(consent.Accept), slices.Compact(consent.Volumes)
	return consent
}

// NewlyAllowed returns a record for each pod in overrides.allowPods that has none yet. The
// record says what the consent was for, so that it can cover the workload's later pods once
// this one is gone. unplaceable holds the pods that the plan said would fit nowhere.
func (r Rules) NewlyAllowed(unplaceable sets.Set[types.NamespacedName]) (records []v1alpha1.AllowedPod) {
	for _, name := range r.roll.Spec.Overrides.AllowPods {
		pod := r.snap.Pod(ParsePodName(name))
		if pod == nil || pod.Terminating() || slices.ContainsFunc(r.roll.Next.AllowedPods, func(allowed v1alpha1.AllowedPod) bool { return allowed.Pod == name }) {
			continue
		}
		costs := costsOf(r.snap, r.clock, pod)
		if unplaceable.Has(pod.NamespacedName) || r.reportedUnplaceable(pod.Node) {
			costs = append(costs, cost{risk: v1alpha1.RiskPending})
		}
		allowed := v1alpha1.AllowedPod{Pod: name, Since: *r.clock.Stamp()}
		if len(costs) > 0 {
			allowed.Consent = new(consentTo(r.snap.StableName(pod), costs))
		}
		records = append(records, allowed)
	}
	return records
}

// reportedUnplaceable reports whether the roll has told the user that a pod of the node
// fits nowhere.
func (r Rules) reportedUnplaceable(node string) bool {
	return slices.ContainsFunc(r.snap.ActiveReplacements(r.roll.NodeRoll), func(rep *v1alpha1.NodeReplacement) bool {
		f := rep.Status.Failure
		return state.NodeName(rep) == node && (state.WaitsFor(rep.Status.Wait, reason.PodFitsNowhere) || (f != nil && f.Reason == reason.PodFitsNowhere))
	})
}

// ParsePodName reads NAMESPACE/NAME.
func ParsePodName(text string) types.NamespacedName {
	namespace, name, _ := strings.Cut(text, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}
