// Package guard makes other tools' drains wait for storage.
//
// The leader marks the nodes that hold replicas, and shields them from autoscalers. On every replica of the
// operator, a webhook refuses an eviction from such a node while it is being drained, and opens a NodeHold
// for it. The hold's roll takes the same locks as any other. Once the hold is Ready the evictions pass, and the
// leader ends the hold when the node is back or gone. Tools that remove nodes without a drain, or that can be
// made to wait before it, are each a Remover.
package guard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/systems"
)

// +kubebuilder:rbac:groups=replank.dev,resources=nodeholds,verbs=list;watch;delete
// +kubebuilder:rbac:roleName=guard,groups=replank.dev,resources=nodeholds,verbs=create;patch
// +kubebuilder:rbac:roleName=guard,groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=replank-guard,verbs=get;update;delete
// +kubebuilder:rbac:roleName=guard-certificate,groups="",resources=secrets,resourceNames=replank-guard,verbs=get;update

// DefaultGiveUpAfter outlasts the pause between the tries of every drainer that we know.
const DefaultGiveUpAfter = 2 * time.Minute

// Options configure the guard.
type Options struct {
	// Enabled is false for an operator that only removes what an earlier guard has left.
	Enabled bool
	// Address is where the webhook listens.
	Address string
	// AssumeReboot means that a drain is taken to be for a reboot, unless something says otherwise.
	AssumeReboot bool
	// GiveUpAfter is how long a drainer may be silent before its hold is ended.
	GiveUpAfter time.Duration
	// Policy is the policy of the holds.
	Policy v1alpha1.RollPolicy
}

// Deps are what the guard works with, besides the manager.
type Deps struct {
	Disks    storage.Disks
	Removers []Remover
	Metrics  prometheus.Registerer
}

// A Remover is a tool that removes nodes, and that can be made to wait by something other than the webhook.
type Remover interface {
	// Name is the tool's name, for messages.
	Name() string
	// Shield returns the key of the Node annotation that keeps the tool from choosing a node, or "".
	Shield(*corev1.Node) string
	// Sync makes the tool wait for each node that is Guarded and not Cleared, and for no other. It returns the
	// Guarded nodes that the tool wants to remove now, for which holds are then opened. If no node is Guarded,
	// it must leave nothing of its own behind. It must be quiet in a cluster that lacks the tool.
	Sync(ctx context.Context, nodes []Standing) (wanted []string, err error)
}

// A Standing is where one node stands with the guard.
type Standing struct {
	Node *corev1.Node
	// Guarded means that the node holds replicas, or may be about to.
	Guarded bool
	// Cleared means that storage can do without the node's disks now.
	Cleared bool
	// Hold is the guard's hold of the node, or nil.
	Hold *v1alpha1.NodeHold
}

// Add adds the guard to a manager.
func Add(mgr manager.Manager, opts Options, deps Deps) error {
	opts.GiveUpAfter = cmp.Or(opts.GiveUpAfter, DefaultGiveUpAfter)
	api, err := kubeapi.New(mgr.GetConfig())
	if err != nil {
		return err
	}
	api.Disks = deps.Disks
	memory, log := newMemory(), mgr.GetLogger().WithName("guard")
	holds := &holds{writer: install.Strict(mgr.GetClient()), opts: opts, log: log}
	l := &leader{
		opts: opts, memory: memory, holds: holds, removers: deps.Removers, writer: mgr.GetClient(), log: log,
		systems: systems.New(api), recorder: mgr.GetEventRecorder("replank"), metrics: newMetrics(),
	}
	if opts.Enabled {
		l.metrics.register(deps.Metrics)
	}
	errs := []error{mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return l.run(ctx, mgr) }))}
	if opts.Enabled {
		hook := newWebhook(memory, holds, mgr.GetAPIReader(), l.metrics)
		certificate := &certificate{reader: mgr.GetAPIReader(), writer: mgr.GetClient(), log: log}
		s := &server{address: opts.Address, mgr: mgr, memory: memory, hook: hook, certificate: certificate}
		errs = append(errs, mgr.Add(s), mgr.AddReadyzCheck("guard", s.ready))
	}
	return errors.Join(errs...)
}
