package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

const (
	requestInterval = 100 * time.Millisecond
	// requestTimeout is long, so that a busy machine fails no request. A request to a pod that is gone
	// still fails, since every packet of a connection goes to the same pod.
	requestTimeout = 30 * time.Second
)

// A Dialer connects to an address in the cluster's network.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Requests calls every app's Service throughout. Each request has a new connection, and is never retried.
type Requests struct {
	client http.Client
	fleet  *fleet.Fleet

	mu      sync.Mutex
	current *requestRecord
	// pending counts the requests that have been sent since the last verdict.
	pending *sync.WaitGroup
}

type requestRecord struct {
	firstEvent int // in the fleet's history
	sent       int
	failures   map[string][]string // by app
}

// StartRequests returns once every Service has answered, and sends requests until ctx is done.
func (w Workload) StartRequests(ctx context.Context, dial Dialer, machines *fleet.Fleet) (*Requests, error) {
	r := &Requests{
		client: http.Client{Timeout: requestTimeout, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}},
		fleet:  machines, pending: &sync.WaitGroup{},
	}
	r.Reset()
	for i := range w.Apps {
		app := w.app(i)
		service, err := w.Client.CoreV1().Services(app.Namespace).Get(ctx, app.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		url := "http://" + service.Spec.ClusterIP + appPath
		if err := until(ctx, "the Service "+app.Name, func(ctx context.Context) (bool, error) {
			ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
			return r.get(ctx, url) == nil, nil
		}); err != nil {
			return nil, err
		}
		go wait.UntilWithContext(ctx, func(ctx context.Context) { r.send(ctx, app.Name, url) }, requestInterval)
	}
	return r, nil
}

func (r *Requests) send(ctx context.Context, app, url string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record, at := r.current, time.Now()
	r.pending.Go(func() {
		err := r.get(ctx, url)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.lostMachine(record) {
			return
		}
		if record.sent++; err != nil {
			record.failures[app] = append(record.failures[app], fmt.Sprintf("at %s: %v", at.Format(time.TimeOnly), err))
		}
	})
}

// lostMachine reports whether a fault has taken a machine, after which requests fail whatever the roller does.
func (r *Requests) lostMachine(record *requestRecord) bool {
	return slices.ContainsFunc(r.fleet.History()[record.firstEvent:], func(e fleet.Event) bool {
		return e.Kind == fleet.Died && (!e.Machine.InReboot() || e.Machine.RebootedBy.Kind == fleet.ByPerson) || e.Machine.DeletedByFault
	})
}

func (r *Requests) get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return errors.New(response.Status)
}

// Reset starts a new count.
func (r *Requests) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = &requestRecord{firstEvent: len(r.fleet.History()), failures: map[string][]string{}}
}

// Checks waits for the requests that are under way, and reports each app that failed any.
func (r *Requests) Checks(context.Context) ([]verdict.Check, error) {
	r.mu.Lock()
	sent := r.pending
	r.pending = &sync.WaitGroup{}
	r.mu.Unlock()
	sent.Wait()

	r.mu.Lock()
	defer r.mu.Unlock()
	check := verdict.Check{Guarantee: verdict.WorkloadsReturn, Name: "requests-served", What: "requests to the apps' Services for an answer", Count: r.current.sent}
	for _, app := range slices.Sorted(maps.Keys(r.current.failures)) {
		failures := r.current.failures[app]
		check.Violations = append(check.Violations, fmt.Sprintf("%d requests to %s failed, one of them %s", len(failures), app, failures[0]))
	}
	return []verdict.Check{check}, nil
}
