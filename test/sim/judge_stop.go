package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// This file judges what happens to a machine that is stopped in place.

// judgeRun judges the start of a node's action, which was decided at the given time.
func (w *world) judgeRun(s *stop, decided time.Time) {
	w.seen["action"]++
	if s.runs++; s.runs > 1+s.answered && !w.excused(podLeftNoTrace, s.runs <= 1+s.answered+s.traceless) {
		w.violate(Resumable, "the action of %s began %d times, and a person answered %d failures", s.machine, s.runs, s.answered)
	}
	if w.wasAsked(s.roll.pausedAt, decided) || w.wasAsked(s.roll.abortedAt, decided) || w.wasAsked(s.roll.skippedAt[s.machine.name], decided) {
		w.violate(FailureHalts, "the action of %s began after a person had said not to", s.machine)
	}
	w.judgeDrainedInPlace(s, decided, "worked on")
}

func (w *world) judgeDrainedInPlace(s *stop, decided time.Time, how string) {
	m := s.machine
	if m.node == nil || w.excused(nodeReplacedUnseen, m.node.UID != s.nodeUID) {
		return
	}
	if !s.handedOver() || (!m.node.Spec.Unschedulable && !m.tainted(corev1.TaintEffectNoSchedule)) {
		w.violate(BudgetsHold, "%s was %s, and is in service or on its way back", m, how)
		return
	}
	for _, step := range s.replacement().Status.Steps {
		if step.Phase == v1alpha1.Held {
			decided = step.At.Time
		}
	}
	w.decidedAt = decided
	w.judgeDrained(m, how)
}

// judgeHandOver judges the moment at which an action or a holder takes a machine down, on the
// strength of a decision that was made at the given time.
func (w *world) judgeHandOver(s *stop, decided time.Time, how string) {
	m := s.machine
	if w.judgeDrainedInPlace(s, decided, how); w.breach != nil || m.node == nil || m.node.UID != s.nodeUID {
		return
	}
	w.decidedAt = decided
	horizon := w.watchHorizon(podKind, cmp.Or(s.heldAt, decided))
	for _, p := range w.pods {
		if p.host == m {
			p.awaited = p.ready && p.readyAt.Before(horizon)
		}
	}
	if m.etcd && !w.quorumReadable() {
		w.violate(OneDomain, "%s was %s, and nothing shows that etcd can do without it", m, how)
	}
	if w.undeclaredDriver() && len(s.roll.object.Spec.Policy.RemoteStorage) == 0 && s.roll.consentFor(m) == nil {
		w.violate(UnknownMeansWait, "%s was %s under a storage system that replank does not know", m, how)
	}
	for _, system := range w.systems {
		w.judgeStop(system, m)
		if s.roll.keepsDisks() && system.daemon != nil {
			w.judgeOthersServe(system, m, how)
		}
	}
}

// judgeOthersServe requires that the machine's copy is the only one that any of its volumes lacks.
// The drain may have taken that copy offline already, but until now it could be back in seconds.
func (w *world) judgeOthersServe(s *system, m *machine, how string) {
	for _, v := range s.volumes {
		r, left := v.on(m), w.onlineExcept(s, v, m)
		if r == nil || !r.whole || v.lost || left+1 >= v.want {
			continue
		}
		w.judgeAnswer(s)
		if !w.excused(copyHarmedUnseen, left+1+w.harmedUnseen(s, v, m) >= v.want) {
			w.violate(OneDomain, "%s was %s while %s had %d of its %d copies elsewhere", m, how, v.name, left, v.want)
		}
	}
}

// judgeWipe judges the loss of a held machine's disks.
func (w *world) judgeWipe(m *machine) {
	if m.etcd {
		w.violate(OneDomain, "%s lost its disks, and is a member of etcd", m)
	}
	for _, s := range w.systems {
		w.judgeCopies(s, m)
		w.judgeDisks(s, m)
	}
}

// needed reports whether a volume that pods on other nodes use cannot serve without the machine.
func (w *world) needed(m *machine) bool {
	return slices.ContainsFunc(w.systems, func(s *system) bool {
		return s.daemon != nil && slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.on(m) != nil && v.want == v.quorum && !v.unused })
	})
}

// mayStopServing reports whether a volume may lose its quorum while a machine is stopped.
func (w *world) mayStopServing(s *system, v *volume, m *machine) bool {
	r := m.roll()
	if !r.keepsDisks() {
		return w.givenUp(s, v, m, outageOnly, oneCopyOnly)
	}
	named := func(entry string) bool { return entry == m.name || strings.HasPrefix(entry, m.name+"@") }
	accepted := slices.ContainsFunc(r.object.Spec.Overrides.AcceptOutage, named) && r.shown(s, v, m, outageOnly)
	if accepted {
		w.seen[drawn(outageAccepted)]++
	}
	return v.want == v.quorum && (v.unused || accepted)
}

// judgeRebuild runs as a system begins to build a copy. It must not do so in place of one that a
// stop took offline, unless that node has failed to return or a fault has struck it.
func (w *world) judgeRebuild(s *system, v *volume) {
	staying := count(v.replicas, func(r *replica) bool { return w.stays(s, v, r) })
	for _, r := range v.replicas {
		stop := r.stoppedBy
		if stop == nil || w.stays(s, v, r) || s.evacuating(r.host) || staying+1 < v.want {
			continue
		}
		if !stop.active() && r.host.stop.active() {
			// The copy had not caught up when the next stop began.
			stop = r.host.stop
		}
		if !stop.failed && r.host.struckAt.Before(stop.beganAt) && !w.rejectedSince(stop.roll, stop.beganAt) {
			w.violate(NoResidue, "%s is rebuilt, though %s is only stopped for a while", v.name, r.host)
		}
	}
}

// rejectedSince reports whether a policy has rejected a write of the roll since the given time.
func (w *world) rejectedSince(r *roll, since time.Time) bool {
	return r.policy != nil && r.policy.last.After(since)
}

// judgeReturn judges a stop that is stored as done: the machine must be back with all that it
// was stopped for, and its pods and copies must really run.
func (w *world) judgeReturn(s *stop, decided time.Time) {
	m := s.machine
	if (s.failed && s.givenUp()) || !m.live() || m.node == nil || (s.roll.removes() && m.node.UID != s.nodeUID) {
		return
	}
	fault := w.returnFault(s)
	horizon := decided.Add(-oldestAnswer - noticeTime)
	for _, k := range []kind{nodeKind, podKind} {
		if watched := w.watchHorizon(k, decided).Add(-noticeTime); watched.Before(horizon) {
			horizon = watched
		}
	}
	// Nothing tells replank what a holder has done to a node but the Node itself.
	changed := later(m.bootedAt, m.notReadyAt)
	unseenByWatch := s.roll.object.IsHold() &&
		((!m.up && m.ready()) || changed.After(w.watchHorizon(nodeKind, decided)) || changed.Add(staleTime).After(w.watchHorizon(podKind, decided)))
	if fault != "" && !w.excused(nodeHarmedUnseen, m.struckAt.After(horizon) || unseenByWatch) {
		w.violate(SuccessIsTrue, "%s is done, and %s", m, fault)
	}
}

func (w *world) returnFault(s *stop) string {
	m := s.machine
	if !m.up {
		return "is down"
	}
	for _, p := range w.pods {
		if p.host == m && !p.terminating && !p.started && p.awaited && !p.app.workload() && p.app.system == nil {
			return "its pod " + p.object.Name + " has not started again"
		}
	}
	for _, system := range w.systems {
		for _, v := range system.volumes {
			// A disk that has left its node is waited for by the last node of its failure domain.
			if r := v.on(m); r != nil && r.stoppedBy == s && r.left == nil && w.onlineExcept(system, v, nil) < v.want && !v.lost {
				return "its copy of " + v.name + " is not back"
			}
		}
	}
	return ""
}
