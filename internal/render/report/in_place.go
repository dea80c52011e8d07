package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/api/v1alpha1"
)

// An Action is what an in-place roll does to each node.
type Action string

// The actions, named as the fields of spec.inPlace are.
const (
	Reboot Action = "reboot"
	Job    Action = "job"
	Exec   Action = "exec"
	Hold   Action = "hold"
)

// InPlace describes a roll that keeps its machines. It leaves out a job's arguments, which may hold secrets.
type InPlace struct {
	// Action is empty for a roll that only cleans up.
	Action   Action `json:"action,omitempty"`
	Selector string `json:"selector,omitempty"`
	Image    string `json:"image,omitempty"`
	// Digest is the SHA-256 of the command, which is never stored.
	Digest        string `json:"digest,omitempty"`
	ExpectReboot  bool   `json:"expectReboot"`
	ExpectVersion string `json:"expectVersion,omitempty"`

	// NodeHold, Node, Reason and Remove are set for a hold.
	NodeHold string `json:"nodeHold,omitempty"`
	Node     string `json:"node,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Remove   bool   `json:"remove,omitempty"`
}

// A Stop is the part of a node's record from when it was handed to its action or its holder.
type Stop struct {
	At      time.Time `json:"at"`
	Storage []Answer  `json:"storage"`
	// BootID is the boot in which the node was drained. NewBoot means that the roll expected another, and saw it.
	BootID  string `json:"bootID,omitempty"`
	NewBoot bool   `json:"newBoot"`
	// NewBootID is the boot in which the node came back, if that was another.
	NewBootID string `json:"newBootID,omitempty"`
	// Version is the kubelet's, once the node was back.
	Version string `json:"version,omitempty"`
	// Result is how the pod or the command last ended. A reboot may cut its own pod off.
	Result  v1alpha1.ActionOutcome `json:"result,omitempty"`
	Retries int                    `json:"retries"`
}

func inPlaceOf(roll *v1alpha1.NodeRoll) *InPlace {
	spec := roll.Spec.InPlace
	if spec == nil {
		return nil
	}
	p := &InPlace{Selector: spec.Selector, ExpectReboot: spec.ExpectsReboot(), ExpectVersion: spec.ExpectVersion}
	switch {
	case spec.Reboot != nil:
		p.Action, p.Image = Reboot, spec.Reboot.Image
	case spec.Job != nil:
		p.Action, p.Image = Job, spec.Job.Image
	case spec.Exec != nil:
		p.Action, p.Digest = Exec, spec.Exec.Digest
	case spec.Hold != nil:
		p.Action, p.Remove, p.Node = Hold, spec.Hold.Remove, list(roll.Spec.Targets.Nodes)
		p.NodeHold, p.Reason = roll.HoldName(), roll.Annotations[v1alpha1.HoldReasonAnnotation]
	}
	return p
}

// stopOf returns nil for a node that has not been handed over.
func stopOf(r *v1alpha1.NodeReplacement, roll *v1alpha1.NodeRoll) *Stop {
	status, steps := r.Status.InPlace, r.Status.Steps
	at := slices.IndexFunc(steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Maintaining || s.Phase == v1alpha1.Held })
	if status == nil || roll.Spec.InPlace == nil || at < 0 {
		return nil
	}
	// Only the proof leads from Maintaining to Recovering.
	proved := slices.ContainsFunc(steps, func(s v1alpha1.Step) bool { return s.Phase == v1alpha1.Recovering })
	stop := &Stop{
		At: steps[at].At.UTC(), Storage: answersOf(r), BootID: status.BootID, NewBoot: proved && roll.Spec.InPlace.ExpectsReboot(),
		NewBootID: status.NewBootID, Version: status.Version, Retries: int(status.Retries),
	}
	if status.Action != nil {
		stop.Result = status.Action.Outcome
	}
	return stop
}

// outcomeInPlace is the outcome of a node that is Done.
func outcomeInPlace(spec *v1alpha1.InPlace) Outcome {
	switch {
	case spec.Hold != nil:
		return Released
	case spec.Reboot != nil:
		return Rebooted
	}
	return Maintained
}

// consentsTo reports whether one of the entries, which may have the form NODE@CODE, is for a machine.
func consentsTo(entries []string, m Machine) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "@")
		return name == m.Name() || name == m.Machine
	})
}

func (p InPlace) purpose(pool string) string {
	nodes := "nodes"
	if pool != v1alpha1.AllNodes {
		nodes = "nodes in pool " + pool
	}
	switch p.Action {
	case Reboot:
		return "Reboot of " + nodes
	case Job:
		return "Maintenance of " + nodes + " by image " + p.Image
	case Exec:
		return "Maintenance of " + nodes + " by a command"
	case Hold:
		if p.Remove {
			return "Hold of node " + p.Node + " for its removal"
		}
		return "Hold of node " + p.Node
	}
	return "Clean-up of " + nodes
}

func (p InPlace) verb() string {
	return cmp.Or(map[Action]string{Reboot: "rebooted", Hold: "released"}[p.Action], "maintained")
}

func (p InPlace) settings() []setting {
	settings := []setting{
		{"Started by NodeHold", p.NodeHold}, {"Reason", p.Reason}, {"Selector", p.Selector}, {"Image", p.Image},
		{"SHA-256 of the command", p.Digest}, {"Expected version", p.ExpectVersion},
	}
	if p.ExpectReboot && p.Action != Reboot {
		settings = append(settings, setting{"Expected", "a reboot"})
	}
	return slices.DeleteFunc(settings, func(s setting) bool { return s.Value == "" })
}
