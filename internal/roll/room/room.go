// Package room works out whether storage has somewhere to put a node's copies, given all
// the nodes that rolls are taking away. It decides the order of the work and what a plan
// warns of. Whether a step is safe is for package safety to say.
package room

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A Tracker knows which nodes are on their way out, across all rolls. Steps update it as
// they go, so that later steps of the same decision count them.
type Tracker struct {
	snap   *snapshot.Snapshot
	locks  *safety.Locks
	safety *safety.Checker
	// read is nil until work is called. Most decisions only move pods, and never call it.
	read *workInFlight
}

type workInFlight struct {
	// evacuating holds the nodes whose copies are being moved off.
	evacuating map[string]bool
	// drainedFirst holds the nodes that have left service before their successors came.
	drainedFirst map[string]bool
	// methods holds the method of each node in flight that is not yet deleted.
	methods map[string]v1alpha1.Method
	// claimHolders holds, by namespace, the one replacement that may delete
	// PersistentVolumeClaims which the application replicates.
	claimHolders map[string]*v1alpha1.NodeReplacement
}

// NewTracker returns a Tracker of the work in flight. It is valid until the snapshot changes.
func NewTracker(snap *snapshot.Snapshot, locks *safety.Locks, checker *safety.Checker) *Tracker {
	return &Tracker{snap: snap, locks: locks, safety: checker}
}

func (t *Tracker) work() *workInFlight {
	if t.read == nil {
		t.read = readWork(t.snap)
	}
	return t.read
}

func readWork(snap *snapshot.Snapshot) *workInFlight {
	w := &workInFlight{
		evacuating: map[string]bool{}, drainedFirst: map[string]bool{},
		methods: map[string]v1alpha1.Method{}, claimHolders: map[string]*v1alpha1.NodeReplacement{},
	}
	for rep := range state.Unfinished(snap) {
		node, status := state.NodeName(rep), &rep.Status
		if state.Undoable(status.Phase) && status.Method != v1alpha1.Stop {
			w.methods[node] = cmp.Or(status.Method, w.methods[node])
			if status.Phase != v1alpha1.Pending && status.Phase != v1alpha1.Provisioning {
				w.evacuating[node] = true
			}
		}
		if status.Method == v1alpha1.DeleteFirst && status.Phase != v1alpha1.Copying {
			w.drainedFirst[node] = true
		}
		for _, claim := range status.Claims {
			w.claimHolders[claim.Namespace] = rep
		}
	}
	return w
}

// Begin records the method by which a node starts to be replaced.
func (t *Tracker) Begin(node string, method v1alpha1.Method) { t.work().methods[node] = method }

// Method returns the method of a node in flight. It is empty for a node that gets no successor.
func (t *Tracker) Method(node string) v1alpha1.Method { return t.work().methods[node] }

// Evacuate records that a node's copies are being moved off, so that it takes no others.
func (t *Tracker) Evacuate(node string) { t.work().evacuating[node] = true }

// Evacuating reports whether a node's copies are being moved off.
func (t *Tracker) Evacuating(node string) bool { return t.work().evacuating[node] }

// DrainFirst records that a node leaves service before its successor comes.
func (t *Tracker) DrainFirst(node string) { t.work().drainedFirst[node] = true }

// ClaimHolder returns the replacement whose turn it is to delete the namespace's
// replicated PersistentVolumeClaims, or nil.
func (t *Tracker) ClaimHolder(namespace string) *v1alpha1.NodeReplacement {
	return t.work().claimHolders[namespace]
}

// HoldClaims gives a replacement that turn.
func (t *Tracker) HoldClaims(namespace string, rep *v1alpha1.NodeReplacement) {
	t.work().claimHolders[namespace] = rep
}

// NeedsSuccessor reports whether some copy on the node has no sure place to go until a
// new node comes.
func (t *Tracker) NeedsSuccessor(node string) bool {
	return slices.ContainsFunc(t.snap.Storage().Systems, func(system *snapshot.System) bool {
		member := func(host string) bool { return system.Members[host].Ready }
		_, unplaceable := system.Unplaceable[node]
		return unplaceable || system.Members[node].NeedsSurge != "" ||
			len(t.WithoutRoom(system, node)) > 0 || t.unbuildableOn(system, node, member) != nil
	})
}

// NeededForRebuild keeps a node in service while it is the only one on which the copy of
// a node that is stopping can be rebuilt. Nothing is rebuilt while both only stop in place.
func (t *Tracker) NeededForRebuild(node string) *wait.Wait {
	elsewhere := func(host string) bool { return host != node }
	returns := func(name string) bool {
		claim := t.locks.InPlaceClaimOn(name)
		return claim.InPlace() && claim.Roll.Spec.KeepsDisks()
	}
	for _, system := range t.snap.Storage().Systems {
		for _, other := range t.locks.Offline(system.Name) {
			if returns(node) && returns(other) {
				continue
			}
			if v := t.unbuildableOn(system, other, elsewhere); v != nil && other != node && t.Unbuildable(system, other) == nil {
				return wait.For(reason.OtherDomainOffline, "%s needs this node to rebuild %s, which is leaving node %s", system.Name, v.Name, other)
			}
		}
	}
	return nil
}

// NeededForPods keeps the only node that takes pods in service while another is replaced
// without surge. Otherwise the pods of both would have nowhere to go, and their
// PodDisruptionBudgets would never open again.
func (t *Tracker) NeededForPods(node *snapshot.Node, rollStarted, now time.Time) *wait.Wait {
	if len(t.work().drainedFirst) == 0 {
		return nil
	}
	repels := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(node.Taints, func(own corev1.Taint) bool { return own.Key == taint.Key })
	}
	for host := range t.snap.Nodes() {
		leaving := t.work().drainedFirst[host.Name] || (t.work().evacuating[host.Name] && t.work().methods[host.Name] == "")
		if host == node || !host.Available() || leaving || slices.ContainsFunc(host.Taints, repels) {
			continue
		}
		// A node that has only just joined does not count yet. Once the cloud lists its
		// machine, it may turn out to be in the wrong zone, and be removed again.
		if !host.ReadyChanged.After(rollStarted) || !now.Before(host.ReadyChanged.Add(safety.MaxAge)) {
			return nil
		}
	}
	return wait.For(reason.OnHold, "no other node takes pods until %s is replaced", cmp.Or(slices.Min(slices.Collect(maps.Keys(t.work().drainedFirst))), "a machine"))
}
