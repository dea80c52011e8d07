package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
)

// An Outcome is what has become of an old machine.
type Outcome string

// The outcomes.
const (
	Replaced Outcome = "Replaced"
	// Removed means deleted without a successor, as in a migration or a shrink.
	Removed Outcome = "Removed"
	// Drained means that the node is empty and its machine still exists.
	Drained         Outcome = "Drained"
	DeletedByOthers Outcome = "DeletedByOthers"
	Skipped         Outcome = "Skipped"
	Failed          Outcome = "Failed"
	InFlight        Outcome = "InFlight"
	Pending         Outcome = "Pending"

	// These are for a machine that stays.
	Rebooted   Outcome = "Rebooted"
	Maintained Outcome = "Maintained"
	Held       Outcome = "Held"
	Released   Outcome = "Released"
)

// A Machine is one old machine, and what became of it.
type Machine struct {
	Pool string `json:"pool"`
	Zone string `json:"zone"`
	Node string `json:"node"`
	// Machine is the cloud's own id.
	Machine string                    `json:"machine"`
	Version string                    `json:"version"`
	Why     string                    `json:"why"`
	Phase   v1alpha1.ReplacementPhase `json:"phase"`
	Outcome Outcome                   `json:"outcome"`
	Method  v1alpha1.Method           `json:"method,omitempty"`
	Canary  bool                      `json:"canary"`
	// Surplus marks a machine that the roll added and did not need.
	Surplus bool `json:"surplus"`
	// DataLossAccepted means that overrides.acceptDataLoss names this machine.
	DataLossAccepted bool `json:"dataLossAccepted"`
	// OutageAccepted means that overrides.acceptOutage does.
	OutageAccepted bool       `json:"outageAccepted,omitempty"`
	Stop           *Stop      `json:"stop,omitempty"`
	Successor      *Successor `json:"successor,omitempty"`
	Deletion       *Deletion  `json:"deletion,omitempty"`
	Steps          []Step     `json:"steps"`
}

// A Successor is the machine that takes an old one's place.
type Successor = terminal.SuccessorRecord

// A Deletion is replank's request to delete a machine.
type Deletion struct {
	At      time.Time `json:"at"`
	Storage []Answer  `json:"storage"`
}

// An Answer is what one storage system showed just before a deletion or a stop.
type Answer struct {
	System string `json:"system"`
	Answer string `json:"answer"`
}

// A Step is the time that a machine spent in one phase, or has so far.
type Step struct {
	Step      v1alpha1.ReplacementPhase `json:"step"`
	StartedAt time.Time                 `json:"startedAt"`
	Seconds   float64                   `json:"seconds"`

	endedAt time.Time
}

// Name returns the node's name, or the machine's id if it has no Node.
func (m Machine) Name() string { return cmp.Or(m.Node, m.Machine) }

// start and stop are zero for a machine that never started.
func (m Machine) start() time.Time {
	if len(m.Steps) == 0 {
		return time.Time{}
	}
	return m.Steps[0].StartedAt
}

func (m Machine) stop() time.Time {
	if len(m.Steps) == 0 {
		return time.Time{}
	}
	return m.Steps[len(m.Steps)-1].endedAt
}

// Seconds is the time from the machine's first step to the end of its last.
func (m Machine) Seconds() float64 { return seconds(m.stop().Sub(m.start())) }

func nodeOf(r *v1alpha1.NodeReplacement) string { return cmp.Or(r.Spec.Node, r.Status.Node) }

func machineOf(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll, end time.Time) Machine {
	spec, status := r.Spec, r.Status
	m := Machine{
		Pool: spec.Pool, Zone: spec.Zone, Node: nodeOf(r), Machine: spec.Machine, Version: spec.Version, Why: spec.Why,
		Phase: cmp.Or(status.Phase, v1alpha1.Pending), Outcome: outcomeOf(r, roll), Method: status.Method, Canary: status.Canary,
		// spec.surplus is also set for the targets of a shrink.
		Surplus: spec.Surplus && roll.Spec.Shrink == nil,
		Steps:   stepsOf(status.Steps, end),
	}
	accepted := consentsTo(roll.Spec.NodeConsents(), m)
	m.DataLossAccepted, m.OutageAccepted, m.Stop = accepted && !roll.Spec.KeepsDisks(), accepted && roll.Spec.KeepsDisks(), stopOf(r, roll)
	if s := status.Successor; s != nil && m.Outcome != Skipped {
		m.Successor = &Successor{Node: s.Node, Machine: s.Machine, IP: s.IP, Version: s.Version}
	}
	// Without status.deletion, any storage answers are left over from a deletion that the cloud
	// refused.
	if status.Deletion != nil {
		m.Deletion = &Deletion{At: status.Deletion.At.UTC(), Storage: answersOf(r)}
	}
	return m
}

func answersOf(r *v1alpha1.NodeReplacement) []Answer {
	answers := []Answer{}
	for _, s := range r.Status.Storage {
		if s.Answer != "" {
			answers = append(answers, Answer{s.Name, s.Answer})
		}
	}
	return answers
}

func outcomeOf(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll) Outcome {
	status := r.Status
	deleted := slices.ContainsFunc(status.Steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Deleting })
	switch phase := cmp.Or(status.Phase, v1alpha1.Pending); {
	case rollclient.Failure(r, roll) != nil:
		return Failed
	case phase == v1alpha1.Skipped, phase == v1alpha1.Pending && roll.Status.Phase.Finished():
		return Skipped
	case phase == v1alpha1.Pending:
		return Pending
	case phase == v1alpha1.Held:
		return Held
	case phase == v1alpha1.Done && roll.Spec.InPlace != nil:
		return outcomeInPlace(roll.Spec.InPlace)
	case phase == v1alpha1.Drained, phase == v1alpha1.Done && !deleted:
		return Drained
	case phase != v1alpha1.Done:
		return InFlight
	case status.Deletion == nil:
		return DeletedByOthers
	case status.Successor == nil:
		return Removed
	default:
		return Replaced
	}
}

func stepsOf(recorded []v1alpha1.Step, end time.Time) []Step {
	steps := []Step{}
	for i, s := range recorded {
		if s.Phase == v1alpha1.Pending || s.Phase.Finished() {
			continue
		}
		began, ended := s.At.UTC(), end
		if i+1 < len(recorded) {
			ended = recorded[i+1].At.UTC()
		}
		// This process's clock, or that of a later Lease holder, may be behind.
		if ended.Before(began) {
			ended = began
		}
		steps = append(steps, Step{Step: s.Phase, StartedAt: began, Seconds: seconds(ended.Sub(began)), endedAt: ended})
	}
	return steps
}
