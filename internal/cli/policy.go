package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/manifest/document"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/window"
)

// A policyFile is a policy whose durations are decoded separately, so that they may have days and weeks, as
// in the flags.
type policyFile struct {
	v1alpha1.RollPolicy
	Soak                any `json:"soak"`
	Settle              any `json:"settle"`
	StepTimeout         any `json:"stepTimeout"`
	DeregistrationDelay any `json:"deregistrationDelay"`
	MaxNodeAge          any `json:"maxNodeAge"`
	DeadAfter           any `json:"deadAfter"`
}

// readPolicy reads and validates the file of --policy. The CRD validates a roll when it is created, but a
// plan never goes through the API server, and must not silently misread a value.
func readPolicy(path string) (v1alpha1.RollPolicy, error) {
	var file policyFile
	if err := document.ReadOne(path, &file); err != nil {
		return file.RollPolicy, err
	}
	policy := file.RollPolicy
	problems := []error{
		readLimit("maxSurge", &policy.MaxSurge), readLimit("maxUnavailable", &policy.MaxUnavailable),
		readDuration("soak", file.Soak, &policy.Soak), readDuration("settle", file.Settle, &policy.Settle),
		readDuration("stepTimeout", file.StepTimeout, &policy.StepTimeout), readDuration("maxNodeAge", file.MaxNodeAge, &policy.MaxNodeAge),
		readDuration("deregistrationDelay", file.DeregistrationDelay, &policy.DeregistrationDelay), window.Validate(policy.Windows),
		readDuration("deadAfter", file.DeadAfter, &policy.DeadAfter),
	}
	if policy.DeadAfter != nil && policy.DeadAfter.Duration <= 0 {
		problems = append(problems, errors.New("deadAfter must be more than 0"))
	}
	if policy.MaxNodeAge != nil && policy.MaxNodeAge.Duration <= 0 {
		problems = append(problems, errors.New("maxNodeAge must be more than 0"))
	}
	for _, consent := range policy.Consents {
		problems = append(problems, checkConsent(consent))
	}
	if policy.MaxParallel < 0 || (policy.Canary != nil && *policy.Canary < 0) {
		problems = append(problems, errors.New("maxParallel and canary cannot be negative"))
	}
	for _, check := range policy.Checks {
		problems = append(problems, checkShape(check))
	}
	if name := policy.QuorumCheck; name != "" && !slices.ContainsFunc(policy.Checks, func(check v1alpha1.Check) bool {
		return check.Name == name && slices.Contains(check.When, v1alpha1.BeforeDrain) && slices.Contains(check.When, v1alpha1.AfterRecovery)
	}) {
		problems = append(problems, fmt.Errorf("quorumCheck needs a check named %q, run both BeforeDrain and AfterRecovery", name))
	}
	return policy, errors.Join(problems...)
}

// readLimit parses a limit as its flag does, so that a number in quotes counts as a number.
func readLimit(name string, limit **intstr.IntOrString) error {
	if *limit == nil {
		return nil
	}
	text := (*limit).String()
	if err := limitFlag(limit).Set(text); err != nil {
		return fmt.Errorf("%s is %q: %w", name, text, err)
	}
	return nil
}

func readDuration(name string, value any, into **metav1.Duration) error {
	if value == nil {
		return nil
	}
	text := fmt.Sprint(value)
	d, err := parseDuration(text)
	switch {
	case err != nil:
		return fmt.Errorf("%s is %q: %w", name, text, err)
	case d < 0:
		return fmt.Errorf("%s cannot be negative", name)
	}
	*into = &metav1.Duration{Duration: d}
	return nil
}

func checkShape(check v1alpha1.Check) error {
	moments := []v1alpha1.Moment{v1alpha1.BeforeDrain, v1alpha1.BeforeDeletion, v1alpha1.AfterRecovery}
	if len(check.When) == 0 || slices.ContainsFunc(check.When, func(m v1alpha1.Moment) bool { return !slices.Contains(moments, m) }) {
		return fmt.Errorf("check %q has when: %v, and needs one or more of %v", check.Name, check.When, moments)
	}
	kinds := slices.DeleteFunc([]bool{check.Objects != nil, check.HTTP != nil, check.Job != nil}, func(set bool) bool { return !set })
	if len(kinds) != 1 {
		return fmt.Errorf("check %q needs exactly one of objects, http and job", check.Name)
	}
	return nil
}

const workloadForm = "NAMESPACE/KIND/NAME"

// addConsentFlags adds the flags that stand for entries of policy.consents.
func addConsentFlags(flags *pflag.FlagSet, policy *v1alpha1.RollPolicy) {
	flags.Var(consentFlag(policy, workloadForm,
		v1alpha1.RiskDataLoss, v1alpha1.RiskNoController, v1alpha1.RiskDisruption, v1alpha1.RiskJobFailure, v1alpha1.RiskServedVolumeLoss),
		"allow-workload", "evict this workload's pods though they lose data, never return, or fail a Job (repeatable)")
	flags.Var(consentFlag(policy, "NAMESPACE", v1alpha1.RiskDataLoss, v1alpha1.RiskNoController, v1alpha1.RiskDisruption),
		"allow-namespace", "evict this namespace's pods though they lose data or never return (repeatable)")
	flags.Var(consentFlag(policy, workloadForm, v1alpha1.RiskPending),
		"allow-pending", "go on though this workload's pods may find no node, or do not return (repeatable)")
	flags.Var(consentFlag(policy, workloadForm, v1alpha1.RiskMovedByOperator),
		"moved-by-operator", "an operator moves this workload's pods past a PodDisruptionBudget that allows no eviction (repeatable)")
}

func consentFlag(policy *v1alpha1.RollPolicy, form string, accept ...v1alpha1.Risk) pflag.Value {
	return checkedFlag{form, func(list string) error {
		for value := range strings.SplitSeq(list, ",") {
			namespace, workload, _ := strings.Cut(strings.TrimSpace(value), "/")
			consent := v1alpha1.Consent{Namespace: namespace, Workload: workload, Accept: accept}
			if strings.Count(value, "/") != strings.Count(form, "/") || checkConsent(consent) != nil {
				return errors.New("use the form " + form + ", as the plan prints it")
			}
			if !slices.ContainsFunc(policy.Consents, consent.Equal) {
				policy.Consents = append(policy.Consents, consent)
			}
		}
		return nil
	}}
}

// checkConsent repeats the CRD's validation, since a plan never goes through the API server.
func checkConsent(c v1alpha1.Consent) error {
	kind, name, _ := strings.Cut(c.Workload, "/")
	unknown := func(risk v1alpha1.Risk) bool { return !slices.Contains(v1alpha1.Risks(), risk) }
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return fmt.Errorf("a consent has namespace: %q, which is not the name of a namespace", c.Namespace)
	case c.Workload != "" && (kind == "" || name == "" || strings.Contains(name, "/")):
		return fmt.Errorf("a consent has workload: %q, and needs KIND/NAME, such as Deployment/cart", c.Workload)
	case len(c.Accept) == 0 || slices.ContainsFunc(c.Accept, unknown):
		return fmt.Errorf("a consent in namespace %s has accept: %v, and needs one or more of %v", c.Namespace, c.Accept, v1alpha1.Risks())
	case c.Volumes != nil && len(c.Volumes) == 0:
		// The API server would drop the empty list, and the consent would then cover every volume.
		return fmt.Errorf("a consent in namespace %s has an empty list of volumes. Name them, or leave the field out to cover all", c.Namespace)
	}
	return nil
}

const policyHeader = `# A policy for replank. Review it, keep it in Git, and pass it with --policy.
# Each consent accepts a cost whenever a roll evicts that workload's pods.
`

// printPolicy prints the policy that a plan used, with the consents that the plan lacks added. It fails if
// the plan has blockers that no consent lifts.
func (a *app) printPolicy(plan forecast.Plan, policy v1alpha1.RollPolicy) error {
	policy.Consents = slices.Concat(policy.Consents, plan.Consents)
	text, err := yaml.Marshal(policy)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(a.Out, policyHeader, string(text)); err != nil {
		return err
	}
	remaining := 0
	for _, f := range plan.Findings {
		switch {
		case f.Severity != finding.Blocker:
		case f.Workload != "":
			a.say("Accepted in the policy: %s", sentence(f.Message))
		default:
			a.say("Still blocked: %s %s", sentence(f.Message), clean(f.Remedy))
			remaining++
		}
	}
	if remaining > 0 {
		return refusef("the policy was printed, and leaves %s", phrase.Count(remaining, "blocker"))
	}
	return nil
}
