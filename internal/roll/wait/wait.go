// Package wait says why work cannot go on, what a person can do about it, and when to
// look again. It is how every part of a roll answers no.
package wait

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/snapshot"
)

// A Wait is why something cannot go on. A nil *Wait means that it can.
type Wait struct {
	v1alpha1.Explanation
	// Until is when the wait ends, if only time has to pass.
	Until time.Time
	// StorageAfter is set if the wait needs a read of storage that begins after this time.
	StorageAfter time.Time
	// Fatal means that waiting cannot help, so that the step fails at once.
	Fatal bool
	// Err is the error of the last call that the wait is for, if that failed.
	Err error
	// Retrying means that the call is still being tried, and that the remedy says no more.
	Retrying bool
	// OffersDataLoss means that the remedy offers --accept-data-loss or --accept-outage with a node's name.
	OffersDataLoss bool
}

// For returns a wait with a formatted message.
func For(reason v1alpha1.Reason, format string, args ...any) *Wait {
	return &Wait{Explanation: v1alpha1.Explanation{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// Fatal returns a wait that only a person can end.
func Fatal(reason v1alpha1.Reason, format string, args ...any) *Wait {
	w := For(reason, format, args...)
	w.Fatal = true
	return w
}

// On returns the wait for a finding to go away.
func On(f finding.Finding) *Wait {
	return &Wait{Explanation: v1alpha1.Explanation{Reason: f.Reason, Message: f.Message, Remedy: f.Remedy}, OffersDataLoss: f.OffersDataLoss}
}

// Finding returns the wait as a plan reports it.
func (w *Wait) Finding(severity finding.Severity) finding.Finding {
	return finding.Finding{Severity: severity, Reason: w.Reason, Message: w.Message, Remedy: w.Remedy}
}

// Is reports whether there is a wait, and it has this reason.
func (w *Wait) Is(reason v1alpha1.Reason) bool { return w != nil && w.Reason == reason }

// Advise sets the remedy.
func (w *Wait) Advise(format string, args ...any) *Wait {
	w.Remedy, w.Retrying, w.OffersDataLoss = fmt.Sprintf(format, args...), false, false
	return w
}

// Offering records whether the remedy offers --accept-data-loss.
func (w *Wait) Offering(dataLoss bool) *Wait {
	w.OffersDataLoss = dataLoss
	return w
}

// Behind returns the wait as the consequence of another, whose reason and remedy it takes.
func (w *Wait) Behind(cause *Wait) *Wait {
	return For(cause.Reason, "%s, since %s", w.Message, cause.Message).Advise("%s", cause.Remedy)
}

// Ending sets when the wait ends.
func (w *Wait) Ending(at time.Time) *Wait {
	w.Until = at
	return w
}

// WithAnswer adds an error to the message and leaves the remedy alone. It is for errors
// that are a normal answer, such as a check that says no. err may be nil.
func (w *Wait) WithAnswer(err error) *Wait {
	if err != nil {
		w.Message, w.Err = w.Message+": "+err.Error(), err
	}
	return w
}

// WithFailure adds the error of a call that should have worked, and says in the remedy
// that replank keeps trying. err may be nil.
func (w *Wait) WithFailure(err error) *Wait {
	switch noEffect := errors.Is(err, snapshot.ErrNoEffect); {
	case noEffect && w.Remedy == "":
		w.Remedy, w.Retrying = "replank keeps trying. Look for whatever ignores or undoes the change, such as a webhook, another controller or a GitOps tool.", true
	case !noEffect && err != nil:
		w.Remedy, w.Retrying = "replank keeps trying. If the error stays, check its permissions and credentials.", true
	}
	return w.WithAnswer(err)
}

// Mention adds the error of another call than the one that the wait is for, because it
// may be why the wait lasts. An error that the message already has is not repeated.
func (w *Wait) Mention(what string, err error) {
	if err == nil || strings.Contains(w.Message, err.Error()) {
		return
	}
	w.Message += "; " + what
	if w.Remedy != "" {
		w.WithAnswer(err)
	} else {
		w.WithFailure(err)
	}
}

// First returns the first fatal wait, or else the first wait, or else nil.
//
// Go evaluates every argument before the call, so nothing here is short-circuited. Pass
// only variables, and calls that store nothing and send nothing.
func First(waits ...*Wait) (found *Wait) {
	for _, w := range waits {
		if w != nil && (found == nil || (w.Fatal && !found.Fatal)) {
			found = w
		}
	}
	return found
}
