package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// CanStop says whether the nodes that a hold names may go offline together now or, if the hold is for their
// removal, lose their disks. It asks package safety as a roll would just before it acts, and takes no lock.
// Storage must have been asked about those nodes, and about all that hold a failure domain.
//
// What would hold up the nodes' drains is reported as warnings. The error is for an unknown node.
func CanStop(snap *snapshot.Snapshot, hold *v1alpha1.NodeRoll, now time.Time) ([]finding.Finding, error) {
	c := newChecker(snap, hold, now)
	targets, err := c.targets()
	if err != nil {
		return nil, err
	}
	if w := c.safety.StorageKnown(time.Time{}); w != nil {
		c.block(w)
		return c.result.Findings, nil
	}
	c.bindConsents(targets)
	for _, t := range targets {
		c.checkPods(t.Name())
	}
	c.checkPodConsents(targets)
	drains := c.result.Findings
	for i := range drains {
		drains[i].Severity = finding.Warning
	}
	c.result.Findings = nil
	if c.roll.Kind.KeepsDisks() {
		c.canStop(targets)
	} else {
		c.canRemove(targets)
	}
	return append(c.result.Findings, drains...), nil
}

func (c *checker) canStop(targets []Target) {
	// Each node is first asked about alone, to tell its own obstacles from those of the combination.
	var free []Target
	for _, t := range targets {
		if w := c.safety.MayLock(c.consenting(t)); w != nil {
			c.blockOnLoss(t, about(t, w))
		} else {
			free = append(free, t)
		}
	}
	var together []string
	var locked []Target
	for _, t := range free {
		m := c.consenting(t)
		if w := c.safety.MayLock(m); w != nil {
			c.block(wait.For(w.Reason, "node %s may stop, but not together with %s: %s", t.Name(), phrase.Some(together), c.whyNotTogether(m, together)).
				Advise("Stop them in turn, and let storage recover in between. `replank reboot` and `replank hold` do that."))
			continue
		}
		c.lock(m)
		together, locked = append(together, t.Name()), append(locked, t)
	}
	// A system's own verdict is on all the nodes that were named, so it adds nothing once some are refused.
	for _, t := range locked {
		if len(locked) == len(targets) {
			c.block(c.safety.MayStop(c.consenting(t)))
		}
		for _, system := range c.safety.Systems(c.candidate(t)) {
			c.add(system.Members[t.Name()].StopFindings...)
		}
	}
}

func (c *checker) whyNotTogether(m safety.Candidate, others []string) string {
	for _, system := range c.safety.ToLock(m) {
		for _, v := range system.VolumesOn(m.Name) {
			if !v.Local && slices.ContainsFunc(v.Copies, func(replica storage.Copy) bool { return slices.Contains(others, replica.Node) }) {
				return fmt.Sprintf("in %s, %s would have two copies offline", system.Name, v.Name)
			}
		}
	}
	return "they are in different failure domains of a storage system"
}

func (c *checker) canRemove(targets []Target) {
	for _, t := range targets {
		m := c.consenting(t)
		w := c.safety.MayLock(m)
		if w == nil {
			c.lock(m)
			w = c.safety.MayRemove(m, time.Time{})
		}
		if w == nil {
			c.locks.TakeDeletion(m.Name)
			continue
		}
		movable := func(system *snapshot.System) bool {
			return slices.ContainsFunc(system.VolumesOn(m.Name), func(v *storage.Volume) bool { return safety.Has(v, m.Name, storage.Moved, storage.Rebuilt) })
		}
		if (w.Is(reason.VolumeDegraded) || w.Is(reason.StorageRefuses)) && !w.OffersDataLoss && slices.ContainsFunc(c.safety.Systems(m), movable) {
			w.Advise("Move its data off first, with `replank hold --remove %s`.", m.Name)
		}
		c.blockOnLoss(t, about(t, w))
	}
}

// lock takes a node's failure domains for this answer only, as of before the read of storage.
func (c *checker) lock(m safety.Candidate) {
	for _, system := range c.safety.ToLock(m) {
		c.locks.TakeDomain(system.Name, m.Name, system.Members[m.Name].Domain, time.Time{})
	}
}

func about(t Target, w *wait.Wait) *wait.Wait {
	if !strings.Contains(w.Message, "node "+t.Name()) {
		w.Message = "node " + t.Name() + ": " + w.Message
	}
	return w
}

// Stoppable returns a function that says why a node could not be stopped alone now, or nil if it could. Unlike
// CanStop it needs no read of storage about that node, and so lacks a system's own verdict on it.
func Stoppable(snap *snapshot.Snapshot, now time.Time) func(node string) *finding.Finding {
	checker := safety.New(snap, safety.StoredLocks(snap), now)
	return func(node string) *finding.Finding {
		m := safety.Candidate{Name: node, Node: snap.Node(node), Terms: safety.Terms{InPlace: true}}
		if w := cmp.Or(checker.StorageKnown(time.Time{}), checker.MayLock(m)); w != nil {
			return new(w.Finding(finding.Blocker))
		}
		return nil
	}
}

// NeverTogether objects to a hold of several nodes that could not all be offline at once, however long they
// waited. The later ones would wait for the release of the first.
func NeverTogether(snap *snapshot.Snapshot, hold *v1alpha1.NodeRoll, now time.Time) []finding.Finding {
	c, names := newChecker(snap, hold, now), hold.Spec.Targets.Nodes
	if !c.roll.Kind.KeepsDisks() {
		return nil
	}
	candidate := func(name string) safety.Candidate {
		return safety.NewCandidate(c.roll, name, snap.Node(name), nil, nil)
	}
	for i, name := range names {
		m := candidate(name)
		excludes := func(other string) bool {
			return slices.ContainsFunc(c.safety.ToLock(m), func(system *snapshot.System) bool {
				shared := func(v *storage.Volume) bool { return !v.Local && slices.Contains(system.VolumesOn(other), v) }
				return slices.Contains(c.safety.ToLock(candidate(other)), system) &&
					(system.Members[other].Domain != system.Members[name].Domain || slices.ContainsFunc(system.VolumesOn(name), shared))
			})
		}
		if at := slices.IndexFunc(names[:i], excludes); at >= 0 {
			c.block(wait.For(reason.OtherDomainOffline, "node %s cannot be offline together with %s: %s", name, names[at], c.whyNotTogether(m, names[at:at+1])).
				Advise("Hold one, release it, and then hold the other."))
		}
	}
	return c.result.Findings
}
