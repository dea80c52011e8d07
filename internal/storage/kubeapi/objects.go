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

// Patch sends patch, encoded as JSON, as a merge patch. One that holds
// metadata.resourceVersion applies only to that version of the object.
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

// Delete deletes an object. One that is gone already is no error.
func (a *API) Delete(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey, opts ...client.DeleteOption) error {
	if a.Offline() {
		return ErrOffline
	}
	return explain("delete", kind, client.IgnoreNotFound(a.Writer.Delete(ctx, reference(kind, key), opts...)))
}

// Evict asks for the eviction of exactly this pod, so that its budget has a say. One
// that is gone already is no error. A nil grace period is the pod's own.
func (a *API) Evict(ctx context.Context, pod *corev1.Pod, graceSeconds *int64) error {
	if a.Offline() {
		return ErrOffline
	}
	name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, GracePeriodSeconds: graceSeconds}
	err := a.Writer.SubResource("eviction").Create(ctx, &corev1.Pod{ObjectMeta: name}, &policyv1.Eviction{ObjectMeta: name, DeleteOptions: options})
	return explain("evict", corev1.SchemeGroupVersion.WithKind("Pod"), client.IgnoreNotFound(err))
}

// NotInstalled reports whether an error of List means that the cluster does
// not have the kind. A refusal or an outage never does.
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
		_ = kjson.Unmarshal(data, &object) // the name only adds to the error
		return item, fmt.Errorf("%s %q has a shape that replank does not know: %w", kind.GroupKind(), object.Name, err)
	}
	return item, nil
}

// explain says what was tried, and for a refusal which permission is missing.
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
