package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/pool/poolplan"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/phrase"
)

const sameCommandContinues = "The same command continues it."

// rollOptions holds the flags of a command that starts a roll.
type rollOptions struct {
	request
	yes, dryRun bool
}

func (a *app) addRollFlags(cmd *cobra.Command, l *rollOptions) {
	l.addFlags(cmd.Flags())
	a.addStartFlags(cmd, l)
}

// addStartFlags adds the flags that every command has which starts a roll.
func (a *app) addStartFlags(cmd *cobra.Command, l *rollOptions, ownFormats ...string) {
	a.options.Cloud.AddFlags(cmd.Flags())
	cmd.Flags().BoolVarP(&l.yes, "yes", "y", false, "do not ask; this also consents to installing the CRDs")
	cmd.Flags().BoolVar(&l.dryRun, "dry-run", false, "only show the plan, as replank plan does")
	a.addLeaseFlag(cmd.Flags())
	a.addOutputFlag(cmd, ownFormats...)
}

func (a *app) rollCommand() *cobra.Command {
	var l rollOptions
	cmd := &cobra.Command{
		Use:        "roll POOL...",
		SuggestFor: []string{"replace", "upgrade", "rotate"},
		Short:      "Replace the outdated machines of one or more pools",
		Long: `Plan, ask, and then replace the machines. A blocked plan exits 3 before anything
is touched. Ctrl-C pauses the roll. However it was stopped, the same command
continues it. It starts from the pool's WorkerPool, if there is one.`,
		Example: `  replank roll workers
  replank roll workers --node worker-b2 --yes`,
		Args:              l.parsePools,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.startRoll(cmd.Context(), l) },
	}
	l.addTargetFlags(cmd.Flags())
	a.addRollFlags(cmd, &l)
	return cmd
}

func (a *app) startRoll(ctx context.Context, l rollOptions) error {
	if l.dryRun {
		return a.runPlan(ctx, l.request)
	}
	if a.output == policyFormat {
		return usage("-o policy needs --dry-run")
	}
	if err := l.action.checkShell(); err != nil {
		return err
	}
	c, before, err := a.listRolls(ctx)
	if err != nil {
		return err
	}
	if l.request, err = a.resolveLive(ctx, c, l.request, before); err != nil {
		return err
	}
	if roll := rollclient.Unfinished(before, l.spec); roll != nil {
		return a.continueRoll(ctx, c, l, roll)
	}
	if err := a.askNodes(ctx, c, &l.request); err != nil {
		return err
	}
	plan, err := planLive(ctx, c, l.request)
	if err != nil {
		return err
	}
	// The same command, run elsewhere, may have started the roll meanwhile. Join it, although the plan calls
	// it a blocker.
	after, err := c.Rolls.List(ctx)
	if err != nil {
		return err
	}
	if roll := rollclient.StartedSince(before, after, l.spec); roll != nil {
		return a.continueRoll(ctx, c, l, roll)
	}
	if plan.Blocked || plan.Idle() {
		return a.printPlan(l.request, plan.Plan, terminal.RecordOfPlan(plan.Plan))
	}
	if err := a.approve(ctx, c, l, plan); err != nil {
		return err
	}
	// Bind --accept-data-loss and --accept-outage to the volumes in the plan, so that they do not cover one
	// that was created later.
	l.spec.AcceptedLosses = plan.AcceptedLosses
	// Ctrl-C must not cancel this call, or the roll might be created without this process knowing to pause
	// it.
	roll, created, err := c.Rolls.Create(context.WithoutCancel(ctx), l.spec, before, rollclient.ByCommand, rollclient.StartedFrom(l.workerPool))
	if err != nil {
		return err
	}
	if !created {
		return a.continueRoll(ctx, c, l, roll)
	}
	a.say("Started roll %s.", roll.Name)
	return a.follow(ctx, c, roll, followOptions{again: sameCommandContinues, command: l.action.command})
}

// approve checks permissions, asks the user to confirm the plan, and installs the CRDs if they are needed.
func (a *app) approve(ctx context.Context, c *client.Session, l rollOptions, plan client.Plan) error {
	crds, err := c.AuthorizeRoll(ctx, plan)
	if err != nil {
		return err
	}
	fmt.Fprint(a.Err, a.withClusterFlags(terminal.Plan(plan.Plan, a.style(a.Err))))
	action := "Replace " + phrase.Count(plan.Targets(), "machine")
	if verb := rollclient.CommandOf(plan.Spec); plan.Spec.InPlace != nil {
		action = strings.ToUpper(verb[:1]) + verb[1:] + " " + phrase.Count(plan.Targets(), "node")
	} else if m := plan.Migration; m != nil && m.KeepName {
		action += " through pool " + m.To + ", ending as " + m.From + ","
	} else if m != nil {
		action += " with pool " + m.To
	}
	return a.confirmAndInstall(ctx, c, crds, l.yes, action+" in")
}

// confirmAndInstall asks the user unless yes is set, and then installs the CRDs. The question is action
// followed by the name of the cluster.
func (a *app) confirmAndInstall(ctx context.Context, c *client.Session, crds []install.CRD, yes bool, action string) error {
	if len(crds) > 0 {
		action = "Install replank's CRDs and " + strings.ToLower(action[:1]) + action[1:]
	}
	if !yes {
		if err := a.confirm(ctx, action+" "+c.ClusterName+"?"); err != nil {
			return err
		}
	}
	if err := install.Apply(ctx, c.API, crds); err != nil {
		return err
	}
	if len(crds) > 0 {
		a.say("Installed the CRDs.")
	}
	return ctx.Err()
}

// continueRoll continues an existing roll, if it is the one that the command asks for.
func (a *app) continueRoll(ctx context.Context, c *client.Session, l rollOptions, roll *v1alpha1.NodeRoll) error {
	name := roll.Name
	switch {
	case rollclient.Aborting(roll) && !roll.Status.Phase.Finished():
		return refusef("roll %s is being aborted. `replank abort %[1]s` sees that through, and a new roll can then start", name)
	case !rollclient.SameWork(roll.Spec, l.spec):
		resume := terminal.ResumeCommand(c.Rolls.Read(ctx, roll))
		if c.Rolls.Read(ctx, roll).IdleWait() != nil {
			resume += " --now"
		}
		differs, corrects := "goal", ""
		if inPlace := roll.Spec.InPlace; inPlace != nil {
			if differs = "action"; inPlace.Job != nil || inPlace.Exec != nil {
				corrects = ". If it is halted or paused, resume takes a corrected --exec or --job-image"
			}
		}
		return refusef("roll %s is unfinished, and has other targets or another %s (%s). `%s` continues it, and `replank abort %[1]s` ends it%[5]s",
			name, differs, commandLine(roll.Spec), resume, corrects)
	}
	amended := roll.DeepCopy()
	l.action.amend(amended)
	held := stoppedAs(c.Rolls.Read(ctx, roll))
	if held == "" {
		if err := c.AuthorizeResume(ctx, amended.Spec, false); err != nil {
			return err
		}
	}
	// Take the limits only from the flags, so that the WorkerPool's do not replace those of an earlier
	// command.
	policy := l.given.Policy
	policy.Consents, policy.IgnoreHealthChecks = l.spec.Policy.Consents, l.spec.Policy.IgnoreHealthChecks
	policy.RemoteStorage = l.spec.Policy.RemoteStorage
	changes := []rollclient.Change{rollclient.Continue(policy, l.spec.Overrides), l.action.amend}
	if l.spec.Migration != nil && l.spec.Migration.KeepOld {
		changes = append(changes, rollclient.KeepOld)
	}
	if l.uncapped {
		changes = append(changes, rollclient.Uncap)
	}
	roll, err := c.Rolls.Update(context.WithoutCancel(ctx), name, changes...)
	if err != nil {
		return err
	}
	a.noteTemporaryFlags(l.given, roll)
	if held != "" {
		view := c.Rolls.Read(ctx, roll)
		if err := a.printSummary(view); err != nil {
			return err
		}
		return refusef("roll %s is %s, and only `%s` continues it", name, held, terminal.ResumeCommand(view))
	}
	a.say("Continuing roll %s.", name)
	return a.follow(ctx, c, roll, followOptions{again: sameCommandContinues, command: l.action.command, joinsLate: true})
}

// stoppedAs returns "halted" or "paused" if only `replank resume` may continue a roll, and otherwise "".
func stoppedAs(view rollclient.View) string {
	switch {
	case view.Phase() == v1alpha1.RollHalted:
		return "halted"
	case view.Roll.Spec.Paused && !view.Phase().Finished() && !rollclient.Interrupted(view.Roll):
		return "paused"
	default:
		return ""
	}
}

func (a *app) migrateCommand() *cobra.Command {
	var l rollOptions
	var migration v1alpha1.Migration
	cmd := &cobra.Command{
		Use:   "migrate OLD [NEW]",
		Short: "Move everything to a new pool, and delete the old one",
		Long: `Create NEW as a copy of OLD, unless it exists. Then cordon all of OLD, move its
data and pods, soak, and delete it. Until that deletion, replank abort rolls back.
--version, --image, --template and --machine-type describe NEW.

With --keep-name, NEW is a temporary pool, and may be left out. Everything then
moves back to a new pool that has OLD's name.`,
		Example: `  replank migrate workers workers2 --version 1.34
  replank migrate workers --keep-name --version 1.34
  replank migrate small large --machine-type bx2.16x64 --keep-old`,
		Args: func(cmd *cobra.Command, pools []string) error {
			switch {
			case len(pools) == 2:
				migration.To = pools[1]
			case len(pools) != 1 || !migration.KeepName:
				return errors.New("name the old pool and the new one, or one pool with --keep-name")
			}
			return l.parseMigration(cmd, pools[:1], migration)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.startRoll(cmd.Context(), l) },
	}
	addMigrationFlags(cmd.Flags(), &migration)
	a.addRollFlags(cmd, &l)
	return cmd
}

func addMigrationFlags(flags *pflag.FlagSet, migration *v1alpha1.Migration) {
	flags.BoolVar(&migration.KeepOld, "keep-old", false, "leave a migration's old pool drained and cordoned, instead of deleting it")
	flags.BoolVar(&migration.KeepName, "keep-name", false, "migrate to a temporary pool and back, so that the pool keeps its name")
}

// parseMigration validates and stores the arguments of a migration.
func (r *request) parseMigration(cmd *cobra.Command, pools []string, migration v1alpha1.Migration) error {
	if migration.KeepName && migration.To == "" && len(pools) > 0 {
		migration.To = poolplan.TemporaryName(pools[0])
	}
	switch {
	case migration.KeepName && migration.KeepOld:
		return errors.New("give --keep-name or --keep-old, not both: the old pool has to go before its name is free")
	case migration.To == "":
		return errors.New("name the pool to migrate to")
	case len(pools) != 1:
		return errors.New("a migration is from one pool to another")
	case pools[0] == migration.To:
		return errors.New("a migration is from one pool to another. To end under the same name, name the pool once and pass --keep-name")
	case len(r.spec.Targets.Nodes) > 0:
		return errors.New("a migration takes every node of its pool, so --node does not apply")
	case r.selector != "":
		return errors.New("a migration takes every node of its pool, so -l does not apply")
	}
	r.spec.Migration = &migration
	return r.parsePools(cmd, pools)
}
