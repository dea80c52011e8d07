package preflight

import (
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

func (c *checker) checkPodConsents(targets []Target) {
	var pods []*snapshot.Pod
	for _, t := range targets {
		if pods = append(pods, c.rules.Leaving(c.snap.PodsOn(t.Name()))...); !c.roll.Kind.KeepsDisks() {
			pods = append(pods, c.snap.AbsentWriters(t.Node)...)
		}
	}
	blockers, consents := c.rules.MissingConsents(pods)
	c.add(blockers...)
	c.result.Consents = consents
}

// checkPods finds what would hold up the drain of a node.
func (c *checker) checkPods(node string) {
	for _, pod := range c.rules.Leaving(c.snap.PodsOn(node)) {
		class := c.snap.EvictionOrderOf(pod)
		if class == snapshot.NotEvicted {
			continue
		}
		if pod.Terminating() {
			if !c.snap.Node(node).Unreachable && (pod.HasFinalizers || c.now.After(pod.DeleteAt)) {
				c.warn(wait.For(reason.PodStuckTerminating, "pod %s on node %s is stuck terminating, and the drain will wait for it", pod.NamespacedName, node).
					Advise("%s", workload.WhyTerminating(pod)))
			}
			continue
		}
		budget, overlap := c.rules.Budget(pod)
		// cStor's budgets overlap on a pool's pod only until the pool's replicas have moved.
		if !c.snap.Storage().Owns(pod) {
			c.block(overlap)
		}
		if class != snapshot.EvictFirst {
			continue
		}
		if awaited := c.checkJob(pod); awaited {
			continue
		}
		c.checkRecreation(pod)
		if c.rules.MayStopVirtualMachine(pod) {
			// Only the roll can ask KubeVirt. The warning is the same for a whole namespace.
			c.warn(wait.For(reason.VirtualMachines, "a node with virtual machines of namespace %s is drained only if KubeVirt would migrate them", pod.Namespace).
				Advise("That takes an evictionStrategy, and machines that are live-migratable. To let KubeVirt stop the others, pass --allow-workload %s/%s/*.", pod.Namespace, pod.Workload.Kind))
		}
		if !workload.Exempt(pod, budget) {
			c.checkBudget(pod, budget)
		}
	}
}

// checkJob says what becomes of a pod that runs to completion. It returns whether the drain waits
// for the pod instead of evicting it.
func (c *checker) checkJob(pod *snapshot.Pod) (awaited bool) {
	if !pod.RunsToCompletion || pod.Owner.Kind == "" {
		return false
	}
	switch harm := c.rules.HarmOfEviction(pod); {
	case harm != "":
		c.warn(wait.For(reason.JobRunning, "%s, so its node is cordoned and waits up to %s for it to finish", harm, c.roll.StepTimeout).
			Advise("Allow more time with --step-timeout, or evict it with --allow-workload %s.%s", c.snap.StableName(pod), workload.IdleRunnerAdvice(pod)))
		return true
	case c.snap.EvictionFailsJob(pod):
		c.warn(wait.For(reason.JobFails, "%s fails if it is still running when its node is drained, as you have allowed", workload.Describe(pod.Workload)))
	default:
		c.warn(wait.For(reason.JobRestarts, "%s starts its pod again elsewhere, if it is still running when its node is drained", workload.Describe(pod.Workload)))
	}
	return false
}

// checkRecreation blocks on a pod that its controller would not create again. It does not block on an
// earlier pod of a StatefulSet that may only be starting, or whose node is NotReady. The roll waits
// for those before it cordons a node.
func (c *checker) checkRecreation(pod *snapshot.Pod) {
	c.block(c.rules.CreationRefused(pod))
	if earlier := c.snap.UnreadyBefore(pod); earlier != nil && !c.now.Before(earlier.Created.Add(c.roll.StepTimeout)) {
		if node := c.snap.Node(earlier.Node); node == nil || node.Ready {
			c.block(c.rules.EarlierPodUnready(pod))
		}
	}
}

func (c *checker) checkBudget(pod *snapshot.Pod, b *snapshot.Budget) {
	dep, operator, never := c.drains.NeedsScaleUp(pod, b), c.rules.MovedBy(pod, b), c.rules.NeverOpens(pod, b)
	switch {
	case dep != nil && c.rules.ScaleUpRefused(dep, pod, b) != nil:
		c.block(c.rules.ScaleUpRefused(dep, pod, b))
	case dep != nil:
		c.warn(wait.For(reason.ScaleUp, "Deployment %s is scaled up by one while its pods move, and then back", dep.NamespacedName))
	case operator != "" && pod.Operator != "":
		// It is normal for the operators that we know to move their own pods.
	case operator != "":
		c.warn(wait.For(reason.OperatorMoves, "PodDisruptionBudget %s never allows an eviction, so the drain waits for %s to move the pods of %s", b.NamespacedName, operator, workload.Describe(c.snap.StableName(pod))))
	case never != nil:
		c.block(never)
	case b.Allowed <= 0:
		c.warn(wait.For(reason.BudgetClosed, "PodDisruptionBudget %s is closed at present (%s), so the drain will wait for it", b.NamespacedName, workload.WhyClosed(b)).
			Advise("%s", c.rules.BudgetRemedy(pod, b)))
	}
}
