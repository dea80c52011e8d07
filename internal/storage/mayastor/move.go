package mayastor

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/replank/replank/internal/storage/relocate"
)

const (
	// rebuildFrontend is the host to which a detached volume is published so that it can rebuild. No
	// Node can have this name, so no pod can start to use a target that the driver will delete.
	rebuildFrontend = "replank_rebuild"
	// rebuildsPerNode limits how many volumes are rebuilt at once for one node.
	rebuildsPerNode = 4
)

// A move is the move log's entry for a volume that has a replica on a leaving node.
type move struct {
	// Want is the volume's replica count before the move.
	Want int `json:"want"`
	// Nodes are the marked nodes that the move serves. They include every leaving node with a replica,
	// so the move stays open until the count is back at Want.
	Nodes []string `json:"nodes"`
	// Healthy holds the replicas that a target last reported as healthy. It is nil until a target has.
	Healthy []string `json:"whole"`
}

// A moveStatus compares a volume's replicas with what the leaving nodes need.
type moveStatus struct {
	// staying and leaving count the healthy replicas on nodes that stay and on nodes that leave.
	staying, leaving int
	// broken means that a leaving node has a replica that is not healthy, and lost
	// that the node is offline as well.
	broken, lost bool
	// count is the replica count that the volume should have at this point of the move.
	count int
	// settled means that nothing remains to do until a machine is deleted, or its evacuation is undone.
	settled bool
}

func (c *cluster) moveStatus(v *volume, m move) (s moveStatus) {
	healthy := c.healthyReplicas(v)
	for id, r := range v.State.Replicas {
		switch inSync, leaving := slices.Contains(healthy, id), c.log.Leaving(r.Node); {
		case inSync && leaving:
			s.leaving++
		case inSync:
			s.staying++
		case leaving:
			s.broken, s.lost = true, s.lost || !c.online(r.Node)
		}
	}
	s.count = m.Want + s.leaving
	// Once none of the move's nodes is leaving, the driver no longer waits for the volume to be healthy.
	released := !slices.ContainsFunc(m.Nodes, c.log.Leaving)
	s.settled = v.Spec.Replicas == s.count && (released || (m.Healthy != nil && s.staying >= m.Want && !s.broken))
	return s
}

// advance updates the move log for a marked node, and returns the calls to make once the log is saved.
func (c *cluster) advance(name string) (calls []call) {
	maps.DeleteFunc(c.log.Moves, func(id string, _ move) bool {
		return !slices.ContainsFunc(c.volumes, func(v *volume) bool { return v.Spec.UUID == id })
	})
	c.joinMoves()
	if c.log.Leaving(name) {
		c.beginMoves(name)
	}
	for _, v := range c.volumes {
		if slices.Contains(c.log.Moves[v.Spec.UUID].Nodes, name) && !c.changed[v.Spec.UUID] {
			calls = append(calls, c.advanceVolume(v, name)...)
		}
	}
	return calls
}

// joinMoves adds each leaving node to the open moves of its volumes. rebuildsPerNode does not limit
// this, because a move's replica count already includes every leaving node.
func (c *cluster) joinMoves() {
	for _, v := range c.volumes {
		m, moving := c.log.Moves[v.Spec.UUID]
		if !moving {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(c.log.Nodes)) {
			if c.log.Leaving(name) && v.on(name) && !slices.Contains(m.Nodes, name) {
				m.Nodes = append(slices.Clone(m.Nodes), name)
			}
		}
		c.log.Moves[v.Spec.UUID] = m
	}
}

// beginMoves opens moves for a leaving node's remaining volumes, up to rebuildsPerNode at a time.
func (c *cluster) beginMoves(name string) {
	busy := 0
	for _, v := range c.volumes {
		if m := c.log.Moves[v.Spec.UUID]; slices.Contains(m.Nodes, name) && !c.moveStatus(v, m).settled {
			busy++
		}
	}
	for _, v := range c.volumes {
		if _, moving := c.log.Moves[v.Spec.UUID]; !moving && v.on(name) && busy < rebuildsPerNode {
			c.log.Moves[v.Spec.UUID] = move{Want: v.Spec.Replicas, Nodes: []string{name}}
			busy++
		}
	}
}

// advanceVolume updates a volume's move, and returns the call that it is ready for, if any.
func (c *cluster) advanceVolume(v *volume, name string) []call {
	id := v.Spec.UUID
	m := c.log.Moves[id]
	if healthy := c.healthyReplicas(v); v.Spec.Target != nil && len(healthy) > 0 {
		m.Healthy = healthy
		c.log.Moves[id] = m
	}
	s, wanted := c.moveStatus(v, m), c.attached[c.claims[id].Volume]
	target := []string{"volumes", id, "target"}
	scale := func(by int) []call {
		// Mayastor drops a replica whose machine is gone, then fails because it cannot destroy it, and keeps the count.
		// It would rebuild that replica until the next call.
		return []call{{method: http.MethodPut, path: []string{"volumes", id, "replica_count", strconv.Itoa(v.Spec.Replicas + by)}, twice: by < 0}}
	}
	// Release the rebuild target while no node has room for a replica. That wait may outlast the roll,
	// and no pod can attach the volume while the target exists.
	noRoom := v.Spec.Replicas < s.count && s.staying+s.leaving >= v.Spec.Replicas && !c.hasRoom(v)
	switch {
	case v.hasRebuildTarget() && !c.online(v.Spec.Target.Node):
		// No pod writes through a rebuild target, so deleting it by force is safe.
		return []call{{method: http.MethodDelete, path: target, query: url.Values{"force": {"true"}}}}
	case v.hasRebuildTarget() && (s.settled || noRoom || wanted):
		return []call{{method: http.MethodDelete, path: target}}
	case s.settled || noRoom:
	case v.Spec.Target == nil && !wanted:
		return []call{{method: http.MethodPut, path: target, body: `{"protocol":"nvmf","publish_context":{},"frontend_node":"` + rebuildFrontend + `"}`}}
	case v.Spec.Target == nil:
		// A pod is attaching the volume, which will create a target.
	case v.Spec.Replicas < s.count && v.State.Status == online && c.hasRoom(v):
		return scale(+1)
	case s.mayScaleDown(v, m):
		return scale(-1)
	}
	// Take a node out of the move once it has no replica to move off. It need not wait for the
	// move to settle if another node remains in it, and the volume has no rebuild target.
	if (!v.on(name) || !c.log.Leaving(name)) && (s.settled || (len(m.Nodes) > 1 && !v.hasRebuildTarget())) {
		m.Nodes = slices.DeleteFunc(slices.Clone(m.Nodes), func(other string) bool { return other == name })
		if c.log.Moves[id] = m; len(m.Nodes) == 0 {
			delete(c.log.Moves, id)
		}
	}
	return nil
}

// mayScaleDown reports whether a volume has a surplus replica, and Mayastor would remove one that is not
// needed. A replica on an offline leaving node is surplus even if the count is right: it occupies the
// place of one that another leaving node needs, and Mayastor refuses to raise the count while it exists.
func (s moveStatus) mayScaleDown(v *volume, m move) bool {
	surplus := v.Spec.Replicas > s.count || (s.lost && v.Spec.Replicas > m.Want)
	// Mayastor may remove a healthy replica until the volume's target has noticed that a machine is gone.
	return surplus && s.staying+s.leaving >= m.Want && (s.staying > m.Want || v.onlineChildren() < v.Spec.Replicas)
}

// hasRoom reports whether some node could take another replica. It does not check sizes or topology:
// Mayastor does, and its error says more.
func (c *cluster) hasRoom(v *volume) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.nodes)), func(name string) bool { return c.accepts(name) && !v.on(name) })
}

// idle reports whether Evacuate has nothing to do for a node. It works on a copy of the move log.
func (c *cluster) idle(name string) bool {
	trial := *c
	trial.log = &relocate.MoveLog[move]{Nodes: c.log.Nodes, Moves: maps.Clone(c.log.Moves)}
	return len(trial.evacuationCalls(name)) == 0 && maps.EqualFunc(trial.log.Moves, c.log.Moves, func(a, b move) bool {
		return slices.Equal(a.Nodes, b.Nodes) && slices.Equal(a.Healthy, b.Healthy)
	})
}

// workLeft measures the remaining work of evacuating a node. Each volume counts as up to 100, and each
// target on the node as 1. bytesLeft takes each volume to be full, as it is unless it is thin.
func (c *cluster) workLeft(name string) (workLeft, bytesLeft int64) {
	if c.online(name) {
		workLeft = c.targetsOn(name)
	}
	for _, v := range c.volumes {
		m := c.log.Moves[v.Spec.UUID]
		moving := slices.Contains(m.Nodes, name)
		// The move is not done until the logged healthy replicas are current, because the log is the
		// only evidence of health once the volume is detached.
		done := moving && c.moveStatus(v, m).settled && !v.hasRebuildTarget() && (v.Spec.Target == nil || slices.Equal(m.Healthy, c.healthyReplicas(v)))
		if done || (!moving && !v.on(name)) {
			continue
		}
		var progress int64
		for _, r := range v.State.Replicas {
			progress = max(progress, min(r.Progress, 99))
		}
		workLeft, bytesLeft = workLeft+100-progress, bytesLeft+v.Spec.Size*(100-progress)/100
	}
	return workLeft, bytesLeft
}
