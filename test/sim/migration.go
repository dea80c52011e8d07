package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

// destination names the pool that a migration moves to.
const destination = "green"

// drawDestination adds the new pool of a migration. In most seeds replank has to create it.
func (w *world) drawDestination(old *pool) {
	p := &pool{name: destination, zones: old.zones, ibm: old.ibm, canReplace: old.canReplace, shortage: old.shortage, labelled: old.labelled, absent: true}
	w.pools = append(w.pools, p)
	for _, s := range w.systems {
		if slices.Contains(s.pools, old) {
			s.pools = append(slices.Clone(s.pools), p)
		}
	}
	w.changed(p)
	if w.chance(0.2) {
		w.createPool(p, old, newImage)
	}
}

func (w *world) createPool(p, like *pool, image string) {
	p.absent, p.deleting, p.refillStopped, p.image, p.settings = false, false, false, image, maps.Clone(like.settings)
	p.groups, p.smallest, p.floor = nil, 0, like.floor
	for _, g := range like.groups {
		p.groups = append(p.groups, &group{zone: g.zone, size: g.size, own: g.size, resizedAt: g.resizedAt})
		p.smallest += g.size
	}
	p.largest = p.smallest
	w.changed(p)
}

func (c cloudClient) CreatePool(ctx context.Context, n provider.NewPool) error {
	return c.write(ctx, n.Source, byDeadline, func(like *pool) error {
		p := c.w.pool(n.Name)
		if !p.absent {
			return nil
		}
		if like.outOfStock && like.shortage == byRefusing {
			return refuse(provider.NoCapacity, "out of stock")
		}
		c.w.seen["pool created"]++
		if p.roll == nil || p.roll.object.Status.Migration.Creation == nil {
			c.w.violate(Resumable, "%s was created with no intent stored", p.name)
			return nil
		}
		c.w.createPool(p, like, cmp.Or(n.Goal.Image, like.image))
		return nil
	})
}

func (c cloudClient) DeletePool(ctx context.Context, d provider.PoolDeletion) error {
	name := d.Pool
	if p := c.w.pool(name); p.absent || p.deleting || c.w.storm.wrongAccount {
		return c.call(ctx, byDeadline, func() error { return nil })
	}
	return c.write(ctx, name, byDeadline, func(p *pool) error {
		fresh, err := c.w.read(p, provider.Goal{})
		if err == nil {
			err = d.Check(fresh)
		}
		if err != nil {
			return err
		}
		c.w.seen["pool deleted"]++
		c.w.judgePoolDeletion(p)
		p.deleting = true
		for _, g := range p.groups {
			g.size = 0
			for _, m := range c.w.liveIn(g) {
				c.w.judgeMember(m)
				c.w.destroy(m)
			}
		}
		c.w.changed(p)
		return nil
	})
}

// judgeMember checks a machine that is deleted along with its pool.
func (w *world) judgeMember(m *machine) {
	switch {
	case w.breach != nil, !w.judgeUnclaimed(m):
	case m.pool.roll.replacementOf(m) != nil:
		w.judgeLoss(m)
	case w.knew(m.born, m.pool.horizon(w.decidedAt), madeUnseen):
		w.violate(ExactMachine, "pool %s was deleted with %s, which nothing had cleared", m.pool.name, m)
	default:
		w.noteExternalDeletion(m)
	}
}

func (w *world) judgePoolDeletion(p *pool) {
	r := p.roll
	if r == nil || r.object.Status.Migration == nil {
		w.violate(Resumable, "%s was deleted outside a migration", p.name)
		return
	}
	intent, ours := r.object.Status.Migration.Deletion, r.object.Spec.Shrink != nil || !r.object.Spec.Migration.KeepOld
	if p.name == destination {
		intent, ours = r.object.Status.Migration.Removal, r.baselineOf(p).absent && !r.abortedAt.IsZero()
	}
	switch {
	case intent == nil:
		w.violate(Resumable, "%s was deleted with no intent stored", p.name)
	case !ours:
		w.violate(ExactMachine, "%s was deleted, and is meant to stay", p.name)
	case p.name != destination && (w.wasAsked(r.abortedAt, w.decidedAt) || w.wasAsked(r.pausedAt, w.decidedAt)):
		w.violate(FailureHalts, "%s was deleted after a person had said not to", p.name)
	}
	w.judgeCloudAnswer(p)
}

// judgeMigrationCordon checks that an old node is cordoned only once the new pool is fully
// available.
func (w *world) judgeMigrationCordon(m *machine) {
	r := m.pool.roll
	at := slices.IndexFunc(r.object.Status.Pools, func(s v1alpha1.PoolStatus) bool { return s.Name == m.pool.name })
	since := r.object.Status.Pools[at].CordonedAt
	if since == nil {
		w.violate(Resumable, "%s was cordoned with no intent stored", m)
		return
	}
	m.takenBy, m.takenAt = r, since.Time
	fresh := w.pool(destination)
	if fresh == nil {
		return
	}
	available := count(w.machines, func(other *machine) bool { return other.pool == fresh && other.available() })
	seemed := count(w.machines, func(other *machine) bool {
		return other.pool == fresh && (w.seemedAvailable(other, since.Time) || other.takenSince(r, since.Time))
	})
	if m.pool != fresh && available < fresh.smallest && !w.excused(nodeHarmedUnseen, seemed >= fresh.smallest) {
		w.violate(BudgetsHold, "%s was cordoned with %d of %d new nodes available", m, available, fresh.smallest)
	}
}

// judgeMigration checks that exactly the right pools are left.
func (w *world) judgeMigration(r *roll, b baseline) {
	migration, aborted := r.object.Spec.Migration, r.object.Status.Phase == v1alpha1.RollAborted
	wantAbsent := aborted && b.absent
	if b.pool.name != migration.To {
		wantAbsent = !aborted && !migration.KeepOld
		b.pool.parked = !aborted && migration.KeepOld
	}
	// If somebody else deleted a pool, an abort cannot restore the original set of pools.
	stranded := aborted && w.lostPool(r)
	if b.pool.absent != wantAbsent && !stranded && !b.pool.deletedByOthers {
		w.violate(NoResidue, "%s ended as %s, and for pool %s absent is %t", r.object.Name, r.object.Status.Phase, b.pool.name, b.pool.absent)
	}
}
