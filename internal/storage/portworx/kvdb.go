package portworx

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// Portworx runs as a host service, so a drain does not stop a KVDB member, and Portworx replaces only a
// member that has stopped. With local drives, the driver therefore stops Portworx on the drained node.
// The machine, which has the member's data, is kept until a new member has joined.

const (
	// serviceLabel on a Node tells the Portworx pod there to stop or start the host service.
	serviceLabel = "px/service"
	// stoppedAnnotation shows that replank set serviceLabel, and holds the label's earlier value.
	stoppedAnnotation = "replank.dev/px-service"
	metadataLabel     = "px/metadata-node"
)

func (c *cluster) kvdbQuorum(stopping []string) storage.Volume {
	want := max(c.kvdbSize, len(c.kvdb))
	q := storage.Volume{
		Name: "the internal KVDB", Want: want, Quorum: want/2 + 1,
		Hosts: c.kvdbHosts(), Class: "a Portworx storage node that the label " + metadataLabel + " allows",
	}
	for _, id := range slices.Sorted(maps.Keys(c.kvdb)) {
		name := c.Sites[id].Node
		member := storage.Copy{Node: name, Healthy: *c.kvdb[id].IsHealthy && c.hosts[name].Ready, Fate: storage.Kept}
		if c.mustMoveKVDB(id) {
			member.Fate = storage.Rebuilt
		}
		q.Copies = append(q.Copies, member)
	}
	// A member that dropped out while its node is only stopped joins again when the node is back.
	returning := slices.ContainsFunc(stopping, func(name string) bool {
		n := c.nodesByName[name]
		return n != nil && !c.up(n.ID) && c.Log.Nodes[name].Staying
	})
	if len(q.Copies) < want && !returning {
		q.Stuck = "A member has dropped out. Portworx replaces it only on a storage node that the label " + metadataLabel + " allows: see `pxctl service kvdb members`."
	}
	// Attribute a missing member to a dead storage node, if there is one. Replacing that node takes
	// nothing from the KVDB, and may be the only way to get the member back.
	for _, id := range slices.Sorted(maps.Keys(c.Sites)) {
		_, member := c.kvdb[id]
		if site := c.Sites[id]; len(q.Copies) < want && !member && c.hasStorage.Has(id) && !site.Host.Ready {
			q.Copies = append(q.Copies, storage.Copy{Node: site.Node, Fate: storage.Kept})
		}
	}
	return q
}

// mustMoveKVDB reports whether a node has a KVDB member that must be replaced before its machine is
// deleted. A member on cloud drives returns with the drives, and a member on a dead node is already
// lost.
func (c *cluster) mustMoveKVDB(id string) bool {
	_, member := c.kvdb[id]
	return member && c.drives == localDrives && c.Sites[id].Host.Ready && c.replacementBlocker(c.nodes[id]) == nil
}

// kvdbHosts returns the nodes on which Portworx may start a member.
func (c *cluster) kvdbHosts() []string {
	wanted := ""
	for _, host := range c.hosts {
		if host.Labels[metadataLabel] == "true" {
			wanted = "true"
		}
	}
	hosts := []string{}
	for _, name := range slices.Sorted(maps.Keys(c.nodesByName)) {
		if id := c.nodesByName[name].ID; c.hasStorage.Has(id) && c.up(id) && c.hosts[name].Labels[metadataLabel] == wanted {
			hosts = append(hosts, name)
		}
	}
	return hosts
}

// stopService stops Portworx on a drained node.
func (c *cluster) stopService(ctx context.Context, name string) error {
	host := c.hosts[name]
	earlier, stoppedByUs := host.Annotations[stoppedAnnotation]
	if stoppedByUs && host.Labels[serviceLabel] == "stop" {
		return nil
	} else if !stoppedByUs {
		earlier = host.Labels[serviceLabel]
	}
	return c.labelService(ctx, name, new("stop"), &earlier)
}

// restartService takes the next step in undoing stopService, and reports whether it was already undone.
// It first sets the label to start, because removing the label would not start the service.
func (c *cluster) restartService(ctx context.Context, name, id string) (done bool, err error) {
	host := c.hosts[name]
	earlier, stoppedByUs := host.Annotations[stoppedAnnotation]
	switch {
	case !stoppedByUs:
		return true, nil
	case host.Labels[serviceLabel] == "stop":
		return false, c.labelService(ctx, name, new("start"), &earlier)
	case host.Ready && (!c.up(id) || !c.podReady[name]):
		return false, nil
	case earlier == "":
		return false, c.labelService(ctx, name, nil, nil)
	}
	return false, c.labelService(ctx, name, &earlier, nil)
}

// labelService writes serviceLabel and stoppedAnnotation in one patch. A nil value removes the key.
func (c *cluster) labelService(ctx context.Context, name string, label, annotation *string) error {
	return c.api.Patch(ctx, kubeapi.CoreKind("Node"), client.ObjectKey{Name: name}, map[string]any{"metadata": map[string]any{
		"labels": map[string]*string{serviceLabel: label}, "annotations": map[string]*string{stoppedAnnotation: annotation},
	}})
}
