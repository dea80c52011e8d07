package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A CachedPod replaces a pod in an informer's cache, where even an emptied corev1.Pod would take
// several times the memory. Put and Delete accept it.
type CachedPod struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	pod *Pod
}

// NewCachedPod trims a pod, and keeps only the metadata that an informer needs.
func NewCachedPod(pod *corev1.Pod) *CachedPod {
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}
	return &CachedPod{ObjectMeta: meta, pod: NewPod(pod)}
}

// Pod returns the pod. Only its snapshot may change it.
func (c *CachedPod) Pod() *Pod { return c.pod }

// DeepCopyObject shares the Pod, which only its snapshot may change.
func (c *CachedPod) DeepCopyObject() runtime.Object { return new(*c) }
