package preflight

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/abandoned"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// maxKubeletLag is how many minor versions a kubelet may be behind the API server.
const maxKubeletLag = 3

func (c *checker) checkPool(pool *snapshot.Pool, targets []Target) {
	surges := c.surges(targets[0])
	switch c.roll.Kind {
	case state.Maintenance, state.Hold:
		c.checkStops(pool, targets)
		return
	case state.Shrink, state.PoolDeletion, state.RemovalHold:
		c.checkShrink(pool, targets)
	case state.Rolling:
		if c.checkLimits(pool, targets); surges {
			c.add(pool.SurgeFindings...)
		}
	}
	if pool.Busy != "" {
		c.warn(wait.For(reason.CloudBusy, "the roll will wait, since the cloud takes no change to pool %s at present: %s", pool.Name, pool.Busy))
	}
	if spread := OneAtATime(c.snap, c.roll.Kind, targets); spread != "" {
		c.warn(wait.For(reason.OneAtATime, "the nodes of pool %s are replaced one at a time, since the topology spread of %s needs an empty node for each drain", pool.Name, spread).
			Advise("To replace several at once, add nodeTaintsPolicy: Honor to that constraint."))
	}
	for _, t := range targets {
		if c.checkMachine(t); t.Node == nil {
			continue
		}
		if c.judgesPods() {
			c.checkPods(t.Node.Name)
		}
		// A dead node needs room too, since its copies are rebuilt before it is deleted.
		if !surges {
			c.checkRoom(t)
		}
	}
}

// surges reports whether a target will have a new node before its copies move.
func (c *checker) surges(t Target) bool {
	return c.roll.Kind == state.Migration || (c.roll.Kind == state.Rolling && c.limits(c.pool(t.Pool)).UsableSurge() > 0)
}

func (c *checker) limits(pool *snapshot.Pool) capacity.Limits {
	return capacity.LimitsOf(c.snap, c.roll.Spec.Policy, pool)
}

func (c *checker) checkLimits(pool *snapshot.Pool, targets []Target) {
	l := c.limits(pool)
	switch step := capacity.Step(pool); {
	case l.NoSurge != "" && l.MaxSurge > 0:
		remedy := "Roll with --max-unavailable 1."
		if c.roll.Spec.Policy.MaxSurge != nil {
			remedy = "Roll with --max-surge 0 --max-unavailable 1."
		}
		c.block(wait.For(reason.SurgeForbidden, "pool %s must not surge. %s", pool.Name, l.NoSurge).Advise("%s", remedy))
	case l.MaxSurge > 0 && l.MaxSurge < step:
		c.block(wait.For(reason.SurgeTooSmall, "pool %s grows by one machine per zone, %d at a time, and the surge is limited to %d", pool.Name, step, l.MaxSurge).
			Advise("Pass --max-surge %d, or --max-surge 0 --max-unavailable 1.", step))
	case l.MaxSurge == 0 && l.MaxUnavailable == 0:
		c.block(wait.For(reason.NoRoomInLimits, "with no surge and no node unavailable, nothing in pool %s can be replaced", pool.Name).
			Advise("Raise --max-surge or --max-unavailable."))
	}

	// An unavailable target does not count here, since it is replaced first.
	isTarget := sets.New[string]()
	for _, t := range targets {
		isTarget.Insert(t.Machine.ID)
	}
	var unavailable []string
	for _, t := range c.liveMachines(targets[0].Pool) {
		if !isTarget.Has(t.Machine.ID) && !t.Node.Available() && !c.locks.ClaimOn(t.Name()).InPlace() {
			unavailable = append(unavailable, t.Name())
		}
	}
	switch needed, nodes := len(unavailable)+1, phrase.Count(len(unavailable), "node"); {
	case len(unavailable) == 0:
	case l.UsableSurge() > 0:
		c.warn(wait.For(reason.OutOfService, "pool %s has %s out of service, which the roll leaves as they are: %s", pool.Name, nodes, phrase.Some(unavailable)))
	case needed > l.MaxUnavailable && slices.ContainsFunc(targets, func(t Target) bool { return t.Node.Available() }):
		c.block(wait.For(reason.Unavailability, "pool %s already has %s unavailable that the roll would not replace: %s", pool.Name, nodes, phrase.Some(unavailable)).
			Advise("Repair or uncordon them, replace them first with --node, or pass --max-unavailable %d.", needed))
	}
}

func (c *checker) checkShrink(pool *snapshot.Pool, targets []Target) {
	for _, system := range c.snap.Storage().Systems {
		c.block(c.enoughMembersStay(system, targets))
		c.block(c.enoughNodesStay(system, targets))
	}
	if c.roll.Kind != state.Shrink {
		return
	}
	if size, zones := int(c.roll.Spec.Shrink.Size), capacity.Step(pool); size%zones != 0 {
		c.block(wait.For(reason.UnevenSize, "pool %s has one size for its %d zones, which cannot make %d", pool.Name, zones, size).Advise("Choose a multiple of %d.", zones))
	}
	for _, s := range pool.Settings {
		least, err := strconv.Atoi(s.Value)
		if s.Name == provider.MinSize && err == nil && slices.Min(slices.Collect(maps.Values(capacity.TargetSizes(c.roll, pool)))) < least {
			c.block(wait.For(reason.BelowMinimum, "the cloud keeps pool %s at a minimum of %d", pool.Name, least).Advise("Lower that minimum first."))
		}
	}
}

func (c *checker) checkMachine(t Target) {
	m := c.candidate(t)
	c.block(c.safety.NotControlPlane(m))
	claim, taken := c.locks.ClaimedByOther(m.Name, c.roll.NodeRoll)
	switch unsettled := c.safety.Settled(m); {
	case taken:
		c.warn(claim.Wait(m.Name))
	case t.Node == nil:
		c.block(c.safety.Matched(m))
		if !t.named && t.Machine.State != provider.Failed {
			c.block(wait.For(reason.NoNode, "no node has the provider id of machine %s, so replank cannot drain it", t.Machine.ID).
				Advise("If it is still starting, wait. If it will never join, replace it first with --node %s.", t.Machine.ID))
		}
	case t.Node.DoNotDisrupt && !t.named:
		c.block(wait.For(reason.DoNotDisrupt, "node %s asks not to be disrupted (karpenter.sh/do-not-disrupt)", t.Node.Name).
			Advise("Remove the annotation, or ask for the node by name with --node."))
	case t.Node.BeingRemoved && !c.roll.IsHold():
		c.block(wait.For(reason.BeingRemoved, "an autoscaler is removing node %s", t.Node.Name).Advise("Wait until it is gone."))
	case unsettled.Is(reason.Outage):
		c.block(unsettled)
	case unsettled != nil:
		c.warn(unsettled)
	case c.safety.Dead(m):
		c.warn(wait.For(reason.NodeDead, "node %s is dead, so it goes first, once its copies are rebuilt elsewhere", t.Node.Name))
	case !t.Node.Ready:
		c.warn(wait.For(reason.NodeNotReady, "node %s is NotReady. It has no workloads and no data, so it is not waited for", t.Node.Name))
	case !t.Node.Available() && t.Node.Marks.Ours == 0 && !c.roll.IsHold():
		c.warn(wait.For(reason.OutOfService, "somebody has cordoned node %s. It goes like the others, and no new node keeps that cordon", t.Node.Name))
	}
}

func (c *checker) checkSkew(targets []Target) {
	server, err := version.ParseGeneric(c.snap.ServerVersion)
	if err != nil || c.roll.Spec.InPlace != nil {
		return
	}
	skew := func(kubelet string) string {
		switch v, err := version.ParseGeneric(kubelet); {
		case err != nil:
		case v.Minor() > server.Minor():
			return "newer than"
		case v.Minor()+maxKubeletLag < server.Minor():
			return fmt.Sprintf("more than %d minor versions behind", maxKubeletLag)
		}
		return ""
	}
	// OpenShift's versions are 4.x, and say nothing about the kubelet's.
	if goal := c.roll.Spec.Goal.Version; strings.HasPrefix(strings.TrimPrefix(goal, "v"), "1.") && skew(goal) != "" {
		c.block(wait.For(reason.VersionSkew, "version %s is %s the API server's %s", goal, skew(goal), c.snap.ServerVersion).
			Advise("Upgrade the control plane first, or choose a version that it supports."))
	}
	for _, t := range targets {
		if t.Node != nil && skew(t.Node.Kubelet) != "" {
			c.warn(wait.For(reason.VersionSkew, "pool %s runs kubelet %s, which is %s the API server's %s", t.Pool, t.Node.Kubelet, skew(t.Node.Kubelet), c.snap.ServerVersion).
				Advise("Kubernetes does not support that. Make sure that new machines run a version that it does."))
		}
	}
}

// checkAbandoned warns of what abandoned rolls left in a pool, and says how to undo it.
func (c *checker) checkAbandoned(pool *snapshot.Pool) {
	if slices.ContainsFunc(c.snap.Rolls(), func(other *v1alpha1.NodeRoll) bool {
		return other.Status.StartedAt != nil && !other.Status.Phase.Finished() && slices.Contains(other.Spec.AllPools(), pool.Name)
	}) {
		return
	}
	left := abandoned.In(c.snap, pool)
	if items := left.Describe(); len(items) > 0 {
		w := wait.For(reason.AbandonedRoll, "a roll was deleted before it had finished, and left in pool %s: %s", pool.Name, strings.Join(items, "; ")).
			Advise("Run `replank abort %s --leftovers` to undo that.", pool.Name)
		if b := left.Before; b != nil && b.From == "" && pool.Size() > b.Size {
			w.Message += fmt.Sprintf(". The pool has %s, and had %d before that roll", phrase.Count(pool.Size(), "machine"), b.Size)
			w.Advise("Run `replank abort %s --leftovers --shrink-to %d` to undo that, and to drain and remove the extra machines. To keep those, run `replank abort %[1]s --leftovers`.", pool.Name, b.Size)
		}
		c.warn(w)
	}
	if b := left.Before; b != nil && b.Goal != nil {
		goal, _ := json.Marshal(b.Goal)
		c.warn(wait.For(reason.AbandonedRoll, "the deleted roll was to change what new machines of pool %s run, which was %s", pool.Name, goal).
			Advise("To go back to that, roll the pool with it as the goal."))
	}
	for _, rep := range left.Replacements {
		for _, record := range abandoned.Records(rep) {
			if record.From != "" {
				c.warn(wait.For(reason.AbandonedRoll, "the deleted migration may have created pool %s, which stays", record.Pool).
					Advise("`replank migrate %s %s` finishes the move. If `replank inventory` shows that pool and you do not want it, `replank migrate %[2]s %[1]s` empties and deletes it.", record.From, record.Pool))
			}
		}
		for _, s := range rep.Status.Scaled {
			if dep := c.snap.Deployment(types.NamespacedName{Namespace: s.Namespace, Name: s.Name}); dep != nil && dep.UID == s.UID && dep.Replicas == s.From+1 {
				c.warn(wait.For(reason.AbandonedRoll, "the deleted roll left Deployment %s with one replica more", dep.NamespacedName).
					Advise("Run `kubectl scale deployment %s --namespace %s --replicas %d`.", s.Name, s.Namespace, s.From))
			}
		}
	}
}
