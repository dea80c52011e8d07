package remedy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/replank/replank/api/v1alpha1"
)

// A setting is one flag, with its equivalents in the custom resources and in Terraform.
type setting struct {
	flag string
	// field is the path under a NodeRoll's spec. It is empty for a flag that says how to reach the cluster
	// or the cloud, because the operator has the same flag.
	field string
	// argument is the path in a Terraform resource.
	argument string
	valueForm
}

// declaredField returns the path under a WorkerPool's spec.
func (s setting) declaredField() string {
	return strings.TrimPrefix(strings.TrimPrefix(s.field, "goal."), "migration.")
}

// A valueForm describes the kind of value that a flag takes.
type valueForm struct {
	// takes reports whether the word after the flag is its value. In a sentence
	// such as "raise --max-surge or wait", it is not.
	takes func(word string) bool
	// literal formats a value so that it is valid in both YAML and HCL. The value is "" if the remedy does
	// not name one.
	literal func(value string) string
}

func settings() []setting {
	data := []v1alpha1.Risk{v1alpha1.RiskDataLoss, v1alpha1.RiskNoController, v1alpha1.RiskDisruption}
	all := append(slices.Clone(data), v1alpha1.RiskJobFailure, v1alpha1.RiskServedVolumeLoss)
	return []setting{
		{"--all", "targets.all", "all", fixed("true")},
		{"--node", "targets.nodes", "nodes", list(looksLikeValue)},
		{"--version", "goal.version", "version", text()},
		{"--image", "goal.image", "image", text()},
		{"--template", "goal.template", "template", text()},
		{"--machine-type", "goal.machineType", "machine_type", text()},
		{"--capacity", "goal.capacity", "capacity", text()},
		{"--keep-name", "migration.keepName", "keep_name", fixed("true")},
		{"--max-price", "goal.maxPrice", "max_price", text()},

		{"--max-surge", "policy.maxSurge", "policy.max_surge", number()},
		{"--max-unavailable", "policy.maxUnavailable", "policy.max_unavailable", number()},
		{"--max-parallel", "policy.maxParallel", "policy.max_parallel", number()},
		{"--canary", "policy.canary", "policy.canary", number()},
		{"--soak", "policy.soak", "policy.soak", text()},
		{"--settle", "policy.settle", "policy.settle", text()},
		{"--step-timeout", "policy.stepTimeout", "policy.step_timeout", text()},
		{"--deregistration-delay", "policy.deregistrationDelay", "policy.deregistration_delay", text()},
		{"--max-node-age", "policy.maxNodeAge", "policy.max_node_age", text()},
		{"--dead-after", "policy.deadAfter", "policy.dead_after", text()},
		{"--remote-storage", "policy.remoteStorage", "policy.remote_storage", list(looksLikeValue)},
		{"--window", "policy.windows", "policy.windows", fixed("")},
		{"--now", "policy.windows", "policy.windows", fixed("[]")},
		{"--ignore-health-check", "policy.ignoreHealthChecks", "policy.ignore_health_checks", list(looksLikeValue)},
		{"--probe-storage-class", "policy.probe.storageClass", "policy.probe.storage_class", text()},
		{"--policy", "policy", "policy", fixed("")},

		{"--allow-workload", "policy.consents", "policy.consents", consent(looksLikeValue, all...)},
		{"--allow-namespace", "policy.consents", "policy.consents", consent(anyName, data...)},
		{"--allow-pending", "policy.consents", "policy.consents", consent(looksLikeValue, v1alpha1.RiskPending)},
		{"--moved-by-operator", "policy.consents", "policy.consents", consent(looksLikeValue, v1alpha1.RiskMovedByOperator)},
		{"--allow-pod", "overrides.allowPods", "overrides.allow_pods", list(looksLikeValue)},
		{"--accept-data-loss", "overrides.acceptDataLoss", "overrides.accept_data_loss", list(anyName)},
		{"--accept-outage", "overrides.acceptOutage", "overrides.accept_outage", list(anyName)},
		{"--delete-emptydir-data", "overrides.deleteEmptyDirData", "overrides.delete_emptydir_data", fixed("true")},

		{"--kubeconfig", "", "kube_config_path", text()},
		{"--context", "", "kube_context", text()},
		{"--provider", "", "cloud", valueForm{anyName, text().literal}},
		{"--capi-kubeconfig", "", "capi_kube_config_path", text()},
		{"--capi-context", "", "capi_kube_context", text()},
	}
}

func settingOf(flag string) (setting, bool) {
	all := settings()
	if at := slices.IndexFunc(all, func(s setting) bool { return s.flag == flag }); at >= 0 {
		return all[at], true
	}
	return setting{}, false
}

// argumentOf returns Terraform's name for a path under a WorkerPool's spec, or "".
func argumentOf(path string) string {
	switch path {
	case "retries", "pool", "outdated", "parallel":
		return path
	case "deletionPolicy":
		return "deletion_policy"
	}
	for _, s := range settings() {
		if s.declaredField() == path {
			return s.argument
		}
	}
	return ""
}

// looksLikeValue reports whether a word has anything but lower-case letters, and so is not part of the
// sentence.
func looksLikeValue(word string) bool {
	return strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) })
}

// anyName is for flags whose values may be plain words. Any word after such a flag is its value, except
// "names", which warnings use as the verb after the flag.
func anyName(word string) bool { return word != "names" }

func fixed(literal string) valueForm {
	return valueForm{func(string) bool { return false }, func(string) string { return literal }}
}

// ifNamed returns a valueForm that formats a value only if the remedy names one.
func ifNamed(takes func(string) bool, literal func(string) string) valueForm {
	return valueForm{takes, func(value string) string {
		if value == "" {
			return ""
		}
		return literal(value)
	}}
}

func text() valueForm { return ifNamed(looksLikeValue, strconv.Quote) }

func number() valueForm {
	return ifNamed(looksLikeValue, func(value string) string {
		if strings.HasSuffix(value, "%") {
			return strconv.Quote(value)
		}
		return value
	})
}

func list(takes func(string) bool) valueForm {
	return ifNamed(takes, func(value string) string { return sequence(value, strconv.Quote) })
}

// sequence formats a flag's comma-separated value as a list.
func sequence(value string, literal func(string) string) string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		items = append(items, literal(item))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func consent(takes func(string) bool, accept ...v1alpha1.Risk) valueForm {
	entry := func(value string) string {
		namespace, workload, _ := strings.Cut(value, "/")
		return consentLiteral(v1alpha1.Consent{Namespace: namespace, Workload: workload, Accept: accept})
	}
	return ifNamed(takes, func(value string) string { return sequence(value, entry) })
}

func consentLiteral(c v1alpha1.Consent) string {
	quoted := func(names any) string { return strings.ReplaceAll(fmt.Sprintf("%q", names), " ", ", ") }
	fields := fmt.Sprintf("namespace: %q", c.Namespace)
	if c.Workload != "" {
		fields += fmt.Sprintf(", workload: %q", c.Workload)
	}
	if fields += ", accept: " + quoted(c.Accept); len(c.Volumes) > 0 {
		fields += ", volumes: " + quoted(c.Volumes)
	}
	return "{" + fields + "}"
}
