package window

import "time"

// NextOpening returns the first moment after t at which a window opens. It is zero for an empty schedule.
func (s Schedule) NextOpening(t time.Time) (first time.Time) {
	for _, w := range s {
		w.length = time.Nanosecond
		if opens := w.next(t.Add(time.Nanosecond)); first.IsZero() || opens.Before(first) {
			first = opens
		}
	}
	return first
}
