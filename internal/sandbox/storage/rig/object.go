package rig

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
)

// Object is a custom kind, cut down to the fields that a model uses.
type Object[Spec, Status any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// List is a list of a custom kind.
type List[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (o *Object[Spec, Status]) DeepCopyObject() runtime.Object { return deepCopy(o) }

// DeepCopyObject implements runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object { return deepCopy(l) }

func deepCopy[T any](from *T) *T {
	to := new(T)
	data, _ := json.Marshal(from) // these kinds hold nothing that JSON cannot
	_ = json.Unmarshal(data, to)
	return to
}

func (s Setup) register(scheme *runtime.Scheme) {
	version := schema.FromAPIVersionAndKind(s.APIVersion, "").GroupVersion()
	for kind, object := range s.Kinds {
		scheme.AddKnownTypeWithName(version.WithKind(kind), object)
	}
	if len(s.Kinds) > 0 {
		metav1.AddToGroupVersion(scheme, version)
	}
}

// Edit patches an object that has no status subresource, if change alters it.
func Edit[Spec, Status any](ctx context.Context, set *mirror.Set[*Object[Spec, Status]], from *Object[Spec, Status], change func(*Object[Spec, Status])) error {
	to := deepCopy(from)
	if change(to); equality.Semantic.DeepEqual(from, to) {
		return nil
	}
	return set.Patch(ctx, from, to)
}

// Serving returns a pod with the label for which Serves is true, or nil.
func (r *Rig) Serving(label, value string) *corev1.Pod {
	for _, pod := range r.Pods.List() {
		if pod.Labels[label] == value && r.Serves(pod) {
			return pod
		}
	}
	return nil
}

// Serves reports whether a pod is Ready, is not terminating, and has started in its machine's present boot.
func (r *Rig) Serves(pod *corev1.Pod) bool {
	if pod == nil || pod.DeletionTimestamp != nil {
		return false
	}
	m, _ := r.Fleet.ByNode(pod.Spec.NodeName)
	return kubelet.PodRuns(pod, m)
}
