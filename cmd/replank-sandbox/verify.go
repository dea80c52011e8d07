package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/internal/sandbox/verdict"
)

func verifyCommand() *cobra.Command {
	var (
		dir    dirFlag
		terms  verdict.Terms
		output string
		reset  bool
	)
	cmd := &cobra.Command{
		Use:   "verify --dir D",
		Short: "Judge what has happened; exit 0 only if every guarantee held",
		Args:  cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if output != "" && output != "json" && output != "yaml" {
				return fmt.Errorf("--output %q is unknown. Choose from: json, yaml", output)
			}
			for _, workload := range terms.AllowDown {
				if parts := strings.Split(workload, "/"); len(parts) != 3 || slices.Contains(parts, "") {
					return fmt.Errorf("--allow-down %q must be NAMESPACE/KIND/NAME, such as reports/Job/month-end", workload)
				}
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			s, err := dir.Open()
			if err != nil {
				return err
			}
			if reset {
				return s.Reset(cmd.Context())
			}
			v, err := s.Verify(cmd.Context(), terms)
			if err != nil {
				return err
			}
			if err := printVerdict(cmd.OutOrStdout(), v, output); err != nil {
				return err
			}
			if !v.Passed {
				return errVerdict
			}
			return nil
		}),
	}
	dir.require(cmd)
	flags := cmd.Flags()
	flags.Func("max-surge", "fail if a pool ever had more than `N` extra machines", limit(&terms.MaxSurge))
	flags.Func("max-unavailable", "fail if the roll ever left a pool more than `N` nodes short", limit(&terms.MaxUnavailable))
	flags.BoolVar(&terms.Resized, "resized", false, "pools were meant to change size")
	flags.StringSliceVar(&terms.AllowDown, "allow-down", nil, "the loss of this workload, `NAMESPACE/KIND/NAME`, was consented to")
	flags.StringVarP(&output, "output", "o", "", "print the verdict as json or yaml")
	flags.BoolVar(&reset, "reset", false, "judge nothing, and take the present state as the start")
	return cmd
}

func limit(into **int) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return errors.New("it must be a whole number from 0 up")
		}
		*into = &n
		return nil
	}
}

func printVerdict(w io.Writer, v verdict.Verdict, format string) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(v)
	case "yaml":
		data, err := yaml.Marshal(v)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	default:
		v.Print(w)
		return nil
	}
}
