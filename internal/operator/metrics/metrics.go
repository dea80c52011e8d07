// Package metrics serves the operator's Prometheus metrics. Only the leader
// reports on objects, so that a sum over the replicas counts each once.
package metrics

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/replank/replank/api/v1alpha1"
)

// +kubebuilder:rbac:groups=replank.dev,resources=noderolls;nodereplacements;nodeholds;workerpools;clusteraddons;zfspools,verbs=list;watch

// Serve makes the manager serve /metrics, whether or not it is the leader. The registry is not the global
// one, because one process may run several managers one after another.
func Serve(mgr manager.Manager, address string, registry *prometheus.Registry) error {
	leader := prometheus.NewGauge(prometheus.GaugeOpts{Name: "replank_operator_leader", Help: "1 if this process holds the Lease."})
	registry.MustRegister(leader)

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{registry, runtimemetrics.Registry}, promhttp.HandlerOpts{}))
	err := mgr.Add(&manager.Server{
		Name:            "metrics",
		Server:          &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 10 * time.Second},
		ShutdownTimeout: new(time.Second),
	})
	if err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		steps := newSteps()
		replacements, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.NodeReplacement{})
		if err == nil {
			_, err = replacements.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: steps.update})
		}
		if err != nil {
			return fmt.Errorf("watching the replacements for metrics: %w", err)
		}
		state := &objects{reader: mgr.GetCache(), log: mgr.GetLogger(), leading: ctx}
		registry.MustRegister(steps.seconds, state)
		leader.Set(1)
		<-ctx.Done()
		leader.Set(0)
		return nil
	}))
}
