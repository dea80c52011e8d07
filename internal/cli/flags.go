package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/window"
)

// A checkedFlag parses and validates its value in set, which is called only if the flag is given.
type checkedFlag struct {
	kind string
	set  func(string) error
}

func (c checkedFlag) Set(value string) error { return c.set(value) }
func (c checkedFlag) Type() string           { return c.kind }
func (checkedFlag) String() string           { return "" }

func limitFlag(into **intstr.IntOrString) pflag.Value {
	return checkedFlag{"N|N%", func(value string) error {
		digits, percent := strings.CutSuffix(value, "%")
		n, err := strconv.ParseUint(digits, 10, 31)
		switch {
		case err != nil || (percent && n > 100):
			return errors.New("use a number from 0, or a percentage from 0% to 100%")
		case percent:
			*into = new(intstr.FromString(fmt.Sprintf("%d%%", n)))
		default:
			*into = new(intstr.FromInt32(int32(n)))
		}
		return nil
	}}
}

func countFlag(store func(int32)) pflag.Value {
	return checkedFlag{"N", func(value string) error {
		n, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return errors.New("use a whole number from 0")
		}
		store(int32(n))
		return nil
	}}
}

func durationFlag(least time.Duration, store func(time.Duration)) pflag.Value {
	return checkedFlag{"DURATION", func(value string) error {
		d, err := parseDuration(value)
		if err != nil {
			return err
		}
		if d < least {
			return fmt.Errorf("use at least %s", least)
		}
		store(d)
		return nil
	}}
}

func policyDuration(into **metav1.Duration, least time.Duration) pflag.Value {
	return durationFlag(least, func(d time.Duration) { *into = &metav1.Duration{Duration: d} })
}

// setFlag returns a flag that may be repeated, or given a list with commas. An empty value is an error, so
// that --node "$UNSET" does not select every outdated node.
func setFlag(into *[]string, kind string) pflag.Value {
	return checkedFlag{kind, func(list string) error {
		for value := range strings.SplitSeq(list, ",") {
			value = strings.TrimSpace(value)
			parts := strings.Split(value, "/")
			if value == "" || (strings.Contains(kind, "/") && (len(parts) != 2 || slices.Contains(parts, ""))) {
				return errors.New("use the form " + kind)
			}
			*into = rollclient.Union(*into, []string{value})
		}
		return nil
	}}
}

// A request is a roll as the command line asks for it.
type request struct {
	// spec is the whole roll. given is the part that came from the flags and --policy, without what a
	// WorkerPool adds. resolve sets given.
	spec, given v1alpha1.NodeRollSpec
	// filePolicy is the policy that --policy read from policyPath.
	filePolicy v1alpha1.RollPolicy
	policyPath string
	// pools and selector are the pools and the -l that were typed, where they choose nodes. resolve puts
	// those nodes into selected.
	pools    []string
	selector string
	selected []corev1.Node
	action   actionFlags
	// anyCluster is set by plan, which plans an in-place roll for nodes that have no cloud.
	anyCluster bool
	// readOnly is set by can-stop and can-remove, which run no check and wait for no window.
	readOnly bool
	// unchecked is what the plan has to add to its own list of checks that were not made.
	unchecked []finding.Finding
	// from is the dump to plan from, if any.
	from                                string
	ignoreWorkerPool, workerPoolsUnread bool
	// workerPool names the WorkerPool of the first pool that has one.
	workerPool string
	// nodeHint suggests a correction for a --node that resembles a node's name but matches none.
	nodeHint string
	// uncapped means that --max-parallel 0 was given.
	uncapped bool
	// now means that no maintenance window applies.
	now bool
}

func (r *request) addTargetFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&r.spec.Targets.All, "all", false, "replace every machine, outdated or not")
	flags.Var(setFlag(&r.spec.Targets.Nodes, "NAME"), "node", "replace only this node, by name or machine id (repeatable)")
	flags.Var(policyDuration(&r.spec.Policy.MaxNodeAge, time.Second), "max-node-age", "nodes older than this, such as 30d, are outdated")
}

// addFlags adds the flags that plan, roll and migrate share.
func (r *request) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	goal := &r.spec.Goal
	flags.StringVar(&goal.Version, "version", "", "Kubernetes version of new machines (default the pool's own)")
	flags.StringVar(&goal.Image, "image", "", "operating system or image of new machines (default the pool's own)")
	flags.StringVar(&goal.Template, "template", "", "launch or instance template of new machines (default the pool's own)")
	flags.StringVar(&goal.MachineType, "machine-type", "", "machine type of new machines (default the pool's own)")
	flags.Var(checkedFlag{"OnDemand|Spot", func(value string) error {
		goal.Capacity = v1alpha1.Capacity(value)
		if goal.Capacity != v1alpha1.OnDemand && goal.Capacity != v1alpha1.Spot {
			return errors.New("use OnDemand or Spot")
		}
		return nil
	}}, "capacity", "how new machines are bought (default as the pool's own)")
	flags.StringVar(&goal.MaxPrice, "max-price", "", "most to pay for an hour of a spot machine (default the pool's own)")
	r.addPolicyFlags(flags)
	r.addWorkerPoolFlag(flags)
}

func (r *request) addWorkerPoolFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&r.ignoreWorkerPool, "ignore-workerpool", false, "do not start from the limits, consents, windows and goal of the pool's WorkerPool")
}

// addPolicyFlags adds the limits and consents, which may change during a roll.
func (r *request) addPolicyFlags(flags *pflag.FlagSet) {
	policy, overrides := &r.spec.Policy, &r.spec.Overrides
	flags.Var(limitFlag(&policy.MaxSurge), "max-surge", "most machines above a pool's starting size (default 10%, at least 1)")
	flags.Var(limitFlag(&policy.MaxUnavailable), "max-unavailable", "most nodes below a pool's starting size (default 0)")
	flags.Var(countFlag(func(n int32) { policy.MaxParallel, r.uncapped = n, n == 0 }), "max-parallel", "most replacements in flight (default 0, no cap)")
	flags.Var(countFlag(func(n int32) { policy.Canary = &n }), "canary", "nodes that go first, on their own (default 1)")
	flags.Var(policyDuration(&policy.Soak, 0), "soak", "wait after the canary (default 5m)")
	flags.Var(policyDuration(&policy.Settle, 0), "settle", "time that a successor must stay healthy (default 30s)")
	flags.Var(policyDuration(&policy.StepTimeout, time.Millisecond), "step-timeout", "deadline of each step; for copying, without progress (default 20m)")
	flags.Var(policyDuration(&policy.DeregistrationDelay, 0), "deregistration-delay",
		"wait between taking a node out of load balancers and deleting it, where a Service sends traffic to nodes (default 1m)")
	flags.Var(policyDuration(&policy.DeadAfter, time.Second), "dead-after", "time that a node must stay NotReady to count as dead (default 5m)")
	flags.Var(checkedFlag{"WINDOW", func(text string) error {
		w, err := window.Parse(text)
		policy.Windows = append(policy.Windows, w)
		return err
	}}, "window", `when replacements may start, such as "Sat,Sun 22:00-04:00 Europe/Berlin", "2nd Tue 02:00-06:00" or "1,15 02:00-06:00" (repeatable)`)
	flags.BoolVar(&r.now, "now", false, "start at once, whatever maintenance windows the roll, --policy or the WorkerPool has")
	flags.Var(setFlag(&policy.IgnoreHealthChecks, "CODE"), "ignore-health-check", "health check of the storage system that holds nothing up (repeatable)")
	flags.Var(setFlag(&policy.RemoteStorage, "NAME"), "remote-storage", "this CSI driver, or this external Ceph, keeps no data on the nodes (repeatable)")
	flags.Var(checkedFlag{"FILE", func(path string) (err error) {
		r.policyPath = path
		r.filePolicy, err = readPolicy(path)
		return err
	}}, "policy", "a NodeRoll's spec.policy, such as your own checks; flags override it")
	flags.Var(checkedFlag{"CLASS", func(class string) error {
		if class == "" {
			return errors.New("name a storage class")
		}
		policy.Probe = &v1alpha1.Probe{StorageClass: class}
		return nil
	}}, "probe-storage-class", "write and read a volume of this class on the first new node")

	addConsentFlags(flags, policy)
	flags.Var(setFlag(&overrides.AllowPods, "NAMESPACE/NAME"), "allow-pod", "evict this pod though it loses data or never returns (repeatable)")
	flags.Var(setFlag(&overrides.AcceptDataLoss, "NODE"), "accept-data-loss", "delete this node with the copies that cannot be moved (repeatable)")
	flags.BoolVar(&overrides.DeleteEmptyDirData, "delete-emptydir-data", false, "let every pod lose its emptyDir volumes")
}

// mergePolicy merges the flags over the file of --policy.
func (r *request) mergePolicy() error {
	if r.now && r.spec.Policy.Windows != nil {
		return errors.New("give --now or --window, not both")
	}
	if r.now {
		// Unlike a missing list, an empty one replaces the windows that it is merged over.
		r.spec.Policy.Windows = []v1alpha1.Window{}
	}
	if r.uncapped {
		r.filePolicy.MaxParallel = 0
	}
	r.spec.Policy = rollclient.Merge(r.filePolicy, r.spec.Policy)
	return nil
}

// parsePools validates and stores the arguments of plan and roll.
func (r *request) parsePools(_ *cobra.Command, pools []string) error {
	if len(pools) == 0 && r.selector == "" && r.anyCluster {
		return errors.New("name at least one pool, or choose nodes with -l")
	}
	if (len(pools) == 0 && r.selector == "") || slices.Contains(pools, "") {
		return errors.New("name at least one pool")
	}
	if err := snapshot.CloudGoal(r.spec.Goal).Check(); err != nil {
		return err
	}
	r.spec.Pools = rollclient.Union(r.spec.Pools, pools)
	return r.parseSelection(pools)
}

// addLeaseFlag is for every command that may run the controller.
func (a *app) addLeaseFlag(flags *pflag.FlagSet) {
	// A Lease stores its duration in whole seconds.
	flags.Var(durationFlag(time.Second, func(d time.Duration) { a.options.LeaseDuration = d }), "lease-duration",
		"how long another process waits to take over if this one dies (default 15s)")
}

// parseDuration takes Go's durations, and those with days or weeks, such as 30d.
func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	d, err := model.ParseDuration(text)
	if err != nil {
		return 0, errors.New("use a duration with its unit, such as 30s, 5m, 12h or 7d")
	}
	return time.Duration(d), nil
}
