package local_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/local"
	"github.com/replank/replank/internal/storage/storagetest"
)

func TestGenericEphemeralVolumeIsNoSoleCopy(t *testing.T) {
	pod := func(phase corev1.PodPhase, source corev1.VolumeSource) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cache", UID: "pod-1"},
			Spec:       corev1.PodSpec{NodeName: "a", Volumes: []corev1.Volume{{Name: "tmp", VolumeSource: source}}},
			Status:     corev1.PodStatus{Phase: phase},
		}
	}
	ephemeral := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}
	byName := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "cache-tmp"}}
	foreign := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cache-tmp", UID: "1"}}
	owned := foreign.DeepCopy()
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "cache", UID: "pod-1", Controller: new(true)}}
	const remove, retain = corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain

	for name, test := range map[string]struct {
		policy  corev1.PersistentVolumeReclaimPolicy
		phase   corev1.PersistentVolumePhase
		objects []client.Object
		want    string
	}{
		"running pod, no claim in sight":     {remove, corev1.VolumeBound, []client.Object{pod(corev1.PodRunning, ephemeral)}, ""},
		"pending pod that owns the claim":    {remove, corev1.VolumeBound, []client.Object{pod(corev1.PodPending, ephemeral), owned}, ""},
		"somebody else's claim has its name": {remove, corev1.VolumeBound, []client.Object{pod(corev1.PodPending, ephemeral), foreign}, "a"},
		"ordinary claim that a pod owns":     {remove, corev1.VolumeBound, []client.Object{pod(corev1.PodRunning, byName), owned}, "a"},
		"retained":                           {retain, corev1.VolumeBound, []client.Object{pod(corev1.PodRunning, ephemeral), owned}, "a"},
		"released, to be deleted":            {remove, corev1.VolumeReleased, nil, ""},
		"released, and nothing deletes it":   {remove, corev1.VolumeFailed, nil, ""},
		"released and retained":              {retain, corev1.VolumeReleased, nil, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			pv := volume("local", corev1.LabelHostname, "host-a")
			pv.Spec.ClaimRef.Name, pv.Spec.PersistentVolumeReclaimPolicy, pv.Status.Phase = "cache-tmp", test.policy, test.phase
			objects := []client.Object{pv, node("a")}
			for _, object := range test.objects {
				objects = append(objects, object.DeepCopyObject().(client.Object))
			}
			report, err := local.New(storagetest.NewCluster(t, objects...).Dump(), claimed).Read(t.Context(), nil)
			if got := holders(report); err != nil || got != test.want {
				t.Errorf("held on %q (error %v), want %q", got, err, test.want)
			}
		})
	}
}

func TestLocalPathVolumeOnASharedFilesystemIsOnNoNode(t *testing.T) {
	for name, annotations := range map[string]map[string]string{
		"manifest":        {"pv.kubernetes.io/provisioned-by": "rancher.io/local-path"},
		"chart":           {"pv.kubernetes.io/provisioned-by": "cluster.local/nfs-local-path-provisioner"},
		"name of its own": {"pv.kubernetes.io/provisioned-by": "example.com/shared", "local.path.provisioner/selected-node": ""},
	} {
		t.Run(name, func(t *testing.T) {
			shared, pinned := volume("hostPath", ""), volume("hostPath", corev1.LabelHostname, "host-a")
			shared.Annotations, pinned.Annotations = annotations, annotations
			if report := read(t, shared); len(report.Members) > 0 {
				t.Errorf("members = %+v, want none", report.Members)
			}
			if got := holders(read(t, pinned)); got != "a" {
				t.Errorf("a volume with a node affinity is held on %q, want a", got)
			}
		})
	}
}
