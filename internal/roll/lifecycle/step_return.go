package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// staleReadiness outlasts the time for which pods stay Ready from the old boot.
const staleReadiness = 5 * time.Second

// awaitReturn returns a node to service after its action or its hold, and waits until the cluster is as well
// off as before. A node whose Node is gone is not waited for.
func awaitReturn(r *Replacement, shared *Shared) *wait.Wait {
	if w := r.marksGone(); w != nil {
		return w
	}
	switch {
	case r.node == nil, r.overdue():
	case !r.node.Ready && !r.keepsDisks():
		return r.away().Advise("Bring it back, or if it is gone for good, run `kubectl delete node %s`.", r.NodeName())
	default:
		if w := r.settleNode(); w != nil {
			return r.mentionForeignCordon(w)
		}
	}
	if w := r.restoreMarked(); w != nil {
		return w
	}
	workloads := r.drainer(shared).awaitWorkloads()
	copies := r.copiesReturned(shared)
	if w := wait.First(copies, workloads); w != nil {
		return r.mentionForeignCordon(w)
	}
	if w := r.spreadCopies(shared); w != nil {
		return w
	}
	if w := r.RunChecks(v1alpha1.AfterRecovery, r.entered()); w != nil {
		return w
	}
	if r.node != nil {
		r.edit().InPlace.Version = r.node.Kubelet
	}
	if r.rebooted() {
		r.edit().InPlace.NewBootID = r.node.BootID
	}
	r.Finish(v1alpha1.Done)
	return nil
}

// marksGone waits until the planner has taken back what an in-place roll put on the Node.
func (r *Replacement) marksGone() *wait.Wait {
	node := r.env.Cluster.Node(r.NodeName())
	if node == nil || r.status().InPlace == nil || r.env.Roll.DrainedByOther() {
		return nil
	}
	last := r.env.Queue.Last(action.Mark{UID: node.UID})
	if node.Marks.Ours&^MarksKept(r.env.Cluster, r.next, node) != 0 || last.Outcome == snapshot.Running {
		return wait.For(reason.Uncordoning, "uncordoning the node").WithFailure(last.Err)
	}
	return nil
}

// MarksKept returns those of our marks that an in-place roll leaves on a node, because they are another roll's.
func MarksKept(cluster Cluster, rep *v1alpha1.NodeReplacement, node *snapshot.Node) (kept marks.Set) {
	if status := rep.Status.InPlace; status != nil && status.KeepCordon {
		kept |= marks.Cordon
	}
	if node.Marks.Ours.Has(marks.Shield) && cluster.Replacing(node) {
		kept |= marks.Shield
	}
	return kept & node.Marks.Ours
}

// mentionForeignCordon gives the likely cause of a wait for pods or copies, if the node is still cordoned.
func (r *Replacement) mentionForeignCordon(w *wait.Wait) *wait.Wait {
	needsPods := w.Is(reason.StorageJoining) || w.Is(reason.VolumeDegraded) || w.Is(reason.WorkloadRecovering)
	if needsPods && r.node != nil && r.node.Marks.Present.Has(marks.Cordon) {
		w.Advise("The node still has a cordon that is not this roll's, which keeps pods from returning. Run `kubectl uncordon %s`.", r.node.Name)
	}
	return w
}

// settleNode waits until the node, its pods and its storage daemons have been back for the settling time.
func (r *Replacement) settleNode() *wait.Wait {
	env, status := r.env, r.status().InPlace
	fault := r.podsRestarted()
	if fault == nil && len(r.status().Storage) > 0 {
		if w := r.storageAnswers(r.entered()); w != nil {
			return w
		}
		fault = r.daemonsServe()
	}
	if fault != nil {
		if status.HealthySince != nil {
			r.edit().InPlace.HealthySince = nil
		}
		return fault
	}
	// If the Node turned Ready after our record, it flapped while no process was watching.
	if ready := r.node.ReadyChanged; status.HealthySince == nil || (ready.After(status.HealthySince.Time) && !ready.After(env.Clock.Now())) {
		r.edit().InPlace.HealthySince = env.Clock.Stamp()
	}
	if until := r.settledAt(); !env.Clock.Passed(until) {
		return wait.For(reason.Settling, "the node must stay healthy for %s", until.Sub(r.status().InPlace.HealthySince.Time)).
			Advise("If the node does not stay healthy, see `kubectl describe node %s`.", r.node.Name).Ending(until)
	}
	return nil
}

// settledAt is when storage is sure to have noticed both the node's stop and its return.
func (r *Replacement) settledAt() time.Time {
	since, settle := r.status().InPlace.HealthySince, r.env.Roll.Settle
	if since == nil {
		return r.entered()
	}
	// A holder may reboot a node twice, and any node may go down again. Pods that are Ready from the first new
	// boot then seem to have restarted.
	if r.rebooted() && (r.env.Roll.IsHold() || r.node.ReadyChanged.Add(staleReadiness).After(r.entered())) {
		settle = max(settle, staleReadiness)
	}
	for _, s := range r.status().Storage {
		if system := r.env.Cluster.Storage().System(s.Name); system != nil && (s.Offline != nil || len(system.VolumesOn(r.NodeName())) > 0) {
			settle = max(settle, system.NoticeTime)
		}
	}
	return since.Add(settle)
}

// podsRestarted waits until the node is Ready, and so are the pods that belong on it. A pod stays Ready from
// the old boot for a moment after a reboot, so each must also have restarted since.
func (r *Replacement) podsRestarted() *wait.Wait {
	node, before := r.node, r.status().InPlace.Pods
	if !node.Ready {
		return r.away()
	}
	if taint := placement.StartupTaint(node); taint != "" && taint != corev1.TaintNodeUnschedulable {
		return wait.For(reason.NodeAway, "the node still has the taint %s", taint).Advise("See `kubectl describe node %s`.", node.Name)
	}
	// A pod may have been recorded after its restart, if somebody else had just rebooted the node. A resume says so.
	mustRestart := r.rebooted() && !r.answeredSince(&metav1.MicroTime{Time: r.entered()})
	back := map[string]bool{}
	for _, pod := range r.env.Cluster.PodsOn(node.Name) {
		name := lastingName(pod)
		ran := before[name]
		restarted := pod.Ready && !pod.Terminating() && (!mustRestart || runOf(pod) != ran)
		if back[name] = back[name] || restarted; ran != "" && !restarted && pod.Owner.Kind != "DaemonSet" && (pod.Mirror || pod.Ready) && !pod.Terminating() {
			return wait.For(reason.DaemonSetStarting, "pod %s has not started again on the node", pod.NamespacedName).Advise("See `kubectl -n %s describe pod %s`.", pod.Namespace, pod.Name)
		}
	}
	for _, ds := range r.env.Cluster.DaemonSets() {
		name := snapshot.Workload{Namespace: ds.Namespace, Kind: "DaemonSet", Name: ds.Name}.String()
		if before[name] != "" && !back[name] && placement.Rejects(node, ds.Template) == "" {
			return wait.For(reason.DaemonSetStarting, "DaemonSet %s has not started again on the node", ds.NamespacedName).
				Advise("See `kubectl -n %s get pods --field-selector spec.nodeName=%s`.", ds.Namespace, node.Name)
		}
	}
	return nil
}

func (r *Replacement) daemonsServe() *wait.Wait {
	for _, s := range r.status().Storage {
		if system := r.env.Cluster.Storage().System(s.Name); system != nil && s.Serving {
			// A node whose daemons have all moved to others is no member any more. Nor is an empty one waited for
			// that a migration keeps cordoned, since its daemons may never run there again.
			leaving := r.status().InPlace.KeepCordon && len(system.VolumesOn(r.NodeName())) == 0
			if member, is := system.Members[r.NodeName()]; is && !member.Ready && !leaving {
				return wait.For(reason.StorageJoining, "the node is not yet back in service in %s", s.Name).
					Advise("If this lasts, check that the pods of %s run on the node, and find its disks.", s.Name)
			}
		}
	}
	return nil
}

// restoreMarked undoes what the roll has changed in storage for the node.
func (r *Replacement) restoreMarked() *wait.Wait {
	for _, s := range r.status().Storage {
		restoring, last := wait.For(reason.RestoringStorage, "giving the node back to %s", s.Name), r.lastStorageCall(s.Name)
		if last.Outcome == snapshot.Running {
			return restoring
		}
		// Only a read that began after our last call proves that nothing is left to undo.
		if w := r.env.StorageKnown(wait.Latest(r.entered(), &metav1.MicroTime{Time: last.EndedAt})); w != nil {
			return w
		}
		if system := r.env.Cluster.Storage().System(s.Name); system != nil && system.Members[r.NodeName()].MarkedMachine == r.next.Spec.Machine {
			return restoring.WithFailure(r.callStorage(system, action.Restore, "the node's stop is over"))
		}
	}
	return nil
}

// letStorageRebuild lifts the hold-off for a node that has stayed away, or whose daemons have. The roll may be
// halted for days, and its volumes must not lack a copy for that long.
func letStorageRebuild(r *Replacement) {
	if r.env.Safety.StorageKnown(r.status().Failure.At.Time) != nil {
		return
	}
	for _, system := range OverdueHoldOffs(r.env.Cluster, r.next) {
		_ = r.callStorage(system, action.Restore, "the node's stop is no longer a short one")
	}
}

// OverdueHoldOffs returns the systems that still wait for a node although its stop in place has failed.
func OverdueHoldOffs(cluster Cluster, rep *v1alpha1.NodeReplacement) []*snapshot.System {
	if failure := rep.Status.Failure; failure == nil || failure.Reason == reason.ActionFailed || state.Undoable(rep.Status.Phase) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(cluster.Storage().Systems), func(system *snapshot.System) bool {
		return system.Members[rep.Spec.Node].MarkedMachine != rep.Spec.Machine
	})
}

// copiesReturned waits until each system in which the node had copies has its full redundancy. While another
// node of the failure domain is still stopped, that node waits for the rest, and this one only for its own volumes.
func (r *Replacement) copiesReturned(shared *Shared) *wait.Wait {
	for at, s := range r.status().Storage {
		if s.Offline == nil && (r.keepsDisks() || !s.Inherited) {
			continue
		}
		if w := r.storageAnswers(r.settledAt()); w != nil {
			return w
		}
		system := r.env.Cluster.Storage().System(s.Name)
		if system == nil {
			continue
		}
		short := r.env.Safety.Short(system)
		if slices.ContainsFunc(shared.Locks.Offline(s.Name), func(node string) bool {
			return node != r.NodeName() && state.Cordoned(shared.Locks.ClaimOn(node).Phase)
		}) {
			short = slices.DeleteFunc(slices.Clone(short), func(v *storage.Volume) bool { return !slices.Contains(system.VolumesOn(r.NodeName()), v) })
		}
		short = slices.Concat(short, r.stillStopped(system))
		// A long resync makes progress for as long as the number of volumes that wait for it falls.
		if left := int64(len(short)); left != s.Left {
			if r.note().Storage[at].Left = left; left < s.Left {
				r.note().ProgressAt = r.env.Clock.Stamp()
			}
		}
		if len(short) > 0 {
			return r.env.Safety.ExplainShortage(system, short[0], "")
		}
	}
	return nil
}

// stillStopped returns the volumes that have a copy on the node and none online, which Short leaves out. Such a
// volume may have been lost before the stop, so it is not waited for once a person has resumed the roll over it.
func (r *Replacement) stillStopped(system *snapshot.System) []*storage.Volume {
	overIt := func(f v1alpha1.Failure) bool {
		return f.Reason == reason.VolumeDegraded && !f.At.Time.Before(r.entered())
	}
	if r.node == nil || !r.keepsDisks() || slices.ContainsFunc(r.status().PastFailures, overIt) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(system.VolumesOn(r.NodeName())), func(v *storage.Volume) bool {
		online, _ := r.env.Safety.Copies(v, "")
		return v.Local || online > 0 || slices.Contains(r.env.Safety.Short(system), v)
	})
}
