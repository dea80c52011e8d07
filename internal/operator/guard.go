package operator

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/replank/replank/internal/controller/guard"
	"github.com/replank/replank/internal/controller/guard/karpenter"
	"github.com/replank/replank/internal/provider/clouds"
)

// addGuard adds the guard. An operator without it still removes what an earlier one has left.
func addGuard(mgr manager.Manager, opts Options, registry prometheus.Registerer) error {
	return guard.Add(mgr, opts.Guard, guard.Deps{Disks: opts.Cloud, Removers: opts.Removers, Metrics: registry})
}

// Removers returns the tools that the guard can make wait by other means than its webhook. It makes no request.
func Removers(cluster *rest.Config, management clouds.Management, getenv func(string) string) ([]guard.Remover, error) {
	hooks, err := management.Hooks(cluster, getenv)
	if err != nil {
		return nil, err
	}
	direct, err := client.New(cluster, client.Options{})
	if err != nil {
		return nil, err
	}
	return []guard.Remover{guard.ClusterAPI(hooks), karpenter.New(direct)}, nil
}
