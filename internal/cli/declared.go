package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/poolplan"
	"github.com/replank/replank/internal/rollclient"
)

// A catalog is what a cluster, or a dump of one, says about its pools.
type catalog struct {
	declared []v1alpha1.WorkerPool
	rolls    []v1alpha1.NodeRoll
	// cloudPools lists the cloud's pools. It is asked only where a name is in doubt.
	cloudPools func() ([]string, error)
}

// readWorkerPools returns those that declare a cloud's pool.
func readWorkerPools(ctx context.Context, reader client.Reader) ([]v1alpha1.WorkerPool, error) {
	var list v1alpha1.WorkerPoolList
	if err := reader.List(ctx, &list); err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("list the WorkerPools: %w", err)
	}
	pools := slices.DeleteFunc(list.Items, func(p v1alpha1.WorkerPool) bool { return p.Spec.NodeSelector != nil })
	// Of two that declare one pool, the one that has taken it on counts.
	slices.SortStableFunc(pools, func(a, b v1alpha1.WorkerPool) int { return min(len(b.Status.Pool), 1) - min(len(a.Status.Pool), 1) })
	return pools, nil
}

// declaring returns the WorkerPool of the pool that the cloud calls so, or nil.
func (c catalog) declaring(pool string) *v1alpha1.WorkerPool {
	for i := range c.declared {
		if poolplan.CurrentName(&c.declared[i], c.rolls) == pool {
			return &c.declared[i]
		}
	}
	return nil
}

// currentName returns the cloud's name for the pool that was declared under the
// given name, which a migration may have changed. Any other name is returned as it is.
func (c catalog) currentName(name string) string {
	at := slices.IndexFunc(c.declared, func(p v1alpha1.WorkerPool) bool { return p.Name == name || p.DeclaredPool() == name })
	if at < 0 || c.declaring(name) != nil {
		return name
	}
	return poolplan.CurrentName(&c.declared[at], c.rolls)
}

func (c catalog) inCloud(pool string) (bool, error) {
	names, err := c.cloudPools()
	return slices.Contains(names, pool), err
}

// adopt completes a request from its pools' WorkerPools, and says so.
func (a *app) adopt(r request, c catalog) (request, error) {
	pools, err := a.currentNames(r.spec, c)
	if err != nil {
		return r, err
	}
	r.spec.Pools = pools
	r.given = r.spec
	var declared []*v1alpha1.WorkerPool
	var specs []v1alpha1.NodeRollSpec
	for _, pool := range pools {
		spec := r.given
		if workerPool := c.declaring(pool); workerPool != nil {
			declared, spec = append(declared, workerPool), rollclient.Inherit(spec, workerPool)
		}
		if r.uncapped {
			spec.Policy.MaxParallel = 0
		}
		specs = append(specs, spec)
	}
	if len(declared) == 0 {
		return r, nil
	}
	spec, agreed := common(specs, declared)
	switch {
	case c.continues(r.given):
		// The same command continues its roll, whatever has been declared since.
		if spec.Goal = r.given.Goal; !agreed {
			return r, nil
		}
	case !agreed:
		return r, usage("pools " + strings.Join(pools, ", ") + " are declared with different limits, consents, windows or goals, and a roll has one of each. " +
			"Name one pool at a time, or pass --ignore-workerpool")
	case spec.Migration != nil && spec.Goal != r.given.Goal && !c.continues(spec):
		// The old pool's goal describes a copy of it, and not a pool that is there already.
		exists, err := c.inCloud(spec.Migration.To)
		if err != nil {
			return r, err
		}
		if exists {
			spec.Goal = r.given.Goal
		}
	}
	r.spec = spec
	for _, workerPool := range declared {
		a.note("%s", inheritance(r, workerPool))
	}
	return r, nil
}

// continues reports whether an unfinished roll does the work of a spec.
func (c catalog) continues(spec v1alpha1.NodeRollSpec) bool {
	roll := rollclient.Unfinished(c.rolls, spec)
	return roll != nil && rollclient.SameWork(roll.Spec, spec)
}

// currentNames turns declared names into the cloud's. A pool that the cloud has
// under the very name that was typed always wins.
func (a *app) currentNames(spec v1alpha1.NodeRollSpec, c catalog) ([]string, error) {
	var pools []string
	for _, name := range spec.Pools {
		// A migration that is repeated names its old pool, which may be gone by now.
		if current := c.currentName(name); current != name && !c.continues(spec) && (spec.Migration == nil || spec.Migration.To != current) {
			exists, err := c.inCloud(name)
			if err != nil {
				return nil, err
			}
			if !exists {
				a.note("The pool that is declared as %s is called %s in the cloud.", name, current)
				name = current
			}
		}
		if !slices.Contains(pools, name) {
			pools = append(pools, name)
		}
	}
	return pools, nil
}

// common returns the one spec that serves each pool. Consents never spread from
// one pool to another, so the policies must be equal. Goals may differ in what
// each pool already has, since a goal's empty fields mean the pool's own.
func common(specs []v1alpha1.NodeRollSpec, declared []*v1alpha1.WorkerPool) (spec v1alpha1.NodeRollSpec, agreed bool) {
	spec = specs[0]
	settled := !slices.ContainsFunc(declared, func(p *v1alpha1.WorkerPool) bool {
		return p.Status.RollDue || p.Status.ObservedGeneration < p.Generation
	})
	for _, other := range specs[1:] {
		if !equality.Semantic.DeepEqual(spec.Policy, other.Policy) || !equality.Semantic.DeepEqual(spec.Overrides, other.Overrides) ||
			spec.Goal.Version != other.Goal.Version || (spec.Goal != other.Goal && !settled) {
			return spec, false
		}
		goal := &spec.Goal
		goal.Image, goal.Template = shared(goal.Image, other.Goal.Image), shared(goal.Template, other.Goal.Template)
		goal.MachineType, goal.MaxPrice = shared(goal.MachineType, other.Goal.MachineType), shared(goal.MaxPrice, other.Goal.MaxPrice)
		goal.Capacity = shared(goal.Capacity, other.Goal.Capacity)
	}
	return spec, true
}

func shared[T ~string](a, b T) T {
	if a != b {
		return ""
	}
	return a
}

// inheritance says what a request has taken from a WorkerPool.
func inheritance(r request, declared *v1alpha1.WorkerPool) string {
	policy := declared.Spec.Policy
	limits := policy
	limits.Consents, limits.Windows, limits.Checks, limits.ReplicatedClaims = nil, nil, nil, nil
	windowsApply := len(policy.Windows) > 0 && r.given.Policy.Windows == nil && !r.given.Urgent()
	var taken []string
	for _, part := range []struct {
		name string
		has  bool
	}{
		{"limits", !reflect.ValueOf(limits).IsZero()},
		{"consents", len(policy.Consents) > 0 || !reflect.ValueOf(declared.Spec.Overrides).IsZero()},
		{"checks", len(policy.Checks) > 0 && r.given.Policy.Checks == nil},
		{"windows", windowsApply},
		{"goal", r.spec.Goal != r.given.Goal},
	} {
		if part.has {
			taken = append(taken, part.name)
		}
	}
	text := fmt.Sprintf("Starting from WorkerPool %s (%s). Flags and --policy override it.", declared.Name, cmp.Or(strings.Join(taken, ", "), "nothing to apply"))
	switch {
	case windowsApply:
		text += " To start outside its windows, pass --now."
	case len(policy.Windows) > 0 && r.given.Policy.Windows == nil:
		text += " A roll of named nodes is urgent, and does not wait for its windows."
	}
	if contradicts(r.given.Goal, declared.Spec.Goal()) {
		text += " It declares another goal than the flags, so change it too, or it will take the new machines for outdated."
	}
	return text
}

func contradicts(a, b v1alpha1.Goal) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return differ(a.Version, b.Version) || differ(a.Image, b.Image) || differ(a.Template, b.Template) ||
		differ(a.MachineType, b.MachineType) || differ(string(a.Capacity), string(b.Capacity))
}
