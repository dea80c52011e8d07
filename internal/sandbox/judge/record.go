package judge

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// record is the starting state, and what has been seen since.
type record struct {
	firstEvent int             // the record's start in the fleet's history
	machines   []fleet.Machine // those there at the start
	marks      map[types.UID][]string
	cordoned   map[types.UID]bool // nodes that somebody had cordoned at the start
	hostPods   map[types.UID]bool // pods that acted on their machine, and were there at the start
	requests   map[string]int

	budgets, drained, detached   tally
	drainedReboots, rebootedOnce tally
	reboots                      []verdict.Reboot
	// outages has one entry for each time that the roller took a node out of service.
	outages []measurement

	disrupted map[workload]*disruption
	// drainBegan is when a machine lost its first Ready pod. Both maps are keyed by the machine's
	// serial.
	drainBegan, deletedAt map[int]time.Time
	// emptied counts the deleted machines that had run pods. instances counts removed database
	// instances.
	emptied, instances int
	stranded           []stranding
	jobPods, primaries []departure

	faultedPods  []faultLoss[*corev1.Pod]
	faultedNodes []faultLoss[string] // by pool

	evicted, movedTwice int
	owed                map[types.UID]int // evicted pods not yet replaced, by controller
	replacements        map[types.UID]bool
}

// measurement is a pool's surge or unavailability just after an action.
type measurement struct {
	pool, cause string
	value       int
}

// faultLoss is something that a fault took down.
type faultLoss[T any] struct {
	what T
	at   time.Time
}

// countRecent counts the matching losses that are too recent for the roller to have noticed.
func countRecent[T any](losses []faultLoss[T], match func(T) bool) int {
	n := 0
	for _, c := range losses {
		if time.Since(c.at) < reactionTime && match(c.what) {
			n++
		}
	}
	return n
}

// A tally collects the results of one check.
type tally struct {
	count      int
	violations []string
}

func (t *tally) violate(format string, args ...any) {
	t.violations = append(t.violations, fmt.Sprintf(format, args...))
}

func (t tally) check(g verdict.Guarantee, name, what string) verdict.Check {
	return verdict.Check{Guarantee: g, Name: name, What: what, Count: t.count, Violations: slices.Clone(t.violations)}
}

func (j *Judge) newRecord() *record {
	r := &record{
		firstEvent:   len(j.Fleet.History()),
		machines:     slices.DeleteFunc(j.Fleet.Machines(), fleet.Machine.Leaving),
		marks:        map[types.UID][]string{},
		requests:     j.Wire.Requests(),
		owed:         map[types.UID]int{},
		replacements: map[types.UID]bool{},
		disrupted:    map[workload]*disruption{},
		drainBegan:   map[int]time.Time{},
		deletedAt:    map[int]time.Time{},
		cordoned:     map[types.UID]bool{},
		hostPods:     map[types.UID]bool{},
	}
	for uid, pod := range j.pods {
		if kubelet.ActsOnHost(pod) {
			r.hostPods[uid] = true
		}
	}
	for uid, node := range j.nodes {
		r.marks[uid] = j.foreignMarks(node)
		r.cordoned[uid] = node.Spec.Unschedulable
	}
	return r
}

// poolOf returns the pool whose limits a machine counts against. A pool that was created during the
// record is assumed to replace the oldest pool, as in a migration, and the two are counted as one.
func (r *record) poolOf(m fleet.Machine) string {
	if len(r.machines) == 0 || slices.ContainsFunc(r.machines, func(o fleet.Machine) bool { return o.Pool == m.Pool }) {
		return m.Pool
	}
	return r.machines[0].Pool
}

func (r *record) startingSize(pool string) int {
	n := 0
	for _, m := range r.machines {
		if m.Pool == pool {
			n++
		}
	}
	return n
}
