package safety

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

func (c *Checker) identified(m Candidate) *wait.Wait {
	if m.Machine.State == provider.Unknown {
		w := wait.For(reason.MachineUnknown, "the cloud shows machine %s in a state that replank does not know", m.Machine.ID)
		if m.Machine.Message != "" {
			w.Message += " (the cloud says: " + m.Machine.Message + ")"
		}
		return w.Advise("Look at the machine in the cloud's console.")
	}
	return c.Matched(m)
}

// Matched refuses a machine that seems to have no Node while some Node has its address.
// That Node probably runs on the machine under a provider id that we fail to match, and
// it has not been drained. A NotReady Node counts too, since it may come back. The one
// exception is the NotReady Node of a machine that we are deleting, whose address the
// cloud may have reused. A hold for a removal deletes no machine, and is no such exception.
func (c *Checker) Matched(m Candidate) *wait.Wait {
	if m.Node != nil || m.Machine.IP == "" {
		return nil
	}
	for node := range c.snap.Nodes() {
		if node.IP == m.Machine.IP && (node.Ready || !c.locks.deleting[node.Name] || c.locks.ClaimOn(node.Name).InPlace()) {
			return wait.For(reason.NodeMismatch, "node %s has the address of machine %s, but its provider id is %q and not %q", node.Name, m.Machine.ID, node.ProviderID, m.Machine.ProviderID).
				Advise("Find out which machine the node runs on. replank deletes none that it cannot match. If that machine is gone, delete the Node.")
		}
	}
	return nil
}

// MayDeletePool says whether a pool may be deleted with all its machines. Each of them must be
// in drained. created is when we made the pool, or zero if we did not.
func (c *Checker) MayDeletePool(pool *snapshot.Pool, drained []Candidate, emptied, created time.Time) *wait.Wait {
	if w := c.allCleared(pool, drained, created); w != nil {
		return w
	}
	// Each machine is judged as if those before it were gone already.
	trial := New(c.snap, &Locks{deleting: maps.Clone(c.locks.deleting), offline: c.locks.offline, snap: c.snap, others: c.locks.others, inPlace: c.locks.inPlace}, c.now)
	trial.degraded = c.degraded
	for _, m := range drained {
		if w := trial.MayRemove(m, emptied); w != nil {
			return w
		}
		trial.locks.TakeDeletion(m.Name)
	}
	return nil
}

// allCleared looks for a machine of the pool that is not in drained. It checks the cloud's
// list, and also the Nodes and the pool's size in case that list is incomplete.
func (c *Checker) allCleared(pool *snapshot.Pool, drained []Candidate, created time.Time) *wait.Wait {
	machines, nodes := map[string]bool{}, map[*snapshot.Node]bool{}
	for _, m := range drained {
		machines[m.Machine.ID], nodes[m.Node] = true, true
	}
	for _, m := range pool.Machines {
		if !machines[m.ID] && m.State != provider.Deleting {
			return wait.For(reason.PoolNotCleared, "pool %s has machine %s, which was not drained", pool.Name, m.ID).Advise("It is drained next.")
		}
	}
	if w := c.Listed(pool); w != nil {
		return w
	}
	// A size above the number of machines is harmless if the cloud says why it is short.
	// It is also harmless for a pool that we created, if no other Node has joined since.
	size := pool.Size()
	short := pool.ProvisioningError != "" || pool.RefillStopped
	unaccounted := func(node *snapshot.Node) bool {
		return !nodes[node] && node.Ready && node.Created.After(created.Add(-time.Minute))
	}
	if size > len(drained) && !short && (created.IsZero() || slices.ContainsFunc(slices.Collect(c.snap.Nodes()), unaccounted)) {
		return wait.For(reason.PoolNotCleared, "pool %s has a size of %d, and only %d of its machines are listed and drained", pool.Name, size, len(drained)).
			Advise("The others are drained when the cloud lists them. If they will never come, lower the pool's size to %d.", len(drained))
	}
	return nil
}

// Listed says whether the cloud lists a machine for every Ready Node that it has
// labelled as the pool's.
func (c *Checker) Listed(pool *snapshot.Pool) *wait.Wait {
	listed := map[*snapshot.Node]bool{}
	for i := range pool.Machines {
		listed[c.snap.NodeOf(&pool.Machines[i])] = true
	}
	var unlisted []string
	for _, node := range c.labelledAs(pool) {
		if node.Ready && !listed[node] {
			unlisted = append(unlisted, node.Name)
		}
	}
	if len(unlisted) == 0 {
		return nil
	}
	return wait.For(reason.PoolNotCleared, "node %s is labelled %s, but the cloud lists no machine for it in pool %s", slices.Min(unlisted), labels.Set(pool.NodeLabels), pool.Name).
		Advise("If it has only just joined, wait. Otherwise find out which machine it runs on: deleting the pool may delete that too.")
}
