package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/rollclient"
)

// holdChoice says whether a command that is given no name may choose the roll of a hold.
type holdChoice bool

const (
	anyRoll holdChoice = true
	// neverHold is for the commands that would end a hold while somebody works on its node.
	neverHold holdChoice = false
)

// pick returns the one roll that a command's arguments mean.
func (a *app) pick(ctx context.Context, args []string, choice holdChoice) (*client.Session, *v1alpha1.NodeRoll, error) {
	c, rolls, err := a.pickAll(ctx, args, choice)
	if err != nil {
		return nil, nil, err
	}
	// A hold may stand for weeks. It makes a command ambiguous only if it needs a person.
	if others := slices.DeleteFunc(slices.Clone(rolls), func(roll *v1alpha1.NodeRoll) bool {
		return roll.IsHold() && roll.Status.Phase == v1alpha1.RollRunning
	}); len(others) > 0 {
		rolls = others
	}
	roll, err := rollclient.Only(rolls)
	if err != nil {
		return nil, nil, usageError{err}
	}
	return c, roll, nil
}

// pickAll returns the rolls that a command's arguments may mean: one or more.
func (a *app) pickAll(ctx context.Context, args []string, choice holdChoice) (*client.Session, []*v1alpha1.NodeRoll, error) {
	var name string
	if len(args) > 0 {
		// `replank abort "$UNSET"` must not abort whichever roll there is.
		if name = args[0]; name == "" {
			return nil, nil, usage("the name of the roll is empty")
		}
	}
	c, rolls, err := a.listRolls(ctx)
	if err != nil {
		return nil, nil, err
	}
	if name == "" && choice == neverHold {
		held := slices.ContainsFunc(rolls, func(roll v1alpha1.NodeRoll) bool { return roll.IsHold() && !roll.Status.Phase.Finished() })
		rolls = slices.DeleteFunc(rolls, func(roll v1alpha1.NodeRoll) bool { return roll.IsHold() })
		if held && !slices.ContainsFunc(rolls, func(roll v1alpha1.NodeRoll) bool { return !roll.Status.Phase.Finished() }) {
			return nil, nil, errors.New("no roll is unfinished, and holds are left alone. `replank list` shows them, and `replank release NODE` ends one")
		}
	}
	var current string
	isRoll := slices.ContainsFunc(rolls, func(roll v1alpha1.NodeRoll) bool { return roll.Name == name })
	othersRun := slices.ContainsFunc(rolls, func(roll v1alpha1.NodeRoll) bool { return roll.Name != name && !roll.Status.Phase.Finished() })
	if name != "" && len(rolls) > 0 && (!isRoll || othersRun) {
		declared, _, err := readWorkerPools(ctx, c.API)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, nil, err
		}
		current = poolCatalog{declared: declared, rolls: rolls}.currentName(name)
	}
	picked, err := rollclient.Select(rolls, name, current)
	if errors.Is(err, rollclient.ErrNoRolls) || err == nil {
		return c, picked, err
	}
	if errors.Is(err, rollclient.ErrAmbiguous) {
		return nil, nil, usageError{err}
	}
	return nil, nil, withHint(err, "`replank list` shows their pools")
}

// takesRoll makes a command accept the name of one roll or pool, and -o.
func (a *app) takesRoll(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), a.completeRoll
	a.addOutputFlag(cmd)
	return cmd
}

func (a *app) completeRoll(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	// Shell completion cannot show an error, so it then offers no names.
	_, rolls, _ := a.listRolls(cmd.Context())
	for _, roll := range rolls {
		names = append(names, roll.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
