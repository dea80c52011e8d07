package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/internal/client/inventory"
	"github.com/replank/replank/internal/render/terminal"
)

func (a *app) inventoryCommand() *cobra.Command {
	var export bool
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Show the pools, machines, storage, add-ons and ingress addresses that are there",
		Long: `Show what is really there, and whether each node could stop now. It changes
nothing, and needs nothing installed and no cloud. If a source cannot be read, it
prints the rest, names the failure and exits 1.`,
		Example: `  replank inventory
  replank inventory --export > pools.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.inventory(cmd.Context(), export) },
	}
	cmd.Flags().BoolVar(&export, "export", false, "print the pools as WorkerPools that apply as unchanged")
	a.options.Cloud.AddFlags(cmd.Flags())
	a.addOutputFlag(cmd)
	return cmd
}

func (a *app) inventory(ctx context.Context, export bool) error {
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	inv := c.Inventory(ctx)
	if !export {
		c.AddStops(ctx, &inv)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if export {
		var pools []inventory.Exported
		pools, inv.Failures = inv.Export()
		err = a.printExport(pools, len(inv.Failures) == 0)
	} else {
		err = a.print(inv, terminal.Inventory(inv, a.style(a.Out)))
	}
	if err != nil || len(inv.Failures) == 0 {
		return err
	}
	for _, failure := range inv.Failures {
		a.say("error: %s could not be read: %s", failure.Source, sentence(failure.Message))
	}
	return exitCode(exitError)
}

// printExport prints one document for each pool, or with -o a List.
func (a *app) printExport(pools []inventory.Exported, complete bool) error {
	if len(pools) == 0 && complete {
		a.say("There is no pool to export. On a cluster without a cloud, declare one by its spec.nodeSelector.")
	}
	documents := make([]string, len(pools))
	for i, pool := range pools {
		text, err := yaml.Marshal(pool)
		if err != nil {
			return err
		}
		documents[i] = string(text)
	}
	return a.print(struct {
		APIVersion string               `json:"apiVersion"`
		Kind       string               `json:"kind"`
		Items      []inventory.Exported `json:"items"`
	}{"v1", "List", pools}, strings.Join(documents, "---\n"))
}
