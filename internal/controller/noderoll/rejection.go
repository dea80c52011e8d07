package noderoll

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
)

const (
	// A roll whose write was refused is left out of decisions for a backoff that doubles up to the
	// maximum.
	firstRejectionBackoff = time.Second
	maxRejectionBackoff   = 8 * time.Second
	// A slow write, as behind a webhook that hangs, holds up every roll. The backoff therefore grows by
	// this multiple of the write's duration, so that the other rolls get most of the time.
	backoffPerWriteTime = 5
)

// A rejection is the API server's refusal of one roll's writes, as by an admission policy. A
// decision's actions run only if all its writes are stored, so that roll is left out of decisions
// between retries and the other rolls continue. The rejection ends when a write of the same object
// succeeds.
type rejection struct {
	// object is the kind and name of the object whose write was refused.
	object string
	// generation is the roll's. A change of its spec, such as an abort, ends the backoff at once.
	generation     int64
	since, retryAt time.Time
	pause          time.Duration
}

func (l *Loop) isBackingOff(roll types.UID, generation int64, now time.Time) bool {
	r := l.rejections[roll]
	return r != nil && generation <= r.generation && now.Before(r.retryAt)
}

// keepPolling adds the pools of rolls that are backing off to a decision, so that their next retry has
// current cloud data. It returns when the first retry is due.
func (l *Loop) keepPolling(d *planner.Decision, now time.Time) (retry time.Time) {
	for _, roll := range l.Snapshot.Rolls() {
		if roll.Status.Phase.Finished() || !l.isBackingOff(roll.UID, roll.Generation, now) {
			continue
		}
		retry = earliest(retry, l.rejections[roll.UID].retryAt)
		d.ReadStorage = true
		for _, pool := range roll.Spec.AllPools() {
			if _, read := d.Pools[pool]; !read && roll.Spec.InPlace == nil {
				d.Pools[pool] = snapshot.GoalFor(roll, pool)
			}
		}
	}
	return retry
}

// restartDeadlines keeps the time that a roll spent backing off from counting against its steps'
// deadlines. A roll that is stored as halted is skipped, since resuming it restarts them anyway.
func (l *Loop) restartDeadlines(now time.Time) {
	for uid, r := range l.rejections {
		roll := l.rollByUID(uid)
		if roll == nil || roll.Status.StartedAt == nil || roll.Status.Phase == v1alpha1.RollHalted || roll.Status.Phase.Finished() ||
			l.isBackingOff(uid, roll.Generation, now) || now.Sub(r.retryAt) > heartbeat {
			continue
		}
		next := *roll
		next.Status.ActiveSince = &metav1.MicroTime{Time: now.Truncate(time.Microsecond)}
		l.Snapshot.Put(&next)
	}
}

// updateRejections handles the first refused write of each roll, and ends each rejection whose object
// has now been stored. The writes were sent at began.
func (l *Loop) updateRejections(ctx context.Context, writes []*write, began time.Time) error {
	rejected := sets.New[types.UID]()
	for _, w := range writes {
		if w.refusal != nil && !rejected.Has(w.roll) {
			rejected.Insert(w.roll)
			if err := l.reject(ctx, w, began); err != nil {
				return err
			}
		}
	}
	for _, w := range writes {
		if r := l.rejections[w.roll]; r != nil && w.Err == nil && w.stored && r.object == describe(w.Object) && !rejected.Has(w.roll) {
			delete(l.rejections, w.roll)
		}
	}
	return nil
}

// reject starts or extends a roll's backoff, halts the roll if retrying cannot help, and reports why.
func (l *Loop) reject(ctx context.Context, w *write, began time.Time) error {
	now, uid := l.Host.Now(), w.roll
	r := l.rejections[uid]
	if r == nil || now.Sub(r.retryAt) > heartbeat+serverTimeout {
		r = &rejection{since: now}
		l.rejections[uid] = r
	}
	r.object, r.pause = describe(w.Object), min(max(firstRejectionBackoff, 2*r.pause), maxRejectionBackoff)
	// The backoff starts after the write of the halt below, which may be as slow as the refused write.
	defer func() { r.retryAt = l.Host.Now().Add(r.pause + backoffPerWriteTime*min(now.Sub(began), writeTimeout)) }()

	cause := w.cause()
	roll := l.rollByUID(uid)
	if roll == nil {
		return nil
	}
	r.generation = roll.Generation
	opts := planner.Options{CallTimeout: l.CallTimeout}
	facts := planner.Rejection{Cause: cause, Since: r.since, Final: isDenied(w.refusal)}
	halt, shown := planner.HaltOnRejection(l.Snapshot, roll, now, opts, facts)
	if halt != nil {
		halting := l.rollWrite(*halt)
		if err := l.send(ctx, []*write{halting}); err != nil {
			return err
		}
		// After the first refusal, only the Event below reports the problem.
		if halting.refusal != nil && r.pause > firstRejectionBackoff {
			l.Rejected(cause)
		}
		shown = halting.refusal == nil
	}
	if roll = l.rollByUID(uid); roll != nil && !shown {
		reason := v1alpha1.ReasonWriteFailing
		if facts.Halts(roll, now) {
			reason = v1alpha1.ReasonWriteRejected
		}
		l.reportRejection(roll, w.Object, reason, cause)
	}
	return nil
}

func (l *Loop) rollByUID(uid types.UID) *v1alpha1.NodeRoll {
	for _, roll := range l.Snapshot.Rolls() {
		if roll.UID == uid {
			return roll
		}
	}
	return nil
}

func describe(obj client.Object) string {
	if _, is := obj.(*v1alpha1.NodeRoll); is {
		return "NodeRoll " + obj.GetName()
	}
	return "NodeReplacement " + obj.GetName()
}
