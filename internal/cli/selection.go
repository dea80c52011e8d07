package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/roll/phrase"
)

// A nodeCatalog finds the nodes that pools and selectors stand for. It asks the cloud only about a pool that
// neither a WorkerPool nor the Nodes know.
type nodeCatalog struct {
	poolCatalog
	nodes []corev1.Node
	// selecting holds the WorkerPools that have a node selector.
	selecting []v1alpha1.WorkerPool
	// poolByNode has the cloud's pool of each node whose metadata names it.
	poolByNode map[string]string
	hasCloud   bool
}

func (a *app) readNodeCatalog(ctx context.Context, reader ctrlclient.Reader, r *request, pools poolCatalog) (c nodeCatalog, err error) {
	c.poolCatalog = pools
	if c.nodes, err = loader.Nodes(ctx, reader); err != nil {
		return c, err
	}
	c.poolByNode, c.hasCloud = loader.PoolsByNode(c.nodes, a.options.Cloud), loader.HasCloud(c.nodes, a.options.Cloud)
	c.declared, c.selecting, err = readWorkerPools(ctx, reader)
	return c, r.tolerateUnreadWorkerPools(err)
}

func namesOf(nodes []corev1.Node) (names []string) {
	for i := range nodes {
		names = append(names, nodes[i].Name)
	}
	return names
}

func keep(nodes []corev1.Node, wanted func(*corev1.Node) bool) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool { return !wanted(&node) })
}

// workerPool returns the WorkerPool that a pool's name means, or nil.
func (c nodeCatalog) workerPool(name string) *v1alpha1.WorkerPool {
	if at := slices.IndexFunc(c.selecting, func(p v1alpha1.WorkerPool) bool { return p.Name == name }); at >= 0 {
		return &c.selecting[at]
	}
	return c.declaring(c.currentName(name))
}

// inPool returns the nodes of a pool, as far as the cluster itself tells.
func (c nodeCatalog) inPool(name string) []corev1.Node {
	if declared := c.workerPool(name); declared != nil && declared.Spec.NodeSelector != nil {
		selector := labels.SelectorFromSet(declared.Spec.NodeSelector)
		return keep(c.nodes, func(node *corev1.Node) bool { return selector.Matches(labels.Set(node.Labels)) })
	}
	current := c.currentName(name)
	return keep(c.nodes, func(node *corev1.Node) bool {
		return node.Labels[v1alpha1.PoolLabel] == name || c.poolByNode[node.Name] == current
	})
}

// membersOf returns the nodes of a pool. It fails if there is no such pool.
func (c nodeCatalog) membersOf(name string) ([]corev1.Node, error) {
	declared := c.workerPool(name)
	if nodes := c.inPool(name); len(nodes) > 0 || (declared != nil && declared.Spec.NodeSelector != nil) {
		return nodes, nil
	}
	poolByNode := c.poolByNode
	if unplaced := keep(c.nodes, func(node *corev1.Node) bool { return poolByNode[node.Name] == "" }); len(unplaced) > 0 {
		asked, err := c.poolsOfNodes(unplaced)
		if err != nil {
			return nil, fmt.Errorf("no node says that it is in pool %q, and the cloud could not be asked: %w. -l selects nodes without it", name, err)
		}
		poolByNode = labels.Merge(poolByNode, asked)
	}
	if nodes := keep(c.nodes, func(node *corev1.Node) bool { return poolByNode[node.Name] == c.currentName(name) }); len(nodes) > 0 {
		return nodes, nil
	}
	return nil, c.unknownPool(name, poolByNode)
}

func (c nodeCatalog) unknownPool(name string, poolByNode map[string]string) error {
	known := sets.New(slices.Collect(maps.Values(poolByNode))...)
	for _, pool := range c.selecting {
		known.Insert(pool.Name)
	}
	for _, node := range c.nodes {
		known.Insert(node.Labels[v1alpha1.PoolLabel])
	}
	switch known.Delete(""); {
	case slices.Contains(namesOf(c.nodes), name):
		return fmt.Errorf("%s is a node and not a pool, so pass --node %[1]s", name)
	case known.Len() == 0:
		return fmt.Errorf("pool %q not found. This cluster has no pools, so choose nodes with -l or --node", name)
	}
	return fmt.Errorf("pool %q not found. This cluster has: %s", name, strings.Join(sets.List(known), ", "))
}

// selected returns the nodes that are in one of the pools, if any are given, and match the selector.
func (c nodeCatalog) selected(pools []string, selector string) ([]corev1.Node, error) {
	members := sets.New[string]()
	for _, name := range pools {
		nodes, err := c.membersOf(name)
		if err != nil {
			return nil, err
		}
		members.Insert(namesOf(nodes)...)
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	return keep(c.nodes, func(node *corev1.Node) bool {
		return (len(pools) == 0 || members.Has(node.Name)) && parsed.Matches(labels.Set(node.Labels))
	}), nil
}

// checkSelection fails if a request selects no node, or names one that it does not select.
func (c nodeCatalog) checkSelection(r request) error {
	var conditions []string
	if len(r.pools) > 0 {
		conditions = append(conditions, "is in pool "+strings.Join(r.pools, " or "))
	}
	if r.selector != "" {
		conditions = append(conditions, fmt.Sprintf("matches the selector %q", r.selector))
	}
	condition := strings.Join(conditions, " and ")
	all, selected := namesOf(c.nodes), namesOf(r.selected)
	switch {
	case len(all) == 0:
		if r.from != "" {
			return errors.New("the dump has no nodes. Make it with `" + loader.DumpCommand + "`")
		}
		return errors.New("the cluster has no nodes")
	case len(selected) == 0:
		return fmt.Errorf("no node %s. `kubectl get nodes --show-labels` shows what they have", condition)
	}
	for _, name := range r.spec.Targets.Nodes {
		if !slices.Contains(all, name) {
			return unknownNode(name, all)
		}
		if !slices.Contains(selected, name) {
			return fmt.Errorf("--node %s is not a node that %s", name, condition)
		}
	}
	return nil
}

func unknownNode(name string, nodes []string) error {
	hint := suggestNode([]string{name}, nodes)
	if hint == "" && len(nodes) > 0 {
		hint = "This cluster has: " + phrase.Some(nodes)
	}
	return withHint(fmt.Errorf("node %q not found", name), hint)
}
