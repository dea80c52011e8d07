package ceph

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

var (
	// errExternal means that Rook does not run the cluster's daemons.
	errExternal = errors.New("the cluster is external")
	errNewMgr   = fmt.Errorf("its manager has just started, and has not yet heard from every OSD; %w", storage.ErrTransient)
)

// A cluster combines Ceph's answers with Rook's objects, as of one read.
type cluster struct {
	*rook
	api     *kubeapi.API
	cli     *cli
	object  cephCluster
	records map[string]record

	maps  *cephMaps
	tree  tree
	pgs   *pgDump
	pools []*poolState
	// osds is sorted by id.
	osds   []*osd
	byID   map[int]*osd
	byNode map[string][]*osd
	mons   []monitor
}

func (d *Driver) load(ctx context.Context) (*cluster, error) { return d.loadWith(ctx, d.dumpPGs) }

// loadMaps is load without the placement groups, so it needs no answer from the manager.
func (d *Driver) loadMaps(ctx context.Context) (*cluster, error) {
	return d.loadWith(ctx, func(context.Context, *cli) (*pgDump, error) { return &pgDump{Ready: new(true)}, nil })
}

// A pgSource reads the placement groups.
type pgSource func(context.Context, *cli) (*pgDump, error)

func (d *Driver) loadWith(ctx context.Context, dumpPGs pgSource) (*cluster, error) {
	c := &cluster{api: d.api}
	object, err := kubeapi.Get[cephCluster](ctx, d.api, clusterKind(), d.key)
	switch {
	case err != nil:
		return nil, err
	case object.Spec.External.Enable:
		return nil, errExternal
	case d.api.Offline():
		return nil, fmt.Errorf("ask Ceph: %w", kubeapi.ErrOffline)
	}
	if err := c.loadRecords(object); err != nil {
		return nil, err
	}
	if c.rook, err = readRook(ctx, d.api, d.key.Namespace); err != nil {
		return nil, err
	}
	if c.cli, err = findCLI(d.api, d.key.Namespace, c.rook); err != nil {
		return nil, err
	}
	c.cli.slots = d.commands
	if err := c.askCeph(ctx, dumpPGs); err != nil {
		return nil, err
	}
	c.tree = newTree(&c.maps.Crush)
	c.joinOSDs()
	c.joinPools()
	return c, c.joinMonitors(ctx)
}

func (c *cluster) askCeph(ctx context.Context, dumpPGs pgSource) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		c.maps, err = ask(ctx, c.cli, parseMaps, "report")
		return err
	})
	group.Go(func() (err error) {
		if c.pgs, err = dumpPGs(ctx, c.cli); err == nil && !*c.pgs.Ready {
			return errNewMgr
		}
		return err
	})
	return group.Wait()
}

// localPVCs returns the PVCs of the daemons whose disks are local to their nodes.
func (c *cluster) localPVCs() sets.Set[string] {
	pvcs := sets.New[string]()
	for _, o := range c.osds {
		if o.local() {
			pvcs.Insert(o.pvcs()...)
		}
	}
	for _, m := range c.mons {
		if !m.portable {
			pvcs.Insert(m.pvcs()...)
		}
	}
	return pvcs
}
