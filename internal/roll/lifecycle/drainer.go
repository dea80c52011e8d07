package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/roll/workload"
)

// A drainer moves the pods off one node, in step with the drains of all other nodes.
type drainer struct {
	*Replacement
	drains *workload.Drains
}

func (r *Replacement) drainer(shared *Shared) drainer { return drainer{r, shared.Drains} }

// checkEvictable keeps a node from being cordoned for a drain that could not finish. Pods come
// and go, so the preflight checks are not enough.
func (d drainer) checkEvictable() (virtualMachines *wait.Wait) {
	rules := d.env.Rules
	// A workload with no pod on the node may have written to a hostPath there earlier. We do not
	// check that for a spare, which was created during the roll.
	if !d.spare() && !d.keepsDisks() {
		for _, template := range d.env.Cluster.AbsentWriters(d.node) {
			if w := rules.Consented(template); w != nil {
				return w
			}
		}
	}
	for _, pod := range d.pods() {
		if d.env.Cluster.EvictionOrderOf(pod) != snapshot.EvictFirst {
			continue
		}
		_, overlap := rules.Budget(pod)
		if w := wait.First(rules.Consented(pod), overlap, rules.CreationRefused(pod), rules.EarlierPodUnready(pod)); w != nil {
			return w
		}
		// KubeVirt is asked about all the node's virtual machines at once.
		answer := d.askKubeVirt(pod, false)
		virtualMachines = wait.First(virtualMachines, answer)
	}
	return virtualMachines
}

// askKubeVirt waits until KubeVirt has said that an eviction would live-migrate the pod's virtual
// machine. The eviction itself needs a fresh answer.
func (d drainer) askKubeVirt(pod *snapshot.Pod, fresh bool) *wait.Wait {
	env := d.env
	if !env.Rules.MayStopVirtualMachine(pod) || d.Dead() {
		return nil
	}
	call := action.AskMigration{Pod: pod.NamespacedName, UID: pod.UID}
	if last := env.Queue.Last(call); last.Outcome == snapshot.Accepted && (!fresh || !safety.Stale(last.At, env.Clock.Now())) {
		return nil
	}
	name := env.Cluster.StableName(pod)
	err := env.Queue.Ensure(call, "", "an eviction might stop its virtual machine")
	if err == nil {
		return wait.For(reason.AskingKubeVirt, "asking KubeVirt whether it would migrate %s", workload.Describe(name))
	}
	return wait.For(reason.VirtualMachineStops, "%s is not known to migrate", workload.Describe(name)).WithAnswer(err).
		Advise("Migrate or stop it yourself, or make it live-migratable and set its evictionStrategy to LiveMigrate. To let KubeVirt stop it, pass --allow-workload %s.", name)
}

// allHeldByBudgets returns a wait if every pod left on the node is known to be held by its PodDisruptionBudget,
// and otherwise nil. Most drains are in that state most of the time, so this saves checking each pod.
func (d drainer) allHeldByBudgets() *wait.Wait {
	if d.node == nil || d.node.Unreachable || d.env.TargetsUnmarked || d.keepsDisks() {
		return nil
	}
	pod, budget := d.env.Cluster.BlockedByBudget(d.node.Name)
	if pod == nil {
		return nil
	}
	return d.env.Rules.WhyHeld(workload.Eviction{Pod: pod, Budget: budget})
}

// toEvict returns the node's workload pods, except those that came back after the cordon.
func (d drainer) toEvict() []*snapshot.Pod {
	since := d.cordonedSince()
	return slices.DeleteFunc(d.remaining(snapshot.EvictFirst), func(pod *snapshot.Pod) bool { return d.cameBack(pod, since) })
}

// remaining returns the pods of a class that must leave before the machine is deleted.
func (d drainer) remaining(class snapshot.EvictionOrder) []*snapshot.Pod {
	all, since := d.pods(), d.cordonedSince()
	pods := make([]*snapshot.Pod, 0, len(all))
	for _, pod := range all {
		switch {
		case d.env.Cluster.EvictionOrderOf(pod) != class || (d.cameBack(pod, since) && d.mayGoWithMachine(pod)):
		case d.node.Unreachable && class == snapshot.EvictLast:
			// No kubelet is there to stop the daemon.
		case d.node.Unreachable && pod.Terminating() && d.env.Clock.Passed(pod.DeleteAt):
			// No kubelet will ever confirm that the pod has ended.
		default:
			pods = append(pods, pod)
		}
	}
	return pods
}

// empty reports whether the node has no pod left to evict, and no volume left to detach.
func (d drainer) empty() bool {
	return len(d.remaining(snapshot.EvictFirst))+len(d.remaining(snapshot.EvictLast)) == 0 && d.volumesDetached() == nil
}

// volumesDetached waits for the volumes of the pods that have left. On an unreachable node they
// detach only once the machine is gone, so there it does not wait.
func (d drainer) volumesDetached() *wait.Wait {
	if d.node == nil || d.node.Unreachable {
		return nil
	}
	running := slices.DeleteFunc(slices.Clone(d.pods()), func(pod *snapshot.Pod) bool { return pod.Finished })
	if attached := d.env.Cluster.AttachedTo(d.node, running); len(attached) > 0 {
		return wait.For(reason.VolumeAttached, "volume %s is still attached to the node", attached[0]).
			Advise("If this lasts, see `kubectl get volumeattachments` and the CSI driver's logs.")
	}
	return nil
}

// evict asks for the pods' evictions. Its wait is about the pod that most needs a person.
func (d drainer) evict(pods []*snapshot.Pod) *wait.Wait {
	var stuck, held *wait.Wait
	rules := d.env.Rules
	for _, pod := range pods {
		if pod.Terminating() {
			continue
		}
		budget, w := d.prepareEviction(pod)
		if w != nil {
			stuck = wait.First(stuck, w)
			continue
		}
		ev := workload.Eviction{
			Pod: pod, Budget: budget, Unreachable: d.node.Unreachable, MovedBy: rules.MovedBy(pod, budget),
			Since: d.entered(), Left: len(pods), Urgent: state.HoldsDomain(d.status()),
		}
		if ev.MovedBy != "" {
			if replica, budget := rules.SwitchoverTarget(pod); replica != nil {
				d.drains.Want(workload.Eviction{Pod: replica, Budget: budget, Since: ev.Since, Left: ev.Left})
			}
		}
		if ev.Unbudgeted() || budget.Allowed > 0 {
			d.drains.Want(ev)
		}
		if held == nil {
			held = rules.WhyHeld(ev)
		}
	}
	if w := wait.First(stuck, held); w != nil {
		return w
	}
	return wait.For(reason.PodsTerminating, "waiting for pod %s to stop", pods[0].NamespacedName).Advise("%s", workload.WhyTerminating(pods[0]))
}

// prepareEviction waits until nothing but its PodDisruptionBudget, which it returns, stands in
// the way of a pod's eviction.
func (d drainer) prepareEviction(pod *snapshot.Pod) (*snapshot.Budget, *wait.Wait) {
	rules := d.env.Rules
	budget, w := rules.Budget(pod)
	if w == nil && d.env.Cluster.EvictionOrderOf(pod) == snapshot.EvictFirst {
		answer := d.askKubeVirt(pod, true)
		w = wait.First(rules.Consented(pod), rules.Completed(pod), rules.CreationRefused(pod), answer)
	}
	if dep := d.drains.NeedsScaleUp(pod, budget); w == nil && dep != nil && !workload.Exempt(pod, budget) {
		w = d.scaleUp(dep, pod, budget)
	}
	return budget, w
}

// A pod that tolerates every taint may return to its drained node without end. It is left to go
// with the machine, but only if it could also be evicted at that moment.

// chaseTime is how long we keep evicting a pod that returns to the node and may not be deleted
// with the machine, in the hope that it lands elsewhere. Each eviction interrupts its workload.
const chaseTime = 2 * time.Minute

// cameBack reports whether a controller's pod came to the node after it was cordoned, by
// tolerating the drain's taints or, where the node stays, by naming it in its template.
func (d drainer) cameBack(pod *snapshot.Pod, cordoned time.Time) bool {
	return !cordoned.IsZero() && !pod.Created.Before(cordoned) && pod.Owner.Kind != "" &&
		(placement.Tolerates(pod, marks.DrainTaints()) || (d.keepsDisks() && d.env.Cluster.TemplateNodeName(pod) != ""))
}

func (d drainer) mayGoWithMachine(pod *snapshot.Pod) bool {
	rules := d.env.Rules
	if d.env.Cluster.EvictionOrderOf(pod) == snapshot.EvictLast {
		return len(pod.PVCs) == 0 && len(d.env.Cluster.BudgetsOf(pod)) == 0
	}
	if rules.Consented(pod) != nil || rules.Completed(pod) != nil {
		return false
	}
	return !d.usesVolumes(pod) && d.drains.BudgetSpares(pod) && !rules.MustLiveMigrate(pod)
}

// usesVolumes reports whether deleting the machine would pull PersistentVolumes from under the
// running pod, without the user's consent.
func (d drainer) usesVolumes(pod *snapshot.Pod) bool {
	return len(pod.PVCs) > 0 && !d.env.Rules.Accepts(pod, v1alpha1.RiskDisruption)
}

// evictReturned evicts pods that came back and may not be deleted with the machine. It does not go back
// to the phase Draining, since that would restart the step's deadline and the evictions might never end.
func (d drainer) evictReturned(pods []*snapshot.Pod) *wait.Wait {
	env := d.env
	until := wait.Latest(d.entered(), env.Roll.Next.ActiveSince).Add(min(chaseTime, env.Roll.StepTimeout/2))
	chased := slices.DeleteFunc(slices.Clone(pods), func(pod *snapshot.Pod) bool {
		// A Deployment is scaled up only in the phase Draining, so its pods cannot be evicted here.
		return !pod.Terminating() && (pod.Created.After(until) || env.Cluster.ScalableOf(pod) != nil)
	})
	if len(chased) > 0 {
		return d.evict(chased)
	}
	pod := pods[0]
	budget, overlap := env.Rules.Budget(pod)
	answer := d.askKubeVirt(pod, false)
	if w := wait.First(env.Rules.Consented(pod), env.Rules.Completed(pod), overlap, answer); w != nil {
		return w
	}
	const narrow = "Narrow its tolerations, so that they leave out the taint " + v1alpha1.DrainingTaint
	w := wait.For(reason.PodReturns, "pod %s tolerates every taint, and keeps returning to the node", pod.NamespacedName)
	if d.usesVolumes(pod) {
		w.Message += " with PersistentVolumeClaim " + pod.PVCs[0]
		return w.Advise("%s. To delete the machine while the pod runs on it, pass --allow-workload %s.", narrow, env.Cluster.StableName(pod))
	}
	if budget != nil {
		w.Message += ", and PodDisruptionBudget " + budget.String() + " cannot spare it"
	}
	return w.Advise("%s, or loosen its budget.", narrow)
}
