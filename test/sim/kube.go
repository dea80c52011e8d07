package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/kube/marks"
)

// A kubeClient is the API server, as the controller's actions use it.
type kubeClient struct{ *actionRun }

func (c kubeClient) Mark(ctx context.Context, name string, uid types.UID, want marks.Set) (*corev1.Node, error) {
	var marked *corev1.Node
	err := c.call(ctx, byLease, func() error {
		m := c.w.nodeNamed(name)
		if m == nil || m.node.UID != uid {
			return nil
		}
		if !marks.Read(m.node).Satisfies(want) {
			c.w.judgeMark(m, func() { c.w.updateNode(m, func(n *corev1.Node) { marks.Apply(n, want, c.w.now) }) })
		}
		marked = m.node
		return nil
	})
	if err != nil {
		return nil, err
	}
	return marked, nil
}

func (c kubeClient) Evict(ctx context.Context, _ types.NamespacedName, uid types.UID, unreachable bool) error {
	return c.call(ctx, byLease, func() error {
		at := slices.IndexFunc(c.w.pods, func(p *pod) bool { return p.object.UID == uid && !p.terminating })
		if at < 0 {
			return nil
		}
		p, grace := c.w.pods[at], 30*time.Second
		if !c.w.budgetAllows(p) {
			c.w.seen["refused eviction"]++
			return apierrors.NewTooManyRequests("the budget allows no disruption", 10)
		}
		if unreachable {
			grace = time.Second
		}
		c.w.judgeEviction(p)
		c.w.terminate(p, grace)
		return nil
	})
}

// CreationFailure returns nil, because only ReplicaSets fail to create pods in the simulation.
func (kubeClient) CreationFailure(context.Context, string, string, string) error { return nil }

// Migrates is never asked, since no pod here is a virtual machine.
func (kubeClient) Migrates(context.Context, types.NamespacedName, types.UID) error { return nil }

func (c kubeClient) ConfirmDrained(ctx context.Context, name, providerID string, staying []types.UID, _ ...types.UID) error {
	return c.call(ctx, unfenced, func() error {
		if name == "" {
			if slices.ContainsFunc(c.w.machines, func(m *machine) bool { return m.node != nil && m.nodeProviderID() == providerID }) {
				return errors.New("the machine has just joined")
			}
			return nil
		}
		m := c.w.nodeNamed(name)
		if m == nil || m.nodeProviderID() != providerID || !m.node.Spec.Unschedulable {
			return fmt.Errorf("node %s is not as it was", name)
		}
		if slices.ContainsFunc(c.w.pods, func(p *pod) bool { return p.host == m && !slices.Contains(staying, p.object.UID) }) {
			return fmt.Errorf("a pod has just arrived on node %s", name)
		}
		return nil
	})
}

func (c kubeClient) DeleteNode(ctx context.Context, name string, uid types.UID) error {
	return c.call(ctx, byLease, func() error {
		if m := c.w.nodeNamed(name); m != nil && m.node.UID == uid {
			c.w.judgeNodeDeletion(m)
			c.w.unregister(m)
		}
		return nil
	})
}
