package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) guardCommand() *cobra.Command {
	off := &cobra.Command{
		Use:   "off",
		Short: "Let every drain go ahead, whether or not the operator runs",
		Long: `Delete the guard's webhook, remove its hooks and shields, and release its holds.
Drains that were waiting go ahead at once, without asking storage. To turn the
guard on again, run helm upgrade, which restores the webhook.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.turnGuardOff(cmd.Context()) },
	}
	a.addLeaseFlag(off.Flags())
	a.options.Cloud.AddFlags(off.Flags())
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Turn off the guard, which makes other tools' drains wait",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usage("the guard runs in `replank operator --guard`. To turn it off, run `replank guard off`")
		},
	}
	cmd.AddCommand(off)
	return cmd
}

func (a *app) turnGuardOff(ctx context.Context) error {
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	holds, err := c.TurnGuardOff(ctx)
	if err != nil {
		return err
	}
	a.say("The guard is off: no drain waits for storage.")
	if len(holds) == 0 {
		return nil
	}
	return a.releaseHolds(ctx, c, holds)
}
