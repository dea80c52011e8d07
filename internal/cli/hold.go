package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/phrase"
)

// maxReason repeats the CRD's limit, so that it is not met only after the first of several holds is stored.
const maxReason = 1024

// holdOptions holds the flags of hold.
type holdOptions struct {
	request
	remove, yes bool
	reason      string
}

// appliesToHold reports whether a flag of a roll's policy means anything for a single node that nobody replaces.
func appliesToHold(flag string) bool {
	return !slices.Contains([]string{"max-surge", "max-unavailable", "max-parallel", "canary", "soak", "probe-storage-class"}, flag)
}

func (a *app) holdCommand() *cobra.Command {
	var h holdOptions
	cmd := &cobra.Command{
		Use:        "hold NODE...",
		SuggestFor: []string{"drain", "cordon", "lock"},
		Short:      "Take nodes out of service, and return once they are safe to touch",
		Long: `Wait for the nodes' turn, drain them, and return once they are safe to touch. They
stay held, with no process running, until replank release. Nodes that cannot be
offline together exit 3 before anything is touched. However it was stopped, the
same command continues, and asks storage again.`,
		Example: `  replank hold worker-a1 --reason "new DIMM, ticket 4711"
  replank hold worker-a1 --remove    # move its data off first`,
		ValidArgsFunction: a.completeNode,
		Args: func(_ *cobra.Command, nodes []string) error {
			switch overrides := h.spec.Overrides; {
			case h.remove && len(overrides.AcceptOutage) > 0:
				return errors.New("--accept-outage is for a node that keeps its disks, so it does not go with --remove")
			case !h.remove && len(overrides.AcceptDataLoss) > 0:
				return errors.New("--accept-data-loss needs --remove, since the node otherwise keeps its disks")
			case len(h.reason) > maxReason:
				return fmt.Errorf("--reason may have %d bytes at most", maxReason)
			}
			return h.parseHeldNodes(nodes, h.remove)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.hold(cmd.Context(), h) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&h.remove, "remove", false, "the nodes may lose their disks, so move their data off first")
	flags.StringVar(&h.reason, "reason", "", "`TEXT` that tells other people why the nodes are held")
	flags.BoolVarP(&h.yes, "yes", "y", false, "do not ask; this also consents to installing the CRDs")
	h.addSomePolicyFlags(flags, appliesToHold)
	h.addWorkerPoolFlag(flags)
	a.addLeaseFlag(flags)
	a.addOutputFlag(cmd)
	return cmd
}

func (a *app) hold(ctx context.Context, h holdOptions) error {
	c, rolls, err := a.listRolls(ctx)
	if err != nil {
		return err
	}
	stored, err := c.Rolls.ListHolds(ctx)
	if err != nil {
		return err
	}
	if h.request, err = a.resolveLive(ctx, c, h.request, rolls); err != nil {
		return err
	}
	var standing []string
	for _, node := range h.spec.Targets.Nodes {
		if holds := rollclient.HoldsOn(stored, node); len(holds) > 0 {
			if err := h.mayContinue(holds); err != nil {
				return err
			}
			standing = append(standing, node)
		}
	}
	if len(standing) == len(h.spec.Targets.Nodes) {
		err = c.AuthorizeResume(ctx, h.spec, false)
	} else {
		err = a.approveHolds(ctx, c, &h, standing)
	}
	if err != nil {
		return err
	}
	// Ctrl-C must not leave only some of the nodes held.
	holds, err := h.store(context.WithoutCancel(ctx), c, standing)
	if err != nil {
		return err
	}
	return a.awaitHolds(ctx, c, holds)
}

// mayContinue refuses to share a node's holds, unless this command made them. Whoever released first would
// return the node to service under the other's hands.
func (h holdOptions) mayContinue(holds []v1alpha1.NodeHold) error {
	for _, hold := range holds {
		node, why := hold.Spec.Node, ""
		if hold.Spec.Reason != "" {
			why = fmt.Sprintf(" (%q)", hold.Spec.Reason)
		}
		switch {
		case hold.DeletionTimestamp != nil:
			return refusef("node %s is being released. `replank release %[1]s` sees that through, and it can then be held again", node)
		case !rollclient.MadeByCommand(hold) || hold.Name != node || (h.reason != "" && hold.Spec.Reason != "" && h.reason != hold.Spec.Reason):
			return refusef("somebody else holds node %s, with NodeHold %s%s. When their work is over, `replank release %[1]s` ends that", node, hold.Name, why)
		case hold.Spec.Remove && !h.remove:
			return refusef("node %s is held for removal%s. Pass --remove to continue that, or run `replank release %[1]s` first", node, why)
		case !hold.Spec.Remove && h.remove:
			return refusef("node %s is held with its data still on it%s. Run `replank release %[1]s`, and then hold it with --remove", node, why)
		}
	}
	return nil
}

// approveHolds plans the holds that do not exist yet, checks permissions, and asks the user to confirm.
func (a *app) approveHolds(ctx context.Context, c *client.Session, h *holdOptions, standing []string) error {
	plan, err := c.PlanHolds(ctx, h.spec, standing)
	if err != nil {
		return err
	}
	plan.Findings = append(plan.Findings, h.uncheckedFindings()...)
	if !plan.Allowed {
		return cmp.Or(a.print(terminal.HoldsOfPlan(plan.Answer), terminal.HoldPlan(plan.Answer, a.style(a.Out))), error(exitCode(exitBlocked)))
	}
	crds, err := c.AuthorizeRoll(ctx, plan.Plan)
	if err != nil {
		return err
	}
	fmt.Fprint(a.Err, a.withClusterFlags(terminal.HoldPlan(plan.Answer, a.style(a.Err))))
	h.spec.AcceptedLosses = plan.AcceptedLosses
	return a.confirmAndInstall(ctx, c, crds, h.yes, "Drain and hold "+phrase.Some(plan.Nodes)+" in")
}

// store creates the holds, and amends those that stand.
func (h holdOptions) store(ctx context.Context, c *client.Session, standing []string) (holds []*v1alpha1.NodeHold, err error) {
	for i, node := range h.spec.Targets.Nodes {
		hold := rollclient.NewHold(h.spec, node, h.reason)
		if slices.Contains(standing, node) {
			hold, err = c.Rolls.ContinueHold(ctx, node, rollclient.NewHold(h.given, node, h.reason).Spec)
		} else if err = c.API.Create(ctx, hold); err != nil {
			err = fmt.Errorf("create the hold %s: %w", node, err)
		}
		if err != nil && i > 0 {
			return nil, fmt.Errorf("%w. The holds before it stand: %s", err, strings.Join(h.spec.Targets.Nodes[:i], ", "))
		} else if err != nil {
			return nil, err
		}
		holds = append(holds, hold)
	}
	return holds, nil
}

// awaitHolds shows holds until they are all Ready, one needs a person, or the command is interrupted.
func (a *app) awaitHolds(ctx context.Context, c *client.Session, holds []*v1alpha1.NodeHold) error {
	state, err := c.AwaitHolds(ctx, holds, a.newHoldProgress(c))
	if err != nil && ctx.Err() != nil {
		var nodes []string
		for _, hold := range holds {
			nodes = append(nodes, hold.Spec.Node)
		}
		a.note("Stopped before the nodes were safe to touch. The holds stand, and the same command continues them. `replank release %s` ends them.", strings.Join(nodes, " "))
		return exitCode(exitError)
	}
	if err != nil {
		return err
	}
	return a.printHolds(state, client.Hold.Ready)
}

// printHolds prints what became of some holds, and returns exitBlocked unless each has reached its goal.
func (a *app) printHolds(state client.HoldState, reached func(client.Hold) bool) error {
	if err := a.print(terminal.HoldsOf(state.Holds), terminal.Holds(state.Holds, a.style(a.Out))); err != nil {
		return err
	}
	if slices.ContainsFunc(state.Holds, func(h client.Hold) bool { return !reached(h) }) {
		return exitCode(exitBlocked)
	}
	return nil
}
