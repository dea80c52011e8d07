package forecast

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/storage"
)

// workLimit bounds a dry run, in decisions times machines.
const workLimit = 2_000_000

// A world is a cluster in which everything succeeds. Only two things take time:
// a machine's boot, and the return of copies that were offline. Both happen only when
// the planner is idle, which ends an epoch. Targets that start in one epoch form a round.
type world struct {
	s     *snapshot.Snapshot
	roll  *v1alpha1.NodeRoll
	now   time.Time
	epoch int

	pools   map[string]*cloud
	storage *storageModel
	started int
	// cutShort means that the dry run reached the work limit.
	cutShort bool
	// stuck means that the dry run ended with targets that could not start.
	stuck bool
}

// A start is how one target began its drain.
type start struct {
	epoch  int
	method v1alpha1.Method
	canary bool
}

func newWorld(s *snapshot.Snapshot, roll *v1alpha1.NodeRoll, now time.Time) *world {
	w := &world{s: s, roll: roll.DeepCopy(), now: now, pools: map[string]*cloud{}, storage: newStorageModel(s, roll.Spec)}
	w.roll.Spec.Policy.Soak, w.roll.Spec.Policy.Settle = &metav1.Duration{}, &metav1.Duration{}
	w.roll.Spec.Paused, w.roll.Spec.Abort = false, false
	w.roll.Spec.Policy.Checks, w.roll.Spec.Policy.Probe, w.roll.Spec.Policy.Windows = nil, nil, nil
	// Other rolls only delay this one and do not change its order, so they are left out.
	for _, other := range s.Rolls() {
		s.Delete(other)
	}
	for _, name := range roll.Spec.Pools {
		w.pools[name] = newCloud(s.PoolOf(roll, name))
	}
	if migration := roll.Spec.Migration; migration != nil {
		// The dry run models the new pool as a copy of the old one, with room for every pod.
		w.pools[migration.To] = w.pools[roll.Spec.Pools[0]].copyAs(migration.To)
	}
	s.Put(w.roll)
	return w
}

func (w *world) run(targets int) {
	opts := planner.Options{Mine: func(r *v1alpha1.NodeRoll) bool { return r.Name == w.roll.Name }, CallTimeout: time.Hour, DryRun: true}
	var stopping []string
	for work := 0; w.started < targets; {
		// The clock moves by so little that no deadline ever passes.
		w.now = w.now.Add(time.Microsecond)
		for name, c := range w.pools {
			c.flush()
			w.s.PutPool(name, snapshot.GoalFor(w.roll, name), c.pool, w.now)
			work += len(c.pool.Machines)
		}
		w.s.PutStorage(storage.Status{Reports: maps.Clone(w.storage.reports)}, stopping, w.now)
		if w.cutShort = work > workLimit; w.cutShort {
			return
		}

		d := planner.Decide(w.s, w.now, opts)
		stopping = d.Stopping
		if moved := w.apply(d); !moved && d.StorageAfter.IsZero() && !w.endEpoch() {
			w.stuck = true
			return
		}
	}
}

// apply reports whether the decision changed anything.
func (w *world) apply(d planner.Decision) (moved bool) {
	for _, rep := range d.Create {
		w.s.Put(rep)
		if !rep.Spec.Surplus {
			w.pools[rep.Spec.Pool].needs[rep.Spec.Zone]++
		}
	}
	for _, write := range d.Rolls {
		for i, pool := range write.Old.Status.Pools {
			if pool.CanaryPassed != write.New.Status.Pools[i].CanaryPassed {
				w.epoch++
			}
		}
		w.roll = write.New
		w.s.Put(w.roll)
		moved = moved || !write.Cosmetic
	}
	for _, write := range d.Replacements {
		w.s.Put(write.New)
		w.recordProgress(write.New)
		moved = moved || !write.Cosmetic
	}
	for _, a := range d.Actions {
		w.execute(a.Effect)
		w.s.PutAttempt(a.Effect.Key(), snapshot.Attempt{Outcome: snapshot.Accepted, At: a.At, EndedAt: w.now, ObservedVersion: a.ObservedVersion, RetryAt: w.now.Add(time.Hour)})
	}
	return moved || len(d.Create)+len(d.Actions) > 0
}

func (w *world) recordProgress(rep *v1alpha1.NodeReplacement) {
	if state.Reached(rep, v1alpha1.Copying) || state.Reached(rep, v1alpha1.Preparing) {
		// Pods go at once. Preflight has checked budgets and consents, which do not affect the order.
		for _, pod := range slices.Clone(w.s.PodsOn(rep.Spec.Node)) {
			w.s.DeletePod(pod.NamespacedName)
		}
		w.s.Detach(rep.Spec.Node)
	}
	c := w.pools[rep.Spec.Pool]
	if _, seen := c.starts[rep.Spec.Machine]; !seen && (!rep.Spec.Surplus || w.roll.Spec.Shrink != nil) && state.Reached(rep, v1alpha1.Draining) {
		c.starts[rep.Spec.Machine] = start{epoch: w.epoch, method: rep.Status.Method, canary: rep.Status.Canary}
		if !w.roll.Spec.KeepsDisks() {
			w.storage.stopped = append(w.storage.stopped, rep.Spec.Node)
		}
		w.started++
	}
}

func (w *world) execute(effect action.Effect) {
	switch a := effect.(type) {
	case action.Mark:
		node := *w.s.Node(a.Node)
		foreign := node.Marks.Present &^ node.Marks.Ours
		node.Marks.Present, node.Marks.Ours = foreign|a.Want, a.Want&^foreign
		w.s.PutNode(&node)
	case action.StorageCall:
		w.storage.apply(a)
	case action.SetGoal:
		w.pools[a.Pool].pool.GoalPending = false
	case action.Set:
		w.pools[a.Pool].set(a)
	case action.Resize:
		w.pools[a.Pool].resize(a)
	case action.DeleteMachine:
		w.pools[a.Pool].delete(a, w.s.Pool(a.Pool, snapshot.GoalFor(w.roll, a.Pool)).Machine(a.Machine).Zone)
		if node := w.s.Node(a.Node); node != nil {
			notReady := *node
			notReady.Ready = false
			w.s.PutNode(&notReady)
		}
	case action.DeleteNode:
		w.s.DeleteNode(a.Node, a.UID)
	}
}

// endEpoch reports whether anything was waiting for time to pass.
func (w *world) endEpoch() bool {
	w.epoch++
	happened := w.storage.recover()
	if w.returnStoppedNodes() {
		happened = true
	}
	for _, c := range w.pools {
		for _, node := range c.boot(w.s) {
			w.storage.join(node)
			happened = true
		}
	}
	return happened
}

// returnStoppedNodes ends the work on the nodes that are stopped in place, and reports whether there were any.
func (w *world) returnStoppedNodes() (happened bool) {
	for _, rep := range slices.Clone(w.s.ActiveReplacements(w.roll)) {
		if rep.Status.InPlace == nil || !state.Cordoned(rep.Status.Phase) {
			continue
		}
		done := rep.DeepCopy()
		done.Status.Phase, done.Status.Storage, done.Status.Wait = v1alpha1.Done, nil, nil
		w.s.Put(done)
		w.execute(action.Mark{Node: rep.Spec.Node})
		happened = true
	}
	return happened
}

// stuckFinding explains a dry run that got stuck. It catches blockers that preflight missed.
func (w *world) stuckFinding() *finding.Finding {
	if !w.stuck {
		return nil
	}
	waits := []*v1alpha1.Wait{w.roll.Status.Wait}
	for _, rep := range w.s.Replacements(w.roll) {
		waits = append(waits, rep.Status.Wait)
	}
	for _, pool := range w.roll.Status.Pools {
		waits = append(waits, pool.Wait)
	}
	for _, wait := range waits {
		if wait != nil {
			return new(finding.Block(wait.Reason, "the roll would come to a stop: "+wait.Message, wait.Remedy))
		}
	}
	return nil
}
