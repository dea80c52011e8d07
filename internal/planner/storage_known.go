package planner

import "time"

// storageKnown waits for a current survey that began after the given time.
func (d *decider) storageKnown(after time.Time) *wait {
	s := d.s.Storage()
	switch {
	case s.Err != nil:
		return waitf("StorageUnreadable", "storage cannot be read").after(s.Err)
	case d.stale(s.AsOf) || !s.AsOf.After(after):
		if after.After(d.out.StorageAfter) {
			d.out.StorageAfter = after
		}
		w := waitf("ReadingStorage", "asking storage")
		if d.stale(s.AsOf) && !s.AsOf.IsZero() {
			w.remedyf("An answer counts for %s from the question. If this lasts, find out why storage is slower than that.", maxAge)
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
