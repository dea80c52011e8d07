package cli

import (
	"errors"
	"time"

	"github.com/prometheus/common/model"
)

// parseDuration takes Go's durations, and those with days or weeks, such as 30d.
func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	d, err := model.ParseDuration(text)
	if err != nil {
		return 0, errors.New("use a duration with its unit, such as 30s, 5m, 12h or 7d")
	}
	return time.Duration(d), nil
}
