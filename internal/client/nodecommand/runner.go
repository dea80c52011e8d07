// Package nodecommand runs the command of `replank maintain --exec`, once for each node whose turn has come.
//
// The controller, in this process or another, only stores that a node may be acted on. This package is the
// other half of the protocol that v1alpha1.NodeAction describes.
package nodecommand

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/kube/expression"
)

// Digest returns what a roll stores in place of its command.
func Digest(line string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(line))) }

// A Command is a line for the local shell.
type Command struct {
	Line string
	// Ended gets the result of each run. It may be called from several goroutines at once.
	Ended func(Result)
}

// A Runner runs one command for the nodes of one roll. A nil *Runner runs nothing.
type Runner struct {
	api      client.Client
	identity string
	command  Command

	stopped atomic.Bool
	serving sync.WaitGroup

	mu sync.Mutex
	// busy has the nodes whose action is being taken, run or recorded, each with the error of the latest
	// request for it.
	busy map[string]error
}

// New returns a runner that takes actions under the given identity.
func New(api client.Client, identity string, command Command) *Runner {
	return &Runner{api: api, identity: identity, command: command, busy: map[string]error{}}
}

// Serve starts the command for each node of the view that waits for it, and returns at once.
func (r *Runner) Serve(ctx context.Context, view rollclient.View) {
	if r == nil || view.Gone || !r.mayStart(view.Roll) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rep := range view.Replacements {
		if _, busy := r.busy[rep.Spec.Node]; busy || !offered(rep, time.Now()) {
			continue
		}
		r.busy[rep.Spec.Node] = nil
		// The outcome of a command that has started must be recorded, even after Ctrl-C.
		r.serving.Go(func() { r.serve(context.WithoutCancel(ctx), rep) })
	}
}

func (r *Runner) serve(ctx context.Context, rep *v1alpha1.NodeReplacement) {
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.busy, rep.Spec.Node)
	}()
	action := &storedAction{Runner: r, rep: rep}
	if !action.take(ctx) {
		return
	}
	if !time.Now().Before(actionOf(rep).Deadline.Time) {
		// The answers on which the controller allowed the action are too old by now.
		action.record(ctx, Result{Outcome: v1alpha1.ActionFailed, Message: "the command was not started, since the API server answered too late"})
		return
	}
	ended := make(chan Result, 1)
	subject := expression.Subject{Roll: rep.Spec.Roll, Pool: rep.Spec.Pool, Zone: rep.Spec.Zone, Node: rep.Spec.Node, Machine: rep.Spec.Machine}
	go func() { ended <- runShell(r.command.Line, subject) }()
	result := action.answerUntil(ctx, ended)
	r.command.Ended(result)
	action.record(ctx, result)
}

// mayStart reports whether the roll is this command's, and may start on another node.
func (r *Runner) mayStart(roll *v1alpha1.NodeRoll) bool {
	inPlace := roll.Spec.InPlace
	return !r.stopped.Load() && inPlace != nil && inPlace.Exec != nil && inPlace.Exec.Digest == Digest(r.command.Line) &&
		!roll.Spec.Paused && !rollclient.Aborting(roll) && roll.Status.Phase != v1alpha1.RollHalted
}

func (r *Runner) note(node string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.busy[node] = err
}

// Err returns why a request about some node's command is being retried, or nil.
func (r *Runner) Err() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, node := range slices.Sorted(maps.Keys(r.busy)) {
		if err := r.busy[node]; err != nil {
			return fmt.Errorf("record the command for node %s: %w", node, err)
		}
	}
	return nil
}

// Stop keeps further commands from starting, and returns the nodes for which Wait will wait.
func (r *Runner) Stop() []string {
	if r == nil {
		return nil
	}
	r.stopped.Store(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.busy))
}

// Wait returns once every command that was started has ended, and its outcome is stored.
func (r *Runner) Wait() {
	if r != nil {
		r.serving.Wait()
	}
}
