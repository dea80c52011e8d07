// Package local judges the PersistentVolumes that are tied to one node and that
// no storage system claims. Each is the only copy of its data.
package local

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// Name is the driver's name.
const Name = "local"

// A Driver reports local volumes. It can move none, so it changes nothing.
type Driver struct {
	api     *kubeapi.API
	claimed func(*corev1.PersistentVolume) bool
}

// New returns a driver that leaves out the volumes that another has claimed.
func New(api *kubeapi.API, claimed func(*corev1.PersistentVolume) bool) *Driver {
	return &Driver{api: api, claimed: claimed}
}

// Name implements storage.Driver.
func (*Driver) Name() string { return Name }

// Evacuate implements storage.Driver.
func (*Driver) Evacuate(context.Context, storage.Node) error { return nil }

// Restore implements storage.Driver.
func (*Driver) Restore(context.Context, storage.Node) error { return nil }

// Forget implements storage.Driver. A member goes with its Node.
func (*Driver) Forget(context.Context, storage.Node) error { return nil }

// Read implements storage.Driver.
func (d *Driver) Read(ctx context.Context, _ []string) (storage.Report, error) {
	volumes, err := kubeapi.List[corev1.PersistentVolume](ctx, d.api, corev1.SchemeGroupVersion.WithKind("PersistentVolume"))
	if err != nil {
		return storage.Report{}, err
	}
	return d.Judge(ctx, volumes)
}

// Judge is Read for a caller that has just listed the PersistentVolumes. If
// none is local, it asks the cluster nothing.
func (d *Driver) Judge(ctx context.Context, volumes []corev1.PersistentVolume) (storage.Report, error) {
	volumes = slices.DeleteFunc(slices.Clone(volumes), func(pv corev1.PersistentVolume) bool {
		return !holdsData(&pv) || !isLocal(&pv) || d.claimed(&pv)
	})
	report := storage.Report{Members: map[string]storage.Member{}}
	if len(volumes) == 0 {
		return report, nil
	}
	locator, err := newLocator(ctx, d.api)
	if err != nil {
		return storage.Report{}, err
	}
	for i := range volumes {
		pv := &volumes[i]
		if scratch, err := locator.ephemeral(ctx, pv); err != nil {
			return storage.Report{}, fmt.Errorf("find the pod of PersistentVolume %s: %w", pv.Name, err)
		} else if scratch {
			continue
		}
		nodes, err := locator.locate(ctx, pv)
		if err != nil {
			return storage.Report{}, fmt.Errorf("find the node of PersistentVolume %s: %w", pv.Name, err)
		}
		switch {
		case len(nodes) > 0:
			addVolume(&report, pv, nodes)
		case affinity(pv) == nil:
			refuseAll(&report, pv, locator.nodes)
		default:
			// As a Volume with no copy it would hold up every roll for ever.
			report.Findings = append(report.Findings, finding.Finding{
				Severity: finding.Warning,
				Reason:   "LocalVolumeWithoutNode",
				Message:  describe(pv) + " is tied to a node that is no longer in the cluster",
				Remedy:   fmt.Sprintf("If the node is gone for good, delete the claim and PersistentVolume %s.", pv.Name),
			})
		}
	}
	return report, nil
}

// addVolume adds one Volume for each node. A path that several nodes have
// holds different data on each, so they are no copies of each other.
func addVolume(report *storage.Report, pv *corev1.PersistentVolume, nodes []string) {
	for _, node := range nodes {
		name := describe(pv)
		if len(nodes) > 1 {
			name += " on " + node
		}
		report.Volumes = append(report.Volumes, storage.Volume{
			Name:   name,
			Claim:  claimOf(pv),
			Want:   1,
			Quorum: 1,
			Size:   pv.Spec.Capacity.Storage().Value(),
			Copies: []storage.Copy{{Node: node, Healthy: true, Fate: storage.Stranded}},
		})
		report.Members[node] = member(node, report.Members[node].Refusal)
	}
}

// refuseAll guards a volume that may be on any node.
func refuseAll(report *storage.Report, pv *corev1.PersistentVolume, nodes []corev1.Node) {
	for i := range nodes {
		node := nodes[i].Name
		report.Members[node] = member(node, &finding.Finding{
			Severity: finding.Blocker,
			Reason:   "LocalVolumeUnplaced",
			Message:  fmt.Sprintf("%s may be on %s: it is a host path with no node affinity, and no pod shows where it was written", describe(pv), node),
			Remedy:   fmt.Sprintf("Give PersistentVolume %s a node affinity, delete it if it is not needed, or pass --accept-data-loss %s.", pv.Name, node),
		})
	}
}

func member(node string, refusal *finding.Finding) storage.Member {
	return storage.Member{Domain: node, Ready: true, Evacuating: true, Refusal: refusal}
}

// holdsData is false for a volume that was never bound, and for one whose owner
// has asked for its deletion by deleting the claim.
func holdsData(pv *corev1.PersistentVolume) bool {
	switch pv.Status.Phase {
	case corev1.VolumeBound:
		return true
	case corev1.VolumeReleased, corev1.VolumeFailed:
		return !deletedWithClaim(pv)
	case corev1.VolumeAvailable:
		// The claim's UID is written on binding, a moment before the phase.
		return (pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID != "") || onceBound(pv)
	default:
		return pv.Spec.ClaimRef != nil
	}
}

// onceBound recognises a retained volume whose claimRef somebody cleared to bind it
// again. Binding leaves an annotation, and a provisioner names a volume after its claim.
func onceBound(pv *corev1.PersistentVolume) bool {
	return pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain &&
		(pv.Annotations["pv.kubernetes.io/bound-by-controller"] != "" || strings.HasPrefix(pv.Name, "pvc-"))
}

func describe(pv *corev1.PersistentVolume) string {
	claim := pv.Spec.ClaimRef
	switch {
	case claim == nil:
		return "volume " + pv.Name
	case released(pv):
		// A new claim may have taken the name.
		return fmt.Sprintf("volume %s/%s (released, %s)", claim.Namespace, claim.Name, pv.Name)
	default:
		return fmt.Sprintf("volume %s/%s", claim.Namespace, claim.Name)
	}
}

func released(pv *corev1.PersistentVolume) bool {
	return pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed
}

// claimOf returns the claim that is bound to a volume, if one still is.
func claimOf(pv *corev1.PersistentVolume) types.NamespacedName {
	if ref := pv.Spec.ClaimRef; ref != nil && pv.Status.Phase != corev1.VolumeReleased {
		return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	}
	return types.NamespacedName{}
}
