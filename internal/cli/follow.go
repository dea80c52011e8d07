package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/nodecommand"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/remedy"
)

const leaseLostMessage = "This process lost the Lease and stopped acting. It takes over again when the Lease is free."

// followOptions say how a command follows a roll.
type followOptions struct {
	// again is a sentence that tells the user how to continue after Ctrl-C.
	again string
	// command is the line of --exec, if the roll needs one.
	command string
	// aborting means that the roll is only to be undone, so that the phase Aborted is a success.
	aborting bool
	// allowOlderCRDs lets this process run the controller although it may not upgrade the CRDs.
	allowOlderCRDs bool
	// joinsLate means that the roll began before this command.
	joinsLate bool
}

// follow shows a roll until it has ended, needs a person, or is interrupted.
func (a *app) follow(ctx context.Context, s *client.Session, roll *v1alpha1.NodeRoll, opts followOptions) error {
	run := s.NewRun(ctx, roll, opts.allowOlderCRDs)
	shown := rollDisplay{a.newDisplay(s.Identity, opts.joinsLate), a}
	output := &commandOutput{app: a, boardOpen: a.showsBoard()}
	if opts.command != "" {
		run.Commands = nodecommand.New(s.API, s.Identity, nodecommand.Command{Line: opts.command, Ended: output.ended})
	}
	err := run.Follow(ctx, shown)
	shown.Close()
	output.boardClosed()
	if err != nil && ctx.Err() != nil {
		return a.interrupt(ctx, run, opts.again)
	}
	a.awaitCommands(ctx, run)
	a.closeRun(run)
	if errors.Is(err, client.ErrControllerStopped) {
		return fmt.Errorf("%w. %s", err, opts.again)
	}
	if err != nil {
		return err
	}
	if err := a.printSummary(run.View); err != nil {
		return err
	}
	if phase := run.View.Phase(); phase == v1alpha1.RollSucceeded || run.View.Held() || (phase == v1alpha1.RollAborted && opts.aborting) {
		return nil
	}
	return exitCode(exitBlocked)
}

type rollDisplay struct {
	display
	app *app
}

func (r rollDisplay) LeaseLost() {
	r.Close()
	r.app.say(leaseLostMessage)
}

func (a *app) closeRun(run *client.Run) {
	if err := run.Close(); err != nil {
		a.say("warning: %v", err)
	}
}

// interrupt pauses the roll after Ctrl-C, and tells the user how to continue.
func (a *app) interrupt(ctx context.Context, run *client.Run, again string) error {
	name := run.View.Roll.Name
	a.say("Stopping roll %s. Ctrl-C again exits at once.", name)
	run.Commands.Stop()
	err := run.Interrupt(ctx)
	a.awaitCommands(ctx, run)
	a.closeRun(run)
	if err != nil {
		a.say("error: the roll could not be paused, so an operator would carry on with it: %s %s", sentence(err.Error()), again)
		return exitCode(exitError)
	}

	view := run.View
	if err := a.print(terminal.RecordOf(view, time.Now()), ""); err != nil {
		return err
	}
	switch roll := view.Roll; {
	case view.Phase().Finished():
		a.note("Roll %s had already ended. `replank status %[1]s` shows how.", name)
	case rollclient.Aborting(roll):
		a.note("Roll %s is not yet fully aborted. `replank abort %[1]s` sees that through.", name)
	case len(view.Failures()) > 0:
		a.note("Roll %s has halted: %s `replank status %[1]s` says how to go on.", name, sentence(view.Failures()[0].Message))
	case rollclient.Interrupted(roll):
		a.note("Roll %s is paused, with %d of %d %s. %s `replank abort %[1]s` ends it.", name, roll.Status.Done, roll.Status.Total, terminal.Participle(roll.Spec), again)
	default:
		a.note("Roll %s is paused. `%s` continues it.", name, terminal.ResumeCommand(view))
	}
	if left := remedy.DescribeLeftovers(view.Leftovers()); left != "" {
		a.note("%s", left)
	}
	return exitCode(exitError)
}

func (a *app) printSummary(view rollclient.View) error {
	now := time.Now()
	return a.print(terminal.RecordOf(view, now), terminal.Summary(view, now, a.style(a.Out)))
}
