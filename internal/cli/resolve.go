package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/manifest/dump"
	"github.com/replank/replank/internal/manifest/spelling"
	"github.com/replank/replank/internal/render/terminal"
)

// resolveLive is resolve for a cluster whose rolls have just been listed.
func (a *app) resolveLive(ctx context.Context, c *client.Session, r request, rolls []v1alpha1.NodeRoll) (request, error) {
	catalog := poolCatalog{rolls: rolls, cloudPools: sync.OnceValues(func() ([]string, error) {
		cloud, err := c.DiscoverCloud(ctx)
		if err != nil {
			return nil, err
		}
		return cloud.Pools(ctx)
	})}
	catalog.poolsOfNodes = func(nodes []corev1.Node) (map[string]string, error) {
		if !loader.HasCloud(nodes, a.options.Cloud) {
			return nil, nil
		}
		cloud, err := c.DiscoverCloud(ctx)
		if err != nil {
			return nil, err
		}
		return loader.AskPoolsByNode(ctx, cloud, nodes)
	}
	return a.resolve(ctx, c.API, r, catalog)
}

// resolveDump is resolve for a dump. It has no cloud to ask, so a declared name always means its WorkerPool's pool.
func (a *app) resolveDump(ctx context.Context, d *dump.Dump, r request) (request, error) {
	return a.resolve(ctx, d, r, poolCatalog{
		cloudPools: func() ([]string, error) { return nil, nil },
		poolsOfNodes: func(nodes []corev1.Node) (map[string]string, error) {
			if !loader.HasCloud(nodes, a.options.Cloud) {
				return nil, nil
			}
			return loader.GuessPoolsByNode(nodes, a.options.Cloud)
		},
	})
}

// resolve completes a request with the full names of its nodes, the current names of its pools, and the
// settings of the pools' WorkerPools.
func (a *app) resolve(ctx context.Context, reader ctrlclient.Reader, r request, c poolCatalog) (_ request, err error) {
	targets, losses, outages := &r.spec.Targets.Nodes, &r.spec.Overrides.AcceptDataLoss, &r.spec.Overrides.AcceptOutage
	if len(*targets)+len(*losses)+len(*outages) > 0 {
		nodes, err := nodeNames(ctx, reader, c.rolls)
		if err != nil {
			return r, err
		}
		for _, typed := range []*[]string{targets, losses, outages} {
			if *typed, err = fullNames(*typed, nodes); err != nil {
				return r, err
			}
		}
		r.nodeHint = suggestNode(*targets, nodes)
	}
	if r.spec.InPlace != nil || r.anyCluster {
		nodes, err := a.readNodeCatalog(ctx, reader, &r, c)
		if err == nil && r.anyCluster {
			r, err = a.resolvePlan(r, nodes)
		}
		if err != nil {
			return r, err
		}
		if r.spec.InPlace != nil {
			return a.resolveInPlace(r, nodes)
		}
	}
	if r.given = r.spec; r.ignoreWorkerPool {
		return r, nil
	}
	c.declared, _, err = readWorkerPools(ctx, reader)
	if err := r.tolerateUnreadWorkerPools(err); err != nil {
		return r, err
	}
	return a.inheritFromWorkerPools(r, c)
}

// tolerateUnreadWorkerPools drops a refusal to list WorkerPools, since a user who may roll need not have that
// permission. The plan then says so.
func (r *request) tolerateUnreadWorkerPools(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	r.workerPoolsUnread = !r.ignoreWorkerPool
	return nil
}

// nodeNames returns the names of the cluster's nodes, and those that unfinished rolls name. The latter may
// have been deleted by the time that the same command is run again.
func nodeNames(ctx context.Context, reader ctrlclient.Reader, rolls []v1alpha1.NodeRoll) ([]string, error) {
	nodes, err := loader.Nodes(ctx, reader)
	// Continuing a roll that an operator runs needs no permission to list nodes. For a new roll, the plan
	// reports the error.
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	for _, roll := range rolls {
		if !roll.Status.Phase.Finished() {
			names = append(append(names, roll.Spec.Targets.Nodes...), roll.Spec.Overrides.AcceptDataLoss...)
		}
	}
	return names, nil
}

// maxSuggestions is how many names an error offers.
const maxSuggestions = 3

// fullNames replaces each short node name, such as ip-10-0-1-23, by the node's full name. Other names stay,
// since they may be machine ids. A prefix is never accepted: ip-10-0-1-2 may be a node that is gone, and must
// not select ip-10-0-1-23.
func fullNames(typed, nodes []string) ([]string, error) {
	var names []string
	for _, name := range typed {
		matches := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return terminal.ShortName(node) != name })
		slices.Sort(matches)
		switch matches = slices.Compact(matches); {
		case slices.Contains(nodes, name):
		case len(matches) == 1:
			name = matches[0]
		case len(matches) > 1:
			return nil, usage(fmt.Sprintf("%q is short for several nodes, so give the whole name: %s", name, strings.Join(matches, ", ")))
		}
		names = rollclient.Union(names, []string{name})
	}
	return names, nil
}

// suggestNode returns "did you mean" for the first name that matches no node but resembles one, or "".
func suggestNode(typed, nodes []string) string {
	for _, name := range typed {
		if slices.Contains(nodes, name) {
			continue
		}
		var shortNames, like []string
		for _, node := range nodes {
			if shortNames = append(shortNames, terminal.ShortName(node)); strings.Contains(node, name) {
				like = append(like, node)
			}
		}
		if near := spelling.Nearest(terminal.ShortName(name), shortNames); len(like) == 0 && near != "" {
			like = []string{nodes[slices.Index(shortNames, near)]}
		}
		if slices.Sort(like); len(like) > 0 {
			like = slices.Compact(like)
			return fmt.Sprintf("By %q, did you mean %s?", name, strings.Join(like[:min(len(like), maxSuggestions)], " or "))
		}
	}
	return ""
}

// withHint adds a sentence to an error.
func withHint(err error, hint string) error {
	if err == nil || hint == "" {
		return err
	}
	return fmt.Errorf("%w. %s", err, hint)
}
