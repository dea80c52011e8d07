package relocate

import (
	"cmp"
	"slices"
)

// A Layout is the placement of replicas in a system that lets replank choose where a replica is added
// and which one is removed. Its methods change only the move log, and only in memory.
type Layout struct {
	Log     *MoveLog[Move]
	Sites   map[string]Site
	Volumes []Volume
	// MaxReplicas is the highest replica count that the system allows.
	MaxReplicas int
	// RebuildsStall means that the system makes no progress on a new replica while another one is
	// offline, and removes no replica during a rebuild.
	RebuildsStall bool
}

// A Site holds at most one replica of a volume: it is a cStor pool, or a Portworx node.
type Site struct {
	ID string
	// Node is the name of the site's node. Host is zero if that Node is gone.
	Node string
	Host Host
	// A replica moves only to a site with the same Group.
	Group string
	// Up means that the site is in service, and Writable that it takes new replicas.
	Up, Writable bool
	Free         int64
}

// dead requires both the system and Kubernetes to say so, so that a daemon's restart costs no replica.
func (s Site) dead() bool { return !s.Up && !s.Host.Ready }

// A Volume is one set of replicas.
type Volume struct {
	ID       string
	Size     int64
	Replicas []Replica
	// Quorum is how many healthy replicas the system needs to change the set.
	Quorum int
	// Busy means that the system currently rejects changes to the volume's replicas.
	Busy bool
}

// A Replica is a copy of a volume. It is not Healthy while it is damaged or being rebuilt.
type Replica struct {
	Site    string
	Healthy bool
}

// A Move takes one replica of a volume from one site to another.
type Move struct {
	// Node is the node that is being evacuated.
	Node string `json:"node"`
	From string `json:"from"`
	To   string `json:"to"`
	// Want is the volume's replica count before the move, to which the move returns it.
	Want int `json:"want"`
}

// On reports whether the volume has a replica on a site.
func (v Volume) On(site string) bool {
	return slices.ContainsFunc(v.Replicas, func(r Replica) bool { return r.Site == site })
}

// rebuildingOn reports whether the volume has a replica on a site that is not healthy yet.
func (v Volume) rebuildingOn(site string) bool {
	return slices.Contains(v.Replicas, Replica{Site: site})
}

func (v Volume) healthyWithout(site string) int {
	n := 0
	for _, r := range v.Replicas {
		if r.Healthy && r.Site != site {
			n++
		}
	}
	return n
}

// Marks implements State.
func (l *Layout) Marks() map[string]Mark { return l.Log.Nodes }

// Accepts reports whether a site may be given replicas.
func (l *Layout) Accepts(s Site) bool {
	return s.Up && s.Writable && s.Host.Ready && !s.Host.Cordoned && !l.Log.Leaving(s.Node)
}

// OnePerDomain reports whether each of a volume's replicas is in a different failure domain, not
// counting one that a move is adding. If so, a move preserves that.
func (l *Layout) OnePerDomain(v Volume) bool {
	seen := map[string]bool{}
	for _, r := range v.Replicas {
		if domain := l.Sites[r.Site].Host.Domain; domain != "" && r.Site != l.Log.Moves[v.ID].To {
			if seen[domain] {
				return false
			}
			seen[domain] = true
		}
	}
	return true
}

// destination picks the site for a replica that leaves from, or returns "" if none fits. It prefers the
// newest node, which the roll will not have to evacuate again.
func (l *Layout) destination(v Volume, from string) string {
	var fit []Site
	spread := l.OnePerDomain(v)
	for _, s := range l.Sites {
		colocated := slices.ContainsFunc(v.Replicas, func(r Replica) bool {
			other := l.Sites[r.Site]
			return other.Node == s.Node || (spread && r.Site != from && other.Host.Domain == s.Host.Domain)
		})
		if l.Accepts(s) && !colocated && s.ID != from && s.Group == l.Sites[from].Group && s.Free-l.reservedBytes(s.ID) >= v.Size {
			fit = append(fit, s)
		}
	}
	if len(fit) == 0 {
		return ""
	}
	return slices.MinFunc(fit, func(a, b Site) int {
		return cmp.Or(b.Host.Created.Compare(a.Host.Created), cmp.Compare(b.Free, a.Free), cmp.Compare(a.ID, b.ID))
	}).ID
}

// reservedBytes returns the space that the open moves will take on a site.
func (l *Layout) reservedBytes(site string) (size int64) {
	for id, move := range l.Log.Moves {
		if move.To == site {
			v, _ := l.volume(id)
			size += v.Size
		}
	}
	return size
}

func (l *Layout) volume(id string) (Volume, bool) {
	if at := slices.IndexFunc(l.Volumes, func(v Volume) bool { return v.ID == id }); at >= 0 {
		return l.Volumes[at], true
	}
	return Volume{}, false
}

// siteOn returns the site on a node that holds a replica of the volume, or "".
func (l *Layout) siteOn(v Volume, node string) string {
	for _, r := range v.Replicas {
		if l.Sites[r.Site].Node == node {
			return r.Site
		}
	}
	return ""
}

// WorkLeft measures the remaining work of evacuating a node: in steps, and in the bytes of the replicas that have yet
// to be built elsewhere.
func (l *Layout) WorkLeft(node string) (steps, bytes int64) {
	for _, v := range l.Volumes {
		left := l.stepsLeft(v, node)
		if steps += left; left > 1 {
			bytes += v.Size
		}
	}
	return steps, bytes
}

// Emptied reports whether a node has no replica, and no move that is open.
func (l *Layout) Emptied(node string) bool {
	steps, _ := l.WorkLeft(node)
	return steps == 0 && len(l.MovesOf(node)) == 0
}

// stepsLeft is two for a replica on the node, and one once its volume has enough healthy replicas without it.
func (l *Layout) stepsLeft(v Volume, node string) int64 {
	switch move := l.Log.Moves[v.ID]; {
	case move.Node == node && v.healthyWithout(move.From) >= move.Want:
		return 1
	case move.Node == node || l.siteOn(v, node) != "":
		return 2
	}
	return 0
}

// AtMaxReplicas reports whether a volume's replica on a live node cannot be moved, because the system
// would not allow the extra replica that a move needs.
func (l *Layout) AtMaxReplicas(v Volume, node string) bool {
	want := cmp.Or(l.Log.Moves[v.ID].Want, len(v.Replicas))
	site := l.siteOn(v, node)
	return site != "" && want >= l.MaxReplicas && !l.Sites[site].dead()
}
