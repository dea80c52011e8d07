package main

import (
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/replank/replank/internal/sandbox/daemon"
	"github.com/replank/replank/internal/sandbox/session"
)

func faultCommand() *cobra.Command {
	var (
		dir  dirFlag
		list bool
	)
	cmd := &cobra.Command{
		Use:   "fault --dir D NAME [TARGET]",
		Short: "Make something go wrong",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case list:
				return cobra.NoArgs(cmd, args)
			case dir.Dir == "":
				return errors.New(`required flag "dir" not set`)
			case len(args) == 0:
				return errors.New("name a fault: --list shows them")
			}
			return cobra.MaximumNArgs(2)(cmd, args)
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if list {
				return listFaults(cmd, dir.Dir)
			}
			s, err := dir.Open()
			if err != nil {
				return err
			}
			// `replank maintain --exec` sets the variable.
			fault := session.Fault{Name: args[0], Roll: os.Getenv("REPLANK_ROLL")}
			if len(args) == 2 {
				fault.Target = args[1]
			}
			return s.Inject(cmd.Context(), fault)
		}),
	}
	dir.addTo(cmd)
	cmd.Flags().BoolVar(&list, "list", false, "name the faults; with --dir, those of its cloud and storage too")
	return cmd
}

func listFaults(cmd *cobra.Command, dir session.Dir) error {
	faults := daemon.CommonFaults()
	if dir != "" {
		s, err := dir.Open()
		if err != nil {
			return err
		}
		if faults, err = s.Faults(cmd.Context()); err != nil {
			return err
		}
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, f := range faults {
		fmt.Fprintf(table, "%s %s\t%s\n", f.Name, f.Target, f.Help)
	}
	return table.Flush()
}
