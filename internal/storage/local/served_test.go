package local_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestOnlyAVolumeThatServesPodsOnOtherNodesBearsOnAStop(t *testing.T) {
	share := func(server string) *corev1.PersistentVolume {
		pv := volume("", "")
		pv.Name, pv.Spec.ClaimRef.Name = "pv-2", "share"
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: server}}
		return pv
	}
	pod := func(claim string, phase corev1.PodPhase, port int32) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: claim}, Status: corev1.PodStatus{Phase: phase}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: port}}}},
			Volumes:    []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}},
		}}
	}
	disk := func() *corev1.PersistentVolume { return volume("local", corev1.LabelHostname, "host-a") }
	const running, web, nfs = corev1.PodRunning, 80, 2049
	for name, test := range map[string]struct {
		objects       []client.Object
		local, unused bool
	}{
		"a database's disk":                  {[]client.Object{disk(), pod("data", running, web), share("192.0.2.9"), pod("share", running, web)}, true, false},
		"an NFS server's disk":               {[]client.Object{disk(), pod("data", running, nfs), share("192.0.2.9"), pod("share", running, web)}, false, false},
		"the disk of an idle NFS server":     {[]client.Object{disk(), pod("data", running, nfs), share("192.0.2.9")}, true, false},
		"a node's share":                     {[]client.Object{share("a"), pod("share", running, web)}, false, false},
		"a node's share whose pod is moving": {[]client.Object{share("a"), pod("share", corev1.PodPending, web)}, false, false},
		"a node's share whose pod has ended": {[]client.Object{share("a"), pod("share", corev1.PodSucceeded, web)}, false, true},
	} {
		if volumes := read(t, test.objects...).Volumes; len(volumes) != 1 || volumes[0].Local != test.local || volumes[0].Unused != test.unused {
			t.Errorf("%s: volumes = %+v, want one with Local %t and Unused %t", name, volumes, test.local, test.unused)
		}
	}
}
