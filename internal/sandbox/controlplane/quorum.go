package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/sandbox/verdict"
)

const (
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 5 * time.Second
)

// probe asks every member for its health, which takes a quorum. A member that is merely slow, or that has no
// leader just now, is neither healthy nor down.
func (e *StackedEtcd) probe(ctx context.Context) (healthy int, down []string) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, m := range e.members {
		wg.Go(func() {
			status, err := e.health(ctx, m)
			mu.Lock()
			defer mu.Unlock()
			if status == http.StatusOK {
				healthy++
			} else if err != nil && !errors.Is(err, ctx.Err()) {
				down = append(down, m.Node)
			}
		})
	}
	wg.Wait()
	slices.Sort(down)
	return healthy, down
}

func (e *StackedEtcd) health(ctx context.Context, m EtcdMember) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+m.Endpoint.String()+"/health", nil)
	if err != nil {
		return 0, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{e.authority.Loopback}, RootCAs: e.authority.Pool}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// await returns once a majority of the members are healthy.
func (e *StackedEtcd) await(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, probeInterval, true, func(ctx context.Context) (bool, error) {
		healthy, _ := e.probe(ctx)
		return healthy > len(e.members)/2, nil
	})
}

// A QuorumRecord holds each time that etcd lost its quorum, as its members tell.
type QuorumRecord struct {
	mu     sync.Mutex
	probes int
	losses []string
}

// RecordQuorum asks the members until ctx is done.
func (e *StackedEtcd) RecordQuorum(ctx context.Context) *QuorumRecord {
	r, lost := &QuorumRecord{}, false
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		healthy, down := e.probe(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.probes++
		if majority := len(e.members)/2 + 1; len(e.members)-len(down) < majority && !lost {
			lost = true
			r.losses = append(r.losses, fmt.Sprintf("etcd lost its quorum at %s, without %s", time.Now().Format(time.TimeOnly), strings.Join(down, " and ")))
		} else if healthy >= majority {
			lost = false
		}
	}, probeInterval)
	return r
}

// Checks implements judge.Client.
func (r *QuorumRecord) Checks(context.Context) ([]verdict.Check, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return []verdict.Check{{
		Guarantee: verdict.OneDomain, Name: "etcd-quorum", What: "answers of the control plane's etcd for a quorum",
		Count: r.probes, Violations: slices.Clone(r.losses),
	}}, nil
}

// Reset implements judge.Client.
func (r *QuorumRecord) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.probes, r.losses = 0, nil
}
