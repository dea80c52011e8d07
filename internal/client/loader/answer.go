package loader

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/preflight"
)

// An Answer says whether some nodes may be taken out of service. Its JSON form is the output of can-stop and
// can-remove with -o json. Lists are never null.
type Answer struct {
	// Allowed means that none of the findings is a blocker.
	Allowed bool     `json:"allowed"`
	Nodes   []string `json:"nodes"`
	// Remove means that the question was about losing the nodes' disks.
	Remove bool `json:"remove"`
	// Storage names the storage systems that have any of the nodes as a member, or that did not answer.
	Storage  []string          `json:"storage"`
	Findings []finding.Finding `json:"findings"`
	// AcceptedLosses is what each consent for a node would give up in a hold.
	AcceptedLosses []v1alpha1.AcceptedLoss `json:"-"`
}

// HoldOf returns a roll to load and ask about, which holds all the nodes of a spec together.
func HoldOf(spec v1alpha1.NodeRollSpec) *v1alpha1.NodeRoll {
	// No stored roll or pool can have this name.
	const name = "(hold)"
	roll := &v1alpha1.NodeRoll{ObjectMeta: metav1.ObjectMeta{Name: name, UID: name}, Spec: *spec.DeepCopy()}
	roll.Spec.Pools, roll.Spec.InPlace.Nodes = []string{name}, spec.Targets.Nodes
	return roll
}

// CanStop says whether the nodes of a HoldOf may go offline now, or lose their disks. What could not be
// checked is a no, if data may depend on it.
func (r *Result) CanStop() (Answer, error) {
	findings, err := preflight.CanStop(r.Snapshot, r.Roll, r.At)
	unchecked := slices.Clone(r.Unchecked)
	for i := range unchecked {
		if slices.Contains(r.storageGaps, unchecked[i]) {
			unchecked[i].Severity = finding.Blocker
		}
	}
	// The version of the API server matters only to new machines.
	unchecked = slices.DeleteFunc(unchecked, func(f finding.Finding) bool { return f.Reason == reasonNoServerVersion })
	return r.answer(findings, unchecked), err
}

// CanHold says whether the nodes of a HoldOf can all be held at once, now or when their turn has come.
// standing names those of them that have a NodeHold already, and have passed these checks.
func (r *Result) CanHold(standing []string) (Answer, error) {
	fresh := r.Roll.DeepCopy()
	fresh.Spec.Targets.Nodes = slices.DeleteFunc(fresh.Spec.Targets.Nodes, func(node string) bool { return slices.Contains(standing, node) })
	result, err := preflight.Check(r.Snapshot, fresh, r.At)
	if err != nil {
		return Answer{}, err
	}
	answer := r.answer(preflight.NeverTogether(r.Snapshot, r.Roll, r.At), result.Findings, r.Unchecked)
	answer.AcceptedLosses = result.AcceptedLosses
	return answer, nil
}

func (r *Result) answer(findings ...[]finding.Finding) Answer {
	spec := r.Roll.Spec
	a := Answer{Nodes: spec.Targets.Nodes, Remove: !spec.KeepsDisks(), Storage: []string{}, Findings: append([]finding.Finding{}, slices.Concat(findings...)...)}
	a.Allowed = !finding.Blocks(a.Findings)
	for _, system := range r.Snapshot.Storage().Systems {
		isMember := func(node string) bool { _, is := system.Members[node]; return is }
		if system.Failure != "" || (slices.ContainsFunc(a.Nodes, isMember) && !system.DeclaredRemote(spec.Policy.RemoteStorage)) {
			a.Storage = append(a.Storage, system.Name)
		}
	}
	return a
}
