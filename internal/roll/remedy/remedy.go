// Package remedy rewrites remedies for the front end that shows them. Each remedy is written once, in
// terms of command-line flags. For a user who has a YAML file or a Terraform resource instead, each flag
// is replaced by the equivalent field or argument.
package remedy

import (
	"regexp"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
)

// A Source is where a roll's settings are written. The zero value is the command line.
type Source struct {
	kind sourceKind
	// name is the name of the WorkerPool, NodeRoll or NodeHold. pool is the cloud's name for a WorkerPool's pool.
	name, pool string
	// consents are the narrowest consents that would remove the roll's blockers.
	consents []v1alpha1.Consent
}

type sourceKind string

const (
	commandLine sourceKind = ""
	workerPool  sourceKind = "WorkerPool"
	nodeRoll    sourceKind = "NodeRoll"
	nodeHold    sourceKind = "NodeHold"
	terraform   sourceKind = "Terraform"
)

// ForWorkerPool returns the source of the rolls that a WorkerPool starts.
func ForWorkerPool(name, pool string) Source { return Source{kind: workerPool, name: name, pool: pool} }

// ForTerraform returns the source of the rolls that a Terraform apply starts.
func ForTerraform() Source { return Source{kind: terraform} }

// ForRoll returns the source of a roll.
func ForRoll(roll *v1alpha1.NodeRoll) Source {
	switch declared := roll.Labels[v1alpha1.WorkerPoolLabel]; {
	case declared != "":
		return ForWorkerPool(declared, strings.Join(roll.Spec.Pools, " "))
	case roll.Annotations[v1alpha1.TerraformAnnotation] != "":
		return ForTerraform()
	case roll.Annotations[v1alpha1.CommandAnnotation] != "":
		return Source{}
	case roll.HoldName() != "":
		return Source{kind: nodeHold, name: roll.HoldName()}
	default:
		return Source{kind: nodeRoll, name: roll.Name}
	}
}

// WithConsents returns a source that suggests these consents in place of --allow-workload. That flag
// accepts every risk for one roll, which is too broad a consent to keep in a file.
func (s Source) WithConsents(consents []v1alpha1.Consent) Source {
	s.consents = consents
	return s
}

// TakesFlags reports whether the source is the command line.
func (s Source) TakesFlags() bool { return s.kind == commandLine }

// HandWritten reports whether the source is a NodeRoll that somebody created directly.
func (s Source) HandWritten() bool { return s.kind == nodeRoll }

// flagMention matches a flag, with the verb before it and the word after it. It also matches a whole
// command in backquotes, so that the flags of that command are left unchanged.
var flagMention = regexp.MustCompile("`[^`]*`" + `|(\b[Pp]ass |\B)(--[a-z]+(?:-[a-z]+)*)(?: (\w(?:[\w/:.,*@-]*[\w%*])?))?`)

// Reword replaces the flags in a remedy with the source's own settings. Rewording the result again does
// not change it.
func (s Source) Reword(text string) string {
	if s.kind == terraform {
		text = fieldsAsArguments(text)
	}
	if s.TakesFlags() || !strings.Contains(text, "--") {
		return text
	}
	var out strings.Builder
	var fields []setting
	copied := 0
	for _, at := range flagMention.FindAllStringSubmatchIndex(text, -1) {
		if at[4] < 0 {
			continue
		}
		verb, value, end := text[at[2]:at[3]], "", at[5]
		set, known := settingOf(text[at[4]:at[5]])
		if at[6] >= 0 && known && set.takes(text[at[6]:at[7]]) {
			value, end = text[at[6]:at[7]], at[7]
		}
		words, isField := s.translate(set, value)
		if words == "" {
			continue
		}
		between := text[copied:at[0]]
		if between == " " && copied > 0 {
			between = " and "
		}
		out.WriteString(between + verbFor(verb, isField) + words)
		if copied = end; isField {
			fields = append(fields, set)
		}
	}
	return s.appendLocation(out.String()+text[copied:], fields)
}

// translate returns the source's equivalent of a flag and its value, or "" if there is none.
func (s Source) translate(set setting, value string) (words string, isField bool) {
	for _, c := range s.consents {
		if set.flag == "--allow-workload" && value == c.Namespace+"/"+c.Workload {
			set.valueForm = fixed("[" + consentLiteral(c) + "]")
		}
	}
	switch {
	case s.kind == terraform && set.argument != "":
		return assignment(set.argument, " = ", set.literal(value)), true
	case s.kind == terraform || set.field == "":
		return "", false
	case s.kind == nodeHold && !strings.HasPrefix(set.field, "policy") && !strings.HasPrefix(set.field, "overrides"):
		return "", false
	case s.kind == workerPool && strings.HasPrefix(set.field, "targets."):
		// A WorkerPool has no field for targets, so the remedy is a command.
		if set.flag == "--node" && value == "" {
			value = "NAME"
		}
		return "`" + strings.TrimSpace("replank roll "+s.pool+" "+set.flag+" "+value) + "`", false
	case s.kind == workerPool:
		return assignment("spec."+set.declaredField(), ": ", set.literal(value)), true
	default:
		return assignment("spec."+set.field, ": ", set.literal(value)), true
	}
}

func assignment(name, separator, value string) string {
	if value == "" {
		return "`" + name + "`"
	}
	return "`" + name + separator + value + "`"
}

func verbFor(verb string, isField bool) string {
	if isField {
		return strings.NewReplacer("Pass", "Set", "pass", "set").Replace(verb)
	}
	return strings.NewReplacer("Pass", "Run", "pass", "run").Replace(verb)
}

// appendLocation adds a sentence that names the object in which to set the fields.
func (s Source) appendLocation(text string, fields []setting) string {
	if len(fields) == 0 || s.kind == terraform {
		return text
	}
	text = strings.TrimSuffix(text, ".") + ". "
	for _, set := range fields {
		if s.kind == nodeRoll && !strings.HasPrefix(set.field, "policy") && !strings.HasPrefix(set.field, "overrides") {
			return text + "A NodeRoll's targets and goal cannot change, so those take a new one."
		}
	}
	return text + "That is set in " + string(s.kind) + " " + s.name + "."
}

// fieldMention matches the text that Reword writes for a WorkerPool, and the fields that the WorkerPool
// controller's own remedies name.
var fieldMention = regexp.MustCompile(` That is set in WorkerPool \S+\.|\bspec\.(\w+(?:\.\w+)*)(: )?`)

// fieldsAsArguments replaces WorkerPool fields with Terraform arguments. Terraform would revert a direct
// edit of a WorkerPool that it manages.
func fieldsAsArguments(text string) string {
	return fieldMention.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, " ") {
			return ""
		}
		path, assigned := strings.CutSuffix(strings.TrimPrefix(match, "spec."), ": ")
		argument := argumentOf(path)
		switch {
		case argument == "":
			return match
		case assigned:
			return argument + " = "
		default:
			return argument
		}
	})
}
