// Package cli is the replank command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/version"
)

// Env is everything that the commands use from the process.
type Env struct {
	// Args starts with the program's name.
	Args     []string
	In       io.Reader
	Out, Err io.Writer
	Getenv   func(string) string
	// Signals stops a command: cleanly at the first signal, and at once at the second.
	Signals <-chan os.Signal
	// SetLogger sets the process-wide loggers of libraries such as klog.
	SetLogger func(logr.Logger)
}

// An app is one run of the program.
type app struct {
	Env
	kubeconfig *genericclioptions.ConfigFlags
	// options holds the values of the cloud flags and of --lease-duration.
	options  client.Options
	verbose  bool
	jsonLogs bool
	// output is the value of -o. It is empty for text for people.
	output string
	logger logr.Logger
	// parsed means that cobra accepted the command line.
	parsed bool
}

// Run runs one command and returns the exit code. After a second signal it returns while the command is still
// running, and the caller must exit.
func Run(env Env) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan int, 1)
	go func() { done <- (&app{Env: env}).run(ctx) }()
	for {
		select {
		case code := <-done:
			return code
		case <-env.Signals:
			if ctx.Err() != nil {
				return exitError
			}
			cancel()
		}
	}
}

func (a *app) run(ctx context.Context) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, a.Args[1:]...))
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.parsed {
		err = usageError{err}
	}
	if err != nil && a.parsed && a.jsonLogs {
		// A program that parses the log must get the final error as JSON too.
		a.logger.Error(err, "Stopped")
		a.Err = io.Discard
	}
	return a.report(ctx, cmd, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "replank",
		Short: "Replace, reboot or repair the machines under a running Kubernetes cluster without losing data",
		Example: `  replank plan workers    # see what would happen, and change nothing
  replank roll workers    # replace the outdated machines
  replank can-stop node-3 # may this node go offline now?
  replank reboot          # reboot the nodes that ask for it`,
		Version:       version.Current().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			a.parsed = true
			switch {
			case a.verbose:
				a.logger = a.newLogger(slog.LevelInfo - 1)
			case isDaemon(cmd):
				a.logger = a.newLogger(slog.LevelInfo)
			default:
				a.logger = logr.Discard()
			}
			a.SetLogger(a.logger)
		},
	}
	if strings.HasPrefix(filepath.Base(a.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl replank"}
	}
	root.SetVersionTemplate(versionLine())
	root.SetGlobalNormalizationFunc(acceptPlurals)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)

	a.kubeconfig = &genericclioptions.ConfigFlags{KubeConfig: new(""), Context: new("")}
	a.kubeconfig.AddFlags(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "print the controller's logs, and lines in place of the live board")

	root.AddCommand(a.planCommand(), a.rollCommand(), a.migrateCommand(), a.rebootCommand(), a.maintainCommand(),
		a.canStopCommand(), a.canRemoveCommand(), a.holdCommand(), a.releaseCommand(), a.listCommand(), a.statusCommand(), a.pauseCommand(),
		a.resumeCommand(), a.abortCommand(), a.reportCommand(), a.inventoryCommand(), a.diffCommand(), a.applyCommand(),
		a.installCommand(), a.operatorCommand(), a.guardCommand(), a.agentCommand(), a.versionCommand())
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if isDaemon(cmd) {
			cmd.Flags().Var(checkedFlag{"text|json", a.setLogFormat}, "log-format", "how to write the log (default text)")
		}
		// By default, cobra answers an unknown shell by printing help and exiting 0.
		if cmd.Name() == "completion" {
			cmd.RunE = func(*cobra.Command, []string) error {
				return usage("name a shell: bash, zsh, fish or powershell")
			}
		}
	}
	return root
}

// isDaemon reports whether a command runs unattended, and so writes only to its log.
func isDaemon(cmd *cobra.Command) bool { return cmd.Name() == "operator" || cmd.Name() == "agent" }

func (a *app) setLogFormat(name string) error {
	if name != "text" && name != "json" {
		return errors.New("use text or json")
	}
	a.jsonLogs = name == "json"
	return nil
}

// newLogger must never get a level so low that client-go logs its requests.
func (a *app) newLogger(level slog.Level) logr.Logger {
	options := &slog.HandlerOptions{Level: level}
	if a.jsonLogs {
		return logr.FromSlogHandler(slog.NewJSONHandler(a.Err, options))
	}
	return logr.FromSlogHandler(slog.NewTextHandler(a.Err, options))
}

func (a *app) connect(ctx context.Context) (*client.Session, error) {
	a.options.Getenv, a.options.Logger = a.Getenv, a.logger
	return client.Connect(ctx, a.kubeconfig.ToRawKubeConfigLoader(), *a.kubeconfig.Context, a.options)
}

// listRolls connects, and returns the session with all the cluster's rolls.
func (a *app) listRolls(ctx context.Context) (*client.Session, []v1alpha1.NodeRoll, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	rolls, err := c.Rolls.List(ctx)
	return c, rolls, err
}

// say prints one line of progress.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.Err, a.withClusterFlags(clean(fmt.Sprintf(format, args...))))
}

// note prints a paragraph of progress, wrapped to the width of the terminal.
func (a *app) note(format string, args ...any) {
	fmt.Fprint(a.Err, a.style(a.Err).Paragraph(a.withClusterFlags(fmt.Sprintf(format, args...))))
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return a.print(version.Current(), versionLine()) },
	}
	a.addOutputFlag(cmd)
	return cmd
}

func versionLine() string {
	v := version.Current()
	return fmt.Sprintf("replank %s %s %s\n", v.Version, v.Go, v.Platform)
}
