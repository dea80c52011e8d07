package ceph

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/verdict"
)

const (
	objectSize   = 2048
	firstObjects = 400
	// concurrency is how many requests are in flight when seeding and reading back.
	concurrency = 32
)

var errChecksum = errors.New("its checksum differs")

// A client is an application that keeps writing new objects and reading old ones.
type client struct {
	ceph  *cluster.Cluster
	pools []string

	mu sync.Mutex
	// acknowledged holds the objects that Ceph said it had stored.
	acknowledged []object
	reads        int
	wrongReads   []string
	failedReads  []string
}

type object struct {
	pool, name string
	sum        [sha256.Size]byte
}

func (c *client) start(ctx context.Context, pools []string) error {
	c.pools = pools
	var seeding errgroup.Group
	seeding.SetLimit(concurrency)
	for n := range firstObjects {
		seeding.Go(func() error {
			return until(ctx, "a first write to Ceph", func(ctx context.Context) error { return c.write(ctx, n) })
		})
	}
	if err := seeding.Wait(); err != nil {
		return err
	}
	go c.run(ctx)
	return nil
}

func (c *client) run(ctx context.Context) {
	for n := firstObjects; ctx.Err() == nil; n++ {
		// Ignore the error: only acknowledged writes have to survive.
		_ = c.write(ctx, n)
		c.readAny(ctx)
		// It slows down, so that a sandbox that is left up does not fill the disk.
		time.Sleep(max(time.Second/2, time.Duration(n)*100*time.Microsecond))
	}
}

func (c *client) write(ctx context.Context, n int) error {
	data := make([]byte, objectSize)
	rand.Read(data)
	o := object{pool: c.pools[n%len(c.pools)], name: fmt.Sprint("object-", n), sum: sha256.Sum256(data)}
	if err := c.ceph.Write(ctx, o.pool, o.name, data); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acknowledged = append(c.acknowledged, o)
	return nil
}

func (c *client) read(ctx context.Context, o object) error {
	data, err := c.ceph.Read(ctx, o.pool, o.name)
	if err == nil && sha256.Sum256(data) != o.sum {
		err = errChecksum
	}
	if err != nil {
		return fmt.Errorf("%s/%s: %w", o.pool, o.name, err)
	}
	return nil
}

func (c *client) readAny(ctx context.Context) {
	c.mu.Lock()
	o := c.acknowledged[mathrand.N(len(c.acknowledged))]
	c.mu.Unlock()
	err := c.read(ctx, o)
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, errChecksum) {
		c.wrongReads = append(c.wrongReads, err.Error())
	} else if err != nil {
		c.failedReads = append(c.failedReads, "a read failed: "+err.Error())
		return
	}
	c.reads++
}

// liveReads returns the number of reads that were answered so far, and the errors of the others.
func (c *client) liveReads() (answered int, failures []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reads, slices.Clone(c.failedReads)
}

// checks reads every acknowledged object back. A read of a lost object hangs
// until it times out, so the first failure ends the reading.
func (c *client) checks(ctx context.Context) []verdict.Check {
	c.mu.Lock()
	objects := slices.Clone(c.acknowledged)
	live := verdict.Check{
		Guarantee: verdict.NoLostCopy, Name: "live-reads", What: "reads by a running client for wrong data",
		Count: c.reads, Violations: slices.Clone(c.wrongReads),
	}
	c.mu.Unlock()

	readBack := verdict.Check{Guarantee: verdict.NoLostCopy, Name: "lost-objects", What: "acknowledged objects for their checksums", Count: len(objects)}
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(concurrency)
	for _, o := range objects {
		reading.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return c.read(ctx, o)
		})
	}
	if err := reading.Wait(); err != nil {
		violate(&readBack, "an object that Ceph acknowledged does not read back: %v", err)
	}
	return []verdict.Check{readBack, live}
}
