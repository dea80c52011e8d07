package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/replank/replank/internal/render/report"
)

// toStdout is the file name that means standard output.
const toStdout = "-"

func (a *app) reportCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "report [ROLL|POOL]",
		Short: "Write the account of a roll, for a change ticket",
		Long: `Report on the unfinished roll, or else the latest: every machine's steps, where the
time went, what storage answered before each deletion, and every override. It
needs no cloud credentials, and exits 0 whatever became of the roll.`,
		Example: `  replank report --html roll.html     # one page that needs no other file
  replank report workers-2 -o json    # the same data`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.writeReport(cmd.Context(), args, file) },
	}
	cmd.Flags().Var(checkedFlag{"FILE", func(name string) error {
		if file = name; file == "" {
			return errors.New("name a file, or - for standard output")
		}
		return nil
	}}, "html", "write the page to this file; - is standard output")
	return a.takesRoll(cmd)
}

func (a *app) writeReport(ctx context.Context, args []string, file string) error {
	if file == toStdout && a.output != "" {
		return usage("--html - and --output both write to standard output, so give --html a file")
	}
	c, roll, err := a.pick(ctx, args, anyRoll)
	if err != nil {
		return err
	}
	// status shows a partial view, but a report that lacks some machines would mislead.
	view := c.Rolls.Read(ctx, roll)
	if view.Err != nil {
		return view.Err
	}
	if view.Gone {
		return fmt.Errorf("roll %s has just been deleted", roll.Name)
	}
	account := report.New(view, c.ClusterName, time.Now())
	if file == "" {
		return a.print(account, report.Text(account, a.style(a.Out)))
	}
	page, err := report.HTML(account)
	if err != nil {
		return err
	}
	if file == toStdout {
		_, err = a.Out.Write(page)
		return err
	}
	if err := replaceFile(file, page); err != nil {
		// The error may name the temporary file, which would confuse the user.
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("cannot write %s: %w", file, err)
	}
	a.say("Wrote the report of roll %s (%s) to %s.", account.Name, account.Phase, file)
	return a.print(account, "")
}

// replaceFile writes a file atomically. An existing file keeps its permissions, and a symbolic link is
// followed.
func replaceFile(path string, data []byte) error {
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		// A pipe or a device must be written in place. For a folder, this returns the usual error.
		if !old.Mode().IsRegular() {
			return os.WriteFile(path, data, mode)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = old.Mode().Perm()
	}
	temporary, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".replank-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(data)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}
