package mayastor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replank/replank/internal/storage/relocate"
	"github.com/replank/replank/internal/storage/storagetest"
)

// The nodes of an overlap. The first two are replaced, and the last has the target.
const overlapNodes = "abcde"

const emptyMoveLog = `{"nodes":{},"moves":{}}`

type phase uint8

const (
	pending phase = iota
	copying
	// Mayastor has yet to notice that the machine of an unnoticed node is gone.
	unnoticed
	cleaning
	removed
	undoing
	stayed
)

type replicaState uint8

const (
	absent replicaState = iota
	building
	built
)

// An overlap is one volume whose two replicas are both on nodes that leave. Mayastor
// never gives a dead replica up by itself here, since that takes it ten minutes.
type overlap struct {
	Phases   [len(overlapNodes)]phase
	Replicas [len(overlapNodes)]replicaState
	Cordoned [len(overlapNodes)]bool
	Count    int
	// Frontend is the host for which the volume is published, if any.
	Frontend string
	// Crowded means that other volumes take all of node b's rebuilds.
	Crowded bool
	MoveLog string
}

func nodeName(i int) string { return overlapNodes[i : i+1] }

func (o overlap) gone(i int) bool    { return o.Phases[i] == unnoticed || o.faulted(i) }
func (o overlap) faulted(i int) bool { return o.Phases[i] == cleaning || o.Phases[i] == removed }

// serving counts the replicas that the target takes to be healthy, and those that are.
func (o overlap) serving() (believed, truly int) {
	for i, r := range o.Replicas {
		if r == built && !o.faulted(i) {
			believed++
		}
		if r == built && !o.gone(i) {
			truly++
		}
	}
	return believed, truly
}

func (o overlap) volume() *volume {
	v := &volume{}
	v.Spec.UUID, v.Spec.Replicas, v.State.Status, v.State.Replicas = "data", o.Count, online, map[string]replica{}
	if o.Frontend != "" {
		v.Spec.Target = &target{Node: "e", Frontends: []host{{Name: o.Frontend}}}
	}
	for i, state := range o.Replicas {
		r := replica{Node: nodeName(i), State: online, Child: online}
		switch {
		case state == absent:
			continue
		case o.faulted(i):
			r.State, r.Child = "Unknown", "Faulted"
		case state == building:
			r.Child = "Degraded"
		}
		if o.Frontend == "" {
			r.Child = ""
		} else if r.Child != online {
			v.State.Status = "Degraded"
		}
		v.State.Replicas["r-"+r.Node] = r
	}
	return v
}

func (o overlap) cluster() *cluster {
	c := &cluster{
		log:   &relocate.MoveLog[move]{Nodes: map[string]relocate.Mark{}, Moves: map[string]move{}},
		hosts: map[string]relocate.Host{}, nodes: map[string]*node{}, free: map[string]int64{},
	}
	if err := json.Unmarshal([]byte(o.MoveLog), c.log); err != nil {
		panic(err)
	}
	for i := range o.Phases {
		n := &node{ID: nodeName(i)}
		if o.Cordoned[i] {
			n.Spec.Cordon = map[string]cordon{"cordonedstate": {Cordons: []string{cordonLabel}}}
		}
		if c.nodes[n.ID] = n; !o.gone(i) {
			n.State.Status, c.hosts[n.ID], c.free[n.ID] = online, relocate.Host{Ready: true}, 1
		}
	}
	for i := 0; o.Crowded && i < rebuildsPerNode; i++ {
		v := &volume{}
		v.Spec.UUID, v.Spec.Replicas, v.Spec.Target = strconv.Itoa(i), 1, &target{Node: "e"}
		v.State.Replicas = map[string]replica{"r": {Node: "b"}}
		c.volumes = append(c.volumes, v)
	}
	c.volumes = append(c.volumes, o.volume())
	return c
}

// afterCall returns each state that a call can leave. Mayastor drops an unhealthy
// replica if there is one, and otherwise any.
func (o overlap) afterCall(c call) (states []overlap) {
	count, _ := strconv.Atoi(c.path[len(c.path)-1])
	switch {
	case c.path[0] == "nodes":
		o.Cordoned[strings.Index(overlapNodes, c.path[1])] = c.method == http.MethodPut
	case c.path[2] == "target":
		o.Frontend = map[string]string{http.MethodPut: rebuildFrontend}[c.method]
	case count == o.Count+1 && o.volume().State.Status == online:
		for i, r := range o.Replicas {
			if next := o; r == absent && !o.Cordoned[i] && !o.gone(i) && i != len(o.Replicas)-1 {
				next.Count, next.Replicas[i] = count, building
				states = append(states, next)
			}
		}
	case count == o.Count-1:
		believed, _ := o.serving()
		for i, r := range o.Replicas {
			if next := o; r != absent && (believed == o.Count || r == building || o.faulted(i)) {
				next.Count, next.Replicas[i] = count, absent
				states = append(states, next)
			}
		}
	}
	if len(states) == 0 {
		return []overlap{o}
	}
	return states
}

// afterWrite returns what one write can leave. A driver keeps nothing in memory, so a
// lost reply leaves the same as one that arrives.
func (o overlap) afterWrite(name string, c *cluster, calls []call) (events []storagetest.Event[overlap]) {
	moveLog, _ := json.Marshal(c.log)
	o.MoveLog = string(moveLog)
	states := []overlap{o}
	for _, call := range calls {
		var next []overlap
		for _, state := range states {
			events = append(events, storagetest.Event[overlap]{Name: name + ", killed", To: state, Chance: true})
			next = append(next, state.afterCall(call)...)
		}
		states, name = next, name+": "+call.method+" "+strings.Join(call.path, "/")
	}
	for _, state := range states {
		events = append(events, storagetest.Event[overlap]{Name: name, To: state})
	}
	return events
}

// nodeEvents returns what the planner, the cloud or a person can do next for one node.
func (o overlap) nodeEvents(i int) (events []storagetest.Event[overlap]) {
	name, c := nodeName(i), o.cluster()
	enter := func(what string, p phase, chance bool) {
		next := o
		next.Phases[i] = p
		events = append(events, storagetest.Event[overlap]{Name: name + " " + what, To: next, Chance: chance})
	}
	_, marked := c.log.Nodes[name]
	switch p := o.Phases[i]; {
	case p == pending:
		enter("starts", copying, false)
	case p == copying:
		member, spared := c.member(name), 0
		for _, replica := range c.reportVolume(c.volumes[len(c.volumes)-1], nil).Copies {
			if replica.Healthy && replica.Node != name {
				spared++
			}
		}
		if enter("is aborted", undoing, true); member.WorkLeft == 0 && spared >= 2 {
			enter("is deleted", unnoticed, false)
		}
		if !member.Evacuating {
			c.log.Nodes[name] = relocate.Mark{Machine: name}
			events = append(events, o.afterWrite("evacuate "+name, c, c.evacuationCalls(name))...)
		}
	case p == removed || p == stayed:
	case !marked && p == undoing:
		enter("stays", stayed, false)
	case !marked && p == cleaning:
		enter("is done", removed, false)
	case marked:
		c.log.Nodes[name] = relocate.Mark{Machine: name, Staying: p == undoing}
		events = o.afterWrite("finish "+name, c, c.cleanupCalls(name))
	}
	if o.Phases[i] == unnoticed {
		enter("is missed by Mayastor", cleaning, false)
	}
	return events
}

func (o overlap) events() []storagetest.Event[overlap] {
	events := append(o.nodeEvents(0), o.nodeEvents(1)...)
	for i, r := range o.Replicas {
		if next := o; r == building && o.Frontend != "" && !o.gone(i) {
			next.Replicas[i] = built
			events = append(events, storagetest.Event[overlap]{Name: "rebuilt on " + nodeName(i), To: next})
		}
	}
	next := o
	next.Crowded = false
	return append(events, storagetest.Event[overlap]{Name: "b's other volumes go", To: next})
}

func (o overlap) ended() bool {
	return !slices.ContainsFunc(o.Phases[:2], func(p phase) bool { return p != removed && p != stayed })
}

func explore(t *testing.T, start overlap) {
	t.Helper()
	storagetest.Space[overlap]{Start: start, Events: overlap.events, Ended: overlap.ended, Check: func(o overlap) error {
		_, whole := o.serving()
		switch {
		case whole < 2:
			return fmt.Errorf("%d of 2 replicas are left", whole)
		case o.ended() && (o.Count != 2 || whole != 2):
			return fmt.Errorf("the volume is left at %d replicas, %d of them whole", o.Count, whole)
		case o.ended() && (o.Frontend != start.Frontend || slices.Contains(o.Cordoned[:], true) || o.MoveLog != emptyMoveLog):
			return errors.New("a target, a cordon or the moveLog is left")
		}
		return nil
	}}.Explore(t)
}

func TestOverlappingMovesComposeInEveryOrder(t *testing.T) {
	for name, user := range map[string]string{"attached": "e", "detached": ""} {
		t.Run(name, func(t *testing.T) {
			explore(t, overlap{Replicas: [...]replicaState{built, built, 4: absent}, Count: 2, Frontend: user, Crowded: true, MoveLog: emptyMoveLog})
		})
	}
}

// In these move logs the move does not name b, although b is leaving too.
func TestMovesThatTheFirstReleaseRecordedFinish(t *testing.T) {
	for name, start := range map[string]overlap{
		"the dead replica fills the count": {Replicas: [...]replicaState{built, built, built, 4: absent}, Count: 3},
		"the count was raised for both":    {Replicas: [...]replicaState{built, built, built, built, absent}, Count: 4},
	} {
		t.Run(name, func(t *testing.T) {
			start.Phases[0], start.Phases[1], start.Cordoned[0], start.Cordoned[1] = cleaning, copying, true, true
			start.Frontend, start.Crowded = "e", true
			start.MoveLog = `{"nodes":{"a":{"machine":"a"},"b":{"machine":"b"}},"moves":{"data":{"want":2,"nodes":["a"],"whole":["r-a","r-b","r-c"]}}}`
			explore(t, start)
		})
	}
}
