// Package baseline rolls a sandbox's pool without replank: with kubectl drain,
// as a careful script would, or carelessly, to show that the judge notices.
// Like replank, it has only a kubeconfig and the cloud's API.
package baseline

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/session"
)

// Options says how to roll.
type Options struct {
	// Drain runs kubectl drain before each deletion.
	Drain bool
	// Announce annotates each node for as long as it is drained for a reboot, as the guard's refusal advises.
	Announce bool
	// Width is how many nodes are worked on at once. The pool grows by as
	// many, rounded up to a whole number for each zone.
	Width    int
	Progress *log.Logger
}

type roll struct {
	Options
	session session.Session
	cloud   ibmClient
	nodes   *nodeWatch
	before  map[string]*corev1.Node // by worker id
}

// target is an outdated worker.
type target struct {
	id string
	// rank is the number of outdated workers in the same zone that are replaced after this one.
	rank int
}

// Roll replaces every outdated machine of the sandbox's first pool.
func Roll(ctx context.Context, s session.Session, options Options) (err error) {
	if s.Cloud != "ibm" {
		return fmt.Errorf("this roll speaks only IBM's API, and the sandbox has --cloud %s", s.Cloud)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &roll{Options: options, session: s}
	if r.cloud, err = newIBMClient(s.Env); err != nil {
		return err
	}
	if r.nodes, err = watchNodes(ctx, s.Env["KUBECONFIG"], workerID); err != nil {
		return err
	}
	r.before = r.nodes.byKey()
	pool, err := r.cloud.pool(ctx)
	if err != nil {
		return err
	}
	targets, err := r.targets(ctx)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		r.Progress.Print("Nothing is outdated.")
		return nil
	}
	if len(targets) != pool.PerZone*len(pool.Zones) {
		return fmt.Errorf("only %d of the pool's %d workers are outdated and joined; this roll needs an untouched pool", len(targets), pool.PerZone*len(pool.Zones))
	}
	return r.run(ctx, pool, targets)
}

// targets returns the outdated workers, taking the zones in turn.
func (r *roll) targets(ctx context.Context) ([]target, error) {
	workers, err := r.cloud.workers(ctx)
	if err != nil {
		return nil, err
	}
	var targets []target
	inZone := map[string]int{}
	for _, w := range slices.Backward(workers) {
		if r.before[w.ID] != nil && w.KubeVersion.Actual != w.KubeVersion.Target {
			targets = append(targets, target{w.ID, inZone[w.Zone]})
			inZone[w.Zone]++
		}
	}
	slices.Reverse(targets)
	slices.SortStableFunc(targets, func(a, b target) int { return cmp.Compare(b.rank, a.rank) })
	return targets, nil
}

// run grows the pool, and replaces workers until only as many are left as it grew by. It removes those
// last, because after a removal IBM's replace call creates no new worker.
func (r *roll) run(ctx context.Context, pool ibmPool, targets []target) error {
	growth := min((r.Width-1)/len(pool.Zones)+1, pool.PerZone)
	r.Progress.Printf("Growing the pool by %d in each of %d zones.", growth, len(pool.Zones))
	if err := r.cloud.resize(ctx, pool.PerZone+growth); err != nil {
		return err
	}
	if err := r.work(ctx, targets, len(targets)-growth*len(pool.Zones)); err != nil {
		return err
	}
	if err := r.cloud.resize(ctx, pool.PerZone); err != nil {
		return err
	}
	return r.nodes.until(ctx, "the old nodes to go", func(nodes map[string]*corev1.Node) bool {
		return !slices.ContainsFunc(targets, func(t target) bool { return nodes[t.id] != nil })
	})
}

// work replaces the first of the targets, and removes the rest. No drained node waits for another's drain,
// which storage may allow only once the drained node is gone.
func (r *roll) work(ctx context.Context, targets []target, replaced int) error {
	workers, ctx := errgroup.WithContext(ctx)
	slots := semaphore.NewWeighted(int64(r.Width))
	var replacing sync.WaitGroup
	for i, t := range targets {
		if i == replaced {
			replacing.Wait()
		}
		if err := slots.Acquire(ctx, 1); err != nil {
			return cmp.Or(workers.Wait(), err)
		}
		if i < replaced {
			replacing.Add(1)
			workers.Go(func() error {
				defer replacing.Done()
				defer slots.Release(1)
				if err := r.empty(ctx, t, i+1); err != nil {
					return err
				}
				r.Progress.Printf("Replacing %s.", r.before[t.id].Name)
				return r.cloud.replace(ctx, t.id)
			})
			continue
		}
		workers.Go(func() error {
			err := r.empty(ctx, t, i+1)
			slots.Release(1)
			if err != nil {
				return err
			}
			if err := r.awaitNew(ctx, len(targets)); err != nil {
				return err
			}
			r.Progress.Printf("Removing %s.", r.before[t.id].Name)
			return r.cloud.remove(ctx, t.id)
		})
	}
	return workers.Wait()
}

// awaitNew waits until n new nodes are Ready.
func (r *roll) awaitNew(ctx context.Context, n int) error {
	return r.nodes.until(ctx, "a new node to be Ready", func(nodes map[string]*corev1.Node) bool {
		fresh := 0
		for id, node := range nodes {
			if r.before[id] == nil && kubelet.NodeReady(node) {
				fresh++
			}
		}
		return fresh >= n
	})
}

// empty waits for the nth new node, and then drains the nth target.
func (r *roll) empty(ctx context.Context, t target, n int) error {
	if err := r.awaitNew(ctx, n); err != nil || !r.Drain {
		return err
	}
	return drain(ctx, r.session, r.before[t.id].Name, r.Progress)
}

func drain(ctx context.Context, s session.Session, node string, progress *log.Logger) error {
	progress.Printf("Draining %s.", node)
	return kubectl(ctx, s, node, "drain", "--ignore-daemonsets", "--delete-emptydir-data")
}

// kubectl runs a command whose last argument, such as a node, is never taken for a flag.
func kubectl(ctx context.Context, s session.Session, last string, args ...string) error {
	args = append(args, "--kubeconfig", s.Env["KUBECONFIG"], "--cache-dir", s.Env["KUBECACHEDIR"], "--", last)
	if output, err := exec.CommandContext(ctx, s.Kubectl, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %s %s: %w: %s", args[0], last, err, strings.TrimSpace(string(output)))
	}
	return nil
}
