package safety

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// registrationTime is how soon after its Node is created a kubelet first reports.
const registrationTime = 10 * time.Second

// Dead reports whether the candidate has nothing left that a drain could take
// offline: it has no Node, or its Node is NotReady and will not soon be back.
func (c *Checker) Dead(m Candidate) bool {
	return m.Node == nil || (!m.Node.Ready && c.mayReturn(m) == nil)
}

// Settled refuses a node that is NotReady or deleted but does not count as dead yet, because
// its pods and copies may still be serving. A node that has no workloads and no data passes.
// So does one that is stopped in place, whose copies are judged as if it could return at any moment.
func (c *Checker) Settled(m Candidate) *wait.Wait {
	if m.InPlace || (m.Node != nil && m.Node.Ready) {
		return nil
	}
	moves := func(pod *snapshot.Pod) bool { return c.snap.EvictionOrderOf(pod) == snapshot.EvictFirst }
	stores := func(system *snapshot.System) bool {
		return len(system.VolumesOn(m.Name)) > 0 || system.Members[m.Name].Refusal != nil
	}
	switch data := slices.ContainsFunc(c.Systems(m), stores); {
	case m.Node == nil && data:
		return c.mayRegister(m)
	case m.Node != nil && (data || slices.ContainsFunc(c.snap.PodsOn(m.Name), moves)):
		return c.mayReturn(m)
	}
	return nil
}

// mayRegister waits for a running machine whose Node somebody has deleted. Its daemons
// may serve on, and storage needs time to notice if they do not.
func (c *Checker) mayRegister(m Candidate) *wait.Wait {
	until := m.NodeLost.Add(m.DeadAfter)
	if m.NodeLost.IsZero() || m.Machine == nil || m.Machine.Down() || !c.now.Before(until) {
		return nil
	}
	w := wait.For(reason.NodeNotReady, "the Node of machine %s was deleted, and the machine still runs", m.Machine.ID).
		Advise("Restart its kubelet, so that it registers again. If you know that it will not return, stop the machine in the cloud, or lower --dead-after.")
	w.Until = until
	return w
}

// mayReturn says why a NotReady node is not dead.
func (c *Checker) mayReturn(m Candidate) *wait.Wait {
	if m.Machine == nil || m.Machine.State == provider.Deleting {
		return nil
	}
	if !m.Named && (!m.TakenBack || !m.Machine.Down()) {
		w := cmp.Or(c.outage("pool "+m.Pool.Name, c.nodesOf(m.Pool)), c.outage("the cluster", c.snap.Nodes()))
		if w != nil && m.TakenBack {
			return w.Advise("Bring them back. If this one's machine is lost for good, run `kubectl delete node %s`.", m.Name)
		} else if w != nil {
			return w
		}
	}
	since, deadAfter := m.Node.ReadyChanged, m.DeadAfter
	if since.IsZero() {
		since = m.Node.Created
	}
	if m.Machine.Down() || c.now.Sub(since) >= deadAfter {
		return nil
	}
	w := wait.For(reason.NodeNotReady, "node %s is NotReady, and counts as dead once it has been so for %s", m.Name, deadAfter).
		Advise("Repair it. If you know that it will not return, stop its machine in the cloud, or lower --dead-after.")
	w.Until = since.Add(deadAfter)
	return w
}

// outage refuses if at least two nodes, and at least a third of all, are NotReady, as when
// one zone of three is cut off. A shared cause such as the network is then more likely
// than that each machine has failed.
func (c *Checker) outage(where string, nodes iter.Seq[*snapshot.Node]) *wait.Wait {
	all, notReady := 0, 0
	for node := range nodes {
		booting := !node.Ready && !node.Unreachable && node.ReadyChanged.Sub(node.Created) < registrationTime
		if !booting && !c.locks.deleting[node.Name] && !state.HandedOver(c.locks.inPlace[node.Name].Phase) {
			all++
			if !node.Ready {
				notReady++
			}
		}
	}
	if notReady < 2 || 3*notReady < all {
		return nil
	}
	return wait.For(reason.Outage, "%d of the %d nodes of %s are NotReady, which looks like an outage", notReady, all, where).
		Advise("Bring them back. If their machines are lost for good, abort any roll of the pool, and replace them by name with --node.")
}

func (c *Checker) nodesOf(pool *snapshot.Pool) iter.Seq[*snapshot.Node] {
	return func(yield func(*snapshot.Node) bool) {
		for i := range pool.Machines {
			m := &pool.Machines[i]
			if node := c.snap.NodeOf(m); node != nil && m.State != provider.Deleting && !yield(node) {
				return
			}
		}
	}
}
