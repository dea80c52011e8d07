package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/nodecommand"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/roll/phrase"
)

// A commandOutput prints what the command of --exec wrote, once it has ended for a node.
type commandOutput struct {
	app *app

	mu sync.Mutex
	// boardOpen means that the live board has the screen. Only the output of failures is then kept, in held.
	boardOpen bool
	held      strings.Builder
}

func (o *commandOutput) ended(result nodecommand.Result) {
	var lines strings.Builder
	for line := range strings.Lines(result.Output) {
		fmt.Fprintf(&lines, "%s | %s\n", terminal.Clean(result.Node), strings.TrimRight(terminal.Clean(line), " "))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.boardOpen {
		fmt.Fprint(o.app.Err, lines.String())
	} else if result.Outcome != v1alpha1.ActionSucceeded {
		o.held.WriteString(lines.String())
	}
}

func (o *commandOutput) boardClosed() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.boardOpen = false
	fmt.Fprint(o.app.Err, o.held.String())
}

// awaitCommands returns once no command of --exec runs.
func (a *app) awaitCommands(ctx context.Context, run *client.Run) {
	if nodes := run.Commands.Stop(); len(nodes) > 0 {
		a.say("Waiting for the command to end for %s. If Ctrl-C exits before then, the command runs on and its result is lost.", phrase.Some(nodes))
		run.FinishCommands(ctx)
	}
}
