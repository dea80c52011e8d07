// Package operator runs replank's controllers while it holds the cluster's Lease. `replank operator` does
// only this. The other commands run the controllers in their own process if no operator is running.
package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/clusteraddon"
	"github.com/replank/replank/internal/controller/guard"
	"github.com/replank/replank/internal/controller/nodehold"
	"github.com/replank/replank/internal/controller/noderoll"
	"github.com/replank/replank/internal/controller/workerpool"
	"github.com/replank/replank/internal/controller/zfsstale"
	"github.com/replank/replank/internal/operator/notify"
	"github.com/replank/replank/internal/provider/clouds"
)

// ErrLeaseLost means that the Lease could not be renewed, so another process may have taken over.
var ErrLeaseLost = errors.New("lost the Lease " + LeaseNamespace + "/" + LeaseName)

// Options configure a run.
type Options struct {
	Config *rest.Config
	Cloud  clouds.Cloud
	// Only limits the controllers to a command's own objects. If it is nil, they act on all objects.
	Only *Scope
	// Identity names this process as the holder of the Lease.
	Identity      string
	LeaseDuration time.Duration
	// MetricsAddress and ProbeAddress are where to listen. Empty means off.
	MetricsAddress, ProbeAddress string
	// Retention is how long finished rolls are kept. Nothing is pruned if it is 0 or if Only is set.
	Retention time.Duration
	// Guard and its Removers are ignored if Only is set.
	Guard    guard.Options
	Removers []guard.Remover
	// Webhook may be nil.
	Webhook *notify.Webhook
	Logger  logr.Logger
}

// Run acquires the Lease and runs the controllers until ctx is cancelled. It then waits for calls in
// flight and releases the Lease.
func Run(ctx context.Context, opts Options) error {
	// Client-side rate limiting is off, because API Priority and Fairness does that job better. A timeout
	// would end watches.
	opts.Config = rest.CopyConfig(opts.Config)
	opts.Config.QPS, opts.Config.Timeout = -1, 0

	lease, err := newLease(opts.Config, opts.Identity, opts.LeaseDuration)
	if err != nil {
		return err
	}
	mgr, err := newManager(opts, lease)
	if err == nil && opts.Only == nil {
		err = followNodes(mgr, &opts)
	}
	registry := prometheus.NewRegistry()
	if err == nil {
		err = addObservers(mgr, &opts, registry)
	}
	if err == nil && opts.Only == nil {
		err = addGuard(mgr, opts, registry)
	}
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}

	leading, stopActing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopActing()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = noderoll.Add(mgr, noderoll.Options{Provider: opts.Cloud, Disks: opts.Cloud, Leading: leading, Loop: noderoll.LoopOptions{
		Mine: opts.Only.hasRoll, CallTimeout: lease.renewDeadline(), LeaseExpiry: lease.expiry,
		Rejected: func(err error) {
			// The operator logs the error and continues with other rolls. A command has no other work.
			if opts.Only != nil {
				stop(err)
			}
		},
	}})
	// The other controllers start only if needed, so that a roll needs no permissions for their kinds.
	if err == nil && (opts.Only == nil || len(opts.Only.Pools)+len(opts.Only.LabelOnly) > 0) {
		err = workerpool.Add(mgr, workerpool.Options{
			Cloud: opts.Cloud, Mine: opts.Only.hasPool, LabelOnly: opts.Only.labelsOnly, Reboots: opts.Only == nil,
			CallTimeout: lease.renewDeadline(), LeaseExpiry: lease.expiry, Leading: leading,
		})
	}
	if err == nil && (opts.Only == nil || len(opts.Only.Holds) > 0) {
		err = nodehold.Add(mgr, opts.Only.hasHold)
	}
	if err == nil && (opts.Only == nil || len(opts.Only.Addons) > 0) {
		err = clusteraddon.Add(mgr, opts.Only.hasAddon)
	}
	if err == nil && opts.Only == nil {
		err = zfsstale.Add(mgr)
	}
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}

	err = mgr.Start(running)
	switch {
	case ctx.Err() != nil:
		return nil
	case running.Err() != nil:
		return context.Cause(running)
	case lease.lapsed():
		return ErrLeaseLost
	}
	return err
}

func newManager(opts Options, lease *lease) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	mgr, err := manager.New(opts.Config, manager.Options{
		Scheme:                 scheme,
		Logger:                 opts.Logger,
		Cache:                  cache.Options{DefaultTransform: noderoll.Trim},
		Metrics:                metricsserver.Options{BindAddress: "0"}, // this server can only serve the global registry
		HealthProbeBindAddress: opts.ProbeAddress,
		// Controller names may repeat, because a command starts a new manager after it has lost the Lease.
		Controller: config.Controller{SkipNameValidation: new(true)},

		LeaderElection:                      true,
		LeaderElectionID:                    LeaseName,
		LeaderElectionResourceLockInterface: lease,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       &lease.duration,
		RenewDeadline:                       new(lease.renewDeadline()),
		RetryPeriod:                         new(lease.duration / 10),
		// After this timeout, the manager stops waiting for calls in flight and releases the Lease.
		GracefulShutdownTimeout: new(lease.duration),
	})
	if err != nil {
		return nil, err
	}
	// A standby replica is ready too. Otherwise a rollout or a PodDisruptionBudget would wait for it for
	// ever.
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}

// followNodes makes opts.Cloud detect its providers again when Nodes change. The operator may start before
// the first worker has joined or has a provider ID.
func followNodes(mgr manager.Manager, opts *Options) error {
	cloud, handler := opts.Cloud.Follow()
	opts.Cloud = cloud
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		nodes, err := mgr.GetCache().GetInformer(ctx, &corev1.Node{})
		if err == nil {
			_, err = nodes.AddEventHandler(handler)
		}
		return err
	}))
}
