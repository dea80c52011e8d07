package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/roll/phrase"
)

// resolveInPlace turns the pools and the selector of a request into the nodes of an in-place roll.
func (a *app) resolveInPlace(r request, c nodeCatalog) (_ request, err error) {
	if r.selected, err = c.selected(r.pools, r.selector); err != nil {
		return r, err
	}
	inPlace := r.spec.InPlace.DeepCopy()
	r.spec.InPlace, r.spec.Pools, inPlace.Selector = inPlace, []string{v1alpha1.AllNodes}, r.selector
	if len(r.pools) > 0 {
		r.spec.Pools = []string{strings.Join(slices.Sorted(slices.Values(r.pools)), "+")}
		if declared := c.workerPool(r.pools[0]); len(r.pools) == 1 && declared != nil && declared.Spec.NodeSelector != nil {
			inPlace.Selector = strings.TrimSuffix(labels.SelectorFromSet(declared.Spec.NodeSelector).String()+","+r.selector, ",")
		} else {
			inPlace.Nodes = namesOf(r.selected)
		}
	}
	r.given = r.spec
	// An action may change the labels that selected its nodes, and the same command must still continue it.
	if c.continues(r.spec) {
		return r, nil
	}
	if err := c.checkSelection(r); err != nil {
		return r, err
	}
	return a.inheritInPlace(r, c)
}

// inheritInPlace completes a request from the WorkerPools of its nodes, however those were chosen. Otherwise
// a selector would get round the checks that guard a pool.
func (a *app) inheritInPlace(r request, c nodeCatalog) (request, error) {
	nodes := r.selected
	if named := r.spec.Targets.Nodes; len(named) > 0 {
		nodes = keep(nodes, func(node *corev1.Node) bool { return slices.Contains(named, node.Name) })
	}
	declared, coverAll := c.workerPoolsOf(namesOf(nodes), r.pools)
	if r.ignoreWorkerPool || len(declared) == 0 {
		return r, nil
	}
	spec := rollclient.Inherit(r.given, declared[0])
	agreed := coverAll && !slices.ContainsFunc(declared[1:], func(p *v1alpha1.WorkerPool) bool {
		return !equality.Semantic.DeepEqual(rollclient.Inherit(r.given, p), spec)
	})
	if agreed {
		if r.spec = spec; r.uncapped {
			r.spec.Policy.MaxParallel = 0
		}
		for _, p := range declared {
			a.note("%s", describeInheritance(r, p))
		}
		return r, nil
	}
	for _, p := range declared {
		own := rollclient.Inherit(r.given, p).Policy
		if !r.readOnly && (len(own.Checks) > len(r.given.Policy.Checks) || len(own.Windows) > len(r.given.Policy.Windows)) {
			return r, usage(fmt.Sprintf("WorkerPool %s declares checks or windows for only some of these nodes, and a roll has one policy. "+
				"Take one pool at a time, or pass --ignore-workerpool", p.Name))
		}
	}
	a.note("The nodes have no WorkerPool's policy in common, so only the flags and --policy apply.")
	return r, nil
}

// workerPoolsOf returns the WorkerPools that have any of the nodes, and whether each node has one.
func (c nodeCatalog) workerPoolsOf(nodes, namedPools []string) (declared []*v1alpha1.WorkerPool, coverAll bool) {
	uncovered := slices.Clone(nodes)
	for _, p := range slices.Concat(c.selecting, c.declared) {
		members := namesOf(c.inPool(p.Name))
		// Perhaps only the cloud knows the nodes of the pool that was named.
		if len(namedPools) == 1 && c.workerPool(namedPools[0]) != nil && c.workerPool(namedPools[0]).Name == p.Name {
			return []*v1alpha1.WorkerPool{&p}, true
		}
		if slices.ContainsFunc(nodes, func(node string) bool { return slices.Contains(members, node) }) {
			declared = append(declared, &p)
			uncovered = slices.DeleteFunc(uncovered, func(node string) bool { return slices.Contains(members, node) })
		}
	}
	return declared, len(uncovered) == 0
}

// resolvePlan decides what plan means for nodes that a selector chooses, or that have no cloud. Machines of a
// cloud would be replaced. The others can only be stopped in place.
func (a *app) resolvePlan(r request, c nodeCatalog) (_ request, err error) {
	// For a pool that no node is in, the plan of a replacement explains best what the nodes belong to.
	unknown := func(pool string) bool { return len(c.inPool(pool)) == 0 }
	if r.selector == "" && (c.hasCloud || r.spec.Migration != nil || slices.ContainsFunc(r.pools, unknown)) {
		return r, nil
	}
	if r.selected, err = c.selected(r.pools, r.selector); err != nil {
		return r, err
	}
	if err := c.checkSelection(r); err != nil {
		return r, err
	}
	if !loader.HasCloud(r.selected, a.options.Cloud) {
		if r.spec.Goal != (v1alpha1.Goal{}) || r.spec.Policy.MaxSurge != nil {
			return r, usage("these nodes belong to no supported cloud, so there are no new machines for a goal or a surge. `replank maintain` upgrades nodes in place")
		}
		a.note("These nodes belong to no supported cloud, so this is the plan of rebooting them in place, as `replank reboot` and `replank maintain` do.")
		r.spec.InPlace, r.spec.Targets.All = &v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{}}, len(r.spec.Targets.Nodes) == 0
		return r, nil
	}
	if r.spec.Targets.All = false; len(r.spec.Targets.Nodes) == 0 {
		r.spec.Targets.Nodes = namesOf(r.selected)
	}
	if len(r.pools) == 0 {
		r.spec.Pools, err = c.poolsOf(keep(r.selected, func(node *corev1.Node) bool { return slices.Contains(r.spec.Targets.Nodes, node.Name) }))
	}
	return r, err
}

// poolsOf returns the cloud's pools that have the nodes. It fails if a node is in none.
func (c nodeCatalog) poolsOf(nodes []corev1.Node) (pools []string, err error) {
	poolByNode := c.poolByNode
	if unplaced := keep(nodes, func(node *corev1.Node) bool { return poolByNode[node.Name] == "" }); len(unplaced) > 0 {
		asked, err := c.poolsOfNodes(unplaced)
		if err != nil {
			return nil, err
		}
		poolByNode = labels.Merge(poolByNode, asked)
	}
	for _, name := range namesOf(nodes) {
		if poolByNode[name] == "" {
			return nil, fmt.Errorf("node %s is in no pool of the cloud, so it cannot be replaced with the others. Narrow the selector", name)
		}
		pools = rollclient.Union(pools, []string{poolByNode[name]})
	}
	return pools, nil
}

// askNodes makes the nodes that ask for a reboot the targets of a request that has no others.
func (a *app) askNodes(ctx context.Context, c *client.Session, r *request) (err error) {
	if r.spec.InPlace == nil || r.spec.Targets.All || len(r.spec.Targets.Nodes) > 0 {
		return nil
	}
	r.spec.InPlace.Due, r.unchecked, err = c.AskNodes(ctx, r.spec.InPlace, r.selected, func(nodes int) {
		a.say("Asking %s for /var/run/reboot-required.", phrase.Count(nodes, "node"))
	})
	return err
}
