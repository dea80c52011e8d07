package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

// Get reads one object into the caller's own struct.
func Get[T any](ctx context.Context, api *API, kind schema.GroupVersionKind, key client.ObjectKey) (T, error) {
	object := reference(kind, key)
	var none T
	if err := api.Reader.Get(ctx, key, object); err != nil {
		return none, explain("get", kind, err)
	}
	data, err := json.Marshal(object.Object)
	if err != nil {
		return none, explain("get", kind, err)
	}
	return decode[T](data, kind)
}

// Patch encodes patch as JSON and sends it as a merge patch. If the patch sets metadata.resourceVersion,
// it applies only to that version of the object.
func (a *API) Patch(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey, patch any) error {
	if a.Offline() {
		return ErrOffline
	}
	data, err := json.Marshal(patch)
	if err == nil {
		err = a.Writer.Patch(ctx, reference(kind, key), client.RawPatch(types.MergePatchType, data))
	}
	return explain("patch", kind, err)
}

// Annotate stores value, as JSON, in an annotation of an object, or removes the annotation if
// value is nil. A spec that is not nil is merged in the same write. The write fails with a
// conflict if the object has changed since it was read.
func Annotate[T any](ctx context.Context, api *API, kind schema.GroupVersionKind, object metav1.Object, annotation string, value *T, spec any) error {
	text, err := AnnotationValue(value)
	if err != nil {
		return err
	}
	annotations := map[string]*string{annotation: text}
	patch := map[string]any{"metadata": map[string]any{"resourceVersion": object.GetResourceVersion(), "annotations": annotations}}
	if spec != nil {
		patch["spec"] = spec
	}
	return api.Patch(ctx, kind, client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetName()}, patch)
}

// AnnotationValue returns value as JSON for a merge patch, or nil, which removes the annotation.
func AnnotationValue[T any](value *T) (*string, error) {
	if value == nil {
		return nil, nil
	}
	text, err := json.Marshal(value)
	return new(string(text)), err
}

// Delete deletes an object. It succeeds if the object is already gone.
func (a *API) Delete(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey, opts ...client.DeleteOption) error {
	if a.Offline() {
		return ErrOffline
	}
	return explain("delete", kind, client.IgnoreNotFound(a.Writer.Delete(ctx, reference(kind, key), opts...)))
}

// Evict evicts the pod with this UID through the Eviction API, so that its PodDisruptionBudget applies. It
// succeeds if the pod is already gone. A nil graceSeconds keeps the pod's own.
func (a *API) Evict(ctx context.Context, pod *corev1.Pod, graceSeconds *int64) error {
	if a.Offline() {
		return ErrOffline
	}
	name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, GracePeriodSeconds: graceSeconds}
	eviction := &policyv1.Eviction{ObjectMeta: name, DeleteOptions: options}
	// The guard would take it for another tool's drain of the node that the roll has cordoned.
	eviction.Labels = map[string]string{v1alpha1.OwnEvictionLabel: "true"}
	err := a.Writer.SubResource("eviction").Create(ctx, &corev1.Pod{ObjectMeta: name}, eviction)
	return explain("evict", CoreKind("Pod"), client.IgnoreNotFound(err))
}

// NotInstalled reports whether an error of List means that the cluster does not have the kind. It is false
// for a denied permission or an outage.
func NotInstalled(err error) bool {
	// A kind that was removed after the client first saw it gives NotFound.
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
}

func reference(kind schema.GroupVersionKind, key client.ObjectKey) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	return object
}

func decode[T any](data []byte, kind schema.GroupVersionKind) (T, error) {
	var item T
	if err := kjson.Unmarshal(data, &item); err != nil {
		var object metav1.PartialObjectMetadata
		_ = kjson.Unmarshal(data, &object) // the name is only for the message
		return item, fmt.Errorf("%s %q has a shape that replank does not know: %w", kind.GroupKind(), object.Name, err)
	}
	return item, nil
}

// explain adds the verb and resource to an error and, for Forbidden, names the missing permission.
func explain(verb string, kind schema.GroupVersionKind, err error) error {
	if err == nil {
		return nil
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	resource := plural.GroupResource()
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s %s: %w. replank needs the permission to %[1]s %[2]s", verb, resource, err)
	}
	return fmt.Errorf("%s %s: %w", verb, resource, err)
}
