package relocate

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/replank/replank/internal/storage/kubeapi"
)

func TestWhichWritesShareARead(t *testing.T) {
	type write struct {
		node  string
		takes time.Duration
		err   error
	}
	// The first write's read is under way when the others are asked for.
	for name, test := range map[string]struct {
		writes []write
		reads  []int
	}{
		"those that waited together":   {[]write{{node: "a"}, {node: "b"}, {node: "c"}, {node: "d"}}, []int{1, 2, 2, 2}},
		"not two for the same node":    {[]write{{node: "a"}, {node: "b"}, {node: "b"}, {node: "c"}}, []int{1, 2, 3, 3}},
		"none after one that failed":   {[]write{{node: "a"}, {node: "b", err: errors.New("refused")}, {node: "c"}}, []int{1, 2, 3}},
		"none after the read has aged": {[]write{{node: "a"}, {node: "b", takes: sharedFor + 1}, {node: "c"}, {node: "d"}}, []int{1, 2, 3, 3}},
	} {
		synctest.Test(t, func(t *testing.T) {
			api, reads := &kubeapi.API{}, 0
			load := func() (int, error) {
				time.Sleep(time.Second)
				reads++
				return reads, t.Context().Err()
			}
			var got []int
			var all sync.WaitGroup
			for _, w := range test.writes {
				all.Go(func() {
					err := TurnsOf[int](api, "system").WriteShared(t.Context(), w.node, load, func(read int) error {
						time.Sleep(w.takes)
						got = append(got, read)
						return w.err
					})
					if !errors.Is(err, w.err) {
						t.Errorf("%s: the write for %s returned %v", name, w.node, err)
					}
				})
				synctest.Wait()
			}
			all.Wait()
			if !slices.Equal(got, test.reads) || TurnsOf[int](api, "system").last != nil {
				t.Errorf("%s: the writes used the reads %v, want %v and none kept", name, got, test.reads)
			}
		})
	}
}
