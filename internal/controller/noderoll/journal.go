package noderoll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/install"
	"github.com/replank/replank/internal/planner"
	"github.com/replank/replank/internal/snapshot"
)

const (
	parallelWrites = 64
	writeTimeout   = 10 * time.Second
	// An object's explanations are rewritten at most once in cosmeticPause, and
	// all objects' together at about so many a second: more often for a new reason
	// to wait than for new counts.
	cosmeticPause = time.Second
	reasonRate    = 20
	countRate     = 4
)

// A journal stores the planner's writes, and keeps the snapshot level with them.
type journal struct {
	writer   client.Client
	reader   client.Reader
	snapshot *snapshot.Snapshot
	events   announcer
	// writtenAt holds when each unfinished object was last written.
	writtenAt map[types.UID]time.Time
}

func newJournal(mgr manager.Manager, s *snapshot.Snapshot) *journal {
	return &journal{
		writer: install.Strict(mgr.GetClient()), reader: mgr.GetAPIReader(), snapshot: s,
		events:    announcer{recorder: mgr.GetEventRecorder("replank"), log: mgr.GetLogger(), snapshot: s},
		writtenAt: map[types.UID]time.Time{},
	}
}

func (j *journal) load(ctx context.Context) error {
	var rolls v1alpha1.NodeRollList
	var replacements v1alpha1.NodeReplacementList
	if err := errors.Join(j.reader.List(ctx, &rolls), j.reader.List(ctx, &replacements)); err != nil {
		return fmt.Errorf("reading the journals: %w", err)
	}
	for i := range rolls.Items {
		j.snapshot.Put(&rolls.Items[i])
	}
	for i := range replacements.Items {
		j.snapshot.Put(&replacements.Items[i])
	}
	return nil
}

// A write is one request about one object.
type write struct {
	// object is ours alone, and receives the reply.
	object client.Object
	send   func(context.Context, client.Object) error
	// stored, if set, runs on the deciding goroutine after success.
	stored func()
}

// store reports whether all that had to be stored was, and when the next
// decision is due on account of the writes: at once, if any was made.
func (j *journal) store(ctx context.Context, d planner.Decision, now time.Time) (wake time.Time, stored bool, err error) {
	var writes []write
	update := func(next client.Object, cosmetic bool, rate int, announce func()) {
		pause := max(cosmeticPause, time.Duration(len(d.Replacements))*time.Second/time.Duration(rate))
		if due := j.writtenAt[next.GetUID()].Add(pause); cosmetic && due.After(now) {
			wake = earliest(due, wake)
			return
		}
		j.writtenAt[next.GetUID()] = now
		writes = append(writes, write{object: next.DeepCopyObject().(client.Object), stored: announce,
			send: func(ctx context.Context, obj client.Object) error { return j.writer.Status().Update(ctx, obj) }})
	}
	for _, w := range d.Rolls {
		update(w.New, w.Cosmetic, reasonRate, func() { j.events.roll(w.Old, w.New) })
	}
	for _, w := range d.Replacements {
		update(w.New, w.Cosmetic, rateFor(w.Old.Status.Wait, w.New.Status.Wait), func() { j.events.replacement(w.Old, w.New) })
	}
	for _, rep := range d.Create {
		writes = append(writes, write{object: rep, send: func(ctx context.Context, obj client.Object) error { return j.writer.Create(ctx, obj) }})
	}
	if len(writes) > 0 {
		wake = now
	}
	stored, err = j.send(ctx, writes)
	return wake, stored, err
}

func rateFor(before, after *v1alpha1.Wait) int {
	if before != nil && after != nil && before.Reason == after.Reason {
		return countRate
	}
	return reasonRate
}

// send makes the writes in parallel, and reports whether all succeeded. An
// object that had changed meanwhile is read again.
func (j *journal) send(ctx context.Context, writes []write) (bool, error) {
	var mu sync.Mutex
	all := true
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, w := range writes {
		group.Go(func() error {
			err := untilAnswered(ctx, func(ctx context.Context) error { return w.send(ctx, w.object) })
			succeeded := err == nil
			if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
				err = j.reread(ctx, &w)
			}
			mu.Lock()
			defer mu.Unlock()
			all = all && succeeded
			switch {
			case apierrors.IsNotFound(err):
				j.snapshot.Delete(w.object)
			case err != nil:
				return fmt.Errorf("writing %s: %w", w.object.GetName(), err)
			default:
				j.snapshot.Put(w.object)
			}
			if succeeded && w.stored != nil {
				w.stored()
			}
			return nil
		})
	}
	err := group.Wait()
	return all, err
}

// reread replaces the write's object with the stored one.
func (j *journal) reread(ctx context.Context, w *write) error {
	var fresh client.Object = &v1alpha1.NodeReplacement{}
	if _, isRoll := w.object.(*v1alpha1.NodeRoll); isRoll {
		fresh = &v1alpha1.NodeRoll{}
	}
	err := untilAnswered(ctx, func(ctx context.Context) error { return j.reader.Get(ctx, client.ObjectKeyFromObject(w.object), fresh) })
	if err == nil {
		w.object = fresh
	}
	return err
}

// untilAnswered repeats a request until the API server says yes or no. A write
// that timed out may yet be applied, so deciding on without knowing could give
// one slot to two nodes. All our writes are conditional, so a repeat is safe.
func untilAnswered(ctx context.Context, request func(context.Context) error) error {
	delay := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 6}.DelayFunc()
	var answer error
	err := delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		answer = request(ctx)
		return answer == nil || rejected(answer) || apierrors.IsConflict(answer) || apierrors.IsAlreadyExists(answer) || apierrors.IsNotFound(answer), nil
	})
	return errors.Join(err, answer)
}

// rejected reports whether the API server will not take a request however often
// it is made.
func rejected(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// protect gives every unfinished roll its finalizer before the first decision
// about it.
func (j *journal) protect(ctx context.Context, mine func(*v1alpha1.NodeRoll) bool) error {
	for {
		var writes []write
		for _, roll := range j.snapshot.Rolls() {
			if !roll.Status.Phase.Finished() && roll.DeletionTimestamp == nil && !finalized(roll) && mine(roll) {
				writes = append(writes, j.setFinalizers(roll, append(slices.Clone(roll.Finalizers), v1alpha1.RollFinalizer)))
			}
		}
		if done, err := j.send(ctx, writes); done || err != nil {
			return err
		}
	}
}

// release takes the finalizers off what has finished: the replacements first,
// so that a roll without one has none left below it.
func (j *journal) release(ctx context.Context) error {
	var rolls, replacements []write
	free := func(writes []write, obj client.Object) []write {
		if !finalized(obj) {
			return writes
		}
		delete(j.writtenAt, obj.GetUID())
		others := slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool { return f == v1alpha1.RollFinalizer })
		return append(writes, j.setFinalizers(obj, others))
	}
	for _, roll := range j.snapshot.Rolls() {
		if roll.Status.Phase.Finished() && finalized(roll) {
			rolls = free(rolls, roll)
			for _, rep := range j.snapshot.Replacements(roll) {
				replacements = free(replacements, rep)
			}
		}
	}
	for _, rep := range j.snapshot.Orphans() {
		// Only the garbage collector can vouch that the roll is really gone.
		if rep.DeletionTimestamp != nil {
			replacements = free(replacements, rep)
		}
	}
	if done, err := j.send(ctx, replacements); !done {
		return err
	}
	_, err := j.send(ctx, rolls)
	return err
}

func finalized(obj client.Object) bool {
	return slices.Contains(obj.GetFinalizers(), v1alpha1.RollFinalizer)
}

func (j *journal) setFinalizers(obj client.Object, finalizers []string) write {
	next := obj.DeepCopyObject().(client.Object)
	next.SetFinalizers(finalizers)
	return write{object: next, send: func(ctx context.Context, next client.Object) error {
		return j.writer.Patch(ctx, next, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{}))
	}}
}
