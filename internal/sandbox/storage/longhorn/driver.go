package longhorn

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// CreateVolume implements csi.Driver. The next pass gives the volume replicas.
func (m *model) CreateVolume(ctx context.Context, name string, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	replicas, err := parameter(class, "numberOfReplicas", "3")
	if err != nil {
		return err
	}
	staleMinutes, err := parameter(class, "staleReplicaTimeout", "2880")
	if err != nil {
		return err
	}
	stored := m.volumes.Get(namespace, name)
	if stored != nil && stored.Status.KubernetesStatus.PVName != "" {
		return nil
	}
	m.staleMinutes.Store(name, staleMinutes)
	return save(ctx, m.volumes, stored, &Volume{
		ObjectMeta: named(name),
		Spec: VolumeSpec{
			Size:                        claim.Spec.Resources.Requests.Storage().Value(),
			NumberOfReplicas:            replicas,
			StaleReplicaTimeout:         staleMinutes,
			AccessMode:                  "rwo",
			DataEngine:                  "v1",
			DataLocality:                "disabled",
			OfflineRebuilding:           "ignored",
			ReplicaSoftAntiAffinity:     cmp.Or(class.Parameters["replicaSoftAntiAffinity"], "ignored"),
			ReplicaZoneSoftAntiAffinity: cmp.Or(class.Parameters["replicaZoneSoftAntiAffinity"], "ignored"),
		},
		Status: VolumeStatus{
			State:            creating,
			Robustness:       unknown,
			KubernetesStatus: KubernetesStatus{Namespace: claim.Namespace, PVCName: claim.Name, PVName: name},
		},
	})
}

func parameter(class *storagev1.StorageClass, name, otherwise string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(class.Parameters[name], otherwise))
	if err != nil {
		return 0, fmt.Errorf("read parameter %s of StorageClass %s: %w", name, class.Name, err)
	}
	return n, nil
}

// DeleteVolume implements csi.Driver.
func (m *model) DeleteVolume(ctx context.Context, name string) error {
	m.Forget(name)
	if v := m.volumes.Get(namespace, name); v != nil {
		return m.volumes.Delete(ctx, v)
	}
	return nil
}

// Attached implements csi.Driver.
func (m *model) Attached(name, node string) bool {
	v := m.volumes.Get(namespace, name)
	return v != nil && v.Status.State == attached && v.Status.CurrentNodeID == node
}
