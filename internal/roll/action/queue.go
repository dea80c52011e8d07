package action

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/intent"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// A Queue collects the actions and the reads that one decision asks for. The actions
// run only after all of the decision's writes are stored.
type Queue struct {
	Actions []Action
	// StorageAfter asks for a read of storage that begins after this time.
	StorageAfter time.Time
	// CallTimeout bounds a call that changes something in the cloud.
	CallTimeout time.Duration

	snap  *snapshot.Snapshot
	clock *wait.Clock
	// queued holds the keys of Actions.
	queued map[snapshot.Key]bool
}

// NewQueue returns an empty Queue.
func NewQueue(snap *snapshot.Snapshot, clock *wait.Clock, callTimeout time.Duration) *Queue {
	return &Queue{snap: snap, clock: clock, CallTimeout: callTimeout, queued: map[snapshot.Key]bool{}}
}

// Send queues an effect unconditionally.
func (q *Queue) Send(effect Effect, observedVersion, why string) {
	a := Action{Effect: effect, Why: why, At: q.clock.Now(), ObservedVersion: observedVersion}
	if call, is := effect.(StorageCall); is {
		if system := q.snap.Storage().System(call.System); system != nil {
			m := system.Members[call.Node.Name]
			a.Progress = fmt.Sprint(m.WorkLeft, m.MarkedMachine, m.HandoverWait, len(system.VolumesOn(call.Node.Name)))
		}
	}
	q.Actions, q.queued[effect.Key()] = append(q.Actions, a), true
}

// Ensure queues an effect that is safe to repeat, and whose result a watch shows. It
// returns the error of the last attempt.
func (q *Queue) Ensure(effect Effect, observedVersion, why string) error {
	return q.EnsureAsOf(q.clock.Now(), effect, observedVersion, why)
}

// EnsureAsOf is Ensure for an effect whose result shows in a read that began at readAt.
// It queues nothing while the last attempt is queued or running, is backing off, or ended too late
// to show in that read.
func (q *Queue) EnsureAsOf(readAt time.Time, effect Effect, observedVersion, why string) error {
	last := q.Last(effect)
	switch changed := last.ObservedVersion != observedVersion; {
	case last.Outcome == snapshot.Running, q.Has(effect):
	case last.Outcome == snapshot.Accepted && readAt.Before(last.EndedAt):
	case changed && (!last.Failed() || q.clock.Passed(last.Series.BaseRetryAt)), !changed && q.clock.Passed(last.RetryAt):
		q.Send(effect, observedVersion, why)
	}
	return last.Err
}

// Has reports whether this decision has already queued an effect with the same key.
func (q *Queue) Has(effect Effect) bool { return q.queued[effect.Key()] }

// Last returns this process's last attempt at an effect with the same key.
func (q *Queue) Last(effect Effect) snapshot.Attempt { return q.snap.Attempt(effect.Key()) }

// NewIntent returns the intent of a call that is about to be queued.
func (q *Queue) NewIntent() v1alpha1.Intent { return intent.New(q.clock.Now(), q.CallTimeout) }

// Outcome says how the call that followed an intent ended. It is Unknown if another
// process sent it.
func (q *Queue) Outcome(i v1alpha1.Intent, effect Effect) snapshot.Outcome {
	if last := q.Last(effect); last.At.Equal(i.At.Time) {
		return last.Outcome
	}
	return snapshot.Unknown
}

// Await asks for the read of storage, or the wake-up, that can end a wait from package
// safety. It returns the wait, which may be nil.
func (q *Queue) Await(w *wait.Wait) *wait.Wait {
	if w != nil {
		q.StorageAfter = wait.Latest(q.StorageAfter, &metav1.MicroTime{Time: w.StorageAfter})
		q.clock.WakeAt(w.Until)
	}
	return w
}
