package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/replank/replank/internal/sandbox/binaries"
	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/daemon"
	"github.com/replank/replank/internal/sandbox/machine"
)

func upCommand() *cobra.Command {
	var (
		dir  dirFlag
		spec daemon.Spec
	)
	cmd := &cobra.Command{
		Use:     "up --dir D",
		Short:   "Start a sandbox, and leave D/env for a shell to source",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return spec.Validate() },
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			spec.Dir = dir.Dir
			if err := spec.Install(cmd.Context(), cmd.ErrOrStderr()); err != nil {
				return err
			}
			if err := daemon.Launch(cmd.Context(), spec); err != nil {
				return err
			}
			nodes := fmt.Sprintf("pool %s has %d outdated nodes", cloud.Pool, spec.Nodes)
			switch spec.Cloud {
			case "gke", "eks":
				nodes = fmt.Sprintf("pool %s has %d nodes a patch behind, which only a new pool can mend", cloud.Pool, spec.Nodes)
			case "karpenter":
				nodes = fmt.Sprintf("NodePool %s has %d nodes, which `fault drift` outdates", cloud.Pool, spec.Nodes)
			case "none":
				nodes = fmt.Sprintf("it has %d nodes, in no pool", spec.Nodes)
			}
			cmd.PrintErrf("The sandbox is up: %s (cloud %s, storage %s). To use it:\n  . %s\n", nodes, spec.Cloud, spec.Storage, daemon.Quote(dir.Env()))
			return nil
		}),
	}
	dir.require(cmd)
	flags := cmd.Flags()
	flags.StringVar(&spec.Cloud, "cloud", "ibm", "the cloud to emulate: "+strings.Join(daemon.CloudNames(), ", "))
	flags.StringVar(&spec.Storage, "storage", daemon.NoStorage, "the storage system: "+strings.Join(daemon.StorageNames(), ", "))
	flags.StringVar(&spec.Workloads, "workloads", daemon.PlainWorkloads,
		"plain; production adds operators, webhooks, sidecars, a running Job and a cordoned node; databases adds etcd and Postgres on real kubelets")
	flags.StringVar(&spec.Kubelets, "kubelets", daemon.EmulatedKubelets, "emulated, or real to run containers, which needs root")
	flags.IntVar(&spec.ControlPlane, "control-plane", 0, "with real kubelets and no cloud, how many of the nodes run the API server's etcd: 1 or 3")
	flags.StringArrayVar(&spec.Images, "image", nil, "an image archive that real kubelets start with; repeat it for more")
	flags.BoolVar(&spec.Guard, "guard", false, "also run two replicas of replank's operator, whose guard makes drains wait for storage")
	flags.StringArrayVar(&spec.OperatorArgs, "operator-arg", nil, "with --guard, a flag for the operator, such as --guard-assume=reboot; repeat it for more")
	flags.IntVar(&spec.Nodes, "nodes", 9, "nodes in the pool")
	flags.IntVar(&spec.Zones, "zones", 3, "zones that they are spread over")
	flags.IntVar(&spec.Apps, "apps", 3, "Deployments, each with a budget of maxUnavailable 1")
	flags.IntVar(&spec.Replicas, "replicas", 3, "pods of one CPU in each app")
	flags.IntVar(&spec.Namespaces, "namespaces", 1, "namespaces that the apps are spread over, default first")
	flags.BoolVar(&spec.DaemonSet, "daemonset", false, "run a DaemonSet on every node")
	flags.DurationVar(&spec.Boot, "boot", 3*time.Second, "time from asking for a machine to its node being Ready")
	flags.DurationVar(&spec.PodStart, "pod-start", time.Second, "time from placing a pod on an emulated kubelet to its being Ready")
	flags.Float64Var(&spec.TimeScale, "time-scale", 1, "divide the real systems' long timers by this")
	flags.IntVar(&spec.Owner, "owner", 0, "go down when the process with this id ends")
	return cmd
}

func downCommand() *cobra.Command {
	var dir dirFlag
	cmd := &cobra.Command{
		Use:   "down --dir D",
		Short: "Stop a sandbox, and keep its logs",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			wasUp, err := dir.Down(cmd.Context())
			if err == nil {
				err = machine.Sweep(cmd.Context(), string(dir.Dir))
			}
			switch {
			case err != nil:
				return err
			case wasUp:
				cmd.PrintErrln("The sandbox is down.")
			default:
				cmd.PrintErrf("No sandbox is up in %s.\n", dir.Dir)
			}
			return nil
		}),
	}
	dir.require(cmd)
	return cmd
}

func installCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "install",
		Short: "Find or install the Kubernetes programs, and print their folder",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			bin, err := binaries.UserSources(cmd.ErrOrStderr()).Ensure(cmd.Context())
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), bin)
			return nil
		}),
	}
}

func daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use:    daemon.Command,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   action(func(cmd *cobra.Command, _ []string) error { return daemon.Main(cmd.Context()) }),
	}
}

func janitorCommand() *cobra.Command {
	return &cobra.Command{
		Use:    machine.JanitorCommand,
		Hidden: true,
		RunE:   action(func(cmd *cobra.Command, args []string) error { return machine.Janitor(cmd.Context(), args) }),
	}
}
