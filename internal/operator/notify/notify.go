// Package notify posts to a webhook when a roll starts, halts or finishes, and when a held node becomes safe
// or unsafe to touch. It only watches, so a roll never waits for a notification.
//
// A message is sent first and recorded on the roll afterwards. A crash between the two sends the message
// twice, which is better than not reporting a halt.
package notify

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	firstRetryDelay = time.Second
	maxRetryDelay   = time.Minute
	apiTimeout      = 10 * time.Second
	// shutdownGrace is how long shutdown waits for the message in flight to be sent and recorded.
	shutdownGrace = 2 * time.Second
)

// +kubebuilder:rbac:groups=replank.dev,resources=noderolls,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=replank.dev,resources=nodereplacements,verbs=list;watch

type notifier struct {
	webhook *Webhook
	live    client.Reader
	writer  client.Writer
	log     logr.Logger
	// queue holds whole messages, because a roll may be deleted before its last message is sent.
	queue *workqueue.Typed[pending]

	mu sync.Mutex
	// seen holds the ids of the messages that were queued, for each roll.
	seen map[types.UID]sets.Set[string]
}

type pending struct {
	message
	giveUpAt time.Time
}

// Add makes the manager, while it is the leader, send notifications for every roll.
func Add(mgr manager.Manager, webhook *Webhook) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		n := newNotifier(webhook, mgr.GetAPIReader(), mgr.GetClient(), mgr.GetLogger())
		defer n.queue.ShutDown()
		for _, kind := range []client.Object{&v1alpha1.NodeRoll{}, &v1alpha1.NodeReplacement{}} {
			informer, err := mgr.GetCache().GetInformer(ctx, kind)
			if err != nil {
				return err
			}
			if _, err := informer.AddEventHandler(n); err != nil {
				return err
			}
		}
		n.run(ctx)
		return nil
	}))
}

func newNotifier(webhook *Webhook, live client.Reader, writer client.Writer, log logr.Logger) *notifier {
	return &notifier{webhook: webhook, live: live, writer: writer, log: log, queue: workqueue.NewTyped[pending](), seen: map[types.UID]sets.Set[string]{}}
}

func (n *notifier) OnAdd(obj any, _ bool) { n.observe(obj, false) }
func (n *notifier) OnUpdate(_, obj any)   { n.observe(obj, false) }
func (n *notifier) OnDelete(obj any)      { n.observe(obj, true) }

func (n *notifier) observe(obj any, gone bool) {
	if last, missed := obj.(toolscache.DeletedFinalStateUnknown); missed {
		obj = last.Obj
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	switch o := obj.(type) {
	case *v1alpha1.NodeRoll:
		if n.enqueue(messagesFor(o, now), now); gone {
			delete(n.seen, o.UID)
		}
	case *v1alpha1.NodeReplacement:
		if !gone {
			n.enqueue(messagesForHeld(o, now), now)
		}
	}
}

// enqueue queues the messages that it has not queued before. The caller holds mu.
func (n *notifier) enqueue(messages []message, now time.Time) {
	for _, m := range messages {
		if n.seen[m.uid] == nil {
			n.seen[m.uid] = sets.New[string]()
		}
		if !n.seen[m.uid].Has(m.id()) {
			n.seen[m.uid].Insert(m.id())
			n.queue.Add(pending{m, now.Add(maxEventAge)})
		}
	}
}

// run delivers one message at a time, in order, until ctx ends.
func (n *notifier) run(ctx context.Context) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() {
		n.queue.ShutDown()
		time.AfterFunc(shutdownGrace, cancel)
	})
	for {
		next, closed := n.queue.Get()
		if closed || !n.deliver(sending, ctx.Done(), next) {
			return
		}
		n.queue.Done(next)
	}
}

// deliver sends one message, with retries. It returns false if it was stopped before it had finished. The
// caller must then send no later message, or the two would arrive out of order.
func (n *notifier) deliver(ctx context.Context, stop <-chan struct{}, p pending) bool {
	log := n.log.WithValues("roll", p.roll, "event", p.event)
	if n.recorded(ctx, p.message) {
		return true
	}
	for delay := firstRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		failed := n.webhook.post(ctx, p.message)
		if failed == nil {
			break
		}
		delay = max(delay, failed.retryAfter)
		if failed.final || time.Until(p.giveUpAt) < delay {
			log.Error(failed, "Gave up notifying the webhook")
			return true
		}
		log.Error(failed, "Could not notify the webhook", "retryIn", delay.String())
		select {
		case <-stop:
			return false
		case <-time.After(delay):
		}
	}
	log.Info("Notified the webhook")
	if err := n.record(ctx, p.message); err != nil {
		log.Error(err, "Could not record the notification, so the next leader may send it again")
	}
	return true
}

// recorded reports whether the roll records the message as sent. It reads from the API server, because a
// new leader's cache may lack the last leader's write. If the read fails, the message is sent.
func (n *notifier) recorded(ctx context.Context, m message) bool {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var roll v1alpha1.NodeRoll
	return n.live.Get(ctx, client.ObjectKey{Name: m.roll}, &roll) == nil && m.recordedIn(&roll)
}

func (n *notifier) record(ctx context.Context, m message) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	// The UID makes the patch fail on a later roll of the same name.
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ // it holds only strings
		ObjectMeta: metav1.ObjectMeta{UID: m.uid, Annotations: map[string]string{m.event.annotation(): m.occurrence}},
	})
	roll := &v1alpha1.NodeRoll{ObjectMeta: metav1.ObjectMeta{Name: m.roll}}
	return retry.OnError(retry.DefaultBackoff, func(error) bool { return ctx.Err() == nil }, func() error {
		return client.IgnoreNotFound(n.writer.Patch(ctx, roll, client.RawPatch(types.MergePatchType, patch)))
	})
}
