package mayastor

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/sandbox/storage/mirror"
)

// This file plays OpenEBS's hostpath provisioner, which the chart also installs.

const localProvisioner = "openebs.io/local"

func (b *bundle) watch(ctx context.Context) error {
	return mirror.Together(
		mirror.Into(ctx, b.Cluster, &b.claims, func(c *corev1.PersistentVolumeClaim) bool { return c.Namespace == namespace }),
		mirror.Into(ctx, b.Cluster, &b.volumes, func(v *corev1.PersistentVolume) bool {
			return v.Annotations["pv.kubernetes.io/provisioned-by"] == localProvisioner
		}),
	)
}

func (b *bundle) provision(ctx context.Context) error {
	return errors.Join(
		mirror.Each(b.claims.List(), func(claim *corev1.PersistentVolumeClaim) error { return b.createVolume(ctx, claim) }),
		mirror.Each(b.volumes.List(), func(volume *corev1.PersistentVolume) error {
			if volume.Status.Phase != corev1.VolumeReleased || volume.DeletionTimestamp != nil {
				return nil
			}
			b.wipe(volume.Name)
			return b.volumes.Delete(ctx, volume)
		}),
	)
}

// createVolume makes a volume on the node that the scheduler has chosen.
func (b *bundle) createVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	name, node := "pvc-"+string(claim.UID), b.Nodes.Get("", claim.Annotations["volume.kubernetes.io/selected-node"])
	if node == nil || claim.Annotations["volume.kubernetes.io/storage-provisioner"] != localProvisioner ||
		claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil || b.volumes.Get("", name) != nil {
		return nil
	}
	host := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelHostname]}}
	_, err := b.volumes.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": localProvisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/var/local/mayastor/" + name}},
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{host}}},
			}},
		},
	})
	return err
}
