// Package noderoll is the controller of NodeRolls and their NodeReplacements.
// It observes, calls the planner, stores what that decided, and only then acts.
//
// The guarantees span rolls, so there is one work item for the whole cluster,
// and one goroutine that owns the snapshot. Watches, polls and finished actions
// reach it through an inbox.
package noderoll

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/noderoll/drain"
	"github.com/replank/replank/internal/kube/check"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/kube/nodepod"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/systems"
)

const (
	// Events are collected for a moment after each decision. In a large cluster they arrive faster than
	// decisions are made, and deciding after each would use a whole CPU core.
	debouncePerNode = 50 * time.Microsecond
	maxDebounce     = 100 * time.Millisecond
)

type Options struct {
	Provider provider.Provider
	Disks    storage.Disks
	// Leading is cancelled when this process must stop acting at once. A graceful shutdown does not
	// cancel it, so that calls in flight can return.
	Leading context.Context
	// Add fills in the Host, Snapshot, Decide, Recorder and Log of Loop.
	Loop LoopOptions
}

// A reconciler is the Loop's Host in a real cluster.
type reconciler struct {
	apiServer
	leading context.Context
	inbox   *inbox
	loop    *Loop
	pollers *pollers
	effects Effects
	kube    kubernetes.Interface
	pods    podAdmission

	// running counts the actions in flight. apiSlots limits concurrent evictions and Node patches.
	running  sync.WaitGroup
	apiSlots chan struct{}
	// deciding is held for the length of a decision, so that a shutdown can wait for it.
	deciding        sync.Mutex
	loaded, stopped bool
	nextDecisionAt  time.Time
}

// Add adds the controller to a manager.
func Add(mgr manager.Manager, opts Options) error {
	kube, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	api, err := kubeapi.New(mgr.GetConfig())
	if err != nil {
		return err
	}
	direct, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	api.Disks = opts.Disks
	stores := systems.New(api)
	r := &reconciler{
		apiServer: apiServer{writer: install.Strict(mgr.GetClient()), reader: mgr.GetAPIReader()},
		leading:   opts.Leading,
		inbox:     &inbox{},
		effects: Effects{
			Cluster: drain.New(kube), Checks: check.NewRunner(direct), Tasks: nodepod.NewRunner(direct),
			Provider: opts.Provider, Driver: stores.Driver, Now: time.Now, Parallel: 32,
		},
		kube:     kube,
		pods:     podAdmission{runner: nodepod.NewRunner(direct)},
		apiSlots: make(chan struct{}, 64),
	}
	opts.Loop.Host, opts.Loop.Snapshot, opts.Loop.Decide = r, snapshot.New(), planner.Decide
	opts.Loop.Recorder, opts.Loop.Log = mgr.GetEventRecorder("replank"), mgr.GetLogger()
	r.loop = NewLoop(opts.Loop)
	r.pollers = &pollers{ctx: opts.Leading, cloud: opts.Provider, systems: stores, informers: mgr.GetCache(), inbox: r.inbox, pools: map[poolRead]poller{}}

	c, err := controller.New("noderoll", mgr, controller.Options{Reconciler: r})
	if err != nil {
		return err
	}
	for _, source := range r.sources(mgr.GetCache()) {
		if err := c.Watch(source); err != nil {
			return err
		}
	}
	// The manager releases the Lease only after this runnable returns, so no action outlives the Lease.
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-ctx.Done()
		r.deciding.Lock()
		r.stopped = true
		r.deciding.Unlock()
		r.running.Wait()
		return nil
	}))
}

// Reconcile makes one decision.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	if r.stopped {
		return reconcile.Result{}, nil
	}

	if err := r.load(ctx); err != nil {
		return reconcile.Result{}, err
	}
	time.Sleep(time.Until(r.nextDecisionAt))
	r.inbox.deliver(r.loop.Snapshot)
	r.pods.refresh(ctx, r.loop.Snapshot, r.loop.Mine)
	r.nextDecisionAt = time.Now().Add(min(time.Duration(r.loop.Snapshot.NodeCount())*debouncePerNode, maxDebounce))
	// Not ctx: a graceful shutdown lets the turn finish, so that each stored intent is also carried out.
	wake, err := r.loop.Turn(r.leading)
	if err != nil {
		return reconcile.Result{}, err
	}
	delay := max(time.Until(wake), time.Nanosecond)
	if len(r.loop.Snapshot.PodsRefused) > 0 {
		delay = min(delay, recheckRefused)
	}
	return reconcile.Result{RequeueAfter: delay}, nil
}

// load fills the snapshot with the NodeRolls and NodeReplacements, once. It bypasses the cache, which
// may still lack what the previous leader stored.
func (r *reconciler) load(ctx context.Context) error {
	if r.loaded {
		return nil
	}
	version, err := r.kube.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	r.loop.Snapshot.ServerVersion = version.GitVersion
	var rolls v1alpha1.NodeRollList
	var replacements v1alpha1.NodeReplacementList
	if err := errors.Join(r.reader.List(ctx, &rolls), r.reader.List(ctx, &replacements)); err != nil {
		return fmt.Errorf("listing NodeRolls and NodeReplacements: %w", err)
	}
	for i := range rolls.Items {
		r.loop.Snapshot.Put(&rolls.Items[i])
	}
	for i := range replacements.Items {
		r.loop.Snapshot.Put(&replacements.Items[i])
	}
	r.loaded = true
	return nil
}

func (*reconciler) Now() time.Time { return time.Now() }

func (*reconciler) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reconciler) Follow(d planner.Decision) { r.pollers.follow(d) }

func (r *reconciler) Start(act action.Action) {
	r.running.Go(func() {
		switch act.Effect.(type) {
		case action.Mark, action.Evict:
			r.apiSlots <- struct{}{}
			defer func() { <-r.apiSlots }()
		}
		result := r.effects.Run(r.leading, act)
		r.inbox.post(result.Record)
		r.pollers.after(act.Effect)
	})
}
