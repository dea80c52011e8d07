// Package longhorn is the storage driver for Longhorn. It uses only Longhorn's custom resources, and
// leaves all copying to Longhorn.
package longhorn

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	"github.com/replank/replank/internal/kube/sharedread"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// Name is the driver's name.
const Name = "longhorn"

var errTooOld = errors.New("this Longhorn has only longhorn.io/v1beta1, and replank needs v1beta2: upgrade it to 1.3 or later")

// A Driver talks to a cluster's Longhorn, in whichever namespace it is.
type Driver struct {
	api *kubeapi.API
	// tooOld means that Longhorn does not serve v1beta2, so every call fails.
	tooOld bool
	// forWrites shares reads among concurrent writes. Read does not use it, so as not to queue behind
	// them. nodeReads does the same for the writes that need only Longhorn's nodes.
	forWrites, nodeReads *sharedread.Reader[cluster]
}

// New returns the driver.
func New(api *kubeapi.API) *Driver {
	return &Driver{api: api, forWrites: sharedread.New[cluster](), nodeReads: sharedread.New[cluster]()}
}

// Discover returns the driver if Longhorn has a node or a volume.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	old := gvk(nodeKind)
	old.Version = "v1beta1"
	for _, kind := range []schema.GroupVersionKind{gvk(nodeKind), gvk(volumeKind), old} {
		objects, err := kubeapi.List[metav1.PartialObjectMetadata](ctx, api, kind)
		if err != nil && !kubeapi.NotInstalled(err) {
			return nil, err
		}
		if len(objects) > 0 {
			d := New(api)
			// A dump cannot convert between versions, so check the version of the object that was
			// returned.
			d.tooOld = objects[0].GroupVersionKind().Version == old.Version
			return []storage.Driver{d}, nil
		}
	}
	return nil, nil
}

// Name implements storage.Driver.
func (*Driver) Name() string { return Name }

// Watches implements systems.Watcher.
func (d *Driver) Watches() []schema.GroupVersionKind {
	if d.tooOld {
		return nil
	}
	return []schema.GroupVersionKind{gvk(nodeKind), gvk(volumeKind), gvk(replicaKind), gvk(engineKind)}
}

// Read implements storage.Driver. It ignores the stopping nodes, because Longhorn has no check like Ceph's
// ok-to-stop.
func (d *Driver) Read(ctx context.Context, _ []string) (storage.Report, error) {
	c, err := d.load(ctx)
	if err != nil {
		return storage.Report{}, err
	}
	return c.report(), nil
}

// Evacuate implements storage.Driver.
func (d *Driver) Evacuate(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "evacuate", target, d.freshNodes, d.evacuate)
}

// HoldOff implements storage.RebuildDelayer.
func (d *Driver) HoldOff(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "hold off rebuilds for", target, d.fresh, d.holdOff)
}

// Restore implements storage.Driver.
func (d *Driver) Restore(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "restore", target, d.fresh, d.restore)
}

// Forget implements storage.Driver.
func (d *Driver) Forget(ctx context.Context, target storage.Node) error {
	return d.write(ctx, "forget", target, d.fresh, d.forget)
}

func (d *Driver) fresh(ctx context.Context) (*cluster, error) { return d.forWrites.Fresh(ctx, d.load) }

// freshNodes returns a cluster that has only its nodes and their marks.
func (d *Driver) freshNodes(ctx context.Context) (*cluster, error) {
	return d.nodeReads.Fresh(ctx, d.loadOnlyNodes)
}

// write runs a step on a fresh read. Each patch is conditional on that read, and Longhorn updates its
// objects often, so the step is retried after a conflict.
func (d *Driver) write(ctx context.Context, verb string, target storage.Node,
	read func(context.Context) (*cluster, error), step func(context.Context, *cluster, storage.Node) error,
) error {
	return d.api.Write(verb+" Longhorn node", target, func() error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			c, err := read(ctx)
			if err != nil {
				return err
			}
			return step(ctx, c, target)
		})
	})
}
