package loader

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// A Cluster holds the clients through which Live reads.
type Cluster struct {
	Reader        client.Reader
	Scheme        *runtime.Scheme
	ServerVersion string
	// Connect returns the provider that the nodes belong to. It is not called for an in-place roll.
	Connect func(context.Context, []corev1.Node) (provider.Provider, error)
	// Storage asks every storage system. stopping is as for storage.Driver.Read.
	Storage func(ctx context.Context, stopping []string) (storage.Status, error)
}

// Live reads the cluster, its storage and the roll's pools concurrently.
func Live(ctx context.Context, cluster Cluster, roll *v1alpha1.NodeRoll, now time.Time) (*Result, error) {
	b := newBuilder(cluster.Reader, cluster.Scheme, roll, now)
	b.Snapshot.ServerVersion = cluster.ServerVersion
	// The nodes come first, so that a user who may read nothing always gets the
	// same error.
	nodes, err := b.putNodes(ctx)
	if err != nil {
		return nil, err
	}
	pools := poolReader{nodes: nodes, roll: roll}
	if roll.Spec.InPlace == nil {
		if err := clouds.ManagedNode(nodes, roll.Spec.Targets.Nodes); err != nil {
			return nil, err
		}
		if pools.cloud, err = cluster.Connect(ctx, nodes); err != nil {
			return nil, err
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	if pools.cloud != nil {
		for _, name := range roll.Spec.Pools {
			group.Go(func() error { return b.putPool(ctx, pools, name) })
		}
	}
	for _, kind := range otherKinds() {
		group.Go(func() error { return b.put(ctx, kind) })
	}
	var stopping []string
	group.Go(func() (err error) {
		if err = b.putRolls(ctx); err == nil {
			stopping = b.stopping()
			b.Storage, err = cluster.Storage(ctx, stopping)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	b.Snapshot.PutStorage(b.Storage, stopping, now)
	return &b.Result, nil
}

func (b *builder) putPool(ctx context.Context, pools poolReader, name string) error {
	read, err := pools.read(ctx, name)
	b.locked(func() {
		for name, pool := range read {
			b.Snapshot.PutPool(name, snapshot.GoalFor(b.Roll, name), pool, b.At)
		}
	})
	return err
}
