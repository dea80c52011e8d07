package terminal

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/forecast"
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

// copyProgress gives a node's bytes left and, once some have moved, the mean rate and the time left at that rate.
// Storage systems copy side by side, so the slowest decides the time.
func copyProgress(systems []v1alpha1.StorageStatus, now time.Time) string {
	var left int64
	var perSecond, seconds float64
	for _, s := range systems {
		if p := s.Copying; p != nil {
			left += p.BytesLeft
			if elapsed := now.Sub(p.Since.Time); p.Bytes > p.BytesLeft && elapsed > 0 {
				rate := float64(p.Bytes-p.BytesLeft) / elapsed.Seconds()
				perSecond, seconds = perSecond+rate, max(seconds, float64(p.BytesLeft)/rate)
			}
		}
	}
	switch {
	case left == 0:
		return ""
	case perSecond < 1 || seconds > longestEstimate.Seconds():
		return "(" + formatBytes(left) + " left)"
	}
	return "(" + formatBytes(left) + " left at " + formatBytes(int64(perSecond)) + "/s, about " + formatEstimate(time.Duration(seconds*float64(time.Second))) + ")"
}
