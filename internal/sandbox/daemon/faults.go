package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/cloud/karpenter"
	"github.com/replank/replank/internal/sandbox/cloud/none"
	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/guard"
	"github.com/replank/replank/internal/sandbox/session"
)

const (
	listLag      = 3 * time.Second
	healFault    = "heal"
	rebootFault  = "reboot-node"
	upgradeFault = "upgrade-node"
)

// CommonFaults lists the faults that every sandbox with a cloud has.
func CommonFaults() []session.Fault { return describeFaults((&sandbox{}).faults()) }

func describeFaults(faults []fault.Fault) []session.Fault {
	described := make([]session.Fault, len(faults))
	for i, f := range faults {
		described[i] = session.Fault{Name: f.Name, Target: f.Target, Help: f.Help}
	}
	return described
}

func (s *sandbox) faults() []fault.Fault {
	faults := s.nodeFaults()
	if s.spec.Cloud != none.Name && s.spec.Cloud != karpenter.Name {
		faults = slices.Concat(faults, s.provisioningFaults(), s.wireFaults())
	}
	faults = append(faults, s.podFaults()...)
	faults = append(faults, fault.Fault{
		Name: "restart-api-server", Help: "the API server is killed, and starts again",
		Inject: func(ctx context.Context, _ string) error { return s.plane.RestartAPIServer(ctx) },
	})
	if s.cloud != nil {
		faults = append(faults, s.cloud.Faults()...)
	}
	if s.storage != nil {
		faults = append(faults, s.storage.Faults()...)
	}
	if g := s.guard.Load(); g != nil {
		faults = append(faults, g.Faults()...)
	}
	return append(faults, fault.Fault{
		Name: healFault, Help: "clear every fault and revive dead nodes; machines that were born wrong stay so",
		Inject: s.heal,
	})
}

func (s *sandbox) nodeFaults() []fault.Fault {
	return []fault.Fault{{
		Name: "kill-node", Target: "NODE", Help: "the machine loses power, and keeps its disks",
		Inject: s.onNode((*fleet.Fleet).Kill),
		Heal:   s.onEach(func(m fleet.Machine) bool { return m.State == fleet.Dead }, (*fleet.Fleet).Revive),
	}, {
		Name: "revive-node", Target: "NODE", Help: "a killed machine comes back",
		Inject: s.onNode((*fleet.Fleet).Revive),
	}, {
		Name: rebootFault, Target: "NODE", Help: "the machine goes down for --boot, and comes back with its disks and a new boot id",
		Inject: s.reboot(fleet.Requester{Kind: fleet.ByPerson}),
	}, {
		Name: "stay-down", Target: "NODE", Help: "the machine does not come back from its next reboot",
		Inject: s.onNode(func(f *fleet.Fleet, serial int) error { return f.SetStaysDown(serial, true) }),
		Heal: s.onEach(func(m fleet.Machine) bool { return m.StaysDown },
			func(f *fleet.Fleet, serial int) error { return f.SetStaysDown(serial, false) }),
	}, {
		Name: "reboot-required", Target: "NODE", Help: "the machine has /var/run/reboot-required, until it reboots",
		Inject: s.onNode((*fleet.Fleet).RequireReboot),
	}, {
		Name: "unhealthy-machine", Target: "NODE", Help: "the cloud calls the machine critical, while its node stays Ready",
		Inject: s.onNode(func(f *fleet.Fleet, serial int) error { return f.SetUnhealthy(serial, true) }),
		Heal: s.onEach(func(m fleet.Machine) bool { return m.Unhealthy && m.State == fleet.Running },
			func(f *fleet.Fleet, serial int) error { return f.SetUnhealthy(serial, false) }),
	}, {
		Name: "delete-machine", Target: "NODE", Help: "someone else deletes the machine, and its disks",
		Inject: s.onNode((*fleet.Fleet).DeleteByFault),
	}}
}

func (s *sandbox) reboot(by fleet.Requester) func(context.Context, string) error {
	return s.onNode(func(f *fleet.Fleet, serial int) error { return f.Reboot(serial, by) })
}

func (s *sandbox) podFaults() []fault.Fault {
	stuck := fault.Fault{Name: "stuck-budget", Target: "APP", Help: "the app's new pods never turn Ready, so its budget stops opening"}
	if s.spec.HasRealKubelets() {
		// A real Job fails if its command does, so there is no fault for that.
		stuck.Inject, stuck.Heal = s.apps().Stick, s.apps().Unstick
		return []fault.Fault{stuck}
	}
	stuck.Inject, stuck.Heal = s.stick, func(ctx context.Context) error { s.emulated.Unstick(ctx); return nil }
	return []fault.Fault{stuck, {
		Name: upgradeFault, Target: "NODE", Help: "the kubelet becomes v" + cloud.Version + ", without a reboot",
		Inject: s.onNode(func(f *fleet.Fleet, serial int) error { return f.Upgrade(serial, cloud.Version) }),
	}, {
		Name: "fail-jobs", Help: "pods that run to completion, as those of Jobs do, exit with an error",
		Inject: func(ctx context.Context, _ string) error { s.emulated.FailJobs(ctx, true); return nil },
		Heal:   func(ctx context.Context) error { s.emulated.FailJobs(ctx, false); return nil },
	}}
}

func (s *sandbox) provisioningFaults() []fault.Fault {
	toggle := func(name, help string, set func(*fleet.Faults, bool)) fault.Fault {
		return fault.Switch(name, help, func(on bool) { s.fleet.SetFaults(func(f *fleet.Faults) { set(f, on) }) })
	}
	shortage := func(reason fleet.Reason) func(*fleet.Faults, bool) {
		return func(f *fleet.Faults, on bool) {
			f.Shortage = ""
			if on {
				f.Shortage = reason
			}
		}
	}
	return []fault.Fault{
		toggle("never-join", "new machines boot, but never register a node", func(f *fleet.Faults, on bool) { f.NeverJoin = on }),
		toggle("quota", "new machines fail for lack of quota", shortage(fleet.Quota)),
		toggle("stock-out", "new machines fail because the zone has none", shortage(fleet.StockOut)),
		toggle("stale-image", "new machines are born outdated", func(f *fleet.Faults, on bool) { f.StaleImage = on }),
		toggle("reuse-names", "new machines take the names and addresses of deleted ones", func(f *fleet.Faults, on bool) { f.ReuseNames = on }),
	}
}

func (s *sandbox) wireFaults() []fault.Fault {
	toggle := func(name, help string, set func(*cloud.WireFaults, bool)) fault.Fault {
		return fault.Switch(name, help, func(on bool) { s.wire.SetFaults(func(f *cloud.WireFaults) { set(f, on) }) })
	}
	return []fault.Fault{
		toggle("throttle", "the cloud refuses every second request of each kind", func(f *cloud.WireFaults, on bool) { f.Throttle = on }),
		toggle("lose-replies", "the cloud applies each write, then cuts the connection", func(f *cloud.WireFaults, on bool) { f.LoseReplies = on }),
		toggle("lag-lists", fmt.Sprintf("the cloud's lists are %v out of date", listLag), func(f *cloud.WireFaults, on bool) {
			f.Lag = 0
			if on {
				f.Lag = listLag
			}
		}),
		toggle("slow-cloud", "each request takes a second to reach the cloud", func(f *cloud.WireFaults, on bool) {
			f.Latency = 0
			if on {
				f.Latency = time.Second
			}
		}),
		toggle("cloud-outage", "the cloud refuses every request", func(f *cloud.WireFaults, on bool) { f.Outage = on }),
	}
}

func (s *sandbox) inject(ctx context.Context, request session.Fault) error {
	faults := s.faults()
	i := slices.IndexFunc(faults, func(f fault.Fault) bool { return f.Name == request.Name })
	if i < 0 {
		return fmt.Errorf("fault %q not found: `replank-sandbox fault --list` names them", request.Name)
	}
	f := faults[i]
	switch {
	case f.Target != "" && request.Target == "":
		return fmt.Errorf("fault %s needs a target: %[1]s %s", f.Name, f.Target)
	case f.Target == "" && request.Target != "":
		return fmt.Errorf("fault %s takes no target, but was given %q", f.Name, request.Target)
	}
	if f.Name == rebootFault && request.Roll != "" {
		f.Inject = s.reboot(fleet.Requester{Kind: fleet.ByCommand, Roll: request.Roll})
	}
	s.log.Info("fault", "name", f.Name, "target", request.Target)
	if err := f.Inject(ctx, request.Target); err != nil {
		return fmt.Errorf("fault %s: %w", f.Name, err)
	}
	// Ordinary maintenance leaves nothing to heal, and so does not make the judge lenient.
	if !slices.Contains([]string{rebootFault, upgradeFault, "reboot-required", guard.KillLeader}, f.Name) {
		s.faulty.Store(f.Name != healFault)
	}
	return s.settle(ctx)
}

func (s *sandbox) heal(ctx context.Context, _ string) error {
	var errs []error
	for _, f := range s.faults() {
		if f.Heal != nil {
			errs = append(errs, f.Heal(ctx))
		}
	}
	return errors.Join(errs...)
}

// settle waits until the deletions now under way are done, and the cluster shows it.
func (s *sandbox) settle(ctx context.Context) error {
	for _, m := range s.fleet.Machines() {
		if m.State != fleet.Deleting {
			continue
		}
		if err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
			now, _ := s.fleet.Machine(m.Serial)
			return now.State == fleet.Deleted, nil
		}); err != nil {
			return err
		}
	}
	return s.kubelets.CatchUp(ctx)
}

func (s *sandbox) stick(ctx context.Context, app string) error {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{"app": app})
	if err != nil {
		return fmt.Errorf("%q cannot be an app's name: %w", app, err)
	}
	pods, err := s.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return err
	}
	if len(pods.Items) == 0 {
		return fmt.Errorf("no pod has the label %s; the sandbox's own apps are app-1, app-2 and so on", selector)
	}
	s.emulated.Stick(ctx, app)
	return nil
}

// onNode applies an action to the machine that has the given node name or machine id.
func (s *sandbox) onNode(act func(*fleet.Fleet, int) error) func(context.Context, string) error {
	return func(_ context.Context, target string) error {
		var names []string
		for _, m := range slices.DeleteFunc(s.fleet.Machines(), fleet.Machine.Leaving) {
			if m.NodeName == target || m.ID == target {
				return act(s.fleet, m.Serial)
			}
			names = append(names, m.NodeName)
		}
		return fmt.Errorf("node %q not found. This sandbox has: %s", target, strings.Join(names, ", "))
	}
}

func (s *sandbox) onEach(match func(fleet.Machine) bool, act func(*fleet.Fleet, int) error) func(context.Context) error {
	return func(context.Context) error {
		var errs []error
		for _, m := range s.fleet.Machines() {
			if match(m) {
				errs = append(errs, act(s.fleet, m.Serial))
			}
		}
		return errors.Join(errs...)
	}
}
