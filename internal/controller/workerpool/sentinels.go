package workerpool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/nodepod"
	"github.com/replank/replank/internal/pool/poolplan"
)

const (
	askedAtOnce = 32
	// refusalRecheck is how soon a refusal of privileged pods is tried again. No watch reports a new permission.
	refusalRecheck = 10 * time.Second
	dryRunTimeout  = 10 * time.Second
)

// sentinels asks the nodes of WorkerPools whether they need a reboot, in the background, and remembers each
// WorkerPool's last answers.
type sentinels struct {
	runner *nodepod.Runner
	wake   *waker

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
	pools   map[string]*poolSentinels
}

// poolSentinels is what is known under one generation of a WorkerPool's spec.
type poolSentinels struct {
	poolplan.Sentinels
	generation string
	// permitted means that a dry run has admitted the pods.
	permitted bool
	cancel    context.CancelFunc
	// done is closed once the last pods that were started for this WorkerPool are removed.
	done chan struct{}
}

func newSentinels(runner *nodepod.Runner, wake *waker) *sentinels {
	return &sentinels{runner: runner, wake: wake, pools: map[string]*poolSentinels{}}
}

// of returns a WorkerPool's entry, and drops that of an earlier spec. The caller holds mu.
func (s *sentinels) of(pool *v1alpha1.WorkerPool) *poolSentinels {
	generation := fmt.Sprint(pool.UID, " ", pool.Generation)
	old := s.pools[pool.Name]
	if old == nil || old.generation != generation {
		s.pools[pool.Name] = &poolSentinels{generation: generation, cancel: func() {}}
		if old != nil {
			old.cancel()
			s.pools[pool.Name].done = old.done
		}
	}
	return s.pools[pool.Name]
}

// facts returns what is known about a WorkerPool. It first finds out whether its pods would be admitted, so
// that a missing permission shows at once, and not in the next window.
func (s *sentinels) facts(ctx context.Context, pool *v1alpha1.WorkerPool) (*poolplan.Sentinels, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.of(pool)
	if pool.Spec.Reboot != nil && !p.permitted && !time.Now().Before(p.RecheckAt) {
		ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
		defer cancel()
		err := s.runner.Permitted(ctx, poolplan.RebootSpec(pool), "")
		if err != nil && !nodepod.Refused(err) {
			return nil, err
		}
		if p.permitted, p.Refusal = err == nil, err; err != nil {
			p.RecheckAt = time.Now().Add(refusalRecheck)
		}
	}
	return new(p.Sentinels), nil
}

// ask asks the nodes in the background. During shutdown it does nothing.
func (s *sentinels) ask(pool *v1alpha1.WorkerPool, nodes []corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.of(pool)
	if s.closed || p.Asking {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	earlier, done := p.done, make(chan struct{})
	p.Asking, p.cancel, p.done = true, cancel, done
	s.running.Go(func() {
		defer close(done)
		defer cancel()
		// A node's pod has the same name each time.
		if earlier != nil {
			<-earlier
		}
		answers := s.askEach(ctx, poolplan.RebootSpec(pool), nodes)
		s.mu.Lock()
		if p.Asking = false; ctx.Err() == nil {
			// A node that gave no answer may mean that the permission was taken away.
			p.Answers, p.permitted = answers, len(answers.Unanswered) == 0
		}
		s.mu.Unlock()
		s.wake.add(pool.Name, 0)
	})
}

// askEach asks each node by itself, so that one which gives no answer does not keep the others from a reboot.
func (s *sentinels) askEach(ctx context.Context, spec *v1alpha1.InPlace, nodes []corev1.Node) *poolplan.Answers {
	answers := &poolplan.Answers{AskedAt: time.Now().Truncate(time.Microsecond)}
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	due, errs := make([][]v1alpha1.DueNode, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(askedAtOnce)
	for i := range nodes {
		group.Go(func() error {
			if ctx.Err() == nil {
				due[i], errs[i] = s.runner.Due(ctx, spec, nodes[i:i+1])
			}
			return nil
		})
	}
	_ = group.Wait() // errs has the errors
	answers.Due = slices.Concat(due...)
	for i, err := range errs {
		if err != nil {
			answers.Unanswered = append(answers.Unanswered, v1alpha1.NodeNote{Name: nodes[i].Name, Message: fmt.Sprintf("cannot %.*s", maxNote, err)})
		}
	}
	return answers
}

func (s *sentinels) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pools[name]; p != nil {
		p.cancel()
		delete(s.pools, name)
	}
}

// close stops asking, and waits until the pods are removed.
func (s *sentinels) close() {
	s.mu.Lock()
	s.closed = true
	for _, p := range s.pools {
		p.cancel()
	}
	s.mu.Unlock()
	s.running.Wait()
}
