package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
)

const (
	defaultRetention = 30 * 24 * time.Hour
	// webhookVariable holds the webhook's URL. No flag does, since any user of a
	// machine can read a command line.
	webhookVariable = "REPLANK_WEBHOOK_URL"
)

func (a *app) operatorCommand() *cobra.Command {
	options := client.OperatorOptions{Retention: defaultRetention}
	var webhookFile, clusterName string
	var guard guardFlags
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Run the controller for every roll, until stopped",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(a.setWebhook(&options, webhookFile, clusterName), guard.apply(&options)); err != nil {
				return err
			}
			s, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			return s.RunOperator(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "", "serve /metrics on this `HOST:PORT` (default off)")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", "", "serve /healthz and /readyz on this `HOST:PORT` (default off)")
	flags.Var(durationFlag(0, func(d time.Duration) { options.Retention = d }), "retention", "delete a roll this long after it finished; 0 keeps it (default 720h)")
	flags.StringVar(&webhookFile, "webhook-url-file", "", "tell the Slack-compatible webhook whose URL is in this `FILE` of start, halt and finish (default $"+webhookVariable+")")
	flags.StringVar(&clusterName, "cluster-name", "", "start each message to the webhook with this `NAME`")
	guard.add(flags, &options)
	a.addLeaseFlag(flags)
	a.options.Cloud.AddFlags(flags)
	return cmd
}

// setWebhook takes the URL from a file if one is named, and otherwise from the environment.
func (a *app) setWebhook(options *client.OperatorOptions, file, clusterName string) error {
	source, address := "$"+webhookVariable, a.Getenv(webhookVariable)
	if file != "" {
		text, err := os.ReadFile(file)
		// The path stays out of the message, in case it is the URL itself.
		if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
			return fmt.Errorf("cannot read the file that --webhook-url-file names: %w", unreadable.Err)
		}
		source, address = "--webhook-url-file", string(text)
	} else if address == "" {
		return nil
	}
	if err := options.SetWebhook(address, clusterName); err != nil {
		return usageError{fmt.Errorf("%s: %w", source, err)}
	}
	return nil
}

func (a *app) agentCommand() *cobra.Command {
	var options client.AgentOptions
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Manage this node's ZFS pools, until stopped",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.serveNode(cmd.Context(), options) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Node, "node", "", "the `NAME` of the node that this runs on (default $NODE_NAME)")
	flags.StringVar(&options.HostRoot, "host-root", "/", "the `DIR` at which the node's root filesystem is mounted")
	flags.DurationVar(&options.Interval, "interval", 10*time.Second, "time between two looks at a pool")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "", "serve /metrics on this `HOST:PORT` (default off)")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", "", "serve /healthz and /readyz on this `HOST:PORT` (default off)")
	return cmd
}

func (a *app) serveNode(ctx context.Context, options client.AgentOptions) error {
	options.Node = cmp.Or(options.Node, a.Getenv("NODE_NAME"))
	switch root, err := os.Stat(options.HostRoot); {
	case options.Node == "":
		return usage("name this node with --node or NODE_NAME")
	case options.Interval <= 0 || options.Interval > v1alpha1.ZFSHeartbeat:
		return usage("--interval must be above 0 and at most 1m, or the status would go stale")
	case runtime.GOOS != "linux":
		return errors.New("the agent runs only on Linux")
	case err != nil || !root.IsDir() || !filepath.IsAbs(options.HostRoot):
		return usage(fmt.Sprintf("--host-root %q is not the absolute path of a folder", options.HostRoot))
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	return c.RunAgent(ctx, options)
}
