package local

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

const nfsPort = 2049

// served tells which volumes on a node matter to pods on other nodes.
type served struct {
	// idle holds the PVCs of network volumes that no pod uses.
	idle map[types.NamespacedName]bool
	// exported holds the PVCs of local volumes that an NFS server's pod mounts, while an NFS volume is in
	// use. Such a volume cannot always be traced to its server, so any server counts as a possible one.
	exported map[types.NamespacedName]bool
}

// unused reports whether no pod uses a network volume.
func (s served) unused(pv *corev1.PersistentVolume) bool {
	claim := claimOf(pv)
	return claim.Name == "" || s.idle[claim]
}

// readServed takes all the cluster's volumes, and those that the driver reports. Unless one of them is a
// network volume, it makes no request.
func (l *locator) readServed(ctx context.Context, all, reported []corev1.PersistentVolume) (s served, err error) {
	var network, nfs []types.NamespacedName
	for i := range all {
		server, isNFS := storage.ServerOf(&all[i])
		claim := claimOf(&all[i])
		if claim.Name != "" && (isNFS || len(l.byAddress[server]) > 0) {
			network = append(network, claim)
		}
		if claim.Name != "" && isNFS {
			nfs = append(nfs, claim)
		}
	}
	s.idle, err = kubeapi.UnusedClaims(ctx, l.api, network)
	if err != nil || !slices.ContainsFunc(nfs, func(claim types.NamespacedName) bool { return !s.idle[claim] }) {
		return s, err
	}
	s.exported = map[types.NamespacedName]bool{}
	for i := range reported {
		claim := claimOf(&reported[i])
		if claim.Name == "" {
			continue
		}
		pods, err := l.podsIn(ctx, claim.Namespace)
		if err != nil {
			return served{}, err
		}
		s.exported[claim] = slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return usesClaim(&pod, claim.Name) && servesNFS(&pod) })
	}
	return s, nil
}

func servesNFS(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == nfsPort })
	})
}
