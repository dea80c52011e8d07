// Package local reports the PersistentVolumes that are tied to one node, or served from one, and that no
// storage system owns. Each is the only copy of its data.
package local

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// Name is the driver's name.
const Name = "local"

const reasonLocalVolumeWithoutNode v1alpha1.Reason = "LocalVolumeWithoutNode"

// +kubebuilder:rbac:groups="",resources=nodes;pods;persistentvolumes;persistentvolumeclaims,verbs=list

// A Driver reports local volumes. It cannot move them, so it changes nothing.
type Driver struct {
	storage.ReadOnly
	api   *kubeapi.API
	owned func(*corev1.PersistentVolume) bool
}

// New returns a driver that omits the volumes for which owned is true.
func New(api *kubeapi.API, owned func(*corev1.PersistentVolume) bool) *Driver {
	return &Driver{api: api, owned: owned}
}

// Name implements storage.Driver.
func (*Driver) Name() string { return Name }

// Read implements storage.Driver.
func (d *Driver) Read(ctx context.Context, _ []string) (storage.Report, error) {
	volumes, err := kubeapi.List[corev1.PersistentVolume](ctx, d.api, kubeapi.CoreKind("PersistentVolume"))
	if err != nil {
		return storage.Report{}, err
	}
	return d.ReadVolumes(ctx, volumes)
}

// ReadVolumes is Read for a caller that has just listed the PersistentVolumes. If none of them is local,
// it makes no request.
func (d *Driver) ReadVolumes(ctx context.Context, volumes []corev1.PersistentVolume) (storage.Report, error) {
	all := volumes
	volumes = slices.DeleteFunc(slices.Clone(volumes), func(pv corev1.PersistentVolume) bool {
		server, _ := storage.ServerOf(&pv)
		return !HoldsData(&pv) || (!IsLocal(&pv) && server == "") || d.owned(&pv)
	})
	report := storage.Report{Members: map[string]storage.Member{}}
	if len(volumes) == 0 {
		return report, nil
	}
	locator, err := newLocator(ctx, d.api)
	if err != nil {
		return storage.Report{}, err
	}
	served, err := locator.readServed(ctx, all)
	if err != nil {
		return storage.Report{}, fmt.Errorf("find the pods of network volumes: %w", err)
	}
	for i := range volumes {
		pv := &volumes[i]
		if scratch, err := locator.ephemeral(ctx, pv); err != nil {
			return storage.Report{}, fmt.Errorf("find the pod of PersistentVolume %s: %w", pv.Name, err)
		} else if scratch {
			continue
		}
		place, err := locator.locate(ctx, pv)
		if err != nil {
			return storage.Report{}, fmt.Errorf("find the node of PersistentVolume %s: %w", pv.Name, err)
		}
		addVolume(&report, pv, place, served)
	}
	return report, nil
}

// addVolume adds one Volume for each node that may hold the data. A path that exists on several nodes
// holds different data on each, so those are not replicas of one another.
func addVolume(report *storage.Report, pv *corev1.PersistentVolume, place location, served served) {
	nodes := slices.Concat(place.nodes, place.lost)
	if place.open {
		nodes = append(nodes, storage.NoNode)
	}
	for _, node := range nodes {
		name, lost := describe(pv), slices.Contains(place.lost, node)
		switch {
		case node == storage.NoNode && !lost:
			name += " on a machine without a Node"
		case len(place.nodes)+len(place.lost) > 1:
			name += " on " + node
		}
		// A PVC that the application replicates is deleted with its node. The PVC is therefore reported
		// only if the data's node is known, and not guessed.
		var claim types.NamespacedName
		if !place.anywhere && node != storage.NoNode {
			claim = claimOf(pv)
		}
		remedy := place.remedy(pv, node)
		report.Volumes = append(report.Volumes, storage.Volume{
			Name:   name,
			PVC:    claim,
			Want:   1,
			Quorum: 1,
			Size:   pv.Spec.Capacity.Storage().Value(),
			Copies: []storage.Copy{{Node: node, Healthy: !lost, Fate: storage.Stranded}},
			Local:  IsLocal(pv) && !served.exported[pv.Name],
			Unused: !IsLocal(pv) && served.unused(pv),
			Remedy: remedy, OffersDataLoss: remedy != "" && slices.Contains(place.nodes, node),
		})
		report.Members[node] = storage.Member{Domain: node, Ready: !lost, Evacuating: true, ObserveOnly: true}
	}
	if len(place.lost) > 0 {
		report.Notices = append(report.Notices, finding.Warn(reasonLocalVolumeWithoutNode,
			describe(pv)+" is tied to a node that is no longer in the cluster, so no machine without a Node is deleted",
			fmt.Sprintf("If its machine still runs, restart the kubelet there. If the data is gone, delete the PersistentVolumeClaim and PersistentVolume %s.", pv.Name)))
	}
}

func describe(pv *corev1.PersistentVolume) string {
	claim := pv.Spec.ClaimRef
	switch {
	case claim == nil:
		return "volume " + pv.Name
	case released(pv):
		// A new PVC may have the same name, so the PersistentVolume is named too.
		return fmt.Sprintf("volume %s/%s (released, %s)", claim.Namespace, claim.Name, pv.Name)
	default:
		return fmt.Sprintf("volume %s/%s", claim.Namespace, claim.Name)
	}
}

func released(pv *corev1.PersistentVolume) bool {
	return pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed
}

// claimOf returns the PVC that is bound to a volume, if one still is.
func claimOf(pv *corev1.PersistentVolume) types.NamespacedName {
	if ref := pv.Spec.ClaimRef; ref != nil && pv.Status.Phase != corev1.VolumeReleased {
		return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	}
	return types.NamespacedName{}
}
