package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
)

func policyOf(t *testing.T, text string) (v1alpha1.RollPolicy, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return readPolicy(path)
}

func TestPolicyFileTakesANumberInQuotesAsANumber(t *testing.T) {
	policy, err := policyOf(t, "\ufeffmaxSurge: \"4\"\r\nmaxUnavailable: 20%\r\n")
	if err != nil || *policy.MaxSurge != intstr.FromInt32(4) || *policy.MaxUnavailable != intstr.FromString("20%") {
		t.Errorf("got %+v, %v", policy, err)
	}
}

func TestPolicyFileThatAPlanWouldMisreadIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"maxSurge: lots":            `maxSurge is "lots"`,
		"maxsurge: 1":               `unknown field "maxsurge"`,
		"soak: 5":                   `soak is "5": use a duration with its unit`,
		"canary: -1":                "cannot be negative",
		"soak: -5m":                 "soak cannot be negative",
		"canary: 1\n---\ncanary: 2": "holds 2",
		"checks: [{name: a, when: [Never], http: {url: 'http://x'}}]": "has when: [Never]",
		"checks: [{name: a, when: [BeforeDrain]}]":                    "exactly one of",
	} {
		if _, err := policyOf(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestDurationsTakeDays(t *testing.T) {
	policy, err := policyOf(t, "soak: 1d\nmaxNodeAge: 4w2d12h\nsettle: 1m30s\n")
	if err != nil || policy.Soak.Duration != 24*time.Hour || policy.MaxNodeAge.Duration != 732*time.Hour || policy.Settle.Duration != 90*time.Second {
		t.Errorf("got %+v, %v", policy, err)
	}
	if soak := requestOf(t, "w --soak 1d").spec.Policy.Soak; soak.Duration != 24*time.Hour {
		t.Errorf("--soak 1d is %s", soak)
	}
}
