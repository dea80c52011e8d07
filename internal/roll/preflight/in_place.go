package preflight

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// This file has the checks of a roll whose nodes keep their disks.

// inPlaceTargets chooses the nodes of an in-place roll.
func (c *checker) inPlaceTargets() (targets []Target, err error) {
	spec := &c.roll.Spec
	pool := c.pool(spec.Pools[0])
	for _, name := range spec.Targets.Nodes {
		switch {
		case c.snap.Node(name) == nil:
			return nil, fmt.Errorf("no node %q in this cluster", name)
		case pool.Machine(name) == nil:
			return nil, fmt.Errorf("node %q is not among the selected nodes", name)
		}
	}
	if len(pool.Machines) == 0 {
		return nil, fmt.Errorf("no node matches the selector %q", spec.InPlace.Selector)
	}
	for _, t := range c.liveMachines(spec.Pools[0]) {
		t.named, t.Why = slices.Contains(spec.Targets.Nodes, t.Node.Name), "asked for"
		switch {
		case !state.NeedsAction(spec, t.Node):
			continue
		case spec.InPlace.ExpectVersion != "" && !t.Node.Runs(spec.InPlace.ExpectVersion):
			t.Why = "lacks version " + spec.InPlace.ExpectVersion
		case !t.named && !spec.Targets.All:
			t.Why = "asks for a reboot"
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (c *checker) checkStops(pool *snapshot.Pool, targets []Target) {
	if !c.roll.IsHold() {
		c.checkStopLimits(pool, targets)
		c.checkVersionOrder(targets)
	}
	for _, t := range targets {
		c.checkStoppedNode(t)
		if c.storageKnown() {
			c.block(c.safety.ControlPlaneJudged(c.candidate(t)))
		}
		if c.judgesPods() {
			c.checkPods(t.Node.Name)
		}
	}
}

func (c *checker) checkStopLimits(pool *snapshot.Pool, targets []Target) {
	limit := c.limits(pool).MaxUnavailable
	var unavailable []string
	for _, t := range c.liveMachines(pool.Name) {
		// A node that another roll has comes back, and a target that is NotReady may be repaired.
		repaired := !t.Node.Ready && slices.ContainsFunc(targets, func(target Target) bool { return target.Node == t.Node })
		if !t.Node.Available() && !repaired && c.locks.ClaimOn(t.Name()).Roll == nil {
			unavailable = append(unavailable, t.Name())
		}
	}
	switch nodes := phrase.Count(len(unavailable), "node"); {
	case limit == 0:
		c.block(wait.For(reason.NoRoomInLimits, "with no node unavailable, none can be stopped").Advise("Pass --max-unavailable 1."))
	case len(unavailable) == 0:
	case c.roll.Spec.Policy.MaxUnavailable != nil && len(unavailable) >= limit && slices.ContainsFunc(targets, func(t Target) bool { return t.Node.Available() }):
		c.block(wait.For(reason.Unavailability, "the selection already has %s unavailable, and the limit is %d: %s", nodes, limit, phrase.Some(unavailable)).
			Advise("Repair or uncordon them, or pass --max-unavailable %d.", len(unavailable)+1))
	default:
		c.warn(wait.For(reason.OutOfService, "the selection has %s out of service: %s", nodes, phrase.Some(unavailable)))
	}
}

// checkVersionOrder blocks a roll that would give a worker a newer kubelet than a control-plane node which the
// roll leaves out. Other versions, such as those of an operating system, have another major or a lower minor.
func (c *checker) checkVersionOrder(targets []Target) {
	expected := c.roll.Spec.InPlace.ExpectVersion
	goal, err := version.ParseGeneric(expected)
	if err != nil || !slices.ContainsFunc(targets, func(t Target) bool { return !c.safety.IsControlPlane(t.Node) }) {
		return
	}
	older := func(running string) bool {
		v, err := version.ParseGeneric(running)
		return err == nil && v.Major() == goal.Major() && v.Minor() < goal.Minor()
	}
	behind, upgraded := "", false
	for node := range c.snap.Nodes() {
		switch {
		case !c.safety.IsControlPlane(node):
		case slices.ContainsFunc(targets, func(t Target) bool { return t.Node == node }):
			upgraded = true
		case older(node.Kubelet):
			behind = max(behind, "control-plane node "+node.Name)
		}
	}
	if behind == "" && !upgraded && older(c.snap.ServerVersion) {
		behind = "the API server"
	}
	if behind != "" {
		c.block(wait.For(reason.VersionSkew, "version %s is newer than that of %s", expected, behind).Advise("Upgrade the control plane first, or select its nodes too."))
	}
}

func (c *checker) checkStoppedNode(t Target) {
	node, spec := t.Node, c.roll.Spec.InPlace
	leaveOut := "leave it out with the selector " + corev1.LabelHostname + "!=" + cmp.Or(node.Labels[corev1.LabelHostname], node.Name)
	stores := func(system *snapshot.System) bool {
		return !system.ControlPlane && len(system.VolumesOn(node.Name)) > 0
	}
	switch claim, taken := c.locks.ClaimedByOther(node.Name, c.roll.NodeRoll); {
	case taken:
		c.warn(claim.Wait(node.Name))
	case node.DoNotDisrupt && !t.named:
		c.block(wait.For(reason.DoNotDisrupt, "node %s asks not to be disrupted (karpenter.sh/do-not-disrupt)", node.Name).
			Advise("Remove the annotation, or ask for the node by name with --node."))
	case spec.Hold != nil:
	case node.BeingRemoved:
		c.block(wait.For(reason.BeingRemoved, "an autoscaler is removing node %s", node.Name).Advise("Wait until it is gone."))
	case !node.Ready && spec.RunsPods():
		c.block(wait.For(reason.NodeNotReady, "node %s is NotReady, so no pod can run on it", node.Name).Advise("Repair it, or %s.", leaveOut))
	case node.BootID == "" && spec.ExpectsReboot():
		c.block(wait.For(reason.NoBootID, "node %s reports no boot ID, so nothing could prove its reboot", node.Name).Advise("Check its kubelet, or %s.", leaveOut))
	case node.Marks.Present.Has(marks.Cordon) && slices.ContainsFunc(c.safety.ToLock(c.candidate(t)), stores):
		c.block(wait.For(reason.OutOfService, "somebody has cordoned node %s, so the pods of its storage could not return to it after the drain", node.Name).
			Advise("Run `kubectl uncordon %s`, or %s.", node.Name, leaveOut))
	}
}

// checkWaiting finds the pods that no other node can take while theirs is stopped. Each node is tried alone,
// since the roll drains no two together whose pods would be in each other's way.
func (c *checker) checkWaiting(targets []Target) {
	trial, waiting := placement.NewTrial(c.snap, func(string) bool { return false }), sets.New[string]()
	for _, t := range targets {
		if _, taken := c.locks.ClaimedByOther(t.Name(), c.roll.NodeRoll); taken || !t.Node.Ready {
			continue
		}
		drain := c.drains.PlanStop(t.Node.Name, c.rules.Leaving(c.snap.PodsOn(t.Node.Name)))
		trial.Begin()
		unplaceable := trial.Drain(drain).Unplaceable
		trial.Undo()
		// The room may be short only until another roll gives its nodes back.
		if w := c.rules.ObjectToWaiting(unplaceable, drain); len(c.locks.Stopped()) > 0 {
			c.warn(w)
		} else {
			c.block(w)
		}
		for _, m := range unplaceable {
			if waiting.Insert(workload.Describe(m.Pod.Workload)); c.rules.Accepts(m.Pod, v1alpha1.RiskPending) {
				c.result.Unplaceable.Insert(m.Pod.NamespacedName)
			}
		}
	}
	if len(waiting) > 0 {
		c.warn(wait.For(reason.PodAwaitsNode, "these have pods that no other node can take, each of which is down until its node is back: %s", phrase.Some(sets.List(waiting))))
	}
}

// checkStoppedMember finds what would keep one system from letting a node stop.
func (c *checker) checkStoppedMember(system *snapshot.System, t Target) {
	m := c.consenting(t)
	member := system.Members[m.Name]
	for _, w := range safety.StopBlockers(system, m) {
		c.block(w)
	}
	c.add(slices.Concat(member.StopFindings, member.DrainBlockers)...)
	for _, v := range safety.Outages(system, m.Name) {
		if !slices.Contains(m.Accepted, safety.ServiceLoss(system, v)) {
			c.blockOnLoss(t, safety.ExplainOutage(system, v, m.Name))
		}
	}
}
