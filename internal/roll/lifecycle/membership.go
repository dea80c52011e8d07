package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// This file has what a replacement stores about its node's place in each storage system,
// including its locks on failure domains.

// systems returns the storage systems that the node is a member of.
func (r *Replacement) systems() []*snapshot.System { return r.env.Safety.Systems(r.identity()) }

// recordMemberships stores the node's storage systems, so that we still know them after they
// have forgotten the node.
func (r *Replacement) recordMemberships() {
	for _, system := range r.systems() {
		if r.membership(system.Name) < 0 {
			r.edit().Storage = append(r.status().Storage, v1alpha1.StorageStatus{Name: system.Name, Inherited: system.Members[r.NodeName()].SuccessorMustJoin})
		}
	}
}

// membership returns the index of a system in the stored list, or -1.
func (r *Replacement) membership(system string) int {
	return slices.IndexFunc(r.status().Storage, func(s v1alpha1.StorageStatus) bool { return s.Name == system })
}

// storageAnswers waits for a read that began after the given time, and in which all the node's
// storage systems answered.
func (r *Replacement) storageAnswers(after time.Time) *wait.Wait {
	if w := r.env.StorageKnown(after); w != nil {
		return w
	}
	// Once the machine is gone, an abort has nothing to protect in a system that is gone too.
	if r.env.Roll.Aborting && !r.op.canUndo(r.phase()) {
		return nil
	}
	for _, s := range r.status().Storage {
		// A system may be missing if the successor need not join it and we hold no lock in it.
		// The driver for local volumes, for one, reports nothing once the last volume is gone.
		if r.env.Cluster.Storage().System(s.Name) == nil && (s.Inherited || s.Offline != nil) {
			return wait.For(reason.StorageUnreadable, "%s is no longer found in the cluster", s.Name).
				Advise("If it was removed on purpose, abort this roll and start another.")
		}
	}
	return nil
}

func (r *Replacement) storageNode() storage.Node {
	return storage.Node{Name: r.NodeName(), Machine: r.next.Spec.Machine, Reused: r.nameReused()}
}

// callStorage has a system's driver act on the node, and returns the error of the last attempt.
func (r *Replacement) callStorage(system *snapshot.System, verb action.StorageVerb, why string) error {
	return r.callStorageAs(string(verb), action.StorageCall{System: system.Name, Verb: verb, Node: r.storageNode()}, why)
}

// callStorageAs is like callStorage, but the caller builds the call and can set more fields of its Node.
// purpose distinguishes it from other calls with the same verb, so that it does not inherit their back-off.
func (r *Replacement) callStorageAs(purpose string, call action.StorageCall, why string) error {
	return r.env.Queue.EnsureAsOf(r.env.Cluster.Storage().AsOf, call, purpose, why)
}

func (r *Replacement) lastStorageCall(system string) snapshot.Attempt {
	return r.env.Queue.Last(action.StorageCall{System: system, Node: r.storageNode()})
}

// redundancyRestored waits until every volume has all its copies online, in each system where
// the node held a failure domain or its successor is to be a member.
func (r *Replacement) redundancyRestored() *wait.Wait { return r.whole("") }

// notMissed is like redundancyRestored, for a node that is still there and will get no successor.
func (r *Replacement) notMissed() *wait.Wait { return r.whole(r.NodeName()) }

func (r *Replacement) whole(leaving string) *wait.Wait {
	for _, s := range r.status().Storage {
		if s.Offline == nil && !s.Inherited {
			continue
		}
		if w := r.storageAnswers(r.entered()); w != nil {
			return w
		}
		if system := r.env.Cluster.Storage().System(s.Name); system != nil {
			if w := r.env.Safety.Whole(system, leaving); w != nil {
				return w
			}
		}
	}
	return nil
}

// takeDomain stores the lock on a failure domain, unless the replacement holds one already.
func (r *Replacement) takeDomain(locks *safety.Locks, system *snapshot.System, domain string) {
	if at := r.membership(system.Name); r.status().Storage[at].Offline == nil {
		r.edit().Storage[at].Offline = &v1alpha1.Offline{Domain: domain, Since: *r.env.Clock.Stamp()}
		locks.TakeDomain(system.Name, r.NodeName(), domain, r.env.Clock.Now())
	}
}

func (r *Replacement) releaseDomains() {
	for i, s := range r.status().Storage {
		if s.Offline != nil {
			r.edit().Storage[i].Offline = nil
		}
	}
}

// releaseUnusedDomains gives up the locks of a node that is in service. It first gives storage
// time to notice anything that an earlier drain of the node stopped, and to recover from it.
func (r *Replacement) releaseUnusedDomains() {
	if state.HoldsDomain(r.status()) && r.env.Clock.Passed(r.entered().Add(safety.MaxAge)) && r.redundancyRestored() == nil {
		r.releaseDomains()
	}
}

// releaseIfRebuilt gives up the lock in a system that has full redundancy and no copy left on the
// node. The remaining steps take nothing offline, so the next domain need not wait for them.
func (r *Replacement) releaseIfRebuilt(system *snapshot.System) {
	if at := r.membership(system.Name); r.status().Storage[at].Offline != nil && len(system.VolumesOn(r.NodeName())) == 0 && r.env.Safety.Whole(system, "") == nil {
		r.edit().Storage[at].Offline = nil
	}
}

// keptDisksMoved waits until the disks that outlive the machine are reported on other nodes.
// Until then, a report of full redundancy may be one from before the drain took effect.
func (r *Replacement) keptDisksMoved() *wait.Wait {
	// The votes of a pool that is deleted as a whole would all go offline at once.
	endsWithNode := func(v *storage.Volume) bool { return v.Votes && r.env.PoolDrain == nil }
	for _, system := range r.systems() {
		if kept := slices.DeleteFunc(safety.VolumesWith(system, r.NodeName(), storage.Kept), endsWithNode); len(kept) > 0 && !r.Dead() {
			return wait.For(reason.DiskMoving, "%s still has %s on the node", system.Name, kept[0].Name).
				Advise("If this lasts, check that another node in this zone can take the disk.")
		}
	}
	return nil
}
