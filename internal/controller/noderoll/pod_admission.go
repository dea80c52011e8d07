package noderoll

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/nodepod"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

const (
	// No watch reports a change of permissions, so a dry run is repeated after these times.
	recheckAdmitted = 30 * time.Second
	recheckRefused  = 3 * time.Second
	// dryRunTimeout is short, because a decision waits for the answer.
	dryRunTimeout = 3 * time.Second
)

// podAdmission finds out by a dry run whether each roll's privileged pods would be admitted, so that no node is
// drained for a reboot that cannot follow.
type podAdmission struct {
	runner *nodepod.Runner
	last   map[types.UID]dryRun
}

type dryRun struct {
	generation int64
	until      time.Time
	err        error
}

// refresh brings snap.PodsRefused up to date.
func (a *podAdmission) refresh(ctx context.Context, snap *snapshot.Snapshot, mine func(*v1alpha1.NodeRoll) bool) {
	runs := map[types.UID]dryRun{}
	snap.PodsRefused = map[types.UID]error{}
	for _, roll := range snap.Rolls() {
		if spec := roll.Spec.InPlace; spec == nil || !spec.RunsPods() || roll.Status.Phase.Finished() || state.AbortRequested(roll) || !mine(roll) {
			continue
		}
		run := a.last[roll.UID]
		if run.generation != roll.Generation || time.Now().After(run.until) {
			run = a.try(ctx, roll)
		}
		if runs[roll.UID] = run; run.err != nil {
			snap.PodsRefused[roll.UID] = run.err
		}
	}
	a.last = runs
}

func (a *podAdmission) try(ctx context.Context, roll *v1alpha1.NodeRoll) dryRun {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	if err := a.runner.Permitted(ctx, roll.Spec.InPlace, ""); err != nil {
		return dryRun{roll.Generation, time.Now().Add(recheckRefused), err}
	}
	return dryRun{roll.Generation, time.Now().Add(recheckAdmitted), nil}
}
