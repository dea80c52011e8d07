package snapshot

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/internal/storage"
)

// Storage is the latest status of all storage systems.
type Storage struct {
	// AsOf is when the last successful read began. It is zero if there has been none.
	AsOf time.Time
	// Took is how long that read took.
	Took time.Duration
	// Restarting means that a system failed during that read, in a way that is usually temporary.
	Restarting bool
	// Err is the error of the last read, if it failed for all systems.
	Err error
	// Stopping is the set of nodes that the systems were asked about.
	Stopping []string
	// Systems are in order of name.
	Systems []*System
}

// Answered returns when the last successful read ended.
func (s *Storage) Answered() time.Time { return s.AsOf.Add(s.Took) }

// A System is the latest status of one storage cluster.
type System struct {
	Name string
	// If Failure is set, Report is from an earlier read, or empty.
	storage.Report
	// Failure says why the last read of this system failed.
	Failure string

	byNode map[string][]*storage.Volume
}

// VolumesOn returns the volumes that have a copy on the node.
func (s *System) VolumesOn(node string) []*storage.Volume { return s.byNode[node] }

// System returns the system of that name, or nil.
func (s *Storage) System(name string) *System {
	for _, system := range s.Systems {
		if system.Name == name {
			return system
		}
	}
	return nil
}

// Owns reports whether the pod is one of a storage system's own.
func (s *Storage) Owns(p *Pod) bool {
	return slices.ContainsFunc(s.Systems, func(system *System) bool { return system.Owns(p) })
}

// Owns reports whether the pod is one of this system's own.
func (s *System) Owns(p *Pod) bool { return anySelects(s.Pods, p) }

// Movable reports whether the pod is one of a storage system's MovablePods.
func (s *Storage) Movable(p *Pod) bool {
	return slices.ContainsFunc(s.Systems, func(system *System) bool { return anySelects(system.MovablePods, p) })
}

// Votes reports whether the pod is one of a storage system's VoterPods.
func (s *Storage) Votes(p *Pod) bool {
	return slices.ContainsFunc(s.Systems, func(system *System) bool { return anySelects(system.VoterPods, p) })
}

func anySelects(selectors []storage.PodSelector, p *Pod) bool {
	return slices.ContainsFunc(selectors, func(selector storage.PodSelector) bool {
		return selector.Namespace == p.Namespace && labels.ValidatedSetSelector(selector.Labels).Matches(labels.Set(p.Labels))
	})
}

// PutStorage records a read of storage that began at asOf.
func (s *Snapshot) PutStorage(status storage.Status, stopping []string, asOf time.Time) {
	systems := map[string]*System{}
	for name, report := range status.Reports {
		systems[name] = newSystem(name, report)
	}
	for name, failure := range status.Failures {
		// The old report still tells which pods are the system's own.
		system := &System{Name: name}
		if old := s.storage.System(name); old != nil {
			*system = *old
		}
		system.Failure = failure
		systems[name] = system
	}
	sorted := slices.SortedFunc(maps.Values(systems), func(a, b *System) int { return cmp.Compare(a.Name, b.Name) })
	if !slices.EqualFunc(s.storage.Systems, sorted, func(a, b *System) bool { return reflect.DeepEqual(a.Pods, b.Pods) }) {
		s.generation++
	}
	s.storage = Storage{AsOf: asOf, Took: status.Duration, Restarting: status.TransientFailure, Stopping: stopping, Systems: sorted}
}

func newSystem(name string, report storage.Report) *System {
	system := &System{Name: name, Report: report, byNode: map[string][]*storage.Volume{}}
	for i := range system.Volumes {
		v := &system.Volumes[i]
		for _, c := range v.Copies {
			if on := system.byNode[c.Node]; c.Node != "" && (len(on) == 0 || on[len(on)-1] != v) {
				system.byNode[c.Node] = append(on, v)
			}
		}
	}
	return system
}

// FailStorage records that a read of storage failed. The last successful read is kept.
func (s *Snapshot) FailStorage(err error) { s.storage.Err = err }

func (s *Snapshot) Storage() *Storage { return &s.storage }
