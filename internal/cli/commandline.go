package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/phrase"
)

// commandLine returns the command that would start a roll with this spec, or a description of a shrink.
func commandLine(spec v1alpha1.NodeRollSpec) string {
	if spec.Shrink != nil {
		return fmt.Sprintf("it shrinks pool %s to %s", spec.Pools[0], phrase.Count(int(spec.Shrink.Size), "machine"))
	}
	if spec.InPlace != nil {
		return shellLine(inPlaceWords(spec))
	}
	words := append([]string{"replank", "roll"}, spec.Pools...)
	if m := spec.Migration; m != nil {
		words = []string{"replank", "migrate", spec.Pools[0], m.To}
	}
	return shellLine(append(words, workFlags(spec)...))
}

// inPlaceWords returns the command that would start an in-place roll.
func inPlaceWords(spec v1alpha1.NodeRollSpec) []string {
	inPlace, words := spec.InPlace, []string{"replank", rollclient.CommandOf(spec)}
	if inPlace.Hold != nil {
		if words = append(words, spec.Targets.Nodes...); inPlace.Hold.Remove {
			words = append(words, "--remove")
		}
		return words
	}
	if spec.Pools[0] != v1alpha1.AllNodes {
		words = append(words, strings.Split(spec.Pools[0], "+")...)
	}
	words = append(words, flagsWithValues("-l", inPlace.Selector, "--node", strings.Join(spec.Targets.Nodes, ","), "--expect-version", inPlace.ExpectVersion)...)
	if inPlace.ExpectReboot {
		words = append(words, "--expect-reboot")
	}
	switch job := inPlace.Job; {
	case inPlace.Reboot != nil && spec.Targets.All:
		words = append(words, "--all")
	case inPlace.Exec != nil:
		words = append(words, "--exec", "COMMAND")
	case job != nil && len(job.Args) > 0:
		words = slices.Concat(words, []string{"--job-image", job.Image, "--"}, job.Args)
	case job != nil:
		words = append(words, "--job-image", job.Image)
	}
	return words
}

// workFlags returns the flags that choose a spec's targets and goal.
func workFlags(spec v1alpha1.NodeRollSpec) []string {
	var words []string
	if spec.Migration != nil && spec.Migration.KeepName {
		words = append(words, "--keep-name")
	}
	if spec.Targets.All {
		words = append(words, "--all")
	}
	goal := spec.Goal
	return append(words, flagsWithValues(
		"--node", strings.Join(spec.Targets.Nodes, ","), "--version", goal.Version, "--image", goal.Image, "--template", goal.Template,
		"--machine-type", goal.MachineType, "--capacity", string(goal.Capacity), "--max-price", goal.MaxPrice,
	)...)
}

// flagsWithValues takes pairs of a flag and its value, and drops the pairs whose value is empty.
func flagsWithValues(pairs ...string) []string {
	var words []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			words = append(words, pair...)
		}
	}
	return words
}

// policyAdvice says how to get the consents that a request's plan lacks.
func (a *app) policyAdvice(r request) string {
	spec := r.given
	if spec.InPlace != nil && !r.anyCluster {
		// On a cloud, plan would show the replacement of these nodes.
		return "To get these consents as a file to review and keep, add --dry-run -o policy to this command.\nThen pass that file with --policy.\n"
	}
	if spec.InPlace != nil {
		spec.Pools = append(slices.Clone(r.pools), flagsWithValues("-l", r.selector)...)
	}
	words := append([]string{"replank", "plan"}, spec.Pools...)
	if m := spec.Migration; m != nil {
		words = append(words, "--migrate-to", m.To)
	}
	var age string
	if spec.Policy.MaxNodeAge != nil {
		age = spec.Policy.MaxNodeAge.Duration.String()
	}
	words = slices.Concat(words, workFlags(spec), flagsWithValues(
		"--max-node-age", age, "--max-surge", terminal.Limit(spec.Policy.MaxSurge), "--max-unavailable", terminal.Limit(spec.Policy.MaxUnavailable),
		"--policy", r.policyPath, "--provider", a.options.Cloud.Provider, "--from", r.from,
	))
	if r.ignoreWorkerPool {
		words = append(words, "--ignore-workerpool")
	}
	words = append(words, a.clusterFlags()...)
	// Suggest a new file. The shell would truncate an existing one, which --policy may name, before it is
	// read.
	file := "policy.yaml"
	for n := 2; exists(file); n++ {
		file = fmt.Sprintf("policy-%d.yaml", n)
	}
	return fmt.Sprintf("To get these consents as a file to review and keep, run\n  %s -o policy > %s\nand then pass --policy %[2]s.\n", terminal.Clean(shellLine(words)), file)
}

// clusterFlags returns the flags with which the user chose the cluster.
func (a *app) clusterFlags() []string {
	if a.kubeconfig == nil {
		return nil
	}
	return flagsWithValues("--kubeconfig", *a.kubeconfig.KubeConfig, "--context", *a.kubeconfig.Context)
}

var quotedCommand = regexp.MustCompile("`replank\\s[^`]*`")

// withClusterFlags adds --kubeconfig and --context to the replank commands that a text quotes. Without them,
// those commands would act on the kubeconfig's current cluster.
func (a *app) withClusterFlags(text string) string {
	flags := terminal.Clean(shellLine(a.clusterFlags()))
	if flags == "" {
		return text
	}
	return quotedCommand.ReplaceAllStringFunc(text, func(command string) string {
		if strings.HasSuffix(command, "--help`") {
			return command
		}
		if before, args, found := strings.Cut(command, " -- "); found {
			return before + " " + flags + " -- " + args
		}
		return strings.TrimSuffix(command, "`") + " " + flags + "`"
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var plainWord = regexp.MustCompile(`^[\w%+,./:=@-]+$`)

// shellLine quotes the words that a POSIX shell would not take as they are.
func shellLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
