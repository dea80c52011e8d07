package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/kube/blocking"
	"github.com/replank/replank/internal/render/terminal"
)

// maxPageWidth keeps prose readable in a very wide window.
const maxPageWidth = 120

// policyFormat is the format in which plan prints a file for --policy.
const policyFormat = "policy"

// addOutputFlag adds -o, which takes json, yaml and any formats of the command's own.
func (a *app) addOutputFlag(cmd *cobra.Command, own ...string) {
	formats := append([]string{"json", "yaml"}, own...)
	cmd.Flags().VarP(checkedFlag{strings.Join(formats, "|"), func(value string) error {
		if !slices.Contains(formats, value) {
			return errors.New("use " + strings.Join(formats, " or "))
		}
		a.output = value
		return nil
	}}, "output", "o", "print data for programs")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// print writes a command's result to stdout: data if -o asks for it, else page.
func (a *app) print(data any, page string) (err error) {
	text := []byte(a.withClusterFlags(page))
	switch a.output {
	case "json":
		text, err = json.MarshalIndent(data, "", "  ")
		text = append(text, '\n')
	case "yaml":
		text, err = yaml.Marshal(data)
	}
	if err == nil {
		_, err = a.Out.Write(text)
	}
	return err
}

// terminalFD returns the file descriptor of a stream, and whether the stream is a terminal.
func terminalFD(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func size(fd int) (width, height int) {
	width, height, err := term.GetSize(fd)
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

func (a *app) style(w io.Writer) terminal.Style {
	fd, ok := terminalFD(w)
	if !ok || a.Getenv("TERM") == "dumb" {
		return terminal.Style{}
	}
	width, _ := size(fd)
	return terminal.Style{Color: a.Getenv("NO_COLOR") == "", Width: min(width, maxPageWidth)}
}

// A display shows a roll as it goes on.
type display interface {
	Show(rollclient.View, time.Time)
	// Close gives the terminal back for ordinary output, until the next Show.
	Close()
}

// showsBoard reports whether progress is shown as the live board, and not as lines.
func (a *app) showsBoard() bool {
	_, ok := terminalFD(a.Err)
	return ok && !a.verbose && a.Getenv("TERM") != "dumb"
}

func (a *app) newDisplay(self string, joinsLate bool) display {
	if !a.showsBoard() {
		return terminal.NewLog(a.Err, self, joinsLate)
	}
	fd, _ := terminalFD(a.Err)
	return &terminal.Screen{Out: a.Err, Size: func() (int, int) { return size(fd) }, Color: a.style(a.Err).Color, Self: self}
}

// confirm returns nil only if a person at a terminal says yes.
func (a *app) confirm(ctx context.Context, question string) error {
	if _, ok := terminalFD(a.In); !ok {
		return usage("there is no terminal to confirm on, so pass --yes. Nothing was changed")
	}
	fmt.Fprintf(a.Err, "\n%s [y/N] ", clean(question))
	answer, err := blocking.Call(ctx, func() (string, error) { return bufio.NewReader(a.In).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(a.Err)
	} else if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	a.say("Nothing was changed.")
	return exitCode(exitError)
}
