package guard

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/replank/replank/internal/sandbox/child"
)

const restartPause = time.Second

// A replica is one pod of the operator. Each of its starts has new ports, as a new pod has a new address.
type replica struct {
	name   string
	config Config
	env    []string
	// stopped keeps it from starting again.
	stopped atomic.Bool

	mu      sync.Mutex
	process *child.Process
	ports   ports
	ready   bool
	failure error
}

// ports are the loopback addresses on which a replica listens.
type ports struct{ webhook, probes, metrics string }

func freePorts() (p ports, err error) {
	for _, address := range []*string{&p.webhook, &p.probes, &p.metrics} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return p, err
		}
		// It stays open until all three differ.
		defer listener.Close()
		*address = listener.Addr().String()
	}
	return p, nil
}

// keep does what a kubelet does for a container, until ctx ends.
func (r *replica) keep(ctx context.Context) {
	for {
		if err := r.run(ctx); err != nil && ctx.Err() == nil {
			r.config.Log.Info("a replica of the operator ended", "why", err)
			// Another program may have taken a port, and the next start has others.
			if !strings.Contains(err.Error(), "address already in use") {
				r.mu.Lock()
				r.failure = err
				r.mu.Unlock()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartPause):
		}
	}
}

// run returns when the process has ended.
func (r *replica) run(ctx context.Context) error {
	p, err := r.start()
	if p == nil {
		return err
	}
	defer p.Stop()
	for probes := time.Tick(pollPause); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-p.Exited:
			log, _ := os.ReadFile(r.config.Dir.State(r.name + ".log"))
			lines := strings.Split(strings.TrimSpace(string(log)), "\n")
			return fmt.Errorf("%s ended; its last words: %s", r.name, strings.Join(lines[max(len(lines)-2, 0):], " "))
		case <-probes:
			// Only this goroutine writes the ports.
			if r.endpoint() == "" && get(ctx, r.ports.probes, "/readyz") != "" {
				r.mu.Lock()
				r.ready = true
				r.mu.Unlock()
			}
		}
	}
}

// start returns no process while the replica is stopped.
func (r *replica) start() (_ *child.Process, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ready = false; r.stopped.Load() {
		return nil, nil
	}
	if r.ports, err = freePorts(); err != nil {
		return nil, err
	}
	if err := os.WriteFile(r.config.Dir.State(r.name+".metrics-url"), []byte("http://"+r.ports.metrics+"/metrics"), 0o600); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(r.config.Dir.State(r.name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(r.config.Program, slices.Concat([]string{"operator", "--guard"}, r.config.Args, []string{
		"--guard-bind-address=" + r.ports.webhook, "--health-probe-bind-address=" + r.ports.probes, "--metrics-bind-address=" + r.ports.metrics,
	})...)
	cmd.Env, cmd.Stdout, cmd.Stderr = r.env, log, log
	r.process, err = child.Start(cmd)
	return r.process, err
}

// kill is kill -9. It returns once the process is gone.
func (r *replica) kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process != nil {
		r.process.Stop()
	}
}

func (r *replica) lastFailure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

// serving returns the replica's ports, if it has become ready and still runs.
func (r *replica) serving() ports {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ready {
		return ports{}
	}
	select {
	case <-r.process.Exited:
		return ports{}
	default:
		return r.ports
	}
}

// endpoint returns the webhook's address, or "" while the Service would leave the replica out.
func (r *replica) endpoint() string { return r.serving().webhook }

func (r *replica) metrics(ctx context.Context) string {
	if address := r.serving().metrics; address != "" {
		return get(ctx, address, "/metrics")
	}
	return ""
}

// get returns the body of a successful answer, or "".
func get(ctx context.Context, address, path string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return ""
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil && response.StatusCode == http.StatusOK {
		return string(body)
	}
	return ""
}
