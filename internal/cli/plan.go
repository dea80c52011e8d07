package cli

import (
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/kube/blocking"
	"github.com/replank/replank/internal/manifest/dump"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/forecast"
)

const reasonWorkerPoolsUnread v1alpha1.Reason = "WorkerPoolsUnread"

func (a *app) planCommand() *cobra.Command {
	r := request{anyCluster: true}
	var migration v1alpha1.Migration
	cmd := &cobra.Command{
		Use:   "plan [POOL...] [-l SELECTOR]",
		Short: "Show what a roll would do, and change nothing",
		Long: `Show what a roll would do: the order, what moves together, the peak of extra
machines, and every blocker with its remedy. It changes nothing and needs nothing
installed. It starts from the pool's WorkerPool, if there is one. It exits 3 if
the roll is blocked. With -l it plans to replace the nodes that match. For nodes
that have no cloud, it plans to reboot them in place.`,
		Example: `  replank plan workers --max-surge 6
  replank plan workers -o policy > policy.yaml    # with the consents that the plan lacks
  ` + loader.DumpCommand + ` | replank plan workers --from -`,
		Args: func(cmd *cobra.Command, pools []string) error {
			if cmd.Flags().Changed("migrate-to") || migration != (v1alpha1.Migration{}) {
				return r.parseMigration(cmd, pools, migration)
			}
			return r.parsePools(cmd, pools)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if r.from == "" && cmd.Flags().Changed("from") {
				return usage("--from needs a file, a folder, or - for standard input")
			}
			return a.runPlan(cmd.Context(), r)
		},
	}
	cmd.Flags().StringVar(&r.from, "from", "", "plan offline from a `DUMP`: kubectl's output, a must-gather or a support bundle, as a file, a folder, an archive or -")
	cmd.Flags().StringVar(&migration.To, "migrate-to", "", "plan a migration to this `POOL`")
	addMigrationFlags(cmd.Flags(), &migration)
	r.addSelectorFlag(cmd.Flags())
	r.addTargetFlags(cmd.Flags())
	r.addFlags(cmd.Flags())
	r.addOutageFlag(cmd.Flags())
	a.options.Cloud.AddFlags(cmd.Flags())
	a.addOutputFlag(cmd, policyFormat)
	return cmd
}

// runPlan implements plan, and --dry-run of roll and migrate.
func (a *app) runPlan(ctx context.Context, r request) error {
	makePlan := a.planCluster
	if r.from != "" {
		makePlan = a.planDump
	}
	plan, err := makePlan(ctx, &r)
	if err != nil {
		return err
	}
	if a.output == policyFormat {
		return a.printPolicy(plan, r.spec.Policy)
	}
	return a.printPlan(r, plan, plan)
}

// printPlan prints a plan, and returns exitBlocked if it is blocked. data is what -o prints.
func (a *app) printPlan(r request, plan forecast.Plan, data any) error {
	page := terminal.Plan(plan, a.style(a.Out))
	if len(plan.Consents) > 0 {
		page += "\n" + a.policyAdvice(r)
	}
	if err := a.print(data, page); err != nil || !plan.Blocked {
		return err
	}
	return exitCode(exitBlocked)
}

// planCluster and planDump resolve r in place, and return its plan.
func (a *app) planCluster(ctx context.Context, r *request) (forecast.Plan, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return forecast.Plan{}, err
	}
	// If the user may not list rolls, go on: the plan reports the missing permission.
	rolls, err := c.Rolls.List(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return forecast.Plan{}, err
	}
	if *r, err = a.resolveLive(ctx, c, *r, rolls); err != nil {
		return forecast.Plan{}, err
	}
	if err := a.askNodes(ctx, c, r); err != nil {
		return forecast.Plan{}, err
	}
	plan, err := planLive(ctx, c, *r)
	return plan.Plan, err
}

func planLive(ctx context.Context, c *client.Session, r request) (client.Plan, error) {
	plan, err := c.Plan(ctx, r.spec)
	plan.Findings = append(plan.Findings, r.uncheckedFindings()...)
	return plan, withHint(err, r.nodeHint)
}

// uncheckedFindings returns what could not be found out while the request was resolved.
func (r request) uncheckedFindings() []finding.Finding {
	if !r.workerPoolsUnread {
		return r.unchecked
	}
	return append(slices.Clone(r.unchecked), finding.NotChecked(reasonWorkerPoolsUnread,
		"You may not list WorkerPools, so the limits, checks and windows that one may declare for the pool do not apply.",
		"Ask for the permission to list workerpools in "+v1alpha1.Group+"."))
}

func (a *app) planDump(ctx context.Context, r *request) (forecast.Plan, error) {
	return blocking.Call(ctx, func() (forecast.Plan, error) {
		loaded, err := a.loadDump(ctx, r, func() *v1alpha1.NodeRoll { return &v1alpha1.NodeRoll{Spec: r.spec} })
		if err != nil {
			return forecast.Plan{}, err
		}
		plan, err := loaded.Forecast()
		return plan, withHint(err, r.nodeHint)
	})
}

// loadDump reads the dump of a request, resolves the request in place, and then loads the dump for its roll.
func (a *app) loadDump(ctx context.Context, r *request, roll func() *v1alpha1.NodeRoll) (*loader.Result, error) {
	scheme, err := client.NewScheme()
	if err != nil {
		return nil, err
	}
	// The dump and the snapshot are both held here, and by default the heap would grow to twice their size.
	defer debug.SetGCPercent(debug.SetGCPercent(40))
	d, err := dump.Read(r.from, a.In, scheme)
	if err != nil {
		return nil, err
	}
	if *r, err = a.resolveDump(ctx, d, *r); err != nil {
		return nil, err
	}
	return loader.Offline(ctx, d, scheme, a.options.Cloud, roll(), time.Now())
}
