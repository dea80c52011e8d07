package noderoll

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/replank/replank/internal/controller/poll"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage/systems"
)

const (
	longestCloudPause   = 5 * time.Second
	longestStoragePause = 3 * time.Second
	readTimeout         = time.Minute
	// A large pool or storage system changes all the time and is slow to read, so the pause grows with its size.
	pausePerMachine = 3 * time.Millisecond
)

// pollers keeps the snapshot's view of the cloud and of storage current, in the background. It runs
// one poller for each pool in a roll, and one for all storage. Nothing is polled while there is no
// unfinished roll.
type pollers struct {
	ctx       context.Context
	cloud     provider.Provider
	systems   *systems.Set
	informers cache.Cache
	inbox     *inbox
	// watched has a key for each schema.GroupVersionKind of storage that is being watched.
	watched sync.Map

	mu      sync.Mutex
	pools   map[poolRead]poller
	storage *poller
	// stopping is the nodes that storage is asked about. storageReadAt is when the last read began.
	stopping      []string
	storageReadAt time.Time
}

type poolRead struct {
	name string
	goal provider.Goal
}

type poller struct {
	*poll.Poller
	stop context.CancelFunc
}

func (r *pollers) start(longestPause time.Duration, read func(context.Context) time.Duration) poller {
	ctx, stop := context.WithCancel(r.ctx)
	p := poller{Poller: poll.New(longestPause), stop: stop}
	go p.Run(ctx, read)
	return p
}

// follow starts, stops and triggers the pollers as a decision asks.
func (r *pollers) follow(d planner.Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for read, p := range r.pools {
		if goal, wanted := d.Pools[read.name]; !wanted || goal != read.goal {
			p.stop()
			delete(r.pools, read)
		}
	}
	for name, goal := range d.Pools {
		if read := (poolRead{name, goal}); r.pools[read].Poller == nil {
			r.pools[read] = r.start(longestCloudPause, func(ctx context.Context) time.Duration { return r.readPool(ctx, read) })
		}
	}

	r.stopping = d.Stopping
	switch {
	case r.storage == nil && d.ReadStorage:
		r.storage = new(r.start(longestStoragePause, r.readStorage))
	case r.storage != nil && !d.ReadStorage:
		r.storage.stop()
		r.storage = nil
	case r.storage != nil && !r.storageReadAt.After(d.StorageAfter):
		r.storage.Demand()
	}
}

func (r *pollers) readPool(running context.Context, read poolRead) (minPause time.Duration) {
	ctx, cancel := context.WithTimeout(running, readTimeout)
	defer cancel()
	began := time.Now()
	pool, err := r.cloud.Read(ctx, read.name, read.goal)
	if running.Err() != nil {
		return 0
	}
	r.inbox.post(func(s *snapshot.Snapshot) {
		if err != nil {
			s.FailPool(read.name, read.goal, err, began)
		} else {
			s.PutPool(read.name, read.goal, pool, began)
		}
	})
	if refusal := provider.Refusal(err); refusal != nil {
		return refusal.RetryAfter
	}
	return min(time.Duration(len(pool.Machines))*pausePerMachine, longestCloudPause)
}

func (r *pollers) readStorage(running context.Context) (minPause time.Duration) {
	r.mu.Lock()
	began, stopping := time.Now(), r.stopping
	r.storageReadAt = began
	r.mu.Unlock()

	status, err := r.systems.Status(running, stopping)
	status.Duration = time.Since(began)
	if running.Err() != nil {
		return 0
	}
	r.inbox.post(func(s *snapshot.Snapshot) {
		if err != nil {
			s.FailStorage(err)
		} else {
			s.PutStorage(status, stopping, began)
		}
	})
	ctx, cancel := context.WithTimeout(running, readTimeout)
	defer cancel()
	for _, kind := range r.systems.Watches() {
		r.watch(ctx, kind)
	}
	for _, report := range status.Reports {
		minPause = max(minPause, time.Duration(len(report.Members))*pausePerMachine)
	}
	return min(minPause, longestStoragePause)
}

// watch makes changes to a kind of storage object trigger a read of storage. The watch only saves
// time, so a failure is ignored: polling continues, and the watch is tried again after the next read.
func (r *pollers) watch(ctx context.Context, kind schema.GroupVersionKind) {
	if _, watched := r.watched.Load(kind); watched {
		return
	}
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	informer, err := r.informers.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { r.pokeStorage() },
			UpdateFunc: func(_, _ any) { r.pokeStorage() },
			DeleteFunc: func(any) { r.pokeStorage() },
		})
	}
	if err == nil {
		r.watched.Store(kind, true)
	}
}

// after triggers the read that will show an action's effect.
func (r *pollers) after(effect action.Effect) {
	switch effect.(type) {
	case action.Mark, action.Evict, action.Scale, action.DeleteNode, action.RunCheck, action.RunProbe, action.DeleteClaim,
		action.ReadCause, action.AskMigration, action.RemoveJob, action.RunTask, action.RemoveTask:
	case action.StorageCall:
		r.pokeStorage()
	default:
		r.pokePools()
	}
}

func (r *pollers) pokePools() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pools {
		p.Poke()
	}
}

func (r *pollers) pokeStorage() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.storage != nil {
		r.storage.Poke()
	}
}
