package cli

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/dump"
	"github.com/replank/replank/internal/window"
)

// readPolicy reads the file of --policy. The schema has the last word when a roll
// is created, but a plan never meets it, and must not misread a value in silence.
func readPolicy(path string) (v1alpha1.RollPolicy, error) {
	var policy v1alpha1.RollPolicy
	if err := dump.ReadOne(path, &policy); err != nil {
		return policy, err
	}
	problems := []error{
		readLimit("maxSurge", &policy.MaxSurge), readLimit("maxUnavailable", &policy.MaxUnavailable),
		notNegative("soak", policy.Soak), notNegative("settle", policy.Settle), notNegative("stepTimeout", policy.StepTimeout),
		notNegative("deregistrationDelay", policy.DeregistrationDelay), window.Validate(policy.Windows),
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
	return policy, errors.Join(problems...)
}

// readLimit takes a limit as its flag would, so that a number in quotes is a number.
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

func notNegative(name string, d *metav1.Duration) error {
	if d != nil && d.Duration < 0 {
		return fmt.Errorf("%s cannot be negative", name)
	}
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
