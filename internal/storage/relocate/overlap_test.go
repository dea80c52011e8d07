package relocate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/internal/storage/storagetest"
)

// The sites of an overlap, each on a node of its name. The first two are replaced.
const overlapSites = "abcde"

type phase uint8

const (
	pending phase = iota
	copying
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

// An overlap is one volume with replicas on two nodes that leave, of which one may die.
type overlap struct {
	// Portworx builds nothing while a replica is offline, and takes no other change
	// while it builds. cStor does both, but needs a majority of the replicas.
	Portworx bool
	Want     int
	Phases   [2]phase
	Dead     [len(overlapSites)]bool
	Replicas [len(overlapSites)]replicaState
	MoveLog  string
}

func siteName(i int) string { return overlapSites[i : i+1] }

func (o overlap) countReplicas() (known, serving int) {
	for i, r := range o.Replicas {
		if r == built {
			if known++; !o.Dead[i] {
				serving++
			}
		}
	}
	return known, serving
}

func (o overlap) layout() *Layout {
	l := &Layout{Log: &MoveLog[Move]{Nodes: map[string]Mark{}, Moves: map[string]Move{}}, Sites: map[string]Site{}, MaxReplicas: 5}
	if err := json.Unmarshal([]byte(o.MoveLog), l.Log); err != nil {
		panic(err)
	}
	known, _ := o.countReplicas()
	v := Volume{ID: "data", Quorum: known/2 + 1}
	if o.Portworx {
		l.MaxReplicas, l.RebuildsStall, v.Quorum = 3, true, (known+1)/2
	}
	for i, r := range o.Replicas {
		name := siteName(i)
		l.Sites[name] = Site{ID: name, Node: name, Host: Host{Domain: name, Ready: !o.Dead[i]}, Up: !o.Dead[i], Writable: true}
		if r != absent {
			v.Replicas = append(v.Replicas, Replica{Site: name, Healthy: r == built && !o.Dead[i]})
		}
	}
	l.Volumes = []Volume{v}
	return l
}

// afterWrite returns what one write can leave. A driver keeps nothing in memory, so a
// lost reply leaves the same as one that arrives.
func (o overlap) afterWrite(name string, l *Layout, steps []Step) []storagetest.Event[overlap] {
	moveLog, _ := json.Marshal(l.Log)
	o.MoveLog = string(moveLog)
	killed := storagetest.Event[overlap]{Name: name + ", killed", To: o, Chance: true}
	for _, step := range steps {
		at := strings.Index(overlapSites, step.Site)
		switch {
		case o.Portworx && slices.Contains(o.Replicas[:], building) && o.Replicas[at] != building:
			name += ": refused"
		case step.Remove:
			name, o.Replicas[at] = name+": remove "+step.Site, absent
		case len(step.Volume.Replicas) < l.MaxReplicas:
			name, o.Replicas[at] = name+": add "+step.Site, building
		}
	}
	return []storagetest.Event[overlap]{killed, {Name: name, To: o}}
}

// nodeEvents returns what the planner, a fault or a person can do next for one node.
func (o overlap) nodeEvents(i int) (events []storagetest.Event[overlap]) {
	name, l := siteName(i), o.layout()
	enter := func(what string, p phase, dead, chance bool) {
		next := o
		next.Phases[i], next.Dead[i] = p, dead
		events = append(events, storagetest.Event[overlap]{Name: name + " " + what, To: next, Chance: chance})
	}
	switch o.Phases[i] {
	case pending:
		enter("starts", copying, false, false)
	case copying:
		if !o.Dead[i] {
			enter("is aborted", undoing, false, true)
		}
		if !slices.Contains(o.Dead[:], true) {
			enter("dies", copying, true, true)
		}
		if _, serving := o.countReplicas(); l.Emptied(name) && serving >= o.Want {
			enter("is deleted", removed, o.Dead[i], false)
		}
		if !l.Log.Leaving(name) || !l.Idle(name) {
			l.Log.Nodes[name] = Mark{Machine: name}
			events = append(events, o.afterWrite("evacuate "+name, l, l.Advance(name))...)
		}
	case undoing:
		if _, marked := l.Log.Nodes[name]; !marked {
			enter("stays", stayed, false, false)
			break
		}
		l.Log.Nodes[name] = Mark{Machine: name, Staying: true}
		steps := l.Advance(name)
		if len(l.MovesOf(name)) == 0 {
			delete(l.Log.Nodes, name)
		}
		events = o.afterWrite("restore "+name, l, steps)
	case removed, stayed:
	}
	return events
}

func (o overlap) events() []storagetest.Event[overlap] {
	events := append(o.nodeEvents(0), o.nodeEvents(1)...)
	known, serving := o.countReplicas()
	builds := serving == known || (!o.Portworx && serving > known/2)
	for i, r := range o.Replicas {
		if next := o; r == building && builds && !o.Dead[i] {
			next.Replicas[i] = built
			events = append(events, storagetest.Event[overlap]{Name: "rebuilt on " + siteName(i), To: next})
		}
	}
	return events
}

func (o overlap) ended() bool {
	return !slices.ContainsFunc(o.Phases[:], func(p phase) bool { return p != removed && p != stayed })
}

func (o overlap) check() error {
	known, serving := o.countReplicas()
	least := o.Want
	if slices.Contains(o.Dead[:], true) && !o.ended() {
		least--
	}
	switch {
	case serving < least:
		return fmt.Errorf("%d of %d replicas are left", serving, o.Want)
	case o.ended() && (known != o.Want || slices.Contains(o.Replicas[:], building) || len(o.layout().Log.Moves) > 0):
		return fmt.Errorf("the volume is left at %d replicas, or with a move", known)
	}
	return nil
}

func TestOverlappingMovesComposeInEveryOrder(t *testing.T) {
	for name, start := range map[string]overlap{
		"cStor":    {Want: 3, Replicas: [...]replicaState{built, built, built, 4: absent}, MoveLog: "{}"},
		"Portworx": {Want: 2, Replicas: [...]replicaState{built, built, 4: absent}, MoveLog: "{}", Portworx: true},
	} {
		t.Run(name, storagetest.Space[overlap]{Start: start, Events: overlap.events, Ended: overlap.ended, Check: overlap.check}.Explore)
	}
}
