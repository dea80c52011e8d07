package lifecycle

import (
	"slices"
	"time"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// A Replacement is one NodeReplacement within one decision.
type Replacement struct {
	env *Env
	op  operation
	// stored is the object as it is, and next as it will be. They are the same pointer until
	// something changes.
	stored, next *v1alpha1.NodeReplacement
	// material means that the status has a change that must be stored before any action runs. See edit.
	material bool

	// machine is nil once the cloud no longer lists it, and node is nil if it has no Node.
	machine *provider.Machine
	node    *snapshot.Node
}

// Open begins a decision about a replacement.
func (e *Env) Open(rep *v1alpha1.NodeReplacement) *Replacement {
	row := e.Capacity.Row(rep.Spec.Machine)
	r := &Replacement{env: e, op: e.operationFor(rep), stored: rep, next: rep, machine: row.Machine, node: row.Node}
	if r.machine == nil {
		r.node = e.Cluster.NodeByProviderID(state.ProviderID(rep))
	}
	// A node that was to be removed has been, if a new Node has its name.
	if status := rep.Status.InPlace; e.Roll.Kind == state.RemovalHold && status != nil && r.node != nil && r.node.UID != status.NodeUID {
		r.machine, r.node = nil, nil
	}
	return r
}

// status is for reading. Changes go through note or edit.
func (r *Replacement) status() *v1alpha1.NodeReplacementStatus { return &r.next.Status }

// note returns the status for a cosmetic change, which may be stored later.
func (r *Replacement) note() *v1alpha1.NodeReplacementStatus {
	if r.next == r.stored {
		next := *r.stored
		next.Status = *r.stored.Status.DeepCopy()
		r.next = &next
	}
	return &r.next.Status
}

// edit returns the status for a change that must be stored before any of this decision's
// actions runs, so that the next process can continue after a crash.
func (r *Replacement) edit() *v1alpha1.NodeReplacementStatus {
	r.material = true
	return r.note()
}

func (r *Replacement) phase() v1alpha1.ReplacementPhase { return r.next.Status.Phase }

// entered is when the present phase began.
func (r *Replacement) entered() time.Time { return state.LastStepAt(r.next) }

func (r *Replacement) enter(phase v1alpha1.ReplacementPhase) {
	status := r.edit()
	// A step that is tried again replaces its earlier record, and the records after that.
	if at := slices.IndexFunc(status.Steps, func(s v1alpha1.Step) bool { return s.Phase == phase }); at >= 0 {
		status.Steps = status.Steps[:at]
	}
	status.Steps = append(status.Steps, v1alpha1.Step{Phase: phase, At: *r.env.Clock.Stamp()})
	status.Phase, status.ProgressAt, status.Wait = phase, r.env.Clock.Stamp(), nil
	r.env.Capacity.RecordPhase(r.next.Spec.Machine, phase)
}

// Begin starts the operation. A removal has no method.
func (r *Replacement) Begin(shared *Shared, method v1alpha1.Method) {
	r.edit().Method = method
	shared.Room.Begin(r.NodeName(), method)
	r.recordMemberships()
	if method == v1alpha1.Surge {
		r.enter(v1alpha1.Provisioning)
	} else {
		r.enter(r.op.beforeDrain())
	}
	r.claim(shared)
}

// claim records, for the rest of this decision, that the roll has the node in its present phase.
func (r *Replacement) claim(shared *Shared) {
	shared.Locks.TakeClaim(r.NodeName(), safety.Claim{Roll: r.env.Roll.NodeRoll, Replacement: r.next, Phase: r.phase()})
}

// MakeCanary marks the replacement as one that the others of its pool wait for.
func (r *Replacement) MakeCanary() { r.edit().Canary = true }

// Undo begins to give the node back.
func (r *Replacement) Undo() {
	r.edit().Failure = nil
	r.enter(v1alpha1.Undoing)
}

// Finish enters a phase in which there is nothing more to do, and gives up the locks on
// failure domains.
func (r *Replacement) Finish(phase v1alpha1.ReplacementPhase) {
	r.enter(phase)
	status := r.edit()
	status.ProgressAt = nil
	// The workloads of a canary or of a drained pool are counted again after the soak.
	if phase == v1alpha1.Skipped || (phase == v1alpha1.Done && !status.Canary) {
		status.Workloads, status.PodCounts = nil, nil
	}
	if status.InPlace != nil {
		status.InPlace.Pods = nil
	}
	r.releaseDomains()
}

// NodeName is the name that storage knows the machine by. It may be empty.
func (r *Replacement) NodeName() string {
	if r.node != nil {
		return r.node.Name
	}
	return state.NodeName(r.next)
}

// nameReused reports whether another machine's Node has taken the name.
func (r *Replacement) nameReused() bool {
	return r.node == nil && r.env.Cluster.Node(r.NodeName()) != nil
}

// ownNode returns the Node that has the machine's provider id, unless that is really a new
// machine's. Some clouds give a new machine the provider id of an old one.
func (r *Replacement) ownNode() *snapshot.Node {
	if r.node == nil || slices.ContainsFunc(r.env.Capacity.Rows(), func(row snapshot.Row) bool { return row.Node == r.node && row.Machine != r.machine }) {
		return nil
	}
	return r.node
}

// identity describes the machine to package safety, with no loss accepted.
func (r *Replacement) identity() safety.Candidate {
	c := safety.NewCandidate(r.env.Roll, r.NodeName(), r.node, r.machine, r.env.Capacity.Cloud())
	if at := r.status().NodeLostAt; at != nil {
		c.NodeLost = at.Time
	}
	for _, s := range r.status().Storage {
		if s.Serving && r.phase() != v1alpha1.Preparing {
			c.Served = append(c.Served, s.Name)
		}
	}
	if r.spare() {
		c.LostBefore, c.TakenBack = r.env.Roll.Next.LostNodes, r.env.Roll.Aborting
	}
	return c
}

// Dead reports whether the machine has no Node, or one that counts as dead.
func (r *Replacement) Dead() bool {
	return r.node == nil || (!r.node.Ready && r.env.Safety.Dead(r.identity()))
}

func (r *Replacement) spare() bool { return state.IsSpare(r.env.Roll.NodeRoll, r.next) }

// emptySpare reports whether the machine is a spare whose drain would disturb nobody.
func (r *Replacement) emptySpare() bool {
	return r.spare() && len(r.status().Claims) == 0 &&
		!slices.ContainsFunc(r.pods(), func(pod *snapshot.Pod) bool { return r.env.Cluster.EvictionOrderOf(pod) == snapshot.EvictFirst })
}

// pods returns the node's pods, except those that are left to stop with it in place.
func (r *Replacement) pods() []*snapshot.Pod {
	if r.node == nil {
		return nil
	}
	return r.env.Rules.Leaving(r.env.Cluster.PodsOn(r.node.Name))
}

// cordonedSince is when the drain began, or zero. It has whole seconds, as pods' creation
// times do.
func (r *Replacement) cordonedSince() time.Time {
	for _, step := range r.status().Steps {
		if state.Cordoned(step.Phase) {
			return step.At.Truncate(time.Second)
		}
	}
	return time.Time{}
}

// lastMark returns the last attempt to change the Node's cordon, taints and labels.
func (r *Replacement) lastMark() snapshot.Attempt {
	return r.env.Queue.Last(action.Mark{UID: r.node.UID})
}

// cordonShows waits until the Node is seen to be cordoned and tainted.
func (r *Replacement) cordonShows() *wait.Wait {
	if r.node == nil || r.node.Marks.Present.Has(marks.Cordon|marks.Draining) {
		return nil
	}
	return wait.For(reason.Cordoning, "cordoning the node").WithFailure(r.lastMark().Err)
}
