package poll

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

const ms = time.Millisecond

// reads returns when a poller reads while script runs, by a simulated clock.
func reads(t *testing.T, takes, minPause time.Duration, script func(*Poller)) (at []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		p, began := New(2*time.Second), time.Now()
		go func() {
			defer stop()
			script(p)
		}()
		p.Run(ctx, func(context.Context) time.Duration {
			at = append(at, time.Since(began))
			time.Sleep(takes)
			return minPause
		})
	})
	return at
}

// once gives a signal after some time, and ends the script later.
func once(signal func(*Poller), after, end time.Duration) func(*Poller) {
	return func(p *Poller) {
		time.Sleep(after)
		signal(p)
		time.Sleep(end - after)
	}
}

func TestWhenAPollerReads(t *testing.T) {
	for name, c := range map[string]struct {
		takes, minPause time.Duration
		script          func(*Poller)
		want            []time.Duration
	}{
		"ever less often while nothing happens": {
			script: func(*Poller) { time.Sleep(6 * time.Second) },
			want:   []time.Duration{0, 250 * ms, 750 * ms, 1750 * ms, 3750 * ms, 5750 * ms},
		},
		"at once and often again after a poke": {
			script: once((*Poller).Poke, 1000*ms, 1300*ms),
			want:   []time.Duration{0, 250 * ms, 750 * ms, 1000 * ms, 1250 * ms},
		},
		"a poke lets a slow source rest": {
			takes: time.Second, script: once((*Poller).Poke, 500*ms, 2500*ms),
			want: []time.Duration{0, 2000 * ms},
		},
		"a demand during a read gets another straight after": {
			takes: time.Second, script: once((*Poller).Demand, 500*ms, 1500*ms),
			want: []time.Duration{0, 1000 * ms},
		},
		"staying away counts as a pause": {
			minPause: time.Second, script: func(*Poller) { time.Sleep(5500 * ms) },
			want: []time.Duration{0, 1000 * ms, 2000 * ms, 3000 * ms, 5000 * ms},
		},
		"never while the source asks it to stay away": {
			minPause: 10 * time.Second, script: once((*Poller).Demand, time.Second, 11*time.Second),
			want: []time.Duration{0, 10 * time.Second},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, reads(t, c.takes, c.minPause, c.script)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestEndlessDemandsKeepToTheRate(t *testing.T) {
	at := reads(t, 0, 0, func(p *Poller) {
		for range 1000 {
			p.Demand()
			time.Sleep(10 * ms)
		}
	})
	if most := burst + 10*readsPerSecond; len(at) > most || len(at) < most-2 {
		t.Errorf("%d reads in ten seconds, want about %d", len(at), most)
	}
}

func TestOneSlowReadDoesNotDelayTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		p, began, takes := New(2*time.Second), time.Now(), []time.Duration{10 * ms, time.Second, time.Second, 0}
		var at []time.Duration
		p.Run(ctx, func(context.Context) time.Duration {
			time.Sleep(takes[len(at)])
			if at = append(at, time.Since(began)); len(at) == len(takes) {
				stop()
			}
			p.Poke()
			return 0
		})
		if diff := cmp.Diff([]time.Duration{10 * ms, 1020 * ms, 2030 * ms, 3030 * ms}, at); diff != "" {
			t.Errorf("the reads ended at (-want +got):\n%s", diff)
		}
	})
}
