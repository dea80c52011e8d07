package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/replank/replank/internal/manifest/spelling"
)

// acceptPlurals lets --nodes stand for --node.
func acceptPlurals(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "nodes" {
		name = "node"
	}
	return pflag.NormalizedName(name)
}

// explainFlagError adds a suggestion to the error about an unknown flag.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	return withHint(err, flagHint(cmd, string(acceptPlurals(nil, unknown.GetSpecifiedName()))))
}

func flagHint(cmd *cobra.Command, name string) string {
	roll, _, _ := cmd.Root().Find([]string{"roll"})
	switch command := cmd.Name(); {
	case name == "dry-run" && command == "apply":
		return "`replank diff` shows what apply would do"
	case name == "dry-run" && command == "hold":
		return "`replank can-stop` says whether nodes may go offline, and changes nothing"
	case name == "dry-run" && slices.Contains([]string{"plan", "diff", "can-stop", "can-remove"}, command):
		return "This command never changes anything"
	case name == "dry-run":
		return "`replank plan` shows what a roll would do, and `replank status` where one stands"
	case name == "yes":
		return "This command asks no question"
	case name == "node" && strings.Contains(cmd.Use, "NODE"):
		return "A node is named without a flag"
	case name == "all" && command == "maintain":
		return "This command takes every selected node"
	case name == "pool" || name == "pools":
		return "A pool is named without a flag"
	case command == "resume" && roll.Flags().Lookup(name) != nil:
		return "That is settled when a roll is created. End this one with `replank abort`, and pass the flag to `replank roll`"
	}
	var names, longer []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if names = append(names, f.Name); len(name) > 2 && strings.Contains(f.Name, name) {
			longer = append(longer, f.Name)
		}
	})
	if near := spelling.Nearest(name, names); near != "" {
		longer = []string{near}
	}
	if len(longer) == 0 {
		return ""
	}
	return fmt.Sprintf("Did you mean --%s?", strings.Join(longer[:min(len(longer), maxSuggestions)], " or --"))
}
