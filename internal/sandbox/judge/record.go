package judge

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// record is the starting state, and what has been seen since.
type record struct {
	firstEvent int             // the record's start in the fleet's history
	machines   []fleet.Machine // those there at the start
	marks      map[types.UID][]string
	cordoned   map[types.UID]bool // nodes that somebody had cordoned at the start
	requests   map[string]int

	budgets, drained, detached tally
	// outages has one entry for each time that the roller took a node out of service.
	outages []level

	disrupted map[workload]*disruption
	// drainBegan is when a machine lost its first Ready pod. Both are by serial.
	drainBegan, deletedAt map[int]time.Time
	// emptied counts the deleted machines that had had pods, and instances the
	// departures of database instances.
	emptied, instances int
	stranded           []stranding
	jobPods, primaries []departure

	struckPods  []casualty[*corev1.Pod]
	struckNodes []casualty[string] // by pool

	evicted, movedTwice int
	owed                map[types.UID]int // evicted pods not yet replaced, by controller
	replacements        map[types.UID]bool
}

// level is a pool's surge or unavailability just after an action.
type level struct {
	pool, cause string
	value       int
}

// casualty is something that a fault took down.
type casualty[T any] struct {
	what T
	at   time.Time
}

// unnoticed counts the matching casualties that are too recent to hold against the roller.
func unnoticed[T any](casualties []casualty[T], match func(T) bool) int {
	n := 0
	for _, c := range casualties {
		if time.Since(c.at) < reaction && match(c.what) {
			n++
		}
	}
	return n
}

// tally is a check in progress.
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
	}
	for uid, node := range j.nodes {
		r.marks[uid] = j.foreignMarks(node)
		r.cordoned[uid] = node.Spec.Unschedulable
	}
	return r
}

// poolOf returns the pool whose limits a machine counts against. A pool that
// was made during the record is taken for the successor of the oldest, as in a
// migration, and the two are judged as one.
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
