package planner

import (
	"time"

	"github.com/replank/replank/internal/window"
)

// inWindow waits until the policy lets a replacement start.
func (r *rollPlan) inWindow() *wait {
	schedule, err := window.New(r.roll.Spec.Policy.Windows)
	if err != nil {
		return failf("InvalidWindow", "the maintenance windows cannot be read: %v", err).remedyf("Correct the windows of the roll's policy.")
	}
	opens := schedule.Next(r.now)
	if r.passed(opens) {
		return nil
	}
	w := waitf(reasonOutsideWindow, "no replacement starts until the maintenance window opens, on %s", opens.Format("Mon 2 Jan 15:04 MST")).
		remedyf("To start now, pass --now.")
	w.until = opens.In(time.UTC)
	return w
}

// awaitsStart holds a roll back until a window in which it has its turn. It
// has not read or changed anything by then, so days of waiting leave no taint on
// a node and no autoscaler suspended.
func (r *rollPlan) awaitsStart() *wait {
	if r.next.StartedAt != nil || r.aborting {
		return nil
	}
	if w := r.inWindow(); w != nil && !w.fatal {
		return w
	}
	return first(r.awaitsUrgent(), r.awaitsOtherPool())
}

func (r *reviewer) reviewWindows() {
	if w := r.inWindow(); w != nil && w.fatal {
		r.blockOn(w)
	} else {
		r.warnOf(w)
	}
}
