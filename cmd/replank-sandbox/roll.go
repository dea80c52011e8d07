package main

import (
	"fmt"
	"log"
	"slices"
	"strings"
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
		Use:   "roll --dir D --with kubectl|kubectl-reboot|careless|careless-reboot --width N",
		Short: "Roll the pool without replank, for comparison",
		Args:  cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains([]string{"kubectl", "kubectl-reboot", "careless", "careless-reboot"}, with) {
				return fmt.Errorf("--with must be kubectl, kubectl-reboot, careless or careless-reboot, not %q", with)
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
			if strings.HasSuffix(with, "-reboot") {
				roll = baseline.Reboot
			}
			if err := roll(cmd.Context(), s, baseline.Options{Drain: with == "kubectl", Announce: with == "kubectl-reboot", Width: width, Progress: progress}); err != nil {
				return err
			}
			progress.Printf("Done in %.1fs.", time.Since(start).Seconds())
			return nil
		}),
	}
	dir.require(cmd)
	cmd.Flags().StringVar(&with, "with", "", "kubectl drains each node first; careless only waits for a new one; careless-reboot drains and reboots each, and waits only for Ready; "+
		"kubectl-reboot does the same, and tells the guard that the node comes back")
	cmd.Flags().IntVar(&width, "width", 1, "nodes to work on at once")
	return cmd
}
