package terminal

import (
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/internal/roll/reason"
)

// longestEstimate keeps a trickle from showing as a time that means nothing.
const longestEstimate = 1000 * time.Hour

func formatBytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// bytesToMove is empty if nothing is copied off the targets.
func bytesToMove(targets []forecast.Target) string {
	var total int64
	for _, t := range targets {
		total += t.Bytes
	}
	if total == 0 {
		return ""
	}
	return "about " + formatBytes(total) + " to copy"
}

// copyingOf is zero unless a node's data is being copied. Storage systems copy side by side, so the slowest decides
// the time.
func copyingOf(status *v1alpha1.NodeReplacementStatus, now time.Time) (c CopyingRecord) {
	if status.Wait == nil || status.Wait.Reason != reason.CopyingData {
		return c
	}
	var perSecond, seconds float64
	for _, s := range status.Storage {
		if p := s.Copying; p != nil {
			c.BytesLeft += p.BytesLeft
			if elapsed := now.Sub(p.Since.Time); p.Bytes > p.BytesLeft && elapsed > 0 {
				rate := float64(p.Bytes-p.BytesLeft) / elapsed.Seconds()
				perSecond, seconds = perSecond+rate, max(seconds, float64(p.BytesLeft)/rate)
			}
		}
	}
	if c.BytesLeft > 0 && perSecond >= 1 && seconds <= longestEstimate.Seconds() {
		c.BytesPerSecond, c.SecondsLeft = int64(perSecond), int64(math.Ceil(seconds))
	}
	return c
}

func (c CopyingRecord) describe() string {
	switch {
	case c.BytesLeft == 0:
		return ""
	case c.BytesPerSecond == 0:
		return "(" + formatBytes(c.BytesLeft) + " left)"
	}
	return "(" + formatBytes(c.BytesLeft) + " left at " + formatBytes(c.BytesPerSecond) + "/s, about " + formatEstimate(time.Duration(c.SecondsLeft)*time.Second) + ")"
}
