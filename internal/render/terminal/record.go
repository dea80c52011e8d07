package terminal

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/forecast"
)

// A Record is a roll for programs to read. Its JSON form is the output of
// status, roll, pause, resume and abort with -o json. Lists are never null.
type Record struct {
	// Name is empty if no roll was created: the plan was blocked, or nothing
	// was outdated.
	Name  string             `json:"name"`
	Phase v1alpha1.RollPhase `json:"phase"`
	// InPlace is reboot, maintain or hold for a roll that keeps its machines.
	InPlace string `json:"inPlace,omitempty"`
	// Total counts the targets, and Done those that are replaced or back in service.
	Total      int               `json:"total"`
	Done       int               `json:"done"`
	StartedAt  *metav1.MicroTime `json:"startedAt,omitempty"`
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`
	// LeaseHolder identifies the process that runs the controller, if any does.
	LeaseHolder string         `json:"leaseHolder,omitempty"`
	Wait        *v1alpha1.Wait `json:"wait,omitempty"`
	// MigratesTo names the new pool of a migration.
	MigratesTo string `json:"migratesTo,omitempty"`
	// Returning means that a migration with keepName is moving back to a pool of the original
	// name.
	Returning    bool                   `json:"returning,omitempty"`
	Blockers     []v1alpha1.Explanation `json:"blockers"`
	Pools        []PoolRecord           `json:"pools"`
	Replacements []ReplacementRecord    `json:"replacements"`
	// Leftovers are what a halted or paused roll leaves in place.
	Leftovers []v1alpha1.Leftover `json:"leftovers"`
	// Errors says what could not be read.
	Errors []string `json:"errors,omitempty"`
}

// A PoolRecord holds the wait and the failure of a pool as a whole.
type PoolRecord struct {
	Name    string            `json:"name"`
	Wait    *v1alpha1.Wait    `json:"wait,omitempty"`
	Failure *v1alpha1.Failure `json:"failure,omitempty"`
}

// A ReplacementRecord is one old machine, and what became of it.
type ReplacementRecord struct {
	Pool    string                    `json:"pool"`
	Node    string                    `json:"node"`
	Machine string                    `json:"machine"`
	Zone    string                    `json:"zone"`
	Phase   v1alpha1.ReplacementPhase `json:"phase"`
	Canary  bool                      `json:"canary"`
	// Surplus marks a machine that the roll added and took away again.
	Surplus   bool              `json:"surplus"`
	Successor *SuccessorRecord  `json:"successor,omitempty"`
	Copying   CopyingRecord     `json:"copying,omitzero"`
	Wait      *v1alpha1.Wait    `json:"wait,omitempty"`
	Failure   *v1alpha1.Failure `json:"failure,omitempty"`
}

// A CopyingRecord says how far the copying of a node's data has come. The rate is the mean so far. It and the time
// left are 0 until they can be told.
type CopyingRecord struct {
	BytesLeft      int64 `json:"bytesLeft"`
	BytesPerSecond int64 `json:"bytesPerSecond,omitempty"`
	SecondsLeft    int64 `json:"secondsLeft,omitempty"`
}

// A SuccessorRecord is the machine that takes an old one's place.
type SuccessorRecord struct {
	Node    string `json:"node"`
	Machine string `json:"machine"`
	// IP is the primary private address.
	IP      string `json:"ip"`
	Version string `json:"version"`
}

// RecordOf returns the record of a roll.
func RecordOf(v rollclient.View, now time.Time) Record {
	status, t := v.Roll.Status, countRoll(v)
	record := Record{
		Name: v.Roll.Name, Phase: v.Phase(), InPlace: inPlaceAction(v.Roll.Spec), Total: t.total, Done: t.done,
		StartedAt: status.StartedAt, FinishedAt: status.FinishedAt,
		LeaseHolder: v.Lease.Holder(now), Wait: currentWait(v, status.Wait),
		Blockers: append([]v1alpha1.Explanation{}, status.Blockers...), Replacements: []ReplacementRecord{},
		Leftovers: append([]v1alpha1.Leftover{}, v.Leftovers()...),
	}
	if m := v.Roll.Spec.Migration; m != nil {
		record.MigratesTo, record.Returning = m.To, v.Roll.Returning()
	}
	for _, name := range v.Roll.Spec.Pools {
		pool := PoolRecord{Name: name}
		for _, p := range status.Pools {
			if p.Name == name {
				pool.Wait, pool.Failure = currentWait(v, p.Wait), rollclient.PoolFailure(p, v.Roll)
			}
		}
		record.Pools = append(record.Pools, pool)
	}
	for _, r := range v.Replacements {
		item := ReplacementRecord{
			Pool: r.Spec.Pool, Node: r.Spec.Node, Machine: r.Spec.Machine, Zone: r.Spec.Zone,
			Phase: cmp.Or(r.Status.Phase, v1alpha1.Pending), Canary: r.Status.Canary, Surplus: isSurplus(r, v.Roll),
			Copying: copyingOf(&r.Status, now), Wait: r.Status.Wait, Failure: rollclient.Failure(r, v.Roll),
		}
		if s := r.Status.Successor; s != nil {
			item.Successor = &SuccessorRecord{Node: s.Node, Machine: s.Machine, IP: s.IP, Version: s.Version}
		}
		record.Replacements = append(record.Replacements, item)
	}
	for _, err := range []error{v.Err, v.Lease.Err} {
		if err != nil {
			record.Errors = append(record.Errors, err.Error())
		}
	}
	return record
}

// RecordOfPlan returns the record of a roll that was never created, because its
// plan is blocked or has no targets.
func RecordOfPlan(plan forecast.Plan) Record {
	record := Record{
		Phase: v1alpha1.RollSucceeded, InPlace: inPlaceAction(v1alpha1.NodeRollSpec{InPlace: plan.InPlace}), Total: plan.Targets(),
		Blockers: []v1alpha1.Explanation{}, Replacements: []ReplacementRecord{}, Leftovers: []v1alpha1.Leftover{},
	}
	for _, pool := range plan.Pools {
		record.Pools = append(record.Pools, PoolRecord{Name: pool.Name})
	}
	for _, f := range plan.Findings {
		if f.Severity == finding.Blocker {
			record.Phase = v1alpha1.RollBlocked
			record.Blockers = append(record.Blockers, v1alpha1.Explanation{Reason: f.Reason, Message: f.Message, Remedy: f.Remedy})
		}
	}
	return record
}
