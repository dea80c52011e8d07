package noderoll

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	nodeutil "k8s.io/component-helpers/node/util"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/snapshot"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// sources feed every watched object to the snapshot. The controller makes no
// decision before all of them have delivered their first list.
func (r *reconciler) sources(informers cache.Cache) []source.Source {
	sources := []source.Source{source.Func(func(_ context.Context, q queue) error {
		r.inbox.onPost(func() { q.Add(reconcile.Request{}) })
		return nil
	})}
	events := handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) { r.changed(nil, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) { r.changed(e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) { r.changed(e.Object, nil) },
	}
	for _, kind := range append(snapshot.ClusterKinds(), &v1alpha1.NodeRoll{}, &v1alpha1.NodeReplacement{}) {
		sources = append(sources, source.Kind[client.Object](informers, kind.(client.Object), events))
	}
	return sources
}

// changed handles one watch event. before is nil for a creation, and after is nil for a deletion.
func (r *reconciler) changed(before, after client.Object) {
	r.inbox.post(func(s *snapshot.Snapshot) {
		was := storagePodState(s, before)
		// After a relist, one update may stand for a deletion and a new object of the same name.
		if before != nil && (after == nil || after.GetUID() != before.GetUID()) {
			s.Delete(before)
		}
		if after != nil {
			s.Put(after)
		}
		// Some storage systems have no objects to watch, so their pods are the only sign of a change.
		if storagePodState(s, after) != was {
			r.pollers.pokeStorage()
		}
	})
	// When a Node is added, removed or changes readiness, the cloud and storage have probably changed
	// too.
	if readiness(before) != readiness(after) {
		r.pollers.pokePools()
		r.pollers.pokeStorage()
	}
}

// storagePodState returns the readiness of a storage system's pod. It is empty for any other object.
func storagePodState(s *snapshot.Snapshot, obj client.Object) string {
	if _, isPod := obj.(*snapshot.CachedPod); !isPod {
		return ""
	}
	switch pod := s.Pod(client.ObjectKeyFromObject(obj)); {
	case pod == nil || !s.Storage().Owns(pod):
		return ""
	case pod.Ready:
		return "ready"
	}
	return "unready"
}

// readiness returns a value that changes when a Node's Ready condition or boot ID does. It is empty for other kinds.
func readiness(obj client.Object) string {
	node, isNode := obj.(*corev1.Node)
	if !isNode {
		return ""
	}
	if _, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); ready != nil {
		return string(ready.Status) + node.Status.NodeInfo.BootID
	}
	return "registered"
}
