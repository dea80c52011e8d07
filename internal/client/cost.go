package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/change"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/controller/clusteraddon/addon"
	"github.com/replank/replank/internal/controller/workerpool"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/kube/blocking"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/internal/roll/remedy"
	"github.com/replank/replank/internal/storage"
)

// cost adds to a draft what the controllers would change in the cluster.
func (s *Session) cost(ctx context.Context, d *draft, all []*draft, cloud clouds.Cloud) error {
	switch {
	case d.Invalid != nil:
	case d.Kind == workerPool:
		return s.poolCost(ctx, d, cloud)
	case d.Kind == clusterAddon:
		return s.addonCost(ctx, d, all)
	case d.Kind == zfsPool:
		return zfsCost(d)
	}
	return nil
}

// zfsCost compares only the specs, since only the node agent can see the disks.
func zfsCost(d *draft) error {
	pool, err := typed[v1alpha1.ZFSPool](d.next)
	if err != nil {
		return err
	}
	where := fmt.Sprintf("ZFS pool %s on node %s", pool.Spec.PoolName, pool.WantedNode())
	switch {
	case d.live == nil && pool.Spec.GUID != "":
		d.Cost = "imports " + where
	case d.live == nil:
		d.Cost = "creates " + where + ", if its disks are blank"
	case d.changes("spec.groups") || d.changes("spec.log"):
		d.Cost = "changes the disks of " + where
	case d.changes("spec.") || d.changes("metadata.annotations."+v1alpha1.Group+"/"):
		d.Cost = "updates " + where
	default:
		d.Cost = change.Unchanged
	}
	return nil
}

func (s *Session) poolCost(ctx context.Context, d *draft, cloud clouds.Cloud) error {
	pool, err := typed[v1alpha1.WorkerPool](d.next)
	if err != nil {
		return err
	}
	p, err := workerpool.Preview(ctx, s.API, cloud, s.serverVersion, pool)
	if err != nil {
		return err
	}
	if why := cmp.Or(p.Invalid, p.Stalled); why != nil && d.Action == change.None {
		// The spec is unchanged, so the problem is in the cluster and not in the file.
		d.Cost = "is stalled"
		d.add(finding.Block(why.Reason, why.Message, why.Remedy))
		return nil
	}
	if p.Invalid != nil {
		d.refuse("spec", strings.TrimSpace(strings.TrimSuffix(p.Invalid.Message, ".")+". "+p.Invalid.Remedy))
		return nil
	}
	d.Cost, d.Nodes = p.Summary, &change.Nodes{Relabelled: p.Relabelled, Added: p.Added, Removed: p.Removed, Replaced: p.Replaced}
	d.TakesTurn = p.Roll != nil && !pool.Spec.Parallel
	if d.Unlabelled = p.Unlabelled > 0; d.Unlabelled && !d.Differs() {
		d.add(finding.Warn(reasonNodesUnlabelled, "some of its nodes lack the labels that replank derives, such as "+v1alpha1.PoolLabel, "Applying adds them."))
	}
	if offer := p.Offer; offer != nil {
		d.add(finding.Warn(offer.Reason, offer.Message, offer.Remedy))
	}
	if why := p.Stalled; why != nil {
		// The change is valid, so it is applied, and the controller carries out as much of it as it can.
		d.add(finding.Warn(why.Reason, why.Message, why.Remedy))
	}
	var unfinished string
	if d.live != nil {
		unfinished = statusOf(d.live).Roll
	}
	if w := p.Waiting; w != nil {
		var roll v1alpha1.NodeRoll
		if w.Reason == v1alpha1.ReasonRollPaused && s.API.Get(ctx, ctrlclient.ObjectKey{Name: unfinished}, &roll) == nil && rollclient.Interrupted(&roll) {
			w.Message, w.Remedy = "roll "+unfinished+" was interrupted", "Applying continues it."
		}
		d.add(finding.Warn(w.Reason, w.Message, w.Remedy))
	}
	if pool.Spec.DeletionPolicy == v1alpha1.PoolDelete && d.changes("spec.deletionPolicy") {
		d.add(finding.Warn(reasonDeletesWithObject, "from now on, deleting this WorkerPool drains and deletes the pool", ""))
	}
	// A roll in progress was planned when it started, and would show up as a blocker in a new plan.
	if p.Roll == nil || unfinished != "" {
		return nil
	}
	if d.Plan, err = s.planPoolRoll(ctx, cloud, *p.Roll); err != nil {
		return err
	}
	source := remedy.ForWorkerPool(pool.Name, p.Pool).WithConsents(d.Plan.Consents)
	for i := range d.Plan.Findings {
		f := &d.Plan.Findings[i]
		f.Message, f.Remedy = source.Reword(f.Message), source.Reword(f.Remedy)
	}
	return nil
}

// PoolUnchanged reports whether a WorkerPool's controller would find nothing to change in the pool.
func (s *Session) PoolUnchanged(ctx context.Context, pool *v1alpha1.WorkerPool) (unchanged bool, err error) {
	cloud := clouds.None(clouds.ErrNoCloud)
	if pool.Spec.NodeSelector == nil {
		if cloud, err = s.DiscoverCloud(ctx); err != nil {
			return false, err
		}
	}
	preview, err := workerpool.Preview(ctx, s.API, cloud, s.serverVersion, pool)
	return err == nil && preview.Way == v1alpha1.WayUnchanged, err
}

func (d *draft) changes(prefix string) bool {
	return slices.ContainsFunc(d.Fields, func(field change.Field) bool { return strings.HasPrefix(field.Path, prefix) })
}

func (s *Session) planPoolRoll(ctx context.Context, cloud clouds.Cloud, spec v1alpha1.NodeRollSpec) (*forecast.Plan, error) {
	loaded, err := loader.Live(ctx, loader.Cluster{
		Reader: s.API, Scheme: s.API.Scheme(), ServerVersion: s.serverVersion,
		Storage: func(ctx context.Context, stopping []string) (storage.Status, error) {
			return s.readStorage(ctx, cloud, stopping)
		},
		Connect: func(context.Context, []corev1.Node) (provider.Provider, error) { return withoutMinimum{cloud}, nil },
	}, &v1alpha1.NodeRoll{Spec: spec}, time.Now())
	if err != nil {
		return nil, fmt.Errorf("plan its roll: %w", err)
	}
	plan, err := blocking.Call(ctx, loaded.Forecast)
	return &plan, err
}

// withoutMinimum hides a pool's minimum size from the plan, since the WorkerPool controller lowers the
// minimum before it shrinks a pool.
type withoutMinimum struct{ provider.Provider }

func (c withoutMinimum) Read(ctx context.Context, name string, goal provider.Goal) (provider.Pool, error) {
	pool, err := c.Provider.Read(ctx, name, goal)
	pool.Settings = slices.DeleteFunc(slices.Clone(pool.Settings), func(s provider.Setting) bool { return s.Name == provider.MinSize })
	return pool, err
}

func (s *Session) addonCost(ctx context.Context, d *draft, all []*draft) error {
	declared, err := typed[v1alpha1.ClusterAddon](d.next)
	if err != nil {
		return err
	}
	preview, err := addon.Preview(ctx, s.timedConfig, withConfigMaps{s.API, all}, declared)
	if problem, ok := errors.AsType[*addon.Problem](err); ok && problem.Stalled {
		d.refuse("spec.manifests", problem.Error())
		return nil
	}
	if err != nil {
		return err
	}
	d.Cost = preview.Summary
	add := func(action change.Action, items []addon.Item) {
		for _, item := range items {
			d.Objects = append(d.Objects, change.Object{Action: action, Name: item.String(), Changes: append([]string{}, item.Changes...)})
		}
	}
	add(change.Create, preview.Created)
	add(change.Update, preview.Changed)
	add(change.Prune, preview.Pruned)
	for _, stall := range preview.Stalls {
		d.add(finding.Block(reasonAddonWouldStall, stall, ""))
	}
	for _, warning := range preview.Warnings {
		d.add(finding.Warn(reasonAddonWarning, warning, ""))
	}
	return nil
}

// withConfigMaps reads the cluster as if the ConfigMaps among the drafts had been applied.
type withConfigMaps struct {
	ctrlclient.Reader
	drafts []*draft
}

func (r withConfigMaps) Get(ctx context.Context, key ctrlclient.ObjectKey, into ctrlclient.Object, opts ...ctrlclient.GetOption) error {
	if _, ok := into.(*corev1.ConfigMap); ok {
		for _, d := range r.drafts {
			if d.target.GetKind() == configMap && ctrlclient.ObjectKeyFromObject(d.target) == key {
				return runtime.DefaultUnstructuredConverter.FromUnstructured(cmp.Or(d.next, d.target.Unstructured).Object, into)
			}
		}
	}
	return r.Reader.Get(ctx, key, into, opts...)
}
