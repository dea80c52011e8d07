package client

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/kube/blocking"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/internal/storage"
)

// A Plan is the forecast of a roll, with the inputs that AuthorizeRoll uses again.
type Plan struct {
	forecast.Plan
	Spec v1alpha1.NodeRollSpec
	// Systems is what the storage systems answered.
	Systems storage.Status

	cloud clouds.Cloud
}

// Plan returns what a roll would do, and changes nothing.
func (s *Session) Plan(ctx context.Context, spec v1alpha1.NodeRollSpec) (Plan, error) {
	plan := Plan{Spec: spec, cloud: clouds.None(clouds.ErrNoCloud)}
	loaded, err := loader.Live(ctx, loader.Cluster{
		Reader: s.API, Scheme: s.API.Scheme(), ServerVersion: s.serverVersion,
		Storage: func(ctx context.Context, stopping []string) (storage.Status, error) {
			return s.readStorage(ctx, plan.cloud, stopping)
		},
		Connect: func(ctx context.Context, nodes []corev1.Node) (_ provider.Provider, err error) {
			plan.cloud, err = s.connectCloud(ctx, nodes)
			return plan.cloud, err
		},
	}, &v1alpha1.NodeRoll{Spec: *spec.DeepCopy()}, time.Now())
	if err != nil {
		return plan, err
	}
	plan.Systems = loaded.Storage
	plan.Plan, err = blocking.Call(ctx, loaded.Forecast)
	source := s.Source.WithConsents(plan.Consents)
	for i := range plan.Findings {
		plan.Findings[i].Remedy = source.Reword(plan.Findings[i].Remedy)
	}
	return plan, err
}

// firstNode names the first target, or is empty.
func (p Plan) firstNode() string {
	if len(p.Pools) == 0 || len(p.Pools[0].Targets) == 0 {
		return ""
	}
	return p.Pools[0].Targets[0].Node
}
