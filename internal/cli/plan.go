package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/blocking"
	"github.com/replank/replank/internal/board"
	"github.com/replank/replank/internal/cluster"
	"github.com/replank/replank/internal/drive"
	"github.com/replank/replank/internal/dump"
	"github.com/replank/replank/internal/forecast"
	"github.com/replank/replank/internal/survey"
)

func (a *app) planCommand() *cobra.Command {
	var r request
	var from string
	var migration v1alpha1.Migration
	cmd := &cobra.Command{
		Use:   "plan POOL...",
		Short: "Show what a roll would do, and change nothing",
		Long: `Show what a roll would do: the order, what moves together, the peak of extra
machines, and every blocker with its remedy. It changes nothing and needs nothing
installed. It exits 3 if the roll is blocked.`,
		Example: `  replank plan workers --max-surge 6
  replank plan workers -o policy > policy.yaml    # with the consents that the plan lacks
  ` + survey.DumpCommand + ` | replank plan workers --from -`,
		Args: func(cmd *cobra.Command, pools []string) error {
			if cmd.Flags().Changed("migrate-to") || migration != (v1alpha1.Migration{}) {
				return r.takeMigration(cmd, pools, migration)
			}
			return r.takePools(cmd, pools)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if from == "" && cmd.Flags().Changed("from") {
				return usage("--from needs a file, a folder, or - for standard input")
			}
			plan, err := a.plan(cmd.Context(), r, from)
			if err != nil {
				return err
			}
			if a.output == policyFormat {
				return a.printPolicy(plan, r.spec.Policy)
			}
			return a.printPlan(plan, plan)
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "plan offline from a `DUMP` of kubectl get -o yaml or json: a file, a folder or -")
	cmd.Flags().StringVar(&migration.To, "migrate-to", "", "plan a migration to this `POOL`")
	addMigrationFlags(cmd.Flags(), &migration)
	r.addTargetFlags(cmd.Flags())
	r.addFlags(cmd.Flags())
	a.addOutputFlag(cmd, policyFormat)
	return cmd
}

// printPlan ends a command with a plan. data is what -o prints for it.
func (a *app) printPlan(plan forecast.Plan, data any) error {
	if err := a.print(data, board.Plan(plan, a.style(a.Out))); err != nil || !plan.Blocked {
		return err
	}
	return exitCode(exitBlocked)
}

func (a *app) plan(ctx context.Context, r request, from string) (forecast.Plan, error) {
	if from != "" {
		return blocking.Call(ctx, func() (forecast.Plan, error) { return a.planOffline(ctx, r, from) })
	}
	c, err := a.connect(ctx)
	if err != nil {
		return forecast.Plan{}, err
	}
	planned, err := a.planLive(ctx, c, r)
	return planned.Plan, err
}

func (a *app) planOffline(ctx context.Context, r request, from string) (forecast.Plan, error) {
	scheme, err := cluster.NewScheme()
	if err != nil {
		return forecast.Plan{}, err
	}
	d, err := dump.Read(from, a.In, scheme)
	if err != nil {
		return forecast.Plan{}, err
	}
	result, err := survey.Offline(ctx, d, scheme, r.cloud, &v1alpha1.NodeRoll{Spec: r.spec}, time.Now())
	if err != nil {
		return forecast.Plan{}, err
	}
	return drive.Forecast(result)
}

func (a *app) planLive(ctx context.Context, c *cluster.Cluster, r request) (drive.Plan, error) {
	return a.newDriver(c, r.cloud, defaultLeaseDuration).core.Plan(ctx, r.spec)
}
