package guard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/placement"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// A memory is what the guard knows of the cluster, kept current by watches. It is safe for concurrent use. The
// objects in it are the informers' own, and must not be changed.
type memory struct {
	mu    sync.RWMutex
	nodes map[string]*corev1.Node
	pods  map[types.NamespacedName]*snapshot.Pod
	// holds has the guard's holds, by node.
	holds map[string]*v1alpha1.NodeHold
	// work has the unfinished NodeReplacements, by node and then by name.
	work map[string]map[string]*v1alpha1.NodeReplacement
	// registered means that the webhook's configuration exists.
	registered bool

	once    sync.Once
	filled  error
	changed []func(obj any)
}

func newMemory() *memory {
	return &memory{
		nodes: map[string]*corev1.Node{}, pods: map[types.NamespacedName]*snapshot.Pod{},
		holds: map[string]*v1alpha1.NodeHold{}, work: map[string]map[string]*v1alpha1.NodeReplacement{},
	}
}

// fill starts the watches, once, and returns when each has delivered its first list.
func (m *memory) fill(ctx context.Context, informers cache.Cache) error {
	m.once.Do(func() {
		handler := toolscache.ResourceEventHandlerFuncs{
			AddFunc: func(obj any) { m.apply(nil, obj) }, UpdateFunc: m.apply, DeleteFunc: func(obj any) { m.apply(obj, nil) },
		}
		for _, kind := range []client.Object{&corev1.Node{}, &corev1.Pod{}, &v1alpha1.NodeHold{}, &v1alpha1.NodeReplacement{}, &admissionv1.ValidatingWebhookConfiguration{}} {
			informer, err := informers.GetInformer(ctx, kind)
			var registration toolscache.ResourceEventHandlerRegistration
			if err == nil {
				registration, err = informer.AddEventHandler(handler)
			}
			if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
				err = ctx.Err()
			}
			if err != nil {
				m.filled = fmt.Errorf("the guard cannot watch %T: %w", kind, err)
				return
			}
		}
	})
	return m.filled
}

// onChange has f called with each object that changes, other than a pod. f must not block.
func (m *memory) onChange(f func(obj any)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed = append(m.changed, f)
}

// apply takes one watch event. before is nil for a creation, and after is nil for a deletion.
func (m *memory) apply(before, after any) {
	if tombstone, is := before.(toolscache.DeletedFinalStateUnknown); is {
		before = tombstone.Obj
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forget(before)
	m.remember(after)
	obj := cmp.Or(after, before)
	if _, isPod := obj.(*snapshot.CachedPod); !isPod {
		for _, f := range m.changed {
			f(obj)
		}
	}
}

func (m *memory) forget(obj any) {
	switch o := obj.(type) {
	case *corev1.Node:
		delete(m.nodes, o.Name)
	case *snapshot.CachedPod:
		delete(m.pods, o.Pod().NamespacedName)
	case *v1alpha1.NodeHold:
		if o.Name == holdName(o.Spec.Node) {
			delete(m.holds, o.Spec.Node)
		}
	case *v1alpha1.NodeReplacement:
		node := state.NodeName(o)
		if delete(m.work[node], o.Name); len(m.work[node]) == 0 {
			delete(m.work, node)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		m.registered = m.registered && o.Name != v1alpha1.GuardWebhook
	}
}

func (m *memory) remember(obj any) {
	switch o := obj.(type) {
	case *corev1.Node:
		m.nodes[o.Name] = o
	case *snapshot.CachedPod:
		m.pods[o.Pod().NamespacedName] = o.Pod()
	case *v1alpha1.NodeHold:
		if o.Name == holdName(o.Spec.Node) && o.Labels[v1alpha1.GuardLabel] != "" {
			m.holds[o.Spec.Node] = o
		}
	case *v1alpha1.NodeReplacement:
		if node := state.NodeName(o); node != "" && !o.Status.Phase.Finished() {
			if m.work[node] == nil {
				m.work[node] = map[string]*v1alpha1.NodeReplacement{}
			}
			m.work[node][o.Name] = o
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		m.registered = m.registered || o.Name == v1alpha1.GuardWebhook
	}
}

// nodeOf returns a pod and its Node. Either may be nil.
func (m *memory) nodeOf(name types.NamespacedName) (*snapshot.Pod, *corev1.Node) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if pod := m.pods[name]; pod != nil {
		return pod, m.nodes[pod.Node]
	}
	return nil, nil
}

func (m *memory) holdOf(node string) *v1alpha1.NodeHold {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.holds[node]
}

// cleared reports whether some roll or hold has storage's word that the node may stop or, if removal is set,
// lose its disks. That covers our own deletions, which Cluster API follows with a drain of its own.
func (m *memory) cleared(node *corev1.Node, removal bool) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if hold := m.holds[node.Name]; hold != nil && hold.DeletionTimestamp != nil {
		return false
	}
	for _, rep := range m.work[node.Name] {
		switch status := &rep.Status; status.Phase {
		case v1alpha1.Drained, v1alpha1.Deleting:
			if state.ProviderID(rep) == provider.CanonicalID(node.Spec.ProviderID) {
				return true
			}
		case v1alpha1.Maintaining:
			if !removal && status.InPlace != nil && status.InPlace.NodeUID == node.UID {
				return true
			}
		case v1alpha1.Held:
			safe := state.WaitsFor(status.Wait, v1alpha1.ReasonAwaitingRelease) && status.InPlace != nil
			if safe && status.InPlace.NodeUID == node.UID && (!removal || status.Method != v1alpha1.Stop) {
				return true
			}
		}
	}
	return false
}

// keeps reports whether a hold that has cleared a node still keeps one of its pods from the drainer.
func (m *memory) keeps(node, pod string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, rep := range m.work[node] {
		if status := rep.Status.InPlace; status != nil && slices.Contains(status.KeptPods, pod) {
			return true
		}
	}
	return false
}

// letGo reports whether a node that is gone had storage's word for that. It may have got it since the last pass.
func (m *memory) letGo(node *corev1.Node) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, rep := range m.work[node.Name] {
		if state.Reached(rep, v1alpha1.Deleting) || (state.Reached(rep, v1alpha1.Held) && rep.Status.Method != v1alpha1.Stop) {
			return true
		}
	}
	return false
}

// maintained reports whether a roll of ours is rebooting the node.
func (m *memory) maintained(node string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, rep := range m.work[node] {
		if state.Reached(rep, v1alpha1.Maintaining) {
			return true
		}
	}
	return false
}

// A view is the memory at one moment, for the leader.
type view struct {
	nodes      []*corev1.Node
	holds      map[string]*v1alpha1.NodeHold
	registered bool
	// busy means that some roll or hold is at work, and may be moving replicas.
	busy bool
}

func (m *memory) view() view {
	m.mu.RLock()
	defer m.mu.RUnlock()
	nodes := slices.SortedFunc(maps.Values(m.nodes), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	v := view{nodes: nodes, holds: maps.Clone(m.holds), registered: m.registered}
	for _, reps := range m.work {
		for _, rep := range reps {
			v.busy = v.busy || rep.Status.Phase == v1alpha1.Copying
		}
	}
	return v
}

// undrained reports whether the node still runs a pod that a drain evicts.
func (m *memory) undrained(node string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, pod := range m.pods {
		// A pod that tolerates the drain's taints may have come back.
		if pod.Node == node && !pod.Finished && !pod.Mirror && !pod.Terminating() && pod.Owner.Kind != "DaemonSet" && !placement.Tolerates(pod, marks.DrainTaints()) {
			return true
		}
	}
	return false
}
