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

// Exported returns the names of those of a cluster's local volumes that an NFS server's pod mounts, while
// an NFS volume is in use. Such a volume cannot always be traced to its server, so any server counts as a
// possible one. Without an NFS volume, it makes no request.
func Exported(ctx context.Context, api *kubeapi.API, volumes []corev1.PersistentVolume) (map[string]bool, error) {
	var shares []types.NamespacedName
	for i := range volumes {
		if _, nfs := storage.ServerOf(&volumes[i]); nfs && claimOf(&volumes[i]).Name != "" {
			shares = append(shares, claimOf(&volumes[i]))
		}
	}
	unused, err := kubeapi.UnusedClaims(ctx, api, shares)
	if err != nil || !slices.ContainsFunc(shares, func(claim types.NamespacedName) bool { return !unused[claim] }) {
		return nil, err
	}
	exported, l := map[string]bool{}, &locator{api: api, pods: map[string][]corev1.Pod{}}
	for i := range volumes {
		claim := claimOf(&volumes[i])
		if claim.Name == "" || !IsLocal(&volumes[i]) {
			continue
		}
		pods, err := l.podsIn(ctx, claim.Namespace)
		if err != nil {
			return nil, err
		}
		exported[volumes[i].Name] = slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return usesClaim(&pod, claim.Name) && servesNFS(&pod) })
	}
	return exported, nil
}

func servesNFS(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == nfsPort })
	})
}

// served tells which volumes on a node matter to pods on other nodes.
type served struct {
	// idle holds the PVCs that no pod uses, of the network volumes whose server is a node.
	idle     map[types.NamespacedName]bool
	exported map[string]bool
}

// unused reports whether no pod uses a network volume.
func (s served) unused(pv *corev1.PersistentVolume) bool {
	claim := claimOf(pv)
	return claim.Name == "" || s.idle[claim]
}

func (l *locator) readServed(ctx context.Context, volumes []corev1.PersistentVolume) (s served, err error) {
	var claims []types.NamespacedName
	for i := range volumes {
		server, _ := storage.ServerOf(&volumes[i])
		if claim := claimOf(&volumes[i]); claim.Name != "" && len(l.byAddress[server]) > 0 {
			claims = append(claims, claim)
		}
	}
	if s.idle, err = kubeapi.UnusedClaims(ctx, l.api, claims); err != nil {
		return served{}, err
	}
	s.exported, err = Exported(ctx, l.api, volumes)
	return s, err
}
