// Package rollclient finds, creates, changes and watches NodeRolls on behalf of a user. It never writes
// status.
package rollclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/listwatch"
)

// ErrNoRolls means that the cluster has no NodeRoll, finished or not.
var ErrNoRolls = errors.New("this cluster has no rolls. `replank roll POOL` starts one")

// ErrAmbiguous means that a name could stand for either of two rolls.
var ErrAmbiguous = errors.New("the name of a roll, and of a pool that has another unfinished roll")

// A Client reads and writes the rolls of one cluster.
type Client struct {
	api   client.WithWatch
	lease client.ObjectKey
}

// New returns a client. lease names the Lease under which rolls are run.
func New(api client.WithWatch, lease client.ObjectKey) *Client {
	return &Client{api: api, lease: lease}
}

// List returns all rolls, oldest first. A cluster without the CRDs has none.
func (c *Client) List(ctx context.Context) ([]v1alpha1.NodeRoll, error) {
	// Paging also avoids a delay: the API server refuses the first unpaged list of a kind after its start,
	// and the client retries only a second later.
	var rolls []v1alpha1.NodeRoll
	err := listwatch.Each(ctx, c.api, &v1alpha1.NodeRollList{}, func(roll *v1alpha1.NodeRoll) { rolls = append(rolls, *roll) })
	if err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("list the rolls: %w", err)
	}
	// Timestamps have whole seconds, so ties are common. Comparing lengths puts workers-10 after workers-9.
	slices.SortFunc(rolls, func(a, b v1alpha1.NodeRoll) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return rolls, nil
}

// rollPrefix marks a name as that of a roll and not of a pool, in kubectl's notation.
const rollPrefix = "noderoll/"

// Select returns the rolls that a command's argument means. rolls is the result of List.
//
// A roll's name selects that roll, and a node's name its holds. A pool's name selects the pool's unfinished
// rolls, or else its latest;
// current is the pool's name in the cloud, if a migration has changed it. An empty name selects in the same
// way among all rolls. A name that fits both a roll and a pool with another unfinished roll is refused.
func Select(rolls []v1alpha1.NodeRoll, name, current string) ([]*v1alpha1.NodeRoll, error) {
	if len(rolls) == 0 {
		return nil, ErrNoRolls
	}
	var unfinished []*v1alpha1.NodeRoll
	var named, latest *v1alpha1.NodeRoll
	for i := range rolls {
		switch roll, pools := &rolls[i], rolls[i].Spec.AllPools(); {
		case rollPrefix+roll.Name == name:
			return []*v1alpha1.NodeRoll{roll}, nil
		case roll.Name == name:
			named = roll
		case name == "" || slices.Contains(pools, name) || slices.Contains(pools, current) || roll.Labels[v1alpha1.WorkerPoolLabel] == name ||
			(roll.IsHold() && slices.Contains(roll.Spec.Targets.Nodes, name)):
			if latest = roll; !roll.Status.Phase.Finished() {
				unfinished = append(unfinished, roll)
			}
		}
	}
	switch {
	case named != nil && len(unfinished) > 0:
		return nil, fmt.Errorf("%s is %w. Name the roll that you mean: %s or %s", name, ErrAmbiguous, rollPrefix+name, unfinished[0].Name)
	case len(unfinished) > 0:
		return unfinished, nil
	case named != nil || latest != nil:
		return []*v1alpha1.NodeRoll{cmp.Or(named, latest)}, nil
	}
	_, err := Pick(rolls, name)
	return nil, err
}

// Pick returns the roll of that name.
func Pick(rolls []v1alpha1.NodeRoll, name string) (*v1alpha1.NodeRoll, error) {
	if len(rolls) == 0 {
		return nil, ErrNoRolls
	}
	var all []string
	for i := range rolls {
		if rolls[i].Name == name {
			return &rolls[i], nil
		}
		all = append(all, rolls[i].Name)
	}
	const listed = 10
	which := "This cluster has"
	if len(all) > listed {
		which, all = "The latest are", all[len(all)-listed:]
	}
	return nil, fmt.Errorf("roll %q not found. %s: %s", name, which, strings.Join(all, ", "))
}

// Unfinished returns the unfinished roll that does the work of spec, or else the oldest unfinished roll that
// shares a pool with it, or else nil. If spec is urgent, other rolls that have not started are ignored.
func Unfinished(rolls []v1alpha1.NodeRoll, spec v1alpha1.NodeRollSpec) *v1alpha1.NodeRoll {
	var other *v1alpha1.NodeRoll
	for i := range rolls {
		roll := &rolls[i]
		switch {
		case roll.Status.Phase.Finished() || roll.IsHold():
		case SameWork(roll.Spec, spec):
			return roll
		case spec.Urgent() && !roll.Spec.Urgent() && roll.Status.StartedAt == nil:
		case other == nil && slices.ContainsFunc(spec.AllPools(), func(pool string) bool { return slices.Contains(roll.Spec.AllPools(), pool) }):
			other = roll
		}
	}
	return other
}

// SameWork reports whether two specs have the same pools, targets, goal and action.
func SameWork(a, b v1alpha1.NodeRollSpec) bool {
	return sets.New(a.Pools...).Equal(sets.New(b.Pools...)) && a.Goal == b.Goal && destination(a) == destination(b) && ptr.Equal(a.Shrink, b.Shrink) &&
		a.Targets.All == b.Targets.All && sets.New(a.Targets.Nodes...).Equal(sets.New(b.Targets.Nodes...)) &&
		equality.Semantic.DeepEqual(inPlaceWork(a), inPlaceWork(b))
}

// inPlaceWork is the part of an in-place roll that its command decides. The rest was found in the cluster
// when the roll was created, or only says how its pods run.
func inPlaceWork(spec v1alpha1.NodeRollSpec) *v1alpha1.InPlace {
	work := spec.InPlace.DeepCopy()
	if work != nil {
		work.Nodes, work.Due, work.Namespace = nil, nil, ""
		if work.Reboot != nil {
			work.Reboot.Image = ""
		}
	}
	return work
}

// destination is the part of a migration that cannot change.
func destination(spec v1alpha1.NodeRollSpec) v1alpha1.Migration {
	m := ptr.Deref(spec.Migration, v1alpha1.Migration{})
	return v1alpha1.Migration{To: m.To, KeepName: m.KeepName}
}

// Only returns the one roll that Select found, for a command that must not guess.
func Only(picked []*v1alpha1.NodeRoll) (*v1alpha1.NodeRoll, error) {
	if len(picked) == 1 {
		return picked[0], nil
	}
	var names []string
	for _, roll := range picked {
		names = append(names, roll.Name)
	}
	return nil, errors.New("several rolls are unfinished, so name one: " + strings.Join(names, ", "))
}
