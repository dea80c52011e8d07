// Package listwatch connects a controller-runtime client to client-go's pager and reflector.
package listwatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Each lists the objects of the kind of empty page by page, and calls visit for each.
func Each[T runtime.Object](ctx context.Context, reader client.Reader, empty client.ObjectList, visit func(T)) error {
	pages := pager.New(listFunc(reader, empty, nil))
	pages.PageBufferSize = 0 // reading ahead would hold many pages of a large cluster in memory
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(T))
		return nil
	})
}

// listFunc ignores the resourceVersion that it is given, so that every list is a consistent read.
// A reflector would accept a stale list, which could show a status from before the caller's last write.
func listFunc(reader client.Reader, empty client.ObjectList, opts []client.ListOption) pager.ListPageFunc {
	return func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := empty.DeepCopyObject().(client.ObjectList)
		return list, reader.List(ctx, list, append(slices.Clip(opts), client.Limit(page.Limit), client.Continue(page.Continue))...)
	}
}

// A Cache holds the objects of one list, which a reflector keeps up to date.
type Cache[T client.Object] struct {
	cache.Store

	mu          sync.Mutex
	status      Status
	lastDeleted T
}

// Status says whether a Cache is up to date.
type Status struct {
	// Synced is true once the objects have been listed and a watch has started.
	Synced bool
	// Err is why the latest list or watch failed. It is nil again once a watch has started.
	Err error
}

// Pending reports whether the first attempt to fill the cache is still under way.
func (s Status) Pending() bool { return !s.Synced && s.Err == nil }

// Watch returns a cache of the objects that match opts, which is kept up to date until ctx ends.
func Watch[T client.Object](ctx context.Context, api client.WithWatch, empty client.ObjectList, opts ...client.ListOption) *Cache[T] {
	c := &Cache[T]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc)}
	list := listFunc(api, empty, opts)
	source := listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
			objects, err := list(ctx, page)
			if err != nil {
				c.record(err)
			}
			return objects, err
		},
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			events, err := api.Watch(ctx, empty.DeepCopyObject().(client.ObjectList), append(slices.Clip(opts), &client.ListOptions{Raw: &from})...)
			c.record(err)
			return events, err
		},
	}}
	// A person is waiting, so the retries do not slow down. The errors reach the caller through Status.
	reflector := cache.NewReflectorWithOptions(source, nil, c, cache.ReflectorOptions{Backoff: &wait.Backoff{Duration: time.Second}})
	go wait.UntilWithContext(ctx, func(ctx context.Context) { _ = reflector.ListAndWatchWithContext(ctx) }, time.Second)
	return c
}

// listThenWatch turns off the reflector's streaming list, so that a watch starts only once the store is filled.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (c *Cache[T]) record(err error) {
	// The URL of a watch is long, and differs with each try.
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("the API server does not answer: %w", request.Err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = Status{Synced: c.status.Synced || err == nil, Err: err}
}

// Objects returns the objects in order of name. The caller must not change them.
func (c *Cache[T]) Objects() (objects []T, status Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, object := range c.List() {
		objects = append(objects, object.(T))
	}
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects, c.status
}

// Delete is called by the reflector with the final state of an object.
func (c *Cache[T]) Delete(object any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastDeleted = object.(T)
	return c.Store.Delete(object)
}

// LastDeleted returns the final state of the object that was deleted last, or nil.
func (c *Cache[T]) LastDeleted() T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastDeleted
}
