package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

const (
	// cloudTimeout bounds one call to the cloud, with its retries.
	cloudTimeout  = 30 * time.Second
	parallelPools = 4
)

// Sources holds the clients through which Gather reads.
type Sources struct {
	Reader client.Reader
	// Cloud returns the provider that the nodes belong to, and its name. The
	// name is empty for an imported cluster.
	Cloud func(context.Context, []corev1.Node) (string, provider.Provider, error)
	// Storage asks every storage system. It is never called before or during a call of Cloud.
	Storage func(context.Context) (storage.Status, error)
	// Management reaches the cluster that has Cluster API's Machines. It may be nil.
	Management func() (client.Reader, error)
}

// facts holds what the sources returned.
type facts struct {
	nodes    []corev1.Node
	provider string
	// pools has an entry for each pool that the cloud listed, which is nil if the pool could not be read.
	// poolsListed means that the list is complete.
	pools       map[string]*provider.Pool
	poolsListed bool
	// autoscaledGroups are those in the cluster autoscaler's status.
	autoscaledGroups []string
	storage          storage.Status
	forced           []ForcedDrain

	declared     []v1alpha1.WorkerPool
	addons       []v1alpha1.ClusterAddon
	zfs          []v1alpha1.ZFSPool
	rolls        []v1alpha1.NodeRoll
	replacements []v1alpha1.NodeReplacement
	services     []corev1.Service
	ingresses    []networkingv1.Ingress

	mu       sync.Mutex
	failures []Failure
}

// Gather reads all the sources concurrently.
func Gather(ctx context.Context, sources Sources, now time.Time) Inventory {
	f, api := &facts{}, &kubeapi.API{Reader: sources.Reader}
	ours := v1alpha1.GroupVersion().WithKind
	var wg sync.WaitGroup
	wg.Go(func() { f.declared = list[v1alpha1.WorkerPool](ctx, f, api, "workerpools", ours("WorkerPool")) })
	wg.Go(func() { f.addons = list[v1alpha1.ClusterAddon](ctx, f, api, "clusteraddons", ours("ClusterAddon")) })
	wg.Go(func() { f.zfs = list[v1alpha1.ZFSPool](ctx, f, api, "zfspools", ours("ZFSPool")) })
	wg.Go(func() {
		f.services = list[corev1.Service](ctx, f, api, "services", corev1.SchemeGroupVersion.WithKind("Service"))
	})
	wg.Go(func() {
		f.ingresses = list[networkingv1.Ingress](ctx, f, api, "ingresses", networkingv1.SchemeGroupVersion.WithKind("Ingress"))
	})
	wg.Go(func() { f.readAutoscaler(ctx, api) })
	f.nodes = list[corev1.Node](ctx, f, api, "nodes", corev1.SchemeGroupVersion.WithKind("Node"))
	// The rolls are read after the nodes, so that the marks of a new roll are not mistaken for leftovers.
	wg.Go(func() { f.rolls = list[v1alpha1.NodeRoll](ctx, f, api, "noderolls", ours("NodeRoll")) })
	wg.Go(func() {
		f.replacements = list[v1alpha1.NodeReplacement](ctx, f, api, "nodereplacements", ours("NodeReplacement"))
	})
	if f.failed("nodes") {
		f.fail("cloud", errors.New("the nodes say which cloud this is, and they could not be read"))
	} else if name, cloud, err := sources.Cloud(ctx, f.nodes); err != nil {
		f.fail("cloud", err)
	} else {
		f.provider = name
		wg.Go(func() { f.readPools(ctx, cloud) })
	}
	var err error
	if f.storage, err = sources.Storage(ctx); err != nil {
		f.fail("storage", err)
	}
	for name, message := range f.storage.Failures {
		f.fail("storage/"+name, errors.New(message))
	}
	f.readForcedDrains(ctx, api, sources.Management)
	wg.Wait()
	return f.inventory(now)
}

func (f *facts) inventory(now time.Time) Inventory {
	slices.SortFunc(f.failures, func(a, b Failure) int { return cmp.Compare(a.Source, b.Source) })
	inv := Inventory{
		Provider: f.provider, Storage: f.systems(), Addons: []Addon{}, Ingress: f.ingress(), Cleanups: f.cleanups(now),
		Failures: append([]Failure{}, f.failures...), Systems: f.storage, ForcedDrains: append([]ForcedDrain{}, f.forced...),
	}
	f.addMachines(&inv)
	f.addPools(&inv)
	for _, object := range f.addons {
		status := object.Status
		addon := Addon{
			Declaration:    declarationOf(&object, status.ObservedGeneration, status.Conditions),
			ServiceAccount: object.Spec.ServiceAccount.String(), Objects: len(status.Objects), Drifted: []string{},
		}
		for _, o := range status.Objects {
			if o.Drift != nil {
				addon.Drifted = append(addon.Drifted, o.String())
			}
		}
		inv.Addons = append(inv.Addons, addon)
	}
	return inv
}

// list returns no objects, and records no failure, for a kind that is not installed.
func list[T any](ctx context.Context, f *facts, api *kubeapi.API, source string, kind schema.GroupVersionKind) []T {
	items, err := kubeapi.List[T](ctx, api, kind)
	if err != nil && !kubeapi.NotInstalled(err) {
		f.fail(source, err)
	}
	return items
}

func (f *facts) readPools(ctx context.Context, cloud provider.Provider) {
	names, err := callCloud(ctx, cloud.Pools)
	// If the cluster has several providers, names may hold the pools of those that answered.
	if f.poolsListed = err == nil; err != nil {
		f.fail("cloud", err)
	}
	f.pools = map[string]*provider.Pool{}
	var group errgroup.Group
	group.SetLimit(parallelPools)
	for _, name := range names {
		group.Go(func() error {
			pool, err := callCloud(ctx, func(ctx context.Context) (provider.Pool, error) { return cloud.Read(ctx, name, provider.Goal{}) })
			read := &pool
			switch {
			case provider.Is(err, provider.NotFound):
				// The pool was deleted after it was listed.
				return nil
			case err != nil:
				f.fail("pool/"+name, err)
				read = nil
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			f.pools[name] = read
			return nil
		})
	}
	_ = group.Wait() // failures are in f
}

func callCloud[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	answer, err := call(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("the cloud did not answer within %s: %w", cloudTimeout, err)
	}
	return answer, err
}

func (f *facts) fail(source string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures = append(f.failures, Failure{Source: source, Message: err.Error()})
}

func (f *facts) failed(source string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.failures, func(failure Failure) bool { return failure.Source == source })
}
