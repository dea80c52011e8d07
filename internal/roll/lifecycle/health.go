package lifecycle

import (
	"cmp"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// Healthy says what the cloud, Kubernetes or storage finds wrong with a new machine of the
// pool, if anything. memberships are the storage systems that the old machine was in.
func (e *Env) Healthy(id string, memberships []v1alpha1.StorageStatus) *wait.Wait {
	fault := e.unhealthy(id, memberships)
	// A hold or an in-place roll may take a new node before it becomes a successor.
	if node := e.Capacity.Row(id).Node; fault != nil && !fault.Fatal && node != nil && e.Safety.ClaimOn(node.Name).InPlace() {
		// A stop that has not begun explains no outage, and may itself be waiting for this roll.
		if claim := e.Safety.ClaimOn(node.Name); node.Ready || claim.Phase != v1alpha1.Preparing {
			return fault.Behind(claim.Wait(node.Name))
		}
	}
	return fault
}

func (e *Env) unhealthy(id string, memberships []v1alpha1.StorageStatus) *wait.Wait {
	const lookAtIt = "Look at the machine in the cloud's console. Should the step fail, resuming replaces it."
	row := e.Capacity.Row(id)
	switch m, node := row.Machine, row.Node; {
	case m == nil:
		// Lists lag, so this alone does not prove that it is gone.
		return wait.For(reason.SuccessorMissing, "the cloud does not list successor %s", id).Advise(lookAtIt)
	case m.State == provider.Deleting:
		return wait.Fatal(reason.DeletedByOthers, "somebody else deleted successor %s", id).Advise("Stop whatever else removes machines.")
	case m.State == provider.Failed:
		return wait.Fatal(reason.SuccessorFailed, "the cloud could not make successor %s: %s", id, m.Message).Advise("Fix the error above.")
	case m.Outdated != "":
		return wait.Fatal(reason.SuccessorOutdated, "successor %s is itself outdated: %s", id, m.Outdated).
			Advise("Check what the pool gives new machines, since replacing more would gain nothing.")
	case node == nil:
		return wait.For(reason.SuccessorJoining, "successor %s has not joined the cluster%s", id, e.cloudSays(m)).Advise(lookAtIt)
	case !node.Ready:
		return wait.For(reason.SuccessorJoining, "successor %s is not Ready", node.Name).Advise("See `kubectl describe node %s`.", node.Name)
	case !node.Available():
		return wait.For(reason.SuccessorCordoned, "successor %s is cordoned, or being removed by an autoscaler", node.Name).
			Advise("If it is healthy, run `kubectl uncordon %s`.", node.Name)
	case m.State != provider.Running || !m.Healthy:
		return wait.For(reason.SuccessorUnhealthy, "the cloud does not find successor %s healthy%s", node.Name, e.cloudSays(m)).Advise(lookAtIt)
	}
	return wait.First(e.daemonSetsReady(row.Node), e.storageJoined(row.Node, memberships))
}

func (e *Env) cloudSays(m *provider.Machine) string {
	if words := cmp.Or(m.Message, e.Capacity.Cloud().ProvisioningError); words != "" {
		return " (the cloud says: " + words + ")"
	}
	return ""
}

func (e *Env) daemonSetsReady(node *snapshot.Node) *wait.Wait {
	if taint := placement.StartupTaint(node); taint != "" {
		return wait.For(reason.SuccessorJoining, "successor %s still has the taint %s", node.Name, taint).Advise("See `kubectl describe node %s`.", node.Name)
	}
	pods := e.Cluster.PodsOn(node.Name)
	for _, ds := range e.Cluster.DaemonSets() {
		ready := slices.ContainsFunc(pods, func(pod *snapshot.Pod) bool {
			return pod.Owner.Kind == "DaemonSet" && pod.Owner.Name == ds.Name && pod.Namespace == ds.Namespace && pod.Ready
		})
		if !ready && !slices.Contains(e.Roll.Next.BrokenDaemonSets, ds.String()) && placement.Rejects(node, ds.Template) == "" {
			return wait.For(reason.DaemonSetStarting, "DaemonSet %s is not Ready on successor %s", ds.NamespacedName, node.Name).
				Advise("See `kubectl -n %s get pods --field-selector spec.nodeName=%s`.", ds.Namespace, node.Name)
		}
	}
	return nil
}

func (e *Env) storageJoined(node *snapshot.Node, memberships []v1alpha1.StorageStatus) *wait.Wait {
	for _, s := range memberships {
		// A missing report says nothing against the successor. The steps that rely on
		// storage wait for a report themselves.
		system := e.Cluster.Storage().System(s.Name)
		// A worker is listed in etcd only if it has reused the name of a deleted member.
		if !s.Inherited || system == nil || system.ControlPlane {
			continue
		}
		member := system.Members[node.Name]
		remedy := cmp.Or(system.JoinRemedy, "If this lasts, check that "+s.Name+" runs on new nodes and finds their disks.")
		if !member.Ready || member.NoDisks {
			return wait.For(reason.StorageJoining, "successor %s is not yet in service in %s", node.Name, s.Name).Advise("%s", remedy)
		}
		if lacks := slices.DeleteFunc(slices.Clone(s.Needs), func(need string) bool { return slices.Contains(member.DiskKinds, need) }); len(lacks) > 0 {
			return wait.For(reason.StorageJoining, "in %s, successor %s lacks what the old node has: %s", s.Name, node.Name, phrase.Some(lacks)).Advise("%s", remedy)
		}
	}
	return nil
}
