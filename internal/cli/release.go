package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
)

func (a *app) releaseCommand() *cobra.Command {
	var nodes []string
	cmd := &cobra.Command{
		Use:        "release NODE...",
		SuggestFor: []string{"uncordon", "unhold", "unlock"},
		Short:      "Return held nodes to service, and wait until storage is whole",
		Long: `End the nodes' holds, and return once the nodes are back in service, and storage
and the workloads are whole. A node that is not held is no error. It exits 3 if a
release halts. However it was stopped, the same command continues.`,
		Example:           "  replank release worker-a1",
		ValidArgsFunction: a.completeNode,
		Args: func(_ *cobra.Command, args []string) (err error) {
			nodes, err = parseNodes(args)
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.release(cmd.Context(), nodes) },
	}
	a.addLeaseFlag(cmd.Flags())
	a.addOutputFlag(cmd)
	return cmd
}

func (a *app) release(ctx context.Context, nodes []string) error {
	c, rolls, err := a.listRolls(ctx)
	if err != nil {
		return err
	}
	stored, err := c.Rolls.ListHolds(ctx)
	if err != nil {
		return err
	}
	known, err := nodeNames(ctx, c.API, rolls)
	if err != nil {
		return err
	}
	// The Node of a hold for removal may be gone, also when this command is repeated.
	for _, hold := range stored {
		known = append(known, hold.Spec.Node)
	}
	for _, roll := range rolls {
		if roll.IsHold() {
			known = append(known, roll.Spec.Targets.Nodes...)
		}
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if nodes, err = fullNames(nodes, known); err != nil {
		return err
	}
	var holds []*v1alpha1.NodeHold
	var free []string
	for _, node := range nodes {
		switch hold, err := holdToRelease(node, stored, rolls); {
		case err != nil:
			return err
		case hold != nil:
			holds = append(holds, hold)
		case !slices.Contains(known, node):
			return unknownNode(node, known)
		default:
			free = append(free, node)
		}
	}
	for _, node := range free {
		a.say("Node %s is not held.", node)
	}
	if len(holds) == 0 {
		return a.print(terminal.HoldsOf(nil), "")
	}
	if err := c.AuthorizeResume(ctx, client.HoldSpec(), false); err != nil {
		return err
	}
	return a.releaseHolds(ctx, c, holds)
}

// holdToRelease returns a node's hold, or nil if nothing holds it.
func holdToRelease(node string, stored []v1alpha1.NodeHold, rolls []v1alpha1.NodeRoll) (*v1alpha1.NodeHold, error) {
	holds := rollclient.HoldsOn(stored, node)
	if len(holds) == 1 {
		return &holds[0], nil
	}
	if at := slices.IndexFunc(holds, rollclient.MadeByCommand); at >= 0 {
		return &holds[at], nil
	}
	if len(holds) > 1 {
		var names []string
		for _, hold := range holds {
			names = append(names, hold.Name)
		}
		return nil, refusef("node %s has several holds: %s. End yours with `kubectl delete nodehold NAME`", node, strings.Join(names, ", "))
	}
	for _, roll := range rolls {
		if roll.IsHold() && !roll.Status.Phase.Finished() && slices.Contains(roll.Spec.Targets.Nodes, node) {
			return nil, refusef("node %s has no NodeHold, and roll %s still has it. `replank abort %[2]s` returns it to service", node, roll.Name)
		}
	}
	return nil, nil
}

// releaseHolds deletes holds, and shows them until each is gone or needs a person.
func (a *app) releaseHolds(ctx context.Context, c *client.Session, holds []*v1alpha1.NodeHold) error {
	state, err := c.Release(ctx, holds, a.newHoldProgress(c))
	if err != nil && ctx.Err() != nil {
		a.note("Stopped before the nodes were back in service. An operator goes on with the release, and so does the same command.")
		return exitCode(exitError)
	}
	if err != nil {
		return err
	}
	return a.printHolds(state, client.Hold.Released)
}

// holdOf returns the NodeHold whose work a roll does, or nil.
func holdOf(ctx context.Context, c *client.Session, roll *v1alpha1.NodeRoll) (*v1alpha1.NodeHold, error) {
	if roll.HoldName() == "" {
		return nil, nil
	}
	holds, err := c.Rolls.ListHolds(ctx)
	if at := slices.IndexFunc(holds, func(hold v1alpha1.NodeHold) bool { return metav1.IsControlledBy(roll, &hold) }); at >= 0 {
		return &holds[at], nil
	}
	return nil, err
}
