package cli

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
)

// guardFlags are the operator's flags for the guard.
type guardFlags struct{ assume, policyFile string }

func (g *guardFlags) add(flags *pflag.FlagSet, options *client.OperatorOptions) {
	flags.BoolVar(&options.Guard.Enabled, "guard", false, "make other tools' drains wait for storage")
	flags.StringVar(&options.Guard.Address, "guard-bind-address", ":9443", "serve the guard's webhook on this `HOST:PORT`")
	flags.StringVar(&g.assume, "guard-assume", v1alpha1.DrainForRemoval, "what a drain is for, unless its node or its drainer says: remove or reboot")
	flags.StringVar(&g.policyFile, "guard-policy", "", "a `FILE` with the policy of the guard's holds")
	flags.Var(durationFlag(time.Second, func(d time.Duration) { options.Guard.GiveUpAfter = d }), "guard-give-up-after", "end the hold of a drainer that has been silent for this long (default 2m)")
}

func (g *guardFlags) apply(options *client.OperatorOptions) (err error) {
	if g.assume != v1alpha1.DrainForRemoval && g.assume != v1alpha1.DrainForReboot {
		return usage(fmt.Sprintf("--guard-assume %q is not known. Choose from: remove, reboot", g.assume))
	}
	options.Guard.AssumeReboot = g.assume == v1alpha1.DrainForReboot
	if g.policyFile != "" {
		options.Guard.Policy, err = readPolicy(g.policyFile)
	}
	return err
}
