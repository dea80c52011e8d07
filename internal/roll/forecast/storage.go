package forecast

import (
	"maps"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/dataloss"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// storageModel models storage systems that are healthy and always have room, since the
// preflight checks report any that are not. A copy that has moved is given no node.
type storageModel struct {
	s       *snapshot.Snapshot
	reports map[string]storage.Report
	// stopped holds the nodes whose copies are offline until the epoch ends.
	stopped []string
	// diskKinds holds every kind of disk that any member has. New nodes are assumed to have all.
	diskKinds []string
}

func newStorageModel(s *snapshot.Snapshot, spec v1alpha1.NodeRollSpec) *storageModel {
	st := &storageModel{s: s, reports: map[string]storage.Report{}}
	for _, system := range s.Storage().Systems {
		for _, m := range system.Members {
			st.diskKinds = append(st.diskKinds, m.DiskKinds...)
		}
	}
	st.diskKinds = slices.Compact(slices.Sorted(slices.Values(st.diskKinds)))
	for _, system := range s.Storage().Systems {
		report := storage.Report{Members: map[string]storage.Member{}, Pods: system.Pods, MovablePods: system.MovablePods, ControlPlane: system.ControlPlane}
		for name, m := range system.Members {
			report.Members[name] = storage.Member{
				Domain: m.Domain, Ready: true, SuccessorMustJoin: m.SuccessorMustJoin, DiskKinds: st.diskKinds, ForbidsSurge: m.ForbidsSurge, WorkLeft: m.WorkLeft, Pull: m.Pull,
			}
		}
		for _, v := range system.Volumes {
			// In place nothing is moved. Otherwise, volumes whose copies all are do not affect the order.
			goesOffline := func(c storage.Copy) bool {
				return (spec.KeepsDisks() && !v.Local) || (!spec.KeepsDisks() && (c.Fate == storage.Kept || c.Fate == storage.Rebuilt))
			}
			if slices.ContainsFunc(v.Copies, goesOffline) {
				report.Volumes = append(report.Volumes, healed(s, v, goesOffline))
			}
		}
		if !spec.KeepsDisks() {
			report.Volumes = append(report.Volumes, appVolumes(system, spec.Policy)...)
		}
		st.reports[system.Name] = report
	}
	return st
}

// appVolumes models each namespace's application-replicated PersistentVolumeClaims as one
// volume with a copy on each of their nodes, so that those nodes are replaced in turn.
func appVolumes(system *snapshot.System, policy v1alpha1.RollPolicy) []storage.Volume {
	copies := map[string][]storage.Copy{}
	for i := range system.Volumes {
		if v := &system.Volumes[i]; dataloss.ReplicatedByApp(policy, v) {
			copies[v.PVC.Namespace] = append(copies[v.PVC.Namespace], storage.Copy{Node: v.Copies[0].Node, Healthy: true, Fate: storage.Kept})
		}
	}
	var volumes []storage.Volume
	for _, namespace := range slices.Sorted(maps.Keys(copies)) {
		volumes = append(volumes, storage.Volume{Name: namespace, Want: len(copies[namespace]), Copies: copies[namespace]})
	}
	return volumes
}

func healed(s *snapshot.Snapshot, v storage.Volume, goesOffline func(storage.Copy) bool) storage.Volume {
	whole := storage.Volume{Name: v.Name, Want: v.Want, Copies: make([]storage.Copy, max(v.Want, len(v.Copies)))}
	for i := range whole.Copies {
		whole.Copies[i] = movedCopy()
		if i < len(v.Copies) && goesOffline(v.Copies[i]) {
			if node := s.Node(v.Copies[i].Node); node != nil && node.Ready {
				whole.Copies[i].Node, whole.Copies[i].Fate = node.Name, v.Copies[i].Fate
			}
		}
	}
	return whole
}

func movedCopy() storage.Copy { return storage.Copy{Healthy: true, Fate: storage.Moved} }

func (st *storageModel) apply(a action.StorageCall) {
	members := st.reports[a.System].Members
	if a.Verb == action.Forget {
		delete(members, a.Node.Name)
		return
	}
	m := members[a.Node.Name]
	m.WorkLeft, m.Evacuating, m.MarkedMachine = 0, true, a.Node.Machine
	members[a.Node.Name] = m
}

// recover brings the copies of stopped nodes back, and reports whether there were any.
func (st *storageModel) recover() (happened bool) {
	for _, system := range st.s.Storage().Systems {
		for _, node := range st.stopped {
			for _, v := range system.VolumesOn(node) {
				for i := range v.Copies {
					if v.Copies[i].Node == node {
						v.Copies[i], happened = movedCopy(), true
					}
				}
			}
		}
	}
	st.stopped = nil
	return happened
}

func (st *storageModel) join(node string) {
	for _, report := range st.reports {
		report.Members[node] = storage.Member{Ready: true, DiskKinds: st.diskKinds}
	}
}
