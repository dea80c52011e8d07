package ceph

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

const monitorNeeds = "a Ready, schedulable node that has no monitor and fits its placement"

// A monitor is a Ceph monitor that is in the monitor map, or that Rook is starting.
type monitor struct {
	daemon
	name             string
	listed, inQuorum bool
	// diskAffinity selects the nodes to which a portable monitor's disk can attach. It may be nil.
	diskAffinity *corev1.NodeSelector
}

func (c *cluster) joinMonitors(ctx context.Context) error {
	mons := map[string]monitor{}
	for name, d := range c.daemons(monApp, monIDLabel) {
		mons[name] = monitor{daemon: d, name: name}
	}
	for _, entry := range c.maps.MonMap.Mons {
		m := mons[entry.Name]
		m.name, m.listed, m.inQuorum = entry.Name, true, slices.Contains(c.maps.Quorum, entry.Rank)
		mons[entry.Name] = m
	}
	for _, name := range slices.Sorted(maps.Keys(mons)) {
		m := mons[name]
		m.node = cmp.Or(m.node, c.selectedNode(m.nodeSelector()), m.nodeSelector()[corev1.LabelHostname])
		if claims := m.pvcs(); len(claims) > 0 && len(m.nodeSelector()) == 0 {
			if err := c.inspectDisk(ctx, &m, claims[0]); err != nil {
				return fmt.Errorf("find the disk of monitor %s: %w", name, err)
			}
		}
		c.mons = append(c.mons, m)
	}
	return nil
}

// inspectDisk finds out from a monitor's PersistentVolume whether the monitor is portable. Rook has no
// label for that, and also puts monitors on local volumes.
func (c *cluster) inspectDisk(ctx context.Context, m *monitor, name string) error {
	claim, err := kubeapi.Get[corev1.PersistentVolumeClaim](ctx, c.api, kubeapi.CoreKind("PersistentVolumeClaim"), client.ObjectKey{Namespace: c.object.Namespace, Name: name})
	if err != nil || claim.Spec.VolumeName == "" {
		return client.IgnoreNotFound(err)
	}
	pv, err := kubeapi.Get[corev1.PersistentVolume](ctx, c.api, kubeapi.CoreKind("PersistentVolume"), client.ObjectKey{Name: claim.Spec.VolumeName})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	m.portable = pv.Spec.Local == nil && pv.Spec.HostPath == nil
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		m.diskAffinity = affinity.Required
		m.portable = m.portable && !namesNode(m.diskAffinity)
	}
	return nil
}

// namesNode reports whether a volume's node affinity uses anything other than a zone or a region, as the
// affinity of a node-local CSI volume does.
func namesNode(selector *corev1.NodeSelector) bool {
	finerThanZone := func(r corev1.NodeSelectorRequirement) bool {
		return !strings.Contains(r.Key, "zone") && !strings.Contains(r.Key, "region")
	}
	return slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, finerThanZone)
	})
}

// live reports whether the monitor is in quorum and, if Rook runs it, its pod is Ready.
func (c *cluster) live(m monitor) bool {
	return m.inQuorum && (m.deployment == nil || c.podReady(m.pod))
}

// electionUndecided reports whether a monitor runs and is out of quorum. One that returns may win an election that
// leaves out another, which Rook would replace if its health check resumed then.
func (c *cluster) electionUndecided() bool {
	return slices.ContainsFunc(c.mons, func(m monitor) bool { return m.listed && !m.inQuorum && c.podReady(m.pod) })
}

// monitorVolume reports the monitors' store as a volume, with one replica for each monitor.
func (c *cluster) monitorVolume() storage.Volume {
	want := cmp.Or(c.object.Spec.Mon.Count, defaultMonCount) + len(c.object.Spec.Mon.ExternalMonIDs)
	v := storage.Volume{Name: "the monitors' store", Quorum: max(want, len(c.maps.MonMap.Mons))/2 + 1}
	v.Want = max(want, v.Quorum)
	for _, m := range c.mons {
		node := m.node
		if node == "" && m.listed && !m.portable && m.deployment != nil {
			node = storage.NoNode
		}
		v.Copies = append(v.Copies, storage.Copy{Node: node, Healthy: c.live(m), Fate: m.fate()})
		if m.fate() == storage.Kept && m.node == "" && !c.monitorHeldOff(m) && c.firstNode(nil, func(n *corev1.Node) bool { return c.monitorFits(m, n) }) == "" {
			v.Stuck = fmt.Sprintf("Monitor %s has no node: it needs %s. See `kubectl -n %s describe pod -l %s=%[1]s`.", m.name, monitorNeeds, c.object.Namespace, monIDLabel)
		}
	}
	if !c.object.Spec.monFailoverEnabled() {
		v.Stuck = cmp.Or(v.Stuck, "Monitor failover is off in the CephCluster. Bring the monitor back, or turn failover on.")
	}
	return v
}

func (m monitor) fate() storage.Fate {
	if m.portable && m.listed {
		return storage.Kept
	}
	return storage.Rebuilt
}

func (m monitor) lacksNode() string {
	return fmt.Sprintf("no node is free to take monitor %s from node %s: it needs %s", m.name, m.node, monitorNeeds)
}

// monitorRefusal says why the monitors on the stopping nodes may not stop, or returns "" if they may.
// Whether another node could take a monitor is left to Report.Unplaceable, since a stop in place needs none.
func (c *cluster) monitorRefusal(ctx context.Context, stopping sets.Set[string]) (string, error) {
	var names []string
	for _, m := range c.mons {
		switch {
		case !stopping.Has(m.node):
		case !m.listed:
			// `ceph mon ok-to-stop` would approve a name that it does not know.
			return fmt.Sprintf("monitor %s on node %s is not in the monitor map", m.name, m.node), nil
		case m.inQuorum:
			names = append(names, m.name)
		}
	}
	if len(names) == 0 {
		return "", nil
	}
	return c.cli.okToStop(ctx, "mon", names)
}

// monitorFits reports whether a monitor could run on a node. It ignores the nodeSelector that ties the
// monitor to its current node.
func (c *cluster) monitorFits(m monitor, n *corev1.Node) bool {
	if !c.object.Spec.monsShareNodes() && slices.ContainsFunc(c.mons, func(other monitor) bool { return other.node == n.Name }) {
		return false
	}
	if m.portable && m.diskAffinity != nil {
		if ok, _ := nodeaffinity.NewLazyErrorNodeSelector(m.diskAffinity).Match(n); !ok {
			return false
		}
	}
	return c.schedulableOn(m.daemon, n)
}
