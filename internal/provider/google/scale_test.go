package google

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/replank/replank/internal/provider"
)

func TestConcurrentDeletionsShareAReadOfTheirPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			c     client
			all   sync.WaitGroup
			mu    sync.Mutex
			reads = map[string]int{}
		)
		for i := range 100 {
			d := provider.Deletion{Pool: []string{"one", "two"}[i%2], Machine: strconv.Itoa(i)}
			all.Go(func() {
				err := c.deleteMachine(t.Context(), d, func(context.Context) (*members, error) {
					time.Sleep(time.Second)
					mu.Lock()
					defer mu.Unlock()
					reads[d.Pool]++
					return &members{}, nil
				})
				if err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		all.Wait()
		if want := map[string]int{"one": 2, "two": 2}; !maps.Equal(reads, want) {
			t.Errorf("the pools were read %v times, want %v", reads, want)
		}
	})
}
