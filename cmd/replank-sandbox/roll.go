package main

import (
	"fmt"
	"log"
	"time"

	"github.com/spf13/cobra"

	"github.com/replank/replank/internal/sandbox/baseline"
)

func rollCommand() *cobra.Command {
	var (
		dir   dirFlag
		with  string
		width int
	)
	cmd := &cobra.Command{
		Use:   "roll --dir D --with kubectl|careless|careless-reboot --width N",
		Short: "Roll the pool without replank, for comparison",
		Args:  cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if with != "kubectl" && with != "careless" && with != "careless-reboot" {
				return fmt.Errorf("--with must be kubectl, careless or careless-reboot, not %q", with)
			}
			if width < 1 {
				return fmt.Errorf("--width %d must be at least 1", width)
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			s, err := dir.Open()
			if err != nil {
				return err
			}
			start, progress := time.Now(), log.New(cmd.ErrOrStderr(), "", log.Ltime)
			roll := baseline.Roll
			if with == "careless-reboot" {
				roll = baseline.Reboot
			}
			if err := roll(cmd.Context(), s, baseline.Options{Drain: with == "kubectl", Width: width, Progress: progress}); err != nil {
				return err
			}
			progress.Printf("Done in %.1fs.", time.Since(start).Seconds())
			return nil
		}),
	}
	dir.require(cmd)
	cmd.Flags().StringVar(&with, "with", "", "kubectl drains each node first; careless only waits for a new one; careless-reboot drains and reboots each, and waits only for Ready")
	cmd.Flags().IntVar(&width, "width", 1, "nodes to work on at once")
	return cmd
}
