// Package bundled is the storage driver for the programs that Mayastor's chart
// installs on local volumes: etcd, and Loki with its MinIO.
//
// Each is a StatefulSet whose members replicate each other's data. Once the drain has evicted a member,
// and only while all the others are healthy, the driver deletes its PersistentVolumeClaim. The
// StatefulSet then starts an empty member on another node, and the planner keeps the old machine until
// the new member has caught up. safety.go has the exact conditions.
package bundled

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/relocate"
)

// Name is the driver's name.
const Name = "mayastor/bundled"

// +kubebuilder:rbac:groups="",resources=nodes;pods;persistentvolumes;persistentvolumeclaims,verbs=list
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=list

// The chart binds this role only in Mayastor's namespace. A POST needs the create verb.
// +kubebuilder:rbac:roleName=storage-mayastor,groups="",resources=pods/proxy,verbs=get;create;delete
// +kubebuilder:rbac:roleName=storage-mayastor,groups="",resources=persistentvolumeclaims,verbs=patch;delete

// A Driver manages the StatefulSets of one Helm release.
type Driver struct {
	api                *kubeapi.API
	namespace, release string
	// claimed names the PersistentVolumes that the last Read reported.
	claimed atomic.Pointer[[]string]
}

// New returns the driver.
func New(api *kubeapi.API, namespace, release string) *Driver {
	return &Driver{api: api, namespace: namespace, release: release}
}

// Discover returns the driver if the release has a StatefulSet that it knows.
func Discover(ctx context.Context, api *kubeapi.API, namespace, release string) ([]storage.Driver, error) {
	d := New(api, namespace, release)
	objects, err := d.statefulSets(ctx)
	for i := range objects {
		if _, known := programOf(&objects[i], release); known {
			return []storage.Driver{d}, nil
		}
	}
	return nil, err
}

// Name implements storage.Driver.
func (*Driver) Name() string { return Name }

// Owns reports whether the last Read covered a PersistentVolume, so that no other driver reports it.
func (d *Driver) Owns(pv *corev1.PersistentVolume) bool {
	claimed := d.claimed.Load()
	return claimed != nil && slices.Contains(*claimed, pv.Name)
}

// Read implements storage.Driver.
func (d *Driver) Read(ctx context.Context, stopping []string) (storage.Report, error) {
	c, err := d.load(ctx)
	if err != nil {
		return storage.Report{}, err
	}
	d.claimed.Store(new(c.ownVolumes()))
	if err := c.checkHealth(ctx); err != nil {
		return storage.Report{}, err
	}
	return c.report(stopping), nil
}

// Evacuate implements storage.Driver.
func (d *Driver) Evacuate(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "evacuate", target, (*set).evacuate)
}

// Restore implements storage.Driver.
func (d *Driver) Restore(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "restore", target, (*set).restore)
}

// Forget implements storage.Driver.
func (d *Driver) Forget(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "forget", target, (*set).forget)
}

// write calls step for each replaceable member whose volume is on the node.
func (d *Driver) write(ctx context.Context, verb string, target storage.Node, step func(*set, context.Context, *member, storage.Node) error) error {
	load := func() (*cluster, error) {
		c, err := d.load(ctx)
		if err != nil {
			return nil, err
		}
		return c, c.checkHealth(ctx)
	}
	change := func(c *cluster) error {
		var errs []error
		for _, s := range c.sets {
			for _, m := range s.on(target.Name) {
				if !s.replaceable(m) {
					continue
				}
				if err := step(s, ctx, m, target); err != nil {
					errs = append(errs, fmt.Errorf("%s: %w", m.name, err))
				}
			}
		}
		return errors.Join(errs...)
	}
	return d.api.Write(verb+" the etcd, Loki and MinIO of Mayastor on node", target, func() error {
		return relocate.TurnsOf[*cluster](d.api, d.Name()).Write(ctx, load, change)
	})
}
