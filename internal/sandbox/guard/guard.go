// Package guard runs `replank operator --guard` as the chart does: two replicas with the chart's roles, behind one
// address that stands in for the Service, with the eviction webhook registered.
package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/session"
)

// KillLeader names the fault that leaves nothing to heal.
const KillLeader = "kill-guard-leader"

const (
	replicaCount = 2
	pollPause    = 100 * time.Millisecond
	// upToDate is a metric that only the leader has. It is 1 once the nodes with replicas are marked.
	upToDate = "\nreplank_guard_up_to_date "
)

// Config says how to run the guard.
type Config struct {
	Dir session.Dir
	// Program is the path of replank, and Args are added to the operator's flags.
	Program string
	Args    []string
	// Env is what the sandbox's env file sets.
	Env    map[string]string
	Client kubernetes.Interface
	Log    *slog.Logger
}

// A Guard is the running replicas.
type Guard struct {
	Config
	replicas []*replica
	end      context.CancelFunc
	running  sync.WaitGroup
}

// Start returns once both replicas serve, the leader has marked the nodes, and the API server calls the webhook.
func Start(ctx context.Context, config Config) (*Guard, error) {
	g := &Guard{Config: config}
	install := exec.CommandContext(ctx, g.Program, "install", "--crds")
	install.Env = g.environment(g.Dir.Kubeconfig())
	if output, err := install.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("replank install --crds: %w: %s", err, output)
	}
	kubeconfig, err := g.grant(ctx)
	if err != nil {
		return nil, fmt.Errorf("give the operator its roles: %w", err)
	}
	service, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, g.end = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { service.Close() })
	if err = g.register(ctx, service.Addr().String()); err == nil {
		for i := range replicaCount {
			g.replicas = append(g.replicas, &replica{name: fmt.Sprint("guard-", i+1), config: config, env: g.environment(kubeconfig)})
		}
		for _, r := range g.replicas {
			g.running.Go(func() { r.keep(ctx) })
		}
		go forward(service, g.replicas)
		err = g.awaitWork(ctx, true)
	}
	if err != nil {
		g.Stop()
		return nil, fmt.Errorf("start the guard: %w", err)
	}
	return g, nil
}

// Stop returns once the replicas are gone.
func (g *Guard) Stop() {
	g.end()
	g.running.Wait()
}

// environment has nothing of the user's own, so that no proxy or cloud setting reaches the operator.
func (g *Guard) environment(kubeconfig string) (pairs []string) {
	for name, value := range g.Env {
		pairs = append(pairs, name+"="+value)
	}
	return append(pairs, "KUBECONFIG="+kubeconfig, "HOME="+g.Dir.State())
}

// awaitWork waits until the guard is at work. On the first start, a replica that ends has bad flags or roles.
func (g *Guard) awaitWork(ctx context.Context, first bool) error {
	called := g.webhookCalls(ctx)
	return wait.PollUntilContextCancel(ctx, pollPause, true, func(ctx context.Context) (bool, error) {
		for _, r := range g.replicas {
			if err := r.lastFailure(); err != nil && first {
				return false, err
			}
		}
		if slices.ContainsFunc(g.replicas, func(r *replica) bool { return r.endpoint() == "" }) || g.leader(ctx, upToDate+"1") == nil {
			return false, nil
		}
		// Admission comes before the search for the pod, so only the call is of interest.
		_ = g.Client.PolicyV1().Evictions(namespace).Evict(ctx, &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
		})
		calls := g.webhookCalls(ctx)
		return calls != "" && calls != called, nil
	})
}

// webhookCalls returns the API server's count of the webhook's answers, as a line of its metrics. Nothing else
// tells an answer from a failure that was ignored.
func (g *Guard) webhookCalls(ctx context.Context) string {
	metrics, _ := g.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx) // a failure has no such line
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, `apiserver_admission_webhook_request_total{code="200",name="`+webhookName+`"`) {
			return line
		}
	}
	return ""
}

// leader returns the replica whose metrics have some text, or nil.
func (g *Guard) leader(ctx context.Context, text string) *replica {
	for _, r := range g.replicas {
		if strings.Contains(r.metrics(ctx), text) {
			return r
		}
	}
	return nil
}

// Faults returns what can go wrong with the guard.
func (g *Guard) Faults() []fault.Fault {
	return []fault.Fault{{
		Name: KillLeader, Help: "the operator's leading replica is killed, and starts again",
		Inject: func(ctx context.Context, _ string) error {
			if g.replicas[0].stopped.Load() {
				return errors.New("the guard is stopped, until `fault heal`")
			}
			return wait.PollUntilContextTimeout(ctx, pollPause, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
				leader := g.leader(ctx, upToDate)
				if leader != nil {
					leader.kill()
				}
				return leader != nil, nil
			})
		},
	}, {
		Name: "stop-guard", Help: "both replicas of the operator are killed, and stay down",
		Inject: func(context.Context, string) error {
			for _, r := range g.replicas {
				r.stopped.Store(true)
				r.kill()
			}
			return nil
		},
		Heal: g.resume,
	}}
}

func (g *Guard) resume(ctx context.Context) error {
	if !g.replicas[0].stopped.Load() {
		return nil
	}
	for _, r := range g.replicas {
		r.stopped.Store(false)
	}
	if _, err := g.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, objectName, metav1.GetOptions{}); err != nil {
		// A guard that was turned off meanwhile has no work to wait for.
		return client.IgnoreNotFound(err)
	}
	return g.awaitWork(ctx, false)
}
