package baseline

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

const workerIDLabel = "ibm-cloud.kubernetes.io/worker-id"

// nodeWatch wakes its waiters as soon as a node changes.
type nodeWatch struct {
	lister  corelisters.NodeLister
	key     func(*corev1.Node) string
	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change
}

func watchNodes(ctx context.Context, kubeconfig string, key func(*corev1.Node) string) (*nodeWatch, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	nodes := factory.Core().V1().Nodes()
	w := &nodeWatch{lister: nodes.Lister(), key: key, changed: make(chan struct{})}
	wake := func(any) {
		w.mu.Lock()
		defer w.mu.Unlock()
		close(w.changed)
		w.changed = make(chan struct{})
	}
	if _, err := nodes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: wake, UpdateFunc: func(_, node any) { wake(node) }, DeleteFunc: wake,
	}); err != nil {
		return nil, err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return w, ctx.Err()
}

func workerID(node *corev1.Node) string { return node.Labels[workerIDLabel] }

func (w *nodeWatch) byKey() map[string]*corev1.Node {
	nodes, _ := w.lister.List(labels.Everything()) // a lister does not fail
	byKey := map[string]*corev1.Node{}
	for _, node := range nodes {
		byKey[w.key(node)] = node
	}
	return byKey
}

func (w *nodeWatch) until(ctx context.Context, what string, done func(map[string]*corev1.Node) bool) error {
	for {
		w.mu.Lock()
		changed := w.changed
		w.mu.Unlock()
		if done(w.byKey()) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, context.Cause(ctx))
		}
	}
}
