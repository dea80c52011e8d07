package guard

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// machinePause is the least time between two lists of the Machines, while no node's standing changes.
const machinePause = 3 * time.Second

// MachineHooks are Cluster API's pre-drain hooks.
type MachineHooks interface {
	// Sync hooks the Machines of the held nodes and no others, and names the nodes whose Machines are being deleted.
	Sync(ctx context.Context, nodes []*corev1.Node, held sets.Set[string]) (deleting []string, err error)
}

// ClusterAPI returns the Remover that makes Cluster API wait before it begins a drain.
func ClusterAPI(hooks MachineHooks) Remover { return &clusterAPI{hooks: hooks} }

type clusterAPI struct {
	hooks MachineHooks
	// These describe the last Sync that succeeded.
	syncedAt time.Time
	held     sets.Set[string]
	deleting []string
}

func (*clusterAPI) Name() string { return "Cluster API" }

func (*clusterAPI) Shield(*corev1.Node) string { return "" }

func (c *clusterAPI) Sync(ctx context.Context, standings []Standing) (wanted []string, err error) {
	nodes, guarded, held := make([]*corev1.Node, len(standings)), sets.New[string](), sets.New[string]()
	for i, s := range standings {
		if nodes[i] = s.Node; s.Guarded {
			guarded.Insert(s.Node.Name)
			if !s.Cleared {
				held.Insert(s.Node.Name)
			}
		}
	}
	if !held.Equal(c.held) || time.Since(c.syncedAt) > machinePause {
		c.syncedAt = time.Time{}
		if c.deleting, err = c.hooks.Sync(ctx, nodes, held); err == nil {
			c.syncedAt, c.held = time.Now(), held
		}
	}
	return slices.DeleteFunc(slices.Clone(c.deleting), func(node string) bool { return !guarded.Has(node) }), err
}
