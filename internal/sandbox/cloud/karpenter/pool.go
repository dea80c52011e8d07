package karpenter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/fleet"
)

type object = map[string]any

const (
	capacityType = "karpenter.sh/capacity-type"
	// gracePeriod is the NodePool's terminationGracePeriod, before the time scale. Without one, Karpenter never
	// disrupts a node that has a PodDisruptionBudget at zero, as each of Longhorn's has.
	gracePeriod = 10 * time.Minute
)

func in(key, value string) object {
	return object{"key": key, "operator": "In", "values": []any{value}}
}

func (k *karpenter) resource(name string) dynamic.ResourceInterface {
	group, version := "karpenter.sh", "v1"
	if name == "kwoknodeclasses" {
		group, version = "karpenter.kwok.sh", "v1alpha1"
	}
	return k.untyped.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: name})
}

// create waits for Karpenter to install the kind.
func (k *karpenter) create(ctx context.Context, resource string, o object) error {
	return k.until(ctx, func() error {
		_, err := k.resource(resource).Create(ctx, &unstructured.Unstructured{Object: o}, metav1.CreateOptions{})
		return client.IgnoreAlreadyExists(err)
	})
}

// createPool creates the NodePool, and the first NodeClaims as Karpenter would for pods that are spread over the zones.
func (k *karpenter) createPool(ctx context.Context) error {
	const class = "default"
	spec := func(requirements ...any) object {
		return object{
			"nodeClassRef": object{"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": class},
			"requirements": append(requirements, in(corev1.LabelInstanceTypeStable, instanceType), in(capacityType, "on-demand")),
			"expireAfter":  "720h", "terminationGracePeriod": fmt.Sprintf("%.0fs", max(1, gracePeriod.Seconds()/k.TimeScale)),
		}
	}
	if err := k.create(ctx, "kwoknodeclasses", object{"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": object{"name": class}}); err != nil {
		return err
	}
	labels := object{versionLabel: cloud.OldVersion}
	if err := k.create(ctx, "nodepools", object{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": object{"name": cloud.Pool}, "spec": object{
		"template": object{"metadata": object{"labels": labels}, "spec": spec()},
		// The first nodes are empty until the apps and storage arrive.
		"disruption": object{"consolidateAfter": "Never", "budgets": []any{object{"nodes": "100%"}}},
	}}); err != nil {
		return err
	}
	var pool *unstructured.Unstructured
	if err := k.until(ctx, func() (err error) {
		if pool, err = k.resource("nodepools").Get(ctx, cloud.Pool, metav1.GetOptions{}); err == nil && len(pool.GetAnnotations()) == 0 {
			err = errors.New("the NodePool has no hash")
		}
		return err
	}); err != nil {
		return err
	}
	maps.Copy(labels, object{"karpenter.sh/nodepool": cloud.Pool, "karpenter.kwok.sh/kwoknodeclass": class})
	for i := range k.Nodes {
		if err := k.create(ctx, "nodeclaims", object{
			"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "spec": spec(in(corev1.LabelTopologyZone, k.zones[i%len(k.zones)])),
			"metadata": object{
				"name": fmt.Sprint(cloud.Pool, "-", i+1), "labels": labels, "annotations": pool.GetAnnotations(),
				"ownerReferences": []any{object{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "name": cloud.Pool, "uid": pool.GetUID()}},
			},
		}); err != nil {
			return err
		}
	}
	return nil
}

// AwaitNodes implements cloud.NodeAdopter.
func (k *karpenter) AwaitNodes(ctx context.Context) error {
	return k.until(ctx, func() error {
		nodes, err := k.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "karpenter.sh/initialized=true"})
		if err == nil && len(nodes.Items) < k.Nodes {
			err = fmt.Errorf("only %d nodes are initialized", len(nodes.Items))
		}
		return err
	})
}

func (k *karpenter) drift(ctx context.Context) error {
	if err := k.Fleet.UpdatePool(cloud.Pool, func(p *fleet.Pool) { p.Template = template(cloud.Version) }); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"labels":{%q:%q}}}}}`, versionLabel, cloud.Version)
	_, err := k.resource("nodepools").Patch(ctx, cloud.Pool, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// until repeats check until it returns nil.
func (k *karpenter) until(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last: %w", context.Cause(ctx), err)
		case <-k.process.Exited:
			return fmt.Errorf("%s has exited; see %s", Program, filepath.Join(k.Dir, LogFile))
		case <-time.After(250 * time.Millisecond):
		}
	}
}
