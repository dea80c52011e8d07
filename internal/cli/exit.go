package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/render/terminal"
)

const (
	exitOK      = 0
	exitError   = 1
	exitUsage   = 2
	exitBlocked = 3
)

// An exitCode is the error of a command that has already printed its messages.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usage(message string) error { return usageError{errors.New(message)} }

// A refusal is a command that the state of a roll does not allow.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// report prints a command's error as one message, and returns the exit code.
func (a *app) report(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return exitOK
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	code, message := exitError, sentence(err.Error())
	switch {
	case errors.As(err, new(usageError)):
		code = exitUsage
		message += fmt.Sprintf(" See `%s --help`.", cmd.CommandPath())
	case errors.As(err, new(refusal)):
		code = exitBlocked
	case ctx.Err() != nil:
		message = "interrupted."
	case errors.Is(err, client.ErrNoCloud):
		message += " Without a cloud, `replank reboot` and `replank maintain` work on nodes in place, and `replank plan -l SELECTOR` plans that."
	case apierrors.IsForbidden(err) && !strings.Contains(message, "permission"):
		message += " Ask an administrator of the cluster for that permission."
	}
	a.say("error: %s", message)
	return code
}

func sentence(text string) string {
	if text = clean(text); strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

func clean(text string) string { return strings.Join(strings.Fields(terminal.Clean(text)), " ") }
