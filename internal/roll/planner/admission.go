package planner

import (
	"cmp"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// shortlist bounds how many healthy targets are compared for one slot, so that the choice stays cheap in
// a large pool.
const shortlist = 32

// admitTargets begins as many targets as the limits allow.
func (p *pool) admitTargets() *wait.Wait {
	if p.roll.Aborting || len(p.Pending) == 0 {
		return nil
	}
	// A replacement records the node's storage systems as it begins, so they must be known.
	if w := p.env.StorageKnown(time.Time{}); w != nil {
		return w
	}
	quota, soaking := p.judgeCanaries()
	if soaking != nil && soaking.Fatal {
		return soaking
	}
	if w := wait.First(p.roll.Window("replacement"), p.noneMayReturn()); w != nil {
		return w
	}
	var queues *podQueues
	for p.HasRoom() {
		if queues == nil {
			queues = newPodQueues(p.snap, p.Active)
		}
		at, method := p.choose(quota > 0, queues)
		if method == "" {
			break
		}
		rep := p.Pending[at]
		p.TakePending(at)
		r := p.env.Open(rep)
		r.Begin(p.shared, method)
		if !r.Dead() && p.needsCanary() {
			r.MakeCanary()
			quota--
		}
		p.RecordStart(rep.Spec.Zone, method)
		queues.add(r.NodeName())
		r.Advance(p.shared)
	}
	w := p.RequestAhead(quota)
	if targets, removals := p.InFlight(); w == nil && targets+removals == 0 {
		w = wait.For(reason.NoRoomInLimits, "no replacement can start with a surge of %d and %d unavailable", p.Limits.UsableSurge(), p.Limits.MaxUnavailable).
			Advise("Raise --max-surge or --max-unavailable.")
		for _, rep := range p.Pending {
			if claim, taken := p.shared.Locks.ClaimedByOther(state.NodeName(rep), p.roll.NodeRoll); taken {
				return wait.First(soaking, claim.Wait(state.NodeName(rep)))
			}
		}
	}
	return wait.First(soaking, w)
}

// choose returns the index in Pending of the next target, and its method. The method is empty if none can
// begin. A node that is unavailable anyway goes first, then the one to which storage would send replicas, and
// otherwise the one whose pods will queue least behind those of the nodes in flight.
func (p *pool) choose(liveMayStart bool, queues *podQueues) (best int, method v1alpha1.Method) {
	methodFor := p.Methods()
	var bestRank rank
	compared, ailing := 0, p.Ailing
	for i, rep := range p.Pending {
		if len(ailing) > 0 && ailing[0] == rep {
			ailing = ailing[1:]
		} else if compared >= shortlist || !liveMayStart {
			if len(ailing) == 0 {
				break
			}
			continue
		}
		node := p.Row(rep.Spec.Machine).Node
		dead := node == nil || (!node.Ready && p.env.Safety.Dead(p.candidate(rep)))
		if (!dead && !liveMayStart) || state.IsRemoval(rep) || p.takenByOther(node) {
			continue
		}
		m := methodFor(rep, node)
		if m == "" {
			continue
		}
		compared++
		r := rankOf(node, m, queues)
		if !dead && p.needsCanary() {
			r.poorCanary = p.poorCanary(node.Name)
		}
		if method == "" || r.compare(bestRank) < 0 {
			best, method, bestRank = i, m, r
		}
	}
	return best, method
}

// A rank orders targets. The lower goes first, and the fields are in the order of their weight.
type rank struct {
	// health is 0 for a NotReady node, 1 for a cordoned one, and 2 for the rest.
	health int
	// deleteFirst is 1 if the target would have to begin without surge.
	deleteFirst int
	// poorCanary is above 0 for a node that has no workloads to test, or a Job that its drain would wait for.
	poorCanary int
	// pull adds up the node's storage.Member.Pull, and counts in reverse.
	pull int64
	// A pod's queue is the pods of its controller on the nodes in flight. longestQueue is the
	// longest that one of this node's pods would join, and allQueues is their sum.
	longestQueue, allQueues int
}

func (r rank) compare(o rank) int {
	return cmp.Or(r.health-o.health, r.deleteFirst-o.deleteFirst, r.poorCanary-o.poorCanary, cmp.Compare(o.pull, r.pull),
		r.longestQueue-o.longestQueue, r.allQueues-o.allQueues)
}

func rankOf(node *snapshot.Node, method v1alpha1.Method, queues *podQueues) (r rank) {
	if method == v1alpha1.DeleteFirst {
		r.deleteFirst = 1
	}
	if node == nil || !node.Ready {
		return r
	}
	if r.health = 1; node.Available() {
		r.health = 2
	}
	for _, system := range queues.snap.Storage().Systems {
		r.pull += system.Members[node.Name].Pull
	}
	for _, queued := range queues.on(node.Name) {
		r.longestQueue, r.allQueues = max(r.longestQueue, *queued), r.allQueues+*queued
	}
	return r
}

// podQueues counts, for each controller, its pods on the nodes in flight. A PodDisruptionBudget lets them
// move only a few at a time, so another node's pods of that controller would queue behind them.
type podQueues struct {
	snap   *snapshot.Snapshot
	counts map[snapshot.Workload]*int
	// byNode caches the counter of each pod of a node, since a node is compared many times.
	byNode map[string][]*int
}

func newPodQueues(snap *snapshot.Snapshot, active []*v1alpha1.NodeReplacement) *podQueues {
	q := &podQueues{snap: snap, counts: map[snapshot.Workload]*int{}, byNode: map[string][]*int{}}
	for _, rep := range active {
		if state.Undoable(rep.Status.Phase) {
			q.add(rep.Spec.Node)
		}
	}
	return q
}

func (q *podQueues) add(node string) {
	for _, count := range q.on(node) {
		*count++
	}
}

// on returns the counter of each pod of the node that a drain moves.
func (q *podQueues) on(node string) []*int {
	counts, known := q.byNode[node]
	if known {
		return counts
	}
	for _, pod := range q.snap.PodsOn(node) {
		if pod.Owner.Kind == "DaemonSet" {
			continue
		}
		if q.counts[pod.Owner] == nil {
			q.counts[pod.Owner] = new(int)
		}
		counts = append(counts, q.counts[pod.Owner])
	}
	q.byNode[node] = counts
	return counts
}
