package operator

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/replank/replank/internal/controller/guard"
)

// addGuard adds the guard. An operator without it still removes what an earlier one has left.
func addGuard(mgr manager.Manager, opts Options, registry prometheus.Registerer) error {
	return guard.Add(mgr, opts.Guard, guard.Deps{Disks: opts.Cloud, Metrics: registry})
}
