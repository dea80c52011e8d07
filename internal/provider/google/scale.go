package google

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/replank/replank/internal/kube/sharedread"
	"github.com/replank/replank/internal/provider"
)

// resize sets the target size. g must have just been read, and busy is the pool's Busy.
func (c *client) resize(ctx context.Context, g *group, busy string, r provider.Resize) error {
	// Any running operation, even a deletion, may still change the size that was read.
	busy = cmp.Or(busy, describe(g.running(func(*compute.Operation) bool { return true })))
	switch size := int(g.TargetSize); {
	case r.To < 0:
		return provider.Refuse(provider.Invalid, "pool %s cannot have a size of %d", r.Pool, r.To)
	case size == r.To || g.inProgress(r.Token):
		return nil
	case size != r.From:
		return provider.Refuse(provider.Conflict, "group %s has a size of %d and not %d, so somebody else has changed it", g.Name, size, r.From)
	case busy != "":
		return provider.RefuseBusy(r.Pool, busy)
	case r.To > size:
		return c.grow(ctx, g.ref, r.To, r.Token)
	}
	// With a smaller target size, the group would choose which instances to delete. So shrink it by
	// deleting, by name, only the entries that have no VM.
	var empty []string
	for _, i := range g.instances {
		if awaitsVM(i) {
			empty = append(empty, i.Instance)
		}
	}
	if len(empty) < r.From-r.To {
		return provider.Refuse(provider.Conflict, "group %s has or is getting %d instances, so a size of %d would have Google pick some to delete", g.Name, r.From-len(empty), r.To)
	}
	return c.deleteInstances(ctx, g.ref, fmt.Sprintf("resize group %s to %d", g.Name, r.To), empty[:r.From-r.To], r.Token)
}

// members is what a deletion needs to know of a pool.
type members struct {
	groups []*group
	busy   string
}

// deleteMachine deletes a machine from whichever of a pool's groups lists it. Only the whole list of a group's
// instances says which has the id, so concurrent deletions share one read.
func (c *client) deleteMachine(ctx context.Context, d provider.Deletion, readPool func(context.Context) (*members, error)) error {
	reader, _ := c.forDeletions.LoadOrStore(d.Pool, sharedread.New[members]())
	pool, err := reader.(*sharedread.Reader[members]).Fresh(ctx, readPool)
	switch {
	case err != nil && provider.Refusal(err) == nil:
		return provider.Refuse(provider.Unavailable, "could not read pool %s: %v", d.Pool, err)
	case err != nil:
		return err
	case d.Machine == "":
		return provider.Refuse(provider.Invalid, "no instance of pool %s was named for deletion", d.Pool)
	case d.Replace:
		return provider.Refuse(provider.Invalid, "pool %s cannot replace an instance, since Google gives the new one the same name", d.Pool)
	}
	for _, g := range pool.groups {
		at := slices.IndexFunc(g.instances, func(i *compute.ManagedInstance) bool { return i.Id != 0 && idOf(i) == d.Machine })
		if at < 0 {
			continue
		}
		i := g.instances[at]
		name := linkPart(i.Instance, "instances")
		switch {
		case stateOf(i) == provider.Deleting || g.inProgress(d.Token):
			return nil
		case stateOf(i) == provider.Unknown:
			return provider.Refuse(provider.Conflict, "Google is %s instance %s, and replank does not delete it meanwhile", i.CurrentAction, name)
		case pool.busy != "":
			return provider.RefuseBusy(d.Pool, pool.busy)
		}
		return c.deleteInstances(ctx, g.ref, "delete instance "+name, []string{i.Instance}, d.Token)
	}
	return nil
}

// needsSet reports whether Set has to send a write. It refuses a busy pool even if the
// setting has the right value, because the running operation may be about to change it.
func needsSet(settings []provider.Setting, busy, pool, setting, to string) (bool, error) {
	done, err := provider.HasValue(settings, pool, setting, to)
	if err == nil && busy != "" {
		err = provider.RefuseBusy(pool, busy)
	}
	return err == nil && !done, err
}
