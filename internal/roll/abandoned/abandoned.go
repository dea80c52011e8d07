// Package abandoned finds what is left of rolls that were deleted before they had finished.
// That takes removing a roll's finalizer by hand. Its NodeReplacements keep their finalizers,
// and so remain as the record of what it changed.
package abandoned

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/storage"
)

// A PoolRecord is a pool as a roll found it. It is stored in an annotation.
type PoolRecord struct {
	Pool     string            `json:"pool"`
	Size     int               `json:"size"`
	Settings map[string]string `json:"settings,omitempty"`
	// Goal is what new machines ran, if the roll changes that.
	Goal *v1alpha1.Goal `json:"goal,omitempty"`
	// From is set if a migration from that pool is to create this one.
	From string `json:"from,omitempty"`
}

// Annotate puts the record of each of a roll's pools on the first of its new NodeReplacements
// there. These are stored before the roll changes anything.
func Annotate(snap *snapshot.Snapshot, roll *state.Roll, created []*v1alpha1.NodeReplacement) {
	read := func(name string) *snapshot.Pool { return snap.PoolOf(roll.NodeRoll, name) }
	for _, name := range roll.Spec.Pools {
		at := slices.IndexFunc(created, func(rep *v1alpha1.NodeReplacement) bool { return rep.Spec.Pool == name })
		if at < 0 || roll.Spec.InPlace != nil {
			continue
		}
		records := []PoolRecord{recordOf(name, read(name), roll.Kind)}
		if m := roll.Spec.Migration; m != nil && read(m.To).Err == nil {
			records = append(records, recordOf(m.To, read(m.To), roll.Kind))
		} else if m != nil {
			records = append(records, PoolRecord{Pool: m.To, Settings: records[0].Settings, From: name})
		}
		// Strings and numbers always encode.
		text, _ := json.Marshal(records)
		created[at].Annotations = map[string]string{v1alpha1.PoolsBeforeAnnotation: string(text)}
	}
}

func recordOf(name string, pool *snapshot.Pool, kind state.Kind) PoolRecord {
	record := PoolRecord{Pool: name, Size: pool.Size(), Settings: map[string]string{}}
	for _, s := range pool.Settings {
		record.Settings[s.Name] = s.Value
	}
	if pool.GoalPending && kind == state.Rolling {
		record.Goal = new(snapshot.StoredGoal(pool.PreviousGoal))
	}
	return record
}

// Records returns the records that a replacement carries. Most carry none.
func Records(rep *v1alpha1.NodeReplacement) (records []PoolRecord) {
	if text := rep.Annotations[v1alpha1.PoolsBeforeAnnotation]; json.Unmarshal([]byte(text), &records) != nil {
		return nil
	}
	return records
}

// PoolsOf names a replacement's own pool, and any other that it has a record of.
func PoolsOf(rep *v1alpha1.NodeReplacement) []string {
	pools := []string{rep.Spec.Pool}
	for _, record := range Records(rep) {
		if record.Pool != rep.Spec.Pool {
			pools = append(pools, record.Pool)
		}
	}
	return pools
}

// Replacements returns the NodeReplacements that abandoned rolls left for a pool, oldest first.
func Replacements(snap *snapshot.Snapshot, pool string) []*v1alpha1.NodeReplacement {
	left := slices.DeleteFunc(snap.Orphans(), func(rep *v1alpha1.NodeReplacement) bool {
		return !slices.Contains(rep.Finalizers, v1alpha1.RollFinalizer) || !slices.Contains(PoolsOf(rep), pool)
	})
	slices.SortFunc(left, func(a, b *v1alpha1.NodeReplacement) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return left
}

// A Residue is what abandoned rolls left in a pool.
type Residue struct {
	Replacements []*v1alpha1.NodeReplacement
	// Before is the oldest record of the pool. It is nil if there is none.
	Before *PoolRecord
	// Settings holds the settings to restore, with their present value as During.
	Settings []v1alpha1.SettingStatus
	// Nodes holds the Nodes that still have our marks.
	Nodes []*snapshot.Node
	// Storage holds the calls that would undo our changes to storage.
	Storage []action.StorageCall
}

// In finds the Residue in a pool. No roll may be at work there, or its changes would count too.
func In(snap *snapshot.Snapshot, pool *snapshot.Pool) Residue {
	left := Residue{Replacements: Replacements(snap, pool.Name)}
	for _, rep := range slices.Backward(left.Replacements) {
		for _, record := range Records(rep) {
			if record.Pool == pool.Name {
				left.Before, left.Settings = &record, changedSince(record, pool)
			}
		}
	}
	locks := safety.StoredLocks(snap)
	for _, m := range pool.Machines {
		node := snap.NodeOf(&m)
		// A cordon alone is no residue. It is how a finished migration leaves a pool that it keeps.
		if node == nil || m.State == provider.Deleting || node.Marks.Ours == marks.Cordon {
			continue
		}
		// The nodes of an in-place roll are in other rolls' pools too, so only its own records count.
		recorded := func(rep *v1alpha1.NodeReplacement) bool { return rep.Spec.Machine == m.ID && rep.Status.InPlace != nil }
		if locks.ClaimOn(node.Name).Roll != nil || (pool.Provider == snapshot.NoCloud && !slices.ContainsFunc(left.Replacements, recorded)) {
			continue
		}
		if node.Marks.Ours != 0 {
			left.Nodes = append(left.Nodes, node)
		}
		for _, system := range snap.Storage().Systems {
			// An in-place roll marks storage with the node's name.
			if marked := system.Members[node.Name].MarkedMachine; marked == m.ID || marked == node.Name {
				left.undo(system, action.Restore, node.Name, marked)
			}
		}
	}
	left.forgetDeleted(snap, pool)
	return left
}

func (left *Residue) undo(system *snapshot.System, verb action.StorageVerb, node, machine string) {
	left.Storage = append(left.Storage, action.StorageCall{System: system.Name, Verb: verb, Node: storage.Node{Name: node, Machine: machine}})
}

func (left *Residue) forgetDeleted(snap *snapshot.Snapshot, pool *snapshot.Pool) {
	for _, rep := range left.Replacements {
		// Storage may forget a machine only if we deleted it, and both the cloud and Kubernetes
		// agree that it is gone. It must not forget disks that are waiting for a successor.
		name := state.NodeName(rep)
		if rep.Spec.Pool != pool.Name || rep.Status.Deletion == nil || snap.Node(name) != nil || pool.Machine(rep.Spec.Machine) != nil {
			continue
		}
		for _, system := range snap.Storage().Systems {
			if member := system.Members[name]; member.MarkedMachine == rep.Spec.Machine && !member.NeedsHandover {
				left.undo(system, action.Forget, name, rep.Spec.Machine)
			}
		}
	}
}

// changedSince returns the settings that differ from the record in the direction in which a roll
// changes them. Any other difference is the owner's doing.
func changedSince(record PoolRecord, pool *snapshot.Pool) (changed []v1alpha1.SettingStatus) {
	for _, s := range pool.Settings {
		before, known := record.Settings[s.Name]
		was, _ := strconv.Atoi(before)
		is, _ := strconv.Atoi(s.Value)
		ours := s.Value == s.DuringRoll
		switch s.Name {
		case provider.MaxSize:
			ours = is > was
		case provider.MinSize:
			ours = is < was
		case provider.ScaleInProtection:
			if protection, err := provider.ParseProtection(before); err == nil {
				before, ours = protection.WithoutDeleted(pool.Machines).String(), before != s.DuringRoll && s.Value != ""
			}
		}
		if known && ours && s.Value != before {
			changed = append(changed, v1alpha1.SettingStatus{Name: s.Name, Before: before, During: s.Value})
		}
	}
	return changed
}

// Describe returns a phrase for each kind of thing that is left.
func (left Residue) Describe() (items []string) {
	add := func(what string, names []string) {
		if slices.Sort(names); len(names) > 0 {
			items = append(items, what+" ("+phrase.Some(slices.Compact(names))+")")
		}
	}
	var settings, nodes, storage, rolls []string
	for _, s := range left.Settings {
		settings = append(settings, fmt.Sprintf("%s is %.40q and was %.40q", s.Name, s.During, s.Before))
	}
	for _, node := range left.Nodes {
		nodes = append(nodes, node.Name)
	}
	for _, call := range left.Storage {
		storage = append(storage, call.Node.Name+" in "+call.System)
	}
	for _, rep := range left.Replacements {
		rolls = append(rolls, "of roll "+rep.Spec.Roll)
	}
	if len(settings) > 0 {
		items = append(items, phrase.Count(len(settings), "changed cloud setting")+" ("+strings.Join(settings, ", ")+")")
	}
	add(phrase.Count(len(nodes), "node")+" with its cordons, taints or annotations", nodes)
	add(phrase.Count(len(storage), "node")+" that storage was told to evacuate", storage)
	add(phrase.Count(len(rolls), "NodeReplacement"), rolls)
	return items
}
