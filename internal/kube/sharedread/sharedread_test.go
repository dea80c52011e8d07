package sharedread

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
)

func TestCallsShareOnlyAReadThatBeganAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, release := New[int](), make(chan struct{})
		reads := 0
		read := func(ctx context.Context) (*int, error) {
			reads++
			<-release
			return new(reads), ctx.Err()
		}
		var calls sync.WaitGroup
		for _, want := range []int{1, 2, 2, 2} {
			calls.Go(func() {
				if got, err := shared.Fresh(t.Context(), read); err != nil {
					t.Error(err)
				} else if *got != want {
					t.Errorf("got read %d, want %d", *got, want)
				}
			})
			synctest.Wait()
		}
		close(release)
		calls.Wait()
	})
}
