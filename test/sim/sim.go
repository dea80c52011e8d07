// Package sim runs the real planner and the real controller loop against an in-memory cluster,
// cloud and storage, on a fake clock.
//
// A seed decides everything: the cluster, the rolls, and a period of faults, called the storm.
// When an action of replank's takes effect, the judge functions check it against the true
// state of the world. After the storm, a simulated user resumes the rolls that halted, and
// every roll must finish.
//
//	go test ./test/sim -run TestSeeds -seeds 100000   # search
//	go test ./test/sim -run TestSeeds -seed 42 -v     # replay, with a trace
//
// Within a seed nothing runs in parallel and no map is ranged over, so a seed always replays.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/roll/planner"
	"github.com/replank/replank/internal/storage"
)

// A Guarantee is one of replank's promises.
type Guarantee string

// These are the guarantees. Finishes requires that every roll ends once the faults have
// stopped.
const (
	NoLostCopy       Guarantee = "No lost copy"
	OneDomain        Guarantee = "One domain"
	BudgetsHold      Guarantee = "Budgets hold"
	ExactMachine     Guarantee = "Exact machine"
	UnknownMeansWait Guarantee = "Unknown means wait"
	Resumable        Guarantee = "Resumable"
	FailureHalts     Guarantee = "Failure halts"
	NoResidue        Guarantee = "No residue"
	AlwaysExplains   Guarantee = "Always explains"
	WorkloadsReturn  Guarantee = "Workloads return"
	SuccessIsTrue    Guarantee = "Success is true"
	Finishes         Guarantee = "Finishes"
)

// A Breach is a guarantee that did not hold.
type Breach struct {
	Guarantee Guarantee
	At        time.Duration
	Message   string
}

func (b *Breach) String() string {
	return fmt.Sprintf("%s, at %s: %s", b.Guarantee, b.At.Round(time.Millisecond), b.Message)
}

// An Outcome is how one seed went.
type Outcome struct {
	// Breach is the first breach, which ends the run. It is nil if there was none.
	Breach *Breach
	// Seen counts what happened, by kind.
	Seen map[string]int
}

// Options change a run without changing what its seed draws.
type Options struct {
	// Trace, if set, receives a line for all that happens.
	Trace    io.Writer
	Sabotage Sabotage
}

// Sabotage disables a part of replank from outside, to show that its absence is
// noticed. Any field may be nil.
type Sabotage struct {
	// Object and Storage modify a copy of an input before the planner sees it.
	Object  func(runtime.Object)
	Storage func(status *storage.Status, lastGood storage.Status)
	// Decision modifies the planner's output.
	Decision func(*planner.Decision)
}

// Run simulates one seed. It must be called in a synctest bubble, because the controller takes
// its contexts' deadlines from the real clock, which has to stand still.
func Run(seed uint64, opts Options) Outcome {
	w := &world{Options: opts, rng: rand.New(rand.NewPCG(seed, 0)), clock: clock{now: epoch()}, seen: map[string]int{}}
	w.maintains, w.nodeOwners = drawsInPlace(seed), map[types.UID]*machine{}
	w.drained = drawsDrainer(seed)
	w.draw()
	for w.breach == nil && !w.over {
		w.step()
	}
	for _, p := range w.processes {
		p.kill()
	}
	return Outcome{Breach: w.breach, Seen: w.seen}
}

// A world holds the whole state of one run.
type world struct {
	Options
	clock
	rng *rand.Rand
	// maintains means that the seed draws holds and in-place rolls.
	maintains bool
	// drained means that it also draws another tool's drains.
	drained bool

	pools    []*pool
	machines []*machine
	cluster
	systems []*system
	brokers *brokers
	rolls   []*roll
	drains  []*drain

	processes []*process
	storm     storm
	person    person

	// decidedAt is when replank decided on the call that is now taking effect.
	decidedAt time.Time

	seen   map[string]int
	breach *Breach
	over   bool
}

func (w *world) logf(format string, args ...any) {
	if w.Trace != nil {
		fmt.Fprintf(w.Trace, "%8.3f  %s\n", w.now.Sub(epoch()).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) violate(g Guarantee, format string, args ...any) {
	if w.breach == nil {
		w.breach = &Breach{Guarantee: g, At: w.now.Sub(epoch()), Message: fmt.Sprintf(format, args...)}
		w.logf("BREACH   %s", w.breach)
		w.logWorld()
	}
}

func (w *world) chance(p float64) bool { return p > 0 && w.rng.Float64() < p }

// between returns a time from lo to hi seconds.
func (w *world) between(lo, hi float64) time.Duration {
	return time.Duration((lo+w.rng.Float64()*(hi-lo))*1000) * time.Millisecond
}

// pick returns one of the choices, or the zero value if there is none.
func pick[T any](w *world, choices ...T) (choice T) {
	if len(choices) > 0 {
		choice = choices[w.rng.IntN(len(choices))]
	}
	return choice
}

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, v := range all {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

func count[T any](all []T, is func(T) bool) int {
	n := 0
	for _, v := range all {
		if is(v) {
			n++
		}
	}
	return n
}
