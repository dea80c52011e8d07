package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
)

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status [ROLL|POOL]",
		Short: "Show where a roll stands, and what it waits for",
		Long: `Show every unfinished roll, or else the latest. It needs no cloud credentials. It
exits 3 if a roll is halted or blocked.`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.status(cmd.Context(), args, watch) },
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow each roll until it ends, halts or is blocked")
	return a.takesRoll(cmd)
}

func (a *app) status(ctx context.Context, args []string, watch bool) error {
	c, rolls, err := a.pickAll(ctx, args, anyRoll)
	if errors.Is(err, rollclient.ErrNoRolls) && len(args) == 0 && a.output == "" {
		return a.print(nil, noRolls)
	}
	if err != nil {
		return err
	}
	var views []rollclient.View
	for _, roll := range rolls {
		views = append(views, c.Rolls.Read(ctx, roll))
	}
	if watch && slices.ContainsFunc(views, worthWatching) {
		a.watch(ctx, c, views)
	}
	if err := a.printStatus(views); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil || slices.ContainsFunc(views, func(v rollclient.View) bool { return v.Err != nil }):
		return exitCode(exitError)
	case slices.ContainsFunc(views, func(v rollclient.View) bool {
		return v.Phase() == v1alpha1.RollHalted || v.Phase() == v1alpha1.RollBlocked
	}):
		return exitCode(exitBlocked)
	default:
		return nil
	}
}

// printStatus prints one roll as a record, and several as a list of them.
func (a *app) printStatus(views []rollclient.View) error {
	now := time.Now()
	var records []terminal.Record
	var pages []string
	for _, view := range views {
		records, pages = append(records, terminal.RecordOf(view, now)), append(pages, terminal.Status(view, now, a.style(a.Out)))
	}
	if len(views) == 1 {
		return a.print(records[0], pages[0])
	}
	return a.print(map[string][]terminal.Record{"rolls": records}, strings.Join(pages, "\n"))
}

// worthWatching reports whether a roll may still change. --watch keeps waiting through a pause.
func worthWatching(view rollclient.View) bool {
	return view.Err != nil || (!view.Stopped() && !view.Held()) || view.Phase() == v1alpha1.RollPaused
}

// watch updates and shows the views until no roll is worth watching.
func (a *app) watch(ctx context.Context, c *client.Session, views []rollclient.View) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchers, displays := make([]*rollclient.Watcher, len(views)), make([]display, len(views))
	for i, view := range views {
		watchers[i], displays[i] = c.Rolls.Watch(ctx, view.Roll), terminal.NewLog(a.Err, "", true)
	}
	// The live board takes the whole screen, so it is used only for a single roll.
	if len(views) == 1 {
		displays[0] = a.newDisplay("", true)
		defer displays[0].Close()
	}
	frames := time.NewTicker(client.FrameInterval)
	defer frames.Stop()

	for {
		for i := range views {
			displays[i].Show(views[i], time.Now())
		}
		if !slices.ContainsFunc(views, worthWatching) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-frames.C:
		}
		for i := range views {
			view, ok := watchers[i].View()
			if ok && worthWatching(views[i]) && !worthWatching(view) {
				views[i] = c.Rolls.RefreshReplacements(ctx, view)
			} else if ok {
				views[i] = view
			}
		}
	}
}

const noRolls = "This cluster has no rolls. `replank roll POOL` starts one.\n"

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "list",
		Aliases:    []string{"ls"},
		SuggestFor: []string{"history", "rolls"},
		Short:      "List every roll and hold, with its phase",
		Long: `List every roll that the cluster keeps, oldest first, and every hold. It needs no
cloud credentials, and exits 0 whatever became of them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.list(cmd.Context()) },
	}
	a.addOutputFlag(cmd)
	return cmd
}

func (a *app) list(ctx context.Context) error {
	c, rolls, err := a.listRolls(ctx)
	if err != nil {
		return err
	}
	views := make([]rollclient.View, len(rolls))
	for i := range rolls {
		// The status of an unfinished roll may be out of date. Its NodeReplacements and Events give the true
		// phase.
		if views[i] = (rollclient.View{Roll: &rolls[i]}); !views[i].Phase().Finished() {
			if views[i] = c.Rolls.Read(ctx, &rolls[i]); views[i].Err != nil {
				return views[i].Err
			}
		}
	}
	// A role from before there were holds may not list them. Their rolls then stand in for them.
	stored, err := c.Rolls.ListHolds(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	var holds []client.Hold
	for i := range stored {
		holds = append(holds, client.Hold{Object: &stored[i]})
	}
	listing := terminal.ListingOf(views, holds...)
	if len(rolls)+len(holds) == 0 {
		return a.print(listing, noRolls)
	}
	return a.print(listing, terminal.List(listing, time.Now(), a.style(a.Out)))
}
