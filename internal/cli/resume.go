package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/render/terminal"
)

func (a *app) pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause [ROLL|POOL]",
		Short: "Hold a roll where it is, until it is resumed",
		RunE:  func(cmd *cobra.Command, args []string) error { return a.pause(cmd.Context(), args) },
	}
	return a.takesRoll(cmd)
}

func (a *app) pause(ctx context.Context, args []string) error {
	c, roll, err := a.pick(ctx, args, neverHold)
	if err != nil {
		return err
	}
	if rollclient.Aborting(roll) && !roll.Status.Phase.Finished() {
		return refusef("roll %s is being aborted, which cannot be paused", roll.Name)
	}
	if roll, err = c.Rolls.Update(ctx, roll.Name, rollclient.Pause); err != nil {
		return err
	}
	if roll.Status.Phase.Finished() {
		return finished(roll, "pause")
	}
	view := c.Rolls.Read(ctx, roll)
	return a.print(terminal.RecordOf(view, time.Now()), fmt.Sprintf("Roll %s is paused. `%s` continues it.\n", clean(roll.Name), terminal.ResumeCommand(view)))
}

func finished(roll *v1alpha1.NodeRoll, verb string) error {
	return fmt.Errorf("there is nothing to %s: roll %s has ended as %s", verb, roll.Name, roll.Status.Phase)
}

// resumeOptions holds the flags of resume or abort. Both change a roll and then follow it.
type resumeOptions struct {
	// request holds the limits and consents that resume was given.
	request
	// names holds the arguments of resume, without those of a job.
	names     []string
	abort     bool
	leftovers bool
	shrinkTo  *int32
	skip      []string
}

func (a *app) resumeCommand() *cobra.Command {
	s := &resumeOptions{}
	cmd := a.resumeOrAbortCommand(s)
	cmd.Use, cmd.Short = "resume [ROLL|POOL]", "Lift a pause, retry what failed, and see the roll through"
	cmd.Flags().Var(setFlag(&s.skip, "NODE"), "skip", "leave this target as it is, by node name or machine id (repeatable)")
	cmd.Long = `Lift a pause, retry what failed, and see the roll through. Limits and consents
that are given are applied to the roll first. The others keep their values. A roll
of maintain --exec needs its command again. A halted or paused roll takes a
corrected command or image.`
	cmd.Example = `  replank resume
  replank resume workers --max-surge 0 --max-unavailable 1`
	s.addPolicyFlags(cmd.Flags())
	s.addOutageFlag(cmd.Flags())
	s.action.addMaintainFlags(cmd.Flags())
	s.action.addRebootFlag(cmd.Flags())
	s.action.addNamespaceFlag(cmd.Flags())
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if s.action.job != nil || s.action.command != "" {
			args, err = s.action.parse(cmd, args)
		}
		s.names = args
		return cmp.Or(err, cobra.MaximumNArgs(1)(cmd, args), s.mergePolicy())
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.resumeOrAbort(cmd.Context(), s.names, *s) }
	return cmd
}

func (a *app) abortCommand() *cobra.Command {
	s := &resumeOptions{abort: true}
	cmd := a.resumeOrAbortCommand(s)
	cmd.Flags().BoolVar(&s.leftovers, "leftovers", false, "undo what rolls left in POOL that were deleted before they had finished")
	size := cmd.Flags().Int32("shrink-to", 0, "with --leftovers, also drain and remove machines until the pool has this many")
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("shrink-to") {
			return nil
		}
		if s.shrinkTo = size; !s.leftovers || *size < 1 {
			return usage("--shrink-to needs --leftovers, and a size of at least 1")
		}
		return nil
	})
	cmd.Use, cmd.Short = "abort [ROLL|POOL]", "End a roll, and undo what has not yet been deleted"
	return cmd
}

func (a *app) resumeOrAbortCommand(s *resumeOptions) *cobra.Command {
	cmd := &cobra.Command{
		RunE: func(cmd *cobra.Command, args []string) error { return a.resumeOrAbort(cmd.Context(), args, *s) },
	}
	a.options.Cloud.AddFlags(cmd.Flags())
	a.addLeaseFlag(cmd.Flags())
	return a.takesRoll(cmd)
}

func (a *app) resumeOrAbort(ctx context.Context, args []string, s resumeOptions) error {
	if s.leftovers {
		return a.abortLeftovers(ctx, args, s)
	}
	verb, doing, choice := "resume", "Resuming", anyRoll
	if s.abort {
		verb, doing, choice = "abort", "Aborting", neverHold
	}
	c, roll, err := a.pick(ctx, args, choice)
	if err != nil {
		return err
	}
	if phase := roll.Status.Phase; phase.Finished() {
		// Repeating a command that has already had its effect succeeds.
		if (phase == v1alpha1.RollAborted) == s.abort {
			a.say("Roll %s has already ended.", roll.Name)
			return a.printSummary(c.Rolls.Read(ctx, roll))
		}
		return finished(roll, verb)
	}
	spec, err := a.checkResume(&s, c.Rolls.Read(ctx, roll))
	if err != nil {
		return err
	}
	aborting := s.abort || rollclient.Aborting(roll)
	opts := followOptions{again: fmt.Sprintf("`replank %s %s` continues it.", verb, roll.Name), aborting: aborting, allowOlderCRDs: aborting, joinsLate: true}
	if opts.command = s.action.command; opts.command != "" {
		opts.again = sameCommandContinues
	}
	if err := c.AuthorizeResume(ctx, spec, aborting); errors.Is(err, install.ErrOlder) {
		return fmt.Errorf("%w, and then repeat this command. `replank abort %s` can be used without that", err, roll.Name)
	} else if err != nil {
		return err
	}
	hold, err := holdOf(ctx, c, roll)
	if err != nil {
		return err
	}
	if roll, err = c.Rolls.Update(context.WithoutCancel(ctx), roll.Name, s.changes()...); err != nil {
		return err
	}
	a.noteTemporaryFlags(s.spec, roll)
	a.say("%s roll %s.", doing, roll.Name)
	switch {
	case hold == nil:
		return a.follow(ctx, c, roll, opts)
	case aborting || hold.DeletionTimestamp != nil || len(s.skip) > 0:
		// A NodeHold whose roll has ended holds nothing, so it goes too.
		return a.releaseHolds(ctx, c, []*v1alpha1.NodeHold{hold})
	default:
		return a.awaitHolds(ctx, c, []*v1alpha1.NodeHold{hold})
	}
}

// checkResume validates the flags against a roll, and returns the spec that has its action from now on.
func (a *app) checkResume(s *resumeOptions, view rollclient.View) (v1alpha1.NodeRollSpec, error) {
	err := s.checkFlagsApply(view.Roll)
	if err == nil && len(s.skip)+len(s.spec.Overrides.AcceptDataLoss)+len(s.spec.Overrides.AcceptOutage) > 0 {
		err = s.resolveNodes(view)
	}
	if err != nil {
		return view.Roll.Spec, err
	}
	return a.checkAction(*s, view)
}

func (s resumeOptions) changes() []rollclient.Change {
	if s.abort {
		return []rollclient.Change{rollclient.RetryAbort, rollclient.Abort}
	}
	changes := []rollclient.Change{rollclient.Amend(s.spec.Policy, s.spec.Overrides), rollclient.Resume(s.skip), s.action.amend}
	if s.uncapped {
		changes = append(changes, rollclient.Uncap)
	}
	return changes
}

// noteTemporaryFlags tells the user where to keep the limits and consents of the flags, if the roll belongs
// to a WorkerPool or a Terraform resource that may replace them.
func (a *app) noteTemporaryFlags(given v1alpha1.NodeRollSpec, roll *v1alpha1.NodeRoll) {
	switch declared := roll.Labels[v1alpha1.WorkerPoolLabel]; {
	case reflect.ValueOf(given.Policy).IsZero() && reflect.ValueOf(given.Overrides).IsZero():
	case declared != "":
		a.note("The flags hold for this roll, until the policy of WorkerPool %s changes. To keep them, set them in its spec.policy and spec.overrides.", declared)
	case roll.Annotations[v1alpha1.TerraformAnnotation] != "":
		a.note("The flags hold for this roll. To keep them, set them in the policy and overrides of its Terraform resource.")
	}
}

// resolveNodes expands the short node names in the flags, and checks that the nodes of --skip can be skipped.
func (s *resumeOptions) resolveNodes(view rollclient.View) (err error) {
	if view.Err != nil {
		return view.Err
	}
	var nodes []string
	for _, r := range view.Replacements {
		nodes = append(nodes, cmp.Or(r.Spec.Node, r.Spec.Machine))
	}
	for _, typed := range []*[]string{&s.skip, &s.spec.Overrides.AcceptDataLoss, &s.spec.Overrides.AcceptOutage} {
		if *typed, err = fullNames(*typed, nodes); err != nil {
			return err
		}
	}
	return checkSkips(view, s.skip, nodes)
}

func checkSkips(view rollclient.View, skips, nodes []string) error {
	if len(skips) > 0 && view.Roll.Spec.Migration != nil {
		return fmt.Errorf("roll %s is a migration, which takes every node of its pool, so none can be skipped", view.Roll.Name)
	}
	for _, name := range skips {
		at := slices.IndexFunc(view.Replacements, func(r *v1alpha1.NodeReplacement) bool {
			return r.Spec.Node == name || r.Spec.Machine == name
		})
		if at < 0 {
			err := fmt.Errorf("cannot skip %q: it is no target of roll %s. `replank status %[2]s -o yaml` lists them", name, view.Roll.Name)
			return withHint(err, suggestNode([]string{name}, nodes))
		}
		if status := view.Replacements[at].Status; !rollclient.Skippable(status) {
			if view.Roll.Spec.InPlace != nil {
				return fmt.Errorf("cannot skip %q: the work on it has begun, and has not failed", name)
			}
			return fmt.Errorf("cannot skip %q: the deletion of its machine may already have been sent", name)
		}
	}
	return nil
}

// abortLeftovers undoes the changes to a pool of rolls that were deleted before they had finished.
func (a *app) abortLeftovers(ctx context.Context, args []string, s resumeOptions) error {
	if len(args) == 0 || args[0] == "" {
		return usage("--leftovers needs the name of a pool")
	}
	pool := args[0]
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	cleanUp, known, err := c.Rolls.CleanUpSpec(ctx, pool)
	if err == nil && !known {
		// Check that the pool exists. A mistyped name would have nothing to undo, and so would seem to
		// succeed.
		if _, err = c.Plan(ctx, v1alpha1.NodeRollSpec{Pools: cleanUp.Pools}); errors.Is(err, client.ErrNoCloud) {
			err = fmt.Errorf("no deleted roll has left anything in pool %q. `kubectl get nodereplacements` shows what any has left", pool)
		}
	}
	if err != nil {
		return err
	}
	if s.shrinkTo != nil && cleanUp.InPlace != nil {
		return usage("the deleted roll worked in place, and added no machine for --shrink-to to remove")
	}
	if s.shrinkTo != nil {
		// Clean up in two steps. The nodes must be back in service before the shrink, but the pool's maximum
		// size can be restored only after it.
		if err := a.runStep(ctx, c, cleanUp, rollclient.CleanUp(v1alpha1.CleanUpKeepRecords)); err != nil {
			return err
		}
		shrink := v1alpha1.NodeRollSpec{Pools: []string{pool}, Shrink: &v1alpha1.Shrink{Size: *s.shrinkTo}}
		if err := a.runStep(ctx, c, shrink); err != nil {
			a.note("Once that roll has ended, `replank abort %s --leftovers` does the rest.", pool)
			return err
		}
	}
	return a.runStep(ctx, c, cleanUp, rollclient.CleanUp(v1alpha1.CleanUpAll))
}

// runStep creates a roll and follows it to its end.
func (a *app) runStep(ctx context.Context, c *client.Session, spec v1alpha1.NodeRollSpec, changes ...rollclient.Change) error {
	// A session remembers that it may run the controller. Each step uses a copy, so that it checks again.
	c = new(*c)
	rolls, err := c.Rolls.List(ctx)
	if err != nil {
		return err
	}
	if err := c.AuthorizeResume(ctx, spec, false); err != nil {
		return err
	}
	roll, created, err := c.Rolls.Create(ctx, spec, rolls, append(slices.Clone(changes), rollclient.ByCommand)...)
	if err != nil {
		return err
	}
	if !created {
		return refusef("pool %s has an unfinished roll, %s. Finish it with `replank resume %[2]s`, or end it with `replank abort %[2]s`", spec.Pools[0], roll.Name)
	}
	if spec.Abort {
		a.say("Undoing what was left in %s, as roll %s.", strings.Join(spec.Pools, " and "), roll.Name)
	} else {
		a.say("Shrinking %s to %d, as roll %s.", spec.Pools[0], spec.Shrink.Size, roll.Name)
	}
	return a.follow(ctx, c, roll, followOptions{again: fmt.Sprintf("`replank resume %s` continues it.", roll.Name), aborting: spec.Abort})
}
