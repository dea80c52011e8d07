package guard

import corev1 "k8s.io/api/core/v1"

// A sighting is what the last pass saw of a node that held replicas.
type sighting struct {
	node *corev1.Node
	// cleared means that the node may stop, and removable that it may lose its disks. Each stays set through the
	// drain for which it was, since storage looks worse once the node is down.
	cleared, removable bool
}

// reportBypasses raises an Event and counts it, for each node with replicas that has been removed, or drained
// and rebooted, without storage's word. Nothing can stop a plain deletion, or a drainer that goes ahead.
func (l *leader) reportBypasses(standings []Standing, c *census) {
	now, nodes := map[string]sighting{}, map[string]*corev1.Node{}
	for _, s := range standings {
		node, last := s.Node, l.seen[s.Node.Name]
		if nodes[node.Name] = node; !c.holders.Has(node.Name) && (last.node == nil || !c.moving || s.Cleared) {
			continue
		}
		seen := sighting{node: node, cleared: l.memory.cleared(node, false) || l.memory.maintained(node.Name), removable: s.Cleared}
		if last.node != nil && last.node.UID == node.UID && beingDrained(node) {
			seen.cleared, seen.removable = seen.cleared || last.cleared, seen.removable || last.removable
		}
		now[node.Name] = seen
	}
	for name, last := range l.seen {
		switch node := nodes[name]; {
		case (node == nil || node.UID != last.node.UID) && !last.removable && !l.memory.letGo(last.node):
			l.bypassed(last.node, "removed", "was removed while it held replicas")
		case node != nil && node.Status.NodeInfo.BootID != last.node.Status.NodeInfo.BootID && beingDrained(last.node) && !last.cleared && !now[name].cleared:
			l.bypassed(node, "rebooted", "was rebooted before storage had let it stop")
		}
	}
	l.seen = now
}

func (l *leader) bypassed(node *corev1.Node, how, what string) {
	l.metrics.bypassed.WithLabelValues(how).Inc()
	l.log.Info("A node went past the guard", "node", node.Name, "how", how)
	l.recorder.Eventf(node, nil, corev1.EventTypeWarning, string(reasonBypassed), "Guard", "node %s %s. Check that storage is whole.", node.Name, what)
}
