package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/poll"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/systems"
)

const (
	// The longest pauses between two reads of storage, and between two passes over the nodes.
	censusPause = 15 * time.Second
	passPause   = 3 * time.Second
	passTimeout = time.Minute
	// newHoldGrace keeps a hold whose node the watch does not yet show as cordoned.
	newHoldGrace = 5 * time.Second

	reasonBypassed v1alpha1.Reason = "GuardBypassed"
)

// errUnread puts a pass off until the first read of storage is done.
var errUnread = errors.New("storage has not been read yet")

// A leader keeps the marks, the hooks and the holds. Only the holder of the Lease runs one.
type leader struct {
	opts     Options
	memory   *memory
	holds    *holds
	removers []Remover
	writer   client.Client
	systems  *systems.Set
	recorder events.EventRecorder
	metrics  *metrics
	log      logr.Logger

	census atomic.Pointer[census]
	// seen holds each node's standing in the last pass.
	seen map[string]sighting
}

func (l *leader) run(ctx context.Context, mgr manager.Manager) error {
	if !l.opts.Enabled && !anythingLeft(ctx, mgr.GetAPIReader()) {
		return nil
	}
	if err := l.memory.fill(ctx, mgr.GetCache()); err != nil {
		return err
	}
	passes, reads := poll.New(passPause), poll.New(censusPause)
	l.memory.onChange(func(obj any) {
		passes.Poke()
		switch o := obj.(type) {
		case *corev1.Node:
			if beingDrained(o) {
				reads.Poke()
			}
		default:
			reads.Poke()
		}
	})
	if l.opts.Enabled {
		go reads.Run(ctx, func(ctx context.Context) time.Duration {
			l.readStorage(ctx)
			passes.Demand()
			// The rolls of the holds read storage too.
			return time.Second
		})
	}
	passes.Run(ctx, func(ctx context.Context) time.Duration {
		bounded, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		err := l.pass(bounded)
		if l.metrics.setHealthy(err); err != nil && !errors.Is(err, errUnread) && ctx.Err() == nil {
			l.log.Error(err, "The guard is not up to date")
			return time.Second
		}
		return 0
	})
	return nil
}

func (l *leader) readStorage(ctx context.Context) {
	if !l.memory.view().registered {
		l.census.Store(nil)
		return
	}
	began := time.Now()
	status, err := l.systems.Status(ctx, nil)
	if ctx.Err() == nil {
		l.storeCensus(began, status, err)
	}
}

func (l *leader) storeCensus(began time.Time, status storage.Status, err error) {
	c, last := takeCensus(status), l.census.Load()
	switch c.failure = errors.Join(err, c.failure); {
	case c.failure == nil:
		c.answeredAt = began
	case last != nil:
		c.answeredAt = last.answeredAt
	default:
		// The leader that marked a node had judged every older one too. Without this, a change of leader during
		// an outage of storage would hold the drains of the whole cluster.
		for _, node := range l.memory.view().nodes {
			if guarded(node) && node.CreationTimestamp.After(c.answeredAt) {
				c.answeredAt = node.CreationTimestamp.Time
			}
		}
	}
	l.census.Store(&c)
}

// pass brings every node's marks, hooks and hold up to date.
func (l *leader) pass(ctx context.Context) error {
	v, c := l.memory.view(), l.census.Load()
	on := l.opts.Enabled && v.registered
	if on && c == nil {
		return errUnread
	}
	standings := make([]Standing, len(v.nodes))
	for i, node := range v.nodes {
		s := Standing{Node: node, Hold: v.holds[node.Name], Cleared: l.memory.cleared(node, true)}
		s.Guarded = on && (c.guards(node, v.busy) || (s.Hold != nil && guarded(node)))
		standings[i] = s
	}
	if on {
		l.reportBypasses(standings, c)
	}
	var errs []error
	wanted, synced := map[string]string{}, true
	for _, remover := range l.removers {
		nodes, err := remover.Sync(ctx, standings)
		if err != nil {
			synced, errs = false, append(errs, fmt.Errorf("%s: %w", remover.Name(), err))
		}
		for _, node := range nodes {
			wanted[node] = remover.Name()
		}
	}
	for _, s := range standings {
		// The marks go last, since they are how a later process knows that hooks may be left.
		if on || synced {
			if err := mark(ctx, l.writer, s.Node, s.Guarded, l.shields(s)); !apierrors.IsConflict(err) {
				errs = append(errs, err)
			}
		}
		if remover := wanted[s.Node.Name]; remover != "" && s.Hold == nil && !s.Cleared {
			errs = append(errs, l.holds.open(ctx, s.Node, remover, true))
		}
	}
	errs = append(errs, l.endHolds(ctx, v, c, wanted, synced))
	if on {
		errs = append(errs, c.failure)
	}
	return errors.Join(errs...)
}

// shields returns the annotations that keep autoscalers from choosing a node. A remover's own is lifted once
// the node is cleared.
func (l *leader) shields(s Standing) []string {
	shields := []string{autoscalerShield}
	for _, remover := range l.removers {
		if key := remover.Shield(s.Node); key != "" && !s.Cleared {
			shields = append(shields, key)
		}
	}
	return shields
}

// endHolds ends the holds that no drain needs any more. synced means that wanted is complete.
func (l *leader) endHolds(ctx context.Context, v view, c *census, wanted map[string]string, synced bool) (err error) {
	nodes := map[string]*corev1.Node{}
	for _, node := range v.nodes {
		nodes[node.Name] = node
	}
	for name, hold := range v.holds {
		why, node := "", nodes[name]
		switch ours := slices.ContainsFunc(l.removers, func(r Remover) bool { return r.Name() == hold.Spec.Drainer }); {
		case hold.DeletionTimestamp != nil:
		case !l.opts.Enabled || !v.registered:
			why = "the guard is off"
		case node == nil || string(node.UID) != hold.Annotations[nodeUIDAnnotation]:
			why = "the node is gone"
		case hold.Status.Phase == v1alpha1.HoldEnded:
			why = "its roll has ended"
		case wanted[name] != "" && !hold.Spec.Remove:
			why = wanted[name] + " removes the node"
		case wanted[name] == "" && (synced || !ours):
			why = l.whyOver(hold, node, c)
		}
		if why != "" {
			err = errors.Join(err, l.holds.end(ctx, hold, why))
		}
	}
	return err
}

// whyOver says why the drain that a hold is for is over. It is empty while that may go on.
func (l *leader) whyOver(hold *v1alpha1.NodeHold, node *corev1.Node, c *census) string {
	silent := time.Since(askedAt(hold)) > l.opts.GiveUpAfter
	granted := hold.Status.Phase == v1alpha1.HoldReady || hold.Status.Phase == v1alpha1.HoldUnsafe
	switch {
	case !beingDrained(node):
		if time.Since(hold.CreationTimestamp.Time) > newHoldGrace {
			return "the node is back in service"
		}
	case hold.Spec.Remove != l.opts.forRemoval(node, hold.Spec.Drainer) && !granted && node.Annotations[v1alpha1.DrainAnnotation] != "":
		return "the node says that its drain is for something else"
	case !silent:
	case !granted:
		return "the drainer has given up"
	case snapshot.NewNode(node).Ready && l.memory.undrained(node.Name) && c.failure == nil && (!c.stopped.Has(node.Name) || !c.moving):
		// While the node's replicas are offline, they return only with the uncordon, which ends the hold too.
		return "the drainer has given up halfway"
	}
	return ""
}
