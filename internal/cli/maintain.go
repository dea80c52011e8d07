package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/nodecommand"
	"github.com/replank/replank/internal/client/rollclient"
)

func (a *app) rebootCommand() *cobra.Command {
	var l rollOptions
	cmd := &cobra.Command{
		Use:        "reboot [POOL...]",
		SuggestFor: []string{"restart", "kured"},
		Short:      "Reboot the nodes that ask for it, each when storage and workloads allow",
		Long: `Plan, ask, and then drain and reboot the nodes that have the file
/var/run/reboot-required. A short-lived pod on each node looks for it, with
--dry-run too, and a privileged one reboots the node. No cloud is asked. Ctrl-C
pauses the roll. However it was stopped, the same command continues it.`,
		Example: `  replank reboot
  replank reboot -l topology.kubernetes.io/zone=a --all
  replank reboot --node worker-b2 --yes`,
		Args: func(_ *cobra.Command, pools []string) error {
			l.spec.InPlace = &v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{Image: l.action.rebootImage}, Namespace: l.action.namespace}
			return l.parseSelection(pools)
		},
	}
	l.addSelectionFlags(cmd.Flags())
	cmd.Flags().BoolVar(&l.spec.Targets.All, "all", false, "reboot every selected node, whether it asks for that or not")
	l.action.addRebootFlag(cmd.Flags())
	return a.startsInPlaceRoll(cmd, &l)
}

func (a *app) maintainCommand() *cobra.Command {
	var l rollOptions
	inPlace := &v1alpha1.InPlace{}
	cmd := &cobra.Command{
		Use:        "maintain [POOL...] (--job-image IMAGE [-- ARG...] | --exec COMMAND)",
		SuggestFor: []string{"patch"},
		Short:      "Upgrade or repair nodes in place, with an image or a command of your own",
		Long: `Plan, ask, and then drain each selected node, act on it, and wait until it, its
storage and the workloads are back. The action is a privileged pod on the node, or
a command on this machine. No cloud is asked. Ctrl-C pauses the roll, and lets a
running command finish. However it was stopped, the same command continues it.`,
		Example: `  replank maintain --job-image rancher/k3s-upgrade:v1.34.3-k3s1 --expect-version v1.34.3+k3s1 -- upgrade
  replank maintain workers --exec 'ansible-playbook patch.yaml --limit "$REPLANK_NODE"' --expect-reboot`,
		Args: func(cmd *cobra.Command, args []string) error {
			pools, err := l.action.parse(cmd, args)
			if err != nil {
				return err
			}
			if inPlace.Job, inPlace.Exec, inPlace.Namespace = l.action.job, l.action.exec(), l.action.namespace; inPlace.Job == nil && inPlace.Exec == nil {
				return errors.New("say what to do to each node, with --job-image or --exec")
			}
			l.spec.InPlace, l.spec.Targets.All = inPlace, len(l.spec.Targets.Nodes) == 0
			return l.parseSelection(pools)
		},
	}
	flags := cmd.Flags()
	l.addSelectionFlags(flags)
	l.action.addMaintainFlags(flags)
	flags.BoolVar(&inPlace.ExpectReboot, "expect-reboot", false, "a node is done only once it has a new boot ID")
	flags.Var(checkedFlag{"VERSION", func(version string) error {
		if inPlace.ExpectVersion = version; !versionPattern.MatchString(version) {
			return errors.New("use a version as the Node shows it, such as v1.34.3+k3s1")
		}
		return nil
	}}, "expect-version", "a node is done only once its kubelet or operating system has this version; one that has it is left alone")
	return a.startsInPlaceRoll(cmd, &l)
}

// versionPattern repeats the CRD's validation, since a plan never goes through the API server.
var versionPattern = regexp.MustCompile(`^v?[0-9][0-9A-Za-z.+_-]{0,62}$`)

// startsInPlaceRoll gives a command what reboot and maintain share.
func (a *app) startsInPlaceRoll(cmd *cobra.Command, l *rollOptions) *cobra.Command {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.startRoll(cmd.Context(), *l) }
	flags := cmd.Flags()
	l.action.addNamespaceFlag(flags)
	l.addSomePolicyFlags(flags, func(name string) bool {
		return !slices.Contains([]string{"max-surge", "probe-storage-class", "accept-data-loss"}, name)
	})
	l.addWorkerPoolFlag(flags)
	a.addStartFlags(cmd, l, policyFormat)
	flags.Lookup("dry-run").Usage = "only show the plan"
	return cmd
}

// addSomePolicyFlags adds those of the limits and consents that apply to a command which keeps the machines.
func (r *request) addSomePolicyFlags(flags *pflag.FlagSet, applies func(name string) bool) {
	usage := map[string]string{
		"max-unavailable":      "most of the selected nodes that are out of service at once (default 10%, at least 1)",
		"max-parallel":         "most nodes in flight (default 0, no cap)",
		"settle":               "time that a node must stay healthy once it is back (default 30s)",
		"deregistration-delay": "wait between taking a node out of load balancers and stopping it, where a Service sends traffic to nodes (default 1m)",
		"window":               `when work on a node may start, such as "Sat,Sun 22:00-04:00 Europe/Berlin" (repeatable)`,
	}
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.SortFlags, flags.SortFlags = false, false
	r.addPolicyFlags(all)
	r.addOutageFlag(all)
	all.VisitAll(func(flag *pflag.Flag) {
		if text, differs := usage[flag.Name]; differs {
			flag.Usage = text
		}
		if applies(flag.Name) {
			flags.AddFlag(flag)
		}
	})
}

func (r *request) addOutageFlag(flags *pflag.FlagSet) {
	flags.Var(setFlag(&r.spec.Overrides.AcceptOutage, "NODE"), "accept-outage", "stop this node in place though a volume stops serving meanwhile; no data is lost (repeatable)")
}

func (r *request) addSelectionFlags(flags *pflag.FlagSet) {
	r.addSelectorFlag(flags)
	flags.Var(setFlag(&r.spec.Targets.Nodes, "NAME"), "node", "take only this node (repeatable)")
}

func (r *request) addSelectorFlag(flags *pflag.FlagSet) {
	flags.VarP(checkedFlag{"SELECTOR", func(text string) error {
		// -l "$UNSET" must not select every node, and a second -l must not widen the first.
		if strings.TrimSpace(text) == "" {
			return errors.New("give a label selector, such as disk=ssd")
		}
		selector, err := labels.Parse(strings.TrimPrefix(r.selector+","+text, ","))
		if err != nil {
			return fmt.Errorf("it is no label selector: %w", err)
		}
		r.selector = selector.String()
		return nil
	}}, "selector", "l", "take only the nodes that match this label selector")
}

// parseSelection validates and stores the arguments of a command that need not name a pool.
func (r *request) parseSelection(pools []string) error {
	if slices.Contains(pools, "") {
		return errors.New("the name of a pool is empty")
	}
	if r.spec.Targets.All && len(r.spec.Targets.Nodes) > 0 {
		return errors.New("give --all or --node, not both")
	}
	r.pools = rollclient.Union(nil, pools)
	return r.mergePolicy()
}

// actionFlags holds the flags that say what is done to a node in place. resume takes them too, to correct it.
type actionFlags struct {
	job                             *v1alpha1.NodeJob
	command, rebootImage, namespace string
}

// textFlag refuses an empty value, which is most likely a variable that is not set.
func textFlag(kind string, store func(string)) pflag.Value {
	return checkedFlag{kind, func(text string) error {
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty")
		}
		store(text)
		return nil
	}}
}

func imageFlag(store func(string)) pflag.Value {
	return checkedFlag{"IMAGE", func(image string) error {
		if image == "" || strings.ContainsFunc(image, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return errors.New("name one image, such as busybox:1.37.0")
		}
		store(image)
		return nil
	}}
}

func (f *actionFlags) addMaintainFlags(flags *pflag.FlagSet) {
	flags.Var(imageFlag(func(image string) { f.job = &v1alpha1.NodeJob{Image: image} }), "job-image",
		"run this image on each node, privileged and with the node's root folder at /host; its arguments follow --")
	flags.Var(textFlag("COMMAND", func(line string) { f.command = line }), "exec",
		"run this with sh -c on this machine for each node, whose name is in $REPLANK_NODE")
}

func (f *actionFlags) addRebootFlag(flags *pflag.FlagSet) {
	flags.Var(imageFlag(func(image string) { f.rebootImage = image }), "reboot-image", "image of the pods that ask and reboot a node; it needs sh and nsenter (default busybox)")
}

func (f *actionFlags) addNamespaceFlag(flags *pflag.FlagSet) {
	flags.Var(checkedFlag{"NAME", func(name string) error {
		if f.namespace = name; len(validation.IsDNS1123Label(name)) > 0 {
			return errors.New("it is not the name of a namespace")
		}
		return nil
	}}, "namespace", "where the privileged pods run (default "+v1alpha1.DefaultTaskNamespace+")")
}

// parse gives the job the arguments after --, and returns those before it.
func (f *actionFlags) parse(cmd *cobra.Command, args []string) ([]string, error) {
	switch dash := cmd.ArgsLenAtDash(); {
	case f.job != nil && f.command != "":
		return nil, errors.New("give --job-image or --exec, not both")
	case f.command != "" && f.namespace != "":
		return nil, errors.New("--exec runs no pod, so --namespace does not apply")
	case dash < 0 || dash == len(args):
		return args, nil
	case f.job == nil:
		return nil, errors.New("the arguments after -- are for --job-image. --exec takes its whole command as one word, in quotes")
	default:
		f.job.Args = args[dash:]
		return args[:dash], nil
	}
}

func (f *actionFlags) exec() *v1alpha1.Exec {
	if f.command == "" {
		return nil
	}
	return &v1alpha1.Exec{Digest: nodecommand.Digest(f.command)}
}

func (f *actionFlags) checkShell() error {
	if f.command == "" {
		return nil
	}
	return nodecommand.Available()
}

// amend lays the flags that were given over the action of an in-place roll.
func (f *actionFlags) amend(roll *v1alpha1.NodeRoll) {
	inPlace := roll.Spec.InPlace
	if f.job != nil {
		// A corrected image keeps its arguments, unless others are given.
		if inPlace.Job.Image = f.job.Image; f.job.Args != nil {
			inPlace.Job.Args = f.job.Args
		}
	}
	if f.command != "" {
		inPlace.Exec = f.exec()
	}
	if f.rebootImage != "" {
		inPlace.Reboot.Image = f.rebootImage
	}
	if f.namespace != "" {
		inPlace.Namespace = f.namespace
	}
}
