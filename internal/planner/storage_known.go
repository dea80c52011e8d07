package planner

import (
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

const reasonReadingStorage = "ReadingStorage"

// storageKnown waits for a survey that began after the given time, and has only
// just ended. Its beginning orders it after the event that it vouches for. Its age
// counts from its end, since a slow system would otherwise never give an answer
// that is young enough.
func (d *decider) storageKnown(after time.Time) *wait {
	s := d.s.Storage()
	switch {
	case s.Err != nil:
		return waitf("StorageUnreadable", "storage cannot be read").after(s.Err)
	case d.stale(s.Answered()) || !s.AsOf.After(after):
		if after.After(d.out.StorageAfter) {
			d.out.StorageAfter = after
		}
		w := waitf(reasonReadingStorage, "asking storage")
		if d.stale(s.Answered()) && !s.AsOf.IsZero() {
			w.remedyf("Storage has not answered for over %s. The roll goes on when it does. If this lasts, check its health.", maxAge)
		}
		return w
	}
	for _, system := range s.Systems {
		if system.Failure != "" {
			return waitf("StorageUnreadable", "%s gives no answer: %s", system.Name, system.Failure).
				remedyf("Check the health of %s. Nothing is drained or deleted without its answer.", system.Name)
		}
	}
	return nil
}

// firstSurvey keeps a roll from being judged without a current answer from storage,
// good or bad, and for a while by one that shows a transient state.
func (r *rollPlan) firstSurvey() *wait {
	s, status := r.s.Storage(), &r.roll.Status
	if s.Err == nil && r.stale(s.Answered()) {
		return waitf(reasonReadingStorage, "looking for storage systems")
	}
	// A blocked roll has had its time, and starts by itself when its blockers go.
	blocked := status.Phase == v1alpha1.RollBlocked && status.ObservedGeneration == r.roll.Generation
	if unsettled := s.Restarting || r.transientAlarm(); s.Err != nil || !unsettled || blocked {
		return nil
	}
	since := r.now
	if status.Wait != nil && status.Wait.Reason == reasonReadingStorage {
		since = status.Wait.Since.Time
	}
	w := waitf(reasonReadingStorage, "storage is in a state that usually passes, such as a daemon's restart, so it is asked again")
	if w.until = since.Add(storage.SettleTime); r.passed(w.until) {
		return nil
	}
	return w
}
