package operator

import (
	"cmp"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/replank/replank/internal/controller/retention"
	"github.com/replank/replank/internal/operator/metrics"
	"github.com/replank/replank/internal/operator/notify"
)

// addObservers adds metrics, notifications and the pruning of finished rolls. With metrics, it also wraps
// opts.Cloud so that its calls are counted.
func addObservers(mgr manager.Manager, opts *Options, registry *prometheus.Registry) error {
	var errs []error
	// By controller-runtime's convention, the address "0" turns metrics off.
	if opts.MetricsAddress != "" && opts.MetricsAddress != "0" {
		opts.Cloud.Provider = metrics.Cloud(opts.Cloud.Provider, cmp.Or(opts.Cloud.Name, "none"), registry)
		errs = append(errs, metrics.Serve(mgr, opts.MetricsAddress, registry))
	}
	if opts.Webhook != nil {
		errs = append(errs, notify.Add(mgr, opts.Webhook))
	}
	if opts.Retention > 0 && opts.Only == nil {
		errs = append(errs, retention.Add(mgr, opts.Retention))
	}
	return errors.Join(errs...)
}
