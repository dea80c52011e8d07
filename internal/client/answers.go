package client

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/inventory"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/roll/preflight"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/storage"
)

// loadHold reads the cluster and its storage for a question about the nodes of a hold's spec.
func (s *Session) loadHold(ctx context.Context, spec v1alpha1.NodeRollSpec) (*loader.Result, error) {
	return loader.Live(ctx, loader.Cluster{
		Reader: s.API, Scheme: s.API.Scheme(), ServerVersion: s.serverVersion,
		Storage: func(ctx context.Context, stopping []string) (storage.Status, error) {
			return s.readStorage(ctx, clouds.None(clouds.ErrNoCloud), stopping)
		},
	}, loader.HoldOf(spec), time.Now())
}

// CanStop says whether the nodes of a hold's spec may go offline together now, or lose their disks. It
// changes nothing, and takes no lock.
func (s *Session) CanStop(ctx context.Context, spec v1alpha1.NodeRollSpec) (loader.Answer, error) {
	loaded, err := s.loadHold(ctx, spec)
	if err != nil {
		return loader.Answer{}, err
	}
	return loaded.CanStop()
}

// A HoldPlan says whether some nodes can be held.
type HoldPlan struct {
	loader.Answer
	// Plan is what AuthorizeRoll needs.
	Plan Plan
}

// PlanHolds runs the preflight checks for the nodes of a hold's spec, and changes nothing. standing is as for
// loader.Result.CanHold.
func (s *Session) PlanHolds(ctx context.Context, spec v1alpha1.NodeRollSpec, standing []string) (HoldPlan, error) {
	loaded, err := s.loadHold(ctx, spec)
	if err != nil {
		return HoldPlan{}, err
	}
	answer, err := loaded.CanHold(standing)
	return HoldPlan{answer, Plan{Spec: spec, Systems: loaded.Storage, cloud: clouds.None(clouds.ErrNoCloud)}}, err
}

// AddStops completes an inventory with whether each node could stop now. That takes the permission to list
// workloads, which the rest of an inventory does not. Without it, the answers are left out.
func (s *Session) AddStops(ctx context.Context, inv *inventory.Inventory) {
	if !inv.CanJudgeStops() {
		return
	}
	loaded, err := loader.Live(ctx, loader.Cluster{
		Reader: s.API, Scheme: s.API.Scheme(), ServerVersion: s.serverVersion,
		Storage: func(context.Context, []string) (storage.Status, error) { return inv.Systems, nil },
	}, &v1alpha1.NodeRoll{Spec: v1alpha1.NodeRollSpec{InPlace: &v1alpha1.InPlace{}}}, time.Now())
	if err != nil {
		if !apierrors.IsForbidden(err) {
			inv.Failures = append(inv.Failures, inventory.Failure{Source: "workloads", Message: err.Error()})
		}
		return
	}
	obstacle := preflight.Stoppable(loaded.Snapshot, loaded.At)
	inv.AddStops(func(node string) *finding.Finding {
		if loaded.Snapshot.Node(node) == nil {
			return new(finding.Block(reason.UnknownNode, "node "+node+" has just been deleted", ""))
		}
		return obstacle(node)
	})
}
