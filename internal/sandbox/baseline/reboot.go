package baseline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/session"
)

// Reboot reboots every node as most scripts do: it cordons, drains, reboots, waits until the Node is Ready
// in its new boot, and uncordons. It knows nothing of storage.
func Reboot(ctx context.Context, s session.Session, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes, err := watchNodes(ctx, s.Env["KUBECONFIG"], func(node *corev1.Node) string { return node.Name })
	if err != nil {
		return err
	}
	// Each run is a roll of its own to the judge.
	name, before := fmt.Sprint("careless-", time.Now().UnixMilli()), nodes.byKey()
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(options.Width)
	for _, node := range slices.Sorted(maps.Keys(before)) {
		workers.Go(func() error {
			if err := options.annotate(ctx, s, node, v1alpha1.DrainAnnotation+"="+v1alpha1.DrainForReboot); err != nil {
				return err
			}
			if err := drain(ctx, s, node, options.Progress); err != nil {
				return err
			}
			options.Progress.Printf("Rebooting %s.", node)
			if err := s.Inject(ctx, session.Fault{Name: "reboot-node", Target: node, Roll: name}); err != nil {
				return err
			}
			err := nodes.until(ctx, node+" to be Ready", func(nodes map[string]*corev1.Node) bool {
				now := nodes[node]
				return now != nil && now.Status.NodeInfo.BootID != before[node].Status.NodeInfo.BootID && kubelet.NodeReady(now)
			})
			if err != nil {
				return err
			}
			if err := kubectl(ctx, s, node, "uncordon"); err != nil {
				return err
			}
			return options.annotate(ctx, s, node, v1alpha1.DrainAnnotation+"-")
		})
	}
	return workers.Wait()
}

// annotate makes a change in the syntax of `kubectl annotate`, if reboots are announced.
func (o Options) annotate(ctx context.Context, s session.Session, node, change string) error {
	if !o.Announce {
		return nil
	}
	return kubectl(ctx, s, change, "annotate", "--overwrite", "node/"+node)
}
