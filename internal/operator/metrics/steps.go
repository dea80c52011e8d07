package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/replank/replank/api/v1alpha1"
)

// steps measures the duration of replacements' steps, from the timestamps in their status.
type steps struct{ seconds *prometheus.HistogramVec }

func newSteps() steps {
	s := steps{prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "replank_step_duration_seconds",
		Help:    "How long a machine spent in a step, counted when it leaves the step.",
		Buckets: []float64{1, 5, 15, 30, 60, 120, 300, 600, 1200, 3600, 4 * 3600},
	}, []string{"step"})}
	// A series that starts at zero lets increase() see its first value.
	for _, step := range []v1alpha1.ReplacementPhase{
		v1alpha1.Provisioning, v1alpha1.Copying, v1alpha1.Preparing, v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Verifying,
		v1alpha1.Drained, v1alpha1.Maintaining, v1alpha1.Held, v1alpha1.Deleting, v1alpha1.Cleaning, v1alpha1.Recovering, v1alpha1.Undoing,
	} {
		s.seconds.WithLabelValues(string(step))
	}
	return s
}

// update counts the steps that ended between two states of a replacement.
func (s steps) update(before, after any) {
	old, isOld := before.(*v1alpha1.NodeReplacement)
	next, isNext := after.(*v1alpha1.NodeReplacement)
	if !isOld || !isNext || old.UID != next.UID {
		return
	}
	var last *v1alpha1.Step
	if n := len(old.Status.Steps); n > 0 {
		last = &old.Status.Steps[n-1]
	}
	for _, step := range next.Status.Steps {
		if slices.ContainsFunc(old.Status.Steps, func(known v1alpha1.Step) bool { return known.Phase == step.Phase && known.At.Equal(&step.At) }) {
			continue
		}
		if last != nil {
			s.seconds.WithLabelValues(string(last.Phase)).Observe(max(0, step.At.Sub(last.At.Time).Seconds()))
		}
		last = &step
	}
}
