package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/pool/poolplan"
)

// A poolCatalog holds what a cluster, or a dump of one, says about its pools.
type poolCatalog struct {
	declared []v1alpha1.WorkerPool
	rolls    []v1alpha1.NodeRoll
	// cloudPools lists the cloud's pools. It needs credentials, so it is called only if a name is ambiguous.
	cloudPools func() ([]string, error)
	// poolsOfNodes asks the cloud for the pool of each of the nodes that it has.
	poolsOfNodes func([]corev1.Node) (map[string]string, error)
}

// readWorkerPools returns the WorkerPools that declare a cloud's pool, and those that have a node selector.
func readWorkerPools(ctx context.Context, reader client.Reader) (pools, selecting []v1alpha1.WorkerPool, err error) {
	var list v1alpha1.WorkerPoolList
	if err := reader.List(ctx, &list); err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return nil, nil, fmt.Errorf("list the WorkerPools: %w", err)
	}
	for _, p := range list.Items {
		if p.Spec.NodeSelector == nil {
			pools = append(pools, p)
		} else {
			selecting = append(selecting, p)
		}
	}
	// If two WorkerPools declare the same pool, the one whose status names a pool comes first.
	slices.SortStableFunc(pools, func(a, b v1alpha1.WorkerPool) int { return min(len(b.Status.Pool), 1) - min(len(a.Status.Pool), 1) })
	return pools, selecting, nil
}

// declaring returns the WorkerPool of the pool that has this name in the cloud, or nil.
func (c poolCatalog) declaring(pool string) *v1alpha1.WorkerPool {
	if at := slices.IndexFunc(c.declared, func(p v1alpha1.WorkerPool) bool { return poolplan.CurrentName(&p, c.rolls) == pool }); at >= 0 {
		return &c.declared[at]
	}
	return nil
}

// currentName returns the cloud's name for the pool that was declared under the
// given name, which a migration may have changed. Any other name is returned as it is.
func (c poolCatalog) currentName(name string) string {
	at := slices.IndexFunc(c.declared, func(p v1alpha1.WorkerPool) bool { return p.Name == name || p.DeclaredPool() == name })
	if at < 0 || c.declaring(name) != nil {
		return name
	}
	return poolplan.CurrentName(&c.declared[at], c.rolls)
}

func (c poolCatalog) inCloud(pool string) (bool, error) {
	names, err := c.cloudPools()
	return slices.Contains(names, pool), err
}

// inheritFromWorkerPools completes a request from the WorkerPools of its pools, and tells the user.
func (a *app) inheritFromWorkerPools(r request, c poolCatalog) (_ request, err error) {
	if r.spec, err = a.withCurrentNames(r.spec, c); err != nil {
		return r, err
	}
	r.given = r.spec
	var declared []*v1alpha1.WorkerPool
	var specs []v1alpha1.NodeRollSpec
	for _, pool := range r.spec.Pools {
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
	r.workerPool = declared[0].Name
	spec, agreed := commonSpec(specs, declared)
	switch {
	case c.continues(r.given):
		// The same command continues its roll, whatever has been declared since.
		if spec.Goal = r.given.Goal; !agreed {
			return r, nil
		}
	case !agreed:
		return r, usage("pools " + strings.Join(r.spec.Pools, ", ") + " are declared with different limits, consents, windows or goals, and a roll has one of each. " +
			"Name one pool at a time, or pass --ignore-workerpool")
	case spec.Migration != nil && spec.Goal != r.given.Goal && !c.continues(spec):
		// The old pool's goal applies if the migration creates the new pool, but not if that pool already
		// exists.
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
		a.note("%s", describeInheritance(r, workerPool))
	}
	return r, nil
}

// continues reports whether an unfinished roll does the work of a spec.
func (c poolCatalog) continues(spec v1alpha1.NodeRollSpec) bool {
	roll := rollclient.Unfinished(c.rolls, spec)
	return roll != nil && rollclient.SameWork(roll.Spec, spec)
}

// withCurrentNames replaces declared pool names in a spec by the pools' current names in the cloud. If the
// cloud has a pool of the name that was typed, that pool is meant, unless the command continues a migration.
func (a *app) withCurrentNames(spec v1alpha1.NodeRollSpec, c poolCatalog) (v1alpha1.NodeRollSpec, error) {
	if c.continues(spec) {
		return spec, nil
	}
	for _, name := range spec.Pools {
		renamed, differs := c.rename(spec, name)
		if !differs {
			continue
		}
		if !c.continuesMigration(renamed) {
			if exists, err := c.inCloud(name); err != nil {
				return spec, err
			} else if exists {
				continue
			}
		}
		a.note("The pool that is declared as %s is called %s in the cloud.", name, c.currentName(name))
		spec = renamed
	}
	return spec, nil
}

// rename returns a spec with one declared name replaced by the cloud's.
func (c poolCatalog) rename(spec v1alpha1.NodeRollSpec, name string) (_ v1alpha1.NodeRollSpec, differs bool) {
	current, m := c.currentName(name), spec.Migration
	// If a finished migration is run again, it names the old pool, and must not become a migration of the new
	// one.
	if current == name || (m != nil && m.To == current && !m.KeepName) {
		return spec, false
	}
	spec.Pools = slices.DeleteFunc(slices.Clone(spec.Pools), func(pool string) bool { return pool == current })
	spec.Pools[slices.Index(spec.Pools, name)] = current
	if first := c.declaring(current).DeclaredPool(); m != nil && m.KeepName && first != current {
		// The name to keep is already free, so the migration needs no temporary pool.
		spec.Migration = &v1alpha1.Migration{To: first}
	}
	return spec, true
}

// continuesMigration reports whether an unfinished roll is the migration that spec asks for, whatever its
// goal.
func (c poolCatalog) continuesMigration(spec v1alpha1.NodeRollSpec) bool {
	roll := rollclient.Unfinished(c.rolls, spec)
	if roll == nil || spec.Migration == nil {
		return false
	}
	spec.Goal = roll.Spec.Goal
	return rollclient.SameWork(roll.Spec, spec)
}

// commonSpec returns one spec that suits every pool, or false. The policies must be equal, so that no pool's
// consents apply to another. The goals may differ if each pool already meets its own. A field that differs is
// then left empty, which means the pool's own value.
func commonSpec(specs []v1alpha1.NodeRollSpec, declared []*v1alpha1.WorkerPool) (spec v1alpha1.NodeRollSpec, agreed bool) {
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

// describeInheritance says what a request has taken from a WorkerPool.
func describeInheritance(r request, declared *v1alpha1.WorkerPool) string {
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
