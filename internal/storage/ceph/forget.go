package ceph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// forget removes a deleted machine's OSDs, their CRUSH hosts and the node's Deployments. The record is
// removed last, so the node stays a member until all of that is done.
func (c *cluster) forget(ctx context.Context, node storage.Node) error {
	if c.nodes[node.Name] != nil && !node.Reused {
		return errors.New("its Node still exists")
	}
	r, err := c.ensureRecord(ctx, node)
	if err != nil {
		return err
	}
	// A node that was held for removal may have joined again with some of its old disks.
	returned := func(o *osd) bool { return node.Reused && o.live && node.Machine == node.Name }
	if err := c.restoreWeights(ctx, r, c.osdsWhere(func(o *osd) bool { return r.has(o) && returned(o) })); err != nil {
		return err
	}
	if r.Machine != "" {
		if err := c.endHoldOff(ctx, node.Name); err != nil {
			return err
		}
	}
	if err := c.purge(ctx, c.osdsWhere(func(o *osd) bool { return r.has(o) && !returned(o) })); err != nil {
		return err
	}
	if err := c.removeHosts(ctx, r); err != nil {
		return err
	}
	if !node.Reused {
		if err := each(c.nodeDaemons()[node.Name], func(d *appsv1.Deployment) error { return c.remove(ctx, deploymentKind(), d) }); err != nil {
			return err
		}
	}
	return c.removeRecord(ctx, node.Name, node.Machine)
}

// ensureRecord returns the machine's record, and first creates it if somebody else deleted the machine. It
// creates none if the node name was reused, since the new machine's OSDs could not then be told from the
// old one's.
func (c *cluster) ensureRecord(ctx context.Context, node storage.Node) (own record, err error) {
	err = c.updateRecord(ctx, node.Name, func(r record) (record, error) {
		if osds := c.localOSDs(node.Name); !node.Reused && len(osds) > 0 && (r.Machine == "" || r.Machine == node.Machine) {
			r.Node, r.Machine = node.Name, node.Machine
			r = r.with(osds)
		}
		if own = (record{}); r.Machine == node.Machine {
			own = r
		}
		return r, nil
	})
	return own, err
}

// purge removes OSDs from Ceph, and checks that the OSD map no longer lists them.
func (c *cluster) purge(ctx context.Context, osds []*osd) error {
	if len(osds) == 0 {
		return nil
	}
	if err := c.mayPurge(osds); err != nil {
		return err
	}
	err := each(osds, func(o *osd) error {
		// Delete the Kubernetes objects first, because the purge frees the OSD's id, and Rook names the
		// next OSD's Deployment after that id.
		if err := c.deleteOSDObjects(ctx, o); err != nil {
			return err
		}
		if err := c.forgetCapacity(ctx, o); err != nil {
			return err
		}
		// Without the flag, Ceph would wait for all placement groups to be clean. That may never happen
		// while an OSD that is gone still has weight.
		return c.cli.do(ctx, "osd", "purge", strconv.Itoa(o.ID), "--yes-i-really-mean-it")
	})
	if err != nil {
		return err
	}
	if c.maps, err = ask(ctx, c.cli, parseMaps, "report"); err != nil {
		return err
	}
	for _, o := range osds {
		if slices.ContainsFunc(c.maps.OSDMap.OSDs, func(e osdEntry) bool { return e.UUID == o.UUID }) {
			return fmt.Errorf("%s was purged, and is still in the OSD map", osdName(o.ID))
		}
	}
	return nil
}

// forgetCapacity removes the speed that an OSD measured for its disk. Under the mClock scheduler, an OSD
// stores that in the monitors' configuration, under its id, and a purge leaves it there. The next OSD with
// that id would skip its own benchmark, and pace clients and backfill by a disk that is gone. After the
// purge it is too late, since the value may then be the next OSD's.
func (c *cluster) forgetCapacity(ctx context.Context, o *osd) error {
	return each([]string{"osd_mclock_max_capacity_iops_hdd", "osd_mclock_max_capacity_iops_ssd"}, func(option string) error {
		return c.cli.do(ctx, "config", "rm", osdName(o.ID), option)
	})
}

// mayPurge fails if an OSD is still up, or may hold the last replica of a placement group, which somebody
// might still want to rescue from its disk.
func (c *cluster) mayPurge(osds []*osd) error {
	for _, o := range osds {
		if o.Up == 1 {
			return fmt.Errorf("%s is still up in the OSD map", osdName(o.ID))
		}
		for _, p := range c.pools {
			if at := slices.IndexFunc(p.pgs, pg.lost); at >= 0 && slices.Contains(p.osds, o) {
				return fmt.Errorf("placement group %s is %s, and %s may have its last copy. If that is lost for good, run `ceph osd purge %d --force`",
					p.pgs[at].ID, p.pgs[at].State, osdName(o.ID), o.ID)
			}
		}
	}
	return nil
}

// deleteOSDObjects deletes an OSD's prepare Jobs and PVCs, and then its Deployment. The Deployment goes
// last because a retry needs it to find the PVCs.
func (c *cluster) deleteOSDObjects(ctx context.Context, o *osd) error {
	if o.deployment == nil {
		return nil
	}
	jobKind := batchv1.SchemeGroupVersion.WithKind("Job")
	for _, claim := range o.pvcs() {
		jobs, err := kubeapi.List[metav1.PartialObjectMetadata](ctx, c.api, jobKind, client.InNamespace(c.object.Namespace), client.MatchingLabels{"ceph.rook.io/pvc": claim})
		if err != nil {
			return err
		}
		for i := range jobs {
			if err := c.remove(ctx, jobKind, &jobs[i]); err != nil {
				return err
			}
		}
		if err := c.api.Delete(ctx, kubeapi.CoreKind("PersistentVolumeClaim"), client.ObjectKey{Namespace: c.object.Namespace, Name: claim}); err != nil {
			return err
		}
	}
	return c.remove(ctx, deploymentKind(), o.deployment)
}

// removeHosts removes the machine's CRUSH hosts, except any that still holds OSDs.
func (c *cluster) removeHosts(ctx context.Context, r record) error {
	hosts := sets.New[string]()
	for _, saved := range r.OSDs {
		if host := c.host(saved.Host); host != nil && len(host.Items) == 0 {
			hosts.Insert(saved.Host)
		}
	}
	return each(sets.List(hosts), func(host string) error { return c.cli.do(ctx, "osd", "crush", "rm", host) })
}

// remove deletes the object with this UID, and its pods.
func (c *cluster) remove(ctx context.Context, kind schema.GroupVersionKind, object client.Object) error {
	return c.api.Delete(ctx, kind, client.ObjectKeyFromObject(object),
		client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
}
