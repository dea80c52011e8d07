// Package poll repeats a read of something that cannot be watched: often while
// things happen, and ever less often while nothing does.
package poll

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

const (
	firstPause = 250 * time.Millisecond
	// However often it is poked, a poller keeps to this rate after a burst.
	readsPerSecond = 5
	burst          = 10
)

// A Poller runs one read at a time.
type Poller struct {
	longestPause time.Duration
	poked        chan struct{}
	demanded     chan struct{}
}

// New returns a poller that pauses for at most the given time between reads.
func New(longestPause time.Duration) *Poller {
	return &Poller{longestPause: longestPause, poked: make(chan struct{}, 1), demanded: make(chan struct{}, 1)}
}

// Poke signals that the answer has probably changed. To spare a slow source, the next read still waits as long
// as the quicker of the last two took. One slow read shows only a hiccup, such as an election, and news often follows it.
func (p *Poller) Poke() { signal(p.poked) }

// Demand requests a new read as soon as possible.
func (p *Poller) Demand() { signal(p.demanded) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run calls read until ctx ends. read returns the minimum pause, which no Poke or Demand shortens.
func (p *Poller) Run(ctx context.Context, read func(context.Context) time.Duration) {
	limiter := rate.NewLimiter(readsPerSecond, burst)
	pause, tookBefore := firstPause, p.longestPause
	for limiter.Wait(ctx) == nil {
		clearSignal(p.poked)
		clearSignal(p.demanded)
		began := time.Now()
		minPause := read(ctx)
		took := min(time.Since(began), p.longestPause)
		rest := max(min(took, tookBefore), minPause)
		tookBefore = took

		sleep(ctx, minPause, nil, nil)
		if sleep(ctx, rest-minPause, p.demanded, nil) || sleep(ctx, pause-rest, p.demanded, p.poked) {
			pause = firstPause
		} else {
			pause = min(2*pause, p.longestPause)
		}
	}
}

func clearSignal(c chan struct{}) {
	select {
	case <-c:
	default:
	}
}

// sleep reports whether one of the signals cut it short.
func sleep(ctx context.Context, d time.Duration, a, b <-chan struct{}) bool {
	// If the timer had already expired, select would choose at random between it and a signal.
	if len(a)+len(b) > 0 {
		return true
	}
	select {
	case <-a:
		return true
	case <-b:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}
