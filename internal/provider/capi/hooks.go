package capi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/replank/replank/internal/provider"
)

// DrainHook on a Machine keeps Cluster API from draining it, and so from deleting it. It has no timeout.
const DrainHook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/replank"

// Hooks sets and lifts DrainHook, on Machines of any owner: also those of a control plane or a topology.
type Hooks struct {
	management *rest.Config
	// named means that the user has said where the management cluster is.
	named bool
}

// Hooks returns the hooks of a cluster's Machines. It makes no request.
func (m Management) Hooks(cluster *rest.Config, getenv func(string) string) (*Hooks, error) {
	management, err := m.Config(cluster, getenv)
	return &Hooks{management: management, named: management != cluster}, err
}

// Sync puts the hook on the Machines of the held nodes, and lifts it from the Cluster's other Machines. It names
// the nodes whose Machines are being deleted. Without access to Machines it does nothing, unless the user has named
// a management cluster.
func (h *Hooks) Sync(ctx context.Context, nodes []*corev1.Node, held sets.Set[string]) (deleting []string, err error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		return !validName(node.Annotations[clusterNameKey]) || !validName(node.Annotations[clusterNamespaceKey])
	})
	if len(nodes) == 0 {
		return nil, nil
	}
	c, err := newClient(h.management, nodes[0].Annotations[clusterNamespaceKey])
	if err != nil {
		return nil, err
	}
	selector := clusterNameKey + "=" + nodes[0].Annotations[clusterNameKey]
	all, err := list[machine](ctx, c, machines, selector)
	if err != nil {
		if !h.named && notOurs(ctx, c) {
			return nil, nil
		}
		return nil, err
	}
	// A provider id, unlike a name, tells this Cluster from its namesake in another management cluster.
	nodeOf := map[string]string{}
	for _, node := range nodes {
		nodeOf[node.Spec.ProviderID] = node.Name
	}
	delete(nodeOf, "")
	if !slices.ContainsFunc(all, func(m machine) bool { return nodeOf[m.Spec.ProviderID] != "" }) {
		if !h.named || held.Len() == 0 {
			return nil, nil
		}
		return nil, fmt.Errorf("no Machine with %s in namespace %s is one of this cluster's nodes. Check --capi-kubeconfig", selector, c.namespace)
	}
	for _, m := range all {
		node := nodeOf[m.Spec.ProviderID]
		if node != "" && m.DeletionTimestamp != nil {
			deleting = append(deleting, node)
		}
		if want := held.Has(node); want != has(m.Annotations, DrainHook) {
			err = errors.Join(err, setHook(ctx, c, m, want))
		}
	}
	return deleting, err
}

// notOurs reports whether the cluster has no Machines, or does not show them to us.
func notOurs(ctx context.Context, c *client) bool {
	err := c.rest.Get().AbsPath(c.root, machines).Param("limit", "1").Do(ctx).Error()
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
}

func setHook(ctx context.Context, c *client, m machine, on bool) error {
	var owner *string
	if on {
		owner = ptr.To("replank")
	}
	// Only we write this key, so the write needs no resourceVersion, which a busy Machine would keep outdating.
	m.ResourceVersion = ""
	change := patch{Metadata: metadataPatch{Annotations: map[string]*string{DrainHook: owner}}}
	if err := c.send(ctx, patchStep("change the pre-drain hook of Machine "+m.Name, machines, m.ObjectMeta, change)); !provider.Is(err, provider.NotFound) {
		return err
	}
	return nil
}
