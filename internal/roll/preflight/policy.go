package preflight

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replank/replank/internal/kube/expression"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// checkPolicy finds the faults of a policy that the CRD's schema cannot.
func (c *checker) checkPolicy() {
	policy := c.roll.Spec.Policy
	for _, check := range policy.Checks {
		if check.Objects == nil {
			continue
		}
		if _, err := expression.Compile(check.Objects.Expression); err != nil {
			c.block(wait.For(reason.InvalidCheck, "the expression of check %s is wrong: %v", check.Name, err).Advise("Correct it."))
		}
	}
	for _, declared := range policy.ReplicatedClaims {
		if !declared.DeleteStranded || !slices.ContainsFunc(policy.Checks, declared.GuardedBy) {
			c.block(wait.For(reason.InvalidCheck, "PersistentVolumeClaims %s/%s are declared replicated without all that this requires", declared.Namespace, declared.Name).
				Advise("Set deleteStranded: true, and have a check named %q run both BeforeDrain and AfterRecovery.", declared.Check))
		}
	}
	if w := c.roll.Window("replacement"); w != nil && w.Fatal {
		c.block(w)
	} else {
		c.warn(w)
	}
}

// checkOverrides warns of consents that apply to nothing, as one with a typo would.
func (c *checker) checkOverrides(targets []Target) {
	overrides := c.roll.Spec.Overrides
	for _, name := range overrides.AllowPods {
		if c.snap.Pod(workload.ParsePodName(name)) == nil {
			c.warn(wait.For(reason.UnusedOverride, "--allow-pod names %s, and there is no such pod", name))
		}
	}
	flag := "--accept-data-loss"
	if c.roll.Kind.KeepsDisks() {
		flag = "--accept-outage"
	}
	for _, entry := range c.roll.Spec.NodeConsents() {
		name, _, _ := strings.Cut(entry, "@")
		if !slices.ContainsFunc(targets, func(t Target) bool { return t.Name() == name || t.Machine.ID == name }) {
			c.warn(wait.For(reason.UnusedOverride, "%s names %s, which is no target of this roll", flag, cmp.Or(name, `""`)))
		}
	}
	if len(c.roll.Spec.Policy.Consents) == 0 {
		return
	}
	workloads := map[string][]snapshot.Workload{}
	for _, pod := range slices.AppendSeq(c.snap.HostWriters(), c.snap.Pods()) {
		workloads[pod.Namespace] = append(workloads[pod.Namespace], c.snap.StableName(pod), pod.Workload)
	}
	for _, consent := range c.roll.Spec.Policy.Consents {
		// A CronJob has no pods between its runs, and a wildcard may be meant for such pods too.
		kind, name, _ := strings.Cut(consent.Workload, "/")
		if !strings.EqualFold(kind, "CronJob") && name != "*" && !slices.ContainsFunc(workloads[consent.Namespace], func(w snapshot.Workload) bool { return workload.Names(consent, w) }) {
			c.warn(wait.For(reason.UnusedOverride, "a consent names %s, which has no pods", strings.TrimSuffix(consent.Namespace+"/"+consent.Workload, "/")))
		}
	}
}
