// Package kubelet gives every machine in a fleet a kubelet, real or emulated, and stands in for the
// cloud's controller of Nodes.
package kubelet

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
)

// CPUs is the size of every emulated node.
const CPUs = 16

// Config is what the kubelets need.
type Config struct {
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Fleet     *fleet.Fleet
	// PodStart is the time from a pod's placement to its being Ready.
	PodStart time.Duration
	// TLS serves the API server's calls, and must demand its certificate.
	TLS *tls.Config
	Log *slog.Logger
}

// Kubelets is all the emulated kubelets of a sandbox. kwok plays each pod's stages, and Kubelets decides
// which one is due.
type Kubelets struct {
	Config
	cloudController
	pods      corelisters.PodLister
	volumes   volumes
	player    *player
	endpoints map[int]*http.Server // by serial; used only by power

	// powerMu orders the changes that are shown of machines. It is taken before mu.
	powerMu sync.Mutex

	mu        sync.Mutex
	performed map[types.UID]bool       // pods that have changed their machine
	machines  map[string]fleet.Machine // by node name, as far as power has got
	playing   map[cache.ObjectName]requestedStage
	stuck     map[string]bool // apps whose pods do not turn Ready
	failJobs  bool
	open      bool
	executor  storage.Executor
}

// Start runs emulated kubelets until ctx is done. Until Open, pods start at once.
func Start(ctx context.Context, config Config) (*Kubelets, error) {
	player, err := startPlayer(ctx, config.Client, config.PodStart)
	if err != nil {
		return nil, err
	}
	pods := config.Informers.Core().V1().Pods()
	k := &Kubelets{
		Config:    config,
		pods:      pods.Lister(),
		volumes:   newVolumes(config.Informers),
		player:    player,
		endpoints: map[int]*http.Server{},
		machines:  map[string]fleet.Machine{},
		playing:   map[cache.ObjectName]requestedStage{},
		performed: map[types.UID]bool{},
		stuck:     map[string]bool{},
	}
	changed := func(pod any) {
		if name, err := cache.DeletionHandlingObjectToName(pod); err == nil {
			k.syncPod(ctx, name)
		}
	}
	if _, err := pods.Informer().AddEventHandler(onChange(changed)); err != nil {
		return nil, err
	}
	if err := k.watchVolumes(ctx); err != nil {
		return nil, err
	}
	config.Informers.Start(ctx.Done())
	k.client, k.fleet, k.log = config.Client, config.Fleet, config.Log
	k.follow(ctx, func(e fleet.Event) { k.power(ctx, e) })
	return k, nil
}

func onChange(changed func(any)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: changed}
}

// Open ends the setup phase. From now on pods take PodStart to start, and exec goes to executor, which
// may be nil.
func (k *Kubelets) Open(executor storage.Executor) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.open, k.executor = true, executor
}

// Stick keeps pods with the label app=name from turning Ready. Those that are
// Ready stay so.
func (k *Kubelets) Stick(ctx context.Context, name string) {
	k.mu.Lock()
	k.stuck[name] = true
	k.mu.Unlock()
	k.syncPods(ctx, "")
}

// FailJobs says whether pods that run to completion fail.
func (k *Kubelets) FailJobs(ctx context.Context, fail bool) {
	k.mu.Lock()
	k.failJobs = fail
	k.mu.Unlock()
	k.syncPods(ctx, "")
}

// Unstick undoes every Stick.
func (k *Kubelets) Unstick(ctx context.Context) {
	k.mu.Lock()
	clear(k.stuck)
	k.mu.Unlock()
	k.syncPods(ctx, "")
}
