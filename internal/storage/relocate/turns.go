package relocate

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// sharedFor is how long after its end a read may still be passed on. A step that removes a replica rests on it.
const sharedFor = 2 * time.Second

// Turns runs the writes to one storage system one at a time. These systems take an absolute replica count, so a count
// that was computed before another node's write would undo that write.
type Turns[S any] struct {
	turn *semaphore.Weighted
	// begun counts the reads, and waiting the writes that have not ended.
	begun, waiting atomic.Int64
	// last is nil unless a read can be passed on.
	last *sharedState[S]
}

type sharedState[S any] struct {
	state S
	// number is the read's value of begun.
	number int64
	ended  time.Time
	// usedFor holds the nodes whose writes the state does not show.
	usedFor sets.Set[string]
}

// TurnsOf returns the Turns that all drivers of a system have in common.
func TurnsOf[S any](api *kubeapi.API, system string) *Turns[S] {
	turns, _ := api.Turns.LoadOrStore(system, &Turns[S]{turn: semaphore.NewWeighted(1)})
	return turns.(*Turns[S])
}

// Write calls change with a new read of the system. It starts again if another process wrote first.
func (t *Turns[S]) Write(ctx context.Context, load func() (S, error), change func(S) error) error {
	return t.take(ctx, func() error {
		state, err := load()
		if err != nil {
			return err
		}
		return change(state)
	})
}

// WriteShared is like Write, but the writes that have been waiting together share one read, so that a step for each
// of n nodes does not read the system n times. That read began after each of them was asked for. change must leave
// the state fit for the change of another node.
func (t *Turns[S]) WriteShared(ctx context.Context, node string, load func() (S, error), change func(S) error) error {
	tooEarly := t.begun.Load()
	return t.take(ctx, func() error {
		shared := t.last
		t.last = nil
		if shared == nil || shared.number <= tooEarly || shared.usedFor.Has(node) || time.Since(shared.ended) > sharedFor {
			number := t.begun.Add(1)
			state, err := load()
			if err != nil {
				return err
			}
			shared = &sharedState[S]{state: state, number: number, ended: time.Now(), usedFor: sets.New[string]()}
		}
		if err := change(shared.state); err != nil {
			return err
		}
		if shared.usedFor.Insert(node); t.waiting.Load() > 1 {
			t.last = shared
		}
		return nil
	})
}

func (t *Turns[S]) take(ctx context.Context, write func() error) error {
	t.waiting.Add(1)
	if err := t.turn.Acquire(ctx, 1); err != nil {
		t.waiting.Add(-1)
		return fmt.Errorf("wait for an earlier write: %w", err)
	}
	defer t.turn.Release(1)
	defer t.waiting.Add(-1)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, write)
}
