//go:build matrix

package e2e

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/test/harness"
)

// A gatedCommand is an --exec that logs its node, and goes on only once the test has opened that node's gate.
type gatedCommand struct{ dir, line string }

func newGatedCommand(t *testing.T, then string) gatedCommand {
	dir := t.TempDir()
	// The command outlives replank, so it gives up when the test's folder has gone.
	return gatedCommand{dir, `cd '` + dir + `' && echo "$REPLANK_NODE" >>runs && until [ -e "$REPLANK_NODE" ]; do [ -e runs ] || exit; sleep 0.1; done; ` + then}
}

func (c gatedCommand) runs() []string {
	text, _ := os.ReadFile(filepath.Join(c.dir, "runs"))
	return strings.Fields(string(text))
}

// awaitRun waits until the command has been started n times, and returns the node of the last.
func (c gatedCommand) awaitRun(t *testing.T, n int) string {
	t.Helper()
	harness.Eventually(t, "the command to start", func(context.Context) (bool, error) { return len(c.runs()) >= n, nil })
	return c.runs()[n-1]
}

func (c gatedCommand) open(t *testing.T, node string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(c.dir, node), nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func (r rig) maintainAll(t *testing.T, flags ...string) *harness.Process {
	t.Helper()
	return r.inProcess(t, "maintain", append([]string{"--yes", "--settle", "0", "--canary", "0"}, flags...)...)
}

func TestExecRunsOnceForEachNodeThroughCtrlCAndKills(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--cloud", "none", "--nodes", "3", "--apps", "1")
	command := newGatedCommand(t, r.RebootCommand(t))

	p := r.maintainAll(t, "--exec", command.line, "--expect-reboot")
	first := command.awaitRun(t, 1)
	p.Signal(t, os.Interrupt)
	awaitOutput(t, p, "Waiting for the command to end for "+first)
	command.open(t, first)
	p.MustExit(t, 1, "The same command continues it")
	r.start(t, "resume").MustExit(t, 3, "`replank resume nodes-1 --exec COMMAND`")

	p = p.Again(t)
	second := command.awaitRun(t, 2)
	p.Kill(t)
	command.open(t, second)

	// From here on an operator holds the Lease, and the command still runs in the process that was given it.
	operator := r.start(t, "operator")
	r.await(t, operator, waitsFor(string(v1alpha1.ReasonAwaitingCommand)))
	p = p.Again(t)
	command.open(t, command.awaitRun(t, 3))
	p.MustExit(t, 0, "3 of 3 maintained")

	r.MustRebootOnce(t, r.MustVerify(t))
	if stored := r.Kubectl(t, "get", "noderolls,nodereplacements,events", "-o", "yaml"); len(command.runs()) != 3 || strings.Contains(stored, command.dir) {
		t.Errorf("the command ran for %v, or was stored in:\n%s", command.runs(), stored)
	}
}

func TestFailedActionHaltsUntilAPersonCorrectsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--cloud", "none", "--nodes", "2", "--zones", "2", "--apps", "1")

	p := r.maintainAll(t, "--exec", "echo no space left; exit 4")
	p.MustExit(t, 3, `exit code 4: "no space left"`, "`replank resume nodes-1 --exec COMMAND` retries")
	p.Again(t).MustExit(t, 3, "roll nodes-1 is halted")
	r.maintainAll(t, "--exec", "true").MustExit(t, 3, "another action", "resume takes a corrected --exec")
	r.start(t, "resume", "--job-image", "a").MustExit(t, 2, "--job-image does not apply")
	r.start(t, "resume", "--exec", "true").MustExit(t, 0, "2 of 2 maintained")

	r.maintainAll(t, "--job-image", "sandbox.invalid/fail:1", "--expect-version", "v1.34.3", "--", "upgrade").MustExit(t, 3, "exit code 1")
	r.start(t, "resume", "--job-image", "sandbox.invalid/upgrade:v1.34.3").MustExit(t, 0, "2 of 2 maintained")
	r.maintainAll(t, "--job-image", "sandbox.invalid/upgrade:v1.34.3", "--expect-version", "v1.34.3").MustExit(t, 0, "every node has version v1.34.3")

	// A roll that loses its finalizer leaves its node cordoned, for a clean-up that needs no cloud.
	r.maintainAll(t, "--exec", "false").MustExit(t, 3)
	r.Kubectl(t, "patch", "noderoll/nodes-3", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	r.Kubectl(t, "delete", "noderoll/nodes-3")
	r.start(t, "abort", "nodes", "--leftovers").MustExit(t, 0)
	r.MustVerify(t)
}

func TestRebootContinuesWithoutAskingTheNodesAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--nodes", "3", "--apps", "1")
	nodes := r.nodeNames(t)
	reboot := func() *harness.Process {
		cmd := r.Command(t, "replank", "reboot", "workers", "--yes", "--settle", "0", "--canary", "0", "--lease-duration", "4s")
		cmd.Env = append(cmd.Env, "IBMCLOUD_API_KEY=")
		return harness.Start(t, cmd)
	}
	reboot().MustExit(t, 0, "No node asks for a reboot")

	r.Fault(t, "reboot-required", nodes[0])
	r.Fault(t, "reboot-required", nodes[1])
	p := reboot()
	r.await(t, p, replacementIn(v1alpha1.Maintaining))
	p.Kill(t)
	r.Fault(t, "reboot-required", nodes[2])
	if result := reboot().MustExit(t, 0, "Continuing roll workers-1", "2 of 2 rebooted"); strings.Contains(result.Stderr, "Asking") {
		t.Errorf("the nodes were asked again:\n%s", result.Stderr)
	}
	r.MustRebootOnce(t, r.MustVerify(t), nodes[0], nodes[1])

	plan := cliDecode[forecast.Plan](t, cliBed(r).run(t, 0, "plan", "-l", "kubernetes.io/hostname="+nodes[2], "-o", "json"))
	if plan.InPlace != nil || plan.Targets() != 1 || plan.Pools[0].Name != "workers" || plan.Pools[0].Targets[0].Node != nodes[2] {
		t.Errorf("plan -l on a cloud gave %+v, want the replacement of %s", plan, nodes[2])
	}
}

func TestBadInputForWorkInPlaceGetsOneMessageAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newBareRig(t, "--cloud", "none", "--nodes", "2", "--zones", "2", "--apps", "1")
	cli := cliBed(r)
	r.Kubectl(t, "create", "namespace", "strict")
	r.Kubectl(t, "label", "namespace", "strict", "pod-security.kubernetes.io/enforce=baseline")
	r.Kubectl(t, "create", "clusterrole", "reader", "--verb=get,list,watch", "--resource=*.*")
	r.Kubectl(t, "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
	reader := cli.kubeconfig(t, func(user *clientcmdapi.AuthInfo) { user.Impersonate = "reader" })
	harness.Eventually(t, "a reader to get an answer", func(context.Context) (bool, error) {
		cmd := r.Command(t, "replank", "can-stop", "node-1")
		cmd.Env = append(cmd.Env, reader)
		return harness.Run(t, cmd).Code == 0, nil
	})
	state := func() string {
		return r.Kubectl(t, "get", "nodes,pods,crds", "-A", "-o", "custom-columns=:.metadata.name,:.metadata.uid,:.spec.unschedulable")
	}
	before := state()

	for want, words := range map[string][]string{
		`no node matches the selector "a=b"`:  {"reboot", "-l", "a=b", "--yes"},
		"did you mean node-1":                 {"maintain", "--node", "nod-1", "--exec", "true", "--yes"},
		"This cluster has no pools":           {"reboot", "workers", "--yes"},
		"pass --node node-1":                  {"reboot", "node-1", "--yes"},
		`node "other" not found`:              {"hold", "node-1", "other", "--yes"},
		`node "gone" not found`:               {"release", "gone"},
		`node "away" not found`:               {"can-stop", "away"},
		"violates PodSecurity":                {"reboot", "--namespace", "strict", "--yes"},
		"that admits privileged pods":         {"maintain", "--job-image", "a", "--namespace", "strict", "--yes"},
		`namespaces "nowhere" not found`:      {"reboot", "--all", "--namespace", "nowhere", "--yes"},
		"create, delete pods in kube-system":  {reader, "reboot", "--yes"},
		"nodereplacements.replank.dev/status": {reader, "maintain", "--exec", "true", "--yes"},
		"nodeholds.replank.dev":               {reader, "hold", "node-1", "--yes"},
		"`replank reboot`":                    {"roll", "workers", "--yes"},
	} {
		cli.wantError(t, 1, want, words...)
	}
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Errorf("the cluster was changed:\n%s", diff)
	}

	// This operator has the chart's default roles, and is meant to be refused.
	r.start(t, "install", "--crds").MustExit(t, 0)
	operator := harness.Start(t, r.Operator(t))
	harness.Eventually(t, "the operator to lead", func(context.Context) (bool, error) {
		return strings.Contains(r.Kubectl(t, "get", "leases", "-n", "kube-system"), "replank"), nil
	})
	r.inProcess(t, "reboot", "--all", "--yes").MustExit(t, 3, "nodePods.enabled=true")
	operator.Kill(t)
	if facts := r.facts(t); len(facts.Reboots) > 0 || r.Nodes(t)[0].Spec.Unschedulable {
		t.Errorf("a roll that the operator may not run went ahead: %+v", facts)
	}
}

func TestCommandsWithoutAnOperatorTakeTurnsAroundAHold(t *testing.T) {
	t.Parallel()
	r := newBareRig(t, "--cloud", "none", "--storage", "longhorn", "--nodes", "3", "--apps", "1")
	r.inProcess(t, "hold", "node-1", "--yes", "--settle", "0").MustExit(t, 0)

	waiting := r.inProcess(t, "reboot", "--node", "node-2", "--yes", "--settle", "0")
	awaitOutput(t, waiting, "on node node-1")
	r.inProcess(t, "release", "node-1").MustExit(t, 0)
	waiting.MustExit(t, 0, "1 of 1 rebooted")
	r.MustRebootOnce(t, r.MustVerify(t), "node-2")
}

func TestHoldAndReleaseSucceedOnlyWhenThatIsTrue(t *testing.T) {
	t.Parallel()
	r := newBareRig(t, "--cloud", "none", "--nodes", "2", "--zones", "2", "--apps", "1")
	r.inProcess(t, "hold", "node-1", "--yes", "--settle", "0", "--reason", "mine").MustExit(t, 0)
	r.inProcess(t, "hold", "node-1", "--reason", "theirs").MustExit(t, 3, "somebody else holds")

	// With no process running, the NodeHold still says Ready.
	r.Kubectl(t, "uncordon", "node-1")
	r.inProcess(t, "hold", "node-1", "--step-timeout", "3s").MustExit(t, 0)
	if !r.Nodes(t)[0].Spec.Unschedulable {
		t.Error("hold succeeded for a node that is not cordoned")
	}

	r.Fault(t, "kill-node", "node-1")
	r.inProcess(t, "release", "node-1").MustExit(t, 3, "node-1 is halted", "goes on with the release")
	r.Fault(t, "revive-node", "node-1")
	r.inProcess(t, "release", "node-1").MustExit(t, 3, "node-1 is halted")
	r.inProcess(t, "resume", "node-1", "--step-timeout", "5m").MustExit(t, 0, "node-1 is released")

	r.inProcess(t, "hold", "node-2", "--yes", "--settle", "0").MustExit(t, 0)
	r.inProcess(t, "abort", "node-2").MustExit(t, 0, "node-2 is released")
	if left := r.Kubectl(t, "get", "nodeholds", "-o", "name"); left != "" || r.Nodes(t)[1].Spec.Unschedulable {
		t.Errorf("a cordon is left, or %q", left)
	}
}

// An apiRelay carries connections to the API server until it is cut.
type apiRelay struct {
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// relayAPI returns a relay, and the path of a kubeconfig that leads through it.
func (r rig) relayAPI(t *testing.T) (*apiRelay, string) {
	t.Helper()
	config, err := clientcmd.LoadFromFile(r.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	relay, cluster := &apiRelay{}, config.Clusters[config.Contexts[config.CurrentContext].Cluster]
	t.Cleanup(func() { listener.Close(); relay.setCut(true) })
	go relay.serve(listener, strings.TrimPrefix(cluster.Server, "https://"))
	path := filepath.Join(t.TempDir(), "kubeconfig")
	cluster.Server = "https://" + listener.Addr().String()
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		t.Fatal(err)
	}
	return relay, path
}

func (a *apiRelay) serve(listener net.Listener, server string) {
	for {
		in, err := listener.Accept()
		if err != nil {
			return
		}
		a.mu.Lock()
		if a.cut {
			in.Close()
		} else if out, err := net.Dial("tcp", server); err == nil {
			a.conns = append(a.conns, in, out)
			go func() { _, _ = io.Copy(in, out); in.Close() }()
			go func() { _, _ = io.Copy(out, in); out.Close() }()
		}
		a.mu.Unlock()
	}
}

func (a *apiRelay) setCut(cut bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, conn := range a.conns {
		conn.Close()
	}
	a.cut, a.conns = cut, nil
}

func TestMaintainCarriesOnWhenTheAPIServerReturns(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--cloud", "none", "--nodes", "2", "--zones", "2", "--apps", "1")
	relay, kubeconfig := r.relayAPI(t)
	command := newGatedCommand(t, "echo patched")

	p := r.maintainAll(t, "--exec", command.line, "--kubeconfig", kubeconfig)
	first := command.awaitRun(t, 1)
	relay.setCut(true)
	command.open(t, first)
	awaitOutput(t, p, first+" | patched")
	awaitOutput(t, p, "lost the Lease")
	relay.setCut(false)

	command.open(t, command.awaitRun(t, 2))
	p.MustExit(t, 0, "2 of 2 maintained")
	if runs := command.runs(); len(runs) != 2 {
		t.Errorf("the command ran for %v", runs)
	}
	r.MustVerify(t)
}
