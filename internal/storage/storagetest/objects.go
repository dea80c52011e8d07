package storagetest

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Put creates or replaces an object, which may be any struct that marshals to its JSON.
func (c *Cluster) Put(kind schema.GroupVersionKind, object any) {
	c.t.Helper()
	data, err := json.Marshal(object)
	c.must(err)
	next := &unstructured.Unstructured{}
	c.must(json.Unmarshal(data, &next.Object))
	next.SetGroupVersionKind(kind)
	stored := next.DeepCopy()
	if err := c.Get(c.t.Context(), client.ObjectKeyFromObject(next), stored); err != nil {
		c.must(c.Create(c.t.Context(), next))
		return
	}
	// An update would not change the status of a built-in kind, so the object is created again.
	c.must(c.Delete(c.t.Context(), stored))
	next.SetResourceVersion("")
	c.must(c.Create(c.t.Context(), next))
}

// PutNode creates or replaces a Node.
func (c *Cluster) PutNode(name, zone string, ready bool) {
	c.t.Helper()
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
	if ready {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	c.Put(corev1.SchemeGroupVersion.WithKind("Node"), node)
}

// DeleteNode deletes a Node.
func (c *Cluster) DeleteNode(name string) {
	c.t.Helper()
	c.must(c.Delete(c.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// PutPod creates or replaces a pod that is Ready on a node.
func (c *Cluster) PutPod(namespace, name, node string, labels map[string]string) {
	c.t.Helper()
	c.Put(corev1.SchemeGroupVersion.WithKind("Pod"), corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	})
}

// PutBoundVolume creates a PersistentVolume that is bound to the PVC shop/name. The volume's name and CSI
// handle are also name.
func (c *Cluster) PutBoundVolume(driver, name string) {
	c.t.Helper()
	pv := corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: name}
	c.Put(corev1.SchemeGroupVersion.WithKind("PersistentVolume"), pv)
}

// PutPodWithClaim stores a Pending pod that uses the claim of a volume from PutBoundVolume.
func (c *Cluster) PutPodWithClaim(name string) {
	c.t.Helper()
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	c.Put(corev1.SchemeGroupVersion.WithKind("Pod"), pod)
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
