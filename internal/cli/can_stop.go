package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/kube/blocking"
	"github.com/replank/replank/internal/render/terminal"
)

const reasonChecksNotRun v1alpha1.Reason = "ChecksNotRun"

func (a *app) canStopCommand() *cobra.Command {
	return a.asksAboutNodes(false, &cobra.Command{
		Use:   "can-stop NODE...",
		Short: "Say whether these nodes may go offline together now",
		Long: `Ask storage and the control plane whether these nodes may go offline together now,
and keep their disks. It changes nothing, and needs neither anything installed nor
cloud credentials. It exits 0 for yes, and 3 with the reasons for no. The answer
takes no lock: replank hold does.`,
		Example: `  replank can-stop worker-a1 worker-a2
  replank can-stop worker-a1 --from support-bundle.zip`,
	})
}

func (a *app) canRemoveCommand() *cobra.Command {
	return a.asksAboutNodes(true, &cobra.Command{
		Use:   "can-remove NODE...",
		Short: "Say whether these nodes may lose their disks now",
		Long: `Ask storage whether every volume keeps its redundancy without these nodes' disks.
It changes nothing, and needs neither anything installed nor cloud credentials. It
exits 0 for yes, and 3 with the reasons for no. replank hold --remove moves the
data off.`,
		Example: "  replank can-remove worker-a1",
	})
}

func (a *app) asksAboutNodes(remove bool, cmd *cobra.Command) *cobra.Command {
	r := request{readOnly: true}
	cmd.Args = func(_ *cobra.Command, nodes []string) error { return r.parseHeldNodes(nodes, remove) }
	cmd.ValidArgsFunction = a.completeNode
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.canStop(cmd.Context(), r) }
	flags := cmd.Flags()
	flags.Var(textFlag("DUMP", func(path string) { r.from = path }), "from",
		"answer offline from a dump: kubectl's output, a must-gather or a support bundle, as a file, a folder, an archive or -")
	unrelated := []string{"window", "now", "settle", "deregistration-delay", "accept-data-loss"}
	if remove {
		unrelated[len(unrelated)-1] = "accept-outage"
	}
	r.addSomePolicyFlags(flags, func(name string) bool { return appliesToHold(name) && !slices.Contains(unrelated, name) })
	r.addWorkerPoolFlag(flags)
	a.addOutputFlag(cmd)
	return cmd
}

// parseHeldNodes stores the arguments of a command that is about some nodes together, as the spec of a hold.
func (r *request) parseHeldNodes(args []string, remove bool) (err error) {
	if r.spec.Targets.Nodes, err = parseNodes(args); err != nil {
		return err
	}
	r.spec.InPlace = &v1alpha1.InPlace{Hold: &v1alpha1.Hold{Remove: remove}}
	return r.mergePolicy()
}

func parseNodes(args []string) (nodes []string, err error) {
	if len(args) == 0 {
		return nil, errors.New("name at least one node")
	}
	for _, arg := range args {
		// `kubectl get nodes -o name` prints node/NAME.
		if setFlag(&nodes, "NAME").Set(strings.TrimPrefix(arg, "node/")) != nil {
			return nil, errors.New("the name of a node is empty")
		}
	}
	return nodes, nil
}

func (a *app) canStop(ctx context.Context, r request) error {
	ask := a.askCluster
	if r.from != "" {
		ask = a.askDump
	}
	answer, err := ask(ctx, &r)
	if err != nil {
		return err
	}
	if len(r.spec.Policy.Checks) > 0 {
		answer.Findings = append(answer.Findings, finding.NotChecked(reasonChecksNotRun,
			"The policy's checks were not run, so none of them stands in for etcd's quorum or for an application's replicas.", "`replank hold` runs them."))
	}
	answer.Findings = append(answer.Findings, r.uncheckedFindings()...)
	if err := a.print(answer, terminal.Answer(answer, a.style(a.Out))); err != nil || answer.Allowed {
		return err
	}
	return exitCode(exitBlocked)
}

// withoutChecks drops what a policy allows only because one of its checks has passed.
func withoutChecks(spec v1alpha1.NodeRollSpec) v1alpha1.NodeRollSpec {
	spec.Policy.QuorumCheck, spec.Policy.ReplicatedClaims = "", nil
	return spec
}

// askCluster and askDump resolve r in place, and return the answer about its nodes.
func (a *app) askCluster(ctx context.Context, r *request) (loader.Answer, error) {
	c, err := a.connect(ctx)
	if err == nil {
		*r, err = a.resolveLive(ctx, c, *r, nil)
	}
	if err != nil {
		return loader.Answer{}, err
	}
	return c.CanStop(ctx, withoutChecks(r.spec))
}

func (a *app) askDump(ctx context.Context, r *request) (loader.Answer, error) {
	return blocking.Call(ctx, func() (loader.Answer, error) {
		loaded, err := a.loadDump(ctx, r, func() *v1alpha1.NodeRoll { return loader.HoldOf(withoutChecks(r.spec)) })
		if err != nil {
			return loader.Answer{}, err
		}
		return loaded.CanStop()
	})
}

// completeNode offers the cluster's nodes. Shell completion cannot show an error, so it then offers none.
func (a *app) completeNode(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	c, err := a.connect(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	nodes, _ := loader.Nodes(cmd.Context(), c.API)
	return namesOf(nodes), cobra.ShellCompDirectiveNoFileComp
}
