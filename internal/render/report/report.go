// Package report describes one roll for a change ticket: as JSON, as a web page and as short
// text. It uses only what the NodeRoll and its NodeReplacements hold.
package report

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
)

// A Report is all that the page shows. Its JSON form is the output of `replank
// report -o json`. Times are in UTC, and its own lists are never null.
type Report struct {
	Name    string             `json:"name"`
	Cluster string             `json:"cluster"`
	Phase   v1alpha1.RollPhase `json:"phase"`
	Pools   []string           `json:"pools"`
	// WorkerPool names the WorkerPool that started the roll, if one did.
	WorkerPool string              `json:"workerPool,omitempty"`
	Migration  *v1alpha1.Migration `json:"migration,omitempty"`
	Shrink     *v1alpha1.Shrink    `json:"shrink,omitempty"`
	InPlace    *InPlace            `json:"inPlace,omitempty"`
	Goal       v1alpha1.Goal       `json:"goal"`
	// Policy has only the names and moments of checks. Their URLs and commands
	// may hold secrets, and a report is passed around.
	Policy v1alpha1.RollPolicy `json:"policy"`

	GeneratedAt time.Time  `json:"generatedAt"`
	CreatedAt   time.Time  `json:"createdAt"`
	StartedAt   *time.Time `json:"startedAt,omitempty"`
	AbortedAt   *time.Time `json:"abortedAt,omitempty"`
	FinishedAt  *time.Time `json:"finishedAt,omitempty"`

	// Total counts the targets, and Done those that are replaced, removed, or back in service.
	Total   int `json:"total"`
	Done    int `json:"done"`
	Resumes int `json:"resumes"`

	Problems  []Problem  `json:"problems"`
	Overrides []Override `json:"overrides"`
	Time      Time       `json:"time"`
	// Machines is sorted by zone, and then by start time.
	Machines []Machine `json:"machines"`
}

// A ProblemKind says how a problem bears on the roll.
type ProblemKind string

// The kinds of problem, the most serious first.
const (
	Failure ProblemKind = "Failure"
	Blocker ProblemKind = "Blocker"
	Wait    ProblemKind = "Wait"
	// Leftover is a change that a halted or paused roll leaves in place.
	Leftover ProblemKind = "Leftover"
	// PastFailure is a failure that a resume, a skip or an abort has dealt with.
	PastFailure ProblemKind = "PastFailure"
)

// A Problem is something that delays or stops the roll, or did so earlier.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Subject is a node's name, "pool NAME", or empty for the whole roll.
	Subject string     `json:"subject,omitempty"`
	At      *time.Time `json:"at,omitempty"`
	v1alpha1.Explanation
}

// An Override is a safeguard that a person turned off, or a target that they skipped.
type Override struct {
	// Kind is the field of the roll's spec, such as acceptDataLoss.
	Kind     string   `json:"kind"`
	Meaning  string   `json:"meaning"`
	Subjects []string `json:"subjects"`
}

// New returns the report of a roll as it stands now.
func New(v rollclient.View, cluster string, now time.Time) Report {
	spec, status := v.Roll.Spec, v.Roll.Status
	r := Report{
		Name: v.Roll.Name, Cluster: cluster, Phase: v.Phase(), Pools: spec.Pools, WorkerPool: v.Roll.Labels[v1alpha1.WorkerPoolLabel],
		Migration: spec.Migration, Shrink: spec.Shrink, InPlace: inPlaceOf(v.Roll), Goal: spec.Goal, Policy: withoutSecrets(spec.Policy),
		GeneratedAt: now.UTC(), CreatedAt: v.Roll.CreationTimestamp.UTC(),
		StartedAt: utc(status.StartedAt), AbortedAt: utc(status.AbortedAt), FinishedAt: utc(status.FinishedAt),
		Total: int(status.Total), Done: int(status.Done), Resumes: int(spec.Resumes),
		Problems: problemsOf(v), Overrides: overridesOf(spec), Machines: []Machine{},
	}
	end := r.end()
	for _, replacement := range v.Replacements {
		r.Machines = append(r.Machines, machineOf(replacement, v.Roll, end))
	}
	slices.SortFunc(r.Machines, func(a, b Machine) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), min(len(b.Steps), 1)-min(len(a.Steps), 1), a.start().Compare(b.start()), cmp.Compare(a.Name(), b.Name()))
	})
	r.Time = timeOf(r)
	return r
}

// shortener returns a function that drops the domain from the names of the roll's old nodes.
func (r Report) shortener() func(string) string {
	var nodes []string
	for _, m := range r.Machines {
		nodes = append(nodes, m.Node)
	}
	return terminal.Shortener(nodes)
}

// end returns when the roll finished, or else when the report was made.
func (r Report) end() time.Time { return *cmp.Or(r.FinishedAt, &r.GeneratedAt) }

func utc(t *metav1.MicroTime) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}

func withoutSecrets(policy v1alpha1.RollPolicy) v1alpha1.RollPolicy {
	checks := policy.Checks
	policy.Checks = nil
	for _, check := range checks {
		policy.Checks = append(policy.Checks, v1alpha1.Check{Name: check.Name, When: check.When})
	}
	return policy
}

func problemsOf(v rollclient.View) []Problem {
	problems := []Problem{}
	finished := v.Phase().Finished()
	add := func(subject string, wait *v1alpha1.Wait, failure *v1alpha1.Failure, current bool, past ...v1alpha1.Failure) {
		for _, f := range past {
			problems = append(problems, Problem{PastFailure, subject, utc(&f.At), f.Explanation})
		}
		if failure != nil {
			kind := PastFailure
			if current && !finished {
				kind = Failure
			}
			problems = append(problems, Problem{kind, subject, utc(&failure.At), failure.Explanation})
		}
		// Held only repeats that the roll is paused or halted.
		if wait != nil && !finished && wait.Reason != v1alpha1.ReasonHeld {
			problems = append(problems, Problem{Wait, subject, utc(&wait.Since), wait.Explanation})
		}
	}
	status := v.Roll.Status
	for _, blocker := range status.Blockers {
		problems = append(problems, Problem{Kind: Blocker, Explanation: blocker})
	}
	// The wait of a blocked or halted roll repeats a blocker or a failure.
	if status.Phase != v1alpha1.RollBlocked && status.Phase != v1alpha1.RollHalted {
		add("", status.Wait, nil, false)
	}
	for _, left := range v.Leftovers() {
		problems = append(problems, Problem{Kind: Leftover, Explanation: v1alpha1.Explanation{Reason: left.Reason, Message: left.Message}})
	}
	for _, pool := range status.Pools {
		add("pool "+pool.Name, pool.Wait, pool.Failure, rollclient.PoolFailure(pool, v.Roll) != nil, pool.PastFailures...)
	}
	for _, r := range v.Replacements {
		add(cmp.Or(nodeOf(r), r.Spec.Machine), r.Status.Wait, r.Status.Failure, rollclient.Failure(r, v.Roll) != nil, r.Status.PastFailures...)
	}
	order := []ProblemKind{Failure, Blocker, Wait, Leftover, PastFailure}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		byKind := slices.Index(order, a.Kind) - slices.Index(order, b.Kind)
		if byKind != 0 || a.At == nil || b.At == nil {
			return byKind
		}
		return a.At.Compare(*b.At)
	})
	return problems
}

func overridesOf(spec v1alpha1.NodeRollSpec) []Override {
	overrides := []Override{}
	add := func(kind, meaning string, subjects []string) {
		if len(subjects) > 0 {
			overrides = append(overrides, Override{kind, meaning, subjects})
		}
	}
	add("acceptDataLoss", "These nodes may be deleted with copies that cannot be moved off them.", spec.Overrides.AcceptDataLoss)
	add("acceptOutage", "These nodes may be stopped although a volume then stops serving pods on other nodes.", spec.Overrides.AcceptOutage)
	add("allowPods", "These pods may be evicted although they lose data, never return, or ask not to be disrupted.", spec.Overrides.AllowPods)
	if spec.Overrides.DeleteEmptyDirData {
		overrides = append(overrides, Override{"deleteEmptyDirData", "Every pod may lose its emptyDir volumes.", []string{}})
	}
	var consents []string
	for _, c := range spec.Policy.Consents {
		costs := list(c.Accept)
		if len(c.Volumes) > 0 {
			costs += "; volumes " + list(c.Volumes)
		}
		consents = append(consents, c.Namespace+"/"+cmp.Or(c.Workload, "*")+" ("+costs+")")
	}
	add("consents", "These workloads and namespaces may be evicted at the costs that are named.", consents)
	var claims []string
	for _, c := range spec.Policy.ReplicatedClaims {
		claims = append(claims, c.Namespace+"/"+c.Name)
	}
	add("replicatedClaims", "These PersistentVolumeClaims may be deleted with their node, since their application is declared to replicate them.", claims)
	add("ignoreHealthChecks", "These health checks of the storage system hold nothing up.", spec.Policy.IgnoreHealthChecks)
	add("remoteStorage", "This storage is declared to keep no data on the nodes.", spec.Policy.RemoteStorage)
	add("skip", "A person asked to leave these nodes as they are.", spec.Skip)
	return overrides
}
