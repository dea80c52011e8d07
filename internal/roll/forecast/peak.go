package forecast

import (
	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/capacity"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
)

// boundPeaks sets each pool's PeakSurge. People size their quota by it, so it comes
// from the limits and not from the dry run, in which the cloud picks the best zone and
// every step takes the same time. It must run before the dry run changes the snapshot.
func (p *Plan) boundPeaks(s *snapshot.Snapshot, roll *v1alpha1.NodeRoll) {
	for i := range p.Pools {
		planned := &p.Pools[i]
		pool := s.PoolOf(roll, planned.Name)
		switch {
		case p.Migration != nil && p.Migration.Create:
			planned.MaxSurge = sizeOfCopy(pool)
			planned.PeakSurge = planned.MaxSurge
		case p.Migration == nil && p.InPlace == nil && len(planned.Targets) > 0:
			var zones []string
			for _, t := range planned.Targets {
				zones = append(zones, t.Zone)
			}
			planned.PeakSurge = capacity.Peak(pool, zones, planned.MaxSurge, state.PaceOf(roll.Spec.Policy).MaxParallel)
		}
	}
}

// sizeOfCopy bounds the size of a copy of the pool. A cloud may size every zone like the largest.
func sizeOfCopy(pool *snapshot.Pool) int {
	fullest := 0
	for _, g := range pool.Groups {
		fullest = max(fullest, g.Size)
	}
	return max(pool.Size(), fullest*len(pool.Groups))
}
