// Package sharedread lets concurrent calls share one read, so that a step for each of n nodes does not read a whole
// storage cluster or pool n times.
package sharedread

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A Reader shares reads of a T. It is not a cache: no caller gets a result that was read before its call.
type Reader[T any] struct {
	begun atomic.Int64
	turn  *semaphore.Weighted
	// last is the result of the last successful read, and number is that read's value of begun.
	last   *T
	number int64
}

// New returns a Reader with no result yet.
func New[T any]() *Reader[T] { return &Reader[T]{turn: semaphore.NewWeighted(1)} }

// Fresh returns the result of a read that began after this call did. The result is a shallow copy: the
// caller may assign to its fields, but must not modify the maps, slices or pointers in them.
func (s *Reader[T]) Fresh(ctx context.Context, read func(context.Context) (*T, error)) (*T, error) {
	tooEarly := s.begun.Load()
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("wait for an earlier read: %w", err)
	}
	defer s.turn.Release(1)
	if s.number <= tooEarly {
		number := s.begun.Add(1)
		value, err := read(ctx)
		if err != nil {
			return nil, err
		}
		s.last, s.number = value, number
	}
	return new(*s.last), nil
}
